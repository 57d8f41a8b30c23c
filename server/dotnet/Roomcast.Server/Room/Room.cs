using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;

namespace Roomcast.Server;

/// <summary>
/// One game session: its players, its entities and its timers. Use it only from its own game's hooks, and from the code
/// that those hooks await. Any other use throws an <see cref="InvalidOperationException"/>.
/// </summary>
/// <remarks>
/// A player or an entity can be gone at any time, and a client can send any id. So a method that does not find its
/// subject returns false or null, and does not throw. It does the same for a value that does not fit the schema, and
/// logs that as a mistake.
/// </remarks>
public sealed unsafe partial class Room
{
    private readonly RoomSynchronizationContext _context;
    private Game? _game;
    private Scope* _scope;

    /// <summary>An exception that was caught during the running hook, and that closes the room when that hook ends.</summary>
    private Exception? _deferredFailure;

    internal Room(RunningApp app, string name)
    {
        App = app;
        Name = name;
        Random = new RoomRandom(this);
        _context = new RoomSynchronizationContext(this);
    }

    /// <summary>The name by which players join the room.</summary>
    public string Name { get; }

    /// <summary>The room's random numbers. Use no others in a game, because a replay reproduces only these.</summary>
    public Random Random { get; }

    /// <summary>The tick that is running. Between ticks, it is the tick that ran last.</summary>
    public Tick Tick => new(Native.rc_room_info(Scope).tick);

    /// <summary>
    /// The time since the room opened. A restored room continues from the time of its save. Use no other clock in a game,
    /// because a replay reproduces only this one.
    /// </summary>
    public TimeSpan Time => Native.rc_room_info(Scope).time;

    /// <summary>The duration of one tick (the fixed time step), in seconds.</summary>
    public float TickSeconds { get; private set; }

    /// <summary>The corners of the box in which players can be. The schema sets it.</summary>
    public (Vector3 Min, Vector3 Max) Bounds { get; private set; }

    internal static Room? Opening => ThreadState.Current.Room is { _game: null } room ? room : null;

    internal RunningApp App { get; }

    internal bool IsInHook => ThreadState.Current.Room == this;

    /// <summary>
    /// The native room. It is valid only on the thread of a hook, until the hook returns. Every native call gets it
    /// from here, so no other use can reach native memory.
    /// </summary>
    internal Scope* Scope
    {
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        get
        {
            if (!IsInHook)
            {
                ThrowOutsideHook();
            }
            return _scope;
        }
    }

    /// <summary>Closes the room after the running hook returns. Its players are disconnected.</summary>
    public void Close() => Native.rc_close(Scope);

    /// <summary>Writes a line to the server's log. Unlike the console, it never blocks the room's thread.</summary>
    public void Log(string text)
    {
        using var utf8 = new Utf8(text);
        Native.rc_log(Scope, utf8);
    }

    internal void RunHook(Scope* scope, ref Hook hook)
    {
        if (scope == null)
        {
            _game!.Dispatch(ref hook, default);
            return;
        }
        ThreadState thread = ThreadState.Current;
        SynchronizationContext? outer = SynchronizationContext.Current;
        ArraySegment<byte> bytes = thread.BeginHook(this, hook.bytes.Items<byte>());
        _scope = scope;
        _refusedTasks = 0;
        _deferredFailure = null;
        SynchronizationContext.SetSynchronizationContext(_context);
        try
        {
            Dispatch(ref hook, bytes);
            RunPosted();
        }
        finally
        {
            _context.DiscardPosted();
            SynchronizationContext.SetSynchronizationContext(outer);
            thread.EndHook();
        }
    }

    /// <summary>Runs what the hook has posted. Returns false if a method has stopped because its job was not started.</summary>
    internal bool RunPosted()
    {
        bool hasStartedJobs = _context.RunPosted();
        if (_deferredFailure != null)
        {
            ExceptionDispatchInfo.Throw(_deferredFailure);
        }
        return hasStartedJobs && _refusedTasks <= ServerLimits.RefusedTasksPerHook;
    }

    internal void FailAfterHook(Exception error) => _deferredFailure ??= error;

    /// <summary>Called when the native room is gone, so no more hooks can run.</summary>
    internal void DisposeOfGame() => (_game as IDisposable)?.Dispose();

    /// <summary>Logs an error in the game's own code. The log has a rate limit, because a client may trigger it.</summary>
    internal void LogMistake(string method, object subject, object error)
    {
        using Utf8 first = new(method), second = new($"{subject}"), third = new($"{error}");
        Native.rc_log_mistake(Scope, first, second, third);
    }

    private void Dispatch(ref Hook hook, ArraySegment<byte> bytes)
    {
        switch (hook.kind)
        {
            case HookKind.Open:
                Open();
                hook.number = (ulong)Exports.Share(this);
                break;
            case HookKind.Input:
                hook.refusal = _inputs?.Apply(new Request(this, hook, bytes)) ?? Refusal.Unknown;
                break;
            case HookKind.Leave:
                _game!.Dispatch(ref hook, bytes);
                _inputs?.Forget(hook.player);
                break;
            case HookKind.Timer:
                FireTimer(hook.number);
                break;
            case HookKind.CallEnded or HookKind.JobEnded or HookKind.SaveEnded or HookKind.GroupEnded:
                _awaited.Remove(hook.number, out IAwaited? awaited);
                awaited!.Complete(hook, bytes);
                break;
            case HookKind.Visit:
                Simulator.Visit(_game!);
                break;
            case HookKind.Message or HookKind.Call or HookKind.BackendCall:
                try
                {
                    _game!.Dispatch(ref hook, bytes);
                }
                catch (CallException refused) when (refused.Failure == CallFailure.Refused)
                {
                    hook.refusal = refused.Refusal;
                }
                break;
            case HookKind.Tick:
                _context.ThrowIfResumedElsewhere();
                goto default;
            default:
                _game!.Dispatch(ref hook, bytes);
                break;
        }
    }

    private void Open()
    {
        RoomInfo info = Native.rc_room_info(Scope);
        // The clients' predictor computes it in the same way, so a shared step gives the same bits on both ends.
        TickSeconds = 1f / info.ticks_per_second;
        Bounds = (info.min, info.max);
        Game game = App.Open(this);
        _game = game?.Room == this ? game : throw new InvalidOperationException("Create a new game for each room.");
        RunPosted();
    }

    [DoesNotReturn]
    private void ThrowOutsideHook() => throw new InvalidOperationException(
        $"The room \"{Name}\" was used outside its own hooks: from another thread, a job, another room, OnSave, Digest or a test. "
        + "Let a job return its result, and use the room after you await it. In a test, use Simulator.WithGame.");

    /// <summary>Returns a kind's index, after a check that the kind is from this room's schema.</summary>
    internal byte IndexOf(Kind kind) => kind.Index < App.Schema.Kinds.Count && App.Schema.Kinds[kind.Index] == kind
        ? (byte)kind.Index
        : throw new ArgumentException($"The kind {kind} is from another schema than {App.Schema.Name}.");
}
