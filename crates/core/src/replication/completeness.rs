//! Decides whether a client has all the parts of a new entity. The parts are in different chunks, so one can
//! be lost while another arrives.
//!
//! After a *complete* tick, the client has every part that it may see of each entity that was visible in that
//! tick. So a part that is still missing is not for this client.

use roomcast_wire::Tick;

/// What the client knows about an entity's parts since the entity became visible.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Completeness {
    #[default]
    Unknown,
    /// One second has passed without a complete tick.
    TimedOut,
    /// The entity was visible in a complete tick.
    Confirmed,
}

/// The period in which an entity is visible, which is the period in which its part 0 has had a slot.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct VisibilityPeriod {
    pub(super) completeness: Completeness,
    /// The earliest tick in which the part had a slot.
    first: Tick,
    /// The earliest tick since which the part has had a slot continuously.
    continuous_since: Tick,
}

impl VisibilityPeriod {
    pub(super) fn new(tick: Tick) -> Self {
        Self { completeness: Completeness::Unknown, first: tick, continuous_since: tick }
    }

    /// Records that the part got another slot in an entry of `tick`. Before that, it had `slot_count` slots.
    pub(super) fn extend(&mut self, tick: Tick, slot_count: u32) {
        if tick.since(self.first) < 0 {
            self.first = tick;
        }
        if slot_count == 0 || tick.since(self.continuous_since) < 0 {
            self.continuous_since = tick;
        }
    }

    /// Returns whether the entity was visible in `tick`, which is complete. `vacated` is the latest tick in
    /// which the part vacated a slot.
    pub(super) fn covers(&self, tick: Tick, slot_count: u32, vacated: Option<Tick>) -> bool {
        let left_later = vacated.is_some_and(|vacated| vacated.since(tick) > 0);
        tick.since(self.first) >= 0
            && (left_later || slot_count > 0 && tick.since(self.continuous_since) >= 0)
    }

    pub(super) fn ticks_until(&self, tick: Tick) -> i32 {
        tick.since(self.first)
    }
}

/// The recent ticks that are complete.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CompleteTicks {
    pub(super) newest: Option<Tick>,
    /// Bit `n` is set if the tick `n` ticks before `newest` is complete.
    recent: u64,
}

impl CompleteTicks {
    /// Adds a tick that is later than all the others.
    pub(super) fn push(&mut self, tick: Tick) {
        let step = self.newest.replace(tick).map_or(0, |previous| tick.since(previous));
        self.recent = self.recent.unbounded_shl(step.cast_unsigned()) | 1;
    }

    /// Returns the first complete tick at or after `tick`. If that is not known, it returns `tick`.
    pub(super) fn first_from(self, tick: Tick) -> Tick {
        match self.newest.map(|newest| newest.since(tick)) {
            Some(age @ 0..64) => tick.plus((self.recent << (63 - age)).leading_zeros()),
            _ => tick,
        }
    }

    /// Returns whether a game that sees the ticks up to `horizon` has seen all of the state of `tick`. If `tick` was
    /// lost, its changes arrived with a later tick.
    #[inline]
    pub(super) fn is_within(self, horizon: Option<Tick>, tick: Tick) -> bool {
        horizon.is_none_or(|horizon| horizon.since(self.first_from(tick)) >= 0)
    }
}
