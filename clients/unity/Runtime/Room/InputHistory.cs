#nullable enable
using System;
using System.Numerics;

namespace Roomcast.Room
{
    /// <summary>
    /// The client's recent inputs, with their sequence numbers. Each message repeats the inputs that the room has not
    /// acked, so a lost message delays an input by one tick instead of one RTT. The numbers continue from one room
    /// epoch to the next.
    /// </summary>
    internal sealed class InputHistory
    {
        private const int HasTimestampFlag = 0x80;
        private const int EntryBytes = 1 + 4 + Limits.InputBytes;

        // A ring buffer, indexed by the low bits of the input's number.
        private readonly byte[] _entries = new byte[Limits.InputsPerMessage * EntryBytes];
        private readonly int[] _lengths = new int[Limits.InputsPerMessage];
        private readonly byte[] _state = new byte[Limits.PredictedBytes];
        private uint _sentThisEpoch;
        private uint _unacked;
        private ushort _messageId;
        private InputAck? _newestAck;

        /// <summary>The number of the last input that was sent.</summary>
        public uint LastNumber { get; private set; }

        /// <summary>The number of the first input that the next message carries.</summary>
        public uint FirstNumber => unchecked(LastNumber - _unacked + 1);

        public void BeginEpoch()
        {
            _sentThisEpoch = 0;
            _unacked = 0;
            _newestAck = null;
        }

        public void Add(ushort id, uint? timestamp, ReadOnlySpan<byte> body)
        {
            _unacked = id == _messageId ? Math.Min(_unacked + 1, Limits.InputsPerMessage) : 1;
            _messageId = id;
            LastNumber = unchecked(LastNumber + 1);
            _sentThisEpoch = Math.Min(_sentThisEpoch, int.MaxValue) + 1;
            int index = (int)(LastNumber % Limits.InputsPerMessage);
            var entry = new ByteWriter(_entries.AsSpan(index * EntryBytes, EntryBytes));
            entry.Byte(body.Length | (timestamp == null ? 0 : HasTimestampFlag));
            if (timestamp is uint renderTime)
            {
                entry.UInt32(renderTime);
            }
            entry.Bytes(body);
            _lengths[index] = entry.Length;
        }

        public void Write(BitWriter writer)
        {
            for (uint offset = 0; offset < _unacked; offset++)
            {
                int index = (int)(unchecked(FirstNumber + offset) % Limits.InputsPerMessage);
                writer.Raw(_entries.AsSpan(index * EntryBytes, _lengths[index]));
            }
        }

        /// <summary>
        /// Reads the room's ack of an input, with the authoritative position and state after that input. Returns false
        /// if the ack is malformed.
        /// </summary>
        public bool ReadAck(ref ByteReader reader, bool hasParent)
        {
            uint number = reader.Varint();
            Vector3? position = reader.Vector();
            Carrier? carrier = hasParent ? reader.Carrier() : null;
            bool isValid = position != null && (!hasParent || (carrier != null && Carrier.CanCarry(position.Value)));
            if (reader.Failed || !isValid || reader.Remaining > Limits.PredictedBytes)
            {
                return false;
            }
            uint inputsAfter = unchecked(LastNumber - number);
            if (inputsAfter < _sentThisEpoch)
            {
                _unacked = Math.Min(_unacked, inputsAfter);
                _newestAck = new InputAck { Number = number, Position = position!.Value, Carrier = carrier, StateBytes = reader.Remaining };
                reader.Rest().CopyTo(_state);
            }
            return true;
        }

        /// <summary>Returns the newest ack and copies its state. Then returns null until another ack arrives.</summary>
        public InputAck? TakeAck(byte[] state)
        {
            InputAck? ack = _newestAck;
            Array.Copy(_state, state, ack?.StateBytes ?? 0);
            _newestAck = null;
            return ack;
        }
    }

    /// <summary>The last input that the room applied, and the authoritative result.</summary>
    internal struct InputAck
    {
        public uint Number;
        public Vector3 Position;
        public Carrier? Carrier;
        public int StateBytes;
    }

    internal readonly struct InputsBody : IValue
    {
        private readonly InputHistory _inputs;

        public InputsBody(InputHistory inputs) => _inputs = inputs;

        public void Write(BitWriter writer) => _inputs.Write(writer);

        public void Read(ref BitReader reader) => throw new NotSupportedException("only a server reads inputs");
    }
}
