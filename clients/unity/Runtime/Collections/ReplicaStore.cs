#nullable enable
using System;
using System.Collections.Generic;
using Roomcast.Room;
using Roomcast.State;

namespace Roomcast.Collections
{
    /// <summary>
    /// The client's copies of the lists and the maps in its room. Only the thread that polls uses it.
    /// </summary>
    /// <remarks>
    /// An update for an entity that the game does not have is applied at once, so the entity appears with its items.
    /// Other updates are deferred until the session's lock is released, and are then applied one edit at a time. So when
    /// the game handles an event, the collection is as that event describes it.
    /// </remarks>
    internal sealed class ReplicaStore
    {
        private const int MaxIdleReplicas = 1024;
        private const int MaxIdleBytes = 4 << 10;

        private readonly RoomView _room;
        private readonly Dictionary<(NetworkEntityId Entity, int Field), Replica> _replicas = new();
        private readonly Stack<Replica> _idle = new();
        private readonly Queue<Replica> _forgotten = new();
        private readonly Queue<(Replica Replica, ToClient Type)> _deferred = new();
        private readonly MessageQueue _deferredBytes = new();
        private readonly RawItems _newer = new();
        private readonly BitWriter _difference = new();
        private long _allocatedBytes;

        public ReplicaStore(RoomView room) => _room = room;

        /// <summary>The game's subscribers, by <see cref="CollectionLayout.Id"/>.</summary>
        public Dictionary<int, ItemHandler> Handlers { get; } = new();

        /// <summary>The buffer in which a view encodes a key.</summary>
        public BitWriter KeyWriter { get; } = new(64);

        /// <summary>True if the server has sent an update that cannot be applied, or too many items.</summary>
        public bool IsCorrupt { get; private set; }

        public Replica? Find(NetworkEntityId entity, CollectionField field) =>
            _replicas.TryGetValue((entity, CollectionLayout.IdOf(field.Kind, field.Index)), out Replica replica) ? replica : null;

        /// <summary>Returns true if a list or a map has not arrived, in a part that the client has.</summary>
        public bool Lacks(EntityRecord record, Audience? onlyPart = null)
        {
            foreach (CollectionLayout layout in record.Layout.Collections)
            {
                bool isNeeded = record.Parts[layout.Part].Tick != null && (onlyPart == null || layout.Part == (int)onlyPart);
                if (isNeeded && !_replicas.ContainsKey((record.Id, layout.Id)))
                {
                    return true;
                }
            }
            return false;
        }

        /// <summary>Takes the updates that have arrived. It runs under the session's lock, and raises no events.</summary>
        public void TakeUpdates(ReplicatedState state)
        {
            while (state.ItemUpdates.Bytes > 0)
            {
                ArraySegment<byte> message = state.ItemUpdates.Take(out _);
                IsCorrupt = IsCorrupt || !Receive(message, state) || _allocatedBytes > Limits.ClientCollectionBytes;
            }
        }

        /// <summary>Drops the forgotten collections whose parts are gone. It runs under the session's lock.</summary>
        public void DropForgotten(EntityTable records)
        {
            for (int left = _forgotten.Count; left > 0; left--)
            {
                Replica replica = _forgotten.Dequeue();
                replica.IsWatched = replica.IsForgotten && records.Find(replica.Entity)?.Parts[replica.Layout.Part].Tick != null;
                if (replica.IsWatched)
                {
                    _forgotten.Enqueue(replica);
                }
                else if (replica.IsForgotten)
                {
                    ApplyOrDefer(replica, ToClient.ForgetItems, Array.Empty<byte>());
                }
            }
        }

        /// <summary>Applies the deferred updates, and raises their events.</summary>
        public void RaiseEvents(EventDispatcher events)
        {
            while (_deferred.TryDequeue(out var update))
            {
                ArraySegment<byte> bytes = _deferredBytes.Take(out _);
                IsCorrupt = IsCorrupt || !Apply(update.Replica, update.Type, bytes, events) || _allocatedBytes > Limits.ClientCollectionBytes;
            }
        }

        /// <summary>Forgets everything about a room that the client has left.</summary>
        public void Clear()
        {
            while (_deferred.TryDequeue(out _))
            {
                _deferredBytes.Take(out _);
            }
            _replicas.Clear();
            _forgotten.Clear();
            _allocatedBytes = 0;
            IsCorrupt = false;
        }

