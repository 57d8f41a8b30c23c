//! The server's entity store. Every change sets the entity's dirty flag, so replication examines only the entities
//! that have changed.

mod restore;

use std::sync::Arc;

use glam::Vec3;
use roomcast_wire::limits::{
    MAX_COLLECTION_BYTES, MAX_ENTITIES, MAX_ROOM_SAVE_BYTES, MAX_SAVE_BYTES, MAX_SPAWNERS_PER_SECTOR,
};
use roomcast_wire::{
    Audience, EntityId, FieldValue, InvalidValue, MAX_FIELD_COMPONENTS, Motion, PlayerId, Repr, TickTime,
};

use super::collections::Collections;
use super::crossings::Crossings;
use super::unsaved::Unsaved;
use super::{Cell, FarDetail, Field, Grid, Kind, Layout, Rules};
use crate::pool::LinkedLists;

/// The number of hash buckets for lookups by owner. Several owners can share a bucket.
pub(crate) const OWNER_LISTS: usize = 256;

pub(crate) fn owner_list(owner: PlayerId) -> usize {
    owner.get() as usize % OWNER_LISTS
}

/// A team. A player's team is the team of its avatar.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Team(pub u16);

/// Why a change to the world failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WorldError {
    /// The entity has been despawned, the player has left, the sector is not loaded, or the index is beyond the list.
    #[error("there is no such entity, player, loaded sector or item; it may be gone")]
    NotFound,
    /// The field belongs to another kind. Or the game tried to spawn, despawn or set the owner of an avatar or an
    /// effect, which only the room itself may do.
    #[error("that cannot be done to an entity of this kind")]
    WrongKind,
    /// A value is outside its field's range, or data such as a transfer's user data is too long.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    /// An entity cannot be spawned, because the room already holds [`MAX_ENTITIES`] entities. Avatars, monsters and
    /// playing effects count too.
    ///
    /// This is the only cause. It does not refer to the limits on players, spawners or effect pools. In a hook, `?`
    /// converts it to [`Refusal::Exhausted`](crate::Refusal::Exhausted).
    #[error("the room holds {MAX_ENTITIES} entities, which is the most; despawn some")]
    Full,
    /// The sector already has [`MAX_SPAWNERS_PER_SECTOR`] spawners.
    #[error(
        "the sector has {MAX_SPAWNERS_PER_SECTOR} spawners, which is the most; use fewer, each with a larger count"
    )]
    TooManySpawners,
    /// A list or a map would have more items than its `max`, or more than [`MAX_COLLECTION_BYTES`] bytes. In a hook, `?`
    /// converts it to [`Refusal::Exhausted`](crate::Refusal::Exhausted).
    #[error("the list or the map is full; it holds its `max` items, or {MAX_COLLECTION_BYTES} bytes")]
    CollectionFull,
    /// The saved lists and maps of one player or entity would have more than [`MAX_SAVE_BYTES`], or those of the room's
    /// entities more than [`MAX_ROOM_SAVE_BYTES`]. In a hook, `?` converts it to
    /// [`Refusal::Exhausted`](crate::Refusal::Exhausted).
    #[error(
        "the save would be too large; saved lists and maps hold {MAX_SAVE_BYTES} bytes for each player or entity, \
         and {MAX_ROOM_SAVE_BYTES} for the entities of a room"
    )]
    SaveTooLarge,
}

/// One entity slot. The entity's field values are stored separately, as components.
#[derive(Debug, Clone, Copy)]
pub struct Entity {
    /// The slot's index and its current generation.
    pub id: EntityId,
    /// The entity's kind.
    pub kind: Kind,
    /// Whether the slot holds an entity. It is `false` after a despawn.
    pub alive: bool,
    /// Whether the entity is hidden from all players.
    pub hidden: bool,
    /// Whether the entity has ever been hidden from a single viewer. It is then replicated in chunks of its own.
    pub(crate) is_filtered: bool,
    /// Which players receive the entity.
    pub audience: Audience,
    /// The entity's team.
    pub team: Option<Team>,
    /// The player who owns the entity.
    pub owner: Option<PlayerId>,
    pub(crate) cell: Cell,
    /// The position without quantisation, so that steps smaller than the precision accumulate. For a motion that has
    /// a velocity, it is updated in each tick.
    pub(crate) position: Vec3,
    is_dirty: bool,
}

