using System;
using System.IO;
using System.Net;
using System.Net.Http;
using System.Net.Sockets;
using System.Text;
using System.Threading.Tasks;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    internal static class TokenServiceTests
    {
        public static void A_token_is_fetched_and_the_room_name_is_escaped()
        {
            string token = Convert.ToBase64String(new ScriptedServer().TokenBytes(servers: 2)).Replace("/", "\\/");
            Task<ConnectToken> fetched = Join("방\"1", "200 OK", $"{{\"room\":\"\\\"token\\\":\",\"token\": \"{token}\"}}", out string request);
            Equal(2, fetched.Result.Servers.Count);
            That(request.StartsWith("POST /v1/join ", StringComparison.Ordinal), "the route");
            That(request.EndsWith("{\"room\":\"방\\u00221\"}", StringComparison.Ordinal), "the name, escaped");
        }

        public static void A_null_room_requests_a_quick_match()
        {
            string token = Convert.ToBase64String(new ScriptedServer().TokenBytes());
            Equal(1, Join(null, "200 OK", $"{{\"token\":\"{token}\"}}", out string request).Result.Servers.Count);
            That(request.EndsWith("\r\n{}", StringComparison.Ordinal), "a body with no room");
        }

        public static void A_failure_names_its_cause()
        {
            static string FailureMessage(string status, string reply) =>
                Throws<HttpRequestException>(() => Join("r", status, reply, out _).GetAwaiter().GetResult()).Message;
            That(FailureMessage("503 No", "{\"error\":\"full\",\"message\":\"no seat is free\"}").Contains("no seat is free"), "the message");
            That(FailureMessage("404 No", "<html>").Contains("status 404"), "the status");
            That(FailureMessage("200 OK", "{\"token\":\"AAAA\"}").Contains("2048 bytes"), "the size");
        }

        internal static Task<ConnectToken> Join(string? room, string status, string reply, out string request)
        {
            var listener = new TcpListener(IPAddress.Loopback, 0);
            listener.Start();
            Task<ConnectToken> fetched = TokenService.JoinAsync(new Uri($"http://{listener.LocalEndpoint}"), room);
            That(!fetched.IsFaulted, $"a request, and got {fetched.Exception}");
            using TcpClient caller = listener.AcceptTcpClient();
            listener.Stop();
            using var reader = new StreamReader(caller.GetStream());
            var text = new StringBuilder();
            while (text.Length == 0 || text[^1] != '}')
            {
                text.Append(checked((char)reader.Read()));
            }
            request = text.ToString();
            caller.GetStream().Write(Encoding.UTF8.GetBytes($"HTTP/1.1 {status}\r\nContent-Length: {reply.Length}\r\n\r\n{reply}"));
            return fetched;
        }
    }
}
