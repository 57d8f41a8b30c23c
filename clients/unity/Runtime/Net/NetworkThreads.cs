#nullable enable
using System;
using System.Threading;

namespace Roomcast.Net
{
    /// <summary>
    /// Drives a pump in the background, so that acks and keep-alives are sent even when the game's thread is busy. The
    /// receive thread sleeps until a datagram arrives or a timer is due. The send thread sleeps until the game queues a
    /// message. Both end by themselves, at most a second after the session.
    /// </summary>
    /// <remarks>
    /// One thread would have to wait for a socket and for the game at once. That needs <c>Socket.Select</c> or
    /// asynchronous I/O, and both allocate on Mono.
    /// </remarks>
    internal sealed class NetworkThreads
    {
        // A message is sent at once, unless the send thread has sent within this time. So a burst of small messages
        // shares packets.
        private const long MinFlushIntervalUs = 2_000;
        private const int MaxWaitMs = 1000;

        private readonly Session _session;
        private readonly SocketPump _pump;
        private readonly Func<long> _nowUs;
        private readonly object _signal = new();
        private bool _isSignalled;

        // The latest time at which the receive thread runs the timers again.
        private long _receiverWakesAtUs;

        public NetworkThreads(Session session, SocketPump pump, Func<long> nowUs)
        {
            _session = session;
            _pump = pump;
            _nowUs = nowUs;
            session.DeadlineChanged = WakeSender;
            new Thread(RunReceiver) { Name = "roomcast receive", IsBackground = true }.Start();
            new Thread(RunSender) { Name = "roomcast send", IsBackground = true }.Start();
        }

        /// <summary>For tests that measure the threads. Each thread calls it before it sleeps.</summary>
        public Action? BeforeSleep { get; set; }

        private void RunReceiver()
        {
            while (_pump.Run())
            {
                long wakeAtUs;
                lock (_session.SyncRoot)
                {
                    wakeAtUs = _session.DeadlineUs;
                    _receiverWakesAtUs = wakeAtUs;
                }
                BeforeSleep?.Invoke();
                _pump.Wait(MillisecondsUntil(wakeAtUs));
            }
            WakeSender();
        }

        private void RunSender()
        {
            long nextFlushAtUs = 0;
            while (!_session.HasEnded)
            {
                BeforeSleep?.Invoke();
                WaitForSignal(SenderWaitMs());
                if (MillisecondsUntil(nextFlushAtUs) is > 0 and int milliseconds)
                {
                    Thread.Sleep(milliseconds);
                }
                if (_pump.Flush())
                {
                    nextFlushAtUs = _nowUs() + MinFlushIntervalUs;
                }
            }
            _pump.Close();
        }

        // A send can start a timer, such as a retransmission timeout, that the sleeping receive thread does not know.
        // The wait is never zero, because a flush does nothing after a pause until the receive thread has run.
        private int SenderWaitMs()
        {
            lock (_session.SyncRoot)
            {
                long deadlineUs = _session.DeadlineUs;
                return deadlineUs < _receiverWakesAtUs ? Math.Max(MillisecondsUntil(deadlineUs), 1) : Timeout.Infinite;
            }
        }

        private int MillisecondsUntil(long atUs) => (int)Math.Clamp((atUs - _nowUs() + 999) / 1000, 0, MaxWaitMs);

        private void WaitForSignal(int milliseconds)
        {
            lock (_signal)
            {
                if (!_isSignalled)
                {
                    Monitor.Wait(_signal, milliseconds);
                }
                _isSignalled = false;
            }
        }

        private void WakeSender()
        {
            lock (_signal)
            {
                _isSignalled = true;
                Monitor.Pulse(_signal);
            }
        }
    }
}
