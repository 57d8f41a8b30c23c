//! Schema evolution. A [`Description`] is a schema as data, which a server sends to a client that was built from another
//! version of the schema. That client then translates between the two versions, so the server always reads and writes its
//! own. Avro calls this *schema resolution*. `docs/protocol/schemas.md` gives the format and the rules.

mod changes;
mod format;
mod transcode;

pub use self::changes::{breaking_changes, check_peers, matching_structs};
pub use self::transcode::{TranscodeError, Transcoder};
use crate::{Audience, Channel, bit_length};

/// The names and the encodings of everything that a schema declares.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Description {
    /// The enums.
    pub enums: Vec<EnumShape>,
    /// The sequences of fields in messages. Each comes after the records that it contains.
    pub records: Vec<Vec<Member>>,
    /// The named structs, each with the index of its record.
    pub structs: Vec<NamedStruct>,
    /// The messages. The first has the id 1.
    pub messages: Vec<MessageShape>,
    /// The calls. The first has the id 1.
    pub calls: Vec<CallShape>,
    /// The kinds of entity.
    pub kinds: Vec<KindShape>,
}

/// The encoding of a value.
#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    /// A value of a fixed size.
    Fixed {
        /// The type with its range and precision, in words. Two types are the same if their labels are.
        label: String,
        /// The width of each component, in bits.
        widths: Vec<u8>,
    },
    /// A string or bytes in a message.
    Bytes {
        /// The type with its maximum size, in words.
        label: String,
    },
    /// A player's id in a message.
    Player,
    /// An entity's id in a message.
    Entity,
    /// The enum with this index.
    Enum(usize),
    /// The record with this index.
    Record(usize),
    /// A value that may be absent.
    Optional(Box<Shape>),
    /// A list of at most this many items.
    List(Box<Shape>, u32),
    /// A map from keys to values, with at most this many entries. Only an entity has one.
    Map(Box<Shape>, Box<Shape>, u32),
}

/// An enum, which has at least one value.
#[derive(Debug, Clone, PartialEq)]
pub struct EnumShape {
    /// The values, in the order of their numbers.
    pub values: Vec<EnumValue>,
}

/// One value of an enum.
#[derive(Debug, Clone, PartialEq)]
pub struct EnumValue {
    /// The value's name.
    pub name: String,
    /// The value's number.
    pub number: i32,
    /// The number of the value that stands for this one, for a peer that does not know it.
    pub fallback: Option<i32>,
}

/// A field of a record.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    /// The field's name.
    pub name: String,
    /// The field's encoding.
    pub shape: Shape,
    /// The encoded value that the field has when a peer lacks it. It is empty for a record, whose fields have their own
    /// defaults, and for an id, which has none.
    pub default: Vec<u8>,
}

/// A struct that the schema declares.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedStruct {
    /// The struct's name.
    pub name: String,
    /// The index of its record.
    pub record: usize,
}

/// The receiver of a message or a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Only the server receives it.
    Server,
    /// Only clients receive it.
    Client,
    /// Both ends receive it.
    Either,
}

/// A type of message.
#[derive(Debug, Clone, PartialEq)]
pub struct MessageShape {
    /// The message's name.
    pub name: String,
    /// Its receiver.
    pub to: Direction,
    /// Its channel.
    pub channel: Channel,
    /// The index of its record.
    pub record: usize,
}

/// A type of call.
#[derive(Debug, Clone, PartialEq)]
pub struct CallShape {
    /// The call's name.
    pub name: String,
    /// Its receiver.
    pub to: Direction,
    /// The index of the record of its arguments.
    pub arguments: usize,
    /// The index of the record of its result, which may have no fields.
    pub result: usize,
}

/// A kind of entity.
#[derive(Debug, Clone, PartialEq)]
pub struct KindShape {
    /// The kind's name.
    pub name: String,
    /// Its replicated fields. The position is first.
    pub fields: Vec<FieldShape>,
}

/// A replicated field.
#[derive(Debug, Clone, PartialEq)]
pub struct FieldShape {
    /// The field's name.
    pub name: String,
    /// The players who receive it.
    pub audience: Audience,
    /// Its encoding: fixed, an enum, a list or a map.
    pub shape: Shape,
    /// The components that it has in a new entity, and when the server lacks it.
    pub initial: Vec<u32>,
}

impl EnumShape {
    /// Returns the lowest and the highest number.
    pub fn range(&self) -> (i64, i64) {
        (self.values[0].number.into(), self.values[self.values.len() - 1].number.into())
    }

    fn find(&self, number: i32) -> Option<&EnumValue> {
        self.values.binary_search_by_key(&number, |value| value.number).ok().map(|index| &self.values[index])
    }

    /// Returns the number that stands for one of this enum's numbers in `other`: the same one if `other` has it, and
    /// otherwise its first fallback that `other` has.
    pub fn resolve(&self, number: i32, other: &Self) -> Option<i32> {
        let chain = std::iter::successors(Some(number), |&number| self.find(number)?.fallback);
        chain.take(self.values.len()).find(|&number| other.find(number).is_some())
    }
}

impl Description {
    /// Returns the width of each component of a replicated field. A list or a map has one component with no bits.
    pub fn widths(&self, field: &FieldShape) -> Vec<u32> {
        match &field.shape {
            Shape::Fixed { widths, .. } => widths.iter().map(|&width| width.into()).collect(),
            Shape::Enum(index) => {
                let (min, max) = self.enums[*index].range();
                vec![bit_length(max.abs_diff(min))]
            }
            _ => vec![0],
        }
    }

    /// Returns the record of the struct with this name.
    pub fn find_struct(&self, name: &str) -> Option<usize> {
        self.structs.iter().find(|named| named.name == name).map(|named| named.record)
    }
}
