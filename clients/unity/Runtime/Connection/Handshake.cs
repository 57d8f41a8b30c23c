#nullable enable
using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.Net;

namespace Roomcast.Netcode
{
    /// <summary>
    /// Tries the addresses in a token in parallel, as Happy Eyeballs (RFC 8305) does, until one accepts the client. It
    /// uses only elapsed time, so a wrong wall clock does no harm. Every attempt has its own salt, and therefore its
    /// own keys.
    /// </summary>
    /// <remarks>
    /// A server binds a token to the first request that reaches it, and ignores the others. So an attempt continues
    /// while later attempts start, and only the first attempt that receives a challenge responds. Attempts time out one
    /// after another, so that a later attempt lasts longer than a binding whose replies are lost.
    /// </remarks>
    internal sealed class Handshake
    {
        private const long ResendUs = 100_000;
        private const long AttemptDelayUs = 250_000;

        private readonly ConnectToken _token;
        private readonly Func<ulong> _generateSalt;
        private readonly long _expiresAtUs;
        private readonly byte[] _challenge = new byte[Packet.ChallengeBytes];

        // Oldest first.
        private readonly List<Attempt> _attempts = new();
        private (Attempt Attempt, Connection Connection)? _responding;
        private int _started;
        private bool _wasDenied;
        private long _nextAttemptAtUs;
        private long _timeoutAtUs;

        public Handshake(ConnectToken token, Func<ulong> generateSalt, long nowUs)
        {
            _token = token;
            _generateSalt = generateSalt;
            Server = token.Servers[0];
            _expiresAtUs = nowUs + token.Lifetime.ToMicroseconds();
            _nextAttemptAtUs = nowUs;
            RestartTimeout(nowUs);
        }

        /// <summary>
        /// The destination of the last datagram. After the handshake, this is the address that accepted the client.
        /// </summary>
        public IPEndPoint Server { get; private set; }

        public DisconnectReason? Failure { get; private set; }

        /// <summary>When <see cref="Transmit"/> next has work, unless a packet arrives first.</summary>
        public long DeadlineUs
        {
            get
            {
                long deadlineUs = Math.Min(_expiresAtUs, _timeoutAtUs);
                if (_responding is var (winner, _))
                {
                    return Math.Min(deadlineUs, winner.NextSendAtUs);
                }
                foreach (Attempt attempt in _attempts)
                {
                    deadlineUs = Math.Min(deadlineUs, attempt.NextSendAtUs);
                }
                return _started < _token.Servers.Count ? Math.Min(deadlineUs, _nextAttemptAtUs) : deadlineUs;
            }
        }

        /// <summary>The attempt that the timeout applies to.</summary>
        private Attempt? TimedAttempt => _responding?.Attempt ?? (_attempts.Count > 0 ? _attempts[0] : null);

        /// <summary>Runs the timers, and writes a datagram if one is due. Returns its length, or 0.</summary>
        public int Transmit(long nowUs, byte[] datagram)
        {
            PollTimers(nowUs);
            if (Failure != null)
            {
                return 0;
            }
            if (_responding is var (winner, connection))
            {
                return TryScheduleSend(winner, nowUs, ResendUs) ? connection.Encrypt(nowUs, PacketType.Response, _challenge, datagram) : 0;
            }
            foreach (Attempt attempt in _attempts)
            {
                // The attempts share one send rate, however many addresses the token has.
                if (TryScheduleSend(attempt, nowUs, ResendUs * _attempts.Count))
                {
                    return _token.WriteRequest(attempt.Salt, datagram);
                }
            }
            return 0;
        }

        /// <summary>
        /// Starts the next attempt at once, because this address has no route. This address is still retried, because
        /// its network may recover.
        /// </summary>
        public void OnUnreachable(long nowUs, IPEndPoint server)
        {
            if (_started > 0 && ReferenceEquals(server, _token.Servers[_started - 1]))
            {
                _nextAttemptAtUs = nowUs;
            }
        }