        private bool Receive(ArraySegment<byte> message, ReplicatedState state)
        {
            var reader = new ByteReader(message);
            var type = (ToClient)reader.Byte();
            NetworkEntityId entity = reader.Entity();
            CollectionLayout? layout = state.Layout.FindCollection(reader.Byte(), reader.Byte());
            if (reader.Failed || layout == null)
            {
                // A newer server may have a collection that this client lacks.
                return !reader.Failed && state.Layout.IsTranslated;
            }
            if (!_replicas.TryGetValue((entity, layout.Id), out Replica replica))
            {
                if (type != ToClient.Items)
                {
                    return false;
                }
                replica = Add(entity, layout);
                state.Entities.OnCollectionArrived(entity);
            }
            if (type != ToClient.ForgetItems)
            {
                replica.IsForgotten &= type != ToClient.Items;
                return ApplyOrDefer(replica, type, message.Slice(message.Count - reader.Remaining));
            }
            if (!replica.IsWatched)
            {
                _forgotten.Enqueue(replica);
            }
            replica.IsForgotten = true;
            replica.IsWatched = true;
            return true;
        }

        private Replica Add(NetworkEntityId entity, CollectionLayout layout)
        {
            Replica replica = _idle.Count > 0 ? _idle.Pop() : new Replica();
            replica.Entity = entity;
            replica.Layout = layout;
            replica.IsForgotten = false;
            _replicas.Add((entity, layout.Id), replica);
            _allocatedBytes += replica.AllocatedBytes;
            return replica;
        }

        private void Remove(Replica replica)
        {
            _replicas.Remove((replica.Entity, replica.Layout.Id));
            _allocatedBytes -= replica.AllocatedBytes;
            if (_idle.Count < MaxIdleReplicas && replica.AllocatedBytes <= MaxIdleBytes)
            {
                _idle.Push(replica);
            }
        }

        private bool ApplyOrDefer(Replica replica, ToClient type, ArraySegment<byte> bytes)
        {
            if (_room.Find(replica.Entity) == null)
            {
                return Apply(replica, type, bytes, null);
            }
            _deferred.Enqueue((replica, type));
            _deferredBytes.Add(0, bytes);
            return true;
        }

        /// <summary>Applies an update. Here, <see cref="ToClient.ForgetItems"/> removes the items and then the replica.</summary>
        private bool Apply(Replica replica, ToClient type, ArraySegment<byte> bytes, EventDispatcher? events)
        {
            ItemHandler? handler = events != null && Handlers.TryGetValue(replica.Layout.Id, out ItemHandler found) ? found : null;
            int allocatedBefore = replica.AllocatedBytes;
            bool isValid = type switch
            {
                ToClient.Items when handler == null => replica.Items.Read(bytes, replica.Layout.Type.MaxItems),
                ToClient.Items => _newer.Read(bytes, replica.Layout.Type.MaxItems) && ApplyEdits(replica, DifferenceToNewer(replica), handler, events),
                ToClient.EditItems => ApplyEdits(replica, bytes, handler, events),
                _ => ApplyEdit(replica, new Edit(EditType.Clear, 0), handler, events),
            };
            _allocatedBytes += replica.AllocatedBytes - allocatedBefore;
            if (type == ToClient.ForgetItems)
            {
                Remove(replica);
            }
            return isValid;
        }

        private ArraySegment<byte> DifferenceToNewer(Replica replica)
        {
            _difference.Clear();
            replica.Items.WriteDifference(_newer, _difference);
            return new ArraySegment<byte>(_difference.Buffer, 0, _difference.Length);
        }

        private bool ApplyEdits(Replica replica, ArraySegment<byte> bytes, ItemHandler? handler, EventDispatcher? events)
        {
            var reader = new BitReader(bytes.Array, bytes.Offset, bytes.Count);
            while (reader.BitsLeft > 0)
            {
                Edit edit = Edit.Read(ref reader);
                if (reader.Failed || !ApplyEdit(replica, edit, handler, events))
                {
                    return false;
                }
            }
            return true;
        }

        private bool ApplyEdit(Replica replica, in Edit edit, ItemHandler? handler, EventDispatcher? events)
        {
            RawItems items = replica.Items;

            // The game sees a clear as the removal of each item, starting with the last.
            while (edit.Type == EditType.Clear && handler != null && items.Count > 0)
            {
                ApplyEdit(replica, new Edit(EditType.Remove, items.Count - 1), handler, events);
            }

            // A handler may have disposed of the client, so the entity is looked up for each edit.
            bool hasEvent = handler != null && _room.Find(replica.Entity) is Entity entity && handler.Prepare(entity, replica, edit);

            // On the way to a whole update, a replica can hold the items of both versions.
            if (!items.Apply(edit, 2 * replica.Layout.Type.MaxItems, 2 * Limits.CollectionBytes))
            {
                return false;
            }
            if (hasEvent)
            {
                handler!.Raise(events!);
            }
            return true;
        }
    }
}
