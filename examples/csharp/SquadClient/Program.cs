// Signs in as a guest, forms a party of two, queues, and plays. Type a line to chat with all matches.
using System.Numerics;
using Roomcast;
using Squad;

if (args.Length is not (2 or 3) || !Uri.TryCreate(args[0], UriKind.Absolute, out Uri? server))
{
    Console.Error.WriteLine("Usage: SquadClient http://127.0.0.1:7780 SECRET_FILE [PARTY_CODE]");
    return 2;
}
if (!File.Exists(args[1]))
{
    File.WriteAllText(args[1], LobbyClient.CreateDeviceSecret());
}

var lobby = new LobbyClient(Protocol.Schema, server);
JoinGrant match;
try
{
    ulong id = await lobby.SignInAsGuestAsync(File.ReadAllText(args[1]).Trim());
    Console.WriteLine($"signed in as {id}");

    PartyInfo party = args.Length == 3 ? await lobby.JoinPartyAsync(args[2]) : await lobby.CreatePartyAsync();
    Console.WriteLine($"in the party {party.Code}");
    while (party.Members.Count < 2)
    {
        await Task.Delay(TimeSpan.FromSeconds(1));
        party = await lobby.GetPartyAsync();
    }
    match = await lobby.QueueAsync("duo");
}
catch (LobbyException error)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}

// The client reconnects by itself, as the same player.
using RoomClient client = match.Connect();
var moving = new HashSet<PlayerId>();
client.Joined += _ => Console.WriteLine($"playing in {client.RoomName} as player {client.Self}");
client.Reconnecting += cause => Console.WriteLine($"reconnecting: {cause.Message}");
client.Disconnected += ending => Console.WriteLine(ending.Message);
client.MessageRefused += (_, why) => Console.WriteLine($"not sent: {why}");
client.On<S_Chat>(chat => Console.WriteLine($"{chat.From} says: {chat.Text}"));
client.PlayerMoved += (player, _) =>
{
    if (player != client.Self && moving.Add(player))
    {
        Console.WriteLine($"player {player} is moving");
    }
};

Task<string?> typed = Task.Run(Console.ReadLine);
for (float angle = 0; client.Ending == null; angle += 0.01f)
{
    client.Poll();
    if (client.ShouldSend())
    {
        client.Move(5 * new Vector3(MathF.Cos(angle), 0, MathF.Sin(angle)));
    }
    if (typed.IsCompleted && client.Self != null)
    {
        if (typed.Result is not string text)
        {
            return 0;
        }
        client.Send(new C_Chat { Text = text });
        typed = Task.Run(Console.ReadLine);
    }
    Thread.Sleep(10);
}
return 1;
