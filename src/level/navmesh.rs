//! Where a character can walk, as convex polygons that Recast finds in a level.

use std::fmt;

use arrayvec::ArrayVec;
use glam::{Vec2, Vec3};
use parry3d::partitioning::Bvh;
use rerecast::{
    Aabb3d, AreaType, BuildContoursFlags, CompactHeightfield, HeightfieldBuilder, PolygonNavmesh,
};

use super::LevelErrorKind::{Empty, Invalid, TooLarge};
use super::{Bounds, Character, Level, LevelError, build_tree, regions};
use crate::limits::MAX_NAVMESH_CELLS;

pub(super) const MAX_POLYGON_EDGES: usize = 6;

/// How far an outline may stray from the cells that it follows: under one cell, which is the least
/// clearance. If that makes an outline cross itself the next is tried, and the last cannot.
const OUTLINE_ERRORS_CELLS: [f32; 3] = [0.9, 0.6, 0.01];

/// How far beyond the clearance from walls a point may be, and still be taken to the mesh.
const REACH_METRES: f32 = 2.0;

/// The walkable part of a level, for one size of character.
pub struct NavMesh {
    pub(super) polygons: Vec<Polygon>,
    tree: Bvh,
    reach: f32,
}

pub(super) struct Polygon {
    /// Anticlockwise when [`flat`].
    corners: ArrayVec<Vec3, MAX_POLYGON_EDGES>,
    /// The polygon beyond the edge that starts at each corner.
    neighbours: ArrayVec<Option<u32>, MAX_POLYGON_EDGES>,
    /// Covers the ground's true heights, which the corners of a polygon over a hill do not.
    bounds: Bounds,
}

/// An edge between two polygons, as seen on the way out.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Portal {
    pub(super) right: Vec3,
    pub(super) left: Vec3,
}

impl NavMesh {
    /// Finds where `character` can walk, on a grid of `cell_size` metres.
    ///
    /// Half the character's radius finds nearly every doorway that it fits through. Time and memory grow
    /// with the number of cells, so a large, open level wants larger ones.
    pub fn build(level: &Level, character: &Character, cell_size: f32) -> Result<Self, LevelError> {
        let clearance_cells = (character.radius / cell_size - 1e-3).ceil().max(1.0);
        if !(cell_size.is_finite() && cell_size > 0.0 && clearance_cells <= 100.0) {
            return Err(Invalid.because(format!(
                "a navmesh cannot have cells of {cell_size} m: try half the character's radius"
            )));
        }
        let mut field = voxelise(level, character, cell_size)?;
        regions::erode(&mut field, clearance_cells as u16);
        regions::divide(&mut field)?;
        let outline = |error_cells| {
            let outlines = field.build_contours(error_cells, 0, BuildContoursFlags::default());
            outlines.into_polygon_mesh(MAX_POLYGON_EDGES as u16).map_err(recast_failed)
        };
        let [loose, closer, exact] = OUTLINE_ERRORS_CELLS;
        let mesh = outline(loose).or_else(|_| outline(closer)).or_else(|_| outline(exact))?;
        let polygons = polygons(&mesh, &field);
        if polygons.is_empty() {
            return Err(Empty.because(
                "the level has no ground that is flat and wide enough: check that it is in metres with y up, \
                 or use smaller cells",
            ));
        }
        let tree = build_tree(polygons.iter().map(|polygon| polygon.bounds));
        Ok(Self { polygons, tree, reach: REACH_METRES + (clearance_cells + 1.0) * cell_size })
    }

    /// How many polygons the mesh has. No search visits more.
    pub fn polygon_count(&self) -> usize {
        self.polygons.len()
    }

    /// The nearest walkable point, if there is one within about two metres. Its height is approximate.
    pub fn nearest_point(&self, point: Vec3) -> Option<Vec3> {
        self.locate(point).map(|(_, point)| point)
    }

    pub(super) fn locate(&self, point: Vec3) -> Option<(u32, Vec3)> {
        if !point.is_finite() {
            return None;
        }
        let around = Bounds { min: point, max: point }.grown(Vec3::splat(self.reach)).to_parry();
        let candidates = self.tree.intersect_aabb(&around).filter_map(|index| {
            let polygon = &self.polygons[index as usize];
            let nearest = polygon.nearest_point(point);
            let distance =
                point.distance(nearest.with_y(point.y.clamp(polygon.bounds.min.y, polygon.bounds.max.y)));
            // The polygon's own height is rough, but tells storeys apart where their ranges overlap.
            (distance <= self.reach).then(|| (distance + 0.1 * (point.y - nearest.y).abs(), index, nearest))
        });
        candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index, nearest)| (index, nearest))
    }
}

impl fmt::Debug for NavMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NavMesh").field("polygons", &self.polygons.len()).finish_non_exhaustive()
    }
}

impl Polygon {
    fn edges(&self) -> impl Iterator<Item = Portal> {
        let next = self.corners.iter().skip(1).chain(self.corners.first());
        self.corners.iter().zip(next).map(|(&right, &left)| Portal { right, left })
    }

    /// Each neighbour, and the way to it.
    pub(super) fn exits(&self) -> impl Iterator<Item = (u32, Portal)> {
        self.neighbours.iter().zip(self.edges()).filter_map(|(&neighbour, edge)| Some((neighbour?, edge)))
    }

