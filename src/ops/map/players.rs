//! Finds and kicks players and spectators by their ids.

use axum::body::Bytes;
use axum::http::StatusCode;
use roomcast_wire::limits::MAX_MAP_MATCHES;
use serde::Deserialize;
use serde_json::json;

use super::frame::members;
use super::reply::{JsonText, Reply, not_found};
use crate::ops::failure::Failure;
use crate::ops::http::parse_body;
use crate::ops::loops::Loops;
use crate::{ClientId, PlayerId, RoomName, Server};

/// A player that a search has found. The order of the fields puts those that match by client id first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    is_by_player_id: bool,
    room: RoomName,
    player: u32,
    client: u64,
    is_spectator: bool,
}

/// Lists the players and spectators of all rooms whose client id is `id`, and then those whose player id is.
pub(super) async fn find(loops: &Loops, id: u64) -> Reply {
    let per_loop = loops.ask_all(move |server| matches(server, id)).await?;
    let mut matches: Vec<_> = per_loop.into_iter().flatten().collect();
    matches.sort_unstable();
    let found = matches.iter().take(MAX_MAP_MATCHES).map(|it| {
        let (room, client) = (it.room.as_str(), it.client.to_string());
        json!({ "room": room, "player": it.player, "client": client, "spectator": it.is_spectator })
    });
    Ok(JsonText::of(&json!({ "found": found.collect::<Vec<_>>() })))
}

fn matches(server: &Server, id: u64) -> Vec<Match> {
    let mut matches = Vec::new();
    for (name, room) in server.core().open_rooms() {
        for player in members(room) {
            let client = room.client_id(player);
            let is_by_player_id = client != Some(ClientId(id));
            if !is_by_player_id || u64::from(player.get()) == id {
                let client = client.map_or(0, |client| client.0);
                let is_spectator = room.is_spectator(player);
                matches.push(Match {
                    is_by_player_id,
                    room: name,
                    player: player.get(),
                    client,
                    is_spectator,
                });
            }
        }
    }
    matches
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kick {
    room: String,
    /// A decimal string or a number.
    client: Option<serde_json::Value>,
    player: Option<u32>,
    #[serde(default)]
    why: String,
}

/// Kicks the player or the spectator who matches each id in the request.
pub(super) async fn kick(loops: &Loops, body: Bytes) -> Result<StatusCode, Failure> {
    let Kick { room, client, player, why } = parse_body(&body, r#"{"room": "lobby", "client": "42"}"#)?;
    let name: RoomName = room.parse().map_err(Failure::bad_request)?;
    let client = client.map(|id| {
        let number = id.as_u64().or_else(|| id.as_str()?.parse().ok());
        number
            .map(ClientId)
            .ok_or_else(|| Failure::bad_request("`client` is not a client id; write it in decimal digits"))
    });
    let client = client.transpose()?;
    if client.is_none() && player.is_none() {
        return Err(Failure::bad_request("the request names nobody; add `client`, `player` or both"));
    }
    let kicked = loops.ask_any(move |server| {
        let room = server.core().room(name)?;
        let is_named = |&id: &PlayerId| {
            player.is_none_or(|player| player == id.get())
                && (client.is_none() || client == room.client_id(id))
        };
        let player = members(room).find(is_named)?;
        let client_id = room.client_id(player)?.0;
        tracing::info!(room = ?name.as_str(), %player, client_id, ?why, "a player was kicked over HTTP");
        server.core_mut().kick(name, player, &why).then_some(StatusCode::NO_CONTENT)
    });
    kicked.await?.ok_or_else(not_found)
}
