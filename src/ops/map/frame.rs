//! A snapshot of a room for the map. The loop only copies numbers into it, and the HTTP thread serialises it to JSON.

use roomcast_core::reliability::LinkStats;
use roomcast_core::room::Room;
use roomcast_core::world::{Cell, Entity, Kind};
use roomcast_wire::limits::MAX_MAP_ENTITIES;
use serde::{Deserialize, Serialize};

use super::inspector::{EntityKey, Inspected, Inspector};
use crate::PlayerId;

/// What a page has selected. It is a part of the query.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) struct Selection {
    /// The player whose view is shown.
    viewer: Option<u32>,
    /// The entity whose fields are shown.
    entity: Option<EntityKey>,
}

#[derive(Debug, Serialize)]
pub(super) struct Frame {
    tick: u32,
    /// The range of player positions: the lowest x and z, then the highest x and z.
    bounds: [f32; 4],
    /// The names of the entity kinds. The first kind is for players, and the last is for effects.
    kinds: Vec<&'static str>,
    sector_size: Option<f32>,
    /// The loaded sectors. Each has its column, its row, and whether it is also active.
    sectors: Vec<(i32, i32, bool)>,
    /// The players, and then the spectators.
    pub(super) players: Vec<Player>,
    /// The entities other than avatars that the viewer is sent. Each has its key, its kind, and its x and z.
    entities: Vec<(EntityKey, u8, f32, f32)>,
    /// The number of entities that were omitted because of [`MAX_MAP_ENTITIES`].
    left_out: usize,
    /// It is `None` if the selected viewer has left. The frame then has every entity.
    viewer: Option<u32>,
    inspected: Option<Inspected>,
    /// It changes when the room gets other walls.
    level: Option<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Player {
    id: u32,
    /// The client id. It is sent as a string, because JavaScript's integers have only 53 bits.
    #[serde(serialize_with = "as_text")]
    client: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    spectator: bool,
    /// The avatar's position, or a spectator's viewpoint.
    at: [f32; 3],
    team: Option<u16>,
    /// The player's avatar.
    entity: Option<EntityKey>,
    /// Whether the viewer is sent the avatar.
    #[serde(skip_serializing_if = "Clone::clone")]
    seen: bool,
    /// This is `None` in a replay, and for a player who is disconnected.
    pub(super) link: Option<Link>,
}

fn as_text<S: serde::Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

#[derive(Debug, Serialize)]
pub(super) struct Link {
    round_trip_us: u64,
    jitter_us: u64,
    loss: f32,
    /// `down`, `up` and `budget` are in bytes per second.
    down: u64,
    up: u64,
    budget: u64,
    resends: u64,
}

impl From<LinkStats> for Link {
    fn from(stats: LinkStats) -> Self {
        Self {
            round_trip_us: stats.round_trip.as_micros() as u64,
            jitter_us: stats.jitter.as_micros() as u64,
            loss: stats.loss,
            down: stats.sent_bytes_per_second,
            up: stats.received_bytes_per_second,
            budget: stats.budget_bytes_per_second,
            resends: stats.resends,
        }
    }
}

/// Iterates over a room's players, and then over its spectators.
pub(super) fn members(room: &Room) -> impl Iterator<Item = PlayerId> {
    room.players().iter().chain(room.spectators()).copied()
}

impl Frame {
    /// Copies a room's state. The players are in the order of [`members`], and their `link` is not set.
    pub(super) fn of(room: &Room, selection: Selection, inspector: &Inspector) -> Self {
        let world = &room.world;
        let sight = selection.viewer.and_then(PlayerId::new).and_then(|viewer| room.sight(viewer));
        let is_seen = |entity: &Entity| sight.as_ref().is_none_or(|sight| sight.sees(entity));
        let (low, high) = room.bounds();
        let position =
            |index: usize, kind| world.layout.kind(kind).position(world.components(index), world.now);
        let players = members(room).map(|player| {
            let avatar = room.avatar(player).and_then(|avatar| world.entity(avatar).ok());
            let at = avatar.map(|avatar| position(avatar.id.index(), avatar.kind));
            Player {
                id: player.get(),
                client: room.client_id(player).map_or(0, |client| client.0),
                spectator: room.is_spectator(player),
                at: at.or_else(|| room.viewpoint(player)).unwrap_or_default().to_array(),
                team: avatar.and_then(|avatar| avatar.team).map(|team| team.0),
                entity: avatar.map(|avatar| avatar.id.into()),
                seen: avatar.is_none_or(is_seen),
                link: None,
            }
        });
        let mut others = world
            .slots()
            .iter()
            .filter(|entity| entity.alive && entity.kind != Kind::PLAYER && is_seen(entity));
        let entities = others.by_ref().take(MAX_MAP_ENTITIES).map(|entity| {
            let at = position(entity.id.index(), entity.kind);
            (entity.id.into(), entity.kind.0, at.x, at.z)
        });
        let sectors = room.loaded_cells().map(|(cell, is_active): (Cell, bool)| {
            let sector = world.grid.sector(cell);
            (sector.x, sector.z, is_active)
        });
        let copy = selection.entity.and_then(|key| room.inspect(key.id()?, sight.as_ref()));
        Self {
            tick: room.tick().get(),
            bounds: [low.x, low.z, high.x, high.z],
            kinds: (0..world.layout.kinds()).map(|kind| world.layout.kind(Kind(kind as u8)).name).collect(),
            sector_size: world.grid.sectors.map(|sectors| sectors.size),
            sectors: sectors.collect(),
            players: players.collect(),
            entities: entities.collect(),
            left_out: others.count(),
            viewer: selection.viewer.filter(|_| sight.is_some()),
            inspected: copy.map(|copy| inspector.describe(is_seen(&copy.entity), copy)),
            level: room.walls().map(|walls| walls.id().to_string()),
        }
    }
}
