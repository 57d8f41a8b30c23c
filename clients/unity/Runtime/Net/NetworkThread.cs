#nullable enable
using System;
using System.Threading;

namespace Roomcast.Net
{
    /// <summary>Runs a session on a socket, so that it acks and keeps alive whatever the game's thread is doing.</summary>
    internal sealed class NetworkThread
    {
        // The longest that a queued message waits to leave, and the grain of every timer.
        private const int WaitUs = 2_000;
        private const int DatagramsPerTurn = 64;

        private readonly Session _session;
        private readonly Func<long> _nowUs;
        private readonly Thread _thread;

        // One byte more than the longest, so that a longer one shows and is refused.
        private readonly byte[] _datagram = new byte[Limits.DatagramBytes + 1];

        public NetworkThread(Session session, Func<long> nowUs)
        {
            (_session, _nowUs) = (session, nowUs);
            _thread = new Thread(Run) { Name = "roomcast", IsBackground = true };
            _thread.Start();
        }

        /// <summary>For tests that measure this thread.</summary>
        public Action? AfterTurn { get; set; }

        /// <summary>Waits for the thread, which ends once its session has said goodbye.</summary>
        public void Join() => _thread.Join();

        private void Run()
        {
            using var socket = new ServerSocket();
            try
            {
                while (Turn(socket))
                {
                    AfterTurn?.Invoke();
                }
            }
            catch (Exception error) when (error is not ThreadAbortException)
            {
                // Left alone it would end the process, or in Unity leave the game waiting for ever.
                _session.Close(DisconnectReason.Closed, $"the network thread failed: {error}");
            }
        }

        private bool Turn(ServerSocket socket)
        {
            bool wasOver = _session.IsOver;
            long nowUs = _nowUs();
            while (_session.Transmit(nowUs, _datagram) is > 0 and int length)
            {
                socket.Maintain(nowUs, _session.Server);
                socket.Send(_datagram, length);
            }
            for (int i = 0; i < DatagramsPerTurn && !wasOver; i++)
            {
                int length = socket.Receive(nowUs, _datagram, i == 0 ? WaitUs : 0);
                if (length == 0)
                {
                    break;
                }
                _session.Receive(_nowUs(), _datagram, length);
            }
            return !wasOver;
        }
    }
}
