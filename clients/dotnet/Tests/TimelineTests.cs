using System;
using System.Collections.Generic;
using System.Linq;
using Ferry;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests events that are delayed to the render time.</summary>
    internal static class TimelineTests
    {
        /// <summary>How far a bolt flies in one frame, with the render clock at its fastest.</summary>
        internal const float FrameMetres = 1.1f * 40 * SimulatedFerry.FrameSeconds;

        private const byte Wall = 30;

        private static readonly NetworkEntityId First = new(5, 1);
        private static readonly NetworkEntityId Second = new(6, 1);

        public static void A_bolt_is_drawn_from_the_muzzle_to_the_wall_with_its_events_in_order()
        {
            var shots = SimulatedFerry.Seeds.SelectMany(seed => Watch(seed, delaysEvents: true, isDart: false)).ToList();
            Console.WriteLine($"        {shots.Count} bolts: first drawn at {shots.Min(shot => shot.Path[0]):F2} to {shots.Max(shot => shot.Path[0]):F2} m, "
                + $"last at {shots.Min(shot => shot.Path[^1]):F2} to {shots.Max(shot => shot.Path[^1]):F2} m");
            foreach ((List<float> path, List<string> story) in shots)
            {
                That(path[0] >= -0.01f && path[^1] > Wall - FrameMetres && !HasStalled(path), $"an even flight, and got {string.Join(" ", path)}");
                That(path[^1] < Wall + 4, $"an end near the wall, and got {path[^1]}");
                Same(new[] { "appeared", "fired", "glows", "spark", "struck", "gone" }, story);
            }
            That(shots.All(shot => shot.Path[0] < FrameMetres), "a start at the muzzle");
        }

        public static void A_projectile_without_a_motion_is_drawn_to_the_wall() =>
            That(Watch(seed: 1, delaysEvents: true, isDart: true).All(shot => shot.Path[^1] > Wall - FrameMetres), "an end at the wall");

        public static void Without_the_option_a_bolt_waits_at_the_muzzle_and_vanishes_early() =>
            That(Watch(seed: 1, delaysEvents: false, isDart: false).Count(shot => HasStalled(shot.Path) && shot.Path[^1] < Wall - 1) > 10, "early events");

        public static void A_message_waits_for_the_entity_whose_first_snapshot_was_lost()
        {
            Scenario scenario = WithDelayedEvents();
            scenario.Client.PlayerEntered += _ => scenario.Log.Add($"found {scenario.Client.Find(Second) != null}");
            scenario.SendOrdered("02 1f000000", "07 02 09 00 00");
            scenario.Run(milliseconds: 35);
            scenario.SendBarrels(32, (First, 0), (Second, 0));
            scenario.Run(milliseconds: 20);
            Equal(0, scenario.Log.Count);
            scenario.Run(milliseconds: 200);
            Same(new[] { "appeared 6v1", "entered 2", "found True" }, scenario.Log);
        }

        public static void Leaving_the_room_releases_the_delayed_events()
        {
            foreach (bool isTransfer in new[] { false, true })
            {
                Scenario scenario = WithDelayedEvents();
                scenario.Client.EntityChanged += entity => scenario.Log.Add($"moved {entity.HasChanged(Interop.Barrel.Position)}");
                scenario.SendBarrels(31, (First, 7), (Second, 0));
                scenario.Run(milliseconds: 10);
                Equal(0, scenario.Log.Count);
                if (isTransfer)
                {
                    scenario.SendOrdered("08 01");
                    scenario.Run(milliseconds: 15);
                }
                else
                {
                    scenario.Client.Dispose();
                }
                Same(new[] { "appeared 6v1", "moved True" }, scenario.Log.Take(2).OrderBy(line => line, StringComparer.Ordinal));
            }
        }

        public static void A_spectator_has_no_avatar_and_is_told_when_it_leaves()
        {
            var holder = new UnityEngine.GameObject("client");
            var connection = holder.AddComponent<Engine.RoomConnection>();
            holder.AddComponent<Engine.PrefabSpawner>().MapKind("Barrel", new UnityEngine.GameObject("barrel"));
            var scenario = new Scenario();
            connection.Attach(scenario.Client).HandlerFailed += error => scenario.Log.Add(error.Message);
            scenario.SendOrdered("01 01 1e 0172", "03 07 01 00 00 00");
            scenario.Run(milliseconds: 50);
            scenario.SendBarrels(1, (First, 0));
            scenario.Run(milliseconds: 10);
            holder.BroadcastMessage("Update");
            Equal((7u, null), (scenario.Client.Self!.Value.Number, scenario.Client.Find(new PlayerId(7))));
            Equal(0, SimulatedFerry.CreatePredictor(scenario.Client).Update(default));
            scenario.SendOrdered("08 07", "01 02 1e 0173");
            scenario.Run(milliseconds: 20);
            Same(new[] { "joined 1", "appeared 5v1", "gone 5v1", "left 7" }, scenario.Log);
        }

        private static bool HasStalled(List<float> path) => path.Zip(path.Skip(1), (last, next) => next <= last && next < Wall).Any(stalls => stalls);

        /// <summary>Returns a client that has drawn one barrel for 30 ticks.</summary>
        private static Scenario WithDelayedEvents()
        {
            Scenario scenario = new Scenario().Joined();
            scenario.Client.Interpolation = new Interpolation { DelayEvents = true };
            for (uint tick = 1; tick <= 30; tick++)
            {
                scenario.SendBarrels(tick, (First, 0));
                scenario.Run(milliseconds: tick % 3 == 0 ? 30 : 35);
            }
            scenario.Log.Clear();
            return scenario;
        }

        /// <summary>Fires twenty shots, and returns what another player draws and is told of each.</summary>
        private static List<(List<float> Path, List<string> Story)> Watch(int seed, bool delaysEvents, bool isDart)
        {
            using var ferry = new SimulatedFerry("deck", seed);
            Predictor<C_Act, NoState> shooter = SimulatedFerry.CreatePredictor(ferry.Join());
            RoomClient watcher = ferry.Join(delaysEvents);
            Kind kind = isDart ? Dart.Kind : Bolt.Kind;
            var shots = new List<(List<float> Path, List<string> Story)>();
            void Tell(string what, bool isTrue) => shots[^1].Story.AddRange(isTrue ? new[] { what } : Array.Empty<string>());
            watcher.EntityAppeared += entity => Tell("appeared", entity.Kind == kind);
            watcher.EntityGone += entity => Tell("gone", entity.Kind == kind);
            watcher.EntityChanged += entity =>
                Tell("glows", entity.HasChanged(Bolt.Glows) && entity.Get(Bolt.Glows) && watcher.DrawnPosition(entity).X > Wall / 2);
            watcher.EffectStarted += _ => Tell("spark", shots[^1].Path[^1] > Wall - FrameMetres);
            watcher.On<S_Fired>(fired => Tell("fired", watcher.Find(fired.Bolt) != null));
            watcher.On<S_Struck>(struck => Tell("struck", watcher.Find(struck.Bolt) != null));
            while (shots.Count < 20)
            {
                shots.Add((new List<float>(), new List<string>()));
                Shot? shot = new Shot { Metres = Wall, Dart = isDart };
                ferry.Run(seconds: 2, () =>
                {
                    shot = shooter.Update(new C_Act { Shot = shot }) > 0 ? null : shot;
                    shots[^1].Path.AddRange(watcher.Entities.Where(entity => entity.Kind == kind).Select(bolt => watcher.DrawnPosition(bolt).X));
                });
            }
            return shots;
        }
    }
}
