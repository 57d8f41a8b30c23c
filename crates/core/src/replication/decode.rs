//! A client's copy of one chunk, and the decoding of the chunk's window entries and deltas.
//!
//! Only the chunk's own entries write its values, because the next entry is decoded against them.

use std::sync::Arc;

use arrayvec::ArrayVec;
use roomcast_wire::limits::MAX_COMPONENTS;
use roomcast_wire::{BitReader, EntityId, Malformed, PlayerId, Tick, low_mask};

use super::entity_table::EntityTable;
use super::far::{Coarsening, read_sample_age};
use super::far_values::FarSample;
use super::format::{CHUNK_SLOTS, read_set, read_subset, read_width, slots_of};
use super::record::RecordIndex;
use super::rice::{read_column, signed, unzigzag};
use crate::pool::prefetch;
use crate::world::{Kind, Layout, PARTS, PartMap};

/// Returns whether an entry may have added entities to its chunk. Any delta entry counts, because it can follow a
/// lost one that did.
pub(super) fn may_be_reshaped(entry: &[u8]) -> bool {
    BitReader::new(entry).bits(2) != 0
}

/// What a chunk holds. It is known after the first full entry.
#[derive(Debug, Clone, Copy)]
struct Contents {
    /// It is `None` if the client's schema has none of the chunk's fields. The chunk is then decoded and ignored.
    kind: Option<Kind>,
    part: usize,
    /// The index of the part's first component among the entity's components.
    first_component: usize,
    /// Set for a far chunk.
    coarsening: Option<Coarsening>,
}

#[derive(Debug, Default)]
pub(super) struct ChunkCopy {
    contents: Option<Contents>,
    /// Converts each slot's values, if the server has another version of the schema.
    map: Option<Arc<PartMap>>,
    occupied: u64,
    /// Whether `steps` is valid, so that deltas can be applied.
    has_steps: bool,
    /// The slots that changed in the last version, and those that last changed in the version before it.
    changed: u64,
    paused: u64,
    /// The width of each component.
    bits: Vec<u32>,
    record_indices: Vec<RecordIndex>,
    /// For a far chunk, the owner of each slot's entity.
    owners: Vec<Option<PlayerId>>,
    values: Vec<u32>,
    /// The last step of each value, which predicts its next step.
    steps: Vec<u32>,
}

impl ChunkCopy {
    pub(super) fn has_steps(&self) -> bool {
        self.has_steps
    }

    /// Applies a window entry that is newer than all earlier entries. After an error, the copy must not be used.
    pub(super) fn apply_window(
        &mut self,
        entry: &[u8],
        tick: Tick,
        layout: &Layout,
        records: &mut EntityTable,
    ) -> Result<(), Malformed> {
        self.prefetch();
        let reader = &mut BitReader::new(entry).ahead(1);
        let is_reshaped = reader.flag();
        let is_full = is_reshaped && reader.flag();
        let fresh =
            if is_reshaped { self.reshape(reader, is_full.then_some(layout), tick, records)? } else { 0 };
        let contents = self.contents.ok_or(Malformed)?;
        let sample_age = if contents.coarsening.is_some() { read_sample_age(reader) } else { 0 };
        let sampled = tick.plus(sample_age.wrapping_neg());
        self.read_records(reader, contents, fresh, tick, records)?;
        let changed = if is_full { 0 } else { self.read_low_bits(reader, self.occupied & !fresh)? };
        self.has_steps = reader.bits_left() >= 8;
        if self.has_steps {
            *reader = reader.ahead(reader.bits_left() as u32 % 8);
            self.changed = read_subset(reader, self.occupied)?;
            self.paused = read_subset(reader, self.occupied & !self.changed)?;
            self.read_columns(reader, self.occupied, |_, _, number, _, step| *step = number)?;
        }
        reader.check()?;
        self.publish(contents, fresh | changed, sampled, records);
        Ok(())
    }

