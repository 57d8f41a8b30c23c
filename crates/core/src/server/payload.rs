//! Reads a decrypted payload: applies the message rate limit, checks the client's hello, and passes each later
//! message to the client's room.

use std::time::Duration;

use roomcast_wire::limits::CLIENT_MESSAGE_RATE;
use roomcast_wire::{Channel, PlayerId};

use super::hello::{HelloOutcome, check_hello};
use super::profile::SessionMessages;
use super::session::ReceiveLimiters;
use super::{ServerCore, SessionSlot, Stage};
use crate::netcode::Rejection;
use crate::protocol::{Reason, SchemaId};
use crate::reliability::{Handler, ReceiveError};
use crate::replication::ClientView;
use crate::room::{App, Panicked, RoomEvent, Runner};

impl ServerCore {
    /// Reads a payload. If `payload` is `None`, it retries the messages that the rate limiter held back.
    #[inline]
    pub(super) fn handle_payload(
        &mut self,
        index: usize,
        payload: Option<(u64, &[u8])>,
    ) -> Result<(), Rejection> {
        let session = self.sessions.get_mut(index).ok_or(Rejection::UnknownAddress)?;
        let (room, recipient) = match session.stage {
            Stage::Playing { room, player } => (
                Some(room),
                self.rooms
                    .get_mut(room)
                    .map_or(Recipient::Nobody, |hosted| Recipient::Room(&mut hosted.runner, player)),
            ),
            Stage::AwaitingHello { .. } => (None, Recipient::HelloCheck(&self.app, session.schema)),
            Stage::Departing { .. } | Stage::Entering { .. } | Stage::Closing { .. } => {
                (None, Recipient::Nobody)
            }
        };
        let SessionSlot { link, view, messages, .. } = &mut *session.slot;
        session.limiters.is_held_back = false;
        let epoch = session.epoch;
        let limiters = &mut session.limiters;
        let mut reader =
            PayloadReader { now: self.now, epoch, view, messages, limiters, recipient, outcome: None };
        let result = match payload {
            Some((sequence, payload)) => {
                link.receive(self.now, &mut self.blocks, sequence, payload, &mut reader)
            }
            None => link.redeliver(&mut self.blocks, &mut reader),
        };
        match (reader.outcome, room) {
            (Some(PayloadOutcome::Hello(outcome)), _) => self.finish_hello(index, outcome),
            (Some(PayloadOutcome::Panicked(panicked)), Some(room)) => self.fail_room(room, &panicked),
            (_, Some(room)) => self.finish_packet(room, index),
            (_, None) => {}
        }
        if matches!(result, Err(ReceiveError::Malformed | ReceiveError::TooLarge)) {
            self.mark_connection_lost(index, Reason::ProtocolError);
            self.close_session(index, Reason::ProtocolError, "a packet was malformed");
        }
        self.report_lost_connections();
        result.map_err(|error| {
            if error == ReceiveError::Refused { Rejection::OverLimit } else { Rejection::Malformed }
        })
    }
}

/// The recipient of a client's messages.
enum Recipient<'a> {
    /// The client is not accepted yet. This holds the arguments of [`check_hello`].
    HelloCheck(&'a App, Option<SchemaId>),
    Room(&'a mut Runner, PlayerId),
    Nobody,
}

/// A result of reading a packet that is handled afterwards, because it needs access to the whole server.
enum PayloadOutcome {
    Hello(HelloOutcome),
    Panicked(Panicked),
}

struct PayloadReader<'a> {
    now: Duration,
    epoch: u8,
    view: &'a mut ClientView,
    messages: &'a mut SessionMessages,
    limiters: &'a mut ReceiveLimiters,
    recipient: Recipient<'a>,
    outcome: Option<PayloadOutcome>,
}

impl Handler for PayloadReader<'_> {
    #[inline]
    fn acked(&mut self, sequence: u64) {
        self.view.acked(sequence);
    }

    fn ready(&mut self) -> Result<(), ReceiveError> {
        let mut trial = self.limiters.messages;
        let is_ready = trial.allows(self.now, CLIENT_MESSAGE_RATE, 1);
        self.limiters.is_held_back |= !is_ready;
        if is_ready { Ok(()) } else { Err(ReceiveError::Refused) }
    }

    #[inline]
    fn message(&mut self, _: Channel, _: u32, message: &[u8]) -> Result<(), ReceiveError> {
        if !self.limiters.messages.allows(self.now, CLIENT_MESSAGE_RATE, 1) {
            self.limiters.is_held_back = true;
            return Err(ReceiveError::Refused);
        }
        let (&epoch, bytes) = message.split_first().ok_or(ReceiveError::Malformed)?;
        self.outcome = match &mut self.recipient {
            _ if self.outcome.is_some() => return Ok(()),
            Recipient::Room(runner, player) if epoch == self.epoch => {
                self.messages.calls.note(bytes);
                runner
                    .apply(RoomEvent::Message { player: *player, bytes })
                    .err()
                    .map(PayloadOutcome::Panicked)
            }
            Recipient::HelloCheck(app, described_to) => {
                check_hello(app, *described_to, bytes)?.map(PayloadOutcome::Hello)
            }
            Recipient::Room(..) | Recipient::Nobody => None,
        };
        Ok(())
    }
}
