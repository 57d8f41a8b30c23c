//! The server-wide pools that rooms draw effects and monsters from. Whether a pool is empty depends on other
//! rooms, so this is the one place where something enters a room other than by an input.

use super::effects::Effect;
use super::spawners::Monster;
use crate::pool::{Lease, SlotPool};

#[derive(Debug, Clone)]
pub(crate) struct Supply {
    effects: SlotPool<Option<Effect>>,
    monsters: SlotPool<Option<Monster>>,
}

impl Supply {
    pub(crate) fn new(effects: usize, monsters: usize) -> Self {
        Self { effects: SlotPool::new(effects, || None), monsters: SlotPool::new(monsters, || None) }
    }

    pub(crate) fn active_effects(&self) -> usize {
        self.effects.active()
    }

    pub(crate) fn active_monsters(&self) -> usize {
        self.monsters.active()
    }

    pub(super) fn effect(&mut self) -> Option<Lease<Option<Effect>>> {
        self.effects.acquire()
    }

    pub(super) fn monster(&mut self) -> Option<Lease<Option<Monster>>> {
        self.monsters.acquire()
    }
}
