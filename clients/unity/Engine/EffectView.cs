using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>Derive from it, on a prefab's root, to play an effect from its age or to complete it.</summary>
    public abstract class EffectView : MonoBehaviour
    {
        /// <summary>The instance has been switched on. For a late joiner the effect has an age already.</summary>
        protected internal abstract void OnStarted(Effect effect);
    }
}
