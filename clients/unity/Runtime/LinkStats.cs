#nullable enable
using System;
using Roomcast.Reliability;

namespace Roomcast
{
    /// <summary>How the path to the server is doing. Bytes are UDP payload, encryption included.</summary>
    public readonly struct LinkStats
    {
        internal LinkStats(Link link, Meter sent, Meter received)
        {
            RoundTrip = Durations.FromMicroseconds(link.Flight.RoundTripUs);
            Jitter = Durations.FromMicroseconds(link.Flight.JitterUs);
            Loss = (float)link.Flight.Loss;
            SendLimitBytesPerSecond = (long)link.Rate.BytesPerSecond;
            (SentBytesPerSecond, ReceivedBytesPerSecond) = (sent.BytesPerSecond, received.BytesPerSecond);
        }

        /// <summary>The smoothed round trip, less the time that the server held its ack. Zero until measured.</summary>
        public TimeSpan RoundTrip { get; }

        /// <summary>The mean difference between one round trip and the next.</summary>
        public TimeSpan Jitter { get; }

        /// <summary>The share, 0 to 1, of about the last 64 packets with messages that were never acked.</summary>
        public float Loss { get; }

        /// <summary>What was sent in the last whole second.</summary>
        public long SentBytesPerSecond { get; }

        /// <summary>What was received in the last whole second.</summary>
        public long ReceivedBytesPerSecond { get; }

        /// <summary>What rate control allows the client to send just now.</summary>
        public long SendLimitBytesPerSecond { get; }
    }

    /// <summary>Counts bytes, a second at a time.</summary>
    internal struct Meter
    {
        private long _bytes, _sinceUs;

        public long BytesPerSecond { get; private set; }

        public void Add(long nowUs, int bytes)
        {
            if (nowUs - _sinceUs >= Durations.SecondUs)
            {
                BytesPerSecond = _bytes * Durations.SecondUs / (nowUs - _sinceUs);
                (_bytes, _sinceUs) = (0, nowUs);
            }
            _bytes += bytes;
        }
    }
}
