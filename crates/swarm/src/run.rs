//! The phases of a run: join, play, check and leave. With churn, play also stops periodically for a check.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use roomcast_core::ConnectToken;

use crate::bot_runner::BotRunner;
use crate::progress::{Progress, Sample};
use crate::report::{ChurnStats, Percentiles, Report};
use crate::{Activity, Bots, CHECK_PERIOD, CHECK_TIMEOUT, SwarmPlan, Views, printable};

/// The pause between the last join and the start of play, in addition to one RTT. It keeps the traffic of joining out
/// of the statistics.
const SETTLE_TIME: Duration = Duration::from_millis(250);

/// How long a check waits for the players to come to rest. Some games never stop moving them.
const REST_TIMEOUT: Duration = Duration::from_secs(3);

/// How long the bots wait for the server to confirm that they have left.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a swarm with churn plays between two checks.
const CHURN_CHECK_PERIOD: Duration = Duration::from_secs(20);

/// The mean time that a bot stays connected in a swarm with churn. It is shorter in a small swarm, so that two bots
/// disconnect each second.
const MEAN_SESSION: Duration = Duration::from_secs(50);
const MAX_CHURN_GAP: Duration = Duration::from_millis(500);

/// The phase that the report measures.
const PLAYING: &str = "playing";

struct Run<'a, B: Bots> {
    plan: &'a SwarmPlan,
    runner: BotRunner<'a, B>,
    progress: Progress,
    views: Views,
    checks: u64,
    /// The total time of play. The fields below cover only this time.
    played: Duration,
    /// The sum of the times that the bots were in their rooms.
    bot_seconds: f64,
    pass_us: Histogram<u64>,
    bytes_down: u64,
    bytes_up: u64,
}

pub(super) fn run<B: Bots>(
    plan: &SwarmPlan,
    bots: B,
    first: ConnectToken,
    started: Instant,
    on_play_boundary: &mut dyn FnMut(),
) -> Result<Report, String> {
    let runner = BotRunner::new(plan, bots, first, started)
        .map_err(|cause| format!("the system refused a thread: {cause}; raise this user's limits"))?;
    let mut run = Run {
        plan,
        runner,
        progress: Progress::new(plan),
        views: Views::default(),
        checks: 0,
        played: Duration::ZERO,
        bot_seconds: 0.0,
        pass_us: Histogram::new(3).expect("three digits are allowed"),
        bytes_down: 0,
        bytes_up: 0,
    };
    // Bots that have joined play while the others join, as real players do. A server can refuse joins because of
    // overload only if the load already exists.
    run.runner.activity = Activity::Play;
    run.poll_until("joining", Duration::MAX, |runner| {
        runner.is_settled() || plan.is_interrupted.load(Relaxed)
    });
    if !run.runner.is_settled() {
        run.leave()?;
        return Err("the swarm was interrupted before all its bots had joined".into());
    }
    run.runner.activity = Activity::Wait;
    run.poll_until("joining", SETTLE_TIME + 2 * plan.max_delay, |_| false);
    run.runner.group.tracker().reset();

    on_play_boundary();
    while plan.churns
        && run.played + CHURN_CHECK_PERIOD < plan.duration
        && run.runner.present() > 0
        && !plan.is_interrupted.load(Relaxed)
        && !run.has_failed()
    {
        run.play(CHURN_CHECK_PERIOD);
        run.check();
    }
    run.play(plan.duration.saturating_sub(run.played));
    on_play_boundary();
    run.check();

    let report = run.report();
    run.leave()?;
    Ok(report)
}

impl<'a, B: Bots> Run<'a, B> {
    /// Whether the code of a bot has failed. The run then skips to the phase in which the bots leave.
    fn has_failed(&self) -> bool {
        self.runner.group.failure().is_some() && !self.runner.is_closing
    }

