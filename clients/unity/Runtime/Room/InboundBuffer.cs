#nullable enable
using System;
using System.Collections.Generic;
using Roomcast.Evolution;
using Roomcast.Reliability;
using Roomcast.State;

namespace Roomcast.Room
{
    /// <summary>
    /// Holds the data that has arrived from the server and has not yet been delivered to the game. Snapshots are
    /// applied at once, so that they can be acked. Messages wait in queues of limited size, and an ordered message also
    /// waits for the snapshot of the tick in which it was sent. A message from any other channel (a non-ordered
    /// message) is delivered after the roster of its room epoch, and before the client leaves that room.
    /// </summary>
    internal sealed class InboundBuffer : ILinkSink
    {
        private readonly MessageQueue _ordered = new();
        private readonly MessageQueue _nonOrdered = new();
        private readonly ReplicationLayout _ownLayout;

        // One for each description that waits in the ordered queue.
        private readonly Queue<Translation> _translations = new();

        // The layout of the current connection's server.
        private ReplicationLayout _layout;
        private bool _expectsSchema = true;
        private string _schemaProblem = "";
        private bool _owesVerdict;
        private int _orderedEpoch;
        private bool _isHistoryEnabled;

        // The local player in the roster that arrived last.
        private uint _newestSelf;

        public InboundBuffer(ReplicationLayout layout)
        {
            _ownLayout = layout;
            _layout = layout;
            State = new ReplicatedState(layout);
        }

        /// <summary>
        /// The newest room epoch from which any data has arrived. <see cref="State"/> belongs to this epoch. Only the
        /// low byte is sent on the wire.
        /// </summary>
        public int Epoch { get; private set; }

        public ReplicatedState State { get; private set; }

        public InputHistory Inputs { get; } = new();

        /// <summary>The arrival time of the packet that is being read.</summary>
        public long NowUs { get; set; }

        /// <summary>
        /// The fence in the packet that is being read. A fence frame comes before the packet's state frame.
        /// </summary>
        public ushort? Fence { get; set; }

        /// <summary>The tick in which the server sent the current packet, if that packet has state.</summary>
        public Tick? PacketTick { get; set; }

        public ConnectToken? Redirect { get; set; }

        /// <summary>
        /// The server's reason for closing the connection, or the client's reason if the server violated the protocol.
        /// </summary>
        public Disconnect? CloseReason { get; private set; }

        public int WaitingBytes => _ordered.Bytes + _nonOrdered.Bytes + State.ItemUpdates.Bytes;

        public bool HasCapacity(Channel channel) =>
            WaitingBytes < Limits.UnpolledBytes && (channel == Channel.Ordered || _nonOrdered.Bytes < Limits.UnpolledNonOrderedBytes);

        public void SetHistoryEnabled(bool isEnabled)
        {
            _isHistoryEnabled = isEnabled;
            State.Entities.SetHistoryEnabled(isEnabled ? State.Progress : null);
        }

        /// <summary>Takes over from the buffer of a lost connection, so that no epoch number is used twice.</summary>
        public void ContinueFrom(InboundBuffer previous)
        {
            _isHistoryEnabled = previous._isHistoryEnabled;
            BeginEpochOfNewConnection(previous.Epoch);
        }

        /// <summary>Returns the answer to the server's description, once. It is empty if the client can translate.</summary>
        public string? TakeVerdict()
        {
            string? verdict = _owesVerdict ? _schemaProblem : null;
            _owesVerdict = false;
            return verdict;
        }

        /// <summary>Returns the translation for the description that the game has just taken from the ordered queue.</summary>
        public Translation TakeTranslation() => _translations.Dequeue();

