//! Builds the deltas and the entries of a room's chunks.

use std::ops::Range;

use roomcast_wire::{EntityId, PlayerId};

use super::{Placement, Replicator, bits, far_kind};
use crate::replication::chunk::StepHistory;
use crate::replication::delta::DeltaEntry;
use crate::replication::encode::{ChunkEncoder, ComponentBits};
use crate::replication::entry_cache::{Form, Span};
use crate::replication::format::ChunkId;
use crate::world::Kind;

impl Replicator {
    /// Encodes the delta of each chunk that has a new version.
    pub(super) fn encode_deltas(&mut self) {
        let parity = self.commit_number as usize % 2;
        let mut buffer = std::mem::take(&mut self.deltas[parity]);
        buffer.clear();
        let mut delta_bits = std::mem::take(&mut self.delta_bits);
        while let Some(id) = self.touched.pop() {
            if self.chunks[id as usize].has_delta() {
                let sizes = &mut delta_bits[self.delta_row(id, self.commit_number)];
                sizes.fill(0);
                let delta = Span::append(&mut buffer, |out| self.encoder(id).delta(out, sizes));
                self.chunks[id as usize].deltas[0] = delta;
            }
        }
        self.deltas[parity] = buffer;
        self.delta_bits = delta_bits;
    }

    /// Returns where the sizes of a chunk's delta from one commit are in `delta_bits`.
    fn delta_row(&self, id: ChunkId, commit_number: u64) -> Range<usize> {
        let start = (2 * id as usize + commit_number as usize % 2) * self.layout.stride;
        start..start + self.layout.stride
    }

    /// Returns a chunk's kind, and which of the kind's components it holds.
    pub(in crate::replication) fn contents(&self, id: ChunkId) -> (Kind, Range<usize>) {
        let key = self.chunks[id as usize].key;
        (key.kind, self.layout.kind(key.kind).parts[usize::from(key.part)].clone())
    }

    /// Appends one of a chunk's entries.
    pub(in crate::replication) fn encode(
        &self,
        id: ChunkId,
        form: Form,
        out: &mut Vec<u8>,
        sizes: &mut ComponentBits,
    ) {
        let history = StepHistory(&self.step_history[self.history_of(id)]);
        match form {
            Form::Deltas { with_previous } => {
                let entry = self.delta_entry(id, with_previous);
                entry.write(out);
                for (age, _) in
                    (0..).zip([entry.current, entry.previous]).filter(|(_, delta)| !delta.is_empty())
                {
                    let row = &self.delta_bits[self.delta_row(id, self.commit_number - age)];
                    for (size, bits) in sizes.iter_mut().zip(row) {
                        *size += bits;
                    }
                }
            }
            Form::Window(window) => {
                self.encoder(id).window(window, false, &history, self.commit_number, out, sizes)
            }
            Form::WindowWithSteps(window) => {
                self.encoder(id).window(window, true, &history, self.commit_number, out, sizes)
            }
        }
    }

    fn delta_entry(&self, id: ChunkId, with_previous: bool) -> DeltaEntry<'_> {
        let chunk = &self.chunks[id as usize];
        let commit_number = self.commit_number;
        let (_, base_age) =
            chunk.recent_deltas(commit_number, with_previous).expect("a subscription has checked it");
        let delta =
            |age: usize, commit_number: u64| chunk.deltas[age].of(&self.deltas[commit_number as usize % 2]);
        let has_current = chunk.is_changed_in(commit_number);
        DeltaEntry {
            base_age,
            previous: if with_previous { delta(has_current.into(), commit_number - 1) } else { &[] },
            current: if has_current { delta(0, commit_number) } else { &[] },
        }
    }

    fn encoder(&self, id: ChunkId) -> ChunkEncoder<'_, impl Fn(u16) -> (EntityId, Option<PlayerId>)> {
        let chunk = &self.chunks[id as usize];
        let key = chunk.key;
        ChunkEncoder {
            chunk,
            bits: bits(&self.layout, &self.far_kinds, key),
            values: if key.is_far { &self.far_values } else { &self.values },
            stride: self.layout.stride,
            first_component: self.contents(id).1.start,
            coarsening: far_kind(&self.far_kinds, key).map(|far| far.coarsening),
            identify: |entity: u16| {
                let Placement { id, owner, .. } = self.placements[usize::from(entity)];
                (id, owner)
            },
        }
    }
}
