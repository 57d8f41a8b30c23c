using System;
using System.Diagnostics;
using System.Threading;
using Interop;
using Roomcast.Engine;

namespace Roomcast.Tests
{
    /// <summary>
    /// A game that runs in its own process, so that a test can stop all its threads. It plays in a quick match and then
    /// in another room. In each room it prints its player, waits until it has reconnected, and prints its player again.
    /// </summary>
    internal static class PausableClient
    {
        public const string Argument = "--pausable-client";

        public static void Play(Uri server)
        {
            RoomConnection connection = new UnityEngine.GameObject("client").AddComponent<RoomConnection>();
            using RoomClient client = connection.ConnectAsync(Protocol.Schema, server, room: null).Result;
            var clock = Stopwatch.StartNew();
            int reconnections = 0;
            client.Reconnected += () => reconnections++;
            Entity? Own() => client.Self is PlayerId self ? client.Find(self) : null;
            void Print(string what) => Console.WriteLine($"{what} in {client.RoomName} as {client.Self} of {client.Players.Count} with {Own()!.Get(Player.Gold)}");
            void PollUntil(Func<bool> condition)
            {
                for (; Own() == null || !condition(); Thread.Sleep(5))
                {
                    Check.That(client.Ending == null && clock.Elapsed.TotalSeconds < 120, $"to play on: {client.Ending}");
                    client.Poll();
                }
            }
            void PlayThroughPause()
            {
                _ = client.CallAsync(new Order { What = "reward" });
                PollUntil(() => Own()!.Get(Player.Gold) == 700);
                Print("ready");
                reconnections = 0;
                PollUntil(() => reconnections > 0);
                Print("resumed");
            }
            PollUntil(() => true);
            PlayThroughPause();
            _ = client.CallAsync(new Order { What = "travel" });
            PollUntil(() => client.RoomName == "wilds");
            PlayThroughPause();
        }
    }
}
