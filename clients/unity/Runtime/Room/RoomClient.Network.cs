#nullable enable
// This file creates a client, and connects its session to sockets and threads.

using System;
using System.Diagnostics;
using System.Security.Cryptography;
using Roomcast.Net;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        private readonly Func<long> _nowUs;
        private readonly bool _hasSockets;
        private readonly bool _usesThreads;

        // Each attempt to reconnect has a new session.
        private Session _session;

        /// <summary>Creates a client. If it has no sockets, the caller drives <see cref="Session"/>.</summary>
        internal RoomClient(Session session, Func<long> nowUs, ClientOptions options, bool hasSockets) : base(session.Layout)
        {
            _session = session;
            _nowUs = nowUs;
            _hasSockets = hasSockets;
            _usesThreads = options.UseThreads;
            _tokenProvider = options.ReconnectTimeout == TimeSpan.Zero ? null : options.TokenProvider;
            _reconnectTimeout = options.ReconnectTimeout;
            session.FailsFast = _tokenProvider != null;
            StartNetwork();
        }

        internal Session Session => _session;

        internal SocketPump? Pump { get; private set; }

        internal NetworkThreads? Threads { get; private set; }

        /// <summary>
        /// Starts to connect, and returns the client at once. No event is raised before the first <see cref="Poll"/>,
        /// so you can subscribe after this method returns.
        /// </summary>
        public static RoomClient Connect(Schema schema, ConnectToken token, ClientOptions? options = null)
        {
            var clock = Stopwatch.StartNew();
            Func<long> nowUs = () => clock.Elapsed.ToMicroseconds();
            return new RoomClient(new Session(schema, token, GenerateSalt, nowUs()), nowUs, options ?? new ClientOptions(), hasSockets: true);
        }

        /// <summary>
        /// Sends the queued messages now, if the client has no threads. Without this call, they wait for the next
        /// <see cref="Poll"/>. A client that has threads does not need it.
        /// </summary>
        public void Flush()
        {
            if (!_usesThreads)
            {
                Pump?.Flush();
            }
        }

        /// <summary>
        /// Checks that the server still has this connection, through a new socket. Call it when the app continues after a
        /// pause. The client cannot always notice a pause by itself, because its clock stops while a phone sleeps.
        /// </summary>
        public void CheckConnection() => _session.RequestProbe();

        private static ulong GenerateSalt()
        {
            var bytes = new byte[8];
            using var random = RandomNumberGenerator.Create();
            random.GetBytes(bytes);
            return BitConverter.ToUInt64(bytes, 0);
        }

        private void StartNetwork()
        {
            if (_hasSockets)
            {
                Pump = new SocketPump(_session, _nowUs);
                Threads = _usesThreads ? new NetworkThreads(_session, Pump, _nowUs) : null;
            }
        }

        /// <summary>Does the network work of a client that has no threads.</summary>
        private void RunNetwork()
        {
            if (!_usesThreads)
            {
                Pump?.Run();
            }
        }

        /// <summary>Sends the disconnect packets of a session that has ended, before the process can exit.</summary>
        private void StopNetwork()
        {
            Pump?.Close();
            RunNetwork();
        }
    }
}
