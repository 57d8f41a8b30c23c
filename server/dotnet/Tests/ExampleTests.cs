using System.Text.Json;
using Quarry;

namespace Roomcast.Server.Tests;

internal static class ExampleTests
{
    public static void QuarryHasChatSparksMonstersAndDronesThatMineAndAreSaved()
    {
        using var sim = new Simulator(new App(GameBase.Schema, _ => new QuarryGame()));
        sim.SetConditions(new Conditions(Latency: TimeSpan.FromMilliseconds(40), Loss: 0.05f));
        RoomClient ada = sim.Join(clientId: 1), bo = sim.Join();
        string? heard = null;
        int sparks = 0;
        bo.On<S_Chat>(chat => heard = $"{chat.From}: {chat.Text}");
        bo.EffectStarted += _ => sparks++;
        ada.Send(new C_Chat { Text = "hello" });
        Check.Equal(QuarryGame.TooFewCoins, Check.Throws<CallException>(() => sim.Wait(ada.CallAsync(default(BuyDrone)))).Refusal);
        Check.Equal((18, 54), (ada.Entities.Count(entity => entity.Kind == Monster.Kind), ada.Entities.Count(entity => entity.Kind == Ore.Kind)));

        uint Coins() => ada.Entities.Single(entity => entity.Kind == Player.Kind && entity.Owner == ada.Self).Get(Player.Coins);
        while (Coins() < QuarryGame.DronePrice)
        {
            Entity ore = ada.Entities.Where(entity => entity.Kind == Ore.Kind).MinBy(entity => entity.Position.Length())!;
            sim.WithGame<QuarryGame>("lobby", game => game.Room.SetPosition(ada.Id(), ore.Position));
            sim.Wait(ada.CallAsync(new Mine { Ore = ore.Id }));
            sim.Run(TimeSpan.FromSeconds(1));
        }
        NetworkEntityId drone = sim.Wait(ada.CallAsync(default(BuyDrone))).Drone;
        uint left = Coins();
        sim.RunUntil(() => Coins() > left + 2);
        Check.That(heard == "1: hello" && sparks > 0 && bo.Find(drone)?.Owner == ada.Self, "Bo to see it all");

        sim.Run(TimeSpan.FromSeconds(1));
        sim.Crash();
        ada = sim.Join(clientId: 1);
        sim.RunUntil(() => ada.Find(ada.Id()) != null && ada.Entities.Any(entity => entity.Kind == Drone.Kind));
        Check.That(Coins() > left + 2, "the saved coins");
    }

    public static void ARecordingOfQuarryVerifiesAndAnotherGameRefusesIt()
    {
        using var folder = new TempFolder();
        using Child server = Child.Serve("Quarry", folder.RecordFlag, folder.StoreFlag);
        using RoomClient client = server.Join(Protocol.Schema);
        client.Send(new C_Chat { Text = "hello" });
        client.Move(Vector3.One);
        // SIGTERM drains: the call still gets its answer, a second later.
        Task call = client.CallAsync(default(BuyDrone));
        server.Terminate();
        Child.PollUntil(() => call.IsCompleted, client);
        Check.Equal(QuarryGame.TooFewCoins, ((CallException)call.Exception!.InnerException!).Refusal);
        client.Dispose();
        Check.Equal(0, server.Finish().Status);

        string file = folder.Recording;
        using Child replay = new("Quarry", "replay", file, "--verify", "--json"), other = new("Arena", "replay", file, "--verify");
        JsonElement report = JsonDocument.Parse(replay.Finish().Output).RootElement;
        Check.That(report.GetProperty("verified").GetBoolean() && report.GetProperty("ticks").GetInt32() >= 30, $"a verified match, not {report}");
        Check.Equal(2, other.Finish().Status);
    }

    public static void ArenaServesTheSwarmOnTwoThreadsAndHasMetricsAndAMap()
    {
        using Child server = Child.Serve("Arena", "--threads", "2");
        using var swarm = new Child("roomcast", "swarm", "--server", server.Url.ToString(), "--bots", "20", "--seconds", "1");
        Check.That(swarm.Finish() is (0, _, _), "every view to be right");
        using var http = new HttpClient { BaseAddress = server.Url };
        Check.That(http.GetStringAsync("/metrics").Result.Contains("roomcast_") && http.GetStringAsync("/").Result.Contains("<html"), "both routes");
        using var version = new Child("Arena", "--version");
        Check.Equal((0, "Arena 1.0.0\n", ""), version.Finish());
    }
}
