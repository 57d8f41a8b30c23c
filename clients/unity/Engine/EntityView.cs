using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>Shows one entity at a time. Derive from it, on a prefab's root, to show more than its position.</summary>
    public class EntityView : MonoBehaviour
    {
        /// <summary>What it shows, or null while it is in its pool.</summary>
        public Entity Entity { get; internal set; }

        /// <summary>The client that the entity is from.</summary>
        public RoomClient Client { get; internal set; }

        /// <summary>It has been given an entity. Instances are reused, so set everything here.</summary>
        protected internal virtual void OnAppeared() => OnChanged();

        /// <summary>Some of the entity's fields have changed.</summary>
        protected internal virtual void OnChanged() => transform.position = Entity.Position.ToUnity();

        /// <summary>The entity was despawned or is out of sight, and the instance is about to go back.</summary>
        protected internal virtual void OnGone() { }
    }
}
