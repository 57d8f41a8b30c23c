//! Bytes and bits: the primitives that every layer above encodes with.

mod bits;
mod bytes;
mod codec;
mod datagram;
mod ids;
mod list;
mod quantise;

pub(crate) use bits::{BitReader, BitWriter, bit_length, low_mask};
pub use bytes::Malformed;
pub(crate) use bytes::{Cursor, SliceWriter, varint_len};
pub use codec::{Decode, Encode, InvalidValue, Reader, Writer, decode, encode};
pub use datagram::{Outbox, Route};
pub use ids::{EntityId, PlayerId, Tick};
pub use list::{Items, List};
pub use quantise::Scale;
pub(crate) use quantise::{RotationScale, rotation_error, unit};
