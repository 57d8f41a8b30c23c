//! Parenting: the room carries an entity when the entity in its parent field moves or turns.
//!
//! The world holds only world positions, so sectors, queries, lag compensation and replication know nothing about
//! parents. Each child's place on its parent is stored here, so that rounding errors do not accumulate while it is
//! carried.

use std::collections::BTreeMap;
use std::ops::Bound;

use glam::{Quat, Vec3};
use roomcast_wire::limits::MAX_PARENT_DEPTH;
use roomcast_wire::{EntityId, FieldValue, InvalidValue, PlayerId};

use super::Room;
use crate::protocol::{Carrier, Pose};
use crate::world::{Field, World, WorldError};

const FIRST_ID: EntityId = EntityId { index: 0, generation: 0 };
const LAST_ID: EntityId = EntityId { index: u16::MAX, generation: u32::MAX };

/// Why an entity cannot have a parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum ParentError {
    #[error("the parent does not exist")]
    NotFound,
    #[error("an entity cannot be its own ancestor")]
    Cycle,
    #[error("an entity can have at most {MAX_PARENT_DEPTH} ancestors")]
    TooDeep,
}

impl From<ParentError> for WorldError {
    fn from(error: ParentError) -> Self {
        match error {
            ParentError::NotFound => Self::NotFound,
            ParentError::Cycle | ParentError::TooDeep => Self::Invalid(InvalidValue::OutOfRange),
        }
    }
}

/// Each child's pose relative to its parent. The key is the parent and then the child, so siblings are adjacent.
#[derive(Debug, Default)]
pub(super) struct Hierarchy(BTreeMap<(EntityId, EntityId), Pose>);

impl Hierarchy {
    /// Returns the child of `parent` that follows `after`. Unlike an iterator, this does not borrow the room.
    fn next_child(&self, parent: EntityId, after: Option<EntityId>) -> Option<(EntityId, Pose)> {
        let start =
            after.map_or(Bound::Included((parent, FIRST_ID)), |child| Bound::Excluded((parent, child)));
        let (&(_, child), &local) = self.0.range((start, Bound::Included((parent, LAST_ID)))).next()?;
        Some((child, local))
    }

    fn next_parent(&self, after: Option<EntityId>) -> Option<EntityId> {
        let start = after.map_or(Bound::Unbounded, |parent| Bound::Excluded((parent, LAST_ID)));
        self.0.range((start, Bound::Unbounded)).next().map(|(&(parent, _), _)| parent)
    }

    /// Returns the number of generations below an entity.
    fn height(&self, id: EntityId) -> usize {
        let children = self.0.range((id, FIRST_ID)..=(id, LAST_ID)).map(|(&(_, child), _)| child);
        children.map(|child| 1 + self.height(child)).max().unwrap_or(0)
    }
}

impl Room {
    /// Returns the entity that `value` would make the parent, if `field` is a parent field.
    #[inline]
    pub(super) fn proposed_parent<T: FieldValue>(
        &self,
        id: EntityId,
        field: Field<T>,
        value: T,
    ) -> Option<EntityId> {
        if !self.world.layout.has_parents {
            return None;
        }
        let kind = self.kind(id).filter(|&kind| kind == field.kind())?;
        self.world.layout.kind(kind).parent_field.filter(|&index| index == field.index)?;
        Option::<EntityId>::from_any(value.into_any())?
    }

    pub(super) fn check_parent(&self, child: EntityId, parent: EntityId) -> Result<(), ParentError> {
        self.kind(parent).filter(|&kind| kind != self.world.layout.effect()).ok_or(ParentError::NotFound)?;
        let ancestors = std::iter::successors(Some(parent), |&id| self.parent_of(id));
        if ancestors.clone().any(|ancestor| ancestor == child) {
            Err(ParentError::Cycle)
        } else if ancestors.count() + self.hierarchy.height(child) > MAX_PARENT_DEPTH {
            Err(ParentError::TooDeep)
        } else {
            Ok(())
        }
    }

    /// Runs `write`, which sets the field with the index `field`, and then brings the hierarchy up to date. A new
    /// parent must have passed [`check_parent`](Self::check_parent).
    #[inline]
    pub(super) fn write_field(
        &mut self,
        id: EntityId,
        field: u8,
        write: impl FnOnce(&mut World) -> Result<(), WorldError>,
    ) -> Result<(), WorldError> {
        let before = if self.world.layout.has_parents { self.placement(id, field) } else { None };
        write(&mut self.world)?;
        if let Some((parent, pose)) = before {
            self.update_hierarchy(id, parent, pose);
        }
        Ok(())
    }

    /// Returns an entity's parent and pose, if `field` holds any part of them.
    fn placement(&self, id: EntityId, field: u8) -> Option<(Option<EntityId>, Pose)> {
        let kind = self.world.layout.kind(self.kind(id)?);
        [Some(0), kind.rotation_field, kind.parent_field].contains(&Some(field)).then_some(())?;
        Some((self.parent_of(id), self.pose(id)?))
    }

