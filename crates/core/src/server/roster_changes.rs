//! Tells a host which players have entered and left which rooms. Matchmaking uses it to know who has played a match.

use super::ServerCore;
use crate::netcode::{ClientId, RoomName};

/// A player has entered a room, or has left it.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RosterChange {
    pub client_id: ClientId,
    pub room: RoomName,
    pub has_left: bool,
}

impl ServerCore {
    /// Takes the changes since the last call. They are kept only after the first call, and only for a game that has queues.
    #[doc(hidden)]
    pub fn take_roster_changes(&mut self) -> impl Iterator<Item = RosterChange> {
        if !self.app.schema().queues.is_empty() {
            self.roster_changes.get_or_insert_default();
        }
        self.roster_changes.iter_mut().flat_map(|changes| changes.drain(..))
    }

    pub(super) fn note_roster_change(&mut self, client_id: ClientId, room: RoomName, has_left: bool) {
        if let Some(roster_changes) = &mut self.roster_changes {
            roster_changes.push(RosterChange { client_id, room, has_left });
        }
    }
}
