//! Checks replication and interest management. At any time, a client may hold only values that the server has had
//! while the entity was not hidden from it. In the recovery phase, it must hold exactly the values that are visible to it.
//!
//! This module computes visibility by itself, and does not use the replication code.

use std::collections::{BTreeSet, HashSet};

use roomcast::{Audience, Client, EntityId, Kind, PlayerId, Room, Vec3};
use roomcast_core::world::Entity;

use super::check::{CheckResult, ensure, mix};
use super::compound_fields::CompoundValues;
use super::lists;
use super::protocol::{AUDIENCES, BOARD, KindFields, PROBE, SUPPORT};
use super::viewers::everyone;

/// No room of a trial has had more players than this.
const MAX_PLAYER_ID: u32 = 500;

/// The state of an entity on the server or on a client. The position, the first number and the compound fields are
/// replicated together.
#[derive(Debug, Clone, Copy, PartialEq)]
struct EntityState {
    position: Option<Vec3>,
    numbers: [Option<i32>; 3],
    owner: Option<PlayerId>,
    parent: Option<EntityId>,
    /// The hash of the compound fields, if the entity has them.
    compound: Option<u64>,
    /// The hash of the list for each audience.
    lists: [Option<u64>; 3],
}

/// Reads an entity's [`CompoundValues`] from a room or a client.
macro_rules! read_compound {
    ($endpoint:expr, $entity:expr, $kind_fields:expr) => {
        $kind_fields.compound.and_then(|compound| {
            Some(CompoundValues {
                course: $endpoint.get($entity, compound.course)?,
                turn: $endpoint.get($entity, compound.turn)?,
                facing: $endpoint.get($entity, compound.facing)?,
                title: $endpoint.get($entity, compound.title)?,
            })
        })
    };
}

/// Reads an [`EntityState`]. This is a macro because `Room` and `Client` have the same methods but share no trait.
macro_rules! read_state {
    ($endpoint:expr, $entity:expr, $kind_fields:expr) => {
        EntityState {
            position: $endpoint.get($entity, $kind_fields.position),
            numbers: $kind_fields
                .numbers
                .map_or([None; 3], |fields| fields.map(|field| $endpoint.get($entity, field))),
            owner: $endpoint.owner($entity),
            parent: $kind_fields.numbers.and_then(|_| $endpoint.get($entity, SUPPORT)?),
            compound: read_compound!($endpoint, $entity, $kind_fields).map(|compound| compound.hash()),
            lists: $kind_fields.lists.map(|field| Some(lists::hash($endpoint.list($entity, field)?.iter()))),
        }
    };
}

impl EntityState {
    /// Returns a hash for each audience whose fields are present, and for each list. The hashes of the owner-only
    /// fields include `reader`, the player who may read them.
    fn hashes(&self, room: u64, entity: EntityId, reader: Option<PlayerId>) -> [Option<u64>; 6] {
        let entity = mix(mix(room, entity.index.into()), entity.generation.into());
        let hash =
            |part, words: &[u32]| words.iter().fold(mix(entity, part), |hash, &word| mix(hash, word.into()));
        let [open, team, own] = self.numbers.map(|number| number.map(i32::cast_unsigned));
        let position = self.position.map(|position| position.to_array().map(f32::to_bits));
        let public = position.map(|[x, y, z]| {
            let [index, generation] =
                self.parent.map_or([u32::MAX; 2], |id| [id.index.into(), id.generation]);
            let words = [x, y, z, open.unwrap_or(0), self.owner.map_or(0, PlayerId::get), index, generation];
            mix(hash(0, &words), self.compound.unwrap_or(0))
        });
        let list = |part: usize, reader| Some(mix(hash(3 + part as u64, &[reader]), self.lists[part]?));
        [
            list(0, 0),
            list(1, 0),
            list(2, reader.map_or(0, PlayerId::get)),
            public,
            team.map(|team| hash(1, &[team])),
            own.map(|own| hash(2, &[own, reader.map_or(0, PlayerId::get)])),
        ]
    }
}

/// The hashes of all the entity states that any room has had at the end of a tick. If the entity was hidden from
/// some viewers, the hash is stored once for each other viewer, mixed with its id.
#[derive(Debug, Default)]
pub(super) struct History(HashSet<u64>);

fn hash_name(room: &str) -> u64 {
    room.bytes().map(u64::from).fold(0, mix)
}

/// Returns the entities whose kinds are in the schema. Effects are not included.
fn entities<'a>(
    room: &'a Room,
    fields_by_kind: &'a [KindFields],
) -> impl Iterator<Item = (&'a Entity, &'a KindFields)> {
    let alive = room.world.slots().iter().filter(|entity| entity.alive);
    alive.filter_map(|entity| Some((entity, fields_by_kind.get(entity.kind.index())?)))
}

