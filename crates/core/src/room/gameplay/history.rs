//! The history for lag compensation: each entity's position and chosen fields in recent ticks.

use std::ops::Range;

use glam::Vec3;
use roomcast_wire::{EntityId, Tick};

use crate::world::{Entity, Kind, World, component_mask};

#[derive(Debug, Clone, Copy)]
struct Sample {
    generation: u32,
    position: Vec3,
}

/// The entities at the end of one tick.
#[derive(Debug, Clone, Default)]
pub(super) struct Frame {
    pub(super) tick: Tick,
    /// Indexed by the entity's index.
    samples: Vec<Sample>,
    /// A row of kept components for each entity index. It is empty if the kept fields have changed since that tick.
    components: Vec<u32>,
}

impl Frame {
    /// Returns an entity's position, or `None` if it did not exist yet.
    #[inline]
    pub(super) fn position(&self, entity: EntityId) -> Option<Vec3> {
        let sample = self.samples.get(entity.index()).filter(|sample| sample.generation == entity.generation);
        sample.map(|sample| sample.position)
    }

    /// Returns the components in a [range](History::range).
    pub(super) fn components(&self, range: &Range<usize>) -> Option<&[u32]> {
        self.components.get(range.clone())
    }
}

/// A ring buffer of frames, indexed by the room's tick count.
#[derive(Debug)]
pub(in crate::room) struct History {
    pub(super) cap_ticks: f32,
    pub(super) teleport_step: f32,
    frames: Vec<Frame>,
    newest: u64,
    /// The mask of the components that are kept, by kind.
    kept: Vec<u64>,
    /// The length of a row: the most components that any kind keeps.
    stride: usize,
}

impl History {
    /// Creates a history that rewinds by nothing, until it is [restarted](Self::restart).
    pub(super) fn new() -> Self {
        let frames = vec![Frame::default()];
        Self { cap_ticks: 0.0, teleport_step: 0.0, frames, newest: 0, kept: Vec::new(), stride: 0 }
    }

    /// Discards the frames, and changes the settings. The same fields are kept.
    pub(super) fn restart(&mut self, cap_ticks: f32, teleport_step: f32, ticks: u64) {
        self.cap_ticks = cap_ticks;
        self.teleport_step = teleport_step;
        self.frames = vec![Frame::default(); cap_ticks as usize + 2];
        self.newest = ticks;
    }

    /// Keeps the components in `mask` from now on.
    pub(super) fn keep(&mut self, kind: Kind, mask: u64) {
        self.kept.resize(self.kept.len().max(kind.index() + 1), 0);
        let kept = &mut self.kept[kind.index()];
        if *kept & mask != mask {
            *kept |= mask;
            self.stride = self.stride.max(kept.count_ones() as usize);
            for frame in &mut self.frames {
                frame.components.clear();
            }
        }
    }

    pub(super) fn frame(&self, ticks: u64) -> &Frame {
        &self.frames[(ticks.min(self.newest) % self.frames.len() as u64) as usize]
    }

    /// Returns where a frame has the components of one of an entity's fields, if they are kept.
    pub(super) fn range(&self, entity: &Entity, field: &Range<usize>) -> Option<Range<usize>> {
        let kept = self.kept.get(entity.kind.index()).filter(|&kept| kept & component_mask(field) != 0)?;
        let kept_before = (kept & component_mask(&(0..field.start))).count_ones() as usize;
        let start = entity.id.index() * self.stride + kept_before;
        Some(start..start + field.len())
    }

    pub(super) fn record(&mut self, ticks: u64, world: &World) {
        let slots = world.slots();
        self.reserve(slots.len());
        self.newest = ticks;
        let index = (ticks % self.frames.len() as u64) as usize;
        let frame = &mut self.frames[index];
        frame.tick = world.now.tick;
        let sample = |entity: &Entity| Sample { generation: entity.id.generation, position: entity.position };
        frame.samples.clear();
        frame.samples.extend(slots.iter().map(sample));
        if self.stride == 0 {
            return;
        }
        frame.components.resize(slots.len() * self.stride, 0);
        for (entity, row) in slots.iter().zip(frame.components.chunks_mut(self.stride)) {
            let components = world.components(entity.id.index());
            let mut remaining = self.kept.get(entity.kind.index()).copied().unwrap_or(0);
            for kept in &mut row[..remaining.count_ones() as usize] {
                *kept = components[remaining.trailing_zeros() as usize];
                remaining &= remaining - 1;
            }
        }
    }

    /// Grows all frames together, so that a tick allocates only when the number of entities reaches a new maximum.
    fn reserve(&mut self, entities: usize) {
        let components = entities * self.stride;
        if self.frames[0].samples.capacity() < entities || self.frames[0].components.capacity() < components {
            for frame in &mut self.frames {
                frame.samples.reserve(entities - frame.samples.len());
                frame.components.reserve(components - frame.components.len());
            }
        }
    }
}
