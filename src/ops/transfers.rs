//! Takes players whom a game has sent on to their next room, on whichever loop or server it is.

use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::failure::Failure;
use super::lobby::{Applicant, Lobby, Place};
use crate::Server;
use crate::server::transfers::{Transfer, Whereabouts};

/// A transfer, and the loop that holds its client meanwhile. A session has one at a time, which bounds the queue.
pub(super) type Departure = (usize, Transfer);

/// Has a loop hand over its transfers after each tick.
pub(super) fn collect(index: usize, server: &mut Server, departures: UnboundedSender<Departure>) {
    server.core.transfers = Some(Vec::new());
    let mut earlier = server.on_tick.take();
    server.on_tick = Some(Box::new(move |core, took| {
        for transfer in core.transfers.iter_mut().flat_map(|transfers| transfers.drain(..)) {
            // With nobody listening, the server is stopping.
            let _ = departures.send((index, transfer));
        }
        earlier.iter_mut().for_each(|on_tick| on_tick(core, took));
    }));
}

pub(super) async fn conduct(lobby: Arc<Lobby>, mut departures: UnboundedReceiver<Departure>) {
    while let Some((origin, transfer)) = departures.recv().await {
        tokio::spawn(conduct_one(lobby.clone(), origin, transfer));
    }
}

async fn conduct_one(lobby: Arc<Lobby>, origin: usize, Transfer { seat, client_id, to }: Transfer) {
    let who = Applicant { client_id: client_id.0, user_data: to.user_data.to_vec() };
    let unreachable = |failure: &Failure| Whereabouts::Unreachable(failure.reason(), failure.to_string());
    // The place is held to the end: until the client has entered, a room that is to be here is not open.
    let place = lobby.locate(to.room).await;
    let whereabouts = match &place {
        Ok(Place::Loop(index, _)) if *index == origin => Whereabouts::Here,
        Ok(place) => match lobby.admit(place, to.room, &who).await {
            Ok(token) => Whereabouts::Elsewhere(Box::new(token)),
            Err(failure) => unreachable(&failure),
        },
        Err(failure) => unreachable(failure),
    };
    // A loop that cannot be told ends the connection by itself, in time.
    let _ = lobby.loops[origin].ask(move |server| server.core.conclude_transfer(seat, whereabouts)).await;
}
