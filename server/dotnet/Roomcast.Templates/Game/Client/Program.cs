// `dotnet run --project Client [SERVER] [ROOM]` joins a game, and reads commands from the console.

using System.Collections.Concurrent;
using System.Diagnostics;
using System.Numerics;
using MyGame;
using Roomcast;

const string Help = "commands: move X Z, chat TEXT, catch PLAYER, look, quit";
const float Speed = 5; // The server refuses moves that are faster than its top speed.

// A client gets a connect token over HTTP, and then plays over UDP. To reconnect, it gets a new token.
TokenProvider tokens;
ConnectToken token;
try
{
    tokens = TokenService.CreateProvider(new Uri(args.ElementAtOrDefault(0) ?? "http://127.0.0.1:7780"));
    token = await tokens(args.ElementAtOrDefault(1) ?? "lobby");
}
catch (Exception error) when (error is HttpRequestException or UriFormatException or ArgumentException)
{
    Console.Error.WriteLine($"{error.Message}\nStart the server, and give its HTTP address, such as http://127.0.0.1:7780.");
    return 1;
}
using var client = RoomClient.Connect(Protocol.Schema, token, new ClientOptions { TokenProvider = tokens });

Vector3 position = default, goal = default;
client.Joined += roster =>
{
    position = goal = roster.First(player => player.IsSelf).Position ?? default;
    Console.WriteLine($"you are player {client.Self}\n{Help}");
};
client.Teleported += place => position = goal = place;
client.MoveRefused += _ => position = client.Find(client.Self!.Value)?.Position ?? position;
client.PlayerEntered += player => Console.WriteLine($"player {player.Id} entered");
client.PlayerLeft += player => Console.WriteLine($"player {player} left");
client.On<S_Chat>(chat => Console.WriteLine($"player {chat.From} says: {chat.Text}"));
client.On<S_Caught>(caught => Console.WriteLine($"player {caught.By} caught player {caught.Target}"));
client.Reconnecting += cause => Console.WriteLine($"reconnecting: {cause.Message}");
client.Disconnected += ending => Console.WriteLine(ending.Message);

// Reading the console blocks, so another thread does it. Only the loop below uses the client.
var commands = new ConcurrentQueue<string>();
_ = Task.Run(() =>
{
    while (Console.ReadLine() is string line)
    {
        commands.Enqueue(line);
    }
    commands.Enqueue("quit");
});

// One pass is one frame, like Update in Unity. Poll raises the events.
for (var frame = Stopwatch.StartNew(); client.Ending == null; Thread.Sleep(10))
{
    client.Poll();
    if ((client.Self != null || client.IsReconnecting) && commands.TryDequeue(out string? command))
    {
        Obey(command.Split(' ', StringSplitOptions.RemoveEmptyEntries));
    }
    Walk(Speed * (float)frame.Elapsed.TotalSeconds);
    frame.Restart();
}
return client.Ending.Value.Reason == DisconnectReason.Left ? 0 : 1;

void Obey(string[] words)
{
    switch (words)
    {
        case ["move", var first, var second] when int.TryParse(first, out int x) && int.TryParse(second, out int z):
            goal = new Vector3(Math.Clamp(x, -20, 20), 0, Math.Clamp(z, -20, 20));
            break;
        case ["chat", .. var text]:
            if (client.Send(new C_Chat { Text = string.Join(' ', text) }) is not SendResult.Queued and var failure)
            {
                Console.WriteLine($"not sent: {failure}");
            }
            break;
        case ["catch", var player] when uint.TryParse(player, out uint number):
            _ = CatchAsync(new PlayerId(number));
            break;
        case ["look"]:
            foreach (Entity player in client.Entities.Where(entity => entity.Kind == Player.Kind))
            {
                string role = player.Get(Player.It) ? "is it" : "runs";
                Console.WriteLine($"player {player.Owner} {role} at {player.Position:F1}, with score {player.Get(Player.Score)}");
            }
            foreach (Entity other in client.Entities.Where(entity => entity.Kind != Player.Kind))
            {
                Console.WriteLine($"{other.Kind} at {other.Position:F1}");
            }
            break;
        case ["quit"]:
            client.Leave();
            break;
        default:
            Console.WriteLine(Help);
            break;
    }
}

void Walk(float step)
{
    float distance = Vector3.Distance(position, goal);
    position = distance <= step ? goal : Vector3.Lerp(position, goal, step / distance);
    if (client.ShouldSend())
    {
        client.Move(position);
    }
}

async Task CatchAsync(PlayerId target)
{
    try
    {
        await client.CallAsync(new Catch { Target = target });
    }
    catch (CallException error)
    {
        Console.WriteLine(error.Message);
    }
}
