//! The rooms of matches: where they may open, who may enter them, and who has.

use std::sync::Arc;

use axum::http::StatusCode;
use roomcast_core::entropy::os_seed;
use roomcast_wire::limits::{MATCH_REPEAT_PERIOD, MATCHING_INTERVAL, MAX_QUEUED_PLAYERS};
use tokio::sync::mpsc;

use super::Matchmaker;
use super::board::{Change, Transaction};
use super::records::{Assignment, Visit, match_key, visit_key};
use crate::host::{Access, RoomVisit, SchemaFit, SchemaId, ServerCore};
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::lobby::{JoinGrant, RoomChoice};
use crate::{ClientId, RoomName};

/// The name of a match's room is this, and 128 random bits in hexadecimal.
const PREFIX: &str = "match:";

/// The most visits that one command writes.
const MAX_VISITS_AT_ONCE: usize = 512;

pub(super) fn new_name() -> String {
    let bits = u128::from_le_bytes(*os_seed().first_chunk().expect("a seed has 32 bytes"));
    format!("{PREFIX}{bits:032x}")
}

pub(in crate::ops) fn is_match(room: RoomName) -> bool {
    let digits = room.as_str().strip_prefix(PREFIX);
    digits.is_some_and(|digits| digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Matchmaker {
    /// Returns the schema of the newest servers that are known to take this client. Clients that have the same one can
    /// share a room. If the fit is not known, it returns the client's own schema, so the client meets only its equals.
    pub(super) async fn host_for(&self, client: SchemaId) -> Result<SchemaId, Failure> {
        let ours = SchemaId::of(&self.lobby.schema);
        let mut servers = vec![ours];
        if let Some(directory) = &self.lobby.directory {
            servers.extend(directory.schemas_for(client).await?);
        }
        let ranked = servers.into_iter().map(|server| (server.fit(client), server));
        match ranked.max_by_key(|&(fit, server)| (fit, server.version, server.fingerprint)) {
            Some((SchemaFit::Declared, server)) => Ok(server),
            Some((SchemaFit::Unknown, _)) => Ok(client),
            _ => Err(Failure::new(StatusCode::CONFLICT, Failure::WRONG_SCHEMA, ours.mismatch(client))),
        }
    }

    /// Joins the room of a match. The first player to arrive opens it, with the match's options.
    pub(super) async fn enter(
        &self,
        assignment: Assignment,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        let Assignment { room, options, host, user_data } = assignment;
        let room = room.parse().map_err(Failure::bad_request)?;
        let options =
            options.as_deref().map(serde_json::from_str).transpose().map_err(Failure::bad_request)?;
        // An older server may take this client and refuse the others, so the room must not open there.
        let schema = SchemaId { oldest_version: host.version, ..host };
        let client = JoiningClient { user_data: user_data.into_bytes(), schema, ..client.clone() };
        self.lobby.join(&RoomChoice::Named(room, Access::ByName), options.as_ref(), &client).await
    }

    /// Handles a player's join that names the room of a match. Only the match's own players may enter.
    pub(in crate::ops) async fn rejoin(
        &self,
        room: RoomName,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        // A player who is resuming here needs no directory.
        let id = ClientId(client.client_id);
        if self.lobby.loops.ask_all(move |server| server.core().has_player(room, id)).await?.contains(&true) {
            return self.lobby.join(&RoomChoice::Named(room, Access::Existing), None, client).await;
        }
        match Transaction::new(&self.board).get::<Assignment>(match_key(id.0)).await? {
            Some(assignment) if assignment.room == room.as_str() => self.enter(assignment, client).await,
            _ => {
                let message = "that room is not this player's last match; queue for a new one";
                Err(Failure::new(StatusCode::NOT_FOUND, "no_such_room", message))
            }
        }
    }

    /// Returns whether the client has entered the room. It does not count if the server has failed under the client.
    pub(super) async fn has_played(&self, client: u64, room: &str) -> Result<bool, Failure> {
        let read = async || Transaction::new(&self.board).get::<Visit>(visit_key(room, client)).await;
        let mut visit = read().await?;
        if visit.is_none() {
            // A loop reports a visit after its next tick, and the client may be faster than that.
            tokio::time::sleep(MATCHING_INTERVAL).await;
            visit = read().await?;
        }
        match visit {
            Some(Visit::PlayingAt(server)) => self.board.is_running(server).await,
            Some(Visit::Left) => Ok(true),
            None => Ok(false),
        }
    }
}

/// The players who have entered or left the rooms of matches, on their way from the loops to the board.
pub(in crate::ops) struct Visits(mpsc::Receiver<RoomVisit>);

impl Visits {
    /// Also returns the function that each loop calls after a tick.
    pub(in crate::ops) fn new() -> (Self, impl Fn(&mut ServerCore) + Send + Sync) {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_PLAYERS);
        let forward = move |core: &mut ServerCore| {
            for visit in core.take_visits().filter(|visit| is_match(visit.room)) {
                // If the visit is lost, the player gets the same match until MATCH_REPEAT_PERIOD has passed.
                let _ = sender.try_send(visit);
            }
        };
        (Self(receiver), forward)
    }

    pub(super) async fn record(mut self, matchmaker: Arc<Matchmaker>) {
        let board = &matchmaker.board;
        let mut visits = Vec::new();
        while self.0.recv_many(&mut visits, MAX_VISITS_AT_ONCE).await > 0 {
            let change = || {
                let mut change = Change::default();
                for RoomVisit { client_id, room, has_left } in &visits {
                    let visit = if *has_left { Visit::Left } else { Visit::PlayingAt(board.server()) };
                    change.put(visit_key(room.as_str(), client_id.0), &visit, MATCH_REPEAT_PERIOD);
                }
                change
            };
            while board.commit(vec![change()]).await.is_err() {
                tokio::time::sleep(MATCHING_INTERVAL).await;
            }
            visits.clear();
        }
    }
}
