//! Admission control. A reservation holds a session slot and a place in a room for a client that has not entered yet.
//!
//! A client id has at most one reservation, and a new one replaces it. The first reservation for a room only holds
//! the room's name, so no game is created for a room that nobody enters. The second reservation opens the room,
//! because only the game knows the room's capacity.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use roomcast_wire::limits::{MAX_RESERVATIONS_PER_ADDRESS, MAX_ROOMS_PER_ADDRESS};

use super::destination::{Access, CallerAddress, RoomCreation};
use super::join_error::JoinError;
use super::{ServerCore, SessionSlot};
use crate::netcode::{ClientId, KeyedHasher, RoomName};
use crate::pool::Lease;
use crate::room::RoomOptions;

/// The arguments of [`ServerCore::reserve`].
#[derive(Debug, Clone, Copy)]
pub struct ReservationRequest {
    /// The client that the reservation is for.
    pub client_id: ClientId,
    /// The room that the client will enter.
    pub room: RoomName,
    /// How the room was chosen.
    pub access: Access,
    /// Whether the client is known to have this server's schema. See [`ServerCore::release_unconfirmed_room`].
    pub is_schema_known: bool,
    /// The caller's address, for the per-address limits. It is `None` for a trusted caller.
    pub address: Option<CallerAddress>,
    /// When the reservation expires if the client has not connected, on the clock of
    /// [`Now::elapsed`](super::Now::elapsed).
    pub deadline: Duration,
}

struct Reservation {
    slot: Option<Lease<SessionSlot>>,
    /// `None` for a player who is already in the room, and after the room has been released, such as in a drain.
    room: Option<RoomName>,
    access: Access,
    /// Whether the place was reserved for a group. It stays so when the member renews it.
    is_for_group: bool,
    is_schema_known: bool,
    address: Option<CallerAddress>,
    /// `None` once the client has connected. The reservation then ends as the session enters or closes.
    deadline: Option<Duration>,
}

/// A room that has reservations.
struct ReservedRoom {
    clients: usize,
    /// How many of the clients are members of groups.
    group_members: usize,
    /// `None` once the room has opened.
    pending: Option<RoomCreation>,
    /// The options that the room will open with.
    options: Option<RoomOptions>,
}

pub(crate) struct Reservations {
    by_client: HashMap<ClientId, Reservation, KeyedHasher>,
    by_room: HashMap<RoomName, ReservedRoom, KeyedHasher>,
    by_address: HashMap<CallerAddress, usize, KeyedHasher>,
    /// Scratch space.
    expired: Vec<ClientId>,
}

