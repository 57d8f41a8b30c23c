//! Decides whether one schema is a growth of another, and names each change that prevents it. Declarations and fields are
//! matched by name, so a rename is a removal.

use std::collections::{HashMap, HashSet};

use super::{Description, FieldShape, Member, Shape};

/// Returns each reason why peers of `older` cannot work with peers of `newer`.
pub fn breaking_changes(older: &Description, newer: &Description) -> Vec<String> {
    let mut comparison = Comparison::new(older, newer);
    comparison.declarations();
    comparison.changes
}

/// Returns, for each struct and packet of `own` that `other` has too, its name and its records in the two schemas. A
/// struct that was renamed is found through the fields that hold it, unless they hold different structs in `other`.
pub fn matching_structs(own: &Description, other: &Description) -> HashMap<String, (usize, usize)> {
    let mut comparison = Comparison::new(own, other);
    comparison.declarations();
    let mut paired = HashMap::new();
    for (own, other) in comparison.records {
        paired.entry(own).and_modify(|only| *only = None).or_insert(Some(other));
    }
    let matched = own.structs.iter().filter_map(|named| {
        let theirs = other.find_struct(&named.name).or_else(|| *paired.get(&named.record)?)?;
        Some((named.name.clone(), (named.record, theirs)))
    });
    let packets: HashMap<&str, usize> = other.messages.iter().map(|it| (&*it.name, it.record)).collect();
    let packets =
        own.messages.iter().filter_map(|it| Some((it.name.clone(), (it.record, *packets.get(&*it.name)?))));
    matched.chain(packets).collect()
}

/// Checks that one of two schemas is a growth of the other. Each comes with its name for the error, and with its version.
/// If the versions are equal, either schema may be the older one.
pub fn check_peers(a: (&str, u32, &Description), b: (&str, u32, &Description)) -> Result<(), String> {
    let orders = [(a, b), (b, a)].into_iter().filter(|(older, newer)| older.1 <= newer.1);
    let outcomes = orders.map(|(older, newer)| (older.0, newer.0, breaking_changes(older.2, newer.2)));
    match outcomes.min_by_key(|(_, _, changes)| changes.len()) {
        Some((older, newer, changes)) if !changes.is_empty() => {
            Err(format!("from the {older}'s schema to the {newer}'s, {}", changes.join("; ")))
        }
        _ => Ok(()),
    }
}

struct Comparison<'a> {
    older: &'a Description,
    newer: &'a Description,
    /// The pairs of records and of enums that have been compared, so that each change is reported once.
    records: HashSet<(usize, usize)>,
    enums: HashSet<(usize, usize)>,
    changes: Vec<String>,
}

fn label(shape: &Shape) -> String {
    match shape {
        Shape::Fixed { label, .. } | Shape::Bytes { label } => label.clone(),
        Shape::Player => "player".into(),
        Shape::Entity => "entity".into(),
        Shape::Enum(_) => "enum".into(),
        Shape::Record(_) => "struct".into(),
        Shape::Optional(value) => format!("optional {}", label(value)),
        Shape::List(_, max) => format!("list max={max}"),
        Shape::Map(_, _, max) => format!("map max={max}"),
    }
}

fn has_default(description: &Description, shape: &Shape) -> bool {
    match shape {
        Shape::Player | Shape::Entity => false,
        Shape::Record(index) => {
            description.records[*index].iter().all(|it| has_default(description, &it.shape))
        }
        _ => true,
    }
}

impl<'a> Comparison<'a> {
    fn new(older: &'a Description, newer: &'a Description) -> Self {
        Self { older, newer, records: HashSet::new(), enums: HashSet::new(), changes: Vec::new() }
    }

    /// Pairs each older item with the newer item of the same name, and reports the older items that have none.
    fn pairs<T>(
        &mut self,
        (what, prefix): (&str, &str),
        older: &'a [T],
        newer: &'a [T],
        name: fn(&T) -> &str,
    ) -> Vec<(String, &'a T, &'a T)> {
        let by_name: HashMap<&str, &T> = newer.iter().map(|item| (name(item), item)).collect();
        let mut pairs = Vec::new();
        for item in older {
            let path = format!("{prefix}{}", name(item));
            match by_name.get(name(item)) {
                Some(&found) => pairs.push((path, item, found)),
                None => self.changes.push(format!("the {what} `{path}` was removed or renamed")),
            }
        }
        pairs
    }

