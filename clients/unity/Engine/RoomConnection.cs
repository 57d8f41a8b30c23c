using System;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine;
using UnityEngine.Events;

namespace Roomcast.Engine
{
    /// <summary>
    /// Owns a <see cref="RoomClient"/>, and polls it every frame before other scripts update. When this component is
    /// destroyed, it disconnects without raising events.
    /// </summary>
    [DefaultExecutionOrder(-1000)]
    [DisallowMultipleComponent]
    public sealed class RoomConnection : MonoBehaviour
    {
        [SerializeField] private UnityEvent<Vector2Int> _sectorLoaded = new();
        [SerializeField] private UnityEvent<Vector2Int> _sectorUnloaded = new();

        [Tooltip("How long, in seconds, a client from ConnectAsync or from a JoinGrant tries to reconnect. Zero turns reconnection off.")]
        [SerializeField] private float _reconnectSeconds = 60;

        private int _attempt;
        private bool _isPaused;
        private bool _isDestroyed;

        /// <summary>
        /// Raised when a new client has been created, before that client raises any event. Subscribe to the client's
        /// events here.
        /// </summary>
        public event Action<RoomClient> Connecting;

        /// <summary>Raised after each frame's poll.</summary>
        internal event Action Polled;

        /// <summary>
        /// Invoked when a sector enters the client's loading radius. The argument holds the sector's X and Z. Load its
        /// scenery here.
        /// </summary>
        public UnityEvent<Vector2Int> SectorLoaded => _sectorLoaded;

        /// <summary>
        /// Invoked when a sector leaves the client's loading radius. The argument holds the sector's X and Z. Unload
        /// its scenery here.
        /// </summary>
        public UnityEvent<Vector2Int> SectorUnloaded => _sectorUnloaded;

        /// <summary>The most recently created client, or null.</summary>
        public RoomClient Client { get; private set; }

        // Unity does not call OnDestroy on an object that was never active, but the destroyed object compares equal to
        // null.
        private bool IsDestroyed => _isDestroyed || this == null;

        /// <summary>
        /// Gets a token from the server's built-in HTTP route, and connects with it. If the room is null, the server
        /// chooses a room (quick match). The client reconnects by itself. Call this method on the main thread.
        /// </summary>
        /// <inheritdoc cref="ConnectAsync(Schema, TokenProvider, string, CancellationToken)" path="/exception"/>
        public Task<RoomClient> ConnectAsync(Schema schema, Uri server, string room, CancellationToken cancellation = default) =>
            ConnectAsync(schema, TokenService.CreateProvider(server), room, cancellation);

        /// <summary>
        /// Gets a token from a provider, such as a call to your game's backend, and connects with it. The client
        /// reconnects by itself, with more tokens from that provider. Call this method on the main thread.
        /// </summary>
        /// <exception cref="OperationCanceledException">
        /// While the token request was running, this component was destroyed, the request was cancelled, or another
        /// call connected or disconnected.
        /// </exception>
        public async Task<RoomClient> ConnectAsync(Schema schema, TokenProvider tokens, string room, CancellationToken cancellation = default)
        {
            if (IsDestroyed)
            {
                throw new OperationCanceledException();
            }
            int attempt = ++_attempt;
            ConnectToken token = await tokens(room, cancellation);
            return attempt == _attempt && !IsDestroyed ? Connect(schema, token, Reconnecting(tokens)) : throw new OperationCanceledException();
        }

        /// <summary>
        /// Connects to the room in which a <see cref="LobbyClient"/> has got a place. Any earlier connection is closed first.
        /// The client reconnects by itself.
        /// </summary>
        /// <exception cref="ObjectDisposedException">This component has been destroyed.</exception>
        public RoomClient Connect(JoinGrant grant) => Connect(grant.Schema, grant.Token, Reconnecting(grant.TokenProvider));

        /// <summary>
        /// Connects with a token from your game's backend. Any earlier connection is closed first. The client reconnects
        /// only if the options have a token provider.
        /// </summary>
        /// <exception cref="ObjectDisposedException">This component has been destroyed.</exception>
        public RoomClient Connect(Schema schema, ConnectToken token, ClientOptions options = null)
        {
            Disconnect();
            // A handler of the final events may have connected again. This call replaces that connection too.
            DisconnectSilently();
            return IsDestroyed
                ? throw new ObjectDisposedException(nameof(RoomConnection), "A destroyed RoomConnection cannot connect.")
                : Attach(RoomClient.Connect(schema, token, options));
        }

        internal RoomClient Attach(RoomClient client)
        {
            Client = client;
            client.HandlerFailed += Debug.LogException;
            client.SectorLoaded += sector => _sectorLoaded.Invoke(new Vector2Int(sector.X, sector.Z));
            client.SectorUnloaded += sector => _sectorUnloaded.Invoke(new Vector2Int(sector.X, sector.Z));
            foreach (Delegate subscriber in Connecting?.GetInvocationList() ?? Array.Empty<Delegate>())
            {
                try
                {
                    ((Action<RoomClient>)subscriber)(client);
                }
                catch (Exception error)
                {
                    Debug.LogException(error);
                }
            }
            return client;
        }

        /// <summary>Disconnects at once. Every entity is reported as gone, and every sector as unloaded.</summary>
        public void Disconnect()
        {
            _attempt++;
            Client?.Dispose();
        }

        private ClientOptions Reconnecting(TokenProvider tokens) =>
            new() { TokenProvider = tokens, ReconnectTimeout = TimeSpan.FromSeconds(_reconnectSeconds) };

        /// <summary>Disconnects at once, without raising events.</summary>
        private void DisconnectSilently()
        {
            _attempt++;
            Client?.Close(raisesFinalEvents: false);
        }

        private void Update()
        {
            Client?.Poll();
            Polled?.Invoke();
        }

        // Unity also calls this with false when the component starts.
        private void OnApplicationPause(bool isPaused)
        {
            if (_isPaused && !isPaused)
            {
                Client?.CheckConnection();
            }
            _isPaused = isPaused;
        }

        private void OnDestroy()
        {
            _isDestroyed = true;
            DisconnectSilently();
        }
    }
}
