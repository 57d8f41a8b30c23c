namespace Roomcast.Server.Tests;

/// <summary>Runs the sample in <c>examples/csharp/Squad</c>, with a process for the server and for each player.</summary>
internal static class SquadTests
{
    public static void TheClientHasUnder80PlainLines()
    {
        string[] lines = [.. Directory.GetFiles("examples/csharp/SquadClient", "*.cs").SelectMany(File.ReadAllLines)];
        Check.That(lines.Length is > 0 and < 80 && lines.All(line => line.Length <= 120), $"under 80 short lines, not {lines.Length}");
    }

    public static void GuestsFormPartiesQueuePlayChatAcrossRoomsAndReconnect()
    {
        using var folder = new TempFolder();
        using Child server = Child.Serve("Squad", "--auth=guest", folder.StoreFlag, "--timeout-seconds=3");
        Child Start(string name, params string[] code) => new("SquadClient", [$"{server.Url}", folder.PathOf(name), .. code]);
        static string After(Child player, string text) => player.WaitForLine(text).Split(text)[1];

        using Child ada = Start("ada"), cy = Start("cy");
        string adaId = After(ada, "signed in as "), cyId = After(cy, "signed in as ");
        using Child bo = Start("bo", After(ada, "in the party ")), di = Start("di", After(cy, "in the party "));
        Child[] players = [ada, bo, cy, di];
        string[] places = [.. players.Select(player => After(player, "playing in "))];
        string[] rooms = [.. places.Select(place => place.Split(' ')[0])];
        Check.That(rooms[0] == rooms[1] && rooms[2] == rooms[3] && rooms[0] != rooms[2], $"a room for each party, not {string.Join(", ", rooms)}");
        Check.Equal($"player {places[1].Split(' ')[^1]} is moving", ada.WaitForLine("is moving"));

        ada.Type("hello");
        Array.ForEach(players, player => Check.Equal($"{adaId} says: hello", player.WaitForLine("says")));

        cy.Signal("STOP");
        Thread.Sleep(TimeSpan.FromSeconds(4));
        cy.Signal("CONT");
        cy.WaitForLine("reconnecting");
        Check.Equal(places[2], After(cy, "playing in "));
        cy.Type("back");
        Check.Equal($"{cyId} says: back", ada.WaitForLine("says"));

        ada.Kill();
        using Child adaAgain = Start("ada");
        Check.That(After(adaAgain, "signed in as ") == adaId && adaId != cyId, "the same secret to give the same id");
    }
}
