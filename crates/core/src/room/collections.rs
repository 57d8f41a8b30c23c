//! The room's API for replicated lists and maps.

use roomcast_wire::table::{CollectionField, ItemCodec, ListField, MapField};
use roomcast_wire::{EntityId, InvalidValue};

use super::Room;
use crate::world::{Edit, ListView, MapView, RawItem, RawItems, Subject, WorldError};

impl Room {
    /// Returns the items of a list, or `None` if the entity does not exist or the field belongs to another kind.
    pub fn list<T>(&self, subject: impl Into<Subject>, field: ListField<T>) -> Option<ListView<'_, T>> {
        Some(ListView { items: self.raw_items(subject, field.field).ok()?, translation: None, field })
    }

    /// Returns the entries of a map, or `None` if the entity does not exist or the field belongs to another kind.
    pub fn map<K, V>(&self, subject: impl Into<Subject>, field: MapField<K, V>) -> Option<MapView<'_, K, V>> {
        Some(MapView { items: self.raw_items(subject, field.field).ok()?, translation: None, field })
    }

    /// Returns a list for editing. The clients receive only the edits.
    pub fn list_mut<T>(
        &mut self,
        subject: impl Into<Subject>,
        field: ListField<T>,
    ) -> Result<ListMut<'_, T>, WorldError> {
        Ok(ListMut { editor: self.editor(subject.into(), field.field)?, item: field.item })
    }

    /// Returns a map for editing. The clients receive only the edits.
    pub fn map_mut<K, V>(
        &mut self,
        subject: impl Into<Subject>,
        field: MapField<K, V>,
    ) -> Result<MapMut<'_, K, V>, WorldError> {
        Ok(MapMut { editor: self.editor(subject.into(), field.field)?, key: field.key, value: field.value })
    }

    /// Returns the encoded items of a list or a map, for a game in another language.
    #[doc(hidden)]
    pub fn raw_items(
        &self,
        subject: impl Into<Subject>,
        field: CollectionField,
    ) -> Result<&RawItems, WorldError> {
        self.world.items(self.entity(subject)?.id, field)
    }

    /// Applies an edit with encoded items. The caller must keep a map's keys in order.
    #[doc(hidden)]
    pub fn edit_raw_items(
        &mut self,
        subject: impl Into<Subject>,
        field: CollectionField,
        edit: Edit<'_>,
    ) -> Result<(), WorldError> {
        let edited = self.world.edit_items(self.entity(subject)?.id, field, edit);
        if edited == Err(WorldError::SaveTooLarge) {
            let (kind, field) = self.world.layout.names(field.kind, field.index);
            self.log_fault("edit", &format_args!("{kind}.{field}"), &WorldError::SaveTooLarge);
        }
        edited
    }

    fn editor(&mut self, subject: Subject, field: CollectionField) -> Result<Editor<'_>, WorldError> {
        let entity = self.entity(subject)?.id;
        match self.world.items(entity, field) {
            Ok(_) => Ok(Editor { room: self, entity, field }),
            Err(error) => Err(self.field_fault("edit", field.kind, field.index, error)),
        }
    }
}

#[derive(Debug)]
struct Editor<'a> {
    room: &'a mut Room,
    entity: EntityId,
    field: CollectionField,
}

impl Editor<'_> {
    /// Encodes a key and a value, and applies the edit that `choose` makes of them, if any. `encode` returns the key's
    /// length. Returns whether there was an edit.
    fn edit(
        &mut self,
        encode: impl FnOnce(&mut Vec<u8>) -> Result<usize, InvalidValue>,
        choose: impl for<'a> FnOnce(&RawItems, RawItem<'a>) -> Option<Edit<'a>>,
    ) -> Result<bool, WorldError> {
        let Self { room, entity, field } = self;
        let mut bytes = std::mem::take(&mut room.item_bytes);
        bytes.clear();
        let edited = match encode(&mut bytes) {
            Ok(key_len) => {
                let (key, value) = bytes.split_at(key_len);
                let edit = choose(room.world.items(*entity, *field)?, RawItem { key, value });
                edit.map_or(Ok(false), |edit| room.edit_raw_items(*entity, *field, edit).map(|()| true))
            }
            Err(invalid) => Err(room.field_fault("edit", field.kind, field.index, invalid.into())),
        };
        room.item_bytes = bytes;
        edited
    }

    fn clear(&mut self) {
        self.room
            .world
            .edit_items(self.entity, self.field, Edit::Clear)
            .expect("the editor has found the field");
    }
}

