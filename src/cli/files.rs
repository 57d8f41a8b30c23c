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

pub(super) fn text(what: &str, path: &Path) -> Result<String, Exit> {
    read_text(File::open(path), MAX_SETTINGS_FILE_BYTES).map_err(|cause| unusable(what, path, cause))
}

/// Reads UTF-8, or UTF-16 with a byte-order mark. Returns the text with `\n` for each line end.
pub(super) fn read_text(file: io::Result<impl Read>, max_bytes: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    file.and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("{cause}; check its path and permissions"))?;
    if bytes.len() > max_bytes {
        return Err(format!("it is over {max_bytes} bytes; check its path"));
    }
    let (text, _, is_damaged) = UTF_8.decode(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    if is_damaged || text.contains('\0') {
        return Err("it is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8".into());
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
