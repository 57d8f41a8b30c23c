using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Net.Sockets;
using System.Numerics;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;
using Interop;
using Roomcast.Net;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests reconnection and pauses against the real server.</summary>
    internal static class ResumeTests
    {
        public static void After_an_outage_the_same_player_has_its_fields_effects_and_sectors()
        {
            using var host = new ServerProcess();
            RoomClient client = JoinThroughRelay(host, Protocol.Schema);
            int effects = 0;
            client.EffectStarted += _ => effects++;
            client.EffectEnded += _ => effects--;
            _ = Order(client, "travel");
            host.PollUntil(() => client.RoomName == "wilds", "the other room");
            Array.ForEach(new[] { "reward", "respawn" }, what => host.Await(Order(client, what)));
            host.Await(client.PlayEffectAsync("불꽃_1", default));
            PlayerId self = client.Self!.Value;
            Interrupt(host, client);
            host.PollUntil(() => client.Sectors.Count == 25 && effects == 1 && client.Find(self) != null, "the view");
            Equal((self, "wilds", 1, 700), (client.Self!.Value, client.RoomName, client.Players.Count, client.Find(self)!.Get(Player.Gold)));
            host.PollUntil(() => client.Move(Vector3.UnitZ) == SendResult.Queued && client.Find(self)!.Position == Vector3.UnitZ, "a move");
        }

        public static void A_predictor_continues_after_an_outage_in_a_client_without_threads()
        {
            using var host = new ServerProcess("feel") { Options = { UseThreads = false } };
            RoomClient client = JoinThroughRelay(host, Feel.Protocol.Schema);
            var predictor = new Predictor<Feel.C_Steer, NoState>(client, PredictionTests.Walk);
            float X() => client.Find(client.Self!.Value)?.Position.X ?? float.NaN;
            void WalkAndStop(float direction)
            {
                host.PollUntil(() => !float.IsNaN(X()), "the player");
                float start = X();
                host.PollUntil(() => predictor.Update(new Feel.C_Steer { Walk = direction }) >= 0 && (X() - start) * direction > 0.5f, "the walk");
                host.PollUntil(() => predictor.Update(default) >= 0 && Math.Abs(predictor.Position!.Value.X - X()) < 0.01f, "agreement");
            }
            WalkAndStop(1);
            Interrupt(host, client);
            WalkAndStop(-1);
        }

        public static void A_socket_that_has_died_or_may_have_died_is_replaced_and_the_connection_is_kept()
        {
            using var host = new ServerProcess();
            RoomClient client = host.Join(1, isRelayed: false);
            SocketOf(client).Shutdown(SocketShutdown.Both);
            host.Await(Order(client, "reward"));
            Socket suspect = SocketOf(client);
            client.CheckConnection();
            host.PollUntil(() => SocketOf(client) != suspect, "a new socket");
            host.Await(Order(client, "reward"));
        }

        // The lock stops both threads. Meanwhile the socket receives datagrams that say nothing about the present.
        public static void A_pause_in_which_the_clock_stops_ends_in_a_resume()
        {
            using var host = new ServerProcess();
            var clock = Stopwatch.StartNew();
            host.Options.TokenProvider = (room, _) => Task.FromResult(host.Token(1, room!, host.Address));
            RoomClient client = host.Join(host.Token(1, "lobby", host.Address, timeoutSeconds: 1), clock);
            host.Await(Order(client, "reward"));
            PlayerId self = client.Self!.Value;
            bool hasReconnected = false;
            client.Reconnected += () => hasReconnected = true;
            lock (client.Session.SyncRoot)
            {
                clock.Stop();
                Thread.Sleep(1500);
                clock.Start();
                client.CheckConnection();
            }
            host.PollUntil(() => hasReconnected && client.Find(self) != null, "the resume");
            Equal((self, 700), (client.Self!.Value, client.Find(self)!.Get(Player.Gold)));
        }

        public static void A_kick_that_arrived_during_a_pause_is_reported_and_ends_the_client()
        {
            using var host = new ServerProcess { Options = { UseThreads = false } };
            host.Options.TokenProvider = (room, _) => Task.FromResult(host.Token(1, room!, host.Address));
            RoomClient client = host.Connect(host.Token(1, "lobby", host.Address, timeoutSeconds: 1));
            bool hasLost = false;
            client.Reconnecting += _ => hasLost = true;
            host.PollUntil(() => client.Self != null, "the roster");
            _ = Order(client, "kick");
            client.Flush();
            Thread.Sleep(1500);
            host.PollUntil(() => client.Ending != null || hasLost, "the end");
            Equal(DisconnectReason.Kicked, client.Ending?.Reason);
        }

        public static void A_stopped_process_resumes_its_quick_match_after_a_transfer_with_tokens_from_the_join_route()
        {
            using var server = new ChildProcess(ServerProcess.Executable, "serve --listen 127.0.0.1:0 --http 127.0.0.1:0 --timeout-seconds 1");
            string url = "http://" + server.Expect(@"(?<=http=)\S+");
            using var game = new ChildProcess(Program.Runtime, $"\"{Assembly.GetExecutingAssembly().Location}\" {PausableClient.Argument} {url}");
            foreach (string room in new[] { "room-", "wilds" })
            {
                string before = game.Expect($"ready in {room}.*");
                game.Signal("STOP");
                Thread.Sleep(1500);
                game.Signal("CONT");
                Equal(before.Replace("ready", "resumed"), game.Expect("resumed.*"));
            }
        }

        private static Task<OrderResult> Order(RoomClient client, string what) => client.CallAsync(new Order { What = what });

        private static RoomClient JoinThroughRelay(ServerProcess host, Schema schema)
        {
            host.Options.TokenProvider = (room, _) => Task.FromResult(host.Token(1, room!, $"{host.PublicAddress}"));
            RoomClient client = host.Connect(host.Token(1, "lobby", $"{host.PublicAddress}", timeoutSeconds: 2), schema);
            host.PollUntil(() => client.Self != null, "the roster");
            return client;
        }

        private static void Interrupt(ServerProcess host, RoomClient client)
        {
            host.Relay.Impair(loss: 1, 0, 0, 0);
            host.PollUntil(() => client.IsReconnecting, "the timeout");
            host.Relay.Impair(loss: 0, 0, 0, 0);
            host.PollUntil(() => client.Self != null, "the resume");
        }

        private static Socket SocketOf(RoomClient client)
        {
            static object Field(object owner, string name) => owner.GetType().GetField(name, BindingFlags.Instance | BindingFlags.NonPublic).GetValue(owner);
            return (Socket)Field(((List<ServerSocket>)Field(client.Pump!, "_sockets"))[0], "_socket");
        }
    }
}
