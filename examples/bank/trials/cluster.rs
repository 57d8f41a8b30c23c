//! Runs two servers on PostgreSQL and Valkey through one fault after another, and audits the store after each.

use std::time::Duration;

use clap::{Args, ValueEnum};
use roomcast::Rng;
use serde_json::json;

use super::{Report, audited};
use crate::harness::{
    Bots, Build, Ledger, LinkState, Postgres, Proxy, Result, Script, Server, Settings, Valkey,
};

const ROOMS: u16 = 4;
const PLAY_SECONDS: std::ops::Range<f32> = 0.5..2.0;

/// How long a fault lasts. A lease lasts 5 s, so the other server takes over the rooms and plays on in them.
const FAULT_SECONDS: std::ops::Range<f32> = 7.5..9.0;

/// The time in which a server that has come back finds out what it has lost.
const RECOVERY: Duration = Duration::from_secs(2);

const LEASE_EXPIRY: Duration = Duration::from_millis(5500);

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Fault {
    /// SIGKILL a server
    Kill,
    /// SIGTERM a server
    Drain,
    /// SIGSTOP a server
    Pause,
    /// SIGSTOP the database
    PauseDatabase,
    /// Stall a server's link to the database
    StallDatabase,
    /// Close a server's connections to the database
    DropDatabase,
    /// Stall a server's link to the directory
    StallDirectory,
    /// Stall both links of a server
    StallBoth,
    /// Close the connections on both links of a server
    DropBoth,
}

#[derive(Args)]
pub struct Plan {
    /// The faults of one round
    #[arg(long, value_delimiter = ',', value_enum, default_values_t = Fault::value_variants().to_vec())]
    pub faults: Vec<Fault>,
    /// The number of rounds
    #[arg(long, default_value_t = 2)]
    pub rounds: u16,
    /// The number of bots
    #[arg(long, default_value_t = 48)]
    pub bots: u16,
}

/// A server, with its links to the two services.
struct Node {
    server: Server,
    build: Build,
    settings: Settings,
    to_database: Proxy,
    to_directory: Proxy,
    /// The fenced commits of this node's earlier processes.
    fenced_before: u64,
}

impl Node {
    fn start(build: Build, database: &Postgres, valkey: &Valkey) -> Result<Self> {
        let to_database = Proxy::to(database.address)?;
        let to_directory = Proxy::to(valkey.address)?;
        let settings = audited(&Postgres::url_at(to_database.address)).directory(to_directory.address);
        let server = Server::start(build, &settings)?;
        Ok(Self { server, build, settings, to_database, to_directory, fenced_before: 0 })
    }

    fn set_links(&self, to_database: LinkState, to_directory: LinkState) {
        self.to_database.set(to_database);
        self.to_directory.set(to_directory);
    }

    fn fenced_commits(&self) -> Result<u64> {
        let fenced = self.server.metrics()?.get("roomcast_store_failures_total{reason=\"fenced\"}")?;
        Ok(self.fenced_before + fenced as u64)
    }

    /// Starts a fault.
    fn suffer(&mut self, fault: Fault, database: &Postgres) -> Result<()> {
        if matches!(fault, Fault::Kill | Fault::Drain) {
            self.fenced_before = self.fenced_commits()?;
        }
        match fault {
            Fault::Kill => self.server.kill(),
            Fault::Drain => self.server.signal("TERM")?,
            Fault::Pause => self.server.signal("STOP")?,
            Fault::PauseDatabase => database.pause(),
            Fault::StallDatabase => self.set_links(LinkState::Stalled, LinkState::Up),
            Fault::DropDatabase => self.set_links(LinkState::Down, LinkState::Up),
            Fault::StallDirectory => self.set_links(LinkState::Up, LinkState::Stalled),
            Fault::StallBoth => self.set_links(LinkState::Stalled, LinkState::Stalled),
            Fault::DropBoth => self.set_links(LinkState::Down, LinkState::Down),
        }
        Ok(())
    }

    fn recover(&mut self, fault: Fault, database: &Postgres, bots: &mut Bots) -> Result<()> {
        match fault {
            Fault::Kill | Fault::Drain => {
                bots.run_until("a server to exit", |_| Ok(self.server.exit_status()?.is_some()))?;
                self.server = Server::start(self.build, &self.settings)?;
            }
            Fault::Pause => self.server.signal("CONT")?,
            Fault::PauseDatabase => database.resume(),
            _ => self.set_links(LinkState::Up, LinkState::Up),
        }
        Ok(())
    }
}

fn servers(nodes: &[Node; 2]) -> [&Server; 2] {
    nodes.each_ref().map(|node| &node.server)
}

impl Plan {
    pub fn run(&self, build: Build, seed: u64) -> Result<Report> {
        let mut rng = Rng::new(seed);
        let mut bots = Bots::new(self.bots, ROOMS, rng.bits())?;
        let database = Postgres::start();
        let valkey = Valkey::start()?;
        let mut nodes = [Node::start(build, &database, &valkey)?, Node::start(build, &database, &valkey)?];
        let mut ledger = Ledger::default();
        ledger.audit(&mut bots, &servers(&nodes))?;

        let mut fenced = 0;
        for (round, &fault) in (0..self.rounds).flat_map(|round| std::iter::repeat(round).zip(&self.faults)) {
            bots.play(Script::BUSY, Duration::from_secs_f32(rng.within(PLAY_SECONDS)))?;
            let [first, second] = servers(&nodes).map(|server| server.metrics()?.get("roomcast_players"));
            let busier = &mut nodes[usize::from(second? > first?)];
            busier.suffer(fault, &database)?;
            let trades_before = bots.counts.trades;
            bots.run(Duration::from_secs_f32(rng.within(FAULT_SECONDS)))?;
            let trades = bots.counts.trades - trades_before;
            // In every other round the bots stand still from here on. Their next changes would overwrite a stale write.
            if round % 2 == 0 {
                bots.script = None;
            }
            busier.recover(fault, &database, &mut bots)?;
            bots.use_servers(servers(&nodes));
            bots.run(RECOVERY)?;

            // The rooms' leases expire, so that the rooms open on both servers again.
            bots.log_out()?;
            bots.run(LEASE_EXPIRY)?;
            ledger.audit(&mut bots, &servers(&nodes))?;
            fenced = nodes.iter().map(Node::fenced_commits).sum::<Result<u64>>()?;
            let gold = ledger.0[ledger.0.len() - 1];
            let lost = bots.counts.confirmed_trades_lost;
            eprintln!(
                "{fault:?}: {trades} trades meanwhile; now {gold} gold, {lost} trades lost, {fenced} commits fenced"
            );
        }

        let count =
            |kind| self.faults.iter().filter(|&&fault| fault == kind).count() * usize::from(self.rounds);
        let mut report = Report::of(&bots, &ledger);
        report.add(
            json!({ "faults": ledger.0.len() - 1, "kills": count(Fault::Kill), "commits_fenced": fenced }),
        );
        let has_stale_owners = count(Fault::StallBoth) + count(Fault::DropBoth) > 0;
        report.check(
            fenced > 0 || !has_stale_owners,
            "a server was cut off, and none of its commits was fenced",
        );
        Ok(report)
    }
}
