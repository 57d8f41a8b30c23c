//! Converts an entity's components from one version of a schema to another. A client decodes a chunk with the server's
//! widths, and converts each slot's values before it stores them. All later code sees only the client's own layout.

use std::sync::Arc;

use arrayvec::ArrayVec;
use roomcast_wire::Audience;
use roomcast_wire::description::{Description, EnumShape, FieldShape, KindShape, Shape};
use roomcast_wire::limits::MAX_COMPONENTS;

use super::{Kind, PARTS};

/// Where one of the client's components comes from.
#[derive(Debug)]
enum Source {
    /// The server's component with this index in its part.
    Component(usize),
    /// The same, for an enum. It holds the server's enum, and then the client's.
    Enum(usize, Box<[EnumShape; 2]>),
    /// The server lacks the field, so it has this default.
    Default(u32),
}

/// The conversion of one part of one of the server's kinds.
#[derive(Debug)]
pub(crate) struct PartMap {
    /// The width of each of the server's components.
    pub(crate) bits: Vec<u32>,
    /// The client's kind. It is `None` if the client knows none of the part's fields.
    pub(crate) kind: Option<Kind>,
    sources: Vec<Source>,
}

impl PartMap {
    /// Returns the client's components for the server's.
    pub(crate) fn convert(&self, values: &[u32]) -> ArrayVec<u32, MAX_COMPONENTS> {
        let convert = |source: &Source| match source {
            Source::Component(index) => values[*index],
            Source::Default(value) => *value,
            Source::Enum(index, enums) => {
                let [from, to] = &**enums;
                let number = (from.range().0 as i32).wrapping_add_unsigned(values[*index]);
                // An unknown value keeps its number, which is then outside the client's enum.
                from.resolve(number, to).unwrap_or(number).wrapping_sub(to.range().0 as i32).cast_unsigned()
            }
        };
        self.sources.iter().map(convert).collect()
    }
}

/// The conversions of all the server's kinds, apart from the kind of effects.
#[derive(Debug)]
pub(crate) struct StateMap {
    pub(crate) kinds: Vec<[Arc<PartMap>; PARTS.len()]>,
    /// For each of the client's kinds, one bit for each field that the server lacks. The client keeps those fields in
    /// part 0, so that they have their defaults whenever it has the entity.
    pub(crate) lacking: Vec<u64>,
    /// For each of the client's kinds, the field by which the server turns the children of such an entity.
    pub(crate) rotations: Vec<ParentRotation>,
}

/// The field by which a parent turns its children.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ParentRotation {
    /// The kind has none.
    Absent,
    /// The client's field with this index.
    Field(u8),
    /// A field that the client lacks.
    Unknown,
}

fn parent_rotation(server: &Description, own: &KindShape) -> ParentRotation {
    let turns = |field: &&FieldShape| {
        let Shape::Fixed { label, .. } = &field.shape else { return false };
        field.audience == Audience::Everyone && (label.starts_with("rotation") || label.starts_with("spin"))
    };
    let Some(theirs) = find_kind(server, &own.name).and_then(|(_, kind)| kind.fields.iter().find(turns))
    else {
        return ParentRotation::Absent;
    };
    let index = own.fields.iter().position(|field| field.name == theirs.name);
    index.map_or(ParentRotation::Unknown, |index| ParentRotation::Field(index as u8))
}

fn find_kind<'a>(description: &'a Description, name: &str) -> Option<(Kind, &'a KindShape)> {
    (0..).map(Kind).zip(&description.kinds).find(|(_, kind)| kind.name == name)
}

impl StateMap {
    /// One of the two schemas must be a growth of the other.
    pub(crate) fn new(server: &Description, client: &Description) -> Self {
        let lacking = |kind: &KindShape| {
            let theirs = find_kind(server, &kind.name).map_or(&[][..], |(_, kind)| &kind.fields);
            let is_lacking = |field: &FieldShape| theirs.iter().all(|other| other.name != field.name);
            kind.fields.iter().rev().fold(0, |bits, field| bits << 1 | u64::from(is_lacking(field)))
        };
        let parts = |kind| PARTS.map(|audience| Arc::new(map_part(server, client, kind, audience)));
        Self {
            kinds: server.kinds.iter().map(parts).collect(),
            lacking: client.kinds.iter().map(lacking).collect(),
            rotations: client.kinds.iter().map(|kind| parent_rotation(server, kind)).collect(),
        }
    }
}

fn map_part(server: &Description, client: &Description, kind: &KindShape, audience: Audience) -> PartMap {
    let mut bits = Vec::new();
    let mut starts = Vec::new();
    for field in &kind.fields {
        starts.push(bits.len());
        if field.audience == audience {
            bits.extend(server.widths(field));
        }
    }
    let own_kind = find_kind(client, &kind.name);
    let mut sources = Vec::new();
    for own in own_kind.iter().flat_map(|(_, own)| &own.fields) {
        match kind.fields.iter().zip(&starts).find(|(field, _)| field.name == own.name) {
            Some((field, _)) if field.audience != audience => {}
            Some((field, &start)) => match (&field.shape, &own.shape) {
                (&Shape::Enum(from), &Shape::Enum(to)) => sources
                    .push(Source::Enum(start, [server.enums[from].clone(), client.enums[to].clone()].into())),
                _ => sources.extend((start..start + own.initial.len()).map(Source::Component)),
            },
            None if audience == Audience::Everyone => {
                sources.extend(own.initial.iter().copied().map(Source::Default))
            }
            None => {}
        }
    }
    PartMap { bits, kind: own_kind.map(|(kind, _)| kind).filter(|_| !sources.is_empty()), sources }
}
