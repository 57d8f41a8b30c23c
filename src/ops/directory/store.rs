//! The directory's keys and scripts, on one connection. Each script is atomic, and only the store's clock counts.
//!
//! | after `roomcast:<game>:` | holds |
//! | --- | --- |
//! | `room:<name>` | its owner's id, for a lease |
//! | `server:<id>` | its vacancies in JSON, for a lease; also the channel that it listens on |
//! | `load` | the servers that take new rooms, scored by their load |
//! | `newest` | the room last made for those who name none, for a lease |

use std::collections::HashSet;
use std::sync::Arc;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, Msg, PushInfo, PushKind, RedisError, ToRedisArgs,
};
use tokio::sync::mpsc;

use super::{DirectoryUrl, Letter, ServerId};
use crate::limits::{DIRECTORY_LEASE, DIRECTORY_TIMEOUT, MAX_DIRECTORY_LETTERS};
use crate::ops::matching::Vacancy;

/// Begins every script. Its own arguments start at the fourth.
const PRELUDE: &str = "local prefix, us, lease = ARGV[1], ARGV[2], ARGV[3]";

/// A killed server's lease outlives it, but its subscription does not.
const CLAIM: &str = "
    local key, is_open_here = prefix .. 'room:' .. ARGV[4], ARGV[5] == '1'
    local owner = redis.call('GET', key)
    if owner and owner ~= us then return owner end
    if owner or is_open_here then
        redis.call('SET', key, us, 'PX', lease)
        return us
    end
    for _, id in ipairs(redis.call('ZRANGE', prefix .. 'load', 0, -1)) do
        local server = prefix .. 'server:' .. id
        if redis.call('EXISTS', server) == 1 and redis.call('PUBSUB', 'NUMSUB', server)[2] > 0 then
            redis.call('ZINCRBY', prefix .. 'load', 2, id)
            redis.call('SET', key, id, 'PX', lease)
            return id
        end
        redis.call('ZREM', prefix .. 'load', id)
    end
    return false";

