//! The directory's keys, and the Lua scripts that change them. Each script is atomic, and uses only the store's
//! clock.
//!
//! | after `roomcast:<game>:` | holds |
//! | --- | --- |
//! | `server:<id>` | the server's lease, with its vacancies in JSON. This is also the name of the server's channel |
//! | `room:<name>` | the room's lease, with its owner's id |
//! | `login:<client id>` | a hash: the `owner`, the `stamp` of its claim, whether it is `free` again, and the `latest` server to ask. It is valid while its owner has a lease |
//! | `builds` | the set of builds that may have servers. A build is a protocol version and a schema's id |
//! | `load:<build>` | the servers of one build that take new rooms, scored by their load |
//! | `newest:<build>:<options>` | the room that quick match created last, for each digest of options |
//! | `listing:<id>` | the server's public rooms, in JSON |
//! | `topics` | nothing. It is the name of the channel for topics' messages, to which every server subscribes |
//! | `heartbeat` | a marker that every script renews. If it is missing, the store has paused or lost its data |
//! | `settling` | a marker that is set when the heartbeat is missing. Until it expires (the settling period), owners can reclaim their rooms and logins, and nothing gets a new owner |

use std::sync::LazyLock;

use roomcast_wire::limits::{DIRECTORY_GAP, DIRECTORY_LEASE, DIRECTORY_LOGIN_RETENTION, DIRECTORY_SETTLING};

/// This is added to the load of a server that is full, overloaded or surplus to its fleet. It ranks such a server
/// after all others, even if it has few players.
pub(super) const BUSY_PENALTY: usize = 1 << 30;

/// The start of every script. A script's own arguments start at `ARGV[4]`.
///
/// A killed server's lease lasts until it expires, but its subscription ends immediately. So `is_running` checks both.
///
/// A command that has timed out still runs when a paused store resumes, so each command carries a deadline.
pub(super) static PRELUDE: LazyLock<String> = LazyLock::new(|| {
    let [lease, gap, settle, retention] =
        [DIRECTORY_LEASE, DIRECTORY_GAP, DIRECTORY_SETTLING, DIRECTORY_LOGIN_RETENTION]
            .map(|time| time.as_millis());
    format!(
        "
    local prefix, us, lease, retention, busy = ARGV[1], ARGV[2], {lease}, {retention}, {BUSY_PENALTY}
    local time = redis.call('TIME')
    local now = time[1] * 1000 + math.floor(time[2] / 1000)
    if now > tonumber(ARGV[3]) then return redis.error_reply('STALE the command came after its deadline') end
    if redis.call('EXISTS', prefix .. 'heartbeat') == 0 then
        redis.call('SET', prefix .. 'settling', 1, 'PX', {settle})
    end
    redis.call('SET', prefix .. 'heartbeat', 1, 'PX', {gap})
    local settling = math.max(redis.call('PTTL', prefix .. 'settling'), 0)
    local function has_lease(id) return redis.call('EXISTS', prefix .. 'server:' .. id) == 1 end
    local function is_running(id)
        return has_lease(id) and redis.call('PUBSUB', 'NUMSUB', prefix .. 'server:' .. id)[2] > 0
    end
    local function post(to, kind, client_id, stamp)
        local letter = string.format('{{\"%s\":{{\"client_id\":%s,\"stamp\":%s}}}}', kind, client_id, stamp)
        redis.call('PUBLISH', prefix .. 'server:' .. to, letter)
    end
    local lapsed = redis.error_reply('LAPSED the lease of this server has expired')"
    )
});

/// Returns the builds that have a server which takes new rooms, and forgets the others.
pub(super) const BUILDS: &str = "
    for _, build in ipairs(redis.call('SMEMBERS', prefix .. 'builds')) do
        if redis.call('EXISTS', prefix .. 'load:' .. build) == 0 then redis.call('SREM', prefix .. 'builds', build) end
    end
    return redis.call('SMEMBERS', prefix .. 'builds')";

