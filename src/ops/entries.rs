//! Answers the loops' [entry requests](EntryRequest): where a room is, and whether a client may log in.
//!
//! A request is retried, with exponential backoff, while the directory is unreachable or the client's previous room
//! is still saving. The retries end when the loop times out the session.

use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::limits::RELOCATION_TIMEOUT;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep};

use super::failure::Failure;
use super::joining_client::JoiningClient;
use super::lobby::{Lobby, RoomChoice, RoomLocation};
use super::room_options::JsonOptions;
use crate::host::{
    Access, Destination, EntryAnswer, EntryQuestion, EntryRequest, EntryRequestId, GroupRequest, SchemaId,
    SchemaMismatch, ServerCore,
};
use crate::{ClientId, Reason};

/// The delay between two tries starts at this value, and doubles up to [`MAX_BACKOFF`].
const INITIAL_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_millis(250);

/// An event that a loop sends to the HTTP thread. Their queue is bounded, because a session has one request at a time,
/// a player is in one group at a time, and a login ends only once.
pub(super) enum LoopEvent {
    /// A request, with the index of the loop that holds the session.
    Request(usize, Box<EntryRequest>),
    /// A group that needs places, with the index of its room's loop.
    Group(usize, Box<GroupRequest>),
    LoginsEnded(Vec<ClientId>),
    /// A login that has arrived with a room, and the index of its loop.
    LoginRestored(usize, ClientId),
}

/// Sends a loop's new events to [`serve`]. It runs on the loop's thread, after each tick.
pub(super) fn forward(index: usize, core: &mut ServerCore, events: &UnboundedSender<LoopEvent>) {
    // If the receiver has gone, the server is stopping.
    for request in core.take_entry_requests() {
        let _ = events.send(LoopEvent::Request(index, Box::new(request)));
    }
    for request in core.take_group_requests() {
        let _ = events.send(LoopEvent::Group(index, Box::new(request)));
    }
    for client_id in core.take_restored_logins() {
        let _ = events.send(LoopEvent::LoginRestored(index, client_id));
    }
    let ended = core.take_ended_logins();
    if !ended.is_empty() {
        let _ = events.send(LoopEvent::LoginsEnded(ended));
    }
}

pub(super) async fn serve(lobby: Arc<Lobby>, mut events: UnboundedReceiver<LoopEvent>) {
    while let Some(event) = events.recv().await {
        let lobby = lobby.clone();
        tokio::spawn(async move {
            match event {
                LoopEvent::Group(origin, request) => lobby.place_group(origin, *request).await,
                LoopEvent::LoginsEnded(clients) => lobby.logins.release_unused(clients).await,
                LoopEvent::LoginRestored(origin, client_id) => {
                    claim_restored(&lobby, origin, client_id).await
                }
                LoopEvent::Request(origin, request) => {
                    let EntryRequest { id, client_id, schema, question } = *request;
                    let entry = PendingEntry {
                        lobby: &lobby,
                        origin,
                        id,
                        client_id,
                        schema,
                        backoff: INITIAL_BACKOFF,
                    };
                    match question {
                        EntryQuestion::Locate(to) => entry.locate(&to).await,
                        EntryQuestion::Relocate(to, mismatch) => entry.relocate(&to, mismatch).await,
                        EntryQuestion::Login => entry.log_in().await,
                    }
                }
            }
        });
    }
}

/// Claims the login of a player who has arrived with its room, so that a login elsewhere evicts that player.
async fn claim_restored(lobby: &Lobby, origin: usize, client_id: ClientId) {
    let mut attempt = lobby.logins.begin(client_id);
    let mut backoff = INITIAL_BACKOFF;
    loop {
        let answer = lobby.logins.try_acquire(&mut attempt, origin).await;
        let is_refused = matches!(answer, Some(EntryAnswer::Refused(..)));
        let has_login = lobby.loops[origin].ask(move |server| {
            let core = server.core_mut();
            if is_refused { core.evict(client_id, Reason::Replaced) } else { core.has_login(client_id) }
        });
        if has_login.await.is_ok_and(|has_login| answer.is_some() || !has_login) {
            return lobby.logins.finish(attempt).await;
        }
        sleep(backoff).await;
        backoff = (2 * backoff).min(MAX_BACKOFF);
    }
}

/// A session that waits for an answer.
struct PendingEntry<'a> {
    lobby: &'a Lobby,
    origin: usize,
    id: EntryRequestId,
    client_id: ClientId,
    schema: SchemaId,
    backoff: Duration,
}

