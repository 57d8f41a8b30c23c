#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using Roomcast.Collections;

namespace Roomcast
{
    /// <summary>
    /// The items of a replicated list. It always shows the current items, and is empty when the entity is gone. Each
    /// item is decoded when you read it.
    /// </summary>
    /// <remarks>
    /// An item that holds an enum value from a newer schema cannot be read, unless that value has a fallback. Such an
    /// item keeps its index. <c>foreach</c> skips it, and <see cref="TryGet"/> returns false for it.
    /// </remarks>
    public readonly struct ListView<T> : IReadOnlyList<T>
    {
        private readonly ReplicaStore? _store;
        private readonly NetworkEntityId _entity;
        private readonly ListField<T> _field;

        internal ListView(ReplicaStore store, NetworkEntityId entity, ListField<T> field)
        {
            _store = store;
            _entity = entity;
            _field = field;
        }

        /// <summary>The number of items.</summary>
        public int Count => _store?.Find(_entity, _field)?.Items.Count ?? 0;

        /// <summary>Returns the item at an index.</summary>
        /// <exception cref="ArgumentOutOfRangeException">The list has no such index.</exception>
        /// <exception cref="InvalidOperationException">This client cannot read the item.</exception>
        public T this[int index] => TryGet(index, out T item) ? item
            : index < 0 || index >= Count ? throw new ArgumentOutOfRangeException(nameof(index))
            : throw new InvalidOperationException($"This client cannot read item {index} of {_field}. Use TryGet.");

        /// <summary>Gets the item at an index. Returns false if there is none, or if this client cannot read it.</summary>
        public bool TryGet(int index, out T item)
        {
            item = default!;
            return _store?.Find(_entity, _field) is Replica replica && index >= 0 && index < replica.Items.Count
                && replica.Layout.ToClient(replica.Items[index]) is RawItem raw && _field.Item.TryRead(raw.Value, out item);
        }

        /// <summary>Enumerates the items without allocating.</summary>
        public Enumerator GetEnumerator() => new(this);

        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        /// <summary>Enumerates the items that this client can read.</summary>
        public struct Enumerator : IEnumerator<T>
        {
            private readonly ListView<T> _list;
            private int _next;
            private T _current;

            internal Enumerator(ListView<T> list)
            {
                _list = list;
                _next = 0;
                _current = default!;
            }

            /// <inheritdoc/>
            public readonly T Current => _current;

            readonly object? IEnumerator.Current => _current;

            /// <inheritdoc/>
            public bool MoveNext()
            {
                while (_next < _list.Count)
                {
                    if (_list.TryGet(_next++, out _current))
                    {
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
