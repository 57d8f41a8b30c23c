//! The `replay` command.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::{Cli, CliCommand, Exit, RegisteredGame, codeless, exit, files};
use crate::ops::map::PlaybackServer;
use crate::ops::record::ReplayReport;
use crate::ops::{is_loopback, record};

/// Replay a recording
#[derive(Debug, Args)]
pub struct ReplayArgs {
    /// A .rcrec file that `serve --record` wrote
    file: PathBuf,
    /// The XML schema, for a recording of `serve --schema` [default: none]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The XML schema that the game had then, for a recording of format 1 whose schema has grown since [default: none]
    #[arg(long, value_name = "FILE")]
    recorded_with: Option<PathBuf>,
    /// Exit 1 if a tick's state differs from the recorded one, and 2 if the file is damaged [default: off]
    #[arg(long)]
    verify: bool,
    /// Show the match on the map at this address, until interrupted [default: none]
    #[arg(long, value_name = "ADDR")]
    http: Option<SocketAddr>,
    /// The bearer secret for the map; required unless the address is loopback [default: none]
    #[arg(long, value_name = "FILE", requires = "http")]
    secret_file: Option<PathBuf>,
    /// Print the result as one JSON object [default: off]
    #[arg(long)]
    json: bool,
}

impl CliCommand for ReplayArgs {
    fn run(self, cli: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        let secret = self.secret_file.as_deref().map(files::secret).transpose()?;
        if let Some(http) = self.http.filter(|http| !is_loopback(http.ip()) && secret.is_none()) {
            return Err(Exit::usage(format!("other machines can reach HTTP on {http}; add --secret-file")));
        }
        let bad_file = |error| Exit::usage(format!("{}: {error}", self.file.display()));
        let apps = match &self.schema {
            Some(file) => vec![codeless::app(file)?],
            None => cli.games.iter().map(RegisteredGame::app).collect(),
        };
        let earlier: Vec<_> = match &self.recorded_with {
            Some(file) => vec![files::schema(file)?.schema()],
            None => (cli.earlier_schemas)(),
        };
        let open = || record::Replay::open_with(&self.file, &apps, &earlier);
        let mut verification = Ok(());
        if self.verify || self.json || self.http.is_none() {
            let report = open().map_err(bad_file)?.run_to(u64::MAX).clone();
            verification = self.print_and_verify(&report);
        }
        let Some(http) = self.http else { return verification };
        // The map is served even if verification failed, because it helps to find the cause. The failure is returned
        // afterwards.
        let length = open().map_err(bad_file)?.measure();
        let playback = PlaybackServer::bind(http, secret)?;
        exit::print(format_args!("listening http={}", playback.address))?;
        playback.serve(length, open).map_err(bad_file)?;
        verification
    }
}

impl ReplayArgs {
    fn print_and_verify(&self, report: &ReplayReport) -> Result<(), Exit> {
        let is_verified = report.first_differing_tick.is_none() && !report.is_damaged();
        if self.json {
            let mut object = serde_json::json!(report);
            object["verified"] = is_verified.into();
            exit::print(object)?;
        } else {
            exit::print(describe(report, is_verified))?;
        }
        match report.first_differing_tick {
            Some(tick) if self.verify => Err(Exit::failure(format!(
                "the replay first differs at tick {tick}; run the build that recorded it, and see that the \
                 game uses no clock, randomness or hash order but the room's"
            ))),
            None if self.verify && report.is_damaged() => Err(Exit::usage(format!(
                "{} is damaged after tick {}; look for another copy",
                self.file.display(),
                report.ticks
            ))),
            _ => Ok(()),
        }
    }
}

fn describe(report: &ReplayReport, is_verified: bool) -> String {
    let ReplayReport { game, room, ticks, inputs, most_players, .. } = report;
    let seconds = *ticks as f64 / f64::from(report.ticks_per_second);
    let lines = [
        Some(format!(
            "{game}, room {room:?}: {ticks} ticks ({seconds:.1} s), {inputs} inputs, up to {most_players} players"
        )),
        report
            .is_cut()
            .then(|| "the file stops before the room closed; replayed to its last whole block".into()),
        report.is_damaged().then(|| "the file is damaged; replayed to its last good block".into()),
        report.recorded_panic.as_ref().map(|message| format!("the recorded game panicked: {message:?}")),
        report.replayed_panic.as_ref().map(|message| format!("the replayed game panicked: {message:?}")),
        report.first_differing_tick.map(|tick| format!("first differs at tick {tick}")),
        is_verified.then(|| "verified: every tick matches".into()),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
