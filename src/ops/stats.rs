//! A server's statistics. Each tick updates four atomics, and everything else is collected only on request.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use roomcast_core::room::StopReason;
use roomcast_core::saves::{LAG_BUCKETS, StoreErrorKind, StoreStats};
use roomcast_core::server::Profile;

use crate::host::{PoolStats, ServerStats};

/// The upper bounds of the tick histogram's buckets, in microseconds. One more bucket counts the longer ticks.
pub(crate) const TICK_BUCKETS_US: [u64; 14] =
    [50, 100, 250, 500, 1000, 2000, 3000, 5000, 8000, 12_000, 16_667, 33_333, 100_000, 1_000_000];

/// One loop's tick durations and the time of its last tick. Other threads read them without a lock.
pub(super) struct TickStats {
    started: Instant,
    last_tick_ms: AtomicU64,
    total_ns: AtomicU64,
    longest_ns: AtomicU64,
    buckets: [AtomicU64; TICK_BUCKETS_US.len() + 1],
}

impl TickStats {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            last_tick_ms: 0.into(),
            total_ns: 0.into(),
            longest_ns: 0.into(),
            buckets: <_>::default(),
        }
    }

    pub(super) fn record(&self, took: Duration) {
        let bucket = TICK_BUCKETS_US.partition_point(|&bound| Duration::from_micros(bound) < took);
        self.buckets[bucket].fetch_add(1, Relaxed);
        self.total_ns.fetch_add(took.as_nanos() as u64, Relaxed);
        self.longest_ns.fetch_max(took.as_nanos() as u64, Relaxed);
        self.last_tick_ms.store(self.started.elapsed().as_millis() as u64, Relaxed);
    }

    pub(super) fn time_since_last_tick(&self) -> Duration {
        self.started.elapsed().saturating_sub(Duration::from_millis(self.last_tick_ms.load(Relaxed)))
    }
}

/// The statistics of all the loops, added together.
#[derive(Debug, Clone, Default)]
pub(crate) struct ServiceStats {
    pub(crate) core: ServerStats,
    pub(crate) profile: Profile,
    /// Ticks that began so late that game time was skipped.
    pub(crate) late_ticks: u64,
    /// Datagrams that the kernel refused, or had no buffer space for.
    pub(crate) unsent: u64,
    /// Datagrams that the kernel dropped before a loop could read them.
    pub(crate) receive_drops: u64,
    pub(crate) overloaded_loops: usize,
    /// The session slots, which connections and reservations use.
    pub(crate) sessions: PoolStats,
    /// The count for each of [`StopReason::ALL`], or `None` if rooms are not recorded. The loops share these counts.
    pub(crate) recordings_stopped: Option<[u64; StopReason::ALL.len()]>,
    /// `None` if the server has no store. The loops share these counts.
    pub(crate) store: Option<StoreTotals>,
    /// The time spent in ticks, including sending.
    pub(crate) tick_time: Duration,
    pub(crate) longest_tick: Duration,
    /// The number of ticks in each bucket of [`TICK_BUCKETS_US`]. The counts are not cumulative.
    pub(crate) tick_buckets: [u64; TICK_BUCKETS_US.len() + 1],
}

/// A copy of the [`StoreStats`].
#[derive(Debug, Clone)]
pub(crate) struct StoreTotals {
    pub(crate) lags: [u64; LAG_BUCKETS.len()],
    pub(crate) lag_sum: Duration,
    pub(crate) failures: [(StoreErrorKind, u64); StoreErrorKind::ALL.len()],
}

impl StoreTotals {
    pub(super) fn new(stats: &StoreStats) -> Self {
        let failures = StoreErrorKind::ALL.map(|kind| (kind, stats.failures(kind)));
        Self { lags: stats.lags(), lag_sum: stats.lag_sum(), failures }
    }
}

impl ServiceStats {
    /// Adds one loop's tick times.
    pub(super) fn add_ticks(&mut self, tick_stats: &TickStats) {
        self.tick_time += Duration::from_nanos(tick_stats.total_ns.load(Relaxed));
        self.longest_tick = self.longest_tick.max(Duration::from_nanos(tick_stats.longest_ns.load(Relaxed)));
        for (total, bucket) in self.tick_buckets.iter_mut().zip(&tick_stats.buckets) {
            *total += bucket.load(Relaxed);
        }
    }
}
