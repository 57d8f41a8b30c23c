//! A client's copy of the visible part of the world, and the record of which ticks have arrived.

use std::sync::Arc;

use roomcast_wire::limits::MAX_VISIBLE_CHUNKS;
use roomcast_wire::{Cursor, Malformed, Tick};

use super::completeness::CompleteTicks;
use super::decode::{ChunkCopy, may_be_reshaped};
use super::delta::DeltaEntry;
use super::entity_table::EntityTable;
use super::fence::FencedTicks;
use super::format::{StateHeader, read_entry};
use super::record::{EntityRecord, RecordIndex};
use crate::world::Layout;

/// The number of ticks whose pieces are tracked at the same time. It allows half a second of reordering at 30
/// ticks per second.
const TRACKED_TICKS: usize = 16;

/// The pieces of one tick that have arrived.
#[derive(Debug, Clone, Copy, Default)]
struct TickPieces {
    tick: Tick,
    received: u64,
    /// The set of all the tick's pieces. It is known when the last piece has arrived without the *withheld*
    /// flag.
    expected: Option<u64>,
    /// Whether a `reshaped` entry of this tick was skipped, because a later entry of its chunk had already
    /// arrived. The skipped entry may have added an entity.
    has_skipped_reshape: bool,
}

/// The state of one chunk id. The tick is kept after the copy is freed, so that a late entry cannot restore
/// the chunk.
#[derive(Debug, Clone, Copy, Default)]
struct ChunkState {
    tick: Option<Tick>,
    /// The tick of the newest entry that was dropped for lack of its base, unless a later entry has been applied.
    dropped: Option<Tick>,
    copy: Option<u16>,
}

/// What became of an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Applied,
    /// A later entry of the chunk had already been applied.
    Skipped,
    /// It is a delta entry, and the client lacks its base.
    Dropped,
}

#[derive(Debug)]
pub(crate) struct ReplicatedState {
    pub(crate) layout: Arc<Layout>,
    pub(crate) records: EntityTable,
    chunks: Vec<ChunkState>,
    copies: Vec<ChunkCopy>,
    free_copies: Vec<u16>,
    pieces: [TickPieces; TRACKED_TICKS],
    newest: Option<Tick>,
    newest_whole: Option<Tick>,
    /// A tick is complete if it is whole, and none of its `reshaped` entries was skipped. The client has
    /// received every part that it may see of each entity that was visible in that tick.
    complete: CompleteTicks,
    /// The newest tick that became whole before any piece of a later tick arrived. Only such a tick proves
    /// that an entity without a slot is gone, because a later entry may omit a short time that the entity
    /// spent in a chunk. A tick with a fence counts only after the ordered channel has passed the fence.
    newest_confirmed: Option<Tick>,
    fenced: FencedTicks,
}

impl ReplicatedState {
    pub(crate) fn new(layout: Arc<Layout>) -> Self {
        Self {
            records: EntityTable::new(layout.stride),
            layout,
            chunks: Vec::new(),
            copies: Vec::new(),
            free_copies: Vec::new(),
            pieces: Default::default(),
            newest: None,
            newest_whole: None,
            complete: CompleteTicks::default(),
            newest_confirmed: None,
            fenced: FencedTicks::default(),
        }
    }

    /// Starts to keep each entity's recent values, for interpolation.
    pub(crate) fn enable_history(&mut self) {
        if self.records.history.is_none() {
            self.records.enable_history(self.newest_whole);
        }
    }

    /// Returns the newest tick of which any piece has arrived.
    #[inline]
    pub(crate) fn newest(&self) -> Option<Tick> {
        self.newest
    }

    /// Returns the newest whole tick. After that tick, the client knew exactly which entities it could see.
    pub(crate) fn newest_whole(&self) -> Option<Tick> {
        self.newest_whole
    }

