//! Tells a host which players have entered and left which rooms. Matchmaking uses it to know who has played a match.

use super::ServerCore;
use crate::netcode::{ClientId, RoomName};

/// A player has entered a room, or has left it.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RoomVisit {
    pub client_id: ClientId,
    pub room: RoomName,
    pub has_left: bool,
}

impl ServerCore {
    /// Takes the visits since the last call. They are kept only after the first call, and only for a game that has queues.
    #[doc(hidden)]
    pub fn take_visits(&mut self) -> impl Iterator<Item = RoomVisit> {
        if !self.app.schema().queues.is_empty() {
            self.visits.get_or_insert_default();
        }
        self.visits.iter_mut().flat_map(|visits| visits.drain(..))
    }

    pub(super) fn note_visit(&mut self, client_id: ClientId, room: RoomName, has_left: bool) {
        if let Some(visits) = &mut self.visits {
            visits.push(RoomVisit { client_id, room, has_left });
        }
    }
}
