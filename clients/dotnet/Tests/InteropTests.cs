using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Numerics;
using System.Threading;
using System.Threading.Tasks;
using Interop;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests the whole client, with its threads and its socket, against the real server.</summary>
    internal static class InteropTests
    {
        public static void Csharp_and_rust_clients_end_with_the_same_view_through_a_lossy_relay()
        {
            using var host = new ServerProcess();
            host.Relay.Impair(loss: 0.2, duplication: 0.1, latencyMs: 20, jitterMs: 40);
            host.SendCommand("wander 100");
            RoomClient client = host.Join(1, isRelayed: true);
            int moves = 0;
            client.PlayerMoved += (_, _) => moves++;
            host.PollUntil(() => client.Move(new Vector3(moves / 100f, 1, 0)) != SendResult.Queued || moves > 4000, "moves");
            client.Move(new Vector3(1.25f, 2, -3));
            host.SendCommand("rest");
            host.PollUntil(() => View(client).Contains($"{client.Self}:125,200,-300 ") && View(client) == host.SendCommand("view"), "one view");
            Equal(101, client.Entities.Count);
            That(client.Stats.RoundTrip.TotalMilliseconds >= 40 && client.Stats.SentBytesPerSecond > 0, "link statistics");
        }

        public static void Calls_go_both_ways_and_a_message_finds_the_entity_that_it_names()
        {
            using var host = new ServerProcess();
            host.Relay.Impair(loss: 0.1, duplication: 0.2, latencyMs: 5, jitterMs: 20);
            RoomClient client = host.Join(1, isRelayed: true);
            RoomClient other = host.Join(2, isRelayed: false);
            int answered = 0;
            int handled = 0;
            Kind? dropped = null;
            client.On<S_Answered>(message => answered = message.Value);
            other.On<S_Dropped>(message => dropped = other.Find(message.Barrel)!.Kind);
            client.Answer<S_Twice, S_TwiceResult>(async call =>
            {
                handled++;
                await Task.Delay(50);
                return new S_TwiceResult { Value = 2 * call.Value };
            });
            Array.ForEach(new[] { "ask", "drop", "reward" }, what => Equal(what.Length, host.Await(Order(client, what)).Length));
            Equal((ushort?)42, Throws<CallException>(() => host.Await(Order(client, "dance"))).Refusal.GameCode());
            Entity? mine = client.Find(client.Self!.Value);
            Entity? theirs = null;
            host.PollUntil(() => answered != 0 && dropped != null && mine!.Has(Player.Gold) && mine.Get(Player.Gold) == 700
                && (theirs = other.Find(client.Self.Value))?.Get(Player.Level) == 7, "every consequence");
            Equal((42, 1, Barrel.Kind, false), (answered, handled, dropped, theirs!.Has(Player.Gold)));
        }

        public static void A_move_that_was_made_before_a_teleport_does_not_undo_it()
        {
            using var host = new ServerProcess();
            RoomClient client = host.Join(1, isRelayed: false);
            var teleports = new List<Vector3>();
            client.Teleported += teleports.Add;
            for (int round = 1; round <= 3; round++)
            {
                // The client does not poll here, so it sends the move before it knows about the teleport.
                Task<OrderResult> respawn = Order(client, "respawn");
                That(SpinWait.SpinUntil(() => host.SendCommand("respawns") == $"{round}", TimeSpan.FromSeconds(60)), "the respawn");
                client.Move(new Vector3(40, 0, 0));
                host.Await(respawn);
                host.Await(Order(client, "reward"));
                host.Await(Order(client, "reward"));
                Equal(new Vector3(-7, 0, 0), client.Find(client.Self!.Value)!.Position);
                client.Move(Vector3.UnitZ);
                host.PollUntil(() => client.Find(client.Self.Value)!.Position == Vector3.UnitZ, "a later move");
            }
            Same(Enumerable.Repeat(new Vector3(-7, 0, 0), 3), teleports);
        }

        public static void A_bug_in_the_handler_on_either_side_is_refused_as_internal()
        {
            using var host = new ServerProcess();
            RoomClient client = host.Join(1, isRelayed: false);
            Equal(Refusal.Internal, Throws<CallException>(() => host.Await(Order(client, "blunder"))).Refusal);
            int answered = 0;
            client.HandlerFailed += _ => { };
            client.On<S_Answered>(message => answered = message.Value);
            client.Answer<S_Twice, S_TwiceResult>(_ => throw new InvalidOperationException());
            host.Await(Order(client, "ask"));
            host.PollUntil(() => answered != 0, "the server's call to end");
            Equal(-2, answered);
        }

        public static void An_effect_is_awaited_seen_with_its_age_and_completed_once()
        {
            using var host = new ServerProcess();
            host.Relay.Impair(loss: 0.1, duplication: 0.1, latencyMs: 5, jitterMs: 10);
            RoomClient client = host.Join(1, isRelayed: true);
            NetworkEntityId handle = host.Await(client.PlayEffectAsync("불꽃_1", Vector3.UnitZ));
            Equal(Refusal.Unknown, Throws<CallException>(() => host.Await(client.PlayEffectAsync("smoke", default))).Refusal);
            RoomClient late = host.Connect(2, isRelayed: false);
            Effect? started = null;
            Effect? ended = null;
            late.EffectStarted += effect => started = effect;
            late.EffectEnded += effect => ended = effect;
            host.PollUntil(() => started != null, "the effect");
            Equal((handle, "불꽃_1", true), (started!.Value.Handle, started.Value.Name, started.Value.Age > TimeSpan.Zero));
            Task first = client.CompleteEffectAsync(handle);
            Task second = client.CompleteEffectAsync(handle);
            host.PollUntil(() => ended?.Handle == handle && second.IsCompleted, "its end");
            That(first.IsCompletedSuccessfully && second.IsFaulted, "only the first return to count");
        }

        public static void The_largest_message_is_echoed_unchanged()
        {
            using var host = new ServerProcess();
            host.Relay.Impair(loss: 0.05, duplication: 0.05, latencyMs: 2, jitterMs: 2);
            RoomClient client = host.Join(1, isRelayed: true);
            byte[]? sent = new Random(1).Bytes(Limits.MessageBytes - 3);
            byte[]? back = null;
            client.On<Echo>(echo => back = echo.Data);
            Equal(SendResult.TooLarge, client.Send(new Echo { Data = new byte[sent.Length + 1] }));
            Equal(SendResult.Queued, client.Send(new Echo { Data = sent }));
            host.PollUntil(() => back != null, "the echo");
            Same(sent, back!);
        }

        public static void Play_continues_after_the_port_changes_and_after_three_seconds_with_no_network()
        {
            using var host = new ServerProcess();
            RoomClient client = host.Join(1, isRelayed: true);
            RoomClient watcher = host.Join(2, isRelayed: false);
            int rosterChanges = 0;
            watcher.PlayerLeft += _ => rosterChanges++;
            watcher.PlayerEntered += _ => rosterChanges++;
            void IsSeenAt(float x)
            {
                client.Move(x * Vector3.UnitX);
                host.PollUntil(() => new[] { client, watcher }.All(c => c.Find(client.Self!.Value)?.Position.X == x), "the move");
            }
            host.Relay.MovePort();
            Thread.Sleep(100);
            IsSeenAt(5);
            host.Relay.Impair(loss: 1, 0, 0, 0);
            Thread.Sleep(3000);
            host.Relay.Impair(loss: 0, 0, 0, 0);
            IsSeenAt(6);
            Equal(0, rosterChanges);
        }

        public static void A_player_whose_network_failed_resumes_with_its_id_and_its_fields()
        {
            using var host = new ServerProcess();
            RoomClient lost = host.Join(1, isRelayed: true);
            host.Await(Order(lost, "reward"));
            host.Relay.Impair(loss: 1, 0, 0, 0);
            PlayerId self = lost.Self!.Value;
            RoomClient back = host.Join(1, isRelayed: false);
            Equal((self, 1, 700), (back.Self!.Value, back.Players.Count, back.Find(self)!.Get(Player.Gold)));
        }

        public static void A_transfer_brings_a_new_roster_and_sectors_follow_the_player()
        {
            using var host = new ServerProcess();
            host.Relay.Impair(loss: 0.1, duplication: 0.1, latencyMs: 5, jitterMs: 20);
            RoomClient client = host.Join(1, isRelayed: true);
            _ = Order(client, "travel");
            host.PollUntil(() => client.RoomName == "wilds" && client.Sectors.Count == 25, "the other room");
            RoomClient other = host.Join(2, isRelayed: false, "wilds");
            host.PollUntil(() => client.Entities.Count == 2, "the other player");
            client.Move(new Vector3(-205, 0, 205));
            host.PollUntil(() => client.Sectors.All(s => Math.Abs(s.X + 11) <= 2 && Math.Abs(s.Z - 10) <= 2)
                && client.Sectors.Count == 25 && client.Entities.Count == 1 && other.Entities.Count == 1, "the new place");
            Equal(2, client.Players.Count);
        }

        public static void Every_disconnect_reports_its_reason()
        {
            using var host = new ServerProcess();
            RoomClient wrongSchema = host.Connect(1, isRelayed: false, schema: Arena.Protocol.Schema);
            RoomClient kicked = host.Join(2, false);
            RoomClient leaver = host.Join(3, false);
            RoomClient replaced = host.Join(4, false);
            _ = Order(kicked, "kick");
            leaver.Leave();
            host.Join(4, isRelayed: false);
            RoomClient[] all = { wrongSchema, kicked, leaver, replaced };
            host.PollUntil(() => all.All(client => client.Ending != null), "four disconnects");
            Same(new[] { "WrongSchema", "Kicked", "Left", "Replaced" }, all.Select(client => $"{client.Ending!.Value.Reason}"));
            That(wrongSchema.Ending!.Value.Detail.Contains("interop"), "the server's schema by name");
            Equal("as ordered", kicked.Ending!.Value.Detail);
        }

        // The times are printed but not checked, because they depend on the machine's load.
        public static void Watching_501_players_wander_allocates_nothing()
        {
            using var host = new ServerProcess();
            host.SendCommand("wander 501");
            RoomClient client = host.Join(1, isRelayed: false);
            var times = new List<double>(1000);
            int moves = 0;
            client.PlayerMoved += (_, _) => moves++;
            var threads = new ThreadMeter(client);
            host.PollUntil(() => client.Entities.Count == 502, "everyone");
            host.SendCommand("rest");
            host.Await(Order(client, "herd"));
            long AllocatedOver(int polls)
            {
                long before = GC.GetAllocatedBytesForCurrentThread() + threads.AllocatedBytes;
                for (times.Clear(), moves = 0; times.Count < polls; Thread.Sleep(33))
                {
                    client.ShouldSend();
                    client.Move(new Vector3(times.Count, 0, 0));
                    long start = Stopwatch.GetTimestamp();
                    client.Poll();
                    times.Add((Stopwatch.GetTimestamp() - start) * 1e3 / Stopwatch.Frequency);
                }
                return GC.GetAllocatedBytesForCurrentThread() + threads.AllocatedBytes - before;
            }
            AllocatedOver(polls: 60);

            // A busy machine can stall the server for so long that the client looks for another route, which allocates.
            long allocated = Enumerable.Range(0, 3).Any(_ => AllocatedOver(polls: 100) == 0) ? 0 : AllocatedOver(polls: 100);
            times.Sort();
            Console.WriteLine($"        {allocated} bytes, {moves / 100} moves a poll; median {times[50]:F3} ms, worst {times[99]:F3} ms");
            That(allocated == 0 && moves > 1000, "moves, and no allocation");
        }

        private static Task<OrderResult> Order(RoomClient client, string what) => client.CallAsync(new Order { What = what });

        private static string View(RoomClient client) => string.Concat(
            from player in client.Players.OrderBy(player => player.Number)
            let at = client.Find(player)?.Position * 100 ?? default
            select FormattableString.Invariant($"{player}:{(int)Math.Round(at.X)},{(int)Math.Round(at.Y)},{(int)Math.Round(at.Z)} "));
    }
}
