using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Interop;
using Roomcast.Engine;
using Roomcast.Netcode;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests reconnection and pauses on a virtual clock.</summary>
    internal static class ReconnectTests
    {
        private static readonly string[] Lost = { "left 1", "reconnecting TimedOut" };
        private static readonly string[] Back = { "left 1", "reconnecting TimedOut", "joined 1", "reconnected" };

        public static void The_view_is_emptied_and_rebuilt_and_pending_calls_fail()
        {
            var outage = new Outage();
            Scenario scenario = outage.Scenario;
            RoomClient client = scenario.Client;
            client.Interpolation = new Interpolation();
            scenario.SendBarrels(900, (new NetworkEntityId(5, 1), 0));
            scenario.SendOrdered("0c 00000000 03000000");
            scenario.Server.Up.Loss = 1;
            scenario.Run(milliseconds: 10);
            scenario.Server.Down.Loss = 1;
            scenario.Run(milliseconds: 9000);
            Task<OrderResult> call = client.CallAsync(new Order { What = "x" });
            client.PlayerLeft += _ => That(client.IsReconnecting, "the flag to be set first");
            scenario.Run(milliseconds: 1050);
            Equal((0, 0, SendResult.NotInRoom), (client.Entities.Count, client.Sectors.Count, client.Move(default)));
            Equal(CallFailure.Disconnected, Throws<CallException>(() => call.GetAwaiter().GetResult()).Failure);
            scenario.Run(milliseconds: 500);
            scenario.SendBarrels(3, (new NetworkEntityId(6, 1), 0));
            scenario.Run(milliseconds: 10);
            Same(new[] { "appeared 5v1", "gone 5v1" }.Concat(Back).Append("appeared 6v1"), scenario.Log);
            Equal((false, SendResult.Queued, "r"), (client.IsReconnecting, client.Move(default), outage.Requests.Single().Room));
            That(client.Entities[0].Record!.History != null, "interpolation to be on still");
        }

        public static void A_late_answer_to_a_call_of_the_lost_connection_is_not_sent()
        {
            var outage = new Outage();
            var answer = new TaskCompletionSource<S_TwiceResult>();
            bool wasAsked = false;
            outage.Scenario.Client.Answer<S_Twice, S_TwiceResult>(_ =>
            {
                wasAsked = true;
                return answer.Task;
            });
            outage.Scenario.SendOrdered("05 00 02 00000000");
            outage.Scenario.Run(milliseconds: 20);
            outage.Begin().Run(milliseconds: 1000);
            int received = outage.Scenario.Server.Sink.Messages.Count;
            answer.SetResult(default);
            outage.Scenario.Run(milliseconds: 100);
            Equal((true, "reconnected", received), (wasAsked, outage.Scenario.Log.Last(), outage.Scenario.Server.Sink.Messages.Count));
        }

        public static void Only_a_lost_connection_is_reconnected()
        {
            DisconnectReason[] losses =
            {
                DisconnectReason.TooSlow, DisconnectReason.TimedOut, DisconnectReason.TokenExpired, DisconnectReason.NoAnswer,
                DisconnectReason.StoreUnavailable, DisconnectReason.Fenced,
            };
            foreach (DisconnectReason reason in Enum.GetValues(typeof(DisconnectReason)))
            {
                Scenario scenario = new Outage().Scenario;
                scenario.Server.Send(PacketType.Payload, Hex($"00 91 {(int)reason:x2} 00"));
                scenario.Run(milliseconds: 500);
                Equal(losses.Contains(reason) ? "reconnected" : $"{reason}", scenario.Log.Last());
            }
        }

        public static void A_client_that_never_joined_or_that_is_leaving_does_not_reconnect()
        {
            var first = new Scenario(options: new ClientOptions { TokenProvider = (_, _) => throw new InvalidOperationException() });
            first.Server.IgnoresRequests = true;
            first.Run(milliseconds: 10_100);
            Same(new[] { "NoAnswer" }, first.Log);

            var leaving = new Outage();
            leaving.Scenario.Client.Leave();
            Same(new[] { "left 1", "TimedOut" }, leaving.Begin().Log);
            Same(new[] { "left 1", "TimedOut" }, new Outage(TimeSpan.Zero).Begin().Log);
        }

        public static void The_delays_double_with_jitter_and_the_client_gives_up_with_the_last_error()
        {
            var outage = new Outage { Provide = () => throw new InvalidOperationException("no network") };
            Scenario scenario = outage.Begin();
            long lostAtUs = scenario.NowUs;
            scenario.Run(milliseconds: 59_900);
            Same(Lost, scenario.Log);
            long[] delaysMs = outage.Requests.Zip(outage.Requests.Skip(1), (a, b) => (b.AtUs - a.AtUs) / 1000).ToArray();
            That(outage.Requests[0].AtUs - lostAtUs <= 255_000 && delaysMs.Length >= 10, "a prompt first attempt, and many more");
            for (int i = 0; i < delaysMs.Length; i++)
            {
                int limitMs = Math.Min(500 << i, 8000);
                That(delaysMs[i] >= limitMs / 2 && delaysMs[i] <= limitMs + 5, $"a delay near {limitMs} ms, and got {delaysMs[i]}");
            }
            That(delaysMs.Skip(4).Distinct().Count() > 3, "jitter");
            scenario.Run(milliseconds: 200);
            Same(Lost.Append("TimedOut"), scenario.Log);
            Equal("could not reconnect in 60 s; the token provider failed: no network", scenario.Client.Ending!.Value.Detail);
        }

        public static void A_provider_that_hangs_fails_or_returns_nothing_is_called_again()
        {
            var outage = new Outage();
            var failures = new Queue<Task<ConnectToken>>(new[]
            {
                new TaskCompletionSource<ConnectToken>().Task,
                Task.FromException<ConnectToken>(new TimeoutException()),
                Task.FromCanceled<ConnectToken>(new CancellationToken(canceled: true)),
                Task.FromResult<ConnectToken>(null!),
                null!,
            });
            outage.Provide = () => failures.Count > 0 ? failures.Dequeue() : outage.StartServer();
            outage.Begin().Run(milliseconds: 1000);
            outage.Requests[0].Cancellation.Register(() => throw new InvalidOperationException());
            outage.Scenario.Run(milliseconds: 31_000);
            Same(Back, outage.Scenario.Log);
            Equal((6, true), (outage.Requests.Count, outage.Requests[0].Cancellation.IsCancellationRequested));
        }

        public static void An_attempt_is_repeated_after_a_temporary_failure_but_not_after_a_refusal()
        {
            var outage = new Outage();
            outage.Provide = () => outage.StartServer(sendsRoster: false);
            Scenario scenario = outage.Begin();
            scenario.IsReachable = _ => outage.Requests.Count > 1;
            scenario.Run(milliseconds: 11_000);
            foreach (DisconnectReason reason in new[] { DisconnectReason.Overloaded, DisconnectReason.Refused })
            {
                scenario.Server.Send(PacketType.Payload, Hex($"00 91 {(int)reason:x2} 00"));
                scenario.Run(milliseconds: 3000);
            }
            Same(Lost.Append("Refused"), scenario.Log);
            Equal((3, false), (outage.Requests.Count, scenario.Client.IsReconnecting));
        }

        public static void An_attempt_is_repeated_while_the_store_is_down_or_the_room_moves_but_not_for_an_unreadable_save()
        {
            foreach (DisconnectReason reason in new[]
            {
                DisconnectReason.StoreUnavailable, DisconnectReason.Draining, DisconnectReason.RoomMoved, DisconnectReason.SaveUnreadable,
            })
            {
                var outage = new Outage();
                outage.Provide = () => outage.StartServer(sendsRoster: outage.Requests.Count > 1);
                outage.Begin().Run(milliseconds: 500);
                outage.Scenario.Server.Send(PacketType.Payload, Hex($"00 91 {(int)reason:x2} 00"));
                outage.Scenario.Run(milliseconds: 1000);
                Same(reason == DisconnectReason.SaveUnreadable ? Lost.Append("SaveUnreadable") : Back, outage.Scenario.Log);
            }
        }

        public static void The_token_service_is_asked_again_while_its_store_is_down_but_not_for_an_unreadable_save()
        {
            var outage = new Outage();
            outage.Provide = () =>
            {
                string code = outage.Requests.Count < 3 ? "store_unavailable" : "save_unreadable";
                Task<ConnectToken> request = TokenServiceTests.Join("r", "500 No", $"{{\"error\":\"{code}\"}}", out _);
                Task.WaitAny(request);
                return request;
            };
            outage.Begin().Run(milliseconds: 10_000);
            Same(Lost.Append("SaveUnreadable"), outage.Scenario.Log);
            Equal(3, outage.Requests.Count);
        }

        public static void A_client_follows_a_handover_and_reconnects_afterwards()
        {
            var barrel = new NetworkEntityId(5, 1);
            var outage = new Outage();
            Scenario scenario = outage.Scenario;
            var holder = new UnityEngine.GameObject("client");
            RoomConnection connection = holder.AddComponent<RoomConnection>();
            PrefabSpawner spawner = holder.AddComponent<PrefabSpawner>();
            var prefab = new UnityEngine.GameObject("barrel");
            prefab.AddComponent<InterpolatedView>();
            spawner.MapKind("Barrel", prefab, initial: 0);
            connection.Attach(scenario.Client);
            UnityEngine.GameObject ShowBarrel(uint firstTick, uint metres)
            {
                for (uint tick = firstTick; tick < firstTick + 15; tick++)
                {
                    scenario.SendBarrels(tick, (barrel, 50_000 + 100 * metres));
                    scenario.Run(milliseconds: 35, polls: false);
                    holder.BroadcastMessage("Update");
                }
                Equal((metres, true), (spawner.Find(barrel).transform.position.x, spawner.Find(barrel).activeInHierarchy));
                return spawner.Find(barrel);
            }
            UnityEngine.GameObject instance = ShowBarrel(firstTick: 9000, metres: 1);
            Task<OrderResult> call = scenario.Client.CallAsync(new Order { What = "x" });
            outage.Redirect().SendRoster();
            scenario.Run(milliseconds: 100);
            Equal(CallFailure.Disconnected, Throws<CallException>(() => call.GetAwaiter().GetResult()).Failure);
            Equal((instance, 0), (ShowBarrel(firstTick: 1, metres: 2), outage.Requests.Count));
            outage.Begin().Run(milliseconds: 500);
            Equal((instance, "r"), (ShowBarrel(firstTick: 500, metres: 3), outage.Requests.Single().Room));
            string[] handover = { "appeared 5v1", "gone 5v1", "left 1", "joined 1", "appeared 5v1", "gone 5v1" };
            Same(handover.Concat(Back).Append("appeared 5v1"), scenario.Log);
        }

        public static void A_client_reconnects_if_the_next_server_of_a_handover_does_not_answer()
        {
            var outage = new Outage();
            outage.Redirect().Server.IgnoresRequests = true;
            outage.Scenario.Run(milliseconds: 11_000);
            Same(new[] { "left 1", "reconnecting NoAnswer", "joined 1", "reconnected" }, outage.Scenario.Log);
        }

        public static void The_room_of_an_unfinished_transfer_is_requested()
        {
            var outage = new Outage();
            outage.Scenario.SendOrdered("01 02 1e 0173");
            outage.Scenario.Run(milliseconds: 20);
            outage.Begin().Run(milliseconds: 500);
            Equal("s", outage.Requests.Single().Room);
        }

        public static void Leave_and_Dispose_end_a_reconnection_at_every_stage()
        {
            foreach (string stage in new[] { "left", "reconnecting", "delay", "provider", "request", "attempt", "joined" })
            {
                foreach (bool disposes in new[] { false, true })
                {
                    var outage = new Outage();
                    RoomClient client = outage.Scenario.Client;
                    void EndAt(params string[] stages)
                    {
                        if (stages.Contains(stage))
                        {
                            (disposes ? client.Dispose : (Action)client.Leave)();
                        }
                    }
                    client.PlayerLeft += _ => EndAt("left");
                    client.Reconnecting += _ => EndAt("reconnecting");
                    client.Joined += _ => EndAt("joined");
                    outage.Provide = () =>
                    {
                        EndAt("provider");
                        return stage is "provider" or "request" ? new TaskCompletionSource<ConnectToken>().Task : outage.StartServer(stage == "joined");
                    };
                    Scenario scenario = outage.Begin();
                    EndAt("delay");
                    scenario.Run(milliseconds: 500);
                    EndAt("request", "attempt");
                    if (stage == "joined" && !disposes)
                    {
                        scenario.Server.Send(PacketType.Payload, Hex("00 91 01 00"));
                    }
                    scenario.Run(milliseconds: 1000);
                    Equal((stage, "Left", 1, false), (stage, scenario.Log.Last(), scenario.Log.Count(line => line == "Left"), client.IsReconnecting));
                    Equal(stage is "left" or "reconnecting" or "delay" ? 0 : 1, outage.Requests.Count);
                    Equal(stage is "provider" or "request", outage.Requests.Any(request => request.Cancellation.IsCancellationRequested));
                    Equal(stage is "attempt" or "joined", scenario.Server.ReceivedTypes.Contains(PacketType.Disconnect));
                }
            }
        }

        public static void A_pause_does_not_use_up_the_time_to_reconnect()
        {
            Scenario scenario = new Outage().Begin();
            scenario.Skip(milliseconds: 600_000);
            scenario.Run(milliseconds: 500);
            Same(Back, scenario.Log);
        }

        public static void After_a_long_pause_a_datagram_that_waited_does_not_delay_the_reconnection()
        {
            Scenario scenario = new Outage().Scenario;
            scenario.Server.Send(PacketType.KeepAlive, new byte[8]);
            scenario.Server.Down.Loss = 1;
            scenario.Skip(milliseconds: 11_000);
            scenario.Run(milliseconds: 500);
            Same(Back, scenario.Log);
        }

        // The clock does not advance during these pauses, so only Unity's message reveals them.
        public static void After_OnApplicationPause_a_lost_connection_is_found_in_two_seconds_and_a_live_one_is_kept()
        {
            foreach ((bool isLost, bool reconnects) in new[] { (true, true), (false, true), (true, false) })
            {
                Scenario scenario = new Outage(TimeSpan.FromSeconds(reconnects ? 60 : 0)).Scenario;
                var holder = new UnityEngine.GameObject("client");
                holder.AddComponent<RoomConnection>().Attach(scenario.Client);
                holder.SendMessage("OnApplicationPause", true);
                scenario.Server.Down.Loss = isLost ? 1 : 0;
                holder.SendMessage("OnApplicationPause", false);
                scenario.Run(milliseconds: 2500);
                Same(isLost && reconnects ? Back : Array.Empty<string>(), scenario.Log);
            }
        }

        /// <summary>A client in a room, with a token provider that records its calls.</summary>
        private sealed class Outage
        {
            public Outage(TimeSpan? timeout = null)
            {
                var options = new ClientOptions { TokenProvider = Record };
                options.ReconnectTimeout = timeout ?? options.ReconnectTimeout;
                Scenario = new Scenario(options: options).Joined();
                Provide = () => StartServer();
            }

            public Scenario Scenario { get; }

            public Func<Task<ConnectToken>> Provide { get; set; }

            public List<(long AtUs, string? Room, CancellationToken Cancellation)> Requests { get; } = new();

            /// <summary>Cuts the network, and runs until the client has noticed.</summary>
            public Scenario Begin()
            {
                Scenario.Server.Down.Loss = 1;
                while (!Scenario.Session.HasEnded)
                {
                    Scenario.Run(milliseconds: 5);
                }
                return Scenario;
            }

            /// <summary>Sends the client to a new server. As in a handover, it is not told first that it has left.</summary>
            public Scenario Redirect()
            {
                var next = new ScriptedServer();
                Scenario.SendOrdered($"0e {HostProcess.ToHex(next.TokenBytes())}");
                while (!Scenario.Server.ReceivedTypes.Contains(PacketType.Disconnect))
                {
                    Scenario.Run(milliseconds: 5);
                }
                Scenario.Server = next;
                return Scenario;
            }

            public Task<ConnectToken> StartServer(bool sendsRoster = true)
            {
                Scenario.Server = new ScriptedServer();
                if (sendsRoster)
                {
                    Scenario.SendRoster();
                }
                return Task.FromResult(ConnectToken.Parse(Scenario.Server.TokenBytes()));
            }

            private Task<ConnectToken> Record(string? room, CancellationToken cancellation)
            {
                Requests.Add((Scenario.NowUs, room, cancellation));
                return Provide();
            }
        }
    }
}
