using System.Reflection;
using System.Runtime.InteropServices;

namespace Roomcast.Server;

/// <summary>Everything that a server needs to run a game: the schema, the rules of each room, and the workers for jobs.</summary>
public sealed unsafe class App
{
    private readonly Func<Room, Game> _open;

    // The first worker has no resource. It runs the jobs that name no worker.
    private readonly List<(Type? Type, Func<object?> Create)> _workers = [(null, () => null)];

    /// <summary>Creates an app. The server calls <paramref name="open"/> for each new room, to create its game.</summary>
    public App(ServerSchema schema, Func<Room, Game> open)
    {
        ArgumentNullException.ThrowIfNull(schema);
        Schema = schema;
        _open = open;
    }

    internal ServerSchema Schema { get; }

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
    /// Runs a command, such as <c>serve</c> or <c>replay</c>, and returns the exit status. <c>--help</c> lists the
    /// commands.
    /// </summary>
    public int Run(params string[] args)
    {
        // The server handles these signals itself, so that it can drain. .NET would end the process at once.
        bool isServer = args is ["serve", ..];
        PosixSignalRegistration Leave(PosixSignal signal) => PosixSignalRegistration.Create(signal, context => context.Cancel = isServer);
        using PosixSignalRegistration interrupt = Leave(PosixSignal.SIGINT), terminate = Leave(PosixSignal.SIGTERM);

        AssemblyName? program = Assembly.GetEntryAssembly()?.GetName();
        using var version = new Utf8(program?.Version?.ToString(3) ?? "");
        using var arguments = new Utf8(string.Concat(args.Prepend(program?.Name ?? "server").Select(argument => argument + '\0')));
        return Native.rc_app_run(Start(onRoomFailed: null), version, arguments);
    }

    /// <summary>Creates the native app. The function that receives it takes it over.</summary>
    internal NativeApp* Start(Action<Exception>? onRoomFailed)
    {
        Exports.Register();
        var running = new RunningApp(Schema.Shared, _open, [.. _workers.Select(worker => worker.Type)], onRoomFailed);
        NativeApp* app = Native.rc_app_new(Schema.Table, Exports.Share(running));
        for (byte number = 0; number < _workers.Count; number++)
        {
            app = Native.rc_app_add_worker(app, number, Exports.Share(_workers[number].Create));
        }
        return app;
    }
}

/// <summary>What the rooms of one server or one simulator share.</summary>
internal sealed record RunningApp(Roomcast.Schema Schema, Func<Room, Game> Open, Type?[] WorkerTypes, Action<Exception>? OnRoomFailed);
