using System.Runtime.InteropServices;

namespace Roomcast.Server.Interop;

/// <summary>Owns a native object, and frees it after the garbage collector has found it unused.</summary>
internal sealed unsafe class NativeHandle<T> : SafeHandle where T : unmanaged
{
    private readonly delegate*<T*, void> _free;

    /// <summary>Takes the object over. If it is null, throws the native library's error.</summary>
    public NativeHandle(T* created, delegate*<T*, void> free) : base(0, ownsHandle: true)
    {
        _free = free;
        SetHandle(created != null ? (nint)created : throw new InvalidDataException(Native.ReplyText));
    }

    public override bool IsInvalid => handle == 0;

    /// <summary>Keeps the object alive for the length of a <c>using</c> statement. Throws if it has been freed.</summary>
    public Lease Borrow()
    {
        bool isBorrowed = false;
        DangerousAddRef(ref isBorrowed);
        return new Lease(this);
    }

    protected override bool ReleaseHandle()
    {
        _free((T*)handle);
        return true;
    }

    public readonly ref struct Lease(NativeHandle<T> owner)
    {
        public T* Pointer => (T*)owner.handle;

        public void Dispose() => owner.DangerousRelease();
    }
}
