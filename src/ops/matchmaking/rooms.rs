//! The rooms of matches: where they may open, and who may enter them.

use axum::http::StatusCode;
use roomcast_core::entropy::os_seed;

use super::Matchmaker;
use super::records::Assignment;
use crate::host::{Access, SchemaFit, SchemaId};
use crate::ops::failure::Failure;
use crate::ops::http::Caller;
use crate::ops::joining_client::JoiningClient;
use crate::ops::lobby::{JoinGrant, RoomChoice};
use crate::{ClientId, RoomName};

/// The name of a match's room is this, and 128 random bits in hexadecimal.
const PREFIX: &str = "match:";

pub(super) fn new_name() -> String {
    let bits = u128::from_le_bytes(*os_seed().first_chunk().expect("a seed has 32 bytes"));
    format!("{PREFIX}{bits:032x}")
}

pub(in crate::ops) fn is_match(room: RoomName) -> bool {
    let digits = room.as_str().strip_prefix(PREFIX);
    digits.is_some_and(|digits| digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Matchmaker {
    /// Returns whether this caller's join must use [`rejoin`](Self::rejoin). A game that has neither queues nor sign-in
    /// may give its own rooms such names.
    pub(in crate::ops) fn guards(&self, room: RoomName, caller: Caller) -> bool {
        is_match(room)
            && match caller {
                Caller::Trusted => false,
                Caller::Session(_) => true,
                Caller::Local | Caller::Anonymous => !self.queues.is_empty(),
            }
    }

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
        access: Access,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        let Assignment { room, options, host, user_data } = assignment;
        let room = room.parse().map_err(Failure::bad_request)?;
        let options =
            options.as_deref().map(serde_json::from_str).transpose().map_err(Failure::bad_request)?;
        // An older server may take this client and refuse the others, so the room must not open there.
        let schema = SchemaId { oldest_version: host.version, ..host };
        let client = JoiningClient { user_data: user_data.into_bytes(), schema, ..client.clone() };
        self.lobby.join(&RoomChoice::Named(room, access), options.as_ref(), &client).await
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
        let Some(last_match) = self.last_match(id.0, room.as_str()).await? else {
            let message = "that room is not this player's last match; queue for a new one";
            return Err(Failure::new(StatusCode::NOT_FOUND, "no_such_room", message));
        };
        // Otherwise a player could open a finished match again and again, and win it alone each time.
        let has_played = self.has_played(id.0, room.as_str()).await?;
        let access = if has_played { Access::Existing } else { Access::ByName };
        self.enter(last_match.assignment, access, client).await
    }
}
