//! Fills the [far chunks](crate::replication::far).

use std::ops::Range;

use arrayvec::ArrayVec;
use roomcast_wire::limits::MAX_COMPONENTS;

use super::{ChunkSlot, Replicator};
use crate::replication::format::{ChunkId, slots_of};
use crate::replication::visibility::far_key;
use crate::world::{Entity, Kind};

impl Replicator {
    /// Keeps an entity's far slot up to date, and returns it. Entities enter and leave far chunks at once, but their
    /// changes wait for the chunk's next sample.
    pub(super) fn commit_far_slot(
        &mut self,
        entity: &Entity,
        previous: Option<ChunkSlot>,
        is_same: bool,
        is_changed: bool,
    ) -> Option<ChunkSlot> {
        let has_far_detail = self.far_kinds[entity.kind.index()].is_some();
        let key = has_far_detail.then(|| far_key(&self.layout, &self.grid, entity)).flatten();
        if let Some(kept) = self.keep_slot(previous, key.filter(|_| is_same)) {
            if is_changed {
                self.chunks[kept.chunk as usize].note_unsampled(kept.slot.into());
            }
            return Some(kept);
        }
        let slot = self.allocate_slot(key?, entity.id.index);
        let (row, components) = self.sample(entity.kind, entity.id.index);
        self.far_values.reset(row, &components);
        // A client may take these values for older than those of the previous slot, so the next sample repeats them.
        self.chunks[slot.chunk as usize].note_unsampled(slot.slot.into());
        Some(slot)
    }

    /// Returns the row of an entity's part 0, and the coarse form of its committed components.
    fn sample(&self, kind: Kind, entity: u16) -> (Range<usize>, ArrayVec<u32, MAX_COMPONENTS>) {
        let row = self.row(entity.into(), &self.layout.kind(kind).parts[0]);
        let mut components: ArrayVec<_, _> = self.values.components[row.clone()].iter().copied().collect();
        if let Some(far) = &self.far_kinds[kind.index()] {
            far.coarsening.coarsen(&mut components, far.last);
        }
        (row, components)
    }

    /// Samples the far chunks whose turn it is. They take turns by their ids, so that every tick has a similar share.
    pub(super) fn sample_far_chunks(&mut self) {
        for id in 0..self.chunks.len() as ChunkId {
            let chunk = &mut self.chunks[id as usize];
            let key = chunk.key;
            let Some(far) = self.far_kinds[key.kind.index()].as_ref().filter(|_| key.is_far) else {
                continue;
            };
            if !(self.commit_number + u64::from(id)).is_multiple_of(far.coarsening.interval.into()) {
                continue;
            }
            chunk.sampled_commit = self.commit_number;
            for slot in slots_of(chunk.take_unsampled()) {
                let (row, components) = self.sample(key.kind, self.chunks[id as usize].entity(slot));
                self.update(ChunkSlot { chunk: id, slot: slot as u8 }, row, &components);
            }
        }
    }
}
