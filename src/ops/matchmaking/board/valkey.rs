//! The board of a cluster, as Lua scripts in the directory's store. Every key expires.
//!
//! | after `roomcast:<game>:mm:` | holds |
//! | --- | --- |
//! | a [record](crate::ops::matchmaking::records)'s key | its JSON |
//! | `present:<queue>` | the queue's entries, scored by the time until which each is present |
//! | `matcher:<queue>` | the lease of the server that runs the queue's rounds. It only saves work: two matchers would be safe |

use std::sync::Arc;

use roomcast_wire::limits::{MATCHER_LEASE, MAX_QUEUED_PLAYERS, TICKET_PRESENCE};

use super::{Change, Millis};
use crate::ops::directory::{Directory, ServerId};
use crate::ops::failure::Failure;

const PRESENCE: Millis = TICKET_PRESENCE.as_millis() as Millis;

const READ: &str = "
    local values = {}
    for at = 4, #ARGV do values[at - 3] = redis.call('GET', prefix .. 'mm:' .. ARGV[at]) or '' end
    return {now, values}";

const COMMIT: &str = "
    local presence = tonumber(ARGV[4])
    local function apply(change)
        for _, it in ipairs(change.expected) do
            if (redis.call('GET', prefix .. 'mm:' .. it[1]) or '') ~= it[2] then return 0 end
        end
        for _, it in ipairs(change.written) do
            local key = prefix .. 'mm:' .. it[1]
            if it[2] == '' then redis.call('DEL', key) else redis.call('SET', key, it[2], 'PX', it[3]) end
        end
        for _, it in ipairs(change.listed) do
            local list = prefix .. 'mm:present:' .. it[1]
            if it[3] then
                redis.call('ZADD', list, now + presence, it[2])
                redis.call('PEXPIRE', list, presence)
            else
                redis.call('ZREM', list, it[2])
            end
        end
        return 1
    end
    local results = {}
    for at, change in ipairs(cjson.decode(ARGV[5])) do results[at] = apply(change) end
    return results";

/// An entry that was written in this same millisecond is also returned. Its caller only reads its ticket again.
const RENEW: &str = "
    local list, presence, absent = prefix .. 'mm:present:' .. ARGV[4], tonumber(ARGV[5]), {}
    for at = 6, #ARGV do
        if redis.call('ZADD', list, 'XX', 'CH', now + presence, ARGV[at]) == 0 then absent[#absent + 1] = ARGV[at] end
    end
    redis.call('PEXPIRE', list, presence)
    return absent";

const LEAD: &str = "
    local key, list = prefix .. 'mm:matcher:' .. ARGV[4], prefix .. 'mm:present:' .. ARGV[4]
    if (redis.call('GET', key) or us) ~= us then return nil end
    redis.call('SET', key, us, 'PX', ARGV[5])
    redis.call('ZREMRANGEBYSCORE', list, '-inf', now)
    return {now, redis.call('ZRANGE', list, 0, ARGV[6] - 1)}";

const IS_RUNNING: &str = "return is_running(ARGV[4]) and 1 or 0";

pub(crate) struct Valkey(pub(super) Arc<Directory>);

impl Valkey {
    pub(super) async fn read(&self, keys: &[String]) -> Result<(Millis, Vec<String>), Failure> {
        self.0.eval(READ, keys).await
    }

    pub(super) async fn commit(&self, changes: &[Change]) -> Result<Vec<bool>, Failure> {
        let changes = serde_json::to_string(changes).expect("it holds only lists");
        self.0.eval(COMMIT, (PRESENCE, changes)).await
    }

    pub(super) async fn renew(&self, queue: &str, entries: &[String]) -> Result<Vec<String>, Failure> {
        self.0.eval(RENEW, (queue, PRESENCE, entries)).await
    }

    pub(super) async fn lead(&self, queue: &str) -> Result<Option<(Millis, Vec<String>)>, Failure> {
        self.0.eval(LEAD, (queue, MATCHER_LEASE.as_millis() as Millis, MAX_QUEUED_PLAYERS)).await
    }

    pub(super) async fn is_running(&self, server: ServerId) -> Result<bool, Failure> {
        self.0.eval(IS_RUNNING, server).await
    }
}
