using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;
using Roomcast.Server.Telemetry;

namespace Roomcast.Server;

/// <summary>Everything that a server needs to run a game: the schema, the rules of each room, and the workers for jobs.</summary>
public sealed unsafe class App
{
    private readonly Func<Room, Game> _open;

    // The first worker has no resource. It runs the jobs that name no worker.
    private readonly List<(Type? Type, Func<object?> Create)> _workers = [(null, () => null)];
    private readonly List<(uint Version, Action<JsonObject> Migrate)> _migrations = [];
    private BotFactory? _bots;

    /// <summary>Creates an app. The server calls <paramref name="open"/> for each new room, to create its game.</summary>
    public App(ServerSchema schema, Func<Room, Game> open)
    {
        ArgumentNullException.ThrowIfNull(schema);
        Schema = schema;
        _open = open;
    }

    /// <summary>The game's own metrics, which <c>serve</c> adds to <c>GET /metrics</c>.</summary>
    public Metrics? Metrics { get; init; }

    internal ServerSchema Schema { get; }

    /// <summary>All the checks from <see cref="RefuseCreate"/> as one.</summary>
    internal OptionsCheck CheckOptions { get; private set; } = (_, _) => null;

    /// <summary>
    /// Adds a check of the options with which a client asks for a new room of the type <typeparamref name="T"/>. It gets
    /// the client id. Return text to refuse, and the client receives it. Return null to allow the room.
    /// </summary>
    /// <remarks>
    /// <paramref name="check"/> runs outside any room, on the thread that serves HTTP, so it must not block. If it throws,
    /// the request is refused and the exception is logged.
    /// </remarks>
    public App RefuseCreate<T>(Func<ulong, T, string?> check) where T : struct, IRoomOptions
    {
        ArgumentNullException.ThrowIfNull(check);
        OptionsCheck earlier = CheckOptions;
        CheckOptions = (clientId, options) => earlier(clientId, options) ?? (options.Read<T>() is T typed ? check(clientId, typed) : null);
        return this;
    }

    /// <summary>
    /// Adds a thread that runs the jobs that take a <typeparamref name="TWorker"/>, such as a database connection.
    /// <paramref name="create"/> runs on that thread when the first job arrives. The worker is disposed of when the
    /// server stops.
    /// </summary>
    public App AddWorker<TWorker>(Func<TWorker> create) where TWorker : class
    {
        if (_workers.Exists(worker => worker.Type == typeof(TWorker)))
        {
            throw new InvalidOperationException($"The app already has a worker of the type {typeof(TWorker)}.");
        }
        if (_workers.Count == Native.rc_max_workers())
        {
            throw new InvalidOperationException($"An app can add at most {_workers.Count - 1} workers. Let some jobs share one.");
        }
        _workers.Add((typeof(TWorker), create));
        return this;
    }

    /// <summary>
    /// Adds a function that rewrites the saves from before <paramref name="version"/> of the schema. A server refuses to
    /// start after a change that would lose saved data, unless the game has such a migration.
    /// </summary>
    /// <remarks>
    /// <paramref name="migrate"/> edits the JSON of one saved player, entity or room state, such as
    /// <c>{"kind":"Player","fields":{"coins":5}}</c>. It runs on the store's thread, each time that an old save is loaded.
    /// If it throws, the load fails and the save stays as it is.
    /// </remarks>
    public App Migration(uint version, Action<JsonObject> migrate)
    {
        ArgumentNullException.ThrowIfNull(migrate);
        if (migrate.Method.IsDefined(typeof(AsyncStateMachineAttribute), inherit: false))
        {
            throw new ArgumentException("A migration cannot be async, because the save would be read before it has finished.", nameof(migrate));
        }
        _migrations.Add((version, migrate));
        return this;
    }

    /// <summary>
    /// Sets the bot that the command <c>swarm</c> runs. <paramref name="create"/> is called each time that a bot connects.
    /// Without a bot, the players of a swarm wander.
    /// </summary>
    public App UseBot(Func<Bot> create)
    {
        ArgumentNullException.ThrowIfNull(create);
        _bots = new BotFactory(Schema.Shared, create);
        return this;
    }

    /// <summary>
    /// Runs a command, such as <c>serve</c> or <c>swarm</c>, and returns the exit status. <c>--help</c> lists the
    /// commands.
    /// </summary>
    public int Run(params string[] args)
    {
        // .NET would end the process at a signal. But a server must drain, and a swarm reports after its first signal.
        long signalsToLeave = args switch { ["serve", ..] => long.MaxValue, ["swarm", ..] => 1, _ => 0 };
        PosixSignalRegistration Leave(PosixSignal signal) =>
            PosixSignalRegistration.Create(signal, context => context.Cancel = Interlocked.Decrement(ref signalsToLeave) >= 0);
        using PosixSignalRegistration interrupt = Leave(PosixSignal.SIGINT), terminate = Leave(PosixSignal.SIGTERM);

        AssemblyName? program = Assembly.GetEntryAssembly()?.GetName();
        using var version = new Utf8(program?.Version?.ToString(3) ?? "");
        using var arguments = new Utf8(string.Concat(args.Prepend(program?.Name ?? "server").Select(argument => argument + '\0')));
        nint bots = _bots == null ? 0 : Exports.Share(_bots);
        return Native.rc_app_run(Start(onRoomFailed: null), (Metrics ?? new()).Registry, bots, version, arguments);
    }

    /// <summary>Creates the native app. The function that receives it takes it over.</summary>
    internal NativeApp* Start(Action<Exception>? onRoomFailed)
    {
        Exports.Register();
        var running = new RunningApp(Schema, Native.rc_saves_anything(Schema.Table), _open, [.. _workers.Select(worker => worker.Type)], onRoomFailed);
        NativeApp* app = Native.rc_app_new(Schema.Table, Exports.Share(running));
        app = Native.rc_app_allow_create(app, Exports.Share(CheckOptions));
        for (byte number = 0; number < _workers.Count; number++)
        {
            app = Native.rc_app_add_worker(app, number, Exports.Share(_workers[number].Create));
        }
        foreach ((uint version, Action<JsonObject> migrate) in _migrations)
        {
            app = Native.rc_app_add_migration(app, version, Exports.Share(migrate));
        }
        return app;
    }
}

/// <summary>What the rooms of one server or one simulator share.</summary>
internal sealed record RunningApp(ServerSchema ServerSchema, bool SavesAnything, Func<Room, Game> Open, Type?[] WorkerTypes, Action<Exception>? OnRoomFailed)
{
    public Roomcast.Schema Schema { get; } = ServerSchema.Shared;
}
