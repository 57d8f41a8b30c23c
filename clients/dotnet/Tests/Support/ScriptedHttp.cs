using System;
using System.Collections.Generic;
using System.Net;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast.Tests
{
    /// <summary>Answers a <see cref="LobbyClient"/> from a script, without a socket, and lists its requests.</summary>
    internal sealed class ScriptedHttp : HttpMessageHandler
    {
        /// <summary>An answer that stands for a lost connection.</summary>
        public const string Lost = "lost";

        /// <summary>An answer that never comes.</summary>
        public const string Never = "never";

        private readonly Queue<string> _answers;

        /// <summary>Each answer is a status, a space and a body, with apostrophes for its quotation marks.</summary>
        public ScriptedHttp(params string[] answers)
        {
            _answers = new Queue<string>(answers);
            Lobby = new LobbyClient(Interop.Protocol.Schema, new Uri("http://127.0.0.1:1/game/"), () => this);
        }

        public LobbyClient Lobby { get; }

        /// <summary>The method, the path and the session of each request.</summary>
        public List<string> Requests { get; } = new();

        public List<string> Bodies { get; } = new();

        public Action? Waiting { get; set; }

        protected override async Task<HttpResponseMessage> SendAsync(HttpRequestMessage request, CancellationToken cancellationToken)
        {
            Requests.Add($"{request.Method} {request.RequestUri.PathAndQuery} {request.Headers.Authorization?.Parameter}".TrimEnd());
            Bodies.Add(request.Content == null ? "" : (await request.Content.ReadAsStringAsync()).Replace('"', '\''));
            string answer = _answers.Dequeue();
            if (answer == Never)
            {
                Waiting?.Invoke();
                await Task.Delay(Timeout.Infinite, cancellationToken);
            }
            return answer == Lost
                ? throw new HttpRequestException("the connection was reset")
                : new HttpResponseMessage(Enum.Parse<HttpStatusCode>(answer[..3])) { Content = new StringContent(answer[4..].Replace('\'', '"')) };
        }
    }
}