/// Takes the room, whether the room is held here, whether its lease may be passed to another server, and the builds that
/// may open it. Returns the owner or nil, and the milliseconds to wait before trying again.
pub(super) const CLAIM_ROOM: &str = "
    if not has_lease(us) then return lapsed end
    local key = prefix .. 'room:' .. ARGV[4]
    local owner = redis.call('GET', key)
    if owner and owner ~= us then return {owner, 0} end
    local our_load = busy
    for at = 7, #ARGV do our_load = tonumber(redis.call('ZSCORE', prefix .. 'load:' .. ARGV[at], us) or our_load) end
    local passes_on = ARGV[6] == '1' and our_load >= busy
    if ARGV[5] == '1' or (owner and not passes_on) then
        redis.call('SET', key, us, 'PX', lease)
        return {us, 0}
    end
    if settling > 0 then return {false, settling} end
    local best
    for at = 7, #ARGV do
        local load = prefix .. 'load:' .. ARGV[at]
        for _, id in ipairs(redis.call('ZRANGE', load, 0, -1)) do
            if is_running(id) then
                local score = tonumber(redis.call('ZSCORE', load, id))
                if not best or score < best.score then best = {id = id, load = load, score = score} end
                break
            end
            redis.call('ZREM', load, id)
        end
    end
    if not best then return {false, 0} end
    redis.call('ZINCRBY', best.load, 2, best.id)
    redis.call('SET', key, best.id, 'PX', lease)
    return {best.id, 0}";

/// Takes the client id, and whether this is the attempt's first try. Returns the timestamp, or 0 to try again, or -1
/// if a later attempt has been made.
pub(super) const CLAIM_LOGIN: &str = "
    if not has_lease(us) then return lapsed end
    local key = prefix .. 'login:' .. ARGV[4]
    local owner, stamp, free, latest = unpack(redis.call('HMGET', key, 'owner', 'stamp', 'free', 'latest'))
    if ARGV[5] == '0' and latest and latest ~= us then return -1 end
    redis.call('HSET', key, 'latest', us)
    redis.call('PEXPIRE', key, retention)
    if owner and owner ~= us and not free and has_lease(owner) then
        post(owner, 'evict', ARGV[4], stamp)
        return 0
    end
    if settling > 0 then return 0 end
    stamp = math.max(now, (stamp or 0) + 1)
    redis.call('HSET', key, 'owner', us, 'stamp', stamp)
    redis.call('HDEL', key, 'free')
    return stamp";

/// Takes pairs of a client id and a timestamp. The key is kept, so that a partitioned server can see that its own
/// claim is outdated.
pub(super) const RELEASE_LOGINS: &str = "
    for at = 4, #ARGV, 2 do
        local key = prefix .. 'login:' .. ARGV[at]
        local owner, stamp = unpack(redis.call('HMGET', key, 'owner', 'stamp'))
        if owner == us and stamp == ARGV[at + 1] then redis.call('HSET', key, 'free', 1) end
    end";

