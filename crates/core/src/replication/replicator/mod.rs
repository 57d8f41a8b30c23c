//! A room's chunks. Once per tick, the replicator assigns slots to the entities that the world has marked as
//! dirty, and compares their components with the last committed values.

mod entries;
mod far_slots;
mod interest;

use std::ops::Range;
use std::sync::Arc;

use roomcast_wire::{EntityId, PlayerId, Tick};

use super::chunk::{Chunk, ChunkKey, HISTORY, StepHistory};
use super::far::FarKind;
use super::format::{ChunkId, slots_that_fit};
use super::values::Values;
use super::visibility::chunk_key;
use crate::pool::LinkedLists;
use crate::world::{Cell, Entity, Grid, Kind, Layout, OWNER_LISTS, PARTS, Team, World};

/// The player that a view is for, with the team and the location that decide what the player can see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Viewer {
    pub(crate) player: PlayerId,
    pub(crate) team: Option<Team>,
    pub(crate) cell: Cell,
    /// It changes whenever an entity is hidden from this viewer or is shown to it again.
    pub(crate) hidden_version: u32,
}

#[derive(Debug, Clone, Copy)]
struct ChunkSlot {
    chunk: ChunkId,
    slot: u8,
}

/// An entity as it was last committed.
#[derive(Debug, Clone, Copy)]
struct Placement {
    id: EntityId,
    owner: Option<PlayerId>,
    slots: [Option<ChunkSlot>; PARTS.len()],
    far_slot: Option<ChunkSlot>,
}

#[derive(Debug)]
pub(crate) struct Replicator {
    layout: Arc<Layout>,
    grid: Grid,
    pub(super) tick: Tick,
    /// The number of commits. Unlike a tick, it never wraps around.
    pub(super) commit_number: u64,
    pub(super) chunks: Vec<Chunk>,
    step_history: Vec<u16>,
    /// The chunks that have a new version in this commit.
    touched: Vec<ChunkId>,
    /// The deltas of the last two commits. A commit uses the buffer with the same parity as its number.
    deltas: [Vec<u8>; 2],
    /// The size of each component in those deltas. Each chunk has one row for each parity.
    delta_bits: Vec<u16>,
    free: Vec<ChunkId>,
    /// The chunks that became empty during this commit.
    emptied: Vec<ChunkId>,
    /// The lists of chunks: one for each cell, one for the whole room, and the lists for owners.
    lists: LinkedLists,
    /// The same lists, for the filtered chunks. It is `None` until the room has one.
    filtered_lists: Option<LinkedLists>,
    /// The commit in which each list last gained or lost a chunk.
    list_changed_commit: Vec<u64>,
    /// The latest commit in `list_changed_commit`.
    last_list_change: u64,
    placements: Vec<Placement>,
    values: Values,
    /// The values in far chunks. It is empty if no kind has far detail.
    far_values: Values,
    /// Indexed by kind. It is empty if no kind has far detail.
    far_kinds: Vec<Option<FarKind>>,
}

impl Replicator {
    pub(crate) fn new(world: &World) -> Self {
        let lists = world.grid.cells() + 1 + OWNER_LISTS;
        let far_kind =
            |(kind, detail): (u8, &Option<_>)| Some(FarKind::new((*detail)?, world.layout.kind(Kind(kind))));
        Self {
            layout: Arc::clone(&world.layout),
            grid: world.grid,
            tick: world.now.tick,
            commit_number: 0,
            chunks: Vec::new(),
            step_history: Vec::new(),
            touched: Vec::new(),
            deltas: Default::default(),
            delta_bits: Vec::new(),
            free: Vec::new(),
            emptied: Vec::new(),
            lists: LinkedLists::new(lists),
            filtered_lists: None,
            list_changed_commit: vec![0; lists],
            last_list_change: 0,
            placements: Vec::new(),
            values: Values::default(),
            far_values: Values::default(),
            far_kinds: (0..).zip(&world.far_details).map(far_kind).collect(),
        }
    }

    /// Returns the tick that was last committed.
    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    #[inline]
    pub(crate) fn has_extrapolated_fields(&self) -> bool {
        self.layout.has_extrapolated_fields()
    }

