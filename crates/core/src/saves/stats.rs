//! Totals about a server's store, which all its loops share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::StoreErrorKind;

/// The upper bounds of the buckets of the lag's histogram, in seconds.
pub const LAG_BUCKETS: [f64; 12] = [0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0, 2.5, 10.0, f64::INFINITY];

/// A commit's *lag* is the time from its oldest change until its room learns that it is durable.
#[derive(Debug, Default)]
pub struct StoreStats {
    lags: [AtomicU64; LAG_BUCKETS.len()],
    lag_sum_micros: AtomicU64,
    failures: [AtomicU64; StoreErrorKind::ALL.len()],
}

impl StoreStats {
    /// Returns the number of commits in each of the [`LAG_BUCKETS`]. The numbers are not cumulative.
    pub fn lags(&self) -> [u64; LAG_BUCKETS.len()] {
        self.lags.each_ref().map(|count| count.load(Ordering::Relaxed))
    }

    /// Returns the sum of the lags of all commits.
    pub fn lag_sum(&self) -> Duration {
        Duration::from_micros(self.lag_sum_micros.load(Ordering::Relaxed))
    }

    /// Returns the number of loads and tries of commits that have failed in this way.
    pub fn failures(&self, kind: StoreErrorKind) -> u64 {
        self.failures[kind as usize].load(Ordering::Relaxed)
    }

    pub(crate) fn record_commit(&self, lag: Duration) {
        let bucket = LAG_BUCKETS.partition_point(|&bound| bound < lag.as_secs_f64());
        self.lags[bucket].fetch_add(1, Ordering::Relaxed);
        self.lag_sum_micros.fetch_add(lag.as_micros() as u64, Ordering::Relaxed);
    }

    pub(crate) fn record_failure(&self, kind: StoreErrorKind) {
        self.failures[kind as usize].fetch_add(1, Ordering::Relaxed);
    }
}
