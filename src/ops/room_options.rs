//! A room's type and options as JSON. They have this form in HTTP and between servers, whose schemas may differ.

use std::fmt::Display;

use axum::http::StatusCode;
use roomcast_json::{Object, Record, Records};
use roomcast_wire::{Encoded, fnv1a};
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::{RoomOptions, Schema};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct JsonOptions {
    #[serde(rename = "type")]
    pub(super) room_type: String,
    #[serde(rename = "options")]
    pub(super) fields: Object,
}

/// A hash that finds the rooms which probably have the same options. It is 0 for a room that has none.
pub(super) type OptionsDigest = u64;

impl JsonOptions {
    /// Checks a caller's options against the schema, and fills in the defaults.
    pub(super) fn read(records: &Records, room_type: &str, fields: &Object) -> Result<Self, Failure> {
        let record = find_type(records, room_type)?;
        let bytes = record.encode(fields).map_err(bad_option)?;
        Ok(Self { room_type: room_type.into(), fields: record.decode(&bytes).map_err(bad_option)? })
    }

    /// Returns `None` if a game has made the options from bytes that do not fit their type.
    pub(super) fn decode(records: &Records, options: &RoomOptions) -> Option<Self> {
        let fields = records.room_type(options.room_type())?.decode(options.bytes()).ok()?;
        Some(Self { room_type: options.room_type().into(), fields })
    }

    /// Encodes options that this server or another has already [read](Self::read).
    pub(super) fn encode(&self, records: &Records, schema: &Schema) -> Result<RoomOptions, Failure> {
        let bytes =
            find_type(records, &self.room_type)?.encode_leniently(&self.fields).map_err(bad_option)?;
        RoomOptions::from_encoded(schema, &self.room_type, Encoded(&bytes)).map_err(bad_options)
    }

    /// Options that have their defaults are left out, so a schema that adds an option keeps its digests.
    pub(super) fn digest(&self, records: &Records) -> OptionsDigest {
        let record = records.room_type(&self.room_type);
        let is_default = |name, value| record.is_some_and(|record| record.is_default(name, value));
        let chosen = Vec::from_iter(self.fields.iter().filter(|(name, value)| !is_default(name, value)));
        fnv1a(serde_json::json!([self.room_type, chosen]).to_string().as_bytes())
    }
}

fn find_type<'a>(records: &'a Records, name: &str) -> Result<&'a Record, Failure> {
    records.room_type(name).ok_or_else(|| {
        let known = Vec::from_iter(records.room_types.iter().map(|(name, _)| name));
        bad_options(format_args!("the schema has no <room-type> named {name:?}; use one of {known:?}"))
    })
}

fn bad_option(cause: impl Display) -> Failure {
    bad_options(format_args!("the option {cause}; see the schema's <room-type>"))
}

pub(super) fn bad_options(message: impl Display) -> Failure {
    Failure::new(StatusCode::BAD_REQUEST, "bad_options", message)
}
