//! A 64-bit hash of a room's state, with which a replay detects that it has diverged from the recording.
//!
//! Recordings store these hashes. The hashed data and the hash function can therefore change only together with the
//! version of the recording format. State that an earlier release could not have adds nothing in a room without it.

use super::{Game, Room};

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
        digest.add(game.digest());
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
            digest.add_pair(entity.id.generation, u32::from(entity.id.index) << 8 | u32::from(entity.kind.0));
            digest.add_pair(entity.owner.map_or(0, |owner| owner.get()), team);
            digest.add_pair(x, y);
            let visibility = (entity.audience as u32) << 1 | u32::from(entity.hidden);
            digest.add_pair(z, u32::from(entity.is_filtered) << 8 | visibility);
            let components =
                &self.world.components(entity.id.index())[..self.world.layout.kind(entity.kind).bits.len()];
            for pair in components.chunks(2) {
                digest.add_pair(pair[0], pair[pair.len() - 1]);
            }
        }
        digest.0
    }
}
