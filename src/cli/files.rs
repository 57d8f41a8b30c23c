//! Reads the small files that an operator writes: the config, the key, the secret and the schema. No error shows the
//! contents of a key or a secret.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use roomcast_schema::Definition;
use roomcast_wire::limits::MAX_SETTINGS_FILE_BYTES;

use super::Exit;
use crate::PrivateKey;
use crate::ops::{Secret, read_text};

pub(super) fn key(path: &Path) -> Result<PrivateKey, Exit> {
    text("key", path)?.parse().map_err(|error| unusable("key", path, error))
}

pub(super) fn secret(path: &Path) -> Result<Secret, Exit> {
    text("secret", path)?.trim().parse().map_err(|error| unusable("secret", path, error))
}

pub(super) fn text(what: &str, path: &Path) -> Result<String, Exit> {
    read_text(File::open(path), MAX_SETTINGS_FILE_BYTES).map_err(|cause| unusable(what, path, cause))
}

pub(super) fn unusable(what: &str, path: &Path, cause: impl std::fmt::Display) -> Exit {
    Exit::usage(format!("cannot use the {what} file {}: {cause}", path.display()))
}

/// Reads a schema, and prints its warnings.
pub(super) fn schema(path: &Path) -> Result<Definition, Exit> {
    let definition = Definition::load(path).map_err(Exit::usage)?;
    for warning in definition.warnings() {
        // The command continues even if standard error is closed.
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    Ok(definition)
}
