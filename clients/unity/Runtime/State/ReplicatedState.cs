#nullable enable
using System;
using System.Collections.Generic;
using Roomcast.Room;

namespace Roomcast.State
{
    /// <summary>The client's copy of the visible part of one room. State frames (snapshots) update it.</summary>
    internal sealed class ReplicatedState
    {
        private const int LongForm = 0xf0;
        private const int IsDeltaFlag = 1;
        private const int HasPreviousFlag = 2;
        private const int HasCurrentFlag = 4;

        private readonly Stack<Chunk> _idle = new();
        private readonly byte[] _frame = new byte[Limits.PayloadBytes];

        // Indexed by chunk id. The tick is kept after the copy is removed, so that a late frame cannot restore the
        // chunk. Dropped is the tick of the newest delta entry whose base was missing, unless a later entry was applied.
        private (Tick? Tick, Tick? Dropped, Chunk? Copy)[] _chunks = new (Tick?, Tick?, Chunk?)[64];
        private int _copyCount;

        public ReplicatedState(ReplicationLayout layout)
        {
            Layout = layout;
            Entities = new EntityTable(layout.MaxComponents);
        }

        private enum Outcome
        {
            Applied,
            Skipped,
            Dropped,
            Malformed,
        }

        public ReplicationLayout Layout { get; }

        public EntityTable Entities { get; }

        /// <summary>The messages about lists and maps that the game has not polled.</summary>
        public MessageQueue ItemUpdates { get; } = new();

        public TickProgress Progress { get; } = new();

        public RoomClock Clock { get; } = new();

        /// <summary>Returns true if a message of this tick need not wait any longer for the tick's state and edits.</summary>
        public bool HasReached(Tick tick) => Progress.HasReached(tick) && (!Layout.HasCollections || Progress.HasPassedFence(tick));

        /// <summary>
        /// Applies the entries of a state frame. If it returns false, the state is no longer valid. The packet must not be
        /// acked if it arrived too late for a delta entry that was dropped, because the server would conclude from the two
        /// acks that both entries were applied.
        /// </summary>
        public bool Apply(Tick tick, int flags, ushort? fence, ref ByteReader entries, out bool mayAck)
        {
            bool skipsSlots = false;
            bool hasDropped = false;
            mayAck = true;
            for (uint id = 0; entries.Remaining > 0; id++)
            {
                uint length = entries.Byte();
                if (length >= LongForm)
                {
                    length = (length - LongForm) << 8 | entries.Byte();
                    id = entries.Varint();
                }
                ReadOnlySpan<byte> entry = entries.Bytes(length);
                Outcome outcome = entries.Failed || id >= Limits.ChunkIds ? Outcome.Malformed : ApplyEntry((int)id, entry, tick);
                if (outcome == Outcome.Malformed)
                {
                    return false;
                }
                // The first two bits are set for a delta entry, and if entities have entered or left the chunk.
                skipsSlots |= outcome == Outcome.Skipped && (new ByteReader(entry).Byte() & 3) != 0;
                hasDropped |= outcome == Outcome.Dropped;
                mayAck &= !(_chunks[id].Dropped?.Since(tick) > 0);
            }
            Entities.FallBackToFarValues();
            Progress.Observe(tick);
            Entities.UpdateCompleteness(Progress, hasJustCompleted: !hasDropped && Progress.Add(tick, flags, fence, skipsSlots));
            Entities.Sweep(Progress, keep: Limits.UnreportedRemovals);
            return true;
        }

        /// <summary>Returns an empty chunk, or null if the limit on chunks has been reached.</summary>
        private Chunk? TakeChunk()
        {
            if (_idle.Count > 0)
            {
                return _idle.Pop();
            }
            return _copyCount++ < Limits.ChunkCopies ? new Chunk(Entities) : null;
        }

        private Outcome ApplyEntry(int id, ReadOnlySpan<byte> entry, Tick tick)
        {
            if (id >= _chunks.Length)
            {
                Array.Resize(ref _chunks, Math.Min(2 * id, Limits.ChunkIds));
            }
            ref var chunk = ref _chunks[id];
            if (chunk.Tick?.Since(tick) >= 0)
            {
                return Outcome.Skipped;
            }
            Outcome outcome = Outcome.Applied;
            if (entry.IsEmpty)
            {
                if (chunk.Copy != null)
                {
                    chunk.Copy.Clear(tick);
                    _idle.Push(chunk.Copy);
                }
                chunk.Copy = null;
            }
            else if ((new ByteReader(entry).Byte() & IsDeltaFlag) != 0)
            {
                outcome = ApplyDeltas(chunk.Copy, chunk.Tick is Tick held ? tick.Since(held) : int.MaxValue, entry, tick);
            }
            else
            {
                chunk.Copy ??= TakeChunk();
                BitReader reader = Read(entry);
                outcome = chunk.Copy != null && chunk.Copy.ApplyWindow(ref reader, tick, Layout) ? Outcome.Applied : Outcome.Malformed;
            }
            if (!(chunk.Dropped?.Since(tick) > 0))
            {
                chunk.Dropped = outcome == Outcome.Dropped ? tick : null;
            }
            if (outcome == Outcome.Applied)
            {
                chunk.Tick = tick;
            }
            return outcome;
        }

        private Outcome ApplyDeltas(Chunk? copy, int heldAge, ReadOnlySpan<byte> entry, Tick tick)
        {
            var reader = new ByteReader(entry);
            int flags = reader.Byte();
            int baseAge = flags >> 3 == 0 ? reader.UInt16() : flags >> 3;
            bool hasCurrent = (flags & HasCurrentFlag) != 0;
            ReadOnlySpan<byte> previous = (flags & HasPreviousFlag) == 0 ? default : hasCurrent ? reader.Bytes(reader.Varint()) : reader.Rest();
            ReadOnlySpan<byte> current = hasCurrent ? reader.Rest() : default;
            if (reader.Failed)
            {
                return Outcome.Malformed;
            }
            if (copy is not { HasSteps: true } || heldAge > baseAge)
            {
                return Outcome.Dropped;
            }
            bool isValid = (heldAge == 1 || ApplyDelta(copy, previous, tick.Plus(-1))) && ApplyDelta(copy, current, tick);
            return isValid ? Outcome.Applied : Outcome.Malformed;
        }

        private bool ApplyDelta(Chunk copy, ReadOnlySpan<byte> delta, Tick tick)
        {
            BitReader reader = Read(delta);
            return delta.IsEmpty || copy.ApplyDelta(ref reader, tick);
        }

        private BitReader Read(ReadOnlySpan<byte> bytes)
        {
            bytes.CopyTo(_frame);
            return new BitReader(_frame, 0, bytes.Length);
        }
    }
}