    /// Applies the delta of `tick` to the version before it. After an error, the copy must not be used.
    pub(super) fn apply_delta(
        &mut self,
        delta: &[u8],
        tick: Tick,
        records: &mut EntityTable,
    ) -> Result<(), Malformed> {
        self.prefetch();
        let contents = self.contents.ok_or(Malformed)?;
        let reader = &mut BitReader::new(delta);
        let fresh = if reader.flag() { self.reshape(reader, None, tick, records)? } else { 0 };
        self.read_records(reader, contents, fresh, tick, records)?;
        let changed = read_subset(reader, self.occupied & !fresh)?;
        // The records load while the columns are decoded.
        for slot in slots_of(contents.kind.map_or(0, |_| changed)) {
            records.prefetch(self.record_indices[slot]);
        }
        let paused = self.paused;
        self.read_columns(reader, changed, |slot, bits, residual, value, step| {
            if paused >> slot & 1 == 0 {
                *step = step.wrapping_add(residual);
                *value = value.wrapping_add(*step) & low_mask(bits);
            } else {
                let difference = (*step << 1).wrapping_add(residual);
                *step = (signed(difference, bits) >> 1).cast_unsigned();
                *value = value.wrapping_add(difference) & low_mask(bits);
            }
        })?;
        self.paused = self.changed & !(fresh | changed);
        self.changed = fresh | changed;
        self.publish(contents, fresh | changed, tick, records);
        Ok(())
    }

    #[inline]
    fn prefetch(&self) {
        prefetch(self.values.as_slice());
        prefetch(self.steps.as_slice());
        prefetch(self.record_indices.as_slice());
    }

    /// Vacates the slots that became empty or fresh, and returns the fresh slots. `layout` is given for a full entry.
    fn reshape(
        &mut self,
        reader: &mut BitReader,
        layout: Option<&Layout>,
        tick: Tick,
        records: &mut EntityTable,
    ) -> Result<u64, Malformed> {
        let occupied = read_set(reader)?;
        let fresh = if layout.is_some() { occupied } else { read_subset(reader, occupied)? };
        let kept = occupied & !fresh;
        if kept & !self.occupied != 0 {
            return Err(Malformed);
        }
        self.vacate(!kept, tick, records);
        if let Some(layout) = layout {
            self.read_contents(reader, layout)?;
        }
        let span = 64 - occupied.leading_zeros() as usize;
        self.record_indices.resize(span, 0);
        if self.contents.is_some_and(|contents| contents.coarsening.is_some()) {
            self.owners.resize(span, None);
        }
        self.values.resize(span * self.bits.len(), 0);
        self.steps.resize(span * self.bits.len(), 0);
        Ok(fresh)
    }

    fn read_contents(&mut self, reader: &mut BitReader, layout: &Layout) -> Result<(), Malformed> {
        let kind = Kind(reader.bits(8) as u8);
        let part = reader.bits(2) as usize;
        let coarsening = Coarsening::read(reader);
        let effect = layout.state_map.as_ref().map_or(layout.effect().index(), |map| map.kinds.len());
        if kind.index() > effect || part >= PARTS.len() || coarsening.is_some() && part != 0 {
            return Err(Malformed);
        }
        let map =
            layout.state_map.as_ref().and_then(|map| map.kinds.get(kind.index())).map(|parts| &parts[part]);
        let own_kind = if kind.index() == effect { layout.effect() } else { kind };
        let (kind, bits) = match map {
            Some(map) => (map.kind, &map.bits[..]),
            None => (Some(own_kind), &layout.kind(own_kind).bits[layout.kind(own_kind).parts[part].clone()]),
        };
        if bits.is_empty() {
            return Err(Malformed);
        }
        let first_component = kind.map_or(0, |kind| layout.kind(kind).parts[part].start);
        self.contents = Some(Contents { kind, part, first_component, coarsening });
        self.map = map.cloned();
        self.bits.clear();
        self.bits.extend_from_slice(bits);
        coarsening.map_or(Ok(()), |coarsening| coarsening.narrow(&mut self.bits))
    }

    fn read_records(
        &mut self,
        reader: &mut BitReader,
        Contents { kind, part, coarsening, .. }: Contents,
        fresh: u64,
        tick: Tick,
        records: &mut EntityTable,
    ) -> Result<(), Malformed> {
        for slot in slots_of(fresh) {
            let id = EntityId { index: reader.bits(16) as u16, generation: reader.varint()? };
            let owner = PlayerId::new(reader.varint()?);
            let row = slot * self.bits.len()..(slot + 1) * self.bits.len();
            for (value, &width) in self.values[row.clone()].iter_mut().zip(&self.bits) {
                *value = reader.bits(width);
            }
            self.steps[row].fill(0);
            reader.check()?;
            if let Some(kind) = kind {
                self.record_indices[slot] =
                    records.add_slot((id, owner), (kind, part), coarsening.is_some(), tick)?;
            }
            self.occupied |= 1 << slot;
            if coarsening.is_some() {
                self.owners[slot] = owner;
            }
        }
        Ok(())
    }

