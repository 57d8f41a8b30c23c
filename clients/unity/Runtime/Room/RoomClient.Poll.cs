#nullable enable
// This file sets the order of a room's events. In each batch, the entities that appeared or changed come first, then
// the edits of lists and maps, then the messages, and then the entities that are gone. So a handler can look up any
// entity that its message refers to.

using System;
using System.Collections.Generic;
using Roomcast.Evolution;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        // A change of room needs three batches. Batches above this limit wait for the next poll, so that a server
        // cannot keep the game inside one poll.
        private const int MaxBatchesPerPoll = 8;

        private readonly MessageQueue _batch = new();
        private (string Name, int TicksPerSecond)? _nextRoom;
        private int _epoch;
        private int _ticksPerSecond;

        // The number of the last teleport that was reported to the game in this room epoch.
        private uint _lastTeleport;
        private bool _isPolling;
        private bool _hasProtocolError;
        private Exception? _callHandlerError;
        private bool _isLeaving;

        /// <summary>
        /// Raises the events for everything that has happened since the last poll, and completes calls (RPCs). Call it
        /// every frame. It throws only the exceptions that your own handlers throw. If you call it from a handler, it
        /// does nothing.
        /// </summary>
        public void Poll()
        {
            if (_isPolling || Ending != null)
            {
                return;
            }
            _isPolling = true;
            try
            {
                RunNetwork();
                long nowUs = _nowUs();
                PollReconnection(nowUs);
                if (_interpolation is { DelayEvents: true })
                {
                    // The render time decides which events are due. The batches may enter a room, so it is set again below.
                    BeginFrame(nowUs);
                }
                for (int batches = 1; !IsBetweenAttempts && DispatchBatch() && Ending == null; batches++)
                {
                    if (batches >= MaxBatchesPerPoll && !_session.HasEnded)
                    {
                        break;
                    }
                }
                BeginFrame(nowUs);
                WithdrawOverdueSpawns();
                _calls.Expire(nowUs);
                Flush();
            }
            finally
            {
                _isPolling = false;
            }
            Events.ThrowUnreported();
        }

        /// <returns>True if another batch is ready.</returns>
        private bool DispatchBatch()
        {
            Disconnect? ending;
            Exception? failure;
            bool stoppedAtRoster;
            lock (_session.SyncRoot)
            {
                ending = _session.EndReason;
                failure = _callHandlerError;
                _callHandlerError = null;
                if (ending != null)
                {
                    _session.Inbound.State.Progress.Timeline.End();
                }
                stoppedAtRoster = _session.Inbound.TakeOrdered(_batch, _epoch, Self, hasEnded: ending != null);
                if (!stoppedAtRoster)
                {
                    _session.Inbound.TakeNonOrdered(_batch, _epoch);
                }
                CopyChangesIfCurrent(Self, includeRemoved: true);
            }
            if (failure != null && !Events.IsStopped)
            {
                Events.Report(failure);
            }
            RaiseChanges();
            Replicas.RaiseEvents(Events);
            if (Replicas.IsCorrupt)
            {
                _hasProtocolError = true;
                _session.Close(DisconnectReason.ProtocolError, "a malformed list or map");
            }
            while (_batch.Bytes > 0 && Ending == null)
            {
                ArraySegment<byte> message = _batch.Take(out int epoch);
                if (!_hasProtocolError && !HandleMessage(message, epoch))
                {
                    _hasProtocolError = true;
                    _session.Close(DisconnectReason.ProtocolError, "a malformed message");
                }
            }
            RaiseRemovals();
            if (ending == null || stoppedAtRoster)
            {
                return stoppedAtRoster || _session.HasEnded;
            }
            if (!TryReconnect(ending.Value))
            {
                RaiseFinalEvents();
            }
            return false;
        }

        /// <summary>
        /// Raises the final events of a session that has ended, unless a handler has already caused them to be raised.
        /// </summary>
        private void RaiseFinalEvents()
        {
            StopNetwork();
            StopReconnecting();
            LeaveRoom();
            if (Ending == null)
            {
                lock (_session.SyncRoot)
                {
                    Ending = _reconnectionEnding ?? _session.EndReason;
                }
                Events.Raise(_disconnected, Ending!.Value);
            }
        }

        private void CopyChangesIfCurrent(PlayerId? self, bool includeRemoved)
        {
            if (self != null && _epoch == _session.Inbound.Epoch)
            {
                CopyChanges(_session.Inbound.State, self.Value, _ticksPerSecond, includeRemoved);
            }
        }

        private void LeaveRoom()
        {
            ClearRoom();
            _calls.FailAll();
            if (_isLeaving)
            {
                // The server may have transferred the player before the leave request arrived. The next room never
                // receives that request.
                _session.Close(DisconnectReason.Left);
            }
        }

        /// <summary>
        /// Handles one message. Returns false if the message is malformed. A message of an unknown type is ignored.
        /// </summary>
        private bool HandleMessage(ArraySegment<byte> message, int epoch)
        {
            var reader = new ByteReader(message);
            var type = (ToClient)reader.Byte();
            switch (type)
            {
                case ToClient.Epoch:
                    // Skip the low byte of the epoch, which was expanded when the message arrived.
                    reader.Byte();
                    int ticksPerSecond = (ushort)reader.Varint();
                    string name = reader.Text();
                    LeaveRoom();
                    _nextRoom = (name, ticksPerSecond);
                    return !reader.Failed && ticksPerSecond > 0 && epoch - _epoch > 0;
                case ToClient.Roster:
                    return HandleRoster(ref reader, epoch);
                case ToClient.Redirect:
                    LeaveRoom();
                    _translation = null;
                    return true;
                case ToClient.Schema:
                    lock (_session.SyncRoot)
                    {
                        _translation = _session.Inbound.TakeTranslation();
                    }
                    return true;
                case ToClient.Answer:
                    uint number = reader.Varint();
                    Refusal refusal = reader.Refusal();
                    if (!reader.Failed)
                    {
                        _calls.Complete(number, refusal, message.Slice(message.Count - reader.Remaining), _translation);
                    }
                    return !reader.Failed;
                default:
                    return Self == null || (HandleRoomMessage(type, ref reader, message) && !reader.Failed);
            }
        }

        // Each case reads its fields in its `when` clause, and is skipped if the message is too short.
        private bool HandleRoomMessage(ToClient type, ref ByteReader reader, ArraySegment<byte> message)
        {
            switch (type)
            {
                case ToClient.Message when reader.Varint() is var id && !reader.Failed:
                    return HandleGameMessage(null, id, message.Slice(message.Count - reader.Remaining));
                case ToClient.Relayed when (reader.Varint(), reader.Varint()) is var (from, id) && !reader.Failed:
                    return HandleGameMessage(new PlayerId(from), id, message.Slice(message.Count - reader.Remaining));
                case ToClient.SetRefused when (reader.Entity(), reader.Byte(), reader.Byte(), reader.Refusal()) is var (entity, kind, field, refusal) && !reader.Failed:
                    RaiseSetRefused(entity, kind, field, refusal);
                    break;
                case ToClient.Call when (reader.Varint(), reader.Varint()) is var (number, id) && !reader.Failed:
                    HandleCall(number, id, message.Slice(message.Count - reader.Remaining));
                    break;
                case ToClient.Entered when reader.PlayerInfo() is var info && !reader.Failed:
                    OnPlayerEntered(info);
                    break;
                case ToClient.Left when reader.Varint() is var player && !reader.Failed:
                    OnPlayerLeft(new PlayerId(player));
                    break;
                case ToClient.MessageRefused when (reader.Varint(), reader.Refusal()) is var (id, refusal) && !reader.Failed:
                    Events.Raise(_messageRefused, (ushort)(_translation?.RefusedId(id) ?? id), refusal);
                    break;
                case ToClient.MoveRefused when reader.Refusal() is var refusal && !reader.Failed:
                    Events.Raise(_moveRefused, refusal);
                    break;
                case ToClient.Teleported when (reader.Varint(), reader.Vector()) is var (number, position) && !reader.Failed:
                    if (position == null)
                    {
                        return false;
                    }
                    _lastTeleport = number;
                    Events.Raise(_teleported, position.Value);
                    break;
                case ToClient.EffectPool when (reader.Varint(), reader.Text()) is var (pool, name) && !reader.Failed:
                    SetEffectName(pool, name);
                    return name.Length <= Limits.EffectNameBytes;
                case ToClient.LoadSector when reader.Sector() is var sector && !reader.Failed:
                    LoadSector(sector);
                    break;
                case ToClient.UnloadSector when reader.Sector() is var sector && !reader.Failed:
                    UnloadSector(sector);
                    break;
            }
            return true;
        }

        private bool HandleRoster(ref ByteReader reader, int epoch)
        {
            var self = new PlayerId(reader.Varint());
            var players = new List<PlayerInfo>();
            while (reader.Remaining > 0)
            {
                players.Add(reader.PlayerInfo());
            }
            if (reader.Failed || _nextRoom == null)
            {
                return false;
            }
            RoomName = _nextRoom.Value.Name;
            _ticksPerSecond = _nextRoom.Value.TicksPerSecond;
            _epoch = epoch;
            _nextRoom = null;
            _lastTeleport = 0;
            lock (_session.SyncRoot)
            {
                CopyChangesIfCurrent(self, includeRemoved: false);
            }
            bool hasReconnected = IsReconnecting;
            StopReconnecting();
            OnJoined(self, players);
            if (hasReconnected && Ending == null)
            {
                Events.Raise(_reconnected);
            }
            return true;
        }

        /// <summary>Handles a message from the game, or one that it relays. One that has no form in the client's schema is skipped.</summary>
        private bool HandleGameMessage(PlayerId? relayedFrom, uint id, ArraySegment<byte> body)
        {
            if (Translate(Body.Message, ref id, ref body) != Refusal.None)
            {
                return true;
            }
            return relayedFrom is PlayerId from
                ? !_relayHandlers.TryGetValue(id, out RelayHandler relay) || relay.Handle(this, from, body)
                : !_messageHandlers.TryGetValue(id, out MessageHandler handler) || handler.Handle(this, body);
        }

        private void HandleCall(uint number, uint id, ArraySegment<byte> body)
        {
            if (Translate(Body.Arguments, ref id, ref body) is not Refusal.None and var refusal)
            {
                Reply(_epoch, number, refusal, default(NoResult));
            }
            else if (_callHandlers.TryGetValue(id, out var handler))
            {
                handler(number, body);
            }
            else
            {
                Reply(_epoch, number, Refusal.Unknown, default(NoResult));
            }
        }
    }
}
