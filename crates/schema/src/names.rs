//! Converts a schema's names to identifiers that are valid in both Rust and C#, and unique within their
//! scope.
//!
//! Type names, and all C# names, never start with a lower-case ASCII letter. So they cannot collide with
//! keywords, primitive types or the variables of the generated code.

use std::collections::HashMap;

use roomcast_wire::limits::MAX_SCHEMA_NAME_CHARS;

use crate::Error;
use crate::model::{Model, Role};

/// Returns whether a character is a letter that both Rust and C# accept, and that Unicode normalisation does
/// not change.
fn is_letter(character: char) -> bool {
    character.is_alphabetic()
        && matches!(character,
            'A'..='z' | 'À'..='ž' | 'Ά'..='ώ' | 'Ѐ'..='џ' | 'ぁ'..='ゖ' | 'ァ'..='ー' | '一'..='龥' | '가'..='힣')
}

pub(crate) fn is_valid(name: &str) -> bool {
    name.chars().all(|character| is_letter(character) || character.is_ascii_digit() || character == '_')
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.contains(|character| character != '_')
        && name.chars().count() <= MAX_SCHEMA_NAME_CHARS
}

/// Splits a name such as `playerID`, `player_id` or `HTTPPort` into lower-case words.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split('_').filter(|part| !part.is_empty()) {
        let letters: Vec<char> = part.chars().collect();
        let mut word = String::new();
        for (i, letter) in letters.iter().enumerate() {
            let starts_word = i > 0
                && letter.is_uppercase()
                && (!letters[i - 1].is_uppercase()
                    || letters.get(i + 1).is_some_and(|next| next.is_lowercase()));
            if starts_word {
                words.push(std::mem::take(&mut word));
            }
            word.extend(letter.to_lowercase());
        }
        words.push(word);
    }
    words
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Adds an underscore to a name that starts with a digit. That can happen after a leading underscore is
/// removed.
fn identifier(name: String) -> String {
    if name.starts_with(|first: char| first.is_ascii_digit()) { format!("_{name}") } else { name }
}

pub(crate) fn snake(name: &str) -> String {
    identifier(words(name).join("_"))
}

pub(crate) fn screaming_snake(name: &str) -> String {
    snake(name).to_uppercase()
}

pub(crate) fn pascal(name: &str) -> String {
    identifier(words(name).iter().map(|word| capitalised(word)).collect())
}

/// Returns the type name for the items of a list in `owner`. The name is truncated, because otherwise it
/// would grow with every level of nesting.
pub(crate) fn item_name(owner: &str, list: &str) -> String {
    owner.chars().chain(pascal(list).chars()).take(2 * MAX_SCHEMA_NAME_CHARS).collect()
}

/// A set of identifiers that must be unique. Each is stored with the number of times that it was requested
/// again.
#[derive(Debug)]
pub(crate) struct Scope(HashMap<String, u32>);

impl Scope {
    pub(crate) fn new<'a>(reserved: impl IntoIterator<Item = &'a str>) -> Self {
        Self(reserved.into_iter().map(|name| (name.into(), 0)).collect())
    }

    /// Reserves and returns the first unused name among `wanted`, `wanted_`, `wanted_2` and so on.
    pub(crate) fn reserve(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.0.contains_key(&name) {
            let repeats = self.0.entry(wanted.into()).or_default();
            *repeats += 1;
            name = if *repeats == 1 { format!("{wanted}_") } else { format!("{wanted}_{repeats}") };
        }
        self.0.insert(name.clone(), 0);
        name
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

/// The names of the generated types, which are the same in both languages. Each list has the same order as
/// the model's list.
#[derive(Debug)]
pub(crate) struct TypeNames {
    pub(crate) enums: Vec<String>,
    pub(crate) records: Vec<String>,
    pub(crate) entities: Vec<String>,
    pub(crate) scope: Scope,
}

impl TypeNames {
    pub(crate) fn new(model: &Model) -> Self {
        let mut scope = Scope::new(["Self", "Protocol"]);
        let mut reserve = |name: &str| scope.reserve(&identifier(capitalised(name.trim_start_matches('_'))));
        let enums = model.enums.iter().map(|declared| reserve(&declared.name)).collect();
        // Declared names are reserved first, so that a derived name never displaces one of them.
        let has_derived_name = |role| matches!(role, Role::Item | Role::Result);
        let mut declared = Vec::new();
        for record in &model.records {
            declared.push(if has_derived_name(record.role) { None } else { Some(reserve(&record.name)) });
        }
        let mut entities = Vec::new();
        for entity in &model.entities {
            // In C#, an entity's class has a member `Kind`, so the class cannot have that name. The class is
            // also used inside `Protocol`, where the member `Schema` would hide it.
            let collides_with_member =
                matches!(&*capitalised(entity.name.trim_start_matches('_')), "Kind" | "Schema");
            let suffix = if collides_with_member { "_" } else { "" };
            entities.push(reserve(&format!("{}{suffix}", entity.name)));
        }
        let mut records = Vec::new();
        for (name, record) in declared.into_iter().zip(&model.records) {
            records.push(name.unwrap_or_else(|| reserve(&record.name)));
        }
        Self { enums, records, entities, scope }
    }
}

/// Returns the `requested` C# namespace if it is valid. If none is requested, derives one from the schema's
/// name.
pub(crate) fn namespace(requested: Option<&str>, schema: &str) -> Result<String, Error> {
    if let Some(requested) = requested {
        let is_valid = requested.split('.').all(is_valid);
        return if is_valid { Ok(requested.into()) } else { Err(Error::Namespace(requested.into())) };
    }
    Ok(csharp_namespace(schema))
}

/// Derives a C# namespace from a schema's name.
pub fn csharp_namespace(schema: &str) -> String {
    let name = pascal(&schema.replace(|c: char| !is_letter(c) && !c.is_ascii_digit(), "_"));
    let is_taken = matches!(&*name, "" | "Roomcast" | "System") || is_imported_type(&name);
    if is_taken { name + "Game" } else { name }
}

/// Returns whether `UnityEngine` or `System` has a type with this name. A namespace with the same name would
/// hide that type from every script.
fn is_imported_type(name: &str) -> bool {
    let lines = include_str!("csharp_types.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).any(|taken| taken == name)
}
