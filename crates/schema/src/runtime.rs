//! Builds a schema's table at run time, for a server that has no generated code. The table equals the one that the
//! generated Rust holds.

use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::limits::{DEFAULT_CALL_TIMEOUT, DEFAULT_CODELESS_GRACE_PERIOD};
use roomcast_wire::table::{
    CallType, EffectDef, FieldDef, KindDef, MessageType, QueueDef, RelayDef, RelayTo, Schema,
};

use crate::model::{Authority, Effect, Entity, Field, Model, Queue, Rating, Relay, Role, Type};
use crate::{Definition, validate};

impl Definition {
    /// Builds the [`Schema`] that the generated code would hold, for a game that loads its schema at run time.
    ///
    /// A `Schema` refers to static data, so its memory is never freed. Build it once.
    pub fn schema(&self) -> Schema {
        self.build_schema(None, Duration::ZERO)
    }

    /// Like [`schema`](Self::schema), but with the defaults of a server that has no game code. A packet that a client
    /// can send and that has no `relay` is relayed to the other players, and rooms have a grace period.
    pub fn codeless_schema(&self) -> Schema {
        self.build_schema(Some(RelayTo::Others), DEFAULT_CODELESS_GRACE_PERIOD)
    }

    /// Returns the id and the channel of the packet with this name.
    pub fn message_type(&self, name: &str) -> Option<MessageType> {
        self.roles(name).find_map(|role| match role {
            Role::Message { id, channel, .. } => Some(MessageType { id, channel }),
            _ => None,
        })
    }

    /// Returns the id and the timeout of the call with this name.
    pub fn call_type(&self, name: &str) -> Option<CallType> {
        self.roles(name).find_map(|role| match role {
            Role::Call { id, timeout_ms, .. } => {
                let timeout = timeout_ms.map_or(DEFAULT_CALL_TIMEOUT, |ms| Duration::from_millis(ms.into()));
                Some(CallType { id, timeout })
            }
            _ => None,
        })
    }

    fn roles(&self, name: &str) -> impl Iterator<Item = Role> {
        self.model.records.iter().filter(move |record| record.name == name).map(|record| record.role)
    }

    fn build_schema(&self, default_relay: Option<RelayTo>, default_grace: Duration) -> Schema {
        let model: &'static Model = Box::leak(Box::new(Arc::clone(&self.model)));
        let relays = model.records.iter().enumerate().filter_map(|(index, record)| {
            let Role::Message { id, channel, relay, .. } = record.role else { return None };
            let to = match relay {
                Relay::To(to) => to,
                Relay::Unspecified => default_relay?,
                Relay::Never => return None,
            };
            let is_valid = Box::leak(Box::new(move |bytes: &[u8]| validate::is_valid(model, index, bytes)));
            Some(RelayDef::new(id, channel, to, is_valid))
        });
        let effects = (model.effects.iter()).map(|Effect { name, count, ceiling, lifetime_ms }| {
            EffectDef::new(name, *count, *ceiling, *lifetime_ms)
        });
        let kinds = model.entities.iter().map(|entity| kind(model, entity));
        let room = model.room.unwrap_or_default();
        let schema = Schema::new(&model.name, self.fingerprint(), leak(kinds))
            .versions(model.version, model.oldest_version)
            .described(&model.description)
            .relays(leak(relays))
            .effects(leak(effects))
            .call_timeouts(leak(model.call_timeouts()))
            .room_types(leak(model.room_type_names()))
            .queues(leak(model.queues.iter().map(queue)))
            .grace_seconds(room.grace_seconds.unwrap_or(default_grace.as_secs()));
        let schema = if model.saves_rooms() { schema.saved_rooms(model.room_state_name()) } else { schema };
        room.max_players.map_or(schema, |max| schema.max_players(max))
    }
}

fn leak<T>(items: impl IntoIterator<Item = T>) -> &'static [T] {
    Vec::from_iter(items).leak()
}

fn queue(queue: &'static Queue) -> QueueDef {
    let plain = QueueDef::new(&queue.name, queue.size, queue.teams).timeout_seconds(queue.timeout_seconds);
    let typed = QueueDef { room_type: queue.room_type.as_deref(), ..plain };
    queue.rating.as_ref().map_or(typed, |Rating { field, default, window, widen_per_second }| {
        typed.rating(field, *default, *window, *widen_per_second)
    })
}

fn kind(model: &Model, entity: &'static Entity) -> KindDef {
    let Authority { client_spawns, ownership, owner_leaves } = entity.authority;
    let fields = leak(entity.fields.iter().map(|each| field(model, each)));
    KindDef {
        audience: entity.audience,
        everywhere: entity.everywhere,
        is_saved: entity.is_saved,
        client_spawns,
        ownership,
        owner_leaves,
        ..KindDef::new(&entity.name, fields)
    }
}

fn field(model: &Model, field: &'static Field) -> FieldDef {
    FieldDef {
        name: &field.name,
        ty: model.field_type(&field.ty),
        initial: field.default.as_ref().map(|_| leak(model.initial_components(field))),
        audience: field.audience,
        is_written_by_owner: field.is_written_by_owner,
        is_saved: field.is_saved,
        is_parent: matches!(field.ty, Type::Parent),
        numbers: model.writable_numbers(field).map(leak),
    }
}