        public void OnMessage(Channel channel, ReadOnlySpan<byte> message)
        {
            if (CloseReason != null || Redirect != null || (channel == Channel.Unreliable && WaitingBytes > Limits.UnpolledUnreliableBytes))
            {
                return;
            }
            if (channel != Channel.Ordered)
            {
                OnNonOrderedMessage(message);
                return;
            }
            var reader = new ByteReader(message);
            var type = (ToClient)reader.Byte();
            if (type is ToClient.Items or ToClient.EditItems or ToClient.ForgetItems)
            {
                // These do not wait for a mark, and those of an earlier epoch are dropped.
                if (_orderedEpoch == Epoch)
                {
                    State.ItemUpdates.Add(Epoch, message);
                }
                return;
            }
            if (type == ToClient.Schema && !HandleSchema(ref reader))
            {
                return;
            }
            if (type == ToClient.Epoch && _schemaProblem.Length > 0)
            {
                // The server has ignored the verdict, and the client would misread its room.
                CloseReason = new Disconnect(DisconnectReason.WrongSchema, _schemaProblem);
                return;
            }
            if (type == ToClient.Epoch)
            {
                _expectsSchema = false;
                _orderedEpoch = ExpandEpoch(reader.Byte());
                State.Progress.TimeoutTicks = (ushort)reader.Varint();
            }
            else if (type == ToClient.Roster)
            {
                _newestSelf = reader.Varint();
            }
            else if (type == ToClient.Left && reader.Varint() == _newestSelf && _orderedEpoch == Epoch)
            {
                State.Progress.Timeline.End();
            }
            else if (type == ToClient.Redirect)
            {
                HandleRedirect(reader.Rest());
                message = message.Slice(0, 1);
            }
            _ordered.Add(_orderedEpoch, message);
        }

        public bool OnFrame(int type, ReadOnlySpan<byte> body)
        {
            var reader = new ByteReader(body);
            if (CloseReason != null || Redirect != null)
            {
                return false;
            }
            if (type is Protocol.StateFrame or Protocol.EmptyTickFrame)
            {
                return OnState(ref reader, isSentInItsTick: type == Protocol.StateFrame);
            }
            if (type == Protocol.FenceFrame)
            {
                Fence = reader.UInt16();
                if (reader.Failed)
                {
                    CloseReason = new Disconnect(DisconnectReason.ProtocolError, "a malformed fence");
                }
            }
            else if (type == Protocol.CloseFrame)
            {
                var reason = (DisconnectReason)reader.Byte();
                CloseReason = new Disconnect(reason <= DisconnectReason.Locked ? reason : DisconnectReason.Closed, reader.Text());
            }
            return true;
        }

        /// <summary>
        /// Moves the ordered messages that are ready into the batch. A roster is moved in a batch of its own, because
        /// it starts a new view of the room.
        /// </summary>
        /// <returns>True if the batch stopped directly before or after a roster.</returns>
        public bool TakeOrdered(MessageQueue batch, int gameEpoch, PlayerId? self, bool hasEnded)
        {
            while (_ordered.Bytes > 0)
            {
                var reader = new ByteReader(_ordered.Peek(out int epoch));
                var type = (ToClient)reader.Byte();
                if (type == ToClient.Mark && epoch == Epoch && !hasEnded && !State.HasReached(new Tick(reader.UInt32())))
                {
                    return false;
                }
                bool isOwnLeave = type == ToClient.Left && new PlayerId(reader.Varint()) == self;
                if (isOwnLeave && epoch == Epoch && !hasEnded)
                {
                    // The server does not continue until the remaining messages of this epoch have arrived.
                    return false;
                }
                if (isOwnLeave || type is ToClient.Epoch or ToClient.Redirect)
                {
                    TakeNonOrdered(batch, gameEpoch);
                }
                if (type != ToClient.Roster || batch.Bytes == 0)
                {
                    _ordered.MoveFirstTo(batch);
                }
                if (type == ToClient.Roster)
                {
                    return true;
                }
            }
            return false;
        }

        /// <summary>
        /// Moves the non-ordered messages of the game's current epoch into the batch, and drops older ones. Messages of
        /// a later epoch wait for its roster.
        /// </summary>
        public void TakeNonOrdered(MessageQueue batch, int gameEpoch)
        {
            while (_nonOrdered.Bytes > 0)
            {
                _nonOrdered.Peek(out int epoch);
                if (epoch - gameEpoch > 0)
                {
                    return;
                }
                ArraySegment<byte> message = _nonOrdered.Take(out _);
                if (epoch == gameEpoch)
                {
                    batch.Add(epoch, message);
                }
            }
        }

