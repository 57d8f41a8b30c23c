#nullable enable
namespace Roomcast.State
{
    /// <summary>Which ticks have come, and which of them whole. A tick's state may take several datagrams.</summary>
    internal sealed class TickProgress
    {
        private const int PieceMask = 0x3f, Last = 0x40, Withheld = 0x80;

        // Half a second of reordering.
        private readonly (Tick Tick, ulong Seen, ulong Whole)[] _gathering = new (Tick, ulong, ulong)[16];

        // The newest tick that came whole before anything of a later one.
        private Tick? _exact;

        /// <summary>The newest tick of which anything has come.</summary>
        public Tick? Newest { get; private set; }

        /// <summary>The newest tick that came whole: the client then knew of exactly the entities in its sight.</summary>
        public Tick? Settled { get; private set; }

        /// <summary>The ticks to wait for a whole one.</summary>
        public int PatienceTicks { get; set; } = 30;

        public static bool IsLast(int flags) => (flags & Last) != 0;

        public bool HasReached(Tick tick) => Settled?.Since(tick) >= 0 || Newest?.Since(tick) >= PatienceTicks;

        /// <summary>
        /// Whether an entity that has had no seat since <paramref name="tick"/> is gone. A tick that was overtaken
        /// proves nothing: the later frame may have skipped the entity's short stay in a chunk.
        /// </summary>
        public bool ProvesGone(Tick tick) => _exact?.Since(tick) >= 0 || Newest?.Since(tick) >= PatienceTicks;

        public void Add(Tick tick, int flags)
        {
            Newest = Newest?.Since(tick) > 0 ? Newest : tick;
            ref var pieces = ref _gathering[tick.Number % _gathering.Length];
            pieces = pieces.Tick == tick ? pieces : (tick, 0, 0);
            pieces.Seen |= 1ul << (flags & PieceMask);
            if ((flags & (Last | Withheld)) == Last)
            {
                pieces.Whole = ulong.MaxValue >> (63 - (flags & PieceMask));
            }
            if (pieces.Seen == pieces.Whole && !(Settled?.Since(tick) > 0))
            {
                Settled = tick;
                _exact = Newest == tick ? tick : _exact;
            }
        }
    }
}
