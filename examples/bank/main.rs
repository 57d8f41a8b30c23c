//! A game whose players keep gold, and trials that try to make it lose or duplicate some.
//!
//! To write a game that saves, read `bank.xml` and `game.rs`. The other files run that game in real server processes, and
//! play it with bots. `docs/games.md` describes the trials.
//!
//! ```sh
//! cargo run --example bank -- serve               # the game's server, with bank.sqlite in the working folder
//! cargo run --release --example bank -- --json    # kills that server 12 times while bots play
//! ```

mod game;
mod harness;
mod protocol;
#[cfg(test)]
mod tests;
mod trials;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::harness::{Build, Result};
use self::trials::{Report, bench, cluster, crashes, handover};

/// Tries to make a game lose or duplicate gold. `serve` runs the game's server instead.
#[derive(Parser)]
struct Args {
    /// Print the report as JSON
    #[arg(long, global = true)]
    json: bool,
    /// The seed of the bots' actions and of the times of the faults
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
    #[command(subcommand)]
    trial: Option<Trial>,
}

#[derive(Subcommand)]
enum Trial {
    /// Kill a server on SQLite many times; this is the default
    Crashes(crashes::Plan),
    /// Kill, pause, drain and cut off two servers on PostgreSQL and Valkey
    Cluster(cluster::Plan),
    /// Drain a server, so that its room moves to another
    Handover(handover::Plan),
    /// Measure what saving adds to a tick, and the store's lag
    Bench(bench::Plan),
}

fn run(trial: Option<Trial>, seed: u64) -> Result<Report> {
    let build = Build(&["serve"]);
    match trial.unwrap_or(Trial::Crashes(crashes::Plan::default())) {
        Trial::Crashes(plan) => plan.run(build, seed),
        Trial::Cluster(plan) => plan.run(build, seed),
        Trial::Handover(plan) => plan.run([build; 2], seed),
        Trial::Bench(plan) => plan.run(build, seed),
    }
}

fn main() -> ExitCode {
    // Any command that is not a trial belongs to the game's own command line.
    if std::env::args().nth(1).is_some_and(|word| !word.starts_with('-') && !Trial::has_subcommand(&word)) {
        harness::exit_with_trial();
        return roomcast::cli::main(game::app());
    }
    let Args { json, seed, trial } = Args::parse();
    let failures = match run(trial, seed) {
        Ok(report) => {
            report.print(json);
            report.failures
        }
        Err(error) => vec![error.to_string()],
    };
    for failure in &failures {
        eprintln!("error: {failure}");
    }
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
