//! Loads a saved room before it opens, and a player's save before it joins.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Poll;
use std::time::Duration;

use super::ServerCore;
use super::join_error::JoinError;
use crate::netcode::{ClientId, RoomName};
use crate::saves::{Load, LoadedPlayer, LoadedRoom, SaveEntry, SaveKey, StoreErrorKind, StoreRequest};

enum RoomLoad {
    Waiting(Load<LoadedRoom>),
    Loaded(LoadedRoom),
    /// The error is kept for a moment, so that every client that was waiting receives it.
    Failed(JoinError),
}

/// How long a load is kept after somebody has waited for it. It is short, because the members of a handover may meanwhile play
/// elsewhere, and their stale saves would then fence the room.
const RETENTION: Duration = Duration::from_millis(250);

/// The loads of the rooms that are about to open, each with the time until which it is kept. That time is `None` if somebody
/// has waited for the load since the last tick, so that a late tick drops no load that is in use.
#[derive(Default)]
pub(super) struct RoomLoads(BTreeMap<RoomName, (RoomLoad, Option<Duration>)>);

fn join_error(kind: StoreErrorKind) -> JoinError {
    match kind {
        StoreErrorKind::Damaged | StoreErrorKind::Incompatible => JoinError::SaveUnreadable,
        _ => JoinError::StoreUnavailable,
    }
}

impl ServerCore {
    /// Returns whether a room is loaded before it opens.
    pub(super) fn saves_rooms(&self) -> bool {
        self.store.is_some() && self.app.schema.saves_rooms
    }

    /// Starts or continues to load a room, and returns whether it has a save. The error is [`JoinError::Loading`] until the
    /// store has answered.
    pub(super) fn has_save(&mut self, name: RoomName) -> Result<bool, JoinError> {
        let Some(store) = self.store.as_deref().filter(|_| self.app.schema.saves_rooms) else {
            return Ok(false);
        };
        let start =
            || RoomLoad::Waiting(Load::start(store, self.now, |reply| StoreRequest::LoadRoom(name, reply)));
        let (load, kept_until) = self.room_loads.0.entry(name).or_insert_with(|| (start(), None));
        if let RoomLoad::Waiting(waiting) = load {
            *kept_until = None;
            if let Poll::Ready(result) = waiting.poll(store, self.now) {
                *load = result.map_or_else(|kind| RoomLoad::Failed(join_error(kind)), RoomLoad::Loaded);
            }
        }
        match load {
            RoomLoad::Waiting(_) => Err(JoinError::Loading),
            RoomLoad::Loaded(loaded) => Ok(!loaded.entries.is_empty()),
            RoomLoad::Failed(error) => Err(*error),
        }
    }

    /// Like [`has_save`](Self::has_save), but takes what was loaded. That is `None` if rooms are not saved.
    pub(super) fn load_room(&mut self, name: RoomName) -> Result<Option<LoadedRoom>, JoinError> {
        self.has_save(name)?;
        let Some((RoomLoad::Loaded(mut loaded), _)) = self.room_loads.0.remove(&name) else {
            return Ok(None);
        };
        self.leave_out_busy_members(&mut loaded);
        Ok(Some(loaded))
    }

    /// Removes the members of a handover whose clients have meanwhile begun to play in another room of this loop.
    fn leave_out_busy_members(&self, loaded: &mut LoadedRoom) {
        let client_of = |entry: SaveEntry<'_>| match entry {
            SaveEntry::Member(member) => member.client.map(|client| client.id),
            _ => None,
        };
        let clients = SaveEntry::read_all(&loaded.entries).flatten().filter_map(client_of);
        let busy: BTreeSet<_> = clients.filter(|&client_id| self.logins.is_busy(client_id)).collect();
        if busy.is_empty() {
            return;
        }
        loaded.players.retain(|claim| !matches!(claim.key(), SaveKey::Player(id) if busy.contains(&id)));
        let entries = std::mem::take(&mut loaded.entries);
        for entry in SaveEntry::read_all(&entries).flatten() {
            if client_of(entry).is_none_or(|client_id| !busy.contains(&client_id)) {
                entry.write(&mut loaded.entries);
            }
        }
    }

    /// Abandons the loads of rooms that nobody waits for, and forgets old errors.
    pub(super) fn expire_room_loads(&mut self) {
        self.room_loads.0.retain(|_, (_, until)| self.now < *until.get_or_insert(self.now + RETENTION));
    }

    /// Like [`load_room`](Self::load_room), for the player of a client that holds its login.
    pub(super) fn load_player(&mut self, client_id: ClientId) -> Result<Option<LoadedPlayer>, JoinError> {
        let (Some(store), Some(load)) = (self.store.as_deref(), self.logins.load_of(client_id)) else {
            return if self.store.is_none() { Ok(None) } else { Err(JoinError::Loading) };
        };
        let start = || Load::start(store, self.now, |reply| StoreRequest::LoadPlayer(client_id, reply));
        let Poll::Ready(loaded) = load.get_or_insert_with(start).poll(store, self.now) else {
            return Err(JoinError::Loading);
        };
        *load = None;
        loaded.map(Some).map_err(join_error)
    }
}
