//! Finds the places for a group transfer, on whichever loop or server has the room.
//!
//! The members then transfer one by one, as single players do. Each takes over the place that is reserved for it.

use std::task::Poll;
use std::time::Duration;

use axum::http::StatusCode;
use roomcast_wire::limits::GROUP_TRANSFER_TIMEOUT;
use tokio::time::{sleep, timeout};

use super::{LOAD_POLL, Lobby, RoomLocation};
use crate::host::{GroupRequest, SchemaFit, SchemaId};
use crate::ops::directory::ServerId;
use crate::ops::failure::Failure;
use crate::ops::room_options::JsonOptions;
use crate::ops::room_request::{Group, RoomRequest};
use crate::{ClientId, GroupDestination, GroupRefused, RoomName};

/// The delay before a room that is moving, or whose server does not answer, is looked for again.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

type Reserved = Result<(), GroupRefused>;

impl Lobby {
    /// Answers a request from a room on the loop `origin`.
    pub(in crate::ops) async fn place_group(&self, origin: usize, request: GroupRequest) {
        let GroupRequest { id, members, to } = request;
        let group = Group {
            members: members.iter().map(|&(client_id, schema)| (client_id.0, schema)).collect(),
            origin: SchemaId::of(&self.schema),
            user_data: to.user_data,
            options: to.options.and_then(|options| JsonOptions::decode(&self.records, &options)),
        };
        let mut owner = None;
        let reserve = async {
            loop {
                match self.try_group(to.room, &group, &mut owner).await {
                    Ok(reserved) => return reserved,
                    Err(failure) if failure.is_transient() => sleep(RETRY_PAUSE).await,
                    Err(failure) => return Err(GroupRefused::new(failure.reason(), &failure.to_string())),
                }
            }
        };
        // After this time, the group's own room has told it that there was no answer.
        if let Ok(reserved) = timeout(GROUP_TRANSFER_TIMEOUT, reserve).await {
            let has_places = reserved.is_ok();
            let leaves = self.loops[origin].ask(move |server| server.core_mut().answer_group(id, reserved));
            // If the loop is too busy to say, the group may be on its way.
            if leaves.await.unwrap_or(true) || !has_places {
                return;
            }
        }
        let clients = Vec::from_iter(group.members.iter().map(|&(client_id, _)| client_id));
        self.release_group(to.room, &clients);
        if let Some((directory, owner)) = self.directory.as_ref().zip(owner) {
            // If this fails, the places expire.
            let _ =
                directory.forward(owner, to.room, RoomRequest::ReleaseGroup(clients), Duration::ZERO).await;
        }
    }

    /// Sets `asked` to the other server that it asks.
    async fn try_group(
        &self,
        room: RoomName,
        group: &Group,
        asked: &mut Option<ServerId>,
    ) -> Result<Reserved, Failure> {
        match self.locate_for_group(room, group).await? {
            RoomLocation::Loop(index, _placement) => self.reserve_group(index, room, group).await,
            RoomLocation::Server(directory, owner) => {
                *asked = Some(owner);
                let request = RoomRequest::ReserveGroup(group.clone());
                let answer = directory.forward(owner, room, request, GROUP_TRANSFER_TIMEOUT).await?;
                serde_json::from_value(answer).map_err(Failure::bad_request)
            }
        }
    }

    pub(super) async fn locate_for_group(
        &self,
        room: RoomName,
        group: &Group,
    ) -> Result<RoomLocation<'_>, Failure> {
        self.locate_by(room, None, group.origin, |server| group.fit(server)).await
    }

    /// Reserves the places on a loop of this server. The caller holds the room's placement.
    pub(super) async fn reserve_group(
        &self,
        index: usize,
        room: RoomName,
        group: &Group,
    ) -> Result<Reserved, Failure> {
        let ours = SchemaId::of(&self.schema);
        let misfit = group.members.iter().find(|&&(_, member)| ours.fit(member) != SchemaFit::Declared);
        if let Some(&(_, member)) = misfit.filter(|_| group.fit(ours) == SchemaFit::No) {
            return Err(Failure::new(StatusCode::CONFLICT, Failure::WRONG_SCHEMA, ours.mismatch(member)));
        }
        let options = group.options.as_ref().map(|options| self.encode_options(options)).transpose()?;
        let to = GroupDestination { room, user_data: group.user_data.clone(), options };
        let clients = Vec::from_iter(group.members.iter().map(|&(client_id, _)| ClientId(client_id)));
        // The loop gives up on a load after a few seconds, but a closed room's jobs may never end.
        for _ in 0..GROUP_TRANSFER_TIMEOUT.div_duration_f32(LOAD_POLL) as u32 {
            let clients = clients.clone();
            let to = to.clone();
            let asked = self.loops[index].ask(move |server| server.core_mut().reserve_group(&clients, &to));
            if let Poll::Ready(reserved) = asked.await? {
                // Even a group that is refused may have opened the room.
                self.keep_lease(room);
                return Ok(reserved);
            }
            sleep(LOAD_POLL).await;
        }
        Err(Failure::unavailable("busy", "the room is still loading or saving; try again"))
    }

    pub(super) fn release_group(&self, room: RoomName, clients: &[u64]) {
        for each in self.loops.iter() {
            let clients = Vec::from_iter(clients.iter().copied().map(ClientId));
            each.handle.submit(move |server| server.core_mut().release_group(&clients, room));
        }
    }
}