impl PendingEntry<'_> {
    async fn locate(mut self, to: &Destination) {
        let lobby = self.lobby;
        let client = self.joining_client(to);
        loop {
            // The placement is held until the answer is delivered, because only then does the loop hold a new room.
            let location = lobby.locate(to.room, &client).await;
            let answer = match &location {
                Ok(RoomLocation::Loop(index, _)) if *index == self.origin => Ok(EntryAnswer::RoomIsHere),
                Ok(location) => {
                    let token = lobby.admit(location, to.room, to.access(), None, &client).await;
                    token.map(|token| EntryAnswer::Redirect(Box::new(token)))
                }
                Err(failure) => Err(failure.clone()),
            };
            let answer = match answer {
                Ok(answer) => Some(answer),
                Err(failure) if failure.is_transient() => None,
                Err(failure) => Some(EntryAnswer::Refused(failure.reason(), failure.to_string())),
            };
            let is_here = matches!(answer, Some(EntryAnswer::RoomIsHere));
            if self.deliver(answer).await {
                if is_here {
                    lobby.keep_lease(to.room);
                }
                return;
            }
            drop(location);
            if !self.back_off().await {
                return;
            }
        }
    }

    /// Redirects a client whose schema does not work with this server's to a server that can take it.
    async fn relocate(mut self, to: &Destination, mismatch: SchemaMismatch) {
        let client = JoiningClient { address: mismatch.address, ..self.joining_client(to) };
        let choice = match mismatch.access {
            Access::Matched | Access::NewMatch => RoomChoice::QuickMatch,
            Access::CreatePublic => RoomChoice::Named(to.room, Access::CreatePublic),
            _ => RoomChoice::Named(to.room, Access::ByName),
        };
        let options = mismatch.options.as_ref().and_then(|it| JsonOptions::decode(&self.lobby.records, it));
        let deadline = Instant::now() + RELOCATION_TIMEOUT;
        // `wrong_schema` is retried, because the room stays on this server while any join to it is in progress here.
        let may_retry = |failure: &Failure| {
            self.lobby.directory.is_some()
                && (failure.code == Failure::WRONG_SCHEMA || failure.is_transient())
                && Instant::now() < deadline
        };
        loop {
            // The other clients that have tokens for the room may also have that schema. Their reservations must not keep
            // the room here. Without a directory there is no other server, so they keep their places.
            if let RoomChoice::Named(room, _) = choice
                && self.lobby.directory.is_some()
            {
                let release = self.lobby.loops[self.origin]
                    .ask(move |server| server.core_mut().release_unconfirmed_room(room));
                // If the loop is busy, the next try asks again.
                let _ = release.await;
            }
            let answer = match self.lobby.find_room_and_join(&choice, options.as_ref(), &client).await {
                Ok(grant) => Some(EntryAnswer::Redirect(Box::new(grant.token))),
                Err(failure) if may_retry(&failure) => None,
                Err(_) => Some(EntryAnswer::Refused(Reason::WrongSchema, mismatch.detail.clone())),
            };
            if self.deliver(answer).await || !self.back_off().await {
                return;
            }
        }
    }

    async fn log_in(mut self) {
        let lobby = self.lobby;
        let mut attempt = lobby.logins.begin(self.client_id);
        loop {
            // Nothing is awaited between the decision and queueing it for the loop. So any command from a later
            // attempt reaches that loop after this answer.
            let answer = lobby.logins.try_acquire(&mut attempt, self.origin).await;
            if self.deliver(answer).await || !self.back_off().await {
                return lobby.logins.finish(attempt).await;
            }
        }
    }

    fn joining_client(&self, to: &Destination) -> JoiningClient {
        JoiningClient {
            client_id: self.client_id.0,
            user_data: to.user_data.to_vec(),
            login_hash: to.login_hash,
            schema: self.schema,
            is_schema_known: true,
            address: None,
        }
    }

    /// Sends the answer to the loop. Returns whether there was an answer and the loop received it.
    async fn deliver(&self, answer: Option<EntryAnswer>) -> bool {
        let Some(answer) = answer else { return false };
        let id = self.id;
        self.lobby.loops[self.origin]
            .ask(move |server| server.core_mut().answer_entry(id, answer))
            .await
            .is_ok()
    }

    /// Waits until the next try. Returns whether the session is still waiting for an answer.
    async fn back_off(&mut self) -> bool {
        let id = self.id;
        loop {
            sleep(self.backoff).await;
            self.backoff = (2 * self.backoff).min(MAX_BACKOFF);
            let asked = self.lobby.loops[self.origin].ask(move |server| server.core().awaits_answer(id));
            if let Ok(is_waiting) = asked.await {
                return is_waiting;
            }
        }
    }
}
