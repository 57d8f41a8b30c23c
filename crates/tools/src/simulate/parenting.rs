//! Puts crates on other entities at random, and checks that each crate keeps its place on its parent.

use roomcast::{EntityId, Kind, Quat, Rng, Room, Vec3};
use roomcast_wire::limits::MAX_PARENT_DEPTH;

use super::check::{CheckResult, ensure};
use super::protocol::{CRATE, FIELDS_BY_KIND, HALF_FLOOR, MONSTER, SUPPORT};
use super::random::pick;

/// The place of each child on its parent, at the end of the game's last tick.
#[derive(Default)]
pub(super) struct Places(Vec<(EntityId, Place)>);

#[derive(Debug, Clone, Copy)]
struct Place {
    parent: EntityId,
    offset: Vec3,
}

fn parent_of(room: &Room, entity: EntityId) -> Option<EntityId> {
    room.get(entity, SUPPORT)?
}

/// Returns `None` if the crate has no parent, or if the edge of the floor may have stopped it.
fn place_of(room: &Room, child: EntityId) -> Option<Place> {
    let parent = parent_of(room, child)?;
    let position = room.position(child).filter(|position| position.abs().max_element() < HALF_FLOOR)?;
    let compound = FIELDS_BY_KIND[room.kind(parent)?.index()].compound;
    let spin = compound.and_then(|compound| room.get(parent, compound.turn));
    let rotation = spin.map_or(Quat::IDENTITY, |spin| spin.rotation);
    Some(Place { parent, offset: rotation.inverse() * (position - room.position(parent)?) })
}

/// Gives each crate a random parent or none, with the given probability. The room is allowed to refuse a parent.
pub(super) fn change(room: &mut Room, chance: f32, rng: &mut Rng) {
    room.for_each(CRATE, |room, child| {
        if rng.chance(chance) {
            let kind = pick(rng, &[Kind::PLAYER, CRATE, CRATE, MONSTER]);
            let parent = room.entities(kind).nth(rng.below(room.entities(kind).count() + 1));
            let _ = room.set(child, SUPPORT, parent);
        }
    });
}

/// Takes the crates off the monsters, whose spins would keep them moving.
pub(super) fn leave_monsters(room: &mut Room) {
    room.for_each(CRATE, |room, child| {
        if parent_of(room, child).and_then(|parent| room.kind(parent)) == Some(MONSTER) {
            room.set(child, SUPPORT, None).expect("the crate exists");
        }
    });
}

impl Places {
    pub(super) fn record(&mut self, room: &Room) {
        self.0.clear();
        self.0.extend(room.entities(CRATE).filter_map(|child| Some((child, place_of(room, child)?))));
    }

    /// Checks the hierarchy, and that the moves and spins since [`record`](Self::record) have carried the crates.
    pub(super) fn check(&self, room: &Room) -> CheckResult {
        for child in room.entities(CRATE) {
            let ancestors = std::iter::successors(parent_of(room, child), |&id| parent_of(room, id));
            for (depth, ancestor) in ancestors.enumerate() {
                ensure!(depth < MAX_PARENT_DEPTH, "{child} has too many ancestors");
                ensure!(room.kind(ancestor).is_some(), "{child} rides on {ancestor}, which has gone");
            }
        }
        for &(child, before) in &self.0 {
            let Some(now) = place_of(room, child) else { continue };
            let is_in_place = now.parent == before.parent && now.offset.distance(before.offset) < 1e-3;
            ensure!(is_in_place, "{child} has slid from {before:?} to {now:?}");
        }
        Ok(())
    }
}
