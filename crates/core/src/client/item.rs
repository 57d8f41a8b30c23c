//! The item of a list or a map that an event is about.

use roomcast_wire::table::{CollectionField, ListField, MapField};

/// An item of a list, or an entry of a map, that was added, changed or removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub(super) field: CollectionField,
    pub(super) index: usize,
    /// The length of the key, and the key followed by the value. It is `None` if this client cannot read the item.
    pub(super) encoded: Option<(usize, Box<[u8]>)>,
}

impl Item {
    /// If the item is of this list, returns its index and its value. The value is the new one, unless the item was removed.
    /// It is `None` if it holds an enum value from a newer schema, which has no fallback.
    pub fn in_list<T>(&self, field: ListField<T>) -> Option<(usize, Option<T>)> {
        let value = || field.item.decode(&self.encoded.as_ref()?.1).ok();
        (self.field == field.field).then(|| (self.index, value()))
    }

    /// If the entry is of this map, returns its key and its value. The value is the new one, unless the entry was removed.
    pub fn in_map<K, V>(&self, field: MapField<K, V>) -> Option<(K, V)> {
        let (key_len, bytes) = self.encoded.as_ref().filter(|_| self.field == field.field)?;
        let (key, value) = bytes.split_at(*key_len);
        Some((field.key.decode(key).ok()?, field.value.decode(value).ok()?))
    }
}
