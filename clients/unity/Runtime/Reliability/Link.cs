#nullable enable
using System;
using System.Collections.Generic;

namespace Roomcast.Reliability
{
    /// <summary>
    /// One end of the reliability layer, which provides acks, four channels and fragmentation inside netcode payloads.
    /// Every queue is bounded, and only accepted data is acked. There is no head-of-line blocking between channels.
    /// </summary>
    internal sealed class Link
    {
        private readonly BlockPool _pool = new();
        private readonly AckWriter _acks = new();
        private readonly NewestChannel _newest = new();
        private readonly Queue<Block> _unreliable = new(Limits.UnreliableQueueBlocks);
        private readonly SegmentSender _unorderedOut;
        private readonly SegmentSender _orderedOut;
        private readonly SegmentReceiver _unorderedIn;
        private readonly SegmentReceiver _orderedIn;
        private Block? _openUnreliable;
        private int _firstChannel;
        private bool _isMalformed;

        public Link()
        {
            SentPackets = new SentPacketTracker(_newest);
            _unorderedOut = new SegmentSender(_pool, Frames.Unordered);
            _orderedOut = new SegmentSender(_pool, Frames.Ordered);
            _unorderedIn = new SegmentReceiver(_pool, Channel.Unordered);
            _orderedIn = new SegmentReceiver(_pool, Channel.Ordered);
        }

        public CongestionController Congestion { get; } = new();

        public SentPacketTracker SentPackets { get; }

        public AckWriter Acks => _acks;

        /// <summary>True if the peer has violated the protocol. The connection must then be closed.</summary>
        public bool HasProtocolError => _isMalformed || _newest.HasProtocolError || _unorderedIn.HasProtocolError || _orderedIn.HasProtocolError;

        /// <summary>True if every reliable message has been acked.</summary>
        public bool IsDrained => _unorderedOut.IsEmpty && _orderedOut.IsEmpty;

        /// <summary>The number of the first ordered segment that has not been consumed.</summary>
        public ushort OrderedNext => _orderedIn.Next;

        /// <summary>Queues a message. Only the newest-only channel uses the key.</summary>
        public SendResult Send(Channel channel, uint key, ReadOnlySpan<byte> message)
        {
            bool isReliable = channel is Channel.Ordered or Channel.Unordered;
            if (message.Length > (isReliable ? Limits.LinkMessageBytes : Limits.UnfragmentedBytes))
            {
                return SendResult.TooLarge;
            }
            bool isQueued = channel switch
            {
                Channel.Ordered => _orderedOut.TryQueue(message),
                Channel.Unordered => _unorderedOut.TryQueue(message),
                Channel.Newest => _newest.TryQueue(key, message),
                _ => TryQueueUnreliable(message),
            };
            return isQueued ? SendResult.Queued : SendResult.QueueFull;
        }

        /// <summary>
        /// Returns the time at which <see cref="Write"/> next has work, unless a packet arrives or a message is queued
        /// first.
        /// </summary>
        public long DeadlineUs(ulong sequence) => Math.Min(
            Math.Min(_acks.DeadlineUs, SentPackets.DeadlineUs),
            HasFramesFor(sequence) ? Congestion.MaySendAtUs(SentPackets.BytesInFlight) : long.MaxValue);

        /// <summary>Writes the payload that is due, for the packet with this sequence. Returns its length, or 0.</summary>
        public int Write(long nowUs, ulong sequence, Span<byte> payload)
        {
            SentPackets.DetectLosses(nowUs);
            bool hasFrames = HasFramesFor(sequence) && Congestion.MaySend(nowUs, SentPackets.BytesInFlight);
            if (!hasFrames && !_acks.IsDue(nowUs))
            {
                return 0;
            }
            SentPacket packet = SentPackets.Begin(nowUs, sequence);
            var writer = new ByteWriter(payload);
            _acks.Write(nowUs, ref writer);
            if (hasFrames)
            {
                WriteFrames(ref writer, packet);
                payload[0] |= AckWriter.NeedsAck;
                int networkBytes = writer.Length + CongestionController.PacketOverheadBytes;
                Congestion.OnSent(nowUs, networkBytes, SentPackets.BytesInFlight, SentPackets.TimeoutUs);
                SentPackets.MarkInFlight(packet, networkBytes);
            }
            return writer.Length;
        }

