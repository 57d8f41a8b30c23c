//! One end of a connection. It combines the channels, the acks and congestion control.
//!
//! To send a packet, call [`Link::begin`] and [`Link::write_frames`], write any frames of your own, and call
//! [`Link::finish`]. Repeat this while [`Link::allowance`] is above zero and there is data to send. A packet
//! with only an ack needs no allowance.

use std::time::Duration;

use roomcast_wire::limits::{
    BLOCK_BYTES, MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES, MAX_SEND_RATE, MAX_UNACKED_ACTIVITY,
    MAX_UNFRAGMENTED_BYTES, UNRELIABLE_QUEUE_BLOCKS,
};
use roomcast_wire::{Channel, Cursor, SliceWriter};

use super::acks::{Ack, AckWriter};
use super::blocks::{BlockPool, check_size};
use super::congestion::CongestionController;
use super::frame::{FrameWriter, SegmentKind, Written};
use super::newest::{NewestReceiver, NewestSender};
use super::receiver::SegmentReceiver;
use super::sender::{SegmentQueue, SegmentSender};
use super::sent_packets::{PACKET_OVERHEAD_BYTES, SentPacketTracker};
use super::stats::{ByteRateMeter, LossEstimator};
use super::{BufferUsage, Handler, LinkStats, Log, Quota, ReceiveError, SendError, SlowPeer, acks, frame};
use crate::pool::prefetch_front;

/// A longer gap between a peer's packets is an outage. The rest of such a gap does not count as time in which
/// the peer failed to ack.
const MAX_RECEIVE_GAP_US: u64 = 500_000;

/// The number of packets that must be lost without any ack before a peer is too slow. An idle link
/// retransmits only once per second, and a lossy path can drop a few of those packets by chance, but not this
/// many.
const MIN_UNACKED_PACKETS: u32 = 20;

/// A packet between [`Link::begin`] and [`Link::finish`].
#[derive(Debug)]
#[must_use = "a packet that was begun must be finished"]
pub struct UnfinishedPacket {
    now_us: u64,
    sequence: u64,
    start: usize,
    needs_ack: bool,
}

/// The reliability layer of one end of a connection.
///
/// Always pass the same pool to a link, and call [`reset`](Self::reset) to return its blocks.
///
/// The fields have a fixed order, so that those that every packet uses are close together in memory.
#[derive(Debug)]
#[repr(C)]
pub struct Link {
    ack_writer: AckWriter,
    congestion: CongestionController,
    sent_meter: ByteRateMeter,
    received_meter: ByteRateMeter,
    last_received_us: u64,
    /// How long the peer has been sending since its last ack, while a packet to it was in flight.
    unacked_activity_us: u64,
    /// The number of packets declared lost since the last ack.
    unacked_packets: u32,
    loss: LossEstimator,
    rate_control: bool,
    /// The channel that writes first in the next packet.
    first_channel: u8,
    resends: u64,
    quota: Quota,
    unreliable: SegmentQueue,
    newest: NewestSender,
    unordered: SegmentSender,
    ordered: SegmentSender,
    unordered_receiver: SegmentReceiver,
    ordered_receiver: SegmentReceiver,
    newest_receiver: NewestReceiver,
    sent_packets: SentPacketTracker,
}

fn micros(time: Duration) -> u64 {
    time.as_secs() * 1_000_000 + u64::from(time.subsec_micros())
}

impl Link {
    /// Creates a link with empty queues and with congestion control on.
    pub fn new(quota: Quota) -> Self {
        let reassembly_bytes = quota.reassembly_bytes.min(MAX_MESSAGE_BYTES);
        Self {
            ack_writer: AckWriter::default(),
            congestion: CongestionController::new(),
            sent_meter: ByteRateMeter::default(),
            received_meter: ByteRateMeter::default(),
            last_received_us: 0,
            unacked_activity_us: 0,
            unacked_packets: 0,
            loss: LossEstimator::default(),
            rate_control: true,
            first_channel: 0,
            resends: 0,
            quota,
            unreliable: SegmentQueue::default(),
            newest: NewestSender::default(),
            unordered: SegmentSender::default(),
            ordered: SegmentSender::default(),
            unordered_receiver: SegmentReceiver::new(Channel::Unordered, reassembly_bytes),
            ordered_receiver: SegmentReceiver::new(Channel::Ordered, reassembly_bytes),
            newest_receiver: NewestReceiver::default(),
            sent_packets: SentPacketTracker::new(),
        }
    }