impl Reservations {
    pub(super) fn new(capacity: usize, hasher: KeyedHasher) -> Self {
        Self {
            by_client: HashMap::with_capacity_and_hasher(2 * capacity + 2, hasher.clone()),
            by_room: HashMap::with_hasher(hasher.clone()),
            by_address: HashMap::with_hasher(hasher),
            expired: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.by_client.len()
    }

    /// Iterates over the rooms that have a reservation and have not opened yet.
    pub(crate) fn pending_rooms(&self) -> impl Iterator<Item = (RoomName, RoomCreation)> {
        self.by_room.iter().filter_map(|(&name, expected)| Some((name, expected.pending?)))
    }

    /// Returns the number of clients that have a reservation in a room.
    pub(super) fn expected_in(&self, room: RoomName) -> usize {
        self.by_room.get(&room).map_or(0, |expected| expected.clients)
    }

    fn expects_group_in(&self, room: RoomName) -> bool {
        self.by_room.get(&room).is_some_and(|expected| expected.group_members > 0)
    }

    pub(super) fn room_of(&self, client_id: ClientId) -> Option<RoomName> {
        self.by_client.get(&client_id)?.room
    }

    /// Returns how a client asked for its token. A client without a reservation got its token from the game's own
    /// backend.
    pub(super) fn source_of(&self, client_id: ClientId) -> (Access, Option<CallerAddress>) {
        self.by_client.get(&client_id).map_or((Access::ByName, None), |held| (held.access, held.address))
    }

    pub(super) fn has_slot(&self, client_id: ClientId) -> bool {
        self.by_client.get(&client_id).is_some_and(|reservation| reservation.slot.is_some())
    }

    pub(super) fn take_slot(&mut self, client_id: ClientId) -> Option<Lease<SessionSlot>> {
        self.by_client.get_mut(&client_id)?.slot.take()
    }

    /// Attaches a client's reservation to its session, so that it does not expire. Returns the slot that it held.
    pub(super) fn attach(&mut self, client_id: ClientId) -> Option<Lease<SessionSlot>> {
        let reservation = self.by_client.get_mut(&client_id)?;
        reservation.deadline = None;
        reservation.slot.take()
    }

    /// Ends the reservation that is attached to a client's session. A reservation for a later token is kept.
    pub(super) fn remove_attached(&mut self, client_id: ClientId) {
        if self.by_client.get(&client_id).is_some_and(|reservation| reservation.deadline.is_none()) {
            self.remove(client_id);
        }
    }

    /// Ends a client's reservation, unless the client has connected. It is used when the client has a reservation
    /// elsewhere.
    pub(crate) fn cancel(&mut self, client_id: ClientId) {
        if self.by_client.get(&client_id).is_some_and(|reservation| reservation.deadline.is_some()) {
            self.remove(client_id);
        }
    }

    pub(super) fn expire(&mut self, now: Duration) {
        let is_due = |reservation: &Reservation| reservation.deadline.is_some_and(|deadline| deadline <= now);
        let due = self.by_client.iter().filter(|(_, reservation)| is_due(reservation));
        self.expired.extend(due.map(|(&client_id, _)| client_id));
        while let Some(client_id) = self.expired.pop() {
            self.remove(client_id);
        }
    }

    pub(super) fn options_of(&self, room: RoomName) -> Option<RoomOptions> {
        self.by_room.get(&room)?.options.clone()
    }

    /// Records that a room has opened, and returns its properties from the request that created it.
    pub(super) fn take_creation(&mut self, room: RoomName) -> RoomCreation {
        self.by_room.get_mut(&room).and_then(|expected| expected.pending.take()).unwrap_or_default()
    }

    /// Returns whether a client with a reservation in this room has connected, or is known to have this server's schema.
    pub(super) fn is_confirmed(&self, room: RoomName) -> bool {
        let confirms =
            |reservation: &Reservation| reservation.is_schema_known || reservation.deadline.is_none();
        self.expected_in(room) > 0
            && self
                .by_client
                .values()
                .any(|reservation| reservation.room == Some(room) && confirms(reservation))
    }

    /// Releases a room's name and the places that are reserved in it. The clients keep their session slots.
    pub(super) fn release_room(&mut self, room: RoomName) {
        if self.by_room.remove(&room).is_some() {
            for reservation in self.by_client.values_mut() {
                reservation.room.take_if(|name| *name == room);
            }
        }
    }

    pub(super) fn release_all_rooms(&mut self) {
        self.by_room.clear();
        for reservation in self.by_client.values_mut() {
            reservation.room = None;
        }
    }

    /// Counts one more client for a room. `pending` is `Some` if the room is not open.
    fn count_client(&mut self, room: RoomName, pending: Option<RoomCreation>, options: Option<&RoomOptions>) {
        let new =
            || ReservedRoom { clients: 0, group_members: 0, pending, options: pending.and(options).cloned() };
        self.by_room.entry(room).or_insert_with(new).clients += 1;
    }

    /// Adds or replaces a client's reservation. The caller must already have [counted](Self::count_client) the client
    /// in `room`, so that removing the old reservation does not release the room.
    fn insert(
        &mut self,
        request: ReservationRequest,
        room: Option<RoomName>,
        slot: Option<Lease<SessionSlot>>,
    ) {
        let ReservationRequest { client_id, access, is_schema_known, address, deadline, .. } = request;
        let was_for_group =
            self.by_client.get(&client_id).is_some_and(|old| old.is_for_group && old.room == room);
        let is_for_group = access == Access::Group || was_for_group;
        let slot = self.remove(client_id).or(slot);
        if let Some(expected) = room.and_then(|room| self.by_room.get_mut(&room)) {
            expected.group_members += usize::from(is_for_group);
        }
        if let Some(address) = address {
            *self.by_address.entry(address).or_default() += 1;
        }
        self.by_client.insert(
            client_id,
            Reservation {
                slot,
                room,
                access,
                is_for_group,
                is_schema_known,
                address,
                deadline: Some(deadline),
            },
        );
    }

    /// Removes a client's reservation, and returns the slot that it held.
    fn remove(&mut self, client_id: ClientId) -> Option<Lease<SessionSlot>> {
        let Reservation { slot, room, address, is_for_group, .. } = self.by_client.remove(&client_id)?;
        if let Some(Entry::Occupied(mut expected)) = room.map(|room| self.by_room.entry(room)) {
            expected.get_mut().clients -= 1;
            expected.get_mut().group_members -= usize::from(is_for_group);
            if expected.get().clients == 0 {
                expected.remove();
            }
        }
        if let Some(Entry::Occupied(mut count)) = address.map(|address| self.by_address.entry(address)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        slot
    }
}

impl ServerCore {
    /// Reserves a session slot and a place in a room for a client. The reservation expires at the deadline, unless
    /// the client has connected by then.
    ///
    /// Returns `Ok(false)` if this replaced an earlier reservation of the same client, and otherwise `Ok(true)`.
    pub fn reserve(&mut self, request: ReservationRequest) -> Result<bool, JoinError> {
        self.reserve_with_options(request, None)
    }

    /// Like [`reserve`](Self::reserve). If the room is new, it will open with these options. A quick match enters an existing
    /// room only if that has the same options.
    pub fn reserve_with_options(
        &mut self,
        request: ReservationRequest,
        options: Option<&RoomOptions>,
    ) -> Result<bool, JoinError> {
        let is_new = !self.reservations.by_client.contains_key(&request.client_id);
        let ReservationRequest { client_id, room, access, .. } = request;
        if !(access.is_quick_match() || access.is_creation()) && self.player_in(room, client_id).is_some() {
            // The player resumes in its existing place, even if the server is full, overloaded or draining.
            self.reservations.insert(request, None, self.sessions.slots.acquire());
            return Ok(is_new);
        }
        self.check_admission(request)?;
        // No slot is held while the room opens, because the members of a handover may need them all.
        drop(self.acquire_slot_for(client_id)?);
        let pending = self.check_place(request, options)?;
        let slot = self.acquire_slot_for(client_id)?;
        self.reservations.count_client(room, pending, options);
        self.reservations.insert(request, Some(room), slot);
        Ok(is_new)
    }

    /// Returns whether a room is open on this loop, has a reservation here, or is still closing here.
    pub fn holds_room(&self, name: RoomName) -> bool {
        self.rooms.find(name).is_some() || self.reservations.expected_in(name) > 0 || self.closing.holds(name)
    }

    /// A client that is connected or away needs no second slot, because its new connection takes over the first.
    fn acquire_slot_for(&self, client_id: ClientId) -> Result<Option<Lease<SessionSlot>>, JoinError> {
        match self.sessions.slots.acquire() {
            None if !self.has_slot_for(client_id) => {
                Err(JoinError::ServerFull(self.sessions.slots.capacity()))
            }
            slot => Ok(slot),
        }
    }

    fn has_slot_for(&self, client_id: ClientId) -> bool {
        self.reservations.has_slot(client_id)
            || self.sessions.of_client(client_id).is_some()
            || self.logins.player(client_id).is_some()
    }

    fn check_admission(&self, request: ReservationRequest) -> Result<(), JoinError> {
        let held = request.address.and_then(|address| self.reservations.by_address.get(&address));
        // A transferred player does not count as new. It has left its previous room, so a refusal would disconnect
        // it.
        let is_new = !matches!(request.access, Access::Transfer | Access::Group)
            && !self.logins.contains(request.client_id);
        if self.is_draining {
            Err(JoinError::Draining)
        } else if held.is_some_and(|&held| held >= MAX_RESERVATIONS_PER_ADDRESS) {
            Err(JoinError::TooManyReservations)
        } else if is_new && (self.is_overloaded || self.logins.is_backlogged()) {
            Err(JoinError::Overloaded)
        } else {
            Ok(())
        }
    }

    /// Checks that the room has capacity for the client, which may open the room. Returns `Some` if the room is still
    /// not open.
    fn check_place(
        &mut self,
        request: ReservationRequest,
        options: Option<&RoomOptions>,
    ) -> Result<Option<RoomCreation>, JoinError> {
        let ReservationRequest { client_id, room: name, access, .. } = request;
        if self.rooms.find(name).is_none() && self.reservations.expected_in(name) == 0 {
            let creation = self.check_new_room(request)?;
            return self.check_existence(name, access).and(Ok(Some(creation)));
        } else if access.is_creation() {
            return Err(JoinError::RoomExists);
        }
        let is_counted = self.reservations.room_of(client_id) == Some(name);
        let others = self.reservations.expected_in(name) - usize::from(is_counted);
        if let Some(creation) = self.reservations.by_room.get(&name).and_then(|expected| expected.pending) {
            if access.is_quick_match()
                && !(creation.is_public && self.reservations.options_of(name).as_ref() == options)
            {
                return Err(JoinError::NotPublic);
            } else if others == 0 || self.closing.contains(name) {
                return Ok(Some(creation));
            }
        }
        let index = self.open_room(name)?;
        let hosted = self.rooms.get(index).ok_or(JoinError::RoomFailed)?;
        let room = &hosted.runner.room;
        let is_match = room.is_public() && room.options() == options && !room.is_locked();
        // Only the game knows who is a spectator, and it is asked when the client enters. So while a group is on its
        // way, every client needs a player's place. Otherwise it could enter as a player, in a member's place.
        let may_spectate =
            !access.is_quick_match() && access != Access::Group && !self.reservations.expects_group_in(name);
        match room.max_players() {
            // The room has just opened from a handover, with this client's player in it.
            _ if !access.is_quick_match() && self.player_in(name, client_id).is_some() => Ok(None),
            _ if access.is_quick_match() && !is_match => Err(JoinError::NotPublic),
            _ if room.is_locked() && !is_counted => Err(JoinError::Locked),
            Some(max) if !room.has_capacity_for(client_id, others, may_spectate) => {
                Err(JoinError::RoomFull(max))
            }
            _ => Ok(None),
        }
    }

    /// Checks whether a room that is not open has a save, if the access depends on that.
    fn check_existence(&mut self, name: RoomName, access: Access) -> Result<(), JoinError> {
        if !(access.is_creation() || access == Access::Existing) {
            return Ok(());
        } else if self.saves_rooms() {
            self.closing.check_loadable(name, self.now)?;
        }
        match (self.has_save(name)?, access.is_creation()) {
            (true, true) => Err(JoinError::RoomExists),
            (false, false) => Err(JoinError::NoSuchRoom),
            _ => Ok(()),
        }
    }

    fn check_new_room(&self, request: ReservationRequest) -> Result<RoomCreation, JoinError> {
        let ReservationRequest { access, address, .. } = request;
        let creations = || {
            let pending = self.reservations.pending_rooms().map(|(_, creation)| creation);
            self.rooms.iter().map(|hosted| hosted.creation).chain(pending)
        };
        let by_caller = || creations().filter(|creation| creation.address == address).count();
        let room_limit = self.config.max_rooms.saturating_sub(self.closing.len());
        // This sum is a fast upper bound. It counts an open room twice if that room has reservations.
        let may_be_full = self.rooms.len() + self.reservations.by_room.len() >= room_limit;
        if access == Access::Matched {
            Err(JoinError::NotPublic)
        } else if may_be_full && creations().count() >= room_limit {
            Err(JoinError::TooManyRooms(self.config.max_rooms))
        } else if address.is_some() && by_caller() >= MAX_ROOMS_PER_ADDRESS {
            Err(JoinError::TooManyNewRooms)
        } else {
            Ok(RoomCreation { is_public: matches!(access, Access::NewMatch | Access::CreatePublic), address })
        }
    }
}
