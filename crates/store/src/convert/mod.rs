//! Converts between the core's entries and the rows' records.

mod commit;
mod load;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use roomcast_core::saves::{FencingToken, SaveKey};
use roomcast_json::Unknown;
use roomcast_wire::EntityId;

pub(crate) use self::commit::PreparedCommit;
pub(crate) use self::load::{RoomReader, player_fields, read_player};
use crate::documents::{Content, RoomDocument};

/// What a save holds that this build's game does not see. It is remembered from the load until the release.
#[derive(Default)]
pub(crate) struct Unseen {
    /// In a player's fields, or in a room's state.
    fields: Option<Unknown>,
    /// The state of a room, if this build has none.
    state: Option<Content>,
    /// A room's options never change, so they are written back as they were loaded.
    options: Option<Content>,
    entities: HashMap<EntityId, Unknown>,
    /// The record of a room that holds only what this build does not save, without its members.
    foreign_room: Option<RoomDocument>,
}

impl Unseen {
    fn is_empty(&self) -> bool {
        self.fields.is_none()
            && self.state.is_none()
            && self.options.is_none()
            && self.entities.is_empty()
            && self.foreign_room.is_none()
    }
}

/// The [`Unseen`] of each loaded save that has any.
#[derive(Default)]
pub(crate) struct UnseenData(HashMap<SaveKey, (FencingToken, Unseen)>);

/// A change to what is unseen in a save. It takes effect when its transaction is durable.
pub(crate) enum UnseenChange {
    Loaded(Box<Unseen>),
    Fields(Option<Unknown>),
    Entity(EntityId, Option<Unknown>),
    /// The save was deleted or released.
    Ended,
}

impl UnseenData {
    fn get(&self, key: SaveKey, token: FencingToken) -> Option<&Unseen> {
        self.0.get(&key).filter(|(its_token, _)| *its_token == token).map(|(_, unseen)| unseen)
    }

    pub(crate) fn apply(&mut self, key: SaveKey, token: FencingToken, change: UnseenChange) {
        let current = self.0.get_mut(&key).filter(|(its_token, _)| *its_token == token);
        match (change, current) {
            (UnseenChange::Loaded(unseen), _) if unseen.is_empty() => drop(self.0.remove(&key)),
            (UnseenChange::Loaded(unseen), _) => drop(self.0.insert(key, (token, *unseen))),
            (_, None) => {}
            (UnseenChange::Fields(unknown), Some((_, unseen))) => unseen.fields = unknown,
            (UnseenChange::Entity(id, Some(unknown)), Some((_, unseen))) => {
                drop(unseen.entities.insert(id, unknown))
            }
            (UnseenChange::Entity(id, None), Some((_, unseen))) => drop(unseen.entities.remove(&id)),
            (UnseenChange::Ended, Some(_)) => drop(self.0.remove(&key)),
        }
    }
}

/// Returns the place that the checksum of an entity's row covers.
fn entity_place(room: &str, index: i64) -> String {
    format!("{room}\n{index}")
}
