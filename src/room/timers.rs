//! Timers on the room's clock. Those due in one tick fire in the order in which they were set.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::{Game, Room};

/// A timer that has been set, for cancelling it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer(u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    due_tick: u64,
    timer: Timer,
    period_ticks: Option<u64>,
    tag: u64,
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    entries: BinaryHeap<Reverse<Entry>>,
    set_so_far: u64,
}

impl Room {
    /// Has [`Game::timer`] called with `tag` once, after a delay that is rounded up to whole ticks.
    pub fn after(&mut self, delay: Duration, tag: u64) -> Timer {
        self.set_timer(self.ticks_in(delay), None, tag)
    }

    /// Has [`Game::timer`] called with `tag` at each period, which is rounded up to whole ticks.
    pub fn every(&mut self, period: Duration, tag: u64) -> Timer {
        self.set_timer(self.ticks_in(period), Some(self.ticks_in(period)), tag)
    }

    /// Stops a timer, and says whether it was still set.
    pub fn cancel(&mut self, timer: Timer) -> bool {
        let before = self.timers.entries.len();
        self.timers.entries.retain(|entry| entry.0.timer != timer);
        self.timers.entries.len() < before
    }

    fn set_timer(&mut self, delay_ticks: u64, period_ticks: Option<u64>, tag: u64) -> Timer {
        let timer = Timer(self.timers.set_so_far);
        self.timers.set_so_far += 1;
        self.timers.entries.push(Reverse(Entry {
            due_tick: self.ticks + delay_ticks,
            timer,
            period_ticks,
            tag,
        }));
        timer
    }

    pub(super) fn run_timers(&mut self, game: &mut dyn Game) {
        while let Some(&Reverse(entry)) =
            self.timers.entries.peek().filter(|entry| entry.0.due_tick <= self.ticks)
        {
            self.timers.entries.pop();
            if let Some(period_ticks) = entry.period_ticks {
                self.timers.entries.push(Reverse(Entry { due_tick: entry.due_tick + period_ticks, ..entry }));
            }
            game.timer(self, entry.tag);
        }
    }
}
