//! Reads the config file. It is a TOML file whose top-level keys are the flags' names in snake case.
//!
//! Every line is validated, even one that a flag overrides. An error message gives the line number.

use std::collections::BTreeMap;
use std::path::Path;

use clap::ArgMatches;
use clap::parser::ValueSource;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::settings::Settings;
use super::{Exit, files};

/// The settings that are paths. A relative path starts from the file's folder, and not from the working directory.
const PATHS: &[&str] = &["key_file", "secret_file", "record", "schema", "tls_cert", "tls_key"];

/// The settings whose values are case-insensitive keywords.
const KEYWORDS: &[&str] = &["log_level", "log_format"];

/// Returns `settings`, with the file's value for each setting that no flag or environment variable has set.
pub(super) fn merge(settings: Settings, matches: &ArgMatches, path: &Path) -> Result<Settings, Exit> {
    let text = files::text("config", path)?;
    let error_at = |offset: usize, sentence: String| {
        Exit::usage(format!("{}, line {}: {sentence}", path.display(), line_index(&text, offset) + 1))
    };
    let entries: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let offset = error.span().unwrap_or_default().start;
        let line = text.lines().nth(line_index(&text, offset)).unwrap_or_default();
        error_at(offset, format!("{}; {}", error.message().trim().replace('\n', ", "), remedy(line)))
    })?;

    let mut merged = Table::try_from(&settings).map_err(Exit::usage)?;
    for (name, mut value) in entries {
        let offset = name.span().start;
        let name = name.into_inner();
        check_name(&name, &value).map_err(|sentence| error_at(offset, sentence))?;
        if let Value::String(text) = &mut value {
            if PATHS.contains(&&*name) {
                *text = path.with_file_name(&*text).to_string_lossy().into();
            } else if name == "store"
                && let Some((scheme, file)) = text.split_once(':')
                && scheme.eq_ignore_ascii_case("sqlite")
                && let file = file.strip_prefix("//").unwrap_or(file)
                && !matches!(file, "" | ":memory:")
            {
                *text = format!("sqlite:{}", path.with_file_name(file).display());
            } else if KEYWORDS.contains(&&*name) {
                text.make_ascii_lowercase();
            } else if name == "public_address" || name == "auth" {
                value = Value::Array(vec![value]);
            }
        }
        let mut candidate = merged.clone();
        candidate.insert(name.clone(), value);
        Settings::deserialize(candidate.clone()).map_err(|error| {
            let flag = name.replace('_', "-");
            error_at(offset, format!("{name} is wrong: {}; see --{flag} in `serve --help`", error.message()))
        })?;
        if matches!(matches.value_source(&name), None | Some(ValueSource::DefaultValue)) {
            merged = candidate;
        }
    }
    Settings::deserialize(merged).map_err(Exit::usage)
}

fn line_index(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Returns advice for a line that is not valid TOML.
fn remedy(line: &str) -> String {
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
