#nullable enable
namespace Roomcast.State
{
    /// <summary>
    /// Tracks which ticks have arrived, and which have arrived in full. The snapshot of one tick may be split into
    /// pieces, in several datagrams.
    /// </summary>
    internal sealed class TickProgress
    {
        private const int PieceMask = 0x3f;
        private const int LastFlag = 0x40;
        private const int WithheldFlag = 0x80;

        // Enough entries for about half a second of packet reordering.
        private readonly (Tick Tick, ulong Received, ulong Expected, bool SkipsSlots)[] _pieces = new (Tick, ulong, ulong, bool)[16];

        // The newest tick that arrived in full before any piece of a later tick, and whose fence has been passed.
        private Tick? _newestConfirmed;

        // Ticks that arrived in the same way, but whose fences still wait for the ordered channel. The oldest is kept
        // so that ticks still pass when the channel never fully catches up. The newest is kept so that all ticks pass
        // when it does.
        private (Tick Tick, ushort Fence)? _oldestFenced;
        private (Tick Tick, ushort Fence)? _newestFenced;

        /// <summary>The newest tick of which any piece has arrived.</summary>
        public Tick? Newest { get; private set; }

        /// <summary>
        /// The newest tick that arrived in full. At that point the client knew exactly which entities were visible to
        /// it.
        /// </summary>
        public Tick? FullyReceived { get; private set; }

        /// <summary>
        /// The newest tick that arrived in full and skipped no slot changes. The client has received every part of
        /// every entity that was visible in it.
        /// </summary>
        public Tick? Complete { get; private set; }

        /// <summary>How many ticks to wait for a tick that arrives in full.</summary>
        public int TimeoutTicks { get; set; } = 30;

        public double RoundTripTicks { get; set; }

        public Timeline Timeline { get; } = new();

        public static bool IsLast(int flags) => (flags & LastFlag) != 0;

        public bool HasReached(Tick tick) => (Complete?.Since(tick) >= 0 || HasTimedOut(tick)) && Timeline.Includes(tick);

        /// <summary>Returns true if the ordered messages that were sent up to a tick have arrived, or have timed out.</summary>
        public bool HasPassedFence(Tick tick) => _newestConfirmed?.Since(tick) >= 0 || HasTimedOut(tick);

        public bool HasTimedOut(Tick tick) => Newest?.Since(tick) >= TimeoutTicks;

        /// <summary>
        /// Returns true if an entity that has had no chunk slot since <paramref name="tick"/> is certainly gone. A tick
        /// that arrived after a later one is no proof, because the later frame may have skipped a short period in which
        /// the entity was in a chunk. A tick whose ordered messages are still in flight is no proof either, because
        /// those messages may refer to the entity. If events are delayed, the removal also waits until it is drawn.
        /// </summary>
        public bool ConfirmsRemoval(Tick tick) => HasPassedFence(tick) && Timeline.Includes(tick);

        /// <summary>Records that a piece of a tick has arrived, even if some of its entries could not be applied.</summary>
        public void Observe(Tick tick)
        {
            Newest = Newest?.Since(tick) > 0 ? Newest : tick;
            Timeline.LimitDelay(Newest.Value);
        }

        /// <summary>
        /// Records an observed piece of a snapshot. A piece skips slot changes if it adds or removes entities in a chunk for
        /// which a later frame has already arrived.
        /// </summary>
        /// <returns>True if this piece has made its tick the newest complete tick.</returns>
        public bool Add(Tick tick, int flags, ushort? fence, bool skipsSlots)
        {
            ref var pieces = ref _pieces[tick.Number % _pieces.Length];
            if (pieces.Tick != tick)
            {
                pieces = (tick, 0, 0, false);
            }
            pieces.SkipsSlots |= skipsSlots;
            pieces.Received |= 1ul << (flags & PieceMask);
            if ((flags & (LastFlag | WithheldFlag)) == LastFlag)
            {
                pieces.Expected = ulong.MaxValue >> (63 - (flags & PieceMask));
            }
            if (pieces.Received == pieces.Expected && !(FullyReceived?.Since(tick) > 0))
            {
                FullyReceived = tick;
                if (Newest == tick && fence is ushort number)
                {
                    _newestFenced = (tick, number);
                    _oldestFenced ??= _newestFenced;
                }
                else if (Newest == tick)
                {
                    _newestConfirmed = tick;
                    _oldestFenced = null;
                    _newestFenced = null;
                }
            }
            if (pieces.Received != pieces.Expected || pieces.SkipsSlots || Complete?.Since(tick) >= 0)
            {
                return false;
            }
            Complete = tick;
            Timeline.AddComplete(tick);
            return true;
        }

        /// <summary>
        /// Records that the ordered channel has consumed all segments before <paramref name="next"/>.
        /// </summary>
        public void PassFences(ushort next)
        {
            if (_newestFenced is var (newest, last) && (short)(next - last) >= 0)
            {
                _newestConfirmed = newest;
                _oldestFenced = null;
                _newestFenced = null;
            }
            else if (_oldestFenced is var (oldest, first) && (short)(next - first) >= 0)
            {
                _newestConfirmed = oldest;
                _oldestFenced = _newestFenced;
            }
        }
    }
}
