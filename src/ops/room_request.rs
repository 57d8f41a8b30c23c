//! What a server asks the owner of a room, apart from a join. Servers send these to each other, as JSON.

use std::time::Duration;

use roomcast_json::Object;
use serde::{Deserialize, Serialize};

use super::room_options::JsonOptions;
use crate::host::{SchemaFit, SchemaId};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RoomRequest {
    /// Its answer is a `Result<(), GroupRefused>`.
    ReserveGroup(Group),
    /// Frees the places of these clients, whose group does not come.
    ReleaseGroup(Vec<u64>),
    /// Its answer is the call's result.
    Call(BackendCall),
}

/// Players who want places in one room.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Group {
    /// Each member's client id and schema.
    pub(super) members: Vec<(u64, SchemaId)>,
    /// The schema of the server on which they play now.
    pub(super) origin: SchemaId,
    pub(super) user_data: Vec<u8>,
    pub(super) options: Option<JsonOptions>,
}

impl Group {
    /// Returns whether every member is known to work with a server. A guess is not enough, because a member learns
    /// the truth only after it has left its room.
    pub(super) fn fit(&self, server: SchemaId) -> SchemaFit {
        let is_declared = self.members.iter().all(|&(_, member)| server.fit(member) == SchemaFit::Declared);
        if is_declared || server == self.origin { SchemaFit::Declared } else { SchemaFit::No }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct BackendCall {
    pub(super) name: String,
    pub(super) arguments: Object,
    pub(super) timeout: Duration,
}
