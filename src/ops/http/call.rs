//! The route `POST /v1/rooms/{name}/call`, with which a backend calls a room.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use roomcast_json::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::parking::Parking;
use crate::ops::failure::Failure;
use crate::ops::lobby::Lobby;

/// A call that may take longer is a long poll, which the limit on a connection's age must not cut off.
const LONG_CALL: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    call: String,
    #[serde(default)]
    arguments: Object,
}

pub(super) async fn call(
    State(lobby): State<Arc<Lobby>>,
    name: Result<Path<String>, PathRejection>,
    Extension(parking): Extension<Parking>,
    body: Bytes,
) -> Result<Json<Value>, Failure> {
    let Path(name) =
        name.map_err(|_| Failure::bad_request("the room's name is not UTF-8; percent-encode it as UTF-8"))?;
    let room = name.parse().map_err(Failure::bad_request)?;
    let Request { call, arguments } = super::parse_body(&body, r#"{"call": "Count", "arguments": {}}"#)?;
    let call = lobby.new_call(call, arguments);
    if call.timeout > LONG_CALL {
        parking.park()?;
    }
    Ok(Json(json!({ "result": lobby.call_room(room, call).await? })))
}
