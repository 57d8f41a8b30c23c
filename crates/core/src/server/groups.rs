//! Reserves the places for a [group transfer](crate::Room::transfer_group): all of them, or none.

use std::task::Poll;

use roomcast_wire::PlayerId;
use roomcast_wire::limits::{GROUP_PLACES_LIFETIME, GROUP_TRANSFER_TIMEOUT, MAX_QUEUED_GROUPS};

use super::destination::Access;
use super::join_error::JoinError;
use super::reservations::ReservationRequest;
use super::{RoomIndex, ServerCore};
use crate::netcode::{ClientId, RoomName};
use crate::protocol::{Reason, SchemaId};
use crate::room::{GroupDestination, GroupRefused, RoomEvent};

/// The id of a [`GroupRequest`]. It stays unique when a room closes and opens again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GroupRequestId {
    room: RoomName,
    room_serial: u64,
    number: u32,
}

/// A room's request for places in another room.
#[derive(Debug, Clone)]
pub struct GroupRequest {
    /// The id to pass to [`ServerCore::answer_group`].
    pub id: GroupRequestId,
    /// Each member's client, with its schema.
    pub members: Vec<(ClientId, SchemaId)>,
    /// The room that they want to enter.
    pub to: GroupDestination,
}

impl From<JoinError> for GroupRefused {
    fn from(error: JoinError) -> Self {
        Self::new(error.reason(), &error.to_string())
    }
}

impl ServerCore {
    /// Takes the new requests of a loop in a cluster. For each, call [`reserve_group`](Self::reserve_group) on the loop that
    /// has or will have the room, and pass the result to [`answer_group`](Self::answer_group) here.
    pub fn take_group_requests(&mut self) -> Vec<GroupRequest> {
        self.group_requests.drain(..).map(|(request, _)| request).collect()
    }

    /// Reserves a place for each client in a room of this loop, and asks the room's game. If anything fails, no place stays
    /// reserved. While the room is being loaded or is still closing, it is pending, so call this again soon.
    pub fn reserve_group(
        &mut self,
        clients: &[ClientId],
        to: &GroupDestination,
    ) -> Poll<Result<(), GroupRefused>> {
        let reserved = match self.reserve_places(clients, to) {
            Ok(room) => Poll::Ready(self.ask_about_group(room, clients, &to.user_data)),
            Err(JoinError::Loading) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error.into())),
        };
        if reserved != Poll::Ready(Ok(())) {
            self.release_group(clients, to.room);
        }
        reserved
    }

    /// Frees the places that [`reserve_group`](Self::reserve_group) has reserved, for a group that does not come.
    pub fn release_group(&mut self, clients: &[ClientId], room: RoomName) {
        for &client_id in clients {
            if self.reservations.room_of(client_id) == Some(room)
                && self.reservations.source_of(client_id).0 == Access::Group
            {
                self.reservations.cancel(client_id);
            }
        }
    }

    /// Tells a room whether its group has its places, and returns whether the group leaves. If it has places and stays, for
    /// example because a member has gone, [release](Self::release_group) them.
    #[must_use]
    pub fn answer_group(&mut self, id: GroupRequestId, result: Result<(), GroupRefused>) -> bool {
        let Some(index) = self.rooms.find(id.room) else { return false };
        if self.rooms.get(index).is_none_or(|hosted| hosted.serial != id.room_serial) {
            return false;
        }
        let refusal = result.as_ref().err().map(|refused| (refused.reason, &*refused.detail));
        self.apply(index, RoomEvent::GroupAnswered { number: id.number, refusal });
        // A room that has closed since may have sent its group off first.
        self.rooms.get(index).is_none_or(|hosted| hosted.runner.room.last_group_to_leave() == Some(id.number))
    }

    fn reserve_places(
        &mut self,
        clients: &[ClientId],
        to: &GroupDestination,
    ) -> Result<RoomIndex, JoinError> {
        if self.closing.contains(to.room) {
            return Err(JoinError::Loading);
        }
        // The first reservation only holds the room's name. Its capacity and its lock are known when it has opened.
        if let Some(&first) = clients.first() {
            self.reserve_member(first, to)?;
        }
        let room = self.open_room(to.room)?;
        clients.iter().try_for_each(|&client_id| self.reserve_member(client_id, to)).and(Ok(room))
    }

    fn reserve_member(&mut self, client_id: ClientId, to: &GroupDestination) -> Result<(), JoinError> {
        let request = ReservationRequest {
            client_id,
            room: to.room,
            access: Access::Group,
            is_schema_known: true,
            address: None,
            deadline: self.now + GROUP_PLACES_LIFETIME,
        };
        self.reserve_with_options(request, to.options.as_ref()).map(drop)
    }

    fn ask_about_group(
        &mut self,
        room: RoomIndex,
        clients: &[ClientId],
        user_data: &[u8],
    ) -> Result<(), GroupRefused> {
        let clients = Vec::from_iter(clients.iter().flat_map(|client_id| client_id.0.to_le_bytes()));
        self.apply(room, RoomEvent::GroupAsks { clients: &clients, user_data });
        let hosted = self.rooms.get_mut(room).ok_or(JoinError::RoomFailed)?;
        hosted
            .runner
            .room
            .take_group_objection()
            .map_or(Ok(()), |why| Err(GroupRefused::new(Reason::Refused, &why)))
    }

    /// Queues a room's request. If the queue is full, the request times out in its room.
    pub(super) fn request_places(
        &mut self,
        room: RoomIndex,
        number: u32,
        members: &[PlayerId],
        to: &GroupDestination,
    ) {
        let Some(hosted) = self.rooms.get(room) else { return };
        let sessions = members.iter().filter_map(|&player| self.sessions.get(hosted.session_of(player)?));
        let members: Vec<_> =
            sessions.filter_map(|session| Some((session.client_id, session.schema?))).collect();
        let id = GroupRequestId { room: hosted.name, room_serial: hosted.serial, number };
        if !members.is_empty() && self.group_requests.len() < MAX_QUEUED_GROUPS {
            let request = GroupRequest { id, members, to: to.clone() };
            self.group_requests.push_back((request, self.now + GROUP_TRANSFER_TIMEOUT));
        }
    }

    /// Answers the requests of a server that is not in a cluster.
    pub(super) fn answer_own_groups(&mut self) {
        if self.entry_requests.is_some() {
            return;
        }
        for _ in 0..self.group_requests.len() {
            let Some((request, deadline)) = self.group_requests.pop_front() else { return };
            let clients = Vec::from_iter(request.members.iter().map(|&(client_id, _)| client_id));
            match self.reserve_group(&clients, &request.to) {
                Poll::Ready(result) => {
                    if !self.answer_group(request.id, result) {
                        self.release_group(&clients, request.to.room);
                    }
                }
                Poll::Pending if self.now < deadline => self.group_requests.push_back((request, deadline)),
                Poll::Pending => {}
            }
        }
    }
}
