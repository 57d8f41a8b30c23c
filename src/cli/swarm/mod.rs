//! The `swarm` command, which every game's binary has.

mod flags;
mod join_endpoint;

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args};
use roomcast_swarm::{AnyGameBots, BotFactory, Report};

pub(super) use self::flags::{BotArgs, Launch};
pub(super) use self::join_endpoint::JoinEndpoint;
use super::{Cli, CliCommand, Exit, files};
use crate::Schema;

/// Run bots against a server, and verify the state that they receive
#[derive(Debug, Args)]
pub(super) struct Swarm {
    /// The server's HTTP or HTTPS address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7780")]
    server: String,
    /// The server's bearer secret [default: none; the bots sign in as guests if the server demands a session]
    #[arg(long, env = "ROOMCAST_SECRET_FILE", value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// The schema of a game that this program does not have; its bots join and wander [default: none]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    bots: BotArgs,
}

impl CliCommand for Swarm {
    fn run(self, cli: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        self.run_with(|launch| play_registered_game(cli, launch))
    }
}

impl Swarm {
    /// Runs the command. Unless the flags name a schema, `play` chooses the bots and runs them.
    pub(super) fn run_with(self, play: impl FnOnce(Launch) -> Result<Report, Exit>) -> Result<(), Exit> {
        let schema =
            self.schema.as_deref().map(files::schema).transpose()?.map(|definition| definition.schema());
        let secret = self.secret_file.as_deref().map(secret).transpose()?;
        let endpoint = JoinEndpoint::new(&self.server, secret).map_err(Exit::usage)?;
        self.bots.prepare()?;
        let launch = self.bots.launch(endpoint)?;
        let report = match schema {
            None => play(launch)?,
            Some(schema) if schema.name() == launch.game => play_any_game(launch, schema, None)?,
            Some(schema) => {
                let (served, given) = (&launch.game, schema.name());
                return Err(Exit::usage(format!(
                    "the server runs {served:?}, and --schema describes {given:?}; give it the server's schema"
                )));
            }
        };
        self.bots.print_report(&report)
    }
}

/// Plays the server's game with the bot that the command line has for it.
pub(super) fn play_registered_game(cli: &Cli, launch: Launch) -> Result<Report, Exit> {
    let game = cli.games.iter().find(|game| game.name() == launch.game).ok_or_else(|| {
        let (served, known) = (&launch.game, cli.names());
        Exit::failure(format!(
            "the server runs {served:?}, and this program has {known}; give --schema that game's file"
        ))
    })?;
    play_any_game(launch, game.schema(), cli.bots.get(game.name()).cloned())
}

fn play_any_game(launch: Launch, schema: Schema, bot: Option<BotFactory>) -> Result<Report, Exit> {
    let bots = AnyGameBots::new(schema, bot.unwrap_or_default(), launch.plan.bots, launch.plan.seed);
    launch.run(bots, &mut || {})
}

/// Reads a secret file, and checks that it contains a valid secret.
fn secret(path: &Path) -> Result<String, Exit> {
    let text = files::text("secret", path)?.trim().to_owned();
    text.parse::<crate::ops::Secret>().map_err(|cause| files::unusable("secret", path, cause))?;
    Ok(text)
}
