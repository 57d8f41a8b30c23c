#nullable enable
using System;

namespace Roomcast.Reliability
{
    /// <summary>
    /// Congestion control, based on SCReAMv2 (Self-Clocked Rate Adaptation for Multimedia), the Internet-Draft that
    /// revises RFC 8298. The reference window is the number of bytes that the path is thought to carry in one feedback
    /// loop: the round-trip time (RTT) plus the peer's ack delay. Twice that may be in flight. Acks raise the window,
    /// and a lasting queue or heavy loss lowers it. <c>docs/protocol/reliability.md</c> gives the rules, their
    /// constants, and the departures from SCReAMv2.
    /// </summary>
    internal sealed class CongestionController
    {
        /// <summary>The typical size of the IPv4, UDP and netcode headers and of the authentication tag.</summary>
        public const int PacketOverheadBytes = 48;

        /// <summary>A full packet on the network.</summary>
        public const double PacketBytes = Limits.PayloadBytes + PacketOverheadBytes;

        private const double WindowOverhead = 2;
        private const double InitialWindow = Limits.InitialCongestionWindowBytes / WindowOverhead;
        private const double MinInFlight = 2 * PacketBytes;
        private const double MinWindow = Limits.MinSendRate * AckDelaySeconds;
        private const double MaxWindow = Limits.Window * PacketBytes;
        private const double InFlightHeadroom = 2;
        private const double AckDelaySeconds = 0.04;
        private const double QueueBackoff = 0.85;
        private const double LossBackoff = 0.9;
        private const double FastGain = 2.5;
        private const double GainPerSecond = 1.0 / 16;
        private const double PolicedGrowthPerSecond = 0.02;
        private const double AdditiveBytes = PacketBytes / 8;
        private const double QueueMemorySeconds = 5;
        private const double LossMemorySeconds = 20;
        private const long IdleUs = 100_000;

        private readonly QueueMonitor _queue = new();
        private readonly LossMonitor _loss = new();
        private Pacer _pacer;
        private Phase _phase = Phase.FastIncrease;
        private double _window = InitialWindow;
        private bool _hasEmptiedPacer;
        private int _peakInFlight;
        private long _burstBytes;
        private long _decreasedAtUs;
        private long _probeAtUs;

        private enum Phase
        {
            /// <summary>There has been no recent congestion. Only the window limits the sender.</summary>
            FastIncrease,
            AfterQueue,
            AfterLoss,
        }

        /// <summary>The rate that the controller allows.</summary>
        public double BytesPerSecond => Math.Clamp(
            _window * (IsPaced ? 1 : WindowOverhead) / (BaseLoopSeconds + Seconds(_queue.DelayUs)),
            Limits.MinSendRate,
            Limits.MaxSendRate);

        private bool IsPaced => _phase != Phase.FastIncrease;

        // Whether the latest packet filled the window or emptied the pacer.
        private bool IsLimiting => (IsPaced && _hasEmptiedPacer) || IsFull(_peakInFlight);

        private double BaseLoopSeconds => Seconds(_queue.BaseUs ?? 0) + AckDelaySeconds;

        public bool MaySend(long nowUs, int inFlight) => nowUs >= MaySendAtUs(inFlight);

        /// <summary>Returns the time from which the window and the pacer allow a packet, if no ack arrives first.</summary>
        public long MaySendAtUs(int inFlight) => Math.Max(IsFull(inFlight) ? _probeAtUs : 0, IsPaced ? _pacer.EmptyAtUs + 1 : 0);

        /// <summary>Records a packet that needs an ack. <paramref name="inFlight"/> does not include it yet.</summary>
        public void OnSent(long nowUs, int bytes, int inFlight, long timeoutUs)
        {
            long idleUs = nowUs - Math.Max(_probeAtUs, _pacer.EmptyAtUs);
            if (idleUs > IdleUs)
            {
                // Time in which the sender had nothing to send says nothing about the rate of the path.
                _queue.CancelInterval();
                _loss.SkipIdleTime(nowUs, idleUs);
            }
            _probeAtUs = IsFull(inFlight)
                ? Math.Max(_probeAtUs, nowUs) + bytes * Durations.SecondUs / Limits.MinSendRate
                : nowUs + timeoutUs;
            _peakInFlight = inFlight + bytes;
            if (IsPaced)
            {
                _pacer.OnSent(nowUs, bytes, BytesPerSecond);
                _hasEmptiedPacer = !_pacer.MaySend(nowUs);
            }
        }

