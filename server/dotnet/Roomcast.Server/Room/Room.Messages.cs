using System.Runtime.InteropServices;
using Roomcast.Room;

namespace Roomcast.Server;

public sealed partial class Room
{
    /// <summary>Sends a message on the channel that the schema gives its type.</summary>
    public unsafe SendResult Send<T>(To to, T message) where T : struct, IMessageToClient
    {
        List<PlayerId> group = ThreadState.Current.Group;
        group.Clear();
        for (int i = 0; i < (to.Players?.Count ?? 0); i++)
        {
            // The native library takes this list as it is, and no player has the id 0 there.
            if (to.Players![i].OrNull() is PlayerId player)
            {
                group.Add(player);
            }
        }
        InvalidValue error = Encode(message, out ReadOnlySpan<byte> body);
        if (error != InvalidValue.None)
        {
            LogMistake("Send", typeof(T), error);
            return error.ToSendResult();
        }
        Recipients recipients = to.Recipients;
        (ushort id, Channel channel) = (message.Id, message.Channel);
        Span<PlayerId> players = CollectionsMarshal.AsSpan(group);
        fixed (void* first = players, start = body)
        {
            var list = new Bytes(first, players.Length * sizeof(PlayerId));
            return Native.rc_send(Scope, &recipients, list, id, (byte)channel, new Bytes(start, body.Length));
        }
    }

    /// <summary>Makes a call (RPC) to a player's client. The task completes in the first tick after the answer has arrived.</summary>
    /// <exception cref="CallException">
    /// The task fails with this exception if the call has no result. If nothing catches it, it is logged and the room
    /// stays open, because any client can cause it.
    /// </exception>
    public unsafe Task<TResult> CallAsync<TResult>(PlayerId player, ICallToClient<TResult> call) where TResult : struct, IValue
    {
        InvalidValue error = Encode(call, out ReadOnlySpan<byte> body);
        if (error != InvalidValue.None)
        {
            LogMistake("CallAsync", call.GetType(), error);
            return Task.FromException<TResult>(new CallException(error.ToSendResult()));
        }
        fixed (byte* start = body)
        {
            Native.rc_call(Scope, player, call.Id, call.Timeout, new Bytes(start, body.Length), NextTag());
        }
        return Await(new AwaitedCall<TResult>()).Task;
    }

    internal void Answer<T>(PlayerId caller, ulong responder, Reply<T> reply) where T : struct, IValue
    {
        if (reply.Later != null)
        {
            AnswerLater(caller, responder, reply.Later);
            return;
        }
        Refusal refusal = reply.Refusal;
        ReadOnlySpan<byte> result = default;
        if (refusal == Refusal.None && Encode(reply.Result, out result) is not InvalidValue.None and var error)
        {
            LogMistake("a call's handler", typeof(T), error);
            refusal = Refusal.Internal;
        }
        unsafe
        {
            fixed (byte* start = result)
            {
                Native.rc_answer(Scope, caller, responder, refusal, new Bytes(start, result.Length));
            }
        }
    }

    // It is async void, so that any other exception reaches the room's context and closes the room.
    private async void AnswerLater<T>(PlayerId caller, ulong responder, Task<Reply<T>> later) where T : struct, IValue
    {
        Reply<T> reply;
        try
        {
            reply = await later;
        }
        catch (CallException error)
        {
            reply = error.Failure == CallFailure.Refused ? error.Refusal : Refusal.Internal;
            if (error.Failure != CallFailure.Refused)
            {
                LogMistake("a call's handler", typeof(T), error);
            }
        }
        catch (SaveException error)
        {
            reply = Refusal.Internal;
            LogMistake("a call's handler", typeof(T), error.Message);
        }
        catch (GroupRefusedException error)
        {
            reply = error.Reason == DisconnectReason.Full ? Refusal.Exhausted : Refusal.NotAllowed;
        }
        catch (JobNotStartedException)
        {
            reply = Refusal.Exhausted;
        }
        Answer(caller, responder, reply);
    }

    /// <summary>Encodes a value into the thread's buffer.</summary>
    internal static InvalidValue Encode<T>(T value, out ReadOnlySpan<byte> bytes) where T : IValue
    {
        BitWriter writer = ThreadState.Current.Writer;
        writer.Clear();
        InvalidValue error = Codec.Encode(value, writer);
        bytes = writer.Buffer.AsSpan(0, writer.Length);
        return error;
    }

    private sealed class AwaitedCall<T> : TaskCompletionSource<T>, IAwaited where T : struct, IValue
    {
        public void Complete(in Hook hook, ArraySegment<byte> bytes)
        {
            if ((CallOutcome)hook.id == CallOutcome.Answered && Codec.TryDecode(bytes.Array, bytes.Offset, bytes.Count, out T result))
            {
                SetResult(result);
                return;
            }
            SetException((CallOutcome)hook.id switch
            {
                CallOutcome.Answered => new CallException(Refusal.Malformed),
                CallOutcome.Refused => new CallException(hook.refusal),
                CallOutcome.TimedOut => new CallException(CallFailure.TimedOut),
                CallOutcome.TooLarge => new CallException(SendResult.TooLarge),
                CallOutcome.QueueFull => new CallException(SendResult.QueueFull),
                _ => new CallException(CallFailure.Disconnected),
            });
        }
    }
}
