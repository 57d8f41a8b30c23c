#nullable enable
using System;
using System.Net.Http;

namespace Roomcast
{
    /// <summary>Thrown when a request to a server's HTTP routes has no result. Use <see cref="Code"/> to tell the causes apart.</summary>
    public sealed class LobbyException : HttpRequestException
    {
        /// <summary>The code if no answer arrived: the server is down, the network failed, or its certificate is not valid.</summary>
        public const string Unreachable = "unreachable";

        /// <summary>The code if the answer is not from a roomcast server. It may be the error page of a proxy.</summary>
        public const string BadAnswer = "bad_answer";

        /// <summary>The code if the session expired, and signing in again gave another client id.</summary>
        public const string AccountChanged = "account_changed";

        internal LobbyException(string route, int status, string code, string detail, Exception? inner = null)
            : base($"{route} failed with {code}: {detail}", inner)
        {
            Status = status;
            Code = code;
            Detail = detail;
        }

        /// <summary>
        /// The server's error code, such as <c>banned</c>, <c>no_such_room</c> or <c>room_full</c>, or one of this class's constants.
        /// </summary>
        public string Code { get; }

        /// <summary>The HTTP status, or 0 if there was no answer.</summary>
        public int Status { get; }

        /// <summary>The cause in words. For the code <c>refused</c>, it is the game's own text. Show it as plain text.</summary>
        public string Detail { get; }

        /// <summary>True if the same request may succeed in a few seconds.</summary>
        public bool IsTemporary => Code == Unreachable || Status is 429 or 502 or 503 or 504;
    }
}
