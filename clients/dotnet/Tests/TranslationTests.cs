using System;
using System.IO;
using System.Linq;
using System.Numerics;
using System.Text;
using System.Threading.Tasks;
using Roomcast.Netcode;

namespace Roomcast.Tests
{
    /// <summary>The cases of translation that the three versions of one game do not show.</summary>
    internal static class TranslationTests
    {
        public static void APredictedStateMayBeARenamedStructOrAPacket()
        {
            string renamed = File.ReadAllText("tests/growth/schemas/rpg2.xml").Replace("\"Stack\"", "\"Pile\"");
            Scenario scenario = new(schema: Rpg1.Protocol.Schema);
            scenario.SendOrdered($"14 02 {HostProcess.ToHex(Describe(renamed))}");
            RoomClient client = scenario.Joined().Client;
            Check.That(client.TryDecodeState(Encode(new Rpg2.Stack { Bound = true, Gem = Rpg2.Gem.Opal, Count = 9 }), out Rpg1.Stack stack), "a stack");
            Check.Equal((Rpg1.Gem.Opal, (ushort)9), (stack.Gem, stack.Count));
            Check.That(client.TryDecodeState(Encode(new Rpg2.C_Walk { Sprint = true, X = 5 }), out Rpg1.C_Walk walk) && walk.X == 5, "a walk");
            Check.That(!client.TryDecodeState(Encode(new Rpg1.BuyResult { Price = 1 }), out Rpg1.BuyResult _), "no state that could be misread");
        }

        public static void ATranslationEndsWithItsConnection()
        {
            foreach (bool isRedirect in new[] { false, true })
            {
                var second = new ScriptedServer();
                var options = new ClientOptions { TokenProvider = (_, _) => Task.FromResult(ConnectToken.Parse(second.TokenBytes())) };
                Scenario scenario = new(schema: Rpg1.Protocol.Schema, options: options);
                ScriptedServer first = scenario.Server;
                scenario.Client.On<Rpg1.S_Said>(said => scenario.Log.Add(said.Text));
                scenario.SendOrdered($"14 02 {HostProcess.ToHex(Rpg2.Protocol.Schema.Description)}");
                scenario.Joined().SendOrdered("04 03 09 01 0161", isRedirect ? $"0e {HostProcess.ToHex(second.TokenBytes())}" : "7f");
                while (!scenario.Client.IsReconnecting && !first.ReceivedTypes.Contains(PacketType.Disconnect))
                {
                    scenario.Run(milliseconds: 5);
                    first.Down.Loss = !isRedirect && scenario.Log.Count > 0 ? 1 : 0;
                }
                scenario.Server = second;
                scenario.SendRoster();
                scenario.SendOrdered("04 02 01 0162");
                scenario.Run(milliseconds: 1000);
                Check.Same(new[] { "a", "joined 1", "b" }, scenario.Log.Where(line => line.Length == 1 || line == "joined 1"));
            }
        }

        public static void AParentTurnsByTheRotationThatTheServerUses()
        {
            using var ferry = new SimulatedFerry("deck", seed: 1);
            FieldDef position = Ferry.Deck.Kind.Fields[0];
            FieldDef heading = Ferry.Deck.Kind.Fields[1];
            RoomClient newer = ferry.Connect(WithDeck("<rotation name=\"gun\"/><rotation name=\"heading\"/>", position, new FieldDef("gun", heading.Type), heading));
            RoomClient older = ferry.Connect(WithDeck("", position));
            RoomClient same = ferry.Connect(Ferry.Protocol.Schema);
            ferry.Run(seconds: 4);
            NetworkEntityId deck = same.Entities.First(entity => entity.Kind == Ferry.Deck.Kind).Id;
            Quaternion expected = same.DrawnPose(same.Find(deck)!).Rotation;
            Check.That(Math.Abs(expected.W) < 0.95f, "a deck that has turned");
            Check.That(Math.Abs(Quaternion.Dot(expected, newer.DrawnPose(newer.FindParent(deck)!).Rotation)) > 0.995f, "the same rotation");
            Check.That(older.Find(deck) != null && older.FindParent(deck) == null, "world space for a client that lacks the rotation");
        }

        private static Schema WithDeck(string xmlFields, params FieldDef[] fields)
        {
            string xml = File.ReadAllText("tests/motion/ferry.xml").Replace("<rotation name=\"heading\"/>", xmlFields);
            Kind[] kinds = Ferry.Protocol.Schema.Kinds.ToArray();
            kinds[1] = new Kind(1, "Deck", Audience.Everyone, everywhere: false, fields);
            return new Schema("ferry", fingerprint: 1, version: 1, oldestVersion: 1, Describe(xml), kinds);
        }

        private static byte[] Describe(string xml)
        {
            using var host = new HostProcess("describe");
            return Check.Hex(host.SendCommand($"describe {HostProcess.ToHex(Encoding.UTF8.GetBytes(xml))}"));
        }

        private static ArraySegment<byte> Encode<T>(T value) where T : IValue
        {
            var writer = new BitWriter();
            Codec.Encode(value, writer);
            return new ArraySegment<byte>(writer.Buffer, 0, writer.Length);
        }
    }
}