/// What the game has changed, apart from the moves of clients. The server reads it to decide whether a message must
/// wait for the next tick's state, and resets it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Changes {
    pub(crate) has_any: bool,
    /// Whether an entity other than an effect has been spawned or despawned, or has changed its owner or visibility.
    pub(crate) has_structural: bool,
}

/// The entities of one room, with indexes by cell and by owner.
#[derive(Debug)]
pub struct World {
    pub layout: Arc<Layout>,
    pub grid: Grid,
    pub now: TickTime,
    /// Indexed by kind. It is empty if no kind has far detail.
    pub(crate) far_details: Vec<Option<FarDetail>>,
    pub(crate) changes: Changes,
    pub(crate) crossings: Crossings,
    pub(crate) collections: Collections,
    pub(crate) unsaved: Unsaved,
    /// The generation of the first entity in a new slot.
    first_generation: u32,
    /// No entity has had this generation or a later one.
    pub(crate) next_generation: u32,
    rules: Rules,
    /// Whether any kind has a motion as its position, which must be advanced in each tick.
    has_motions: bool,
    entities: Vec<Entity>,
    components: Vec<u32>,
    free: Vec<u16>,
    dirty: Vec<u16>,
    /// One list for each cell and kind.
    by_cell: LinkedLists,
    by_owner: LinkedLists,
}

impl World {
    pub(crate) fn new(layout: Arc<Layout>, grid: Grid, now: TickTime, rules: Rules) -> Self {
        Self {
            has_motions: rules != Rules::V1 && layout.has_motions(),
            by_cell: LinkedLists::new(grid.cells() * layout.kinds()),
            by_owner: LinkedLists::new(OWNER_LISTS),
            far_details: Vec::new(),
            changes: Changes::default(),
            crossings: Crossings::default(),
            collections: Collections::new(layout.max_collections),
            unsaved: Unsaved::default(),
            first_generation: 0,
            next_generation: 0,
            entities: Vec::new(),
            components: Vec::new(),
            free: Vec::new(),
            dirty: Vec::new(),
            layout,
            grid,
            now,
            rules,
        }
    }

    /// Begins the next tick. Each entity whose position is a motion moves to the position that the clients
    /// extrapolate for it (dead reckoning).
    pub(crate) fn advance(&mut self) {
        self.now.tick = self.now.tick.plus(1);
        if !self.has_motions {
            return;
        }
        for index in 0..self.entities.len() {
            let entity = &self.entities[index];
            let Some(scale) = self.layout.kind(entity.kind).motion().filter(|_| entity.alive) else {
                continue;
            };
            if scale.is_moving(self.components(index)) {
                self.update_position(index, scale.load(self.components(index), self.now).position);
                self.mark_unsaved(index);
            }
        }
    }

    /// Returns the longest distance that a motion moves an entity of this kind in one tick.
    #[inline]
    pub(crate) fn max_motion_step(&self, kind: Kind) -> f32 {
        let scale = self.layout.kind(kind).motion().filter(|_| self.has_motions);
        scale.map_or(0.0, |scale| scale.top_speed() / f32::from(self.now.ticks_per_second))
    }

    /// Returns every slot that has ever been used, by index. Some may not be alive.
    pub fn slots(&self) -> &[Entity] {
        &self.entities
    }

    #[inline]
    pub fn entity(&self, id: EntityId) -> Result<&Entity, WorldError> {
        self.entities
            .get(id.index())
            .filter(|entity| entity.alive && entity.id == id)
            .ok_or(WorldError::NotFound)
    }

    #[inline]
    pub fn components(&self, index: usize) -> &[u32] {
        &self.components[index * self.layout.stride..][..self.layout.stride]
    }

    pub(crate) fn components_mut(&mut self, index: usize) -> &mut [u32] {
        self.mark_dirty(index);
        &mut self.components[index * self.layout.stride..][..self.layout.stride]
    }

