using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>Between the engine's types and the core's. Axes and units are the same on both sides.</summary>
    public static class Conversions
    {
        /// <summary>The same vector, as the engine's.</summary>
        public static Vector3 ToUnity(this System.Numerics.Vector3 v) => new(v.X, v.Y, v.Z);

        /// <summary>The same rotation, as the engine's.</summary>
        public static Quaternion ToUnity(this System.Numerics.Quaternion q) => new(q.X, q.Y, q.Z, q.W);

        /// <summary>The same vector, as the core's.</summary>
        public static System.Numerics.Vector3 ToNumerics(this Vector3 v) => new(v.x, v.y, v.z);

        /// <summary>The same rotation, as the core's.</summary>
        public static System.Numerics.Quaternion ToNumerics(this Quaternion q) => new(q.x, q.y, q.z, q.w);
    }
}
