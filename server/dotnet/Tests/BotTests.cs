using System.Net;
using System.Net.Sockets;
using System.Text.Json.Nodes;

namespace Roomcast.Server.Tests;

internal static class BotTests
{
    public static void TwoHundredOfAGamesOwnBotsPlayAndAddTheirCountersToTheReport()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        JsonNode report = Report(server, "--bots 200 --seconds 3");
        JsonNode counters = report["counters"]!;
        Check.Same([200, 200 * 199, 0], Numbers(report, "joined", "views_checked", "views_wrong"));
        Check.Same([200, 200 * 6, 200], Numbers(counters, "rosters", "doubled", "delays"));
        Check.That((int)report["moves_sent"]! > 200 && (int)report["move_to_peer_ms"]!["samples"]! > 0, $"timed moves, not {report}");
    }

    public static void TheSeedChoosesTheBotsRandomNumbers()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        int Dice(int seed) => (int)Report(server, $"--bots 3 --seconds 1 --seed {seed}")["counters"]!["dice"]!;
        int first = Dice(1);
        Check.That(first == Dice(1) && first != Dice(2), "the same sum only for the same seed");
    }

    public static void BotsChurnOnASlowLinkWithCallsOpen()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        JsonNode report = Report(server, "--room busy --bots 8 --seconds 3 --churn --latency-ms 50");
        Check.That((int)report["rejoins"]! > 0 && (double)report["move_to_peer_ms"]!["p50"]! >= 100, $"rejoins and both delays, not {report}");
    }

    public static void ABotThatIsKickedWithCallsOpenCountsAsDropped()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        (int status, _, string errors) = Swarm(server, "--room strict --bots 1 --seconds 600 --latency-ms 50", "--gym-bot");
        Check.That(status == 1 && errors.Contains("closing time") && !errors.Contains("CallException"), $"the kick's reason, not {errors}");
    }

    public static void FarPlayersAreNotComparedAndRefusedMovesAreCounted()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        Check.Equal(2 * 3 * 2, (int)Report(server, "--room far --bots 6 --seconds 1")["views_checked"]!);
        Check.That((int)Report(server, "--room slow --bots 2 --seconds 2")["moves_refused"]! > 0, "refused moves");
    }

    public static void AStandingPlayerWhoComesIntoViewHasNotMoved()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        JsonNode report = Report(server, "--room fog --bots 4 --seconds 2");
        Check.That((int)report["counters"]!["positions"]! > 0 && (int)report["moves_seen"]! == 0, $"positions and no moves, not {report}");
    }

    public static void BotsFollowATransferToAnotherEventLoop()
    {
        using Child server = Child.Serve(Child.Self, "--threads", "2", "--gym");
        JsonNode report = Report(server, "--room gate --bots 4 --seconds 1");
        Check.Equal((2 * 2, 4 + 2), ((int)report["views_checked"]!, (int)report["counters"]!["rosters"]!));
    }

    public static void WithoutABotThePlayersWander()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        JsonNode report = Report(server, "--bots 4 --seconds 1", game: "--gym");
        Check.That((int)report["moves_seen"]! > 0 && report["counters"]!.AsObject().Count == 0, $"moves and no counters, not {report}");
    }

    public static void AnExceptionInABotEndsTheRun()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        foreach ((string room, string cause) in new[]
        {
            ("tick", "bot 1 has failed: System.FormatException: a bug in a tick"),
            ("handler", "bot 1 has failed: System.FormatException: a bug in a handler"),
            ("continuation", "bot 1 has failed: System.FormatException: a bug in a continuation"),
            ("thread", "on another thread"),
        })
        {
            (int status, _, string errors) = Swarm(server, $"--room {room} --bots 3 --seconds 600", "--gym-bot");
            Check.That(status == 1 && errors.Contains(cause), $"{cause}, not {status} and {errors}");
        }
    }

    public static void OneSignalEndsASwarmThatWaitsForItsFirstToken()
    {
        using var silent = new TcpListener(IPAddress.Loopback, 0);
        silent.Start();
        using var swarm = new Child(Child.Self, "swarm", "--server", $"http://{silent.LocalEndpoint}", "--gym-bot");
        Child.PollUntil(silent.Pending);
        swarm.Signal("INT");
        Check.Equal((1, "", ""), swarm.Finish());
    }

    public static void OneSignalEndsASwarmWhoseBotsAreJoining()
    {
        using Child server = Child.Serve(Child.Self, "--gym");
        using var swarm = new Child(Child.Self, "swarm", "--server", server.Url.ToString(), "--bots", "2", "--loss", "1", "--loud-gym-bot");
        swarm.WaitForLine("a new bot");
        swarm.Signal("INT");
        (int status, _, string errors) = swarm.Finish();
        Check.That(status == 1 && errors.Contains("interrupted"), $"an interrupted run, not {errors}");
    }

    private static IEnumerable<int> Numbers(JsonNode node, params string[] keys) => keys.Select(key => (int)node[key]!);

    private static (int Status, string Output, string Errors) Swarm(Child server, string flags, string game)
    {
        using var swarm = new Child(Child.Self, ["swarm", "--server", server.Url.ToString(), .. flags.Split(' '), game]);
        return swarm.Finish();
    }

    private static JsonNode Report(Child server, string flags, string game = "--gym-bot")
    {
        (int status, string output, string errors) = Swarm(server, $"{flags} --json", game);
        Check.That(status == 0, $"success, not {output} and {errors}");
        return JsonNode.Parse(output)!;
    }
}
