#nullable enable
using System;
using Roomcast.Evolution;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        private readonly BitWriter _input = new(Limits.InputBytes);
        private double _frameTicks;

        /// <summary>The room epoch that the game is in, or null if it is not in a room.</summary>
        internal int? Epoch => Self == null ? null : _epoch;

        /// <summary>The number of the last input that was sent.</summary>
        internal uint LastInput { get; private set; }

        /// <summary>The render time as it is sent to the room, in units of 1/256 tick.</summary>
        private uint? RenderTimestamp =>
            RenderTime is Moment time ? unchecked((time.Tick.Number << 8) + (uint)(time.Fraction * 256 + 0.5f)) : null;

        /// <summary>
        /// Sends the input for one tick to a room that moves its players by inputs. The input can be any message of up
        /// to <see cref="Limits.InputBytes"/> bytes, and the channel of its type is ignored. A predictor calls this
        /// method for you at the room's tick rate.
        /// </summary>
        public SendResult SendInput<T>(T input) where T : struct, IMessageToServer
        {
            _input.Clear();
            SendResult encoded = Codec.Encode(input, _input).ToSendResult();
            if (encoded != SendResult.Queued || _input.Length > Limits.InputBytes)
            {
                return encoded != SendResult.Queued ? encoded : SendResult.TooLong;
            }
            var bytes = new ArraySegment<byte>(_input.Buffer, 0, _input.Length);
            ServerBody body = _translation?.InputToServer(input.Id, bytes) ?? new ServerBody(input.Id, bytes, isKnown: true);
            lock (_session.SyncRoot)
            {
                if (Epoch != _session.Inbound.Epoch)
                {
                    return SendResult.NotInRoom;
                }
                InputHistory inputs = _session.Inbound.Inputs;
                inputs.Add(body.Id, RenderTimestamp, body.Bytes);
                LastInput = inputs.LastNumber;
                return Enqueue(Channel.Newest, new MessageHeader(_epoch, ToServer.Inputs, body.Id, inputs.FirstNumber), new InputsBody(inputs));
            }
        }

        internal bool IsLastInput(BitWriter encoded)
        {
            int same = 0;
            while (same < encoded.Length && same < _input.Length && encoded.Buffer[same] == _input.Buffer[same])
            {
                same++;
            }
            return same == encoded.Length && same == _input.Length;
        }

        /// <summary>Returns the time, in ticks, of the frames since the last call.</summary>
        internal double TakeFrameTicks()
        {
            double ticks = _frameTicks;
            _frameTicks = 0;
            return ticks;
        }

        internal InputAck? TakeInputAck(byte[] state)
        {
            lock (_session.SyncRoot)
            {
                return _session.Inbound.Inputs.TakeAck(state);
            }
        }
    }
}
