using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Threading;
using Feel;
using Roomcast.Engine;
using Roomcast.State;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests the room clock, interpolation, client-side prediction and lag compensation.</summary>
    internal static class PredictionTests
    {
        private const uint Origin = 50_000;

        public static void The_interpolation_delay_stays_constant_when_the_clock_runs_a_thousandth_fast_for_an_hour()
        {
            var clock = new RoomClock();
            var random = new Random(1);
            var first = new Tick(uint.MaxValue - 500);
            for (int tick = 0; tick < 108_000; tick++)
            {
                clock.Observe(first.Plus(tick), (long)((tick / 30.0 + random.NextDouble() * 0.03) * 1.001e6));
                clock.Advance((long)((tick / 30.0 + 0.03) * 1.001e6), 30, 0, 15);
                double behind = first.Plus(tick).Since(clock.RenderTime(30).Tick) - clock.RenderTime(30).Fraction;
                That(tick < 300 || behind is > 1.65 and < 2.05, "two ticks of delay");
            }
        }

        public static void The_clock_recovers_within_a_few_ticks_after_the_server_stalls_for_two_seconds()
        {
            var clock = new RoomClock();
            for (uint tick = 0; tick < 105; tick++)
            {
                long nowUs = (tick + (tick < 100 ? 0 : 60)) * 1_000_000L / 30;
                clock.Observe(new Tick(tick), nowUs);
                clock.Advance(nowUs, 30, 0, 15);
            }
            That(Math.Abs(clock.RenderTime(30).Tick.Number + clock.RenderTime(30).Fraction - 102) < 0.01, "two ticks of delay");
        }

        public static void An_entity_is_drawn_evenly_across_lost_ticks_and_a_teleport_snaps()
        {
            List<float> path = RecordDrawnPath(tick => tick % 7 == 3 ? null : Origin + 15 * tick + (tick < 84 ? 0 : 1000u));
            List<float> steps = path.Zip(path.Skip(1), (last, next) => next - last).Skip(60).ToList();
            Equal(1, steps.Count(step => step > 10));
            That(steps.Count(step => Math.Abs(step - 0.0225f) > 0.003f) <= 8 && steps.Min() >= 0, "even steps but for the teleport's tick");
        }

        public static void A_far_entity_counts_as_stopped_only_when_a_repair_would_have_arrived()
        {
            foreach (var (roundTripTicks, ticks) in new[] { (6, new[] { 14u, 4u, 2u }), (0, new[] { 14u, 12u, 4u, 2u }) })
            {
                var buffer = new InterpolationBuffer(1);
                foreach (uint tick in new[] { 2u, 4u, 14u })
                {
                    buffer.Add(new Tick(tick), new[] { tick }, fullyReceived: null, farInterval: 2, roundTripTicks);
                }
                Same(ticks, Enumerable.Range(0, buffer.Count).Select(age => buffer.TickOf(age).Number));
            }
        }

        public static void An_idle_entity_that_moves_is_interpolated_from_the_previous_tick()
        {
            var buffer = new InterpolationBuffer(1);
            buffer.Add(new Tick(1), new[] { 5u }, fullyReceived: null);
            buffer.Add(new Tick(3), new[] { 6u }, fullyReceived: new Tick(1));
            buffer.Add(new Tick(900), new[] { 7u }, fullyReceived: new Tick(897));
            Same(
                new[] { (900u, 7u), (899u, 6u), (3u, 6u), (1u, 5u) },
                Enumerable.Range(0, buffer.Count).Select(age => (buffer.TickOf(age).Number, buffer.Components[buffer.OffsetOf(age)])));
        }

        public static void Against_the_real_server_prediction_is_exact_shots_hit_and_nothing_is_allocated()
        {
            using var host = new ServerProcess("feel");
            host.Relay.Impair(loss: 0.05, duplication: 0.05, latencyMs: 60, jitterMs: 30);
            RoomClient shooter = host.Join(1, isRelayed: true, schema: Protocol.Schema);
            RoomClient target = host.Join(2, isRelayed: false, schema: Protocol.Schema);
            host.PollUntil(() => shooter.Entities.Count == 2 && target.Entities.Count == 2, "both players");
            SteeredView own = Show(shooter, shooter.Self!.Value);
            SteeredView other = Show(shooter, target.Self!.Value);
            var crossing = new Predictor<C_Steer, NoState>(target, Walk);
            That(own.Predictor != null && other.Predictor == null, "prediction for the local player alone");
            int exact = 0;
            int answered = 0;
            long AllocatedOver(int frames, bool shoots)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                for (int frame = 0; frame < frames; frame++, Thread.Sleep(10))
                {
                    shooter.Poll();
                    target.Poll();
                    crossing.Update(new C_Steer { Walk = frame / 50 % 2 == 0 ? 1 : -1 });
                    other.Interpolate();
                    Vector3 aim = Vector3.Normalize(other.transform.position.ToNumerics() - own.Predictor!.PredictedPosition);
                    own.Input = new C_Steer { Walk = shoots ? 0 : frame / 10 % 2 == 0 ? 0.777f : -0.777f, Shot = shoots ? aim : null };
                    float x = own.transform.position.x;
                    own.Predict();
                    answered += (own.transform.position.x - x) * own.Input.Walk > 0 ? 1 : 0;
                    exact += own.Predictor.Correction.Length() < 1e-4f ? 1 : 0;
                }
                return GC.GetAllocatedBytesForCurrentThread() - before;
            }

            // A busy machine can stall either side for longer than the maximum rewind, so each check has several
            // attempts.
            That(Enumerable.Range(0, 5).Any(_ =>
            {
                exact = 0;
                answered = 0;
                AllocatedOver(100, shoots: false);
                return exact == 100 && answered >= 98;
            }), "no correction, and a response to input in the same frame");
            That(Enumerable.Range(0, 5).Any(_ =>
            {
                AllocatedOver(100, shoots: true);
                ScoreResult first = host.Await(shooter.CallAsync(new Score()));
                long allocated = AllocatedOver(200, shoots: true);
                ScoreResult last = host.Await(shooter.CallAsync(new Score()));
                int shots = last.Shots - first.Shots;
                int hits = last.Hits - first.Hits;
                Console.WriteLine($"        {hits} of {shots} shots hit, {allocated} bytes, {shooter.InterpolationDelay.TotalMilliseconds:F0} ms of delay");
                return allocated == 0 && shots > 40 && hits >= 0.95 * shots;
            }), "hits, and no allocation");

            // This step function differs from the room's, so only reconciliation can correct the position.
            var wrong = new Predictor<C_Steer, NoState>(target, (ref Vector3 at, ref NoState _, in C_Steer steer, float _) => at.Y += steer.Walk);
            host.PollUntil(() => wrong.Update(new C_Steer { Walk = 1 }) >= 0 && wrong.Correction.Y < 0, "a correction");
            host.PollUntil(() => wrong.Update(default) >= 0 && Vector3.Distance(wrong.Position!.Value, target.Find(target.Self.Value)!.Position) < 0.01f, "the room's position");
        }

        internal static void Walk(ref Vector3 position, ref NoState state, in C_Steer steer, float seconds) =>
            position.X += steer.Walk * 5 * seconds;

        private static SteeredView Show(RoomClient client, PlayerId player)
        {
            SteeredView view = new UnityEngine.GameObject("player").AddComponent<SteeredView>();
            view.Client = client;
            view.Entity = client.Find(player);
            view.OnAppeared();
            return view;
        }

        /// <summary>
        /// Returns a barrel's drawn x every 5 ms. The function gives the x for each tick, or null if that tick is lost.
        /// </summary>
        private static List<float> RecordDrawnPath(Func<uint, uint?> place)
        {
            Scenario scenario = new Scenario().Joined();
            var id = new NetworkEntityId(0, 0);
            var path = new List<float>();
            scenario.Client.Interpolation = new Interpolation();
            for (uint milliseconds = 0, tick = 0; tick < 100; milliseconds += 5)
            {
                if (milliseconds * 30 >= tick * 1000 && place(tick++) is uint x)
                {
                    scenario.SendBarrels(tick, (id, x));
                }
                scenario.Run(milliseconds: 5);
                path.Add(scenario.Client.Find(id) is Entity barrel ? scenario.Client.DrawnPosition(barrel).X : 0);
            }
            return path;
        }

        private sealed class SteeredView : PredictedView<C_Steer, NoState>
        {
            public C_Steer Input { get; set; }

            protected override C_Steer ReadInput() => Input;

            protected override void Simulate(ref Vector3 position, ref NoState state, in C_Steer input, float seconds) =>
                Walk(ref position, ref state, input, seconds);
        }
    }
}
