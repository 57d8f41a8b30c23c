using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using static Roomcast.Tests.SimulatedRpg;

namespace Roomcast.Tests
{
    /// <summary>Replicated lists and maps, from the real server and under loss.</summary>
    internal static class CollectionTests
    {
        public static void TheEventsRebuildEveryCollection()
        {
            foreach (int seed in Enumerable.Range(1, 4))
            {
                using var rpg = new SimulatedRpg(seed);
                var mirrors = new List<CollectionMirror>();
                RoomClient[] clients = rpg.JoinAll(client =>
                {
                    mirrors.Add(Mirror(client));
                    client.Interpolation = new Interpolation { DelayEvents = seed % 2 == 0 };
                });
                rpg.Churn(seconds: 6, () => mirrors.ForEach(mirror => mirror.CheckAll()));
                Check.Same(clients.Select(rpg.Expected), clients.Select(Seen));
                Check.That(mirrors.All(mirror => mirror.Events.Min() > 20), "many events of each type");
                Check.That(!clients[1].Find(clients[0].Self!.Value)!.Has(Rpg2.Player.Bag), "no bag of another player");
            }
        }

        public static void AClientWithABacklogGetsTheDifferenceAsEvents()
        {
            using var rpg = new SimulatedRpg(1);
            var mirrors = new List<CollectionMirror>();
            RoomClient[] clients = rpg.JoinAll(client => mirrors.Add(Mirror(client)));
            rpg.Churn(seconds: 3);
            Array.ForEach(clients, client => rpg.SendCommand($"flood {client.Self!.Value.Number}"));
            rpg.Churn(seconds: 2);
            rpg.Run(seconds: 10);
            mirrors.ForEach(mirror => mirror.CheckAll());
            Check.Same(clients.Select(rpg.Expected), clients.Select(Seen));
        }

        public static void AnEntityAppearsWithItsItemsForALateJoinerAndAfterItWasHidden()
        {
            foreach (int seed in Enumerable.Range(1, 4))
            {
                using var rpg = new SimulatedRpg(seed);
                rpg.JoinAll();
                rpg.Churn(seconds: 2);
                var mirrors = new List<CollectionMirror>();
                RoomClient[] late = rpg.JoinAll(client => mirrors.Add(Mirror(client)));
                for (int round = 0; round < 4; round++)
                {
                    Check.Same(late.Select(rpg.Expected), late.Select(Seen));
                    Check.That(mirrors.Skip(1).All(mirror => mirror.InitialItems > 0), "items in the entities that appeared");
                    Array.ForEach(late, client => rpg.SendCommand($"hide {client.Self!.Value.Number} true"));
                    MapView<Rpg2.Gem, byte> kept = Wolf(late[1]).Get(Rpg2.Wolf.Loot);
                    rpg.Churn(seconds: 1);
                    Check.Equal(0, kept.Count);
                    mirrors.ForEach(mirror => Array.Clear(mirror.Events, 0, 3));
                    Array.ForEach(late, client => rpg.SendCommand($"hide {client.Self!.Value.Number} false"));
                    rpg.Run(seconds: 2);
                    Check.Equal(0, mirrors.Sum(mirror => mirror.Events.Sum()));
                }
            }
        }

        public static void AResumedPlayerHasItsItems()
        {
            foreach (Schema schema in Schemas)
            {
                using var rpg = new SimulatedRpg(2);
                RoomClient client = null!;
                client = rpg.Connect(schema, new ClientOptions { TokenProvider = (_, _) => Task.FromResult(rpg.Relink(client)) });
                CollectionMirror mirror = Mirror(client);
                int reconnections = 0;
                client.Reconnected += () => reconnections++;
                rpg.Run(seconds: 3);
                PlayerId? self = client.Self;
                rpg.Churn(seconds: 2);
                rpg.Cut(client);
                rpg.Churn(seconds: 2);
                rpg.Run(seconds: 14);
                Check.Equal((1, self), (reconnections, client.Self));
                Check.Equal(rpg.Expected(client), Seen(client));
                rpg.Churn(seconds: 1, mirror.CheckAll);
                Check.Equal(rpg.Expected(client), Seen(client));
            }
        }

        public static void AnAnswerArrivesAfterTheEditsOfItsTick()
        {
            using var rpg = new SimulatedRpg(3);
            RoomClient client = rpg.JoinAll()[1];
            for (int bought = 1; bought <= 60; bought++)
            {
                Task<int> slots = client.CallAsync(new Rpg2.Buy()).ContinueWith(
                    _ => Avatar(client).Get(Rpg2.Player.Bag).Count, default, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Default);
                Check.Equal(bought, rpg.Await(slots));
            }
        }

        public static void AnItemThatTheClientCannotReadKeepsItsIndex()
        {
            using var rpg = new SimulatedRpg(4);
            RoomClient oldest = rpg.JoinAll()[0];
            rpg.Churn(seconds: 3);
            ListView<Rpg1.Stack> bag = Avatar(oldest).Get(Rpg1.Player.Bag);
            List<int> unreadable = Enumerable.Range(0, bag.Count).Where(i => !bag.TryGet(i, out _)).ToList();
            Check.Equal(bag.Count - unreadable.Count, bag.ToList().Count);
            Check.Throws<InvalidOperationException>(() => _ = bag[unreadable[0]]);
            Check.Throws<ArgumentOutOfRangeException>(() => _ = bag[bag.Count]);
            Check.Throws<ArgumentException>(() => oldest.On(Rpg2.Player.Bag, _ => { }));
        }

        public static void NoHandlerRunsAfterOneHasDisposedOfTheClient()
        {
            using var rpg = new SimulatedRpg(5);
            RoomClient client = rpg.JoinAll()[1];
            int events = 0;
            client.On(Rpg2.Player.Bag, _ => client.Dispose());
            client.On(Rpg2.Player.Titles, _ => events += client.Ending == null ? 0 : 1);
            rpg.Churn(seconds: 1);
            Check.Equal((DisconnectReason.Left, 0), (client.Ending!.Value.Reason, events));
        }

        public static void EditsEventsAndReadsDoNotAllocate()
        {
            using var rpg = new SimulatedRpg(6);
            RoomClient client = rpg.Connect(Rpg2.Protocol.Schema);
            int sum = 0;
            client.On(Rpg2.Player.Bag, change =>
            {
                foreach (Rpg2.Stack stack in change.Entity.Get(Rpg2.Player.Bag))
                {
                    sum += stack.Count;
                }
            });
            client.On(Rpg2.Wolf.Loot, change => sum += change.Entity.Get(Rpg2.Wolf.Loot).ContainsKey(change.Key) ? 1 : 0);
            rpg.Run(seconds: 3);
            rpg.Churn(seconds: 40);
            (rpg.PollBytes, rpg.ReceiveBytes, sum) = (0, 0, 0);
            rpg.Churn(seconds: 3);
            Check.Equal((0L, 0L, true), (rpg.PollBytes, rpg.ReceiveBytes, sum > 0));
        }

        private static CollectionMirror Mirror(RoomClient client) => client.Session.Schema.Version switch
        {
            1 => new CollectionMirror(client).Follow(Rpg1.Player.Bag).Follow(Rpg1.Wolf.Loot),
            2 => new CollectionMirror(client).Follow(Rpg2.Player.Bag).Follow(Rpg2.Wolf.Loot).Follow(Rpg2.Player.Titles),
            _ => new CollectionMirror(client).Follow(Rpg3.Player.Bag).Follow(Rpg3.Wolf.Loot).Follow(Rpg3.Player.Titles).Follow(Rpg3.Player.Quests),
        };
    }
}
