using System.Threading.Tasks;
using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>
    /// Lets the client's methods take Unity's vectors and rotations, as in <c>client.Move(transform.position)</c>.
    /// </summary>
    public static class RoomClientExtensions
    {
        /// <inheritdoc cref="RoomClient.Move"/>
        public static SendResult Move(this RoomClient client, Vector3 position) => client.Move(position.ToNumerics());

        /// <inheritdoc cref="RoomClient.PlayEffectAsync"/>
        public static Task<NetworkEntityId> PlayEffectAsync(this RoomClient client, string name, Vector3 position) =>
            client.PlayEffectAsync(name, position.ToNumerics());

        /// <inheritdoc cref="RoomClient.SpawnAsync"/>
        public static Task<NetworkEntityId> SpawnAsync(this RoomClient client, Kind kind, Vector3 position, params FieldUpdate[] fields) =>
            client.SpawnAsync(kind, position.ToNumerics(), fields);

        /// <summary>Asks the server to set a vector field of an entity that this player owns.</summary>
        public static SendResult Set(this RoomClient client, NetworkEntityId entity, Field<System.Numerics.Vector3> field, Vector3 value) =>
            client.Set(entity, field, value.ToNumerics());

        /// <summary>Asks the server to set a rotation field of an entity that this player owns.</summary>
        public static SendResult Set(this RoomClient client, NetworkEntityId entity, Field<System.Numerics.Quaternion> field, Quaternion value) =>
            client.Set(entity, field, value.ToNumerics());
    }
}
