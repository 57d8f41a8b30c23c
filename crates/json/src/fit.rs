//! Fits stored JSON to this build's types. The result is the value that the game sees, and what it does not see.

use std::fmt::{self, Display};

use roomcast_wire::glam::Vec3;
use roomcast_wire::{AnyValue, FieldValue, InvalidValue, MAX_FIELD_COMPONENTS, Tick, TickTime};
use serde_json::Value;

use super::fields::{from_any, to_any};
use super::plain::Plain;
use super::{Object, Unknown, packed};
use crate::types::{Member, Type, find};

/// A stored value that its type cannot hold.
#[derive(Debug)]
pub struct Misfit {
    path: String,
    problem: String,
    /// Whether the value is a name that its enum lacks.
    is_unknown_name: bool,
}

impl Misfit {
    pub(crate) fn new(problem: impl Display) -> Self {
        Self { path: String::new(), problem: problem.to_string(), is_unknown_name: false }
    }

    fn of(ty: &Type, stored: &Value) -> Self {
        let is_unknown_name = matches!(ty, Type::Enum(_)) && stored.is_string();
        Self { is_unknown_name, ..Self::new(format_args!("is {:.60}, and must be {ty}", stored.to_string())) }
    }

    /// Puts a field's name, a map's key or a list's index in front of the path.
    pub(crate) fn within(self, step: impl Display) -> Self {
        let separator = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{}{separator}{}", step.to_string().escape_debug(), self.path), ..self }
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{:.200}` {}", self.path, self.problem)
    }
}

impl From<InvalidValue> for Misfit {
    fn from(error: InvalidValue) -> Self {
        Self::new(format_args!("cannot be encoded: {error}"))
    }
}

/// What is done with data that this build does not know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fitter {
    /// It is refused.
    Strict,
    /// It is set aside. An unknown enum value without a fallback is seen as its field's default.
    Lenient,
    /// It is set aside. An unknown enum value without a fallback hides its item, because a default would make it another item.
    WithinItem,
}

type Fitted<T = Value> = Result<(T, Option<Unknown>), Misfit>;

impl Fitter {
    pub fn structure(self, members: &[Member], stored: &Object) -> Fitted<Object> {
        let hidden = self.unknown_fields(members, stored)?;
        let mut seen = Object::new();
        let mut known = Vec::new();
        for member in members {
            let fitted = self.member(member, stored.get(&member.name).unwrap_or(&member.default));
            let (value, unknown) = fitted.map_err(|misfit| misfit.within(&member.name))?;
            seen.insert(member.name.clone(), value);
            known.extend(unknown.map(|unknown| (member.name.clone(), unknown)));
        }
        Ok((seen, Unknown::object(hidden, known)))
    }

    pub(crate) fn unknown_fields(self, members: &[Member], stored: &Object) -> Result<Object, Misfit> {
        let keep = |(name, value): (&String, &Value)| {
            self.refuse_if_strict(|| "is not a saved field".into()).map_err(|misfit| misfit.within(name))?;
            Ok((name.clone(), value.clone()))
        };
        stored.iter().filter(|(name, _)| find(members, name).is_none()).map(keep).collect()
    }

    pub(crate) fn refuse_if_strict(self, problem: impl FnOnce() -> String) -> Result<(), Misfit> {
        if self == Self::Strict { Err(Misfit::new(problem())) } else { Ok(()) }
    }

    pub(crate) fn member(self, member: &Member, stored: &Value) -> Fitted {
        match self.value(&member.ty, stored) {
            Err(misfit) if misfit.is_unknown_name && self == Self::Lenient => {
                Ok(seen_as(member.default.clone(), stored))
            }
            fitted => fitted,
        }
    }

    pub(crate) fn value(self, ty: &Type, stored: &Value) -> Fitted {
        let seen = match (ty, stored) {
            (Type::Struct(members), Value::Object(fields)) => {
                return self.structure(members, fields).map(|(seen, unknown)| (seen.into(), unknown));
            }
            (Type::List { item, max }, Value::Array(items)) => return self.list(item, *max, items),
            (Type::Map { key, value, max }, Value::Object(entries)) => {
                return self.map(key, value, *max, entries);
            }
            (Type::Optional(_), Value::Null) => Some(Value::Null),
            (Type::Optional(value), _) => match self.value(value, stored) {
                Err(misfit) if misfit.is_unknown_name && misfit.path.is_empty() && self != Self::Strict => {
                    Some(Value::Null)
                }
                fitted => return fitted,
            },
            (Type::Enum(values), _) => match values.value_from_json(stored) {
                Some(number) => Some(values.value_to_json(number)),
                None if self == Self::Strict => None,
                None => stored.as_str().and_then(|name| values.fallback(name)).map(Value::from),
            },
            _ => fit_plain(ty, stored),
        };
        seen.map(|seen| seen_as(seen, stored)).ok_or_else(|| Misfit::of(ty, stored))
    }

    /// Returns `None` for an item that is hidden.
    fn item<T>(
        self,
        is_full: bool,
        fit: impl FnOnce(Self) -> Result<T, Misfit>,
    ) -> Result<Option<T>, Misfit> {
        match self {
            _ if is_full => {
                self.refuse_if_strict(|| "is beyond the `max` of its list or map".into()).map(|()| None)
            }
            Self::Strict => fit(self).map(Some),
            _ => Ok(fit(Self::WithinItem).ok()),
        }
    }

    fn list(self, ty: &Type, max: u32, stored: &[Value]) -> Fitted {
        let mut items = Vec::new();
        let mut hidden = Vec::new();
        for (index, json) in stored.iter().enumerate() {
            let fitted = self.item(items.len() >= max as usize, |fitter| fitter.value(ty, json));
            match fitted.map_err(|misfit| misfit.within(index))? {
                Some(item) => items.push(item),
                None => hidden.push((index, json.clone())),
            }
        }
        if hidden.is_empty() && items.iter().all(|(_, unknown)| unknown.is_none()) {
            return Ok((items.into_iter().map(|(seen, _)| seen).collect(), None));
        }
        let seen = items.iter().map(|(seen, _)| seen.clone()).collect();
        Ok((seen, Some(Unknown::List { items, hidden, first_field: first_field(ty) })))
    }

    fn map(self, key: &Type, value: &Type, max: u32, stored: &Object) -> Fitted {
        let mut seen = Object::new();
        let mut known = Vec::new();
        let mut hidden = Object::new();
        for (text, json) in stored {
            let fit = |fitter: Self| check_key(key, text).and_then(|()| fitter.value(value, json));
            match self.item(seen.len() >= max as usize, fit).map_err(|misfit| misfit.within(text))? {
                Some((json, unknown)) => {
                    seen.insert(text.clone(), json);
                    known.extend(unknown.map(|unknown| (text.clone(), unknown)));
                }
                None => drop(hidden.insert(text.clone(), json.clone())),
            }
        }
        Ok((seen.into(), Unknown::object(hidden, known)))
    }
}

fn seen_as(seen: Value, stored: &Value) -> (Value, Option<Unknown>) {
    let unknown = (seen != *stored).then(|| Unknown::Value { stored: stored.clone(), seen: seen.clone() });
    (seen, unknown)
}

fn first_field(item: &Type) -> Option<String> {
    match item {
        Type::Struct(members) => members.first().map(|first| first.name.clone()),
        Type::Optional(item) => first_field(item),
        _ => None,
    }
}

/// Returns the value that the game will read.
fn fit_plain(ty: &Type, stored: &Value) -> Option<Value> {
    if let Type::Integer { min, max, .. } = *ty {
        return i128::from_json(stored).filter(|number| (min..=max).contains(number)).map(|it| it.to_json());
    }
    let Some(quantiser) = ty.quantiser() else {
        return packed::decode(ty, &packed::encode(ty, stored).ok()?).ok();
    };
    let mut value = to_any(ty, stored)?;
    // Dead reckoning can carry an entity out of its range, and its room must still open.
    if let (Type::Motion { axes, .. }, AnyValue::Motion(motion)) = (ty, &mut value) {
        let [min, max] = [axes.map(|axis| axis.min as f32), axes.map(|axis| axis.max as f32)].map(Vec3::from);
        motion.position = motion.position.clamp(min, max);
    }
    let components = &mut [0; MAX_FIELD_COMPONENTS][..quantiser.components()];
    let at = TickTime { tick: Tick(0), fraction: 0.0, ticks_per_second: 1 };
    quantiser.initial(components);
    value.store(&quantiser, components, at).ok()?;
    from_any(ty, AnyValue::load(&quantiser, components, at)?)
}

/// A key has one spelling and no fallback, or two entries could become one.
fn check_key(ty: &Type, text: &str) -> Result<(), Misfit> {
    let is_valid =
        Fitter::Strict.value(ty, &key_from_text(ty, text)).is_ok_and(|(key, _)| key_to_text(key) == text);
    is_valid.then_some(()).ok_or_else(|| Misfit::new(format_args!("has a key that is not {ty}")))
}

/// The keys of a JSON object are strings, so a number or a bool is written inside one.
pub(crate) fn key_to_text(key: Value) -> String {
    if let Value::String(text) = key { text } else { key.to_string() }
}

pub(crate) fn key_from_text(ty: &Type, text: &str) -> Value {
    match ty {
        Type::Bool | Type::Integer { .. } | Type::Player => text.parse().unwrap_or_default(),
        _ => text.into(),
    }
}
