//! A project in C#: the files of `dotnet new roomcast`, with a copy of roomcast's packages.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Folder, Name, Project, read, source};
use crate::cli::Exit;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The name that the template's files have for the game.
const PLACEHOLDER: &str = "MyGame";

macro_rules! template {
    ($($file:literal),* $(,)?) => {
        [$(($file, include_str!(concat!("../../../../server/dotnet/Roomcast.Templates/Game/", $file)))),*]
    };
}

/// They are in the binary, because a team that has a release has no source.
const FILES: &[(&str, &str)] = &template![
    ".gitignore",
    "Client/Client.csproj",
    "Client/Program.cs",
    "Directory.Build.props",
    "MyGame.sln",
    "README.md",
    "Server/Chaser.cs",
    "Server/Program.cs",
    "Server/Server.csproj",
    "Server/TagGame.cs",
    "Server/game.xml",
    "Tests/Program.cs",
    "Tests/Tests.csproj",
];

/// MSBuild, or the shell in which it runs the code generator, gives these a meaning in a path.
const SPECIAL_CHARACTERS: &str = "\"$%*:;<>?\\`|";

pub(super) fn project(name: &Name, folder: &Folder, from: Option<&Path>) -> Result<Project, Exit> {
    folder.refuse(SPECIAL_CHARACTERS, "dotnet")?;
    let packages = find_packages(from)?;
    let namespace = namespace(name);

    let mut files = vec![("nuget.config".into(), include_bytes!("nuget.config").into())];
    for package in package_files() {
        files.push((format!("RoomcastPackages/{package}"), read(&packages.join(&package))?));
    }
    for (file, text) in FILES {
        let text = text.replace(PLACEHOLDER, &namespace).replace(">0.0.0<", &format!(">{VERSION}<"));
        files.push((file.replace(PLACEHOLDER, &namespace), text.into()));
    }
    let commands = [
        "dotnet run --project Tests",
        "dotnet run --project Server -- serve",
        "dotnet run --project Server -- swarm --bots 200",
    ];
    Ok(Project { files, commands })
}

/// Returns a namespace that hides no type which the template, the tutorial or a Unity script uses.
fn namespace(name: &Name) -> String {
    let namespace = roomcast_schema::csharp_namespace(&name.pascal_case());
    let code = FILES.iter().filter(|(file, _)| file.ends_with(".cs")).map(|(_, text)| text);
    let mut identifiers = code.flat_map(|text| text.split(|char: char| !char.is_ascii_alphanumeric()));
    let is_used = namespace != PLACEHOLDER && identifiers.any(|identifier| identifier == namespace);
    // The namespace also names the assemblies, and their names ignore case.
    let is_reserved =
        ["Roomcast", "Program", "Coin", "Joiner"].iter().any(|it| it.eq_ignore_ascii_case(&namespace));
    if is_used || is_reserved { namespace + "App" } else { namespace }
}

fn package_files() -> [String; 2] {
    ["Roomcast", "Roomcast.Server"].map(|id| format!("{id}.{VERSION}.nupkg"))
}

/// Returns a folder that has the packages. It builds them if it finds only their source.
fn find_packages(from: Option<&Path>) -> Result<PathBuf, Exit> {
    let next_to_program = || Some(std::env::current_exe().ok()?.parent()?.to_owned());
    let folder = from.map(Path::to_owned).or_else(next_to_program).unwrap_or_default();
    if package_files().iter().all(|package| folder.join(package).is_file()) {
        return Ok(folder);
    }
    let source = source(from).ok_or_else(|| {
        let [client, server] = package_files();
        Exit::usage(format!(
            "found neither roomcast's source, nor {client} and {server} in {}; name a folder that has either with --from",
            folder.display()
        ))
    })?;
    pack(&source)
}

fn pack(source: &Path) -> Result<PathBuf, Exit> {
    const OUTPUT: &str = "target/dotnet/packages";
    eprintln!(
        "Building roomcast's .NET packages in {}. The first time, this takes several minutes.",
        source.display()
    );
    // NuGet would keep a package that is newer than its inputs, even if it was made from other inputs.
    _ = std::fs::remove_dir_all(source.join(OUTPUT));
    let packed = Command::new("dotnet")
        .args(["pack", "server/dotnet", "--output", OUTPUT, "--verbosity", "quiet", "--nologo"])
        .arg("--disable-build-servers")
        .current_dir(source)
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status();
    match packed {
        Ok(status) if status.success() => Ok(source.join(OUTPUT)),
        Ok(_) => {
            Err(Exit::failure("the packages did not build; they need the .NET 8 SDK, Rust and a C compiler"))
        }
        Err(cause) => Err(Exit::failure(format!(
            "cannot run dotnet: {cause}; install the .NET 8 SDK, or use --language rust"
        ))),
    }
}
