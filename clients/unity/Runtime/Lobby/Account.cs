#nullable enable
using System;
using System.Globalization;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast.Lobby
{
    /// <summary>A player who has signed in: its client id, its session, and the way to get a new session.</summary>
    internal sealed class Account
    {
        private readonly HttpApi _api;
        private readonly Func<CancellationToken, Task<ApiRequest>> _signIn;
        private volatile string _session;

        private Account(HttpApi api, Func<CancellationToken, Task<ApiRequest>> signIn, JsonObject answer)
        {
            _api = api;
            _signIn = signIn;
            _session = answer.Get<string>("session");
            ClientId = ParseId(answer.Get<string>("client_id"));
        }

        public ulong ClientId { get; }

        public static ulong ParseId(object? digits) => ulong.Parse(digits as string ?? "", NumberStyles.None, CultureInfo.InvariantCulture);

        public static async Task<Account> SignInAsync(HttpApi api, Func<CancellationToken, Task<ApiRequest>> signIn, CancellationToken cancellation)
        {
            ApiRequest request = await signIn(cancellation).ConfigureAwait(false);
            return await api.SendAsync(request, session: null, answer => new Account(api, signIn, answer), cancellation).ConfigureAwait(false);
        }

        public Task LinkAsync(string jwt, CancellationToken cancellation) => SendAsync(
            new ApiRequest(HttpMethod.Post, "/v1/auth/link", new JsonObject { ["token"] = jwt }),
            answer => _session = answer.Get<string>("session"),
            cancellation);

        /// <summary>Sends a request with the session. If that has expired, it signs in again and repeats the request once.</summary>
        public async Task<T> SendAsync<T>(ApiRequest request, Func<JsonObject, T> read, CancellationToken cancellation)
        {
            try
            {
                return await _api.SendAsync(request, _session, read, cancellation).ConfigureAwait(false);
            }
            catch (LobbyException expired) when (expired.Code == "session_expired")
            {
                Account renewed = await SignInAsync(_api, _signIn, cancellation).ConfigureAwait(false);
                if (renewed.ClientId != ClientId)
                {
                    const string Why = "the session has expired, and the new sign-in belongs to another player";
                    throw new LobbyException(request.Path, expired.Status, LobbyException.AccountChanged, Why);
                }
                _session = renewed._session;
                return await _api.SendAsync(request, _session, read, cancellation).ConfigureAwait(false);
            }
        }
    }
}
