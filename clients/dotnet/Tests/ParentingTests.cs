using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using Ferry;
using Roomcast.Room;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests where riders are drawn on a deck that moves at 4 m/s and turns.</summary>
    internal static class ParentingTests
    {
        private static readonly Vector3 FirstSeat = new(3, 0, 1);

        public static void A_rider_is_drawn_within_five_centimetres_of_its_place_and_drawing_allocates_nothing()
        {
            var cases = new[] { ("deck", false), ("deck", true), ("raft", false), ("raft", true), ("carousel", false) };
            foreach ((string room, bool isWalking) in cases)
            {
                var errors = SimulatedFerry.Seeds.Select(seed => LargestErrors(room, seed, isWalking)).ToList();
                float own = errors.Max(error => error.Own);
                float other = errors.Max(error => error.Other);
                Console.WriteLine($"        {room}, walking {isWalking}: own player {own * 100:F1} cm, other player {other * 100:F1} cm");
                That(own < 0.05f && other < 0.05f, "the rider in its place");
            }
        }

        public static void A_move_is_relative_to_the_drawn_deck()
        {
            using var ferry = new SimulatedFerry("moves", seed: 1);
            RoomClient rider = ferry.Join();
            int complaints = 0;
            rider.MoveRefused += _ => complaints++;
            rider.Teleported += _ => complaints++;
            Vector3 goal = FirstSeat + Vector3.UnitZ;
            ferry.Run(seconds: 3, () => rider.Move(DrawnDeck(rider).ToWorld(goal)));
            Vector3 place = DrawnDeck(rider).ToLocal(rider.DrawnPosition(rider.Find(rider.Self!.Value)!));
            That(complaints == 0 && Vector3.Distance(place, goal) < 0.05f, $"{goal}, and got {place} and {complaints} complaints");
        }

        public static void A_rider_whose_deck_is_hidden_is_drawn_near_its_world_position()
        {
            using var ferry = new SimulatedFerry("deck", seed: 1);
            RoomClient rider = ferry.Join();
            RoomClient watcher = ferry.Join();
            Predictor<C_Act, NoState> predictor = SimulatedFerry.CreatePredictor(rider);
            ferry.Run(seconds: 1, () => predictor.Update(default));
            ferry.Hide(rider);
            ferry.Run(seconds: 3, () => predictor.Update(default));
            PlayerId player = rider.Self!.Value;
            Vector3 position = watcher.DrawnPosition(watcher.Find(player)!);
            That(rider.Entities.All(entity => entity.Kind != Deck.Kind), "no deck");
            That(Vector3.Distance(rider.DrawnPosition(rider.Find(player)!), position) < 0.5f, "the replicated position");
            That(Vector3.Distance(predictor.Position!.Value, position) < 1.5f, "the predicted position");
        }

        public static void A_spectator_draws_a_rider_until_the_rider_is_hidden_and_then_leaves()
        {
            using var ferry = new SimulatedFerry("deck", seed: 1);
            PlayerId rider = ferry.Join().Self!.Value;
            RoomClient spectator = ferry.Join(isSpectator: true);
            PlayerId self = spectator.Self!.Value;
            Same(new[] { rider }, spectator.Players);
            Equal((null, 0), (spectator.Find(self), SimulatedFerry.CreatePredictor(spectator).Update(default)));
            Vector3 place = DrawnDeck(spectator).ToLocal(spectator.DrawnPosition(spectator.Find(rider)!));
            That(Vector3.Distance(place, FirstSeat) < 0.05f, "the rider in its place");

            ferry.Hide(spectator, rider);
            ferry.Run(seconds: 1);
            Same(new[] { Deck.Kind }, spectator.Entities.Select(entity => entity.Kind));

            var left = new List<PlayerId>();
            spectator.PlayerLeft += left.Add;
            spectator.Leave();
            ferry.Run(seconds: 2);
            Same(new[] { self }, left);
            Equal(DisconnectReason.Left, spectator.Ending!.Value.Reason);
        }

        /// <summary>Returns how far from its place a rider is drawn in ten seconds, on its own screen and on another player's.</summary>
        private static (float Own, float Other) LargestErrors(string room, int seed, bool isWalking)
        {
            using var ferry = new SimulatedFerry(room, seed);
            RoomClient rider = ferry.Join();
            RoomClient watcher = ferry.Join();
            PlayerId player = rider.Self!.Value;
            Predictor<C_Act, NoState> predictor = SimulatedFerry.CreatePredictor(rider);
            var placeByTick = new Dictionary<Tick, Vector3>();
            var frames = new List<(int Inputs, Vector3 Own, Moment Time, Vector3 Other)>();
            int inputs = 0;
            float seconds = 0;
            long allocated = 0;
            void Frame()
            {
                seconds += SimulatedFerry.FrameSeconds;
                Vector3 walk = isWalking ? new Vector3(MathF.Cos(seconds), 0, MathF.Sin(seconds)) * Math.Min(seconds, 1) : default;
                long before = GC.GetAllocatedBytesForCurrentThread();
                inputs += predictor.Update(new C_Act { Walk = walk });
                Vector3 other = watcher.DrawnPosition(watcher.Find(player)!);
                allocated += GC.GetAllocatedBytesForCurrentThread() - before;
                frames.Add((inputs, DrawnDeck(rider).ToLocal(predictor.Position!.Value), watcher.RenderTime!.Value, DrawnDeck(watcher).ToLocal(other)));
                (Tick tick, Vector3 place) = ferry.Place(player);
                placeByTick[tick] = place;
            }
            ferry.Run(seconds: 2, Frame);
            frames.Clear();
            allocated = 0;
            ferry.PollBytes = 0;
            ferry.Run(seconds: 10, Frame);
            Equal((0L, 0L), (allocated, ferry.PollBytes));

            // The predicted player is drawn between its places after the last two inputs.
            ferry.Run(seconds: 1);
            List<Vector3> places = ferry.PlacesAfterInputs(player);
            Vector3 PlaceAt(Moment time) => Vector3.Lerp(placeByTick[time.Tick], placeByTick[time.Tick.Plus(1)], time.Fraction);
            return (
                frames.Max(frame => DistanceToSegment(frame.Own, places[frame.Inputs - 2], places[frame.Inputs - 1])),
                frames.Max(frame => Vector3.Distance(frame.Other, PlaceAt(frame.Time))));
        }

        private static float DistanceToSegment(Vector3 point, Vector3 from, Vector3 to)
        {
            float share = Vector3.Dot(point - from, to - from) / Math.Max(Vector3.DistanceSquared(from, to), 1e-12f);
            return Vector3.Distance(point, Vector3.Lerp(from, to, Math.Clamp(share, 0, 1)));
        }

        private static RigidTransform DrawnDeck(RoomClient client)
        {
            Entity deck = client.Entities.First(entity => entity.Kind == Deck.Kind || entity.Kind == Raft.Kind);
            Quaternion heading = deck.Kind == Deck.Kind ? client.Drawn(deck, Deck.Heading) : client.Drawn(deck, Raft.Heading).Rotation;
            return new RigidTransform(client.DrawnPosition(deck), heading);
        }
    }
}
