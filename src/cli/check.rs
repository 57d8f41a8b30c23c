//! The `check` command.

use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::settings::Settings;
use super::{Cli, CliCommand, Exit, config_file, exit};

/// Validate a config file, and print the settings that `serve` would run with
#[derive(Debug, Args)]
pub(super) struct Check {
    /// The TOML file
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

impl CliCommand for Check {
    fn run(self, cli: &Cli, matches: &ArgMatches) -> Result<(), Exit> {
        let mut settings = config_file::merge(self.settings, matches, &self.file)?;
        let game = cli.choose(&settings)?;
        settings.game = settings.schema.is_none().then(|| game.name().into());
        settings.options(&game)?;
        exit::print(toml::to_string(&settings.without_passwords()).map_err(Exit::failure)?.trim_end())
    }
}
