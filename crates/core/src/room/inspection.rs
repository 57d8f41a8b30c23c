//! What the map reads from a room: a player's sight, copies of fields, and the level's walls. None of it is part of the
//! room's state.

use roomcast_wire::limits::{MAX_MAP_ITEM_BYTES, MAX_MAP_ITEMS};
use roomcast_wire::{AnyValue, EntityId, FieldValue, PlayerId, Walls};

use super::Room;
use crate::replication::{Sight, is_replicated};
use crate::world::{Entity, RawItems};

/// A copy of an entity, which another thread can convert to JSON.
#[derive(Debug)]
pub struct EntityCopy {
    /// Its id, kind, owner and team.
    pub entity: Entity,
    /// The entity that carries it.
    pub parent: Option<EntityId>,
    /// In the order of the schema.
    pub fields: Vec<FieldCopy>,
}

/// A copy of one field.
#[derive(Debug)]
pub struct FieldCopy {
    /// Its name in the schema.
    pub name: &'static str,
    /// Its value or its items.
    pub content: FieldContent,
    /// Whether the viewer is sent the field. Without a viewer, it says whether any client can be.
    pub is_sent: bool,
}

/// What a field holds.
#[derive(Debug)]
pub enum FieldContent {
    /// A single value.
    Value(Option<AnyValue>),
    /// The first items of a list or a map.
    Items {
        /// The items, encoded as in [`RawItems`].
        bytes: Vec<u8>,
        /// The number of the other items.
        left_out: usize,
    },
}

impl FieldContent {
    fn first_items(items: &RawItems, max_bytes: usize) -> Self {
        let mut bytes = Vec::new();
        let mut left_out = items.len();
        for item in items.iter().take(MAX_MAP_ITEMS) {
            if bytes.len() + item.encoded_len() > max_bytes {
                break;
            }
            item.write(&mut bytes);
            left_out -= 1;
        }
        Self::Items { bytes, left_out }
    }
}

impl Room {
    /// Makes the map draw a level's walls in this room: `room.show_walls(level.walls())`. It replaces the walls from an
    /// earlier call, and has no effect on the game or its clients.
    pub fn show_walls(&mut self, walls: Walls) {
        self.walls = Some(walls);
    }

    #[doc(hidden)]
    pub fn walls(&self) -> Option<&Walls> {
        self.walls.as_ref()
    }

    /// Returns what a player or a spectator is sent, or `None` if it is not in the room.
    #[doc(hidden)]
    pub fn sight(&self, player: PlayerId) -> Option<Sight<'_>> {
        let (viewer, is_hidden) = self.viewers().find(|(viewer, _)| viewer.player == player)?;
        Some(Sight::new(&self.world, viewer, is_hidden))
    }

    /// Copies an entity's fields, with a limited number of items from its lists and maps.
    #[doc(hidden)]
    pub fn inspect(&self, id: EntityId, sight: Option<&Sight<'_>>) -> Option<EntityCopy> {
        let world = &self.world;
        let entity = world.entity(id).ok()?;
        let kind = world.layout.kind(entity.kind);
        let components = world.components(id.index());
        let fields = (0..).zip(&kind.fields).map(|(index, field)| FieldCopy {
            name: field.name,
            content: match kind.collection(index) {
                Some(collection) => FieldContent::first_items(
                    &world.collections.get(id.index(), collection.slot).items,
                    MAX_MAP_ITEM_BYTES / kind.collections.len(),
                ),
                None => FieldContent::Value(AnyValue::load(
                    &field.ty,
                    &components[field.components.clone()],
                    world.now,
                )),
            },
            is_sent: match sight {
                Some(sight) => sight.receives(entity, field.part),
                None => is_replicated(world, entity, field.part),
            },
        });
        Some(EntityCopy {
            entity: *entity,
            parent: kind.parent(components, world.now),
            fields: fields.collect(),
        })
    }
}
