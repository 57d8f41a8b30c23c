//! The JSON in the rows. The names here are part of the stored format.

use std::num::NonZeroU64;
use std::time::Duration;

use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{ClientRecord, EntityRecord, FencingToken, RoomRecord, SavedFields};
use roomcast_core::world::Team;
use roomcast_json::Object;
use roomcast_wire::{Audience, EntityId, PlayerId};
use serde::{Deserialize, Serialize};

/// The game's own data in a player, an entity or a room. It is what a migration takes and returns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Content {
    pub(crate) kind: String,
    pub(crate) fields: Object,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RoomDocument {
    time_nanos: u64,
    last_player: u32,
    next_generation: u32,
    is_public: bool,
    #[serde(default)]
    is_locked: bool,
    pub(crate) options: Option<Content>,
    pub(crate) state: Option<Content>,
    /// The members of a room that is handed over.
    pub(crate) members: Vec<MemberDocument>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct EntityDocument {
    index: u16,
    generation: u32,
    owner: Option<u32>,
    team: Option<u16>,
    #[serde(with = "AudienceName")]
    audience: Audience,
    is_hidden: bool,
    spawned_by: Option<u64>,
    #[serde(flatten)]
    pub(crate) content: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Audience", rename_all = "snake_case")]
enum AudienceName {
    Everyone,
    Team,
    Owner,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MemberDocument {
    pub(crate) player: u32,
    pub(crate) client: Option<ClientDocument>,
    pub(crate) avatar: Option<EntityDocument>,
    pub(crate) viewpoint: [f32; 3],
    /// The indices of the entities that are hidden from the member, as a bit set in Base64.
    pub(crate) hidden: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ClientDocument {
    id: u64,
    token: Option<u64>,
    schema_version: u32,
    login_hash: NonZeroU64,
}

impl RoomDocument {
    pub(crate) fn new(room: RoomRecord<'_>, options: Option<Content>, state: Option<Content>) -> Self {
        let RoomRecord { time, last_player, next_generation, is_public, is_locked, .. } = room;
        let time_nanos = time.as_nanos() as u64;
        Self {
            time_nanos,
            last_player,
            next_generation,
            is_public,
            is_locked,
            options,
            state,
            members: Vec::new(),
        }
    }

    pub(crate) fn record<'a>(
        &self,
        options: Option<(&'a str, &'a [u8])>,
        state: Option<&'a [u8]>,
    ) -> RoomRecord<'a> {
        let Self { time_nanos, last_player, next_generation, is_public, is_locked, .. } = *self;
        RoomRecord {
            time: Duration::from_nanos(time_nanos),
            last_player,
            next_generation,
            is_public,
            is_locked,
            options,
            state,
        }
    }

    /// Returns the clients of the members whose saves are handed over with the room.
    pub(crate) fn players(&self) -> impl Iterator<Item = ClientId> {
        self.members.iter().filter_map(|member| Some(member.claim()?.0))
    }
}

impl EntityDocument {
    pub(crate) fn new(entity: EntityRecord<'_>, fields: Object) -> Self {
        Self {
            index: entity.id.index,
            generation: entity.id.generation,
            owner: entity.owner.map(PlayerId::get),
            team: entity.team.map(|team| team.0),
            audience: entity.audience,
            is_hidden: entity.is_hidden,
            spawned_by: entity.spawned_by.map(|client| client.0),
            content: Content { kind: entity.kind.into(), fields },
        }
    }

    pub(crate) fn id(&self) -> EntityId {
        EntityId { index: self.index, generation: self.generation }
    }

    pub(crate) fn record<'a>(&self, kind: &'a str, fields: &'a [u8]) -> EntityRecord<'a> {
        EntityRecord {
            id: self.id(),
            kind,
            owner: self.owner.and_then(PlayerId::new),
            team: self.team.map(Team),
            audience: self.audience,
            is_hidden: self.is_hidden,
            spawned_by: self.spawned_by.map(ClientId),
            fields: SavedFields(fields),
        }
    }
}

impl MemberDocument {
    /// Returns the member's client, and the token that its save had at the handover.
    pub(crate) fn claim(&self) -> Option<(ClientId, FencingToken)> {
        self.client.and_then(|client| Some((ClientId(client.id), FencingToken(client.token?))))
    }
}

impl ClientDocument {
    pub(crate) fn new(ClientRecord { id, token, schema_version, login_hash }: ClientRecord) -> Self {
        Self { id: id.0, token: token.map(|token| token.0), schema_version, login_hash }
    }

    pub(crate) fn record(self, token: Option<FencingToken>) -> ClientRecord {
        ClientRecord {
            id: ClientId(self.id),
            token,
            schema_version: self.schema_version,
            login_hash: self.login_hash,
        }
    }
}
