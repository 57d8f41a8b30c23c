using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Numerics;
using System.Text;
using System.Threading.Tasks;
using static Roomcast.Tests.SimulatedRpg;

namespace Roomcast.Tests
{
    /// <summary>Clients of three versions of one schema share a room whose server has the middle version, under loss.</summary>
    internal static class GenerationTests
    {
        public static void RustAndCSharpClientsOfEveryVersionSeeTheRightValues()
        {
            foreach (int seed in Enumerable.Range(1, 3))
            {
                using var rpg = new SimulatedRpg(seed);
                RoomClient[] clients = rpg.JoinAll();
                rpg.SendCommand("rust");
                for (int round = 0; round < 4; round++)
                {
                    rpg.Churn(seconds: 2);
                    Check.Same(clients.Select(rpg.Expected), clients.Select(Seen));
                    IEnumerable<string> expected = rpg.SendCommand("players").Split(' ').Select((player, i) => rpg.SendCommand($"state {player} {i + 1}"));
                    Check.Same(expected, rpg.SendCommand("seen").Split('|'));
                }
                Check.Same(new[] { 0, 1, 1 }, clients.Select(client => client.Entities.Count(entity => entity.Kind.Name == "Chest")));
            }
        }

        public static void AFieldStartsAtItsDefaultEvenIfTheServerLacksIt()
        {
            using var rpg = new SimulatedRpg(1);
            RoomClient newest = rpg.JoinAll()[2];
            Entity me = Avatar(newest);
            Check.Equal((4.5f, 0), (me.Get(Rpg3.Player.Speed), me.Get(Rpg3.Player.Quests).Count));
            Check.Equal(((byte)7, 50u), (me.Get(Rpg3.Player.Level), me.Get(Rpg3.Player.Mana)));
            Check.Equal("Rex", Wolf(newest).Get(Rpg3.Wolf.Nickname).ToString());
            Check.That(!Wolf(newest).Get(Rpg3.Wolf.Loot).ContainsKey(Rpg3.Gem.Pearl), "no key that the server lacks");
        }

        public static void MessagesGainAndLoseFieldsAndUnknownOnesAreSkipped()
        {
            using var rpg = new SimulatedRpg(2);
            RoomClient[] clients = rpg.JoinAll();
            rpg.SendCommand("rust");
            rpg.Run(seconds: 3);
            var byOldest = new List<string>();
            var byNewest = new List<string>();
            clients[0].On<Rpg1.S_Said>(said => byOldest.Add(said.Text));
            clients[0].On<Rpg1.Wave>((_, wave) => byOldest.Add($"wave{wave.Times}"));
            clients[2].On<Rpg3.S_Said>(said => byNewest.Add($"{said.Text} {said.Volume} {said.To == null} {said.By == clients[0].Self}"));
            clients[2].On<Rpg3.Wave>((_, wave) => byNewest.Add($"wave{wave.Times} {wave.Left}"));
            clients[2].MessageRefused += (id, refusal) => byNewest.Add($"{id} {refusal}");

            clients[0].Send(new Rpg1.C_Say { Text = "hi" });
            clients[0].Send(new Rpg1.Wave { Times = 1 });
            rpg.Run(seconds: 2);
            clients[2].Send(new Rpg3.C_Dance());
            clients[2].Send(new Rpg3.C_Say { Volume = 9, Text = "" });
            clients[2].Send(new Rpg3.C_Say { Volume = 9, Text = "HO" });
            clients[2].Send(new Rpg3.Wave { Left = true, Times = 5 });
            Check.Equal(SendResult.TooLong, clients[2].Send(new Rpg3.C_Say { Text = new string('x', 51) }));
            rpg.Run(seconds: 2);
            Check.Equal("hi HO wave5", string.Join(" ", byOldest));
            Check.Equal("hi wave1 HO wave5", rpg.SendCommand("heard"));
            Check.Same(new[] { "hi 3 True True", "wave1 False", "1 Unknown", "3 NotAllowed", "HO 9 True False" }, byNewest);

            rpg.SendCommand("say");
            rpg.Run(seconds: 2);
            Check.Same(new[] { "one", "three", "wave2" }, byOldest.Skip(3).OrderBy(text => text));
            Check.Same(new[] { "one 3 True False", "three 9 True False", "wave2 True" }, byNewest.Skip(5).OrderBy(text => text));
        }

