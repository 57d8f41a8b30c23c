//! Typed access to the items of a replicated list or map, for a room and for a client.

use std::borrow::Cow;
use std::fmt;

use roomcast_wire::description::{Shape, Transcoder};
use roomcast_wire::table::{ListField, MapField};

use super::{RawItem, RawItems};

/// Translates the items of one list or map from the server's schema to the client's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ItemTranscoder<'a> {
    pub(crate) transcoder: Transcoder<'a>,
    /// The shapes of a map's keys, in the server's schema and in the client's.
    pub(crate) key: Option<(&'a Shape, &'a Shape)>,
    pub(crate) value: (&'a Shape, &'a Shape),
}

impl ItemTranscoder<'_> {
    /// Returns the translation in the other direction.
    pub(crate) fn reversed(self) -> Self {
        let swap = |(from, to)| (to, from);
        Self { transcoder: self.transcoder.reversed(), key: self.key.map(swap), value: swap(self.value) }
    }
}

/// Translates a key only if it translates back to itself. So an enum's fallback never makes two keys equal.
fn transcode_key(forward: Transcoder<'_>, (from, to): (&Shape, &Shape), key: &[u8]) -> Option<Vec<u8>> {
    let other = forward.transcode_to_vec((from, to), key).ok()?;
    let back = forward.reversed().transcode_to_vec((to, from), &other).ok()?;
    (back == key).then_some(other)
}

/// An item in the reader's own schema: its key and its value.
pub(crate) type LocalItem<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

/// Returns `None` if the item holds an enum value that the client does not know.
pub(crate) fn localise<'a>(
    item: RawItem<'a>,
    translation: Option<ItemTranscoder<'_>>,
) -> Option<LocalItem<'a>> {
    let Some(ItemTranscoder { transcoder, key, value }) = translation else {
        return Some((item.key.into(), item.value.into()));
    };
    let key = key.map_or(Some(Vec::new()), |shapes| transcode_key(transcoder, shapes, item.key))?;
    Some((key.into(), transcoder.transcode_to_vec(value, item.value).ok()?.into()))
}

/// The items of a replicated list. They are decoded when you read them.
pub struct ListView<'a, T> {
    pub(crate) items: &'a RawItems,
    pub(crate) translation: Option<ItemTranscoder<'a>>,
    pub(crate) field: ListField<T>,
}

impl<T> ListView<'_, T> {
    /// Returns the number of items.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Returns whether the list has no items.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Returns the item at an index. On a client, the result is also `None` if the item holds an enum value from a newer
    /// schema, which has no fallback.
    pub fn get(&self, index: usize) -> Option<T> {
        self.field.item.decode(&localise(self.items.get(index)?, self.translation)?.1).ok()
    }

    /// Iterates over the items that [`get`](Self::get) returns, with their indices.
    pub fn iter(&self) -> impl Iterator<Item = (usize, T)> {
        (0..self.len()).filter_map(|index| Some((index, self.get(index)?)))
    }
}

/// The entries of a replicated map. They are decoded when you read them. A client does not see an entry that holds an enum
/// value from a newer schema, unless that value has a fallback and is not in the key.
pub struct MapView<'a, K, V> {
    pub(crate) items: &'a RawItems,
    pub(crate) translation: Option<ItemTranscoder<'a>>,
    pub(crate) field: MapField<K, V>,
}

impl<K, V> MapView<'_, K, V> {
    /// Returns the number of entries.
    pub fn len(&self) -> usize {
        if self.translation.is_some() { self.iter().count() } else { self.items.len() }
    }

    /// Returns whether the map has no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the value for a key.
    pub fn get(&self, key: &K) -> Option<V> {
        let index = with_key_buffer(|bytes| {
            self.field.key.encode(key, bytes).ok()?;
            let Some(ItemTranscoder { transcoder, key: Some((theirs, own)), .. }) = self.translation else {
                return self.items.search(bytes).ok();
            };
            self.items.search(&transcode_key(transcoder.reversed(), (own, theirs), bytes)?).ok()
        });
        self.field.value.decode(&localise(self.items.get(index?)?, self.translation)?.1).ok()
    }

    /// Iterates over the entries. Their order is the same on the server and on every client, but is otherwise unspecified.
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> {
        self.items.iter().filter_map(|item| {
            let (key, value) = localise(item, self.translation)?;
            Some((self.field.key.decode(&key).ok()?, self.field.value.decode(&value).ok()?))
        })
    }
}

/// Lends an empty buffer, so that a lookup through a shared reference does not allocate.
fn with_key_buffer<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    thread_local!(static BUFFER: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) });
    let mut buffer = BUFFER.take();
    buffer.clear();
    let result = work(&mut buffer);
    BUFFER.set(buffer);
    result
}

impl<T: fmt::Debug> fmt::Debug for ListView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for MapView<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
