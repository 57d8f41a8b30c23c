//! The world's size and walls, and the function that moves a player between the walls. A client that builds the same
//! [`Terrain`] from the room's `Charter` predicts its player's movement exactly.

use std::ops::Range;

use roomcast::{Rng, Sector, Sectors, Vec3};
use roomcast_level::{Character, Level, LevelBuilder, NavMesh};

use super::C_Walk;

pub(super) const SECTOR_METRES: f32 = 32.0;
pub(super) const SIGHT_SECTORS: u8 = 1;
pub(super) const SECTORS: Sectors = Sectors::new(SECTOR_METRES).sight_radius(SIGHT_SECTORS);

const BODY: Character = Character::new(0.4, 1.8);
const WALK_METRES_PER_SECOND: f32 = 5.0;
const WALL_HEIGHT: f32 = 3.0;
const WALL_LENGTH: f32 = 14.0;
const NAVMESH_CELL_METRES: f32 = 1.0;

/// The size of the world, which is a square of sectors centred on the origin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    /// The number of sectors from the origin to an edge.
    half: i32,
}

impl Size {
    /// Returns a size with `sectors` sectors along each side, rounded up to an even number and clamped to the range 2
    /// to 64.
    pub fn across(sectors: u8) -> Self {
        Self { half: sectors.div_ceil(2).clamp(1, 32).into() }
    }

    /// Returns a size that gives about two players per sector.
    pub fn for_players(players: usize) -> Self {
        Self::across(2 * (players as f32 / 8.0).sqrt().round().min(32.0) as u8)
    }

    /// The number of sectors along each side.
    pub fn sectors_across(self) -> u8 {
        2 * self.half as u8
    }

    pub(super) fn sectors(self) -> usize {
        usize::from(self.sectors_across()).pow(2)
    }

    fn span(self) -> Range<i32> {
        -self.half..self.half
    }

    pub(super) fn has(self, sector: Sector) -> bool {
        self.span().contains(&sector.x) && self.span().contains(&sector.z)
    }

    /// Returns a sector's index, which is less than [`sectors`](Self::sectors). The world must [contain](Self::has)
    /// the sector.
    pub(super) fn index(self, sector: Sector) -> usize {
        ((sector.z + self.half) * 2 * self.half + sector.x + self.half) as usize
    }

    pub(super) fn random_sector(self, rng: &mut Rng) -> Sector {
        let mut coordinate = || rng.below(self.sectors_across().into()) as i32 - self.half;
        Sector { x: coordinate(), z: coordinate() }
    }

    /// Returns the nearest point that is inside the outer walls and does not touch them.
    pub(super) fn clamp(self, point: Vec3) -> Vec3 {
        let reach = Vec3::new(1.0, 0.0, 1.0) * (self.half as f32 * SECTOR_METRES - 2.0);
        point.clamp(-reach, reach)
    }
}

/// A flat floor, a wall around it, and a wall in the middle of each sector.
#[derive(Debug)]
pub struct Terrain {
    size: Size,
    pub(super) level: Level,
}

impl Terrain {
    /// Builds the terrain. The same size always gives the same terrain.
    pub fn new(size: Size) -> Self {
        let edge = size.half as f32 * SECTOR_METRES;
        let mut level = LevelBuilder::new();
        level.add_box(Vec3::new(-edge, -1.0, -edge), Vec3::new(edge, 0.0, edge));
        for (near, far) in [(-edge, 1.0 - edge), (edge - 1.0, edge)] {
            level.add_box(Vec3::new(near, 0.0, -edge), Vec3::new(far, WALL_HEIGHT, edge));
            level.add_box(Vec3::new(-edge, 0.0, near), Vec3::new(edge, WALL_HEIGHT, far));
        }
        for sector in size.span().flat_map(|z| size.span().map(move |x| Sector { x, z })) {
            let (low, high) = Self::wall(sector);
            level.add_box(low, high);
        }
        Self { size, level: level.build().expect("the largest world is within a level's limits") }
    }

    /// Returns the minimum and maximum corners of a sector's wall. The walls of adjacent sectors alternate between
    /// the x axis and the z axis.
    pub fn wall(sector: Sector) -> (Vec3, Vec3) {
        let (x, z) = if (sector.x + sector.z) % 2 == 0 { (WALL_LENGTH, 1.0) } else { (1.0, WALL_LENGTH) };
        let half = Vec3::new(x, 0.0, z) / 2.0;
        (centre_of(sector) - half, centre_of(sector) + half + Vec3::Y * WALL_HEIGHT)
    }

    /// The size of the world.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Returns a player's position after one input that lasts `seconds`.
    pub fn walk(&self, from: Vec3, input: &C_Walk, seconds: f32) -> Vec3 {
        let direction = Vec3::new(input.x, 0.0, input.z).clamp_length_max(1.0);
        self.slide(from, direction * WALK_METRES_PER_SECOND * seconds)
    }

    /// Whether no wall stands between two points of the floor.
    pub fn is_clear(&self, from: Vec3, to: Vec3) -> bool {
        self.level.line_of_sight(from + Vec3::Y, to + Vec3::Y)
    }

    pub(super) fn slide(&self, from: Vec3, step: Vec3) -> Vec3 {
        if step.length_squared() < 1e-8 {
            return from;
        }
        self.level.move_character(&BODY, from, step).position.with_y(0.0)
    }

    pub(super) fn navmesh(&self) -> NavMesh {
        NavMesh::build(&self.level, &BODY, NAVMESH_CELL_METRES)
            .expect("the largest world has few enough cells")
    }
}

pub(super) fn centre_of(sector: Sector) -> Vec3 {
    Vec3::new(sector.x as f32 + 0.5, 0.0, sector.z as f32 + 0.5) * SECTOR_METRES
}

pub(super) fn sector_at(point: Vec3) -> Sector {
    let corner = (point / SECTOR_METRES).floor();
    Sector { x: corner.x as i32, z: corner.z as i32 }
}

/// Returns a random point in a sector that is at least 2 m from every wall.
pub(super) fn open_point(sector: Sector, rng: &mut Rng) -> Vec3 {
    let (low, high) = Terrain::wall(sector);
    let reach = SECTOR_METRES / 2.0 - 3.0;
    loop {
        let point = centre_of(sector) + Vec3::new(rng.within(-reach..reach), 0.0, rng.within(-reach..reach));
        if point.distance(point.clamp(low, high)) >= 2.0 {
            return point;
        }
    }
}

/// Returns a random generator that is seeded by the sector's coordinates. It gives the same values each time the
/// sector loads, in every room.
pub(super) fn sector_rng(sector: Sector) -> Rng {
    Rng::new(u64::from(sector.x.cast_unsigned()) << 32 | u64::from(sector.z.cast_unsigned()))
}
