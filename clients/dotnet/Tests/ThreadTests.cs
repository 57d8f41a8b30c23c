using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Linq;
using System.Numerics;
using System.Threading;
using Interop;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests the client's threads, and the client without them, against the real server.</summary>
    internal static class ThreadTests
    {
        public static void Idle_threads_sleep_and_allocate_nothing()
        {
            using var host = new ServerProcess();
            RoomClient client = host.Join(1, isRelayed: false);
            var threads = new ThreadMeter(client);
            host.Await(client.CallAsync(new Order { What = "reward" }));
            (long WakeUps, long Bytes) last = default;
            bool IsQuietForASecond(int attempt)
            {
                (long wakeUps, long bytes) = (threads.WakeUps, threads.AllocatedBytes);
                Thread.Sleep(1000);
                last = (threads.WakeUps - wakeUps, threads.AllocatedBytes - bytes);
                return last.WakeUps <= 20 && last.Bytes == 0;
            }
            That(Enumerable.Range(0, 6).Any(IsQuietForASecond), $"few wake-ups and no bytes, and got {last}");
        }

        // The receive thread is held in a long sleep. Otherwise any datagram from the server would make it do the work.
        public static void The_send_thread_wakes_for_a_message_and_for_its_retransmission()
        {
            using var host = new ServerProcess();
            var clock = Stopwatch.StartNew();
            RoomClient client = host.Join(host.Token(1, "lobby", $"{host.PublicAddress}"), clock);
            var release = new ManualResetEventSlim();
            client.Threads!.BeforeSleep = () =>
            {
                bool isLongSleep = client.Session.DeadlineUs - clock.Elapsed.ToMicroseconds() > 350_000;
                if (Thread.CurrentThread.Name == "roomcast receive" && isLongSleep && !release.IsSet)
                {
                    clock.Stop();
                    release.Wait();
                }
            };
            host.PollUntil(() => !clock.IsRunning, "an idle connection");
            host.Relay.Impair(loss: 1, 0, 0, 0);
            _ = client.CallAsync(new Order { What = "respawn" });
            Thread.Sleep(100);
            host.Relay.Impair(loss: 0, 0, 0, 0);
            clock.Start();
            bool hasArrived = SpinWait.SpinUntil(() => host.SendCommand("respawns") == "1", TimeSpan.FromSeconds(9));
            release.Set();
            That(hasArrived, "the call to reach the server");
        }

        public static void Both_threads_end_after_Dispose_and_the_server_is_told()
        {
            using var host = new ServerProcess();
            RoomClient watcher = host.Join(1, isRelayed: false);
            RoomClient client = host.Join(2, isRelayed: false);
            var threads = new ConcurrentDictionary<Thread, bool>();
            client.Threads!.BeforeSleep = () => threads[Thread.CurrentThread] = true;
            host.PollUntil(() => client.Move(Vector3.One) == SendResult.Queued && threads.Count == 2 && watcher.Players.Count == 2, "both threads");
            client.Dispose();
            host.PollUntil(() => watcher.Players.Count == 1 && threads.Keys.All(thread => !thread.IsAlive), "the end");
        }

        public static void Without_threads_Flush_sends_and_Dispose_tells_the_server()
        {
            using var host = new ServerProcess { Options = { UseThreads = false } };
            RoomClient watcher = host.Join(1, isRelayed: false);
            RoomClient client = host.Join(2, isRelayed: false);
            host.PollUntil(() => watcher.Players.Count == 2, "both players");
            _ = client.CallAsync(new Order { What = "respawn" });
            client.Flush();
            That(SpinWait.SpinUntil(() => host.SendCommand("respawns") == "1", TimeSpan.FromSeconds(9)), "the call, with no poll");
            client.Dispose();
            host.PollUntil(() => watcher.Players.Count == 1, "the player to leave with no grace period");

            long AllocatedByMoves(int round)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                for (int i = 0; i < 20; i++, Thread.Sleep(10))
                {
                    watcher.Move(new Vector3(round, 0, i));
                    watcher.Poll();
                }
                return GC.GetAllocatedBytesForCurrentThread() - before;
            }
            That(Enumerable.Range(0, 10).Any(round => AllocatedByMoves(round) == 0), "polls that allocate nothing");
        }

        public static void One_thread_runs_501_clients_and_every_view_is_right()
        {
            using var host = new ServerProcess { Options = { UseThreads = false } };
            RoomClient[] clients = Enumerable.Range(1, 501).Select(id => host.Connect(host.Token(id, "lobby", host.Address, timeoutSeconds: 60))).ToArray();
            That(clients.All(client => client.Threads == null), "no threads");
            host.PollUntil(() => clients.All(client => client.Self != null), "every roster");
            PlayerId[] players = clients.Select(client => client.Self!.Value).ToArray();
            for (int round = 1; round <= 3; round++)
            {
                Vector3 Place(int index) => new(index % 25 * round, round, index / 25 - round);
                bool IsRight(RoomClient client) => client.Players.Count == 501 && client.Entities.Count == 501
                    && Enumerable.Range(0, 501).All(index => client.Find(players[index]) is Entity seen && Vector3.Distance(seen.Position, Place(index)) < 0.001f);
                That(Enumerable.Range(0, 501).All(index => clients[index].Move(Place(index)) == SendResult.Queued), "every move to be queued");
                host.PollUntil(() => clients.All(IsRight), "every view");
            }
        }
    }
}
