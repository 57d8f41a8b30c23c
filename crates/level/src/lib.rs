//! Level geometry: raycasts, character movement and pathfinding over triangles from OBJ, glTF or code.
//!
//! A [`Level`] keeps its triangles in a bounding volume hierarchy (BVH). [`Level::move_character`] is a
//! kinematic character controller that uses collide-and-slide. A [`PathFinder`] runs A* and the funnel
//! algorithm on a [`NavMesh`].
//!
//! A [`Level`] and a [`NavMesh`] are immutable, so any number of rooms can share them through an `Arc`.
//! Queries do not read a clock or allocate memory. They are deterministic: the same inputs give bit-identical
//! results.
//!
//! Positions are in metres and use Unity's axes: left-handed, with y up. OBJ and glTF are right-handed, so
//! loading a file negates x, as Unity's importers do. Triangles are solid from both sides.
//!
//! ```
//! # mod roomcast { pub use glam; pub mod level { pub use roomcast_level::*; } }
//! use std::sync::Arc;
//!
//! use roomcast::glam::vec3;
//! use roomcast::level::{Character, LevelBuilder, NavMesh, Path, PathFinder};
//!
//! let mut builder = LevelBuilder::new();
//! builder.add_box(vec3(-10.0, -1.0, -10.0), vec3(10.0, 0.0, 10.0));
//! builder.add_box(vec3(2.0, 0.0, -3.0), vec3(3.0, 3.0, 6.0));
//! let level = builder.build()?;
//!
//! let (here, there) = (vec3(0.0, 0.0, 0.0), vec3(5.0, 0.0, 0.0));
//! assert!(!level.line_of_sight(here.with_y(1.5), there.with_y(1.5)));
//!
//! let body = Character::new(0.5, 1.8);
//! let moved = level.move_character(&body, here, there - here);
//! assert!(moved.is_blocked && moved.position.distance(vec3(1.5, 0.0, 0.0)) < 0.01);
//!
//! let mut finder = PathFinder::new(Arc::new(NavMesh::build(&level, &body, 0.25)?), 4096);
//! let mut path = Path::new();
//! finder.find(here, there, &mut path)?;
//! assert!(path.reaches_goal() && path.corners()[0].z < -3.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounds;
mod builder;
mod character;
mod contours;
mod disk;
mod error;
mod file;
mod finder;
mod gltf;
mod gltf_data;
mod gltf_document;
mod grid;
mod heights;
mod movement;
mod navmesh;
mod obj;
mod outline;
mod path;
mod polygon;
mod regions;
mod solids;
mod sweep;
#[cfg(test)]
mod tests;
mod topology;
mod traversal;
mod triangle;
mod voxels;

use std::fmt;
use std::sync::{Arc, OnceLock};

use glam::Vec3;
use parry3d::partitioning::Bvh;
use parry3d::query::Ray;
#[doc(inline)]
pub use roomcast_wire::Walls;

use crate::bounds::{Bounds, to_parry};
pub use crate::builder::LevelBuilder;
pub use crate::character::Character;
pub use crate::error::{LevelError, LevelErrorKind};
pub use crate::finder::{PathError, PathFinder};
use crate::grid::TriangleGrid;
pub use crate::movement::CharacterMove;
pub use crate::navmesh::NavMesh;
pub use crate::path::Path;
use crate::triangle::Triangle;

/// The static collision geometry of a world, such as its walls and floors.
pub struct Level {
    triangles: Arc<[Triangle]>,
    bvh: Arc<Bvh>,
    grid: Arc<TriangleGrid>,
    bounds: Bounds,
    walls: OnceLock<Walls>,
}

/// The place where a ray hit the level. [`Level::raycast`] returns it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RayHit {
    /// The distance from the ray's origin, in metres.
    pub distance: f32,
    /// The point on the surface.
    pub point: Vec3,
    /// The surface's unit normal, on the side that the ray came from.
    pub normal: Vec3,
}

impl Level {
    /// Returns another handle to the same geometry, without copying the triangles.
    fn share(&self) -> Self {
        let Self { triangles, bvh, grid, bounds, .. } = self;
        Self {
            triangles: triangles.clone(),
            bvh: bvh.clone(),
            grid: grid.clone(),
            bounds: *bounds,
            walls: OnceLock::new(),
        }
    }

    /// Returns the level's walls, for `Room::show_walls`. This is cheap, because the map traces them on another thread
    /// when it first needs them.
    pub fn walls(&self) -> Walls {
        let walls = self.walls.get_or_init(|| {
            let level = self.share();
            Walls::new(move || level.outline())
        });
        walls.clone()
    }

    /// Returns the minimum and maximum corners of the level's axis-aligned bounding box.
    pub fn bounds(&self) -> (Vec3, Vec3) {
        (self.bounds.min, self.bounds.max)
    }

    /// Returns the number of triangles in the level. Triangles with no area are not counted.
    pub fn triangle_count(&self) -> usize {
        self.triangles.len()
    }

    /// Returns the nearest surface within `max_distance` metres of `origin` along `direction`.
    ///
    /// `direction` does not need to be normalised. Returns `None` if `direction` is zero, or if `origin` or
    /// `direction` is not finite.
    pub fn raycast(&self, origin: Vec3, direction: Vec3, max_distance: f32) -> Option<RayHit> {
        let direction = direction.try_normalize().filter(|_| origin.is_finite())?;
        let ray = Ray::new(to_parry(origin), to_parry(direction));
        let (index, distance) = self.bvh.cast_ray(&ray, max_distance.next_up(), |index, _| {
            self.triangles[index as usize].cast_ray(origin, direction)
        })?;
        let normal = self.triangles[index as usize].normal;
        Some(RayHit {
            distance,
            point: origin + direction * distance,
            normal: if normal.dot(direction) > 0.0 { -normal } else { normal },
        })
    }

    /// Returns whether no surface lies between two points.
    ///
    /// A surface that either point rests on does not block the line. Returns `false` if either point is not
    /// finite.
    pub fn line_of_sight(&self, from: Vec3, to: Vec3) -> bool {
        let direction = (to - from).normalize_or_zero();
        let length = from.distance(to);
        length.is_finite()
            && self.raycast(from + direction * SKIN_METRES, direction, length - 2.0 * SKIN_METRES).is_none()
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level")
            .field("triangles", &self.triangles.len())
            .field("bounds", &self.bounds())
            .finish_non_exhaustive()
    }
}

/// The skin width: the largest overlap with a surface that still counts as touching it. This tolerance
/// absorbs rounding errors, so a character that rests on a surface can move freely along it.
const SKIN_METRES: f32 = 0.002;
