using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using Mine;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests the whole client in the built-in game, Mine.</summary>
    internal static class MineTests
    {
        public static void Effects_and_calls_complete_in_the_mine_game_through_a_lossy_relay()
        {
            using var host = new ServerProcess("mine");
            host.Relay.Impair(loss: 0.2, duplication: 0.1, latencyMs: 20, jitterMs: 40);
            RoomClient client = host.Join(1, isRelayed: true, schema: Protocol.Schema);
            host.PollUntil(() => client.Find(client.Self!.Value) != null, "the local player");
            var started = new List<(NetworkEntityId, string)>();
            var ended = new List<NetworkEntityId>();
            client.EffectStarted += effect => started.Add((effect.Handle, effect.Name));
            client.EffectEnded += effect => ended.Add(effect.Handle);

            NetworkEntityId handle = host.Await(client.PlayEffectAsync("lamp", client.Find(client.Self!.Value)!.Position));
            host.PollUntil(() => started.Contains((handle, "lamp")), "the effect");

            var drones = new List<NetworkEntityId>();
            client.EntityAppeared += entity => drones.AddRange(new[] { entity.Id }.Where(_ => entity.Kind == Drone.Kind));
            // A monster can kill a drone in its first tick, and then no client sees it. A player may summon every 5 s.
            int count = 0;
            for (int tries = 0; tries < 3 && drones.Count == 0; tries++)
            {
                count = host.Await(client.CallAsync(new SummonDrones())).Count;
                var waited = Stopwatch.StartNew();
                host.PollUntil(() => drones.Count > 0 || waited.Elapsed.TotalSeconds > 6, "a drone");
            }
            host.PollUntil(() => drones.TrueForAll(drone => client.Find(drone) == null), "the end of the drones");
            That(drones.Count > 0 && drones.Count <= count, $"1 to {count} drones, not {drones.Count}");
            Equal(Refusal.NotFound, Throws<CallException>(() => host.Await(client.CallAsync(new RecallDrone { Drone = drones[0] }))).Refusal);
            host.PollUntil(() => ended.Contains(handle), "the effect's end");
        }
    }
}
