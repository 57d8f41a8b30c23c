using System.Reflection;
using Roomcast.Engine;
using UnityEngine;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>The engine layer, on stubs of Unity.</summary>
    internal static class EngineTests
    {
        public static void Instances_follow_entities_are_reused_and_go_with_the_connection()
        {
            var holder = new GameObject("client");
            var (connection, spawner) = (holder.AddComponent<RoomConnection>(), holder.AddComponent<PrefabSpawner>());
            typeof(PrefabSpawner).GetMethod("Awake", BindingFlags.NonPublic | BindingFlags.Instance)!.Invoke(spawner, null);
            spawner.MapKind("Barrel", new GameObject("barrel"), initial: 0);
            int loaded = 0;
            connection.SectorLoaded.AddListener(sector => loaded += sector.y);
            connection.SectorUnloaded.AddListener(sector => loaded -= sector.y);
            Stage stage = new Stage().Joined();
            connection.Adopt(stage.Client);
            stage.Say("0c 00000000 03000000");
            for (uint tick = 0; tick < 30; tick += 3)
            {
                var id = new EntityId(0, tick);
                stage.SendBarrels(tick);
                stage.Run(milliseconds: 10);
                stage.SendBarrels(tick + 1, (id, 0));
                stage.Run(milliseconds: 10);
                stage.SendBarrels(tick + 2, (id, 50_100));
                stage.Run(milliseconds: 10);
                Equal((1f, true), (spawner.Find(id).transform.position.x, spawner.Find(id).activeInHierarchy));
            }
            Equal((1, 3), (holder.transform.childCount, loaded));
            connection.Disconnect();
            Equal((false, 0), (holder.transform.GetChild(0).gameObject.activeInHierarchy, loaded));
        }
    }
}
