//! Attributes each byte that a loop sends to a kind of entity, a type of message, or a part of the overhead.
//!
//! A message counts when it is first written into a packet. So a message that is dropped or replaced in a queue does
//! not count, and a retransmission counts as overhead.

use std::sync::Arc;

use roomcast_wire::limits::BLOCK_BYTES;
use roomcast_wire::{Channel, Cursor};

use super::message_types::{Account, MessageTypes, RecentCalls};
use crate::reliability::Written;
use crate::replication::StateBytes;
use crate::room::App;
use crate::world::{Kind, Layout};

/// The number of bundles from rooms' logs whose copies are counted at the same time.
const SHARED_BUNDLES: usize = 256;

/// What the meter must remember about one session.
#[derive(Debug, Default)]
pub(crate) struct SessionMessages {
    pub(in crate::server) calls: RecentCalls,
    /// The account of the last fragmented message, on the unordered and on the ordered channel.
    fragmented: [Account; 2],
}

/// A bundle from a room's log, and how many copies of it have been sent and not yet attributed.
#[derive(Debug, Clone, Copy, Default)]
struct SharedBundle {
    len: usize,
    copies: u64,
}

#[derive(Debug)]
pub(in crate::server) struct BandwidthMeter {
    /// The payload packets as a whole, then only their plaintext, and then only their acks.
    datagram_bytes: u64,
    payload_bytes: u64,
    ack_bytes: u64,
    resent_bytes: u64,
    pub(in crate::server) state: StateBytes,
    layout: Arc<Layout>,
    types: MessageTypes,
    by_type: Vec<u64>,
    /// A direct-mapped cache, with [`BLOCK_BYTES`] of `shared_bytes` for each bundle.
    shared: Vec<SharedBundle>,
    shared_bytes: Vec<u8>,
}

impl BandwidthMeter {
    pub(in crate::server) fn new(app: &App) -> Self {
        let types = MessageTypes::new(&app.schema);
        Self {
            datagram_bytes: 0,
            payload_bytes: 0,
            ack_bytes: 0,
            resent_bytes: 0,
            state: StateBytes::new(&app.layout),
            layout: Arc::clone(&app.layout),
            by_type: vec![0; types.names.len()],
            types,
            shared: vec![SharedBundle::default(); SHARED_BUNDLES],
            shared_bytes: vec![0; SHARED_BUNDLES * BLOCK_BYTES],
        }
    }

    /// Counts a payload packet. Each size includes the next.
    #[inline]
    pub(in crate::server) fn add_packet(
        &mut self,
        datagram_bytes: usize,
        payload_bytes: usize,
        ack_bytes: usize,
    ) {
        self.datagram_bytes += datagram_bytes as u64;
        self.payload_bytes += payload_bytes as u64;
        self.ack_bytes += ack_bytes as u64;
    }

    /// Counts the contents of a channel's frame.
    pub(in crate::server) fn add_frame(&mut self, session: &mut SessionMessages, written: Written<'_>) {
        match written {
            Written::Bundle(channel, bytes) => self.add_bundle(channel, bytes, Some(&session.calls), 1),
            Written::SharedBundle { key, bytes } => self.add_shared_bundle(key % SHARED_BUNDLES, bytes),
            Written::Newest(bytes) => {
                self.add(self.types.account(Channel::Newest, bytes, None), bytes.len() as u64)
            }
            Written::Fragment { channel, is_first, bytes } => {
                let account = &mut session.fragmented[usize::from(channel == Channel::Ordered)];
                if is_first {
                    *account = self.types.account(channel, bytes, Some(&session.calls));
                }
                self.add(*account, bytes.len() as u64);
            }
            Written::Resent { bytes } => self.resent_bytes += bytes as u64,
        }
    }

    /// Every client of a room gets the same bundles from its log. Parsing each copy would cost time for each pair of
    /// message and client, so the copies are only counted here, and the bundle is parsed when it leaves the cache.
    fn add_shared_bundle(&mut self, index: usize, bytes: &[u8]) {
        let start = index * BLOCK_BYTES;
        if self.shared_bytes[start..][..self.shared[index].len] != *bytes {
            self.flush_bundle(index);
            self.shared_bytes[start..][..bytes.len()].copy_from_slice(bytes);
            self.shared[index].len = bytes.len();
        }
        self.shared[index].copies += 1;
    }

    fn flush_bundle(&mut self, index: usize) {
        let SharedBundle { len, copies } = self.shared[index];
        if copies > 0 {
            let bytes = std::mem::take(&mut self.shared_bytes);
            self.add_bundle(Channel::Ordered, &bytes[index * BLOCK_BYTES..][..len], None, copies);
            self.shared_bytes = bytes;
            self.shared[index].copies = 0;
        }
    }

    /// Attributes the bundles that are still in the cache. Call it before reading the totals.
    pub(super) fn flush(&mut self) {
        for index in 0..SHARED_BUNDLES {
            self.flush_bundle(index);
        }
    }

    fn add_bundle(&mut self, channel: Channel, bundle: &[u8], calls: Option<&RecentCalls>, copies: u64) {
        let mut bundle = Cursor::new(bundle);
        while let Ok(message) = bundle.prefixed() {
            self.add(self.types.account(channel, message, calls), message.len() as u64 * copies);
        }
    }

    fn add(&mut self, account: Account, bytes: u64) {
        match account {
            Account::Type(index) => self.by_type[index as usize] += bytes,
            Account::Items { kind, field } => self.state.add_items(&self.layout, Kind(kind), field, bytes),
        }
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = (Arc<str>, u64)> {
        self.types.names.iter().cloned().zip(self.by_type.iter().copied())
    }

    pub(super) fn overhead(&self, bytes_sent: u64) -> [(&'static str, u64); 5] {
        let state: u64 = (0..self.layout.kinds()).map(|kind| self.state.of_kind(Kind(kind as u8))).sum();
        let contents = state + self.by_type.iter().sum::<u64>();
        [
            ("connection", bytes_sent - self.datagram_bytes),
            ("encryption", self.datagram_bytes - self.payload_bytes),
            ("acks", self.ack_bytes),
            ("resends", self.resent_bytes),
            ("framing", self.payload_bytes - self.ack_bytes - self.resent_bytes - contents),
        ]
    }
}
