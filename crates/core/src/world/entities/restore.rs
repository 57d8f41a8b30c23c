//! Puts saved entities into a new world, under the ids that they had.

use glam::Vec3;
use roomcast_wire::{Audience, EntityId};

use super::{Entity, World, WorldError};
use crate::pool::LinkedLists;
use crate::world::{Grid, Kind};

impl World {
    /// Spawns an entity with this id and its default values. Until [`finish_restoring`](Self::finish_restoring), nothing else
    /// may be spawned.
    pub(crate) fn restore(&mut self, id: EntityId, kind: Kind) -> Result<(), WorldError> {
        self.reserve_slot(id);
        let slot = &mut self.entities[id.index()];
        if slot.alive {
            return Err(WorldError::Full);
        }
        slot.id.generation = id.generation.wrapping_sub(1);
        self.free.push(id.index);
        let layout = self.layout.kind(kind);
        self.spawn(kind, layout.position(&layout.initial, self.now)).map(drop)
    }

    /// Adds empty slots up to the index of `id`.
    pub(crate) fn reserve_slot(&mut self, id: EntityId) {
        for index in self.entities.len()..=id.index() {
            self.grow(Entity {
                id: EntityId { index: index as u16, generation: 0 },
                kind: Kind::PLAYER,
                alive: false,
                hidden: false,
                is_filtered: false,
                audience: Audience::Everyone,
                team: None,
                owner: None,
                cell: 0,
                position: Vec3::ZERO,
                is_dirty: false,
            });
        }
    }

    /// Frees the empty slots that are not reserved. Their generations continue from `next_generation`, so that a saved id
    /// of an entity that is gone never finds a new entity.
    pub(crate) fn finish_restoring(&mut self, next_generation: u32, is_reserved: impl Fn(u16) -> bool) {
        self.first_generation = next_generation;
        self.next_generation = self.next_generation.max(next_generation);
        for slot in self.entities.iter_mut().rev().filter(|slot| !slot.alive && !is_reserved(slot.id.index)) {
            slot.id.generation = next_generation.wrapping_sub(1);
            self.free.push(slot.id.index);
        }
    }

    /// Changes the grid of a world that has not been replicated yet.
    pub(crate) fn set_grid(&mut self, grid: Grid) {
        self.grid = grid;
        self.by_cell = LinkedLists::new(grid.cells() * self.layout.kinds());
        for index in 0..self.entities.len() {
            let Entity { alive, kind, position, .. } = self.entities[index];
            let cell = grid.cell_at(position);
            self.entities[index].cell = cell;
            if alive {
                self.by_cell.insert(self.cell_list(cell, kind), index);
            }
        }
    }
}
