namespace Roomcast.Server;

/// <summary>
/// A pool of a game's own objects, so that a tick need not allocate. It creates its first objects at once, and grows on
/// demand up to its ceiling. Use one pool in one room only.
/// </summary>
public sealed class ObjectPool<T> where T : class
{
    private readonly Func<T> _create;
    private readonly int _ceiling;
    private readonly Stack<T> _free;
    private readonly HashSet<T> _taken;

    /// <summary>Creates a pool of <paramref name="count"/> objects.</summary>
    public ObjectPool(Func<T> create, int count, int ceiling)
    {
        ArgumentOutOfRangeException.ThrowIfLessThan(ceiling, count);
        _create = create;
        _ceiling = ceiling;
        _free = new Stack<T>(Enumerable.Range(0, count).Select(_ => create()));
        _taken = new HashSet<T>(count, ReferenceEqualityComparer.Instance);
    }

    /// <summary>Resets an object when it is returned.</summary>
    public Action<T>? Reset { get; init; }

    /// <summary>The number of objects that the pool has created.</summary>
    public int Size => _free.Count + _taken.Count;

    /// <summary>The number of objects that are in use.</summary>
    public int Active => _taken.Count;

    /// <summary>Takes an object. Returns null if all are in use and the pool is at its ceiling.</summary>
    public T? Take()
    {
        if (_taken.Count == _ceiling)
        {
            return null;
        }
        T item = _free.Count > 0 ? _free.Pop() : _create();
        _taken.Add(item);
        return item;
    }

    /// <summary>Returns an object to the pool. Returns false, and changes nothing, if the object is not in use from this pool.</summary>
    public bool Return(T item)
    {
        if (!_taken.Remove(item))
        {
            return false;
        }
        Reset?.Invoke(item);
        _free.Push(item);
        return true;
    }
}
