//! Handles joins: locates a room or chooses a loop for it, reserves a session slot there, and issues a connect token.
//!
//! Concurrent joins to a new room all reach the same room. The directory chooses the server, and [`Placements`]
//! chooses the loop.

mod calls;
mod groups;
mod handover;
mod local_server;
mod matchmaking;
mod messages;
mod options;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use roomcast_json::Records;
use roomcast_wire::limits::{JOIN_TIMEOUT, MAX_BACKEND_CALLS};
use tokio::sync::Semaphore;

use self::matchmaking::QuickMatchState;
pub(super) use self::matchmaking::new_name;
use super::directory::{Directory, DirectoryUrl, Owner, RoomUse, ServerId};
use super::failure::Failure;
use super::joining_client::JoiningClient;
use super::listings::{ListedRoom, Listings, Snapshot};
use super::logins::Logins;
use super::loops::Loops;
use super::placement::{Placement, Placements};
use super::room_options::JsonOptions;
use crate::host::{Access, JoinError, ReservationRequest, RoomInfo, SchemaFit, SchemaId};
use crate::{App, ClientId, ConnectToken, RoomName, Schema, Server, TokenRequest};

/// How often a join asks whether its room has been loaded.
const LOAD_POLL: Duration = Duration::from_millis(10);

/// The result of a successful join.
pub(super) struct JoinGrant {
    pub(super) room: RoomName,
    pub(super) token: ConnectToken,
}

/// The room that a join asks for.
#[derive(Debug, Clone, Copy)]
pub(super) enum RoomChoice {
    QuickMatch,
    Named(RoomName, Access),
}