    pub(crate) fn spawn(&mut self, kind: Kind, position: Vec3) -> Result<EntityId, WorldError> {
        let index = match self.free.pop() {
            Some(index) => index,
            None if self.entities.len() < MAX_ENTITIES => self.entities.len() as u16,
            None => return Err(WorldError::Full),
        };
        let layout = self.layout.kind(kind);
        let former = self.entities.get(usize::from(index));
        let id = EntityId {
            index,
            generation: former.map_or(self.first_generation, |former| former.id.generation.wrapping_add(1)),
        };
        let entity = Entity {
            id,
            kind,
            alive: true,
            hidden: false,
            is_filtered: false,
            audience: layout.audience,
            team: None,
            owner: None,
            cell: self.grid.cell_at(position),
            position,
            is_dirty: former.is_some_and(|former| former.is_dirty),
        };
        match self.entities.get_mut(id.index()) {
            Some(slot) => *slot = entity,
            None => self.grow(entity),
        }
        let initial = &self.layout.kind(kind).initial;
        self.components[id.index() * self.layout.stride..][..initial.len()].copy_from_slice(initial);
        if self.layout.max_collections > 0 {
            self.collections.reset(id.index(), &self.layout.kind(kind).collections);
        }
        self.by_cell.insert(self.cell_list(entity.cell, kind), id.index());
        self.changes.has_structural |= kind != self.layout.effect();
        self.next_generation = self.next_generation.max(id.generation.wrapping_add(1));
        self.unsaved.take_change(id.index());
        self.mark_unsaved(id.index());
        if let Err(error) = self.set_position(id, position) {
            self.despawn(id);
            return Err(error);
        }
        Ok(id)
    }

    fn grow(&mut self, entity: Entity) {
        self.entities.push(entity);
        self.components.resize(self.entities.len() * self.layout.stride, 0);
        // Neither list can be longer than `entities`. Reserving here means that a tick that adds no slot does not
        // allocate.
        self.free.reserve(self.entities.capacity() - self.free.len());
        self.dirty.reserve(self.entities.capacity() - self.dirty.len());
        self.unsaved.grow(self.entities.len());
    }

    /// Despawns an entity. It does nothing if the entity does not exist.
    pub(crate) fn despawn(&mut self, id: EntityId) {
        if self.set_owner(id, None).is_ok() {
            let Entity { cell, kind, .. } = self.entities[id.index()];
            self.by_cell.remove(self.cell_list(cell, kind), id.index());
            if self.layout.kind(kind).is_saved {
                self.unsaved.room_bytes -= self.saved_bytes(id);
            }
            self.entities[id.index()].alive = false;
            self.free.push(id.index);
        }
    }

    #[inline]
    pub(crate) fn get<T: FieldValue>(&self, id: EntityId, field: Field<T>) -> Option<T> {
        let field = self.layout.field(self.entity(id).ok()?.kind, field)?;
        T::load(&field.ty, &self.components(id.index())[field.components.clone()], self.now)
    }

    #[inline]
    pub(crate) fn set<T: FieldValue>(
        &mut self,
        id: EntityId,
        field: Field<T>,
        value: T,
    ) -> Result<(), WorldError> {
        self.layout.field(self.entity(id)?.kind, field).ok_or(WorldError::WrongKind)?;
        self.store(id.index(), field.index.into(), value)
    }

    /// Sets an entity's position. If that is a motion, its velocity becomes zero.
    #[inline]
    pub(crate) fn set_position(&mut self, id: EntityId, position: Vec3) -> Result<(), WorldError> {
        match self.layout.kind(self.entity(id)?.kind).fields[0].ty.0 {
            Repr::Motion(_) => self.store(id.index(), 0, Motion { position, velocity: Vec3::ZERO }),
            _ => self.store(id.index(), 0, position),
        }
    }