const RENEW: &str = "
    redis.call('SET', prefix .. 'server:' .. us, ARGV[5], 'PX', lease)
    if ARGV[4] == '' then
        redis.call('ZREM', prefix .. 'load', us)
    else
        redis.call('ZADD', prefix .. 'load', ARGV[4], us)
        redis.call('PEXPIRE', prefix .. 'load', lease)
    end
    local lost = {}
    for at = 6, #ARGV do
        local key = prefix .. 'room:' .. ARGV[at]
        if (redis.call('GET', key) or us) == us then
            redis.call('SET', key, us, 'PX', lease)
        else
            lost[#lost + 1] = ARGV[at]
        end
    end
    return lost";

const LEAVE: &str = "
    redis.call('ZREM', prefix .. 'load', us)
    redis.call('DEL', prefix .. 'server:' .. us)
    for at = 4, #ARGV do
        local key = prefix .. 'room:' .. ARGV[at]
        if redis.call('GET', key) == us then redis.call('DEL', key) end
    end";

const VACANCIES: &str = "
    local reports = {}
    for _, id in ipairs(redis.call('ZRANGE', prefix .. 'load', 0, -1)) do
        local report = id ~= us and redis.call('GET', prefix .. 'server:' .. id)
        if report then reports[#reports + 1] = report end
    end
    return reports";

const NEWEST_ROOM: &str = "
    local newest = redis.call('GET', prefix .. 'newest')
    if newest and newest ~= ARGV[4] then return newest end
    redis.call('SET', prefix .. 'newest', ARGV[5], 'PX', lease)
    return ARGV[5]";

#[derive(Debug, thiserror::Error)]
pub(super) enum StoreError {
    #[error(transparent)]
    Redis(#[from] RedisError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it closed the connection")]
    Closed,
}

/// What a server tells of itself each time that it renews its leases.
pub(super) struct Report {
    /// `None` if it takes no new rooms.
    pub(super) load: Option<usize>,
    pub(super) vacancies: Vec<Vacancy>,
    pub(super) rooms: Vec<String>,
}

impl Report {
    /// Added to the load of a server with no free seat, however small it is.
    pub(super) const FULL: usize = 1 << 30;
}

#[derive(Clone)]
pub(super) struct Store {
    connection: MultiplexedConnection,
    prefix: Arc<str>,
    id: ServerId,
}

pub(super) struct Inbox(mpsc::Receiver<PushInfo>);

impl Inbox {
    /// `None` once the connection has ended.
    pub(super) async fn next(&mut self) -> Option<Letter> {
        loop {
            let push = self.0.recv().await.filter(|push| push.kind != PushKind::Disconnection)?;
            let letter =
                Msg::from_push_info(push).map(|message| serde_json::from_slice(message.get_payload_bytes()));
            if let Some(Ok(letter)) = letter {
                return Some(letter);
            }
        }
    }
}

impl Store {
    pub(super) async fn connect(
        url: &DirectoryUrl,
        game: &str,
        id: ServerId,
    ) -> Result<(Self, Inbox), StoreError> {
        let (pushes, inbox) = mpsc::channel(MAX_DIRECTORY_LETTERS);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(DIRECTORY_TIMEOUT))
            .set_response_timeout(Some(DIRECTORY_TIMEOUT))
            .set_push_sender(move |push| pushes.try_send(push));
        let connection =
            Client::open(url.info.clone())?.get_multiplexed_async_connection_with_config(&config).await?;
        let mut store = Self { connection, prefix: format!("roomcast:{game}:").into(), id };
        store.connection.subscribe(store.channel(id)).await?;
        Ok((store, Inbox(inbox)))
    }

    /// The room's owner, which it is given if need be. `None` if no server takes new rooms.
    pub(super) async fn claim(&self, room: &str, is_open_here: bool) -> Result<Option<ServerId>, StoreError> {
        self.run(CLAIM, (room, u8::from(is_open_here))).await
    }

    /// Returns those of the rooms that another server owns.
    pub(super) async fn renew(&self, report: Report) -> Result<HashSet<String>, StoreError> {
        let load = report.load.map(|load| load.to_string()).unwrap_or_default();
        self.run(RENEW, (load, serde_json::to_string(&report.vacancies)?, report.rooms)).await
    }

    /// Gives up these rooms, and takes no new ones.
    pub(super) async fn leave(&self, rooms: &[String]) -> Result<(), StoreError> {
        self.run(LEAVE, rooms).await
    }

    pub(super) async fn vacancies(&self) -> Result<Vec<Vacancy>, StoreError> {
        let reports: Vec<String> = self.run(VACANCIES, None::<u8>).await?;
        Ok(reports
            .iter()
            .filter_map(|report| serde_json::from_str::<Vec<_>>(report).ok())
            .flatten()
            .collect())
    }

    pub(super) async fn newest_room(&self, full: &str, fresh: &str) -> Result<String, StoreError> {
        self.run(NEWEST_ROOM, (full, fresh)).await
    }

    /// Says whether that server is listening.
    pub(super) async fn post(&self, to: ServerId, letter: &Letter) -> Result<bool, StoreError> {
        let mut publish = redis::cmd("PUBLISH");
        publish.arg(self.channel(to)).arg(serde_json::to_string(letter)?);
        Ok(publish.query_async::<usize>(&mut self.connection.clone()).await? > 0)
    }

    fn channel(&self, id: ServerId) -> String {
        format!("{}server:{id}", self.prefix)
    }

    async fn run<T: FromRedisValue>(
        &self,
        script: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<T, StoreError> {
        let mut eval = redis::cmd("EVAL");
        eval.arg(format!("{PRELUDE}{script}")).arg(0);
        eval.arg(&*self.prefix).arg(self.id).arg(DIRECTORY_LEASE.as_millis() as u64).arg(arguments);
        Ok(eval.query_async(&mut self.connection.clone()).await?)
    }
}
