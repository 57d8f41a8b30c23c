//! Measures the time that a loop spends in each phase and in each of the game's hooks.
//!
//! Reading the clock costs more than a small hook does. So an activity that is both frequent and fast within one tick
//! is sampled, and each sample is weighted by the sampling interval. Rare or slow activities are timed every time.

use std::cell::Cell;
use std::time::Duration;

use roomcast_wire::limits::{PROFILE_FAST_RUN, PROFILE_SAMPLING_INTERVAL};

/// A monotonic clock, which the host provides.
pub type Clock = fn() -> Duration;

macro_rules! activities {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $label:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[allow(missing_docs, reason = "`docs/profiling.md` describes each")]
        pub enum $name {
            $($variant,)+
        }

        impl $name {
            /// The name of each, in the order of their numbers.
            pub(crate) const LABELS: &[&str] = &[$($label),+];
        }
    };
}

activities! {
    /// A part of an event loop's work. Phases do not overlap.
    Phase {
        Receive "receive",
        Commands "commands",
        Sessions "sessions",
        Simulate "simulate",
        Encode "encode",
        Send "send",
        Save "save",
    }
}

activities! {
    /// A place where the room runs the game's code.
    Hook {
        Open "open",
        JoinsAsSpectator "joins_as_spectator",
        AllowGroup "allow_group",
        Join "join",
        Leave "leave",
        Away "away",
        AllowResume "allow_resume",
        Resume "resume",
        AllowMove "allow_move",
        Input "input",
        AllowEffect "allow_effect",
        AllowRelay "allow_relay",
        AllowSpawn "allow_spawn",
        AllowSet "allow_set",
        AllowDespawn "allow_despawn",
        AllowOwner "allow_owner",
        Message "message",
        Call "call",
        BackendCall "backend_call",
        TopicMessage "topic_message",
        AllowDirectMessage "allow_direct_message",
        Tick "tick",
        Timer "timer",
        Sector "sector",
        MonsterSpawned "monster_spawned",
        Drain "drain",
        Close "close",
        Save "save",
        Digest "digest",
        JobCallback "job_callback",
        SaveCallback "save_callback",
        GroupCallback "group_callback",
    }
}

impl Hook {
    pub(crate) fn label(self) -> &'static str {
        Self::LABELS[self as usize]
    }
}

/// The totals of one phase or hook.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    runs: Cell<u64>,
    nanoseconds: Cell<u64>,
    /// The tick of the last run, and both totals when that tick began.
    tick: Cell<u64>,
    before_tick: Cell<(u64, u64)>,
}

impl Tally {
    pub(crate) fn runs(&self) -> u64 {
        self.runs.get()
    }

    pub(crate) fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.get())
    }

    /// Counts a run, and returns how many runs its time stands for. With 0, it need not be timed.
    #[inline]
    fn count_run(&self, tick: u64) -> u32 {
        let number = self.runs.replace(self.runs.get() + 1);
        if self.tick.replace(tick) != tick {
            self.before_tick.set((number, self.nanoseconds.get()));
        }
        let (runs_before, nanoseconds_before) = self.before_tick.get();
        let runs = number - runs_before;
        let is_fast = self.nanoseconds.get() - nanoseconds_before < runs * PROFILE_FAST_RUN.as_nanos() as u64;
        if runs < PROFILE_SAMPLING_INTERVAL.into() || !is_fast {
            return 1;
        }
        // Fibonacci hashing spreads the samples evenly. A fixed stride could pick the same rooms in every tick.
        let is_sampled =
            number.wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / u64::from(PROFILE_SAMPLING_INTERVAL);
        if is_sampled { PROFILE_SAMPLING_INTERVAL } else { 0 }
    }

    #[inline]
    fn add(&self, time: Duration, weight: u32) {
        self.nanoseconds.update(|total| total + time.as_nanos() as u64 * u64::from(weight));
    }
}

/// A phase or a hook.
pub(crate) trait Activity: Copy {
    fn tally(self, stopwatch: &Stopwatch) -> &Tally;
}

