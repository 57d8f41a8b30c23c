//! The command line for your own game. It has the commands `serve` (with all of its flags and routes), `keygen`,
//! `token`, `check`, `generate`, `replay` and `swarm`, and with the feature `store` also `saves`. `docs/commands.md` describes them.
//!
//! ```no_run
//! # use roomcast_tools::games::arena as my_game;
//! fn main() -> std::process::ExitCode {
//!     roomcast::cli::main(my_game::app())
//! }
//! ```

mod check;
mod codeless;
mod config_file;
mod exit;
mod fetch;
mod files;
mod generate;
mod keygen;
mod logs;
mod replay;
#[cfg(feature = "store")]
mod saves;
mod serve;
mod settings;
mod swarm;
mod token;
#[cfg(feature = "cli")]
mod tools;

use std::collections::HashMap;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgMatches, Args, Command};
use roomcast_swarm::BotFactory;
#[doc(inline)]
pub use roomcast_swarm::{Bot, BotContext};

use self::exit::Exit;
pub use self::fetch::{FetchError, fetch_token, fetch_token_with_secret};
use self::settings::Settings;
pub use crate::lobby_client::{JoinGrant, LobbyClient, PartyInfo, RoomFilter, RoomListing, RoomPage};
use crate::metrics::Metrics;
use crate::{App, Schema};

/// The subcommands of every game's binary.
const COMMANDS: &[CommandEntry] = &[
    entry::<serve::Serve>("serve"),
    entry::<keygen::Keygen>("keygen"),
    entry::<token::Token>("token"),
    entry::<check::Check>("check"),
    entry::<generate::Generate>("generate"),
    entry::<replay::ReplayArgs>("replay"),
    entry::<swarm::Swarm>("swarm"),
    #[cfg(feature = "store")]
    entry::<saves::Saves>("saves"),
];

/// Runs the command line for one game, and returns the status to exit with.
pub fn main(app: App) -> ExitCode {
    Cli::new(app).main()
}

/// A builder for a command line that offers several games, or has its own name and version.
#[derive(Debug)]
#[must_use]
pub struct Cli {
    games: Vec<RegisteredGame>,
    /// The bot of each game that has one, by the game's name.
    bots: HashMap<&'static str, BotFactory>,
    name: &'static str,
    version: &'static str,
    metrics: Metrics,
    /// Further subcommands. One of them replaces the command of the same name.
    tools: &'static [CommandEntry],
    /// Returns the schemas that the built-in games had when recordings did not describe their schema.
    earlier_schemas: fn() -> Vec<Schema>,
}

impl Cli {
    /// Creates a command line. `app` is the game that runs unless `--game` names another.
    pub fn new(app: App) -> Self {
        Self {
            games: vec![RegisteredGame::Ready(app)],
            bots: HashMap::new(),
            name: "roomcast",
            version: env!("CARGO_PKG_VERSION"),
            metrics: Metrics::new(),
            tools: &[],
            earlier_schemas: Vec::new,
        }
    }

    /// Adds a game, which `--game` chooses by its schema's name.
    pub fn game(mut self, app: App) -> Self {
        self.games.push(RegisteredGame::Ready(app));
        self
    }

    /// Sets the bot that `swarm` runs for the game that was added last. `new` is called each time that a bot connects.
    /// Without a bot, the players of a swarm wander.
    pub fn bot<B: Bot>(self, new: impl Fn() -> B + Send + Sync + 'static) -> Self {
        self.bot_factory(BotFactory::of(new))
    }

    /// Like [`bot`](Self::bot), for a bot in another language.
    #[doc(hidden)]
    pub fn bot_factory(mut self, factory: BotFactory) -> Self {
        self.bots.insert(self.games[self.games.len() - 1].name(), factory);
        self
    }

    /// Sets what `--version` prints. The default is this library's name and version.
    pub fn version(self, name: &'static str, version: &'static str) -> Self {
        Self { name, version, ..self }
    }

