//! One connection to the store. It runs the [scripts](super::scripts), and carries the messages between servers.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ErrorKind, FromRedisValue, Msg, PushInfo, PushKind,
    RedisError, ToRedisArgs,
};
use roomcast_core::protocol::VERSION;
use roomcast_wire::limits::{DIRECTORY_TIMEOUT, MAX_DIRECTORY_MESSAGES};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::message::ServerMessage;
use super::{DirectoryUrl, LoginClaim, LoginTimestamp, ServerId, scripts};
use crate::ClientId;
use crate::host::SchemaId;
use crate::ops::listings::ListedRoom;
use crate::ops::lock;
use crate::ops::post::{Post, PostAddress};
use crate::ops::room_options::OptionsDigest;
use crate::ops::vacancy::Vacancy;

#[derive(Debug, thiserror::Error)]
pub(super) enum StoreError {
    #[error("{0}; {remedy}", remedy = remedy(.0))]
    Redis(#[from] RedisError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(
        "it runs in {0} mode, which is not supported; use a standalone server, or the primary of a group"
    )]
    Mode(String),
    #[error("it closed the connection")]
    Closed,
    #[error("an event loop of this server does not answer")]
    LoopBusy,
}

fn remedy(error: &RedisError) -> &'static str {
    let text = error.to_string();
    match (error.code(), error.kind()) {
        (Some("WRONGPASS" | "NOAUTH"), _) | (_, ErrorKind::AuthenticationFailed) => {
            "check the user and the password in the URL"
        }
        (Some("NOPERM"), _) => "let this user run scripts, and use the keys and channels roomcast:*",
        (Some("READONLY"), _) => "give the address of the primary, not of a replica",
        (Some("STALE" | "LAPSED"), _) => "the store or this server has stalled, and the server enrols again",
        (_, ErrorKind::RESP3NotSupported) => "use Valkey, or Redis 6 or later",
        _ if text.contains("certificate") => {
            "check the host's name, or name the store's authority in SSL_CERT_FILE"
        }
        _ if error.is_connection_refusal() => "check that Valkey or Redis runs there",
        _ if error.is_io_error() => {
            "check the network, and that the URL says rediss:// only if the store uses TLS"
        }
        _ => "see the store's log",
    }
}

/// The state that a server publishes each time that it renews its leases.
pub(super) struct RenewalRequest {
    /// The server's load, or `None` if it takes no new rooms.
    pub(super) load: Option<usize>,
    pub(super) vacancies: Vec<Vacancy>,
    pub(super) rooms: Vec<String>,
    /// All of the server's logins, or `None` if they need no renewal yet.
    pub(super) logins: Option<Vec<(ClientId, LoginTimestamp)>>,
}

/// The store's answer to a [`RenewalRequest`].
pub(super) struct RenewalResult {
    /// The time left in the settling period, in which servers can reclaim their rooms and logins.
    pub(super) settling: Duration,
    pub(super) lost_rooms: Vec<String>,
    pub(super) lost_logins: Vec<(ClientId, LoginTimestamp)>,
}

/// How this server is using the room that it claims.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum RoomUse {
    /// The room is open here, or is reserved, or is still saving.
    Held,
    /// Another join on this server may be opening it.
    Contested,
    /// The room is not used here. If this server has its lease, the lease may be passed to a less busy server.
    Unused,
}

pub(super) enum RoomClaim {
    Owner(ServerId),
    /// The store's settling period lasts for this much longer.
    Wait(Duration),
    NoServer,
}

#[derive(Clone)]
pub(super) struct Store {
    connection: MultiplexedConnection,
    prefix: Arc<str>,
    id: ServerId,
    /// The store's time in milliseconds, and the moment at which this server received it.
    clock: Arc<Mutex<(u64, Instant)>>,
}

/// The messages that are published to this server's channel, or to all servers.
pub(super) struct Subscription(mpsc::Receiver<PushInfo>);

impl Subscription {
    /// Returns the next message, or `None` when the connection has ended.
    pub(super) async fn next(&mut self) -> Option<ServerMessage> {
        loop {
            let push = self.0.recv().await.filter(|push| push.kind != PushKind::Disconnection)?;
            let message =
                Msg::from_push_info(push).map(|raw| serde_json::from_slice(raw.get_payload_bytes()));
            if let Some(Ok(message)) = message {
                return Some(message);
            }
        }
    }
}

