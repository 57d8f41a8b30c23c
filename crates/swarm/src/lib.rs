//! The load generator of roomcast: a swarm of bots that play against a server.
//!
//! Each bot is a real client with its own socket, and all the bots run on the calling thread. A [`SwarmPlan`] runs any
//! [`Bots`]. The demo games have their own, which know the rules. [`AnyGameBots`] play every other game.
//!
//! This crate is internal. Games use `roomcast::cli`, which re-exports [`Bot`] and [`BotContext`].

mod any_game;
mod bot_runner;
mod bots;
mod connection;
mod move_tracker;
mod polling;
mod progress;
mod report;
mod run;
mod token_fetcher;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use any_game::{AnyGameBots, Bot, BotContext, BotDriver, BotFactory, BotScope, BotSetup, Sighting};
pub use bots::{Activity, BotClient, Bots, CHECK_PERIOD, CHECK_TIMEOUT, Ending, Views};
pub use move_tracker::MoveTracker;
pub use report::{GameStats, Report, ServerLoad};
use roomcast_core::{Conditions, ConnectToken};
pub use token_fetcher::{CONNECTIONS, TokenSource};

/// The number of open files that are needed besides the bots' sockets: both ends of each HTTP connection in a demo,
/// and the process's own files.
const SPARE_FILES: usize = 2 * CONNECTIONS + 32;

/// The settings of a swarm.
pub struct SwarmPlan {
    /// Where the bots get their connect tokens.
    pub tokens: Arc<dyn TokenSource>,
    /// The number of bots.
    pub bots: usize,
    /// How long the bots play, counted from when all of them have joined.
    pub duration: Duration,
    /// The name of the room, or the prefix of the names if there are several rooms.
    pub room: String,
    /// The number of rooms that the bots are spread over.
    pub rooms: usize,
    /// The seed for the churn and for the simulated network faults.
    pub seed: u64,
    /// The simulated network conditions, which apply to each direction of each bot's link.
    pub conditions: Conditions,
    /// The longest delay that `conditions` can add to a datagram.
    pub max_delay: Duration,
    /// Whether bots leave, crash and rejoin during the run.
    pub churns: bool,
    /// Set this to end the play early. The run is still checked and reported, unless bots were still joining.
    pub is_interrupted: Arc<AtomicBool>,
}

impl SwarmPlan {
    /// Returns the name of the room that a bot joins.
    pub fn room_name(&self, bot: usize) -> String {
        room_name(&self.room, self.rooms, bot)
    }

    /// Raises the soft limit on open files to the hard limit. Returns an error if that is too low for the bots.
    pub fn raise_file_limit(bots: usize, churns: bool) -> Result<(), String> {
        let needed = (bots + if churns { bots / 4 + 16 } else { 0 } + SPARE_FILES) as u64;
        match rlimit::increase_nofile_limit(u64::MAX) {
            Ok(limit) if limit < needed => Err(format!(
                "{bots} bots need {needed} open files and the limit is {limit}; \
                 raise it with `ulimit -n {needed}`, or lower --bots"
            )),
            // If the limit cannot be read, the error is reported when a socket fails to open.
            _ => Ok(()),
        }
    }

    /// Runs the swarm to its end. `first` is the token of bot 0, which was requested at `started`. Calls `on_play_boundary`
    /// when play starts and when it stops. An error says why the play could not start, or how the code of a bot has failed.
    pub fn run(
        &self,
        bots: impl Bots,
        first: ConnectToken,
        started: Instant,
        on_play_boundary: &mut dyn FnMut(),
    ) -> Result<Report, String> {
        run::run(self, bots, first, started, on_play_boundary)
    }
}

/// Returns the name of a bot's room. It is `base` if there is one room, and otherwise `base-1`, `base-2` and so on.
pub fn room_name(base: &str, rooms: usize, bot: usize) -> String {
    if rooms <= 1 { base.into() } else { format!("{base}-{}", bot % rooms + 1) }
}

/// Replaces the control characters in text from the network, so that the text is safe to print on a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
