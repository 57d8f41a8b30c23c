//! Grid-based interest management: tracks which sectors are loaded and which are active.
//!
//! Each sector has reference counts of the players near it. The counts change only when a player joins, leaves or
//! changes sector. A spectator is told which sectors to load, but it is not counted, so it does not affect the game.

use glam::Vec3;
use roomcast_wire::PlayerId;

use super::gameplay::spawners::Spawners;
use super::{Game, Room};
use crate::protocol::ToClient;
use crate::stopwatch::Hook;
use crate::world::{
    Cell, FarDetail, FarDetailError, Grid, Kind, Sector, SectorChange, Sectors, SectorsError, Subject,
};

/// The numbers of players that have a sector within their load radius and within their active radius.
#[derive(Debug, Clone, Copy, Default)]
struct PlayerCounts {
    loading: u32,
    activating: u32,
}

#[derive(Debug, Default)]
pub(super) struct Interest {
    cells: Vec<PlayerCounts>,
}

impl Interest {
    pub(super) fn is_loaded(&self, cell: Cell) -> bool {
        self.cells.get(cell as usize).is_some_and(|counts| counts.loading > 0)
    }

    pub(super) fn is_active(&self, cell: Cell) -> bool {
        self.cells.get(cell as usize).is_some_and(|counts| counts.activating > 0)
    }
}

/// Iterates over the cells that are within `radius` of `centre` but not within `radius` of `other`.
fn difference(
    grid: Grid,
    centre: Option<Cell>,
    other: Option<Cell>,
    radius: u8,
) -> impl Iterator<Item = Cell> {
    let is_shared = move |cell| {
        other.is_some_and(|other| grid.sector(other).distance(grid.sector(cell)) <= radius.into())
    };
    centre
        .into_iter()
        .flat_map(move |centre| grid.around(centre, radius))
        .filter(move |&cell| !is_shared(cell))
}

impl Room {
    /// Divides the room into sectors, so that each client receives only the entities near its player (interest
    /// management). Call it while the room opens, before anything is spawned.
    pub fn set_sectors(&mut self, sectors: Sectors) -> Result<(), SectorsError> {
        if !self.is_opening || !(self.world.slots().is_empty() || self.is_restored()) {
            return Err(SectorsError::TooLate);
        }
        let grid = Grid::new(sectors, self.bounds())?;
        self.world.set_grid(grid);
        self.update_viewpoint_cells();
        self.interest.cells = vec![PlayerCounts::default(); grid.cells()];
        self.spawners = Spawners::new(grid.cells());
        Ok(())
    }

    /// Turns on detail by distance (level of detail) for a kind. Its entities are then visible in the whole room.
    /// Within the [sight radius](Sectors::sight_radius), a client receives them in every tick at full precision.
    /// Beyond it, the client receives them as `detail` says.
    ///
    /// Call it as the room opens, after [`set_sectors`](Self::set_sectors).
    pub fn set_far_detail(&mut self, kind: Kind, detail: FarDetail) -> Result<(), FarDetailError> {
        detail.check()?;
        if !self.is_opening {
            return Err(FarDetailError::TooLate);
        }
        if self.world.grid.sectors.is_none() {
            return Err(FarDetailError::NoSectors);
        }
        if kind.index() >= self.world.layout.effect().index() {
            return Err(FarDetailError::WrongKind);
        }
        self.world.far_details.resize(self.world.layout.kinds(), None);
        self.world.far_details[kind.index()] = Some(detail);
        Ok(())
    }

    /// Returns the sector that a player or an entity belongs to, or `None` if the room has no sectors. Within the
    /// [margin](Sectors::margin) of a border, this can be the sector that it came from. For a spectator, it is the
    /// sector of its viewpoint.
    pub fn sector(&self, subject: impl Into<Subject>) -> Option<Sector> {
        let cell = match subject.into() {
            Subject::Player(id) if self.is_spectator(id) => self.players.get(id)?.viewpoint.as_ref()?.cell,
            subject => self.entity(subject).ok()?.cell,
        };
        self.world.grid.sectors.is_some().then(|| self.world.grid.sector(cell))
    }

    /// Returns a random point that is in a sector and within the [bounds](Self::bounds). Its height is the height
    /// within the bounds that is nearest to zero.
    pub fn random_point(&mut self, sector: Sector) -> Vec3 {
        let (low, high) = self.bounds();
        let size = self.world.grid.sectors.map_or(0.0, |sectors| sectors.size);
        let corner = Vec3::new(sector.x as f32, 0.0, sector.z as f32) * size;
        let from = corner.clamp(low, high);
        let to = (corner + size).clamp(low, high);
        Vec3::new(self.rng.within(from.x..to.x), from.y, self.rng.within(from.z..to.z)).clamp(low, high)
    }

    /// Iterates over the loaded cells, each with whether it is also active.
    #[doc(hidden)]
    pub fn loaded_cells(&self) -> impl Iterator<Item = (Cell, bool)> {
        let loaded = (0..).zip(&self.interest.cells).filter(|(_, counts)| counts.loading > 0);
        loaded.map(|(cell, counts)| (cell, counts.activating > 0))
    }

