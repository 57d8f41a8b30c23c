//! The sans-IO client, which has no socket and reads no clock.
//!
//! This file handles the life cycle of the connection. `actions` has the methods that send to the room,
//! `queries` has the methods that read the room's state, and `drawing` has the methods that read interpolated
//! values.

mod actions;
mod clock;
mod collections;
mod drawing;
mod event;
mod input_history;
mod interpolation;
mod item;
mod packet_handler;
mod parenting;
mod predicted_spawns;
mod prediction;
mod queries;
mod room_view;
mod send_clock;
mod timeline;
mod translation;
mod transport;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{MAX_DATAGRAM_BYTES, MAX_MESSAGE_BYTES, SEND_QUOTA_BYTES};

use self::packet_handler::{PacketHandler, PacketOutcome};
use self::room_view::RoomView;
use self::transport::Transport;
use crate::netcode::{
    ConnectFailure, ConnectToken, Connector, Established, PacketType, SecureRng, canonical,
};
use crate::protocol::{
    Disconnect, InitialCounters, PendingCalls, Reason, SchemaVersions, ToServer, Trailing, VERSION,
};
use crate::reliability::{BlockPool, LinkStats, ReceiveError};
use crate::world::{Layout, Schema};

pub use clock::RoomTime;
pub use event::{Event, Fields, Mail, Question, RosterEntry};
pub use interpolation::{Blend, Interpolation};
pub use item::Item;
pub use prediction::{Predicted, Predictor};

/// The size of the block pool: enough for both reliable channels at their quotas, in both directions. Only
/// the part that has been used is resident in memory.
const BUFFER_BYTES: usize = 2 * SEND_QUOTA_BYTES + 5 * MAX_MESSAGE_BYTES;

/// The number of disconnect packets that the client sends when it ends a connection.
const DISCONNECT_PACKETS: u8 = 4;

/// How long the client waits for a close frame after a disconnect packet. The server sends the close frame
/// first, but the network may reorder them.
const REASON_DELAY: Duration = Duration::from_millis(250);

enum Phase {
    Connecting(Box<Connector>),
    Connected(Box<Transport>),
    Ended,
}

/// One player's connection, and that player's view of the room. It has no socket: `roomcast::UdpClient` adds
/// one.
///
/// To drive a client yourself, do these steps in each frame:
///
/// 1. Pass every received datagram to [`handle_datagram`](Self::handle_datagram).
/// 2. Call [`poll_event`](Self::poll_event) until it returns `None`.
/// 3. Send your moves, messages and calls.
/// 4. Call [`poll_transmit`](Self::poll_transmit) and send each datagram, until it returns `None`.
///
/// `now` is the time on any monotonic clock that does not jump.
pub struct Client {
    schema: Schema,
    now: Duration,
    phase: Phase,
    /// A connection that has ended, and the number of disconnect packets that it must still send.
    closing: Option<(Box<Transport>, u8)>,
    ending: Option<Disconnect>,
    is_ending_reported: bool,
    /// The room epoch in which the game called [`leave`](Self::leave).
    leaving_epoch: Option<u32>,
    room_view: RoomView,
    calls: PendingCalls,
    blocks: BlockPool,
    random: SecureRng,
    scratch: Vec<u8>,
    /// See [`take_sent_move`](Self::take_sent_move).
    sent_move: Option<Vec3>,
    pub(crate) initial_counters: InitialCounters,
}

impl Client {
    /// Creates a client that starts to connect. `seed` must come from the operating system's secure random
    /// source.
    pub fn new(schema: Schema, token: ConnectToken, now: Duration, seed: [u8; 32]) -> Self {
        let mut random = SecureRng::new(seed);
        Self {
            now,
            phase: Phase::Connecting(Box::new(Connector::new(token, now, random.bytes()))),
            closing: None,
            ending: None,
            is_ending_reported: false,
            leaving_epoch: None,
            room_view: RoomView::new(Arc::new(Layout::new(&schema))),
            calls: PendingCalls::default(),
            blocks: BlockPool::new(BUFFER_BYTES, 0),
            random,
            scratch: Vec::new(),
            sent_move: None,
            initial_counters: InitialCounters::default(),
            schema,
        }
    }

    /// Processes a received datagram, and may overwrite its contents. A datagram that is not from the server
    /// is ignored.
    pub fn handle_datagram(&mut self, now: Duration, from: SocketAddr, datagram: &mut [u8]) {
        self.now = now;
        match &mut self.phase {
            Phase::Connecting(connector) => {
                if let Ok(Some(established)) = connector.handle(now, from, datagram) {
                    self.establish(established);
                }
            }
            Phase::Connected(transport) if canonical(from) == canonical(transport.server) => {
                let Ok(packet) = transport.cipher.open(datagram) else { return };
                transport.last_received_at = now;
                transport.rebinder.handle(now, &packet);
                match packet.kind {
                    PacketType::Payload => self.handle_payload(Some((packet.sequence, packet.body))),
                    PacketType::Disconnect => {
                        transport.closes_at = transport.closes_at.or(Some(now + REASON_DELAY))
                    }
                    _ => {}
                }
            }
            Phase::Connected(_) | Phase::Ended => {}
        }
    }

