// What a backend or a player does over HTTP: creating a room, and calling one.

using Roomcast.Room;

namespace Roomcast.Server;

public sealed unsafe partial class Simulator
{
    /// <summary>Creates a private room with these options, and runs until its creator is in it or has been refused.</summary>
    /// <exception cref="InvalidOperationException">
    /// The game refuses the options, or the room exists. The message is the text that a player would get.
    /// </exception>
    public RoomClient CreateRoom(string room, IRoomOptions options, ulong? clientId = null)
    {
        ulong id = clientId ?? NextClientId;
        RoomOptions encoded = RoomOptions.Encode(options, out InvalidValue error)
            ?? throw new ArgumentException($"An option does not fit the schema: {error}.", nameof(options));
        if (_app.CheckOptions(id, encoded) is string why)
        {
            throw new InvalidOperationException(why);
        }
        RunUntil(() => TryReserve(room, id, encoded));
        return Join(room, id);
    }

    /// <summary>Calls a room as a backend does, and runs until the room answers in <c>OnBackendCall</c>.</summary>
    /// <exception cref="CallException">The call has no result. The refusal is <c>NotFound</c> if the room is not open.</exception>
    public TResult CallRoom<TResult>(string room, ICallToServer<TResult> call) where TResult : struct, IValue
    {
        uint number = StartCall(room, call);
        for (TimeSpan end = Now + call.Timeout; Now < end; RunStep())
        {
            using Use native = Enter();
            Refusal refusal = Refusal.None;
            if (Native.rc_simulator_take_answer(native, number, &refusal))
            {
                byte[] bytes = refusal == Refusal.None ? Native.rc_reply().Items<byte>().ToArray() : throw new CallException(refusal);
                return Codec.TryDecode(bytes, 0, bytes.Length, out TResult result) ? result : throw new CallException(Refusal.Malformed);
            }
        }
        throw new CallException(CallFailure.TimedOut);
    }

    /// <summary>Returns false while the store is asked whether the room exists.</summary>
    private bool TryReserve(string room, ulong clientId, RoomOptions options)
    {
        using Use native = Enter();
        using Utf8 name = new(room), type = new(options.Type);
        fixed (byte* start = options.Encoded)
        {
            var encoded = new EncodedOptions { room_type = type, bytes = new Bytes(start, options.Encoded.Length) };
            bool isLoading;
            ThrowUnless(Native.rc_simulator_create_room(native, _app.Schema.Table, name, clientId, &encoded, &isLoading));
            return !isLoading;
        }
    }

    private uint StartCall(string room, ICall call)
    {
        var writer = new BitWriter();
        if (Codec.Encode(call, writer) is not InvalidValue.None and var error)
        {
            throw new CallException(error.ToSendResult());
        }
        using Use native = Enter();
        using var name = new Utf8(room);
        fixed (byte* start = writer.Buffer)
        {
            uint number;
            bool isOpen = Native.rc_simulator_call_room(native, name, call.Id, new Bytes(start, writer.Length), &number);
            ThrowUnless(true);
            return isOpen ? number : throw new CallException(Refusal.NotFound);
        }
    }
}