        /// <summary>Applies a state frame, and returns true if its packet may be acked.</summary>
        private bool OnState(ref ByteReader reader, bool isSentInItsTick)
        {
            byte flags = reader.Byte();
            byte epoch = reader.Byte();
            var tick = new Tick(reader.UInt32());
            if (!reader.Failed && ExpandEpoch(epoch) != Epoch)
            {
                return true;
            }
            if (reader.Failed || !State.Apply(tick, flags, Fence, ref reader, out bool mayAck))
            {
                CloseReason = new Disconnect(DisconnectReason.ProtocolError, "malformed state");
                return true;
            }
            PacketTick = isSentInItsTick ? tick : null;
            if (isSentInItsTick && TickProgress.IsLast(flags))
            {
                State.Clock.Observe(tick, NowUs);
            }
            return mayAck;
        }

        // Only an unreliable message can arrive after a later epoch has begun. It is dropped, so the queue stays sorted
        // by epoch.
        private void OnNonOrderedMessage(ReadOnlySpan<byte> message)
        {
            var reader = new ByteReader(message);
            byte epoch = reader.Byte();
            var type = (ToClient)reader.Byte();
            bool isCurrent = !reader.Failed && ExpandEpoch(epoch) == Epoch;
            bool hasParent = type == ToClient.AppliedOnParent;
            if (reader.Failed || (isCurrent && (type == ToClient.Applied || hasParent) && !Inputs.ReadAck(ref reader, hasParent)))
            {
                CloseReason = new Disconnect(DisconnectReason.ProtocolError, "a malformed message");
            }
            else if (isCurrent && type is ToClient.Message or ToClient.Relayed or ToClient.MoveRefused)
            {
                _nonOrdered.Add(Epoch, message.Slice(1));
            }
        }

        /// <summary>
        /// Expands an epoch's low byte to the full number. If that epoch is newer than the current one, begins it.
        /// </summary>
        private int ExpandEpoch(byte lowByte)
        {
            int epoch = Epoch + (sbyte)(lowByte - Epoch);
            if (epoch - Epoch > 0)
            {
                BeginEpoch(epoch);
            }
            return epoch;
        }

        private void BeginEpoch(int epoch)
        {
            Epoch = epoch;
            State = new ReplicatedState(_layout);
            SetHistoryEnabled(_isHistoryEnabled);
            Inputs.BeginEpoch();
        }

        // The server numbers the epochs of each connection from 1. Each connection starts without a translation.
        private void BeginEpochOfNewConnection(int lastEpoch)
        {
            _layout = _ownLayout;
            _expectsSchema = true;
            _schemaProblem = "";
            BeginEpoch((lastEpoch | 0xff) + 1);
        }

        /// <summary>Reads the server's description of its schema. Returns true if the client translates from now on.</summary>
        private bool HandleSchema(ref ByteReader reader)
        {
            uint version = reader.Varint();
            if (reader.Failed || !_expectsSchema)
            {
                CloseReason = new Disconnect(DisconnectReason.ProtocolError, "an unexpected schema");
                return false;
            }
            _expectsSchema = false;
            _owesVerdict = true;
            if (Translation.Create(_ownLayout.Schema, version, reader.Rest().ToArray(), out _schemaProblem) is not Translation translation)
            {
                return false;
            }
            _translations.Enqueue(translation);
            _layout = _ownLayout.Translate(translation);
            BeginEpoch(Epoch);
            return true;
        }

        private void HandleRedirect(ReadOnlySpan<byte> token)
        {
            try
            {
                Redirect = ConnectToken.Parse(token);
                BeginEpochOfNewConnection(Epoch);
            }
            catch (FormatException)
            {
                CloseReason = new Disconnect(DisconnectReason.ProtocolError, "a redirect with no token in it");
            }
        }
    }
}
