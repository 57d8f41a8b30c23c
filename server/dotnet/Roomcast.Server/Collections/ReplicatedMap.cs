using System.Collections;
using System.Diagnostics.CodeAnalysis;

namespace Roomcast.Server;

/// <summary>
/// A replicated map of one entity. It always shows the current entries, and is empty if there is no such entity. Their
/// order is the same on every client and in a replay. An edit has the results of a <see cref="ReplicatedList{T}"/>'s.
/// </summary>
[SuppressMessage("Naming", "CA1710", Justification = "A schema calls it a map.")]
public readonly struct ReplicatedMap<TKey, TValue> : IReadOnlyDictionary<TKey, TValue>
{
    private readonly NativeItems _items;
    private readonly MapField<TKey, TValue> _field;

    internal ReplicatedMap(NativeItems items, MapField<TKey, TValue> field)
    {
        _items = items;
        _field = field;
    }

    /// <summary>The number of entries.</summary>
    public int Count => _items.Count;

    /// <inheritdoc/>
    public IEnumerable<TKey> Keys => this.Select(entry => entry.Key);

    /// <inheritdoc/>
    public IEnumerable<TValue> Values => this.Select(entry => entry.Value);

    /// <summary>Returns the value of a key. For a key that a client has sent, use <see cref="TryGetValue"/>.</summary>
    /// <exception cref="KeyNotFoundException">The map has no such key.</exception>
    public TValue this[TKey key] => TryGetValue(key, out TValue? value) ? value : throw new KeyNotFoundException($"{_field} has no key {key}.");

    /// <inheritdoc/>
    public bool ContainsKey(TKey key) => _items.IndexOf(key, _field.Key) >= 0;

    /// <inheritdoc/>
    public bool TryGetValue(TKey key, [MaybeNullWhen(false)] out TValue value)
    {
        bool exists = _items.TryGet(_items.IndexOf(key, _field.Key), out EncodedItem entry);
        value = exists ? NativeItems.Decode(entry.value, _field.Value) : default;
        return exists;
    }

    /// <summary>Adds an entry, or replaces the value of its key. Setting the same value again uses no bandwidth.</summary>
    public Refusal Set(TKey key, TValue value)
    {
        BitWriter writer = NativeItems.BeginItem();
        _field.Key.Write(writer, key);
        int keyBytes = writer.Length;
        _field.Value.Write(writer, value);
        return _items.Edit(EditKind.Put, 0, writer, keyBytes);
    }

    /// <summary>Removes an entry. Returns <see cref="Refusal.NotFound"/> if the map has no such key.</summary>
    public Refusal Remove(TKey key) => _items.Edit(EditKind.Remove, _items.IndexOf(key, _field.Key));

    /// <summary>Removes all entries.</summary>
    public Refusal Clear() => _items.Edit(EditKind.Clear, 0);

    /// <summary>Enumerates the entries without allocating.</summary>
    public Enumerator GetEnumerator() => new(this);

    IEnumerator<KeyValuePair<TKey, TValue>> IEnumerable<KeyValuePair<TKey, TValue>>.GetEnumerator() => GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>Enumerates the entries. Each step continues after the last key, so the loop may edit the map.</summary>
    public struct Enumerator : IEnumerator<KeyValuePair<TKey, TValue>>
    {
        private readonly ReplicatedMap<TKey, TValue> _map;
        private int _index = -1;

        internal Enumerator(ReplicatedMap<TKey, TValue> map) => _map = map;

        /// <inheritdoc/>
        public KeyValuePair<TKey, TValue> Current { get; private set; }

        readonly object IEnumerator.Current => Current;

        /// <inheritdoc/>
        public bool MoveNext()
        {
            int next = _index < 0 ? 0 : _map._items.IndexAfter(Current.Key, _map._field.Key, _index);
            if (!_map._items.TryGet(next, out EncodedItem entry))
            {
                return false;
            }
            _index = next;
            Current = new(NativeItems.Decode(entry.key, _map._field.Key), NativeItems.Decode(entry.value, _map._field.Value));
            return true;
        }

        void IEnumerator.Reset() => _index = -1;

        readonly void IDisposable.Dispose() { }
    }
}
