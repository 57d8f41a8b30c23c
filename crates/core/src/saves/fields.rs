//! The encoding of an entity's saved fields: each field's name and then its value, both with a varint length.
//!
//! The value of a list or a map is its items, as [`RawItems`](crate::world::RawItems) holds them. Each item is a key and a
//! value, both with a varint length, and a list's keys are empty. Any other value is an encoded
//! [`AnyValue`](roomcast_wire::AnyValue). Fields are matched by name, so a recording of a load survives the schema's growth.

use roomcast_wire::{Cursor, Malformed, write_varint};

/// An entity's encoded fields. A field that is missing has its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SavedFields<'a>(pub &'a [u8]);

impl<'a> SavedFields<'a> {
    /// Iterates over the name and the encoded value of each field.
    pub fn iter(self) -> impl Iterator<Item = Result<(&'a str, &'a [u8]), Malformed>> {
        read_each(self.0, |from| Ok((read_text(from)?, from.prefixed()?)))
    }
}

/// Appends one field to `out`.
pub fn write_field(name: &str, value: &[u8], out: &mut Vec<u8>) {
    write_prefixed(name.as_bytes(), out);
    write_prefixed(value, out);
}

pub(super) fn write_prefixed(bytes: &[u8], out: &mut Vec<u8>) {
    write_varint(bytes.len() as u32, out);
    out.extend_from_slice(bytes);
}

pub(super) fn read_text<'a>(from: &mut Cursor<'a>) -> Result<&'a str, Malformed> {
    str::from_utf8(from.prefixed()?).or(Err(Malformed))
}

/// Calls `read` until the bytes end, or until it has failed once.
pub(super) fn read_each<'a, T>(
    bytes: &'a [u8],
    read: impl Fn(&mut Cursor<'a>) -> Result<T, Malformed>,
) -> impl Iterator<Item = Result<T, Malformed>> {
    let mut from = Cursor::new(bytes);
    std::iter::from_fn(move || (!from.is_empty()).then(|| read(&mut from).inspect_err(|_| _ = from.rest())))
}
