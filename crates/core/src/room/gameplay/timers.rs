//! Timers on the room's clock, in a binary heap. Timers that are due in the same tick fire in the order in which they
//! were set.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::room::{Game, Room};
use crate::stopwatch::Hook;

/// The handle of a timer. Pass it to [`Room::cancel`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer {
    number: u64,
    slot: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ScheduledTimer {
    due_tick: u64,
    timer: Timer,
    period_ticks: Option<u64>,
    tag: u64,
}

/// Cancellation uses lazy deletion. A cancelled timer's entry stays in the heap until it is due, or until most
/// entries are cancelled ones. So a game can cheaply cancel and set a timer for each player in every tick.
#[derive(Debug, Default)]
pub(in crate::room) struct Timers {
    entries: BinaryHeap<Reverse<ScheduledTimer>>,
    /// The timers that are set.
    slots: Vec<Option<Timer>>,
    free: Vec<usize>,
    next_number: u64,
}

impl Timers {
    fn is_set(&self, timer: Timer) -> bool {
        self.slots.get(timer.slot) == Some(&Some(timer))
    }

    fn unset(&mut self, timer: Timer) {
        self.slots[timer.slot] = None;
        self.free.push(timer.slot);
    }
}

impl Room {
    /// Sets a timer that calls [`Game::timer`] with `tag` once. The delay is rounded up to whole ticks.
    pub fn after(&mut self, delay: Duration, tag: u64) -> Timer {
        self.set_timer(self.ticks_in(delay), None, tag)
    }

    /// Sets a timer that calls [`Game::timer`] with `tag` repeatedly. The period is rounded up to whole ticks.
    pub fn every(&mut self, period: Duration, tag: u64) -> Timer {
        self.set_timer(self.ticks_in(period), Some(self.ticks_in(period)), tag)
    }

    /// Cancels a timer. Returns `false` if it was already cancelled, or was a one-time timer that has fired.
    pub fn cancel(&mut self, timer: Timer) -> bool {
        if !self.timers.is_set(timer) {
            return false;
        }
        self.timers.unset(timer);
        let Timers { entries, slots, .. } = &mut self.timers;
        if entries.len() > 2 * slots.len() {
            entries.retain(|Reverse(entry)| slots[entry.timer.slot] == Some(entry.timer));
        }
        true
    }

    fn set_timer(&mut self, delay_ticks: u64, period_ticks: Option<u64>, tag: u64) -> Timer {
        let Timers { slots, free, next_number, .. } = &mut self.timers;
        let timer = Timer { number: *next_number, slot: free.pop().unwrap_or(slots.len()) };
        slots.resize(slots.len().max(timer.slot + 1), None);
        slots[timer.slot] = Some(timer);
        *next_number += 1;
        self.timers.entries.push(Reverse(ScheduledTimer {
            due_tick: self.ticks + delay_ticks,
            timer,
            period_ticks,
            tag,
        }));
        timer
    }

    pub(in crate::room) fn run_timers(&mut self, game: &mut dyn Game) {
        while let Some(&Reverse(entry)) =
            self.timers.entries.peek().filter(|entry| entry.0.due_tick <= self.ticks)
        {
            self.timers.entries.pop();
            if !self.timers.is_set(entry.timer) {
                continue;
            }
            match entry.period_ticks {
                Some(period_ticks) => self
                    .timers
                    .entries
                    .push(Reverse(ScheduledTimer { due_tick: entry.due_tick + period_ticks, ..entry })),
                None => self.timers.unset(entry.timer),
            }
            self.timed(Hook::Timer, |room| game.timer(room, entry.tag));
        }
    }
}
