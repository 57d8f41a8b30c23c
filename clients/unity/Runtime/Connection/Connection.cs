#nullable enable
using System;
using System.Buffers.Binary;

namespace Roomcast.Netcode
{
    /// <summary>
    /// The keys, sequence number and replay window of an accepted client, and the packets that keep it connected. A
    /// client cannot detect that its public address has changed (NAT rebinding). So whenever packets from the server
    /// stop, it sends rebind packets, which ask the server to validate the new address.
    /// </summary>
    internal sealed class Connection
    {
        private const long KeepAliveUs = 100_000;
        private const long MaxKeepAliveUs = 1_000_000;
        private const int KeepAlivesPerTimeout = 10;
        private const long RebindAfterSilenceUs = 350_000;
        private const long RebindUs = 100_000;
        private const long RoutineRebindUs = 2_000_000;

        // It allows for a path validation, and then for the longest interval between the server's keep-alives.
        private const long ProbeTimeoutUs = 2_000_000;

        private readonly PacketCipher _sendCipher;
        private readonly PacketCipher _receiveCipher;
        private readonly SequenceWindow _replay = new();
        private readonly long _timeoutUs;
        private readonly byte[] _zeros = new byte[Packet.RebindBytes];
        private readonly byte[] _pathChallenge = new byte[8];
        private bool _isChallenged;
        private uint _clientIndex;
        private long _lastReceiveUs;
        private long _lastSendUs;
        private long _lastRebindUs;
        private long _probeFailsAtUs = long.MaxValue;

        // It doubles with each consecutive control packet, so that an idle connection costs little.
        private long _keepAliveUs = KeepAliveUs;

        // When the connection counts as silent, unless a packet arrives first.
        private long _silentAtUs;

        public Connection(PacketCipher sendCipher, PacketCipher receiveCipher, TimeSpan timeout, long nowUs)
        {
            _sendCipher = sendCipher;
            _receiveCipher = receiveCipher;
            _timeoutUs = timeout.ToMicroseconds();
            _lastReceiveUs = nowUs;
            _lastSendUs = nowUs;
            _lastRebindUs = nowUs;
            _silentAtUs = nowUs + RebindAfterSilenceUs;
        }

        public ulong NextSequence { get; private set; }

        /// <summary>When the next control packet is due, or the connection times out.</summary>
        public long DeadlineUs => _isChallenged ? 0 : Math.Min(Math.Min(RebindAtUs, _lastSendUs + _keepAliveUs), TimeoutAtUs);

        // If the client was paused and sent nothing for the timeout, the server has dropped it. Packets that waited in
        // the socket during the pause do not change that.
        private long TimeoutAtUs => Math.Min(Math.Min(_lastReceiveUs, _lastSendUs) + _timeoutUs, _probeFailsAtUs);

        private long RebindAtUs => Math.Clamp(_silentAtUs, _lastRebindUs + RebindUs, _lastRebindUs + RoutineRebindUs);

        public bool HasTimedOut(long nowUs) => nowUs >= TimeoutAtUs;

        /// <summary>Returns true if a packet from the server is overdue.</summary>
        public bool IsSilent(long nowUs) => nowUs >= _silentAtUs;

        /// <summary>
        /// Sends rebind packets from now until the server answers. With <paramref name="failsFast"/>, the connection
        /// times out early if the server does not answer.
        /// </summary>
        public void Probe(long nowUs, bool failsFast)
        {
            _silentAtUs = nowUs;
            _lastRebindUs = nowUs - RebindUs;
            _probeFailsAtUs = failsFast ? nowUs + ProbeTimeoutUs : long.MaxValue;
        }

        /// <summary>Records that a packet was sent that the server must ack, so that silence is noticed soon.</summary>
        public void ExpectReply(long nowUs) => _silentAtUs = Math.Min(_silentAtUs, nowUs + RebindAfterSilenceUs);

        public int Encrypt(long nowUs, PacketType type, ReadOnlySpan<byte> body, byte[] datagram)
        {
            long longestUs = Math.Clamp(_timeoutUs / KeepAlivesPerTimeout, KeepAliveUs, MaxKeepAliveUs);
            _keepAliveUs = type == PacketType.Payload ? KeepAliveUs : Math.Min(2 * _keepAliveUs, longestUs);
            _lastSendUs = nowUs;
            return _sendCipher.Encrypt(type, NextSequence++, _clientIndex, body, datagram);
        }

        /// <summary>
        /// Decrypts a packet in place. Returns false if the packet is forged or replayed, or if a server must not send
        /// its type in this state.
        /// </summary>
        public bool TryDecrypt(long nowUs, in Packet packet, byte[] datagram)
        {
            bool isExpected = packet.Type
                is PacketType.KeepAlive or PacketType.Payload or PacketType.Disconnect or PacketType.PathChallenge;
            if (!isExpected || !_replay.IsFresh(packet.Sequence) || !_receiveCipher.TryDecrypt(packet, datagram))
            {
                return false;
            }
            _replay.Add(packet.Sequence);
            if (packet.Type == PacketType.PathChallenge)
            {
                // A challenge does not update the last receive time. If the response is lost, the next rebind must
                // follow soon.
                Buffer.BlockCopy(datagram, packet.BodyOffset, _pathChallenge, 0, _pathChallenge.Length);
                _isChallenged = true;
                return true;
            }
            if (packet.Type == PacketType.KeepAlive)
            {
                _clientIndex = BinaryPrimitives.ReadUInt32LittleEndian(datagram.AsSpan(packet.BodyOffset));
            }
            // The keep-alives of an idle connection back off, so the expected gap follows the last one.
            _silentAtUs = nowUs + Math.Max(RebindAfterSilenceUs, Math.Min(nowUs - _lastReceiveUs, MaxKeepAliveUs) * 7 / 2);
            _lastReceiveUs = nowUs;
            _probeFailsAtUs = long.MaxValue;
            return true;
        }

        /// <summary>Writes a path response, a rebind or a keep-alive if one is due. Returns its length, or 0.</summary>
        public int WriteControlPacket(long nowUs, byte[] datagram)
        {
            if (_isChallenged)
            {
                _isChallenged = false;
                _lastRebindUs = nowUs;
                return Encrypt(nowUs, PacketType.PathResponse, _pathChallenge, datagram);
            }
            if (nowUs >= RebindAtUs)
            {
                _lastRebindUs = nowUs;
                return Encrypt(nowUs, PacketType.Rebind, _zeros, datagram);
            }
            return nowUs - _lastSendUs < _keepAliveUs ? 0 : Encrypt(nowUs, PacketType.KeepAlive, _zeros.AsSpan(0, 8), datagram);
        }
    }
}
