//! The memory of every queue: reference-counted blocks of bytes, and linked lists of segments that point into
//! them.
//!
//! All the memory is reserved at the start, and a page is touched only when it is first used. The free lists
//! are last in, first out, so resident memory depends on the peak usage and not on the capacity.

use std::ops::{Index, IndexMut, Range};

use roomcast_wire::limits::{BLOCK_BYTES, LOG_SEGMENTS_PER_LINK, MAX_MESSAGE_BYTES};
use roomcast_wire::{SliceWriter, varint_len};

use super::SendError;
use super::frame::SegmentKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlockId(u32);

impl BlockId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SegmentId(u32);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Block {
    references: u32,
    /// The number of log cursors in this block, plus one if the previous block's count is above zero.
    cursors: u32,
    pub(super) len: u16,
    pub(super) segment_kind: SegmentKind,
    /// The next block of a log. This block keeps it allocated while `cursors` is above zero.
    pub(super) next: Option<BlockId>,
}

/// The delivery state of a segment, as its sender knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SegmentState {
    Unsent,
    /// Last sent in the packet with this sequence.
    Sent(u64),
    Lost,
    Acked,
}

/// The unit that is numbered, sent and acked. It is a range of bytes in one block, and holds a reference to
/// that block.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Segment {
    pub(super) block: BlockId,
    pub(super) start: u16,
    pub(super) end: u16,
    /// Its number in a reliable channel, or its version in the newest-only one.
    pub(super) number: u16,
    pub(super) key: u32,
    /// Whether the block belongs to a log. Such a block must not be written to.
    pub(super) shared: bool,
    pub(super) state: SegmentState,
    pub(super) next: Option<SegmentId>,
}

impl Segment {
    pub(super) fn len(&self) -> usize {
        usize::from(self.end - self.start)
    }
}

/// A slab allocator: values have fixed indices, and the first allocation never grows.
struct Slab<T> {
    values: Vec<T>,
    free: Vec<u32>,
    capacity: usize,
}

impl<T> Slab<T> {
    fn new(capacity: usize) -> Self {
        Self { values: Vec::with_capacity(capacity), free: Vec::with_capacity(capacity), capacity }
    }

    fn used(&self) -> usize {
        self.values.len() - self.free.len()
    }

    fn available(&self) -> usize {
        self.capacity - self.used()
    }

    fn insert(&mut self, value: T) -> u32 {
        if let Some(index) = self.free.pop() {
            self.values[index as usize] = value;
            return index;
        }
        assert!(self.values.len() < self.capacity, "callers check for room first");
        self.values.push(value);
        self.values.len() as u32 - 1
    }
}

/// Buffers for all the links and logs of one thread.
pub struct BlockPool {
    bytes: Vec<u8>,
    blocks: Slab<Block>,
    segments: Slab<Segment>,
    /// Holds a reassembled message while it is being delivered.
    reassembled: Vec<u8>,
    has_overflowed: bool,
}

impl BlockPool {
    /// Reserves `bytes` of blocks, and enough extra segments for `links` links to follow logs.
    pub fn new(bytes: usize, links: usize) -> Self {
        let blocks = bytes.div_ceil(BLOCK_BYTES);
        Self {
            // Not zeroed here: with some allocators, that would make all of it resident.
            bytes: Vec::with_capacity(blocks * BLOCK_BYTES),
            blocks: Slab::new(blocks),
            segments: Slab::new(blocks + links * LOG_SEGMENTS_PER_LINK),
            reassembled: Vec::with_capacity(MAX_MESSAGE_BYTES.min(blocks * BLOCK_BYTES)),
            has_overflowed: false,
        }
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.blocks.used() * BLOCK_BYTES
    }

    pub(crate) fn capacity_bytes(&self) -> usize {
        self.blocks.capacity * BLOCK_BYTES
    }

    pub(crate) fn used_segments(&self) -> usize {
        self.segments.used()
    }

    /// Returns whether all blocks and segments are free.
    pub fn is_unused(&self) -> bool {
        self.blocks.used() == 0 && self.segments.used() == 0
    }

    /// Checks that this many blocks can be allocated, each with a segment.
    pub(super) fn ensure_capacity(&self, blocks: usize) -> Result<(), SendError> {
        let available = self.blocks.available().min(self.segments.available());
        if available >= blocks { Ok(()) } else { Err(SendError::OutOfBuffers) }
    }

    /// Returns whether a received segment can be stored. Peers control how much is received, so the last
    /// quarter of the pool is reserved for sending.
    pub(crate) fn can_store_received(&self) -> bool {
        self.ensure_capacity(self.blocks.capacity / 4 + 1).is_ok()
    }

