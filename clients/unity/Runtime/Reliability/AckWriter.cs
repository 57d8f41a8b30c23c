#nullable enable
using System;

namespace Roomcast.Reliability
{
    /// <summary>
    /// Records which packets were processed, and writes the ack header. Each packet is included in four acks, so the
    /// loss of one ack does not cause a retransmission.
    /// </summary>
    internal sealed class AckWriter
    {
        public const int NeedsAck = 1;
        public const int RunForm = 1;
        public const int BitsForm = 2;
        public const int UnknownDelay = 255;

        // The ack delay: long enough for the rest of a tick's datagrams to arrive, and short enough for the ack to
        // reach the server before the next tick.
        private const long DelayUs = 2_000;

        // The longest time that an ack waits for a send time.
        private const long HoldUs = 35_000;
        private const int MaxUnacked = 32;
        private const int MaxRun = 31;

        private readonly SequenceWindow _processed = new();
        private readonly ulong[] _oldestByAck = { ulong.MaxValue, ulong.MaxValue, ulong.MaxValue, ulong.MaxValue };
        private int _ackIndex;
        private int _unacked;
        private bool _hasNewPackets;
        private long _highestAtUs;
        private long _pendingSinceUs;
        private long _dueAtUs;

        /// <summary>When an ack must be sent, even if there is nothing else to send.</summary>
        public long DeadlineUs => _unacked >= MaxUnacked ? 0 : _unacked > 0 ? _dueAtUs : long.MaxValue;

        public bool IsDue(long nowUs) => nowUs >= DeadlineUs;

        /// <summary>Lets the pending ack wait, so that it can share a packet with the game's next messages.</summary>
        public void Hold() => _dueAtUs = _pendingSinceUs + HoldUs;

        /// <summary>Ends the wait. The usual delay remains, in which the game can queue its messages.</summary>
        public void Release(long nowUs) => _dueAtUs = Math.Min(_dueAtUs, nowUs + DelayUs);

        /// <summary>Returns the newest sequence that a payload acks, and how long that packet waited for the ack.</summary>
        public static (ushort Sequence, long DelayUs)? NewestAck(ReadOnlySpan<byte> payload)
        {
            var reader = new ByteReader(payload);
            int form = reader.Byte() >> 1 & 3;
            ushort sequence = reader.UInt16();
            byte delayMs = reader.Byte();
            return !reader.Failed && form is RunForm or BitsForm && delayMs != UnknownDelay ? (sequence, delayMs * 1000L) : null;
        }

        public void Record(long nowUs, ulong sequence, bool needsAck)
        {
            _processed.Add(sequence);
            if (sequence == _processed.Highest)
            {
                _highestAtUs = nowUs;
            }
            _hasNewPackets = true;
            if (needsAck)
            {
                if (_unacked == 0)
                {
                    _pendingSinceUs = nowUs;
                    _dueAtUs = nowUs + DelayUs;
                }
                _unacked++;
                _oldestByAck[_ackIndex] = Math.Min(_oldestByAck[_ackIndex], sequence);
            }
        }

        /// <summary>Writes a header whose <see cref="NeedsAck"/> bit is clear.</summary>
        public void Write(long nowUs, ref ByteWriter writer)
        {
            if (!_hasNewPackets)
            {
                writer.Byte(0);
                return;
            }
            ulong ack = _processed.Highest;
            int range = TakeAckRange();
            int run = 0;
            while (run < range && run < MaxRun && _processed.Contains(ack - 1 - (ulong)run))
            {
                run++;
            }
            int bitBytes = run == range ? 0 : (range + 7) / 8;
            writer.Byte(bitBytes == 0 ? RunForm << 1 | run << 3 : BitsForm << 1 | (bitBytes - 1) << 3);
            writer.UInt16((int)ack);
            writer.Byte((int)Math.Min((nowUs - _highestAtUs) / 1000, UnknownDelay));
            for (int i = 0; i < bitBytes; i++)
            {
                int bits = 0;
                for (int bit = 0; bit < 8; bit++)
                {
                    bits |= _processed.Contains(ack - 1 - (ulong)(8 * i + bit)) ? 1 << bit : 0;
                }
                writer.Byte(bits);
            }
        }

        private int TakeAckRange()
        {
            ulong oldest = _processed.Highest;
            foreach (ulong sequence in _oldestByAck)
            {
                oldest = Math.Min(oldest, sequence);
            }
            _ackIndex = (_ackIndex + 1) % _oldestByAck.Length;
            _oldestByAck[_ackIndex] = ulong.MaxValue;
            _unacked = 0;
            _hasNewPackets = false;
            return (int)Math.Min(_processed.Highest - oldest, Limits.Window - 1);
        }
    }
}
