//! The folder of a new project.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use crate::cli::Exit;

/// An absolute path at which there is nothing, or an empty folder.
#[derive(Debug)]
pub(super) struct Folder(PathBuf);

impl Folder {
    pub(super) fn vacant(typed: &Path) -> Result<Self, Exit> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Exit::usage(format!("cannot make a project in {typed:?}: {cause}; choose another name"))
        };
        let path = real(typed).map_err(|cause| refusal(&cause))?;
        if path.to_str().is_none_or(|text| text.contains(char::is_control)) {
            return Err(refusal(&"its path has a control character, or is not Unicode"));
        }
        match fs::read_dir(&path).map(|mut entries| entries.next()) {
            Ok(Some(_)) => Err(refusal(&"the folder is not empty")),
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(refusal(&cause)),
            _ => Ok(Self(path)),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Fails if the path has one of the characters with which `tool` cannot build.
    pub(super) fn refuse(&self, characters: &str, tool: &str) -> Result<(), Exit> {
        let names = self.0.components().filter(|part| matches!(part, Component::Normal(_)));
        let names = String::from_iter(names.map(|name| name.as_os_str().to_string_lossy()));
        match names.chars().find(|&char| characters.contains(char)) {
            Some(char) => Err(Exit::usage(format!(
                "{tool} cannot build in {}, whose path has the character {char}; choose another name",
                self.0.display()
            ))),
            None => Ok(()),
        }
    }

    /// Writes new files. It never replaces one, even if that has appeared since the folder was checked. After an error, it
    /// removes what it has made, so that the same command can be run again.
    pub(super) fn write(&self, files: &[(String, Vec<u8>)]) -> Result<(), Exit> {
        let mut made = Vec::new();
        for (name, contents) in files {
            let path = self.0.join(name);
            if let Err(cause) = write_new(&path, contents, &mut made) {
                for path in made.iter().rev() {
                    _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
                }
                return Err(Exit::failure(format!("cannot write {}: {cause}", path.display())));
            }
        }
        Ok(())
    }
}

/// Writes a new file, and adds it and each folder that it creates to `made`.
fn write_new(file: &Path, contents: &[u8], made: &mut Vec<PathBuf>) -> io::Result<()> {
    let missing = Vec::from_iter(file.ancestors().skip(1).take_while(|folder| !folder.exists()));
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.into());
    }
    let mut created = File::create_new(file)?;
    made.push(file.into());
    created.write_all(contents)
}

/// Returns the absolute path that a build tool sees, without `..` and symbolic links. The path need not exist.
pub(super) fn real(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            _ => real.push(part),
        }
        // On Windows, a canonical path has a prefix that few tools accept.
        if cfg!(unix) && real.is_symlink() {
            real = real.canonicalize()?;
        }
    }
    Ok(real)
}