    /// Sets the game's own [metrics](crate::metrics), which `serve` adds to `GET /metrics`.
    pub fn metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// Runs the command in the process's arguments. The exit status is 0 for success, 1 for failure, and 2 for wrong
    /// usage or a bad input file.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os())
    }

    /// Like [`main`](Self::main), but takes the arguments from the caller. The first argument is the program's name.
    pub fn main_with(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        self.run(arguments.into_iter().map(Into::into).collect())
            .map_or_else(Exit::report, |()| ExitCode::SUCCESS)
    }

    fn run(&self, arguments: Vec<OsString>) -> Result<(), Exit> {
        let is_kept = |entry: &&CommandEntry| self.tools.iter().all(|tool| tool.name != entry.name);
        let entries = || self.tools.iter().chain(COMMANDS.iter().filter(is_kept));
        let matches = Command::new(self.name)
            .version(self.version)
            .about("A UDP room server for multiplayer games")
            .arg_required_else_help(true)
            .subcommands(entries().map(|entry| self.list_games((entry.define)(Command::new(entry.name)))))
            .try_get_matches_from(arguments)?;
        let chosen = entries().find_map(|entry| Some((entry, matches.subcommand_matches(entry.name)?)));
        let (entry, matches) = chosen.ok_or_else(|| Exit::usage("name a command; --help lists them"))?;
        (entry.run)(self, matches)
    }

    /// Adds the list of games to the help of a `--game` flag that has no default value.
    fn list_games(&self, command: Command) -> Command {
        command.mut_args(|arg| match arg.get_help() {
            Some(help) if arg.get_id() == "game" && arg.get_default_values().is_empty() => {
                let help = format!("{help}: {} [default: {}]", self.names(), self.games[0].name());
                arg.help(help)
            }
            _ => arg,
        })
    }

    fn names(&self) -> String {
        self.games.iter().map(RegisteredGame::name).collect::<Vec<_>>().join(", ")
    }

    /// Returns the game that the settings name.
    fn choose(&self, settings: &Settings) -> Result<RegisteredGame, Exit> {
        match (&settings.game, &settings.schema) {
            (Some(_), Some(_)) => Err(Exit::usage("both a game and a schema are set; remove one of the two")),
            (None, Some(file)) => codeless::app(file).map(RegisteredGame::Ready),
            (name, None) => self.find(name.as_deref()).cloned(),
        }
    }

    /// Returns the game with this name, or the first game if `name` is `None`.
    fn find(&self, name: Option<&str>) -> Result<&RegisteredGame, Exit> {
        let Some(name) = name else { return Ok(&self.games[0]) };
        let game = self.games.iter().find(|game| game.name().eq_ignore_ascii_case(name));
        game.ok_or_else(|| Exit::usage(format!("there is no game {name:?}; choose one of: {}", self.names())))
    }
}

/// A game that `--game` can choose.
#[derive(Debug, Clone)]
enum RegisteredGame {
    Ready(App),
    /// A game that is slow to build, and so is built only by a command that runs it.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only a demo game is slow to build"))]
    OnDemand(Schema, fn() -> App),
}

impl RegisteredGame {
    fn name(&self) -> &'static str {
        self.schema().name()
    }

    fn schema(&self) -> Schema {
        match self {
            Self::Ready(app) => app.schema(),
            Self::OnDemand(schema, _) => *schema,
        }
    }

    fn app(&self) -> App {
        match self {
            Self::Ready(app) => app.clone(),
            Self::OnDemand(_, make) => make(),
        }
    }
}

/// A subcommand. Its fields are its flags, and their doc comments are the `--help` text.
trait CliCommand: Args {
    fn run(self, cli: &Cli, matches: &ArgMatches) -> Result<(), Exit>;
}

#[derive(Debug)]
struct CommandEntry {
    name: &'static str,
    define: fn(Command) -> Command,
    run: fn(&Cli, &ArgMatches) -> Result<(), Exit>,
}

const fn entry<C: CliCommand>(name: &'static str) -> CommandEntry {
    CommandEntry {
        name,
        define: C::augment_args,
        run: |cli, matches| C::from_arg_matches(matches)?.run(cli, matches),
    }
}
