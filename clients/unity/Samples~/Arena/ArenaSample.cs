using System;
using Roomcast.Engine;
using UnityEngine;

namespace Roomcast.Samples
{
    /// <summary>
    /// Joins the arena, displays every player as a capsule, and walks in a circle. Run <c>roomcast serve</c>, add this
    /// script to a GameObject in an empty scene, and press Play.
    /// </summary>
    [RequireComponent(typeof(RoomConnection), typeof(PrefabSpawner))]
    public sealed class ArenaSample : MonoBehaviour
    {
        [SerializeField] private string _server = "http://127.0.0.1:7780";
        [SerializeField] private string _room = "lobby";

        private RoomClient _client;

        private async void Start()
        {
            GameObject capsule = GameObject.CreatePrimitive(PrimitiveType.Capsule);
            capsule.SetActive(false);
            GetComponent<PrefabSpawner>().MapKind(Arena.Player.Kind.Name, capsule);

            _client = await GetComponent<RoomConnection>().ConnectAsync(Arena.Protocol.Schema, new Uri(_server), _room);
            _client.Joined += roster => Debug.Log($"Joined a room of {roster.Count}");
            _client.PlayerEntered += player => Debug.Log($"Player {player.Id} entered");
            _client.PlayerLeft += player => Debug.Log($"Player {player} left");
            _client.Reconnecting += cause => Debug.Log($"Reconnecting: {cause.Message}");
            _client.Disconnected += ending => Debug.Log(ending.Message);
        }

        // A move is only a request. The capsule moves after the server has accepted it.
        private void Update()
        {
            if (_client != null && _client.ShouldSend())
            {
                _client.Move(new Vector3(5 * Mathf.Cos(Time.time), 0, 5 * Mathf.Sin(Time.time)));
            }
        }
    }
}
