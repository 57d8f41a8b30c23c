//! Acks, round-trip time (RTT) measurement, channels, fragmentation and congestion control, on top of
//! encrypted datagrams.
//!
//! Both ends of a connection use a [`Link`]. A link does not allocate: all data that waits to be sent or
//! delivered is stored in a [`BlockPool`] that many links share. No bytes from a peer can make a link panic,
//! and a link never acks a packet that it did not process. `docs/protocol/reliability.md` describes the wire
//! format.

mod acks;
mod blocks;
mod congestion;
mod frame;
mod link;
mod log;
mod newest;
mod receiver;
mod sender;
mod sent_packets;
mod stats;
#[cfg(test)]
mod tests;

use roomcast_wire::limits::{MAX_MESSAGE_BYTES, MAX_NEWEST_KEYS, SEND_QUOTA_BYTES};
use roomcast_wire::{Channel, Malformed};

pub(crate) use acks::newest_ack;
pub use blocks::BlockPool;
pub use frame::open_last_frame;
pub(crate) use frame::{FIRST_FOREIGN_FRAME, MAX_HEADER_BYTES, Written, open_frame};
pub use link::Link;
pub(crate) use log::Log;
pub use stats::LinkStats;

/// The reason why a message was not queued. No part of the message is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The message is larger than its channel allows.
    #[error("a message of {bytes} bytes is over its channel's limit of {limit_bytes}; split it")]
    #[non_exhaustive]
    TooLarge {
        /// The size of the message, in bytes.
        bytes: usize,
        /// The largest message that the channel allows, in bytes.
        limit_bytes: usize,
    },
    /// The send queue for this peer on this channel is full.
    #[error("the peer's send queue is full; send less, or try again when it has caught up")]
    QueueFull,
    /// All the buffers that the connections share are in use.
    #[error("all message buffers are in use; try again later, or configure more")]
    OutOfBuffers,
    /// [`Channel::Newest`] already has the maximum number of message types.
    #[error("the newest-only channel carries {MAX_NEWEST_KEYS} message types at most; use another channel")]
    TooManyKeys,
}

/// The reason why a packet was not acked. Some of its frames may still have been delivered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReceiveError {
    /// The peer violated the protocol.
    Malformed,
    /// The peer is sending a message larger than [`Quota::reassembly_bytes`], so it can never be delivered.
    TooLarge,
    /// The handler or the pool had no free space (backpressure). The peer will retransmit the reliable data.
    Refused,
}

impl From<Malformed> for ReceiveError {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

/// The reason why a peer is too slow to stay connected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlowPeer {
    /// The part of the room's log that the peer has not acked is larger than its quota.
    Log,
    /// The peer keeps sending packets, but acks none.
    Acks,
}

/// The amount of the pool that one link uses.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BufferUsage {
    pub(crate) own_bytes: usize,
    /// The bytes of the room's log that are not yet acked. Other links may refer to the same bytes.
    pub(crate) log_bytes: usize,
    pub(crate) segments: usize,
}

/// The amount of the pool that one link may use, for each reliable channel.
#[derive(Debug, Clone, Copy)]
pub struct Quota {
    /// The limit for the link's own unacked messages, counted in whole blocks. The same limit applies
    /// separately to the part of a room's log that is not yet acked.
    pub send_bytes: usize,
    /// The largest message that the link accepts. The same limit applies separately to segments that arrive
    /// out of order.
    pub reassembly_bytes: usize,
}

impl Default for Quota {
    fn default() -> Self {
        Self { send_bytes: SEND_QUOTA_BYTES, reassembly_bytes: MAX_MESSAGE_BYTES }
    }
}

/// Receives the acks, messages and frames of incoming packets.
pub trait Handler {
    /// Reports that the peer processed this packet. It is called at most once for a packet, and only for the
    /// last `PACKET_WINDOW` sequences sent.
    fn acked(&mut self, _sequence: u64) {}

    /// Returns `Refused` if the handler would refuse the next message, whatever that message is.
    fn ready(&mut self) -> Result<(), ReceiveError> {
        Ok(())
    }

    /// Receives a message. `key` is 0 except on [`Channel::Newest`].
    ///
    /// # Errors
    /// After `Refused`, the message is offered again later unless it was unreliable.
    fn message(&mut self, channel: Channel, key: u32, bytes: &[u8]) -> Result<(), ReceiveError>;

    /// Receives a frame of a higher layer, which has a type from 16 to 127. Ignore unknown types.
    fn frame(&mut self, _kind: u8, _body: &[u8]) -> Result<(), ReceiveError> {
        Ok(())
    }
}
