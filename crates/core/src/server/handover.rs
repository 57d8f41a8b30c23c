//! Moves a running room to another server, through the store.
//!
//! 1. The old server takes a last commit that lists the room's members. It runs no `leave` and no `close`.
//! 2. Its clients depart as in a transfer to the same room, and wait until that commit is durable.
//! 3. The host locates the room anew, and the clients are redirected.
//! 4. The new server loads the room. Its members are players who are away, and each client resumes.

use std::time::Duration;

use roomcast_wire::limits::{HANDOVER_JOB_TIMEOUT, LOAD_TIMEOUT};

use super::destination::Destination;
use super::{RoomIndex, ServerCore};
use crate::netcode::ClientId;
use crate::protocol::Reason;
use crate::room::{Ending, RoomEvent};
use crate::saves::SaveEntry;

/// A room whose changes have waited this long is not handed over yet, because its clients would only wait for the store.
const MAX_LAG: Duration = Duration::from_secs(1);

impl ServerCore {
    /// Like [`drain`](Self::drain), but each saved room moves to another server, and its clients follow. No game's `drain`
    /// hook runs. Call it only in a cluster that has another server with the same store.
    ///
    /// The clients then ask [where their room is](super::EntryQuestion::Locate). Answer with a redirect to that server.
    /// If rooms are not saved, this is the same as `drain`.
    pub fn hand_over(&mut self) {
        if !self.saves_rooms() {
            return self.drain();
        }
        self.is_draining = true;
        self.reservations.release_all_rooms();
        self.hand_over_by.get_or_insert(self.now + HANDOVER_JOB_TIMEOUT);
    }

    /// Takes the clients whose players have arrived with a room that was handed over. This loop holds their logins without
    /// having asked, so claim each one, and [evict](Self::evict) the client if that is refused.
    pub fn take_restored_logins(&mut self) -> Vec<ClientId> {
        self.logins.restored.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn hand_over_if_ready(&mut self, index: RoomIndex) {
        if let Some(deadline) = self.hand_over_by
            && let Some(hosted) = self.rooms.get(index)
            && (self.now >= deadline
                || !(hosted.runner.room.has_jobs() || hosted.runner.room.has_pending_groups()))
            && hosted.runner.oldest_unsaved(self.now) < MAX_LAG
        {
            self.hand_over_room(index);
        }
    }

    pub(crate) fn hand_over_room(&mut self, index: RoomIndex) {
        let Some(hosted) = self.rooms.get_mut(index) else { return };
        let login_hash = |client_id| self.logins.user_data_hash(client_id);
        let ending = Ending::HandedOver(&login_hash);
        let runner = &mut hosted.runner;
        if let Err(panicked) =
            runner.finish_saving(self.now, ending).and_then(|()| runner.apply(RoomEvent::HandOver))
        {
            return self.fail_room(index, &panicked);
        }
        let room = hosted.name;
        tracing::info!(room = ?room.as_str(), players = hosted.clients.len(), "a room is handed over");
        while let Some(&(player, _)) = self.rooms.get(index).and_then(|hosted| hosted.connected.last())
            && let Some(session) = self.detach(index, player)
        {
            let login_hash = self.sessions.get(session).map(|it| self.logins.user_data_hash(it.client_id));
            self.depart(session, Destination { room, user_data: <_>::default(), login_hash });
        }
        self.discard_room(index, Reason::RoomMoved);
    }

    /// Gives the members of a room that has just opened from `entries` their logins and their session slots. A room that was
    /// public stays so, and one that was locked cancels the places that were reserved before the lock was known.
    pub(super) fn adopt_members(&mut self, index: RoomIndex, entries: &[u8]) {
        let Some(hosted) = self.rooms.get_mut(index) else { return };
        for entry in SaveEntry::read_all(entries).flatten() {
            match entry {
                SaveEntry::Room(record) => {
                    hosted.runner.room.listing.opened_public = record.is_public;
                    if record.is_locked {
                        self.reservations.release_room(hosted.name);
                    }
                }
                SaveEntry::Member(member) => {
                    let Some(client) = member.client else { continue };
                    let needs_slot = self.sessions.of_client(client.id).is_none();
                    let reserved = self.reservations.take_slot(client.id);
                    let slot =
                        reserved.or_else(|| needs_slot.then(|| self.sessions.slots.acquire()).flatten());
                    self.logins.restore(client.id, (index, member.player), client.login_hash, slot);
                    hosted.clients.insert(member.player, client.id);
                    self.members_expected_until = self.now + LOAD_TIMEOUT;
                }
                _ => {}
            }
        }
    }
}
