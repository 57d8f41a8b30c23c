//! The client's numbered inputs. Each message repeats the inputs that the room has not acknowledged, so a
//! lost message delays an input by one tick and not by a round trip.
//!
//! The numbers continue from one room epoch to the next.

use std::collections::VecDeque;

use arrayvec::ArrayVec;
use glam::Vec3;
use roomcast_wire::Malformed;
use roomcast_wire::limits::{INPUTS_PER_MESSAGE, MAX_PREDICTED_BYTES};

use crate::protocol::{Carrier, InputEntry};

/// The authoritative position and state after the room applied the inputs up to `number`.
#[derive(Debug)]
pub(super) struct InputAck {
    pub(super) number: u32,
    pub(super) position: Vec3,
    pub(super) carrier: Option<Carrier>,
    pub(super) state: ArrayVec<u8, MAX_PREDICTED_BYTES>,
}

#[derive(Debug, Default)]
pub(super) struct InputHistory {
    /// The number of the last input sent.
    pub(super) last: u32,
    sent_this_epoch: u32,
    /// The most recent unacked inputs. They all have the message type `id`, and the newest has the number
    /// `last`.
    pub(super) unacked: VecDeque<InputEntry>,
    id: u16,
    pub(super) newest_ack: Option<InputAck>,
    /// A reusable buffer for the encoded inputs.
    pub(super) entries: Vec<u8>,
}

impl InputHistory {
    pub(super) fn begin_epoch(&mut self) {
        *self = Self { last: self.last, ..Self::default() };
    }

    /// Adds the next input, whose message type is `id`. A change of type discards the unacked inputs.
    pub(super) fn push(&mut self, id: u16, entry: InputEntry) {
        if self.id != id {
            self.id = id;
            self.unacked.clear();
        } else if self.unacked.len() == INPUTS_PER_MESSAGE {
            self.unacked.pop_front();
        }
        self.unacked.push_back(entry);
        self.last = self.last.wrapping_add(1);
        self.sent_this_epoch = self.sent_this_epoch.saturating_add(1);
    }

    pub(super) fn handle_ack(
        &mut self,
        number: u32,
        position: Vec3,
        carrier: Option<Carrier>,
        state: &[u8],
    ) -> Result<(), Malformed> {
        let is_valid = if carrier.is_some() { Carrier::can_carry(position) } else { position.is_finite() };
        let state = state.try_into().ok().filter(|_| is_valid).ok_or(Malformed)?;
        let later = self.last.wrapping_sub(number);
        if later < self.sent_this_epoch {
            self.unacked.drain(..self.unacked.len().saturating_sub(later as usize));
            self.newest_ack = Some(InputAck { number, position, carrier, state });
        }
        Ok(())
    }
}
