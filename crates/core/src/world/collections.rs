//! The server's store of lists and maps. Each keeps the edits of the current tick, already encoded for all its readers.

use std::cell::Cell;

use roomcast_wire::EntityId;
use roomcast_wire::limits::MAX_COLLECTION_BYTES;
use roomcast_wire::table::CollectionField;

use super::items::{Edit, EditError, RawItems};
use super::layout::CollectionLayout;
use super::{World, WorldError};

/// One list or map of one entity.
#[derive(Debug, Default)]
pub(crate) struct Collection {
    pub(crate) items: RawItems,
    /// The number of the last commit that changed it.
    pub(crate) revision: u64,
    /// The revision to which `edits` apply. It is `None` if they were not kept, because the items are shorter.
    base: Option<u64>,
    edits: Vec<u8>,
    /// The hash of the items for the room's digest, if it has been computed since the last edit.
    pub(crate) hash: Cell<Option<u64>>,
}

impl Collection {
    /// Returns the edits that bring a reader from `revision` to the current items, if they are known.
    pub(crate) fn edits_since(&self, revision: u64) -> Option<&[u8]> {
        (self.base == Some(revision)).then_some(&self.edits)
    }
}

/// The lists and the maps of all entities.
#[derive(Debug)]
pub(crate) struct Collections {
    /// The most collections that one kind has. Each entity has this many slots.
    stride: usize,
    slots: Vec<Collection>,
    /// The number of the next commit.
    revision: u64,
    /// Whether anything was edited before the last commit, and whether anything has been edited since.
    was_edited: bool,
    is_edited: bool,
}

impl Collections {
    pub(super) fn new(stride: usize) -> Self {
        Self { stride, slots: Vec::new(), revision: 1, was_edited: false, is_edited: false }
    }

    /// Empties the collections of the entity at this index. They keep their memory for the next entity.
    pub(super) fn reset(&mut self, entity: usize, layouts: &[CollectionLayout]) {
        let end = (entity + 1) * self.stride;
        if self.slots.len() < end {
            self.slots.resize_with(end, Collection::default);
        }
        for (collection, layout) in self.slots[entity * self.stride..end].iter_mut().zip(layouts) {
            collection.items.reset(layout.max_items);
            collection.edits.clear();
            collection.edits.reserve(128);
            collection.base = None;
            collection.hash.set(None);
        }
    }

    pub(crate) fn get(&self, entity: usize, slot: u8) -> &Collection {
        &self.slots[entity * self.stride + usize::from(slot)]
    }

    fn edit(
        &mut self,
        entity: usize,
        layout: CollectionLayout,
        edit: Edit<'_>,
        max_bytes: usize,
    ) -> Result<(), EditError> {
        let collection = &mut self.slots[entity * self.stride + usize::from(layout.slot)];
        collection.items.apply(edit, (layout.max_items, max_bytes))?;
        collection.hash.set(None);
        self.is_edited = true;
        if collection.revision != self.revision {
            collection.base = Some(collection.revision);
            collection.revision = self.revision;
            collection.edits.clear();
        }
        if collection.base.is_some() {
            edit.write(&mut collection.edits);
            // A few edits are always kept, so that a client sees exactly the edits of a short list.
            collection.base.take_if(|_| collection.edits.len() > 2 * collection.items.bytes().len() + 256);
        }
        Ok(())
    }

    pub(crate) fn commit(&mut self) {
        self.was_edited = std::mem::take(&mut self.is_edited);
        self.revision += 1;
    }

    /// Returns whether the last commit changed any collection.
    pub(crate) fn was_edited(&self) -> bool {
        self.was_edited
    }
}

impl World {
    fn collection_layout(
        &self,
        id: EntityId,
        field: CollectionField,
    ) -> Result<CollectionLayout, WorldError> {
        let kind = self.entity(id)?.kind;
        self.layout
            .kind(kind)
            .collection(field.index)
            .filter(|_| kind == field.kind)
            .ok_or(WorldError::WrongKind)
    }

    pub(crate) fn items(&self, id: EntityId, field: CollectionField) -> Result<&RawItems, WorldError> {
        Ok(&self.collections.get(id.index(), self.collection_layout(id, field)?.slot).items)
    }

    /// Applies an edit, unless it would change nothing.
    pub(crate) fn edit_items(
        &mut self,
        id: EntityId,
        field: CollectionField,
        edit: Edit<'_>,
    ) -> Result<(), WorldError> {
        let layout = self.collection_layout(id, field)?;
        let items = &self.collections.get(id.index(), layout.slot).items;
        match edit {
            Edit::Replace(index, item) if items.get(index) == Some(item) => return Ok(()),
            Edit::Clear if items.is_empty() => return Ok(()),
            _ => {}
        }
        let bytes = items.bytes().len();
        let allowance = if layout.is_saved { self.save_allowance(id) } else { MAX_COLLECTION_BYTES };
        let max_bytes = MAX_COLLECTION_BYTES.min(bytes + allowance);
        self.collections.edit(id.index(), layout, edit, max_bytes).map_err(|error| match error {
            EditError::NoSuchIndex => WorldError::NotFound,
            EditError::TooManyBytes if max_bytes < MAX_COLLECTION_BYTES => WorldError::SaveTooLarge,
            EditError::TooManyItems | EditError::TooManyBytes => WorldError::CollectionFull,
        })?;
        self.record_edit(id, layout, bytes);
        Ok(())
    }

    /// Gives a list or a map of a new entity its saved items. They load even if they are over the limits of a save, which
    /// can happen when the schema has added a field to them.
    pub(crate) fn restore_items(&mut self, id: EntityId, layout: CollectionLayout, items: RawItems) {
        let slot = id.index() * self.collections.stride + usize::from(layout.slot);
        let former = std::mem::replace(&mut self.collections.slots[slot].items, items);
        self.record_edit(id, layout, former.bytes().len());
    }

    /// Records that a list or a map has changed, which had `former_bytes` before.
    fn record_edit(&mut self, id: EntityId, layout: CollectionLayout, former_bytes: usize) {
        self.mark_dirty(id.index());
        if layout.is_saved {
            self.unsaved.mark(id.index());
            if self.layout.kind(self.slots()[id.index()].kind).is_saved {
                self.unsaved.room_bytes += self.collections.get(id.index(), layout.slot).items.bytes().len();
                self.unsaved.room_bytes -= former_bytes;
            }
        }
    }
}
