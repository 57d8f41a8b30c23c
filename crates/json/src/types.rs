//! The types of values. A store holds them as JSON, so their names here are part of the stored format.

use std::collections::BTreeMap;

use roomcast_wire::{FieldType, Scale};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Bool,
    /// Without `bytes`, it is encoded as its offset from `min`.
    Integer {
        min: i128,
        max: i128,
        bytes: Option<usize>,
    },
    Float(Option<Steps>),
    Double,
    Vector(Option<[Steps; 3]>),
    /// With its precision.
    Rotation(Option<f64>),
    Motion {
        axes: [Steps; 3],
        max_speed: f64,
    },
    Spin {
        precision: f64,
        max_speed: f64,
    },
    /// With its most bytes.
    String(u32),
    Bytes(u32),
    Player,
    Entity,
    Enum(Enum),
    Struct(Vec<Member>),
    Optional(Box<Type>),
    List {
        item: Box<Type>,
        max: u32,
    },
    Map {
        key: Box<Type>,
        value: Box<Type>,
        max: u32,
    },
}

/// The range and the precision of a number.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    pub min: f64,
    pub max: f64,
    pub precision: f64,
}

/// A field of an entity, or of a struct.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// An id has no default, so its own is null, which does not fit it.
    pub default: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Enum {
    /// The name of each number. There is at least one.
    pub names: BTreeMap<i64, String>,
    /// For the name of a value, the name that a build reads if it lacks that value.
    pub fallbacks: BTreeMap<String, String>,
    /// Whether it also holds the numbers between its values. An entity's field does, and an item does not.
    pub is_open: bool,
}

impl Enum {
    pub fn range(&self) -> (i64, i64) {
        let mut numbers = self.names.keys().copied();
        let min = numbers.next().unwrap_or(0);
        (min, numbers.next_back().unwrap_or(min))
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.names.iter().find(|(_, known)| *known == name).map(|(&number, _)| number)
    }

    /// Returns the first of a value's chain of fallbacks that this enum has.
    pub fn fallback(&self, name: &str) -> Option<&str> {
        let chain = std::iter::successors(self.fallbacks.get(name), |name| self.fallbacks.get(*name));
        chain.take(self.fallbacks.len()).find(|name| self.number(name).is_some()).map(String::as_str)
    }
}

impl Steps {
    pub fn scale(self) -> Scale {
        Scale::new(self.min, self.max, self.precision)
    }
}

impl Type {
    /// Returns how a value is quantised, or `None` if it is kept exactly.
    pub fn quantiser(&self) -> Option<FieldType> {
        Some(match *self {
            Self::Float(Some(steps)) => FieldType::float(steps.scale()),
            Self::Vector(Some(axes)) => FieldType::vector(axes.map(Steps::scale)),
            Self::Rotation(Some(precision)) => FieldType::rotation(precision),
            Self::Motion { axes, max_speed } => FieldType::motion(axes.map(Steps::scale), max_speed),
            Self::Spin { precision, max_speed } => FieldType::spin(precision, max_speed),
            _ => return None,
        })
    }

    /// Adds the fallbacks of the enum values that only `other` has.
    pub(crate) fn learn_fallbacks(&mut self, other: &Self) {
        match (self, other) {
            (Self::Enum(own), Self::Enum(other)) => own.fallbacks.extend(other.fallbacks.clone()),
            (Self::Struct(own), Self::Struct(other)) => learn_fallbacks(own, other),
            (Self::Optional(own), Self::Optional(other))
            | (Self::List { item: own, .. }, Self::List { item: other, .. })
            | (Self::Map { value: own, .. }, Self::Map { value: other, .. }) => own.learn_fallbacks(other),
            _ => {}
        }
    }
}

pub fn learn_fallbacks(own: &mut [Member], other: &[Member]) {
    for member in own {
        if let Some(other) = find(other, &member.name) {
            member.ty.learn_fallbacks(&other.ty);
        }
    }
}

pub fn find<'a>(members: &'a [Member], name: &str) -> Option<&'a Member> {
    members.iter().find(|member| member.name == name)
}
