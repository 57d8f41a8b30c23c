#nullable enable
using System;
using System.Net;
using Roomcast.Netcode;
using Roomcast.Room;
using Roomcast.State;

namespace Roomcast
{
    /// <summary>
    /// The client's protocol state, from the first token until the disconnect. It is sans-IO: it has no socket and no
    /// clock. It is the only state that the game's thread and the network threads share. None of the game's handlers
    /// runs under its lock.
    /// </summary>
    internal sealed class Session
    {
        private readonly Func<ulong> _generateSalt;
        private readonly BitWriter _writer = new();
        private Transport _transport;
        private bool _isProbeRequested;

        public Session(Schema schema, ConnectToken token, Func<ulong> generateSalt, long nowUs)
            : this(schema, new ReplicationLayout(schema), new object(), token, generateSalt, nowUs)
        {
        }

        private Session(Schema schema, ReplicationLayout layout, object syncRoot, ConnectToken token, Func<ulong> generateSalt, long nowUs)
        {
            Schema = schema;
            _generateSalt = generateSalt;
            SyncRoot = syncRoot;
            Layout = layout;
            Inbound = new InboundBuffer(Layout);
            TimeoutUs = token.Timeout.ToMicroseconds();
            _transport = CreateTransport(token, nowUs);
        }

        /// <summary>All the sessions of one client share this lock.</summary>
        public object SyncRoot { get; }

        /// <summary>The timeout of the first token.</summary>
        public long TimeoutUs { get; }

        /// <summary>
        /// Called when the game has done something that may make <see cref="DeadlineUs"/> earlier. It runs under the
        /// session's lock.
        /// </summary>
        public Action? DeadlineChanged { get; set; }

        /// <summary>Whether the connection times out early when the server does not answer a probe.</summary>
        public bool FailsFast { get; set; }

        /// <inheritdoc cref="Transport.DeadlineUs"/>
        public long DeadlineUs
        {
            get
            {
                lock (SyncRoot)
                {
                    return _transport.DeadlineUs;
                }
            }
        }

        /// <summary>The next send time. Hold <see cref="SyncRoot"/> to read it.</summary>
        public double? NextSendUs => _transport.NextSendUs;

        public Schema Schema { get; }

        public ReplicationLayout Layout { get; }

        /// <summary>Hold <see cref="SyncRoot"/> to use it.</summary>
        public InboundBuffer Inbound { get; }

        /// <summary>Hold <see cref="SyncRoot"/> to read it.</summary>
        public Disconnect? EndReason { get; private set; }

        /// <summary>
        /// The destination of the last datagram. Only the thread that calls <see cref="Transmit"/> may read it.
        /// </summary>
        public IPEndPoint Server => _transport.Server;

        public bool HasEnded
        {
            get
            {
                lock (SyncRoot)
                {
                    return EndReason != null;
                }
            }
        }

        public bool IsConnected
        {
            get
            {
                lock (SyncRoot)
                {
                    return _transport.IsConnected;
                }
            }
        }

        public LinkStats Stats
        {
            get
            {
                lock (SyncRoot)
                {
                    return _transport.Stats;
                }
            }
        }

        // The timeout is one second, so it gives the tick rate.
        private double TickPeriodUs => (double)Durations.SecondUs / Math.Max(Inbound.State.Progress.TimeoutTicks, 1);

        /// <summary>Creates the session that replaces this one, which has ended.</summary>
        public Session CreateSuccessor(ConnectToken token, long nowUs)
        {
            var successor = new Session(Schema, Layout, SyncRoot, token, _generateSalt, nowUs) { FailsFast = FailsFast };
            lock (SyncRoot)
            {
                successor.Inbound.ContinueFrom(Inbound);
            }
            return successor;
        }

        public ulong GenerateRandom() => _generateSalt();

        /// <inheritdoc cref="SendClock.Poll"/>
        public bool ShouldSend(long nowUs)
        {
            lock (SyncRoot)
            {
                bool isDue = _transport.ShouldSend(nowUs, TickPeriodUs);
                if (isDue)
                {
                    DeadlineChanged?.Invoke();
                }
                return isDue;
            }
        }

        /// <inheritdoc cref="Transport.IsSilent"/>
        public bool IsSilent(long nowUs)
        {
            lock (SyncRoot)
            {
                return _transport.IsSilent(nowUs);
            }
        }

        /// <summary>Asks the owner of the socket to call <see cref="Probe"/>.</summary>
        public void RequestProbe()
        {
            lock (SyncRoot)
            {
                _isProbeRequested = true;
            }
        }

        public bool TakeProbeRequest()
        {
            lock (SyncRoot)
            {
                bool wasRequested = _isProbeRequested;
                _isProbeRequested = false;
                return wasRequested;
            }
        }