        public static void CallsWorkInBothDirections()
        {
            using var rpg = new SimulatedRpg(3);
            RoomClient[] clients = rpg.JoinAll();
            Check.Equal(101u, rpg.Await(clients[0].CallAsync(new Rpg1.Buy { Gem = Rpg1.Gem.Opal })).Price);
            Rpg3.BuyResult bought = rpg.Await(clients[2].CallAsync(new Rpg3.Buy { Gem = Rpg3.Gem.Pearl, Count = 4 }));
            Check.Equal((true, 400 + (uint)Rpg3.Gem.Jade), (bought.Sale, bought.Price));
            Check.Equal(Refusal.Unknown, Check.Throws<CallException>(() => rpg.Await(clients[2].CallAsync(new Rpg3.Craft()))).Refusal);

            clients[0].Answer<Rpg1.Pick, Rpg1.PickResult>(_ => Task.FromResult(new Rpg1.PickResult { Gem = Rpg1.Gem.Opal }));
            rpg.SendCommand($"ask {clients[0].Self!.Value.Number}");
            rpg.Run(seconds: 2);
            Check.Equal("Refused(Unknown)|PickResult { why: \"habit\", gem: Opal }", rpg.SendCommand("answers"));
        }

        public static void ClientsSpawnAndSetWhatTheServerKnows()
        {
            using var rpg = new SimulatedRpg(4);
            RoomClient[] clients = rpg.JoinAll();
            NetworkEntityId wolf = rpg.Await(clients[0].SpawnAsync(Rpg1.Wolf.Kind, Vector3.UnitX, Rpg1.Wolf.Rage.With((byte)4)));
            NetworkEntityId named = rpg.Await(
                clients[2].SpawnAsync(Rpg3.Wolf.Kind, Vector3.UnitX, Rpg3.Wolf.Rage.With((byte)5), Rpg3.Wolf.Nickname.With("Bo")));
            Check.Throws<CallException>(() => rpg.Await(clients[2].SpawnAsync(Rpg3.Boat.Kind, Vector3.UnitX)));

            var refused = new List<string>();
            clients[2].SetRefused += set => refused.Add(set.Field);
            NetworkEntityId hero = Avatar(clients[2]).Id;
            clients[2].Set(hero, Rpg3.Player.Charm, Rpg3.Gem.Pearl);
            clients[2].Set(hero, Rpg3.Player.Speed, 1f);
            clients[2].Set(hero, Rpg3.Player.Hp, 1);
            rpg.Run(seconds: 2);
            Check.Same(new[] { "speed", "hp" }, refused);
            Check.Equal(Rpg2.Gem.Jade, clients[1].Find(hero)!.Get(Rpg2.Player.Charm));
            Check.Equal(Rpg1.Gem.Opal, clients[0].Find(hero)!.Get(Rpg1.Player.Charm));
            Check.Same(new[] { "Rex 4", "Bo 5" },
                new[] { wolf, named }.Select(id => clients[1].Find(id)!).Select(it => $"{it.Get(Rpg2.Wolf.Nickname)} {it.Get(Rpg2.Wolf.Rage)}"));
        }

        public static void InputsAndPredictedStateAreTranslated()
        {
            using var rpg = new SimulatedRpg(5);
            RoomClient oldest = rpg.JoinAll()[0];
            rpg.SendCommand("inputs");
            var predictor = new Predictor<Rpg1.C_Walk, Rpg1.Stamina>(
                oldest, static (ref Vector3 position, ref Rpg1.Stamina _, in Rpg1.C_Walk walk, float _) => position.X += walk.X * 0.01f);
            rpg.Run(seconds: 2, () => predictor.Update(new Rpg1.C_Walk { X = 10 }));
            Check.Equal(200, predictor.PredictedState.Left);
            Check.That(Avatar(oldest).Position.X is > 4 and < 6.3f, $"a walk of about 6 m, and got {Avatar(oldest).Position}");
        }

