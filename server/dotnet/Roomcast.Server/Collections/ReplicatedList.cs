using System.Collections;

namespace Roomcast.Server;

/// <summary>
/// A replicated list of one entity. It always shows the current items, and is empty if there is no such entity. The
/// clients receive only the edits. An item that you read is a copy, so change it with <see cref="Set"/>.
/// </summary>
/// <remarks>
/// An edit returns <see cref="Refusal.None"/>, or it changes nothing and returns the reason, which a handler can pass
/// on. That is <see cref="Refusal.NotFound"/> if there is no such entity or index, and <see cref="Refusal.Exhausted"/> if
/// the list is full. It is <see cref="Refusal.Internal"/> if the item does not fit the schema, which is also logged.
/// </remarks>
public readonly struct ReplicatedList<T> : IReadOnlyList<T>
{
    private readonly NativeItems _items;
    private readonly ItemCodec<T> _codec;

    internal ReplicatedList(NativeItems items, ItemCodec<T> codec)
    {
        _items = items;
        _codec = codec;
    }

    /// <summary>The number of items.</summary>
    public int Count => _items.Count;

    /// <summary>Returns the item at an index. For an index that a client has sent, use <see cref="TryGet"/>.</summary>
    /// <exception cref="ArgumentOutOfRangeException">The list has no such index.</exception>
    public T this[int index] => TryGet(index, out T item) ? item : throw new ArgumentOutOfRangeException(nameof(index));

    /// <summary>Gets the item at an index. Returns false if there is none.</summary>
    public bool TryGet(int index, out T item)
    {
        bool exists = _items.TryGet(index, out EncodedItem encoded);
        item = exists ? NativeItems.Decode(encoded.value, _codec) : default!;
        return exists;
    }

    /// <summary>Adds an item at the end.</summary>
    public Refusal Add(T item) => Edit(EditKind.Push, 0, item);

    /// <summary>Inserts an item, and moves the later items up by one.</summary>
    public Refusal Insert(int index, T item) => Edit(EditKind.Insert, index, item);

    /// <summary>Replaces an item. Setting the same item again uses no bandwidth.</summary>
    public Refusal Set(int index, T item) => Edit(EditKind.Replace, index, item);

    /// <summary>Removes an item, and moves the later items down by one.</summary>
    public Refusal RemoveAt(int index) => _items.Edit(EditKind.Remove, index);

    /// <summary>Removes all items.</summary>
    public Refusal Clear() => _items.Edit(EditKind.Clear, 0);

    /// <summary>Enumerates the items without allocating.</summary>
    public Enumerator GetEnumerator() => new(this);

    IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    private Refusal Edit(EditKind kind, int index, T item)
    {
        BitWriter writer = NativeItems.BeginItem();
        _codec.Write(writer, item);
        return _items.Edit(kind, index, writer, keyBytes: 0);
    }

    /// <summary>Enumerates the items by their indices. So if the loop removes an item, it skips the next one.</summary>
    public struct Enumerator : IEnumerator<T>
    {
        private readonly ReplicatedList<T> _list;
        private int _next;
        private T _current = default!;

        internal Enumerator(ReplicatedList<T> list) => _list = list;

        /// <inheritdoc/>
        public readonly T Current => _current;

        readonly object? IEnumerator.Current => _current;

        /// <inheritdoc/>
        public bool MoveNext() => _list.TryGet(_next++, out _current);

        void IEnumerator.Reset() => _next = 0;

        readonly void IDisposable.Dispose() { }
    }
}
