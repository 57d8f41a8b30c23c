//! The sending side of the unreliable channel, and of the two reliable channels (selective repeat ARQ).
//!
//! Messages are packed into blocks when they are queued. A segment gets its number when it is first sent, and
//! never changes after that. So a retransmission only copies bytes.

use roomcast_wire::Channel;
use roomcast_wire::limits::{BLOCK_BYTES, SEGMENT_WINDOW};

use super::blocks::{BlockId, BlockPool, Packing, Segment, SegmentList, SegmentState};
use super::frame::{FrameWriter, SegmentKind, Written};
use super::log::{Log, LogCursor};
use super::sent_packets::SentPacketTracker;
use super::{SendError, frame};

/// A part of a log up to this size is copied into the block of the link's own previous message. Sharing it
/// would need a new segment at each change between own and shared messages, and would fill the window with
/// tiny segments.
const COPY_UP_TO_BYTES: usize = 256;

/// The most unsent segments that [`SegmentSender::end`] counts. With this limit, the 16-bit result still
/// compares as a later number.
const MAX_COUNTED_SEGMENTS: usize = 1 << 14;

/// Segments that have not been sent. The unreliable channel consists of only this queue.
#[derive(Debug, Default)]
pub(super) struct SegmentQueue(SegmentList);

impl SegmentQueue {
    pub(super) fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    pub(super) fn blocks(&self) -> usize {
        self.0.len as usize
    }

    /// Returns the last block, unless it is shared and so cannot be appended to.
    fn open_block(&self, pool: &BlockPool) -> Option<BlockId> {
        self.0.last.map(|last| pool[last]).filter(|last| !last.shared).map(|last| last.block)
    }

    fn extend_last_segment(&self, pool: &mut BlockPool) {
        if let Some(last) = self.0.last {
            pool[last].end = pool[pool[last].block].len;
        }
    }

    /// Queues a message in at most `spare_blocks` new blocks, and returns the number of new blocks.
    pub(super) fn push(
        &mut self,
        pool: &mut BlockPool,
        message: &[u8],
        spare_blocks: usize,
    ) -> Result<usize, SendError> {
        let packing = Packing::new(pool, self.open_block(pool), message);
        let blocks = packing.new_blocks();
        if blocks > spare_blocks {
            return Err(SendError::QueueFull);
        }
        packing.store(pool, |pool, block| {
            let segment = pool.new_segment(block, 0);
            self.0.push(pool, segment);
        })?;
        self.extend_last_segment(pool);
        Ok(blocks)
    }

    pub(super) fn write_unreliable(&mut self, pool: &mut BlockPool, writer: &mut FrameWriter) {
        while let Some(segment) = self.0.first
            && writer.open(frame::UNRELIABLE, pool[segment].len())
        {
            writer.out.put(pool.bytes(segment));
            (writer.observe)(Written::Bundle(Channel::Unreliable, pool.bytes(segment)));
            self.0.pop(pool);
            pool.free(segment);
        }
    }

    pub(super) fn clear(&mut self, pool: &mut BlockPool) {
        self.0.clear(pool);
    }
}

/// The sending side of one reliable channel.
#[derive(Debug, Default)]
pub(super) struct SegmentSender {
    unsent: SegmentQueue,
    /// The sliding window, from the oldest unacked segment to the newest sent segment.
    window: SegmentList,
    lost_segments: u16,
    next_number: u16,
    /// Whether the next new segment continues a large message.
    is_within_message: bool,
    own_blocks: usize,
    shared_bytes: usize,
    /// The position up to which the log has been queued.
    cursor: Option<LogCursor>,
    /// The bytes of the log after `cursor`, when the log was last followed. It is above zero only if the pool
    /// ran out of segments.
    unqueued_bytes: usize,
}

impl SegmentSender {
    pub(super) fn start_at(&mut self, number: u16) {
        self.next_number = number;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.window.len == 0
    }

    pub(super) fn has_frames(&self) -> bool {
        self.lost_segments > 0 || (!self.unsent.is_empty() && (self.window.len as usize) < SEGMENT_WINDOW)
    }

    /// Returns one past the number of the last queued segment, or `None` if all segments have been acked.
    #[inline]
    pub(super) fn end(&self) -> Option<u16> {
        if self.segments() == 0 && self.unqueued_bytes == 0 {
            return None;
        }
        let unsent = if self.unqueued_bytes > 0 { usize::MAX } else { self.unsent.blocks() };
        Some(self.next_number.wrapping_add(unsent.min(MAX_COUNTED_SEGMENTS) as u16))
    }

    pub(super) fn own_blocks(&self) -> usize {
        self.own_blocks
    }

    pub(super) fn segments(&self) -> usize {
        self.unsent.blocks() + self.window.len as usize
    }

    pub(super) fn log_backlog_bytes(&self) -> usize {
        self.shared_bytes + self.unqueued_bytes
    }

    pub(super) fn has_queued_its_log(&self) -> bool {
        self.unqueued_bytes == 0
    }

    pub(super) fn push(
        &mut self,
        pool: &mut BlockPool,
        message: &[u8],
        quota_bytes: usize,
    ) -> Result<(), SendError> {
        if !self.has_queued_its_log() {
            // The message would be sent before an earlier part of the log.
            return Err(SendError::OutOfBuffers);
        }
        let spare_blocks = quota_bytes.div_ceil(BLOCK_BYTES).saturating_sub(self.own_blocks);
        self.own_blocks += self.unsent.push(pool, message, spare_blocks)?;
        Ok(())
    }

