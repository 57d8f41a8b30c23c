//! The directory of rooms and logins, which servers share in Valkey or Redis (the store).
//!
//! A room belongs to the server that holds its lease, and only that server admits players to it. Other servers
//! forward joins to the owner through the store's publish/subscribe, so servers need no route to each other and no
//! common key. A tick never waits for the directory, and rooms keep running without the store.

mod leases;
mod local_server;
mod message;
mod messaging;
mod posts;
mod renewal;
mod scripts;
mod store;
mod url;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use self::leases::RoomLeases;
pub(super) use self::local_server::LocalServer;
use self::messaging::PendingRequests;
use self::posts::PostQueue;
pub(super) use self::store::RoomUse;
use self::store::{RoomClaim, Store, StoreError};
pub use self::url::DirectoryUrl;
use super::failure::Failure;
use super::listings::ListedRoom;
use super::room_options::OptionsDigest;
use super::vacancy::Vacancy;
use super::{lock, random_id};
use crate::host::{SchemaFit, SchemaId};
use crate::{ClientId, RoomName, Schema};

/// A server's id. It is random for each run, so that a restarted server does not appear to own the rooms that it has
/// lost.
pub(super) type ServerId = u64;

/// The store's time, in milliseconds, at which it granted a login. One client's timestamps always increase.
pub(super) type LoginTimestamp = u64;

pub(super) enum Owner {
    Us,
    Other(ServerId),
}

pub(super) enum LoginClaim {
    Granted(LoginTimestamp),
    /// Another server holds the login and has been asked to evict its player, or the store is in its settling period.
    Held,
    /// The client has made a later attempt on another server.
    Superseded,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the directory at {url}: {cause}")]
pub(crate) struct DirectoryError {
    url: String,
    cause: StoreError,
}

pub(super) struct Directory {
    url: DirectoryUrl,
    schema: Schema,
    id: ServerId,
    /// The connection to the store. It is set only while it works, and after this server has closed the rooms and
    /// logins that it lost.
    store: Mutex<Option<Store>>,
    /// Until this time, no other server can have taken a room or a login from this one.
    lease_valid_until: Mutex<Option<Instant>>,
    room_leases: Mutex<RoomLeases>,
    rooms_lost: AtomicU64,
    pending_requests: PendingRequests,
    posts: PostQueue,
    /// Whether the listing that this server published last has a room.
    has_listing: AtomicBool,
    /// The error that was logged last, so that a persistent error is logged only once.
    last_error: Mutex<String>,
    renew_now: Notify,
    /// Set when the server leaves the directory. After that, even a renewal in progress must not take its leases
    /// again.
    has_left: AtomicBool,
}

impl Directory {
    pub(super) fn new(url: &DirectoryUrl, schema: Schema) -> Self {
        Self {
            url: url.clone(),
            schema,
            id: random_id(),
            store: Mutex::default(),
            lease_valid_until: Mutex::default(),
            room_leases: Mutex::default(),
            rooms_lost: AtomicU64::new(0),
            pending_requests: PendingRequests::default(),
            posts: PostQueue::new(),
            has_listing: AtomicBool::new(false),
            last_error: Mutex::default(),
            renew_now: Notify::new(),
            has_left: AtomicBool::new(false),
        }
    }

    pub(super) fn keep_lease(&self, room: RoomName) {
        lock(&self.room_leases).add(room.to_string());
    }

    pub(super) fn has_lease(&self) -> bool {
        lock(&self.lease_valid_until).is_some_and(|until| Instant::now() < until)
    }

    /// Returns the number of rooms that this server has closed because another server had taken them over.
    pub(super) fn rooms_lost(&self) -> u64 {
        self.rooms_lost.load(Ordering::Relaxed)
    }

    pub(super) fn renew_soon(&self) {
        self.renew_now.notify_one();
    }

    /// Returns a room's owner. A room without an owner is assigned to this server if it is held here, and otherwise
    /// to the least loaded server whose schema has the best `fit`. `local_use` is called just before each claim is sent.
    pub(super) async fn owner(
        &self,
        room: RoomName,
        schema: SchemaId,
        fit: impl Fn(SchemaId) -> SchemaFit,
        local_use: impl Fn() -> RoomUse,
    ) -> Result<Owner, Failure> {
        loop {
            let schemas = self.best_schemas(&fit).await?;
            match self.check(self.store()?.claim_room(room.as_str(), &schemas, local_use()).await)? {
                RoomClaim::Owner(owner) if owner == self.id => return Ok(Owner::Us),
                RoomClaim::Owner(owner) => return Ok(Owner::Other(owner)),
                RoomClaim::Wait(settling) => sleep(settling).await,
                RoomClaim::NoServer => {
                    let message = format!("no server for the schema {schema} takes new rooms; start one");
                    return Err(Failure::unavailable("no_server", message));
                }
            }
        }
    }

