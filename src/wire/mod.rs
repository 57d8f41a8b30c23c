//! Bytes and bits: the primitives that every layer above encodes with.

mod bytes;
mod datagram;

pub(crate) use bytes::{Cursor, Malformed, SliceWriter, varint_len};
pub use datagram::{Outbox, Route};
