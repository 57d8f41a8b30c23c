#nullable enable
// What the client does differently when the server has another version of the schema.

using System;
using Roomcast.Evolution;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        // The translation for the connection whose messages the game is handling. It is null if the schemas are the same.
        private Translation? _translation;

        /// <summary>Decodes a predicted state, which the server has encoded with its own schema.</summary>
        internal bool TryDecodeState<T>(ArraySegment<byte> bytes, out T state) where T : struct, IValue
        {
            state = default;
            return (_translation == null || _translation.StateToClient(state, ref bytes))
                && Codec.TryDecode(bytes.Array, bytes.Offset, bytes.Count, out state);
        }

        private SendResult EnqueueMessage<T>(Channel channel, ushort id, T message) where T : IValue =>
            Enqueue(channel, new MessageHeader(_epoch, ToServer.Message, id, timestamp: RenderTimestamp), message);

        private SendResult SendTranslated<T>(Translation translation, T message) where T : struct, IMessage
        {
            SendResult encoded = translation.ToServer(Body.Message, message.Id, message, out ServerBody body);
            return encoded == SendResult.Queued ? EnqueueMessage(message.Channel, body.Id, body) : encoded;
        }

        private SendResult EnqueueCall<T>(ushort id, T call) where T : IValue =>
            Enqueue(Channel.Ordered, new MessageHeader(_epoch, ToServer.Call, _calls.NextNumber, id, RenderTimestamp), call);

        private SendResult SendCall(ICall call)
        {
            if (_translation == null || call.Id >= Protocol.FirstReservedId)
            {
                return EnqueueCall(call.Id, call);
            }
            SendResult encoded = _translation.ToServer(Body.Arguments, call.Id, call, out ServerBody body);
            return encoded == SendResult.Queued ? EnqueueCall(body.Id, body) : encoded;
        }

        // This may run on any thread, so it uses only the session.
        private SendResult SendAnswer<T>(Translation? translation, int epoch, uint number, ushort id, T result) where T : IValue
        {
            if (translation == null)
            {
                return Reply(epoch, number, Refusal.None, result);
            }
            SendResult encoded = translation.ToServer(Body.Result, id, result, out ServerBody body);
            return encoded == SendResult.Queued ? Reply(epoch, number, body.IsKnown ? Refusal.None : Refusal.Unknown, body) : encoded;
        }

        private Refusal Translate(Body part, ref uint id, ref ArraySegment<byte> body) =>
            _translation?.ToClient(part, ref id, ref body) ?? Refusal.None;
    }
}
