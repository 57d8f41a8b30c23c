//! Reads the small files that an operator writes: the config, the key, the secret and the schema. No error shows the
//! contents of a key or a secret.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::UTF_8;
use roomcast_schema::Definition;
use roomcast_wire::limits::MAX_SETTINGS_FILE_BYTES;

use super::Exit;
use crate::PrivateKey;
use crate::ops::Secret;

pub(super) fn key(path: &Path) -> Result<PrivateKey, Exit> {
    text("key", path)?.parse().map_err(|error| unusable("key", path, error))
}

pub(super) fn secret(path: &Path) -> Result<Secret, Exit> {
    text("secret", path)?.trim().parse().map_err(|error| unusable("secret", path, error))
}

/// Reads UTF-8, or UTF-16 with a byte-order mark. Returns the text with `\n` for each line end.
pub(super) fn text(what: &str, path: &Path) -> Result<String, Exit> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SETTINGS_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| unusable(what, path, format!("{cause}; check its path and permissions")))?;
    if bytes.len() > MAX_SETTINGS_FILE_BYTES {
        return Err(unusable(
            what,
            path,
            format!("it is over {MAX_SETTINGS_FILE_BYTES} bytes; check its path"),
        ));
    }
    let (text, _, is_damaged) = UTF_8.decode(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    if is_damaged || text.contains('\0') {
        return Err(unusable(
            what,
            path,
            "it is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8",
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn unusable(what: &str, path: &Path, cause: impl std::fmt::Display) -> Exit {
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
