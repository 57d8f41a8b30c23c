#nullable enable
using System;
using System.Collections.Generic;
using System.Numerics;
using System.Threading.Tasks;
using Roomcast.Evolution;
using Roomcast.Room;

namespace Roomcast
{
    /// <summary>
    /// One player's connection to a server. Background threads receive packets, and send acks and keep-alives.
    /// <see cref="Poll"/> raises events and completes calls (RPCs) on the thread that calls it. Use all members of this
    /// class from that one thread.
    /// </summary>
    public sealed partial class RoomClient : RoomView, IDisposable
    {
        private readonly PendingCalls _calls = new();
        private readonly Dictionary<uint, MessageHandler> _messageHandlers = new();
        private readonly Dictionary<uint, Action<uint, ArraySegment<byte>>> _callHandlers = new();
        private readonly Subscribers<ushort, Refusal> _messageRefused = new();
        private readonly Subscribers<Refusal> _moveRefused = new();
        private readonly Subscribers<Vector3> _teleported = new();
        private readonly Subscribers<Disconnect> _disconnected = new();
        private Vector3? _sentMove;

        /// <summary>
        /// Raised when the game on the server refuses a message. The arguments are the id of the message's type and the
        /// reason.
        /// </summary>
        public event Action<ushort, Refusal>? MessageRefused { add => _messageRefused.Add(value); remove => _messageRefused.Remove(value); }

        /// <summary>Raised when the server refuses a move. The player stays at its previous position.</summary>
        public event Action<Refusal>? MoveRefused { add => _moveRefused.Add(value); remove => _moveRefused.Remove(value); }

        /// <summary>
        /// Raised when the room teleports the local player, for example to respawn it. Continue from the given
        /// position: the server discards the moves that were made before this event. The event is raised only in a room
        /// that accepts <see cref="Move"/>.
        /// </summary>
        public event Action<Vector3>? Teleported { add => _teleported.Add(value); remove => _teleported.Remove(value); }

        /// <summary>
        /// Raised when the connection ends and the client will not reconnect, or when the first connection could not be
        /// made. This is always the last event.
        /// </summary>
        public event Action<Disconnect>? Disconnected { add => _disconnected.Add(value); remove => _disconnected.Remove(value); }

        /// <summary>The name of the room that the client joined most recently.</summary>
        public string? RoomName { get; private set; }

        /// <summary>The reason why the connection ended. Null until <see cref="Disconnected"/> is raised.</summary>
        public Disconnect? Ending { get; private set; }

        /// <summary>The connection's statistics: RTT, packet loss and data rates.</summary>
        public LinkStats Stats => _session.Stats;

        /// <summary>The length of one of the room's ticks, while the client is in a room.</summary>
        internal TimeSpan TickPeriod => Durations.FromMicroseconds(Durations.SecondUs / _ticksPerSecond);

        /// <summary>
        /// Returns true once in each tick period, at the send time: the moment from which a message reaches the server just
        /// ahead of its next tick. Call it in every frame. A game that sends one move per tick should send it when this
        /// returns true. Every tick then gets exactly one move, which is as new as possible.
        /// </summary>
        public bool ShouldSend() => Self != null && _session.ShouldSend(_nowUs());

        /// <summary>
        /// Asks the server to move the local player to a position. The server is authoritative: it decides, and sends
        /// the result to every client that sees the player, including this one. If you send several moves in a short
        /// time, only the last one is guaranteed to arrive. After a teleport, moves are discarded until
        /// <see cref="Teleported"/> has been raised for it.
        /// </summary>
        /// <remarks>
        /// If the player has a parent, give a position on the parent as it is drawn in this frame. The room puts the player
        /// at the same place on the parent, wherever the parent is by then.
        /// </remarks>
        public SendResult Move(Vector3 position)
        {
            SendResult result = EnqueueMove(position);
            if (result == SendResult.Queued)
            {
                _sentMove = position;
            }
            return result;
        }

