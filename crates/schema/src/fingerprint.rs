//! Computes a schema's fingerprint with 64-bit FNV-1a. The server and a client compare fingerprints to check
//! that they use the same wire format.
//!
//! The hash covers layouts, ids, directions, channels and audiences. It also covers the names of items that
//! the wire format identifies only by position, because swapping two `int` fields does not change the layout.
//!
//! It does not cover the rules that only the server applies, such as relays, ownership and effect pools. So a team can
//! change those without a new client.
//!
//! A change to what is hashed would make every existing client incompatible with its server, so a test checks
//! the exact value.

use roomcast_wire::{fnv1a, fnv1a_continued};

use crate::keywords::{AUDIENCES, CHANNELS};
use crate::model::{Direction, Field, Model, Role, Steps, Type};

/// The state of a 64-bit FNV-1a hash.
#[derive(Clone, Copy)]
struct Fnv1a(u64);

impl Fnv1a {
    const EMPTY: Self = Self(fnv1a(&[]));

    fn bytes(self, bytes: &[u8]) -> Self {
        Self(fnv1a_continued(self.0, bytes))
    }

    fn number(self, number: impl Into<i128>) -> Self {
        self.bytes(&number.into().to_le_bytes())
    }

    fn word(self, word: &str) -> Self {
        self.bytes(word.as_bytes()).bytes(&[0])
    }

    fn choice<T: PartialEq>(self, words: &[(&str, T)], chosen: T) -> Self {
        words.iter().filter(|(_, meaning)| *meaning == chosen).fold(self, |hash, (word, _)| hash.word(word))
    }

    fn reals(self, reals: &[f64]) -> Self {
        reals.iter().fold(self, |hash, real| hash.number(real.to_bits()))
    }

    fn steps(self, axes: &[Steps]) -> Self {
        axes.iter().fold(self, |hash, axis| hash.reals(&[axis.min, axis.max, axis.precision]))
    }

    fn direction(self, to: Direction) -> Self {
        self.number(to as u8)
    }
}

/// The cached hashes of the named types, so that each type is hashed only once.
struct TypeHashes {
    enums: Vec<Fnv1a>,
    records: Vec<Fnv1a>,
}

impl TypeHashes {
    fn fields(&self, fields: &[Field]) -> Fnv1a {
        fields.iter().fold(Fnv1a::EMPTY, |hash, field| {
            hash.word(&field.name).choice(&AUDIENCES, field.audience).number(self.of(&field.ty).0)
        })
    }

    fn of(&self, ty: &Type) -> Fnv1a {
        let word = |word| Fnv1a::EMPTY.word(word);
        match ty {
            Type::Bool => word("bool"),
            Type::Int(int, None) => word(int.tag),
            Type::Int(_, Some((min, max))) => word("range").number(*min).number(*max),
            Type::Float(steps) => word("float").steps(steps.as_slice()),
            Type::Double => word("double"),
            Type::Vector(axes) => word("vector").steps(axes.as_slice().as_flattened()),
            Type::Rotation(precision) => word("rotation").reals(precision.as_slice()),
            Type::Text(max) => word("string").number(*max),
            Type::Bytes(max) => word("bytes").number(*max),
            Type::Player => word("player"),
            Type::Entity => word("entity"),
            Type::Parent => word("parent"),
            Type::Enum(index) => word("enum").number(self.enums[*index].0),
            Type::Record(index) => word("struct").number(self.records[*index].0),
            Type::List(item, max) => word("list").number(*max).number(self.of(item).0),
            Type::Map(key, value, max) => {
                word("map").number(*max).number(self.of(key).0).number(self.of(value).0)
            }
            Type::Optional(value) => word("optional").number(self.of(value).0),
            Type::Motion(axes, speed) => word("motion").steps(axes).reals(&[*speed]),
            Type::Spin(precision, speed) => word("spin").reals(&[*precision, *speed]),
        }
    }
}

pub(crate) fn of(model: &Model) -> u64 {
    let enums = model.enums.iter().map(|declared| {
        declared.values.iter().fold(Fnv1a::EMPTY, |hash, (name, number)| hash.word(name).number(*number))
    });
    let mut types = TypeHashes { enums: enums.collect(), records: Vec::new() };
    let mut hash = Fnv1a::EMPTY;
    for record in &model.records {
        let fields = types.fields(&record.fields);
        types.records.push(fields);
        let heading = match record.role {
            Role::Message { to, channel, .. } => hash.word("packet").direction(to).choice(&CHANNELS, channel),
            Role::Call { to, result, .. } => {
                hash.word("call").direction(to).number(result.map_or(0, |index| types.records[index].0))
            }
            Role::Struct | Role::Item | Role::Result => continue,
        };
        hash = heading.word(&record.name).number(fields.0);
    }
    for entity in &model.entities {
        let heading = hash.word("entity").choice(&AUDIENCES, entity.audience).number(entity.everywhere);
        hash = heading.word(&entity.name).number(types.fields(&entity.fields).0);
    }
    hash.0
}
