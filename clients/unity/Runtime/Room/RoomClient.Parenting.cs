#nullable enable
// Draws a child relative to its parent. Snapshots hold world positions. A child's offset is derived from each of its
// samples and from the parent's pose in that sample's tick. The offset is interpolated, and then placed on the parent as
// it is drawn. So the child stays in its place even when only one of the two has a sample for a tick.

using System.Numerics;
using Roomcast.Room;
using Roomcast.State;

namespace Roomcast
{
    public sealed partial class RoomClient
    {
        /// <summary>Returns the pose in which an entity is drawn in this frame.</summary>
        internal RigidTransform DrawnPose(Entity entity) => DrawnPose(entity, Limits.ParentDepth);

        /// <summary>
        /// Returns a parent that the local player can move on. It is null if the client cannot see the parent, or lacks its
        /// rotation, because the server would then read an offset in another frame.
        /// </summary>
        internal Entity? FindParent(NetworkEntityId id) => Find(id) is { Layout: { HasUnknownRotation: false } } parent ? parent : null;

        private RigidTransform DrawnPose(Entity entity, int maxDepth)
        {
            lock (_session.SyncRoot)
            {
                Quaternion? rotation = ClampedRenderTime() is Moment time ? RotationAt(entity, time) : null;
                return new RigidTransform(DrawnPosition(entity, maxDepth), rotation ?? entity.Rotation);
            }
        }

        // The depth is limited, because samples from different ticks can form a cycle.
        private Vector3 DrawnPosition(Entity entity, int maxDepth)
        {
            lock (_session.SyncRoot)
            {
                return (ClampedRenderTime() is Moment time ? PositionOnParent(entity, time, maxDepth) ?? PositionAt(entity, time) : null)
                    ?? entity.Position;
            }
        }

        /// <summary>Returns null if the entity has no parent at this time, or if the client cannot see the parent.</summary>
        private Vector3? PositionOnParent(Entity entity, Moment time, int maxDepth)
        {
            if (entity.Kind.ParentField == null || maxDepth == 0 || HistoryOf(entity) is not InterpolationBuffer history)
            {
                return null;
            }
            int held = history.OffsetOf(history.AgeAt(time.Tick));
            if (entity.Kind.ParentField.Read(history.Components, held, time) is not NetworkEntityId id || Find(id) is not Entity parent)
            {
                return null;
            }
            Vector3? offset = Sample(entity, 0, time, (Client: this, entity.Kind, Parent: parent),
                static (child, samples, age, at) => child.Client.PoseAt(child.Parent, child.Client.TimeOfSample(samples, age))
                    .ToLocal(child.Kind.Position(samples.Components, samples.OffsetOf(age), at)),
                static (from, to, fraction) => Vector3.Lerp(from, to, fraction));
            return DrawnPose(parent, maxDepth - 1).ToWorld(offset!.Value);
        }

        private RigidTransform PoseAt(Entity entity, Moment time) =>
            new(PositionAt(entity, time) ?? entity.Position, RotationAt(entity, time) ?? entity.Rotation);

        private Vector3? PositionAt(Entity entity, Moment time) => Sample(entity, 0, time, entity.Kind,
            static (kind, samples, age, at) => kind.Position(samples.Components, samples.OffsetOf(age), at),
            static (from, to, fraction) => Vector3.Lerp(from, to, fraction));

        private Quaternion? RotationAt(Entity entity, Moment time) => entity.Layout.RotationField is not int field
            ? null
            : Sample(entity, field, time, (entity.Kind, Index: field),
                static (rotation, samples, age, at) => rotation.Kind.Rotation(rotation.Index, samples.Components, samples.OffsetOf(age), at),
                static (from, to, fraction) => Slerp(from, to, fraction));

        /// <summary>Returns the parent of the local player, if the client can see it.</summary>
        private Entity? FindOwnParent() =>
            _session.Schema.Kinds[0].ParentField is { } field && Self is PlayerId self && Find(self) is Entity avatar
                && avatar.Has(field) && avatar.Get(field) is NetworkEntityId parent
                ? FindParent(parent)
                : null;
    }
}