impl History {
    pub(super) fn record(&mut self, room: &Room, fields_by_kind: &[KindFields], far_kinds: &[Kind]) {
        let name = hash_name(room.name());
        for (entity, kind_fields) in entities(room, fields_by_kind).filter(|(entity, _)| !entity.hidden) {
            let hashes = read_state!(room, entity.id, kind_fields).hashes(name, entity.id, entity.owner);
            let hashes = hashes.into_iter().flatten();
            let is_hidden = |viewer| room.is_hidden_from(entity.id, viewer);
            // A far entity that is shown again comes with its last sample, which may be from its hidden time.
            if far_kinds.contains(&entity.kind) || !everyone(room).any(is_hidden) {
                self.0.extend(hashes);
                continue;
            }
            for viewer in everyone(room).filter(|&viewer| !is_hidden(viewer)) {
                self.0.extend(hashes.clone().map(|hash| mix(hash, viewer.get().into())));
            }
        }
    }

    /// Checks that the client's copy of an entity is a state that the server has had.
    pub(super) fn check(
        &self,
        client: &Client,
        entity: EntityId,
        fields_by_kind: &[KindFields],
        delays_events: bool,
    ) -> CheckResult {
        let (Some(room), Some(kind)) = (client.room(), client.kind(entity)) else { return Ok(()) };
        let held = read_state!(client, entity, fields_by_kind[kind.index()]);
        ensure!(held.lists[0].is_some() || held.lists == [None; 3], "{entity:?} lacks its public list");
        let is_in_history = |state: EntityState| {
            let hashes = state.hashes(hash_name(room), entity, client.player());
            let viewer = client.player().map_or(0, PlayerId::get).into();
            hashes
                .into_iter()
                .flatten()
                .all(|hash| self.0.contains(&hash) || self.0.contains(&mix(hash, viewer)))
        };
        // When a client becomes an entity's owner, it shows the previous owner until the owner-only fields arrive.
        // An owner-only list that it can read may be from an earlier ownership.
        let may_lack_own_fields = held.numbers[2].is_none() || held.lists[0].is_some();
        let may_be_changing_owner =
            may_lack_own_fields && is_in_history(EntityState { owner: client.player(), ..held });
        // An owner is not delayed, so it can be newer than the other values.
        let is_delayed = || {
            delays_events
                && (0..=MAX_PLAYER_ID)
                    .any(|id| is_in_history(EntityState { owner: PlayerId::new(id), ..held }))
        };
        ensure!(
            is_in_history(held) || may_be_changing_owner || is_delayed(),
            "it holds {held:?} of {entity:?}, which the server never had for it"
        );
        Ok(())
    }
}

/// Checks that a client has everything that is visible to it, with the server's values, and nothing else.
/// `from_events` is the set of entities that exist according to the client's events.
pub(super) fn check_view(
    client: &Client,
    from_events: &BTreeSet<EntityId>,
    room: &Room,
    fields_by_kind: &[KindFields],
    sight_radius: u32,
    far_kinds: &[Kind],
) -> CheckResult {
    let own_player = client.player().ok_or("it has no player")?;
    ensure!(client.players().eq(room.players().iter().copied()), "its roster is not {:?}", room.players());
    let mut in_sight = BTreeSet::new();
    for (entity, kind_fields) in entities(room, fields_by_kind) {
        let is_near = [BOARD, PROBE].contains(&entity.kind)
            || room
                .sector(entity.id)
                .zip(room.sector(own_player))
                .is_none_or(|(a, b)| a.distance(b) <= sight_radius);
        let may_see = |audience: Audience| {
            let is_near = is_near || audience == Audience::Everyone && far_kinds.contains(&entity.kind);
            !(entity.hidden || room.is_hidden_from(entity.id, own_player))
                && match (audience.max(entity.audience), entity.team) {
                    (Audience::Everyone, _) => is_near,
                    (Audience::Team, Some(team)) => is_near && room.team(own_player) == Some(team),
                    _ => entity.owner == Some(own_player),
                }
        };
        if may_see(Audience::Everyone) {
            in_sight.insert(entity.id);
            let held = read_state!(client, entity.id, kind_fields);
            let mut expected = read_state!(room, entity.id, kind_fields);
            expected.numbers =
                std::array::from_fn(|part| expected.numbers[part].filter(|_| may_see(AUDIENCES[part])));
            expected.lists =
                std::array::from_fn(|part| expected.lists[part].filter(|_| may_see(AUDIENCES[part])));
            ensure!(held == expected, "it holds {held:?} of {:?}, and the server {expected:?}", entity.id);
            if let Some((held, expected)) = read_compound!(client, entity.id, kind_fields)
                .zip(read_compound!(room, entity.id, kind_fields))
            {
                let ticks = room.tick().since(client.tick().ok_or("it has entities and no tick")?);
                held.check_extrapolates_to(&expected, ticks as f32 * room.tick_period().as_secs_f32())?;
            }
        }
    }
    let listed: BTreeSet<_> =
        fields_by_kind.iter().flat_map(|kind_fields| client.entities(kind_fields.position.kind())).collect();
    let mismatch =
        from_events.symmetric_difference(&in_sight).chain(listed.symmetric_difference(&in_sight)).next();
    match mismatch {
        Some(entity) => Err(format!("it is wrong about whether {entity:?} is in sight")),
        None => Ok(()),
    }
}
