//! The flags that `swarm` and `demo` share, and the run that they describe.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use roomcast_swarm::{Bots, Report, SwarmPlan, room_name};
use roomcast_wire::limits::{MAX_PLAYERS, MAX_SWARM_DELAY_MS, MAX_SWARM_SECONDS};

use super::JoinEndpoint;
use crate::cli::{Exit, exit};
use crate::ops::signals;
use crate::{Conditions, ConnectToken, RoomName};

#[derive(Debug, Args)]
pub(in crate::cli) struct BotArgs {
    /// How many bots
    #[arg(long = "bots", value_name = "N", default_value_t = 501)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_PLAYERS as i64))]
    pub(in crate::cli) count: u32,
    /// How long the bots play, counted from when all have joined
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_SWARM_SECONDS))]
    seconds: u64,
    /// The room to join
    #[arg(long, value_name = "NAME", default_value = "lobby")]
    room: String,
    /// Spread the bots over this many rooms, named NAME-1 and so on
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_PLAYERS as i64))]
    pub(in crate::cli) rooms: u32,
    /// The random seed for the bots' actions and for packet loss
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The share of datagrams to lose in each direction, from 0 to 1
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = share, allow_negative_numbers = true)]
    loss: f32,
    /// Delay each direction by this much
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_SWARM_DELAY_MS))]
    latency_ms: u64,
    /// Vary that delay by up to this much either way
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_SWARM_DELAY_MS))]
    jitter_ms: u64,
    /// Make bots leave, crash and rejoin during the whole run, with a check every 20 s [default: off]
    #[arg(long)]
    churn: bool,
    /// Print the report as one JSON object [default: off]
    #[arg(long)]
    json: bool,
}

/// A swarm whose first bot has a token. The answer names the server's game, so the bots can now be chosen.
pub(in crate::cli) struct Launch {
    pub(in crate::cli) plan: SwarmPlan,
    pub(in crate::cli) game: String,
    token: ConnectToken,
    started: Instant,
}

impl Launch {
    /// Runs the bots. Calls `on_play_boundary` when play starts and when it stops.
    pub(in crate::cli) fn run(
        self,
        bots: impl Bots,
        on_play_boundary: &mut dyn FnMut(),
    ) -> Result<Report, Exit> {
        self.plan.run(bots, self.token, self.started, on_play_boundary).map_err(Exit::failure)
    }
}

impl BotArgs {
    /// Validates the combination of flags, and raises the limit on file descriptors for the bots' sockets.
    pub(in crate::cli) fn prepare(&self) -> Result<(), Exit> {
        let rooms = self.rooms as usize;
        let longest = room_name(&self.room, rooms, rooms - 1);
        longest.parse::<RoomName>().map_err(|error| Exit::usage(format!("--room: {error}")))?;
        SwarmPlan::raise_file_limit(self.count as usize, self.churn).map_err(Exit::failure)
    }

    /// Requests the first bot's token. A signal ends the process until that has arrived, and then interrupts the swarm.
    pub(in crate::cli) fn launch(&self, endpoint: JoinEndpoint) -> Result<Launch, Exit> {
        let has_token = Arc::new(AtomicBool::new(false));
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let (can_interrupt, interrupt) = (Arc::clone(&has_token), Arc::clone(&is_interrupted));
        signals::on_first(move || {
            if !can_interrupt.load(Relaxed) {
                std::process::exit(1);
            }
            interrupt.store(true, Relaxed);
        });
        let started = Instant::now();
        let (token, game) =
            endpoint.join(&room_name(&self.room, self.rooms as usize, 0)).map_err(Exit::failure)?;
        has_token.store(true, Relaxed);
        Ok(Launch { plan: self.plan(endpoint, is_interrupted), game, token, started })
    }

    fn plan(&self, endpoint: JoinEndpoint, is_interrupted: Arc<AtomicBool>) -> SwarmPlan {
        let [latency, jitter] = [self.latency_ms, self.jitter_ms].map(Duration::from_millis);
        SwarmPlan {
            tokens: Arc::new(endpoint),
            bots: self.count as usize,
            duration: Duration::from_secs(self.seconds),
            room: self.room.clone(),
            rooms: self.rooms as usize,
            seed: self.seed,
            conditions: Conditions::default().loss(self.loss).latency(latency).jitter(jitter),
            max_delay: latency + jitter,
            churns: self.churn,
            is_interrupted,
        }
    }

    /// Prints the report, and returns an error if the run failed.
    pub(in crate::cli) fn print_report(&self, report: &Report) -> Result<(), Exit> {
        if self.json {
            exit::print(serde_json::to_string(report).map_err(Exit::failure)?)?;
        } else {
            exit::print(report)?;
        }
        report.failure().map_or(Ok(()), |sentence| Err(Exit::failure(sentence)))
    }
}

fn share(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a share from 0 to 1, such as 0.1")
}
