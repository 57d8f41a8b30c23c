#nullable enable
// Client authority: messages that the server relays from other players, and entities that this player owns. The schema
// says what a client may do, and the server checks every request.

using System;
using System.Collections.Generic;
using System.Numerics;
using System.Threading.Tasks;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        private readonly Dictionary<uint, RelayHandler> _relayHandlers = new();
        private readonly Subscribers<RefusedSet> _setRefused = new();

        /// <summary>Raised when the server refuses to set a field of an entity. The field keeps its value.</summary>
        public event Action<RefusedSet>? SetRefused { add => _setRefused.Add(value); remove => _setRefused.Remove(value); }

        /// <summary>
        /// Adds a handler for one type of message that the server relays from a player. The handler receives the
        /// sender's id, which the sender cannot forge.
        /// </summary>
        public void On<T>(Action<PlayerId, T> handler) where T : struct, IMessageToServer
        {
            _relayHandlers.TryAdd(default(T).Id, new RelayHandler<T>());
            ((RelayHandler<T>)_relayHandlers[default(T).Id]).Subscribers.Add(handler);
        }

        /// <summary>Removes a handler for relayed messages.</summary>
        public void Off<T>(Action<PlayerId, T> handler) where T : struct, IMessageToServer
        {
            if (_relayHandlers.TryGetValue(default(T).Id, out RelayHandler handlers))
            {
                ((RelayHandler<T>)handlers).Subscribers.Remove(handler);
            }
        }

        /// <summary>
        /// Asks the server to spawn an entity that this player owns, with first values for some of its fields.
        /// </summary>
        public Task<NetworkEntityId> SpawnAsync(Kind kind, Vector3 position, params FieldUpdate[] fields)
        {
            var spawn = new SpawnEntity
            {
                Kind = _translation?.KindToServer(kind) ?? kind.Index,
                Position = position,
                Fields = _translation?.UpdatesToServer(fields) ?? (IReadOnlyList<IValue>)Array.ConvertAll(fields, static field => field.Encoded),
            };
            return StartCall<EntityHandle, NetworkEntityId>(spawn, static handle => handle.Id);
        }

        /// <summary>
        /// Asks the server to set a field of an entity that this player owns, which may be the player's own entity. The
        /// request is sent on the ordered channel. This client sees the new value when the others do.
        /// </summary>
        public SendResult Set<T>(NetworkEntityId entity, Field<T> field, FieldValue<T> value) => Set(entity, field.Update(value.Value));

        /// <summary>Asks the server to set a text field of an entity that this player owns.</summary>
        public SendResult Set(NetworkEntityId entity, Field<Label> field, string value) => Set(entity, field.Update(value));

        /// <summary>Asks the server to despawn an entity that this player owns.</summary>
        public Task DespawnAsync(NetworkEntityId entity) => CallAsync(new DespawnEntity { Entity = entity });

        /// <summary>
        /// Asks the server to change an entity's owner. Name this player to take the entity, another player to hand it
        /// over, or null to release it.
        /// </summary>
        public Task SetOwnerAsync(NetworkEntityId entity, PlayerId? owner) => CallAsync(new SetOwner { Entity = entity, Owner = owner });

        private SendResult Set<T>(NetworkEntityId entity, FieldUpdate<T> update)
        {
            var header = new MessageHeader(_epoch, ToServer.Set, entity.Index, entity.Generation);
            return _translation == null
                ? Enqueue(Channel.Ordered, header, update)
                : Enqueue(Channel.Ordered, header, _translation.UpdateToServer(update, out _));
        }

        private void RaiseSetRefused(NetworkEntityId entity, int kind, int field, Refusal refusal)
        {
            IReadOnlyList<Kind> kinds = _session.Schema.Kinds;
            (kind, field) = _translation?.RefusedField(kind, field) ?? (kind, field);
            string name = field >= 0 && kind < kinds.Count && field < kinds[kind].Fields.Count ? kinds[kind].Fields[field].Name : "";
            Events.Raise(_setRefused, new RefusedSet(entity, name, refusal));
        }

        private abstract class RelayHandler
        {
            /// <summary>Decodes and dispatches a message. Returns false if the bytes are not valid for the type.</summary>
            public abstract bool Handle(RoomClient client, PlayerId from, ArraySegment<byte> body);
        }

        private sealed class RelayHandler<T> : RelayHandler where T : struct, IValue
        {
            public Subscribers<PlayerId, T> Subscribers { get; } = new();

            public override bool Handle(RoomClient client, PlayerId from, ArraySegment<byte> body)
            {
                bool isValid = Codec.TryDecode(body.Array, body.Offset, body.Count, out T message);
                if (isValid)
                {
                    client.Events.Raise(Subscribers, from, message);
                }
                return isValid;
            }
        }
    }
}
