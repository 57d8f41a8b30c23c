//! Converts the copy of an entity to JSON. That happens when a frame is serialised, and so never on an event loop.

use std::sync::Arc;

use roomcast_core::room::{EntityCopy, FieldContent, FieldCopy};
use roomcast_core::world::Kind;
use roomcast_json::{Member, Type, Types, decode_field, from_any, from_untyped};
use roomcast_wire::description::Description;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{EntityId, PlayerId, Schema};

/// The largest integer that JavaScript holds exactly.
const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;

/// An entity's id as one number, which has 48 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct EntityKey(u64);

impl From<EntityId> for EntityKey {
    fn from(id: EntityId) -> Self {
        Self(u64::from(id.generation) << 16 | u64::from(id.index))
    }
}

impl EntityKey {
    pub(super) fn id(self) -> Option<EntityId> {
        Some(EntityId { index: self.0 as u16, generation: (self.0 >> 16).try_into().ok()? })
    }
}

/// The names of a schema's kinds, and the types of their fields. A schema that is written by hand describes no types.
#[derive(Debug, Clone)]
pub(super) struct Inspector {
    kinds: Arc<[(&'static str, Vec<Member>)]>,
}

impl Inspector {
    pub(super) fn new(schema: &Schema) -> Self {
        let description = Description::read(schema.description).ok();
        let kinds = schema.kinds.iter().enumerate().map(|(index, kind)| {
            let members =
                description.as_ref().and_then(|it| Types(it).fields(kind, it.kinds.get(index)?, false));
            (kind.name, members.unwrap_or_default())
        });
        Self { kinds: kinds.collect() }
    }

    pub(super) fn describe(&self, is_seen: bool, copy: EntityCopy) -> Inspected {
        Inspected { inspector: self.clone(), is_seen, copy }
    }

    fn kind(&self, kind: Kind) -> (&'static str, &[Member]) {
        self.kinds.get(kind.index()).map_or(("effect", &[]), |(name, members)| (name, members))
    }
}

/// The selected entity.
#[derive(Debug)]
pub(super) struct Inspected {
    inspector: Inspector,
    is_seen: bool,
    copy: EntityCopy,
}

impl Serialize for Inspected {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let EntityCopy { entity, parent, fields } = &self.copy;
        let (kind, members) = self.inspector.kind(entity.kind);
        let fields = fields.iter().enumerate();
        let fields = fields.map(|(index, field)| field_json(field, members.get(index).map(|it| &it.ty)));
        json!({
            "key": EntityKey::from(entity.id),
            "kind": kind,
            "id": entity.id.to_string(),
            "owner": entity.owner.map(PlayerId::get),
            "team": entity.team.map(|team| team.0),
            "parent": parent.map(EntityKey::from),
            "seen": self.is_seen,
            "fields": fields.collect::<Value>(),
        })
        .serialize(serializer)
    }
}

fn field_json(field: &FieldCopy, ty: Option<&Type>) -> Value {
    let (value, left_out) = match (&field.content, ty) {
        (FieldContent::Value(value), Some(ty)) => (value.and_then(|value| from_any(ty, value)), 0),
        (FieldContent::Value(value), None) => (value.and_then(from_untyped), 0),
        (FieldContent::Items { bytes, left_out }, _) => {
            (ty.and_then(|ty| decode_field(ty, bytes).ok()), *left_out)
        }
    };
    let mut value = value.unwrap_or_default();
    quote_large_integers(&mut value);
    json!({ "name": field.name, "value": value, "sent": field.is_sent, "left_out": left_out })
}

fn quote_large_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.as_i128().is_some_and(|it| it.unsigned_abs() > MAX_SAFE_INTEGER) => {
            *value = number.to_string().into();
        }
        Value::Array(items) => items.iter_mut().for_each(quote_large_integers),
        Value::Object(members) => members.values_mut().for_each(quote_large_integers),
        _ => {}
    }
}
