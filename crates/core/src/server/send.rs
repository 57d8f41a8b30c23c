//! The send path. In each tick, every room commits its world. Each client's datagrams are then assembled from the
//! frames that all clients share, and are encrypted in place in the send buffer.

use std::time::Duration;

use roomcast_wire::limits::{CLOSE_TIMEOUT, MAX_PAYLOAD_BYTES};
use roomcast_wire::{Channel, DatagramSink, Route, SliceWriter, Tick};

use super::{BandwidthMeter, Counters, RoomIndex, ServerCore, Session, SessionSlot, Stage, keep_alive};
use crate::netcode::{KeepAliveTimer, PacketType};
use crate::pool::Lease;
use crate::protocol::{Reason, write_close};
use crate::reliability::BlockPool;
use crate::replication::{ClientView, EMPTY_TICK_BYTES, EntryCache, Replicator, SendPlan, write_empty_tick};

/// The number of redundant copies of the close frame, and of the disconnect packet, in an immediate disconnect.
const CLOSE_COPIES: usize = 4;

/// The state that sending needs in addition to the session.
pub(super) struct Sender<'a> {
    pub(super) now: Duration,
    /// A keep-alive that is due before this time is sent in this tick, because the next tick would be further off.
    pub(super) keep_alive_horizon: Duration,
    pub(super) max_clients: u32,
    pub(super) blocks: &'a mut BlockPool,
    pub(super) counters: &'a mut Counters,
    pub(super) meter: &'a mut BandwidthMeter,
    pub(super) out: &'a mut dyn DatagramSink,
}

/// Builds a [`Sender`] from the fields that it needs, which leaves the others free to borrow.
macro_rules! sender {
    ($core:ident, $out:ident) => {
        $crate::server::send::Sender {
            now: $core.now,
            keep_alive_horizon: $core.now + $core.half_tick,
            max_clients: $core.config.max_players as u32,
            blocks: &mut $core.blocks,
            counters: &mut $core.counters,
            meter: &mut $core.meter,
            out: $out,
        }
    };
}
pub(super) use sender;

impl Counters {
    #[inline]
    pub(super) fn commit(&mut self, out: &mut dyn DatagramSink, route: &Route, len: usize) {
        self.datagrams_sent += 1;
        self.bytes_sent += len as u64;
        out.commit(route, len);
    }
}

impl ServerCore {
    pub(super) fn sender<'a>(&'a mut self, out: &'a mut dyn DatagramSink) -> Sender<'a> {
        sender!(self, out)
    }

    /// Checks one session's timeouts. If the session is in no room, this also sends its packets.
    pub(super) fn poll_timers(&mut self, index: usize, out: &mut dyn DatagramSink) {
        let now = self.now;
        if self.sessions.is_idle(index, now) {
            return;
        }
        let Some(session) = self.sessions.get_mut(index) else { return };
        if now.saturating_sub(session.received_at) >= session.timeout {
            self.disconnect_now(index, Reason::TimedOut, out);
            return;
        }
        match session.stage {
            Stage::Playing { .. } if session.limiters.is_held_back => drop(self.handle_payload(index, None)),
            Stage::Playing { .. } => {}
            Stage::AwaitingHello { deadline, .. } if now >= deadline => {
                self.close_session(index, Reason::TimedOut, "no hello came")
            }
            Stage::Closing { reason, since, .. } if now >= since + CLOSE_TIMEOUT => {
                drop(self.disconnect_now(index, reason, out))
            }
            Stage::Departing { .. } => {
                session.send_messages(&mut sender!(self, out));
                self.poll_departure(index);
            }
            Stage::Entering { .. } => {
                session.send_messages(&mut sender!(self, out));
                self.poll_entry(index);
            }
            Stage::AwaitingHello { .. } | Stage::Closing { .. } => {
                session.send_messages(&mut sender!(self, out))
            }
        }
    }

    /// Ends a connection immediately. It sends redundant close packets, and does not wait for an ack. Returns the
    /// slot, unless the slot is kept for a player who is away.
    pub(super) fn disconnect_now(
        &mut self,
        index: usize,
        reason: Reason,
        out: &mut dyn DatagramSink,
    ) -> Option<Lease<SessionSlot>> {
        let mut session = self.take_session(index, reason)?;
        let sender = &mut sender!(self, out);
        for _ in 0..CLOSE_COPIES {
            session.send_close(sender);
        }
        for _ in 0..CLOSE_COPIES {
            let len = session.cipher.seal(PacketType::Disconnect, &[], sender.out.buffer());
            sender.counters.commit(sender.out, &session.route, len);
        }
        // The close packets have changed the link's state. The next session in this slot must start from a reset
        // link.
        session.slot.link.reset(sender.blocks);
        self.logins.keep_slot(session.client_id, session.slot)
    }

