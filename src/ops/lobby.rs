//! Admission: finds the loop that has a room, or chooses one for it, and has that loop hold a seat.
//!
//! Rooms are opened one at a time, so joins that race for a new room all end in the same one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;

use super::failure::Failure;
use super::figures::RoomFigures;
use super::loops::Loops;
use super::{Options, random_id};
use crate::server::rooms::JoinError;
use crate::{ClientId, ConnectToken, RoomName, Schema, TokenRequest};

/// Who wants a seat.
#[derive(Debug, Clone)]
pub(super) struct Applicant {
    pub(super) client_id: ClientId,
    pub(super) user_data: Vec<u8>,
}

pub(super) struct Ticket {
    pub(super) room: RoomName,
    pub(super) token: ConnectToken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum IfClosed {
    Open,
    Decline,
}

pub(super) struct Lobby {
    pub(super) loops: Loops,
    pub(super) schema: Schema,
    token_lifetime: Duration,
    connection_timeout: Duration,
    is_closed: AtomicBool,
    /// Held while a room is being opened.
    opening: Mutex<()>,
    /// Held while a room is being made for those who name none.
    matching: Mutex<()>,
}

impl Lobby {
    pub(super) fn new(loops: Loops, schema: Schema, options: &Options) -> Self {
        Self {
            loops,
            schema,
            token_lifetime: options.config.max_token_lifetime,
            connection_timeout: options.connection_timeout,
            is_closed: false.into(),
            opening: Mutex::new(()),
            matching: Mutex::new(()),
        }
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    pub(super) fn check_open(&self) -> Result<(), Failure> {
        if self.is_closed.load(Ordering::Relaxed) { Err(JoinError::Draining.into()) } else { Ok(()) }
    }

    pub(super) async fn rooms(&self) -> Result<Vec<RoomFigures>, Failure> {
        Ok(self.loops.ask_all(|server| RoomFigures::of(&server.core)).await?.concat())
    }

    pub(super) async fn join(&self, room: Option<RoomName>, who: &Applicant) -> Result<Ticket, Failure> {
        self.check_open()?;
        match room {
            Some(room) => self.join_here(room, who).await,
            None => self.join_any(who).await,
        }
    }

    async fn join_any(&self, who: &Applicant) -> Result<Ticket, Failure> {
        let _matching = self.matching.lock().await;
        let mut rooms = self.rooms().await?;
        rooms.retain(|room| room.max_players.is_none_or(|max| room.players < max));
        rooms.sort_by_key(|room| std::cmp::Reverse(room.players));
        for room in rooms.iter().filter_map(|room| room.name.parse().ok()) {
            match self.join_here(room, who).await {
                Err(failure) if failure.code == Failure::ROOM_FULL => {}
                outcome => return outcome,
            }
        }
        let room = format!("room-{:016x}", random_id()).parse().expect("it is short and plain");
        self.join_here(room, who).await
    }

    async fn join_here(&self, room: RoomName, who: &Applicant) -> Result<Ticket, Failure> {
        if let Some(ticket) = self.join_if_open(room, who).await? {
            return Ok(ticket);
        }
        let _opening = self.opening.lock().await;
        let loads = self.loops.ask_all(move |server| {
            let (sessions, rooms) = (&server.core.sessions, &server.core.rooms);
            (rooms.find(room).is_none(), sessions.iter().count() + rooms.iter().count())
        });
        let loads = loads.await?;
        let index = (0..loads.len()).min_by_key(|&index| loads[index]).unwrap_or(0);
        self.seat(index, room, who, IfClosed::Open).await?.ok_or(JoinError::RoomFailed.into())
    }

    async fn join_if_open(&self, room: RoomName, who: &Applicant) -> Result<Option<Ticket>, Failure> {
        let index = if self.loops.len() == 1 {
            Some(0)
        } else {
            let has_it = self.loops.ask_all(move |server| server.core.rooms.find(room).is_some());
            has_it.await?.into_iter().position(|has_it| has_it)
        };
        let Some(index) = index else { return Ok(None) };
        self.seat(index, room, who, IfClosed::Decline).await
    }

    /// Takes a seat on this thread, and has the loop confirm it for the room.
    async fn seat(
        &self,
        index: usize,
        room: RoomName,
        who: &Applicant,
        if_closed: IfClosed,
    ) -> Result<Option<Ticket>, Failure> {
        let (handle, client_id) = (&self.loops[index].handle, who.client_id);
        let seat = handle.seats.acquire();
        let seat_bits = seat.as_ref().map_or(0, |seat| seat.handle().to_bits().get());
        let request = TokenRequest::new(client_id, handle.public_addresses().iter().copied())
            .room(room)
            .seat(seat_bits)
            .user_data(who.user_data.as_slice())
            .lifetime(self.token_lifetime)
            .timeout(self.connection_timeout);
        let token = handle.issuer().issue(&request).map_err(Failure::bad_request)?;

        let (held_for, max_players) = (self.token_lifetime, handle.seats.capacity());
        let is_seated = self.loops[index].ask(move |server| {
            let (deadline, core) = (server.elapsed() + held_for, &mut server.core);
            match seat {
                _ if if_closed == IfClosed::Decline && core.rooms.find(room).is_none() => return Ok(false),
                Some(seat) => core.reserve(seat, client_id, room, deadline)?,
                // Its new connection inherits the seat of the one that it replaces.
                None if core.sessions.of_client(client_id).is_some() => {
                    core.make_way(client_id, room, deadline)?;
                }
                None => return Err(server_full(max_players)),
            }
            Ok(true)
        });
        Ok(is_seated.await??.then_some(Ticket { room, token }))
    }
}

fn server_full(max_players: usize) -> Failure {
    let message =
        format!("the server is full with {max_players} players; try again later, or raise max_players");
    Failure::unavailable(Failure::SERVER_FULL, message)
}
