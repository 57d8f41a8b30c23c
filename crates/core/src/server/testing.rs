//! Invariant checks and shortcuts for the simulation tests, the fuzzers and the recorder's tests.

use std::any::Any;
use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use roomcast_wire::limits::{BLOCK_BYTES, MAX_MESSAGE_BYTES, SEND_QUOTA_BYTES};

use super::ServerCore;
use crate::netcode::RoomName;
use crate::protocol::{InitialCounters, Reason};
use crate::room::{Game, Room, RoomEvent, Spool};
use crate::world::Kind;

#[doc(hidden)]
impl ServerCore {
    /// Checks that every item that has been taken from a pool has an owner, and that no client exceeds its quota.
    pub fn check_pools(&self, monster: Kind) -> Result<(), String> {
        let sessions = self.sessions.iter().count();
        let rooms = self.rooms.iter().count();
        let mut effects = 0;
        let mut monsters = 0;
        for world in self.rooms.iter().map(|hosted| &hosted.runner.room.world) {
            for entity in world.slots().iter().filter(|entity| entity.alive) {
                effects += usize::from(entity.kind == world.layout.effect());
                monsters += usize::from(entity.kind == monster);
            }
        }
        let mut segments = 0;
        for holding in self.sessions.iter().map(|session| session.slot.link.buffer_usage()) {
            segments += holding.segments;
            let is_bounded = holding.own_bytes <= 2 * SEND_QUOTA_BYTES + 4 * MAX_MESSAGE_BYTES
                && holding.log_bytes <= SEND_QUOTA_BYTES + MAX_MESSAGE_BYTES;
            if !is_bounded {
                return Err(format!("a client is over its quota, with {holding:?}"));
            }
        }
        let held = [sessions + self.logins.kept_slots(), effects, monsters, segments];
        let Self { pools, blocks, .. } = self;
        let out = [
            self.sessions.slots.active(),
            pools.active_effects(),
            pools.active_monsters(),
            blocks.used_segments(),
        ];
        if out != held {
            return Err(format!(
                "{out:?} session slots, effects, monsters and segments are in use, but {held:?} are held"
            ));
        }
        // In addition to the segments' blocks, each room holds the block at the end of its log, and each session
        // holds the block at its position in a log.
        let used = blocks.used_bytes() / BLOCK_BYTES;
        if used > segments + rooms + sessions {
            return Err(format!("{used} blocks are out, for {segments} segments"));
        }
        Ok(())
    }

    /// Checks that each client id has at most one player in all rooms together, and that each player has a login.
    /// Players who are away count too.
    pub fn check_logins(&self) -> Result<(), String> {
        let mut clients = HashSet::new();
        for room in self.rooms.iter().map(|hosted| &hosted.runner.room) {
            for (_, client_id) in room.clients() {
                if !clients.insert(client_id) {
                    return Err(format!("the client id {client_id} has two players"));
                }
                if !self.logins.contains(client_id) {
                    return Err(format!("the client id {client_id} plays without a login"));
                }
            }
        }
        Ok(())
    }

    /// Returns whether every session slot, effect, monster and buffer is back in its pool.
    pub fn are_pools_unused(&self) -> bool {
        let active =
            [self.sessions.slots.active(), self.pools.active_effects(), self.pools.active_monsters()];
        active == [0; 3] && self.blocks.is_unused()
    }

    /// Returns a fingerprint of both keys of each connection whose address passes `filter`.
    pub fn key_fingerprints(&self, mut filter: impl FnMut(IpAddr) -> bool) -> impl Iterator<Item = [u8; 25]> {
        let sessions = self.sessions.iter().filter(move |session| filter(session.route.peer.ip()));
        sessions.flat_map(|session| session.cipher.key_fingerprints())
    }

    /// Sets the first values of the counters, so that a short test reaches their wrap-around.
    pub fn set_initial_counters(&mut self, initial_counters: InitialCounters) {
        self.initial_counters = initial_counters;
    }

    pub(crate) fn initial_counters(&self) -> InitialCounters {
        self.initial_counters
    }

    /// Returns an open room and its game, if the game is of the type `G`.
    pub(crate) fn game<G: Game>(&mut self, name: RoomName) -> Option<(&mut G, &mut Room)> {
        let runner = &mut self.rooms.get_mut(self.rooms.find(name)?)?.runner;
        let game: &mut dyn Any = &mut *runner.game;
        Some((game.downcast_mut()?, &mut runner.room))
    }

    /// Records the rooms that open from now on.
    pub fn record_to(&mut self, spool: Arc<Spool>) {
        self.pools.spool = Some(spool);
    }

    /// Applies an event that no client sent. The room opens if it is not open.
    pub fn inject_event(&mut self, room: RoomName, event: RoomEvent<'_>) {
        let index = self.open_room(room).expect("the room opens");
        self.apply(index, event);
    }

    /// Hands an open room over without a drain, so that it opens again on this server.
    pub(crate) fn force_hand_over(&mut self, room: RoomName) {
        assert!(self.saves_rooms(), "the schema does not save its rooms");
        self.hand_over_room(self.rooms.find(room).expect("the room is open"));
    }

    /// Closes an open room at once.
    pub fn force_close(&mut self, room: RoomName, reason: Reason) {
        self.close_room(self.rooms.find(room).expect("the room is open"), reason);
    }
}