    /// Returns all blocks to the pool, and restores the initial state. The settings are kept.
    pub fn reset(&mut self, pool: &mut BlockPool) {
        self.unreliable.clear(pool);
        self.newest.clear(pool);
        self.unordered.clear(pool);
        self.ordered.clear(pool);
        self.unordered_receiver.clear(pool);
        self.ordered_receiver.clear(pool);
        *self = Self { rate_control: self.rate_control, ..Self::new(self.quota) };
    }

    /// Prefetches the fields that every packet uses.
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_front(self, std::mem::offset_of!(Self, newest_receiver) + 64);
        prefetch_front(&self.sent_packets, SentPacketTracker::HEAD_BYTES);
    }

    /// Prefetches the records of sent packets. Call it after [`prefetch`](Self::prefetch), which loads their
    /// indices.
    #[inline]
    pub(crate) fn prefetch_sent_packets(&self) {
        self.sent_packets.prefetch();
    }

    /// Turns congestion control on or off. When it is off, only the packet window limits the allowance.
    pub fn set_rate_control(&mut self, on: bool) {
        self.rate_control = on;
    }

    /// Starts the 16-bit counters of a new link at `first`, to test their wrap-around. Both ends must use the
    /// same value.
    pub fn start_counters_at(&mut self, first: u16) {
        self.newest.start_at(first);
        self.unordered.start_at(first);
        self.ordered.start_at(first);
        self.unordered_receiver.start_at(first);
        self.ordered_receiver.start_at(first);
    }

    /// Queues a message. Only [`Channel::Newest`] uses and sends `key`.
    pub fn send(
        &mut self,
        pool: &mut BlockPool,
        channel: Channel,
        key: u32,
        message: &[u8],
    ) -> Result<(), SendError> {
        let is_reliable = matches!(channel, Channel::Unordered | Channel::Ordered);
        check_size(message, if is_reliable { MAX_MESSAGE_BYTES } else { MAX_UNFRAGMENTED_BYTES })?;
        match channel {
            Channel::Unreliable => {
                let spare_blocks = UNRELIABLE_QUEUE_BLOCKS - self.unreliable.blocks();
                self.unreliable.push(pool, message, spare_blocks).map(drop)
            }
            Channel::Newest => self.newest.set(pool, key, message),
            Channel::Unordered => self.unordered.push(pool, message, self.quota.send_bytes),
            Channel::Ordered => self.ordered.push(pool, message, self.quota.send_bytes),
        }
    }

    /// Starts to follow a log from its current end, and stops following any other log.
    pub(crate) fn start_following(&mut self, pool: &mut BlockPool, log: &Log) {
        self.ordered.move_to(pool, Some(log.end()));
    }

    /// Stops following the log. Queued data is still sent. Returns whether all the followed data was queued,
    /// which is false if the pool ran out of segments.
    pub(crate) fn stop_following(&mut self, pool: &mut BlockPool) -> bool {
        let is_all_queued = self.ordered.has_queued_its_log();
        self.ordered.move_to(pool, None);
        is_all_queued
    }

    /// Queues the log's new messages on the ordered channel. Does nothing if the link follows no log.
    pub(crate) fn follow(&mut self, pool: &mut BlockPool, log: &Log) {
        self.ordered.follow(pool, log);
    }

    /// Runs the retransmission timer. Call it before you ask whether there is data to send.
    pub fn handle_time(&mut self, now: Duration, pool: &mut BlockPool) {
        let lost = self.sent_packets.detect_losses(micros(now));
        if lost > 0 {
            self.update_channels(pool, lost);
        }
    }

    /// Returns the number of bytes that may be sent now. While it is above zero, a full packet may be sent,
    /// and the excess is subtracted from later allowances.
    pub fn allowance(&self, now: Duration) -> usize {
        let window_bytes = self.sent_packets.remaining() * MAX_PAYLOAD_BYTES;
        if self.rate_control {
            self.congestion.allowance(micros(now), self.sent_packets.bytes_in_flight()).min(window_bytes)
        } else {
            window_bytes
        }
    }

    /// Returns whether the link is paced, and a packet before the next tick would use allowance that the tick needs.
    #[inline]
    pub(crate) fn is_short_of_allowance(&self, now: Duration) -> bool {
        self.rate_control && self.congestion.is_short_of_allowance(micros(now))
    }

    /// Returns whether [`write_frames`](Self::write_frames) would write a frame into an empty packet.
    pub fn has_frames(&self) -> bool {
        !self.unreliable.is_empty()
            || self.newest.has_frames()
            || self.unordered.has_frames()
            || self.ordered.has_frames()
    }

    /// Returns whether all queued messages have been sent, and all except the unreliable ones have been
    /// acked.
    pub(crate) fn is_flushed(&self) -> bool {
        self.unreliable.is_empty()
            && self.newest.is_empty()
            && self.unordered.is_empty()
            && self.ordered.is_empty()
    }

    /// Returns the value that the peer's [`ordered_next`](Self::ordered_next) will have when it has received
    /// everything that is queued on the ordered channel. Returns `None` if the peer has acked all of that.
    #[inline]
    pub(crate) fn ordered_end(&self) -> Option<u16> {
        self.ordered.end()
    }

    /// Returns the number of the first ordered segment that has not been consumed.
    #[inline]
    pub(crate) fn ordered_next(&self) -> u16 {
        self.ordered_receiver.next()
    }

    /// Returns whether a received packet still needs an ack.
    pub fn has_pending_ack(&self) -> bool {
        self.ack_writer.due_us().is_some()
    }

    /// Makes the next packet carry an ack, even if no packet arrives until then.
    pub(crate) fn repeat_ack(&mut self) {
        self.ack_writer.repeat();
    }

    /// Lets the pending ack wait for about a tick, because the caller expects to have data to send by then.
    pub(crate) fn hold_ack(&mut self) {
        self.ack_writer.hold();
    }

    /// Returns the time at which a pending ack must be sent, even if there is no other data to send with it.
    pub(crate) fn ack_due(&self) -> Option<Duration> {
        self.ack_writer.due_us().map(Duration::from_micros)
    }

    /// Returns the next time at which an ack is due, frames may be sent, or a timer expires. The time may be
    /// in the past.
    pub fn next_due(&self, now: Duration) -> Option<Duration> {
        let now_us = micros(now);
        let timer_us = self.sent_packets.loss_timeout_us(now_us).map(|wait_us| now_us + u64::from(wait_us));
        let in_flight = self.sent_packets.bytes_in_flight();
        let frames_us = (self.has_frames() && self.sent_packets.remaining() > 0)
            .then(|| now_us + if self.rate_control { self.congestion.wait_us(now_us, in_flight) } else { 0 });
        [self.ack_writer.due_us(), timer_us, frames_us].into_iter().flatten().min().map(Duration::from_micros)
    }

    /// Returns the reason why the peer is too slow to stay connected, if it is.
    pub fn too_slow_reason(&self) -> Option<SlowPeer> {
        if self.ordered.log_backlog_bytes() > self.quota.send_bytes {
            return Some(SlowPeer::Log);
        }
        (self.unacked_activity_us > micros(MAX_UNACKED_ACTIVITY)
            && self.unacked_packets >= MIN_UNACKED_PACKETS)
            .then_some(SlowPeer::Acks)
    }

    /// Returns roughly how many bytes of ordered messages the peer has not acked.
    pub(crate) fn ordered_backlog_bytes(&self) -> usize {
        self.ordered.own_blocks() * BLOCK_BYTES + self.ordered.log_backlog_bytes()
    }

    pub(crate) fn buffer_usage(&self) -> BufferUsage {
        let unshared = self.unreliable.blocks()
            + self.newest.blocks()
            + self.unordered_receiver.blocks()
            + self.ordered_receiver.blocks();
        BufferUsage {
            own_bytes: (unshared + self.unordered.own_blocks() + self.ordered.own_blocks()) * BLOCK_BYTES,
            log_bytes: self.ordered.log_backlog_bytes(),
            segments: unshared + self.unordered.segments() + self.ordered.segments(),
        }
    }

    /// Starts a packet and writes its header. `out` must have space for one payload, and `sequence` must be
    /// above all earlier sequences.
    pub fn begin(&mut self, now: Duration, sequence: u64, out: &mut SliceWriter) -> UnfinishedPacket {
        let packet = UnfinishedPacket { now_us: micros(now), sequence, start: out.len(), needs_ack: false };
        self.ack_writer.write_header(packet.now_us, out);
        packet
    }

    /// Writes pending frames that fit in `out`, until they use `budget_bytes`. The last frame may exceed the
    /// budget.
    pub fn write_frames(
        &mut self,
        pool: &mut BlockPool,
        packet: &mut UnfinishedPacket,
        out: &mut SliceWriter,
        budget_bytes: usize,
    ) {
        self.write_observed_frames(pool, packet, out, budget_bytes, &mut |_| {});
    }

    /// Like [`write_frames`](Self::write_frames), and calls `observe` with the contents of each frame.
    pub(crate) fn write_observed_frames(
        &mut self,
        pool: &mut BlockPool,
        packet: &mut UnfinishedPacket,
        out: &mut SliceWriter,
        budget_bytes: usize,
        observe: &mut dyn FnMut(Written<'_>),
    ) {
        if !self.has_frames() {
            return;
        }
        let soft_end = out.len().saturating_add(budget_bytes);
        let mut writer =
            FrameWriter { out, sequence: packet.sequence, soft_end, needs_ack: false, resends: 0, observe };
        // The first channel rotates (round robin), so that no channel can starve another.
        let first = self.first_channel;
        for channel in (first..first + 4).map(|channel| channel % 4) {
            let wrote_before = writer.needs_ack;
            match channel {
                0 => self.newest.write(pool, &mut writer),
                1 => self.ordered.write(pool, &mut writer, Channel::Ordered),
                2 => self.unordered.write(pool, &mut writer, Channel::Unordered),
                _ => self.unreliable.write_unreliable(pool, &mut writer),
            }
            if writer.needs_ack && !wrote_before {
                self.first_channel = (channel + 1) % 4;
            }
        }
        packet.needs_ack |= writer.needs_ack;
        self.resends += writer.resends;
    }

    /// Completes a packet. The packet asks for an ack if `needs_ack` is set, or if it has frames of the
    /// channels.
    pub fn finish(
        &mut self,
        pool: &mut BlockPool,
        packet: UnfinishedPacket,
        out: &mut SliceWriter,
        needs_ack: bool,
    ) {
        let bytes = out.len() - packet.start;
        let network_bytes = bytes as u32 + PACKET_OVERHEAD_BYTES;
        let needs_ack = needs_ack || packet.needs_ack;
        if needs_ack {
            out.written()[packet.start] |= acks::NEEDS_ACK;
            let in_flight = self.sent_packets.bytes_in_flight();
            self.congestion.on_sent(packet.now_us, network_bytes, in_flight, &self.sent_packets.round_trip);
        }
        self.sent_meter.add(packet.now_us, bytes);
        let pushed_out =
            self.sent_packets.record_sent(packet.now_us, packet.sequence, network_bytes, needs_ack);
        if pushed_out > 0 {
            self.update_channels(pool, pushed_out);
        }
    }

    /// Records that the peer is still sending. Call it for a packet that is not a payload, such as a
    /// keep-alive.
    pub(crate) fn record_activity(&mut self, now: Duration) {
        let now_us = micros(now);
        let gap_us = now_us.saturating_sub(std::mem::replace(&mut self.last_received_us, now_us));
        if !self.sent_packets.is_empty() {
            self.unacked_activity_us += gap_us.min(MAX_RECEIVE_GAP_US);
        }
    }

    /// Reads a payload that has passed the replay window. The packet is acked only if this returns `Ok`.
    ///
    /// The frames after a refused frame are still read, so that one channel cannot block another.
    pub fn receive(
        &mut self,
        now: Duration,
        pool: &mut BlockPool,
        sequence: u64,
        payload: &[u8],
        handler: &mut impl Handler,
    ) -> Result<(), ReceiveError> {
        let now_us = micros(now);
        self.record_activity(now);
        self.received_meter.add(now_us, payload.len());
        let mut payload = Cursor::new(payload);
        let (needs_ack, ack) = acks::read_header(&mut payload)?;
        if let Some(ack) = ack {
            self.handle_ack(now_us, pool, &ack, handler);
        }
        self.redeliver(pool, handler)?;
        let mut outcome = Ok(());
        while !payload.is_empty() {
            let (kind, body) = frame::read(&mut payload)?;
            match self.handle_frame(pool, kind, body, handler) {
                Err(ReceiveError::Refused) => outcome = Err(ReceiveError::Refused),
                other => other?,
            }
        }
        if outcome.is_ok() {
            self.ack_writer.record(now_us, sequence, needs_ack);
        }
        outcome
    }

    /// Delivers again the stored messages that the handler refused. [`receive`](Self::receive) also does
    /// this.
    pub(crate) fn redeliver(
        &mut self,
        pool: &mut BlockPool,
        handler: &mut impl Handler,
    ) -> Result<(), ReceiveError> {
        for receiver in [&mut self.ordered_receiver, &mut self.unordered_receiver] {
            if receiver.blocks() > 0 {
                receiver.advance(pool, handler)?;
            }
        }
        Ok(())
    }

    fn handle_ack(&mut self, now_us: u64, pool: &mut BlockPool, ack: &Ack, handler: &mut impl Handler) {
        let mut summary = self.sent_packets.handle_ack(now_us, ack, handler);
        let lost = self.sent_packets.detect_losses(now_us);
        if summary.packets + lost > 0 {
            self.update_channels(pool, lost);
        }
        if summary.packets > 0 {
            self.unacked_activity_us = 0;
            self.unacked_packets = 0;
            self.loss.record(summary.packets, false);
            summary.lost_bytes = self.sent_packets.take_lost_bytes();
            self.congestion.on_acked(now_us, &summary, &self.sent_packets.round_trip);
        }
    }

    /// Updates the loss statistics and the channels after packets were acked or lost.
    fn update_channels(&mut self, pool: &mut BlockPool, lost_packets: u32) {
        self.unacked_packets = self.unacked_packets.saturating_add(lost_packets);
        self.loss.record(lost_packets, true);
        self.newest.update_states(pool, &self.sent_packets);
        for sender in [&mut self.unordered, &mut self.ordered] {
            if !sender.is_empty() {
                sender.update_states(pool, &self.sent_packets);
            }
        }
    }

    fn handle_frame(
        &mut self,
        pool: &mut BlockPool,
        kind: u8,
        body: &[u8],
        handler: &mut impl Handler,
    ) -> Result<(), ReceiveError> {
        let (receiver, first_kind) = match kind {
            frame::FIRST_FOREIGN_FRAME.. => return handler.frame(kind, body),
            frame::NEWEST => return self.newest_receiver.receive(body, handler),
            frame::UNRELIABLE => {
                let mut bundle = Cursor::new(body);
                while !bundle.is_empty() {
                    handler.message(Channel::Unreliable, 0, bundle.prefixed()?)?;
                }
                return Ok(());
            }
            frame::UNORDERED..frame::ORDERED => (&mut self.unordered_receiver, frame::UNORDERED),
            frame::ORDERED..frame::FIRST_RESERVED => (&mut self.ordered_receiver, frame::ORDERED),
            _ => return Ok(()),
        };
        receiver.receive(pool, SegmentKind::ALL[usize::from(kind - first_kind)], body, handler)?;
        receiver.advance(pool, handler)
    }

    /// Returns the current measurements of the link.
    pub fn stats(&self, now: Duration) -> LinkStats {
        LinkStats {
            round_trip: Duration::from_micros(self.sent_packets.round_trip.smoothed_us.into()),
            jitter: Duration::from_micros(self.sent_packets.round_trip.jitter_us.into()),
            loss: self.loss.0,
            sent_bytes_per_second: self.sent_meter.bytes_per_second(micros(now)),
            received_bytes_per_second: self.received_meter.bytes_per_second(micros(now)),
            budget_bytes_per_second: if self.rate_control {
                self.congestion.bytes_per_second()
            } else {
                MAX_SEND_RATE
            },
            resends: self.resends,
        }
    }
}
