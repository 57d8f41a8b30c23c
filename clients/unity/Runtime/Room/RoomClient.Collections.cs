#nullable enable
// The events of replicated lists and maps.

using System;
using Roomcast.Collections;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        /// <summary>
        /// Adds a handler for the changes to a list, in every entity that has it. While the handler runs, the list has
        /// that change and no later one. The items that an entity has when it appears or is gone raise no event.
        /// </summary>
        public void On<T>(ListField<T> field, Action<ListChange<T>> handler) => Handler(field).Subscribers.Add(handler);

        /// <summary>Removes a handler for the changes to a list.</summary>
        public void Off<T>(ListField<T> field, Action<ListChange<T>> handler) => Handler(field).Subscribers.Remove(handler);

        /// <summary>Adds a handler for the changes to a map, in every entity that has it. The rules are those of a list.</summary>
        public void On<TKey, TValue>(MapField<TKey, TValue> field, Action<MapChange<TKey, TValue>> handler) =>
            Handler(field).Subscribers.Add(handler);

        /// <summary>Removes a handler for the changes to a map.</summary>
        public void Off<TKey, TValue>(MapField<TKey, TValue> field, Action<MapChange<TKey, TValue>> handler) =>
            Handler(field).Subscribers.Remove(handler);

        private ListHandler<T> Handler<T>(ListField<T> field) => (ListHandler<T>)GetOrAddHandler(field, new ListHandler<T>(field));

        private MapHandler<TKey, TValue> Handler<TKey, TValue>(MapField<TKey, TValue> field) =>
            (MapHandler<TKey, TValue>)GetOrAddHandler(field, new MapHandler<TKey, TValue>(field));

        private ItemHandler GetOrAddHandler(CollectionField field, ItemHandler created)
        {
            Schema schema = _session.Schema;
            if (field.Kind.Index >= schema.Kinds.Count || schema.Kinds[field.Kind.Index] != field.Kind)
            {
                throw new ArgumentException($"{field} is from another schema than {schema.Name}.", nameof(field));
            }
            int id = CollectionLayout.IdOf(field.Kind, field.Index);
            Replicas.Handlers.TryAdd(id, created);
            return Replicas.Handlers[id];
        }
    }
}