    fn update_hierarchy(&mut self, id: EntityId, old_parent: Option<EntityId>, old_pose: Pose) {
        let Some(pose) = self.pose(id) else { return };
        let parent = self.parent_of(id);
        if let Some(old_parent) = old_parent.filter(|_| parent != old_parent) {
            self.hierarchy.0.remove(&(old_parent, id));
        }
        if let Some(parent) = parent
            && let Some(frame) = self.pose(parent)
        {
            let position = frame.to_local(pose.position);
            let rotation = frame.rotation.inverse() * pose.rotation;
            let local = self.hierarchy.0.entry((parent, id)).or_insert(Pose { position, rotation });
            if pose.position != old_pose.position {
                local.position = position;
            }
            if pose.rotation != old_pose.rotation {
                local.rotation = rotation;
            }
        }
        if pose != old_pose {
            self.carry_children(id);
        }
    }

    /// Moves an entity's descendants to their places on it. A child stops at the edge of its position's range.
    fn carry_children(&mut self, parent: EntityId) {
        let Some(frame) = self.pose(parent) else { return };
        let mut last = None;
        while let Some((child, local)) = self.hierarchy.next_child(parent, last) {
            last = Some(child);
            let Some(kind) = self.kind(child) else { continue };
            let layout = self.world.layout.kind(kind);
            let position = layout.clamp(frame.to_world(local.position));
            let rotation = layout.rotation_field.filter(|&index| !layout.is_extrapolated(index));
            if self.world.set_position(child, position).is_err() {
                // The edge of a very wide range may not be an `f32`. The child then stays where it is.
                continue;
            }
            if let Some(index) = rotation {
                let rotation = (frame.rotation * local.rotation).normalize();
                self.world
                    .set(child, Field::<Quat>::new(kind, index), rotation)
                    .expect("it is a rotation field");
            }
            self.carry_children(child);
        }
    }

    /// Carries the children of the entities that a motion or a spin has moved at the start of this tick.
    pub(super) fn carry_by_dead_reckoning(&mut self) {
        let mut last = None;
        while let Some(parent) = self.hierarchy.next_parent(last) {
            last = Some(parent);
            let Some(kind) = self.kind(parent).map(|kind| self.world.layout.kind(kind)) else { continue };
            if kind.is_extrapolated(0) || kind.rotation_field.is_some_and(|index| kind.is_extrapolated(index))
            {
                self.carry_children(parent);
            }
        }
    }

    /// Takes an entity that is about to be despawned out of the hierarchy. Its children stay where they are.
    pub(super) fn detach(&mut self, id: EntityId) {
        if let Some(parent) = self.parent_of(id) {
            self.hierarchy.0.remove(&(parent, id));
        }
        while let Some((child, _)) = self.hierarchy.next_child(id, None) {
            self.hierarchy.0.remove(&(id, child));
            clear_parent(&mut self.world, child);
        }
    }

    /// Converts an offset from `parent` to a world position, if that is the parent of `child`.
    pub(super) fn position_on(&self, parent: EntityId, child: EntityId, offset: Vec3) -> Option<Vec3> {
        self.pose(parent).filter(|_| self.parent_of(child) == Some(parent)).map(|pose| pose.to_world(offset))
    }

    /// Returns what carries an entity now. `previous` is what carried it one tick earlier.
    pub(super) fn carrier(&self, id: EntityId, previous: Option<Carrier>) -> Option<Carrier> {
        let parent = self.parent_of(id)?;
        Some(Carrier::new(parent, self.pose(parent)?, previous))
    }

    /// Returns an entity's carrier, and the entity's position if the parent had that carrier's pose. The carrier is
    /// `recorded`, unless the entity has changed its parent since then. Returns `None` if `viewer` may not see the
    /// parent, because a carrier reveals its pose.
    pub(super) fn carried_position(
        &self,
        id: EntityId,
        viewer: PlayerId,
        recorded: Option<Carrier>,
    ) -> Option<(Carrier, Vec3)> {
        let current = self.carrier(id, None)?;
        // An owner's requests find its entity even while that is hidden.
        let (parent, _) = self.entity_for_client(viewer, current.parent).ok()?;
        if parent.hidden || self.is_hidden_from(parent.id, viewer) {
            return None;
        }
        let carrier = recorded.filter(|recorded| recorded.parent == current.parent).unwrap_or(current);
        Some((carrier, carrier.pose.to_world(self.hierarchy.0.get(&(carrier.parent, id))?.position)))
    }

    fn parent_of(&self, id: EntityId) -> Option<EntityId> {
        self.world.layout.kind(self.kind(id)?).parent(self.world.components(id.index()), self.world.now)
    }

    fn pose(&self, id: EntityId) -> Option<Pose> {
        let entity = self.world.entity(id).ok()?;
        let rotation =
            self.world.layout.kind(entity.kind).rotation(self.world.components(id.index()), self.world.now);
        Some(Pose { position: entity.position, rotation })
    }
}

fn clear_parent(world: &mut World, child: EntityId) {
    if let Ok(entity) = world.entity(child)
        && let Some(index) = world.layout.kind(entity.kind).parent_field
    {
        world.set(child, Field::new(entity.kind, index), None::<EntityId>).expect("it is an entity field");
    }
}
