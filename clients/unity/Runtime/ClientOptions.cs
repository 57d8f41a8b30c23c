#nullable enable
using System;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast
{
    /// <summary>Gets a new connect token. Every token from one provider must have the same client id.</summary>
    /// <param name="room">
    /// The room to join, or null for a quick match. When the client reconnects, this is the room that it was in last.
    /// </param>
    /// <param name="cancellation">Cancelled when the token is no longer needed.</param>
    public delegate Task<ConnectToken> TokenProvider(string? room, CancellationToken cancellation = default);

    /// <summary>The options of a <see cref="RoomClient"/>. The client reads them once, when it is created.</summary>
    public sealed class ClientOptions
    {
        /// <summary>
        /// If this is set, a client that has joined a room reconnects when its connection is lost.
        /// <see cref="RoomClient.Poll"/> calls the provider once for each attempt, so the provider must not block.
        /// </summary>
        public TokenProvider? TokenProvider { get; set; }

        /// <summary>
        /// How long the client tries to reconnect before it gives up. The default is 60 s. Time in which the client is
        /// not polled does not count. Zero turns reconnection off, and <see cref="Timeout.InfiniteTimeSpan"/> means
        /// no limit.
        /// </summary>
        public TimeSpan ReconnectTimeout { get; set; } = TimeSpan.FromSeconds(60);

        /// <summary>
        /// Whether background threads do the network work. The default is true. If it is false, the client starts no
        /// thread, and <see cref="RoomClient.Poll"/> does that work. Use false to run many clients in one process.
        /// </summary>
        public bool UseThreads { get; set; } = true;

        /// <summary>Returns a copy that has this token provider, unless these options have their own.</summary>
        internal ClientOptions WithDefault(TokenProvider provider)
        {
            var copy = (ClientOptions)MemberwiseClone();
            copy.TokenProvider ??= provider;
            return copy;
        }
    }
}
