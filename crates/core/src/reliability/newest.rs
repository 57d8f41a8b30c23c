//! The newest-only channel: the latest value of each key is retransmitted until it is acked.
//!
//! A key's version increases when a value is first sent, not when it is queued. So however fast values are
//! queued, the 16-bit version cannot advance by half of its range while a packet is in flight.

use arrayvec::ArrayVec;
use roomcast_wire::limits::MAX_NEWEST_KEYS;
use roomcast_wire::{Channel, Cursor, varint_len};

use super::blocks::{BlockPool, Segment, SegmentList, SegmentState};
use super::frame::{FrameWriter, SegmentKind, Written};
use super::sent_packets::SentPacketTracker;
use super::{Handler, ReceiveError, SendError, frame};

/// Holds one segment and one block for each key that has been used.
#[derive(Debug, Default)]
pub(super) struct NewestSender {
    values: SegmentList,
    sendable_values: u8,
    unacked_values: u8,
    first_version: u16,
}

fn is_sendable(state: SegmentState) -> bool {
    matches!(state, SegmentState::Unsent | SegmentState::Lost)
}

impl NewestSender {
    pub(super) fn start_at(&mut self, version: u16) {
        self.first_version = version;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unacked_values == 0
    }

    pub(super) fn blocks(&self) -> usize {
        self.values.len as usize
    }

    pub(super) fn has_frames(&self) -> bool {
        self.sendable_values > 0
    }

    pub(super) fn set(&mut self, pool: &mut BlockPool, key: u32, value: &[u8]) -> Result<(), SendError> {
        let known = self.values.iter(pool).find(|&segment| pool[segment].key == key);
        let segment = match known {
            Some(segment) => segment,
            None if self.values.len as usize == MAX_NEWEST_KEYS => return Err(SendError::TooManyKeys),
            None => {
                pool.ensure_capacity(1)?;
                let block = pool.new_block(SegmentKind::Bundle, &[]);
                let segment = pool.new_segment(block, 0);
                pool[segment] =
                    Segment { key, number: self.first_version, state: SegmentState::Acked, ..pool[segment] };
                self.values.push(pool, segment);
                segment
            }
        };
        let Segment { block, state, .. } = pool[segment];
        self.sendable_values += u8::from(!is_sendable(state));
        self.unacked_values += u8::from(state == SegmentState::Acked);
        pool[block].len = 0;
        pool.extend(block, |out| out.put(value));
        pool[segment].end = value.len() as u16;
        pool[segment].state = SegmentState::Unsent;
        Ok(())
    }

    pub(super) fn write(&mut self, pool: &mut BlockPool, writer: &mut FrameWriter) {
        // The list rotates as it is written (round robin), so that a busy key cannot starve the other keys
        // when the budget is small.
        while self.has_frames()
            && let Some(segment) = self.values.first
        {
            let Segment { key, number, state, .. } = pool[segment];
            if is_sendable(state) {
                if !writer.open(frame::NEWEST, varint_len(key) + 2 + pool[segment].len()) {
                    return;
                }
                let version = number.wrapping_add((state == SegmentState::Unsent).into());
                writer.out.varint(key);
                writer.out.u16(version);
                writer.out.put(pool.bytes(segment));
                if state == SegmentState::Lost {
                    writer.count_resend(pool[segment].len());
                } else {
                    (writer.observe)(Written::Newest(pool.bytes(segment)));
                }
                pool[segment].number = version;
                pool[segment].state = SegmentState::Sent(writer.sequence);
                self.sendable_values -= 1;
            }
            self.values.pop(pool);
            self.values.push(pool, segment);
        }
    }

    pub(super) fn update_states(&mut self, pool: &mut BlockPool, sent_packets: &SentPacketTracker) {
        if self.is_empty() {
            return;
        }
        self.sendable_values = 0;
        self.unacked_values = 0;
        self.values.for_each(pool, |pool, segment| {
            let state = sent_packets.resolve_state(pool[segment].state);
            pool[segment].state = state;
            self.sendable_values += u8::from(is_sendable(state));
            self.unacked_values += u8::from(state != SegmentState::Acked);
        });
    }

    pub(super) fn clear(&mut self, pool: &mut BlockPool) {
        self.values.clear(pool);
    }
}

/// The version last delivered for each key.
#[derive(Debug, Default)]
pub(super) struct NewestReceiver(ArrayVec<(u32, u16), MAX_NEWEST_KEYS>);

impl NewestReceiver {
    pub(super) fn receive(&mut self, body: &[u8], handler: &mut impl Handler) -> Result<(), ReceiveError> {
        let mut body = Cursor::new(body);
        let key = body.varint()?;
        let version = body.u16()?;
        let index = match self.0.iter().position(|&(known, _)| known == key) {
            Some(index) => index,
            None => {
                self.0.try_push((key, version.wrapping_sub(1))).map_err(|_| ReceiveError::Malformed)?;
                self.0.len() - 1
            }
        };
        let delivered = &mut self.0[index].1;
        if version.wrapping_sub(*delivered).cast_signed() > 0 {
            handler.message(Channel::Newest, key, body.rest())?;
            *delivered = version;
        }
        Ok(())
    }
}