/// Takes the build, the load, the vacancies, whether all logins follow, the number of rooms, the rooms, and pairs of
/// a client id and a timestamp. Returns the time, the rest of the settling period, and the rooms and logins that are
/// lost.
///
/// An expired lease can be taken again only together with all the logins. Of two claims on a login, the one with the
/// later timestamp wins, in whichever order they arrive. This is because the store may have been restored from a
/// snapshot.
pub(super) const RENEW: &str = "
    if ARGV[7] == '0' and not has_lease(us) then return lapsed end
    redis.call('SET', prefix .. 'server:' .. us, ARGV[6], 'PX', lease)
    local load = prefix .. 'load:' .. ARGV[4]
    if ARGV[5] == '' then
        redis.call('ZREM', load, us)
    else
        redis.call('ZADD', load, ARGV[5], us)
        redis.call('PEXPIRE', load, lease)
        redis.call('SADD', prefix .. 'builds', ARGV[4])
        redis.call('PEXPIRE', prefix .. 'builds', lease)
    end
    local rooms, logins, last_room = {}, {}, 8 + ARGV[8]
    for at = 9, last_room do
        local key = prefix .. 'room:' .. ARGV[at]
        if (redis.call('GET', key) or us) == us then
            redis.call('SET', key, us, 'PX', lease)
        else
            rooms[#rooms + 1] = ARGV[at]
        end
    end
    for at = last_room + 1, #ARGV, 2 do
        local key, ours = prefix .. 'login:' .. ARGV[at], tonumber(ARGV[at + 1])
        local owner, stamp, free = unpack(redis.call('HMGET', key, 'owner', 'stamp', 'free'))
        stamp = tonumber(stamp or 0)
        local is_others = owner and owner ~= us
        if is_others and stamp > ours then
            logins[#logins + 1] = {ARGV[at], ours}
        else
            if is_others and not free then post(owner, 'login_moved', ARGV[at], ARGV[at + 1]) end
            redis.call('HSET', key, 'owner', us, 'stamp', math.max(stamp, ours))
            redis.call('HDEL', key, 'free')
            redis.call('PEXPIRE', key, retention)
        end
    end
    return {now, settling, rooms, logins}";

/// Takes the rooms, and deletes those of their leases that this server holds.
pub(super) const RELEASE_ROOMS: &str = "
    for at = 4, #ARGV do
        local key = prefix .. 'room:' .. ARGV[at]
        if redis.call('GET', key) == us then redis.call('DEL', key) end
    end";

/// Takes the build, and deletes the server's lease. Its logins are not valid without that lease.
pub(super) const LEAVE: &str = "
    redis.call('ZREM', prefix .. 'load:' .. ARGV[4], us)
    redis.call('DEL', prefix .. 'server:' .. us)";

/// Takes builds. Returns whether another server of one of them takes new rooms.
pub(super) const HAS_OTHER_SERVER: &str = "
    for at = 4, #ARGV do
        for _, id in ipairs(redis.call('ZRANGE', prefix .. 'load:' .. ARGV[at], 0, -1)) do
            if id ~= us and is_running(id) then return 1 end
        end
    end
    return 0";

/// Takes builds. Returns the vacancies of each of their other servers, as JSON.
pub(super) const VACANCIES: &str = "
    local reports = {}
    for at = 4, #ARGV do
        for _, id in ipairs(redis.call('ZRANGE', prefix .. 'load:' .. ARGV[at], 0, -1)) do
            local report = id ~= us and redis.call('GET', prefix .. 'server:' .. id)
            if report then reports[#reports + 1] = report end
        end
    end
    return reports";

/// Takes the client's build with the options, a room that is known to be full, and an unused name. Returns the newest quick-match room. If
/// there is none, or it is the full one, the unused name replaces it.
pub(super) const NEWEST_ROOM: &str = "
    local key = prefix .. 'newest:' .. ARGV[4]
    local newest = redis.call('GET', key)
    if newest and newest ~= ARGV[5] then return newest end
    redis.call('SET', key, ARGV[6], 'PX', lease)
    return ARGV[6]";

/// Takes this server's listing, as JSON.
pub(super) const PUBLISH_LISTING: &str = "
    redis.call('SET', prefix .. 'listing:' .. us, ARGV[4], 'PX', lease)";

/// Returns the listing of each other server that takes players, as JSON.
pub(super) const LISTINGS: &str = "
    local listings = {}
    for _, build in ipairs(redis.call('SMEMBERS', prefix .. 'builds')) do
        for _, id in ipairs(redis.call('ZRANGE', prefix .. 'load:' .. build, 0, -1)) do
            local listing = id ~= us and is_running(id) and redis.call('GET', prefix .. 'listing:' .. id)
            if listing then listings[#listings + 1] = listing end
        end
    end
    return listings";

/// Takes the room. Returns its owner or nil, and claims nothing.
pub(super) const ROOM_OWNER: &str = "
    return redis.call('GET', prefix .. 'room:' .. ARGV[4])";

/// Takes pairs of a client id, which is empty for a topic, and a room's message as JSON. Publishes them in their order, with
/// one message on each channel.
pub(super) const POST: &str = r#"
    local posts = {}
    for at = 4, #ARGV, 2 do
        local channel = 'topics'
        if ARGV[at] ~= '' then
            local owner, free = unpack(redis.call('HMGET', prefix .. 'login:' .. ARGV[at], 'owner', 'free'))
            channel = owner and owner ~= us and not free and 'server:' .. owner
        end
        if channel then
            posts[channel] = posts[channel] or {}
            table.insert(posts[channel], ARGV[at + 1])
        end
    end
    for channel, list in pairs(posts) do
        redis.call('PUBLISH', prefix .. channel, '{"posts":{"from":' .. us .. ',"posts":[' .. table.concat(list, ',') .. ']}}')
    end"#;
