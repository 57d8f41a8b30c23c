#nullable enable
using System;
using System.Globalization;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast.Room
{
    /// <summary>
    /// The attempts to reconnect after one lost connection. It requests a token for each attempt, and waits between
    /// attempts with exponential back-off and jitter. Only the game's thread uses it.
    /// </summary>
    internal sealed class Reconnection
    {
        // Each delay is random, from half of its limit to its limit (equal jitter), so that the clients of a server
        // that has failed do not all return at once. The limit doubles after each attempt.
        private const long FirstDelayUs = 250_000;
        private const long MaxDelayUs = 8_000_000;

        // Longer than the timeout of TokenService, whose own error says more.
        private const long TokenTimeoutUs = 15_000_000;

        // A longer gap between two polls is a pause, in which no attempt could be made.
        private const long MaxPollGapUs = 1_000_000;

        private readonly TokenProvider _provider;
        private readonly TimeSpan _timeout;
        private readonly Func<ulong> _generateRandom;
        private readonly Disconnect _cause;
        private (Task<ConnectToken> Task, CancellationTokenSource Cancellation)? _request;
        private string? _lastFailure;
        private Disconnect? _refusal;
        private long _delayLimitUs = FirstDelayUs;
        private long _lastPollUs;
        private bool _isStopped;

        // The time since the connection was lost, without pauses.
        private long _elapsedUs;

        // The elapsed time at which the delay ends, or at which the token request times out.
        private long _dueUs;

        public Reconnection(TokenProvider provider, TimeSpan timeout, Func<ulong> generateRandom, Disconnect cause, long nowUs)
        {
            _provider = provider;
            _timeout = timeout;
            _generateRandom = generateRandom;
            _cause = cause;
            _lastPollUs = nowUs;
            BackOff();
        }

        /// <summary>True from the time that <see cref="Poll"/> returns a token until that attempt fails.</summary>
        public bool IsConnecting { get; private set; }

        /// <summary>True if the time is over, or if the token service has said that no attempt can succeed.</summary>
        public bool HasFailed => _refusal != null || (_timeout != Timeout.InfiniteTimeSpan && _elapsedUs >= _timeout.ToMicroseconds());

        /// <summary>The ending to report when <see cref="HasFailed"/> is true.</summary>
        public Disconnect Failure => _refusal ?? new(
            _cause.Reason,
            $"could not reconnect in {_timeout.TotalSeconds.ToString("0.#", CultureInfo.InvariantCulture)} s; "
            + (_lastFailure ?? (IsConnecting ? "no server admitted the client" : "no token arrived")));

        /// <summary>
        /// Returns true if a connection that ended for this reason was lost, and not closed on purpose. A room keeps a
        /// player who was too slow, which is what happens when a paused game does not poll. A room that has
        /// lost its store opens again from its last commit.
        /// </summary>
        public static bool IsLoss(DisconnectReason reason) =>
            reason is DisconnectReason.TimedOut or DisconnectReason.TooSlow or DisconnectReason.NoAnswer or DisconnectReason.TokenExpired
                or DisconnectReason.StoreUnavailable or DisconnectReason.Fenced;

        /// <summary>
        /// Returns true if an attempt that failed for this reason is worth repeating. The room may have been handed over
        /// since the attempt's token was made.
        /// </summary>
        public static bool IsTemporary(DisconnectReason reason) =>
            IsLoss(reason) || reason is DisconnectReason.Overloaded or DisconnectReason.Unavailable
                or DisconnectReason.Draining or DisconnectReason.RoomMoved;

        /// <summary>Runs the timers. Returns a token when the next attempt should start.</summary>
        public ConnectToken? Poll(long nowUs, string room)
        {
            _elapsedUs += Math.Min(nowUs - _lastPollUs, MaxPollGapUs);
            _lastPollUs = nowUs;
            if (IsConnecting || HasFailed)
            {
                return null;
            }
            try
            {
                return PollRequest(room);
            }
            catch (LobbyException error) when (FinalReason(error) is DisconnectReason reason)
            {
                _refusal = new Disconnect(reason, error.Detail);
                return null;
            }
            catch (Exception error)
            {
                OnFailed($"the token provider failed: {error.Message}");
                return null;
            }
        }

        public void OnFailed(string why)
        {
            _lastFailure = why;
            IsConnecting = false;
            BackOff();
            CancelRequest();
        }

        public void Stop()
        {
            _isStopped = true;
            CancelRequest();
        }

        /// <summary>Returns the reason for giving up, if another request for a token would fail in the same way.</summary>
        private static DisconnectReason? FinalReason(LobbyException error) => error.Code switch
        {
            "save_unreadable" => DisconnectReason.SaveUnreadable,
            "no_such_room" => DisconnectReason.RoomClosed,
            "locked" => DisconnectReason.Locked,
            "wrong_schema" => DisconnectReason.WrongSchema,
            "banned" or "refused" or LobbyException.AccountChanged => DisconnectReason.Refused,
            _ => null,
        };

        private ConnectToken? PollRequest(string room)
        {
            if (_request == null && _elapsedUs >= _dueUs)
            {
                var source = new CancellationTokenSource();
                _dueUs = _elapsedUs + TokenTimeoutUs;
                _request = (_provider(room, source.Token) ?? throw new InvalidOperationException("it returned null"), source);
            }
            if (_isStopped)
            {
                // The provider has disposed of the client.
                CancelRequest();
            }
            if (_request is not var (task, cancellation))
            {
                return null;
            }
            if (!task.IsCompleted)
            {
                return _elapsedUs < _dueUs ? null : throw new TimeoutException($"no token in {TokenTimeoutUs / Durations.SecondUs} s");
            }
            _request = null;
            cancellation.Dispose();
            ConnectToken token = task.GetAwaiter().GetResult() ?? throw new InvalidOperationException("it returned null");
            IsConnecting = true;
            return token;
        }

        private void BackOff()
        {
            _dueUs = _elapsedUs + _delayLimitUs - (long)(_generateRandom() % (ulong)(_delayLimitUs / 2));
            _delayLimitUs = Math.Min(2 * _delayLimitUs, MaxDelayUs);
        }

        private void CancelRequest()
        {
            if (_request is not var (task, cancellation))
            {
                return;
            }
            _request = null;

            // Reading the exception keeps the runtime from reporting it as unobserved.
            task.ContinueWith(static abandoned => abandoned.Exception, TaskScheduler.Default);
            try
            {
                cancellation.Cancel();
            }
            catch (AggregateException)
            {
                // The provider's cancellation callback threw. Its result is no longer needed.
            }
        }
    }
}
