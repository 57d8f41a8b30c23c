#nullable enable
using System;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast.Net
{
    /// <summary>
    /// A UDP socket that survives changes of network. It is a connected socket, because on Mono no other kind sends and
    /// receives without allocating. Connecting fixes the local address, so the socket is replaced when sends fail or
    /// the route changes. A datagram that cannot be sent is treated as ordinary packet loss.
    /// </summary>
    internal sealed class ServerSocket : IDisposable
    {
        private const long CheckIntervalUs = 500_000;
        private const int ReceiveBufferBytes = 1 << 20;
        private const int FailedWaitMs = 50;

        private readonly Func<IPAddress, bool, Task<IPAddress?>> _translate;

        private Socket? _socket;
        private IPEndPoint? _target;
        private volatile bool _hasFailed;
        private long _nextCheckAtUs;

        // The server's NAT64 address on an IPv6-only network, and the task that looks it up.
        private IPEndPoint? _translated;
        private Task<IPAddress?>? _translation;

        /// <summary>
        /// Creates the socket. A test passes its own <paramref name="translate"/> in place of
        /// <see cref="Nat64.TranslateAsync"/>.
        /// </summary>
        public ServerSocket(IPEndPoint server, Func<IPAddress, bool, Task<IPAddress?>>? translate = null)
        {
            Server = server;
            _translate = translate ?? Nat64.TranslateAsync;
        }

        /// <summary>The address as the token gives it.</summary>
        public IPEndPoint Server { get; }

        public bool HasFailed => _hasFailed;

        /// <summary>
        /// Opens the socket, and looks for a better route while no packets arrive from the server. Before the client is
        /// connected, a lack of replies does not start NAT64 translation, because the server has bound the token to the
        /// source address of the first request.
        /// </summary>
        public void PollRoute(long nowUs, bool isConnected)
        {
            if (_translation is { IsCompleted: true })
            {
                _translated = _translation.Result is IPAddress address ? new IPEndPoint(address, Server.Port) : null;
                _translation = null;
                Reopen(isConnected);
            }
            if (nowUs < _nextCheckAtUs)
            {
                return;
            }
            _nextCheckAtUs = nowUs + CheckIntervalUs;
            bool hadFailed = _hasFailed;
            bool hasRoute = Reopen(isConnected);
            if ((isConnected || hadFailed || !hasRoute) && Nat64.CanTranslate(Server.Address))
            {
                _translation ??= _translate(Server.Address, hasRoute);
            }
        }

        /// <summary>Sends a datagram. Returns false if the operating system could not send it.</summary>
        public bool Send(byte[] datagram, int length)
        {
            if (_socket == null)
            {
                return false;
            }
            _socket.Send(datagram, 0, length, SocketFlags.None, out SocketError error);
            _hasFailed &= error != SocketError.Success;
            RecordError(error);
            return !_hasFailed;
        }

        /// <summary>Receives the next datagram, without waiting. Returns its length, or 0 if there is none.</summary>
        public int Receive(long nowUs, byte[] datagram)
        {
            var error = SocketError.NotConnected;
            int length = _socket?.Receive(datagram, 0, datagram.Length, SocketFlags.None, out error) ?? 0;
            RecordError(error);
            if (error != SocketError.Success)
            {
                return 0;
            }
            if (!_hasFailed)
            {
                _nextCheckAtUs = nowUs + CheckIntervalUs;
            }
            return length;
        }

        /// <summary>
        /// Blocks until a datagram or an error can be received, for at most the given time. Another thread may send
        /// meanwhile.
        /// </summary>
        public void Wait(int milliseconds)
        {
            try
            {
                if (_socket != null && !_hasFailed)
                {
                    _socket.Poll(milliseconds * 1000, SelectMode.SelectRead);
                    return;
                }
            }
            catch (SocketException)
            {
                _hasFailed = true;
            }
            // A broken socket is always readable. Sleep, so that the thread does not spin.
            Thread.Sleep(Math.Min(milliseconds, FailedWaitMs));
        }

        /// <summary>Makes the next <see cref="PollRoute"/> replace the socket.</summary>
        public void Invalidate()
        {
            _hasFailed = true;
            _nextCheckAtUs = 0;
        }

        public void Dispose()
        {
            _socket?.Dispose();
            _socket = null;
        }

        /// <summary>
        /// Replaces the socket if it has failed or the route has changed. Returns true if the server's untranslated
        /// address has a route.
        /// </summary>
        private bool Reopen(bool isConnected)
        {
            Socket? spare = Open(Server);
            bool hasRoute = spare != null;
            IPEndPoint target = Server;
            bool mayTranslate = isConnected || _hasFailed || !hasRoute || Equals(_target, _translated);
            if (mayTranslate && _translated != null && Open(_translated) is Socket translated)
            {
                spare?.Dispose();
                spare = translated;
                target = _translated;
            }
            if (spare != null && (_hasFailed || !target.Equals(_target) || !Equals(AddressOf(spare), AddressOf(_socket))))
            {
                (_socket, spare) = (spare, _socket);
                _target = target;
                _hasFailed = false;
            }
            spare?.Dispose();
            return hasRoute;
        }

        private static Socket? Open(IPEndPoint server)
        {
            Socket? socket = null;
            try
            {
                socket = new Socket(server.AddressFamily, SocketType.Dgram, ProtocolType.Udp);
                // Mono turns this option on. Linux then gives two sockets the same port, and one of them receives nothing.
                socket.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.ReuseAddress, false);
                socket.Connect(server);
                socket.Blocking = false;
                socket.ReceiveBufferSize = ReceiveBufferBytes;
                return socket;
            }
            catch (SocketException)
            {
                socket?.Dispose();
                return null;
            }
        }

        private static IPAddress? AddressOf(Socket? socket)
        {
            try
            {
                return (socket?.LocalEndPoint as IPEndPoint)?.Address;
            }
            catch (SocketException)
            {
                return null;
            }
        }

        // A refusal or a reset comes from an ICMP error, which anyone can forge. It does not mean that this socket has
        // failed.
        private void RecordError(SocketError error) => _hasFailed |= error is not (SocketError.Success or SocketError.WouldBlock
            or SocketError.ConnectionRefused or SocketError.ConnectionReset or SocketError.MessageSize
            or SocketError.NoBufferSpaceAvailable or SocketError.Interrupted);
    }
}
