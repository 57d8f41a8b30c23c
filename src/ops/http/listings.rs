//! The route `GET /v1/listings`, which filters and pages the public rooms.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roomcast_wire::limits::MAX_LISTING_PAGE;
use serde::Serialize;
use serde_json::Value;

use crate::ops::failure::Failure;
use crate::ops::listings::ListedRoom;
use crate::ops::lobby::Lobby;

#[derive(Default)]
struct Filter {
    room_type: Option<String>,
    /// For each name, the value as text, and as JSON if it is a number or a bool.
    options: BTreeMap<String, (String, Option<Value>)>,
    metadata: BTreeMap<String, String>,
    is_joinable: Option<bool>,
    limit: Option<usize>,
    /// The name of the last room on the page before.
    after: Vec<u8>,
}

impl Filter {
    /// Unknown parameters are refused, so that a misspelt filter does not list every room.
    fn read(query: Vec<(String, String)>) -> Result<Self, Failure> {
        let mut filter = Self::default();
        for (name, value) in query {
            let wrong =
                |advice: &str| Failure::bad_request(format!("the parameter {name:?} is not valid; {advice}"));
            match (name.as_str(), name.split_once('.')) {
                ("type", _) => filter.room_type = Some(value),
                ("joinable", _) => {
                    filter.is_joinable = Some(value.parse().map_err(|_| wrong("send true or false"))?)
                }
                ("limit", _) => {
                    let limit = value.parse().ok().filter(|&limit| limit > 0);
                    filter.limit = Some(limit.ok_or_else(|| wrong("send a number from 1 up"))?);
                }
                ("after", _) => {
                    let name = BASE64_URL_SAFE_NO_PAD.decode(value);
                    filter.after = name.map_err(|_| wrong("send the `next` of the page before"))?;
                }
                (_, Some(("options", option))) => {
                    let json = value.parse().ok();
                    filter.options.insert(option.into(), (value, json));
                }
                (_, Some(("metadata", key))) => drop(filter.metadata.insert(key.into(), value)),
                _ => return Err(wrong("use type, options.NAME, metadata.KEY, joinable, limit or after")),
            }
        }
        Ok(filter)
    }

    fn matches(&self, room: &ListedRoom) -> bool {
        let has_option = |(name, (text, json)): (&String, &(String, Option<Value>))| match (
            room.options.get(name),
            json,
        ) {
            (Some(Value::String(own)), _) => own == text,
            (Some(own), Some(json)) => own == json || (own.is_f64() && own.as_f64() == json.as_f64()),
            _ => false,
        };
        (self.room_type.is_none() || self.room_type == room.room_type)
            && self.is_joinable.is_none_or(|wanted| wanted == room.is_joinable())
            && self.options.iter().all(has_option)
            && self.metadata.iter().all(|(key, value)| room.metadata.get(key) == Some(value))
    }
}

#[derive(Serialize)]
struct Page<'a> {
    rooms: Vec<&'a ListedRoom>,
    next: Option<String>,
}

pub(super) async fn list(
    State(lobby): State<Arc<Lobby>>,
    query: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Result<Response, Failure> {
    let Query(query) =
        query.map_err(|error| Failure::bad_request(format!("{error}; percent-encode the query")))?;
    let filter = Filter::read(query)?;
    let snapshot = lobby.listed_rooms().await?;
    let start = snapshot.partition_point(|room| *room.name.as_bytes() <= *filter.after);
    let mut matches = snapshot[start..].iter().filter(|room| filter.matches(room));
    let limit = filter.limit.map_or(MAX_LISTING_PAGE, |limit| limit.min(MAX_LISTING_PAGE));
    let rooms = Vec::from_iter(matches.by_ref().take(limit));
    let next = matches.next().and(rooms.last()).map(|last| BASE64_URL_SAFE_NO_PAD.encode(&last.name));
    Ok(Json(Page { rooms, next }).into_response())
}
