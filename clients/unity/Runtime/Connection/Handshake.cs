#nullable enable
using System;
using System.Buffers.Binary;
using System.Net;

namespace Roomcast.Netcode
{
    /// <summary>
    /// Tries each address in a token until one admits the client. It goes by elapsed time alone, so a wrong wall
    /// clock does no harm, and every attempt has its own salt and so its own keys.
    /// </summary>
    internal sealed class Handshake
    {
        private const long ResendUs = 100_000;

        private readonly ConnectToken _token;
        private readonly Func<ulong> _drawSalt;
        private readonly long _expiresAtUs;
        private readonly byte[] _challenge = new byte[Packet.ChallengeBytes];
        private Connection? _pending;
        private int _serverIndex;
        private ulong _salt;
        private bool _wasDenied;
        private long _givesUpAtUs, _sendsAtUs;

        public Handshake(ConnectToken token, Func<ulong> drawSalt, long nowUs)
        {
            (_token, _drawSalt, _salt) = (token, drawSalt, drawSalt());
            _expiresAtUs = nowUs + token.Lifetime.ToMicroseconds();
            BeginStep(nowUs);
        }

        public IPEndPoint Server => _token.Servers[_serverIndex];

        public DisconnectReason? Failure { get; private set; }

        /// <summary>Runs the timers, and writes a datagram if one is due. Returns its length, or 0.</summary>
        public int Transmit(long nowUs, byte[] datagram)
        {
            if (nowUs >= _expiresAtUs)
            {
                Fail(DisconnectReason.TokenExpired);
            }
            else if (nowUs >= _givesUpAtUs)
            {
                FallBack(nowUs, DisconnectReason.NoAnswer);
            }
            if (Failure != null || nowUs < _sendsAtUs)
            {
                return 0;
            }
            _sendsAtUs = nowUs + ResendUs;
            return _pending?.Seal(nowUs, PacketType.Response, _challenge, datagram)
                ?? _token.WriteRequest(_salt, datagram);
        }

        /// <summary>Takes a datagram, and gives the connection when the server's first keep-alive comes.</summary>
        public Connection? Receive(long nowUs, in Packet packet, byte[] datagram)
        {
            if (packet.Type == PacketType.KeepAlive)
            {
                return _pending != null && _pending.Open(nowUs, packet, datagram) ? _pending : null;
            }
            if (packet.Type != PacketType.Denied && (packet.Type != PacketType.Challenge || _pending != null))
            {
                return null;
            }
            ulong serverNonce = BinaryPrimitives.ReadUInt64LittleEndian(datagram.AsSpan(packet.ClearAt));
            PacketKey opening = Derive(_token.ServerKey, serverNonce);
            if (!opening.Open(packet, datagram))
            {
                return null;
            }
            if (packet.Type == PacketType.Denied)
            {
                _wasDenied = true;
                FallBack(nowUs, DisconnectReason.Full);
                return null;
            }
            Buffer.BlockCopy(datagram, packet.BodyAt, _challenge, 0, _challenge.Length);
            _pending = new Connection(Derive(_token.ClientKey, serverNonce), opening, _token.Timeout, nowUs);
            BeginStep(nowUs);
            return null;
        }

        private PacketKey Derive(byte[] tokenKey, ulong serverNonce) =>
            new(PacketKey.Derive(tokenKey, _salt, serverNonce), _token.ProtocolId);

        private void FallBack(long nowUs, DisconnectReason reason)
        {
            if (_serverIndex + 1 == _token.Servers.Count)
            {
                Fail(reason);
                return;
            }
            (_serverIndex, _salt, _pending) = (_serverIndex + 1, _drawSalt(), null);
            BeginStep(nowUs);
        }

        // A full server ignores the token at its other addresses, so a denial explains any silence after it.
        private void Fail(DisconnectReason reason) => Failure ??= _wasDenied ? DisconnectReason.Full : reason;

        private void BeginStep(long nowUs) =>
            (_sendsAtUs, _givesUpAtUs) = (nowUs, nowUs + _token.Timeout.ToMicroseconds());
    }
}
