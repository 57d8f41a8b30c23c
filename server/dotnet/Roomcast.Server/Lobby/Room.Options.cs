namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    /// <summary>
    /// True if the room refuses new players and spectators with <see cref="DisconnectReason.Locked"/>. Its players can
    /// still resume, and a client for which a place is already reserved can still enter.
    /// </summary>
    public bool IsLocked
    {
        get => Native.rc_is_locked(Scope);
        set => Native.rc_set_locked(Scope, value);
    }

    /// <summary>
    /// Returns the options that the room was created with, or null if its type is not <typeparamref name="T"/>. A room
    /// that was opened by its name alone has no type.
    /// </summary>
    public T? Options<T>() where T : struct, IRoomOptions
    {
        EncodedOptions options;
        return Native.rc_options(Scope, &options) ? new RoomOptions(options.room_type, options.bytes).Read<T>() : null;
    }

    /// <summary>
    /// Sets a value that players see in the listing of a public room, and can filter by. An empty value removes the key.
    /// Returns false if the metadata would be too large.
    /// </summary>
    public bool SetMetadata(string key, string value)
    {
        using Utf8 first = new(key), second = new(value);
        return Native.rc_set_metadata(Scope, first, second);
    }
}
