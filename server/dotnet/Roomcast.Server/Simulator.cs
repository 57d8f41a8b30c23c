using System.Runtime.ExceptionServices;

namespace Roomcast.Server;

/// <summary>The network conditions of a simulated link, in each direction. The default has no delay and no faults.</summary>
/// <param name="Latency">The one-way delay. The round-trip time (RTT) is twice this.</param>
/// <param name="Jitter">How much earlier or later than the latency each datagram may arrive.</param>
/// <param name="Loss">The fraction of datagrams that are lost, from 0 to 1.</param>
/// <param name="Duplication">The fraction of datagrams that arrive twice, from 0 to 1.</param>
public readonly record struct Conditions(TimeSpan Latency = default, TimeSpan Jitter = default, float Loss = 0, float Duplication = 0);

/// <summary>
/// Runs a server and its clients on a virtual clock, for a game's unit tests. It opens no socket and never waits. The
/// clients are real <see cref="RoomClient"/>s, and the simulator polls them. The same seed gives the same run.
/// </summary>
/// <remarks>If an exception closes a room, the method that advanced the clock throws that exception.</remarks>
public sealed unsafe partial class Simulator : IDisposable
{
    private static readonly TimeSpan Step = TimeSpan.FromMilliseconds(1);

    [ThreadStatic]
    private static Action<Game>? _visitor;

    private readonly App _app;
    private readonly List<(RoomClient Client, Session Session)> _clients = [];
    private readonly byte[] _datagram = new byte[2048];
    private NativeSimulator* _native;
    private int _isInUse;
    private Conditions _conditions;
    private ulong _lastSalt;
    private Exception? _roomFailure;

    /// <summary>Creates a simulator whose server has the default settings and this tick rate.</summary>
    public Simulator(App app, ulong seed = 1, ushort tickRate = 30)
    {
        _app = app;
        _native = Native.rc_simulator_new(app.Start(failure => _roomFailure ??= failure), seed, tickRate);
        if (_native == null)
        {
            throw new ArgumentException(Native.ReplyText);
        }
    }

    /// <summary>The simulated time since the start.</summary>
    public TimeSpan Now { get; private set; }

    private ulong NextClientId => ulong.MaxValue - (ulong)_clients.Count;

    /// <summary>Connects a client, and runs until it is in the room or has been refused.</summary>
    /// <remarks>To test a client that you have shipped, pass its version of the schema.</remarks>
    public RoomClient Join(string room = "lobby", ulong? clientId = null, byte[]? userData = null, Roomcast.Schema? schema = null)
    {
        RoomClient client = Connect(room, clientId, userData, schema);
        RunUntil(() => client.Self != null || client.Ending != null);
        return client;
    }

    /// <summary>Starts a client, and returns at once, so that you can subscribe to its first events.</summary>
    public RoomClient Connect(string room = "lobby", ulong? clientId = null, byte[]? userData = null, Roomcast.Schema? schema = null)
    {
        using (Use native = Enter())
        {
            using var name = new Utf8(room);
            fixed (byte* start = userData)
            {
                ThrowUnless(Native.rc_simulator_connect(native, name, clientId ?? NextClientId, new Bytes(start, userData?.Length ?? 0)));
            }
            ConnectToken token = ConnectToken.Parse(Native.rc_reply().Items<byte>().ToArray());
            var session = new Session(schema ?? _app.Schema.Shared, token, () => ++_lastSalt, NowUs());
            _clients.Add((new RoomClient(session, NowUs, new ClientOptions(), hasSockets: false), session));
        }
        SetLink(_clients[^1].Client, _conditions);
        return _clients[^1].Client;
    }

    /// <summary>Sets the network conditions of all clients, including those that connect later.</summary>
    public void SetConditions(Conditions conditions)
    {
        _conditions = conditions;
        _clients.ForEach(each => SetLink(each.Client, conditions));
    }

    /// <summary>Sets the network conditions of one client. A loss of 1 cuts it off.</summary>
    public void SetLink(RoomClient client, Conditions conditions)
    {
        int index = _clients.FindIndex(each => each.Client == client);
        if (index < 0)
        {
            throw new ArgumentException("The client is not from this simulator.", nameof(client));
        }
        using Use native = Enter();
        Native.rc_simulator_set_link(native, (uint)index, conditions.Latency, conditions.Jitter, conditions.Loss, conditions.Duplication);
    }

    /// <summary>Runs for this duration of simulated time.</summary>
    public void Run(TimeSpan duration)
    {
        for (TimeSpan end = Now + duration; Now < end;)
        {
            RunStep();
        }
    }

    /// <summary>Runs until a condition is true.</summary>
    /// <exception cref="TimeoutException">The condition is still false after one minute of simulated time.</exception>
    public void RunUntil(Func<bool> isDone)
    {
        for (TimeSpan end = Now + TimeSpan.FromMinutes(1); !isDone(); RunStep())
        {
            if (Now >= end)
            {
                throw new TimeoutException("The condition is still false after one minute of simulated time.");
            }
        }
    }

    /// <summary>Runs until a client's call has ended, and throws its exception if it has one.</summary>
    public void Wait(Task call)
    {
        RunUntil(() => call.IsCompleted);
        call.GetAwaiter().GetResult();
    }

