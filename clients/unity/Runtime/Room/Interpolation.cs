#nullable enable
using System;
using System.Collections.Generic;

namespace Roomcast
{
    /// <summary>How a client draws between ticks. Give one to <see cref="RoomClient.Interpolation"/>.</summary>
    public sealed class Interpolation
    {
        private readonly Dictionary<Kind, ulong> _teleportLanes = new();

        /// <summary>The least delay, which is otherwise two ticks and the link's jitter.</summary>
        public TimeSpan MinDelay { get; set; }

        /// <summary>The greatest delay.</summary>
        public TimeSpan MaxDelay { get; set; } = TimeSpan.FromMilliseconds(500);

        /// <summary>How long an entity carries on when nothing comes, before it stops.</summary>
        public TimeSpan MaxExtrapolation { get; set; } = TimeSpan.FromMilliseconds(200);

        /// <summary>The speed above which a step is a teleport, and snaps.</summary>
        public float TeleportSpeed { get; set; } = 50;

        /// <summary>
        /// Lets the game say so: a step is a teleport, however short, if this field changes with it. A count of respawns
        /// will do. Everyone who sees the entity must see the field.
        /// </summary>
        public Interpolation TeleportOn<T>(Field<T> field)
        {
            _teleportLanes[field.Kind] = TeleportLanes(field.Kind) | (field.LaneMask & field.Kind.LaneMask(Audience.Everyone));
            return this;
        }

        internal ulong TeleportLanes(Kind kind) => _teleportLanes.TryGetValue(kind, out ulong lanes) ? lanes : 0;
    }
}
