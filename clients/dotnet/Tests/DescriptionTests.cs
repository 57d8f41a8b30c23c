using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Roomcast.Evolution;

namespace Roomcast.Tests
{
    /// <summary>Reading, comparing and translating descriptions, with the Rust code as the reference.</summary>
    internal static class DescriptionTests
    {
        public static void EveryPairOfVersionsOfARandomSchemaReadsTheRightMessages()
        {
            using var host = new HostProcess("describe");
            var outcomes = new int[2];
            for (int seed = 0; seed < 25; seed++)
            {
                Description[] versions = host.SendCommand($"random {seed}").Split(' ').Select(hex => DescriptionReader.Read(Check.Hex(hex))!).ToArray();
                foreach ((uint from, uint to) in Enumerable.Range(0, 16).Select(pair => ((uint)pair / 4 + 1, (uint)pair % 4 + 1)))
                {
                    Check.Equal(null, SchemaComparison.FindProblem(to, versions[to - 1], from, versions[from - 1]));
                    foreach (string[] words in host.SendCommand($"messages {from} {to}").Split(' ', StringSplitOptions.RemoveEmptyEntries).Select(it => it.Split(':')))
                    {
                        ArraySegment<byte> read = default;
                        Refusal refusal = versions[to - 1].Messages.Find(words[0]) is Declaration target
                            ? Transcoder.Transcode(versions[from - 1].Messages.Find(words[0])!.Record, target.Record, Check.Hex(words[1]), out read)
                            : Refusal.Unknown;
                        Check.Equal(words[2].ToUpperInvariant(), refusal == Refusal.Unknown ? "-" : HostProcess.ToHex(read));
                        outcomes[refusal == Refusal.None ? 0 : 1]++;
                    }
                }
            }
            Check.That(outcomes[0] > 2000 && outcomes[1] > 200, $"both outcomes, and got {outcomes[0]} and {outcomes[1]}");
        }

        public static void ADamagedDescriptionGetsTheVerdictOfTheRustClientAndNeverThrows()
        {
            using var host = new HostProcess("describe");
            var random = new Random(1);
            var verdicts = new HashSet<string>();
            int accepted = 0;
            for (int round = 0; round < 2000; round++)
            {
                Schema own = SimulatedRpg.Schemas[random.Next(3)];
                Schema theirs = SimulatedRpg.Schemas[random.Next(3)];
                byte[] damaged = (byte[])theirs.Description.Clone();
                damaged[random.Next(damaged.Length)] ^= (byte)(1 << random.Next(8));
                Translation.Create(own, theirs.Version, damaged, out string problem);
                string expected = host.SendCommand($"judge {own.Version} {HostProcess.ToHex(own.Description)} {theirs.Version} {HostProcess.ToHex(damaged)}");
                Check.Equal(Encoding.UTF8.GetString(Check.Hex(expected)), problem);
                verdicts.Add(problem);
                if (problem.Length == 0)
                {
                    accepted++;
                    PlayWithRandomBytes(own, theirs.Version, damaged, random);
                }
            }
            Check.That(accepted > 50 && verdicts.Count > 100, $"many outcomes, and got {accepted} accepted and {verdicts.Count} verdicts");
        }

        public static void DeepAndHugeShapesAreRefused()
        {
            Check.That(DescriptionReader.Read(Describe(Record("06", 70, "02"))) != null, "a deep shape within the limit");
            Check.Equal(null, DescriptionReader.Read(Describe(Record("06", 500_000, "02"))));

            // Each record holds the one before it, once or twice.
            string Chain(int index, int members) => index == 0 ? "00" : $"{members:x2}" + string.Concat(Enumerable.Range(0, members).Select(i => $"01 6{i + 1} 05 {index - 1:x2} 00"));
            Check.Equal(null, DescriptionReader.Read(Describe(Enumerable.Range(0, 100).Select(index => Chain(index, 1)).ToArray())));
            Check.Equal(null, DescriptionReader.Read(Describe(Enumerable.Range(0, 40).Select(index => Chain(index, 2)).ToArray())));

            // A list of structs that have 4,096 values and no bits.
            Description hollow = DescriptionReader.Read(Describe(Enumerable.Range(0, 13).Select(index => Chain(index, 2)).Append("01 0161 07 05 0c ffffffff 00").ToArray()))!;
            byte[] message = Check.Hex("80 80 80 02").Concat(new byte[1 << 19]).ToArray();
            Check.Equal(Refusal.Malformed, Transcoder.Transcode(hollow.Records[13], hollow.Records[0], message, out _));
        }

        public static void AServerCannotDescribeItselfLateOrIgnoreTheVerdict()
        {
            Scenario late = new Scenario(schema: Rpg1.Protocol.Schema).Joined();
            late.SendOrdered("14 02" + HostProcess.ToHex(Rpg2.Protocol.Schema.Description));
            late.Run(milliseconds: 100);
            Check.Equal(DisconnectReason.ProtocolError, late.Client.Ending?.Reason);

            var ignored = new Scenario(schema: Rpg1.Protocol.Schema);
            ignored.SendOrdered("14 02 ff");
            ignored.SendRoster();
            ignored.Run(milliseconds: 100);
            Check.Same(new[] { "WrongSchema" }, ignored.Log);
        }

        private static string Record(string wrapper, int depth, string leaf) => $"01 0161 {string.Concat(Enumerable.Repeat(wrapper, depth))} {leaf} 00";

        /// <summary>Returns a description with some records, and one kind that has only a position.</summary>
        private static byte[] Describe(params string[] records) =>
            Check.Hex($"00 {records.Length:x2} {string.Concat(records)} 00 00 00 01 0150 01 0170 00 00 0176 03080808 03000000");

        /// <summary>Joins a server that has a description, and receives random messages, calls, items and chunks from it.</summary>
        private static void PlayWithRandomBytes(Schema own, uint version, byte[] description, Random random)
        {
            var scenario = new Scenario(schema: own);
            scenario.SendOrdered($"14 {version:x2} {HostProcess.ToHex(description)}");
            scenario.Joined();
            Check.That(scenario.Client.Self != null, "the client to join");
            for (uint tick = 1; tick < 8; tick++)
            {
                string rest = HostProcess.ToHex(random.Bytes(random.Next(4)));
                scenario.SendOrdered($"04 {random.Next(8):x2} {rest}", $"05 {tick:x2} {random.Next(6):x2} {rest}", $"09 {random.Next(16):x2} 01");
                scenario.SendOrdered($"12 05 00 {random.Next(6):x2} {random.Next(20):x2} 01", $"15 05 00 {random.Next(5):x2} {random.Next(9):x2}");
                var chunk = new BitWriter();
                chunk.Bits(0b110 | 1 << 3 | 1 << 10, 11);
                chunk.Bits((uint)(random.Next(4) | random.Next(3) / 2 << 9), 11);
                chunk.Entity(new NetworkEntityId((ushort)tick, 0));
                chunk.Varint(0);
                chunk.Raw(random.Bytes(40));
                scenario.Run(milliseconds: 10);
                scenario.SendState(tick, new[] { (byte)chunk.Length }.Concat(chunk.Buffer.Take(chunk.Length)).ToArray());
            }
            scenario.Run(milliseconds: 10);
        }
    }
}
