using Proving;
using Roomcast.Server.Telemetry;

namespace Roomcast.Server.Tests;

internal static class MetricTests
{
    private const string Awkward = "\"안녕\"\n\\";

    /// <summary>A game in which a player who leaves makes the room fail, and a room called <c>broken</c> throws while it opens.</summary>
    internal static App CreateApp()
    {
        var metrics = new Metrics();
        Labelled<Counter> joins = metrics.CounterBy("game_joins", "Joins.", "room", ["lobby", Awkward]);
        Histogram damage = metrics.Histogram("game_damage", "Damage.", [1, 10]);
        Gauge monsters = metrics.Gauge("game_monsters", "Living monsters.");
        return new App(GameBase.Schema, room =>
        {
            monsters.Set(room, 5);
            var game = new Scripted
            {
                Join = () =>
                {
                    joins[room.Name].Add();
                    joins[Awkward].Add(2);
                    joins[null].Add(-1);
                    damage.Observe(2.5);
                    damage.Observe(double.NaN);
                },
                Leave = _ => throw new InvalidOperationException("the room fails"),
            };
            return room.Name == "broken" ? throw new InvalidOperationException("the room does not open") : game;
        })
        { Metrics = metrics };
    }

    public static void AServerServesThemAndARoomThatFailsTakesItsShareAway()
    {
        using Child server = Child.Serve(Child.Self, "--measured");
        using var http = new HttpClient { BaseAddress = server.Url };
        string[] Page() => http.GetStringAsync("/metrics").Result.Split('\n');
        using RoomClient client = server.Join(Protocol.Schema);
        string[] expected =
        [
            """game_joins_total{room="lobby"} 1""",
            """game_joins_total{room="\"안녕\"\n\\"} 2""",
            """game_joins_total{room="other"} 0""",
            """game_damage_bucket{le="10.0"} 1""",
            "game_damage_sum 2.5",
            "game_monsters 5",
            """roomcast_game_values_dropped_total{metric="game_joins"} 1""",
            """roomcast_game_values_dropped_total{metric="game_damage"} 1""",
            "roomcast_players 1",
        ];
        Check.Same([], expected.Except(Page()));
        client.Leave();
        Child.PollUntil(() => Page().Contains("game_monsters 0"), client);
    }

    public static void ATestReadsTheSumOverRoomsWithoutOneThatNeverOpened()
    {
        App app = CreateApp();
        using var sim = new Simulator(app);
        sim.Join("lobby");
        sim.Join("cave");
        Check.Throws<Exception>(() => sim.Join("broken"));
        Check.Equal((10, 1, null), (app.Metrics!.Value("game_monsters"), app.Metrics.Value("game_joins_total{room=\"other\"}"), app.Metrics.Value("game")));
    }

    public static void AWrongDeclarationThrowsWithItsCause()
    {
        var metrics = new Metrics();
        metrics.Counter("kills", "");
        void Refused(string cause, Action declare) => Check.That(Check.Throws<ArgumentException>(declare).Message.Contains(cause), cause);
        Refused("already declared", () => metrics.Gauge("kills", ""));
        Refused("for the server's metrics", () => metrics.Gauge("roomcast_players", ""));
        Refused("its label", () => metrics.GaugeBy("alive", "", "", []));
        Refused("greater than the one before", () => metrics.HistogramBy("damage", "", [2, 1], "weapon", ["bow"]));
    }

    public static void UpdatesAllocateNothing()
    {
        var metrics = new Metrics();
        Counter kills = metrics.Counter("kills", "");
        Labelled<Gauge> alive = metrics.GaugeBy("alive", "", "kind", ["orc", "bat"]);
        Labelled<Histogram> damage = metrics.HistogramBy("damage", "", [1], "weapon", ["bow"]);
        using var sim = new Simulator(new App(GameBase.Schema, _ => new Scripted()));
        sim.Join();
        long allocated = 0;
        sim.WithGame<Scripted>("lobby", game =>
        {
            // The first pass may allocate while the runtime prepares the calls.
            for (int pass = 1; pass <= 2; pass++)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                kills.Add();
                alive["orc"].Set(game.Room, pass);
                alive["bat"].Set(game.Room, 7);
                alive["bat"].Add(-1);
                damage["bow"].Observe(3);
                allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            }
        });
        Check.Equal(0, allocated);
        string[] series = ["kills_total", "alive{kind=\"orc\"}", "alive{kind=\"bat\"}", "damage_sum{weapon=\"bow\"}"];
        Check.Same([2, 2, 5, 6], series.Select(metrics.Value));
    }
}
