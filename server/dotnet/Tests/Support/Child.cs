using System.Diagnostics;
using System.Globalization;
using System.Net.Http.Json;
using System.Text;
using System.Text.Json.Nodes;

namespace Roomcast.Server.Tests;

/// <summary>A program that a test has started. It is killed when the test ends.</summary>
internal sealed class Child : IDisposable
{
    /// <summary>The name of this program, which can also serve the games of the tests.</summary>
    public const string Self = "Roomcast.Server.Tests";

    private static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);

    private readonly Process _process;
    private readonly Task<string> _errors;

    /// <summary>Starts one of the examples, the binary <c>roomcast</c>, or the program at an absolute path.</summary>
    public Child(string program, params string[] arguments)
    {
        string file = program == "roomcast"
            ? Environment.GetEnvironmentVariable("ROOMCAST_BINARY") ?? throw new InvalidOperationException("Run server/dotnet/test.sh.")
            : Path.Combine(AppContext.BaseDirectory, program);
        var start = new ProcessStartInfo(file, arguments) { RedirectStandardOutput = true, RedirectStandardError = true, StandardErrorEncoding = Encoding.UTF8 };
        start.RedirectStandardInput = true;
        _process = Process.Start(start)!;
        _errors = _process.StandardError.ReadToEndAsync();
    }

    /// <summary>The address of a server's HTTP routes.</summary>
    public Uri Url { get; private set; } = null!;

    public static Child Serve(string program, params string[] flags)
    {
        var child = new Child(program, ["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", .. flags]);
        child.Url = new Uri($"http://{child.WaitForLine("http=").Split("http=")[1]}");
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

    /// <summary>Returns the next line of the output that contains a text.</summary>
    public string WaitForLine(string text)
    {
        while (_process.StandardOutput.ReadLineAsync().WaitAsync(Patience).Result is string line)
        {
            if (line.Contains(text))
            {
                return line;
            }
        }
        throw new InvalidOperationException(Finish().Errors);
    }

    /// <summary>Connects a client, and polls it until it is in the room or has been refused.</summary>
    public RoomClient Join(Schema schema, ulong? clientId = null, ClientOptions? options = null)
    {
        ConnectToken token = clientId is ulong id ? Token(id) : TokenService.JoinAsync(Url, "lobby").GetAwaiter().GetResult();
        var client = RoomClient.Connect(schema, token, options);
        PollUntil(() => client.Self != null || client.Ending != null, client);
        return client;
    }

    /// <summary>Requests a token for a client id. The server needs <see cref="TempFolder.SecretFlag"/>.</summary>
    public ConnectToken Token(ulong clientId)
    {
        using var http = new HttpClient { BaseAddress = Url, DefaultRequestHeaders = { Authorization = new("Bearer", TempFolder.Secret) } };
        using HttpResponseMessage response = http.PostAsJsonAsync("/v1/join", new { room = "lobby", client_id = $"{clientId}" }).Result;
        string reply = response.Content.ReadAsStringAsync().Result;
        return ConnectToken.Parse(Convert.FromBase64String((string?)JsonNode.Parse(reply)!["token"] ?? throw new HttpRequestException(reply)));
    }

    /// <summary>Ends the program as <c>kill -9</c> does.</summary>
    public void Kill()
    {
        _process.Kill();
        _process.WaitForExit();
    }

    public void Type(string line) => _process.StandardInput.WriteLine(line);

    public void Terminate() => Signal("TERM");

    public void Signal(string name) => Process.Start("kill", [$"-{name}", _process.Id.ToString(CultureInfo.InvariantCulture)]).WaitForExit();

    public (int Status, string Output, string Errors) Finish()
    {
        Task<string> output = _process.StandardOutput.ReadToEndAsync();
        Check.That(_process.WaitForExit(Patience), "the program to end");
        return (_process.ExitCode, output.Result, _errors.Result);
    }

    public void Dispose()
    {
        Kill();
        _process.Dispose();
    }
}