    /// Returns whether `tick` or a later tick is complete, or `timeout_ticks` ticks have passed since `tick`.
    pub(crate) fn has_reached(&self, tick: Tick, timeout_ticks: u16) -> bool {
        has_reached(self.complete.newest, self.newest, tick, timeout_ticks)
    }

    /// Like [`has_reached`](Self::has_reached), for the ordered messages that the server sent up to that tick.
    pub(crate) fn has_passed_fence(&self, tick: Tick, timeout_ticks: u16) -> bool {
        has_reached(self.newest_confirmed, self.newest, tick, timeout_ticks)
    }

    /// See [`CompleteTicks::is_within`].
    pub(crate) fn is_within(&self, horizon: Option<Tick>, tick: Tick) -> bool {
        self.complete.is_within(horizon, tick)
    }

    /// See [`CompleteTicks::first_from`].
    pub(crate) fn first_complete_from(&self, tick: Tick) -> Tick {
        self.complete.first_from(tick)
    }

    /// Returns the tick in which an entity was removed, if a whole tick shows that it has not just changed its chunk.
    pub(crate) fn removed_at(&self, record_index: RecordIndex) -> Option<Tick> {
        let vacated = self.records.vacated_at(record_index)?;
        self.newest_whole.is_some_and(|whole| whole.since(vacated) >= 0).then_some(vacated)
    }

    /// Stops waiting for the parts of entities that have been visible for `timeout_ticks` ticks.
    #[inline]
    pub(crate) fn time_out_missing_parts(&mut self, timeout_ticks: u16) {
        if let Some(newest) = self.newest {
            self.records.time_out_missing_parts(newest, timeout_ticks);
        }
    }

    /// Applies the entries of a state frame. `fence` is the fence that preceded the frame. After an error, this state
    /// must not be used.
    ///
    /// Returns whether the packet may be acked. It may not if it arrived too late for a delta entry that was dropped.
    /// The server would conclude from the two acks that both entries were applied.
    pub(crate) fn apply(
        &mut self,
        header: &StateHeader,
        fence: Option<u16>,
        mut entries: Cursor<'_>,
    ) -> Result<bool, Malformed> {
        let tick = header.tick();
        let mut expected = 0;
        let mut has_skipped_reshape = false;
        let mut has_dropped = false;
        let mut may_ack = true;
        while !entries.is_empty() {
            let (chunk, entry) = read_entry(&mut entries, expected)?;
            match self.apply_entry(chunk as usize, entry, tick)? {
                Outcome::Applied => {}
                Outcome::Skipped => has_skipped_reshape |= may_be_reshaped(entry),
                Outcome::Dropped => has_dropped = true,
            }
            may_ack &= self.chunks[chunk as usize].dropped.is_none_or(|dropped| !is_after(dropped, tick));
            expected = chunk + 1;
        }
        self.records.fall_back_to_far_values(&self.layout);
        if self.newest.is_none_or(|newest| is_after(tick, newest)) {
            self.newest = Some(tick);
        }
        if !has_dropped {
            self.record_piece(header, fence, has_skipped_reshape);
        }
        Ok(may_ack)
    }

