//! The entities that a client knows, and the queues of changes and removals that its game has not yet
//! received.
//!
//! An entity that changes sector leaves one chunk and enters another, and either of the two entries may be
//! lost. So an entity that has vacated its last slot *lingers* until that tick or a later tick is whole.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use arrayvec::ArrayVec;
use roomcast_wire::limits::{MAX_COMPONENTS, MAX_ENTITIES};
use roomcast_wire::{EntityId, Malformed, PlayerId, Tick};

use super::completeness::{Completeness, VisibilityPeriod};
use super::far_values::{FarSample, FarValues};
use super::interpolation_buffer::InterpolationBuffer;
use super::record::{EntityRecord, RecordIndex};
use crate::pool::prefetch;
use crate::world::{Kind, Layout, PARTS, component_mask};

/// The most records that are held: one for each entity of a full room, and the same number for entities whose
/// removal has not yet been reported.
const MAX_RECORDS: usize = 2 * MAX_ENTITIES;

/// Tracks the chunk slots of one part of an entity.
#[derive(Debug, Clone, Copy, Default)]
struct PartState {
    /// The number of slots that the part occupies. It can be above 1, because the copies of the chunks can be
    /// from different ticks.
    slot_count: u32,
    /// The latest tick in which the part vacated a slot.
    vacated: Option<Tick>,
    is_lingering: bool,
}

#[derive(Debug)]
pub(crate) struct EntityTable {
    stride: usize,
    records: Vec<EntityRecord>,
    part_states: Vec<[PartState; PARTS.len()]>,
    visibilities: Vec<VisibilityPeriod>,
    /// The records whose completeness is unknown, each listed once. A freed record may still be in the list.
    awaiting_parts: Vec<RecordIndex>,
    components: Vec<u32>,
    free: Vec<RecordIndex>,
    by_id: HashMap<EntityId, RecordIndex>,
    dirty: VecDeque<RecordIndex>,
    lingering: VecDeque<(RecordIndex, usize)>,
    far: FarValues,
    /// Present only if the client interpolates.
    pub(crate) history: Option<Box<InterpolationBuffer>>,
}

impl EntityTable {
    pub(super) fn new(stride: usize) -> Self {
        Self {
            stride,
            records: Vec::new(),
            part_states: Vec::new(),
            visibilities: Vec::new(),
            awaiting_parts: Vec::new(),
            components: Vec::new(),
            free: Vec::new(),
            by_id: HashMap::new(),
            dirty: VecDeque::new(),
            lingering: VecDeque::new(),
            far: FarValues::new(stride),
            history: None,
        }
    }

    /// Creates the interpolation buffer, with one sample of each visible entity.
    pub(super) fn enable_history(&mut self, newest_whole: Option<Tick>) {
        let mut history = InterpolationBuffer::new(self.stride, newest_whole);
        for record_index in self.indices() {
            if let Some(tick) = self.get(record_index).tick(0) {
                history.record(record_index, tick, self.components(record_index), true, 0);
            }
        }
        self.history = Some(Box::new(history));
    }

    /// Returns the index of a visible entity's record.
    #[inline]
    pub(crate) fn find(&self, id: EntityId) -> Option<RecordIndex> {
        self.by_id.get(&id).copied().filter(|&record_index| self.get(record_index).has_part(0))
    }

    /// Returns the indices of all records, including those of entities that are not visible.
    pub(crate) fn indices(&self) -> Range<RecordIndex> {
        0..self.records.len() as RecordIndex
    }

    #[inline]
    pub(crate) fn get(&self, record_index: RecordIndex) -> &EntityRecord {
        &self.records[record_index as usize]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, record_index: RecordIndex) -> &mut EntityRecord {
        &mut self.records[record_index as usize]
    }

    #[inline]
    pub(crate) fn components(&self, record_index: RecordIndex) -> &[u32] {
        &self.components[record_index as usize * self.stride..][..self.stride]
    }

    #[inline]
    pub(super) fn prefetch(&self, record_index: RecordIndex) {
        prefetch(&self.get(record_index).changed);
        prefetch(&self.components[record_index as usize * self.stride]);
    }

    /// Records that a part of an entity got a slot in an entry of `tick`. The caller must call
    /// [`write`](Self::write) next.
    pub(super) fn add_slot(
        &mut self,
        (id, owner): (EntityId, Option<PlayerId>),
        (kind, part): (Kind, usize),
        is_far: bool,
        tick: Tick,
    ) -> Result<RecordIndex, Malformed> {
        let record_index = match self.by_id.get(&id) {
            Some(&record_index) if self.get(record_index).kind == kind => record_index,
            Some(_) => return Err(Malformed),
            None => self.insert(id, kind)?,
        };
        if part == 0 {
            self.track_visibility(record_index, tick);
        }
        self.part_states[record_index as usize][part].slot_count += 1;
        if is_far {
            self.far.add_slot(record_index);
        } else if part == 0 {
            let record = self.get_mut(record_index);
            if std::mem::take(&mut record.far_interval) > 0 {
                // The exact values replace the coarse ones even if they are older, because they may never change again.
                record.ticks[0] = tick;
            }
            if record.tick(0).is_none_or(|held| tick.since(held) >= 0) {
                self.set_owner(record_index, owner);
            }
        }
        Ok(record_index)
    }

