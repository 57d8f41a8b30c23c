//! The simulator's store. It keeps saves in memory, follows the same rules as a real store, and can be slow or down.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::Simulator;
use crate::netcode::{ClientId, RoomName};
use crate::saves::{
    Claim, Commit, FencingToken, LoadedPlayer, LoadedRoom, SaveEntry, SaveKey, SavedFields, StoreError,
    StoreErrorKind, StoreQueue, StoreRequest,
};

/// A room's encoded entries.
#[derive(Default)]
struct SavedRoom {
    /// The record, and then the members.
    record: Vec<u8>,
    entities: BTreeMap<u16, Vec<u8>>,
}

#[derive(Default)]
pub(super) struct SimulatedStore {
    latency: Duration,
    is_down: bool,
    /// The requests that have not been answered, each with when it is due, and whether the store was up when it arrived.
    requests: VecDeque<(Duration, bool, StoreRequest)>,
    last_token: u64,
    /// The newest token of each save, and whether it is claimed.
    tokens: BTreeMap<SaveKey, (FencingToken, bool)>,
    players: BTreeMap<ClientId, Vec<u8>>,
    rooms: BTreeMap<RoomName, SavedRoom>,
}

impl SimulatedStore {
    /// Takes the new requests, and answers those that are due.
    pub(super) fn step(&mut self, queue: &Arc<StoreQueue>, now: Duration) {
        while let Some(request) = queue.pop() {
            self.requests.push_back((now + self.latency, !self.is_down, request));
        }
        while let Some((_, has_arrived, request)) = self.requests.pop_front_if(|(due, ..)| *due <= now) {
            let down = StoreError::new(StoreErrorKind::Unavailable, "the simulated store is down");
            let status = if has_arrived && !self.is_down { Ok(()) } else { Err(down) };
            match request {
                StoreRequest::LoadPlayer(id, reply) if !reply.is_abandoned() => {
                    reply.send(status.map(|()| self.load_player(queue, id)));
                }
                StoreRequest::LoadRoom(name, reply) if !reply.is_abandoned() => {
                    reply.send(status.map(|()| self.load_room(queue, name)));
                }
                StoreRequest::Commit(commit, reply) => {
                    // If the store went down meanwhile, the commit is applied, and only its answer is lost.
                    let result = if has_arrived { self.apply(&commit) } else { Ok(()) };
                    reply.send((commit, status.and(result)));
                }
                StoreRequest::Release { key, token } if status.is_ok() && self.is_newest(key, token) => {
                    self.tokens.insert(key, (token, false));
                }
                _ => {}
            }
        }
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.requests.front().map(|&(due, ..)| due)
    }

    fn next_token(&mut self, key: SaveKey) -> FencingToken {
        self.last_token += 1;
        self.tokens.insert(key, (FencingToken(self.last_token), true));
        FencingToken(self.last_token)
    }

    fn is_newest(&self, key: SaveKey, token: FencingToken) -> bool {
        self.tokens.get(&key).is_some_and(|&(newest, _)| newest == token)
    }

    fn load_player(&mut self, queue: &Arc<StoreQueue>, id: ClientId) -> LoadedPlayer {
        let key = SaveKey::Player(id);
        LoadedPlayer {
            claim: Claim::new(queue, key, self.next_token(key)),
            fields: self.players.get(&id).cloned(),
        }
    }

    fn load_room(&mut self, queue: &Arc<StoreQueue>, name: RoomName) -> LoadedRoom {
        let key = SaveKey::Room(name);
        let claim = Claim::new(queue, key, self.next_token(key));
        let mut loaded = LoadedRoom { claim, entries: Vec::new(), players: Vec::new() };
        let Some(room) = self.rooms.get(&name) else { return loaded };
        let saved = [room.record.clone(), room.entities.values().flatten().copied().collect()].concat();
        for entry in SaveEntry::read_all(&saved).flatten() {
            if let SaveEntry::Member(member) = entry
                && let Some(client) = member.client
                && let Some(token) = client.token
            {
                let newest = self.tokens.get(&SaveKey::Player(client.id));
                if newest.is_some_and(|&(newest, is_claimed)| is_claimed && newest != token) {
                    continue;
                }
                let LoadedPlayer { claim, fields } = self.load_player(queue, client.id);
                if let Some(fields) = fields.as_deref().map(SavedFields) {
                    SaveEntry::Player { client_id: client.id, token: claim.token(), fields }
                        .write(&mut loaded.entries);
                }
                loaded.players.push(claim);
            }
            entry.write(&mut loaded.entries);
        }
        loaded
    }

    fn apply(&mut self, commit: &Commit) -> Result<(), StoreError> {
        let entries =
            || SaveEntry::read_all(&commit.entries).map(|entry| entry.expect("a room writes whole entries"));
        let players = entries().filter_map(|entry| match entry {
            SaveEntry::Player { client_id, token, .. } => Some((SaveKey::Player(client_id), token)),
            _ => None,
        });
        let mut claims = players.chain(commit.room.map(|(name, token)| (SaveKey::Room(name), token)));
        if let Some((key, _)) = claims.find(|&(key, token)| !self.is_newest(key, token)) {
            return Err(StoreError::new(StoreErrorKind::Fenced, format!("{key:?} has another owner")));
        }
        for entry in entries() {
            if let SaveEntry::Player { client_id, fields, .. } = entry {
                self.players.insert(client_id, fields.0.into());
                continue;
            }
            let room =
                self.rooms.entry(commit.room.expect("only a saved room writes this entry").0).or_default();
            match entry {
                SaveEntry::Room(_) => {
                    room.record.clear();
                    entry.write(&mut room.record);
                }
                SaveEntry::Entity(entity) => {
                    entry.write(room.entities.entry(entity.id.index).insert_entry(Vec::new()).into_mut())
                }
                SaveEntry::Despawned(index) => drop(room.entities.remove(&index)),
                SaveEntry::DeleteRoom => *room = SavedRoom::default(),
                _ => entry.write(&mut room.record),
            }
        }
        Ok(())
    }
}

impl Simulator {
    /// Sets how long the store takes to answer. At first it answers in the next step.
    pub fn set_store_latency(&mut self, latency: Duration) {
        self.store.latency = latency;
    }

    /// Makes the store fail every request, or work again.
    pub fn set_store_down(&mut self, is_down: bool) {
        self.store.is_down = is_down;
    }

    /// Kills the server as `kill -9` does, and starts a new one with the same store. No hook runs, and what the store has
    /// not finished is lost. The old clients time out, so connect new ones with the same client ids.
    pub fn crash(&mut self) {
        self.store.requests.clear();
        self.restart_server();
    }

    /// Hands a saved room over, as a drain does in a cluster. The room opens again on the same server, and its clients
    /// follow.
    ///
    /// # Panics
    /// If the room is not open, or is not saved.
    pub fn hand_over(&mut self, room: &str) {
        self.core.force_hand_over(room.parse().unwrap_or_else(|error| panic!("{error}")));
    }

    /// Loads a save as another server would, so that its present owner is fenced.
    #[doc(hidden)]
    pub fn load_elsewhere(&mut self, key: SaveKey) {
        self.store.next_token(key);
    }
}
