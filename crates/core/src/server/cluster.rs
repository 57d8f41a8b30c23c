//! The part of the host API that keeps one owner for each room and login across several loops or servers.

use super::ServerCore;
use super::entry_request::EntryRequest;
use crate::netcode::{ClientId, RoomName};

impl ServerCore {
    /// Makes this loop one of several that share rooms and client ids. Call it before the first datagram.
    ///
    /// The loop then asks its host where each room is and whether each client may log in. After every tick, the
    /// host must call [`take_entry_requests`](Self::take_entry_requests),
    /// [`take_ended_logins`](Self::take_ended_logins), [`take_restored_logins`](Self::take_restored_logins),
    /// [`take_group_requests`](Self::take_group_requests) and [`take_room_messages`](Self::take_room_messages).
    pub fn join_cluster(&mut self) {
        self.entry_requests.get_or_insert_default();
        self.logins.ended.get_or_insert_default();
        self.mailboxes.outgoing.get_or_insert_default();
        self.logins.restored.get_or_insert_default();
    }

    /// Takes the new requests. Give each of them an answer with [`answer_entry`](Self::answer_entry).
    pub fn take_entry_requests(&mut self) -> Vec<EntryRequest> {
        self.entry_requests.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Takes the client ids whose logins have ended here, and whose jobs have finished.
    pub fn take_ended_logins(&mut self) -> Vec<ClientId> {
        self.logins.ended.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Returns whether this loop holds the client's login.
    pub fn has_login(&self, client_id: ClientId) -> bool {
        self.logins.contains(client_id)
    }

    /// Returns whether the client has a player in this room, connected or away.
    pub fn has_player(&self, room: RoomName, client_id: ClientId) -> bool {
        self.player_in(room, client_id).is_some()
    }

    /// Lists the rooms that have closed and still run jobs. No other server may open them yet.
    pub fn closing_rooms(&self) -> Vec<RoomName> {
        self.closing.held_names().collect()
    }

    /// Returns the sum of the connections, reservations and open rooms. Place a new room where this is lowest.
    pub fn occupancy(&self) -> usize {
        self.sessions.iter().count() + self.reservations.len() + self.rooms.len()
    }

    /// Cancels a client's reservation, unless the client has connected already.
    pub fn cancel_reservation(&mut self, client_id: ClientId) {
        self.reservations.cancel(client_id);
    }
}
