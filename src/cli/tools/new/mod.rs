//! The `new` command. It prepares every file of a project in memory, so that a mistake is reported before one is written.

mod csharp;
mod folder;
mod name;
mod rust;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, ValueEnum};

use self::folder::Folder;
use self::name::Name;
use crate::cli::{Cli, CliCommand, Exit, exit};

/// Make a project with a schema, a server, a test and a bot
#[derive(Debug, Args)]
pub(super) struct New {
    /// The project's folder, which must be new or empty; its last part names the game
    name: PathBuf,
    /// The language of the server
    #[arg(long, value_enum, ignore_case = true, default_value_t = Language::Csharp)]
    language: Language,
    /// A copy of roomcast's source, or for C# a folder with roomcast's .nupkg files [default: the packages next to this
    /// program, or else the source that it was built from]
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Language {
    #[value(alias = "c#", alias = "cs")]
    Csharp,
    Rust,
}

#[derive(Debug)]
struct Project {
    /// Each file's path in the project, and its contents.
    files: Vec<(String, Vec<u8>)>,
    /// The commands that test the game, serve it and start its bots.
    commands: [&'static str; 3],
}

impl CliCommand for New {
    fn run(self, _: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        let folder = Folder::vacant(&self.name)?;
        let name = Name::new(&folder.path().file_name().unwrap_or_default().to_string_lossy());
        let project = match self.language {
            Language::Csharp => csharp::project(&name, &folder, self.from.as_deref())?,
            Language::Rust => rust::project(&name, &folder, self.from.as_deref())?,
        };
        folder.write(&project.files)?;

        let mut text = format!("Made {}. Next:\n\n    cd {}\n", folder.path().display(), quoted(&self.name));
        let purposes =
            ["test the game", "serve it, with a live map at http://127.0.0.1:7780", "in a second terminal"];
        let width = project.commands.map(str::len).into_iter().max().unwrap_or(0);
        for (command, purpose) in project.commands.into_iter().zip(purposes) {
            _ = writeln!(text, "    {command:width$}  # {purpose}");
        }
        exit::print(text)
    }
}

/// Returns the copy of roomcast's source that `from` names, or else the one that this program was built from.
fn source(from: Option<&Path>) -> Option<PathBuf> {
    let folder = folder::real(from.unwrap_or(env!("CARGO_MANIFEST_DIR").as_ref())).ok()?;
    ["Cargo.lock", "crates/wire", rust::TEMPLATE]
        .iter()
        .all(|part| folder.join(part).exists())
        .then_some(folder)
}

fn read(file: &Path) -> Result<Vec<u8>, Exit> {
    std::fs::read(file).map_err(|cause| Exit::failure(format!("cannot read {}: {cause}", file.display())))
}

/// Returns a path as one argument for a shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') { format!("./{text}") } else { text.into() };
    if text.chars().all(|char| char.is_alphanumeric() || "-_./".contains(char)) {
        text
    } else if cfg!(windows) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
