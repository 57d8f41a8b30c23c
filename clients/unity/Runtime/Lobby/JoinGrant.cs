#nullable enable
using Roomcast.Lobby;

namespace Roomcast
{
    /// <summary>A place in a room, which a <see cref="LobbyClient"/> has got. Connect soon, because the token expires.</summary>
    public sealed class JoinGrant
    {
        internal JoinGrant(Schema schema, JsonObject answer, TokenProvider tokenProvider)
        {
            Schema = schema;
            Token = HttpApi.ReadToken(answer);
            Room = answer.Get<string>("room");
            Code = answer.Find<string>("code");
            TokenProvider = tokenProvider;
        }

        /// <summary>The room's name.</summary>
        public string Room { get; }

        /// <summary>The join code of a private room, which the player can give to friends. Null for any other room.</summary>
        public string? Code { get; }

        /// <summary>The connect token for the first connection.</summary>
        public ConnectToken Token { get; }

        /// <summary>Gets the tokens with which the same player reconnects.</summary>
        public TokenProvider TokenProvider { get; }

        internal Schema Schema { get; }

        /// <summary>
        /// Connects to the room. The client reconnects by itself. In Unity, pass this grant to <c>RoomConnection.Connect</c> instead.
        /// </summary>
        public RoomClient Connect(ClientOptions? options = null) => RoomClient.Connect(Schema, Token, (options ?? new ClientOptions()).WithDefault(TokenProvider));
    }
}