    /// Returns whether a received segment can be stored, and records an overflow if it cannot.
    pub(super) fn check_receive_capacity(&mut self) -> bool {
        let admits = self.can_store_received();
        self.has_overflowed |= !admits;
        admits
    }

    /// Returns whether a received segment was refused for lack of space since the last call.
    pub(crate) fn take_overflowed(&mut self) -> bool {
        std::mem::take(&mut self.has_overflowed)
    }

    pub(super) fn has_free_segment(&self) -> bool {
        self.segments.available() > 0
    }

    /// Allocates a block that starts with `bytes`. The caller holds the only reference.
    pub(super) fn new_block(&mut self, segment_kind: SegmentKind, bytes: &[u8]) -> BlockId {
        let block = BlockId(self.blocks.insert(Block {
            references: 1,
            cursors: 0,
            len: 0,
            segment_kind,
            next: None,
        }));
        self.bytes.resize(self.blocks.values.len() * BLOCK_BYTES, 0);
        self.extend(block, |out| out.put(bytes));
        block
    }

    pub(super) fn retain(&mut self, block: BlockId) {
        self[block].references += 1;
    }

    pub(super) fn release(&mut self, block: BlockId) {
        self[block].references -= 1;
        if self[block].references == 0 {
            self.blocks.free.push(block.0);
        }
    }

    /// Keeps this block and all later blocks of its log allocated.
    ///
    /// A segment keeps only its own block. Otherwise a segment that is never acked would keep every message
    /// that the room sends after the client has left.
    pub(super) fn retain_cursor(&mut self, block: BlockId) {
        self[block].references += u32::from(self[block].cursors == 0);
        self[block].cursors += 1;
    }

    pub(super) fn release_cursor(&mut self, block: BlockId) {
        let mut next = Some(block);
        while let Some(block) = next {
            self[block].cursors -= 1;
            if self[block].cursors > 0 {
                return;
            }
            next = self[block].next.take();
            self.release(block);
        }
    }

    /// Returns whether this block is a bundle with space for `bytes` more bytes.
    pub(super) fn can_bundle(&self, block: BlockId, bytes: usize) -> bool {
        self[block].segment_kind == SegmentKind::Bundle && usize::from(self[block].len) + bytes <= BLOCK_BYTES
    }

    pub(super) fn bundle(&mut self, block: BlockId, message: &[u8]) {
        self.extend(block, |out| {
            out.varint(message.len() as u32);
            out.put(message);
        });
    }

    pub(super) fn extend(&mut self, block: BlockId, write: impl FnOnce(&mut SliceWriter)) {
        let unused = span(block, self[block].len..BLOCK_BYTES as u16);
        let mut out = SliceWriter::new(&mut self.bytes[unused]);
        write(&mut out);
        let written = out.len() as u16;
        self[block].len += written;
    }

    pub(super) fn extend_from(&mut self, block: BlockId, source: BlockId, part: Range<u16>) {
        let len = self[block].len;
        self[block].len += part.end - part.start;
        self.bytes.copy_within(span(source, part), span(block, len..len).start);
    }

    /// Allocates a segment from `start` to the current end of a block. The segment takes over one of the
    /// caller's references to the block.
    pub(super) fn new_segment(&mut self, block: BlockId, start: u16) -> SegmentId {
        SegmentId(self.segments.insert(Segment {
            block,
            start,
            end: self[block].len,
            number: 0,
            key: 0,
            shared: false,
            state: SegmentState::Unsent,
            next: None,
        }))
    }

    pub(super) fn free(&mut self, segment: SegmentId) {
        self.release(self[segment].block);
        self.segments.free.push(segment.0);
    }

    pub(super) fn bytes(&self, segment: SegmentId) -> &[u8] {
        let Segment { block, start, end, .. } = self[segment];
        &self.bytes[span(block, start..end)]
    }

    pub(super) fn segment_kind(&self, segment: SegmentId) -> SegmentKind {
        self[self[segment].block].segment_kind
    }

    /// Copies the bytes of all the segments in a list into one slice.
    pub(super) fn reassemble(&mut self, list: &SegmentList) -> &[u8] {
        self.reassembled.clear();
        let mut next = list.first;
        while let Some(segment) = next {
            let Segment { block, start, end, .. } = self[segment];
            self.reassembled.extend_from_slice(&self.bytes[span(block, start..end)]);
            next = self[segment].next;
        }
        &self.reassembled
    }
}

fn span(block: BlockId, part: Range<u16>) -> Range<usize> {
    let base = block.index() * BLOCK_BYTES;
    base + usize::from(part.start)..base + usize::from(part.end)
}

