//! The entities that have changed sector since the last tick. A client may not have them yet, so a message that could
//! refer to them waits for the next tick.

use arrayvec::ArrayVec;
use roomcast_wire::PlayerId;

use super::{Cell, Grid};

/// With this many crossings, every player counts as affected.
const MAX_CROSSINGS: usize = 64;

#[derive(Debug, Clone, Copy)]
struct Crossing {
    from: Cell,
    to: Cell,
    /// The viewer who has crossed, if it is an avatar or a spectator's viewpoint.
    player: Option<PlayerId>,
}

#[derive(Debug, Default)]
pub(crate) struct Crossings(ArrayVec<Crossing, MAX_CROSSINGS>);

impl Crossings {
    pub(crate) fn record(&mut self, from: Cell, to: Cell, player: Option<PlayerId>) {
        let _ = self.0.try_push(Crossing { from, to, player });
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether anything may have come into the sight of a player who was in `cell` at the last tick.
    pub(crate) fn affect(&self, grid: &Grid, player: PlayerId, cell: Cell) -> bool {
        let radius = grid.sectors.map_or(0, |sectors| sectors.sight_radius);
        let sees = |other: Cell| grid.sector(other).distance(grid.sector(cell)) <= radius.into();
        self.0.is_full()
            || self.0.iter().any(|one| one.player == Some(player) || sees(one.to) && !sees(one.from))
    }
}
