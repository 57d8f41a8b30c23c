//! Reads a text file that an operator has written.

use std::io::{self, Read};

use encoding_rs::UTF_8;

/// Reads UTF-8, or UTF-16 with a byte-order mark. Returns the text with `\n` for each line end.
pub(crate) fn read_text(file: io::Result<impl Read>, max_bytes: usize) -> Result<String, String> {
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