    fn set_owner(&mut self, record_index: RecordIndex, owner: Option<PlayerId>) {
        if std::mem::replace(&mut self.get_mut(record_index).owner, owner) != owner {
            self.mark_dirty(record_index);
        }
    }

    /// Starts or extends an entity's visibility period, just before its part 0 gets a slot.
    fn track_visibility(&mut self, record_index: RecordIndex, tick: Tick) {
        let record = &mut self.records[record_index as usize];
        let visibility = &mut self.visibilities[record_index as usize];
        if record.has_part(0) {
            visibility.extend(tick, self.part_states[record_index as usize][0].slot_count);
            return;
        }
        if visibility.completeness != Completeness::Unknown {
            self.awaiting_parts.push(record_index);
        }
        *visibility = VisibilityPeriod::new(tick);
        record.reported_owner = None;
    }

    /// Returns the tick in which an entity's part 0 vacated its last slot, if it has none.
    pub(super) fn vacated_at(&self, record_index: RecordIndex) -> Option<Tick> {
        let part = &self.part_states[record_index as usize][0];
        part.vacated.filter(|_| part.slot_count == 0)
    }

    pub(crate) fn completeness(&self, record_index: RecordIndex) -> Completeness {
        self.visibilities[record_index as usize].completeness
    }

    /// Confirms the parts of the entities that were visible in `tick`, which is complete.
    #[inline]
    pub(super) fn confirm_parts(&mut self, tick: Tick) {
        self.resolve_awaiting_parts(Completeness::Confirmed, |visibility, part_state| {
            visibility.covers(tick, part_state.slot_count, part_state.vacated)
        });
    }

    /// Stops waiting for a complete tick for the entities that became visible at least `timeout_ticks` ticks
    /// before `newest`.
    #[inline]
    pub(super) fn time_out_missing_parts(&mut self, newest: Tick, timeout_ticks: u16) {
        self.resolve_awaiting_parts(Completeness::TimedOut, |visibility, part_state| {
            part_state.slot_count > 0 && visibility.ticks_until(newest) >= timeout_ticks.into()
        });
    }

    fn resolve_awaiting_parts(
        &mut self,
        completeness: Completeness,
        applies: impl Fn(&VisibilityPeriod, &PartState) -> bool,
    ) {
        let mut awaiting_parts = std::mem::take(&mut self.awaiting_parts);
        awaiting_parts.retain(|&record_index| {
            let record = *self.get(record_index);
            let visibility = &mut self.visibilities[record_index as usize];
            if record.has_part(0) && !applies(visibility, &self.part_states[record_index as usize][0]) {
                return true;
            }
            visibility.completeness = completeness;
            if record.has_part(0) && !record.is_reported {
                self.mark_dirty(record_index);
            }
            false
        });
        self.awaiting_parts = awaiting_parts;
    }

    fn insert(&mut self, id: EntityId, kind: Kind) -> Result<RecordIndex, Malformed> {
        let record = EntityRecord {
            id,
            kind,
            owner: None,
            reported_owner: None,
            changed: 0,
            is_reported: false,
            is_dirty: false,
            parts: 0,
            far_interval: 0,
            ticks: Default::default(),
        };
        let record_index = match self.free.pop() {
            Some(record_index) => record_index,
            None if self.records.len() == MAX_RECORDS => return Err(Malformed),
            None => {
                self.records.push(record);
                self.part_states.push(Default::default());
                self.visibilities.push(VisibilityPeriod::default());
                self.awaiting_parts.push(self.records.len() as RecordIndex - 1);
                self.components.resize(self.records.len() * self.stride, 0);
                self.records.len() as RecordIndex - 1
            }
        };
        // A freed record may still be in the dirty queue, and must not be queued twice.
        *self.get_mut(record_index) = EntityRecord { is_dirty: self.get(record_index).is_dirty, ..record };
        self.by_id.insert(id, record_index);
        Ok(record_index)
    }

    pub(super) fn remove_slot(
        &mut self,
        record_index: RecordIndex,
        part_index: usize,
        is_far: bool,
        tick: Tick,
    ) {
        if part_index == 0 {
            self.far.remove_slot(record_index, is_far);
        }
        let part = &mut self.part_states[record_index as usize][part_index];
        part.slot_count -= 1;
        part.vacated = part.vacated.filter(|later| later.since(tick) > 0).or(Some(tick));
        if part.slot_count == 0 && !part.is_lingering {
            part.is_lingering = true;
            self.lingering.push_back((record_index, part_index));
        }
    }