    /// Reports that the system has no route to `server`, so that the client tries the token's next address
    /// without waiting.
    #[doc(hidden)]
    pub fn handle_unreachable(&mut self, server: SocketAddr) {
        if let Phase::Connecting(connector) = &mut self.phase {
            connector.handle_unreachable(self.now, server);
        }
    }

    /// Makes the client ack state without decoding it, and ignore the other players. A load test can then run
    /// thousands of clients on one machine.
    #[doc(hidden)]
    pub fn skip_state(&mut self) {
        self.room_view.skips_state = true;
    }

    /// Runs the timers. If a datagram is due, writes it to `buffer` and returns its destination and its
    /// length.
    pub fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Option<(SocketAddr, usize)> {
        self.now = now;
        self.release_answers();
        self.calls.expire(now);
        let (sent, ending) = match &mut self.phase {
            Phase::Connecting(connector) => {
                (connector.poll_transmit(now, buffer), connector.failure().map(Disconnect::from))
            }
            Phase::Connected(transport) => match transport.expiry_reason(now) {
                Some(reason) => (None, Some(reason.into())),
                None => (
                    transport.poll_transmit(now, &mut self.blocks, buffer).map(|len| (transport.server, len)),
                    None,
                ),
            },
            Phase::Ended => (None, None),
        };
        if let Some(ending) = ending {
            // Sends no disconnect packets. After a timeout the server would treat them as leaving the room,
            // and the player may want to resume.
            self.end(ending, 0);
        }
        sent.or_else(|| self.poll_disconnect_packet(buffer))
    }

