//! The profiler: which entities, fields and messages use the bandwidth, and which phases and hooks use the time.
//!
//! It is always on. Data that many clients receive is analysed once, and only its copies are counted for each client.

mod message_types;
mod meter;
mod report;

use std::time::Duration;

pub(super) use self::meter::{BandwidthMeter, SessionMessages};
pub use self::report::{HookProfile, KindProfile, Profile};
use super::ServerCore;
use crate::stopwatch::{Clock, Hook, Phase};
use crate::world::Kind;

impl ServerCore {
    /// Gives the profiler a clock. Without one, all its times are zero.
    #[doc(hidden)]
    pub fn set_profile_clock(&mut self, clock: Clock) {
        self.pools.stopwatch.set_clock(clock);
    }

    /// Adds time that the host has spent in a phase.
    #[doc(hidden)]
    pub fn add_phase_time(&mut self, phase: Phase, time: Duration) {
        self.pools.stopwatch.add(phase, time);
    }

    /// Returns the profiler's totals since the start.
    #[doc(hidden)]
    pub fn profile(&mut self) -> Profile {
        self.meter.flush();
        let layout = &self.app.layout;
        let state = &self.meter.state;
        let kinds = (0..layout.kinds()).map(|kind| Kind(kind as u8)).map(|kind| {
            // A schema may have a kind of its own that is named `effect`.
            let name = if kind == layout.effect() { "(effect)" } else { layout.kind(kind).name };
            KindProfile::new(name, state.of_kind(kind), state.of_fields(layout, kind))
        });
        let stopwatch = &self.pools.stopwatch;
        let phases = Phase::LABELS.iter().zip(&stopwatch.phases).map(|(&name, tally)| (name, tally.time()));
        let hooks = Hook::LABELS.iter().zip(&stopwatch.hooks);
        Profile {
            ticks: self.counters.ticks,
            bytes_sent: self.counters.bytes_sent,
            kinds: kinds.collect(),
            messages: self.meter.messages().collect(),
            overhead: self.meter.overhead(self.counters.bytes_sent).into(),
            phases: phases.collect(),
            hooks: hooks
                .map(|(name, tally)| HookProfile { name, time: tally.time(), calls: tally.runs() })
                .collect(),
        }
    }

    #[inline]
    pub(super) fn in_phase<T>(&mut self, phase: Phase, work: impl FnOnce(&mut Self) -> T) -> T {
        let run = self.pools.stopwatch.start(phase);
        let result = work(self);
        self.pools.stopwatch.stop(run);
        result
    }
}
