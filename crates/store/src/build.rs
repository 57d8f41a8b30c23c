//! The running build: what it saves, and how it migrates what older builds have saved.

use std::panic::{AssertUnwindSafe, catch_unwind};

use roomcast_core::saves::Migration;
use roomcast_core::world::{KindDef, Schema};
use roomcast_wire::description::{Description, EnumShape, FieldShape, KindShape, Shape};
use roomcast_wire::{AnyValue, FieldType, FieldValue, Tick, TickTime};
use serde_json::{Value, json};

use crate::documents::Content;
use crate::layout::{Enum, Kind, Layout, Member, Type, parse_label};
use crate::{Result, incompatible, json};

pub(crate) struct Build {
    pub(crate) game: &'static str,
    pub(crate) layout: Layout,
    /// All the fields of the players' kind. A handover carries also those that are not saved.
    pub(crate) avatar: Vec<Member>,
    pub(crate) migrations: Vec<Migration>,
}

impl Build {
    pub(crate) fn new(schema: &Schema, migrations: &[Migration]) -> Result<Self> {
        let version = schema.version();
        let min_version = migrations.iter().map(|migration| migration.version).max().unwrap_or(0);
        if min_version > version {
            return Err(incompatible(format_args!(
                "the game has a migration to version {min_version}, but its schema has version {version}; \
                 raise `version` in the schema"
            )));
        }
        let read = || {
            let description = Description::read(schema.description).ok()?;
            let types = Types(&description);
            let mut kinds = schema.kinds.iter().zip(&description.kinds);
            let (player, player_shape) = kinds.next()?;
            let saved =
                |(kind, shape): (&KindDef, _)| Some((kind.name.into(), types.fields(kind, shape, true)?));
            let state = |name: &str| {
                Some(Kind { name: name.into(), fields: types.members(description.find_struct(name)?)? })
            };
            let layout = Layout {
                version,
                min_version,
                player: Kind { name: player.name.into(), fields: types.fields(player, player_shape, true)? },
                entities: kinds.filter(|(kind, _)| kind.is_saved).map(saved).collect::<Option<_>>()?,
                state: schema.room_state.map_or(Some(None), |name| state(name).map(Some))?,
                room_types: (schema.room_types.iter().filter(|_| schema.saves_rooms))
                    .map(|name| state(name).map(|kind| (kind.name, kind.fields)))
                    .collect::<Option<_>>()?,
            };
            let avatar = types.fields(player, player_shape, false)?;
            Some(Self { game: schema.name(), layout, avatar, migrations: migrations.into() })
        };
        read().ok_or_else(|| {
            incompatible("the schema has no description, because it is too large; make it smaller")
        })
    }

    /// Runs the migrations that content from this version of the schema needs.
    pub(crate) fn migrate(&self, mut content: Content, from_version: i64) -> Result<Content> {
        for Migration { version, migrate } in
            self.migrations.iter().filter(|it| i64::from(it.version) > from_version)
        {
            let failed = |cause: String| {
                incompatible(format_args!(
                    "the migration of a `{}` to version {version} {cause}",
                    content.kind
                ))
            };
            let before = serde_json::to_string(&content).expect("its keys are strings");
            let after = catch_unwind(AssertUnwindSafe(|| migrate(&before)))
                .map_err(|_| failed("panicked".into()))?
                .map_err(|cause| failed(format!("failed: {cause}")))?;
            content = serde_json::from_str(&after).map_err(|cause| {
                failed(format!("did not return JSON with a `kind` and its `fields`: {cause}"))
            })?;
        }
        Ok(content)
    }
}

/// Reads types from a schema's description.
struct Types<'a>(&'a Description);

impl Types<'_> {
    fn fields(&self, kind: &KindDef, shape: &KindShape, only_saved: bool) -> Option<Vec<Member>> {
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
            _ => json::from_any(&ty, AnyValue::load(field_type, &field.initial, at)?)?,
        };
        Some(Member { name: field.name.clone(), ty, default })
    }

    fn members(&self, record: usize) -> Option<Vec<Member>> {
        let mut members = Vec::new();
        for member in &self.0.records[record] {
            let ty = self.ty(&member.shape)?;
            let default = match ty {
                Type::Struct(_) => json!({}),
                Type::Player | Type::Entity => Value::Null,
                _ => json::decode(&ty, &member.default).ok()?,
            };
            members.push(Member { name: member.name.clone(), ty, default });
        }
        Some(members)
    }

    fn ty(&self, shape: &Shape) -> Option<Type> {
        let boxed = |shape| self.ty(shape).map(Box::new);
        Some(match shape {
            Shape::Fixed { label, .. } | Shape::Bytes { label } => parse_label(label)?,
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
