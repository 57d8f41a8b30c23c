//! The config file: the flags' names in snake case, at the top level of a TOML file.
//!
//! Every line is checked, even one that a flag overrides, and a mistake is named with its line.

use std::collections::BTreeMap;
use std::path::Path;

use clap::ArgMatches;
use clap::parser::ValueSource;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::settings::Settings;
use super::{Exit, files};

/// Settings whose relative paths start from the file's folder, wherever the server is started.
const PATHS: &[&str] = &["key_file", "secret_file", "record"];

/// Settings whose values are words of ours, in which case does not matter.
const WORDS: &[&str] = &["log_level", "log_format"];

/// Fills in from the file what no flag or variable has set.
pub(super) fn beneath(settings: Settings, matches: &ArgMatches, path: &Path) -> Result<Settings, Exit> {
    let text = files::text("config", path)?;
    let mistake = |offset: usize, sentence: String| {
        Exit::usage(format!("{}, line {}: {sentence}", path.display(), line_index(&text, offset) + 1))
    };
    let entries: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let offset = error.span().unwrap_or_default().start;
        let line = text.lines().nth(line_index(&text, offset)).unwrap_or_default();
        mistake(offset, format!("{}; {}", error.message().trim().replace('\n', ", "), cure(line)))
    })?;

    let mut merged = Table::try_from(&settings).map_err(Exit::usage)?;
    for (name, mut value) in entries {
        let (offset, name) = (name.span().start, name.into_inner());
        check_name(&name, &value).map_err(|sentence| mistake(offset, sentence))?;
        if let Value::String(text) = &mut value {
            if PATHS.contains(&&*name) {
                *text = path.with_file_name(&*text).to_string_lossy().into();
            } else if WORDS.contains(&&*name) {
                text.make_ascii_lowercase();
            } else if name == "public_address" {
                value = Value::Array(vec![value]);
            }
        }
        let mut with_it = merged.clone();
        with_it.insert(name.clone(), value);
        Settings::deserialize(with_it.clone()).map_err(|error| {
            let flag = name.replace('_', "-");
            mistake(offset, format!("{name} is wrong: {}; see --{flag} in `serve --help`", error.message()))
        })?;
        if matches!(matches.value_source(&name), None | Some(ValueSource::DefaultValue)) {
            merged = with_it;
        }
    }
    Settings::deserialize(merged).map_err(Exit::usage)
}

fn line_index(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// For a line that is not TOML.
fn cure(line: &str) -> String {
    match line.chars().find(|character| !character.is_ascii()) {
        _ if line.starts_with("```") => "remove the Markdown fence around the settings".into(),
        Some(odd) => format!("if a word processor put in {odd:?}, retype it as plain text"),
        None => "write `name = 30` or `name = 'text'`, once for each name".into(),
    }
}

fn check_name(name: &str, value: &Value) -> Result<(), String> {
    let command = <Settings as clap::Args>::augment_args(clap::Command::new(""));
    let names = || command.get_arguments().map(|arg| arg.get_id().as_str());
    if value.is_table() {
        return Err(format!("the file has no sections; remove {name:?}, and keep the settings at the top"));
    } else if names().any(|known| known == name) {
        return Ok(());
    }
    let lower = name.to_lowercase();
    let nearest = names().map(|known| (strsim::damerau_levenshtein(known, &lower), known)).min();
    Err(match nearest {
        Some((0..=3, known)) => format!("there is no setting {name:?}; write {known}"),
        _ => format!("there is no setting {name:?}; remove it, or choose one from `serve --help`"),
    })
}
