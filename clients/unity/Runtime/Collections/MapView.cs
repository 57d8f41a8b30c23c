#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using System.Linq;
using Roomcast.Collections;

namespace Roomcast
{
    /// <summary>
    /// The entries of a replicated map. It always shows the current entries, and is empty when the entity is gone. Each
    /// entry is decoded when you read it. Their order is the same on the server and on every client.
    /// </summary>
    /// <remarks>
    /// An entry that holds an enum value from a newer schema is left out, unless that value has a fallback and is not
    /// the key.
    /// </remarks>
    [SuppressMessage("Naming", "CA1710", Justification = "A schema calls it a map.")]
    public readonly struct MapView<TKey, TValue> : IReadOnlyDictionary<TKey, TValue>
    {
        private readonly ReplicaStore? _store;
        private readonly NetworkEntityId _entity;
        private readonly MapField<TKey, TValue> _field;

        internal MapView(ReplicaStore store, NetworkEntityId entity, MapField<TKey, TValue> field)
        {
            _store = store;
            _entity = entity;
            _field = field;
        }

        /// <summary>The number of entries.</summary>
        public int Count
        {
            get
            {
                if (Replica is not { Layout: { IsTranslated: true } })
                {
                    return Replica?.Items.Count ?? 0;
                }
                int count = 0;
                foreach (KeyValuePair<TKey, TValue> _ in this)
                {
                    count++;
                }
                return count;
            }
        }

        /// <inheritdoc/>
        public IEnumerable<TKey> Keys => this.Select(entry => entry.Key);

        /// <inheritdoc/>
        public IEnumerable<TValue> Values => this.Select(entry => entry.Value);

        private Replica? Replica => _store?.Find(_entity, _field);

        /// <inheritdoc/>
        public TValue this[TKey key] => TryGetValue(key, out TValue value) ? value : throw new KeyNotFoundException($"{_field} has no key {key}.");

        /// <inheritdoc/>
        public bool ContainsKey(TKey key) => TryGetValue(key, out _);

        /// <inheritdoc/>
        public bool TryGetValue(TKey key, out TValue value)
        {
            value = default!;
            if (Replica is not Replica replica)
            {
                return false;
            }
            BitWriter writer = _store!.KeyWriter;
            writer.Clear();
            _field.Key.Write(writer, key);
            var bytes = new ArraySegment<byte>(writer.Buffer, 0, writer.Length);
            return writer.Error == InvalidValue.None && replica.Layout.KeyToServer(ref bytes) && replica.Items.Search(bytes) is >= 0 and int index
                && replica.Layout.ToClient(replica.Items[index]) is RawItem raw && _field.Value.TryRead(raw.Value, out value);
        }

        /// <summary>Enumerates the entries without allocating.</summary>
        public Enumerator GetEnumerator() => new(this);

        IEnumerator<KeyValuePair<TKey, TValue>> IEnumerable<KeyValuePair<TKey, TValue>>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        /// <summary>Enumerates the entries that this client can read.</summary>
        public struct Enumerator : IEnumerator<KeyValuePair<TKey, TValue>>
        {
            private readonly MapView<TKey, TValue> _map;
            private int _next;

            internal Enumerator(MapView<TKey, TValue> map)
            {
                _map = map;
                _next = 0;
                Current = default;
            }

            /// <inheritdoc/>
            public KeyValuePair<TKey, TValue> Current { get; private set; }

            readonly object IEnumerator.Current => Current;

            /// <inheritdoc/>
            public bool MoveNext()
            {
                Replica? replica = _map.Replica;
                while (_next < replica?.Items.Count)
                {
                    if (replica!.Layout.ToClient(replica.Items[_next++]) is RawItem raw
                        && _map._field.Key.TryRead(raw.Key, out TKey key) && _map._field.Value.TryRead(raw.Value, out TValue value))
                    {
                        Current = new KeyValuePair<TKey, TValue>(key, value);
                        return true;
                    }
                }
                return false;
            }

            void IEnumerator.Reset() => _next = 0;

            readonly void IDisposable.Dispose() { }
        }
    }
}
