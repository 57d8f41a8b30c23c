//! A game's name as a person types it, and the words from which its identifiers are made.

use roomcast_wire::limits::MAX_SCHEMA_NAME_CHARS;

/// Leaves room for the words that make a name valid, such as `game`.
const MAX_CHARS: usize = MAX_SCHEMA_NAME_CHARS - 16;

/// Words of ASCII letters and digits. There is at least one, and the first starts with a letter.
#[derive(Debug)]
pub(super) struct Name(Vec<String>);

impl Name {
    pub(super) fn new(typed: &str) -> Self {
        let start = String::from_iter(typed.chars().filter(char::is_ascii).take(MAX_CHARS));
        let words = start.split(|char: char| !char.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut words = Vec::from_iter(words.map(String::from));
        if words.first().is_none_or(|word| word.starts_with(|char: char| char.is_ascii_digit())) {
            words.insert(0, "game".into());
        }
        Self(words)
    }

    pub(super) fn kebab_case(&self) -> String {
        self.0.join("-").to_ascii_lowercase()
    }

    pub(super) fn pascal_case(&self) -> String {
        self.0.iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
    }
}