    /// Polls the bots until `is_done` returns true or `timeout` has passed. Returns the elapsed time.
    fn poll_until(
        &mut self,
        phase: &'static str,
        timeout: Duration,
        mut is_done: impl FnMut(&mut BotRunner<'a, B>) -> bool,
    ) -> Duration {
        let began = self.runner.shared_io.read_clock();
        loop {
            let elapsed = self.runner.shared_io.now - began;
            if elapsed >= timeout || self.has_failed() || is_done(&mut self.runner) {
                return elapsed;
            }
            let pass = self.runner.poll();
            if phase == PLAYING {
                self.bot_seconds += self.runner.present() as f64 * pass.as_secs_f64();
                // The histogram grows to hold any value.
                let _ = self.pass_us.record(pass.as_micros() as u64);
            }
            let runner = &mut self.runner;
            self.progress.show(runner.shared_io.now, phase, || Sample {
                played: self.played
                    + if runner.activity == Activity::Play { elapsed } else { Duration::ZERO },
                present: runner.present(),
                moves_seen: runner.group.tracker().moves_seen,
                bytes_down: runner.shared_io.bytes_down,
                move_to_peer_ms: Percentiles::of(&runner.group.tracker().move_to_peer_us),
            });
        }
    }

    fn play(&mut self, duration: Duration) {
        self.runner.activity = Activity::Play;
        self.runner.shared_io.bytes_down = 0;
        self.runner.shared_io.bytes_up = 0;
        let gap = (MEAN_SESSION / self.plan.bots as u32).min(MAX_CHURN_GAP);
        let mut churns_at = self.plan.churns.then(|| self.runner.shared_io.now + gap);
        let plan = self.plan;
        let played = self.poll_until(PLAYING, duration, |runner| {
            while let Some(at) = churns_at.as_mut().filter(|at| **at <= runner.shared_io.now) {
                *at += gap;
                runner.churn();
            }
            (runner.is_settled() && runner.present() == 0) || plan.is_interrupted.load(Relaxed)
        });
        self.played += played;
        self.bytes_down += self.runner.shared_io.bytes_down;
        self.bytes_up += self.runner.shared_io.bytes_up;
    }

    /// Makes the bots stand still until every view is correct, or until [`CHECK_TIMEOUT`] has passed.
    fn check(&mut self) {
        self.runner.activity = Activity::Wait;
        self.poll_until("checking", Duration::MAX, |runner| runner.is_settled());
        self.runner.activity = Activity::Rest;
        self.poll_until("checking", 2 * self.plan.max_delay, |_| false);
        // The bots' views also agree with each other if the server has crashed or hangs.
        let rested_at = self.runner.shared_io.now;
        self.poll_until("checking", CHECK_TIMEOUT, |runner| runner.silent_since(rested_at).is_none());
        while !self.has_failed()
            && let Some(bot) = self.runner.silent_since(rested_at)
        {
            self.runner.fail(bot, "the server has stopped sending to a bot; see the server's log".into());
        }
        let mut waited = Duration::ZERO;
        let views = loop {
            waited += self.poll_until("checking", CHECK_PERIOD, |_| false);
            let is_final = waited >= CHECK_TIMEOUT || self.has_failed();
            let views = self.runner.views(is_final);
            let has_rested =
                waited >= REST_TIMEOUT || self.runner.group.are_at_rest(self.runner.shared_io.now);
            if (views.wrong == 0 && has_rested) || is_final {
                break views;
            }
        };
        self.views += views;
        self.checks += 1;
        self.runner.group.tracker().forget_departed();
    }

    /// Makes every bot leave. Returns an error if the code of a bot has failed, now or earlier.
    fn leave(&mut self) -> Result<(), String> {
        self.runner.close();
        self.poll_until("leaving", LEAVE_TIMEOUT + 2 * self.plan.max_delay, |runner| runner.is_settled());
        self.runner.group.failure().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn report(&mut self) -> Report {
        let stats = &self.runner.stats;
        let game = self.runner.group.schema().name();
        let game_stats = self.runner.group.stats();
        let tracker = self.runner.group.tracker();
        let bot_seconds = self.bot_seconds.max(f64::MIN_POSITIVE);
        let per_bot_second = |bytes| (bytes as f64 / bot_seconds).round() as u64;
        Report {
            game,
            bots: self.plan.bots,
            joined: stats.joined,
            failed_joins: stats.failed_joins,
            dropped: stats.dropped,
            views_checked: self.views.checked,
            views_wrong: self.views.wrong,
            join_ms: Percentiles::of(&stats.join_us),
            move_to_peer_ms: Percentiles::of(&tracker.move_to_peer_us),
            swarm_pass_ms: Percentiles::of(&self.pass_us),
            moves_sent: tracker.moves_sent,
            moves_seen: tracker.moves_seen,
            down_bytes_per_bot_per_second: per_bot_second(self.bytes_down),
            up_bytes_per_bot_per_second: per_bot_second(self.bytes_up),
            seconds: self.played.as_millis() as f64 / 1000.0,
            seed: self.plan.seed,
            game_stats,
            churn: self.plan.churns.then_some(ChurnStats {
                leaves: stats.leaves,
                crashes: stats.crashes,
                rejoins: stats.rejoins,
                checks: self.checks,
            }),
            server: None,
            first_error: stats.first_error.as_deref().map(printable),
        }
    }
}
