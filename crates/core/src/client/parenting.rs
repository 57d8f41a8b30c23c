//! Draws a child relative to its parent.
//!
//! Snapshots hold world positions. A child's offset is derived from each of its samples and from the parent's pose in
//! that sample's tick. The offset is interpolated, and then placed on the parent as it is drawn. So the child stays
//! in its place even when only one of the two has a sample for a tick.

use glam::{Quat, Vec3};
use roomcast_wire::EntityId;
use roomcast_wire::limits::MAX_PARENT_DEPTH;

use super::Client;
use super::clock::RoomTime;
use crate::protocol::Pose;
use crate::replication::RecordIndex;
use crate::world::KindLayout;

impl Client {
    /// Returns the pose in which a parent is drawn in this frame. Returns `None` if the client lacks the parent's rotation,
    /// because the server would then read an offset in another frame.
    pub(super) fn drawn_pose(&self, entity: EntityId) -> Option<Pose> {
        let state = &self.room_view.state;
        let record_index = self.room_view.find(entity.into())?;
        (!state.layout.has_unknown_rotation(state.records.get(record_index).kind))
            .then(|| self.drawn_pose_of(record_index, MAX_PARENT_DEPTH))
    }

    /// Returns the parent of the client's own player, and the offset of `position` from it as it is drawn.
    #[inline]
    pub(super) fn offset_on_own_parent(&self, position: Vec3) -> Option<(EntityId, Vec3)> {
        let view = &self.room_view;
        if !view.state.layout.has_parents {
            return None;
        }
        let avatar = view.find(view.own_player?.into())?;
        let parent = self.layout_of(avatar).parent(view.components(avatar, 0), view.now())?;
        Some((parent, self.drawn_pose(parent)?.to_local(position)))
    }

    /// `max_depth` limits the number of ancestors, because samples from different ticks can form a cycle.
    pub(super) fn drawn_position_of(&self, record_index: RecordIndex, max_depth: usize) -> Vec3 {
        let drawn = self.bounded_time().and_then(|time| {
            self.position_on_parent(record_index, time, max_depth)
                .or_else(|| self.position_at(record_index, time))
        });
        drawn.unwrap_or_else(|| self.room_view.position(record_index))
    }

    fn drawn_pose_of(&self, record_index: RecordIndex, max_depth: usize) -> Pose {
        let view = &self.room_view;
        let rotation = self.bounded_time().and_then(|time| self.rotation_at(record_index, time));
        Pose {
            position: self.drawn_position_of(record_index, max_depth),
            rotation: rotation.unwrap_or_else(|| {
                self.layout_of(record_index).rotation(view.components(record_index, 0), view.now())
            }),
        }
    }

    /// Returns `None` if the entity has no parent at this time, or if the client cannot see the parent.
    fn position_on_parent(
        &self,
        record_index: RecordIndex,
        time: RoomTime,
        max_depth: usize,
    ) -> Option<Vec3> {
        let records = &self.room_view.state.records;
        let kind = self.layout_of(record_index);
        kind.parent_field?;
        let held = records.history.as_ref()?.at(record_index, |tick| time.since(tick) >= 0.0)?;
        let parent = records.find(kind.parent(held.components, self.room_view.now())?)?;
        let drawn_parent = self.drawn_pose_of(parent, max_depth.checked_sub(1)?);
        let offset = self.interpolate(record_index, 0, time, |sample, at| {
            let then = RoomTime::after(sample.tick, 0.0);
            let rotation = self.rotation_at(parent, then).unwrap_or(Quat::IDENTITY);
            let parent = Pose { position: self.position_at(parent, then)?, rotation };
            Some(parent.to_local(kind.position(sample.components, at)))
        });
        Some(drawn_parent.to_world(offset?))
    }

    fn position_at(&self, record_index: RecordIndex, time: RoomTime) -> Option<Vec3> {
        let kind = self.layout_of(record_index);
        self.interpolate(record_index, 0, time, |sample, at| Some(kind.position(sample.components, at)))
    }

    fn rotation_at(&self, record_index: RecordIndex, time: RoomTime) -> Option<Quat> {
        let kind = self.layout_of(record_index);
        let field = kind.rotation_field?.into();
        self.interpolate(record_index, field, time, |sample, at| Some(kind.rotation(sample.components, at)))
    }

    fn layout_of(&self, record_index: RecordIndex) -> &KindLayout {
        let state = &self.room_view.state;
        state.layout.kind(state.records.get(record_index).kind)
    }
}
