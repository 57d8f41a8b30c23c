using Proving;

namespace Roomcast.Server.Tests;

internal static class SafetyTests
{
    public static void AnExceptionClosesOnlyItsRoomAndThePlayersAreStillSaved()
    {
        Action<Room>[] failures =
        [
            room => _ = ((string?)null)!.Length,
            async room =>
            {
                await room.Delay(TimeSpan.Zero);
                _ = ((string?)null)!.Length;
            },
            room => room.After(TimeSpan.Zero, () => _ = ((string?)null)!.Length),
        ];
        foreach (Action<Room> fail in failures)
        {
            using var s = new Scenario();
            RoomClient elsewhere = s.Sim.Join("cave");
            s.Game.Tick = () => fail(s.Game.Room);
            Check.That(Check.Throws<NullReferenceException>(s.Settle).StackTrace!.Contains(nameof(SafetyTests)), "the stack");
            s.Settle();
            Check.Equal((DisconnectReason.RoomFailed, null), (s.Ada.Ending!.Value.Reason, elsewhere.Ending));
            Check.Same(["leave 1 RoomFailed", "leave 2 RoomFailed", "close"], s.Game.Hooks.Skip(2));
        }
    }

    public static void AGameThatCannotOpenRefusesItsPlayer()
    {
        Scripted? first = null;
        using var sim = new Simulator(new App(GameBase.Schema, _ => first ??= new Scripted()));
        sim.Join("first");
        RoomClient client = sim.Connect("second");
        Check.That(Check.Throws<InvalidOperationException>(() => sim.Run(TimeSpan.FromSeconds(1))).Message.Contains("a new game"), "the cause");
        sim.RunUntil(() => client.Ending?.Reason == DisconnectReason.RoomFailed);
        Check.Throws<InvalidOperationException>(() => _ = new Scripted());
    }

    public static void ARoomThrowsOutsideItsOwnHooks()
    {
        var s = new Scenario();
        s.Sim.Join("cave");
        Room kept = s.Game.Room;
        void Throws(Action use) => Check.That(Check.Throws<InvalidOperationException>(use).Message.Contains("outside its own hooks"), "the cause");
        void AllThrow()
        {
            Throws(() => kept.Spawn(Thing.Kind, Vector3.Zero));
            Throws(() => kept.Send(To.Everyone, default(Note)));
            Throws(() => kept.Random.Next());
            Throws(() => kept.Publish(1));
            Throws(() => kept.Delay(TimeSpan.Zero));
            Throws(() => kept.RunJob(() => 1));
        }
        AllThrow();
        s.InRoom(_ => Task.Factory.StartNew(AllThrow, TaskCreationOptions.LongRunning).GetAwaiter().GetResult());
        s.Sim.WithGame<Scripted>("cave", _ => AllThrow());
        s.InRoom(_ => Check.Throws<InvalidOperationException>(s.Settle));
        s.InRoom(_ => Check.Throws<InvalidOperationException>(s.Dispose));
        s.Dispose();
        AllThrow();
        Check.Throws<ObjectDisposedException>(s.Settle);
    }

    public static void AQuerysResultsThrowAfterTheirHook()
    {
        using var s = new Scenario();
        FoundEntities kept = default;
        s.InRoom(room =>
        {
            kept = room.Entities(Player.Kind);
            Check.Equal(4, kept.Sum(_ => room.Entities(Player.Kind).Count));
        });
        s.InRoom(room => Check.Throws<InvalidOperationException>(() => _ = (room.Entities(Player.Kind), kept[0])));
    }

    public static void ALevelThatAFinalizerHasKeptThrows()
    {
        List<Level> kept = [];
        Task.Run(() => _ = new Keeper(Level.Build([(Vector3.Zero, Vector3.One)]), kept) != null).Wait();
        Child.PollUntil(() =>
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
            return kept.Count > 0;
        });
        Check.Throws<ObjectDisposedException>(() => kept[0].LineOfSight(Vector3.Zero, Vector3.One));
    }

    public static void AnInvalidEnumFromTheGameClosesItsRoomAndNotTheProcess()
    {
        using var s = new Scenario();
        s.Game.Tick = () => s.Game.Room.SetAudience(s.Ada.Id(), (Audience)9);
        s.Sim.RunUntil(() => s.Ada.Ending?.Reason == DisconnectReason.RoomFailed);
    }

    public static void ASteadyTickAllocatesNothing()
    {
        using var s = new Scenario(game => game.Room.AddEffectPool("spark", 100));
        Room room = s.Game.Room;
        var weapon = new Weapon<ushort>(200, TimeSpan.Zero, target => room.Get(target, Player.Hp)) { CanReach = (_, _) => true };
        int hits = 0;
        s.InRoom(_ => room.Topic<Hit<ushort>>().Published += hit => hits++);
        s.InRoom(_ => room.Every(TimeSpan.Zero, () => room.PlayEffect("spark", Vector3.Zero)));
        s.Game.Tick = () =>
        {
            foreach (PlayerId player in room.Players)
            {
                room.Set(player, Player.Hp, (ushort)room.Random.Next(1000));
                foreach (FoundEntity other in room.Near(Player.Kind, Vector3.Zero, 100))
                {
                    room.Hit(weapon, player, other);
                }
                room.Send(player, new Note { Text = "tick" });
            }
        };
        long Allocated()
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            for (int frame = 0; frame < 100; frame++)
            {
                s.Ada.Move(new Vector3(frame % 10, 0, 0));
                s.Sim.Run(TimeSpan.FromMilliseconds(33));
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
        Allocated();
        Check.Equal(0, Allocated());
        Check.That(hits > 300, "the hits to land");
    }

    private sealed class Keeper(Level level, List<Level> kept)
    {
        ~Keeper() => kept.Add(level);
    }
}
