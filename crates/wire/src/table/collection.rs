//! The handles by which a game refers to a replicated list or map.

use std::fmt;

use super::Kind;
use crate::{Encode, InvalidValue, Malformed, Reader, Writer, decode_with, encode};

type WriteItem<T> = fn(&mut Writer<'_>, &T) -> Result<(), InvalidValue>;

/// The encoding of a list's items, or of a map's keys or values.
pub struct ItemCodec<T> {
    write: WriteItem<T>,
    read: fn(&mut Reader<'_>) -> Result<T, Malformed>,
}

impl<T> ItemCodec<T> {
    /// Creates a codec from a function for each direction.
    pub const fn new(write: WriteItem<T>, read: fn(&mut Reader<'_>) -> Result<T, Malformed>) -> Self {
        Self { write, read }
    }

    /// Appends the encoded value to `out`. If it fails, `out` is unchanged.
    pub fn encode(self, value: &T, out: &mut Vec<u8>) -> Result<(), InvalidValue> {
        struct Item<'a, T>(WriteItem<T>, &'a T);
        impl<T> Encode for Item<'_, T> {
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
                self.0(writer, self.1)
            }
        }
        encode(&Item(self.write, value), out)
    }

    /// Reads an encoded value.
    pub fn decode(self, bytes: &[u8]) -> Result<T, Malformed> {
        decode_with(bytes, self.read)
    }
}

/// Identifies a list or a map, whatever its items are. It comes from [`Schema::collection`](super::Schema::collection).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CollectionField {
    #[doc(hidden)]
    pub kind: Kind,
    #[doc(hidden)]
    pub index: u8,
}

/// A replicated list whose items have the type `T`.
pub struct ListField<T> {
    #[doc(hidden)]
    pub field: CollectionField,
    #[doc(hidden)]
    pub item: ItemCodec<T>,
}

impl<T> ListField<T> {
    /// Gives a list the type of its items.
    pub const fn new(field: CollectionField, item: ItemCodec<T>) -> Self {
        Self { field, item }
    }

    /// Returns the kind that has this field.
    pub const fn kind(&self) -> Kind {
        self.field.kind
    }
}

/// A replicated map from keys of the type `K` to values of the type `V`.
pub struct MapField<K, V> {
    #[doc(hidden)]
    pub field: CollectionField,
    #[doc(hidden)]
    pub key: ItemCodec<K>,
    #[doc(hidden)]
    pub value: ItemCodec<V>,
}

impl<K, V> MapField<K, V> {
    /// Gives a map the types of its keys and its values.
    pub const fn new(field: CollectionField, key: ItemCodec<K>, value: ItemCodec<V>) -> Self {
        Self { field, key, value }
    }

    /// Returns the kind that has this field.
    pub const fn kind(&self) -> Kind {
        self.field.kind
    }
}

/// A derive would require the same traits of the type parameters, and a handle holds no value of those types.
macro_rules! handles {
    ($($name:ident<$($parameter:ident),+>),+) => {$(
        impl<$($parameter),+> Clone for $name<$($parameter),+> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameter),+> Copy for $name<$($parameter),+> {}

        impl<$($parameter),+> fmt::Debug for $name<$($parameter),+> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

handles!(ItemCodec<T>, ListField<T>, MapField<K, V>);
