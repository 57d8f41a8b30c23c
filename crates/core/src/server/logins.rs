//! Ensures that each client id has only one login.
//!
//! A login begins when a client is allowed to enter a room. It ends when the client's player has left, and the jobs
//! and the commits that the room had started by then have finished. It continues during a grace period. The client's next `join`
//! waits for the player to leave and for those jobs, so it never loads data that its previous room has not saved yet.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU64;

use ring::digest::{SHA256, digest};
use roomcast_wire::PlayerId;
use roomcast_wire::limits::{LOGINS_POLLED_PER_TICK, MAX_SAVING_LOGINS};

use super::destination::Destination;
use super::{RoomIndex, ServerCore, SessionSlot};
use crate::netcode::{ClientId, KeyedHasher, RoomName};
use crate::pool::Lease;
use crate::protocol::Reason;
use crate::room::{RoomEvent, SaveBarrier};
use crate::saves::{Load, LoadedPlayer};

#[derive(Default)]
struct Login {
    player: Option<(RoomIndex, PlayerId)>,
    /// The session slot of a player who is away. It is kept so that the player can resume even if the server is full.
    slot: Option<Lease<SessionSlot>>,
    /// The hash of the user data that the player logged in with. A transfer keeps it.
    user_data_hash: Option<NonZeroU64>,
    /// The jobs and the commits of the room that the player left last.
    saving: Option<SaveBarrier>,
    /// The load for the client's entering session.
    load: Option<Load<LoadedPlayer>>,
    /// The client's session is entering a room, and depends on this login.
    is_entering: bool,
    /// Another loop or server waits for the login, so no new session may reuse it.
    is_evicted: bool,
    /// It is in [`Logins::playerless`].
    is_listed: bool,
}

impl Login {
    fn is_saving(&self) -> bool {
        self.saving.as_ref().is_some_and(|jobs| !jobs.is_done())
    }
}

pub(crate) struct Logins {
    by_client: HashMap<ClientId, Login, KeyedHasher>,
    /// The logins that have had no player since they were last polled. They are polled round-robin.
    playerless: VecDeque<ClientId>,
    /// The ended logins that the host has not taken yet. It is `None` unless this loop has joined a cluster.
    pub(crate) ended: Option<Vec<ClientId>>,
    /// Likewise, the logins that have arrived with a room.
    pub(super) restored: Option<Vec<ClientId>>,
}

impl Logins {
    pub(super) fn new(capacity: usize, hasher: KeyedHasher) -> Self {
        Self {
            by_client: HashMap::with_capacity_and_hasher(2 * capacity + 2, hasher),
            playerless: VecDeque::with_capacity(capacity),
            ended: None,
            restored: None,
        }
    }

    pub(crate) fn contains(&self, client_id: ClientId) -> bool {
        self.by_client.contains_key(&client_id)
    }

    pub(super) fn player(&self, client_id: ClientId) -> Option<(RoomIndex, PlayerId)> {
        self.by_client.get(&client_id)?.player
    }

    pub(super) fn is_saving(&self, client_id: ClientId) -> bool {
        self.by_client.get(&client_id).is_some_and(Login::is_saving)
    }

    /// Returns whether so many logins are waiting for their jobs that new players must be refused.
    pub(super) fn is_backlogged(&self) -> bool {
        self.playerless.len() >= MAX_SAVING_LOGINS
    }

    /// Gives the login to the client's entering session, and creates the login if there is none.
    pub(super) fn grant(&mut self, client_id: ClientId) {
        let login = self.by_client.entry(client_id).or_default();
        login.is_entering = true;
        login.is_evicted = false;
        if !std::mem::replace(&mut login.is_listed, true) {
            self.playerless.push_back(client_id);
        }
    }

    /// Gives the client's entering session the login that this loop already holds, unless it has been evicted.
    /// Returns whether the session has the login.
    pub(super) fn reuse(&mut self, client_id: ClientId) -> bool {
        let Some(login) = self.by_client.get_mut(&client_id) else { return false };
        login.is_entering |= !login.is_evicted;
        login.is_entering
    }

    /// Records that the client's session will not enter a room.
    pub(super) fn cancel_entry(&mut self, client_id: ClientId) {
        if let Some(login) = self.by_client.get_mut(&client_id) {
            login.is_entering = false;
            login.load = None;
        }
    }

    pub(super) fn load_of(&mut self, client_id: ClientId) -> Option<&mut Option<Load<LoadedPlayer>>> {
        Some(&mut self.by_client.get_mut(&client_id)?.load)
    }

    /// Returns whether the client has a player, or one is being loaded or saved.
    pub(super) fn is_busy(&self, client_id: ClientId) -> bool {
        let login = self.by_client.get(&client_id);
        login.is_some_and(|login| login.player.is_some() || login.load.is_some() || login.is_saving())
    }

    /// Creates the login of a player who has arrived with a room, and whose client has not.
    pub(super) fn restore(
        &mut self,
        client_id: ClientId,
        player: (RoomIndex, PlayerId),
        user_data_hash: NonZeroU64,
        slot: Option<Lease<SessionSlot>>,
    ) {
        let login = self.by_client.entry(client_id).or_default();
        let Login { is_listed, is_entering, .. } = *login;
        let user_data_hash = Some(user_data_hash);
        *login =
            Login { player: Some(player), slot, user_data_hash, is_listed, is_entering, ..Login::default() };
        if let Some(restored) = &mut self.restored {
            restored.push(client_id);
        }
    }

