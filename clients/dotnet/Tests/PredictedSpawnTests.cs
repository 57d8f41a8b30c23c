using System;
using System.Collections.Generic;
using System.Linq;
using Ferry;
using Roomcast.Engine;
using UnityEngine;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests a player's own bolts, through the engine layer.</summary>
    internal static class PredictedSpawnTests
    {
        public static void One_instance_flies_from_the_muzzle_to_the_wall_and_never_jumps()
        {
            var allSteps = new List<float>();
            var ends = new List<float>();
            foreach (int seed in SimulatedFerry.Seeds)
            {
                using var shooter = new Shooter(seed);
                for (int shot = 0; shot < 20; shot++)
                {
                    List<float> path = shooter.Fire(metres: 40);
                    var steps = path.Zip(path.Skip(1), (last, next) => next - last).ToList();
                    That(path[0] == 0 && path[^1] > 40 - TimelineTests.FrameMetres, "the whole way");
                    That(steps.Min() >= 0 && steps.Max() < TimelineTests.FrameMetres, $"even steps, and got {steps.Min()} to {steps.Max()}");
                    Same(new[] { "merged", "enabled with an entity" }, shooter.Story);
                    allSteps.AddRange(steps);
                    ends.Add(path[^1]);
                }
            }
            Console.WriteLine($"        {ends.Count} bolts: steps of {allSteps.Min():F2} to {allSteps.Max():F2} m, last drawn at {ends.Min():F2} to {ends.Max():F2} m");
        }

        public static void A_refused_shot_is_withdrawn_and_its_instance_is_reused()
        {
            using var shooter = new Shooter(seed: 1);
            That(shooter.Fire(metres: 0).Count < SimulatedFerry.FramesPerSecond, "a withdrawal within a second");
            Same(new[] { "withdrawn" }, shooter.Story);
            shooter.Fire(metres: 40);
            Same(new[] { "merged", "enabled with an entity" }, shooter.Story);
        }

        public static void Predictions_are_limited_and_are_withdrawn_when_the_client_leaves()
        {
            RoomClient client = new Scenario(schema: Protocol.Schema).Joined().Client;
            var withdrawn = new List<ushort?>();
            client.SpawnWithdrawn += key => withdrawn.Add(key);
            var keys = Enumerable.Range(0, Limits.PredictedSpawns).Select(_ => client.PredictSpawn(Bolt.Key, default)).ToList();
            Equal(null, client.PredictSpawn(Bolt.Key, default));
            client.Dispose();
            Same(keys, withdrawn);
        }

        private sealed class BoltView : InterpolatedView
        {
            public static List<string> Story { get; } = new();

            private void OnEnable() => Story.Add(Entity == null ? "enabled without an entity" : "enabled with an entity");
        }

        private sealed class Shooter : IDisposable
        {
            private readonly SimulatedFerry _ferry;
            private readonly GameObject _holder = new("client");
            private readonly PrefabSpawner _spawner;
            private readonly Predictor<C_Act, NoState> _predictor;

            public Shooter(int seed)
            {
                var connection = _holder.AddComponent<RoomConnection>();
                var prefab = new GameObject("bolt");
                prefab.AddComponent<BoltView>();
                _spawner = _holder.AddComponent<PrefabSpawner>();
                _spawner.MapKind("Bolt", prefab, initial: 1);
                _ferry = new SimulatedFerry("deck", seed);

                // The components must turn on delayed events by themselves.
                RoomClient client = _ferry.Join(delaysEvents: false, client =>
                {
                    client.SpawnMerged += (_, _) => Story.Add("merged");
                    client.SpawnWithdrawn += _ => Story.Add("withdrawn");
                    connection.Attach(client);
                });
                _predictor = SimulatedFerry.CreatePredictor(client);
                _ferry.Run(seconds: 1, () => _predictor.Update(default));
            }

            public List<string> Story { get; } = BoltView.Story;

            /// <summary>Returns where the predicted instance is in each frame, for as long as it is active.</summary>
            public List<float> Fire(byte metres)
            {
                Story.Clear();
                ushort key = _spawner.PredictSpawn(Bolt.Key, new Vector3(0, 1, 50), default, new Vector3(40, 0, 0))!.Value;
                GameObject instance = _spawner.FindPredicted(key);
                var path = new List<float> { instance.transform.position.x };
                Shot? shot = new Shot { Key = key, Metres = metres };
                _ferry.Run(seconds: 2, () =>
                {
                    _holder.BroadcastMessage("Update");
                    shot = _predictor.Update(new C_Act { Shot = shot }) > 0 ? null : shot;
                    if (instance.activeInHierarchy)
                    {
                        path.Add(instance.transform.position.x);
                    }
                });
                That(!instance.activeInHierarchy, "the instance back in its pool");
                return path;
            }

            public void Dispose() => _ferry.Dispose();
        }
    }
}
