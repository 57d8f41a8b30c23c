using System;
using System.Collections.Generic;
using System.Linq;
using Roomcast.Collections;

namespace Roomcast.Tests
{
    /// <summary>The messages about lists and maps, from a scripted server that chooses their order and may damage them.</summary>
    internal static class ItemUpdateTests
    {
        // Entity 5 is a player's entity with a bag, or a wolf with loot.
        private const string Loot = "05 00 01 02";
        private const string Bag = "05 00 00 03";

        public static void AnEntityWaitsForItsCollections()
        {
            Scenario scenario = new Scenario(schema: Rpg1.Protocol.Schema).Joined();
            SendWolf(scenario, tick: 1);
            scenario.Run(milliseconds: 50);
            Check.Equal(0, scenario.Client.Entities.Count);
            scenario.SendOrdered($"15 {Loot} 0101 0107");
            scenario.Run(milliseconds: 50);
            Check.Equal(7, scenario.Client.Entities.Single().Get(Rpg1.Wolf.Loot)[Rpg1.Gem.Opal]);
        }

        public static void AMessageWaitsForTheEditsOfItsTick()
        {
            Scenario scenario = WithWolf();
            int? seen = null;
            scenario.Client.On<Rpg1.S_Said>(_ => seen = scenario.Client.Entities.Single().Get(Rpg1.Wolf.Loot).Count);
            scenario.SendOrdered("02 02000000", "04 02 01 00");

            // The fence says that the tick has more ordered messages.
            scenario.Fence = 100;
            SendWolf(scenario, tick: 2);
            scenario.Run(milliseconds: 50);
            scenario.SendOrdered($"16 {Loot} 03");
            scenario.Run(milliseconds: 50);
            scenario.Fence = null;
            SendWolf(scenario, tick: 3);
            scenario.Run(milliseconds: 50);
            Check.Equal(0, seen);
        }

        public static void LosingAPartRemovesItsItemsOneByOne()
        {
            var scenario = new Scenario(schema: Rpg1.Protocol.Schema);
            var changes = new List<string>();
            scenario.Client.On(Rpg1.Player.Bag, change => changes.Add($"{change.Action} {change.Index} {change.Item.Count}"));
            scenario.SendOrdered("01 01 1e 0172", "03 01 01 05 00 00", $"15 {Bag} 00020200 00020400");
            scenario.Run(milliseconds: 50);
            scenario.SendState(1, Entry(Rpg1.Player.Kind, Audience.Everyone).Concat(Entry(Rpg1.Player.Kind, Audience.Owner)).ToArray());
            scenario.SendOrdered($"17 {Bag}");
            scenario.Run(milliseconds: 50);
            Entity me = scenario.Client.Entities.Single();
            Check.Equal((2, 0), (me.Get(Rpg1.Player.Bag).Count, changes.Count));
            scenario.SendState(2, Check.Hex("f0 00 01"));
            scenario.Run(milliseconds: 50);
            Check.Same(new[] { "Removed 1 2", "Removed 0 1" }, changes);
            Check.That(!me.Has(Rpg1.Player.Bag), "no bag");
        }

        public static void AnUpdateThatCannotBeAppliedEndsTheConnection()
        {
            string nine = string.Concat(Enumerable.Repeat("0100 0100", 9));
            foreach (string update in new[] { $"16 {Loot} 06", $"16 {Loot} 08 0100 0100", $"16 {Loot} 00 05", $"15 {Loot} {nine}", "16 06 00 01 02", "17 06 00 01 02", "15 05 00 01 01", "15 05 00 09 02", "15 05" })
            {
                Scenario scenario = WithWolf();
                scenario.SendOrdered(update);
                scenario.Run(milliseconds: 50);
                Check.Equal(DisconnectReason.ProtocolError, scenario.Client.Ending?.Reason);
            }
        }

        public static void DamagedEditsNeverThrow()
        {
            var random = new Random(1);
            int survivors = 0;
            for (int round = 0; round < 400; round++)
            {
                Scenario scenario = WithWolf();
                for (int left = 4; left > 0; left--)
                {
                    byte[] update = Check.Hex(new[] { $"15 {Loot} 0100 0103 0101 0104", $"16 {Loot} 01 0100 0109 02 00 0100 0101", $"17 {Loot}" }[random.Next(3)]);
                    update[random.Next(update.Length)] ^= (byte)(random.Next(3) == 0 ? 1 << random.Next(8) : 0);
                    scenario.Server.Link.Send(Channel.Ordered, 0, update);
                    scenario.Run(milliseconds: 20);
                    _ = scenario.Client.Entities.SelectMany(wolf => wolf.Get(Rpg1.Wolf.Loot)).ToList();
                }
                Check.That(scenario.Client.Ending is null or { Reason: DisconnectReason.ProtocolError }, "no other ending");
                survivors += scenario.Client.Ending == null ? 1 : 0;
            }
            Check.That(survivors is > 40 and < 360, $"both outcomes, and {survivors} survived");
        }

        public static void TheMemoryOfAllCollectionsIsLimited()
        {
            Scenario scenario = new Scenario(schema: Rpg1.Protocol.Schema).Joined();
            byte[] value = new byte[Limits.CollectionBytes - 8];
            var writer = new BitWriter();
            for (uint generation = 0; generation < 1200 && scenario.Client.Ending == null; generation++)
            {
                // The collection is emptied again, but its array remains.
                foreach (uint type in new uint[] { 0x15, 0x16 })
                {
                    writer.Clear();
                    writer.Bits(type | 5 << 8, 16);
                    writer.Varint(generation);
                    writer.Bits(1 | 2 << 8, 16);
                    if (type == 0x16)
                    {
                        new Edit(EditType.Insert, 0, new RawItem(new byte[1], value)).Write(writer);
                        new Edit(EditType.Clear, 0).Write(writer);
                    }
                    scenario.Session.Inbound.OnMessage(Channel.Ordered, writer.Buffer.AsSpan(0, writer.Length));
                }
                scenario.Run(milliseconds: 5);
            }
            Check.Equal(DisconnectReason.ProtocolError, scenario.Client.Ending?.Reason);
        }

        private static Scenario WithWolf()
        {
            Scenario scenario = new Scenario(schema: Rpg1.Protocol.Schema).Joined();
            scenario.Client.On(Rpg1.Wolf.Loot, _ => { });
            scenario.SendOrdered($"15 {Loot} 0101 0107");
            SendWolf(scenario, tick: 1);
            scenario.Run(milliseconds: 50);
            Check.Equal(1, scenario.Client.Entities.Count);
            return scenario;
        }

        private static void SendWolf(Scenario scenario, uint tick) => scenario.SendState(tick, Entry(Rpg1.Wolf.Kind, Audience.Everyone));

        /// <summary>Returns the entry of a chunk that holds one part of entity 5, which player 1 owns. Every value is 0.</summary>
        private static byte[] Entry(Kind kind, Audience part)
        {
            var chunk = new BitWriter();
            chunk.Bits(0b110, 3);
            chunk.Bits(1, 7);
            chunk.Bits(1, 1);
            chunk.Bits((uint)kind.Index | (uint)part << 8, 8 + 2 + 1);
            chunk.Entity(new NetworkEntityId(5, 0));
            chunk.Varint(1);
            for (int i = 0; i < kind.ComponentCount; i++)
            {
                chunk.Bits(0, (kind.ComponentMask(part) >> i & 1) != 0 ? kind.ComponentBits(i) : 0);
            }
            chunk.Align();
            return new[] { (byte)chunk.Length }.Concat(chunk.Buffer.Take(chunk.Length)).ToArray();
        }
    }
}
