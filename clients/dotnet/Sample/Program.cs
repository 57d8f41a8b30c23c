// Joins a running arena, walks in a circle for ten seconds, and leaves.
//
//     dotnet run --project clients/dotnet/Sample [SERVER] [ROOM]

using System;
using System.Diagnostics;
using System.Net.Http;
using System.Numerics;
using System.Threading;
using Roomcast;

TokenProvider tokens;
ConnectToken token;
try
{
    tokens = TokenService.CreateProvider(new Uri(args.Length > 0 ? args[0] : "http://127.0.0.1:7780"));
    token = await tokens(args.Length > 1 ? args[1] : "lobby");
}
catch (Exception error) when (error is HttpRequestException or UriFormatException or ArgumentException)
{
    Console.Error.WriteLine($"{error.Message}\nStart `roomcast serve`, and give its HTTP address, like http://127.0.0.1:7780.");
    return 1;
}

using var client = RoomClient.Connect(Arena.Protocol.Schema, token, new ClientOptions { TokenProvider = tokens });
int moves = 0;
client.Joined += roster => Console.WriteLine($"joined {client.RoomName} as player {client.Self}, one of {roster.Count}");
client.PlayerEntered += player => Console.WriteLine($"player {player.Id} entered at {player.Position}");
client.PlayerMoved += (_, _) => moves++;
client.PlayerLeft += player => Console.WriteLine($"player {player} left");
client.Reconnecting += cause => Console.WriteLine($"reconnecting: {cause.Message}");
client.Disconnected += ending => Console.WriteLine(ending.Message);

bool isLeaving = false;
for (var clock = Stopwatch.StartNew(); client.Ending == null; Thread.Sleep(8))
{
    client.Poll();
    float seconds = (float)clock.Elapsed.TotalSeconds;
    if (client.ShouldSend())
    {
        client.Move(5 * new Vector3(MathF.Cos(seconds), 0, MathF.Sin(seconds)));
    }
    if (seconds >= 10 && client.Self != null && !isLeaving)
    {
        Console.WriteLine($"saw {moves} moves, with a round trip of {client.Stats.RoundTrip.TotalMilliseconds:F1} ms");
        client.Leave();
        isLeaving = true;
    }
}
return client.Ending.Value.Reason == DisconnectReason.Left ? 0 : 1;
