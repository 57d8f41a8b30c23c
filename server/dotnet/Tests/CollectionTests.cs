using System.Text.Json;
using Rpg2;

namespace Roomcast.Server.Tests;

internal static class CollectionTests
{
    public static void AListIsEditedAndItsOwnerFollowsTheEditsUnderLoss()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        sim.SetConditions(new Conditions(Latency: TimeSpan.FromMilliseconds(75), Loss: 0.1f));
        RoomClient ada = sim.Join(), bo = sim.Join();
        List<string> changes = [];
        ada.On(Player.Bag, change => changes.Add($"{change.Action} {change.Index} {change.Item.Count}"));
        sim.Run(TimeSpan.FromSeconds(2));
        InRoom(sim, room =>
        {
            ReplicatedList<Stack> bag = room.Get(ada.Id(), Player.Bag);
            Check.That(new[] { bag.Add(Rubies(1)), bag.Add(Rubies(2)), bag.Insert(0, Rubies(3)), bag.Set(1, Rubies(4)), bag.Set(1, Rubies(4)), bag.RemoveAt(2) }
                .All(refusal => refusal == Refusal.None), "every edit to succeed");
            Check.Same([Rubies(3), Rubies(4)], bag);
            Check.Equal((2, Rubies(4)), (bag.Count, bag[1]));
            room.Get(ada.Id(), Player.Titles).Add("용사");
        });
        sim.Run(TimeSpan.FromSeconds(2));
        Check.Same(["Added 0 1", "Added 1 2", "Added 0 3", "Changed 1 4", "Removed 2 2"], changes);
        Check.Same(["용사"], bo.Find(ada.Id())!.Get(Player.Titles));
        Check.That(!bo.Find(ada.Id())!.Has(Player.Bag), "the bag to reach only its owner");
        InRoom(sim, room => room.Get(ada.Id(), Player.Bag).Clear());
        sim.RunUntil(() => ada.Find(ada.Id())!.Get(Player.Bag).Count == 0);
    }

    public static void AMapHasTheSameEntriesAndOrderOnALateJoiner()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        sim.Join();
        NetworkEntityId wolf = default;
        KeyValuePair<Gem, byte>[] entries = [];
        InRoom(sim, room =>
        {
            wolf = room.Spawn(Wolf.Kind, Vector3.One)!.Value;
            ReplicatedMap<Gem, byte> loot = room.Get(wolf, Wolf.Loot);
            Array.ForEach([Gem.Jade, Gem.Onyx, Gem.Ruby, Gem.Opal], gem => loot.Set(gem, 1));
            Check.Equal((Refusal.None, Refusal.None, Refusal.NotFound), (loot.Set(Gem.Jade, 7), loot.Remove(Gem.Ruby), loot.Remove(Gem.Ruby)));
            Check.Equal((3, 7, false, false), (loot.Count, (int)loot[Gem.Jade], loot.ContainsKey(Gem.Ruby), loot.TryGetValue((Gem)3, out _)));
            Check.Throws<KeyNotFoundException>(() => _ = loot[Gem.Ruby]);
            entries = [.. loot];
        });
        RoomClient late = sim.Join();
        sim.RunUntil(() => late.Find(wolf) != null);
        Check.Same(entries, late.Find(wolf)!.Get(Wolf.Loot));
    }

    public static void ALoopThatEditsAMapVisitsEachEntryOnce()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        sim.Join();
        InRoom(sim, room =>
        {
            ReplicatedMap<Gem, byte> loot = room.Get(room.Spawn(Wolf.Kind, Vector3.One)!.Value, Wolf.Loot);
            Array.ForEach(Enum.GetValues<Gem>(), gem => loot.Set(gem, 1));
            Gem[] all = [.. loot.Keys];
            List<Gem> visited = [];
            foreach (Gem gem in loot.Keys)
            {
                visited.Add(gem);
                loot.Remove(gem);
            }
            Check.Same(all, visited);
            visited.Clear();
            Array.ForEach(all[2..], gem => loot.Set(gem, 1));
            foreach ((Gem gem, byte count) in loot)
            {
                visited.Add(gem);
                loot.Set(gem, (byte)(count + 1));
                loot.Set(all[0], 1);
            }
            Check.Same(all[2..], visited);
        });
    }

    public static void ACollectionAndItsEnumeratorThrowOutsideTheRoomsHooks()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        sim.Join();
        sim.Join("other");
        ReplicatedMap<Gem, byte> loot = default;
        ReplicatedMap<Gem, byte>.Enumerator entries = default;
        void CheckEachUseThrows() => Array.ForEach<Action>(
            [() => entries.MoveNext(), () => loot.Set(Gem.Ruby, 2), () => loot.ContainsKey(Gem.Ruby), () => loot.Remove(Gem.Ruby), () => _ = loot.Count],
            use => Check.Throws<InvalidOperationException>(use));
        InRoom(sim, room =>
        {
            loot = room.Get(room.Spawn(Wolf.Kind, Vector3.One)!.Value, Wolf.Loot);
            Check.Equal((Refusal.None, Refusal.Internal), (loot.Set(Gem.Ruby, 1), loot.Set((Gem)(-3), 1)));
            entries = loot.GetEnumerator();
            entries.MoveNext();
            Task.Factory.StartNew(CheckEachUseThrows, CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default).Wait();
        });
        CheckEachUseThrows();
        sim.WithGame<RpgGame>("other", _ => CheckEachUseThrows());
        sim.Dispose();
        CheckEachUseThrows();
    }

    public static void AnEditThatFailsChangesNothingAndSaysWhy()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        RoomClient ada = sim.Join();
        ReplicatedList<string> titles = default;
        InRoom(sim, room =>
        {
            titles = room.Get(ada.Id(), Player.Titles);
            Check.Equal(Refusal.Internal, titles.Add(new string('x', 21)));
            Array.ForEach(["a", "b", "c", "d"], title => titles.Add(title));
            Check.Same([Refusal.Exhausted, Refusal.Exhausted], [titles.Add("e"), titles.Insert(0, "e")]);
            ReplicatedMap<Gem, byte> ofAnotherKind = room.Get(ada.Id(), Wolf.Loot);
            Refusal[] missing = [titles.Set(4, "e"), titles.Set(-1, "e"), titles.Insert(5, "e"), titles.RemoveAt(4), titles.RemoveAt(int.MinValue)];
            missing = [.. missing, room.Get(default(PlayerId), Player.Titles).Add("e"), ofAnotherKind.Set(Gem.Ruby, 1), ofAnotherKind.Clear()];
            Check.Same(missing.Select(_ => Refusal.NotFound), missing);
            Check.Same(["a", "b", "c", "d"], titles);
            Check.Equal((false, 0), (titles.TryGet(-1, out _), ofAnotherKind.Count));
            Check.Throws<ArgumentOutOfRangeException>(() => _ = titles[4]);
            Check.Throws<ArgumentException>(() => room.Get(ada.Id(), Rpg1.Player.Bag));
        });
        Check.Throws<InvalidOperationException>(() => titles.Clear());
    }

    public static void EditingAndReadingValueItemsAllocatesNothing()
    {
        using var sim = new Simulator(RpgGame.CreateApp());
        PlayerId ada = sim.Join().Id();
        int sum = 0;
        sim.WithGame<RpgGame>("lobby", game =>
        {
            NetworkEntityId wolf = game.Room.Spawn(Wolf.Kind, Vector3.One)!.Value;
            game.Tick = () =>
            {
                ReplicatedList<Stack> bag = game.Room.Get(ada, Player.Bag);
                ReplicatedMap<Gem, byte> loot = game.Room.Get(wolf, Wolf.Loot);
                _ = bag.Count < 10 ? bag.Add(Rubies(1)) : bag.RemoveAt(0);
                bag.Set(0, Rubies((ushort)game.Room.Random.Next(1000)));
                _ = loot.ContainsKey(Gem.Jade) ? loot.Remove(Gem.Jade) : loot.Set(Gem.Jade, 2);
                foreach (Stack stack in bag)
                {
                    sum += stack.Count;
                }
                foreach ((Gem _, byte count) in loot)
                {
                    sum += count;
                }
            };
        });
        sim.Run(TimeSpan.FromSeconds(3));
        long before = GC.GetAllocatedBytesForCurrentThread();
        sim.Run(TimeSpan.FromSeconds(3));
        Check.Equal((0L, true), (GC.GetAllocatedBytesForCurrentThread() - before, sum > 0));
    }

    public static void ARecordingWithAListVerifiesUnlessTheItemsDiffer()
    {
        DirectoryInfo folder = Directory.CreateTempSubdirectory();
        using Child server = Child.Serve(Child.Self, "--record", folder.FullName);
        using RoomClient client = server.Join(Rpg1.Protocol.Schema);
        Task call = client.CallAsync(new Rpg1.Buy { Gem = Rpg1.Gem.Opal });
        Child.PollUntil(() => call.IsCompleted && client.Find(client.Id())?.Get(Rpg1.Player.Bag).Count == 1, client);
        client.Dispose();
        server.Terminate();
        Check.Equal(0, server.Finish().Status);

        string file = folder.GetFiles("*.rcrec").Single().FullName;
        using Child same = new(Child.Self, "replay", file, "--verify", "--json"), other = new(Child.Self, "replay", file, "--verify", "--bonus");
        Check.That(JsonDocument.Parse(same.Finish().Output).RootElement.GetProperty("verified").GetBoolean(), "a verified match");
        Check.Equal(1, other.Finish().Status);
        folder.Delete(recursive: true);
    }

    private static Stack Rubies(ushort count) => new() { Gem = Gem.Ruby, Count = count };

    private static void InRoom(Simulator sim, Action<Room> action) => sim.WithGame<RpgGame>("lobby", game => action(game.Room));
}
