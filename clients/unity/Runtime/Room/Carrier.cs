#nullable enable
using System.Numerics;

namespace Roomcast.Room
{
    /// <summary>A position and a rotation: the coordinate frame in which a parent's children have their offsets.</summary>
    internal readonly struct RigidTransform
    {
        public RigidTransform(Vector3 position, Quaternion rotation)
        {
            Position = position;
            Rotation = rotation;
        }

        public static RigidTransform Identity => new(Vector3.Zero, Quaternion.Identity);

        public Vector3 Position { get; }

        public Quaternion Rotation { get; }

        public Vector3 ToWorld(Vector3 offset) => Position + Vector3.Transform(offset, Rotation);

        public Vector3 ToLocal(Vector3 position) => Vector3.Transform(position - Position, Quaternion.Conjugate(Rotation));
    }

    /// <summary>The parent of a predicted player, with what the client needs to predict how it carries the player.</summary>
    internal readonly struct Carrier
    {
        // The largest coordinate that a client accepts with a carrier. Turning a much larger position would overflow.
        private const float MaxCoordinate = 1e18f;

        // How far the parent has moved and turned since the tick before, along the world's axes.
        private readonly RigidTransform _step;

        public Carrier(NetworkEntityId parent, RigidTransform pose, RigidTransform step)
        {
            Parent = parent;
            Pose = pose;
            _step = step;
        }

        public NetworkEntityId Parent { get; }

        /// <summary>The parent's pose at the point of the tick at which the room applies inputs.</summary>
        public RigidTransform Pose { get; }

        public static bool CanCarry(Vector3 position) => Vector3.Min(Vector3.Abs(position), new Vector3(MaxCoordinate)) == Vector3.Abs(position);

        /// <summary>Repeats the parent's last step (dead reckoning), and carries a position with it.</summary>
        public Carrier Advance(ref Vector3 position)
        {
            var next = new RigidTransform(Pose.Position + _step.Position, Quaternion.Normalize(_step.Rotation * Pose.Rotation));
            position = next.ToWorld(Pose.ToLocal(position));
            return new Carrier(Parent, next, _step);
        }
    }
}
