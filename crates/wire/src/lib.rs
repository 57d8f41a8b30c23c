//! The encoding primitives that the rest of roomcast uses: limits, byte and bit codecs, quantisation, ids, field
//! types and the table of a schema.
//!
//! This crate is internal. Games use the `roomcast` crate, which re-exports the stable part of it.

mod any_value;
mod bits;
mod bytes;
mod codec;
mod datagram;
mod delivery;
pub mod description;
mod error;
mod field_type;
mod field_value;
mod fnv;
mod ids;
mod label;
pub mod limits;
mod list;
mod motion;
mod quantise;
pub mod table;
mod walls;

pub use any_value::AnyValue;
pub use bits::{BitReader, BitWriter, bit_length, low_mask};
pub use bytes::{Cursor, SliceWriter, varint_len, write_varint};
pub use codec::{Decode, Encode, Encoded, Reader, Writer, decode, decode_with, encode};
pub use datagram::{DatagramSink, Route};
pub use delivery::{Audience, Channel};
pub use error::{InvalidValue, Malformed};
pub use field_type::{FieldType, MAX_FIELD_COMPONENTS, Repr};
pub use field_value::{Enumeration, FieldValue};
pub use fnv::{fnv1a, fnv1a_continued};
pub use glam;
pub use ids::{EntityId, PlayerId, Tick};
pub use label::Label;
pub use list::{Items, List};
pub use motion::{Motion, MotionScale, Spin, TickTime, VELOCITY_STEPS_PER_POSITION_STEP};
pub use quantise::Scale;
pub(crate) use quantise::{RotationScale, normalise, rotation_error};
pub use walls::{Outline, Walls};
