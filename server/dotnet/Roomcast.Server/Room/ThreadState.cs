using System.Runtime.InteropServices;

namespace Roomcast.Server;

/// <summary>
/// The room whose hook is running on a thread, and the buffers that the thread's rooms share. The buffers only grow, so
/// a steady tick does not allocate.
/// </summary>
internal sealed class ThreadState
{
    [ThreadStatic]
    private static ThreadState? _current;

    private byte[] _hookBytes = [];
    private byte[] _valueBytes = [];

    public static ThreadState Current => _current ??= new ThreadState();

    public Room? Room { get; private set; }

    /// <summary>It changes when a hook ends. So it tells whether a query's results are still in <see cref="Found"/>.</summary>
    public long HookNumber { get; private set; }

    /// <summary>The results of all the queries of the running hook.</summary>
    public List<FoundEntity> Found { get; } = [];

    public List<PlayerId> Group { get; } = [];

    public BitWriter Writer { get; } = new();

    /// <summary>Returns a managed copy of the hook's bytes.</summary>
    public ArraySegment<byte> BeginHook(Room room, ReadOnlySpan<byte> bytes)
    {
        ArraySegment<byte> copy = Copy(bytes, ref _hookBytes);
        Room = room;
        return copy;
    }

    public void EndHook()
    {
        Room = null;
        HookNumber++;
        CollectionsMarshal.SetCount(Found, 0);
    }

    /// <summary>Returns a reader of a managed copy of a field's value.</summary>
    public BitReader ReadValue(ReadOnlySpan<byte> bytes) => new(Copy(bytes, ref _valueBytes).Array, 0, bytes.Length);

    /// <summary>Returns a managed copy of a key or a value. It is valid until the next one is copied or read.</summary>
    public ArraySegment<byte> CopyValue(ReadOnlySpan<byte> bytes) => Copy(bytes, ref _valueBytes);

    private static ArraySegment<byte> Copy(ReadOnlySpan<byte> bytes, ref byte[] buffer)
    {
        if (buffer.Length < bytes.Length)
        {
            buffer = new byte[Math.Max(2 * bytes.Length, 2048)];
        }
        bytes.CopyTo(buffer);
        return new ArraySegment<byte>(buffer, 0, bytes.Length);
    }
}
