//! The running build: what it saves, and how it migrates what older builds have saved.

use std::panic::{AssertUnwindSafe, catch_unwind};

use roomcast_core::saves::Migration;
use roomcast_core::world::{KindDef, Schema};
use roomcast_json::Types;
use roomcast_wire::description::Description;

use crate::documents::Content;
use crate::layout::{Kind, Layout, Member};
use crate::{Result, incompatible};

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
