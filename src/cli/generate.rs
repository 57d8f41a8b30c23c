//! The `generate` command.

use std::path::PathBuf;

use clap::{ArgMatches, Args};
use roomcast_schema::{Error, Outputs};

use super::{Cli, CliCommand, Exit, exit, files};

/// Generate Rust and C# from a schema; without --rust or --csharp, only validate the schema
#[derive(Debug, Args)]
pub(super) struct Generate {
    /// The XML schema
    schema: PathBuf,
    /// Write the Rust to this file [default: none]
    #[arg(long, value_name = "FILE")]
    rust: Option<PathBuf>,
    /// Write the C# into this folder, or to this file if it ends in .cs [default: none]
    #[arg(long, value_name = "DIR")]
    csharp: Option<PathBuf>,
    /// The C# namespace [default: derived from the schema's name]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Write nothing, and fail if the outputs are out of date [default: off]
    #[arg(long)]
    check: bool,
    /// Fail, and write nothing, unless clients and recordings of this older schema work with the new one [default: none]
    #[arg(long, value_name = "FILE")]
    compatible_with: Option<PathBuf>,
}

impl CliCommand for Generate {
    fn run(self, _: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        let definition = files::schema(&self.schema)?;
        if let Some(older) = &self.compatible_with {
            let changes = definition.breaking_changes(&files::schema(older)?);
            if !changes.is_empty() {
                let (new, old) = (self.schema.display(), older.display());
                return Err(Exit::failure(format!(
                    "{new} does not work with {old}:\n  {}",
                    changes.join("\n  ")
                )));
            }
        }
        let mut outputs = Outputs::new();
        if let Some(file) = self.rust {
            outputs = outputs.rust(file);
        }
        if let Some(path) = self.csharp {
            outputs = outputs.csharp(path);
        }
        if let Some(namespace) = self.namespace {
            outputs = outputs.namespace(namespace);
        }
        let changes = if self.check { definition.stale(&outputs) } else { definition.write(&outputs) };
        let changes = changes.map_err(|error| match error {
            Error::Read { .. } | Error::Write { .. } => Exit::failure(error),
            _ => Exit::usage(error),
        })?;
        if self.check && !changes.is_empty() {
            let paths: Vec<_> = changes.iter().map(|change| change.path().display().to_string()).collect();
            return Err(Exit::failure(format!(
                "out of date: {}; run this without --check",
                paths.join(", ")
            )));
        }
        changes.iter().try_for_each(exit::print)
    }
}
