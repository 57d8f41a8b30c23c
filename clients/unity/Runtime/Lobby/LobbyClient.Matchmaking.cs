#nullable enable
using System;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;
using Roomcast.Lobby;

namespace Roomcast
{
    public sealed partial class LobbyClient
    {
        // A server ends each long poll after about 45 s.
        private const int LongPollTimeoutSeconds = 60;

        // The delays double, with jitter. These attempts take about a minute in total.
        private const int MaxQueueFailures = 20;
        private const int FirstRetryMs = 250;
        private const int MaxRetryMs = 4000;

        /// <summary>Creates a party that this player leads. Friends join it with its <see cref="PartyInfo.Code"/>.</summary>
        public Task<PartyInfo> CreatePartyAsync(CancellationToken cancellation = default) =>
            SignedIn.SendAsync(Post("/v1/party", new JsonObject()), answer => new PartyInfo(answer), cancellation);

        /// <summary>Joins the party that has this code.</summary>
        public Task<PartyInfo> JoinPartyAsync(string code, CancellationToken cancellation = default) =>
            SignedIn.SendAsync(Post("/v1/party/join", new JsonObject { ["code"] = code }), answer => new PartyInfo(answer), cancellation);

        /// <summary>Returns this player's party as it is now. Call it about once a second to see who has joined.</summary>
        public Task<PartyInfo> GetPartyAsync(CancellationToken cancellation = default) =>
            SignedIn.SendAsync(new ApiRequest(HttpMethod.Get, "/v1/party"), answer => new PartyInfo(answer), cancellation);

        /// <summary>Leaves this player's party.</summary>
        public Task LeavePartyAsync(CancellationToken cancellation = default) =>
            SignedIn.SendAsync(new ApiRequest(HttpMethod.Delete, "/v1/party"), answer => answer, cancellation);

        /// <summary>
        /// Waits in a matchmaking queue, and gets a place in the match. Each member of a party calls this method. If the server is
        /// lost or busy, the method tries again for about a minute, and keeps the same ticket.
        /// </summary>
        /// <param name="queue">The name of a queue in the schema.</param>
        /// <param name="options">The options that the match must have, if the queue has a room type.</param>
        /// <param name="cancellation">Stops waiting. The ticket is cancelled before the task ends.</param>
        /// <exception cref="LobbyException">
        /// The code is <c>ticket_expired</c> if no match was found in time, and <c>cancelled</c> if another member has cancelled.
        /// </exception>
        public async Task<JoinGrant> QueueAsync(string queue, IRoomOptions? options = null, CancellationToken cancellation = default)
        {
            Account account = SignedIn;
            cancellation.ThrowIfCancellationRequested();
            try
            {
                JsonObject body = With(With(JoinBody(), "queue", queue), "options", OptionMapper.ToJson(options));
                return await WaitForMatchAsync(account, body, cancellation).ConfigureAwait(false);
            }
            catch (OperationCanceledException)
            {
                await CancelTicketAsync(account).ConfigureAwait(false);
                throw;
            }
        }

        private static async Task CancelTicketAsync(Account account)
        {
            try
            {
                await account.SendAsync(new ApiRequest(HttpMethod.Delete, "/v1/queue"), answer => answer, CancellationToken.None).ConfigureAwait(false);
            }
            catch (LobbyException)
            {
                // A ticket for which nobody waits is not matched, and expires.
            }
        }

        private async Task<JoinGrant> WaitForMatchAsync(Account account, JsonObject body, CancellationToken cancellation)
        {
            var request = new ApiRequest(HttpMethod.Post, "/v1/queue", body) { TimeoutSeconds = LongPollTimeoutSeconds };
            JoinGrant? Read(JsonObject answer) => answer.Find<string>("status") == "waiting" ? null : Grant(account, body, answer);
            var jitter = new Random(account.ClientId.GetHashCode());
            int failures = 0;
            while (true)
            {
                try
                {
                    if (await account.SendAsync(request, Read, cancellation).ConfigureAwait(false) is JoinGrant grant)
                    {
                        return grant;
                    }
                    failures = 0;
                }
                catch (LobbyException error) when (error.IsTemporary && failures < MaxQueueFailures)
                {
                    int limitMs = Math.Min(FirstRetryMs << failures++, MaxRetryMs);
                    await Task.Delay(jitter.Next(limitMs / 2, limitMs), cancellation).ConfigureAwait(false);
                }
            }
        }
    }
}
