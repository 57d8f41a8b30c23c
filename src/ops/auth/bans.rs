//! This server's copy of the bans, so that a request is checked without the database.

use std::collections::HashMap;
use std::sync::Mutex;

use axum::http::StatusCode;

use super::unix_now;
use crate::ClientId;
use crate::ops::failure::Failure;
use crate::ops::lock;

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) why: String,
    /// In seconds since 1970, or [`Entry::FOREVER`].
    pub(super) expires_at: i64,
    /// Whether the account was deleted, and this only ends its sessions.
    pub(super) is_deletion: bool,
}

impl Entry {
    pub(super) const FOREVER: i64 = i64::MAX;

    pub(super) fn seconds_left(&self) -> Option<i64> {
        (self.expires_at != Self::FOREVER).then(|| self.expires_at - unix_now())
    }
}

#[derive(Default)]
pub(in crate::ops) struct Bans(Mutex<HashMap<ClientId, Entry>>);

impl Bans {
    pub(in crate::ops) fn check(&self, client_id: ClientId) -> Result<(), Failure> {
        let Some(ban) = self.get(client_id) else { return Ok(()) };
        if ban.is_deletion {
            return Err(session_expired("the account has been deleted"));
        }
        let why = if ban.why.is_empty() { String::new() } else { format!(": {}", ban.why) };
        let message = match ban.seconds_left() {
            Some(seconds) => format!("this player is banned{why}; try again in {seconds} seconds"),
            None => format!("this player is banned{why}; ask the game's support"),
        };
        Err(Failure::new(StatusCode::FORBIDDEN, "banned", message))
    }

    /// Returns the ban, if it is in force.
    pub(super) fn get(&self, client_id: ClientId) -> Option<Entry> {
        lock(&self.0).get(&client_id).filter(|ban| ban.expires_at > unix_now()).cloned()
    }

    /// Adds, replaces or lifts a ban.
    pub(super) fn set(&self, client_id: ClientId, ban: Entry) {
        if ban.expires_at > unix_now() {
            lock(&self.0).insert(client_id, ban);
        } else {
            lock(&self.0).remove(&client_id);
        }
    }

    pub(super) fn forget_expired(&self) {
        let now = unix_now();
        lock(&self.0).retain(|_, ban| ban.expires_at > now);
    }
}

pub(super) fn session_expired(cause: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, "session_expired", format!("{cause}; sign in again"))
}
