using System.Net;
using System.Security.Cryptography;

namespace Roomcast.Server;

/// <summary>Runs one <see cref="Bot"/> and its client for the native swarm, which has the socket and the clock.</summary>
internal sealed unsafe class BotDriver
{
    [ThreadStatic]
    private static BotDriver? _new;

    // It is pinned, so that the swarm can read a datagram after the call has returned.
    private readonly byte[] _datagram = GC.AllocateArray<byte>(Limits.DatagramBytes, pinned: true);
    private readonly BotSynchronizationContext _context = new();
    private readonly int _thread = Environment.CurrentManagedThreadId;
    private readonly Session _session;
    private readonly Bot _bot;
    private BotScope* _scope;
    private (IPEndPoint? Server, byte[] MappedAddress) _destination;
    private bool _isLeaving;

    public BotDriver(BotFactory factory, in BotCall call)
    {
        Index = (int)call.index;
        Now = call.now;
        Random = new Random((int)call.number);
        _session = new Session(factory.Schema, ConnectToken.Parse(call.bytes.Items<byte>().ToArray()), GenerateSalt, NowUs());
        Client = new RoomClient(_session, NowUs, new ClientOptions(), hasSockets: false);
        ReportEvents();
        _bot = Create(factory.Create);
    }

    public RoomClient Client { get; }

    public Random Random { get; }

    public int Index { get; }

    public TimeSpan Now { get; private set; }

    public PlayerId Self { get; private set; }

    /// <summary>Returns the driver whose bot is being created.</summary>
    public static BotDriver TakeNew()
    {
        BotDriver driver = _new ?? throw new InvalidOperationException("Only the function that is given to App.UseBot can create a bot, and only one.");
        _new = null;
        return driver;
    }

    /// <summary>Returns the bot's access to the swarm, after telling the swarm about the bot's last move.</summary>
    public BotScope* UseScope()
    {
        if (Environment.CurrentManagedThreadId != _thread || _scope == null)
        {
            throw new InvalidOperationException(
                "A bot can walk and count only in its own OnTick and event handlers, and after an await. "
                + "It cannot in its constructor, or on another thread.");
        }
        if (Client.TakeSentMove() is Vector3 to)
        {
            Native.rc_bot_on_move_sent(_scope, to);
        }
        return _scope;
    }

    public void Run(BotScope* scope, BotCall* call)
    {
        Now = call->now;
        switch (call->kind)
        {
            case BotCallKind.Receive:
                ReadOnlySpan<byte> datagram = call->bytes.Items<byte>();
                datagram.CopyTo(_datagram);
                _session.Receive(NowUs(), _datagram, datagram.Length);
                break;
            case BotCallKind.Transmit:
                Transmit(call);
                break;
            case BotCallKind.Leave:
                _isLeaving = true;
                Client.Leave();
                break;
            case BotCallKind.Look:
                Look(call);
                break;
            default:
                TakeTurn(scope, call->kind);
                break;
        }
    }

    private static ulong GenerateSalt() => BitConverter.ToUInt64(RandomNumberGenerator.GetBytes(sizeof(ulong)));

    private long NowUs() => Now.Ticks / TimeSpan.TicksPerMicrosecond;

    private Bot Create(Func<Bot> create)
    {
        SynchronizationContext? outer = SynchronizationContext.Current;
        SynchronizationContext.SetSynchronizationContext(_context);
        _new = this;
        try
        {
            Bot bot = create();
            return bot != null && _new == null ? bot : throw new InvalidOperationException("The function that is given to App.UseBot must create a new bot each time.");
        }
        finally
        {
            _new = null;
            SynchronizationContext.SetSynchronizationContext(outer);
        }
    }

    /// <summary>Subscribes before the bot does, so that the bot's handlers find the swarm's records up to date.</summary>
    private void ReportEvents()
    {
        Client.Joined += roster =>
        {
            Self = Client.Self!.Value;
            Vector3? known = Client.Find(Self)?.Position;
            Vector3 position = known.GetValueOrDefault();
            using var room = new Utf8(Client.RoomName!);
            Native.rc_bot_on_entered(UseScope(), room, Self, known == null ? null : &position);
        };
        Client.PlayerLeft += player =>
        {
            if (player == Self)
            {
                Native.rc_bot_on_left(UseScope());
            }
        };
        Client.EntityAppeared += entity =>
        {
            if (entity.Kind.Index == 0 && entity.Owner is PlayerId player)
            {
                Native.rc_bot_on_appeared(UseScope(), player);
            }
        };
        Client.PlayerMoved += (player, position) => Native.rc_bot_on_moved(UseScope(), player, position);
        Client.Teleported += position => Native.rc_bot_on_teleported(UseScope(), position);
        Client.MoveRefused += _ => Native.rc_bot_on_move_refused(UseScope());
    }

    private void TakeTurn(BotScope* scope, BotCallKind kind)
    {
        SynchronizationContext? outer = SynchronizationContext.Current;
        SynchronizationContext.SetSynchronizationContext(_context);
        _scope = scope;
        try
        {
            Client.Poll();
            if (kind != BotCallKind.Poll && Client.ShouldSend())
            {
                Tick(isPlaying: kind == BotCallKind.Play);
            }
            _context.RunPosted();
            UseScope();
        }
        catch (CallException error) when (error.Failure != CallFailure.Refused && (_isLeaving || _session.HasEnded))
        {
            // The end of a connection fails its open calls. That is not a mistake of the bot.
        }
        finally
        {
            _scope = null;
            SynchronizationContext.SetSynchronizationContext(outer);
        }
    }

    private void Tick(bool isPlaying)
    {
        Vector3? known = Client.Find(Self)?.Position;
        Vector3 position = known.GetValueOrDefault();
        Native.rc_bot_begin_tick(UseScope(), known == null ? null : &position, Client.TickPeriod, Client.Stats.RoundTrip);
        if (isPlaying)
        {
            _bot.Tick();
        }
    }

    private void Transmit(BotCall* call)
    {
        if (_session.Transmit(NowUs(), _datagram) is > 0 and int length)
        {
            IPEndPoint server = _session.Server;
            if (!ReferenceEquals(server, _destination.Server))
            {
                _destination = (server, server.Address.MapToIPv6().GetAddressBytes());
            }
            _destination.MappedAddress.CopyTo(new Span<byte>(call->address, _destination.MappedAddress.Length));
            call->port = (ushort)server.Port;
            fixed (byte* start = _datagram)
            {
                call->bytes = new Bytes(start, length);
            }
            return;
        }
        call->deadline = TimeSpan.FromMicroseconds(Math.Clamp(_session.DeadlineUs, 0, NowUs() + Durations.SecondUs));
        call->send_time = TimeSpan.FromMicroseconds(Math.Ceiling(_session.NextSendUs ?? 0));
        if (_session.EndReason is Disconnect ending)
        {
            call->ending = ending.Reason == DisconnectReason.Left ? BotEnding.Left : BotEnding.Dropped;
            Native.SetReply(ending.Message);
        }
    }

    private void Look(BotCall* call)
    {
        if (Client.Find(call->player) is { Record.FarInterval: 0 } avatar)
        {
            call->sighting = BotSighting.Seen;
            call->position = avatar.Position;
        }
        else if (Client.Players.Contains(call->player))
        {
            call->sighting = BotSighting.Unseen;
        }
    }
}

/// <summary>What the swarm needs to create a bot.</summary>
internal sealed record BotFactory(Roomcast.Schema Schema, Func<Bot> Create);
