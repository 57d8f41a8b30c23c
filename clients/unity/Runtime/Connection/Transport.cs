#nullable enable
using System;
using System.Net;
using Roomcast.Reliability;

namespace Roomcast.Netcode
{
    /// <summary>
    /// The connection for one token, from the first request to the last disconnect packet. It converts between
    /// datagrams and the messages and frames of the layers above. It is sans-IO: it has no socket and no clock.
    /// </summary>
    internal sealed class Transport
    {
        private const int DisconnectPackets = 5;

        // How long to wait for a close frame that was sent before the disconnect packets, but arrives after them.
        private const long ReasonDelayUs = 250_000;

        private readonly Handshake _handshake;
        private readonly byte[] _payload = new byte[Limits.PayloadBytes];
        private readonly SendClock _sendClock = new();
        private (ushort Sequence, long DelayUs)? _newestAck;
        private Connection? _connection;
        private ThroughputMeter _sent;
        private ThroughputMeter _received;
        private int _disconnectsToSend;
        private long _closesAtUs = long.MaxValue;

        public Transport(ConnectToken token, Func<ulong> generateSalt, long nowUs) =>
            _handshake = new Handshake(token, generateSalt, nowUs);

        /// <summary>
        /// The reliability layer. It queues messages from the start, and sends them when the handshake has finished.
        /// </summary>
        public Link Link { get; } = new();

        public IPEndPoint Server => _handshake.Server;

        public bool IsConnected => _connection != null && EndReason == null;

        public DisconnectReason? EndReason { get; private set; }

        public LinkStats Stats => new(Link, _sent, _received);

        /// <summary>
        /// When <see cref="Transmit"/> next has work, unless a packet arrives or a message is queued first.
        /// </summary>
        public long DeadlineUs => EndReason != null ? 0
            : _connection == null ? _handshake.DeadlineUs
            : Math.Min(_closesAtUs, Math.Min(_connection.DeadlineUs, Link.DeadlineUs(_connection.NextSequence)));

        /// <inheritdoc cref="SendClock.NextUs"/>
        public double? NextSendUs => _sendClock.NextUs;

        /// <summary>Returns true if the handshake has not finished, or a packet from the server is overdue.</summary>
        public bool IsSilent(long nowUs) => _connection?.IsSilent(nowUs) ?? true;

        /// <inheritdoc cref="Connection.Probe"/>
        public void Probe(long nowUs, bool failsFast) => _connection?.Probe(nowUs, failsFast);

        /// <summary>
        /// Closes the connection, and notifies the server. If it is called again, the first reason is kept.
        /// </summary>
        public void Close(DisconnectReason reason)
        {
            if (IsConnected)
            {
                _disconnectsToSend = DisconnectPackets;
            }
            EndReason ??= reason;
        }

        /// <inheritdoc cref="Handshake.OnUnreachable"/>
        public void OnUnreachable(long nowUs, IPEndPoint server) => _handshake.OnUnreachable(nowUs, server);

        /// <summary>Processes a datagram from one of the token's addresses. It may overwrite the datagram.</summary>
        public void Receive(long nowUs, byte[] datagram, int length, ILinkSink sink)
        {
            if (EndReason != null || !Packet.TryParse(datagram.AsSpan(0, length), out Packet packet))
            {
                return;
            }
            if (_connection == null)
            {
                _connection = _handshake.Receive(nowUs, packet, datagram);
                EndReason = _handshake.Failure;
                return;
            }
            if (!_connection.TryDecrypt(nowUs, packet, datagram))
            {
                return;
            }
            _received.Add(nowUs, length);
            if (packet.Type == PacketType.Disconnect)
            {
                _closesAtUs = Math.Min(_closesAtUs, nowUs + ReasonDelayUs);
            }
            else if (packet.Type == PacketType.Payload)
            {
                Span<byte> payload = datagram.AsSpan(packet.BodyOffset, packet.BodyBytes);
                _newestAck = AckWriter.NewestAck(payload);
                Link.Receive(nowUs, packet.Sequence, payload, sink);
            }
            if (Link.HasProtocolError)
            {
                Close(DisconnectReason.ProtocolError);
            }
        }

        /// <summary>Records that the server sent the last payload in a tick.</summary>
        public void OnTick(long nowUs, Tick tick, double periodUs)
        {
            if (_newestAck is var (sequence, delayUs))
            {
                _sendClock.OnAck(sequence, delayUs, tick, periodUs);
            }
            if (_sendClock.IsInUse(nowUs, periodUs))
            {
                Link.Acks.Hold();
            }
        }

        /// <inheritdoc cref="SendClock.Poll"/>
        public bool ShouldSend(long nowUs, double periodUs)
        {
            bool isDue = _sendClock.Poll(nowUs, periodUs);
            if (isDue)
            {
                Link.Acks.Release(nowUs);
            }
            return isDue;
        }

        /// <summary>Runs the timers, and writes the next datagram that is due. Returns its length, or 0.</summary>
        public int Transmit(long nowUs, byte[] datagram)
        {
            int length = _connection == null ? TransmitHandshake(nowUs, datagram) : TransmitConnected(nowUs, _connection, datagram);
            _sent.Add(nowUs, length);
            _received.Add(nowUs, 0);
            return length;
        }

        private int TransmitHandshake(long nowUs, byte[] datagram)
        {
            int length = EndReason == null ? _handshake.Transmit(nowUs, datagram) : 0;
            EndReason ??= _handshake.Failure;
            return length;
        }

        private int TransmitConnected(long nowUs, Connection connection, byte[] datagram)
        {
            if (nowUs >= _closesAtUs)
            {
                EndReason ??= DisconnectReason.Closed;
            }
            if (connection.HasTimedOut(nowUs))
            {
                // No disconnect packet is sent, so that the room can keep the player's place for a resume.
                EndReason ??= DisconnectReason.TimedOut;
            }
            if (EndReason == null)
            {
                int length = Link.Write(nowUs, connection.NextSequence, _payload);
                if (length == 0)
                {
                    return connection.WriteControlPacket(nowUs, datagram);
                }
                _sendClock.OnSent(connection.NextSequence, nowUs);
                if ((_payload[0] & AckWriter.NeedsAck) != 0)
                {
                    connection.ExpectReply(nowUs);
                }
                return connection.Encrypt(nowUs, PacketType.Payload, _payload.AsSpan(0, length), datagram);
            }
            if (_disconnectsToSend == 0)
            {
                return 0;
            }
            _disconnectsToSend--;
            return connection.Encrypt(nowUs, PacketType.Disconnect, default, datagram);
        }
    }
}
