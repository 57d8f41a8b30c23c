//! A 64-bit hash of a room's state, with which a replay detects that it has diverged from the recording.
//!
//! Recordings store these hashes. The hashed data and the hash function can therefore change only together with the
//! version of the recording format. State that an earlier release could not have adds nothing in a room without it.
//!
//! In the replay of a recording with an earlier schema, the state is hashed as that schema would hold it.

use std::borrow::Cow;

use roomcast_wire::fnv1a;

use super::{Game, Room};
use crate::stopwatch::Hook;
use crate::world::{Entity, ItemTranscoder, Kind, RawItems, localise};

struct Digest(u64);

impl Digest {
    /// Mixes in one word by xor, multiply and rotate. Each step is a bijection, so a change to a single word always
    /// changes the hash.
    #[inline]
    fn add(&mut self, word: impl Into<u64>) {
        self.0 = (self.0 ^ word.into()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    }

    #[inline]
    fn add_pair(&mut self, high: u32, low: u32) {
        self.add(u64::from(high) << 32 | u64::from(low));
    }
}

impl Room {
    pub(super) fn digest(&self, game: &dyn Game) -> u64 {
        let mut digest = Digest(self.ticks);
        digest.add(self.rng.clone().bits());
        digest.add(self.pools.stopwatch().time(Hook::Digest, || game.digest()));
        for player in self.players.everyone() {
            digest.add_pair(player.is_bot().into(), player.id.get());
            digest.add(player.client_id.map_or(0, |client| client.0));
            if let Some(viewpoint) = &player.viewpoint {
                let [x, y, z] = viewpoint.position.to_array().map(f32::to_bits);
                digest.add_pair(x, y);
                digest.add_pair(z, viewpoint.cell);
            }
            for &word in player.hidden.iter().flat_map(|hidden| hidden.words()) {
                digest.add(word);
            }
        }
        for entity in self.world.slots().iter().filter(|entity| entity.alive) {
            let [x, y, z] = entity.position.to_array().map(f32::to_bits);
            let team = entity.team.map_or(0, |team| u32::from(team.0) + 1);
            let (kind, components) = self.recorded_state(entity);
            digest.add_pair(entity.id.generation, u32::from(entity.id.index) << 8 | u32::from(kind.0));
            digest.add_pair(entity.owner.map_or(0, |owner| owner.get()), team);
            digest.add_pair(x, y);
            let visibility = (entity.audience as u32) << 1 | u32::from(entity.hidden);
            digest.add_pair(z, u32::from(entity.is_filtered) << 8 | visibility);
            for pair in components.chunks(2) {
                digest.add_pair(pair[0], pair[pair.len() - 1]);
            }
            if let collections @ 1.. = self.hash_collections(entity) {
                digest.add(collections);
            }
        }
        digest.0
    }

    /// Returns an entity's kind and components, in the schema of the recording.
    #[inline]
    fn recorded_state(&self, entity: &Entity) -> (Kind, Cow<'_, [u32]>) {
        let layout = self.world.layout.kind(entity.kind);
        let components = &self.world.components(entity.id.index())[..layout.bits.len()];
        let Some(translation) = &self.recorded_schema else { return (entity.kind, components.into()) };
        let Some(parts) = translation.state.kinds.get(entity.kind.index()) else {
            // The kind of effects follows the schema's kinds.
            return (Kind(translation.state.lacking.len() as u8), components.into());
        };
        let converted =
            parts.iter().zip(&layout.parts).flat_map(|(map, part)| map.convert(&components[part.clone()]));
        (parts[0].kind.unwrap_or(Kind(u8::MAX)), converted.collect())
    }

    /// Returns the sum of the hashes of an entity's lists and maps, so that the order of its fields does not matter.
    #[inline]
    fn hash_collections(&self, entity: &Entity) -> u64 {
        let hashes = self.world.layout.kind(entity.kind).collections.iter().filter_map(|layout| {
            let (field, transcoder) = match &self.recorded_schema {
                Some(translation) => {
                    let field = translation.client_field(entity.kind.0, layout.field)?;
                    (field.index, translation.items(field))
                }
                None => (layout.field, None),
            };
            let collection = self.world.collections.get(entity.id.index(), layout.slot);
            let hash = collection
                .hash
                .get()
                .unwrap_or_else(|| hash_items(&collection.items, (field, layout.is_map), transcoder));
            collection.hash.set(Some(hash));
            Some(hash)
        });
        hashes.fold(0, u64::wrapping_add)
    }
}

/// Returns the sum of the hashes of the items. Only a list's items are hashed with their indices, because the order of a
/// map's entries depends on the version of the schema.
fn hash_items(items: &RawItems, (field, is_map): (u8, bool), transcoder: Option<ItemTranscoder<'_>>) -> u64 {
    let hashes = items.iter().enumerate().map(|(index, item)| {
        let mut digest = Digest(field.into());
        digest.add(if is_map { 0 } else { index as u64 });
        if let Some((key, value)) = localise(item, transcoder) {
            digest.add(fnv1a(&key));
            digest.add(fnv1a(&value));
        }
        digest.0
    });
    hashes.fold(0, u64::wrapping_add)
}
