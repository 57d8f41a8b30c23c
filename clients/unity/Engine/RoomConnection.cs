using System;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine;
using UnityEngine.Events;

namespace Roomcast.Engine
{
    /// <summary>Owns a <see cref="RoomClient"/>, polls it before other scripts update, and leaves when destroyed.</summary>
    [DefaultExecutionOrder(-1000)]
    [DisallowMultipleComponent]
    public sealed class RoomConnection : MonoBehaviour
    {
        [SerializeField] private UnityEvent<Vector2Int> _sectorLoaded = new();
        [SerializeField] private UnityEvent<Vector2Int> _sectorUnloaded = new();

        private int _attempt;

        /// <summary>There is a new client, which has raised nothing yet: subscribe to it here.</summary>
        public event Action<RoomClient> Connecting;

        /// <summary>The scenery of the sector at this x and z is wanted.</summary>
        public UnityEvent<Vector2Int> SectorLoaded => _sectorLoaded;

        /// <summary>The scenery of the sector at this x and z is no longer wanted.</summary>
        public UnityEvent<Vector2Int> SectorUnloaded => _sectorUnloaded;

        /// <summary>The latest client, or null.</summary>
        public RoomClient Client { get; private set; }

        /// <summary>Gets a token from a server's own HTTP route, and connects with it. Call it on the main thread.</summary>
        /// <exception cref="OperationCanceledException">It was destroyed, or told otherwise, meanwhile.</exception>
        public async Task<RoomClient> ConnectAsync(Schema schema, Uri server, string room, CancellationToken cancellation = default)
        {
            int attempt = ++_attempt;
            ConnectToken token = await TokenService.JoinAsync(server, room, cancellation);
            return attempt == _attempt ? Connect(schema, token) : throw new OperationCanceledException();
        }

        /// <summary>Connects with a token from the game's backend, in place of any earlier connection.</summary>
        public RoomClient Connect(Schema schema, ConnectToken token)
        {
            Disconnect();
            return Adopt(RoomClient.Connect(schema, token));
        }

        internal RoomClient Adopt(RoomClient client)
        {
            Client = client;
            client.HandlerFailed += Debug.LogException;
            client.SectorLoaded += sector => _sectorLoaded.Invoke(new Vector2Int(sector.X, sector.Z));
            client.SectorUnloaded += sector => _sectorUnloaded.Invoke(new Vector2Int(sector.X, sector.Z));
            Connecting?.Invoke(client);
            return client;
        }

        /// <summary>Leaves at once. Every entity goes and every sector unloads.</summary>
        public void Disconnect()
        {
            _attempt++;
            Client?.Dispose();
        }

        private void Update() => Client?.Poll();

        private void OnDestroy() => Disconnect();
    }
}