        /// <summary>Sends a message on the channel that the schema gives its type.</summary>
        public SendResult Send<T>(T message) where T : struct, IMessageToServer =>
            _translation == null ? EnqueueMessage(message.Channel, message.Id, message) : SendTranslated(_translation, message);

        /// <summary>Adds a handler for one type of message. A message that has no handler is ignored.</summary>
        public void On<T>(Action<T> handler) where T : struct, IMessageToClient
        {
            _messageHandlers.TryAdd(default(T).Id, new MessageHandler<T>());
            ((MessageHandler<T>)_messageHandlers[default(T).Id]).Subscribers.Add(handler);
        }

        /// <summary>Removes a handler that <see cref="On{T}(Action{T})"/> added.</summary>
        public void Off<T>(Action<T> handler) where T : struct, IMessageToClient
        {
            if (_messageHandlers.TryGetValue(default(T).Id, out MessageHandler handlers))
            {
                ((MessageHandler<T>)handlers).Subscribers.Remove(handler);
            }
        }

        /// <summary>
        /// Makes a call (RPC) to the game on the server. The task completes inside <see cref="Poll"/>, so never block
        /// the polling thread to wait for it.
        /// </summary>
        /// <exception cref="CallException">The task fails with this exception if the call has no result.</exception>
        public Task<TResult> CallAsync<TResult>(ICallToServer<TResult> call) where TResult : struct, IValue =>
            StartCall(call, static result => result);

        /// <summary>
        /// Asks the server to play an effect from one of the room's pools. The task's result is the effect's handle.
        /// </summary>
        public Task<NetworkEntityId> PlayEffectAsync(string name, Vector3 position) =>
            StartCall<EntityHandle, NetworkEntityId>(new PlayEffect { Name = name, Position = position }, static handle => handle.Id);

        /// <summary>Ends one of this player's effects early, and returns the effect to its pool.</summary>
        public Task CompleteEffectAsync(NetworkEntityId handle) => CallAsync(new CompleteEffect { Handle = { Id = handle } });

        /// <summary>
        /// Sets the handler for one type of call (RPC) from the server. The handler may complete later. To refuse the
        /// call, it throws a <see cref="CallException"/>. A call that has no handler is refused with
        /// <see cref="Refusal.Unknown"/>.
        /// </summary>
        public void Answer<TCall, TResult>(Func<TCall, Task<TResult>> handler)
            where TCall : struct, ICallToClient<TResult>
            where TResult : struct, IValue
        {
            _callHandlers[default(TCall).Id] = (number, body) => _ = AnswerAsync(handler, _translation, _epoch, number, body);
        }

        /// <summary>
        /// Leaves the room after the ordered messages that you have already sent. Continue to call <see cref="Poll"/>
        /// until <see cref="Disconnected"/> is raised.
        /// </summary>
        public void Leave()
        {
            _isLeaving = true;
            AbandonReconnection();
            if (Enqueue(Channel.Ordered, new MessageHeader(_epoch, ToServer.Leave), default(NoResult)) != SendResult.Queued)
            {
                _session.Close(DisconnectReason.Left);
            }
        }

        /// <summary>
        /// Disconnects at once, stops the network threads, and raises the final events. No handler runs after this
        /// method returns, even if you call it from a handler. Messages that have not been sent yet are lost.
        /// </summary>
        public void Dispose() => Close(raisesFinalEvents: true);

        /// <summary>
        /// Disposes of the client. An owner that is being destroyed can choose to skip the final events.
        /// </summary>
        internal void Close(bool raisesFinalEvents)
        {
            _isLeaving = true;
            AbandonReconnection();
            _session.Close(DisconnectReason.Left);
            StopNetwork();
            if (!raisesFinalEvents)
            {
                Events.Stop();
                RaiseFinalEvents();
                return;
            }
            try
            {
                Poll();
                // Poll did nothing if this method was called from a handler.
                Events.FinishEvent();
                RaiseFinalEvents();
            }
            finally
            {
                Events.Stop();
            }
        }

