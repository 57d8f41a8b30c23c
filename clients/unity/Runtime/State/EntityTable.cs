#nullable enable
using System;
using System.Collections.Generic;

namespace Roomcast.State
{
    /// <summary>
    /// The entities that the client knows, and their changes that have not yet been reported to the game. A change sets
    /// a dirty flag on a record, and is not queued separately. So memory use does not grow when the game does not poll.
    /// </summary>
    /// <remarks>
    /// An entity that moves to another sector leaves one chunk and enters another, and either frame may be lost without
    /// the other. So a part that has lost its last chunk slot is kept (it lingers) until the client has received all of
    /// that tick, or all of a later one.
    /// </remarks>
    internal sealed class EntityTable
    {
        private const int InitialCapacity = 1024;

        private readonly Dictionary<NetworkEntityId, EntityRecord> _byId = new(InitialCapacity);
        private readonly Stack<EntityRecord> _idle = new(InitialCapacity);
        private readonly Queue<EntityRecord> _dirty = new(InitialCapacity);
        private readonly Queue<(EntityRecord, EntityPart)> _lingering = new(InitialCapacity);
        private readonly Queue<Entity> _removed = new(InitialCapacity);
        private readonly Queue<EntityRecord> _awaitingParts = new(InitialCapacity);

        // The records with a far slot that have lost a near slot in the current frame.
        private readonly Stack<EntityRecord> _leftNear = new(InitialCapacity);
        private readonly int _componentCount;

        // The records that have samples beyond the timeline's horizon, and that horizon.
        private readonly Queue<EntityRecord> _held = new();
        private Tick? _heldAt;

        // Null unless interpolation is on.
        private TickProgress? _historyProgress;

        public EntityTable(int componentCount) => _componentCount = componentCount;

        public int Count => _byId.Count;

        public EntityRecord? Find(NetworkEntityId id) => _byId.TryGetValue(id, out EntityRecord record) ? record : null;

        /// <summary>Queues an entity again if its appearance, or its new owner, may have waited for a list or a map.</summary>
        public void OnCollectionArrived(NetworkEntityId id)
        {
            if (Find(id) is EntityRecord record && (record.GameEntity == null || (record.GameEntity.Owner ?? default) != record.Owner))
            {
                MarkDirty(record);
            }
        }

        /// <summary>
        /// Starts an interpolation buffer for every visible entity. If the argument is null, stops the buffering.
        /// </summary>
        public void SetHistoryEnabled(TickProgress? progress)
        {
            if (progress == _historyProgress)
            {
                return;
            }
            _historyProgress = progress;
            foreach (EntityRecord record in _byId.Values)
            {
                record.History?.Clear();
                RecordSample(record);
            }
        }

        /// <summary>
        /// Records that a part has taken a chunk slot. Returns null if the server's data is inconsistent, or if there
        /// are too many entities.
        /// </summary>
        public EntityRecord? AddSlot(NetworkEntityId id, PlayerId owner, EntityPart part, bool isFar, Tick tick)
        {
            if (!_byId.TryGetValue(id, out EntityRecord? record) && _byId.Count < Limits.EntityRecords)
            {
                record = _idle.Count > 0 ? _idle.Pop() : new EntityRecord(_componentCount);
                record.Id = id;
                record.Layout = part.Layout;
                record.Owner = default;
                record.ChangedMask = 0;
                record.FarInterval = 0;
                _byId.Add(id, record);
            }
            if (record?.Kind != part.Kind)
            {
                return null;
            }
            if (part.Index == 0)
            {
                TrackVisibility(record, tick);
            }
            record.Parts[part.Index].SlotCount++;
            if (isFar)
            {
                record.Far ??= new FarSlot(_componentCount);
                record.Far.Part = part;
                record.Far.SlotCount++;
            }
            else if (part.Index == 0)
            {
                if (record.FarInterval > 0 && record.Parts[0].Tick != null)
                {
                    // The exact values replace the coarse ones even if they are older, because they may never change again.
                    record.Parts[0].Tick = tick;
                }
                record.FarInterval = 0;
                if (!(record.Parts[0].Tick?.Since(tick) > 0))
                {
                    SetOwner(record, owner);
                }
            }
            return record;
        }

        public void RemoveSlot(EntityRecord record, EntityPart part, bool isFar, Tick tick)
        {
            if (isFar && --record.Far!.SlotCount == 0)
            {
                record.Far.Tick = null;
            }
            else if (!isFar && part.Index == 0 && record.Far?.SlotCount > 0)
            {
                _leftNear.Push(record);
            }
            ref PartState partState = ref record.Parts[part.Index];
            if (partState.SlotReleasedAt is not Tick released || released.Since(tick) <= 0)
            {
                partState.SlotReleasedAt = tick;
            }
            if (--partState.SlotCount == 0 && !partState.IsLingering)
            {
                partState.IsLingering = true;
                _lingering.Enqueue((record, part));
            }
        }

        /// <summary>
        /// Sets a part's values for a tick, unless another chunk has already set newer values. Every replicated value
        /// on the client passes through this method.
        /// </summary>
        public void Write(EntityRecord record, EntityPart part, Span<uint> values, Tick tick)
        {
            ref PartState partState = ref record.Parts[part.Index];
            if (partState.Tick is Tick held && held.Since(tick) > 0)
            {
                return;
            }
            partState.Tick = tick;
            ulong changed = part.ComponentMask & ~record.PresentMask;
            int at = 0;
            foreach (int component in part.Components)
            {
                changed |= record.Components[component] == values[at] ? 0 : 1ul << component;
                record.Components[component] = values[at++];
            }
            if (part.Index == 0)
            {
                RecordSample(record);
            }
            if (changed != 0)
            {
                record.PresentMask |= changed;
                record.ChangedMask |= changed;
                MarkDirty(record);
            }
        }

