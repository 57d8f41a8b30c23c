using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;

namespace Roomcast.Tests
{
    /// <summary>The game in <c>Host/rpg.rs</c>, whose server has the second of three schemas, with C# clients.</summary>
    internal sealed class SimulatedRpg : LockstepServer
    {
        public static readonly Schema[] Schemas = { Rpg1.Protocol.Schema, Rpg2.Protocol.Schema, Rpg3.Protocol.Schema };

        public SimulatedRpg(int seed) : base($"grow {seed}", "lobby") { }

        public static Entity Avatar(RoomClient client) => client.Find(client.Self!.Value)!;

        public static Entity Wolf(RoomClient client) => client.Entities.First(entity => entity.Kind.Name == "Wolf");

        /// <summary>Describes what a client sees of its player and of the wolf, in the words of <see cref="Expected"/>.</summary>
        public static string Seen(RoomClient client)
        {
            Entity me = Avatar(client);
            Entity wolf = Wolf(client);
            return client.Session.Schema.Version switch
            {
                1 => Describe(me.Get(Rpg1.Player.Hp), me.Get(Rpg1.Player.Charm), Slots(me.Get(Rpg1.Player.Bag), it => $"{it.Gem}x{it.Count}"),
                    wolf, Rpg1.Wolf.Rage, Rpg1.Wolf.Loot),
                2 => Describe(me.Get(Rpg2.Player.Hp), me.Get(Rpg2.Player.Charm), Slots(me.Get(Rpg2.Player.Bag), it => $"{it.Gem}x{it.Count}"),
                    wolf, Rpg2.Wolf.Rage, Rpg2.Wolf.Loot) + Describe(me, Rpg2.Player.Level, Rpg2.Player.Mana, Rpg2.Player.Titles),
                _ => Describe(me.Get(Rpg3.Player.Hp), me.Get(Rpg3.Player.Charm), Slots(me.Get(Rpg3.Player.Bag), it => $"{it.Gem}x{it.Count}"),
                    wolf, Rpg3.Wolf.Rage, Rpg3.Wolf.Loot) + Describe(me, Rpg3.Player.Level, Rpg3.Player.Mana, Rpg3.Player.Titles),
            };
        }

        /// <summary>Joins with a client of each version.</summary>
        public RoomClient[] JoinAll(Action<RoomClient>? prepare = null)
        {
            RoomClient[] clients = Array.ConvertAll(Schemas, schema => Connect(schema));
            Array.ForEach(clients, prepare ?? (_ => { }));
            Run(seconds: 3);
            return clients;
        }

        /// <summary>Changes fields, lists and maps at random in every tick, and then lets the last changes arrive.</summary>
        public void Churn(float seconds, Action? frame = null)
        {
            SendCommand("churn true");
            Run(seconds, frame);
            SendCommand("churn false");
            Run(seconds: 2, frame);
        }

        public string Expected(RoomClient client) => SendCommand($"state {client.Self!.Value.Number} {client.Session.Schema.Version}");

        public T Await<T>(Task<T> task)
        {
            for (int frames = 0; !task.IsCompleted && frames < 10 * FramesPerSecond; frames++)
            {
                Run(FrameSeconds / 2);
            }
            Check.That(task.IsCompleted, "the call to end");
            return task.GetAwaiter().GetResult();
        }

        private static string Slots<T>(ListView<T> list, Func<T, string> show) =>
            string.Join(",", Enumerable.Range(0, list.Count).Where(i => list.TryGet(i, out _)).Select(i => $"{i}:{show(list[i])}"));

        private static string Describe<TGem>(ushort hp, TGem charm, string bag, Entity wolf, Field<byte> rage, MapField<TGem, byte> loot) where TGem : Enum =>
            $"hp {hp} charm {(Enum.IsDefined(typeof(TGem), charm) ? charm.ToString() : "?")} bag {bag} rage {wolf.Get(rage)} "
            + $"at {(int)Math.Round(wolf.Position.X)} loot {string.Join(",", wolf.Get(loot).Select(entry => $"{entry.Key}={entry.Value}"))}";

        private static string Describe(Entity me, Field<byte> level, Field<uint> mana, ListField<string> titles)
        {
            IEnumerable<string> texts = me.Get(titles).Select(title => ToHex(Encoding.UTF8.GetBytes(title)).ToLowerInvariant());
            return $" level {me.Get(level)} mana {me.Get(mana)} titles {string.Join(",", texts)}";
        }
    }
}