    /// Reads which slots of `kept` have changed and the low bits of their values, and returns those slots.
    fn read_low_bits(&mut self, reader: &mut BitReader, kept: u64) -> Result<u64, Malformed> {
        let changed = read_subset(reader, kept)?;
        let mut changed_components = ArrayVec::<ChangedComponent, MAX_COMPONENTS>::new();
        let mut slot_bits = 0;
        for (component, &bits) in self.bits.iter().enumerate() {
            let width = read_width(reader, bits);
            if width > 0 {
                changed_components.push(ChangedComponent {
                    component,
                    offset: slot_bits,
                    width,
                    mask: low_mask(bits),
                });
            }
            slot_bits += width;
        }
        // Decodes one component at a time, so that its width stays in a register and no slot depends on the previous
        // slot.
        for change in &changed_components {
            let mut reader = reader.ahead(change.offset);
            for slot in slots_of(changed) {
                let value = &mut self.values[slot * self.bits.len() + change.component];
                *value = change.resolve(*value, reader.peek(change.width));
                reader = reader.ahead(slot_bits);
            }
        }
        *reader = reader.ahead(slot_bits * changed.count_ones());
        Ok(changed)
    }

    /// Reads one column for each component. For each of `slots`, calls `apply` with the slot, the component's width,
    /// the number that was read, the value and the step.
    #[inline]
    fn read_columns(
        &mut self,
        reader: &mut BitReader,
        slots: u64,
        apply: impl Fn(usize, u32, u32, &mut u32, &mut u32),
    ) -> Result<(), Malformed> {
        let numbers = &mut [0; CHUNK_SLOTS][..slots.count_ones() as usize];
        let components = self.bits.len();
        let values = &mut self.values[..];
        let steps = &mut self.steps[..values.len()];
        for (component, &bits) in self.bits.iter().enumerate() {
            read_column(reader, numbers, bits)?;
            for (slot, &number) in slots_of(slots).zip(&*numbers) {
                let at = slot * components + component;
                apply(slot, bits, unzigzag(number), &mut values[at], &mut steps[at]);
            }
        }
        Ok(())
    }

    /// Gives the values of `slots` to their entities.
    fn publish(&self, contents: Contents, slots: u64, tick: Tick, records: &mut EntityTable) {
        let row = |slot: usize| &self.values[slot * self.bits.len()..][..self.bits.len()];
        let place = (contents.part, contents.first_component);
        if contents.coarsening.is_none() && self.map.is_none() {
            for slot in slots_of(slots) {
                records.write(self.record_indices[slot], place, row(slot), tick);
            }
            return;
        }
        for slot in slots_of(contents.kind.map_or(0, |_| slots)) {
            let mut values: ArrayVec<u32, MAX_COMPONENTS> = row(slot).iter().copied().collect();
            if let Some(coarsening) = contents.coarsening {
                coarsening.restore(&mut values);
            }
            if let Some(map) = &self.map {
                values = map.convert(&values);
            }
            match contents.coarsening {
                Some(Coarsening { interval, .. }) => {
                    let sample = FarSample { tick, interval, owner: self.owners[slot] };
                    records.write_far(self.record_indices[slot], &values, sample);
                }
                None => records.write(self.record_indices[slot], place, &values, tick),
            }
        }
    }

    /// Empties the copy, and keeps its memory for another chunk.
    pub(super) fn clear(&mut self, tick: Tick, records: &mut EntityTable) {
        self.vacate(u64::MAX, tick, records);
        self.contents = None;
        self.has_steps = false;
    }

    fn vacate(&mut self, slots: u64, tick: Tick, records: &mut EntityTable) {
        if let Some(Contents { kind, part, coarsening, .. }) = self.contents {
            for slot in slots_of(kind.map_or(0, |_| self.occupied & slots)) {
                records.remove_slot(self.record_indices[slot], part, coarsening.is_some(), tick);
            }
            self.occupied &= !slots;
        }
    }
}

/// A component for which an entry has bits.
struct ChangedComponent {
    component: usize,
    /// The offset of the component within one slot's bits.
    offset: u32,
    width: u32,
    mask: u32,
}

impl ChangedComponent {
    /// Returns the value nearest to `held` that ends in the bits `low` (W-LSB decoding). At the component's
    /// full width, that is `low` itself.
    #[inline]
    fn resolve(&self, held: u32, low: u32) -> u32 {
        let unused_bits = 32 - self.width;
        let step = (low.wrapping_sub(held) << unused_bits) as i32 >> unused_bits;
        held.wrapping_add_signed(step) & self.mask
    }
}
