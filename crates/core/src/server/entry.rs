//! The steps by which a connected client enters a room, after its hello or when a game transfers it.
//!
//! 1. The room must be on this loop. If it is elsewhere, the client is redirected.
//! 2. The room must have capacity, and a place is then [reserved](super::reservations). A saved room is loaded.
//! 3. This loop must hold the client's [login](super::logins).
//! 4. The client's previous player leaves, and the jobs of that player's room finish. The jobs of a closed room that
//!    has the destination's name must also finish.
//! 5. The player's save is loaded, and the game's `join` hook runs.
//!
//! A standalone server decides every step itself. A loop that shares rooms and clients with other loops or servers
//! queues an [`EntryRequest`] for steps 1 and 3, and the session waits for the host's [`EntryAnswer`].

use roomcast_wire::limits::ENTRY_TIMEOUT;

use super::destination::Destination;
use super::entry_request::{EntryAnswer, EntryQuestion, EntryRequest, EntryRequestId, SchemaMismatch};
use super::join_error::JoinError;
use super::reservations::ReservationRequest;
use super::{RoomIndex, ServerCore, Stage};
use crate::netcode::ClientId;
use crate::protocol::{Reason, Rest, ToClient};
use crate::room::RoomEvent;

impl ServerCore {
    /// Starts the entry of a departing session when it has acked every message, so that a transfer loses no reliable
    /// message. A session that does not ack in time is disconnected.
    pub(super) fn poll_departure(&mut self, index: usize) {
        let Some(session) = self.sessions.get_mut(index) else { return };
        let Stage::Departing { deadline, .. } = session.stage else { return };
        if session.slot.link.is_flushed() {
            self.begin_entry(index);
        } else if self.now >= deadline || session.slot.link.too_slow_reason().is_some() {
            self.drop_as_too_slow(index);
        }
    }

    /// Starts the entry of a client that has sent its hello or has left its previous room.
    pub(super) fn begin_entry(&mut self, index: usize) {
        let Some(session) = self.sessions.get_mut(index) else { return };
        let (Stage::AwaitingHello { to, .. } | Stage::Departing { to, .. }) = &session.stage else { return };
        let deadline = self.now + ENTRY_TIMEOUT;
        session.stage = Stage::Entering { to: to.clone(), deadline, awaited: None };
        self.poll_entry(index);
    }

    /// Handles a client whose schema does not work with this server's. In a cluster, it asks the host for a server
    /// that can take the client.
    pub(super) fn relocate(&mut self, index: usize, detail: String) {
        let Some(session) = self.sessions.get_mut(index) else { return };
        let Stage::AwaitingHello { to, .. } = &session.stage else { return };
        if self.entry_requests.is_none() {
            return self.close_session(index, Reason::WrongSchema, &detail);
        }
        let to = to.clone();
        let (access, address) = self.reservations.source_of(session.client_id);
        let options = match self.rooms.find(to.room).and_then(|room| self.rooms.get(room)) {
            Some(hosted) => hosted.runner.room.options().cloned(),
            None => self.reservations.options_of(to.room),
        };
        self.reservations.remove_attached(session.client_id);
        let deadline = self.now + ENTRY_TIMEOUT;
        session.stage = Stage::Entering { to: to.clone(), deadline, awaited: None };
        self.ask_host(
            index,
            EntryQuestion::Relocate(to, SchemaMismatch { detail, access, address, options }),
        );
    }

    /// Advances an entering session through as many steps as it can complete without waiting.
    pub(super) fn poll_entry(&mut self, index: usize) {
        let Some(session) = self.sessions.get(index) else { return };
        let Stage::Entering { to, deadline, awaited } = &session.stage else { return };
        if self.now >= *deadline {
            let cause = "the room was not found in time, or the player's last room has not finished saving";
            self.close_session(index, Reason::Unavailable, cause);
        } else if awaited.is_none()
            && let Err(error) = self.try_entry(index, session.client_id, to.clone())
        {
            self.refuse_entry(index, error);
        }
    }

    /// Returns whether a session is still waiting for the answer to this request.
    pub fn awaits_answer(&self, id: EntryRequestId) -> bool {
        let stage = self.sessions.get(id.session).map(|session| &session.stage);
        matches!(stage, Some(Stage::Entering { awaited, .. }) if *awaited == Some(id))
    }

