//! Bytes and bits: the primitives that every layer above encodes with.

mod bytes;

pub(crate) use bytes::{Cursor, Malformed, SliceWriter, varint_len};
