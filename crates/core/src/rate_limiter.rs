//! A rate limiter that uses the generic cell rate algorithm (GCRA). It behaves like a token bucket, and its state
//! is one integer.

use std::time::Duration;

use roomcast_wire::limits::Rate;

/// The state of one rate limit. The caller passes the [`Rate`] to each call.
#[derive(Debug, Clone, Copy, Default)]
pub struct RateLimiter {
    /// GCRA's theoretical arrival time, in nanoseconds: the time at which the whole burst is available again.
    full_at_ns: u64,
}

impl RateLimiter {
    /// Returns whether `amount` more units are within `rate`. The units are counted only if they are allowed.
    #[inline]
    pub fn allows(&mut self, now: Duration, rate: Rate, amount: usize) -> bool {
        let now_ns = now.as_nanos() as u64;
        let interval_ns = 1_000_000_000 / u64::from(rate.per_second);
        let full_at_ns = self.full_at_ns.max(now_ns) + interval_ns * amount as u64;
        let is_allowed = full_at_ns - now_ns <= interval_ns * u64::from(rate.burst);
        if is_allowed {
            self.full_at_ns = full_at_ns;
        }
        is_allowed
    }

    /// Takes back `amount` units that were allowed.
    pub fn refund(&mut self, rate: Rate, amount: usize) {
        let interval_ns = 1_000_000_000 / u64::from(rate.per_second);
        self.full_at_ns = self.full_at_ns.saturating_sub(interval_ns * amount as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_allowed_and_then_only_the_sustained_rate() {
        let mut limiter = RateLimiter::default();
        let rate = Rate::new(10, 5);
        let mut allowed =
            |ms| (0..100).filter(|_| limiter.allows(Duration::from_millis(ms), rate, 1)).count();
        assert_eq!([allowed(0), allowed(50), allowed(300), allowed(60_000)], [5, 0, 3, 5]);
    }
}
