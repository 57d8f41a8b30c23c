#nullable enable
using System;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast.Lobby
{
    /// <summary>One request to a server's HTTP routes.</summary>
    internal sealed class ApiRequest
    {
        public ApiRequest(HttpMethod method, string path, JsonObject? body = null)
        {
            Method = method;
            Path = path;
            Body = body;
        }

        public HttpMethod Method { get; }

        public string Path { get; }

        public JsonObject? Body { get; }

        public int TimeoutSeconds { get; set; } = 10;
    }

    /// <summary>
    /// Sends JSON to a server, and turns every failure into a <see cref="LobbyException"/>. Requests are rare, so each has its own
    /// connection. Nothing then needs to be disposed of, and nothing goes stale when a phone changes its network.
    /// </summary>
    internal sealed class HttpApi
    {
        private readonly Uri _server;
        private readonly Func<HttpMessageHandler>? _createHandler;

        public HttpApi(Uri server, Func<HttpMessageHandler>? createHandler = null)
        {
            if (!server.IsAbsoluteUri || server.Scheme is not ("http" or "https"))
            {
                throw new ArgumentException($"'{server}' must start with http:// or https://.", nameof(server));
            }
            _server = server;
            _createHandler = createHandler;
        }

        public static ConnectToken ReadToken(JsonObject answer) => ConnectToken.Parse(Convert.FromBase64String(answer.Get<string>("token")));

        public async Task<T> SendAsync<T>(ApiRequest request, string? session, Func<JsonObject, T> read, CancellationToken cancellation)
        {
            string route = _server.GetLeftPart(UriPartial.Path).TrimEnd('/') + request.Path;
            (int status, string text) = await ExchangeAsync(route, request, session, cancellation).ConfigureAwait(false);
            try
            {
                JsonObject answer = status == 204 ? new JsonObject() : JsonReader.ParseObject(text);
                return status is >= 200 and < 300
                    ? read(answer)
                    : throw new LobbyException(route, status, answer.Get<string>("error"), answer.Find<string>("message") ?? "");
            }
            catch (Exception error) when (error is FormatException or OverflowException)
            {
                string why = $"the answer has the status {status}, and {error.Message}; is this a roomcast server?";
                throw new LobbyException(route, status, LobbyException.BadAnswer, why, error);
            }
        }

        private async Task<(int Status, string Text)> ExchangeAsync(string route, ApiRequest request, string? session, CancellationToken cancellation)
        {
            // A redirect would take the secrets in a request to another host.
            using var http = new HttpClient(_createHandler?.Invoke() ?? new HttpClientHandler { UseProxy = !_server.IsLoopback, AllowAutoRedirect = false });
            http.Timeout = TimeSpan.FromSeconds(request.TimeoutSeconds);
            http.MaxResponseContentBufferSize = Limits.HttpAnswerBytes;
            using var message = new HttpRequestMessage(request.Method, route);
            message.Content = request.Body == null ? null : new StringContent(request.Body.ToString(), Encoding.UTF8, "application/json");
            try
            {
                message.Headers.Authorization = session == null ? null : new AuthenticationHeaderValue("Bearer", session);
                using HttpResponseMessage response = await http.SendAsync(message, cancellation).ConfigureAwait(false);
                byte[] body = await response.Content.ReadAsByteArrayAsync().ConfigureAwait(false);
                return ((int)response.StatusCode, Encoding.UTF8.GetString(body));
            }
            catch (Exception error)
            {
                // Each runtime has its own exceptions for a request that was cancelled or has failed.
                cancellation.ThrowIfCancellationRequested();
                string why = error is OperationCanceledException ? $"no answer in {request.TimeoutSeconds} s" : error.GetBaseException().Message;
                throw new LobbyException(route, 0, LobbyException.Unreachable, why, error);
            }
        }
    }
}
