//! The results of a run, as JSON or as text.

use std::collections::BTreeMap;
use std::fmt;

use hdrhistogram::Histogram;
use indicatif::HumanCount;
use serde::Serialize;

use crate::printable;

/// The text warns if the 99th percentile of the swarm's passes is longer. This is most of a tick at 30 Hz.
const SLOW_PASS_MS: f64 = 25.0;

/// The percentiles of a latency, in milliseconds. All are zero if nothing was measured.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Percentiles {
    p50: f64,
    pub(super) p99: f64,
    max: f64,
    pub(super) samples: u64,
}

impl Percentiles {
    pub(super) fn of(microseconds: &Histogram<u64>) -> Self {
        let at = |quantile| (microseconds.value_at_quantile(quantile) as f64 / 100.0).round() / 10.0;
        Self { p50: at(0.5), p99: at(0.99), max: at(1.0), samples: microseconds.len() }
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.samples == 0 {
            return f.write_str("not measured");
        }
        write!(f, "p50 {:.1} ms, p99 {:.1} ms, max {:.1} ms", self.p50, self.p99, self.max)
    }
}

#[derive(Debug, Serialize)]
pub(super) struct ChurnStats {
    pub(super) leaves: u64,
    pub(super) crashes: u64,
    pub(super) rejoins: u64,
    pub(super) checks: u64,
}

/// The server's load during play. Only `demo` can measure it, because it runs the server in its own process.
#[derive(Debug, Serialize)]
pub struct ServerLoad {
    /// The measured tick rate.
    pub ticks_per_second: f64,
    /// The CPU time of the event loop's thread per tick, in milliseconds. It includes user time, system time and the
    /// work between ticks. It is `None` except on Linux.
    pub server_cpu_ms_per_tick: Option<f64>,
}

/// The part of a report that depends on the game.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum GameStats {
    /// The counters of a demo game.
    Demo(BTreeMap<&'static str, u64>),
    /// For any other game.
    AnyGame {
        /// The number of moves and inputs that the rooms have refused.
        moves_refused: u64,
        /// The bots' own counters. They are nested, so that no name can replace another key of the report.
        counters: BTreeMap<String, u64>,
    },
}

/// The results of a run. `docs/load-tests.md` describes the JSON keys.
#[derive(Debug, Serialize)]
pub struct Report {
    pub(super) game: &'static str,
    pub(super) bots: usize,
    pub(super) joined: usize,
    pub(super) failed_joins: usize,
    pub(super) dropped: usize,
    pub(super) views_checked: u64,
    pub(super) views_wrong: u64,
    pub(super) join_ms: Percentiles,
    pub(super) move_to_peer_ms: Percentiles,
    pub(super) swarm_pass_ms: Percentiles,
    pub(super) moves_sent: u64,
    pub(super) moves_seen: u64,
    pub(super) down_bytes_per_bot_per_second: u64,
    pub(super) up_bytes_per_bot_per_second: u64,
    pub(super) seconds: f64,
    pub(super) seed: u64,
    #[serde(flatten)]
    pub(super) game_stats: GameStats,
    #[serde(flatten)]
    pub(super) churn: Option<ChurnStats>,
    /// The server's load, if the caller has measured it.
    #[serde(flatten)]
    pub server: Option<ServerLoad>,
    #[serde(skip)]
    pub(super) first_error: Option<String>,
}

impl Report {
    /// Returns the reason why the run failed, or `None` if it succeeded.
    pub fn failure(&self) -> Option<String> {
        let Self { bots, failed_joins, dropped, views_wrong, views_checked, .. } = self;
        match &self.first_error {
            Some(error) => {
                Some(format!("of {bots} bots, {failed_joins} failed to join and {dropped} were dropped: {error}"))
            }
            None => (*views_wrong > 0).then(|| {
                format!("{views_wrong} of {views_checked} views stayed wrong; see whether the server or the bots are short of CPU")
            }),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {:.1} s, seed {}", self.game, self.seconds, self.seed)?;
        let mut row = |name: &str, value: fmt::Arguments<'_>| write!(f, "\n  {name:<17} {value}");
        row("bots", format_args!("{} of {} joined, {} dropped", self.joined, self.bots, self.dropped))?;
        row("join", format_args!("{}", self.join_ms))?;
        let sent = HumanCount(self.moves_sent);
        let seen = HumanCount(self.moves_seen);
        match self.game_stats {
            GameStats::AnyGame { moves_refused: refused @ 1.., .. } => {
                row("moves", format_args!("{sent} sent, {} refused, {seen} seen", HumanCount(refused)))?;
                if self.moves_seen == 0 {
                    row(
                        "",
                        format_args!(
                            "no bot has moved; if the game takes inputs, write a bot that sends them"
                        ),
                    )?;
                }
            }
            _ => row("moves", format_args!("{sent} sent, {seen} seen"))?,
        }
        row("move to peer", format_args!("{}", self.move_to_peer_ms))?;
        if self.swarm_pass_ms.p99 > SLOW_PASS_MS {
            row("slow swarm", format_args!("one pass over the bots took {}", self.swarm_pass_ms))?;
            row(
                "",
                format_args!("this adds to the times above, and bots miss ticks; run fewer or faster bots"),
            )?;
        }
        let [down, up] =
            [self.down_bytes_per_bot_per_second, self.up_bytes_per_bot_per_second].map(HumanCount);
        row("bytes a second", format_args!("{down} down and {up} up for each bot"))?;
        let mut counter = |name: &str, &count| {
            row(&printable(name).replace('_', " "), format_args!("{}", HumanCount(count)))
        };
        match &self.game_stats {
            GameStats::Demo(counters) => {
                counters.iter().try_for_each(|(name, count)| counter(name, count))?
            }
            GameStats::AnyGame { counters, .. } => {
                counters.iter().try_for_each(|(name, count)| counter(name, count))?
            }
        }
        if let Some(ChurnStats { leaves, crashes, rejoins, checks }) = self.churn {
            row(
                "churn",
                format_args!("{leaves} leaves, {crashes} crashes, {rejoins} rejoins, {checks} checks"),
            )?;
        }
        if let Some(ServerLoad { ticks_per_second, server_cpu_ms_per_tick }) = self.server {
            let cpu = server_cpu_ms_per_tick.map(|ms| format!(", {ms:.2} ms of CPU for each"));
            row("server", format_args!("{ticks_per_second:.1} ticks a second{}", cpu.unwrap_or_default()))?;
        }
        match (HumanCount(self.views_checked), self.views_wrong) {
            (HumanCount(0), _) => row("views", format_args!("none could be checked")),
            (checked, 0) => row("views", format_args!("all {checked} were right")),
            (checked, wrong) => row("views", format_args!("{} of {checked} were wrong", HumanCount(wrong))),
        }
    }
}
