//! Visibility for each viewer. An entity becomes *filtered* when it is first hidden from a single viewer, and stays so
//! until it is despawned. Each viewer has a set of the filtered entities that it must not receive.

use roomcast_wire::PlayerId;

use super::Player;
use crate::room::Room;
use crate::world::{Subject, WorldError};

/// A bit set of entity indices. A bit has a meaning only while the entity with that index is filtered.
#[derive(Debug, Default)]
pub(in crate::room) struct HiddenEntities {
    words: Vec<u64>,
    /// Counts the changes, so that replication knows when to update this viewer's subscriptions.
    pub(super) version: u32,
}

impl HiddenEntities {
    pub(in crate::room) fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    fn contains(&self, entity: u16) -> bool {
        self.words.get(usize::from(entity / 64)).is_some_and(|word| word >> (entity % 64) & 1 != 0)
    }

    /// Makes space for this many entities. It grows at the same sizes as the world does.
    fn grow(&mut self, entities: usize) {
        self.words.resize(self.words.len().max(entities.next_power_of_two().div_ceil(64)), 0);
    }

    fn set(&mut self, entity: u16, is_hidden: bool) {
        if self.contains(entity) != is_hidden {
            self.words[usize::from(entity / 64)] ^= 1 << (entity % 64);
            self.version = self.version.wrapping_add(1);
        }
    }
}

impl Player {
    /// Returns whether the filtered entity with this index is hidden from the player.
    #[inline]
    pub(super) fn hides(&self, entity: u16) -> bool {
        self.hidden.as_ref().is_some_and(|hidden| hidden.contains(entity))
    }
}

impl Room {
    /// Hides an entity from one player or spectator, or shows it again. Use it for line of sight or stealth. From the
    /// next snapshot on, the server sends that client nothing about the entity, even if it is the owner.
    ///
    /// Showing an entity does not override its audience, the sectors or [`set_hidden`](Self::set_hidden). Setting the
    /// current value again costs nothing, so you can call this for every pair in every tick.
    ///
    /// An entity that has ever been hidden in this way is replicated separately, which takes more bytes for each update.
    pub fn set_hidden_from(
        &mut self,
        subject: impl Into<Subject>,
        viewer: PlayerId,
        hidden: bool,
    ) -> Result<(), WorldError> {
        let entity = self.entity(subject)?;
        let id = entity.id;
        let player = self.players.get(viewer).ok_or(WorldError::NotFound)?;
        if hidden == (entity.is_filtered && player.hides(id.index)) {
            return Ok(());
        }
        // Like any change of visibility, this wakes an idle room and makes replies wait for the next tick.
        let was_filtered = std::mem::replace(&mut self.world.edit(id)?.is_filtered, true);
        if !was_filtered {
            // An earlier entity with the same index may have left its bits.
            for entities in self.players.everyone_mut().filter_map(|player| player.hidden.as_mut()) {
                entities.set(id.index, false);
            }
        }
        let entities =
            self.players.get_mut(viewer).ok_or(WorldError::NotFound)?.hidden.get_or_insert_default();
        entities.grow(self.world.slots().len());
        entities.set(id.index, hidden);
        Ok(())
    }

    /// Returns whether [`set_hidden_from`](Self::set_hidden_from) has hidden an entity from a player or a spectator.
    pub fn is_hidden_from(&self, subject: impl Into<Subject>, viewer: PlayerId) -> bool {
        let Ok(entity) = self.entity(subject) else { return false };
        entity.is_filtered && self.players.get(viewer).is_some_and(|player| player.hides(entity.id.index))
    }
}
