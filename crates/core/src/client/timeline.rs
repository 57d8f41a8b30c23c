//! Delays the game's view of the entities to the render time, so that events match what is drawn.
//!
//! No event is queued. The interpolation buffer already holds each entity's recent values, so the timeline only
//! remembers which of them the game has received. The *horizon* is the newest tick that the game may see.

use roomcast_wire::Tick;
use roomcast_wire::limits::INTERPOLATION_SAMPLES;

use crate::replication::{RecordIndex, ReplicatedState, Sample};
use crate::world::{KindLayout, component_mask};

/// The longest interpolation delay. It leaves the interpolation buffer a margin for ticks that arrive early.
pub(super) const MAX_DELAY_TICKS: u32 = INTERPOLATION_SAMPLES as u32 - 4;

/// The most consecutive lost ticks that are made up for at the start and at the end of an entity's life.
pub(super) const MAX_GAP_TICKS: i32 = 4;

#[derive(Debug, Clone, Copy, Default)]
struct Entry {
    /// Whether the record is in `held`.
    is_held: bool,
    /// The components that have changed in `presented`, and that the game has not been told about.
    unreported: u64,
}

#[derive(Debug)]
pub(super) struct Timeline {
    /// While this is `None`, nothing is delayed.
    horizon: Option<Tick>,
    stride: usize,
    entries: Vec<Entry>,
    /// The components of each record's part 0, as the game sees them.
    presented: Vec<u32>,
    /// The records that have samples beyond the horizon.
    held: Vec<RecordIndex>,
}

impl Timeline {
    pub(super) fn new(state: &ReplicatedState) -> Self {
        let records = &state.records;
        Self {
            horizon: None,
            stride: state.layout.stride,
            entries: vec![Entry::default(); records.indices().len()],
            presented: records.indices().flat_map(|index| records.components(index)).copied().collect(),
            held: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn horizon(&self) -> Option<Tick> {
        self.horizon
    }

    /// Moves the horizon forward to `tick`. It starts at the newest tick, because the game has already seen that.
    pub(super) fn advance(&mut self, tick: Tick, state: &mut ReplicatedState) {
        match self.horizon {
            None => self.horizon = state.newest(),
            Some(horizon) if tick.since(horizon) > 0 => self.set_horizon(Some(tick), state),
            Some(_) => {}
        }
    }

    /// Keeps the horizon within the interpolation buffer, even if the game draws no frames.
    pub(super) fn limit_delay(&mut self, state: &mut ReplicatedState) {
        if let Some(newest) = state.newest().filter(|_| self.horizon.is_some()) {
            self.advance(newest.plus(MAX_DELAY_TICKS.wrapping_neg()), state);
        }
    }

    /// Releases everything that is delayed.
    pub(super) fn flush(&mut self, state: &mut ReplicatedState) {
        self.set_horizon(None, state);
    }

    fn set_horizon(&mut self, horizon: Option<Tick>, state: &mut ReplicatedState) {
        self.horizon = horizon;
        for record_index in self.held.drain(..) {
            self.entries[record_index as usize].is_held = false;
            state.records.mark_dirty(record_index);
        }
    }

    /// Brings the game's view of an entity up to the horizon, or up to its newest values unless `is_delayed` is set.
    /// Returns the components to report as changed, or `None` if it is too early for the entity to appear.
    pub(super) fn present(
        &mut self,
        state: &ReplicatedState,
        record_index: RecordIndex,
        is_delayed: bool,
    ) -> Option<u64> {
        let index = record_index as usize;
        if index >= self.entries.len() {
            self.entries.resize(index + 1, Entry::default());
            self.presented.resize(self.entries.len() * self.stride, 0);
        }
        let record = state.records.get(record_index);
        let kind = state.layout.kind(record.kind);
        let history = state.records.history.as_ref()?;
        let horizon = self.horizon.filter(|_| is_delayed);
        let is_due = |tick: Tick| horizon.is_none_or(|horizon| horizon.since(tick) >= 0);
        if !is_due(history.samples(record_index).next()?.tick)
            && !std::mem::replace(&mut self.entries[index].is_held, true)
        {
            self.held.push(record_index);
        }
        let sample = history.at(record_index, is_due)?;
        if !(record.is_reported || is_due(first_tick(kind, sample))) {
            return None;
        }
        let mut changed = self.entries[index].unreported | record.changed & !component_mask(&kind.parts[0]);
        let presented = &mut self.presented[index * self.stride..][..kind.parts[0].len()];
        for (i, (component, &value)) in presented.iter_mut().zip(sample.components).enumerate() {
            changed |= u64::from(std::mem::replace(component, value) != value) << i;
        }
        Some(if record.is_reported { changed } else { record.changed })
    }

    /// Sets the changes that the next call of [`present`](Self::present) returns again.
    pub(super) fn keep_changes(&mut self, record_index: RecordIndex, changed: u64) {
        self.entries[record_index as usize].unreported = changed;
    }

    /// Returns part 0 of an entity that has been reported to the game.
    pub(super) fn components(&self, record_index: RecordIndex) -> &[u32] {
        &self.presented[record_index as usize * self.stride..][..self.stride]
    }
}

/// Returns the tick in which an entity appears, given its first sample. A motion carries its own start tick, so a
/// projectile starts at its origin even if its first snapshots were lost.
pub(super) fn first_tick(kind: &KindLayout, first: Sample<'_>) -> Tick {
    let start = kind.motion_start(first.components);
    start.filter(|&start| (0..=MAX_GAP_TICKS).contains(&first.tick.since(start))).unwrap_or(first.tick)
}
