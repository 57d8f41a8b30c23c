#nullable enable
using System;
using System.Net.Http;
using System.Security.Cryptography;
using System.Threading;
using System.Threading.Tasks;
using Roomcast.Lobby;

namespace Roomcast
{
    /// <summary>
    /// Gets connect tokens from a server's built-in <c>POST /v1/join</c> route. Use it for development and for open
    /// servers. A released game signs in with a <see cref="LobbyClient"/>, or gets its tokens from your own backend and
    /// calls <see cref="ConnectToken.Parse"/>.
    /// </summary>
    public static class TokenService
    {
        private const int SecretBytes = 24;

        /// <summary>Requests a token for a room. The server creates the room if it does not exist.</summary>
        /// <param name="server">The server's HTTP address, such as <c>http://127.0.0.1:7780</c>.</param>
        /// <param name="room">The room's name, or null for a quick match, in which the server chooses a room.</param>
        /// <param name="cancellation">Cancels the request.</param>
        /// <exception cref="LobbyException">
        /// The server did not return a token. The exception's message gives the reason.
        /// </exception>
        public static Task<ConnectToken> JoinAsync(Uri server, string? room, CancellationToken cancellation = default) =>
            RequestAsync(server, room, guestSecret: null, cancellation);

        /// <summary>
        /// Creates a provider whose tokens all have the same new client id. Get the first token from it, and set it as
        /// <see cref="ClientOptions.TokenProvider"/>, so that the client reconnects as the same player. Each client needs
        /// its own provider. The provider fails in the same way as <see cref="JoinAsync"/>.
        /// </summary>
        /// <param name="server">The server's HTTP address, such as <c>http://127.0.0.1:7780</c>.</param>
        public static TokenProvider CreateProvider(Uri server)
        {
            string guestSecret = CreateSecret();
            return (room, cancellation) => RequestAsync(server, room, guestSecret, cancellation);
        }

        internal static string CreateSecret()
        {
            var bytes = new byte[SecretBytes];
            using var random = RandomNumberGenerator.Create();
            random.GetBytes(bytes);
            return Convert.ToBase64String(bytes);
        }

        private static async Task<ConnectToken> RequestAsync(Uri server, string? room, string? guestSecret, CancellationToken cancellation)
        {
            var request = new ApiRequest(HttpMethod.Post, "/v1/join", new JsonObject { ["room"] = room, ["guest_secret"] = guestSecret });
            return await new HttpApi(server).SendAsync(request, session: null, HttpApi.ReadToken, cancellation).ConfigureAwait(false);
        }
    }
}
