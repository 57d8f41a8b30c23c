//! The handles through which a game updates its metrics. Each is a few atomic integers that all threads share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};

#[derive(Debug)]
pub(super) enum Series {
    Counter(Counter),
    Gauge(Gauge),
    Histogram(Histogram),
}

impl Series {
    /// Returns how many values were left out because they were invalid.
    pub(super) fn dropped(&self) -> u64 {
        match self {
            Self::Counter(counter) => counter.0.dropped.load(Relaxed),
            Self::Gauge(_) => 0,
            Self::Histogram(histogram) => histogram.0.dropped.load(Relaxed),
        }
    }
}

/// A count that only grows, such as the number of kills. Its clones add to the same count.
#[derive(Debug, Clone)]
pub struct Counter(Arc<Count>);

#[derive(Debug, Default)]
struct Count {
    total: AtomicU64,
    dropped: AtomicU64,
}

impl Counter {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Adds to the count.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.total.fetch_add(amount, Relaxed);
    }

    /// Adds an amount from C#, which may be negative, and is then dropped.
    #[doc(hidden)]
    pub fn add_signed(&self, amount: i64) {
        match amount.try_into() {
            Ok(amount) => self.add(amount),
            Err(_) => _ = self.0.dropped.fetch_add(1, Relaxed),
        }
    }

    pub(super) fn total(&self) -> u64 {
        self.0.total.load(Relaxed)
    }
}

/// A number that rises and falls, such as the number of living monsters. Its clones change the same number.
///
/// It is an integer, so that the sum over rooms never gathers a rounding error.
#[derive(Debug, Clone)]
pub struct Gauge(Arc<AtomicI64>);

impl Gauge {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Changes the number for good. For something that ends with its room, use a [`share`](Self::share).
    #[inline]
    pub fn add(&self, change: i64) {
        self.0.fetch_add(change, Relaxed);
    }

    /// Returns a part of the number, which starts at zero. Keep it in a room's [`Game`](crate::Game).
    pub fn share(&self) -> GaugeShare {
        GaugeShare { gauge: self.clone(), value: 0 }
    }

    pub(super) fn value(&self) -> i64 {
        self.0.load(Relaxed)
    }
}

/// One room's part of a [`Gauge`]. It leaves the gauge when it is dropped, as it is when its room closes or panics.
#[derive(Debug)]
#[must_use = "a share leaves its gauge when it is dropped"]
pub struct GaugeShare {
    gauge: Gauge,
    value: i64,
}

impl GaugeShare {
    /// Sets this part.
    #[inline]
    pub fn set(&mut self, value: i64) {
        // A room usually sets the same value in each tick, and need not take the cache line from other loops for that.
        if value != self.value {
            self.gauge.add(value.wrapping_sub(self.value));
            self.value = value;
        }
    }
}

impl Drop for GaugeShare {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// A distribution, such as that of the length of a match. Its clones fill the same buckets.
#[derive(Debug, Clone)]
pub struct Histogram(Arc<Buckets>);

#[derive(Debug)]
struct Buckets {
    /// Each has its upper bound and its own count. The last bound is infinite.
    buckets: Box<[(f64, AtomicU64)]>,
    /// The bits of an `f64`.
    sum: AtomicU64,
    dropped: AtomicU64,
}

impl Histogram {
    pub(super) fn new(bounds: &[f64]) -> Self {
        let buckets = bounds.iter().chain([&f64::INFINITY]).map(|&bound| (bound, 0.into())).collect();
        Self(Arc::new(Buckets { buckets, sum: 0.into(), dropped: 0.into() }))
    }

    /// Counts a value. If it is negative, infinite or NaN, it is only counted in `roomcast_game_values_dropped_total`.
    pub fn observe(&self, value: f64) {
        let Buckets { buckets, sum, dropped } = &*self.0;
        if !(0.0..f64::INFINITY).contains(&value) {
            dropped.fetch_add(1, Relaxed);
            return;
        }
        buckets[buckets.partition_point(|&(bound, _)| bound < value)].1.fetch_add(1, Relaxed);
        sum.update(Relaxed, Relaxed, |bits| (f64::from_bits(bits) + value).min(f64::MAX).to_bits());
    }

    pub(super) fn sum(&self) -> f64 {
        f64::from_bits(self.0.sum.load(Relaxed))
    }

    pub(super) fn buckets(&self) -> Vec<(f64, u64)> {
        self.0.buckets.iter().map(|(bound, count)| (*bound, count.load(Relaxed))).collect()
    }
}