        /// <summary>Processes a datagram. Returns the connection when the server's first keep-alive arrives.</summary>
        public Connection? Receive(long nowUs, in Packet packet, byte[] datagram)
        {
            if (packet.Type == PacketType.KeepAlive)
            {
                return _responding is var (_, connection) && connection.TryDecrypt(nowUs, packet, datagram) ? connection : null;
            }
            if (packet.Type == PacketType.Denied || (packet.Type == PacketType.Challenge && _responding == null))
            {
                HandleReply(nowUs, packet, datagram);
            }
            return null;
        }

        /// <summary>
        /// Processes a denied or challenge packet. The packet belongs to the attempt whose salt gives the key that
        /// decrypts it.
        /// </summary>
        private void HandleReply(long nowUs, in Packet packet, byte[] datagram)
        {
            ulong serverNonce = BinaryPrimitives.ReadUInt64LittleEndian(datagram.AsSpan(packet.CleartextOffset));
            foreach (Attempt attempt in _attempts)
            {
                PacketCipher receiveCipher = Derive(_token.ServerKey, attempt.Salt, serverNonce);
                if (!receiveCipher.TryDecrypt(packet, datagram))
                {
                    continue;
                }
                if (packet.Type == PacketType.Denied)
                {
                    _wasDenied = true;
                    EndAttempt(attempt, nowUs);
                    return;
                }
                Buffer.BlockCopy(datagram, packet.BodyOffset, _challenge, 0, _challenge.Length);
                PacketCipher sendCipher = Derive(_token.ClientKey, attempt.Salt, serverNonce);
                _responding = (attempt, new Connection(sendCipher, receiveCipher, _token.Timeout, nowUs));
                Server = attempt.Server;
                attempt.NextSendAtUs = nowUs;
                RestartTimeout(nowUs);
                return;
            }
        }

        private void PollTimers(long nowUs)
        {
            if (nowUs >= _expiresAtUs)
            {
                Fail(DisconnectReason.TokenExpired);
            }
            else if (nowUs >= _timeoutAtUs && TimedAttempt is Attempt attempt)
            {
                EndAttempt(attempt, nowUs);
            }
            if (_responding == null && _started < _token.Servers.Count && nowUs >= _nextAttemptAtUs)
            {
                if (_attempts.Count == 0)
                {
                    RestartTimeout(nowUs);
                }
                _attempts.Add(new Attempt(_token.Servers[_started++], _generateSalt(), nowUs));
                _nextAttemptAtUs = nowUs + AttemptDelayUs;
            }
        }

        private bool TryScheduleSend(Attempt attempt, long nowUs, long intervalUs)
        {
            if (nowUs < attempt.NextSendAtUs)
            {
                return false;
            }
            attempt.NextSendAtUs = nowUs + intervalUs;
            Server = attempt.Server;
            return true;
        }

        private void EndAttempt(Attempt attempt, long nowUs)
        {
            if (attempt == TimedAttempt)
            {
                _responding = null;
                RestartTimeout(nowUs);
            }
            _attempts.Remove(attempt);
            _nextAttemptAtUs = nowUs;
            if (_attempts.Count == 0 && _started == _token.Servers.Count)
            {
                Fail(DisconnectReason.NoAnswer);
            }
        }

        private PacketCipher Derive(byte[] tokenKey, ulong salt, ulong serverNonce) =>
            new(PacketCipher.DeriveKey(tokenKey, salt, serverNonce), _token.ProtocolId);

        // A full server ignores the token at its other addresses, so a denial explains any later timeout.
        private void Fail(DisconnectReason reason) => Failure ??= _wasDenied ? DisconnectReason.Full : reason;

        private void RestartTimeout(long nowUs) => _timeoutAtUs = nowUs + _token.Timeout.ToMicroseconds();

        private sealed class Attempt
        {
            public Attempt(IPEndPoint server, ulong salt, long nowUs)
            {
                Server = server;
                Salt = salt;
                NextSendAtUs = nowUs;
            }

            public IPEndPoint Server { get; }

            public ulong Salt { get; }

            public long NextSendAtUs { get; set; }
        }
    }
}
