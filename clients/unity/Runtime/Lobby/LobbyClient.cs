#nullable enable
using System;
using System.Globalization;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;
using Roomcast.Lobby;

namespace Roomcast
{
    /// <summary>
    /// Takes one player from sign-in to a place in a room, through a server's HTTP routes. Sign in first. When the session expires,
    /// the client signs in again by itself. Any thread can use it, and a request that fails throws a <see cref="LobbyException"/>.
    /// </summary>
    public sealed partial class LobbyClient
    {
        private readonly Schema _schema;
        private readonly HttpApi _api;
        private volatile Account? _account;

        /// <summary>Creates a client. It sends nothing yet.</summary>
        /// <param name="schema">The game's schema, which is <c>Protocol.Schema</c> in the generated code.</param>
        /// <param name="server">The server's address. Use <c>https://</c> in a released game, because the requests hold secrets.</param>
        /// <param name="createHandler">Creates the handler for each request, for example to trust your own certificate.</param>
        public LobbyClient(Schema schema, Uri server, Func<HttpMessageHandler>? createHandler = null)
        {
            _schema = schema;
            _api = new HttpApi(server, createHandler);
        }

        /// <summary>The player's client id. Null until a sign-in has succeeded.</summary>
        public ulong? ClientId => _account?.ClientId;

        private Account SignedIn => _account ?? throw new InvalidOperationException("Sign in first, with SignInAsGuestAsync or SignInAsync.");

        /// <summary>Returns a new random device secret. Store it, because whoever has it is this player.</summary>
        public static string CreateDeviceSecret() => TokenService.CreateSecret();

        /// <summary>Signs in as a guest, and returns the client id. The same device secret always gives the same id.</summary>
        public Task<ulong> SignInAsGuestAsync(string deviceSecret, CancellationToken cancellation = default) =>
            AuthenticateAsync(_ => Task.FromResult(Post("/v1/auth/guest", new JsonObject { ["device_secret"] = deviceSecret })), cancellation);

        /// <summary>Signs in with a JWT from an OpenID provider, and returns the client id.</summary>
        /// <param name="getJwt">Returns a current JWT. It is called again, on any thread, each time that the session has expired.</param>
        /// <param name="cancellation">Cancels the request.</param>
        public Task<ulong> SignInAsync(Func<CancellationToken, Task<string>> getJwt, CancellationToken cancellation = default) =>
            AuthenticateAsync(async stop => Post("/v1/auth/jwt", new JsonObject { ["token"] = await getJwt(stop).ConfigureAwait(false) }), cancellation);

        /// <summary>
        /// Links a provider's account to this player, so that it gives the same client id on any device. The error's code is
        /// <c>already_linked</c> if the account belongs to another player.
        /// </summary>
        public Task LinkAsync(string jwt, CancellationToken cancellation = default) => SignedIn.LinkAsync(jwt, cancellation);

        /// <summary>Gets a place in the room with this name. If the room is new, it gets these options.</summary>
        public Task<JoinGrant> JoinAsync(string room, IRoomOptions? options = null, CancellationToken cancellation = default) =>
            RequestPlaceAsync(JoinBody(room ?? throw new ArgumentNullException(nameof(room)), options), cancellation);

        /// <summary>Gets a place in a room from a listing. The error's code is <c>no_such_room</c> if it has closed since.</summary>
        public Task<JoinGrant> JoinAsync(RoomListing room, CancellationToken cancellation = default) =>
            RequestPlaceAsync(ExistingRoomBody(room.Name), cancellation);

        /// <summary>Gets a place in the private room that has this join code.</summary>
        public Task<JoinGrant> JoinByCodeAsync(string code, CancellationToken cancellation = default) =>
            RequestPlaceAsync(With(JoinBody(), "code", code ?? throw new ArgumentNullException(nameof(code))), cancellation);

        /// <summary>Gets a place in any public room that has exactly these options. If there is none, the server opens one.</summary>
        public Task<JoinGrant> QuickMatchAsync(IRoomOptions? options = null, CancellationToken cancellation = default) =>
            RequestPlaceAsync(JoinBody(room: null, options), cancellation);

        /// <summary>Creates a room that other players can list, and gets a place in it. Without a name, the server chooses one.</summary>
        public Task<JoinGrant> CreatePublicRoomAsync(IRoomOptions? options = null, string? name = null, CancellationToken cancellation = default) =>
            RequestPlaceAsync(With(JoinBody(name, options), "create", "public"), cancellation);

        /// <summary>Creates a room that friends join with the grant's <see cref="JoinGrant.Code"/>, and gets a place in it.</summary>
        public Task<JoinGrant> CreatePrivateRoomAsync(IRoomOptions? options = null, CancellationToken cancellation = default) =>
            RequestPlaceAsync(With(JoinBody(room: null, options), "create", "private"), cancellation);

        /// <summary>Returns a page of the public rooms on all servers. For the next page, pass <see cref="RoomPage.Next"/> as <paramref name="after"/>.</summary>
        public Task<RoomPage> ListRoomsAsync(RoomFilter? filter = null, string? after = null, CancellationToken cancellation = default)
        {
            var request = new ApiRequest(HttpMethod.Get, $"/v1/listings?{(filter ?? new RoomFilter()).ToQuery(after)}");
            return SignedIn.SendAsync(request, answer => new RoomPage(answer), cancellation);
        }

        private static ApiRequest Post(string path, JsonObject body) => new(HttpMethod.Post, path, body);

        private static JsonObject With(JsonObject body, string name, object? value)
        {
            body[name] = value;
            return body;
        }

        private async Task<ulong> AuthenticateAsync(Func<CancellationToken, Task<ApiRequest>> signIn, CancellationToken cancellation)
        {
            Account account = await Account.SignInAsync(_api, signIn, cancellation).ConfigureAwait(false);
            _account = account;
            return account.ClientId;
        }

        /// <summary>The schema is always sent, so that the server chooses a room that works with this version of the game.</summary>
        private JsonObject JoinBody(string? room = null, IRoomOptions? options = null) => new()
        {
            ["room"] = room,
            ["type"] = options?.Name,
            ["options"] = OptionMapper.ToJson(options),
            ["schema"] = _schema.Fingerprint.ToString("x16", CultureInfo.InvariantCulture),
            ["schema_version"] = new JsonNumber(_schema.Version),
            ["oldest_schema_version"] = new JsonNumber(_schema.OldestVersion),
        };

        private JsonObject ExistingRoomBody(string room) => With(JoinBody(room), "existing", true);

        private Task<JoinGrant> RequestPlaceAsync(JsonObject body, CancellationToken cancellation)
        {
            Account account = SignedIn;
            return account.SendAsync(Post("/v1/join", body), answer => Grant(account, body, answer), cancellation);
        }

        private JoinGrant Grant(Account account, JsonObject first, JsonObject answer)
        {
            // A room that the player has asked for by name may open again. Any other room would open without its options.
            JsonObject Rejoin(string? room) =>
                room == null ? JoinBody() : room == first.Find<string>("room") && !first.ContainsKey("create") ? first : ExistingRoomBody(room);
            return new JoinGrant(_schema, answer, (room, stop) => account.SendAsync(Post("/v1/join", Rejoin(room)), HttpApi.ReadToken, stop));
        }
    }
}
