//! The validated form of a schema. It is the only input of the generators and of the fingerprint.

use std::collections::BTreeMap;

pub(crate) use roomcast_wire::description::Direction;
use roomcast_wire::table::{OwnerLeaves, Ownership, RelayTo, SpawnQuota};
use roomcast_wire::{Audience, Channel, FieldType, Scale};

use crate::defaults::Literal;

#[derive(Debug, Default)]
pub(crate) struct Model {
    pub(crate) name: String,
    pub(crate) version: u32,
    /// The oldest version that a peer's schema may have.
    pub(crate) oldest_version: u32,
    /// The encoded description. It is empty if it would be too large.
    pub(crate) description: Vec<u8>,
    pub(crate) enums: Vec<Enum>,
    /// The records in dependency order: each comes after the records that it contains. Messages are in the
    /// order of their ids, and so are calls.
    pub(crate) records: Vec<Record>,
    /// The kinds of entity. The players' kind is first.
    pub(crate) entities: Vec<Entity>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) room: Option<RoomSettings>,
    /// The record that holds the game's own state in a saved room.
    pub(crate) room_state: Option<usize>,
    /// The records that hold the options of each type of room.
    pub(crate) room_types: Vec<usize>,
    pub(crate) queues: Vec<Queue>,
}

/// A matchmaking queue.
#[derive(Debug)]
pub(crate) struct Queue {
    pub(crate) name: String,
    pub(crate) size: usize,
    pub(crate) teams: usize,
    pub(crate) room_type: Option<String>,
    pub(crate) rating: Option<Rating>,
    pub(crate) timeout_seconds: u64,
}

/// The saved field by which a queue compares its players.
#[derive(Debug)]
pub(crate) struct Rating {
    pub(crate) field: String,
    pub(crate) default: f64,
    pub(crate) window: f64,
    pub(crate) widen_per_second: f64,
}

impl Model {
    /// Iterates over the id and the milliseconds of each call that has a timeout of its own.
    pub(crate) fn call_timeouts(&self) -> impl Iterator<Item = (u16, u32)> {
        self.records.iter().filter_map(|record| match record.role {
            Role::Call { id, timeout_ms, .. } => Some((id, timeout_ms?)),
            _ => None,
        })
    }
}

/// An effect pool.
#[derive(Debug)]
pub(crate) struct Effect {
    pub(crate) name: String,
    pub(crate) count: usize,
    pub(crate) ceiling: usize,
    pub(crate) lifetime_ms: u64,
}

/// The settings that each room opens with.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RoomSettings {
    pub(crate) max_players: Option<usize>,
    pub(crate) grace_seconds: Option<u64>,
    pub(crate) is_saved: bool,
}

/// Whether the server relays a packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relay {
    /// The schema does not say. Only a server with no game code relays the packet.
    Unspecified,
    Never,
    To(RelayTo),
}

/// What clients may do with the entities of one kind.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Authority {
    pub(crate) client_spawns: Option<SpawnQuota>,
    pub(crate) ownership: Ownership,
    pub(crate) owner_leaves: OwnerLeaves,
}

impl Default for Authority {
    fn default() -> Self {
        Self { client_spawns: None, ownership: Ownership::Fixed, owner_leaves: OwnerLeaves::Despawn }
    }
}

#[derive(Debug)]
pub(crate) struct Enum {
    pub(crate) name: String,
    /// The name and number of each value. There is at least one value.
    pub(crate) values: Vec<(String, i32)>,
    /// For the number of a value, the number that a peer reads if it does not know that value.
    pub(crate) fallbacks: BTreeMap<i32, i32>,
}

impl Enum {
    pub(crate) fn has_gaps(&self) -> bool {
        let (min, max) = self.range();
        max - min >= self.values.len() as i64
    }

    pub(crate) fn range(&self) -> (i64, i64) {
        let numbers = self.values.iter().map(|&(_, number)| i64::from(number));
        (numbers.clone().min().unwrap_or(0), numbers.max().unwrap_or(0))
    }
}

/// A sequence of fields that are encoded one after another. Each record becomes a generated struct.
#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) fields: Vec<Field>,
    pub(crate) extent: Extent,
}

/// The purpose of a record.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Role {
    Struct,
    /// The item of a list. It is named after the list and the record that contains the list.
    Item,
    Result,
    Message {
        id: u16,
        to: Direction,
        channel: Channel,
        relay: Relay,
    },
    Call {
        id: u16,
        to: Direction,
        timeout_ms: Option<u32>,
        result: Option<usize>,
    },
}

