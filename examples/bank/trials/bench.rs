//! Measures what saving adds to a tick, and the store's lag. Every player walks, and changes its save once per second.
//!
//! Rounds without a store alternate with rounds that have one, so that a change in the machine's speed affects both.

use std::time::Duration;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::Report;
use crate::harness::{
    Action, Bots, Build, Database, DatabaseKind, Metrics, Result, Script, Server, Settings,
};

const PLAYERS_PER_ROOM: u16 = 501;
const WARM_UP: Duration = Duration::from_secs(2);
const LAG: &str = "roomcast_store_lag_seconds";

#[derive(Args)]
pub struct Plan {
    /// The number of players; each room has up to 501
    #[arg(long, default_value_t = PLAYERS_PER_ROOM)]
    pub bots: u16,
    /// The store that is compared with none
    #[arg(long, value_enum, default_value = "sqlite")]
    pub store: DatabaseKind,
    /// Make each change a trade, which waits until it is durable, and not a donation, which does not
    #[arg(long)]
    pub trades: bool,
    /// The server's ticks in a second; lower it if the machine cannot run both the server and the bots
    #[arg(long, default_value_t = 30)]
    pub tick_rate: u16,
    /// The number of rounds with the store, and of rounds without it
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    pub rounds: u16,
    /// How long each round is measured
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    pub seconds: u64,
}

#[derive(Serialize)]
struct Round {
    /// The CPU time of the event loop's thread, which includes receiving and sending.
    loop_cpu_ms_per_tick: f64,
    /// The CPU time of all the server's threads, which includes SQLite but not PostgreSQL.
    process_cpu_ms_per_tick: f64,
    ticks_per_second: f64,
    changes_per_second: f64,
    #[serde(skip)]
    lag_buckets: Vec<(f64, f64)>,
    #[serde(skip)]
    trade_times: Vec<Duration>,
}

struct Sample {
    metrics: Metrics,
    loop_cpu: Duration,
    process_cpu: Duration,
}

impl Sample {
    fn of(server: &Server) -> Result<Self> {
        Ok(Self {
            metrics: server.metrics()?,
            loop_cpu: server.cpu_time("loop-")?,
            process_cpu: server.cpu_time("")?,
        })
    }
}

impl Plan {
    pub fn run(&self, build: Build, seed: u64) -> Result<Report> {
        let mut without = Vec::new();
        let mut with = Vec::new();
        for _ in 0..self.rounds {
            let database = Database::start(self.store)?;
            for (store, rounds) in [("none", &mut without), (&database.url(), &mut with)] {
                let round = self.measure(build, store, seed)?;
                eprintln!("{}: {}", store.split(':').next().unwrap_or(store), json!(round));
                rounds.push(round);
            }
        }
        let [cpu_without, cpu_with] =
            [&without, &with].map(|rounds| median(rounds, |it| it.loop_cpu_ms_per_tick));
        let mut trade_times: Vec<_> = with.iter().flat_map(|round| round.trade_times.clone()).collect();
        trade_times.sort();
        let trade_ms = |share: f64| {
            Some(trade_times[(trade_times.len().checked_sub(1)? as f64 * share) as usize].as_millis())
        };

        let mut report = Report::default();
        report.add(json!({
            "bots": self.bots,
            "changes_per_second": median(&with, |round| round.changes_per_second),
            "ticks_per_second": median(&with, |round| round.ticks_per_second),
            "cpu_ms_per_tick_without_store": cpu_without,
            "cpu_ms_per_tick_with_store": cpu_with,
            "cpu_added_percent": rounded(100.0 * (cpu_with / cpu_without - 1.0)),
            "process_cpu_ms_per_tick_without_store": median(&without, |round| round.process_cpu_ms_per_tick),
            "process_cpu_ms_per_tick_with_store": median(&with, |round| round.process_cpu_ms_per_tick),
            "lag_at_most_ms": quantiles(|share| lag_bound_ms(&with, share)),
            "trade_ms": self.trades.then(|| quantiles(trade_ms)),
        }));
        Ok(report)
    }

    fn measure(&self, build: Build, store: &str, seed: u64) -> Result<Round> {
        let actions: &[_] = if self.trades { &[(Action::Trade, 1.0)] } else { &[(Action::Donate, 1.0)] };
        let settings = Settings::new(store).with("MAX_PLAYERS", self.bots).with("TICK_RATE", self.tick_rate);
        let server = Server::start(build, &settings)?;
        let mut bots = Bots::new(self.bots, self.bots.div_ceil(PLAYERS_PER_ROOM), seed)?.blind();
        bots.log_in([&server])?;
        bots.play(Script { period: Duration::from_secs(1), actions }, WARM_UP)?;

        bots.counts = Default::default();
        let start = Sample::of(&server)?;
        bots.run(Duration::from_secs(self.seconds))?;
        let end = Sample::of(&server)?;
        if bots.counts.disconnects > 0 {
            return Err(format!("a bot was disconnected: {}", bots.counts.last_error).into());
        }
        let ticks = end.metrics.get("roomcast_ticks_total")? - start.metrics.get("roomcast_ticks_total")?;
        let ms_per_tick = |cpu: Duration| rounded(cpu.as_secs_f64() * 1000.0 / ticks);
        let buckets = end.metrics.buckets(LAG).into_iter().zip(start.metrics.buckets(LAG));
        Ok(Round {
            loop_cpu_ms_per_tick: ms_per_tick(end.loop_cpu - start.loop_cpu),
            process_cpu_ms_per_tick: ms_per_tick(end.process_cpu.saturating_sub(start.process_cpu)),
            ticks_per_second: rounded(ticks / self.seconds as f64),
            changes_per_second: rounded(
                (bots.counts.trades + bots.counts.donations) as f64 / self.seconds as f64,
            ),
            lag_buckets: buckets.map(|((bound, now), (_, then))| (bound, now - then)).collect(),
            trade_times: bots.counts.trade_times,
        })
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn median(rounds: &[Round], figure: fn(&Round) -> f64) -> f64 {
    let mut figures: Vec<_> = rounds.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn quantiles<T: Serialize>(at: impl Fn(f64) -> T) -> Value {
    json!({ "median": at(0.5), "p99": at(0.99), "max": at(1.0) })
}

/// Returns the lowest bound of the server's histogram within which this share of all commits was durable.
fn lag_bound_ms(rounds: &[Round], share: f64) -> Option<f64> {
    let within = |bucket: usize| rounds.iter().map(|round| round.lag_buckets[bucket].1).sum::<f64>();
    let buckets = &rounds.first()?.lag_buckets;
    let commits = within(buckets.len().checked_sub(1)?);
    let bucket = (0..buckets.len()).find(|&bucket| commits > 0.0 && within(bucket) >= share * commits)?;
    Some(buckets[bucket].0 * 1000.0)
}
