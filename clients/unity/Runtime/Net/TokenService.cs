#nullable enable
using System;
using System.Globalization;
using System.Linq;
using System.Net.Http;
using System.Security.Cryptography;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast
{
    /// <summary>
    /// Gets connect tokens from a server's built-in <c>POST /v1/join</c> route. Use it for development and for open
    /// servers. A released game gets its tokens from your own backend and calls <see cref="ConnectToken.Parse"/>, so
    /// that the game never contains a secret.
    /// </summary>
    public static class TokenService
    {
        private const int MaxReplyBytes = 64 << 10;
        private const int TimeoutSeconds = 10;
        private const int GuestSecretBytes = 24;

        /// <summary>Requests a token for a room. The server creates the room if it does not exist.</summary>
        /// <param name="server">The server's HTTP address, such as <c>http://127.0.0.1:7780</c>.</param>
        /// <param name="room">The room's name, or null for a quick match, in which the server chooses a room.</param>
        /// <param name="cancellation">Cancels the request.</param>
        /// <exception cref="HttpRequestException">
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
            var bytes = new byte[GuestSecretBytes];
            using var random = RandomNumberGenerator.Create();
            random.GetBytes(bytes);
            string guestSecret = Convert.ToBase64String(bytes);
            return (room, cancellation) => RequestAsync(server, room, guestSecret, cancellation);
        }

        private static async Task<ConnectToken> RequestAsync(Uri server, string? room, string? guestSecret, CancellationToken cancellation)
        {
            if (!server.IsAbsoluteUri || server.Scheme is not ("http" or "https"))
            {
                throw new ArgumentException($"'{server}' must start with http:// or https://.", nameof(server));
            }
            var route = new Uri(server.GetLeftPart(UriPartial.Path).TrimEnd('/') + "/v1/join");
            using var http = new HttpClient(new HttpClientHandler { UseProxy = !server.IsLoopback, AllowAutoRedirect = false });
            http.Timeout = TimeSpan.FromSeconds(TimeoutSeconds);
            http.MaxResponseContentBufferSize = MaxReplyBytes;
            string request = ToJson(("room", room), ("guest_secret", guestSecret));
            using var body = new StringContent(request, Encoding.UTF8, "application/json");
            string? errorCode = null;
            try
            {
                using HttpResponseMessage response = await http.PostAsync(route, body, cancellation).ConfigureAwait(false);
                string reply = Encoding.UTF8.GetString(await response.Content.ReadAsByteArrayAsync().ConfigureAwait(false));
                string? token = response.IsSuccessStatusCode ? FindString(reply, "token") : null;
                errorCode = FindString(reply, "error");
                return ConnectToken.Parse(Convert.FromBase64String(token ?? throw new FormatException(
                    FindString(reply, "message") ?? $"status {(int)response.StatusCode}; is this a roomcast server?")));
            }
            catch (Exception error) when (!cancellation.IsCancellationRequested)
            {
                string why = error is OperationCanceledException ? $"no answer in {TimeoutSeconds} s" : error.Message;
                string message = $"{route} gave no token: {why}";
                throw errorCode == "save_unreadable" ? new SaveUnreadableException(message, error) : new HttpRequestException(message, error);
            }
        }

        private static string ToJson(params (string Name, string? Value)[] fields) =>
            "{" + string.Join(",", from field in fields where field.Value != null select $"\"{field.Name}\":\"{Escape(field.Value!)}\"") + "}";

        private static string Escape(string text) => string.Concat(text.Select(
            c => c is < ' ' or '"' or '\\' ? "\\u" + ((int)c).ToString("x4", CultureInfo.InvariantCulture) : c.ToString()));

        // The replies are flat objects, and netstandard2.1 has no JSON reader. Regex.Unescape handles every JSON
        // escape.
        private static string? FindString(string json, string name)
        {
            Match match = Regex.Match(json, $@"[{{,]\s*""{name}""\s*:\s*""((?>[^""\\]+|\\.)*)""");
            return match.Success ? Regex.Unescape(match.Groups[1].Value) : null;
        }
    }

    /// <summary>The server cannot read the room's save, so another request would fail too.</summary>
    internal sealed class SaveUnreadableException : HttpRequestException
    {
        public SaveUnreadableException(string message, Exception inner) : base(message, inner) { }
    }
}
