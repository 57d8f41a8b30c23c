#nullable enable
using System;

namespace Roomcast.Reliability
{
    /// <summary>
    /// Tracks the packets in flight. It reads acks, estimates the RTT with the smoothing of RFC 6298, and detects
    /// packet loss by time thresholds.
    /// </summary>
    internal sealed class SentPacketTracker
    {
        private const long InitialTimeoutUs = 250_000;
        private const long MinAckDelayUs = 40_000;
        private const long BurstGapUs = 500;
        private const int JitterSamples = 16;
        private const double LossWeight = 1.0 / 64;

        private readonly SentPacket[] _packets = new SentPacket[Limits.Window];
        private readonly NewestChannel _newest;
        private AckSummary _summary;
        private ulong _lastSent;
        private ulong _oldestInFlight;
        private ulong _oldestCounted;
        private ulong? _highestAcked;
        private long _deviationUs;
        private long _lastSampleUs;
        private long _peerDelayUs;
        private int _timeouts;
        private int _samples;

        public SentPacketTracker(NewestChannel newest)
        {
            _newest = newest;
            for (int i = 0; i < _packets.Length; i++)
            {
                _packets[i] = new SentPacket();
            }
        }

        /// <summary>The smoothed RTT. Zero until it has been measured.</summary>
        public long RoundTripUs { get; private set; }

        public long JitterUs { get; private set; }

        public double Loss { get; private set; }

        /// <summary>
        /// The bytes that need an ack and were sent after the newest acked packet, as SCReAM counts them. A timeout
        /// does not lower this, because the packets may still be in a queue.
        /// </summary>
        public int BytesInFlight { get; private set; }

        /// <summary>The retransmission timeout, without backoff.</summary>
        public long TimeoutUs => RoundTripUs == 0
            ? InitialTimeoutUs
            : Math.Max(ReorderThresholdUs, RoundTripUs + 4 * _deviationUs) + Math.Max(_peerDelayUs, MinAckDelayUs);

        /// <summary>When the oldest packet in flight counts as lost, unless it is acked first.</summary>
        public long DeadlineUs
        {
            get
            {
                for (ulong sequence = _oldestInFlight; sequence <= _lastSent; sequence++)
                {
                    if (Find(sequence) is { State: PacketState.InFlight } packet)
                    {
                        return LostAtUs(packet);
                    }
                }
                return long.MaxValue;
            }
        }

        private long ReorderThresholdUs => RoundTripUs + Math.Max(Math.Max(RoundTripUs / 8, 4 * JitterUs), 1000);

        /// <summary>
        /// Returns true if the oldest packet in flight stays in the window when this sequence number is sent, with a
        /// margin for acks and keep-alives.
        /// </summary>
        public bool HasCapacityFor(ulong sequence) => _oldestInFlight > _lastSent || sequence - _oldestInFlight < Limits.Window - 32;

        public SentPacket Begin(long nowUs, ulong sequence)
        {
            for (; _oldestInFlight <= _lastSent && sequence - _oldestInFlight >= Limits.Window; _oldestInFlight++)
            {
                if (Find(_oldestInFlight) is { State: PacketState.InFlight } evicted)
                {
                    MarkLost(evicted);
                }
            }
            if (_oldestInFlight > _lastSent)
            {
                _oldestInFlight = sequence;
            }
            if (BytesInFlight == 0)
            {
                _oldestCounted = sequence;
            }
            for (; sequence - _oldestCounted >= Limits.Window; _oldestCounted++)
            {
                StopCounting(Find(_oldestCounted));
            }
            _lastSent = sequence;
            SentPacket packet = _packets[sequence % Limits.Window];
            packet.Reset(sequence, nowUs);
            return packet;
        }

        public void MarkInFlight(SentPacket packet, int networkBytes)
        {
            packet.State = PacketState.InFlight;
            packet.Bytes = networkBytes;
            packet.IsCounted = true;
            BytesInFlight += networkBytes;
        }

        /// <summary>Takes what the latest ack has shown. Returns false if it acked no new packet.</summary>
        public bool TryTakeSummary(long nowUs, out AckSummary summary)
        {
            if (_summary.Packets == 0)
            {
                _summary = new AckSummary { LostBytes = _summary.LostBytes };
                summary = default;
                return false;
            }
            DetectLosses(nowUs);
            summary = _summary;
            _summary = default;
            return true;
        }

