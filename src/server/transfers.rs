//! Players whom a game sends on. A lone server takes them to the next room itself. One that shares its rooms
//! with other loops holds them until its owner has found out where that room is.
//!
//! Either way a player first acks all that the last room sent it, so a transfer loses no reliable message.

use super::session::Destination;
use super::{Core, Stage};
use crate::connection::{ClientId, ConnectToken};
use crate::limits::HELLO_TIMEOUT;
use crate::pool::SlotHandle;
use crate::room::Reason;
use crate::room::protocol::{Rest, ToClient};

/// A client that waits for [`Core::conclude_transfer`].
#[derive(Debug, Clone)]
pub(crate) struct Transfer {
    pub(crate) seat: SlotHandle,
    pub(crate) client_id: ClientId,
    pub(crate) to: Destination,
}

/// Where a transfer's room has turned out to be.
#[derive(Debug)]
pub(crate) enum Whereabouts {
    Here,
    Elsewhere(Box<ConnectToken>),
    Unreachable(Reason, String),
}

impl Core {
    /// Lets a departing session go on once it has acked everything, and drops one that will not.
    pub(super) fn see_off(&mut self, index: usize) {
        let Some(session) = self.sessions.get_mut(index) else { return };
        let Stage::Departing { to, deadline } = &session.stage else { return };
        if session.seat.link.is_flushed() {
            session.stage = Stage::Entering { to: to.clone(), held_until: None };
        } else if self.now >= *deadline || session.seat.link.behind().is_some() {
            self.drop_as_too_slow(index);
        }
    }

    /// Enters the room if it is here or can be nowhere else, and otherwise lists the transfer.
    pub(super) fn begin_transfer(&mut self, index: usize) {
        let Some(session) = self.sessions.get_mut(index) else { return };
        let Stage::Entering { to, .. } = &session.stage else { return };
        let Some(transfers) = self.transfers.as_mut().filter(|_| self.rooms.find(to.room).is_none()) else {
            return self.enter(index);
        };
        transfers.push(Transfer {
            seat: session.seat.handle(),
            client_id: session.client_id,
            to: to.clone(),
        });
        session.stage = Stage::Entering { to: to.clone(), held_until: Some(self.now + HELLO_TIMEOUT) };
    }

    /// Does nothing if the client has gone meanwhile.
    pub(crate) fn conclude_transfer(&mut self, seat: SlotHandle, whereabouts: Whereabouts) {
        let index = seat.index();
        let Some(session) = self.sessions.get_mut(index).filter(|session| session.seat.handle() == seat)
        else {
            return;
        };
        if !matches!(session.stage, Stage::Entering { held_until: Some(_), .. }) {
            return;
        }
        match whereabouts {
            Whereabouts::Here => self.enter(index),
            Whereabouts::Unreachable(reason, detail) => self.close(index, reason, &detail),
            Whereabouts::Elsewhere(token) => {
                let redirect = ToClient::Redirect { token: Rest(&token.to_bytes()) };
                let sent = session.tell(&mut self.blocks, &mut self.scratch, redirect);
                self.close(index, if sent.is_ok() { Reason::Transferred } else { Reason::TooSlow }, "");
            }
        }
    }
}