    /// Returns the time at which to call [`poll_transmit`](Self::poll_transmit) next. A received datagram or
    /// an action such as [`send`](Self::send) can make that time earlier.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let phase = match &self.phase {
            Phase::Connecting(connector) => connector.poll_timeout().or(Some(self.now)),
            Phase::Connected(transport) => Some(transport.next_due(self.now)),
            Phase::Ended => None,
        };
        [phase, self.closing.as_ref().map(|_| self.now), self.calls.next_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Returns the next event. The client's view of the room is consistent only after this has returned
    /// `None`.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        match self.room_view.poll_move() {
            Some((player, position)) => Some(Event::Moved { player, position }),
            None => self.poll_other_event(),
        }
    }

    fn poll_other_event(&mut self) -> Option<Event> {
        if self.room_view.spawns.next_event.is_some() {
            return self.room_view.spawns.next_event.take();
        }
        let mut event = self.room_view.poll(self.ending.is_some());
        if std::mem::take(&mut self.room_view.collections.is_corrupt) {
            self.end(Reason::ProtocolError.into(), DISCONNECT_PACKETS);
            // The messages that were waiting for state must come before the last event.
            event = event.or_else(|| self.room_view.poll(true));
        }
        if let Some(Event::Appeared { entity, .. }) = event
            && let Some(key) = self.merge_predicted_spawn(entity)
        {
            self.room_view.spawns.next_event = event;
            return Some(Event::SpawnMerged { key, entity });
        }
        event.or_else(|| self.poll_last_events())
    }

    /// Returns why the connection ended, if it has ended. Earlier events may still be waiting for
    /// [`poll_event`](Self::poll_event).
    pub fn ending(&self) -> Option<&Disconnect> {
        self.ending.as_ref()
    }

    /// Returns the round-trip time (RTT), loss and throughput of the connection, or `None` if the client is
    /// not connected.
    pub fn stats(&self) -> Option<LinkStats> {
        let Phase::Connected(transport) = &self.phase else { return None };
        Some(transport.link.stats(self.now))
    }

    /// Ends the connection immediately. Messages that have not yet reached the server may be lost. To wait
    /// for the ordered messages, use [`leave`](Self::leave).
    pub fn disconnect(&mut self) {
        self.end(Reason::Left.into(), DISCONNECT_PACKETS);
    }

    /// Ends the calls whose answers were waiting for state that has arrived. This runs after the game has
    /// polled all its events. It also runs before sending, for a caller that polls no events.
    fn release_answers(&mut self) {
        self.calls.release(|tick| self.room_view.has_reached(tick));
    }

    fn poll_last_events(&mut self) -> Option<Event> {
        let Some(ending) = &self.ending else {
            // The queues have space again for the messages that were refused.
            if self.room_view.can_take_refused() {
                self.room_view.has_refused = false;
                self.handle_payload(None);
                return self.poll_event();
            }
            self.release_answers();
            return self.room_view.spawns.take_withdrawn().map(|key| Event::SpawnWithdrawn { key });
        };
        match self.room_view.exit_room() {
            Some(player) => Some(Event::Left { player }),
            None if self.is_ending_reported => None,
            None => {
                self.is_ending_reported = true;
                Some(Event::Disconnected(ending.clone()))
            }
        }
    }

    fn establish(&mut self, established: Established) {
        let mut transport = Box::new(Transport::new(established, self.now));
        transport.cipher.skip_to(self.initial_counters.sequence);
        transport.link.start_counters_at(self.initial_counters.segment);
        self.phase = Phase::Connected(transport);
        self.set_translation(None);
        let versions = SchemaVersions {
            version: self.schema.version(),
            oldest_version: self.schema.oldest_version(),
            description_hash: self.schema.description_hash(),
        };
        let hello = ToServer::Hello {
            version: VERSION,
            fingerprint: self.schema.fingerprint(),
            schema: self.schema.name(),
            versions: Trailing(Some(versions)),
        };
        self.send_control(0, hello);
    }

    /// Reads a payload with its sequence number. If `payload` is `None`, only redelivers the messages that
    /// were refused.
    #[inline]
    fn handle_payload(&mut self, payload: Option<(u64, &[u8])>) {
        let Phase::Connected(transport) = &mut self.phase else { return };
        let Transport { link, epoch, .. } = &mut **transport;
        let mut handler = PacketHandler {
            now: self.now,
            room_view: &mut self.room_view,
            calls: &mut self.calls,
            epoch,
            fence: None,
            is_closing: false,
            outcome: PacketOutcome::default(),
        };
        let result = match payload {
            Some((sequence, payload)) => {
                link.receive(self.now, &mut self.blocks, sequence, payload, &mut handler)
            }
            None => link.redeliver(&mut self.blocks, &mut handler),
        };
        let PacketOutcome { tick, ends_tick, redirect, close, schema, unreadable_calls } = handler.outcome;
        self.room_view.state.pass_fences(link.ordered_next());
        if let (Some(tick), Some((_, payload))) = (tick, payload) {
            transport.on_tick(self.now, payload, tick, ends_tick);
        }
        if let Some((version, description)) = schema {
            self.judge_schema(version, &description);
        }
        for (epoch, number, refusal) in unreadable_calls {
            self.refuse_unreadable_call(epoch, number, refusal);
        }
        if self.leaving_epoch.is_some_and(|epoch| epoch != self.room_view.epoch || redirect.is_some()) {
            // A transfer happened while the leave message was in flight, and the next room will never receive
            // that message.
            self.disconnect();
        } else if let Some(token) = redirect {
            self.close_transport(DISCONNECT_PACKETS);
            // The next server counts its room epochs from 1 again.
            self.room_view.begin_epoch((self.room_view.epoch | 0xff).wrapping_add(1));
            self.phase = Phase::Connecting(Box::new(Connector::new(*token, self.now, self.random.bytes())));
        } else if let Some(close) = close {
            self.end(close, DISCONNECT_PACKETS);
        } else if matches!(result, Err(ReceiveError::Malformed | ReceiveError::TooLarge)) {
            self.end(Reason::ProtocolError.into(), DISCONNECT_PACKETS);
        }
    }

    /// Ends the connection. If it has already ended, the first reason is kept.
    fn end(&mut self, ending: Disconnect, disconnect_packets: u8) {
        self.close_transport(disconnect_packets);
        self.ending.get_or_insert(ending);
        self.room_view.end_timeline();
    }

    fn close_transport(&mut self, disconnect_packets: u8) {
        if let Phase::Connected(mut transport) = std::mem::replace(&mut self.phase, Phase::Ended) {
            let Transport { link, epoch, .. } = &mut *transport;
            if std::mem::take(&mut self.room_view.has_refused) {
                let mut handler = PacketHandler {
                    now: self.now,
                    room_view: &mut self.room_view,
                    calls: &mut self.calls,
                    epoch,
                    fence: None,
                    is_closing: true,
                    outcome: PacketOutcome::default(),
                };
                // An error does not matter here, because the connection has ended.
                let _ = link.redeliver(&mut self.blocks, &mut handler);
            }
            link.reset(&mut self.blocks);
            self.closing = (disconnect_packets > 0).then_some((transport, disconnect_packets));
        }
        self.calls.cancel(None);
    }

    fn poll_disconnect_packet(&mut self, buffer: &mut [u8]) -> Option<(SocketAddr, usize)> {
        let (transport, remaining) = self.closing.as_mut()?;
        let sent = (transport.server, transport.cipher.seal(PacketType::Disconnect, &[], buffer));
        *remaining -= 1;
        if *remaining == 0 {
            self.closing = None;
        }
        Some(sent)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Client");
        fields
            .field("room", &self.room())
            .field("player", &self.player())
            .field("ending", &self.ending)
            .finish_non_exhaustive()
    }
}

impl From<ConnectFailure> for Disconnect {
    fn from(failure: ConnectFailure) -> Self {
        match failure {
            ConnectFailure::Denied => Reason::Full.into(),
            ConnectFailure::TokenExpired => Reason::TokenExpired.into(),
            ConnectFailure::RequestTimedOut | ConnectFailure::ResponseTimedOut => {
                Self { reason: Reason::NoAnswer, detail: failure.to_string() }
            }
        }
    }
}
