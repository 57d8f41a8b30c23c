using System.Diagnostics;
using System.Globalization;
using System.Text;

namespace Roomcast.Server.Tests;

/// <summary>A program that a test has started. It is killed when the test ends.</summary>
internal sealed class Child : IDisposable
{
    /// <summary>The name of this program, which can also serve <see cref="RpgGame"/>.</summary>
    public const string Self = "Roomcast.Server.Tests";

    private static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);

    private readonly Process _process;
    private readonly Task<string> _errors;

    /// <summary>Starts one of the examples, or the binary <c>roomcast</c>.</summary>
    public Child(string program, params string[] arguments)
    {
        string file = program == "roomcast"
            ? Environment.GetEnvironmentVariable("ROOMCAST_BINARY") ?? throw new InvalidOperationException("Run server/dotnet/test.sh.")
            : Path.Combine(AppContext.BaseDirectory, program);
        var start = new ProcessStartInfo(file, arguments) { RedirectStandardOutput = true, RedirectStandardError = true, StandardErrorEncoding = Encoding.UTF8 };
        _process = Process.Start(start)!;
        _errors = _process.StandardError.ReadToEndAsync();
    }

    /// <summary>The address of a server's HTTP routes.</summary>
    public Uri Url { get; private set; } = null!;

    public static Child Serve(string program, params string[] flags)
    {
        var child = new Child(program, ["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", .. flags]);
        string line = child._process.StandardOutput.ReadLine() ?? throw new InvalidOperationException(child.Finish().Errors);
        child.Url = new Uri($"http://{line.Split("http=")[1]}");
        return child;
    }

    public static void PollUntil(Func<bool> isDone, params RoomClient[] clients)
    {
        for (var watch = Stopwatch.StartNew(); !isDone(); Thread.Sleep(5))
        {
            Check.That(watch.Elapsed < Patience, "the condition to become true");
            Array.ForEach(clients, client => client.Poll());
        }
    }

    public RoomClient Join(Schema schema)
    {
        var client = RoomClient.Connect(schema, TokenService.JoinAsync(Url, "lobby").GetAwaiter().GetResult());
        PollUntil(() => client.Self != null, client);
        return client;
    }

    public void Terminate() => Process.Start("kill", ["-TERM", _process.Id.ToString(CultureInfo.InvariantCulture)]).WaitForExit();

    public (int Status, string Output, string Errors) Finish()
    {
        Task<string> output = _process.StandardOutput.ReadToEndAsync();
        Check.That(_process.WaitForExit(Patience), "the program to end");
        return (_process.ExitCode, output.Result, _errors.Result);
    }

    public void Dispose()
    {
        _process.Kill();
        _process.Dispose();
    }
}
