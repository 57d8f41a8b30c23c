using System.Text;

namespace Roomcast.Server;

/// <summary>
/// Thrown by the task of <see cref="Room.TransferGroup"/> if the group stays. You can show its message to the players. If
/// nothing catches it, the room stays open, and the caller of a call receives <see cref="Refusal.Exhausted"/> for a full
/// room, or else <see cref="Refusal.NotAllowed"/>.
/// </summary>
public sealed class GroupRefusedException(DisconnectReason reason, string message) : Exception(message)
{
    /// <summary>The cause, such as <c>Full</c>, <c>Locked</c>, <c>Refused</c>, or <c>Left</c> if a member has gone.</summary>
    public DisconnectReason Reason { get; } = reason;
}

public sealed unsafe partial class Room
{
    /// <summary>
    /// Moves players to another room together, or not at all. That room, on any server, first reserves a place for each of
    /// them, and its game is asked in <c>RefuseGroup</c>. When the task completes, the players are about to leave.
    /// </summary>
    /// <param name="members">The players, who must all be connected.</param>
    /// <param name="room">The other room's name. It opens if it is not open.</param>
    /// <param name="options">The type and the options that the room gets if it is new.</param>
    /// <param name="userData">What the room receives in <c>RefuseGroup</c>, and in each member's <see cref="Joiner"/>.</param>
    /// <exception cref="GroupRefusedException">The task fails with this exception if the players all stay here.</exception>
    public Task TransferGroup(IEnumerable<PlayerId> members, string room, IRoomOptions? options = null, ReadOnlySpan<byte> userData = default)
    {
        PlayerId[] players = [.. members];
        InvalidValue error = InvalidValue.None;
        if ((options == null ? RoomOptions.None : RoomOptions.Encode(options, out error)) is not RoomOptions encoded)
        {
            return FailAtOnce<bool>(new GroupRefusedException(DisconnectReason.Refused, $"an option does not fit the schema: {error}"));
        }
        using Utf8 name = new(room), type = new(encoded.Type);
        fixed (void* first = players, data = userData, values = encoded.Encoded)
        {
            var group = new Group
            {
                members = new Bytes(first, players.Length * sizeof(PlayerId)),
                room = name,
                user_data = new Bytes(data, userData.Length),
                options = new EncodedOptions { room_type = type, bytes = new Bytes(values, encoded.Encoded.Length) },
            };
            uint reason;
            return Native.rc_transfer_group(Scope, App.ServerSchema.Table, &group, NextTag(), &reason)
                ? Await(new AwaitedGroup()).Task
                : FailAtOnce<bool>(new GroupRefusedException((DisconnectReason)reason, Native.ReplyText));
        }
    }

    private sealed class AwaitedGroup : TaskCompletionSource, IAwaited
    {
        public void Complete(in Hook hook, ArraySegment<byte> bytes)
        {
            if (hook.refusal == Refusal.None)
            {
                SetResult();
                return;
            }
            SetException(new GroupRefusedException((DisconnectReason)hook.id, Encoding.UTF8.GetString(bytes)));
        }
    }
}