        /// <summary>
        /// Processes a payload that has passed the replay window. Returns false if the packet will not be acked.
        /// </summary>
        public bool Receive(long nowUs, ulong sequence, ReadOnlySpan<byte> payload, ILinkSink sink)
        {
            var reader = new ByteReader(payload);
            int flags = reader.Byte();
            _isMalformed |= !SentPackets.ReadAck(nowUs, flags, ref reader);
            if (HasProtocolError)
            {
                return false;
            }
            if (SentPackets.TryTakeSummary(nowUs, out AckSummary ack))
            {
                Congestion.OnAcked(nowUs, ack, SentPackets.JitterUs, SentPackets.TimeoutUs);
            }
            bool acceptedAll = true;
            while (reader.Remaining > 0 && !HasProtocolError)
            {
                int type = reader.Byte();
                ReadOnlySpan<byte> body = type >= Frames.NoLengthFlag ? reader.Rest() : reader.Bytes(reader.Varint());
                _isMalformed |= reader.Failed;
                acceptedAll &= !reader.Failed && ReceiveFrame(type % Frames.NoLengthFlag, body, sink);
            }
            if (acceptedAll)
            {
                _acks.Record(nowUs, sequence, (flags & AckWriter.NeedsAck) != 0);
            }
            return acceptedAll;
        }

        private bool HasFramesFor(ulong sequence) =>
            (_newest.IsDue || _unreliable.Count > 0 || _orderedOut.IsDue || _unorderedOut.IsDue) && SentPackets.HasCapacityFor(sequence);

        private bool ReceiveFrame(int type, ReadOnlySpan<byte> body, ILinkSink sink)
        {
            switch (type)
            {
                case Frames.Unreliable when Frames.IsBundle(body):
                    Frames.Deliver(body, Channel.Unreliable, sink);
                    return true;
                case Frames.Unreliable:
                    _isMalformed = true;
                    return false;
                case Frames.Newest:
                    return _newest.Receive(body, sink);
                case >= Frames.Unordered and < Frames.Ordered:
                    return _unorderedIn.Receive((SegmentKind)(type - Frames.Unordered), body, sink);
                case >= Frames.Ordered and <= Frames.Ordered + (int)SegmentKind.LastFragment:
                    return _orderedIn.Receive((SegmentKind)(type - Frames.Ordered), body, sink);
                default:
                    return type < Frames.FirstUpperLayerType || sink.OnFrame(type, body);
            }
        }

        // The channels go first in round-robin order, so that each can send a frame that needs a whole packet.
        private void WriteFrames(ref ByteWriter writer, SentPacket packet)
        {
            _firstChannel = (_firstChannel + 1) % 4;
            for (int i = 0; i < 4; i++)
            {
                switch ((_firstChannel + i) % 4)
                {
                    case 0:
                        _newest.Write(ref writer, packet);
                        break;
                    case 1:
                        _orderedOut.Write(ref writer, packet);
                        break;
                    case 2:
                        _unorderedOut.Write(ref writer, packet);
                        break;
                    default:
                        WriteUnreliable(ref writer);
                        break;
                }
            }
        }

        private bool TryQueueUnreliable(ReadOnlySpan<byte> message)
        {
            if (_unreliable.Count > 0 && _openUnreliable!.TryBundle(message))
            {
                return true;
            }
            if (_unreliable.Count == Limits.UnreliableQueueBlocks)
            {
                return false;
            }
            _openUnreliable = _pool.GetBundle(message);
            _unreliable.Enqueue(_openUnreliable);
            return true;
        }

        private void WriteUnreliable(ref ByteWriter writer)
        {
            while (_unreliable.Count > 0 && Frames.TryBegin(ref writer, Frames.Unreliable, _unreliable.Peek().Length))
            {
                writer.Bytes(_unreliable.Peek().Bytes);
                _pool.Release(_unreliable.Dequeue());
            }
        }
    }
}
