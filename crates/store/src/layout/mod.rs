//! A build's *layout*: the names and the types of everything that it saves.

mod changes;

use std::collections::BTreeMap;

use roomcast_json::learn_fallbacks;
pub(crate) use roomcast_json::{Member, Steps, Type, find};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The schema's version.
    pub(crate) version: u32,
    /// The version of the build's last migration, or 0. An older build cannot read what this one writes.
    pub(crate) min_version: u32,
    pub(crate) player: Kind,
    /// The saved fields of each saved kind of entity.
    pub(crate) entities: BTreeMap<String, Vec<Member>>,
    /// The struct of a room's own state.
    pub(crate) state: Option<Kind>,
    /// The options of each type of room, if rooms are saved.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) room_types: BTreeMap<String, Vec<Member>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Kind {
    pub(crate) name: String,
    pub(crate) fields: Vec<Member>,
}

impl Layout {
    /// Learns what stands for the enum values that only another build has.
    pub(crate) fn learn_fallbacks(&mut self, other: &Self) {
        learn_fallbacks(&mut self.player.fields, &other.player.fields);
        for (name, fields) in &mut self.entities {
            learn_fallbacks(fields, other.entities.get(name).map_or(&[], Vec::as_slice));
        }
        for (name, fields) in &mut self.room_types {
            learn_fallbacks(fields, other.room_types.get(name).map_or(&[], Vec::as_slice));
        }
        if let (Some(own), Some(other)) = (&mut self.state, &other.state) {
            learn_fallbacks(&mut own.fields, &other.fields);
        }
    }
}
