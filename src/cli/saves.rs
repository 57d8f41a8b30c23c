//! The `saves` command.

use std::io;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args, ValueEnum};
use roomcast_store::{Admin, AdminError};
use roomcast_wire::limits::MAX_IMPORT_FILE_BYTES;

use super::settings::Settings;
use super::{Cli, CliCommand, Exit, config_file, exit};
use crate::ClientId;
use crate::ops::read_text;

/// Export, import or delete a player's save, as JSON
#[derive(Debug, Args)]
#[command(mut_args = hide_unless_relevant)]
pub(super) struct Saves {
    /// What to do with the save
    #[arg(ignore_case = true)]
    action: Action,
    /// The player's client id
    client_id: u64,
    /// The JSON to import [default: standard input]
    file: Option<PathBuf>,
    /// Import or delete even if a server holds the save; that server can then no longer write it [default: off]
    #[arg(long)]
    force: bool,
    /// Also delete the player's account, and end its sessions [default: off]
    #[arg(long)]
    account: bool,
    /// The server's config file, which names its store and its game [default: none]
    #[arg(long, env = "ROOMCAST_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Action {
    Export,
    Import,
    Delete,
}

/// The command accepts all the server's settings, so that it reads the same config file, but only a few concern it.
fn hide_unless_relevant(arg: Arg) -> Arg {
    let is_relevant =
        arg.get_env().is_none() || ["config", "game", "schema", "store"].contains(&arg.get_id().as_str());
    arg.hide(!is_relevant)
}

impl CliCommand for Saves {
    fn run(self, cli: &Cli, matches: &ArgMatches) -> Result<(), Exit> {
        if self.file.is_some() && self.action != Action::Import {
            return Err(Exit::usage("only `saves import` takes a file; an export goes to standard output"));
        }
        if self.account && self.action != Action::Delete {
            return Err(Exit::usage("only `saves delete` takes --account; leave it out"));
        }
        let settings = match &self.config {
            Some(file) => config_file::merge(self.settings, matches, file)?,
            None => self.settings,
        };
        let app = cli.choose(&settings)?.app();
        let schema = app.schema();
        if !schema.saves_anything() && !self.account {
            return Err(Exit::usage(format!(
                "{:?} saves nothing; choose a game with --game or --schema",
                schema.name()
            )));
        }
        let address = if self.account { settings.account_store_of(&app) } else { settings.store_of(&app) };
        let address = address?.ok_or_else(|| Exit::usage("the game has no store; add --store"))?;
        let admin = Admin::new(address.0.parse().map_err(Exit::usage)?, &schema, &app.migrations)
            .map_err(Exit::failure)?;

        let client = ClientId(self.client_id);
        match self.action {
            Action::Export => exit::print(admin.export(client).map_err(Exit::failure)?),
            Action::Delete if self.account => {
                admin.delete_with_account(client, self.force).map_err(Exit::failure)
            }
            Action::Delete => admin.delete(client, self.force).map_err(Exit::failure),
            Action::Import => {
                let file = self.file.filter(|file| file != "-");
                let name = file.as_ref().map_or("standard input".into(), |file| file.display().to_string());
                let invalid = |cause| Exit::usage(format!("cannot import {name}: {cause}"));
                let json = match &file {
                    Some(file) => read_text(std::fs::File::open(file), MAX_IMPORT_FILE_BYTES),
                    None => read_text(Ok(io::stdin()), MAX_IMPORT_FILE_BYTES),
                };
                admin.import(client, &json.map_err(invalid)?, self.force).map_err(|error| match error {
                    AdminError::Invalid(cause) => invalid(cause),
                    other => Exit::failure(other),
                })
            }
        }
    }
}
