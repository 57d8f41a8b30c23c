//! A schema after it has been checked: all that the generators and the fingerprint see of it.

use crate::{Audience, Channel};

#[derive(Debug, Default)]
pub(super) struct Model {
    pub(super) name: String,
    pub(super) enums: Vec<Enum>,
    /// Each comes after those that it holds. Messages, and calls, are in the order of their ids.
    pub(super) records: Vec<Record>,
    /// The players' kind is first.
    pub(super) entities: Vec<Entity>,
}

#[derive(Debug)]
pub(super) struct Enum {
    pub(super) name: String,
    /// At least one.
    pub(super) values: Vec<(String, i32)>,
}

impl Enum {
    pub(super) fn range(&self) -> (i64, i64) {
        let numbers = self.values.iter().map(|&(_, number)| i64::from(number));
        (numbers.clone().min().unwrap_or(0), numbers.max().unwrap_or(0))
    }
}

/// Fields that are written one after another.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) fields: Vec<Field>,
    pub(super) extent: Extent,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Role {
    Struct,
    /// The item of a list, named after the list and what holds it.
    Item,
    Result,
    Message {
        id: u16,
        to: Direction,
        channel: Channel,
    },
    Call {
        id: u16,
        to: Direction,
        timeout_ms: Option<u32>,
        result: Option<usize>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Server,
    Client,
    Either,
}

/// How much a type holds, with its structs written out.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Extent {
    pub(super) values: usize,
    pub(super) depth: usize,
    /// Whether it holds text, bytes or a list.
    pub(super) borrows: bool,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) ty: Type,
    /// Everyone, outside an entity.
    pub(super) audience: Audience,
}

#[derive(Debug)]
pub(super) struct Entity {
    pub(super) name: String,
    /// The position is first.
    pub(super) fields: Vec<Field>,
    pub(super) audience: Audience,
    pub(super) everywhere: bool,
}

/// In an entity, every number but a `ulong` has its range, and every rotation its precision.
#[derive(Debug, Clone)]
pub(super) enum Type {
    Bool,
    Int(Int, Option<(i64, i64)>),
    Float(Option<Steps>),
    Double,
    Vector(Option<[Steps; 3]>),
    Rotation(Option<f64>),
    Text(u32),
    Bytes(u32),
    Player,
    Entity,
    Enum(usize),
    Record(usize),
    List(Box<Type>, u32),
    Optional(Box<Type>),
    Motion([Steps; 3], f64),
    Spin(f64, f64),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Steps {
    pub(super) min: f64,
    pub(super) max: f64,
    pub(super) precision: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Int {
    /// Its name in a schema, and in C#.
    pub(super) tag: &'static str,
    pub(super) bits: u32,
    pub(super) signed: bool,
}

impl Int {
    pub(super) fn from_tag(tag: &str) -> Option<Self> {
        const TAGS: [&str; 8] = ["byte", "sbyte", "ushort", "short", "uint", "int", "ulong", "long"];
        let index = TAGS.iter().position(|&known| known == tag)?;
        Some(Self { tag: TAGS[index], bits: 8 << (index / 2), signed: index % 2 == 1 })
    }

    pub(super) fn bounds(self) -> (i128, i128) {
        let min = if self.signed { -(1 << (self.bits - 1)) } else { 0 };
        (min, min + (1 << self.bits) - 1)
    }
}

impl Model {
    pub(super) fn extent(&self, ty: &Type) -> Extent {
        match ty {
            Type::Record(index) => {
                let Extent { values, depth, borrows } = self.records[*index].extent;
                let is_item = matches!(self.records[*index].role, Role::Item);
                Extent { values: values.max(1), depth: depth + usize::from(!is_item), borrows }
            }
            Type::List(item, _) => {
                let item = self.extent(item);
                Extent { depth: item.depth + 1, borrows: true, ..item }
            }
            Type::Optional(value) => self.extent(value),
            _ => Extent { values: 1, depth: 0, borrows: matches!(ty, Type::Text(_) | Type::Bytes(_)) },
        }
    }
}

impl Type {
    /// The record that this is, or is a list or an option of.
    pub(super) fn record(&self) -> Option<usize> {
        match self {
            Self::Record(index) => Some(*index),
            Self::List(inner, _) | Self::Optional(inner) => inner.record(),
            _ => None,
        }
    }
}
