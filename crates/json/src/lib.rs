//! Converts between a schema's encoded values and JSON, which names each field and each enum value. So builds with different
//! schemas can read each other's JSON.
//!
//! JSON is first [fitted](Fitter) to this build's types, and then encoded. A store sets aside what does not fit as
//! [`Unknown`], and each of its writes merges that back in.
//!
//! This crate is internal. Games use the `roomcast` crate.

#![allow(missing_docs, reason = "only roomcast's own crates use it")]

mod described;
mod fields;
mod fit;
mod label;
mod packed;
mod plain;
mod records;
mod types;
mod unknown;

pub use self::described::Types;
pub use self::fields::{EncodedFields, decode_field, decode_fields, encode_fields, from_any, from_untyped};
pub use self::fit::{Fitter, Misfit};
pub use self::packed::{decode, decode_struct, encode_struct};
pub use self::records::{CallRecord, MessageRecord, Record, Records};
pub use self::types::{Enum, Member, Steps, Type, find, learn_fallbacks};
pub use self::unknown::Unknown;

pub type Object = serde_json::Map<String, serde_json::Value>;