impl Activity for Phase {
    #[inline]
    fn tally(self, stopwatch: &Stopwatch) -> &Tally {
        &stopwatch.phases[self as usize]
    }
}

impl Activity for Hook {
    #[inline]
    fn tally(self, stopwatch: &Stopwatch) -> &Tally {
        &stopwatch.hooks[self as usize]
    }
}

/// A run that has been started.
#[must_use = "a run counts only when it is stopped"]
pub(crate) struct Run<A> {
    activity: A,
    weight: u32,
    started: Duration,
}

/// The times of one loop, which its rooms share. Nothing that a game can read depends on them.
#[derive(Debug)]
pub(crate) struct Stopwatch {
    clock: Cell<Clock>,
    tick: Cell<u64>,
    pub(crate) phases: [Tally; Phase::LABELS.len()],
    pub(crate) hooks: [Tally; Hook::LABELS.len()],
}

impl Stopwatch {
    /// Creates a stopwatch whose clock stands still.
    pub(crate) fn new() -> Self {
        Self {
            clock: Cell::new(|| Duration::ZERO),
            tick: Cell::new(0),
            phases: std::array::from_fn(|_| Tally::default()),
            hooks: std::array::from_fn(|_| Tally::default()),
        }
    }

    pub(crate) fn set_clock(&self, clock: Clock) {
        self.clock.set(clock);
    }

    pub(crate) fn begin_tick(&self) {
        self.tick.update(|tick| tick + 1);
    }

    #[inline]
    pub(crate) fn start<A: Activity>(&self, activity: A) -> Run<A> {
        let weight = activity.tally(self).count_run(self.tick.get());
        Run { activity, weight, started: if weight > 0 { self.clock.get()() } else { Duration::ZERO } }
    }

    #[inline]
    pub(crate) fn stop<A: Activity>(&self, Run { activity, weight, started }: Run<A>) {
        if weight > 0 {
            activity.tally(self).add(self.clock.get()().saturating_sub(started), weight);
        }
    }

    /// Times work that needs no mutable access to the stopwatch's owner.
    #[inline]
    pub(crate) fn time<T>(&self, activity: impl Activity, work: impl FnOnce() -> T) -> T {
        let run = self.start(activity);
        let result = work();
        self.stop(run);
        result
    }

    /// Adds time that the host has measured itself.
    pub(crate) fn add(&self, phase: Phase, time: Duration) {
        phase.tally(self).add(time, 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    thread_local! {
        static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
        static CLOCK_READS: Cell<u64> = const { Cell::new(0) };
    }

    /// Runs 1,000 ticks of 512 runs each. Returns the measured time as a share of the true time, and the share of runs
    /// that were timed.
    fn measure(nanoseconds_of: impl Fn(u64) -> u64) -> (f64, f64) {
        let stopwatch = Stopwatch::new();
        stopwatch.set_clock(|| {
            CLOCK_READS.set(CLOCK_READS.get() + 1);
            NOW.get()
        });
        for _ in 0..1000 {
            stopwatch.begin_tick();
            for run in 0..512 {
                stopwatch.time(Hook::Tick, || NOW.set(NOW.get() + Duration::from_nanos(nanoseconds_of(run))));
            }
        }
        let tally = Hook::Tick.tally(&stopwatch);
        assert_eq!(tally.runs(), 512_000);
        (tally.time().div_duration_f64(NOW.take()), CLOCK_READS.take() as f64 / 2.0 / 512_000.0)
    }

    #[test]
    fn slow_runs_are_all_timed() {
        assert_eq!(measure(|run| 5000 + run), (1.0, 1.0));
    }

    #[test]
    fn fast_runs_are_sampled_without_bias() {
        let (accuracy, timed) = measure(|run| 50 + run);
        assert!((0.99..1.01).contains(&accuracy) && timed < 0.1, "{accuracy} {timed}");
    }

    #[test]
    fn one_slow_room_among_fast_ones_is_not_missed() {
        for slow in [100, 101, 400] {
            let (accuracy, _) = measure(|run| if run == slow { 1_000_000 } else { 50 });
            assert!((0.8..1.2).contains(&accuracy), "{accuracy}");
        }
    }
}
