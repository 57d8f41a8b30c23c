//! Keeps generated files up to date.
//!
//! A file whose contents would not change is not written, so Cargo does not rebuild it and Unity does not
//! import it again. A file is replaced or removed only if its first line marks it as generated.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use crate::{Definition, Error, csharp, csharp_server, names, rust};

const CSHARP_SUFFIX: &str = ".g.cs";

/// The destinations of a schema's generated code.
#[derive(Debug, Clone, Default)]
pub struct Outputs {
    rust: Option<PathBuf>,
    csharp: Option<PathBuf>,
    csharp_server: Option<PathBuf>,
    namespace: Option<String>,
}

impl Outputs {
    /// Creates an empty set of outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes Rust to this file.
    pub fn rust(self, file: impl Into<PathBuf>) -> Self {
        Self { rust: Some(file.into()), ..self }
    }

    /// Writes C# to this path if it ends in `.cs`. Otherwise the path is a folder, and the file is
    /// `<namespace>.g.cs` in that folder.
    pub fn csharp(self, file_or_folder: impl Into<PathBuf>) -> Self {
        Self { csharp: Some(file_or_folder.into()), ..self }
    }

    /// Writes the base class of a game whose server is in C# to this file. The class needs the code of
    /// [`csharp`](Self::csharp) too.
    pub fn csharp_server(self, file: impl Into<PathBuf>) -> Self {
        Self { csharp_server: Some(file.into()), ..self }
    }

    /// Sets the C# namespace. By default, the namespace is derived from the schema's name.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }
}

/// A generated file that is out of date, and must be written or removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    path: PathBuf,
    text: Option<String>,
}

impl Change {
    /// Returns the path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns whether the change removes the file. That happens when an earlier run generated the file, and
    /// the output has a different name in this run.
    pub fn is_removal(&self) -> bool {
        self.text.is_none()
    }

    fn apply(&self) -> io::Result<()> {
        let with_suffix = |suffix: &str| self.path.with_added_extension(suffix);
        let Some(text) = &self.text else {
            // Unity warns about a `.meta` file whose asset is missing. Most folders have no such file, so an
            // error is ignored.
            let _ = fs::remove_file(with_suffix("meta"));
            return fs::remove_file(&self.path);
        };
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        // Write a temporary file and rename it, so that no compiler reads a partly written file. Unity
        // ignores files that end in `.tmp`.
        let temporary = with_suffix(&format!("{}.tmp", std::process::id()));
        fs::write(&temporary, text).and_then(|()| fs::rename(&temporary, &self.path)).inspect_err(|_| {
            let _ = fs::remove_file(&temporary);
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_removal() { "remove" } else { "write" }, self.path.display())
    }
}

impl Definition {
    /// Writes the outputs that are out of date, and returns the changes that it made.
    ///
    /// It also removes any file in the C# folder that was generated from the same schema file under another
    /// name.
    pub fn write(&self, outputs: &Outputs) -> Result<Vec<Change>, Error> {
        let changes = self.stale(outputs)?;
        for change in &changes {
            change.apply().map_err(|cause| Error::Write { path: change.path.clone(), cause })?;
        }
        Ok(changes)
    }

    /// Returns the changes that [`write`](Self::write) would make, without making them. The list is empty if
    /// the outputs are up to date.
    pub fn stale(&self, outputs: &Outputs) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        if let Some(path) = &outputs.rust {
            changes.extend(compare(path, self.rust(), rust::HEADER_PREFIX)?);
        }
        if let Some(path) = &outputs.csharp {
            let namespace = names::namespace(outputs.namespace.as_deref(), self.name())?;
            let text = csharp::generate(&self.model, &self.source, &namespace);
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cs")) {
                changes.extend(compare(path, text, csharp::HEADER_PREFIX)?);
            } else {
                let file = path.join(namespace + CSHARP_SUFFIX);
                // Removals come first, because on a case-insensitive file system the old and new names may be
                // the same file.
                changes.extend(obsolete_files(path, &file, text.lines().next().unwrap_or_default())?);
                changes.extend(compare(&file, text, csharp::HEADER_PREFIX)?);
            }
        }
        if let Some(path) = &outputs.csharp_server {
            let namespace = names::namespace(outputs.namespace.as_deref(), self.name())?;
            changes.extend(compare(path, csharp_server::generate(self, &namespace), csharp::HEADER_PREFIX)?);
        }
        Ok(changes)
    }
}

/// Reads a file's text, without the byte-order mark and carriage returns that an editor or version control
/// may have added. A missing file gives an empty string.
fn read_existing(path: &Path) -> Result<String, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::Read { path: path.into(), cause }),
    }
}

fn compare(path: &Path, text: String, header_prefix: &str) -> Result<Option<Change>, Error> {
    let old = read_existing(path)?;
    if !old.trim().is_empty() && !old.starts_with(header_prefix) {
        return Err(Error::NotGenerated(path.into()));
    }
    Ok((old != text).then(|| Change { path: path.into(), text: Some(text) }))
}

/// Returns a removal for each other generated file in `folder` that has the same first line as this schema's
/// output.
fn obsolete_files(folder: &Path, current: &Path, first_line: &str) -> Result<Vec<Change>, Error> {
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listing {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        listing => listing.map_err(|cause| Error::Read { path: folder.into(), cause })?,
    };
    paths.retain(|path| path != current && path.to_string_lossy().ends_with(CSHARP_SUFFIX) && path.is_file());
    paths.sort();
    let mut changes = Vec::new();
    for path in paths {
        if read_existing(&path)?.lines().next() == Some(first_line) {
            changes.push(Change { path, text: None });
        }
    }
    Ok(changes)
}
