//! Kills a server on SQLite at random moments, and audits the store after each kill.

use std::time::Duration;

use clap::Args;
use roomcast::Rng;
use serde_json::json;

use super::{Report, audited};
use crate::harness::{Bots, Build, Database, DatabaseKind, Ledger, Result, Script, Server};

const ROOMS: u16 = 3;
const PLAY_SECONDS: std::ops::Range<f32> = 0.3..2.0;

#[derive(Args)]
pub struct Plan {
    /// The number of kills
    #[arg(long, default_value_t = Self::default().kills)]
    pub kills: u16,
    /// The number of bots
    #[arg(long, default_value_t = Self::default().bots)]
    pub bots: u16,
}

impl Default for Plan {
    fn default() -> Self {
        Self { kills: 12, bots: 48 }
    }
}

impl Plan {
    pub fn run(&self, build: Build, seed: u64) -> Result<Report> {
        self.run_on(&Database::start(DatabaseKind::Sqlite)?.url(), build, seed)
    }

    pub fn run_on(&self, store: &str, build: Build, seed: u64) -> Result<Report> {
        let mut rng = Rng::new(seed);
        let mut bots = Bots::new(self.bots, ROOMS, rng.bits())?;
        let mut ledger = Ledger::default();
        let mut server = Server::start(build, &audited(store))?;
        ledger.audit(&mut bots, &[&server])?;
        for _ in 0..self.kills {
            bots.play(Script::BUSY, Duration::from_secs_f32(rng.within(PLAY_SECONDS)))?;
            server.kill();
            bots.log_out()?;
            server = Server::start(build, &audited(store))?;
            ledger.audit(&mut bots, &[&server])?;
        }
        let mut report = Report::of(&bots, &ledger);
        report.add(json!({ "kills": self.kills }));
        Ok(report)
    }
}
