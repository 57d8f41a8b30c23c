#nullable enable
using System;
using System.Collections.Generic;
using System.Net;

namespace Roomcast.Net
{
    /// <summary>
    /// Moves datagrams between a session and its sockets. Either <see cref="NetworkThreads"/> or the game's polls drive
    /// it. Only the thread that calls <see cref="Run"/> opens and closes sockets, so that thread can wait on a socket
    /// without a lock. Any thread may call <see cref="Flush"/> and <see cref="Close"/>.
    /// </summary>
    internal sealed class SocketPump
    {
        // Acks are sent between batches. One run reads at most a full receive buffer of small datagrams, so a flood
        // cannot keep its caller for long.
        private const int DatagramsPerBatch = 64;
        private const int BatchesPerRun = 64;

        // A running client sends at least once a second. A much longer gap between two runs was a pause.
        private const long MaxGapUs = 3_000_000;

        // A thread can wait on only one socket without allocating, so it looks at the others this often.
        private const int RacingWaitMs = 5;

        private readonly object _lock = new();
        private readonly Session _session;
        private readonly Func<long> _nowUs;

        // One socket for each address that the handshake is trying. After the handshake, only the successful one
        // remains.
        private readonly List<ServerSocket> _sockets = new();

        // One byte longer than the longest valid datagram, so that an oversized datagram is detected and rejected.
        private readonly byte[] _datagram = new byte[Limits.DatagramBytes + 1];
        private long _lastRunUs;

        public SocketPump(Session session, Func<long> nowUs)
        {
            _session = session;
            _nowUs = nowUs;
            _lastRunUs = nowUs();
        }

        /// <summary>
        /// Receives the waiting datagrams, runs the timers, and sends what is due. When the session has ended, closes
        /// the sockets and returns false.
        /// </summary>
        public bool Run()
        {
            lock (_lock)
            {
                try
                {
                    Exchange();
                }
                catch (Exception error)
                {
                    Fail(error);
                }
                if (!_session.HasEnded)
                {
                    return true;
                }
                Close();
                CloseAllBut(null);
                return false;
            }
        }

        /// <summary>Sends what is due on an established connection. Returns true if it sent anything.</summary>
        public bool Flush()
        {
            lock (_lock)
            {
                // After a pause, the waiting datagrams must be read before the timers run.
                return _session.IsConnected && !WasPaused() && TransmitOnOpenSocket();
            }
        }

        /// <summary>Sends the disconnect packets of a session that has ended.</summary>
        public void Close()
        {
            lock (_lock)
            {
                TransmitOnOpenSocket();
            }
        }

        /// <summary>Blocks for at most the given time, and returns early if a datagram arrives.</summary>
        public void Wait(int milliseconds)
        {
            if (_sockets.Count > 0)
            {
                _sockets[^1].Wait(_sockets.Count > 1 ? Math.Min(milliseconds, RacingWaitMs) : milliseconds);
            }
        }

        private bool WasPaused() => _nowUs() - _lastRunUs >= Math.Min(MaxGapUs, _session.TimeoutUs / 2);

        private void Exchange()
        {
            // After a pause, the datagrams that waited may say why the server closed the connection. They do not show
            // that the server still has it. So all of them are read first, and the probe uses a new socket. iOS may also
            // have reclaimed the old socket.
            bool probes = _session.TakeProbeRequest() || WasPaused();
            _lastRunUs = _nowUs();
            for (int batches = 1; ReceiveBatch() && batches < BatchesPerRun; batches++)
            {
                if (!probes)
                {
                    Transmit();
                }
            }
            if (probes && _session.IsConnected)
            {
                SocketFor(_session.Server).Invalidate();
                _session.Probe(_nowUs());
            }
            Transmit();
        }

        /// <returns>True if more datagrams may be waiting.</returns>
        private bool ReceiveBatch()
        {
            bool hasMore = false;
            foreach (ServerSocket socket in _sockets)
            {
                int count = 0;
                for (; count < DatagramsPerBatch && socket.Receive(_lastRunUs, _datagram) is > 0 and int length; count++)
                {
                    _session.Receive(_nowUs(), _datagram, length);
                }
                hasMore |= count == DatagramsPerBatch;
            }
            return hasMore;
        }

        private void Transmit()
        {
            long nowUs = _nowUs();
            while (_session.Transmit(nowUs, _datagram) is > 0 and int length)
            {
                ServerSocket socket = RoutedSocket(nowUs);
                if (!socket.Send(_datagram, length))
                {
                    _session.OnUnreachable(nowUs, socket.Server);
                }
            }
            if (_session.IsConnected)
            {
                // The route is checked even if this run sent nothing, because a flush may have sent everything.
                CloseAllBut(RoutedSocket(nowUs));
            }
        }

        private bool TransmitOnOpenSocket()
        {
            bool hasSent = false;
            try
            {
                for (long nowUs = _nowUs(); _session.Transmit(nowUs, _datagram) is > 0 and int length; hasSent = true)
                {
                    Find(_session.Server)?.Send(_datagram, length);
                }
            }
            catch (Exception error)
            {
                Fail(error);
            }
            return hasSent;
        }

        // An unhandled exception on a thread would end the process. In Unity it would leave the game waiting for ever.
        private void Fail(Exception error) => _session.Close(DisconnectReason.Closed, $"the network code failed: {error}");

        private ServerSocket RoutedSocket(long nowUs)
        {
            ServerSocket socket = SocketFor(_session.Server);
            if (socket.HasFailed || _session.IsSilent(nowUs))
            {
                socket.PollRoute(nowUs, _session.IsConnected);
            }
            return socket;
        }

        private ServerSocket? Find(IPEndPoint server)
        {
            foreach (ServerSocket socket in _sockets)
            {
                if (ReferenceEquals(socket.Server, server))
                {
                    return socket;
                }
            }
            return null;
        }

        private ServerSocket SocketFor(IPEndPoint server)
        {
            ServerSocket? socket = Find(server);
            if (socket == null)
            {
                socket = new ServerSocket(server);
                _sockets.Add(socket);
            }
            return socket;
        }

        private void CloseAllBut(ServerSocket? winner)
        {
            for (int i = _sockets.Count - 1; i >= 0; i--)
            {
                if (_sockets[i] != winner)
                {
                    _sockets[i].Dispose();
                    _sockets.RemoveAt(i);
                }
            }
        }
    }
}
