//! Reads [types](Type) from a schema's description.

use roomcast_wire::description::{Description, EnumShape, FieldShape, KindShape, Shape};
use roomcast_wire::table::KindDef;
use roomcast_wire::{AnyValue, FieldType, FieldValue, Tick, TickTime};
use serde_json::{Value, json};

use crate::types::{Enum, Member, Type};
use crate::{decode, from_any, label};

/// Reads types from a schema's description.
pub struct Types<'a>(pub &'a Description);

impl Types<'_> {
    pub fn fields(&self, kind: &KindDef, shape: &KindShape, only_saved: bool) -> Option<Vec<Member>> {
        let fields = kind.fields.iter().zip(&shape.fields).filter(|(field, _)| field.is_saved || !only_saved);
        fields.map(|(field, shape)| self.field(&field.ty, shape)).collect()
    }

    fn field(&self, field_type: &FieldType, field: &FieldShape) -> Option<Member> {
        let mut ty = self.ty(&field.shape)?;
        if let Type::Enum(values) = &mut ty {
            values.is_open = true;
        }
        let at = TickTime { tick: Tick(0), fraction: 0.0, ticks_per_second: 1 };
        let default = match ty {
            Type::List { .. } => json!([]),
            Type::Map { .. } => json!({}),
            _ => from_any(&ty, AnyValue::load(field_type, &field.initial, at)?)?,
        };
        Some(Member { name: field.name.clone(), ty, default })
    }

    pub fn members(&self, record: usize) -> Option<Vec<Member>> {
        let mut members = Vec::new();
        for member in &self.0.records[record] {
            let ty = self.ty(&member.shape)?;
            let default = match ty {
                Type::Struct(_) => json!({}),
                Type::Player | Type::Entity => Value::Null,
                _ => decode(&ty, &member.default).ok()?,
            };
            members.push(Member { name: member.name.clone(), ty, default });
        }
        Some(members)
    }

    fn ty(&self, shape: &Shape) -> Option<Type> {
        let boxed = |shape| self.ty(shape).map(Box::new);
        Some(match shape {
            Shape::Fixed { label, .. } | Shape::Bytes { label } => label::parse(label)?,
            Shape::Player => Type::Player,
            Shape::Entity => Type::Entity,
            Shape::Enum(index) => Type::Enum(enumeration(&self.0.enums[*index])),
            Shape::Record(index) => Type::Struct(self.members(*index)?),
            Shape::Optional(value) => Type::Optional(boxed(value)?),
            Shape::List(item, max) => Type::List { item: boxed(item)?, max: *max },
            Shape::Map(key, value, max) => Type::Map { key: boxed(key)?, value: boxed(value)?, max: *max },
        })
    }
}

fn enumeration(shape: &EnumShape) -> Enum {
    let names: std::collections::BTreeMap<i64, _> =
        shape.values.iter().map(|value| (value.number.into(), value.name.clone())).collect();
    let fallbacks = (shape.values.iter())
        .filter_map(|value| Some((value.name.clone(), names.get(&value.fallback?.into())?.clone())))
        .collect();
    Enum { names, fallbacks, is_open: false }
}
