//! The rules of visibility: which chunks hold an entity, and which chunks a viewer reads. The replicator applies them to
//! whole chunks, and [`Sight`] applies them to single entities.

use roomcast_wire::{Audience, PlayerId};

use super::chunk::{ChunkKey, Readers};
use super::replicator::Viewer;
use crate::world::{Entity, Grid, Layout, PARTS, World, owner_list};

fn room_list(grid: &Grid) -> usize {
    grid.cells()
}

fn list_of_owner(grid: &Grid, owner: PlayerId) -> usize {
    room_list(grid) + 1 + owner_list(owner)
}

/// Returns the key of the chunks that can hold a part of an entity, or `None` if no client may see the part.
#[inline]
pub(super) fn chunk_key(layout: &Layout, grid: &Grid, entity: &Entity, part: usize) -> Option<ChunkKey> {
    let kind = layout.kind(entity.kind);
    if !entity.alive || entity.hidden || kind.parts[part].is_empty() {
        return None;
    }
    let location_list = if kind.everywhere { room_list(grid) } else { entity.cell as usize };
    let (list, readers) = match (entity.audience.max(PARTS[part]), entity.team) {
        (Audience::Everyone, _) => (location_list, Readers::All),
        (Audience::Team, Some(team)) => (location_list, Readers::Team(team)),
        (Audience::Team, None) | (Audience::Owner, _) => {
            (list_of_owner(grid, entity.owner?), Readers::Player(entity.owner?))
        }
    };
    Some(ChunkKey {
        list: list as u32,
        readers,
        kind: entity.kind,
        part: part as u8,
        is_far: false,
        is_filtered: entity.is_filtered,
    })
}

/// Returns the key of the far chunks for an entity whose kind has far detail. Only an entity that is in a sector's list
/// needs one.
#[inline]
pub(super) fn far_key(layout: &Layout, grid: &Grid, entity: &Entity) -> Option<ChunkKey> {
    let list = room_list(grid) as u32;
    let near = chunk_key(layout, grid, entity, 0).filter(|key| key.list < list)?;
    Some(ChunkKey { list, is_far: true, ..near })
}

/// Iterates over the lists that a viewer reads, each with its distance in sectors.
#[inline]
pub(super) fn lists_of(grid: Grid, viewer: Viewer) -> impl Iterator<Item = (usize, u32)> {
    let centre = grid.sector(viewer.cell);
    let cells = grid.around(viewer.cell, grid.sectors.map_or(0, |sectors| sectors.sight_radius));
    let near = cells.map(move |cell| (cell as usize, grid.sector(cell).distance(centre)));
    [(room_list(&grid), 0), (list_of_owner(&grid, viewer.player), 0)].into_iter().chain(near)
}

impl Readers {
    #[inline]
    pub(super) fn include(self, viewer: Viewer) -> bool {
        match self {
            Self::All => true,
            Self::Team(team) => viewer.team == Some(team),
            Self::Player(player) => viewer.player == player,
        }
    }
}

/// Says what a viewer is sent. It needs only the world, so it also works in a replay, which has no replicator.
pub struct Sight<'a> {
    world: &'a World,
    viewer: Viewer,
    /// The lists that the viewer reads, sorted.
    lists: Vec<u32>,
    /// Says whether the filtered entity with an index is hidden from the viewer.
    is_hidden: Box<dyn Fn(u16) -> bool + 'a>,
}

impl<'a> Sight<'a> {
    pub(crate) fn new(world: &'a World, viewer: Viewer, is_hidden: impl Fn(u16) -> bool + 'a) -> Self {
        let mut lists: Vec<_> = lists_of(world.grid, viewer).map(|(list, _)| list as u32).collect();
        lists.sort_unstable();
        Self { world, viewer, lists, is_hidden: Box::new(is_hidden) }
    }

    /// Returns whether an entity exists on the viewer's client.
    pub fn sees(&self, entity: &Entity) -> bool {
        self.receives(entity, 0)
    }

    pub(crate) fn receives(&self, entity: &Entity, part: usize) -> bool {
        let World { layout, grid, far_details, .. } = self.world;
        let reads = |key: Option<ChunkKey>| {
            key.is_some_and(|key| {
                key.readers.include(self.viewer)
                    && self.lists.binary_search(&key.list).is_ok()
                    && !(key.is_filtered && (self.is_hidden)(entity.id.index))
            })
        };
        let has_far_detail = part == 0 && far_details.get(entity.kind.index()).is_some_and(Option::is_some);
        reads(chunk_key(layout, grid, entity, part)) || has_far_detail && reads(far_key(layout, grid, entity))
    }
}

/// Returns whether a part of an entity is in any chunk, and so can reach some client.
pub(crate) fn is_replicated(world: &World, entity: &Entity, part: usize) -> bool {
    chunk_key(&world.layout, &world.grid, entity, part).is_some()
}
