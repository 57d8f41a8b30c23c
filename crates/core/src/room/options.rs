//! A room's type and options, and what players see of it in a listing.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomcast_wire::limits::{MAX_METADATA_BYTES, MAX_ROOM_OPTIONS_BYTES};
use roomcast_wire::{Decode, Encode, Encoded, decode, encode};

use super::Room;
use crate::protocol::{Refusal, Translation};
use crate::world::Schema;

/// A room's type, with a value for each of its options. The schema declares the type as a `<room-type>`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RoomOptions {
    room_type: &'static str,
    bytes: Arc<[u8]>,
}

/// Why a room's options or metadata are not valid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OptionsError {
    /// The schema has no such `<room-type>`.
    #[error("the schema has no such <room-type>")]
    UnknownType,
    /// An option does not fit the schema.
    #[error(transparent)]
    Invalid(#[from] roomcast_wire::InvalidValue),
    /// The encoded options have more than [`MAX_ROOM_OPTIONS_BYTES`].
    #[error("a room's options hold {MAX_ROOM_OPTIONS_BYTES} bytes; shorten their strings")]
    OptionsTooLarge,
    /// The keys and the values of the metadata would have more than [`MAX_METADATA_BYTES`] together.
    #[error("a room's metadata holds {MAX_METADATA_BYTES} bytes; shorten it")]
    MetadataTooLarge,
}

impl From<OptionsError> for Refusal {
    fn from(_: OptionsError) -> Self {
        Self::Internal
    }
}

impl RoomOptions {
    /// Encodes a value of one of the schema's room types.
    pub fn new<'a, T: Encode + Decode<'a>>(schema: &Schema, options: &T) -> Result<Self, OptionsError> {
        let mut bytes = Vec::new();
        encode(options, &mut bytes)?;
        Self::from_encoded(schema, T::SCHEMA_NAME.ok_or(OptionsError::UnknownType)?, Encoded(&bytes[..]))
    }

    /// Like [`new`](Self::new), for a type that is known only at run time. The bytes are not checked.
    pub fn from_encoded(
        schema: &Schema,
        room_type: &str,
        options: Encoded<&[u8]>,
    ) -> Result<Self, OptionsError> {
        let room_type =
            schema.room_types.iter().find(|&&name| name == room_type).ok_or(OptionsError::UnknownType)?;
        if options.0.len() > MAX_ROOM_OPTIONS_BYTES {
            return Err(OptionsError::OptionsTooLarge);
        }
        Ok(Self { room_type, bytes: options.0.into() })
    }

    /// Reads options that were saved or recorded. In a replay, they may need the `translation` from an earlier schema.
    pub(super) fn recorded(
        schema: &Schema,
        translation: Option<&Translation>,
        room_type: &str,
        bytes: &[u8],
    ) -> Option<Self> {
        let bytes =
            translation.map_or_else(|| Some(bytes.into()), |it| it.struct_to_server(room_type, bytes))?;
        Self::from_encoded(schema, room_type, Encoded(&bytes)).ok()
    }

    /// Returns the name of the room's type.
    pub fn room_type(&self) -> &'static str {
        self.room_type
    }

    /// Returns the options, or `None` if the room's type is not `T`.
    pub fn read<'a, T: Decode<'a>>(&'a self) -> Option<T> {
        decode(&self.bytes).ok().filter(|_| T::SCHEMA_NAME == Some(self.room_type))
    }

    /// Returns the encoded options, for a game whose schema is loaded at run time.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// Text that a game attaches to its room, by key. A listing shares it, and a change copies it.
pub type Metadata = Arc<BTreeMap<String, String>>;

/// What decides who finds and enters a room, besides its capacity.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub(crate) options: Option<RoomOptions>,
    pub(crate) metadata: Metadata,
    is_locked: bool,
    /// Whether the room is public unless its game says otherwise.
    pub(crate) opened_public: bool,
}

impl Room {
    /// Returns the type and the options that the room was created with. A room that was opened by its name alone has none.
    pub fn options(&self) -> Option<&RoomOptions> {
        self.listing.options.as_ref()
    }

    /// Sets a value that players see in the listing of a [public](Self::set_public) room, and can filter by. An empty value
    /// removes the key.
    pub fn set_metadata(&mut self, key: &str, value: &str) -> Result<(), OptionsError> {
        let metadata = &mut self.listing.metadata;
        if metadata.get(key).map_or("", String::as_str) == value {
            return Ok(());
        }
        let others: usize =
            metadata.iter().filter(|(other, _)| *other != key).map(|(k, v)| k.len() + v.len()).sum();
        if value.is_empty() {
            Arc::make_mut(metadata).remove(key);
        } else if others + key.len() + value.len() <= MAX_METADATA_BYTES {
            Arc::make_mut(metadata).insert(key.into(), value.into());
        } else {
            return Err(self.fault("set_metadata", key.escape_debug(), OptionsError::MetadataTooLarge));
        }
        Ok(())
    }

    /// Locks or unlocks the room. A locked room refuses new players and spectators with
    /// [`Reason::Locked`](crate::Reason::Locked). Its players can still resume, and a client for which a place is already
    /// reserved can still enter.
    pub fn set_locked(&mut self, is_locked: bool) {
        self.listing.is_locked = is_locked;
    }

    /// Returns whether the room is [locked](Self::set_locked).
    pub fn is_locked(&self) -> bool {
        self.listing.is_locked
    }
}