    /// Answers a request from [`take_entry_requests`](Self::take_entry_requests). It does nothing if the session has
    /// stopped waiting.
    pub fn answer_entry(&mut self, id: EntryRequestId, answer: EntryAnswer) {
        if !self.awaits_answer(id) {
            return;
        }
        let index = id.session;
        let Some(session) = self.sessions.get_mut(index) else { return };
        let Stage::Entering { to, awaited, .. } = &mut session.stage else { return };
        *awaited = None;
        let to = to.clone();
        let client_id = session.client_id;
        match answer {
            EntryAnswer::RoomIsHere => {
                if let Err(error) = self.reserve_place(client_id, &to) {
                    self.refuse_entry(index, error);
                }
            }
            EntryAnswer::Redirect(token) => {
                let redirect = ToClient::Redirect { token: Rest(&token.to_bytes()) };
                let sent = session.send_control(&mut self.blocks, &mut self.scratch, redirect);
                self.close_session(
                    index,
                    if sent.is_ok() { Reason::Transferred } else { Reason::TooSlow },
                    "",
                );
            }
            EntryAnswer::LoginGranted => self.logins.grant(client_id),
            EntryAnswer::Refused(reason, detail) => self.close_session(index, reason, &detail),
        }
        self.poll_entry(index);
    }

    /// Closes the session, unless it only has to wait for the store.
    fn refuse_entry(&mut self, index: usize, error: JoinError) {
        if error != JoinError::Loading {
            self.close_session(index, error.reason(), &error.to_string());
        }
    }

    fn try_entry(&mut self, index: usize, client_id: ClientId, to: Destination) -> Result<(), JoinError> {
        if let Some((room, player)) = self.player_in(to.room, client_id) {
            let schema_version = self.schema_version(index);
            let has_new_user_data = self.logins.is_new_user_data(client_id, &to);
            self.apply(
                room,
                RoomEvent::Reconnect { player, user_data: &to.user_data, has_new_user_data, schema_version },
            );
            // If the game did not allow the player to resume, that player has left, and the client joins as a new
            // one.
            if self.player_in(to.room, client_id).is_some() {
                self.join(index, room, client_id, &to);
                return Ok(());
            }
        }
        let is_shared = self.entry_requests.is_some();
        if is_shared && !self.holds_room(to.room) {
            self.ask_host(index, EntryQuestion::Locate(to));
            return Ok(());
        }
        if self.hand_over_by.is_some() {
            // The room is about to move, and the client will follow it.
            return Ok(());
        }
        self.reserve_place(client_id, &to)?;
        if self.saves_rooms() && self.rooms.find(to.room).is_none() {
            // The room may have been handed over with this client's player in it, so it opens before the client logs in.
            if self.closing.contains(to.room) {
                return Ok(());
            }
            self.open_room(to.room)?;
            return self.try_entry(index, client_id, to);
        }
        if !is_shared {
            self.logins.grant(client_id);
        } else if !self.logins.reuse(client_id) {
            self.ask_host(index, EntryQuestion::Login);
            return Ok(());
        }
        self.remove_player_of(client_id, Reason::Replaced);
        if !self.logins.is_saving(client_id) && !self.closing.contains(to.room) {
            let room = self.open_room(to.room)?;
            self.keep_open(room);
            if let Some(loaded) = self.load_player(client_id)?
                && let Some(hosted) = self.rooms.get_mut(room)
            {
                // The game may change the player and then refuse it. The client's next load must wait for that change.
                self.logins.clear_player(client_id, hosted.runner.room.commit_barrier());
                hosted.runner.load_player(loaded);
            }
            self.logins.set_user_data(client_id, &to);
            self.join(index, room, client_id, &to);
        }
        Ok(())
    }

    fn reserve_place(&mut self, client_id: ClientId, to: &Destination) -> Result<(), JoinError> {
        let room = to.room;
        if self.reservations.room_of(client_id) != Some(room) {
            let deadline = self.now;
            self.reserve(ReservationRequest {
                client_id,
                room,
                access: to.access(),
                is_schema_known: true,
                address: None,
                deadline,
            })?;
        }
        // The session already has a slot, so the reserved slot is released.
        drop(self.reservations.attach(client_id));
        Ok(())
    }

    fn ask_host(&mut self, index: usize, question: EntryQuestion) {
        if let Some(session) = self.sessions.get_mut(index)
            && let Stage::Entering { awaited, .. } = &mut session.stage
            && let Some(schema) = session.schema
            && let Some(requests) = &mut self.entry_requests
        {
            self.requests_made += 1;
            let id = EntryRequestId { session: index, number: self.requests_made };
            *awaited = Some(id);
            requests.push(EntryRequest { id, client_id: session.client_id, schema, question });
        }
    }

    fn schema_version(&self, index: usize) -> u32 {
        self.sessions.get(index).and_then(|session| session.schema).map_or(1, |schema| schema.version)
    }

    fn join(&mut self, index: usize, room: RoomIndex, client_id: ClientId, to: &Destination) {
        self.reservations.remove_attached(client_id);
        self.keep_open(room);
        let schema_version = self.schema_version(index);
        self.apply_for(
            room,
            RoomEvent::Join { client_id, user_data: &to.user_data, schema_version },
            Some(index),
        );
        // If the room was discarded while its outputs were being executed, the session was neither admitted nor
        // refused.
        if self.sessions.get(index).is_some_and(|session| matches!(session.stage, Stage::Entering { .. })) {
            self.close_session(index, Reason::RoomFailed, "");
        }
    }
}
