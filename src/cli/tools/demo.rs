//! The `demo` command.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::mpsc;
use std::time::Duration;

use clap::{ArgMatches, Args};
use roomcast_swarm::ServerLoad;
use roomcast_tools::games::mine;
use roomcast_wire::limits::MAX_PLAYERS;

use super::swarm::DemoBots;
use crate::cli::swarm::{BotArgs, JoinEndpoint};
use crate::cli::{Cli, CliCommand, Exit};
use crate::ops::{Options, Service, is_loopback};
use crate::{Config, Server};

/// Run a server and bots over real UDP sockets, with live statistics and no set-up
#[derive(Debug, Args)]
pub(super) struct Demo {
    /// The game to run
    #[arg(long, value_name = "NAME")]
    game: Option<String>,
    /// The loopback address of the live map and the other routes; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    http: SocketAddr,
    #[command(flatten)]
    bots: BotArgs,
    #[command(flatten)]
    demo_bots: DemoBots,
}

impl CliCommand for Demo {
    fn run(self, cli: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        let game = cli.find(self.game.as_deref())?;
        let http = self.http;
        if !is_loopback(http.ip()) {
            let sentence = format!("a demo has no secret to guard {http}; use 127.0.0.1, or `serve`");
            return Err(Exit::usage(sentence));
        }
        self.bots.prepare()?;
        let size = mine::Size::for_players((self.bots.count / self.bots.rooms) as usize);
        let app = if game.name() == mine::SCHEMA.name() { mine::app_of(size) } else { game.app() };
        let service = Service::start(app, Options { config: self.config(), http, ..Options::default() })?;
        let url = format!("http://{}/", service.http_addr());
        // The demo continues even if standard error is closed.
        let _ = writeln!(io::stderr(), "the live map is at {url}");

        let (sender, samples) = mpsc::channel();
        let mut take_sample = || {
            let sender = sender.clone();
            service.loops()[0]
                .handle
                .submit(move |server| sender.send(LoadSample::of(server)).unwrap_or_default());
        };
        let launch = self.bots.launch(JoinEndpoint::new(&url, None).map_err(Exit::failure)?)?;
        let mut report = self.demo_bots.play(cli, launch, &mut take_sample)?;
        drop(service);
        report.server =
            samples.try_recv().ok().zip(samples.try_recv().ok()).map(|(from, to)| to.since(&from));
        self.bots.print_report(&report)
    }
}

impl Demo {
    /// Returns a configuration with enough session slots for the bots, for crashed bots that have not timed out, and
    /// for other clients.
    fn config(&self) -> Config {
        let defaults = Config::default();
        let slots = (self.bots.count as usize * 5 / 4).clamp(defaults.max_players, MAX_PLAYERS);
        let rooms = defaults.max_rooms.max(self.bots.rooms as usize);
        defaults.listen((Ipv4Addr::LOCALHOST, 0).into()).max_players(slots).max_rooms(rooms)
    }
}

/// A sample of the server's clock, tick count and CPU time.
struct LoadSample {
    at: Duration,
    ticks: u64,
    cpu: Option<Duration>,
}

impl LoadSample {
    /// Takes a sample. It must run on the loop's thread, because it reads that thread's CPU time.
    fn of(server: &Server) -> Self {
        let schedstat = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
        let cpu = schedstat.split(' ').next().and_then(|field| field.parse().ok()).map(Duration::from_nanos);
        Self {
            at: server.elapsed(),
            ticks: server.core().counters().ticks,
            cpu: cpu.filter(|cpu| !cpu.is_zero()),
        }
    }

    fn since(&self, earlier: &Self) -> ServerLoad {
        let ticks = (self.ticks - earlier.ticks) as f64;
        let seconds = (self.at - earlier.at).as_secs_f64();
        let cpu =
            self.cpu.zip(earlier.cpu).filter(|_| ticks > 0.0).map(|(now, then)| now.saturating_sub(then));
        ServerLoad {
            ticks_per_second: (ticks / seconds.max(1e-3) * 10.0).round() / 10.0,
            server_cpu_ms_per_tick: cpu.map(|cpu| (cpu.as_micros() as f64 / ticks).round() / 1000.0),
        }
    }
}