/// The size and nesting depth of a type, with its structs expanded.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Extent {
    pub(crate) values: usize,
    pub(crate) depth: usize,
    /// Whether the type contains text, bytes or a list, which Rust borrows from the datagram.
    pub(crate) borrows: bool,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// Who receives the field. It is always `Everyone` for a field that is not in an entity.
    pub(crate) audience: Audience,
    /// Whether the client that owns the entity may set the field.
    pub(crate) is_written_by_owner: bool,
    pub(crate) is_saved: bool,
    pub(crate) default: Option<Literal>,
}

#[derive(Debug)]
pub(crate) struct Entity {
    pub(crate) name: String,
    /// The replicated fields. The position is first.
    pub(crate) fields: Vec<Field>,
    pub(crate) audience: Audience,
    pub(crate) everywhere: bool,
    /// Whether its room saves it. It is `false` for the players' kind, whose saved fields belong to their clients.
    pub(crate) is_saved: bool,
    pub(crate) authority: Authority,
}

/// The type of a field. In an entity, every number except a `ulong` has a range, and every rotation has a
/// precision.
#[derive(Debug, Clone)]
pub(crate) enum Type {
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
    /// The entity that carries this one. It is replicated like `Entity`.
    Parent,
    Enum(usize),
    Record(usize),
    List(Box<Type>, u32),
    /// The key, the value and the most entries.
    Map(Box<Type>, Box<Type>, u32),
    Optional(Box<Type>),
    Motion([Steps; 3], f64),
    Spin(f64, f64),
}

/// The quantisation of a number: its range and the size of one step.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Steps {
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) precision: f64,
}

impl Steps {
    pub(crate) fn scale(self) -> Scale {
        Scale::new(self.min, self.max, self.precision)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Int {
    /// The name of the type, which is the same in a schema and in C#.
    pub(crate) tag: &'static str,
    pub(crate) bits: u32,
    pub(crate) signed: bool,
}

impl Int {
    pub(crate) fn from_tag(tag: &str) -> Option<Self> {
        const TAGS: [&str; 8] = ["byte", "sbyte", "ushort", "short", "uint", "int", "ulong", "long"];
        let index = TAGS.iter().position(|&known| known == tag)?;
        Some(Self { tag: TAGS[index], bits: 8 << (index / 2), signed: index % 2 == 1 })
    }

    pub(crate) fn bounds(self) -> (i128, i128) {
        let min = if self.signed { -(1 << (self.bits - 1)) } else { 0 };
        (min, min + (1 << self.bits) - 1)
    }
}

impl Model {
    /// Returns the only numbers that a client may set, for a field of an enum whose numbers have gaps.
    pub(crate) fn writable_numbers(&self, field: &Field) -> Option<Vec<i64>> {
        let Type::Enum(index) = field.ty else { return None };
        let declared = &self.enums[index];
        let numbers = || declared.values.iter().map(|&(_, number)| number.into()).collect();
        (field.is_written_by_owner && declared.has_gaps()).then(numbers)
    }

    /// Returns the replicated form of an entity's field.
    pub(crate) fn field_type(&self, ty: &Type) -> FieldType {
        match *ty {
            Type::Bool => FieldType::FLAG,
            Type::Int(_, None) => FieldType::LONG,
            Type::Int(_, Some((min, max))) => FieldType::int(min, max),
            Type::Enum(index) => {
                let (min, max) = self.enums[index].range();
                FieldType::int(min, max)
            }
            Type::Float(Some(steps)) => FieldType::float(steps.scale()),
            Type::Vector(Some(axes)) => FieldType::vector(axes.map(Steps::scale)),
            Type::Rotation(Some(precision)) => FieldType::rotation(precision),
            Type::Text(max) => FieldType::text(max as usize),
            Type::Player => FieldType::PLAYER,
            Type::Entity | Type::Parent => FieldType::ENTITY,
            Type::Motion(axes, speed) => FieldType::motion(axes.map(Steps::scale), speed),
            Type::Spin(precision, speed) => FieldType::spin(precision, speed),
            Type::List(_, max) => FieldType::list(max as usize),
            Type::Map(_, _, max) => FieldType::map(max as usize),
            _ => unreachable!("the reader lets no entity have a {ty:?}"),
        }
    }

    pub(crate) fn extent(&self, ty: &Type) -> Extent {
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
    /// Returns the index of the record that this type refers to, directly or through lists and optional
    /// values.
    pub(crate) fn record(&self) -> Option<usize> {
        match self {
            Self::Record(index) => Some(*index),
            Self::List(inner, _) | Self::Map(_, inner, _) | Self::Optional(inner) => inner.record(),
            _ => None,
        }
    }
}
