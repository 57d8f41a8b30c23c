//! Spawners, whose monsters exist only while players are near.
//!
//! A sector spawns its monsters once each time that it becomes active, a few per tick. When it becomes inactive, its
//! remaining monsters are despawned and return to the pool.

use std::collections::VecDeque;

use arrayvec::ArrayVec;
use roomcast_wire::EntityId;
use roomcast_wire::limits::{MAX_SPAWNERS_PER_SECTOR, MAX_SPAWNS_PER_TICK};

use crate::pool::{Lease, LinkedLists};
use crate::room::{Game, Room};
use crate::stopwatch::Hook;
use crate::world::{Cell, Kind, Sector, SectorChange, World, WorldError};

/// What a slot of the monster pool holds.
#[derive(Debug, Clone, Copy)]
pub(in crate::room) struct Monster {
    entity: EntityId,
    /// The cell that spawned the monster. It does not change when the monster moves.
    home: Cell,
}

#[derive(Debug, Clone, Copy)]
struct Spawner {
    kind: Kind,
    count: u16,
    /// The number of monsters that are still to be spawned for the current activation.
    pending: u16,
}

#[derive(Debug, Clone, Default)]
struct CellSpawners {
    spawners: ArrayVec<Spawner, MAX_SPAWNERS_PER_SECTOR>,
    is_queued: bool,
}

#[derive(Debug, Default)]
pub(in crate::room) struct Spawners {
    cells: Vec<CellSpawners>,
    /// The cells that may have pending monsters, oldest first.
    queue: VecDeque<Cell>,
    /// Indexed by the entity's index.
    monsters: Vec<Option<Lease<Option<Monster>>>>,
    by_home: LinkedLists,
}

impl Spawners {
    pub(in crate::room) fn new(cell_count: usize) -> Self {
        let cells = vec![CellSpawners::default(); cell_count];
        let queue = VecDeque::with_capacity(cell_count);
        Self { cells, queue, monsters: Vec::new(), by_home: LinkedLists::new(cell_count) }
    }

    pub(in crate::room) fn apply_change(&mut self, cell: Cell, change: SectorChange) {
        let spawners = &mut self.cells[cell as usize].spawners;
        match change {
            SectorChange::Loaded => {}
            SectorChange::Unloaded => spawners.clear(),
            SectorChange::Activated => {
                for spawner in spawners {
                    spawner.pending = spawner.count;
                }
                self.enqueue(cell);
            }
            SectorChange::Deactivated => {
                for spawner in spawners {
                    spawner.pending = 0;
                }
            }
        }
    }

    /// Returns a monster that a spawner in this cell has spawned.
    pub(in crate::room) fn first_monster(&self, world: &World, cell: Cell) -> Option<EntityId> {
        self.by_home.iter(cell as usize).next().map(|index| world.slots()[index].id)
    }

    /// Returns whether an entity is a spawner's monster.
    pub(in crate::room) fn has_monster(&self, entity: EntityId) -> bool {
        self.monsters.get(entity.index()).is_some_and(Option::is_some)
    }

    fn enqueue(&mut self, cell: Cell) {
        if !std::mem::replace(&mut self.cells[cell as usize].is_queued, true) {
            self.queue.push_back(cell);
        }
    }

    /// Returns a monster's slot to the pool, and does nothing for other entities. Call it before the entity is
    /// despawned.
    pub(in crate::room) fn release(&mut self, entity: EntityId) {
        let lease = self.monsters.get_mut(entity.index()).and_then(Option::take);
        if let Some(monster) = lease.and_then(|mut lease| lease.take()) {
            debug_assert_eq!(monster.entity, entity);
            self.by_home.remove(monster.home as usize, entity.index());
        }
    }

    /// Returns the cell and the index of the next spawner that has a pending monster.
    fn next_pending(&mut self) -> Option<(Cell, usize)> {
        loop {
            let cell = *self.queue.front()?;
            let in_cell = &mut self.cells[cell as usize];
            if let Some(index) = in_cell.spawners.iter().position(|spawner| spawner.pending > 0) {
                return Some((cell, index));
            }
            in_cell.is_queued = false;
            self.queue.pop_front();
        }
    }
}

impl Room {
    /// Adds a spawner to a loaded sector. Each time that the sector becomes active, the spawner spawns `count`
    /// monsters of a kind. The spawner is removed when the sector unloads. A monster that the game despawns is not
    /// replaced until the sector next becomes active.
    ///
    /// # Errors
    /// [`WorldError::NotFound`] if the sector is not loaded, and [`WorldError::TooManySpawners`] if it already has
    /// [`MAX_SPAWNERS_PER_SECTOR`] spawners.
    pub fn add_spawner(&mut self, sector: Sector, kind: Kind, count: u16) -> Result<(), WorldError> {
        self.check_kind("add_spawner", kind)?;
        let cell = self.world.grid.cell(sector).filter(|&cell| self.interest.is_loaded(cell));
        let cell = cell.ok_or(WorldError::NotFound)?;
        let spawner = Spawner { kind, count, pending: if self.interest.is_active(cell) { count } else { 0 } };
        if self.spawners.cells[cell as usize].spawners.try_push(spawner).is_err() {
            return Err(self.fault("add_spawner", format_args!("{sector:?}"), WorldError::TooManySpawners));
        }
        self.spawners.enqueue(cell);
        Ok(())
    }

    /// Spawns up to [`MAX_SPAWNS_PER_TICK`] pending monsters. They stay pending while the pool is empty or the room
    /// holds the maximum number of entities ([`WorldError::Full`]).
    pub(in crate::room) fn run_spawners(&mut self, game: &mut dyn Game) {
        for _ in 0..MAX_SPAWNS_PER_TICK {
            let Some((home, index)) = self.spawners.next_pending() else { return };
            let Some(mut lease) = self.pools.monster() else { return };
            let sector = self.world.grid.sector(home);
            let position = self.random_point(sector);
            let spawner = &mut self.spawners.cells[home as usize].spawners[index];
            let entity = match self.world.spawn(spawner.kind, position) {
                Ok(entity) => entity,
                Err(WorldError::Full) => return,
                Err(error) => {
                    tracing::warn!(?sector, %error, "a spawner's sector is outside its kind's range");
                    spawner.pending = 0;
                    continue;
                }
            };
            spawner.pending -= 1;
            *lease = Some(Monster { entity, home });
            self.spawners.monsters.resize_with(self.world.slots().len(), || None);
            self.spawners.monsters[entity.index()] = Some(lease);
            self.spawners.by_home.insert(home as usize, entity.index());
            self.timed(Hook::MonsterSpawned, |room| game.monster_spawned(room, entity, sector));
        }
    }
}
