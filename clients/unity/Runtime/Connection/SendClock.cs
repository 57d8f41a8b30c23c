#nullable enable
using System;

namespace Roomcast.Netcode
{
    /// <summary>
    /// Finds the moment in each tick period at which a message must be queued to reach the server just ahead of its tick.
    /// The server acks in its tick, and each ack says how long the newest packet had waited. So that packet's send time
    /// plus the ack delay is the last moment at which it could have been sent for that tick: a deadline.
    /// </summary>
    internal sealed class SendClock
    {
        // Allows for the send thread's wait, and for a delay that the recent packets did not have.
        private const double MarginUs = 4_000;

        // Indexed by the sequence modulo the length.
        private readonly (ushort Sequence, long? AtUs)[] _sent = new (ushort, long?)[64];

        // Recent deadlines, each moved to _tick by whole tick periods. The earliest is used, which allows for jitter.
        private readonly double[] _deadlinesUs = new double[32];
        private int _nextDeadline;
        private Tick _tick;

        // How late the caller noticed each recent send time. A game loop looks only once per frame.
        private readonly double[] _latenessUs = new double[32];
        private int _nextLateness;

        public SendClock() => Array.Fill(_deadlinesUs, double.PositiveInfinity);

        /// <summary>The next send time. Null until the game first asks for one.</summary>
        public double? NextUs { get; private set; }

        public void OnSent(ulong sequence, long nowUs) => _sent[sequence % (ulong)_sent.Length] = ((ushort)sequence, nowUs);

        /// <summary>Takes the ack that came with a tick.</summary>
        public void OnAck(ushort sequence, long delayUs, Tick tick, double periodUs)
        {
            if (_sent[sequence % _sent.Length] is not (var sent, long sentAtUs) || sent != sequence)
            {
                return;
            }
            for (int i = 0; i < _deadlinesUs.Length; i++)
            {
                _deadlinesUs[i] += tick.Since(_tick) * periodUs;
            }
            _tick = tick;
            _deadlinesUs[_nextDeadline] = sentAtUs + delayUs;
            _nextDeadline = (_nextDeadline + 1) % _deadlinesUs.Length;
        }

        /// <summary>Returns true if the game has asked for a send time within the last two tick periods.</summary>
        public bool IsInUse(long nowUs, double periodUs) => nowUs < NextUs + periodUs;

        /// <summary>Returns true if a send time has come, and then chooses the next one.</summary>
        public bool Poll(long nowUs, double periodUs)
        {
            double dueUs = NextUs ?? nowUs;
            if (nowUs < dueUs)
            {
                return false;
            }
            _latenessUs[_nextLateness] = Math.Min(nowUs - dueUs, periodUs / 2);
            _nextLateness = (_nextLateness + 1) % _latenessUs.Length;
            double maxLatenessUs = 0;
            foreach (double latenessUs in _latenessUs)
            {
                maxLatenessUs = Math.Max(maxLatenessUs, latenessUs);
            }
            double earliestUs = double.PositiveInfinity;
            foreach (double deadlineUs in _deadlinesUs)
            {
                earliestUs = Math.Min(earliestUs, deadlineUs);
            }
            double phaseUs = double.IsFinite(earliestUs) ? earliestUs - MarginUs - maxLatenessUs : dueUs;

            // A change of phase must not give two send times for one tick.
            double afterUs = Math.Max(dueUs + periodUs / 2, nowUs);
            NextUs = phaseUs + (Math.Floor((afterUs - phaseUs) / periodUs) + 1) * periodUs;
            return true;
        }
    }
}
