using System.Collections;

namespace Roomcast.Server;

/// <summary>An entity that a query has found, with its position at that time. It converts to the entity's id.</summary>
public readonly record struct FoundEntity(NetworkEntityId Id, Vector3 Position)
{
    /// <summary>Returns the entity's id.</summary>
    public static implicit operator NetworkEntityId(FoundEntity found) => found.Id;
}

/// <summary>
/// The results of a query. A <c>foreach</c> over them does not allocate, and may change the room. They last until the
/// hook returns or awaits, and throw after that. To keep them, call <c>ToArray</c>.
/// </summary>
public readonly struct FoundEntities : IReadOnlyList<FoundEntity>
{
    private readonly ThreadState _thread;
    private readonly long _hookNumber;
    private readonly int _start;

    internal FoundEntities(Bytes native)
    {
        _thread = ThreadState.Current;
        _hookNumber = _thread.HookNumber;
        _start = _thread.Found.Count;
        _thread.Found.AddRange(native.Items<FoundEntity>());
        Count = _thread.Found.Count - _start;
    }

    /// <inheritdoc/>
    public int Count { get; }

    /// <inheritdoc/>
    public FoundEntity this[int index]
    {
        get
        {
            ThrowIfExpired();
            ArgumentOutOfRangeException.ThrowIfGreaterThanOrEqual((uint)index, (uint)Count, nameof(index));
            return _thread.Found[_start + index];
        }
    }

    /// <summary>Returns an enumerator that does not allocate.</summary>
    public Enumerator GetEnumerator() => new(this);

    IEnumerator<FoundEntity> IEnumerable<FoundEntity>.GetEnumerator() => GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    private void ThrowIfExpired()
    {
        if (_thread != ThreadState.Current || _thread.HookNumber != _hookNumber)
        {
            throw new InvalidOperationException("A query's results were used after its hook had returned or awaited. Copy them with ToArray.");
        }
    }

    /// <summary>Enumerates the results of a query.</summary>
    public struct Enumerator(FoundEntities results) : IEnumerator<FoundEntity>
    {
        private int _index = -1;

        /// <inheritdoc/>
        public readonly FoundEntity Current => results[_index];

        readonly object IEnumerator.Current => Current;

        /// <inheritdoc/>
        public bool MoveNext()
        {
            // This check makes an await inside a loop fail on the first run, and not only with a second result.
            results.ThrowIfExpired();
            return ++_index < results.Count;
        }

        /// <inheritdoc/>
        public void Reset() => _index = -1;

        /// <inheritdoc/>
        public readonly void Dispose() { }
    }
}
