// What the generated declarations in Native.g.cs need in addition.

using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;

// Every type crosses the ABI exactly as it lies in memory, and a bool is one byte.
[assembly: DisableRuntimeMarshalling]

namespace Roomcast.Server.Interop;

internal static unsafe partial class Native
{
    /// <summary>The result of the last call that has one of a variable size, such as the text of an error.</summary>
    public static string ReplyText => rc_reply().ToText();

    public static void SetReply(ReadOnlySpan<byte> reply)
    {
        fixed (byte* start = reply)
        {
            rc_set_reply(new Bytes(start, reply.Length));
        }
    }

    public static void SetReply(string reply) => SetReply(Encoding.UTF8.GetBytes(reply));
}

internal unsafe partial struct Bytes
{
    public Bytes(void* start, int length)
    {
        this.start = (byte*)start;
        this.length = (nuint)length;
    }

    /// <summary>Views native memory. Copy what you need before the next native call.</summary>
    public readonly ReadOnlySpan<T> Items<T>() where T : unmanaged => new(start, (int)length / sizeof(T));

    public readonly string ToText() => Encoding.UTF8.GetString(Items<byte>());
}

/// <summary>A copy of a string as UTF-8 in native memory, for the length of a <c>using</c> statement.</summary>
internal readonly unsafe ref struct Utf8
{
    private readonly Bytes _bytes;

    public Utf8(string text)
    {
        int length = Encoding.UTF8.GetByteCount(text);
        _bytes = new Bytes(NativeMemory.Alloc((nuint)length), length);
        Encoding.UTF8.GetBytes(text, new Span<byte>(_bytes.start, length));
    }

    public static implicit operator Bytes(Utf8 text) => text._bytes;

    public void Dispose() => NativeMemory.Free(_bytes.start);
}