    fn apply_entry(&mut self, chunk: usize, entry: &[u8], tick: Tick) -> Result<Outcome, Malformed> {
        if chunk >= self.chunks.len() {
            self.chunks.resize(chunk + 1, ChunkState::default());
        }
        let state = &mut self.chunks[chunk];
        if state.tick.is_some_and(|held| !is_after(tick, held)) {
            return Ok(Outcome::Skipped);
        }
        if let Some(DeltaEntry { base_age, previous, current }) = DeltaEntry::read(entry)? {
            let held_age = state.tick.map_or(i32::MAX, |held| tick.since(held));
            let copy = state.copy.map(|copy| &mut self.copies[usize::from(copy)]);
            let Some(copy) = copy.filter(|copy| copy.has_steps() && held_age <= base_age.into()) else {
                state.dropped = state.dropped.filter(|&later| is_after(later, tick)).or(Some(tick));
                return Ok(Outcome::Dropped);
            };
            if !previous.is_empty() && held_age > 1 {
                copy.apply_delta(previous, tick.plus(u32::MAX), &mut self.records)?;
            }
            if !current.is_empty() {
                copy.apply_delta(current, tick, &mut self.records)?;
            }
        } else if entry.is_empty() {
            if let Some(copy) = state.copy.take() {
                self.copies[usize::from(copy)].clear(tick, &mut self.records);
                self.free_copies.push(copy);
            }
        } else {
            let copy = match state.copy.or_else(|| self.free_copies.pop()) {
                Some(copy) => copy,
                // The limit is twice the number of visible chunks, to allow for chunks whose removal was lost.
                None if self.copies.len() == 2 * MAX_VISIBLE_CHUNKS => return Err(Malformed),
                None => {
                    self.copies.push(ChunkCopy::default());
                    self.copies.len() as u16 - 1
                }
            };
            state.copy = Some(copy);
            self.copies[usize::from(copy)].apply_window(entry, tick, &self.layout, &mut self.records)?;
        }
        state.tick = Some(tick);
        state.dropped = state.dropped.filter(|&later| is_after(later, tick));
        Ok(Outcome::Applied)
    }

    fn record_piece(&mut self, header: &StateHeader, fence: Option<u16>, has_skipped_reshape: bool) {
        let tick = header.tick();
        let is_newer = |than: Option<Tick>| than.is_none_or(|than| is_after(tick, than));
        let pieces = &mut self.pieces[tick.0 as usize % TRACKED_TICKS];
        if pieces.tick != tick {
            *pieces = TickPieces { tick, ..TickPieces::default() };
        }
        pieces.received |= 1 << header.piece();
        if header.is_last() && !header.is_withheld() {
            pieces.expected = Some(u64::MAX >> (63 - header.piece()));
        }
        pieces.has_skipped_reshape |= has_skipped_reshape;
        let is_whole = pieces.expected == Some(pieces.received);
        if is_whole && !pieces.has_skipped_reshape && is_newer(self.complete.newest) {
            self.complete.push(tick);
            self.records.confirm_parts(tick);
        }
        if is_whole && is_newer(self.newest_whole) {
            self.newest_whole = Some(tick);
            if self.newest == Some(tick) {
                match fence {
                    Some(fence) => self.fenced.hold(tick, fence),
                    None => {
                        self.newest_confirmed = Some(tick);
                        self.fenced = FencedTicks::default();
                    }
                }
            }
            if let Some(history) = &mut self.records.history {
                history.newest_whole = Some(tick);
            }
        }
    }

    /// Records that the ordered channel has consumed the segments before `next`.
    #[inline]
    pub(crate) fn pass_fences(&mut self, next: u16) {
        self.newest_confirmed = self.fenced.release(next).or(self.newest_confirmed);
    }

    /// Returns the next entity that was reported to the game, and is known to have been despawned or to have
    /// stopped being visible. If there is a `horizon`, a later removal waits.
    pub(crate) fn take_removed(&mut self, horizon: Option<Tick>, timeout_ticks: u16) -> Option<EntityRecord> {
        self.records.take_removed(&self.layout, |tick| {
            has_reached(self.newest_confirmed, self.newest, tick, timeout_ticks)
                && self.complete.is_within(horizon, tick)
        })
    }
}

#[inline]
fn is_after(tick: Tick, other: Tick) -> bool {
    tick.since(other) > 0
}

/// Returns whether `progress` is at least `tick`, or `newest` is at least `timeout_ticks` after `tick`.
fn has_reached(progress: Option<Tick>, newest: Option<Tick>, tick: Tick, timeout_ticks: u16) -> bool {
    progress.is_some_and(|progress| progress.since(tick) >= 0)
        || newest.is_some_and(|newest| newest.since(tick) >= timeout_ticks.into())
}