    fn require(&mut self, is_same: bool, what: &str, path: &str) {
        if !is_same {
            self.changes.push(format!("the {what} of `{path}` changed"));
        }
    }

    fn declarations(&mut self) {
        let Self { older, newer, .. } = *self;
        for (path, old, new) in self.pairs(("packet", ""), &older.messages, &newer.messages, |it| &it.name) {
            self.require(old.to == new.to, "direction", &path);
            self.require(old.channel == new.channel, "channel", &path);
            self.record(&path, old.record, new.record);
        }
        for (path, old, new) in self.pairs(("call", ""), &older.calls, &newer.calls, |it| &it.name) {
            self.require(old.to == new.to, "direction", &path);
            self.record(&path, old.arguments, new.arguments);
            self.record(&format!("{path}.result"), old.result, new.result);
        }
        self.require(older.kinds[0].name == newer.kinds[0].name, "name", &older.kinds[0].name);
        for (path, old, new) in self.pairs(("entity", ""), &older.kinds, &newer.kinds, |it| &it.name) {
            self.fields(&path, &old.fields, &new.fields);
        }
        // A struct that nothing contains is found by its name, as a predicted state or as the result of a job.
        let used: HashSet<usize> = self.records.iter().map(|&(old, _)| old).collect();
        let by_name: HashMap<&str, usize> = newer.structs.iter().map(|it| (&*it.name, it.record)).collect();
        for old in &older.structs {
            match by_name.get(&*old.name) {
                Some(&new) => self.record(&old.name, old.record, new),
                None if used.contains(&old.record) => {}
                None => self.changes.push(format!("the struct `{}` was removed or renamed", old.name)),
            }
        }
    }

    fn fields(&mut self, kind: &str, older: &'a [FieldShape], newer: &'a [FieldShape]) {
        self.require(older[0].name == newer[0].name, "position", kind);
        for (path, old, new) in self.pairs(("field", &format!("{kind}.")), older, newer, |it| &it.name) {
            self.require(old.audience == new.audience, "audience", &path);
            self.shape(&path, &old.shape, &new.shape);
        }
    }

    fn record(&mut self, path: &str, older: usize, newer: usize) {
        if !self.records.insert((older, newer)) {
            return;
        }
        let older = &self.older.records[older];
        let newer = &self.newer.records[newer];
        let pairs = self.pairs(("field", &format!("{path}.")), older, newer, |it| &it.name);
        let is_complete = pairs.len() == older.len();
        let names: HashSet<&str> = older.iter().map(|member| &*member.name).collect();
        let (kept, added): (Vec<&Member>, _) = newer.iter().partition(|member| names.contains(&*member.name));
        let is_in_order = kept.iter().map(|member| &member.name).eq(older.iter().map(|member| &member.name));
        self.require(is_in_order || !is_complete, "order of the fields", path);
        for member in added.iter().filter(|member| !has_default(self.newer, &member.shape)) {
            let name = &member.name;
            self.changes.push(format!("the new field `{path}.{name}` holds an id, so it must be optional"));
        }
        for (path, old, new) in pairs {
            self.shape(&path, &old.shape, &new.shape);
        }
    }

    fn shape(&mut self, path: &str, older: &Shape, newer: &Shape) {
        match (older, newer) {
            (Shape::Enum(old), Shape::Enum(new)) => self.enumeration(path, *old, *new),
            (Shape::Record(old), Shape::Record(new)) => self.record(path, *old, *new),
            (Shape::Optional(old), Shape::Optional(new)) => self.shape(path, old, new),
            (Shape::List(old, old_max), Shape::List(new, new_max)) if old_max == new_max => {
                self.shape(path, old, new)
            }
            (Shape::Map(old_key, old, old_max), Shape::Map(new_key, new, new_max)) if old_max == new_max => {
                self.shape(&format!("{path}.key"), old_key, new_key);
                self.shape(path, old, new);
            }
            _ if older == newer => {}
            _ => self.changes.push(format!("`{path}` changed from <{}> to <{}>", label(older), label(newer))),
        }
    }

    fn enumeration(&mut self, path: &str, older: usize, newer: usize) {
        if !self.enums.insert((older, newer)) {
            return;
        }
        let older = &self.older.enums[older].values;
        let newer = &self.newer.enums[newer].values;
        for (path, old, new) in self.pairs(("enum value", &format!("{path}.")), older, newer, |it| &it.name) {
            self.require(old.number == new.number, "number", &path);
        }
    }
}