    /// <summary>Runs until a client's call has ended, and returns its result or throws its exception.</summary>
    public T Wait<T>(Task<T> call)
    {
        Wait((Task)call);
        return call.Result;
    }

    /// <summary>Runs an action as a hook of a room's game, so that it can read and change the game and its room.</summary>
    public void WithGame<TGame>(string room, Action<TGame> action) where TGame : Game
    {
        using Use native = Enter();
        using var name = new Utf8(room);
        _visitor = game => action((TGame)game);
        bool hasRun = Native.rc_simulator_visit(native, name);
        _visitor = null;
        ThrowUnless(hasRun);
    }

    /// <summary>Starts a graceful shutdown, as SIGTERM does.</summary>
    public void Drain()
    {
        using Use native = Enter();
        Native.rc_simulator_drain(native);
        ThrowUnless(true);
    }

    /// <summary>Sets how long the store takes to answer. At first it answers within a millisecond.</summary>
    public void SetStoreLatency(TimeSpan latency)
    {
        using Use native = Enter();
        Native.rc_simulator_set_store_latency(native, latency);
    }

    /// <summary>Makes the store fail every request, or work again.</summary>
    public void SetStoreDown(bool isDown)
    {
        using Use native = Enter();
        Native.rc_simulator_set_store_down(native, isDown);
    }

    /// <summary>
    /// Kills the server as <c>kill -9</c> does, and starts a new one with the same store. No hook runs, and what the store
    /// has not finished is lost. The old clients time out, so join again with the same client ids.
    /// </summary>
    public void Crash()
    {
        using Use native = Enter();
        Native.rc_simulator_crash(native);
    }

    /// <summary>
    /// Hands a saved room over, as a drain does in a cluster. The room opens again on the same server, with a new game, and
    /// its clients follow.
    /// </summary>
    /// <exception cref="InvalidOperationException">The room is not open, or the schema does not save its rooms.</exception>
    public void HandOver(string room = "lobby")
    {
        using Use native = Enter();
        using var name = new Utf8(room);
        ThrowUnless(Native.rc_simulator_hand_over(native, name));
    }

    /// <summary>Frees the server.</summary>
    public void Dispose()
    {
        if (_native != null)
        {
            using Use native = Enter();
            _native = null;
            Native.rc_simulator_free(native);
        }
    }

    internal static void Visit(Game game) => _visitor!(game);

    private long NowUs() => Now.Ticks / TimeSpan.TicksPerMicrosecond;

    private void RunStep()
    {
        using (Use native = Enter())
        {
            for (int index = 0; index < _clients.Count; index++)
            {
                Transmit(native, index);
            }
            Now += Step;
            ThrowUnless(Native.rc_simulator_step(native));
            for (int index = 0; index < _clients.Count; index++)
            {
                Receive(native, index);
            }
        }
        for (int index = 0; index < _clients.Count; index++)
        {
            _clients[index].Client.Poll();
        }
    }

    private void Transmit(NativeSimulator* native, int index)
    {
        while (_clients[index].Session.Transmit(NowUs(), _datagram) is > 0 and int length)
        {
            fixed (byte* start = _datagram)
            {
                Native.rc_simulator_send(native, (uint)index, new Bytes(start, length));
            }
        }
    }

    private void Receive(NativeSimulator* native, int index)
    {
        while (Native.rc_simulator_receive(native, (uint)index))
        {
            ReadOnlySpan<byte> datagram = Native.rc_reply().Items<byte>();
            datagram.CopyTo(_datagram);
            _clients[index].Session.Receive(NowUs(), _datagram, datagram.Length);
        }
    }

    private void ThrowUnless(bool hasSucceeded)
    {
        if (Interlocked.Exchange(ref _roomFailure, null) is Exception failure)
        {
            ExceptionDispatchInfo.Throw(failure);
        }
        if (!hasSucceeded)
        {
            throw new InvalidOperationException(Native.ReplyText);
        }
    }

    private Use Enter()
    {
        if (ThreadState.Current.Room != null || Interlocked.Exchange(ref _isInUse, 1) == 1)
        {
            throw new InvalidOperationException("A simulator cannot be used from a hook or a job, or from two threads at once.");
        }
        if (_native == null)
        {
            _isInUse = 0;
            throw new ObjectDisposedException(nameof(Simulator));
        }
        return new Use(this);
    }

    /// <summary>
    /// The only access to the native simulator, for the length of a <c>using</c> statement. Jobs run during it. They get
    /// no synchronisation context, as on a worker's thread, so a test framework's context cannot deadlock them.
    /// </summary>
    private readonly ref struct Use
    {
        private readonly Simulator _simulator;
        private readonly NativeSimulator* _native;
        private readonly SynchronizationContext? _outer;

        public Use(Simulator simulator)
        {
            _simulator = simulator;
            _native = simulator._native;
            _outer = SynchronizationContext.Current;
            SynchronizationContext.SetSynchronizationContext(null);
        }

        public static implicit operator NativeSimulator*(Use use) => use._native;

        public void Dispose()
        {
            SynchronizationContext.SetSynchronizationContext(_outer);
            Volatile.Write(ref _simulator._isInUse, 0);
        }
    }
}