        /// <summary>Gives an entity the values of its far slot, if it has no near slot and they are newer.</summary>
        public void UseFarValues(EntityRecord record)
        {
            FarSlot far = record.Far!;
            if (far.Tick is not Tick tick || far.SlotCount != record.Parts[0].SlotCount)
            {
                return;
            }

            // Exact values of the same tick are better.
            if (record.Parts[0].Tick is not Tick held || tick.Since(held) >= (record.FarInterval == 0 ? 1 : 0))
            {
                record.FarInterval = far.Interval;
                Write(record, far.Part, far.Values, tick);
                SetOwner(record, far.Owner);
            }
        }

        /// <summary>
        /// Gives their far values to the entities that have lost their last near slot. Call it after a whole frame, because
        /// an entity that changes sector usually gets its next slot in the same frame.
        /// </summary>
        public void FallBackToFarValues()
        {
            while (_leftNear.TryPop(out EntityRecord record))
            {
                UseFarValues(record);
            }
        }

        /// <summary>
        /// Finds the new entities that do not need to wait for more parts. Call it after each state frame.
        /// </summary>
        public void UpdateCompleteness(TickProgress progress, bool hasJustCompleted)
        {
            for (int left = _awaitingParts.Count; left > 0; left--)
            {
                EntityRecord record = _awaitingParts.Dequeue();
                bool isVisible = record.Parts[0].Tick != null;
                record.Completeness = isVisible ? record.Visibility.GetCompleteness(record.Parts[0], progress, hasJustCompleted) : Completeness.Confirmed;
                if (record.Completeness == Completeness.Unknown)
                {
                    _awaitingParts.Enqueue(record);
                }
                else if (isVisible && record.GameEntity == null)
                {
                    MarkDirty(record);
                }
            }
        }

        /// <summary>Makes <see cref="TakeChanged"/> return a record again when the horizon has moved.</summary>
        public void Hold(EntityRecord record)
        {
            if (!record.IsHeld)
            {
                record.IsHeld = true;
                _held.Enqueue(record);
            }
        }

        /// <summary>Queues the held records again, if the timeline's horizon has moved.</summary>
        public void ReleaseHeld(Tick? horizon)
        {
            while (horizon != _heldAt && _held.TryDequeue(out EntityRecord record))
            {
                record.IsHeld = false;
                MarkDirty(record);
            }
            _heldAt = horizon;
        }

        /// <summary>Returns the next visible entity that has appeared or changed, or null.</summary>
        public EntityRecord? TakeChanged()
        {
            while (_dirty.TryDequeue(out EntityRecord record))
            {
                record.IsDirty = false;
                if (record.Parts[0].Tick != null)
                {
                    return record;
                }
            }
            return null;
        }

        /// <summary>
        /// Returns the next entity that was reported to the game and that <see cref="Sweep"/> has removed, or null.
        /// </summary>
        public Entity? TakeRemoved() => _removed.TryDequeue(out Entity entity) ? entity : null;

        /// <summary>
        /// Removes the lingering parts that are known to be gone, until only <paramref name="keep"/> remain.
        /// </summary>
        public void Sweep(TickProgress progress, int keep)
        {
            while (_lingering.Count > keep)
            {
                (EntityRecord record, EntityPart part) = _lingering.Peek();
                ref PartState partState = ref record.Parts[part.Index];
                if (partState.SlotCount == 0 && !progress.ConfirmsRemoval(partState.SlotReleasedAt!.Value))
                {
                    return;
                }
                _lingering.Dequeue();
                partState.IsLingering = false;
                if (partState.SlotCount == 0)
                {
                    RemovePart(record, part);
                }
            }
        }

        private void SetOwner(EntityRecord record, PlayerId owner)
        {
            if (record.Owner != owner)
            {
                record.Owner = owner;
                MarkDirty(record);
            }
        }

        private void TrackVisibility(EntityRecord record, Tick tick)
        {
            if (record.Parts[0].Tick != null)
            {
                record.Visibility.Extend(tick, record.Parts[0]);
                return;
            }
            if (record.Completeness != Completeness.Unknown)
            {
                _awaitingParts.Enqueue(record);
            }
            record.Visibility = new VisibilityPeriod(tick);
            record.Completeness = Completeness.Unknown;
        }

        private void RecordSample(EntityRecord record)
        {
            if (_historyProgress != null && record.Parts[0].Tick is Tick tick)
            {
                record.History ??= new InterpolationBuffer(_componentCount);
                record.History.Add(tick, record.Components, _historyProgress.FullyReceived, record.FarInterval, _historyProgress.RoundTripTicks);
            }
        }

        private void RemovePart(EntityRecord record, EntityPart part)
        {
            if (part.Index == 0)
            {
                record.History?.Clear();
            }
            record.Parts[part.Index] = default;
            record.PresentMask &= ~part.ComponentMask;
            record.ChangedMask |= part.ComponentMask;
            if (part.Index == 0 && record.GameEntity != null)
            {
                _removed.Enqueue(record.GameEntity);
                record.GameEntity = null;
            }
            if (record.Parts[0].IsEmpty && record.Parts[1].IsEmpty && record.Parts[2].IsEmpty)
            {
                _byId.Remove(record.Id);
                _idle.Push(record);
                return;
            }
            MarkDirty(record);
        }

        private void MarkDirty(EntityRecord record)
        {
            if (!record.IsDirty)
            {
                record.IsDirty = true;
                _dirty.Enqueue(record);
            }
        }
    }
}
