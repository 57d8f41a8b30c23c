//! The `serve` command.

use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::settings::Settings;
use super::{Cli, CliCommand, Exit, config_file, exit, logs};
use crate::Conditions;
use crate::ops::{Options, Service};

/// Run the server
#[derive(Debug, Args)]
pub(super) struct Serve {
    /// A TOML file of these flags in snake case; a flag overrides an environment variable, which overrides the file
    /// [default: none]
    #[arg(long, env = "ROOMCAST_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl CliCommand for Serve {
    fn run(self, cli: &Cli, matches: &ArgMatches) -> Result<(), Exit> {
        let settings = match &self.config {
            Some(file) => config_file::merge(self.settings, matches, file)?,
            None => self.settings,
        };
        let game = cli.choose(&settings)?;
        let options = Options {
            agones_port: settings.agones_port()?,
            metrics: cli.metrics.clone(),
            ..settings.options(&game)?
        };
        let _logs = logs::start(settings.log_level, settings.log_format);
        if options.conditions != Conditions::default() {
            tracing::warn!(
                loss = settings.loss,
                latency_ms = settings.latency_ms,
                jitter_ms = settings.jitter_ms,
                "the link conditioner is on, so every client's datagrams are lost or delayed on purpose; never use it in production"
            );
        }
        let service = Service::start(game.app(), options)?;
        let udp = service.loops().iter().map(|each| each.handle.local_addr().to_string());
        let udp = udp.collect::<Vec<_>>().join(",");
        exit::print(format_args!("listening udp={udp} http={}", service.http_addr()))?;
        Ok(service.wait()?)
    }
}
