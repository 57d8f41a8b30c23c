//! Encodes one chunk, as a window entry or as a delta.

use arrayvec::ArrayVec;
use roomcast_wire::limits::MAX_COMPONENTS;
use roomcast_wire::{BitWriter, EntityId, PlayerId};

use super::chunk::{Chunk, StepHistory, Window};
use super::far::{Coarsening, write_sample_age};
use super::format::{CHUNK_SLOTS, slots_of, write_set, write_subset, write_width};
use super::rice::{write_column, zigzag};
use super::values::Values;

/// How many bits each component of a chunk takes in one entry or delta. The encoder adds to it.
pub(super) type ComponentBits = [u16];

/// Everything that is needed to encode one chunk.
pub(super) struct ChunkEncoder<'a, I> {
    pub(super) chunk: &'a Chunk,
    /// The full width of each of the chunk's components.
    pub(super) bits: &'a [u32],
    pub(super) values: &'a Values,
    pub(super) stride: usize,
    /// The index of the chunk's first component within an entity's row.
    pub(super) first_component: usize,
    /// Set for a far chunk.
    pub(super) coarsening: Option<Coarsening>,
    /// Returns the id and the owner of the entity with an index.
    pub(super) identify: I,
}

impl<I: Fn(u16) -> (EntityId, Option<PlayerId>)> ChunkEncoder<'_, I> {
    /// Appends a window entry. With `has_steps`, it also carries the steps that later deltas are decoded against.
    pub(super) fn window(
        &self,
        window: Window,
        has_steps: bool,
        history: &StepHistory<&[u16]>,
        commit_number: u64,
        out: &mut Vec<u8>,
        sizes: &mut ComponentBits,
    ) {
        let chunk = self.chunk;
        let writer = &mut BitWriter::new(out);
        let versions = chunk.versions_in(window);
        let fresh = versions.map_or(chunk.occupied, |versions| chunk.fresh_within(versions));
        let is_reshaped = versions.is_none_or(|versions| chunk.is_reshaped_within(versions));
        writer.flag(false);
        writer.flag(is_reshaped);
        if is_reshaped {
            writer.flag(versions.is_none());
            write_set(writer, chunk.occupied);
            if versions.is_none() {
                writer.bits(chunk.key.kind.0.into(), 8);
                writer.bits(chunk.key.part.into(), 2);
                Coarsening::write(self.coarsening, writer);
            } else {
                write_subset(writer, fresh, chunk.occupied);
            }
        }
        if self.coarsening.is_some() {
            write_sample_age(writer, commit_number - chunk.sampled_commit);
        }
        self.records(fresh, writer, sizes);
        if let Some(versions) = versions {
            self.low_bits(versions, chunk.occupied & !fresh, history, writer, sizes);
        }
        writer.align();
        if has_steps {
            let changed = chunk.changed_within(1, chunk.occupied);
            write_subset(writer, changed, chunk.occupied);
            write_subset(
                writer,
                chunk.changed_within(2, chunk.occupied & !changed),
                chunk.occupied & !changed,
            );
            self.columns(chunk.occupied, writer, sizes, |at, bits| zigzag(self.values.steps[at], bits));
            writer.align();
        }
    }

    /// Appends the delta of the chunk's current version. It must be called in the commit that made that version.
    pub(super) fn delta(&self, out: &mut Vec<u8>, sizes: &mut ComponentBits) {
        let chunk = self.chunk;
        let writer = &mut BitWriter::new(out);
        let fresh = chunk.fresh_within(1);
        let is_reshaped = chunk.is_reshaped_within(1);
        writer.flag(is_reshaped);
        if is_reshaped {
            write_set(writer, chunk.occupied);
            write_subset(writer, fresh, chunk.occupied);
            self.records(fresh, writer, sizes);
        }
        let changed = chunk.changed_within(1, chunk.occupied & !fresh);
        write_subset(writer, changed, chunk.occupied & !fresh);
        self.columns(changed, writer, sizes, |at, _| self.values.residuals[at]);
        writer.align();
    }

    /// Returns the index in [`Values`] of a slot's first component.
    #[inline]
    fn row(&self, slot: usize) -> usize {
        usize::from(self.chunk.entity(slot)) * self.stride + self.first_component
    }

    fn records(&self, fresh: u64, writer: &mut BitWriter, sizes: &mut ComponentBits) {
        for slot in slots_of(fresh) {
            let (id, owner) = (self.identify)(self.chunk.entity(slot));
            writer.bits(id.index.into(), 16);
            writer.varint(id.generation);
            writer.varint(owner.map_or(0, PlayerId::get));
            let components = &self.values.components[self.row(slot)..];
            for ((&component, &width), size) in components.iter().zip(self.bits).zip(&mut *sizes) {
                writer.bits(component, width);
                *size += width as u16;
            }
        }
    }

    /// Writes the slots of `kept` that changed within the window, and the low bits of their components (W-LSB).
    fn low_bits(
        &self,
        versions: u32,
        kept: u64,
        history: &StepHistory<&[u16]>,
        writer: &mut BitWriter,
        sizes: &mut ComponentBits,
    ) {
        let changed = self.chunk.changed_within(versions, kept);
        write_subset(writer, changed, kept);
        let mut widths = ArrayVec::<(usize, u32), MAX_COMPONENTS>::new();
        for (component, &bits) in self.bits.iter().enumerate() {
            let width = history.width(component, self.chunk.version, versions).min(bits);
            write_width(writer, width, bits);
            if width > 0 {
                widths.push((component, width));
                sizes[component] += (width * changed.count_ones()) as u16;
            }
        }
        for slot in slots_of(changed) {
            let components = &self.values.components[self.row(slot)..];
            for &(component, width) in &widths {
                writer.bits(components[component], width);
            }
        }
    }

    /// Writes one column for each component. `number` gets an index in [`Values`] and the component's width.
    fn columns(
        &self,
        slots: u64,
        writer: &mut BitWriter,
        sizes: &mut ComponentBits,
        number: impl Fn(usize, u32) -> u32,
    ) {
        let rows: ArrayVec<usize, CHUNK_SLOTS> = slots_of(slots).map(|slot| self.row(slot)).collect();
        let numbers = &mut [0; CHUNK_SLOTS][..rows.len()];
        for (component, &bits) in self.bits.iter().enumerate() {
            for (out, row) in numbers.iter_mut().zip(&rows) {
                *out = number(row + component, bits);
            }
            let start = writer.bits_written();
            write_column(writer, numbers, bits);
            // The first bit says only whether the column is there, and counts as framing.
            sizes[component] += (writer.bits_written() - start - 1) as u16;
        }
    }
}