    /// Moves the cursor to a position in a log, or removes the cursor.
    pub(super) fn move_to(&mut self, pool: &mut BlockPool, cursor: Option<LogCursor>) {
        if let Some(cursor) = cursor {
            pool.retain_cursor(cursor.block);
        }
        if let Some(old) = std::mem::replace(&mut self.cursor, cursor) {
            pool.release_cursor(old.block);
        }
        self.unqueued_bytes = 0;
    }

    #[inline]
    pub(super) fn follow(&mut self, pool: &mut BlockPool, log: &Log) {
        let end = log.end().position;
        if let Some(cursor) = self.cursor.filter(|cursor| cursor.position < end) {
            self.queue_log(pool, cursor, end);
        }
    }

    fn queue_log(&mut self, pool: &mut BlockPool, mut cursor: LogCursor, end: u64) {
        loop {
            let len = pool[cursor.block].len;
            if cursor.offset < len && !self.queue_rest_of_block(pool, cursor) {
                break;
            }
            cursor.position += u64::from(len - cursor.offset);
            cursor.offset = len;
            let Some(next) = pool[cursor.block].next else { break };
            cursor.block = next;
            cursor.offset = 0;
        }
        self.move_to(pool, Some(cursor));
        self.unqueued_bytes = end.saturating_sub(cursor.position) as usize;
    }

    fn queue_rest_of_block(
        &mut self,
        pool: &mut BlockPool,
        LogCursor { block, offset, .. }: LogCursor,
    ) -> bool {
        let end = pool[block].len;
        let bytes = usize::from(end - offset);
        if let Some(open) = self.unsent.open_block(pool)
            && bytes <= COPY_UP_TO_BYTES
            && pool[block].segment_kind == SegmentKind::Bundle
            && pool.can_bundle(open, bytes)
        {
            pool.extend_from(open, block, offset..end);
            self.unsent.extend_last_segment(pool);
            return true;
        }
        if let Some(last) = self.unsent.0.last
            && (pool[last].block, pool[last].end) == (block, offset)
        {
            pool[last].end = end;
        } else if pool.has_free_segment() {
            pool.retain(block);
            let segment = pool.new_segment(block, offset);
            pool[segment].shared = true;
            self.unsent.0.push(pool, segment);
        } else {
            return false;
        }
        self.shared_bytes += bytes;
        true
    }

    /// Writes lost segments, then new ones.
    pub(super) fn write(&mut self, pool: &mut BlockPool, writer: &mut FrameWriter, channel: Channel) {
        let first_kind = if channel == Channel::Ordered { frame::ORDERED } else { frame::UNORDERED };
        let write = |pool: &mut BlockPool, writer: &mut FrameWriter, segment, number| {
            let bytes = pool.bytes(segment);
            let fits = writer.open(first_kind + pool.segment_kind(segment) as u8, 2 + bytes.len());
            if fits {
                writer.out.u16(number);
                writer.out.put(bytes);
                pool[segment].number = number;
                pool[segment].state = SegmentState::Sent(writer.sequence);
            }
            fits
        };
        let mut next = self.window.first;
        while self.lost_segments > 0
            && let Some(segment) = next
        {
            let Segment { state, number, .. } = pool[segment];
            if state == SegmentState::Lost {
                if !write(pool, writer, segment, number) {
                    return;
                }
                self.lost_segments -= 1;
                writer.count_resend(pool[segment].len());
            }
            next = pool[segment].next;
        }
        while let Some(segment) = self.unsent.0.first
            && (self.window.len as usize) < SEGMENT_WINDOW
            && write(pool, writer, segment, self.next_number)
        {
            let Segment { block, start, shared, .. } = pool[segment];
            let bytes = pool.bytes(segment);
            let kind = pool.segment_kind(segment);
            (writer.observe)(match kind {
                SegmentKind::Bundle if shared => {
                    Written::SharedBundle { key: block.index() + usize::from(start), bytes }
                }
                SegmentKind::Bundle => Written::Bundle(channel, bytes),
                _ => Written::Fragment { channel, is_first: !self.is_within_message, bytes },
            });
            self.is_within_message = kind == SegmentKind::Fragment;
            self.next_number = self.next_number.wrapping_add(1);
            self.unsent.0.pop(pool);
            self.window.push(pool, segment);
        }
    }

    /// Marks the lost segments, and frees the acked segments at the front of the window.
    pub(super) fn update_states(&mut self, pool: &mut BlockPool, sent_packets: &SentPacketTracker) {
        self.lost_segments = 0;
        self.window.for_each(pool, |pool, segment| {
            pool[segment].state = sent_packets.resolve_state(pool[segment].state);
            self.lost_segments += u16::from(pool[segment].state == SegmentState::Lost);
        });
        while let Some(segment) = self.window.first.filter(|&first| pool[first].state == SegmentState::Acked)
        {
            if pool[segment].shared {
                self.shared_bytes -= pool[segment].len();
            } else {
                self.own_blocks -= 1;
            }
            self.window.pop(pool);
            pool.free(segment);
        }
    }

    pub(super) fn clear(&mut self, pool: &mut BlockPool) {
        self.unsent.clear(pool);
        self.window.clear(pool);
        self.move_to(pool, None);
    }
}
