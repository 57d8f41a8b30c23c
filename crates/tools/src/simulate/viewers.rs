//! Adds bots, moves spectators and hides entities from single viewers, all at random.

use std::collections::BTreeSet;

use roomcast::{EntityId, Kind, PlayerId, Rng, Room};

use super::check::{CheckResult, ensure};
use super::protocol::{BOARD, CRATE, MONSTER};
use super::random::{pick, random_step};

/// Iterates over a room's players, bots and spectators.
pub(super) fn everyone(room: &Room) -> impl Iterator<Item = PlayerId> {
    room.players().iter().chain(room.spectators()).copied()
}

pub(super) fn random_viewer(room: &Room, rng: &mut Rng) -> Option<PlayerId> {
    everyone(room).nth(rng.below(everyone(room).count()))
}

/// Adds a bot with the given probability, unless the room has `max` bots.
pub(super) fn maybe_add_bot(room: &mut Room, max: usize, chance: f32, rng: &mut Rng) {
    if room.players().iter().filter(|&&player| room.is_bot(player)).count() < max && rng.chance(chance) {
        room.add_bot().expect("the room is small");
    }
}

pub(super) fn move_bots_and_spectators(room: &mut Room, rng: &mut Rng) {
    for id in everyone(room).collect::<Vec<_>>() {
        if let Some(from) = room.viewpoint(id) {
            room.set_viewpoint(id, random_step(from, rng)).expect("it is finite");
        } else if let Some(from) = room.position(id).filter(|_| room.is_bot(id)) {
            room.set_position(id, random_step(from, rng)).expect("it is on the floor");
        }
    }
}

/// The game's own record of which entity it has hidden from which viewer.
#[derive(Default)]
pub(super) struct HiddenPairs(BTreeSet<(EntityId, PlayerId)>);

impl HiddenPairs {
    /// Hides or shows each entity for one viewer, with the given probability.
    pub(super) fn change(&mut self, room: &mut Room, viewer: PlayerId, chance: f32, rng: &mut Rng) {
        for kind in [Kind::PLAYER, CRATE, MONSTER, BOARD] {
            room.for_each(kind, |room, entity| {
                if rng.chance(chance) {
                    let is_hidden = pick(rng, &[true, false]);
                    room.set_hidden_from(entity, viewer, is_hidden).expect("both exist");
                    if is_hidden {
                        self.0.insert((entity, viewer));
                    } else {
                        self.0.remove(&(entity, viewer));
                    }
                }
            });
        }
    }

    /// Checks that the room hides exactly these entities from a viewer.
    pub(super) fn check(&self, room: &Room, viewer: PlayerId) -> CheckResult {
        for entity in room.world.slots().iter().filter(|entity| entity.alive) {
            let is_hidden = self.0.contains(&(entity.id, viewer));
            ensure!(
                room.is_hidden_from(entity.id, viewer) == is_hidden,
                "the room is wrong about whether {} is hidden from {viewer}",
                entity.id
            );
        }
        Ok(())
    }
}
