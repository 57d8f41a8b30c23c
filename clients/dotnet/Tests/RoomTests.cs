using System;
using System.Linq;
using System.Numerics;
using System.Threading.Tasks;
using Interop;
using Roomcast.Netcode;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests the client against a scripted server, on a virtual clock.</summary>
    internal static class RoomTests
    {
        private static readonly NetworkEntityId First = new(5, 1);
        private static readonly NetworkEntityId Second = new(5, 2);

        public static void A_failed_handshake_reports_its_reason_and_each_address_gets_a_new_salt()
        {
            Scenario full = new();
            Scenario silent = new(servers: 2);
            Scenario late = new(lifetimeSeconds: 3);
            full.Server.IsFull = true;
            silent.Server.IgnoresRequests = true;
            late.Server.IgnoresRequests = true;
            Array.ForEach(new[] { full, silent, late }, scenario => scenario.Run(milliseconds: 21_000));
            Same(new[] { "Full", "NoAnswer", "TokenExpired" }, full.Log.Concat(silent.Log).Concat(late.Log));
            Equal(2, silent.Server.Salts.Count);
        }

        public static void The_date_in_a_token_does_not_matter()
        {
            ulong now = (ulong)DateTimeOffset.UtcNow.ToUnixTimeSeconds();
            That(new[] { now - 86_400, now + 86_400 }.All(at => new Scenario(created: at).Joined().Client.Self != null), "to join");
        }

        public static void A_timeout_ends_pending_calls_and_sends_no_disconnect_so_that_the_player_can_resume()
        {
            Scenario scenario = new Scenario().Joined();
            Task early = scenario.Client.CallAsync(new Order { What = "" });
            scenario.Server.Down.Loss = 1;
            scenario.Run(milliseconds: 9000);
            Task late = scenario.Client.CallAsync(new Order { What = "" });
            scenario.Run(milliseconds: 2000);
            Task unsent = scenario.Client.CallAsync(new Order { What = "" });
            Same(new[] { CallFailure.TimedOut, CallFailure.Disconnected, CallFailure.Unsent },
                new[] { early, late, unsent }.Select(task => ((CallException)task.Exception!.InnerException!).Failure));
            Same(new[] { "left 1", "TimedOut" }, scenario.Log);
            That(!scenario.Server.ReceivedTypes.Contains(PacketType.Disconnect), "no disconnect packet");
        }

        public static void A_game_that_stalls_for_15_seconds_stays_connected_with_bounded_memory_and_misses_nothing()
        {
            Scenario scenario = new Scenario().Joined();
            var echo = Hex("04 01 e807").Concat(new byte[1000]).ToArray();
            int sent = 0;
            int received = 0;
            scenario.Client.On<Echo>(_ => received++);
            for (uint tick = 0; tick < 450; tick++)
            {
                sent += Enumerable.Range(0, 25).Count(_ => scenario.Server.Link.Send(Channel.Ordered, 0, echo) == SendResult.Queued);
                scenario.SendBarrels(tick, Enumerable.Range(0, 20).Select(i => (new NetworkEntityId((ushort)i, tick), 0u)).ToArray());
                scenario.Run(milliseconds: 35, polls: false);
            }
            That(scenario.Session.Inbound.WaitingBytes is > Limits.UnpolledBytes and < Limits.UnpolledBytes + (1 << 20), "a full queue");
            That(scenario.Session.Inbound.State.Entities.Count <= Limits.UnreportedRemovals + 20, "bounded records");
            scenario.Run(milliseconds: 30_000);
            Equal((sent, 20, false), (received, scenario.Client.Entities.Count, scenario.Client.Ending.HasValue));
        }

        public static void A_late_frame_for_an_old_entity_does_not_touch_the_new_one_even_as_ticks_wrap()
        {
            Scenario scenario = new Scenario().Joined();
            foreach (var (tick, id, x) in new[] { (uint.MaxValue - 1, First, 0u), (70_000u, Second, 50_000u), (uint.MaxValue, First, 9u) })
            {
                scenario.SendBarrels(tick, (id, x));
                scenario.Run(milliseconds: 10);
            }
            Same(new[] { "appeared 5v1", "appeared 5v2", "gone 5v1" }, scenario.Log);
            Equal(0f, scenario.Client.Find(Second)!.Position.X);
        }

        public static void A_message_waits_for_its_tick_and_finds_an_entity_that_existed_for_one_tick()
        {
            Scenario scenario = new Scenario().Joined();
            scenario.Client.On<S_Dropped>(message => scenario.Log.Add($"message for {scenario.Client.Find(message.Barrel)?.Id}"));
            scenario.SendOrdered("02 07000000", "04 02 0500 01");
            scenario.Run(milliseconds: 100);
            scenario.SendBarrels(7, (First, 0));
            scenario.SendBarrels(8);
            scenario.Run(milliseconds: 10);
            Same(new[] { "appeared 5v1", "message for 5v1", "gone 5v1" }, scenario.Log);
        }

        public static void An_entity_is_removed_after_a_retransmitted_message_even_while_later_ones_are_pending()
        {
            Scenario scenario = WithBarrel();
            scenario.Server.Down.Loss = 1;
            scenario.SendOrdered("02 08000000", "04 02 0500 01");
            scenario.Run(milliseconds: 10);
            scenario.Server.Down.Loss = 0;
            scenario.Fence = 2;
            scenario.SendBarrels(8);
            scenario.Fence = 3;
            scenario.SendBarrels(9);
            scenario.Run(milliseconds: 1000);
            Same(new[] { "appeared 5v1", "message for 5v1", "gone 5v1" }, scenario.Log);
        }

        public static void A_fence_delays_a_removal_until_it_is_passed_or_lifted_or_a_second_has_elapsed()
        {
            foreach (var (tick, fence) in new (uint, ushort?)[] { (10, 1), (10, ushort.MaxValue), (10, null), (38, 2) })
            {
                Scenario scenario = WithBarrel();
                scenario.Fence = 2;
                scenario.SendBarrels(8);
                scenario.SendBarrels(tick - 1);
                scenario.Run(milliseconds: 10);
                Same(new[] { "appeared 5v1" }, scenario.Log);
                scenario.Fence = fence;
                scenario.SendBarrels(tick);
                scenario.Run(milliseconds: 10);
                Same(new[] { "appeared 5v1", "gone 5v1" }, scenario.Log);
            }
        }

        public static void A_redirect_leaves_one_server_and_joins_the_next()
        {
            Scenario scenario = new Scenario().Joined();
            ScriptedServer first = scenario.Server;
            ScriptedServer second = new();
            first.Link.Send(Channel.Ordered, 0, Hex("0e").Concat(second.TokenBytes()).ToArray());
            while (!first.ReceivedTypes.Contains(PacketType.Disconnect))
            {
                scenario.Run(milliseconds: 5);
            }
            Equal(SendResult.NotInRoom, scenario.Client.Move(default));
            scenario.Server = second;
            scenario.SendOrdered("01 01 1e 0173", "03 09 09 00 00 00");
            scenario.Run(milliseconds: 300);
            Same(new[] { "left 1", "joined 1" }, scenario.Log);
            Equal(("s", SendResult.Queued), (scenario.Client.RoomName, scenario.Client.Move(default)));
        }

        public static void A_number_that_is_not_finite_is_not_sent() =>
            Equal(SendResult.NotFinite, new Scenario().Joined().Client.Move(new Vector3(float.NaN)));

        public static void A_number_within_half_a_step_of_its_range_is_rounded()
        {
            var writer = new BitWriter();
            foreach (float end in new[] { -1f, 1f })
            {
                foreach (float walk in new[] { 1.0001f * end, 1.0049f * end })
                {
                    writer.Clear();
                    Equal(InvalidValue.None, Codec.Encode(new Feel.C_Steer { Walk = walk }, writer));
                    That(Codec.TryDecode(writer.Buffer, 0, writer.Length, out Feel.C_Steer steer) && steer.Walk == end, $"{end}");
                }
                Equal(InvalidValue.OutOfRange, Codec.Encode(new Feel.C_Steer { Walk = 1.0051f * end }, writer));
            }
        }

        public static void Each_reason_that_the_server_gives_has_its_own_message()
        {
            string[] reasons =
            {
                "11 Overloaded", "12 RoomMoved", "13 Unavailable", "14 LoginMoved", "15 StoreUnavailable", "16 SaveUnreadable", "17 Fenced", "18 Locked",
                "19 Closed",
            };
            var messages = reasons.Select(reason => reason.Split(' ')).Select(reason =>
            {
                Scenario scenario = new Scenario().Joined();
                scenario.Server.Send(PacketType.Payload, Hex($"00 91 {reason[0]} 00"));
                scenario.Run(milliseconds: 10);
                Equal(reason[1], scenario.Log.Last());
                return scenario.Client.Ending!.Value.Message;
            });
            Equal(reasons.Length, messages.Distinct().Count());
        }

        public static void A_handler_that_throws_or_disposes_loses_no_event()
        {
            Scenario scenario = new Scenario().Joined();
            scenario.Client.PlayerEntered += _ => throw new TimeoutException();
            scenario.Client.PlayerLeft += _ => scenario.Client.Dispose();
            scenario.SendOrdered("07 02 01 00 00", "07 03 02 00 00", "08 02");
            Throws<TimeoutException>(() => scenario.Run(milliseconds: 10));
            Same(new[] { "entered 2", "entered 3", "left 2", "left 1", "Left" }, scenario.Log);
        }

        public static void A_caller_that_disposes_when_its_call_times_out_receives_the_final_events()
        {
            Scenario scenario = new Scenario().Joined();
            scenario.Client.CallAsync(new Order { What = "" })
                .ContinueWith(_ => scenario.Client.Dispose(), TaskContinuationOptions.ExecuteSynchronously);
            for (int i = 0; i < 2000 && !scenario.Session.HasEnded; i++)
            {
                scenario.Run(milliseconds: 5);
            }
            Same(new[] { "left 1", "Left" }, scenario.Log);
        }

        public static void A_malformed_frame_ends_the_connection_and_notifies_the_server()
        {
            string keys = string.Concat(Enumerable.Range(0, Limits.NewestKeys + 1).Select(key => $"02 05 {key:x2} 0000 0163"));
            string[] payloads = { "06", "02 00", "0c 0000 00 00", "00 01 05 00", "00 01", "00 81 05 00", "00 82 00 00", "00 83 00",
                "00 86 0200 05 00", "00 84 0000 00", "00 81 00", "00 81 01 01", "00 92 00", "00" + keys };
            foreach (string payload in payloads)
            {
                Scenario scenario = new Scenario().Joined();
                scenario.Server.Send(PacketType.Payload, Hex(payload));
                scenario.Run(milliseconds: 20);
                That(scenario.Log.Contains("ProtocolError") && scenario.Server.ReceivedTypes.Contains(PacketType.Disconnect), $"{payload} to end it");
            }
        }

        public static void Frames_and_messages_of_a_later_version_are_skipped()
        {
            Scenario scenario = new Scenario().Joined();
            scenario.Server.Send(PacketType.Payload, Hex("01 09 01 00 7f 02 0102 81 03 01 63 01"));
            scenario.SendOrdered("63 01", "07 02 01 00 00 ff");
            scenario.Run(milliseconds: 20);
            Same(new[] { "entered 2" }, scenario.Log);
        }

        public static void Malformed_bytes_never_throw_out_of_a_poll()
        {
            string[] messages = { "01 02 1e 0172", "03 01 01 00 00 00", "04 01 02 0000", "05 00 02 15000000", "06 00 00 01000000",
                "07 02 05 01 00", "08 02", "08 01", "0b 00 0161", "0c 00000000 01000000", "02 01000000", "0e 00", "0a 04" };
            const string state = "01 90 40 01 01000000 0e 0e 0c 40 01 00 00 00 00 00 00 00 00 00 02 04 0d 12 34 56";
            int broken = 0;
            for (int seed = 0; seed < 1500; seed++)
            {
                var random = new Random(seed);
                Scenario scenario = new Scenario().Joined();
                scenario.Client.On<Echo>(_ => { });
                scenario.Client.Answer<S_Twice, S_TwiceResult>(_ => Task.FromResult(default(S_TwiceResult)));
                scenario.Client.PlayerMoved += (_, _) => { };
                _ = scenario.Client.CallAsync(new Order { What = "" });
                byte[] Corrupt(string hex) => Hex(hex).Select(b => random.Next(16) == 0 ? (byte)random.Next(256) : b)
                    .Take(random.Next(8) == 0 ? random.Next(1, 20) : 99).Concat(random.Bytes(random.Next(4) == 0 ? 20 : 0)).ToArray();
                for (uint step = 0; step < 12; step++)
                {
                    scenario.SendBarrels(step, (new NetworkEntityId((ushort)random.Next(3), 0), 0));
                    Channel channel = (Channel)random.Next(4) | Channel.Newest;
                    string message = (channel == Channel.Ordered ? "" : "01") + messages[random.Next(messages.Length)];
                    scenario.Server.Link.Send(channel, 0, Corrupt(message));
                    scenario.Server.Send(PacketType.Payload, random.Next(6) == 0 ? Corrupt(state) : Hex("00"));
                    scenario.Server.Down.Send(0, random.Bytes(random.Next(40)));
                    scenario.Run(milliseconds: 10, polls: random.Next(3) > 0);
                }
                scenario.Client.Dispose();
                broken += scenario.Log.Last() == "ProtocolError" ? 1 : 0;
                Equal(0, scenario.Client.Entities.Count);
            }
            That(broken is > 100 and < 1500, $"some runs to break the protocol and some not, and {broken} did");
        }

        /// <summary>Returns a client at tick 7 that sees one barrel and has consumed one ordered segment.</summary>
        private static Scenario WithBarrel()
        {
            Scenario scenario = new Scenario().Joined();
            scenario.Client.On<S_Dropped>(message => scenario.Log.Add($"message for {scenario.Client.Find(message.Barrel)?.Id}"));
            scenario.SendBarrels(7, (First, 0));
            scenario.Run(milliseconds: 10);
            return scenario;
        }
    }
}
