#nullable enable
using System;

namespace Roomcast.State
{
    /// <summary>
    /// The client's copy of a chunk: up to 64 slots, each with one part of one entity. The next entry is decoded against
    /// these values, so only this chunk's own entries may write them.
    /// </summary>
    internal sealed class Chunk
    {
        private const int SlotCount = 64;
        private const int PositionComponents = 3;

        private readonly EntityRecord?[] _slots = new EntityRecord?[SlotCount];
        private readonly PlayerId[] _owners = new PlayerId[SlotCount];
        private readonly EntityTable _records;

        // For each component: its width in this chunk, and how many of its low bits the current entry carries.
        private readonly byte[] _bits = new byte[Kind.MaxComponents];
        private readonly byte[] _widths = new byte[Kind.MaxComponents];

        // How many low bits a far chunk leaves out of each axis of the position.
        private readonly byte[] _shifts = new byte[PositionComponents];

        // The values of each slot, and the last step of each value, which predicts its next step.
        private uint[] _values = Array.Empty<uint>();
        private uint[] _steps = Array.Empty<uint>();
        private PartFormat? _format;
        private int _components;
        private ulong _occupied;

        // The slots that changed in the last version, and those that last changed in the version before it.
        private ulong _changed;
        private ulong _paused;

        // The number of ticks between the samples of a far chunk. It is 0 for any other chunk.
        private int _farInterval;

        public Chunk(EntityTable records) => _records = records;

        /// <summary>True if the copy has the steps that a delta is decoded against.</summary>
        public bool HasSteps { get; private set; }

        /// <summary>
        /// Applies a window entry that is newer than all previous entries. If it returns false, the copy is no longer
        /// valid.
        /// </summary>
        public bool ApplyWindow(ref BitReader reader, Tick tick, ReplicationLayout layout)
        {
            reader.Bool();
            bool hasSlotChanges = reader.Bool();
            bool isFull = hasSlotChanges && reader.Bool();
            ulong added = hasSlotChanges ? ReadSlotChanges(ref reader, isFull, tick) : 0;
            if (isFull)
            {
                ReadContents(ref reader, layout);
            }
            if (_format == null)
            {
                return false;
            }
            Tick sampled = _farInterval > 0 ? tick.Plus(-(int)reader.Bits(5)) : tick;
            ReadAddedEntities(ref reader, added, tick);
            ulong changed = isFull ? 0 : ReadLowBits(ref reader, _occupied & ~added);
            HasSteps = reader.BitsLeft >= 8;
            if (HasSteps)
            {
                reader.Bits((int)(reader.BitsLeft % 8));
                _changed = reader.Subset(_occupied);
                _paused = reader.Subset(_occupied & ~_changed);
                Array.Clear(_steps, 0, _steps.Length);
                AddToSteps(ref reader, _occupied);
            }
            Publish(reader.Failed ? 0 : added | changed, sampled);
            return !reader.Failed;
        }

        /// <summary>
        /// Applies the delta of a tick to the version before it. If it returns false, the copy is no longer valid.
        /// </summary>
        public bool ApplyDelta(ref BitReader reader, Tick tick)
        {
            ulong added = reader.Bool() ? ReadSlotChanges(ref reader, isFull: false, tick) : 0;
            ReadAddedEntities(ref reader, added, tick);
            ulong changed = reader.Subset(_occupied & ~added);

            // A slot that has paused for one version is expected to make two steps at once.
            ulong doubled = changed & _paused;
            ScaleSteps(doubled, static (step, _) => step << 1);
            AddToSteps(ref reader, changed);
            ulong slots = changed;
            for (int row = 0; slots != 0; row += _components, slots >>= 1)
            {
                for (int component = 0; (slots & 1) != 0 && component < _components; component++)
                {
                    _values[row + component] = (_values[row + component] + _steps[row + component]) & Mask(_bits[component]);
                }
            }
            ScaleSteps(doubled, static (step, bits) => (uint)((int)(step << (32 - bits)) >> (32 - bits) >> 1));
            _paused = _changed & ~(added | changed);
            _changed = added | changed;
            Publish(reader.Failed ? 0 : added | changed, tick);
            return !reader.Failed;
        }

        /// <summary>Empties the copy, and keeps its memory for another chunk.</summary>
        public void Clear(Tick tick)
        {
            ReleaseSlots(ulong.MaxValue, tick);
            _format = null;
            HasSteps = false;
        }

        private static uint Mask(int bits) => (uint)((1ul << bits) - 1);

        /// <summary>Reads how many low bits of a component the entry carries. Zero means that it is unchanged.</summary>
        private static byte ReadWidth(ref BitReader reader, int componentBits)
        {
            if (!reader.Bool())
            {
                return 0;
            }
            bool isFullWidth = reader.Bool();
            return (byte)(isFullWidth ? componentBits : Math.Min(reader.Bits(5), componentBits));
        }

        /// <summary>Returns the value that is nearest to the held value and has the given low bits.</summary>
        private static uint Nearest(uint held, uint low, int width, int componentBits)
        {
            int step = (int)((low - held) << (32 - width)) >> (32 - width);
            return (held + (uint)step) & Mask(componentBits);
        }

