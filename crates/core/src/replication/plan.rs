//! The entries that one client gets in one tick, within its bandwidth budget.
//!
//! When the entries exceed the budget, the nearest chunks and those that have waited longest are sent first (a
//! priority accumulator). The entry of a waiting chunk grows, but never beyond the size of its full entry. Its
//! priority keeps growing, so no chunk starves.

use std::cmp::Reverse;

use roomcast_wire::SliceWriter;
use roomcast_wire::limits::{MAX_PAYLOAD_BYTES, MAX_VISIBLE_CHUNKS};

use super::fence::{FENCE_BYTES, write_fence};
use super::format::{ChunkId, MAX_ENTRY_HEADER_BYTES, StateHeader};
use super::subscription::{Choice, Subscription};

/// The most bytes that are planned for one tick. They fit in the tick's pieces even if every piece is only half full.
const MAX_TICK_BYTES: usize = (StateHeader::MAX_PIECES - 4) * (MAX_PAYLOAD_BYTES / 2 - 32);

#[derive(Debug, Clone, Copy)]
pub(super) struct PlannedEntry {
    /// The index of the chunk's subscription.
    pub(super) index: u32,
    priority: u32,
    pub(super) choice: Choice,
}

impl PlannedEntry {
    fn cost_bytes(&self) -> usize {
        usize::from(self.choice.entry.len) + MAX_ENTRY_HEADER_BYTES
    }
}

/// The same plan is reused for each client.
#[derive(Debug)]
pub(crate) struct SendPlan {
    due: Vec<PlannedEntry>,
    written: usize,
    pieces: u8,
    is_withheld: bool,
    is_trimmed: bool,
    is_done: bool,
    /// The approximate size of the planned entries on the wire.
    pub(crate) bytes: usize,
    /// Buffers for a view's scan of its visible chunks.
    pub(super) visible_chunks: Vec<(ChunkId, u32)>,
    pub(super) merged: Vec<Subscription>,
}

impl SendPlan {
    pub(crate) fn new() -> Self {
        Self {
            due: Vec::with_capacity(MAX_VISIBLE_CHUNKS),
            written: 0,
            pieces: 0,
            is_withheld: false,
            is_trimmed: false,
            is_done: true,
            bytes: 0,
            visible_chunks: Vec::with_capacity(MAX_VISIBLE_CHUNKS),
            merged: Vec::with_capacity(MAX_VISIBLE_CHUNKS),
        }
    }

    pub(crate) fn has_frames(&self) -> bool {
        !self.due.is_empty()
    }

    /// Returns whether the client needs no entry in this tick, whatever its budget.
    pub(crate) fn is_up_to_date(&self) -> bool {
        self.due.is_empty() && !self.is_trimmed
    }

    /// Returns whether the tick's last piece has been written.
    pub(crate) fn is_done(&self) -> bool {
        self.is_done
    }

    /// Writes a fence if the next piece will fit after it, and returns whether it did.
    pub(crate) fn write_fence(&self, fence: u16, out: &mut SliceWriter) -> bool {
        let fits = self.fits(out.remaining().saturating_sub(FENCE_BYTES));
        if fits {
            write_fence(fence, out);
        }
        fits
    }

    #[inline]
    pub(super) fn begin(&mut self) {
        self.due.clear();
        self.written = 0;
        self.pieces = 0;
        self.is_withheld = false;
        self.is_trimmed = false;
        self.is_done = false;
        self.bytes = 0;
    }

    #[inline]
    pub(super) fn push(&mut self, index: usize, choice: Choice) {
        let due = PlannedEntry { index: index as u32, priority: 0, choice };
        self.bytes += due.cost_bytes();
        self.due.push(due);
    }

    /// If the entries exceed the budget, keeps those with the highest priority, up to and including the first that
    /// reaches the budget.
    #[inline]
    pub(super) fn trim(&mut self, budget_bytes: usize, priority: impl Fn(&PlannedEntry) -> u32) {
        let budget_bytes = budget_bytes.min(MAX_TICK_BYTES);
        if self.bytes <= budget_bytes {
            return;
        }
        for due in &mut self.due {
            due.priority = priority(due);
        }
        self.due.sort_unstable_by_key(|due| (Reverse(due.priority), due.index));
        self.bytes = 0;
        let mut kept = 0;
        while kept < self.due.len() && self.bytes < budget_bytes {
            self.bytes += self.due[kept].cost_bytes();
            kept += 1;
        }
        self.is_trimmed = kept < self.due.len();
        self.is_withheld = self.due.drain(kept..).any(|due| due.choice.reshapes);
        self.due.sort_unstable_by_key(|due| due.index);
    }

    /// Returns whether there is another piece, and `room_bytes` is enough space to start it.
    #[inline]
    pub(super) fn fits(&self, room_bytes: usize) -> bool {
        let next_bytes = self.due.get(self.written).map_or(0, PlannedEntry::cost_bytes);
        !self.is_done && room_bytes >= 1 + size_of::<StateHeader>() + next_bytes
    }

    /// Takes the next entry, if it fits in `room_bytes`.
    #[inline]
    pub(super) fn take(&mut self, room_bytes: usize) -> Option<&PlannedEntry> {
        let due = self.due.get(self.written).filter(|due| due.cost_bytes() <= room_bytes)?;
        self.written += 1;
        Some(due)
    }

    /// Ends a piece, and returns the flags for its header.
    #[inline]
    pub(super) fn finish_piece(&mut self) -> u8 {
        let is_cut_short = self.written < self.due.len();
        self.is_done = !is_cut_short || usize::from(self.pieces) + 1 == StateHeader::MAX_PIECES;
        let mut flags = self.pieces;
        if self.is_done {
            flags |= StateHeader::LAST;
            if self.is_withheld || is_cut_short {
                flags |= StateHeader::WITHHELD;
            }
        }
        self.pieces += 1;
        flags
    }
}
