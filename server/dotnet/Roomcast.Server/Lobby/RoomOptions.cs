namespace Roomcast.Server;

/// <summary>Returns the text with which a new room is refused, or null.</summary>
internal delegate string? OptionsCheck(ulong clientId, RoomOptions options);

/// <summary>A room's type, and its encoded options.</summary>
internal sealed record RoomOptions(string Type, byte[] Encoded)
{
    public static readonly RoomOptions None = new("", []);

    /// <summary>Copies options from native memory.</summary>
    public RoomOptions(Bytes type, Bytes encoded) : this(type.ToText(), encoded.Items<byte>().ToArray()) { }

    /// <summary>Returns null if an option does not fit the schema.</summary>
    public static RoomOptions? Encode(IRoomOptions options, out InvalidValue error)
    {
        error = Room.Encode(options, out ReadOnlySpan<byte> bytes);
        return error == InvalidValue.None ? new RoomOptions(options.Name, bytes.ToArray()) : null;
    }

    public T? Read<T>() where T : struct, IRoomOptions =>
        default(T).Name == Type && Codec.TryDecode(Encoded, 0, Encoded.Length, out T options) ? options : null;
}