    /// Applies all changes since the last commit. Each affected chunk gets one new version. Returns whether there were
    /// any changes.
    pub(crate) fn commit(&mut self, world: &mut World) -> bool {
        self.commit_number += 1;
        self.tick = world.now.tick;
        world.changes = Default::default();
        world.collections.commit();
        // A spectator's viewpoint changes sector without a change to any entity.
        let mut has_changed = !world.crossings.is_empty();
        world.crossings.clear();
        self.grow(world.slots().len());
        while let Some(index) = world.take_dirty() {
            has_changed = true;
            self.commit_entity(&world.slots()[index], world.components(index));
        }
        if !self.far_kinds.is_empty() {
            self.sample_far_chunks();
        }
        has_changed |= !self.touched.is_empty();
        self.encode_deltas();
        while let Some(id) = self.emptied.pop() {
            if self.chunks[id as usize].occupied == 0 {
                let key = self.chunks[id as usize].key;
                self.lists_for(key).remove(key.list as usize, id as usize);
                self.note_list_change(key.list as usize);
                self.free.push(id);
            }
        }
        has_changed
    }

    fn grow(&mut self, entities: usize) {
        if entities <= self.placements.len() {
            return;
        }
        // The world's own vectors grow at the same sizes, so this adds no tick that allocates.
        let entities = entities.next_power_of_two();
        let id = EntityId { index: 0, generation: 0 };
        self.placements.resize(entities, Placement { id, owner: None, slots: [None; 3], far_slot: None });
        self.values.resize(entities * self.layout.stride);
        if !self.far_kinds.is_empty() {
            self.far_values.resize(entities * self.layout.stride);
        }
        // This is enough if every entity is fresh in each of its slots, so a tick that adds no entity does not allocate.
        let bytes = entities * (8 * self.layout.stride + 64);
        for buffer in &mut self.deltas {
            buffer.reserve(bytes.saturating_sub(buffer.len()));
        }
    }

    fn commit_entity(&mut self, entity: &Entity, components: &[u32]) {
        let index = entity.id.index();
        let previous = self.placements[index];
        // The owner is sent only with a fresh slot, so a change of owner needs a fresh slot.
        let is_same = (previous.id, previous.owner) == (entity.id, entity.owner);
        let mut slots = [None; PARTS.len()];
        let mut is_first_part_changed = true;
        for (part, slot) in slots.iter_mut().enumerate() {
            let key = chunk_key(&self.layout, &self.grid, entity, part);
            if key.is_none() && previous.slots[part].is_none() {
                continue;
            }
            let range = self.layout.kind(entity.kind).parts[part].clone();
            let row = self.row(index, &range);
            let components = &components[range];
            *slot = self.keep_slot(previous.slots[part], key.filter(|_| is_same));
            match (*slot, key) {
                (Some(_), _) if components.iter().eq(&self.values.components[row.clone()]) => {
                    is_first_part_changed &= part != 0;
                }
                (Some(kept), _) => self.update(kept, row, components),
                (None, Some(key)) => {
                    self.values.reset(row, components);
                    *slot = Some(self.allocate_slot(key, entity.id.index));
                }
                (None, None) => {}
            }
        }
        let far_slot = if self.far_kinds.is_empty() {
            None
        } else {
            self.commit_far_slot(entity, previous.far_slot, is_same, is_first_part_changed)
        };
        self.placements[index] = Placement { id: entity.id, owner: entity.owner, slots, far_slot };
    }

    /// Returns `slot` if its chunk has this key. Otherwise vacates it.
    #[inline]
    fn keep_slot(&mut self, slot: Option<ChunkSlot>, key: Option<ChunkKey>) -> Option<ChunkSlot> {
        let slot = slot?;
        if key == Some(self.chunks[slot.chunk as usize].key) {
            return Some(slot);
        }
        self.vacate(slot);
        None
    }

    /// Returns where some components of an entity are in [`Values`].
    #[inline]
    fn row(&self, entity: usize, components: &Range<usize>) -> Range<usize> {
        let start = entity * self.layout.stride;
        start + components.start..start + components.end
    }

    /// Changes the components in a slot.
    #[inline]
    fn update(&mut self, ChunkSlot { chunk, slot }: ChunkSlot, row: Range<usize>, components: &[u32]) {
        let changed = self.touch(chunk);
        let was_paused = changed.note_change(slot.into());
        let Chunk { version, key, .. } = *changed;
        let span = self.history_of(chunk);
        let mut history = StepHistory(&mut self.step_history[span]);
        let values = if key.is_far { &mut self.far_values } else { &mut self.values };
        values.update(
            row,
            components,
            bits(&self.layout, &self.far_kinds, key),
            was_paused,
            history.of(version),
        );
    }

