#nullable enable
using System;
using System.Collections.Generic;

namespace Roomcast
{
    /// <summary>
    /// Settings for snapshot interpolation, which draws entities smoothly between ticks. Assign an instance to
    /// <see cref="RoomClient.Interpolation"/>.
    /// </summary>
    public sealed class Interpolation
    {
        private readonly Dictionary<Kind, ulong> _teleportComponents = new();

        /// <summary>
        /// The minimum interpolation delay. Within the limits, the delay is two ticks plus the connection's jitter.
        /// </summary>
        public TimeSpan MinDelay { get; set; }

        /// <summary>The maximum interpolation delay.</summary>
        public TimeSpan MaxDelay { get; set; } = TimeSpan.FromMilliseconds(500);

        /// <summary>
        /// Delays entities, effects and ordered messages to the render time, so that they match what is drawn. An entity
        /// then appears, changes and is gone in the frame that draws that tick, and its fields have their values as of
        /// that tick. The local player is not delayed. Neither are owners, or fields that only a team or an owner sees.
        /// </summary>
        public bool DelayEvents { get; set; }

        /// <summary>
        /// How long an entity is extrapolated when no snapshots arrive. After this time the entity stops.
        /// </summary>
        public TimeSpan MaxExtrapolation { get; set; } = TimeSpan.FromMilliseconds(200);

        /// <summary>
        /// The speed above which a movement counts as a teleport. A teleport snaps to the new position, without
        /// interpolation.
        /// </summary>
        public float TeleportSpeed { get; set; } = 50;

        /// <summary>
        /// Treats a movement as a teleport, however short it is, when this field changes in the same update. A respawn
        /// counter is a good choice. The field must be visible to every player who sees the entity.
        /// </summary>
        public Interpolation TeleportOn<T>(Field<T> field)
        {
            _teleportComponents[field.Kind] =
                TeleportComponents(field.Kind) | (field.ComponentMask & field.Kind.ComponentMask(Audience.Everyone));
            return this;
        }

        internal ulong TeleportComponents(Kind kind) => _teleportComponents.TryGetValue(kind, out ulong components) ? components : 0;
    }
}
