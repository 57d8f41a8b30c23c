//! How long the loop leaves its socket alone.
//!
//! Waking costs more than a datagram does, and every time it finds the caches cold. So only a quiet server wakes
//! for each datagram. A busy one reads as seldom as its receive buffer allows: at best once, just ahead of the tick,
//! which then finds each client's state still warm.

use std::time::Duration;

/// From this many datagrams in a tick, waking for each costs more than it gains.
const BUSY_DATAGRAMS: u64 = 32;

/// Receive buffer for each datagram that is expected in a nap. The kernel charges a small one about 800 bytes and a
/// full one 2,300, and the rest is for bursts.
const BUFFER_BYTES_PER_DATAGRAM: u64 = 8192;

/// A tick at 30 Hz. Each step of a handshake may wait this long.
pub(super) const LONGEST_NAP: Duration = Duration::from_millis(34);

/// Where datagrams do not say when they came, a longer nap would blur the measured round trips.
const LONGEST_BLIND_NAP: Duration = Duration::from_millis(4);

#[derive(Debug, Clone, Copy)]
pub(super) struct Naps {
    period: Duration,
    longest: Duration,
    datagrams_per_nap: u64,
}

impl Naps {
    pub(super) fn new(period: Duration, receive_buffer_bytes: usize, knows_arrival_times: bool) -> Self {
        Self {
            period,
            longest: if knows_arrival_times { LONGEST_NAP } else { LONGEST_BLIND_NAP },
            datagrams_per_nap: (receive_buffer_bytes as u64 / BUFFER_BYTES_PER_DATAGRAM).max(BUSY_DATAGRAMS),
        }
    }

    /// The nap that suits a tick like the last, in which so many datagrams came. `None` is to wake for each.
    pub(super) fn after(&self, datagrams: u64) -> Option<Duration> {
        let naps = datagrams.div_ceil(self.datagrams_per_nap).try_into().unwrap_or(u32::MAX);
        (datagrams >= BUSY_DATAGRAMS).then(|| (self.period / naps).min(self.longest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_millis(30);

    #[test]
    fn a_nap_is_as_long_as_the_buffer_allows() {
        let (large, small) = (Naps::new(PERIOD, 8 << 20, true), Naps::new(PERIOD, 416 << 10, true));
        assert_eq!([0, 31].map(|datagrams| large.after(datagrams)), [None, None]);
        assert_eq!(large.after(501), Some(PERIOD));
        assert_eq!(large.after(3000), Some(PERIOD / 3));
        assert_eq!(small.after(501), Some(PERIOD / 10));
        assert_eq!(small.after(u64::MAX), Some(Duration::ZERO));
    }

    #[test]
    fn neither_a_slow_tick_nor_a_large_buffer_blurs_round_trips_or_holds_up_handshakes() {
        assert_eq!(Naps::new(PERIOD, 8 << 20, false).after(501), Some(LONGEST_BLIND_NAP));
        assert_eq!(Naps::new(Duration::from_secs(1), 8 << 20, true).after(501), Some(LONGEST_NAP));
    }
}
