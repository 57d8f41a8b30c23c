using System;
using System.Collections.Generic;
using Roomcast.Engine;
using UnityEngine;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests the engine layer with stubs of Unity.</summary>
    internal static class EngineTests
    {
        private static readonly NetworkEntityId Barrel = new(5, 1);

        public static void Instances_follow_entities_are_reused_and_are_released_on_disconnect()
        {
            var holder = new GameObject("client");
            var connection = holder.AddComponent<RoomConnection>();
            var spawner = holder.AddComponent<PrefabSpawner>();
            spawner.MapKind("Barrel", new GameObject("barrel"), initial: 0);
            int loaded = 0;
            connection.SectorLoaded.AddListener(sector => loaded += sector.y);
            connection.SectorUnloaded.AddListener(sector => loaded -= sector.y);
            Scenario scenario = new Scenario().Joined();
            connection.Attach(scenario.Client);
            scenario.SendOrdered("0c 00000000 03000000");
            var instances = new List<GameObject>();
            for (uint tick = 0; tick < 30; tick += 3)
            {
                var id = new NetworkEntityId(0, tick);
                scenario.SendBarrels(tick);
                scenario.Run(milliseconds: 10);
                scenario.SendBarrels(tick + 1, (id, 0));
                scenario.Run(milliseconds: 10);
                scenario.SendBarrels(tick + 2, (id, 50_100));
                scenario.Run(milliseconds: 10);
                Equal((1f, true), (spawner.Find(id).transform.position.x, spawner.Find(id).activeInHierarchy));
                instances.Add(spawner.Find(id));
            }
            GameObject instance = instances[0];
            Equal((true, 3), (instances.TrueForAll(other => other == instance), loaded));
            connection.Disconnect();
            Equal((false, 0), (instance.activeInHierarchy, loaded));
        }

        public static void A_client_takes_the_engines_vectors()
        {
            RoomClient client = new Scenario().Joined().Client;
            Equal(SendResult.Queued, client.Move(new Vector3(1, 2, 3)));
            Equal(SendResult.NotFinite, client.Set(default, Interop.Barrel.Position, new Vector3(1, float.NaN, 3)));
        }

        public static void A_destroyed_connection_raises_nothing_and_cannot_connect()
        {
            (RoomConnection connection, Scenario scenario) = WithBarrels(new GameObject("barrel"), initial: 0);
            scenario.SendBarrels(1, (Barrel, 0));
            scenario.Run(milliseconds: 10);
            GameObject instance = connection.GetComponent<PrefabSpawner>().Find(Barrel);
            instance.transform.SetParent(new GameObject("elsewhere").transform, false);
            scenario.Client.Disconnected += _ => Connect(connection);
            scenario.Log.Clear();
            UnityEngine.Object.Destroy(connection.gameObject);
            Equal((0, scenario.Client, false), (scenario.Log.Count, connection.Client, instance.activeInHierarchy));
            Equal(DisconnectReason.Left, scenario.Client.Ending?.Reason);
            Throws<ObjectDisposedException>(() => Connect(connection));
            That(connection.ConnectAsync(Interop.Protocol.Schema, new Uri("nowhere", UriKind.Relative), "r").IsCanceled, "no request");
        }

        public static void A_handler_that_reconnects_while_its_client_is_replaced_leaves_no_second_client()
        {
            (RoomConnection connection, Scenario scenario) = WithBarrels(new GameObject("barrel"), initial: 0);
            RoomClient? fromHandler = null;
            scenario.Client.Disconnected += _ => fromHandler = Connect(connection);
            using RoomClient wanted = Connect(connection);
            Equal((wanted, true), (connection.Client, fromHandler!.Ending != null));
        }

        public static void A_subscriber_to_Connecting_that_throws_does_not_stop_the_others()
        {
            RoomConnection connection = new GameObject("client").AddComponent<RoomConnection>();
            RoomClient? received = null;
            connection.Connecting += _ => throw new TimeoutException("a subscriber's own fault, which is logged");
            connection.Connecting += client => received = client;
            Equal(connection.Attach(new Scenario().Client), received);
        }

        public static void An_instance_is_enabled_only_while_it_has_an_entity()
        {
            foreach (int initial in new[] { 3, 0 })
            {
                var prefab = new GameObject("barrel");
                prefab.AddComponent<LoggingView>();
                LoggingView.Log.Clear();
                (_, Scenario scenario) = WithBarrels(prefab, initial);
                scenario.SendBarrels(1, (Barrel, 0));
                scenario.Run(milliseconds: 10);
                scenario.SendBarrels(2);
                // The removal waits for the interpolation delay.
                scenario.Run(milliseconds: 200);
                Same(new[] { "Awake 5v1", "OnEnable 5v1", "OnDisable 5v1" }, LoggingView.Log);
                That(prefab.activeSelf, "the prefab to be left as it was");
            }
        }

        public static void A_view_with_an_Update_of_its_own_is_still_interpolated()
        {
            var prefab = new GameObject("barrel");
            prefab.AddComponent<LoggingView>();
            (RoomConnection connection, Scenario scenario) = WithBarrels(prefab, initial: 0);
            for (uint tick = 1; tick <= 30; tick++)
            {
                scenario.SendBarrels(tick, (Barrel, 50_000 + 10 * tick));
                scenario.Run(milliseconds: 35, polls: false);
                connection.gameObject.BroadcastMessage("Update");
            }
            LoggingView view = connection.GetComponent<PrefabSpawner>().Find(Barrel).transform.GetComponent<LoggingView>();
            That(view.SeenX > 2, $"its own Update to see it move, and it saw {view.SeenX}");
            Equal(scenario.Client.DrawnPosition(view.Entity).X, view.SeenX);
        }

        private static (RoomConnection, Scenario) WithBarrels(GameObject prefab, int initial)
        {
            var holder = new GameObject("client");
            RoomConnection connection = holder.AddComponent<RoomConnection>();
            holder.AddComponent<PrefabSpawner>().MapKind("Barrel", prefab, initial);
            Scenario scenario = new Scenario().Joined();
            connection.Attach(scenario.Client);
            return (connection, scenario);
        }

        // The token has expired, so the client sends nothing.
        private static RoomClient Connect(RoomConnection connection) =>
            connection.Connect(Interop.Protocol.Schema, ConnectToken.Parse(new ScriptedServer().TokenBytes(lifetimeSeconds: 0)));

        private sealed class LoggingView : InterpolatedView
        {
            public static List<string> Log { get; } = new();

            public float SeenX { get; private set; }

            private void Awake() => Log.Add($"Awake {Entity?.Id}");

            private void OnEnable() => Log.Add($"OnEnable {Entity?.Id}");

            private void OnDisable() => Log.Add($"OnDisable {Entity?.Id}");

            private void Update() => SeenX = transform.position.x;
        }
    }
}
