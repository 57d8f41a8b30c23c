//! What a host can measure about a server.

use std::ops::AddAssign;
use std::time::Duration;

use super::{ServerCore, Stage};
use crate::netcode::Rejection;
use crate::protocol::Reason;

/// Totals since the server started.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Counters {
    /// Ticks that have run.
    pub ticks: u64,
    /// Datagrams received, including the rejected ones.
    pub datagrams_received: u64,
    /// The received datagrams that only kept a connection alive: keep-alives, and rebinds from an unchanged address.
    #[doc(hidden)]
    pub keep_alives_received: u64,
    /// The UDP payload of the received datagrams, in bytes.
    pub bytes_received: u64,
    /// Datagrams sent.
    pub datagrams_sent: u64,
    /// The UDP payload of the sent datagrams, in bytes.
    pub bytes_sent: u64,
    /// Unreliable and newest-only messages that were dropped because a client's queue was full.
    pub messages_dropped: u64,
    /// Messages between rooms that were dropped because a queue was full.
    pub room_messages_dropped: u64,
    /// Retransmissions on connections that have ended. An open connection keeps its own count.
    pub(crate) past_resends: u64,
    /// Indexed by [`Rejection::index`].
    pub(crate) rejected: [u64; Rejection::COUNT],
    /// Indexed by the [`Reason`]'s number.
    pub(crate) disconnects: [u64; Reason::ALL.len()],
}

impl Counters {
    /// Returns the number of datagrams that were rejected, for any cause.
    pub fn datagrams_rejected(&self) -> u64 {
        self.rejected.iter().sum()
    }

    /// Returns the number of datagrams that were rejected for one cause.
    #[doc(hidden)]
    pub fn rejected(&self, cause: Rejection) -> u64 {
        self.rejected[cause.index()]
    }

    /// Returns the number of connections that ended for this reason.
    pub fn disconnects(&self, reason: Reason) -> u64 {
        self.disconnects[reason as usize]
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.ticks += other.ticks;
        self.datagrams_received += other.datagrams_received;
        self.keep_alives_received += other.keep_alives_received;
        self.bytes_received += other.bytes_received;
        self.datagrams_sent += other.datagrams_sent;
        self.bytes_sent += other.bytes_sent;
        self.messages_dropped += other.messages_dropped;
        self.room_messages_dropped += other.room_messages_dropped;
        self.past_resends += other.past_resends;
        let rejected = self.rejected.iter_mut().zip(other.rejected);
        let disconnects = self.disconnects.iter_mut().zip(other.disconnects);
        for (total, count) in rejected.chain(disconnects) {
            *total += count;
        }
    }
}

/// How much of a pool is in use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PoolStats {
    /// The part that is in use.
    pub active: usize,
    /// The size of the pool.
    pub capacity: usize,
}

impl AddAssign for PoolStats {
    fn add_assign(&mut self, other: Self) {
        self.active += other.active;
        self.capacity += other.capacity;
    }
}

/// The state of one event loop at one moment. Add those of several loops with `+=`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ServerStats {
    /// Totals since the start.
    pub counters: Counters,
    /// Open rooms.
    pub rooms: usize,
    /// Connections, including those that are not in a room.
    pub connections: usize,
    /// Places that are held for clients that have not entered their room yet.
    pub reservations: usize,
    /// Connections that are in a room.
    pub players: usize,
    /// The sum of the players' packet loss, each from 0 to 1. Divide it by `players` for the mean.
    pub loss_sum: f64,
    /// The sum of the players' round-trip times (RTT).
    pub round_trip_sum: Duration,
    /// Retransmissions since the start.
    pub resends: u64,
    /// The pool of effects.
    pub effects: PoolStats,
    /// The pool of monsters.
    pub monsters: PoolStats,
    /// The buffers for reliable messages, in bytes.
    pub buffer_bytes: PoolStats,
    /// The age of the oldest change to saved data that is not durable yet.
    pub oldest_unsaved: Duration,
}

impl AddAssign for ServerStats {
    fn add_assign(&mut self, other: Self) {
        self.counters += other.counters;
        self.rooms += other.rooms;
        self.connections += other.connections;
        self.reservations += other.reservations;
        self.players += other.players;
        self.loss_sum += other.loss_sum;
        self.round_trip_sum += other.round_trip_sum;
        self.resends += other.resends;
        self.effects += other.effects;
        self.monsters += other.monsters;
        self.buffer_bytes += other.buffer_bytes;
        self.oldest_unsaved = self.oldest_unsaved.max(other.oldest_unsaved);
    }
}

impl ServerCore {
    /// Returns the totals since the start. This takes constant time.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Returns the number of connections, including those that are not in a room. This takes constant time.
    pub fn connections(&self) -> usize {
        self.sessions.count()
    }

    /// Measures the server. This visits every connection.
    pub fn stats(&self, now: Duration) -> ServerStats {
        let pool = |active, capacity| PoolStats { active, capacity };
        let mut stats = ServerStats {
            counters: self.counters.clone(),
            rooms: self.rooms.len(),
            reservations: self.reservations.len(),
            resends: self.counters.past_resends,
            effects: pool(self.pools.active_effects(), self.config.max_effects),
            monsters: pool(self.pools.active_monsters(), self.config.max_monsters),
            buffer_bytes: pool(self.blocks.used_bytes(), self.blocks.capacity_bytes()),
            oldest_unsaved: (self.rooms.iter().map(|hosted| &hosted.runner).chain(self.closing.runners()))
                .map(|runner| runner.oldest_unsaved(now))
                .max()
                .unwrap_or_default(),
            ..ServerStats::default()
        };
        for session in self.sessions.iter() {
            let link = session.slot.link.stats(now);
            stats.connections += 1;
            stats.resends += link.resends;
            if matches!(session.stage, Stage::Playing { .. }) {
                stats.players += 1;
                stats.loss_sum += f64::from(link.loss);
                stats.round_trip_sum += link.round_trip;
            }
        }
        stats
    }
}