impl Store {
    pub(super) async fn connect(
        url: &DirectoryUrl,
        game: &str,
        id: ServerId,
    ) -> Result<(Self, Subscription), StoreError> {
        if matches!(url.info.addr(), ConnectionAddr::TcpTls { .. }) {
            // This fails only if the game has already installed a provider, which is then used.
            #[allow(
                deprecated,
                reason = "ring has no post-quantum key exchange, but is the cipher that we build anyway"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
        }
        let (pushes, subscription) = mpsc::channel(MAX_DIRECTORY_MESSAGES);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(DIRECTORY_TIMEOUT))
            .set_response_timeout(Some(DIRECTORY_TIMEOUT))
            .set_push_sender(move |push| pushes.try_send(push));
        let mut connection =
            Client::open(url.info.clone())?.get_multiplexed_async_connection_with_config(&config).await?;
        let hello: redis::Value = redis::cmd("HELLO").arg(3).query_async(&mut connection).await?;
        let text = |value| String::from_redis_value_ref(value).unwrap_or_default();
        let mode = hello.as_map_iter().into_iter().flatten().find(|(key, _)| text(key) == "mode");
        if let Some(mode) = mode.map(|(_, mode)| text(mode)).filter(|mode| mode != "standalone") {
            return Err(StoreError::Mode(mode));
        }
        let (seconds, micros): (u64, u64) = redis::cmd("TIME").query_async(&mut connection).await?;
        let clock = Arc::new(Mutex::new((seconds * 1000 + micros / 1000, Instant::now())));
        let mut store = Self { connection, prefix: format!("roomcast:{game}:").into(), id, clock };
        store.connection.subscribe(store.channel(id)).await?;
        store.connection.subscribe(format!("{}topics", store.prefix)).await?;
        Ok((store, Subscription(subscription)))
    }

    /// Returns the schemas of the servers that speak this version of the protocol, and take new rooms.
    pub(super) async fn schemas(&self) -> Result<Vec<SchemaId>, StoreError> {
        let builds: Vec<String> = self.run(scripts::BUILDS, None::<u8>).await?;
        let schema = |build: &String| serde_json::from_str(build.strip_prefix(&format!("{VERSION}-"))?).ok();
        Ok(builds.iter().filter_map(schema).collect())
    }

    /// Claims a room. A room without an owner is assigned to the least loaded server that has one of these schemas.
    pub(super) async fn claim_room(
        &self,
        room: &str,
        schemas: &[SchemaId],
        local_use: RoomUse,
    ) -> Result<RoomClaim, StoreError> {
        let arguments = (room, local_use == RoomUse::Held, local_use == RoomUse::Unused, build_ids(schemas));
        Ok(match self.run(scripts::CLAIM_ROOM, arguments).await? {
            (Some(owner), _) => RoomClaim::Owner(owner),
            (None, 0) => RoomClaim::NoServer,
            (None, wait_ms) => RoomClaim::Wait(Duration::from_millis(wait_ms)),
        })
    }

    pub(super) async fn claim_login(
        &self,
        client_id: ClientId,
        is_first: bool,
    ) -> Result<LoginClaim, StoreError> {
        Ok(match self.run::<i64>(scripts::CLAIM_LOGIN, (client_id.0, is_first)).await? {
            ..0 => LoginClaim::Superseded,
            0 => LoginClaim::Held,
            stamp => LoginClaim::Granted(stamp.unsigned_abs()),
        })
    }

    pub(super) async fn release_logins(
        &self,
        logins: &[(ClientId, LoginTimestamp)],
    ) -> Result<(), StoreError> {
        self.run(scripts::RELEASE_LOGINS, flatten_logins(logins)).await
    }

    pub(super) async fn renew(
        &self,
        schema: SchemaId,
        request: RenewalRequest,
    ) -> Result<RenewalResult, StoreError> {
        let RenewalRequest { load, vacancies, rooms, logins } = request;
        let load = load.map(|load| load.to_string()).unwrap_or_default();
        let head =
            (build_id(schema), load, serde_json::to_string(&vacancies)?, logins.is_some(), rooms.len());
        let (now_ms, settling_ms, lost_rooms, lost_logins): (
            u64,
            u64,
            Vec<String>,
            Vec<(u64, LoginTimestamp)>,
        ) = self.run(scripts::RENEW, (head, rooms, flatten_logins(&logins.unwrap_or_default()))).await?;
        *lock(&self.clock) = (now_ms, Instant::now());
        let lost_logins = lost_logins.into_iter().map(|(id, stamp)| (ClientId(id), stamp)).collect();
        Ok(RenewalResult { settling: Duration::from_millis(settling_ms), lost_rooms, lost_logins })
    }

    pub(super) async fn release_rooms(&self, rooms: &[String]) -> Result<(), StoreError> {
        self.run(scripts::RELEASE_ROOMS, rooms).await
    }

    /// Releases the server's own lease, which also releases all its logins.
    pub(super) async fn leave(&self, schema: SchemaId) -> Result<(), StoreError> {
        self.run(scripts::LEAVE, build_id(schema)).await
    }

    pub(super) async fn has_other_server(&self, schemas: &[SchemaId]) -> Result<bool, StoreError> {
        self.run(scripts::HAS_OTHER_SERVER, build_ids(schemas)).await
    }

    pub(super) async fn vacancies(&self, schemas: &[SchemaId]) -> Result<Vec<Vacancy>, StoreError> {
        let reports: Vec<String> = self.run(scripts::VACANCIES, build_ids(schemas)).await?;
        Ok(reports
            .iter()
            .filter_map(|report| serde_json::from_str::<Vec<_>>(report).ok())
            .flatten()
            .collect())
    }

    pub(super) async fn newest_room(
        &self,
        schema: SchemaId,
        options: OptionsDigest,
        full: &str,
        fresh: &str,
    ) -> Result<String, StoreError> {
        self.run(scripts::NEWEST_ROOM, (format!("{}:{options}", build_id(schema)), full, fresh)).await
    }

    pub(super) async fn publish_listing(&self, rooms: &[ListedRoom]) -> Result<(), StoreError> {
        self.run(scripts::PUBLISH_LISTING, serde_json::to_string(rooms)?).await
    }

    pub(super) async fn listings(&self) -> Result<Vec<ListedRoom>, StoreError> {
        let listings: Vec<String> = self.run(scripts::LISTINGS, None::<u8>).await?;
        Ok(listings.iter().filter_map(|json| serde_json::from_str::<Vec<_>>(json).ok()).flatten().collect())
    }

    pub(super) async fn room_owner(&self, room: &str) -> Result<Option<ServerId>, StoreError> {
        self.run(scripts::ROOM_OWNER, room).await
    }

    pub(super) async fn post(&self, posts: &[Post]) -> Result<(), StoreError> {
        let mut arguments = Vec::new();
        for post in posts {
            let client = if let PostAddress::Client(id) = post.to { id.to_string() } else { String::new() };
            arguments.extend([client, serde_json::to_string(post)?]);
        }
        self.run(scripts::POST, arguments).await
    }

    /// Sends a message to another server. Returns whether that server is subscribed.
    pub(super) async fn publish(&self, to: ServerId, message: &ServerMessage) -> Result<bool, StoreError> {
        let mut command = redis::cmd("PUBLISH");
        command.arg(self.channel(to)).arg(serde_json::to_string(message)?);
        Ok(command.query_async::<usize>(&mut self.connection.clone()).await? > 0)
    }

    fn channel(&self, id: ServerId) -> String {
        format!("{}server:{id}", self.prefix)
    }

    pub(super) async fn run<T: FromRedisValue>(
        &self,
        script: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<T, StoreError> {
        let (store_ms, received_at) = *lock(&self.clock);
        let deadline_ms = store_ms + (received_at.elapsed() + DIRECTORY_TIMEOUT).as_millis() as u64;
        let mut eval = redis::cmd("EVAL");
        eval.arg(format!("{}{script}", *scripts::PRELUDE)).arg(0);
        eval.arg(&*self.prefix).arg(self.id).arg(deadline_ms).arg(arguments);
        Ok(eval.query_async(&mut self.connection.clone()).await?)
    }
}

/// Returns the id of a build, which is a protocol version and a schema. Servers of one build accept the same clients.
fn build_id(schema: SchemaId) -> String {
    format!("{VERSION}-{}", serde_json::json!(schema))
}

fn build_ids(schemas: &[SchemaId]) -> Vec<String> {
    schemas.iter().copied().map(build_id).collect()
}

fn flatten_logins(logins: &[(ClientId, LoginTimestamp)]) -> Vec<u64> {
    logins.iter().flat_map(|&(client_id, stamp)| [client_id.0, stamp]).collect()
}
