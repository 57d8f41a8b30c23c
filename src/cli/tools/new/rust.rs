//! A project in Rust: a copy of the tutorial's crate, which depends on roomcast's source by its path.

use std::path::{Path, PathBuf};

use super::{Folder, Name, Project, read, source};
use crate::cli::Exit;

/// Where the template is in roomcast's source.
pub(super) const TEMPLATE: &str = "examples/tag";

const FILES: [&str; 10] = [
    ".gitignore",
    "Cargo.toml",
    "README.md",
    "build.rs",
    "game.xml",
    "src/bin/client.rs",
    "src/bot.rs",
    "src/lib.rs",
    "src/main.rs",
    "tests/game.rs",
];

/// The package's name is also that of its binary. These are the template's other binary, and what cargo or Windows
/// does not allow as a binary.
const RESERVED: [&str; 10] =
    ["client", "build", "build-script-build", "deps", "examples", "incremental", "aux", "con", "nul", "prn"];

pub(super) fn project(name: &Name, folder: &Folder, from: Option<&Path>) -> Result<Project, Exit> {
    // Cargo puts the folder into a list of paths, which has this separator.
    folder.refuse(if cfg!(windows) { ";" } else { ":" }, "cargo")?;
    let source = source(from).ok_or_else(|| {
        let place = from.unwrap_or(env!("CARGO_MANIFEST_DIR").as_ref()).display();
        Exit::usage(format!("roomcast's source is not in {place}; clone it, and name its folder with --from"))
    })?;
    let read_text = |file: &Path| read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());

    // The first build removes the crates that the game does not use, and keeps the versions of the others.
    let lock = read_text(&source.join("Cargo.lock"))?;
    let mut package = name.kebab_case();
    if RESERVED.contains(&&*package) || lock.contains(&format!("name = \"{package}\"")) {
        package += "-game";
    }
    let roomcast = path_to(&source, folder.path())?;
    let toml_string = |text: String| toml::Value::String(text).to_string();

    let mut files = vec![("Cargo.lock".into(), lock.into())];
    for file in FILES {
        let mut text = read_text(&source.join(TEMPLATE).join(file))?;
        text = text.replace("\"tag\"", &format!("\"{package}\"")).replace("# tag", &format!("# {package}"));
        if file == "Cargo.toml" {
            text = text
                .replacen("\"../../crates/schema\"", &toml_string(format!("{roomcast}/crates/schema")), 1)
                .replacen("\"../..\"", &toml_string(roomcast.clone()), 1);
        }
        files.push((file.into(), text.into()));
    }
    Ok(Project { files, commands: ["cargo test", "cargo run -- serve", "cargo run -- swarm --bots 200"] })
}

/// Returns the path by which a project refers to roomcast. It is relative if a team can have the same layout, which is
/// when the source contains the project, or is somewhere in the folder that contains the project.
fn path_to(source: &Path, project: &Path) -> Result<String, Exit> {
    let path =
        match (project.strip_prefix(source), project.parent().map(|parent| source.strip_prefix(parent))) {
            (Ok(inside), _) => PathBuf::from_iter(inside.iter().map(|_| "..")),
            (_, Some(Ok(beside))) => Path::new("..").join(beside),
            _ => source.into(),
        };
    let text =
        path.to_str().ok_or_else(|| Exit::usage(format!("the path {path:?} is not Unicode; rename it")))?;
    Ok(text.replace(std::path::MAIN_SEPARATOR, "/"))
}
