#nullable enable
using System;

namespace Roomcast.State
{
    /// <summary>A ring buffer of one entity's recent values, for snapshot interpolation.</summary>
    internal sealed class InterpolationBuffer
    {
        private readonly Tick[] _ticks = new Tick[Limits.InterpolationSamples];
        private readonly int _stride;
        private int _newest;

        public InterpolationBuffer(int components)
        {
            _stride = components;
            Components = new uint[components * Limits.InterpolationSamples];
        }

        public uint[] Components { get; }

        public int Count { get; private set; }

        /// <summary>Returns the tick of a sample. The newest sample has age 0.</summary>
        public Tick TickOf(int age) => _ticks[IndexOf(age)];

        /// <summary>Returns the index at which a sample starts in <see cref="Components"/>.</summary>
        public int OffsetOf(int age) => IndexOf(age) * _stride;

        /// <summary>Returns the age of the newest sample at or before a tick, or else that of the oldest sample.</summary>
        public int AgeAt(Tick tick)
        {
            int age = 0;
            while (age < Count - 1 && TickOf(age).Since(tick) > 0)
            {
                age++;
            }
            return age;
        }

        /// <summary>
        /// Returns whether a far entity whose newest sample has this age has stopped. One that stops gets a second sample
        /// with the same values, but a repair can merge the two. So it also counts as stopped when a lost sample would
        /// have been repaired.
        /// </summary>
        public static bool IsFarSampleOverdue(int ageTicks, int farInterval, double roundTripTicks) =>
            ageTicks > 2 * farInterval + roundTripTicks + 2;

        public void Clear() => Count = 0;

        /// <summary>
        /// Adds a sample, which replaces the newest one unless it is later. The far interval is 0 unless the sample is from
        /// a far chunk.
        /// </summary>
        public void Add(Tick tick, uint[] components, Tick? fullyReceived, int farInterval = 0, double roundTripTicks = 0)
        {
            tick = Count > 0 && TickOf(0).Since(tick) > 0 ? TickOf(0) : tick;
            int interval = Math.Max(farInterval, 1);
            if (Count > 0 && tick.Since(TickOf(0)) > interval && WasStill(tick, fullyReceived, farInterval, roundTripTicks))
            {
                // Repeat the last sample one interval before this one, so that the movement starts there.
                Push(tick.Plus(-interval));
                Array.Copy(Components, OffsetOf(1), Components, OffsetOf(0), _stride);
            }
            if (Count == 0 || tick != TickOf(0))
            {
                Push(tick);
            }
            Array.Copy(components, 0, Components, OffsetOf(0), _stride);
        }

        /// <summary>
        /// Returns true if any of these components differs between a sample and the next newer sample.
        /// </summary>
        public bool ChangesAfter(int age, ulong componentMask)
        {
            for (int from = OffsetOf(age), to = OffsetOf(age - 1); componentMask != 0; componentMask >>= 1, from++, to++)
            {
                if ((componentMask & 1) != 0 && Components[from] != Components[to])
                {
                    return true;
                }
            }
            return false;
        }

        // An entity did not change in a tick that arrived in full without an update for it.
        private bool WasStill(Tick next, Tick? fullyReceived, int farInterval, double roundTripTicks) => farInterval == 0
            ? fullyReceived?.Since(TickOf(0)) > 0
            : Count == 1 || IsFarSampleOverdue(next.Since(TickOf(0)), farInterval, roundTripTicks)
                || Components.AsSpan(OffsetOf(0), _stride).SequenceEqual(Components.AsSpan(OffsetOf(1), _stride));

        private int IndexOf(int age) => (_newest + Limits.InterpolationSamples - age) % Limits.InterpolationSamples;

        private void Push(Tick tick)
        {
            _newest = (_newest + 1) % Limits.InterpolationSamples;
            Count = Math.Min(Count + 1, Limits.InterpolationSamples);
            _ticks[_newest] = tick;
        }
    }
}
