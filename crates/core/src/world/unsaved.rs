//! Tracks which entities have changed since the last commit, and limits the size of what is saved.

use roomcast_wire::EntityId;
use roomcast_wire::limits::{MAX_ROOM_SAVE_BYTES, MAX_SAVE_BYTES};

use super::World;

#[derive(Debug, Clone, Copy, Default)]
struct Flags {
    is_listed: bool,
    has_changed: bool,
}

/// The entity slots whose saved data has changed.
#[derive(Debug, Default)]
pub(crate) struct Unsaved {
    flags: Vec<Flags>,
    list: Vec<u16>,
    /// The bytes in the saved lists and maps of the saved entities.
    pub(super) room_bytes: usize,
}

impl Unsaved {
    /// Makes space for this many slots, so that marking one does not allocate.
    pub(super) fn grow(&mut self, slots: usize) {
        self.flags.resize(slots, Flags::default());
        self.list.reserve(self.flags.capacity() - self.list.len());
    }

    #[inline]
    pub(crate) fn mark(&mut self, index: usize) {
        if !self.flags[index].is_listed {
            self.list.push(index as u16);
        }
        self.flags[index] = Flags { is_listed: true, has_changed: true };
    }

    /// Returns whether the entity in a slot has changed, and forgets that. The slot stays listed.
    pub(crate) fn take_change(&mut self, index: usize) -> bool {
        std::mem::take(&mut self.flags[index].has_changed)
    }

    /// Takes a listed slot, with whether its present entity has changed.
    pub(crate) fn pop(&mut self) -> Option<(usize, bool)> {
        let index = usize::from(self.list.pop()?);
        Some((index, std::mem::take(&mut self.flags[index]).has_changed))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

impl World {
    /// Marks each entity that has a saved motion or spin, whose value changes although nothing sets it.
    pub(crate) fn mark_extrapolated_unsaved(&mut self) {
        for index in 0..self.slots().len() {
            let entity = &self.slots()[index];
            let mut fields = self.layout.kind(entity.kind).fields.iter();
            if entity.alive && fields.any(|field| field.is_saved && field.ty.is_extrapolated()) {
                self.unsaved.mark(index);
            }
        }
    }

    /// Returns the bytes in an entity's saved lists and maps.
    pub(super) fn saved_bytes(&self, id: EntityId) -> usize {
        let saved =
            self.layout.kind(self.slots()[id.index()].kind).collections.iter().filter(|it| it.is_saved);
        saved.map(|layout| self.collections.get(id.index(), layout.slot).items.bytes().len()).sum()
    }

    /// Returns by how many bytes an entity's saved lists and maps may grow.
    pub(super) fn save_allowance(&self, id: EntityId) -> usize {
        let own = MAX_SAVE_BYTES.saturating_sub(self.saved_bytes(id));
        let is_in_room = self.layout.kind(self.slots()[id.index()].kind).is_saved;
        if is_in_room { own.min(MAX_ROOM_SAVE_BYTES.saturating_sub(self.unsaved.room_bytes)) } else { own }
    }
}