/// A replicated list that a room can edit, from [`Room::list_mut`].
///
/// An edit that fails changes nothing. Its error is [`WorldError::NotFound`] if the index is beyond the list,
/// [`WorldError::CollectionFull`] if the list would be too large, [`WorldError::SaveTooLarge`] if its
/// save would be, and [`WorldError::Invalid`] if the item does not fit
/// the schema.
#[derive(Debug)]
pub struct ListMut<'a, T> {
    editor: Editor<'a>,
    item: ItemCodec<T>,
}

impl<T> ListMut<'_, T> {
    /// Adds an item at the end.
    pub fn push(&mut self, item: T) -> Result<(), WorldError> {
        self.put(&item, |items, item| Edit::Insert(items.len(), item))
    }

    /// Inserts an item, and moves the later items up by one.
    pub fn insert(&mut self, index: usize, item: T) -> Result<(), WorldError> {
        self.put(&item, |_, item| Edit::Insert(index, item))
    }

    /// Replaces an item. Setting the same item again uses no bandwidth.
    pub fn set(&mut self, index: usize, item: T) -> Result<(), WorldError> {
        self.put(&item, |_, item| Edit::Replace(index, item))
    }

    /// Removes an item, and moves the later items down by one.
    pub fn remove(&mut self, index: usize) -> Result<(), WorldError> {
        self.editor.edit(|_| Ok(0), |_, _| Some(Edit::Remove(index))).map(drop)
    }

    /// Removes all items.
    pub fn clear(&mut self) {
        self.editor.clear();
    }

    fn put(
        &mut self,
        item: &T,
        edit: impl for<'a> FnOnce(&RawItems, RawItem<'a>) -> Edit<'a>,
    ) -> Result<(), WorldError> {
        let encode = |out: &mut Vec<u8>| self.item.encode(item, out).map(|()| 0);
        self.editor.edit(encode, |items, item| Some(edit(items, item))).map(drop)
    }
}

/// A replicated map that a room can edit, from [`Room::map_mut`]. Its errors are those of a [`ListMut`].
#[derive(Debug)]
pub struct MapMut<'a, K, V> {
    editor: Editor<'a>,
    key: ItemCodec<K>,
    value: ItemCodec<V>,
}

impl<K, V> MapMut<'_, K, V> {
    /// Adds an entry, or replaces the value of its key. Setting the same value again uses no bandwidth.
    pub fn insert(&mut self, key: K, value: V) -> Result<(), WorldError> {
        let encode = |out: &mut Vec<u8>| {
            self.key.encode(&key, out)?;
            let key_len = out.len();
            self.value.encode(&value, out).map(|()| key_len)
        };
        self.editor.edit(encode, |items, item| Some(items.put(item))).map(drop)
    }

    /// Removes an entry, and returns whether the map had it.
    pub fn remove(&mut self, key: &K) -> bool {
        // A key that cannot be encoded is in no map, and asking for it is no mistake.
        let is_valid = std::cell::Cell::new(false);
        let encode = |out: &mut Vec<u8>| {
            is_valid.set(self.key.encode(key, out).is_ok());
            Ok(out.len())
        };
        let edited = self.editor.edit(encode, |items, item| {
            items.search(item.key).ok().filter(|_| is_valid.get()).map(Edit::Remove)
        });
        edited == Ok(true)
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.editor.clear();
    }
}