    /// Starts this commit's version of a chunk, unless it has been started.
    #[inline]
    fn touch(&mut self, id: ChunkId) -> &mut Chunk {
        let span = self.history_of(id);
        let chunk = &mut self.chunks[id as usize];
        if !chunk.is_changed_in(self.commit_number) {
            chunk.begin_version(self.commit_number);
            StepHistory(&mut self.step_history[span]).of(chunk.version).fill(0);
            self.touched.push(id);
        }
        chunk
    }

    fn vacate(&mut self, ChunkSlot { chunk, slot }: ChunkSlot) {
        let left = self.touch(chunk);
        left.vacate(slot.into());
        // A filtered chunk is never filled again, so it becomes empty only once.
        if left.key.is_filtered || left.occupied == 0 && !self.emptied.contains(&chunk) {
            self.emptied.push(chunk);
        }
    }

    fn allocate_slot(&mut self, key: ChunkKey, entity: u16) -> ChunkSlot {
        let slots = slots_that_fit(bits(&self.layout, &self.far_kinds, key)) as u32;
        let has_room = |chunk: &Chunk| chunk.key == key && chunk.occupied.trailing_ones() < slots;
        let found = if key.is_filtered {
            None
        } else {
            self.lists.iter(key.list as usize).find(|&id| has_room(&self.chunks[id]))
        };
        let id = found.map_or_else(|| self.open_chunk(key), |id| id as ChunkId);
        let chunk = self.touch(id);
        let slot = chunk.occupied.trailing_ones();
        chunk.occupy(slot as usize, entity);
        ChunkSlot { chunk: id, slot: slot as u8 }
    }

    fn open_chunk(&mut self, key: ChunkKey) -> ChunkId {
        if self.free.is_empty() {
            self.double_chunks(key);
        }
        let id = self.free.pop().expect("some were just made");
        self.chunks[id as usize].reopen(key, self.commit_number);
        self.lists_for(key).insert(key.list as usize, id as usize);
        self.note_list_change(key.list as usize);
        id
    }

    /// Doubles the number of chunks, so that a room that grows a little does not allocate.
    fn double_chunks(&mut self, any_key: ChunkKey) {
        let ids = self.chunks.len()..(2 * self.chunks.len()).max(4);
        // Versions start just below their wrap-around, so that even a short-lived room exercises it.
        self.chunks.resize_with(ids.end, || Chunk::new(any_key, u32::MAX - 100));
        self.touched.reserve(ids.end - self.touched.len());
        self.step_history.resize(ids.end * HISTORY * self.layout.stride, 0);
        self.delta_bits.resize(ids.end * 2 * self.layout.stride, 0);
        self.free.reserve(ids.end);
        self.emptied.reserve(ids.end - self.emptied.len());
        self.free.extend(ids.rev().map(|id| id as ChunkId));
    }

    fn lists_for(&mut self, key: ChunkKey) -> &mut LinkedLists {
        if key.is_filtered {
            self.filtered_lists.get_or_insert_with(|| LinkedLists::new(self.list_changed_commit.len()))
        } else {
            &mut self.lists
        }
    }

    fn note_list_change(&mut self, list: usize) {
        self.list_changed_commit[list] = self.commit_number;
        self.last_list_change = self.commit_number;
    }

    #[inline]
    fn history_of(&self, chunk: ChunkId) -> Range<usize> {
        let len = HISTORY * self.layout.stride;
        chunk as usize * len..(chunk as usize + 1) * len
    }
}

#[inline]
fn far_kind(far_kinds: &[Option<FarKind>], key: ChunkKey) -> Option<&FarKind> {
    if key.is_far { far_kinds[key.kind.index()].as_ref() } else { None }
}

/// Returns the width of each component in the chunks with this key.
#[inline]
fn bits<'a>(layout: &'a Layout, far_kinds: &'a [Option<FarKind>], key: ChunkKey) -> &'a [u32] {
    let kind = layout.kind(key.kind);
    far_kind(far_kinds, key).map_or(&kind.bits[kind.parts[usize::from(key.part)].clone()], |far| &far.bits)
}
