//! The records on the board.
//!
//! | key | record |
//! | --- | --- |
//! | `party:<code>` | [`Party`] |
//! | `member:<client id>` | the code of the client's party |
//! | `ticket:<client id>` | [`Ticket`] |
//! | `match:<client id>` | [`LastMatch`] |

use std::time::Duration;

use roomcast_wire::limits::{QUEUE_POLL_TIMEOUT, TICKET_GRACE};
use serde::{Deserialize, Serialize};

use super::board::Millis;
use crate::host::SchemaId;
use crate::ops::directory::ServerId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Party {
    pub(super) code: String,
    /// The members in the order in which they joined. The first is the leader.
    pub(super) members: Vec<u64>,
}

/// What a player asks a queue for. A call with equal criteria continues the player's ticket.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Criteria {
    pub(super) queue: String,
    /// The room's type and all its options, as JSON text. Text can be compared exactly, and parsed floats cannot.
    pub(super) options: Option<String>,
    pub(super) schema: SchemaId,
}

/// One player's part of a ticket. A party's ticket is complete when every member has a part.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub(super) id: u64,
    pub(super) criteria: Criteria,
    pub(super) state: State,
    /// Whether the player is done with this ticket, so that its next call starts another.
    pub(super) is_closed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum State {
    Waiting(Waiting),
    Matched(Assignment),
    Cancelled,
    Expired,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Waiting {
    /// The party's members, or only this player.
    pub(super) members: Vec<u64>,
    /// The schema of the servers that can host this player.
    pub(super) host: SchemaId,
    pub(super) rating: f64,
    pub(super) since: Millis,
    pub(super) deadline: Millis,
}

/// All that a server needs to admit a player to its match.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) room: String,
    pub(super) options: Option<String>,
    pub(super) host: SchemaId,
    pub(super) user_data: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct LastMatch {
    pub(super) assignment: Assignment,
    pub(super) attendance: Attendance,
}

/// Whether a player has been in the room of its match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Attendance {
    Expected,
    PlayingAt(ServerId),
    Left,
}

impl Ticket {
    pub(super) fn waiting(&self) -> Option<&Waiting> {
        if let State::Waiting(waiting) = &self.state { Some(waiting) } else { None }
    }

    /// Returns the ticket's entry in the list of its queue.
    pub(super) fn entry(&self, client: u64) -> String {
        format!("{client}:{}", self.id)
    }
}

impl Waiting {
    pub(super) fn time_left(&self, now: Millis) -> Duration {
        Duration::from_millis(self.deadline.saturating_sub(now))
    }

    /// Returns how long the record must last, if a call starts now.
    pub(super) fn lifetime(&self, now: Millis) -> Duration {
        self.time_left(now).min(QUEUE_POLL_TIMEOUT) + TICKET_GRACE
    }
}

pub(super) fn client_of(entry: &str) -> Option<u64> {
    entry.split_once(':')?.0.parse().ok()
}

pub(super) fn party_key(code: &str) -> String {
    format!("party:{code}")
}

pub(super) fn member_key(client: u64) -> String {
    format!("member:{client}")
}

pub(super) fn ticket_key(client: u64) -> String {
    format!("ticket:{client}")
}

pub(super) fn match_key(client: u64) -> String {
    format!("match:{client}")
}