        /// <summary>Returns the target of the last move, if there has been one since the last call. A load test uses it.</summary>
        internal Vector3? TakeSentMove()
        {
            Vector3? target = _sentMove;
            _sentMove = null;
            return target;
        }

        private SendResult EnqueueMove(Vector3 position)
        {
            var move = new MoveBody { To = position, Teleport = _lastTeleport };
            if (FindOwnParent() is not Entity parent)
            {
                return Enqueue(Channel.Newest, new MessageHeader(_epoch, ToServer.Move), move);
            }
            var relative = new MoveOnParentBody { Move = move, Parent = parent.Id, Offset = DrawnPose(parent).ToLocal(position) };
            return Enqueue(Channel.Newest, new MessageHeader(_epoch, ToServer.MoveOnParent), relative);
        }

        private SendResult Enqueue<T>(Channel channel, in MessageHeader header, T body) where T : IValue =>
            Self == null ? SendResult.NotInRoom : _session.Enqueue(channel, header, body);

        private Task<TResult> StartCall<TValue, TResult>(ICallToServer<TValue> call, Func<TValue, TResult> convert)
            where TValue : struct, IValue
        {
            SendResult sent = _calls.IsFull ? SendResult.QueueFull : SendCall(call);
            return sent == SendResult.Queued
                ? _calls.Add(call.Id, _nowUs() + call.Timeout.ToMicroseconds(), convert)
                : Task.FromException<TResult>(new CallException(sent));
        }

        // The code after the await may run on any thread, so it uses only the session.
        private async Task AnswerAsync<TCall, TResult>(
            Func<TCall, Task<TResult>> handler, Translation? translation, int epoch, uint number, ArraySegment<byte> body)
            where TCall : struct, ICall
            where TResult : struct, IValue
        {
            if (!Codec.TryDecode(body.Array, body.Offset, body.Count, out TCall call))
            {
                Reply(epoch, number, Refusal.Malformed, default(NoResult));
                return;
            }
            Refusal refusal = Refusal.Internal;
            try
            {
                switch (SendAnswer(translation, epoch, number, call.Id, await handler(call).ConfigureAwait(false)))
                {
                    case SendResult.Queued or SendResult.NotInRoom:
                        return;
                    case SendResult.QueueFull:
                        refusal = Refusal.Exhausted;
                        break;
                    case var unsent:
                        throw new InvalidOperationException($"The handler's {typeof(TResult).Name} was not sent: {unsent}.");
                }
            }
            catch (CallException error) when (error.Failure == CallFailure.Refused)
            {
                refusal = error.Refusal;
            }
            catch (Exception error)
            {
                lock (_session.SyncRoot)
                {
                    _callHandlerError ??= error;
                }
            }
            Reply(epoch, number, refusal, default(NoResult));
        }

        private SendResult Reply<T>(int epoch, uint number, Refusal refusal, T result) where T : IValue =>
            _session.Enqueue(Channel.Ordered, new MessageHeader(epoch, ToServer.Answer, number, (uint)refusal), result);

        private abstract class MessageHandler
        {
            /// <summary>
            /// Decodes and dispatches a message. Returns false if the bytes are not valid for the type.
            /// </summary>
            public abstract bool Handle(RoomClient client, ArraySegment<byte> body);
        }

        private sealed class MessageHandler<T> : MessageHandler where T : struct, IValue
        {
            public Subscribers<T> Subscribers { get; } = new();

            public override bool Handle(RoomClient client, ArraySegment<byte> body)
            {
                bool isValid = Codec.TryDecode(body.Array, body.Offset, body.Count, out T message);
                if (isValid)
                {
                    client.Events.Raise(Subscribers, message);
                }
                return isValid;
            }
        }
    }
}