    /// Commits a room's world to its chunks. Returns whether anything has changed.
    pub(super) fn commit_world(&mut self, room: RoomIndex) -> bool {
        self.rooms.get_mut(room).is_some_and(|hosted| hosted.replicator.commit(&mut hosted.runner.room.world))
    }

    /// Sends each player of a room the changes that its client does not have yet.
    pub(super) fn publish(&mut self, room: RoomIndex, has_changed: bool, out: &mut dyn DatagramSink) {
        let Some(hosted) = self.rooms.get_mut(room) else { return };
        let is_room_idle = !(std::mem::take(&mut hosted.has_broadcast) || has_changed);
        self.frames.begin(&hosted.replicator);
        let sender = &mut sender!(self, out);
        let has_collections = self.app.layout.max_collections > 0;
        let mut has_slow_client = false;
        let mut viewers = hosted.runner.room.viewers();
        for (position, &(player, index)) in hosted.connected.iter().enumerate() {
            if !is_room_idle {
                self.sessions.prefetch(position, |position| Some(hosted.connected.get(position)?.1));
            } else if self.sessions.is_idle(index, sender.now) {
                continue;
            }
            let Some((viewer, is_hidden)) = viewers.find(|(viewer, _)| viewer.player == player) else {
                continue;
            };
            let Some(session) = self.sessions.get_mut(index) else { continue };
            session.slot.link.follow(sender.blocks, &hosted.log);
            let SessionSlot { link, view, collections, .. } = &mut *session.slot;
            let has_rescanned = view.update_interest(&hosted.replicator, viewer, is_hidden, &mut self.plan);
            if has_collections {
                let source = (&hosted.runner.room.world, &hosted.replicator);
                collections.sync(
                    source,
                    (view, has_rescanned),
                    &mut self.sync_buffer,
                    |message, max_backlog| {
                        link.ordered_backlog_bytes() <= max_backlog && {
                            self.scratch.clear();
                            message.write(&mut self.scratch);
                            link.send(sender.blocks, Channel::Ordered, 0, &self.scratch).is_ok()
                        }
                    },
                );
            }
            session.send_tick(sender, &hosted.replicator, &mut self.frames, &mut self.plan);
            has_slow_client |= session.slot.link.too_slow_reason().is_some();
            if is_room_idle && let Some(time) = session.idle_until(sender.now, self.half_tick) {
                self.sessions.set_idle_until(index, time);
            }
        }
        drop(viewers);
        self.frames.finish(&hosted.replicator, &mut self.meter.state);
        if has_slow_client {
            self.drop_slow_clients(room);
        }
    }

    fn drop_slow_clients(&mut self, room: RoomIndex) {
        let count = self.rooms.get(room).map_or(0, |hosted| hosted.connected.len());
        for position in (0..count).rev() {
            let Some(hosted) = self.rooms.get(room) else { continue };
            let (_, index) = hosted.connected[position];
            if self.sessions.get(index).is_some_and(|session| session.slot.link.too_slow_reason().is_some()) {
                self.drop_as_too_slow(index);
            }
        }
        self.report_lost_connections();
    }
}

impl Session {
    /// Sends the channels' frames and this tick's snapshot, within the byte budget that the link allows.
    #[inline]
    fn send_tick(
        &mut self,
        sender: &mut Sender<'_>,
        replicator: &Replicator,
        frames: &mut EntryCache,
        plan: &mut SendPlan,
    ) {
        let SessionSlot { link, view, .. } = &mut *self.slot;
        link.handle_time(sender.now, sender.blocks);
        let allowance = link.allowance(sender.now);
        // If the snapshot and the messages both exceed the budget, each gets half of it.
        let state_budget = if link.has_frames() { allowance.div_ceil(2) } else { allowance };
        view.plan(replicator, frames, state_budget, plan);
        let mut budget = allowance - plan.bytes.min(state_budget.min(allowance.saturating_sub(1)));

        self.has_changed_state = false;
        self.is_up_to_date = plan.is_up_to_date();
        let has_messages = link.has_frames() && budget > 0;
        let is_busy = std::mem::take(&mut self.needs_tick)
            || plan.has_frames()
            || has_messages
            || link.has_pending_ack();
        // If there is nothing else to send, an empty snapshot serves as the keep-alive and keeps the client's clock
        // synchronised.
        let keep_alive = self.keep_alive;
        if is_busy || keep_alive.due_at() <= sender.keep_alive_horizon {
            let epoch = self.epoch;
            let fence = link.ordered_end();
            while !plan.is_done() || budget > 0 && self.slot.link.has_frames() {
                self.send_payload(sender, &mut budget, |view, sequence, out| {
                    fence.is_none_or(|fence| plan.write_fence(fence, out))
                        && view.write(replicator, frames, plan, (epoch, sequence), out)
                });
            }
            // A client extrapolates motions and spins only a little beyond its newest tick, so it needs frequent ticks.
            if !is_busy && !replicator.has_extrapolated_fields() {
                self.keep_alive = keep_alive.backed_off(sender.now, self.timeout);
            }
        }
        self.has_backlog = self.slot.link.has_frames();
    }

