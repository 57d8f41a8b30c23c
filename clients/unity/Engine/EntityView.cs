using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>
    /// Displays one entity at a time, and copies its position to the transform. To display more fields, derive from
    /// this class and put the script on the root of the prefab.
    /// </summary>
    public class EntityView : MonoBehaviour
    {
        /// <summary>The entity that this view displays, or null while the instance is in its pool or is only predicted.</summary>
        public Entity Entity { get; internal set; }

        /// <summary>The client that the entity belongs to.</summary>
        public RoomClient Client { get; internal set; }

        /// <summary>
        /// Called when the view is assigned to an entity. Instances are pooled and reused, so initialise all state
        /// here.
        /// </summary>
        protected internal virtual void OnAppeared() => OnChanged();

        /// <summary>Called when some of the entity's fields have changed.</summary>
        protected internal virtual void OnChanged() => transform.position = Entity.Position.ToUnity();

        /// <summary>
        /// Called when the entity despawns or leaves the area of interest, before the instance returns to its pool.
        /// </summary>
        protected internal virtual void OnGone() { }
    }
}
