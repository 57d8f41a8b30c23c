//! Replicated lists and maps. C# encodes their keys and their values, and has checked them.

use roomcast::table::CollectionField;
use roomcast::{Kind, Room, WorldError};
use roomcast_core::world::{Edit, RawItem, RawItems};

use crate::mirrored::{Refusal, Subject};
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

/// One list or map of one entity.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CollectionId {
    subject: Subject,
    kind: u8,
    field: u8,
}

impl CollectionId {
    fn field(self) -> CollectionField {
        CollectionField { kind: Kind(self.kind), index: self.field }
    }

    fn items(self, room: &Room) -> Result<&RawItems, WorldError> {
        room.raw_items(self.subject, self.field())
    }
}

/// In a list, the key has no bytes.
#[repr(C)]
pub struct EncodedItem {
    key: Bytes,
    value: Bytes,
}

impl From<RawItem<'_>> for EncodedItem {
    fn from(item: RawItem<'_>) -> Self {
        Self { key: Bytes::new(item.key), value: Bytes::new(item.value) }
    }
}

#[repr(u8)]
#[expect(dead_code, reason = "C# creates the values")]
pub enum EditKind {
    Push,
    Insert,
    Replace,
    Remove,
    Clear,
    /// Gives a map's key a value.
    Put,
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_item_count(scope: &mut Scope, of: CollectionId) -> u32 {
    scope.run(|room, _| of.items(room).map_or(0, |items| items.len() as u32))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_item(scope: &mut Scope, of: CollectionId, index: u32, item: &mut EncodedItem) -> bool {
    scope.run(|room, _| write_some(item, of.items(room).ok().and_then(|items| items.get(index as usize))))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_find_key(scope: &mut Scope, of: CollectionId, key: Bytes, index: &mut u32) -> bool {
    scope.run(|room, _| {
        let found = of.items(room).ok().and_then(|items| items.search(key.get()).ok());
        write_some(index, found.map(|found| found as u32))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_edit_items(
    scope: &mut Scope,
    of: CollectionId,
    kind: EditKind,
    index: u32,
    item: EncodedItem,
) -> Refusal {
    scope.run(|room, _| {
        let index = index as usize;
        let item = RawItem { key: item.key.get(), value: item.value.get() };
        let edit = of.items(room).map(|items| match kind {
            EditKind::Push => Edit::Insert(items.len(), item),
            EditKind::Insert => Edit::Insert(index, item),
            EditKind::Replace => Edit::Replace(index, item),
            EditKind::Remove => Edit::Remove(index),
            EditKind::Clear => Edit::Clear,
            EditKind::Put => items.put(item),
        });
        match edit.and_then(|edit| room.edit_raw_items(of.subject, of.field(), edit)) {
            Ok(()) => Refusal::default(),
            // A client can send the id of an entity of any kind.
            Err(WorldError::WrongKind) => roomcast::Refusal::NotFound.into(),
            Err(error) => roomcast::Refusal::from(error).into(),
        }
    })
}
