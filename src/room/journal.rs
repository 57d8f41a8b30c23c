//! Writes a room's entries into pooled pages, for another thread to store.
//!
//! It never waits and never allocates. If no page is free, the recording ends and the room goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_queue::ArrayQueue;

use super::entry::MAX_HEAD_BYTES;
use super::{Entry, Setup};
use crate::connection::RoomName;
use crate::limits::RECORD_BLOCK_BYTES;
use crate::pool::{Lease, SlotPool};
use crate::wire::SliceWriter;

/// A stretch of one recording. Entries run on from one page into the next.
pub(crate) struct Page {
    pub(crate) recording: u64,
    pub(crate) room: RoomName,
    /// Its place in the recording.
    pub(crate) number: u32,
    pub(crate) is_last: bool,
    /// Dropping it gives it back to the pool.
    pub(crate) bytes: Lease<Vec<u8>>,
}

/// Lies between the rooms of any number of loops and one recorder.
pub(crate) struct Spool {
    free: SlotPool<Vec<u8>>,
    /// It has a place for every page.
    pub(crate) filled: ArrayQueue<Page>,
    recordings: AtomicU64,
}

impl Spool {
    /// Each open room holds one of the `pages`.
    pub(crate) fn new(pages: usize) -> Self {
        let free = SlotPool::new(pages, || Vec::with_capacity(RECORD_BLOCK_BYTES));
        Self { free, filled: ArrayQueue::new(pages), recordings: 0.into() }
    }

    fn blank(&self, room: RoomName) -> Option<Lease<Vec<u8>>> {
        let Some(mut bytes) = self.free.acquire() else {
            tracing::warn!(room = ?room.as_str(), "the recorder has fallen behind, so a recording stops");
            return None;
        };
        bytes.clear();
        Some(bytes)
    }
}

/// Dropping it hands over the last page.
pub(super) struct Journal {
    spool: Arc<Spool>,
    /// `None` only while it is dropped.
    page: Option<Page>,
}

impl Journal {
    pub(super) fn open(spool: &Arc<Spool>, setup: &Setup) -> Option<Self> {
        let (recording, room) = (spool.recordings.fetch_add(1, Ordering::Relaxed), setup.name);
        let page = Page { recording, room, number: 0, is_last: false, bytes: spool.blank(room)? };
        Some(Self { spool: spool.clone(), page: Some(page) })
    }

    /// After `None`, part of the entry is missing and the journal must be dropped.
    pub(super) fn write(&mut self, entry: Entry<'_>) -> Option<()> {
        let mut buffer = [0; MAX_HEAD_BYTES];
        let mut head = SliceWriter::new(&mut buffer);
        let tail = entry.write_head(&mut head);
        self.append(head.written())?;
        self.append(tail)
    }

    fn append(&mut self, mut bytes: &[u8]) -> Option<()> {
        loop {
            let page = &mut self.page.as_mut()?.bytes;
            let (fitting, rest) = bytes.split_at(bytes.len().min(RECORD_BLOCK_BYTES - page.len()));
            page.extend_from_slice(fitting);
            if rest.is_empty() {
                return Some(());
            }
            self.turn_page()?;
            bytes = rest;
        }
    }

    /// The next page is taken first, so that there is always one left to mark as the last.
    pub(super) fn turn_page(&mut self) -> Option<()> {
        let page = self.page.as_mut()?;
        let next = Page { number: page.number.wrapping_add(1), bytes: self.spool.blank(page.room)?, ..*page };
        self.spool.filled.push(std::mem::replace(page, next)).ok()
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Some(page) = self.page.take() {
            drop(self.spool.filled.push(Page { is_last: true, ..page }));
        }
    }
}
