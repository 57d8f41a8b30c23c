#nullable enable
namespace Roomcast.State
{
    /// <summary>
    /// Decides how much of the state the game may see while events are delayed to the render time. No event is queued,
    /// because the interpolation buffers already hold each entity's recent values.
    /// </summary>
    internal sealed class Timeline
    {
        /// <summary>
        /// The longest interpolation delay. It leaves the interpolation buffer a margin for ticks that arrive early.
        /// </summary>
        public const int MaxDelayTicks = Limits.InterpolationSamples - 4;

        /// <summary>
        /// The most consecutive lost ticks that are made up for at the start and at the end of an entity's life.
        /// </summary>
        public const int MaxGapTicks = 4;

        private Tick? _newestComplete;

        // Bit n is set if the tick n ticks before the newest complete tick is complete too.
        private ulong _completeTicks;
        private bool _hasEnded;

        /// <summary>The newest tick that the game may see. While it is null, nothing is delayed.</summary>
        public Tick? Horizon { get; private set; }

        /// <summary>
        /// Returns the tick in which an entity appears. A motion carries its own start tick, so a projectile starts at
        /// its origin even if its first snapshots were lost.
        /// </summary>
        public static Tick FirstTick(Kind kind, InterpolationBuffer history)
        {
            Tick first = history.TickOf(history.Count - 1);
            if (kind.Fields[0].Type is not FieldType<LinearMotion> motion)
            {
                return first;
            }
            var start = new Tick(history.Components[history.OffsetOf(history.Count - 1) + motion.Components.Length - 1]);
            return first.Since(start) is >= 0 and <= MaxGapTicks ? start : first;
        }

        /// <summary>
        /// Moves the horizon forward to the render time, or removes it if that is null. The horizon starts at the newest
        /// tick, because the game has already seen that.
        /// </summary>
        public void Advance(Tick? renderTick, Tick? newest)
        {
            if (renderTick == null || _hasEnded)
            {
                Horizon = null;
            }
            else if (Horizon is not Tick horizon)
            {
                Horizon = newest;
            }
            else if (renderTick.Value.Since(horizon) > 0)
            {
                Horizon = renderTick;
            }
        }

        /// <summary>Keeps the horizon within the interpolation buffers, even if the game does not poll.</summary>
        public void LimitDelay(Tick newest)
        {
            if (Horizon != null)
            {
                Advance(newest.Plus(-MaxDelayTicks), newest);
            }
        }

        /// <summary>Stops delaying events, because the client is leaving the room and its state is about to be discarded.</summary>
        public void End()
        {
            _hasEnded = true;
            Horizon = null;
        }

        /// <summary>Records a complete tick that is later than all the others.</summary>
        public void AddComplete(Tick tick)
        {
            int step = _newestComplete is Tick previous ? tick.Since(previous) : 0;
            _completeTicks = (step < 64 ? _completeTicks << step : 0) | 1;
            _newestComplete = tick;
        }

        /// <summary>Returns the first complete tick at or after a tick. If that is not known, returns the tick itself.</summary>
        public Tick FirstCompleteFrom(Tick tick)
        {
            for (int age = _newestComplete?.Since(tick) ?? 0; age is > 0 and < 64 && (_completeTicks >> age & 1) == 0; age--)
            {
                tick = tick.Plus(1);
            }
            return tick;
        }

        /// <summary>
        /// Returns true if the game may see all of a tick's state. If the tick was lost, its changes arrived with a later
        /// tick.
        /// </summary>
        public bool Includes(Tick tick) => Horizon is not Tick horizon || horizon.Since(FirstCompleteFrom(tick)) >= 0;
    }
}