pub(super) enum RoomLocation<'a> {
    /// The index of a loop of this server. The room is assigned to no other loop while the placement is held.
    Loop(usize, Placement<'a>),
    /// Another server.
    Server(&'a Directory, ServerId),
}

pub(super) struct Lobby {
    pub(super) loops: Loops,
    app: App,
    pub(super) schema: Schema,
    pub(super) records: Records,
    saves_rooms: bool,
    pub(super) directory: Option<Arc<Directory>>,
    pub(super) logins: Logins,
    token_lifetime: Duration,
    connection_timeout: Duration,
    is_closed: AtomicBool,
    /// Whether the saved rooms are moving to other servers.
    is_handing_over: AtomicBool,
    /// Whether the Agones fleet is waiting for this server to empty. If so, new rooms and quick matches should use
    /// other servers.
    pub(super) is_surplus: AtomicBool,
    placements: Placements,
    quick_match: QuickMatchState,
    listings: Listings,
    /// Each call from a backend holds a permit.
    calls: Semaphore,
}

impl Lobby {
    pub(super) fn new(
        loops: Loops,
        app: App,
        saves_rooms: bool,
        directory_url: Option<&DirectoryUrl>,
        token_lifetime: Duration,
        connection_timeout: Duration,
    ) -> Self {
        let schema = app.schema();
        let directory = directory_url.map(|url| Arc::new(Directory::new(url, schema)));
        Self {
            logins: Logins::new(loops.clone(), directory.clone()),
            loops,
            app,
            schema,
            records: Records::new(&schema),
            saves_rooms,
            directory,
            token_lifetime,
            connection_timeout,
            is_closed: false.into(),
            is_handing_over: false.into(),
            is_surplus: false.into(),
            placements: Placements::default(),
            quick_match: QuickMatchState::default(),
            listings: Listings::default(),
            calls: Semaphore::new(MAX_BACKEND_CALLS),
        }
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        if let Some(directory) = &self.directory {
            directory.renew_soon();
        }
    }

    pub(super) fn check_open(&self) -> Result<(), Failure> {
        if self.is_closed.load(Ordering::Relaxed) { Err(JoinError::Draining.into()) } else { Ok(()) }
    }

    /// Returns the rooms of this server only.
    pub(super) async fn rooms(&self) -> Result<Vec<RoomInfo>, Failure> {
        Ok(self.loops.ask_all(|server| server.core().rooms()).await?.concat())
    }

    /// Returns the public rooms of all servers that take players.
    pub(super) async fn listed_rooms(&self) -> Result<Snapshot, Failure> {
        let collect = async {
            let mut rooms = Vec::new();
            if self.check_open().is_ok() {
                rooms = ListedRoom::among(&self.rooms().await?, &self.records);
            }
            if let Some(directory) = &self.directory {
                rooms.extend(directory.listings().await?);
            }
            Ok(rooms)
        };
        self.listings.snapshot(collect).await
    }

    /// Handles `POST /v1/join`. A draining server accepts only a player who is resuming in one of its rooms.
    pub(super) async fn join(
        &self,
        choice: &RoomChoice,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        if let Err(draining) = self.check_open() {
            let RoomChoice::Named(room, _) = *choice else { return Err(draining) };
            let client_id = ClientId(client.client_id);
            let asked = self.loops.ask_all(move |server| server.core().has_player(room, client_id));
            if !asked.await?.contains(&true) {
                return Err(draining);
            }
        }
        self.find_room_and_join(choice, options, client).await
    }

    /// Joins a room, wherever it is. A new room gets the `options`.
    pub(super) async fn find_room_and_join(
        &self,
        choice: &RoomChoice,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        let grant = tokio::time::timeout(JOIN_TIMEOUT, async {
            match *choice {
                RoomChoice::Named(room, access) => self.join_room(room, access, options, client).await,
                RoomChoice::QuickMatch => self.join_quick_match(options, client).await,
            }
        });
        grant.await.map_err(|_| Failure::unavailable("busy", "too many joins are waiting; try again"))?
    }

    async fn join_room(
        &self,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<JoinGrant, Failure> {
        let location = self.locate(room, client).await?;
        Ok(JoinGrant { room, token: self.admit(&location, room, access, options, client).await? })
    }

    /// Returns where the room is, or where it will open.
    pub(super) async fn locate(
        &self,
        room: RoomName,
        client: &JoiningClient,
    ) -> Result<RoomLocation<'_>, Failure> {
        let fit = |server: SchemaId| server.fit(client.schema);
        self.locate_by(room, Some(ClientId(client.client_id)), client.schema, fit).await
    }

    /// A new room opens on a server whose schema has the best `fit`. An error names `schema`.
    async fn locate_by(
        &self,
        room: RoomName,
        client_id: Option<ClientId>,
        schema: SchemaId,
        fit: impl Fn(SchemaId) -> SchemaFit,
    ) -> Result<RoomLocation<'_>, Failure> {
        let placement = self.placements.hold(room);
        if self.loops.len() == 1 && self.directory.is_none() {
            return Ok(RoomLocation::Loop(0, placement));
        }
        let survey = self.loops.ask_all(move |server| {
            let core = server.core();
            // An overloaded loop is chosen only if all loops are overloaded.
            let penalty = if core.is_overloaded() { usize::MAX / 2 } else { 0 };
            LoopSurvey {
                holds_room: core.holds_room(room),
                has_player: client_id.is_some_and(|client_id| core.has_player(room, client_id)),
                load: core.occupancy() + penalty,
            }
        });
        let survey = survey.await?;
        let found = survey.iter().position(|each| each.holds_room);
        let is_handing_over = self.is_handing_over.load(Ordering::Relaxed);
        let local_use = || match found {
            Some(_) => RoomUse::Held,
            None if placement.is_contested() && !is_handing_over => RoomUse::Contested,
            None => RoomUse::Unused,
        };
        // A resuming player needs no new claim, and so can reconnect while the directory is down.
        if let Some(directory) = &self.directory
            && !survey.iter().any(|each| each.has_player)
        {
            match directory.owner(room, schema, fit, local_use).await? {
                Owner::Other(owner) => return Ok(RoomLocation::Server(directory, owner)),
                Owner::Us if is_handing_over => {
                    return Err(Failure::unavailable(
                        Failure::OWNER_UNREACHABLE,
                        "the room is moving; try again",
                    ));
                }
                Owner::Us => {}
            }
        }
        let loads = survey.iter().map(|each| each.load).collect();
        Ok(RoomLocation::Loop(placement.assign(found, loads), placement))
    }

    /// Reserves a session slot at the room's location, and returns the connect token.
    pub(super) async fn admit(
        &self,
        location: &RoomLocation<'_>,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<ConnectToken, Failure> {
        match *location {
            RoomLocation::Loop(index, _) => self.reserve(index, room, access, options, client).await,
            RoomLocation::Server(directory, owner) => {
                directory.forward_join(owner, room, access, options, client).await
            }
        }
    }

    /// Starts to renew the lease of a room that a loop has just begun to hold.
    pub(super) fn keep_lease(&self, room: RoomName) {
        if let Some(directory) = &self.directory {
            directory.keep_lease(room);
        }
    }

    async fn reserve(
        &self,
        index: usize,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<ConnectToken, Failure> {
        let ours = SchemaId::of(&self.schema);
        if ours.fit(client.schema) == SchemaFit::No {
            return Err(Failure::new(
                StatusCode::CONFLICT,
                Failure::WRONG_SCHEMA,
                ours.mismatch(client.schema),
            ));
        }
        let options = options.map(|options| self.encode_options(options)).transpose()?;
        let handle = &self.loops[index].handle;
        let client_id = ClientId(client.client_id);
        // Only new players wait for admission.
        let is_playing = async {
            let has_login = || self.loops[index].ask(move |server| server.core().has_login(client_id));
            if access != Access::Transfer && !has_login().await.unwrap_or(false) {
                std::future::pending::<()>().await;
            }
        };
        let permit = tokio::select! {
            biased;
            permit = self.loops[index].admission_permit() => permit,
            () = is_playing => None,
        };
        let request = TokenRequest::new(client_id, handle.public_addresses().iter().copied())
            .room(room)
            .forward_user_data(&client.user_data)
            .login_hash(client.login_hash)
            .lifetime(self.token_lifetime)
            .timeout(self.connection_timeout);
        let token = handle.issuer().issue(&request).map_err(Failure::bad_request)?;

        // A client id has one reservation on the whole server.
        for (_, other) in self.loops.iter().enumerate().filter(|&(other, _)| other != index) {
            other.handle.submit(move |server| server.core_mut().cancel_reservation(client_id));
        }
        let lifetime = self.token_lifetime;
        let JoiningClient { is_schema_known, address, .. } = *client;
        let reserve = move |server: &mut Server| {
            let deadline = server.elapsed() + lifetime;
            let request = ReservationRequest { client_id, room, access, is_schema_known, address, deadline };
            server.core_mut().reserve_with_options(request, options.as_ref())
        };
        let mut reserved = self.loops[index].ask(reserve.clone()).await?;
        // The loop gives up on a load after a few seconds.
        while reserved == Err(JoinError::Loading) {
            tokio::time::sleep(LOAD_POLL).await;
            reserved = self.loops[index].ask(reserve.clone()).await?;
        }
        // A repeated request adds no load, so it does not use the permit.
        let is_new = reserved?;
        if is_new && let Some(permit) = permit {
            permit.spend();
        }
        self.keep_lease(room);
        Ok(token)
    }
}

/// One loop's state, as far as it affects where a join goes.
struct LoopSurvey {
    holds_room: bool,
    has_player: bool,
    load: usize,
}