        /// <summary>Releases the slots that became empty or got a new entity, and returns the latter.</summary>
        private ulong ReadSlotChanges(ref BitReader reader, bool isFull, Tick tick)
        {
            int span = (int)reader.Bits(7);
            ulong occupied = reader.Subset(span >= SlotCount ? ulong.MaxValue : (1ul << span) - 1);
            ulong added = isFull ? occupied : reader.Subset(occupied);
            if (span > SlotCount || (occupied & ~added & ~_occupied) != 0)
            {
                reader.Fail();
            }
            ReleaseSlots(added | ~occupied, tick);
            return added;
        }

        private void ReadContents(ref BitReader reader, ReplicationLayout layout)
        {
            _format = layout.Find(reader.Bits(8), reader.Bits(2));
            _farInterval = reader.Bool() ? (int)reader.Bits(4) + 1 : 0;
            _components = _format?.Bits.Length ?? 0;
            for (int axis = 0; axis < PositionComponents; axis++)
            {
                _shifts[axis] = (byte)(_farInterval > 0 ? reader.Bits(5) : 0);
            }
            for (int component = 0; component < _components; component++)
            {
                int shift = component < PositionComponents ? _shifts[component] : 0;
                int bits = _format!.Bits[component] - shift;
                _bits[component] = (byte)Math.Max(bits, 0);
                if ((shift > 0 && bits <= 0) || (_farInterval > 0 && _format.Index != 0))
                {
                    reader.Fail();
                }
            }
            if (_values.Length < SlotCount * _components)
            {
                _values = new uint[SlotCount * _components];
                _steps = new uint[SlotCount * _components];
            }
        }

        private void ReadAddedEntities(ref BitReader reader, ulong added, Tick tick)
        {
            for (int slot = 0; added != 0; slot++, added >>= 1)
            {
                if ((added & 1) == 0)
                {
                    continue;
                }
                NetworkEntityId id = reader.Entity();
                _owners[slot] = new PlayerId(reader.Varint());
                for (int component = 0; component < _components; component++)
                {
                    _values[slot * _components + component] = reader.Bits(_bits[component]);
                    _steps[slot * _components + component] = 0;
                }
                EntityPart? part = _format!.Part;
                _slots[slot] = reader.Failed || part == null ? null : _records.AddSlot(id, _owners[slot], part, _farInterval > 0, tick);
                if (reader.Failed || (part != null && _slots[slot] == null))
                {
                    reader.Fail();
                    return;
                }
                _occupied |= 1ul << slot;
            }
        }

        /// <summary>Reads which slots have changed and the low bits of their values, and returns those slots.</summary>
        private ulong ReadLowBits(ref BitReader reader, ulong kept)
        {
            ulong changed = reader.Subset(kept);
            for (int component = 0; component < _components; component++)
            {
                _widths[component] = ReadWidth(ref reader, _bits[component]);
            }
            ulong slots = changed;
            for (int row = 0; slots != 0; row += _components, slots >>= 1)
            {
                for (int component = 0; (slots & 1) != 0 && component < _components; component++)
                {
                    int width = _widths[component];
                    if (width != 0)
                    {
                        _values[row + component] = Nearest(_values[row + component], reader.Bits(width), width, _bits[component]);
                    }
                }
            }
            return changed;
        }

        /// <summary>Reads one column for each component, and adds its numbers to the steps of some slots.</summary>
        private void AddToSteps(ref BitReader reader, ulong changed)
        {
            for (int component = 0; component < _components; component++)
            {
                if (!reader.Bool())
                {
                    continue;
                }
                int bits = _bits[component];
                int parameter = (int)reader.Bits(Scale.BitLength((ulong)bits));
                ulong slots = changed;
                for (int at = component; slots != 0; at += _components, slots >>= 1)
                {
                    if ((slots & 1) != 0)
                    {
                        _steps[at] += RiceCodes.Unzigzag(parameter >= bits ? reader.Bits(bits) : reader.Code(parameter));
                    }
                }
            }
        }

        private void ScaleSteps(ulong slots, Func<uint, int, uint> scale)
        {
            for (int row = 0; slots != 0; row += _components, slots >>= 1)
            {
                for (int component = 0; (slots & 1) != 0 && component < _components; component++)
                {
                    _steps[row + component] = scale(_steps[row + component], _bits[component]);
                }
            }
        }

        /// <summary>Gives the values of some slots to their entities.</summary>
        private void Publish(ulong slots, Tick tick)
        {
            Span<uint> converted = stackalloc uint[Kind.MaxComponents];
            for (int slot = 0; slots != 0; slot++, slots >>= 1)
            {
                if ((slots & 1) == 0 || _slots[slot] is not EntityRecord record)
                {
                    continue;
                }
                Span<uint> values = _format!.Convert(_values.AsSpan(slot * _components, _components), converted);
                if (_farInterval == 0)
                {
                    _records.Write(record, _format.Part!, values, tick);
                }
                else
                {
                    record.Far!.Store(values, _shifts, _farInterval, _owners[slot], tick);
                    _records.UseFarValues(record);
                }
            }
        }

        private void ReleaseSlots(ulong slots, Tick tick)
        {
            for (int slot = 0; slot < SlotCount; slot++)
            {
                if (((slots & _occupied) >> slot & 1) != 0 && _slots[slot] is EntityRecord record)
                {
                    _records.RemoveSlot(record, _format!.Part!, _farInterval > 0, tick);
                    _slots[slot] = null;
                }
            }
            _occupied &= ~slots;
        }
    }
}
