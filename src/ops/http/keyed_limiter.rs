//! A rate limit for each address or each client id.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Instant;

use roomcast_core::rate_limiter::RateLimiter;
use roomcast_wire::limits::{HTTP_RATE_BUCKETS, Rate};

use crate::ops::lock;

pub(in crate::ops) struct KeyedLimiter {
    rate: Rate,
    /// The length, in seconds, of the period that `rate` calls a second.
    period: u32,
    /// A keyed hash maps each key to one of these, so memory does not grow with the number of keys.
    buckets: Mutex<Vec<RateLimiter>>,
    hasher: RandomState,
    started: Instant,
}

impl KeyedLimiter {
    pub(in crate::ops) fn new(rate: Rate) -> Self {
        let buckets = Mutex::new(vec![RateLimiter::default(); HTTP_RATE_BUCKETS]);
        Self { rate, period: 1, buckets, hasher: RandomState::new(), started: Instant::now() }
    }

    /// Allows `count` events at once, and then `count` in each minute.
    pub(in crate::ops) fn per_minute(count: u32) -> Self {
        Self { period: 60, ..Self::new(Rate::new(count, count)) }
    }

    /// Returns whether one more event of `key` is within the rate. It is counted only if it is allowed.
    pub(in crate::ops) fn allows(&self, key: u128) -> bool {
        lock(&self.buckets)[self.index(key)].allows(self.started.elapsed() / self.period, self.rate, 1)
    }

    /// Takes back an event that was allowed.
    pub(super) fn refund(&self, key: u128) {
        lock(&self.buckets)[self.index(key)].refund(self.rate, 1);
    }

    fn index(&self, key: u128) -> usize {
        self.hasher.hash_one(key) as usize % HTTP_RATE_BUCKETS
    }
}