    pub(super) async fn claim_login(
        &self,
        client_id: ClientId,
        is_first: bool,
    ) -> Result<LoginClaim, Failure> {
        self.check(self.store()?.claim_login(client_id, is_first).await)
    }

    /// Releases logins. If this fails, the next server that needs one of them requests it again.
    pub(super) async fn release_logins(&self, logins: &[(ClientId, LoginTimestamp)]) {
        if let Ok(store) = self.store() {
            let _ = self.check(store.release_logins(logins).await);
        }
    }

    /// Returns the schemas of the servers to which a client with this schema may be sent. A schema whose fit is unknown is
    /// used only if there is no other.
    pub(super) async fn schemas_for(&self, client: SchemaId) -> Result<Vec<SchemaId>, Failure> {
        self.best_schemas(|server| server.fit(client)).await
    }

    async fn best_schemas(&self, fit: impl Fn(SchemaId) -> SchemaFit) -> Result<Vec<SchemaId>, Failure> {
        let mut schemas = self.check(self.store()?.schemas().await)?;
        let best = schemas.iter().map(|&schema| fit(schema)).fold(SchemaFit::Unknown, Ord::max);
        schemas.retain(|&schema| fit(schema) == best);
        Ok(schemas)
    }

    /// Returns whether another server can take the rooms of clients with this schema.
    pub(super) async fn has_other_server(&self, schema: SchemaId) -> Result<bool, Failure> {
        let schemas = self.schemas_for(schema).await?;
        self.check(self.store()?.has_other_server(&schemas).await)
    }

    /// Returns the vacancies that the other servers with these schemas last published.
    pub(super) async fn vacancies(&self, schemas: &[SchemaId]) -> Result<Vec<Vacancy>, Failure> {
        self.check(self.store()?.vacancies(schemas).await)
    }

    /// Returns the room that quick match created last with these options. If there is none, or it is the `full` one, `fresh` replaces
    /// it.
    pub(super) async fn newest_room(
        &self,
        schema: SchemaId,
        options: OptionsDigest,
        full: Option<RoomName>,
        fresh: RoomName,
    ) -> Result<RoomName, Failure> {
        let full = full.as_ref().map_or("", RoomName::as_str);
        let name = self.check(self.store()?.newest_room(schema, options, full, fresh.as_str()).await)?;
        Ok(name.parse().unwrap_or(fresh))
    }

    pub(super) fn id(&self) -> ServerId {
        self.id
    }

    /// Runs a Lua script that starts with the directory's [prelude](scripts::PRELUDE).
    pub(super) async fn eval<T: redis::FromRedisValue>(
        &self,
        script: &str,
        arguments: impl redis::ToRedisArgs,
    ) -> Result<T, Failure> {
        self.check(self.store()?.run(script, arguments).await)
    }

    /// Returns the rooms that the other servers last listed.
    pub(super) async fn listings(&self) -> Result<Vec<ListedRoom>, Failure> {
        self.check(self.store()?.listings().await)
    }

    /// Returns the other server that holds a room's lease, if there is one. Unlike [`owner`](Self::owner), it claims nothing.
    pub(super) async fn other_owner(&self, room: RoomName) -> Result<Option<ServerId>, Failure> {
        Ok(self.check(self.store()?.room_owner(room.as_str()).await)?.filter(|&owner| owner != self.id))
    }

    fn store(&self) -> Result<Store, Failure> {
        lock(&self.store).clone().ok_or_else(unavailable)
    }

    /// Logs an error's cause. The caller is told only that the directory is unavailable.
    fn check<T>(&self, result: Result<T, StoreError>) -> Result<T, Failure> {
        result.map_err(|error| {
            self.log_once(&error);
            unavailable()
        })
    }

    fn log_once(&self, error: &StoreError) {
        let error = error.to_string();
        let mut last = lock(&self.last_error);
        if *last != error {
            tracing::warn!(%error, "the directory has failed; open rooms play on, and take no new players");
            *last = error;
        }
    }
}

fn unavailable() -> Failure {
    Failure::unavailable(
        Failure::DIRECTORY_UNAVAILABLE,
        "the room directory is unreachable; try again shortly",
    )
}
