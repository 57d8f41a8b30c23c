//! The files that `roomcast new` writes. The CI steps `tutorial` and `packages` build and run such projects.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use tempfile::{TempDir, tempdir};

use crate::support::{Finished, roomcast, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn new_rust(folder: &Path, name: &str) -> Finished {
    run(roomcast(&["new", "--language", "rust", "--", name]).current_dir(folder))
}

fn new_csharp(folder: &Path, name: &str) -> Finished {
    let packages = tempdir().unwrap();
    for id in ["Roomcast", "Roomcast.Server"] {
        fs::write(packages.path().join(format!("{id}.{VERSION}.nupkg")), id).unwrap();
    }
    run(roomcast(&["new", "--from"]).arg(packages.path()).args(["--", name]).current_dir(folder))
}

/// Lists the files below a folder, except for the results of a build.
fn files(folder: &Path) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let is_built = ["target", "obj"].contains(&&*name) || (name == "bin" && !folder.ends_with("src"));
        if entry.path().is_file() {
            found.insert(name);
        } else if !is_built {
            found.extend(files(&entry.path()).iter().map(|file| format!("{name}/{file}")));
        }
    }
    found
}

fn manifest(project: &Path) -> toml::Table {
    fs::read_to_string(project.join("Cargo.toml")).unwrap().parse().unwrap()
}

#[track_caller]
fn assert_refused(finished: Finished, status: i32, words: &str, folder: &TempDir, left: &[&str]) {
    assert!(finished.status == Some(status) && finished.stderr.contains(words), "{finished:?}");
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(entries), left);
}

#[test]
fn a_project_has_every_file_of_its_template() {
    let folder = tempdir().unwrap();
    new_rust(folder.path(), "rust");
    let mut expected = files("examples/tag".as_ref());
    expected.insert("Cargo.lock".into());
    assert_eq!(files(&folder.path().join("rust")), expected);

    new_csharp(folder.path(), "my-game");
    let mut expected = files("server/dotnet/Roomcast.Templates/Game".as_ref());
    expected.remove(".template.config/template.json");
    expected.insert("nuget.config".into());
    expected
        .extend(["Roomcast", "Roomcast.Server"].map(|id| format!("RoomcastPackages/{id}.{VERSION}.nupkg")));
    assert_eq!(files(&folder.path().join("my-game")), expected);
}

#[test]
fn a_typed_name_becomes_a_valid_package_and_namespace() {
    for (typed, package, namespace) in [
        ("tag", "tag", "Tag"),
        ("space race", "space-race", "SpaceRace"),
        ("games/../deep/Bob's_game/", "bob-s-game", "BobSGame"),
        ("2048", "game-2048", "Game2048"),
        ("-zap", "zap", "Zap"),
        ("내 게임", "game", "Game"),
        ("class", "class", "Class"),
        ("roomcast", "roomcast-game", "RoomcastGame"),
        ("RoomCast", "roomcast-game", "RoomCastApp"),
        ("client", "client-game", "ClientApp"),
        ("player", "player", "PlayerApp"),
        ("physics", "physics", "PhysicsGame"),
        (&"a".repeat(100), &"a".repeat(48), &format!("A{}", "a".repeat(47))),
    ] {
        let (rust, csharp) = (tempdir().unwrap(), tempdir().unwrap());
        let project = typed.trim_start_matches("games/../");
        assert_eq!(new_rust(rust.path(), typed).status, Some(0), "{typed}");
        assert_eq!(manifest(&rust.path().join(project))["package"]["name"].as_str(), Some(package));

        assert_eq!(new_csharp(csharp.path(), typed).status, Some(0), "{typed}");
        let project = csharp.path().join(project);
        let properties = fs::read_to_string(project.join("Directory.Build.props")).unwrap();
        assert!(properties.contains(&format!("<RootNamespace>{namespace}<")), "{typed}: {properties}");
        assert!(properties.contains(&format!("<RoomcastVersion>{VERSION}<")));
        assert!(project.join(format!("{namespace}.sln")).is_file());
    }
}

#[test]
#[cfg(unix)]
fn a_rust_project_finds_a_source_beside_it_by_a_relative_path() {
    let folder = tempdir().unwrap();
    let source = folder.path().join("a \"copy\" \\ of 'it'");
    fs::create_dir(&source).unwrap();
    for part in ["Cargo.lock", "crates", "examples"] {
        std::os::unix::fs::symlink(fs::canonicalize(part).unwrap(), source.join(part)).unwrap();
    }
    let absolute = source.canonicalize().unwrap();
    for (name, path) in [("it's", "../a \"copy\" \\ of 'it'"), ("far/away", absolute.to_str().unwrap())] {
        let made =
            run(roomcast(&["new", name, "--language", "rust", "--from"]).arg(&source).current_dir(&folder));
        assert!(made.stdout.contains("cd 'it'\\''s'\n") || made.stdout.contains("cd far/away\n"), "{made:?}");
        let manifest = manifest(&folder.path().join(name));
        assert_eq!(manifest["dependencies"]["roomcast"]["path"].as_str(), Some(path));
        let schema = &manifest["build-dependencies"]["roomcast-schema"]["path"];
        assert_eq!(schema.as_str().unwrap(), format!("{path}/crates/schema"));
    }
}

#[test]
fn only_a_new_or_empty_folder_is_written() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("README.md"), "mine").unwrap();
    for name in [".", "missing/..", "README.md", "README.md/game"] {
        assert_refused(new_rust(folder.path(), name), 2, "choose another name", &folder, &["README.md"]);
    }
    assert_eq!(fs::read_to_string(folder.path().join("README.md")).unwrap(), "mine");

    let empty = folder.path().join("empty");
    fs::create_dir(&empty).unwrap();
    assert_eq!(new_rust(&empty, ".").status, Some(0));
    assert_eq!(manifest(&empty)["package"]["name"].as_str(), Some("empty"));
}

#[test]
fn nothing_is_written_if_the_project_could_not_build() {
    let folder = tempdir().unwrap();
    let new =
        |flags: &[&str]| run(roomcast(&["new", "tag"]).args(flags).env("PATH", "").current_dir(&folder));
    assert_refused(new(&["--from", "."]), 2, "found neither roomcast's source", &folder, &[]);
    assert_refused(new(&["--from", ".", "--language", "rust"]), 2, "source is not in .", &folder, &[]);
    assert_refused(new(&[]), 1, "install the .NET 8 SDK", &folder, &[]);
    assert_refused(new_csharp(folder.path(), "$(x)"), 2, "has the character $", &folder, &[]);
    assert_refused(new_rust(folder.path(), "a\nb"), 2, "control character", &folder, &[]);
}

#[test]
#[cfg(unix)]
fn a_project_that_cannot_be_written_leaves_nothing_behind() {
    let folder = tempdir().unwrap();
    let script = "trap '' XFSZ; ulimit -f 1 && exec \"$0\" new games/tag --language rust";
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_roomcast")]).current_dir(&folder);
    assert_refused(run(&mut limited), 1, "cannot write", &folder, &[]);
}