    /// The nearest point as seen from above, at the polygon's height.
    pub(super) fn nearest_point(&self, point: Vec3) -> Vec3 {
        let first = self.corners[0];
        for pair in self.corners[1..].windows(2) {
            let weights =
                [turn(pair[0], pair[1], point), turn(pair[1], first, point), turn(first, pair[0], point)];
            let weights = Vec3::from(weights);
            if weights.min_element() >= 0.0 && weights.element_sum() > 0.0 {
                return point
                    .with_y(weights.dot(Vec3::new(first.y, pair[0].y, pair[1].y)) / weights.element_sum());
            }
        }
        let distance = |other: &Vec3| flat(*other - point).length_squared();
        let on_edges = self.edges().map(|edge| edge.nearest_point(point));
        on_edges.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(first)
    }
}

impl Portal {
    /// The nearest point as seen from above.
    pub(super) fn nearest_point(&self, point: Vec3) -> Vec3 {
        let along = flat(self.left - self.right);
        self.at(flat(point - self.right).dot(along) / along.length_squared())
    }

    /// The point a share of the way from right to left, kept between them.
    pub(super) fn at(&self, share: f32) -> Vec3 {
        self.right + (self.left - self.right) * if share.is_nan() { 0.5 } else { share.clamp(0.0, 1.0) }
    }
}

/// A vector as seen from above, with the axes in the order that makes Recast's polygons anticlockwise.
pub(super) fn flat(vector: Vec3) -> Vec2 {
    Vec2::new(vector.z, vector.x)
}

/// Positive when `point` is left of the line from `from` to `to`, once they are [`flat`].
pub(super) fn turn(from: Vec3, to: Vec3, point: Vec3) -> f32 {
    flat(to - from).perp_dot(flat(point - from))
}

/// The cells that the character could stand in, if it had no width.
fn voxelise(level: &Level, character: &Character, cell_size: f32) -> Result<CompactHeightfield, LevelError> {
    let too_fine = || {
        TooLarge.because(format!(
            "cells of {cell_size} m are too many for this level: use larger ones, for at most \
             {MAX_NAVMESH_CELLS} in all and 32767 along a side"
        ))
    };
    let Bounds { min, max } = level.bounds.grown(Vec3::new(cell_size, character.height, cell_size));
    let cells = flat(max - min) / cell_size + 1.0;
    if cells.element_product() > MAX_NAVMESH_CELLS as f32 || cells.max_element() > f32::from(i16::MAX) {
        return Err(too_fine());
    }
    // Heights have 16 bits, so a very tall level gets coarser ones.
    let cell_height = (character.height / 32.0).min(0.05).max((max.y - min.y) / 30_000.0);
    let height = (character.height / cell_height).ceil() as u16;
    let climb = (character.step_height / cell_height + 1e-3) as u16;

    let aabb = Aabb3d { min: min.to_array().into(), max: max.to_array().into() };
    let mut field = HeightfieldBuilder { aabb, cell_size, cell_height }.build().map_err(recast_failed)?;
    for triangle in &level.triangles {
        let walkable = character.can_walk_on(triangle.normal.abs());
        let area = if walkable { AreaType::DEFAULT_WALKABLE } else { AreaType::NOT_WALKABLE };
        let corners = triangle.corners.map(|corner| corner.to_array().into());
        field.rasterize_triangle(corners, area, climb).map_err(recast_failed)?;
        if field.allocated_spans.len() > MAX_NAVMESH_CELLS {
            return Err(too_fine());
        }
    }
    field.filter_low_hanging_walkable_obstacles(climb);
    // Recast's ledge filter is left out: it would halve the steepest slope, and erosion keeps off ledges.
    field.filter_walkable_low_height_spans(height);
    field.into_compact(height, climb).map_err(recast_failed)
}

fn polygons(mesh: &PolygonNavmesh, field: &CompactHeightfield) -> Vec<Polygon> {
    let origin = Vec3::from(mesh.aabb.min.to_array());
    let scale = Vec3::new(mesh.cell_size, mesh.cell_height, mesh.cell_size);
    // Recast rounds the ground up to the top of its cell.
    let place = |cell: [u16; 3]| origin + (Vec3::from(cell.map(f32::from)) - 0.5 * Vec3::Y) * scale;

    let mut region_heights = vec![(u16::MAX, 0); 1 << u16::BITS];
    for span in &field.spans {
        let (low, high) = &mut region_heights[usize::from(span.region.bits())];
        (*low, *high) = (span.y.min(*low), span.y.max(*high));
    }
    let links = mesh.polygon_neighbors.chunks(MAX_POLYGON_EDGES);
    let polygons = mesh.polygons().zip(links).zip(&mesh.regions).map(|((indices, links), region)| {
        let corners: ArrayVec<_, _> =
            indices.map(|i| place(mesh.vertices[usize::from(i)].to_array())).collect();
        let (low, high) = region_heights[usize::from(region.bits())];
        let heights =
            [low, high].into_iter().filter(|_| low <= high).map(|y| corners[0].with_y(place([0, y, 0]).y));
        Polygon {
            bounds: Bounds::around(corners.iter().copied().chain(heights)),
            neighbours: links
                .iter()
                .map(|&to| (to != PolygonNavmesh::NO_CONNECTION).then_some(to.into()))
                .collect(),
            corners,
        }
    });
    polygons.collect()
}

fn recast_failed(error: impl fmt::Display) -> LevelError {
    Invalid.because(format!("no navmesh can be built ({error}): try another cell size, or simpler colliders"))
}