    /// Updates the counts for the players who have changed sector. All increments happen before any decrement, so a
    /// sector keeps its monsters when one player leaves it and another enters it in the same tick.
    pub(super) fn update_interest(&mut self, game: &mut dyn Game) {
        if self.world.grid.sectors.is_none() {
            return;
        }
        for index in 0..self.players().len() {
            let player = self.players.at(index);
            let id = player.id;
            let cell = self.world.slots()[player.avatar.index()].cell;
            let former = player.centre.replace(cell);
            if former != Some(cell) {
                player.former_centre = former;
                self.enter_sectors(game, id, former, cell);
            }
        }
        for index in 0..self.players().len() {
            let player = self.players.at(index);
            if let Some(from) = player.former_centre.take() {
                let id = player.id;
                let to = player.centre;
                self.leave_sectors(game, Some(id), Some(from), to);
            }
        }
        for index in 0..self.spectators().len() {
            self.update_spectator_sectors(index);
        }
    }

    fn update_spectator_sectors(&mut self, index: usize) {
        let grid = self.world.grid;
        let radius = grid.sectors.map_or(0, |sectors| sectors.load_radius);
        let spectator = self.players.spectators.at(index);
        let id = spectator.id;
        let to = spectator.viewpoint.as_ref().map(|viewpoint| viewpoint.cell);
        let from = std::mem::replace(&mut spectator.centre, to);
        if from == to {
            return;
        }
        for cell in difference(grid, to, from, radius) {
            self.send_sector(Some(id), ToClient::LoadSector { sector: grid.sector(cell) });
        }
        for cell in difference(grid, from, to, radius) {
            self.send_sector(Some(id), ToClient::UnloadSector { sector: grid.sector(cell) });
        }
    }

    /// Increments the counts of the sectors that have come within a player's radii.
    fn enter_sectors(&mut self, game: &mut dyn Game, player: PlayerId, from: Option<Cell>, to: Cell) {
        let grid = self.world.grid;
        let Some(Sectors { load_radius, active_radius, .. }) = grid.sectors else { return };
        for cell in difference(grid, Some(to), from, load_radius) {
            self.send_sector(Some(player), ToClient::LoadSector { sector: grid.sector(cell) });
            self.update_count(game, cell, SectorChange::Loaded);
        }
        for cell in difference(grid, Some(to), from, active_radius) {
            self.update_count(game, cell, SectorChange::Activated);
        }
    }

    /// Decrements the counts of the sectors that have left a player's radii. `player` receives the unload messages.
    /// It is `None` if the player has left the room.
    pub(super) fn leave_sectors(
        &mut self,
        game: &mut dyn Game,
        player: Option<PlayerId>,
        from: Option<Cell>,
        to: Option<Cell>,
    ) {
        let grid = self.world.grid;
        let Some(Sectors { load_radius, active_radius, .. }) = grid.sectors else { return };
        for cell in difference(grid, from, to, active_radius) {
            self.update_count(game, cell, SectorChange::Deactivated);
        }
        for cell in difference(grid, from, to, load_radius) {
            self.send_sector(player, ToClient::UnloadSector { sector: grid.sector(cell) });
            self.update_count(game, cell, SectorChange::Unloaded);
        }
    }

    fn send_sector(&mut self, player: Option<PlayerId>, message: ToClient<'_>) {
        if player.is_some() {
            self.outputs.send_control(player, message);
        }
    }

    /// Increments or decrements one count. If it has risen to 1 or fallen to 0, this applies `change` to the sector.
    fn update_count(&mut self, game: &mut dyn Game, cell: Cell, change: SectorChange) {
        let counts = &mut self.interest.cells[cell as usize];
        let (count, is_increment) = match change {
            SectorChange::Loaded => (&mut counts.loading, true),
            SectorChange::Activated => (&mut counts.activating, true),
            SectorChange::Deactivated => (&mut counts.activating, false),
            SectorChange::Unloaded => (&mut counts.loading, false),
        };
        *count = if is_increment { *count + 1 } else { *count - 1 };
        if *count == u32::from(is_increment) {
            self.spawners.apply_change(cell, change);
            while change == SectorChange::Deactivated
                && let Some(monster) = self.spawners.first_monster(&self.world, cell)
            {
                self.remove_entity(monster);
            }
            self.timed(Hook::Sector, |room| game.sector(room, room.world.grid.sector(cell), change));
        }
    }

    /// Sends a player who has resumed the sectors that it had loaded.
    pub(super) fn send_loaded_sectors(&mut self, player: PlayerId) {
        let grid = self.world.grid;
        let centre = self.players.get(player).and_then(|player| player.centre);
        for cell in difference(grid, centre, None, grid.sectors.map_or(0, |sectors| sectors.load_radius)) {
            self.send_sector(Some(player), ToClient::LoadSector { sector: grid.sector(cell) });
        }
    }
}