    /// Records the user data that the client logged in with, just before its `join`.
    pub(super) fn set_user_data(&mut self, client_id: ClientId, to: &Destination) {
        if let Some(login) = self.by_client.get_mut(&client_id) {
            login.user_data_hash = Some(login_hash_of(to));
        }
    }

    /// Returns the hash of the user data that the client's player logged in with.
    pub(super) fn user_data_hash(&self, client_id: ClientId) -> NonZeroU64 {
        let recorded = self.by_client.get(&client_id).and_then(|login| login.user_data_hash);
        recorded.unwrap_or_else(|| hash_user_data(&[]))
    }

    /// Returns whether a connection logged in with user data, and that data differs from the data of the client's
    /// player.
    pub(super) fn is_new_user_data(&self, client_id: ClientId, to: &Destination) -> bool {
        let hash = login_hash_of(to);
        hash != hash_user_data(&[]) && hash != self.user_data_hash(client_id)
    }

    pub(super) fn set_player(&mut self, client_id: ClientId, room: RoomIndex, player: PlayerId) {
        let login = self.by_client.entry(client_id).or_default();
        login.player = Some((room, player));
        login.is_entering = false;
    }

    /// Records that the client's player has left its room. `saving` tracks the jobs that the room has in progress.
    pub(super) fn clear_player(&mut self, client_id: ClientId, saving: SaveBarrier) {
        let Some(login) = self.by_client.get_mut(&client_id) else { return };
        login.player = None;
        login.slot = None;
        login.saving = Some(saving);
        if !std::mem::replace(&mut login.is_listed, true) {
            self.playerless.push_back(client_id);
        }
    }

    /// Keeps the slot of a session that has ended if its player is still in a room, and otherwise returns it.
    pub(super) fn keep_slot(
        &mut self,
        client_id: ClientId,
        slot: Lease<SessionSlot>,
    ) -> Option<Lease<SessionSlot>> {
        match self.by_client.get_mut(&client_id) {
            Some(login) if login.player.is_some() => login.slot.replace(slot),
            _ => Some(slot),
        }
    }

    pub(super) fn take_slot(&mut self, client_id: ClientId) -> Option<Lease<SessionSlot>> {
        self.by_client.get_mut(&client_id)?.slot.take()
    }

    /// Returns the number of slots that are kept for players who are away.
    pub(crate) fn kept_slots(&self) -> usize {
        self.by_client.values().filter(|login| login.slot.is_some()).count()
    }

    /// Ends the logins that have no player, no entering session and no unfinished jobs.
    pub(super) fn poll(&mut self) {
        for _ in 0..self.playerless.len().min(LOGINS_POLLED_PER_TICK) {
            let Some(client_id) = self.playerless.pop_front() else { return };
            let Some(login) = self.by_client.get_mut(&client_id) else { continue };
            if login.player.is_some() {
                login.is_listed = false;
            } else if login.is_entering || login.is_saving() {
                self.playerless.push_back(client_id);
            } else {
                self.by_client.remove(&client_id);
                if let Some(ended) = &mut self.ended {
                    ended.push(client_id);
                }
            }
        }
    }
}

/// Returns the hash of the user data that a connection logged in with, before any transfer.
fn login_hash_of(to: &Destination) -> NonZeroU64 {
    to.login_hash.unwrap_or_else(|| hash_user_data(&to.user_data))
}

/// Returns the first 64 bits of the SHA-256 digest. It has no key, because every server must compute the same value.
fn hash_user_data(user_data: &[u8]) -> NonZeroU64 {
    let digest = digest(&SHA256, user_data);
    let first = digest.as_ref().first_chunk().expect("SHA-256 has 32 bytes");
    NonZeroU64::new(u64::from_le_bytes(*first)).unwrap_or(NonZeroU64::MIN)
}

impl ServerCore {
    /// Returns the client's player in the room of this name, whether it is connected or away.
    pub(crate) fn player_in(&self, name: RoomName, client_id: ClientId) -> Option<(RoomIndex, PlayerId)> {
        self.logins.player(client_id).filter(|&(room, _)| self.rooms.find(name) == Some(room))
    }

    /// Starts to end a client's login, so that another loop or server can take it. The client's player leaves with
    /// `reason`.
    ///
    /// Returns whether this loop still holds the login. It does so until the jobs of the player's room have finished.
    pub fn evict(&mut self, client_id: ClientId, reason: Reason) -> bool {
        let Some(login) = self.logins.by_client.get_mut(&client_id) else { return false };
        login.is_evicted = true;
        // A session that is not playing and does not depend on the login is newer than the login, so it stays
        // connected.
        if login.is_entering
            && let Some(index) = self.sessions.of_client(client_id)
        {
            self.close_session(index, reason, "");
        }
        self.remove_player_of(client_id, reason);
        true
    }

    /// Removes the client's player from its room immediately, without a grace period.
    pub(super) fn remove_player_of(&mut self, client_id: ClientId, reason: Reason) {
        if let Some((room, player)) = self.logins.player(client_id) {
            self.apply(room, RoomEvent::Evict { player, reason });
        }
    }
}