        public void OnAcked(long nowUs, in AckSummary ack, long jitterUs, long timeoutUs)
        {
            _probeAtUs = nowUs + timeoutUs;
            _burstBytes += ack.Bytes;
            bool isLimiting = IsLimiting;
            if (isLimiting && _phase == Phase.AfterQueue && _queue.StartsBasePeriod(nowUs, ack))
            {
                PauseForBaseRtt(nowUs);
            }
            QueueSignal signal = _queue.OnAcked(nowUs, ack, jitterUs, canQueue: isLimiting || _peakInFlight > MinInFlight);
            double? policedRate = _loss.OnAcked(nowUs, ack, isAfterLoss: _phase == Phase.AfterLoss);
            if (signal == QueueSignal.Congested)
            {
                Decrease(nowUs, QueueBackoff * (_queue.DeliveryRate * BaseLoopSeconds + PacketBytes), Phase.AfterQueue);
            }
            else if (signal == QueueSignal.NewBase)
            {
                _window = Math.Clamp(_queue.DeliveryRate * BaseLoopSeconds, InitialWindow, MaxWindow);
                _phase = Phase.FastIncrease;
            }
            else if (policedRate is double deliveryRate)
            {
                Decrease(nowUs, LossBackoff * deliveryRate * BaseLoopSeconds, Phase.AfterLoss);
            }
            else if (!ack.IsWithinBurst)
            {
                // Only the last packet of a burst shows how long a queue the burst has caused.
                Increase(nowUs);
            }
        }

        private static double Seconds(long microseconds) => (double)microseconds / Durations.SecondUs;

        private bool IsFull(int inFlight) => inFlight >= Math.Max(_window * WindowOverhead, MinInFlight);

        // Pauses until the queue is empty. A queue that never empties would become part of the base RTT.
        private void PauseForBaseRtt(long nowUs)
        {
            _pacer.Pause(nowUs, _queue.PauseUs);

            // The window gives up the bytes that were queued, or the pacing rate would jump when the delay is gone.
            _window = Math.Max(_window * BaseLoopSeconds / (BaseLoopSeconds + Seconds(_queue.DelayUs)), MinWindow);
        }

        private void Decrease(long nowUs, double window, Phase phase)
        {
            if (!IsPaced)
            {
                _pacer.Empty(nowUs);
                _hasEmptiedPacer = false;
            }
            _window = Math.Clamp(window, MinWindow, _window);
            _phase = phase;
            _decreasedAtUs = nowUs;
            _burstBytes = 0;
        }

        private void Increase(long nowUs)
        {
            long ackedBytes = _burstBytes;
            _burstBytes = 0;
            double calmSeconds = Seconds(nowUs - _decreasedAtUs);
            double memorySeconds = _phase == Phase.AfterLoss ? LossMemorySeconds : QueueMemorySeconds;

            // A window that does not limit the sender grows little beyond the bytes in flight: more is untested.
            double ceiling = IsLimiting ? MaxWindow : Math.Min(_peakInFlight * InFlightHeadroom, MaxWindow);
            if (!IsPaced || (calmSeconds >= memorySeconds && _window >= ceiling))
            {
                _phase = Phase.FastIncrease;
                _queue.ForgetBottleneck();
            }
            if (_window >= ceiling || _queue.Headroom < 0)
            {
                return;
            }
            double additive = AdditiveBytes / _window;
            double gain = _phase switch
            {
                Phase.FastIncrease => FastGain * _queue.Headroom + additive,
                Phase.AfterLoss when !_loss.IsClean => PolicedGrowthPerSecond * calmSeconds * BaseLoopSeconds,
                _ => GainPerSecond * calmSeconds * _queue.Headroom + additive,
            };
            _window = Math.Min(_window + Math.Min(gain, FastGain + additive) * ackedBytes, ceiling);
        }
    }
}
