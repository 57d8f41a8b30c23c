//! The framing of a payload. After the header, a payload is a series of frames, each with a type, a length
//! and a body.

use roomcast_wire::limits::{BLOCK_BYTES, MAX_PAYLOAD_BYTES, PACKET_WINDOW};
use roomcast_wire::{Channel, Cursor, Malformed, SliceWriter, varint_len};

pub(super) const UNRELIABLE: u8 = 1;
pub(super) const NEWEST: u8 = 2;
/// The first of a reliable channel's three types, one for each [`Content`].
pub(super) const UNORDERED: u8 = 3;
pub(super) const ORDERED: u8 = 6;
pub(super) const FIRST_RESERVED: u8 = 9;
/// Types from here to 127 belong to the layers above.
pub(crate) const FIRST_FOREIGN_FRAME: u8 = 16;

/// Set in the type of a frame that has no length and runs to the end of the payload.
const TO_END: u8 = 0x80;

/// Flags, ack, ack delay and the longest ack bits.
pub(crate) const MAX_HEADER_BYTES: usize = 4 + PACKET_WINDOW / 8;

// A full block with a key and a version must fit in an otherwise empty packet, or it could never be sent.
const _: () = assert!(MAX_HEADER_BYTES + frame_bytes(5 + 2 + BLOCK_BYTES) <= MAX_PAYLOAD_BYTES);

/// What a segment of a channel holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum SegmentKind {
    /// Unfragmented messages, each with a length prefix.
    #[default]
    Bundle = 0,
    /// A full block of a large message.
    Fragment = 1,
    LastFragment = 2,
}

impl SegmentKind {
    pub(super) const ALL: [Self; 3] = [Self::Bundle, Self::Fragment, Self::LastFragment];
}

/// Returns the size of a frame, including its type and length.
pub(crate) const fn frame_bytes(body_bytes: usize) -> usize {
    1 + varint_len(body_bytes as u32) + body_bytes
}

/// Starts a frame. The caller writes exactly `body_bytes` next.
pub(crate) fn open_frame(out: &mut SliceWriter, kind: u8, body_bytes: usize) {
    debug_assert!(kind < TO_END);
    out.u8(kind);
    out.varint(body_bytes as u32);
}

/// Starts a frame whose body is the rest of the payload. Its header is one byte.
pub fn open_last_frame(out: &mut SliceWriter, kind: u8) {
    out.u8(kind | TO_END);
}

pub(super) fn read<'a>(payload: &mut Cursor<'a>) -> Result<(u8, &'a [u8]), Malformed> {
    let kind = payload.u8()?;
    let body = if kind & TO_END == 0 { payload.prefixed()? } else { payload.rest() };
    Ok((kind & !TO_END, body))
}

/// The contents of a frame that a channel has written.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Written<'a> {
    /// Messages, each with a length prefix.
    Bundle(Channel, &'a [u8]),
    /// A bundle from a room's log. Every link that sends the same part of the log gives the same `key`.
    SharedBundle { key: usize, bytes: &'a [u8] },
    /// One message of the newest-only channel.
    Newest(&'a [u8]),
    /// A part of a large message. A channel first sends the parts in order.
    Fragment { channel: Channel, is_first: bool, bytes: &'a [u8] },
    /// A retransmission of any of these.
    Resent { bytes: usize },
}

/// Writes the channels' frames into a packet, within a byte budget.
pub(super) struct FrameWriter<'a, 'b> {
    pub(super) out: &'a mut SliceWriter<'b>,
    pub(super) sequence: u64,
    /// No frame starts at or after this length. A frame may end after it, so that a small budget cannot block
    /// a large frame for ever.
    pub(super) soft_end: usize,
    pub(super) needs_ack: bool,
    pub(super) resends: u64,
    pub(super) observe: &'a mut dyn FnMut(Written<'_>),
}

impl FrameWriter<'_, '_> {
    /// Starts a frame if it fits, and returns whether it did.
    pub(super) fn open(&mut self, kind: u8, body_bytes: usize) -> bool {
        let fits = self.out.len() < self.soft_end && frame_bytes(body_bytes) <= self.out.remaining();
        if fits {
            open_frame(self.out, kind, body_bytes);
            self.needs_ack = true;
        }
        fits
    }

    pub(super) fn count_resend(&mut self, bytes: usize) {
        self.resends += 1;
        (self.observe)(Written::Resent { bytes });
    }
}