        /// <summary>
        /// Checks that the server still has this connection. First pass every waiting datagram to
        /// <see cref="Receive"/>, or an old one counts as the answer.
        /// </summary>
        public void Probe(long nowUs)
        {
            lock (SyncRoot)
            {
                _transport.Probe(nowUs, FailsFast);
            }
        }

        /// <summary>Records that the operating system has no route to one of the token's addresses.</summary>
        public void OnUnreachable(long nowUs, IPEndPoint server)
        {
            lock (SyncRoot)
            {
                _transport.OnUnreachable(nowUs, server);
            }
        }

        public void Receive(long nowUs, byte[] datagram, int length)
        {
            lock (SyncRoot)
            {
                Inbound.NowUs = nowUs;
                Inbound.Fence = null;
                Inbound.PacketTick = null;
                _transport.Receive(nowUs, datagram, length, Inbound);
                Inbound.State.Progress.PassFences(_transport.Link.OrderedNext);
                if (Inbound.PacketTick is Tick tick)
                {
                    _transport.OnTick(nowUs, tick, TickPeriodUs);
                }
                if (Inbound.TakeVerdict() is string problem)
                {
                    SendVerdict(problem);
                }
                if (Inbound.CloseReason is Disconnect close)
                {
                    Close(close.Reason, close.Detail);
                }
                else if (Inbound.Redirect != null)
                {
                    _transport.Close(DisconnectReason.Transferred);
                }
            }
        }

        /// <summary>Runs the timers, and writes the next datagram that is due. Returns its length, or 0.</summary>
        public int Transmit(long nowUs, byte[] datagram)
        {
            lock (SyncRoot)
            {
                int length = _transport.Transmit(nowUs, datagram);
                if (length == 0 && EndReason == null && Inbound.Redirect is ConnectToken next)
                {
                    _transport = CreateTransport(next, nowUs);
                    Inbound.Redirect = null;
                    return _transport.Transmit(nowUs, datagram);
                }
                if (Inbound.Redirect == null && _transport.EndReason is DisconnectReason reason)
                {
                    EndReason ??= new Disconnect(reason, "");
                }
                return length;
            }
        }

        /// <summary>
        /// Queues a message, unless the server has already moved the client out of the message's room epoch.
        /// </summary>
        public SendResult Enqueue<T>(Channel channel, in MessageHeader header, T body) where T : IValue
        {
            lock (SyncRoot)
            {
                if (header.Epoch != Inbound.Epoch || !_transport.IsConnected)
                {
                    return SendResult.NotInRoom;
                }
                _writer.Clear();
                header.Write(_writer);
                _writer.Align();
                int headerBytes = _writer.Length;
                SendResult result = Codec.Encode(body, _writer).ToSendResult() switch
                {
                    not SendResult.Queued and var invalid => invalid,
                    _ when _writer.Length - headerBytes > Limits.MessageBytes => SendResult.TooLarge,
                    _ => _transport.Link.Send(channel, header.NewestKey, _writer.Buffer.AsSpan(0, _writer.Length)),
                };
                DeadlineChanged?.Invoke();
                return result;
            }
        }

        /// <summary>
        /// Closes the connection, and notifies the server. If it is called again, the first reason is kept.
        /// </summary>
        public void Close(DisconnectReason reason, string detail = "")
        {
            lock (SyncRoot)
            {
                _transport.Close(reason);
                EndReason ??= new Disconnect(reason, detail);
                DeadlineChanged?.Invoke();
            }
        }

        /// <summary>Tells the server why the client cannot translate its schema. The text is empty if the client can.</summary>
        private void SendVerdict(string problem)
        {
            _writer.Clear();
            new MessageHeader(epoch: 0, ToServer.Verdict).Write(_writer);
            _writer.Text(problem, Limits.MessageBytes);
            _transport.Link.Send(Channel.Ordered, 0, _writer.Buffer.AsSpan(0, _writer.Length));
        }

        private Transport CreateTransport(ConnectToken token, long nowUs)
        {
            var transport = new Transport(token, _generateSalt, nowUs);
            _writer.Clear();
            new MessageHeader(epoch: 0, ToServer.Hello, Protocol.Version).Write(_writer);
            _writer.Natural(Schema.Fingerprint, 64);
            _writer.Text(Schema.Name, Limits.MessageBytes);
            _writer.Varint(Schema.Version);
            _writer.Varint(Schema.OldestVersion);
            _writer.Natural(Schema.DescriptionHash, 64);
            transport.Link.Send(Channel.Ordered, 0, _writer.Buffer.AsSpan(0, _writer.Length));
            return transport;
        }
    }
}
