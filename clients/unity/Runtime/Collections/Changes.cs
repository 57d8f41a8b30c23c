#nullable enable
// The arguments of the events of lists and maps.

using System;

namespace Roomcast
{
    /// <summary>What has happened to an item of a list, or to an entry of a map.</summary>
    public enum ItemAction
    {
        /// <summary>It was added. In a list, the later items have moved up by one.</summary>
        Added,

        /// <summary>It has a new value.</summary>
        Changed,

        /// <summary>It was removed. In a list, the later items have moved down by one.</summary>
        Removed,
    }

    /// <summary>One change to a replicated list.</summary>
    public readonly struct ListChange<T>
    {
        private readonly T _item;

        internal ListChange(Entity entity, ItemAction action, int index, T item, bool isReadable)
        {
            Entity = entity;
            Action = action;
            Index = index;
            IsReadable = isReadable;
            _item = item;
        }

        /// <summary>The entity that has the list.</summary>
        public Entity Entity { get; }

        /// <summary>What has happened to the item.</summary>
        public ItemAction Action { get; }

        /// <summary>The item's index.</summary>
        public int Index { get; }

        /// <summary>False if the item holds an enum value from a newer schema, which has no fallback.</summary>
        public bool IsReadable { get; }

        /// <summary>The item's new value, or its last value if it was removed.</summary>
        /// <exception cref="InvalidOperationException"><see cref="IsReadable"/> is false.</exception>
        public T Item => IsReadable ? _item : throw new InvalidOperationException("This client cannot read the item. Ask IsReadable first.");
    }

    /// <summary>One change to a replicated map.</summary>
    public readonly struct MapChange<TKey, TValue>
    {
        internal MapChange(Entity entity, ItemAction action, TKey key, TValue value)
        {
            Entity = entity;
            Action = action;
            Key = key;
            Value = value;
        }

        /// <summary>The entity that has the map.</summary>
        public Entity Entity { get; }

        /// <summary>What has happened to the entry.</summary>
        public ItemAction Action { get; }

        /// <summary>The entry's key.</summary>
        public TKey Key { get; }

        /// <summary>The entry's new value, or its last value if it was removed.</summary>
        public TValue Value { get; }
    }
}
