//! The table of one loop's rooms, and the code that opens and closes them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use roomcast_wire::{PlayerId, Tick};

use super::ServerCore;
use super::destination::RoomCreation;
use super::join_error::JoinError;
use crate::netcode::{ClientId, KeyedHasher, RoomName};
use crate::protocol::Reason;
use crate::reliability::Log;
use crate::replication::Replicator;
use crate::room::{Ending, Panicked, RoomEvent, RoomSetup, Runner, StoreLink};
use crate::saves::LoadedRoom;
use crate::world::Rules;

pub(crate) type RoomIndex = usize;

/// An open room, with the server's state for sending to its clients.
pub(crate) struct HostedRoom {
    pub(crate) name: RoomName,
    /// Tells this room from earlier and later rooms of the same name.
    pub(super) serial: u64,
    pub(crate) runner: Runner,
    pub(super) replicator: Replicator,
    pub(super) log: Log,
    /// The session index of each connected player, sorted by player id.
    pub(crate) connected: Vec<(PlayerId, usize)>,
    /// The client id of each player, including those who are away.
    pub(super) clients: BTreeMap<PlayerId, ClientId>,
    pub(super) creation: RoomCreation,
    /// The tick of the last mark that was appended to the log.
    pub(super) marked_tick: Option<Tick>,
    /// Whether a message has been appended to the log since the last tick.
    pub(super) has_broadcast: bool,
    /// An empty room stays open until this time.
    needed_until: Duration,
}

impl HostedRoom {
    #[inline]
    pub(crate) fn session_of(&self, player: PlayerId) -> Option<usize> {
        self.search(player).ok().map(|position| self.connected[position].1)
    }

    pub(super) fn add_connected(&mut self, player: PlayerId, session: usize) {
        let position = self.search(player).unwrap_or_else(|position| position);
        self.connected.insert(position, (player, session));
    }

    /// Removes a player from the connected players, and returns its session index.
    pub(super) fn remove_connected(&mut self, player: PlayerId) -> Option<usize> {
        self.search(player).ok().map(|position| self.connected.remove(position).1)
    }

    #[inline]
    fn search(&self, player: PlayerId) -> Result<usize, usize> {
        self.connected.binary_search_by_key(&player, |&(player, _)| player)
    }
}

pub(crate) struct Rooms {
    rooms: Vec<Option<Box<HostedRoom>>>,
    by_name: HashMap<RoomName, RoomIndex, KeyedHasher>,
}

impl Rooms {
    pub(super) fn new(hasher: KeyedHasher) -> Self {
        Self { rooms: Vec::new(), by_name: HashMap::with_hasher(hasher) }
    }

    /// Returns an upper bound (exclusive) for the indices that are in use.
    pub(super) fn index_end(&self) -> usize {
        self.rooms.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.by_name.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &HostedRoom> {
        self.rooms.iter().flatten().map(Box::as_ref)
    }

    pub(crate) fn find(&self, name: RoomName) -> Option<RoomIndex> {
        self.by_name.get(&name).copied()
    }

    pub(crate) fn get(&self, index: RoomIndex) -> Option<&HostedRoom> {
        self.rooms.get(index)?.as_deref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: RoomIndex) -> Option<&mut HostedRoom> {
        self.rooms.get_mut(index)?.as_deref_mut()
    }

    fn insert(&mut self, hosted: HostedRoom) -> RoomIndex {
        let index = self.rooms.iter().position(Option::is_none).unwrap_or_else(|| {
            self.rooms.push(None);
            self.rooms.len() - 1
        });
        self.by_name.insert(hosted.name, index);
        self.rooms[index] = Some(Box::new(hosted));
        index
    }

    fn remove(&mut self, index: RoomIndex) -> Option<Box<HostedRoom>> {
        let hosted = self.rooms.get_mut(index)?.take()?;
        self.by_name.remove(&hosted.name);
        Some(hosted)
    }
}

impl ServerCore {
    /// Returns an open room, or opens a reserved one. The caller must ensure that no room of this name is still
    /// closing. A saved room opens only when the store has loaded it, and until then the error is [`JoinError::Loading`].
    pub(crate) fn open_room(&mut self, name: RoomName) -> Result<RoomIndex, JoinError> {
        if let Some(index) = self.rooms.find(name) {
            return Ok(index);
        }
        let (room, entries, members) = match self.load_room(name)? {
            Some(LoadedRoom { claim, entries, players }) => (Some(claim), entries, players),
            None => Default::default(),
        };
        let store = self.store.clone().map(|queue| StoreLink { queue, room, entries: &entries, members });
        let log = self.with_buffers(|core| Log::new(&mut core.blocks)).or(Err(JoinError::OutOfBuffers))?;
        let seed = u64::from_le_bytes(self.random.bytes());
        let setup = RoomSetup {
            name,
            seed,
            ticks_per_second: self.config.tick_rate,
            first_tick: self.initial_counters.tick,
            rules: Rules::CURRENT,
        };
        let mut runner = match Runner::open(
            &self.app,
            setup,
            self.pools.clone(),
            self.reservations.options_of(name),
            store,
        ) {
            Ok(runner) => runner,
            Err(panicked) => {
                log.close(&mut self.blocks);
                log_panic(name, &panicked);
                return Err(JoinError::RoomFailed);
            }
        };
        tracing::debug!(room = ?name.as_str(), "room opened");
        let creation = self.reservations.take_creation(name);
        runner.room.listing.opened_public = creation.is_public;
        self.rooms_opened += 1;
        let index = self.rooms.insert(HostedRoom {
            name,
            serial: self.rooms_opened,
            replicator: Replicator::new(&runner.room.world),
            runner,
            log,
            connected: Vec::new(),
            clients: BTreeMap::new(),
            creation,
            marked_tick: None,
            has_broadcast: false,
            needed_until: self.now,
        });
        self.adopt_members(index, &entries);
        Ok(index)
    }