    #[inline]
    fn store<T: FieldValue>(&mut self, index: usize, field_index: usize, value: T) -> Result<(), WorldError> {
        let field = &self.layout.kind(self.entities[index].kind).fields[field_index];
        let components = &mut self.components[index * self.layout.stride..][field.components.clone()];
        if self.rules == Rules::V1 && value.is_ignored_by_v1(&field.ty, components, self.now) {
            // The value is not stored, but its range is still checked.
            value.store(&field.ty, &mut [0; MAX_FIELD_COMPONENTS][..components.len()], self.now)?;
        } else if field.is_saved {
            let before = &mut [0; MAX_FIELD_COMPONENTS][..components.len()];
            before.copy_from_slice(components);
            value.store(&field.ty, components, self.now)?;
            if before != components {
                self.unsaved.mark(index);
            }
        } else {
            value.store(&field.ty, components, self.now)?;
        }
        self.mark_dirty(index);
        if field_index == 0
            && let Some(position) = value.as_position()
        {
            self.update_position(index, position);
        }
        Ok(())
    }

    /// Updates the position that queries use, and moves the entity to its new cell.
    #[inline]
    fn update_position(&mut self, index: usize, position: Vec3) {
        let Entity { kind, cell, owner, .. } = self.entities[index];
        let new_cell = self.grid.cell_after_move(cell, position);
        if new_cell != cell {
            self.by_cell.remove(self.cell_list(cell, kind), index);
            self.by_cell.insert(self.cell_list(new_cell, kind), index);
            self.entities[index].cell = new_cell;
            self.crossings.record(cell, new_cell, owner.filter(|_| kind == Kind::PLAYER));
            self.mark_dirty(index);
        }
        self.entities[index].position = position;
    }

    pub(crate) fn set_owner(&mut self, id: EntityId, owner: Option<PlayerId>) -> Result<(), WorldError> {
        if let Some(former) = std::mem::replace(&mut self.edit(id)?.owner, owner) {
            self.by_owner.remove(owner_list(former), id.index());
        }
        if let Some(owner) = owner {
            self.by_owner.insert(owner_list(owner), id.index());
        }
        Ok(())
    }

    /// Marks an entity as dirty and returns it, for a change to its visibility. Do not change its owner, cell or
    /// position through this, because they have their own methods.
    pub(crate) fn edit(&mut self, id: EntityId) -> Result<&mut Entity, WorldError> {
        self.changes.has_structural |= self.entity(id)?.kind != self.layout.effect();
        self.mark_dirty(id.index());
        self.mark_unsaved(id.index());
        Ok(&mut self.entities[id.index()])
    }

    pub(crate) fn owned_by(&self, owner: PlayerId) -> impl Iterator<Item = &Entity> {
        let listed = self.by_owner.iter(owner_list(owner)).map(|index| &self.entities[index]);
        listed.filter(move |entity| entity.owner == Some(owner))
    }

    pub(crate) fn near(&self, kind: Kind, point: Vec3, distance: f32) -> impl Iterator<Item = &Entity> {
        (self.grid.near(point, distance))
            .flat_map(move |cell| self.by_cell.iter(self.cell_list(cell, kind)))
            .map(|index| &self.entities[index])
            .filter(move |entity| {
                distance >= 0.0 && entity.position.distance_squared(point) <= distance * distance
            })
    }

    /// Takes the index of one dirty entity, which has been changed, spawned or despawned since it was last taken.
    #[inline]
    pub(crate) fn take_dirty(&mut self) -> Option<usize> {
        let index = usize::from(self.dirty.pop()?);
        self.entities[index].is_dirty = false;
        Some(index)
    }

    #[inline]
    pub(super) fn mark_dirty(&mut self, index: usize) {
        self.changes.has_any = true;
        if !std::mem::replace(&mut self.entities[index].is_dirty, true) {
            self.dirty.push(index as u16);
        }
    }

    /// Records a change to something other than a field, if the room saves the entity.
    #[inline]
    fn mark_unsaved(&mut self, index: usize) {
        if self.layout.kind(self.entities[index].kind).is_saved {
            self.unsaved.mark(index);
        }
    }

    fn cell_list(&self, cell: Cell, kind: Kind) -> usize {
        cell as usize * self.layout.kinds() + kind.index()
    }
}
