//! Converts between the core's encoded values and JSON.
//!
//! A load first [fits](fit) the stored JSON to this build's types, and then encodes it. What does not fit is set aside as
//! [`Unknown`], and each write merges it back in.

mod fields;
mod fit;
mod packed;
mod plain;
mod unknown;

pub(crate) use self::fields::{decode_fields, encode_fields, from_any};
pub(crate) use self::fit::{Fitter, Misfit};
pub(crate) use self::packed::{decode, decode_struct, encode_struct};
pub(crate) use self::unknown::Unknown;

pub(crate) type Object = serde_json::Map<String, serde_json::Value>;
