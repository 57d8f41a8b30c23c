// The arguments and the results of hooks. Those that refer to the room's buffer are ref structs, so the compiler does
// not let them outlive their hook. A decoded message is a copy, and a game may keep it.

using System.ComponentModel;

namespace Roomcast.Server;

/// <summary>A player who is joining a room, or who has reconnected to it.</summary>
/// <param name="Player">The player's id in this room.</param>
/// <param name="ClientId">The client id in the player's connect token.</param>
/// <param name="UserData">The game's bytes from the token, or from the room that transferred the player.</param>
public readonly record struct Joiner(PlayerId Player, ulong ClientId, byte[] UserData)
{
    /// <summary>The version of the client's schema.</summary>
    public uint SchemaVersion { get; init; }

    /// <summary>
    /// True if the player's saved fields were loaded from a save. It is false the first time that a client plays, and in
    /// <c>AllowResume</c>.
    /// </summary>
    public bool HasSave { get; init; }

    internal bool HasNewUserData { get; init; }
}

/// <summary>A player's request to set one field.</summary>
public readonly ref struct FieldChange
{
    private readonly ArraySegment<byte> _update;

    internal FieldChange(ArraySegment<byte> update) => _update = update;

    /// <summary>Returns true, and the new value, if the request is for this field.</summary>
    public bool Is<T>(Field<T> field, out T value)
    {
        var reader = new BitReader(_update.Array, _update.Offset, _update.Count);
        bool isField = reader.Bits(8) == field.Kind.Index && reader.Bits(8) == field.Index;
        value = isField ? field.Codec.Read(ref reader) : default!;
        return isField;
    }
}

/// <summary>
/// The answer to a player's or a backend's call. A result, a <see cref="Refusal"/> and a task all convert to it. For a call that has
/// no result, return <see cref="Refusal.None"/>.
/// </summary>
public readonly struct Reply<T> where T : struct, IValue
{
    internal T Result { get; private init; }

    internal Refusal Refusal { get; private init; }

    internal Task<Reply<T>>? Later { get; private init; }

    /// <summary>Answers with a result.</summary>
    public static implicit operator Reply<T>(T result) => new() { Result = result };

    /// <summary>Refuses the call.</summary>
    public static implicit operator Reply<T>(Refusal refusal) => new() { Refusal = refusal };

    /// <summary>Answers when the task completes. The task can also refuse, with a <see cref="CallException"/>.</summary>
    public static implicit operator Reply<T>(Task<Reply<T>> later) => new() { Later = later };
}

/// <summary>A message or a call that has not been decoded. Only generated code uses this type.</summary>
[EditorBrowsable(EditorBrowsableState.Never)]
public readonly ref struct Request
{
    private readonly Room _room;
    private readonly ulong _responder;
    private readonly ArraySegment<byte> _body;

    internal Request(Room room, in Hook hook, ArraySegment<byte> body)
    {
        _room = room;
        _responder = hook.number;
        _body = body;
        From = hook.player;
        Id = (ushort)hook.id;
    }

    /// <summary>The sender.</summary>
    public PlayerId From { get; }

    /// <summary>The id of the type.</summary>
    public ushort Id { get; }

    /// <summary>Decodes the request. Returns false if its bytes are malformed.</summary>
    public bool TryRead<T>(out T value) where T : struct, IValue => Codec.TryDecode(_body.Array, _body.Offset, _body.Count, out value);

    /// <summary>Ends the call, now or when the reply's task completes.</summary>
    public Refusal Answer<T>(Reply<T> reply) where T : struct, IValue
    {
        _room.Answer(From, _responder, reply);
        return Refusal.None;
    }
}