    /// Gives a room the store's answer, and closes the room if it cannot save. Call it just before the room's tick, which
    /// executes the outputs.
    pub(super) fn poll_saves(&mut self, index: RoomIndex) {
        let Some(hosted) = self.rooms.get_mut(index) else { return };
        match hosted.runner.poll_saves(self.now) {
            Ok(None) => {}
            Ok(Some(reason)) => self.close_room(index, reason),
            Err(panicked) => self.fail_room(index, &panicked),
        }
    }

    pub(super) fn commit_if_due(&mut self, index: RoomIndex) {
        if let Some(hosted) = self.rooms.get_mut(index)
            && let Err(panicked) = hosted.runner.commit_if_due(self.now)
        {
            self.fail_room(index, &panicked);
        }
    }

    /// Restarts a room's linger time, during which it stays open even if it is empty.
    pub(super) fn keep_open(&mut self, index: RoomIndex) {
        if let Some(hosted) = self.rooms.get_mut(index) {
            hosted.needed_until = self.now.saturating_add(self.config.room_linger);
        }
    }

    /// Closes a room that nobody needs. Bots never keep a room open, and spectators do not during a drain.
    pub(super) fn close_if_abandoned(&mut self, index: RoomIndex) {
        let Some(hosted) = self.rooms.get(index) else { return };
        let room = &hosted.runner.room;
        if room.human_players() > 0 || !(room.spectators().is_empty() || self.is_draining) {
            self.keep_open(index);
        } else if self.is_draining {
            // No player can enter the room during a drain, and another server can open it only after it has closed
            // and saved.
            self.close_room(index, Reason::Draining);
        } else if self.now >= hosted.needed_until && self.reservations.expected_in(hosted.name) == 0 {
            self.close_room(index, Reason::RoomClosed);
        }
    }

    /// Cancels the places that are reserved in an unused room, so that a server with another schema can open it. The
    /// clients keep their tokens, and are redirected when they connect.
    ///
    /// Call it for [`EntryQuestion::Relocate`](super::EntryQuestion::Relocate), and only if there are other servers. It
    /// does nothing while the room has a player or is in its linger time. It also does nothing if a client with a
    /// reservation there has connected, or is known to have this server's schema.
    pub fn release_unconfirmed_room(&mut self, name: RoomName) {
        let hosted = self.rooms.find(name).and_then(|index| self.rooms.get(index));
        let is_in_use =
            hosted.is_some_and(|hosted| !hosted.clients.is_empty() || self.now < hosted.needed_until);
        if !is_in_use && !self.reservations.is_confirmed(name) {
            self.reservations.release_room(name);
        }
    }

    /// Closes this server's copy of a room that another server has taken over. Returns whether the room was open.
    pub fn close_lost_room(&mut self, name: RoomName) -> bool {
        self.reservations.release_room(name);
        let open = self.rooms.find(name);
        if let Some(index) = open {
            self.close_room(index, Reason::RoomMoved);
        }
        self.closing.mark_lost(name);
        open.is_some()
    }

    /// Runs the game's `leave` for each player and spectator and its `close`, and then discards the room.
    pub(crate) fn close_room(&mut self, index: RoomIndex, reason: Reason) {
        let Some(hosted) = self.rooms.get_mut(index) else { return };
        match hosted.runner.apply(RoomEvent::Close { reason }) {
            Ok(()) => self.dispatch(index, None),
            Err(panicked) => log_panic(hosted.name, &panicked),
        }
        self.discard_room(index, reason);
    }

    pub(super) fn fail_room(&mut self, index: RoomIndex, panicked: &Panicked) {
        if let Some(hosted) = self.rooms.get(index) {
            log_panic(hosted.name, panicked);
        }
        self.discard_room(index, Reason::RoomFailed);
    }

    /// Removes a room. The `leave` and `close` hooks that have not run yet run here, so the game can always save.
    pub(super) fn discard_room(&mut self, index: RoomIndex, reason: Reason) {
        let Some(hosted) = self.rooms.remove(index) else { return };
        let HostedRoom { name, mut runner, log, connected, mut clients, .. } = *hosted;
        // The game may have panicked after a player's `join` and before the server admitted that player.
        clients.extend(runner.room.clients());
        let closed = runner.finish_closing();
        let saved = runner.finish_saving(self.now, Ending::Closed);
        if let Err(panicked) = closed.and(saved) {
            log_panic(name, &panicked);
        }
        for client_id in clients.into_values() {
            self.logins.clear_player(client_id, runner.room.save_barrier());
            self.note_roster_change(client_id, name, true);
        }
        for (_, session) in connected {
            self.close_session(session, reason, "");
        }
        self.lost_connections.retain(|lost| lost.room != index);
        self.reservations.release_room(name);
        log.close(&mut self.blocks);
        self.closing.add(name, runner, self.now);
        tracing::debug!(room = ?name.as_str(), reason = reason.label(), "room closed");
    }
}

pub(super) fn log_panic(room: RoomName, panicked: &Panicked) {
    tracing::error!(room = ?room.as_str(), error = ?panicked.to_string(), "a room failed, and is closed");
}
