//! The encoded items of one replicated list or map, and the edits that change them. The server and the client store the same
//! bytes. A map is a list whose items have keys, and are sorted by the bytes of their keys.

use std::cmp::Ordering;

use roomcast_wire::limits::MAX_COLLECTION_BYTES;
use roomcast_wire::{Cursor, Malformed, varint_len, write_varint};

const RESERVED_ITEMS: usize = 32;

/// One encoded item. In a list, its key is empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RawItem<'a> {
    /// The encoded key.
    pub key: &'a [u8],
    /// The encoded value.
    pub value: &'a [u8],
}

impl<'a> RawItem<'a> {
    /// Appends the item to `out`.
    pub fn write(self, out: &mut Vec<u8>) {
        for bytes in [self.key, self.value] {
            write_varint(bytes.len() as u32, out);
            out.extend_from_slice(bytes);
        }
    }

    /// Reads one item.
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        Ok(Self { key: cursor.prefixed()?, value: cursor.prefixed()? })
    }

    pub(crate) fn encoded_len(self) -> usize {
        [self.key, self.value].iter().map(|bytes| varint_len(bytes.len() as u32) + bytes.len()).sum()
    }
}

/// One change to a list or a map.
#[derive(Debug, Clone, Copy)]
pub enum Edit<'a> {
    /// Inserts an item before the item at this index, or at the end.
    Insert(usize, RawItem<'a>),
    /// Replaces the item at this index.
    Replace(usize, RawItem<'a>),
    /// Removes the item at this index.
    Remove(usize),
    /// Removes all items.
    Clear,
}

impl<'a> Edit<'a> {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let (code, index, item) = match self {
            Self::Insert(index, item) => (0, index, Some(item)),
            Self::Replace(index, item) => (1, index, Some(item)),
            Self::Remove(index) => (2, index, None),
            Self::Clear => (3, 0, None),
        };
        write_varint((index << 2 | code) as u32, out);
        if let Some(item) = item {
            item.write(out);
        }
    }

    pub(crate) fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let head = cursor.varint()? as usize;
        Ok(match head & 3 {
            0 => Self::Insert(head >> 2, RawItem::read(cursor)?),
            1 => Self::Replace(head >> 2, RawItem::read(cursor)?),
            2 => Self::Remove(head >> 2),
            _ => Self::Clear,
        })
    }
}

/// The reason why an edit was not applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EditError {
    NoSuchIndex,
    TooManyItems,
    TooManyBytes,
}

/// A sequence of encoded items.
#[derive(Debug, Default)]
pub struct RawItems {
    /// The items in their wire format, one after another.
    bytes: Vec<u8>,
    /// The offset of each item in `bytes`.
    starts: Vec<u32>,
}

impl RawItems {
    pub(crate) const EMPTY: &Self = &Self { bytes: Vec::new(), starts: Vec::new() };

    pub(crate) fn read(bytes: &[u8], max_items: usize) -> Result<Self, Malformed> {
        let mut items = Self::default();
        let mut cursor = Cursor::new(bytes);
        while !cursor.is_empty() {
            items
                .apply(
                    Edit::Insert(items.len(), RawItem::read(&mut cursor)?),
                    (max_items, MAX_COLLECTION_BYTES),
                )
                .or(Err(Malformed))?;
        }
        Ok(items)
    }

    /// Removes all items, and reserves memory for a few small ones, so that a short list never allocates in a tick.
    pub(crate) fn reset(&mut self, max_items: usize) {
        let items = max_items.min(RESERVED_ITEMS);
        self.bytes.clear();
        self.starts.clear();
        self.bytes.reserve(8 * items);
        self.starts.reserve(items);
    }

    /// Returns the heap memory that the items use. It does not shrink when they are removed.
    pub(crate) fn capacity_bytes(&self) -> usize {
        self.bytes.capacity() + size_of::<u32>() * self.starts.capacity()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the number of items.
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Returns whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Returns the item at an index.
    pub fn get(&self, index: usize) -> Option<RawItem<'_>> {
        self.starts.get(index).map(|&start| self.at(start))
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = RawItem<'_>> {
        self.starts.iter().map(|&start| self.at(start))
    }

    /// Returns the index of a map's key, or as an error the index at which to insert it.
    pub fn search(&self, key: &[u8]) -> Result<usize, usize> {
        self.starts.binary_search_by(|&start| self.at(start).key.cmp(key))
    }

    /// Returns the edit that gives a map's key a value.
    pub fn put<'a>(&self, entry: RawItem<'a>) -> Edit<'a> {
        self.search(entry.key)
            .map_or_else(|index| Edit::Insert(index, entry), |index| Edit::Replace(index, entry))
    }

    fn at(&self, start: u32) -> RawItem<'_> {
        RawItem::read(&mut Cursor::new(&self.bytes[start as usize..])).expect("only whole items are stored")
    }

    /// Applies an edit. If it fails, nothing changes.
    pub(crate) fn apply(
        &mut self,
        edit: Edit<'_>,
        (max_items, max_bytes): (usize, usize),
    ) -> Result<(), EditError> {
        let (replaced, item) = match edit {
            Edit::Insert(index, item) => (index..index, Some(item)),
            Edit::Replace(index, item) => (index..index.saturating_add(1), Some(item)),
            Edit::Remove(index) => (index..index.saturating_add(1), None),
            Edit::Clear => (0..self.len(), None),
        };
        if replaced.end > self.len() {
            return Err(EditError::NoSuchIndex);
        }
        let offset = |index: usize| self.starts.get(index).map_or(self.bytes.len(), |&start| start as usize);
        let span = offset(replaced.start)..offset(replaced.end);
        let added = item.map_or(0, RawItem::encoded_len);
        if self.len() - replaced.len() + usize::from(item.is_some()) > max_items {
            return Err(EditError::TooManyItems);
        } else if self.bytes.len() - span.len() + added > max_bytes {
            return Err(EditError::TooManyBytes);
        }
        self.bytes.drain(span.clone());
        if let Some(item) = item {
            item.write(&mut self.bytes);
            self.bytes[span.start..].rotate_right(added);
        }
        for start in &mut self.starts[replaced.end..] {
            *start = *start + added as u32 - span.len() as u32;
        }
        self.starts.splice(replaced, item.map(|_| span.start as u32));
        Ok(())
    }

    /// Appends the edits that turn these items into `newer`. In a map, an entry that both have is kept or replaced. In a
    /// list, the items that are equal at both ends are kept.
    pub(crate) fn write_difference(&self, newer: &Self, out: &mut Vec<u8>) {
        let same_end = self.iter().rev().zip(newer.iter().rev()).take_while(|(old, new)| old == new).count();
        let mut old = self.iter().take(self.len() - same_end).peekable();
        let mut new = newer.iter().take(newer.len() - same_end).peekable();
        let mut index = 0;
        loop {
            let order = match (old.peek(), new.peek()) {
                (Some(old), Some(new)) => old.key.cmp(new.key),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return,
            };
            let edit = match (old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())) {
                (Some(old), Some(new)) => (old != new).then_some(Edit::Replace(index, new)),
                (None, Some(new)) => Some(Edit::Insert(index, new)),
                (_, None) => Some(Edit::Remove(index)),
            };
            if let Some(edit) = edit {
                edit.write(out);
            }
            index += usize::from(order.is_ge());
        }
    }
}