        /// <summary>
        /// Reads the ack whose form <paramref name="flags"/> gives. Returns false if the ack is malformed.
        /// </summary>
        public bool ReadAck(long nowUs, int flags, ref ByteReader reader)
        {
            int form = flags >> 1 & 3;
            int count = flags >> 3;
            if (form is not (AckWriter.RunForm or AckWriter.BitsForm))
            {
                return form == 0;
            }
            ulong age = (ushort)(_lastSent - reader.UInt16());
            int delayMs = reader.Byte();
            var bits = new ByteReader(form == AckWriter.BitsForm ? reader.Bytes((uint)count + 1) : default);
            if (reader.Failed || age >= Limits.Window || age > _lastSent)
            {
                return !reader.Failed;
            }
            ulong ack = _lastSent - age;
            if (Find(ack) is SentPacket highest && !(ack <= _highestAcked))
            {
                for (; _oldestCounted <= ack; _oldestCounted++)
                {
                    StopCounting(Find(_oldestCounted));
                }
                _highestAcked = ack;
                _timeouts = 0;
                UpdateRoundTrip(nowUs - highest.SentAtUs, delayMs, neededAck: highest.State != PacketState.Resolved);
            }
            _summary.IsWithinBurst = Find(ack) is SentPacket acked
                && Find(ack + 1) is { IsCounted: true } next
                && next.SentAtUs - acked.SentAtUs <= BurstGapUs;
            Acknowledge(ack);
            for (int i = 0, octet = 0; i < (form == AckWriter.BitsForm ? 8 * (count + 1) : count); i++)
            {
                octet = i % 8 == 0 ? bits.Byte() : octet >> 1;
                if (form == AckWriter.RunForm || (octet & 1) != 0)
                {
                    Acknowledge(ack - 1 - (ulong)i);
                }
            }
            return true;
        }

        public void DetectLosses(long nowUs)
        {
            bool timedOut = false;
            for (; _oldestInFlight <= _lastSent; _oldestInFlight++)
            {
                if (Find(_oldestInFlight) is { State: PacketState.InFlight } packet)
                {
                    if (nowUs < LostAtUs(packet))
                    {
                        break;
                    }
                    timedOut |= !HasLaterAck(packet);
                    MarkLost(packet);
                }
            }
            _timeouts = Math.Min(_timeouts + (timedOut ? 1 : 0), 5);
        }

        private bool HasLaterAck(SentPacket packet) => packet.Sequence < _highestAcked && RoundTripUs != 0;

        private long LostAtUs(SentPacket packet) => packet.SentAtUs
            + (HasLaterAck(packet) ? ReorderThresholdUs : Math.Max(TimeoutUs, Math.Min(TimeoutUs << _timeouts, Durations.SecondUs)));

        private SentPacket? Find(ulong sequence) =>
            _packets[sequence % Limits.Window] is var packet && packet.Sequence == sequence ? packet : null;

        private void StopCounting(SentPacket? packet)
        {
            if (packet is { IsCounted: true })
            {
                packet.IsCounted = false;
                BytesInFlight -= packet.Bytes;
            }
        }

        private void Acknowledge(ulong sequence)
        {
            if (Find(sequence) is not { State: not PacketState.Resolved } packet)
            {
                return;
            }
            bool wasLate = packet.State == PacketState.PresumedLost;
            Loss = Math.Max(0, Loss - (wasLate ? LossWeight : Loss * LossWeight));
            packet.State = PacketState.Resolved;
            packet.Report(wasAcked: true, _newest);
            _summary.Packets++;
            _summary.Bytes += packet.Bytes;
            _summary.LateBytes += wasLate ? packet.Bytes : 0;
        }

        private void MarkLost(SentPacket packet)
        {
            Loss += (1 - Loss) * LossWeight;
            packet.State = PacketState.PresumedLost;
            _summary.LostBytes += packet.Bytes;
            packet.Report(wasAcked: false, _newest);
        }

        private void UpdateRoundTrip(long elapsedUs, int delayMs, bool neededAck)
        {
            if (delayMs == AckWriter.UnknownDelay)
            {
                return;
            }
            long sampleUs = Math.Max(elapsedUs - delayMs * 1000, 1);
            if (RoundTripUs == 0)
            {
                RoundTripUs = sampleUs;
                _lastSampleUs = sampleUs;
                _deviationUs = sampleUs / 2;
            }

            // A peer may take any time to ack a packet that needs no ack, so that delay must not raise the timeout.
            _peerDelayUs = Math.Max(neededAck ? delayMs * 1000 : 0, _peerDelayUs - _peerDelayUs / 16);
            _deviationUs += (Math.Abs(sampleUs - RoundTripUs) - _deviationUs) / 4;
            // A new connection learns its jitter faster, but only from falls, which a growing queue cannot cause.
            JitterUs += (Math.Abs(sampleUs - _lastSampleUs) - JitterUs) / (sampleUs < _lastSampleUs ? _samples : JitterSamples);
            _samples = Math.Min(_samples + 1, JitterSamples);
            RoundTripUs += (sampleUs - RoundTripUs) / 8;
            _lastSampleUs = sampleUs;
            _summary.RoundTripUs = sampleUs;
            _summary.AckDelayUs = delayMs * 1000;
        }
    }
}
