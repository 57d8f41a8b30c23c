#nullable enable
// When the connection is lost, the client leaves its room as it does for a transfer, and a new session joins the room
// again. So the game's view is rebuilt by the same events as for any other join.

using System;
using Roomcast.Room;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        private readonly Subscribers<Disconnect> _reconnecting = new();
        private readonly ParameterlessSubscribers _reconnected = new();
        private readonly TokenProvider? _tokenProvider;
        private readonly TimeSpan _reconnectTimeout;
        private Reconnection? _reconnection;

        // Why the client stopped reconnecting. It takes the place of the last session's reason.
        private Disconnect? _reconnectionEnding;

        /// <summary>
        /// Raised when the connection is lost and the client starts to reconnect, after the events for leaving the room.
        /// The argument is the cause. Either <see cref="Reconnected"/> or <see cref="Disconnected"/> follows.
        /// </summary>
        public event Action<Disconnect>? Reconnecting { add => _reconnecting.Add(value); remove => _reconnecting.Remove(value); }

        /// <summary>
        /// Raised when the client is in its room again, after <see cref="RoomView.Joined"/>. It has the same player as
        /// before, unless the room's grace period had ended.
        /// </summary>
        public event Action? Reconnected { add => _reconnected.Add(value); remove => _reconnected.Remove(value); }

        /// <summary>
        /// True while the client reconnects. It is already true during the events for leaving the room, and it is false
        /// again when <see cref="RoomView.Joined"/> or <see cref="Disconnected"/> is raised.
        /// </summary>
        public bool IsReconnecting => _reconnection != null;

        // The session has ended, and all its events have been raised.
        private bool IsBetweenAttempts => _reconnection is { IsConnecting: false };

        // A transfer names the next room before that room's roster arrives.
        private string? LastRoom => _nextRoom?.Name ?? RoomName;

        /// <summary>Handles the end of a session. Returns false if that is the end of the client.</summary>
        private bool TryReconnect(Disconnect cause)
        {
            if (_isLeaving || _hasProtocolError || _reconnectionEnding != null || _tokenProvider == null || RoomName == null)
            {
                return false;
            }
            if (!(IsReconnecting ? Reconnection.IsTemporary(cause.Reason) : Reconnection.IsLoss(cause.Reason)))
            {
                return false;
            }
            StopNetwork();
            if (_reconnection != null)
            {
                _reconnection.OnFailed($"the last attempt ended with {cause.Reason}");
                return true;
            }
            _reconnection = new Reconnection(_tokenProvider, _reconnectTimeout, _session.GenerateRandom, cause, _nowUs());
            LeaveRoom();
            if (IsReconnecting)
            {
                Events.Raise(_reconnecting, cause);
            }
            return true;
        }

        private void PollReconnection(long nowUs)
        {
            if (_reconnection?.Poll(nowUs, LastRoom!) is ConnectToken token)
            {
                _session = _session.CreateSuccessor(token, _nowUs());
                _translation = null;
                StartNetwork();
            }
            else if (_reconnection is { HasFailed: true })
            {
                _reconnectionEnding = _reconnection.Failure;
                _session.Close(DisconnectReason.Left);
                StopReconnecting();
            }
        }

        /// <summary>Stops reconnecting because the game has left.</summary>
        private void AbandonReconnection()
        {
            if (IsReconnecting)
            {
                _reconnectionEnding = new Disconnect(DisconnectReason.Left, "");
                StopReconnecting();
            }
        }

        private void StopReconnecting()
        {
            Reconnection? reconnection = _reconnection;
            _reconnection = null;
            reconnection?.Stop();
        }
    }
}