        public static void EffectsReachClientsThatKnowOtherKinds()
        {
            using var rpg = new SimulatedRpg(6);
            var started = new List<(NetworkEntityId, Vector3)>();
            RoomClient[] clients = rpg.JoinAll(client => client.EffectStarted += effect => started.Add((effect.Handle, effect.Position)));
            NetworkEntityId played = rpg.Await(clients[0].PlayEffectAsync("spark", Vector3.UnitY));
            rpg.Run(seconds: 1);
            Check.Same(Enumerable.Repeat((played, Vector3.UnitY), 3), started);
        }

        public static void ABreakingChangeIsRefusedByName()
        {
            string old = File.ReadAllText("tests/growth/schemas/rpg1.xml");
            foreach ((string from, string to, string cause) in new[]
            {
                ("name=\"hp\"", "name=\"health\"", "the field `Player.hp` was removed or renamed"),
                ("max=\"1000\"", "max=\"2000\"", "`Player.hp` changed from <integer min=0 max=1000> to <integer min=0 max=2000>"),
                ("max=\"1000\"", "max=\"1000\" audience=\"owner\"", "the audience of `Player.hp` changed"),
                ("name=\"Buy\"", "name=\"Purchase\"", "the call `Buy` was removed or renamed"),
                ("name=\"C_Walk\"", "name=\"C_Walk\" channel=\"newest\"", "the channel of `C_Walk` changed"),
                ("<value name=\"Opal\"/>", "<value name=\"Jet\"/><value name=\"Opal\"/>", "the number of `Buy.gem.Opal` changed"),
                ("<sbyte name=\"x\"/>", "<sbyte name=\"x\"/><entity name=\"to\"/>", "the new field `C_Walk.to` holds an id, so it must be optional"),
                ("max=\"200\"", "max=\"300\"", "`Player.bag` changed from <list max=200> to <list max=300>"),
                ("<player name=\"by\"/><string name=\"text\" max=\"50\"/>", "<string name=\"text\" max=\"50\"/><player name=\"by\"/>",
                    "the order of the fields of `S_Said` changed"),
            })
            {
                string xml = old.Replace(from, to).Replace("name=\"rpg\"", "name=\"rpg\" version=\"2\"");
                Check.Equal($"WrongSchema: from the client's schema to the server's, {cause}", Handshake(xml, Rpg1.Protocol.Schema));
            }
            Check.Equal(
                "WrongSchema: the client's schema is version 1, and the server needs 2 or later; update the client",
                Handshake(old.Replace("name=\"rpg\"", "name=\"rpg\" version=\"2\" oldest-version=\"2\""), Rpg1.Protocol.Schema));
        }

        public static void ASchemaWithoutADescriptionWorksOnlyWithItsOwnFingerprint()
        {
            Schema generated = Rpg1.Protocol.Schema;
            var handWritten = new Schema(generated.Name, generated.Fingerprint, generated.Kinds.ToArray());
            Check.Equal("joined", Handshake(File.ReadAllText("tests/growth/schemas/rpg1.xml"), handWritten));
            string refusal = Handshake(File.ReadAllText("tests/growth/schemas/rpg2.xml"), handWritten);
            Check.That(refusal.StartsWith("WrongSchema", StringComparison.Ordinal), $"a refusal, and got {refusal}");
        }

        private static string Handshake(string serverXml, Schema schema)
        {
            using var server = new LockstepServer($"grow 1 {HostProcess.ToHex(Encoding.UTF8.GetBytes(serverXml))}", "lobby");
            RoomClient client = server.Connect(schema);
            server.Run(seconds: 3);
            return client.Ending is Disconnect ending ? $"{ending.Reason}: {ending.Detail}" : client.Self != null ? "joined" : "waiting";
        }
    }
}