macro_rules! index_pool {
    ($id:ty => $slab:ident: $value:ty) => {
        impl Index<$id> for BlockPool {
            type Output = $value;

            fn index(&self, id: $id) -> &$value {
                &self.$slab.values[id.0 as usize]
            }
        }

        impl IndexMut<$id> for BlockPool {
            fn index_mut(&mut self, id: $id) -> &mut $value {
                &mut self.$slab.values[id.0 as usize]
            }
        }
    };
}

index_pool!(BlockId => blocks: Block);
index_pool!(SegmentId => segments: Segment);

/// Returns the size of a message in a bundle, including its length prefix.
pub(super) fn bundled_bytes(message: &[u8]) -> usize {
    varint_len(message.len() as u32) + message.len()
}

pub(super) fn check_size(message: &[u8], limit_bytes: usize) -> Result<(), SendError> {
    let bytes = message.len();
    if bytes <= limit_bytes { Ok(()) } else { Err(SendError::TooLarge { bytes, limit_bytes }) }
}

/// The plan for storing one message in a chain of blocks.
pub(super) struct Packing<'a> {
    message: &'a [u8],
    /// The chain's last block, if the message fits there.
    into: Option<BlockId>,
}

impl<'a> Packing<'a> {
    pub(super) fn new(pool: &BlockPool, last: Option<BlockId>, message: &'a [u8]) -> Self {
        Self { message, into: last.filter(|&block| pool.can_bundle(block, bundled_bytes(message))) }
    }

    pub(super) fn new_blocks(&self) -> usize {
        if self.into.is_some() { 0 } else { self.message.len().div_ceil(BLOCK_BYTES).max(1) }
    }

    /// Stores all of the message or none of it, and passes each new block to `append`.
    pub(super) fn store(
        self,
        pool: &mut BlockPool,
        mut append: impl FnMut(&mut BlockPool, BlockId),
    ) -> Result<(), SendError> {
        let blocks = self.new_blocks();
        pool.ensure_capacity(blocks)?;
        if let Some(block) = self.into {
            pool.bundle(block, self.message);
        } else if bundled_bytes(self.message) <= BLOCK_BYTES {
            let block = pool.new_block(SegmentKind::Bundle, &[]);
            pool.bundle(block, self.message);
            append(pool, block);
        } else {
            for (index, bytes) in self.message.chunks(BLOCK_BYTES).enumerate() {
                let segment_kind =
                    if index + 1 < blocks { SegmentKind::Fragment } else { SegmentKind::LastFragment };
                let block = pool.new_block(segment_kind, bytes);
                append(pool, block);
            }
        }
        Ok(())
    }
}

/// A singly linked list of segments in the pool.
#[derive(Debug, Default)]
pub(super) struct SegmentList {
    pub(super) first: Option<SegmentId>,
    pub(super) last: Option<SegmentId>,
    pub(super) len: u32,
}

impl SegmentList {
    pub(super) fn push(&mut self, pool: &mut BlockPool, segment: SegmentId) {
        self.insert_after(pool, self.last, segment);
    }

    /// Inserts at the front if there is no `previous`.
    pub(super) fn insert_after(&mut self, pool: &mut BlockPool, previous: Option<SegmentId>, new: SegmentId) {
        pool[new].next = self.link_after(pool, previous).replace(new);
        if previous == self.last {
            self.last = Some(new);
        }
        self.len += 1;
    }

    pub(super) fn pop(&mut self, pool: &mut BlockPool) -> Option<SegmentId> {
        let first = self.first?;
        self.first = pool[first].next;
        self.last = self.first.and(self.last);
        self.len -= 1;
        Some(first)
    }

    pub(super) fn iter<'a>(&self, pool: &'a BlockPool) -> impl Iterator<Item = SegmentId> + use<'a> {
        std::iter::successors(self.first, |&segment| pool[segment].next)
    }

    pub(super) fn for_each(&self, pool: &mut BlockPool, mut visit: impl FnMut(&mut BlockPool, SegmentId)) {
        let mut next = self.first;
        while let Some(segment) = next {
            visit(pool, segment);
            next = pool[segment].next;
        }
    }

    pub(super) fn clear(&mut self, pool: &mut BlockPool) {
        while let Some(segment) = self.pop(pool) {
            pool.free(segment);
        }
    }

    fn link_after<'a>(
        &'a mut self,
        pool: &'a mut BlockPool,
        at: Option<SegmentId>,
    ) -> &'a mut Option<SegmentId> {
        match at {
            Some(segment) => &mut pool[segment].next,
            None => &mut self.first,
        }
    }
}
