#nullable enable
// Predicted spawns: the client draws its own projectile at once, and merges it with the server's entity later.

using System;
using System.Collections.Generic;
using System.Numerics;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        // How long a prediction waits for its entity, in addition to two round trips and the interpolation delay. The
        // second round trip allows for one retransmission, and this margin for the room's input buffer.
        private const double WithdrawalMarginSeconds = 0.2;

        // The oldest is first.
        private readonly List<PredictedSpawn> _predictedSpawns = new();
        private readonly List<SpawnMerge> _merges = new();
        private readonly Subscribers<ushort, Entity> _spawnMerged = new();
        private readonly Subscribers<ushort> _spawnWithdrawn = new();
        private ushort _lastKey;
        private long _frameUs;

        /// <summary>
        /// Raised when the entity of a predicted spawn has arrived, just before its <see cref="RoomView.EntityAppeared"/>.
        /// The first argument is the prediction key. Keep the object that you drew for the prediction, and draw it at
        /// the entity's <see cref="DrawnPosition(Entity)"/>, which continues from the prediction.
        /// </summary>
        public event Action<ushort, Entity>? SpawnMerged { add => _spawnMerged.Add(value); remove => _spawnMerged.Remove(value); }

        /// <summary>
        /// Raised when no entity has arrived for a predicted spawn, or when the client leaves the room first. The
        /// argument is the prediction key. Stop drawing that prediction.
        /// </summary>
        public event Action<ushort>? SpawnWithdrawn { add => _spawnWithdrawn.Add(value); remove => _spawnWithdrawn.Remove(value); }

        /// <summary>
        /// Predicts that the room will spawn an entity for this player, and returns the prediction key, which is never 0.
        /// Returns null if the client is not in a room, or has <see cref="Limits.PredictedSpawns"/> open predictions.
        /// </summary>
        /// <remarks>
        /// Send the key to the room in an input or a message. The room must make this player the entity's owner, and
        /// copy the key into <paramref name="keyField"/>. Until <see cref="SpawnMerged"/> or <see cref="SpawnWithdrawn"/>
        /// is raised, draw the entity at <see cref="PredictedSpawnPosition"/>, which follows <paramref name="motion"/>.
        /// </remarks>
        public ushort? PredictSpawn(Field<ushort> keyField, LinearMotion motion)
        {
            if (Self == null || _predictedSpawns.Count == Limits.PredictedSpawns)
            {
                return null;
            }
            _lastKey = (ushort)(_lastKey % ushort.MaxValue + 1);
            _predictedSpawns.Add(new PredictedSpawn { KeyField = keyField, Key = _lastKey, Motion = motion, StartUs = _frameUs });
            return _lastKey;
        }

        /// <summary>
        /// Returns the position at which to draw a predicted spawn in this frame, or null if it has been merged or
        /// withdrawn.
        /// </summary>
        public Vector3? PredictedSpawnPosition(ushort key)
        {
            foreach (PredictedSpawn spawn in _predictedSpawns)
            {
                if (spawn.Key == key)
                {
                    return spawn.MotionAt(_frameUs).Position;
                }
            }
            return null;
        }

        private protected override void OnAppearing(Entity entity)
        {
            for (int i = 0; i < _predictedSpawns.Count && entity.Owner == Self; i++)
            {
                PredictedSpawn spawn = _predictedSpawns[i];
                if (entity.Has(spawn.KeyField) && entity.Get(spawn.KeyField) == spawn.Key)
                {
                    _predictedSpawns.RemoveAt(i);
                    _merges.Add(new SpawnMerge(entity.Id, DrawnPosition(entity, Limits.ParentDepth), spawn.MotionAt(_frameUs)));
                    Events.Raise(_spawnMerged, spawn.Key, entity);
                    return;
                }
            }
        }

        private protected override void OnLeavingRoom()
        {
            _merges.Clear();
            WithdrawSpawnsBefore(long.MaxValue);
        }

        private Vector3 MergeOffset(Entity entity)
        {
            foreach (SpawnMerge merge in _merges)
            {
                if (merge.Entity == entity.Id)
                {
                    return merge.Offset;
                }
            }
            return Vector3.Zero;
        }

        /// <summary>Advances the predictions and the merges to the render time of a new frame.</summary>
        private void AdvancePredictedSpawns(long nowUs)
        {
            float seconds = (float)Math.Max(nowUs - _frameUs, 0) / Durations.SecondUs;
            _frameUs = nowUs;
            for (int i = _merges.Count - 1; i >= 0; i--)
            {
                SpawnMerge merge = _merges[i];
                if (Find(merge.Entity) is Entity entity && merge.Advance(DrawnPosition(entity, Limits.ParentDepth), seconds))
                {
                    _merges[i] = merge;
                }
                else
                {
                    _merges.RemoveAt(i);
                }
            }
        }

        private void WithdrawOverdueSpawns()
        {
            if (_predictedSpawns.Count > 0)
            {
                double seconds = 2 * Stats.RoundTrip.TotalSeconds + InterpolationDelay.TotalSeconds + WithdrawalMarginSeconds;
                WithdrawSpawnsBefore(_frameUs - (long)(seconds * Durations.SecondUs));
            }
        }

        private void WithdrawSpawnsBefore(long limitUs)
        {
            while (_predictedSpawns.Count > 0 && _predictedSpawns[0].StartUs < limitUs)
            {
                ushort key = _predictedSpawns[0].Key;
                _predictedSpawns.RemoveAt(0);
                Events.Raise(_spawnWithdrawn, key);
            }
        }

        private struct PredictedSpawn
        {
            public Field<ushort> KeyField;
            public ushort Key;
            public LinearMotion Motion;
            public long StartUs;

            public readonly LinearMotion MotionAt(long nowUs) =>
                new(Motion.Position + Motion.Velocity * ((float)(nowUs - StartUs) / Durations.SecondUs), Motion.Velocity);
        }
    }
}
