#nullable enable
using System;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        private readonly BitWriter _input = new(Limits.InputBytes);
        private double _frameTicks;

        /// <summary>The visit that the game is in.</summary>
        internal int? Visit => Self == null ? null : _visit;

        /// <summary>The number of the last input sent.</summary>
        internal uint LastInput { get; private set; }

        /// <summary>The moment that is being drawn, in 256ths of a tick, as the room is told it.</summary>
        private uint? Stamp =>
            RenderTime is Moment time ? unchecked((time.Tick.Number << 8) + (uint)(time.Fraction * 256 + 0.5f)) : null;

        /// <summary>
        /// Sends the input for one tick, to a room that moves its players by inputs. It is any message of up to
        /// <see cref="Limits.InputBytes"/>, whatever its channel. A predictor calls this at the room's pace.
        /// </summary>
        public SendResult SendInput<T>(T input) where T : struct, IMessageToServer
        {
            _input.Clear();
            SendResult encoded = Codec.Encode(input, _input).ToSendResult();
            if (encoded != SendResult.Queued || _input.Length > Limits.InputBytes)
            {
                return encoded != SendResult.Queued ? encoded : SendResult.TooLong;
            }
            lock (_session.Gate)
            {
                if (Visit != _session.Inbound.Visit)
                {
                    return SendResult.NotInRoom;
                }
                Inputs inputs = _session.Inbound.Inputs;
                inputs.Add(input.Id, Stamp, _input.Buffer.AsSpan(0, _input.Length));
                LastInput = inputs.Last;
                return Post(Channel.Newest, new Head(_visit, ToServer.Inputs, input.Id, inputs.First), new InputsBody(inputs));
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

        /// <summary>The ticks that the frames since the last call stand for.</summary>
        internal double TakeFrameTicks()
        {
            double ticks = _frameTicks;
            _frameTicks = 0;
            return ticks;
        }

        internal Applied? TakeApplied(byte[] state)
        {
            lock (_session.Gate)
            {
                return _session.Inbound.Inputs.TakeApplied(state);
            }
        }
    }
}
