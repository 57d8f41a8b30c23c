namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    /// <summary>
    /// True if the room has opened from a save. Its saved entities then exist already, so do not spawn them again. After a
    /// handover, so do its players, bots and spectators, and <c>OnJoin</c> does not run for them.
    /// </summary>
    public bool IsRestored => Native.rc_is_restored(Scope);

    /// <summary>
    /// Returns a task that completes when all the changes to saved data so far are durable, including those that the
    /// running hook still makes. Await it before you answer a purchase. Tasks complete in order, just before a later tick.
    /// </summary>
    /// <remarks>
    /// While the store is down, the task waits. It completes even after the room has closed or has been handed over, but
    /// what the game changes then is not saved.
    /// </remarks>
    /// <exception cref="SaveException">The task fails with this exception if the room cannot confirm the changes.</exception>
    public Task WhenSaved()
    {
        SaveOutcome outcome = Native.rc_when_saved(Scope, NextTag());
        return outcome == SaveOutcome.Ok ? Await(new AwaitedSave()).Task : FailAtOnce<bool>(new SaveException(outcome));
    }

    /// <summary>
    /// Deletes the room's save when the room closes, so that it next opens as a new room. Call it when a match is over. The
    /// players keep their own saves.
    /// </summary>
    public void DeleteSave() => Native.rc_delete_save(Scope);

    internal static void EncodeState<T>(T state) where T : struct, IValue
    {
        InvalidValue error = Encode(state, out ReadOnlySpan<byte> bytes);
        if (error != InvalidValue.None)
        {
            throw new InvalidOperationException($"The {typeof(T)} that OnSave returned does not fit the schema: {error}.");
        }
        Native.SetReply(bytes);
    }

    internal T? DecodeState<T>() where T : struct, IValue
    {
        Bytes saved;
        if (!Native.rc_saved_state(Scope, &saved))
        {
            return null;
        }
        byte[] bytes = saved.Items<byte>().ToArray();
        return Codec.TryDecode(bytes, 0, bytes.Length, out T state) ? state : throw new InvalidDataException($"The saved {typeof(T)} is malformed.");
    }

    private sealed class AwaitedSave : TaskCompletionSource, IAwaited
    {
        public void Complete(in Hook hook, ArraySegment<byte> bytes)
        {
            if ((SaveOutcome)hook.id == SaveOutcome.Ok)
            {
                SetResult();
                return;
            }
            SetException(new SaveException((SaveOutcome)hook.id));
        }
    }
}
