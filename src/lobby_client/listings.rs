//! The listing of public rooms.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use roomcast_json::Object;
use serde::Deserialize;
use serde_json::Value;
use ureq::http::Method;

use super::LobbyClient;
use super::http::{Request, parse};
use crate::RoomOptions;
use crate::cli::FetchError;
use crate::codec::Encoded;

/// Chooses the public rooms that [`LobbyClient::list_rooms`] returns. Each method adds a condition.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RoomFilter {
    parameters: BTreeMap<String, String>,
    options: Option<(RoomOptions, Vec<String>)>,
}

impl RoomFilter {
    /// Keeps the rooms of one `<room-type>`.
    pub fn room_type(self, name: &str) -> Self {
        self.with("type", name)
    }

    /// Keeps the rooms of this type that have the same values for the named options, or for all options if none is named.
    pub fn options(self, options: &RoomOptions, names: &[&str]) -> Self {
        let names = names.iter().map(|&name| name.into()).collect();
        Self { options: Some((options.clone(), names)), ..self.room_type(options.room_type()) }
    }

    /// Keeps the rooms whose game has set this value in its metadata.
    pub fn metadata(self, key: &str, value: &str) -> Self {
        self.with(&format!("metadata.{key}"), value)
    }

    /// Keeps the rooms that are not full and not locked.
    pub fn joinable(self) -> Self {
        self.with("joinable", "true")
    }

    /// Sets the most rooms on one page.
    pub fn limit(self, rooms: usize) -> Self {
        self.with("limit", &rooms.to_string())
    }

    /// Asks for the page that follows the one with this [cursor](RoomPage::next).
    pub fn after(self, cursor: &str) -> Self {
        self.with("after", cursor)
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }
}

/// One page of public rooms.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RoomPage {
    /// The rooms on this page.
    pub rooms: Vec<RoomListing>,
    /// The cursor for [`RoomFilter::after`], unless this is the last page.
    pub next: Option<String>,
}

/// A public room, as it was a moment ago. Other players can choose its texts.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RoomListing {
    /// The room's name.
    pub name: String,
    /// The room's type and options, if it has a type that this version of the schema knows.
    pub options: Option<RoomOptions>,
    /// What the room's game has published about it.
    pub metadata: BTreeMap<String, String>,
    /// The number of players.
    pub players: usize,
    /// The room's capacity, if it has one.
    pub max_players: Option<usize>,
    /// Whether the room admits no new players.
    pub is_locked: bool,
}

#[derive(Deserialize)]
struct JsonPage {
    rooms: Vec<JsonRoom>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct JsonRoom {
    name: String,
    r#type: Option<String>,
    options: Option<Object>,
    metadata: BTreeMap<String, String>,
    players: usize,
    max_players: Option<usize>,
    locked: bool,
}

impl LobbyClient {
    /// Returns a page of the public rooms on all servers.
    pub fn list_rooms(&self, filter: &RoomFilter) -> Result<RoomPage, FetchError> {
        let request = Request::new(Method::GET, &format!("/v1/listings?{}", self.query(filter)?));
        let JsonPage { rooms, next } = parse(&self.account.send(&request)?)?;
        Ok(RoomPage { rooms: rooms.into_iter().map(|room| self.listing(room)).collect(), next })
    }

    fn query(&self, filter: &RoomFilter) -> Result<String, FetchError> {
        let mut parameters = filter.parameters.clone();
        if let Some((options, names)) = &filter.options {
            let fields = self.options_to_json(options)?;
            if let Some(unknown) = names.iter().find(|&name| !fields.contains_key(name)) {
                return Err(FetchError::BadOptions(format!(
                    "{} has no option {unknown:?}",
                    options.room_type()
                )));
            }
            for (name, value) in
                fields.into_iter().filter(|(name, _)| names.is_empty() || names.contains(name))
            {
                let text = if let Value::String(text) = value { text } else { value.to_string() };
                parameters.insert(format!("options.{name}"), text);
            }
        }
        let escape = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let pairs = parameters.iter().map(|(name, value)| format!("{}={}", escape(name), escape(value)));
        Ok(Vec::from_iter(pairs).join("&"))
    }

    fn listing(&self, room: JsonRoom) -> RoomListing {
        let JsonRoom { name, r#type, options, metadata, players, max_players, locked } = room;
        let options = r#type.zip(options).and_then(|(room_type, fields)| {
            let bytes = self.records.room_type(&room_type)?.encode_leniently(&fields).ok()?;
            RoomOptions::from_encoded(&self.schema, &room_type, Encoded(&bytes)).ok()
        });
        RoomListing { name, options, metadata, players, max_players, is_locked: locked }
    }
}