    /// Sets a part's values as of `tick`, unless another chunk has already supplied newer values.
    #[inline(always)]
    pub(super) fn write(
        &mut self,
        record_index: RecordIndex,
        (part, first_component): (usize, usize),
        values: &[u32],
        tick: Tick,
    ) {
        let record = &mut self.records[record_index as usize];
        let mut changed = match record.tick(part) {
            Some(held) if held.since(tick) > 0 => return,
            Some(_) => 0,
            None => component_mask(&(0..values.len())),
        };
        if part == 0
            && let Some(history) = &mut self.history
        {
            history.record(record_index, tick, values, !record.has_part(0), record.far_interval);
        }
        record.parts |= 1 << part;
        record.ticks[part] = tick;
        let components = &mut self.components[record_index as usize * self.stride + first_component..];
        for (i, (component, &value)) in components.iter_mut().zip(values).enumerate() {
            changed |= u64::from(*component != value) << i;
            *component = value;
        }
        if changed != 0 {
            record.changed |= changed << first_component;
            if !std::mem::replace(&mut record.is_dirty, true) {
                self.dirty.push_back(record_index);
            }
        }
    }

    /// Stores the values of an entity's far slot. They become its values if it has no near slot.
    pub(super) fn write_far(&mut self, record_index: RecordIndex, values: &[u32], sample: FarSample) {
        self.far.store(record_index, values, sample);
        self.use_far_values(record_index, values.len());
    }

    /// Gives their far values to the entities that have lost their last near slot. It is called after a whole frame,
    /// because an entity that changes sector usually gets its next slot in the same frame.
    #[inline]
    pub(super) fn fall_back_to_far_values(&mut self, layout: &Layout) {
        while let Some(record_index) = self.far.take_left_near() {
            self.use_far_values(record_index, layout.kind(self.get(record_index).kind).parts[0].len());
        }
    }

    fn use_far_values(&mut self, record_index: RecordIndex, components: usize) {
        let slot_count = self.part_states[record_index as usize][0].slot_count;
        let Some((values, FarSample { tick, interval, owner })) =
            self.far.get_if_only(record_index, slot_count)
        else {
            return;
        };
        let record = &mut self.records[record_index as usize];
        // Exact values of the same tick are better.
        if record.tick(0).is_none_or(|held| tick.since(held) >= i32::from(record.far_interval == 0)) {
            record.far_interval = interval;
            let values: ArrayVec<u32, MAX_COMPONENTS> = values[..components].iter().copied().collect();
            self.write(record_index, (0, 0), &values, tick);
            self.set_owner(record_index, owner);
        }
    }

    /// Queues a record for [`take_dirty`](Self::take_dirty).
    #[inline]
    pub(crate) fn mark_dirty(&mut self, record_index: RecordIndex) {
        if !std::mem::replace(&mut self.get_mut(record_index).is_dirty, true) {
            self.dirty.push_back(record_index);
        }
    }

    /// Removes the next record from the dirty queue if `is_wanted` accepts it, and clears the record's
    /// changes.
    #[inline]
    pub(crate) fn take_dirty_if(&mut self, is_wanted: impl Fn(&EntityRecord) -> bool) -> Option<RecordIndex> {
        let record_index =
            self.dirty.pop_front_if(|record_index| is_wanted(&self.records[*record_index as usize]))?;
        let record = self.get_mut(record_index);
        record.changed = 0;
        record.is_dirty = false;
        Some(record_index)
    }

    /// Removes and returns the next visible entity that has appeared or changed.
    #[inline]
    pub(crate) fn take_dirty(&mut self) -> Option<RecordIndex> {
        loop {
            let record_index = self.dirty.pop_front()?;
            self.get_mut(record_index).is_dirty = false;
            if self.get(record_index).has_part(0) {
                return Some(record_index);
            }
        }
    }

    /// Removes lingering parts for which `is_confirmed` accepts the tick in which they last vacated a slot.
    /// Stops at the first removed entity that was reported to the game, and returns it.
    pub(super) fn take_removed(
        &mut self,
        layout: &Layout,
        is_confirmed: impl Fn(Tick) -> bool,
    ) -> Option<EntityRecord> {
        loop {
            let &(record_index, part) = self.lingering.front()?;
            let record = &mut self.records[record_index as usize];
            let states = &mut self.part_states[record_index as usize];
            let before = *record;
            let state = &mut states[part];
            if state.slot_count == 0 && !state.vacated.is_none_or(&is_confirmed) {
                return None;
            }
            self.lingering.pop_front();
            state.is_lingering = false;
            if state.slot_count > 0 {
                continue;
            }
            *state = PartState::default();
            record.parts &= !(1 << part);
            record.is_reported &= part != 0;
            if record.parts == 0 && states.iter().all(|state| state.slot_count == 0 && !state.is_lingering) {
                self.by_id.remove(&before.id);
                self.free.push(record_index);
            } else if part != 0 {
                record.changed |= component_mask(&layout.kind(record.kind).parts[part]);
                self.mark_dirty(record_index);
            }
            if part == 0 && before.is_reported {
                return Some(before);
            }
        }
    }
}
