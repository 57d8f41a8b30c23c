//! The parts of a save that this build cannot show to its game, and the three-way merge that keeps them.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::Object;

/// The difference between a stored value and the value that the game sees.
#[derive(Debug)]
pub enum Unknown {
    /// The game sees `seen`. As long as it does not change that, `stored` is written.
    Value { stored: Value, seen: Value },
    /// A struct or a map, with entries that the game does not see, or sees only in part.
    Object { hidden: Object, known: Vec<(String, Unknown)> },
    /// A list, with each item that the game sees, and the index of each that it does not.
    List { items: Vec<(Value, Option<Unknown>)>, hidden: Vec<(usize, Value)>, first_field: Option<String> },
}

impl Unknown {
    pub(crate) fn object(hidden: Object, known: Vec<(String, Self)>) -> Option<Self> {
        (!hidden.is_empty() || !known.is_empty()).then_some(Self::Object { hidden, known })
    }

    /// Turns the game's value into the value to store. Returns the difference between those two, for the next merge. So
    /// what the game has once replaced or removed does not come back.
    pub fn merge(&self, value: &mut Value) -> Option<Self> {
        match (self, value) {
            (Self::Value { stored, seen }, value) if value == seen => {
                Some(Self::Value { stored: stored.clone(), seen: std::mem::replace(value, stored.clone()) })
            }
            (Self::Object { .. }, Value::Object(fields)) => self.merge_fields(fields),
            (Self::List { items: before, hidden, first_field }, Value::Array(list)) => {
                let origins = find_origins(before, list, first_field.as_deref());
                let merge = |(item, origin): (&mut Value, Option<usize>)| {
                    (item.clone(), origin.and_then(|origin| before[origin].1.as_ref()?.merge(item)))
                };
                let items = list.iter_mut().zip(origins).map(merge).collect();
                for (index, item) in hidden {
                    list.insert(list.len().min(*index), item.clone());
                }
                Some(Self::List { items, hidden: hidden.clone(), first_field: first_field.clone() })
            }
            _ => None,
        }
    }

    /// Does the same as [`merge`](Self::merge), for the fields of a struct or the entries of a map.
    pub fn merge_fields(&self, fields: &mut Object) -> Option<Self> {
        let Self::Object { hidden, known } = self else { return None };
        let merge =
            |(name, unknown): &(String, Self)| Some((name.clone(), unknown.merge(fields.get_mut(name)?)?));
        let known = known.iter().filter_map(merge).collect();
        let mut hidden = hidden.clone();
        hidden.retain(|name, _| !fields.contains_key(name));
        fields.extend(hidden.clone());
        Self::object(hidden, known)
    }
}

/// Returns the index in `before` that each item had. Items have no ids, so an item is the first unmatched one that is
/// equal to it, or else the first unmatched one that has the same first field.
fn find_origins(
    before: &[(Value, Option<Unknown>)],
    now: &[Value],
    first_field: Option<&str>,
) -> Vec<Option<usize>> {
    let mut origins = vec![None; now.len()];
    let mut is_matched = vec![false; before.len()];
    for field in [None].into_iter().chain(first_field.map(Some)) {
        let mut unmatched = HashMap::<_, VecDeque<_>>::new();
        for (index, (item, _)) in before.iter().enumerate().filter(|&(index, _)| !is_matched[index]) {
            unmatched.entry(field.map_or(item, |name| &item[name])).or_default().push_back(index);
        }
        for (item, origin) in now.iter().zip(&mut origins).filter(|(_, origin)| origin.is_none()) {
            *origin = unmatched.get_mut(field.map_or(item, |name| &item[name])).and_then(VecDeque::pop_front);
            if let Some(index) = *origin {
                is_matched[index] = true;
            }
        }
    }
    origins
}