    /// Returns when a session that has just been served next needs a tick, if it has only its timers to wait for.
    fn idle_until(&self, now: Duration, half_tick: Duration) -> Option<Duration> {
        let link = &self.slot.link;
        let is_idle = self.is_up_to_date
            && !self.limiters.is_held_back
            && link.is_flushed()
            && link.next_due(now).is_none();
        is_idle
            .then(|| self.keep_alive.due_at().saturating_sub(half_tick).min(self.received_at + self.timeout))
    }

    /// Sends the queued messages before the next tick. `tick` is the last tick.
    pub(super) fn send_between_ticks(&mut self, sender: &mut Sender<'_>, tick: Tick) {
        // The other half is left for the next tick's state.
        let mut budget = self.slot.link.allowance(sender.now) / 2;
        let epoch = self.epoch;
        let fence = self.slot.link.ordered_end();
        // The messages wait for the last tick, which an up-to-date client may not have been sent.
        let repeats_tick = self.is_up_to_date;
        let mut lacks_tick = repeats_tick;
        while budget > 0 && self.slot.link.has_frames() {
            self.send_payload(sender, &mut budget, |_, _, out| {
                if repeats_tick && out.remaining() >= EMPTY_TICK_BYTES {
                    write_empty_tick(fence, epoch, tick, out);
                    lacks_tick = false;
                }
                false
            });
        }
        self.needs_tick |= lacks_tick;
        // The client finds its send times from the acks that come with ticks.
        self.slot.link.repeat_ack();
        self.has_backlog = self.slot.link.has_frames();
    }

    /// Sends the packets of a session that is in no room.
    fn send_messages(&mut self, sender: &mut Sender<'_>) {
        self.slot.link.handle_time(sender.now, sender.blocks);
        let mut budget = self.slot.link.allowance(sender.now);
        while budget > 0 && self.slot.link.has_frames() || self.slot.link.has_pending_ack() {
            self.send_payload(sender, &mut budget, |_, _, _| false);
        }
        match self.stage {
            Stage::Closing { since, .. }
                if self.slot.link.is_flushed() || sender.now >= since + CLOSE_TIMEOUT * 2 / 3 =>
            {
                self.send_close(sender);
            }
            _ if self.keep_alive.due_at() <= sender.keep_alive_horizon => self.send_keep_alive(sender),
            _ => {}
        }
    }

    fn send_close(&mut self, sender: &mut Sender<'_>) {
        if let Stage::Closing { reason, detail, .. } = self.stage {
            self.send_payload(sender, &mut 0, |_, _, out| {
                write_close(reason, &detail, out);
                false
            });
        }
    }

    pub(super) fn send_keep_alive(&mut self, sender: &mut Sender<'_>) {
        let index = self.slot.handle().index() as u32;
        let max_clients = keep_alive::max_clients(index, sender.max_clients);
        let len = self.cipher.seal_keep_alive(index, max_clients, sender.out.buffer());
        sender.counters.commit(sender.out, &self.route, len);
        self.keep_alive = KeepAliveTimer::new(sender.now);
    }

    /// Sends one packet. It writes the channels' frames within `budget`, and then calls `rest`, which writes the
    /// remainder and returns whether that needs an ack.
    #[inline]
    fn send_payload(
        &mut self,
        sender: &mut Sender<'_>,
        budget: &mut usize,
        rest: impl FnOnce(&mut ClientView, u64, &mut SliceWriter) -> bool,
    ) {
        if !self.is_confirmed {
            self.send_keep_alive(sender);
        }
        let sequence = self.cipher.next_sequence();
        let start = self.cipher.header_len();
        let buffer = sender.out.buffer();
        let out = &mut SliceWriter::new(&mut buffer[start..start + MAX_PAYLOAD_BYTES]);
        let SessionSlot { link, view, messages, .. } = &mut *self.slot;
        let mut draft = link.begin(sender.now, sequence, out);
        let ack_len = out.len();
        link.write_observed_frames(sender.blocks, &mut draft, out, *budget, &mut |written| {
            sender.meter.add_frame(messages, written)
        });
        *budget = budget.saturating_sub(out.len());
        let needs_ack = rest(view, sequence, out);
        link.finish(sender.blocks, draft, out, needs_ack);
        let body_len = out.len();
        let len = self.cipher.seal_in_place(PacketType::Payload, body_len, buffer);
        sender.meter.add_packet(len, body_len, ack_len);
        sender.counters.commit(sender.out, &self.route, len);
        self.keep_alive = KeepAliveTimer::new(sender.now);
    }
}
