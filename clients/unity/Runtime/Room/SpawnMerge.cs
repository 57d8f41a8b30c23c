#nullable enable
using System;
using System.Numerics;

namespace Roomcast.Room
{
    /// <summary>
    /// The offset with which an entity is drawn after it has merged with its predicted spawn. The entity is about one
    /// round trip and one interpolation delay behind the prediction. That lead shrinks by a share of each step that the
    /// entity makes. So the projectile slows down until the entity has caught up, and does not move backwards.
    /// </summary>
    internal struct SpawnMerge
    {
        // The share of an entity's step by which its lead shrinks.
        private const float CatchUpShare = 0.5f;

        // The time in which the error of a prediction decays to about a third.
        private const float SmoothingSeconds = 0.1f;

        // An entity that stands still for this long will not catch up, so its lead is treated as an error.
        private const float StoppedSeconds = 0.5f;
        private const float NegligibleDistance = 1e-3f;

        // Where the entity was in the last frame, without the offset.
        private Vector3 _position;

        // The part of the offset that is ahead of the entity in the predicted direction, and the rest.
        private Vector3 _lead;
        private Vector3 _error;
        private float _stillSeconds;

        public SpawnMerge(NetworkEntityId entity, Vector3 position, LinearMotion predicted)
        {
            Vector3 offset = predicted.Position - position;
            float ahead = Vector3.Dot(offset, predicted.Velocity);
            Entity = entity;
            _position = position;
            _lead = ahead > 0 ? predicted.Velocity * (ahead / predicted.Velocity.LengthSquared()) : Vector3.Zero;
            _error = offset - _lead;
            _stillSeconds = 0;
        }

        public NetworkEntityId Entity { get; }

        public readonly Vector3 Offset => _lead + _error;

        /// <summary>Shrinks the offset, and returns true if any of it is left.</summary>
        public bool Advance(Vector3 position, float seconds)
        {
            float step = Vector3.Distance(_position, position);
            float lead = _lead.Length();
            _position = position;
            _lead *= lead > CatchUpShare * step ? 1 - CatchUpShare * step / lead : 0;
            _stillSeconds = step > 0 ? 0 : _stillSeconds + seconds;
            if (_stillSeconds > StoppedSeconds)
            {
                _error += _lead;
                _lead = Vector3.Zero;
            }
            _error *= MathF.Exp(-seconds / SmoothingSeconds);
            return _lead.Length() + _error.Length() > NegligibleDistance;
        }
    }
}
