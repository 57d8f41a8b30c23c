//! Collects triangles and builds a level from them. Every loader uses this builder, so each limit is checked
//! in one place.

use glam::{BVec3, Vec3};
use roomcast_wire::limits::{MAX_LEVEL_COORDINATE_METRES, MAX_LEVEL_TRIANGLES, MAX_LEVEL_VERTICES};

use crate::LevelErrorKind::{Empty, Invalid, TooLarge};
use crate::bounds::{Bounds, build_bvh};
use crate::grid::TriangleGrid;
use crate::triangle::Triangle;
use crate::{Level, LevelError};

/// The faces of a box, as corner indices. Bits 0, 1 and 2 of an index select the maximum side in x, y and z.
const BOX_FACES: [[u32; 4]; 6] =
    [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];

/// Builds a [`Level`] in code. Positions are used unchanged: x is not negated.
#[derive(Clone, Debug, Default)]
pub struct LevelBuilder {
    triangles: Vec<Triangle>,
    /// The number of triangles added, including those with no area. The triangle limit applies to this count,
    /// so that it bounds time as well as memory.
    added_count: usize,
    first_error: Option<LevelError>,
}

impl LevelBuilder {
    /// Creates an empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds triangles. Each triangle is three indices into `vertices`, in either winding order.
    pub fn add_mesh(&mut self, vertices: &[Vec3], triangles: &[[u32; 3]]) -> &mut Self {
        if self.first_error.is_none() {
            self.first_error =
                triangles.iter().try_for_each(|&corners| self.push(vertices, corners, false)).err();
        }
        self
    }

    /// Adds an axis-aligned box, given two opposite corners.
    pub fn add_box(&mut self, min: Vec3, max: Vec3) -> &mut Self {
        let corners: [Vec3; 8] = std::array::from_fn(|corner| {
            Vec3::select(BVec3::new(corner & 1 != 0, corner & 2 != 0, corner & 4 != 0), max, min)
        });
        self.add_mesh(&corners, BOX_FACES.map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).as_flattened())
    }

    /// Builds the level. Returns the first error in the geometry that was added, or an error if the level is
    /// empty.
    pub fn build(self) -> Result<Level, LevelError> {
        let Self { triangles, first_error, .. } = self;
        if let Some(error) = first_error {
            return Err(error);
        }
        if triangles.is_empty() {
            return Err(Empty.because("the level is empty: it needs at least one face with an area"));
        }
        let bounds = Bounds::around(triangles.iter().flat_map(|triangle| triangle.corners));
        let bvh = build_bvh(triangles.iter().map(Triangle::bounds));
        let grid = TriangleGrid::new(&bvh, bounds).into();
        Ok(Level { grid, bvh: bvh.into(), triangles: triangles.into(), bounds, walls: <_>::default() })
    }

    pub(crate) fn push(
        &mut self,
        vertices: &[Vec3],
        indices: [u32; 3],
        is_mirrored: bool,
    ) -> Result<(), LevelError> {
        self.added_count += 1;
        if self.added_count > MAX_LEVEL_TRIANGLES {
            return Err(too_many(MAX_LEVEL_TRIANGLES, "triangles"));
        }
        let corner = |index: u32| match vertices.get(index as usize) {
            Some(&vertex) => check_vertex(vertex),
            None => Err(Invalid.because(format!(
                "a triangle uses index {index}, but there are {} vertices",
                vertices.len()
            ))),
        };
        let corners = [corner(indices[0])?, corner(indices[1])?, corner(indices[2])?];
        self.triangles.extend(Triangle::new(corners, is_mirrored));
        Ok(())
    }
}

impl Level {
    /// Builds a level from triangles. Each triangle is three indices into `vertices`. Positions are used
    /// unchanged: x is not negated.
    pub fn from_triangles(vertices: &[Vec3], triangles: &[[u32; 3]]) -> Result<Self, LevelError> {
        let mut builder = LevelBuilder::new();
        builder.add_mesh(vertices, triangles);
        builder.build()
    }
}

/// Converts a position from a file's right-handed axes to Unity's left-handed axes.
pub(crate) fn from_right_handed(position: Vec3) -> Vec3 {
    // Subtraction turns 0.0 into 0.0, where negation would give -0.0.
    position.with_x(0.0 - position.x)
}

pub(crate) fn check_vertex(vertex: Vec3) -> Result<Vec3, LevelError> {
    if !vertex.is_finite() {
        return Err(Invalid.because(format!("the vertex {vertex} is not finite")));
    }
    if vertex.abs().max_element() > MAX_LEVEL_COORDINATE_METRES {
        return Err(TooLarge.because(format!(
            "the vertex {vertex} is over {MAX_LEVEL_COORDINATE_METRES} m from the origin: \
             centre the level, and export it in metres"
        )));
    }
    Ok(vertex)
}

pub(crate) fn check_vertex_count(count: usize) -> Result<(), LevelError> {
    if count > MAX_LEVEL_VERTICES { Err(too_many(MAX_LEVEL_VERTICES, "vertices")) } else { Ok(()) }
}

fn too_many(limit: usize, what: &str) -> LevelError {
    TooLarge.because(format!("the level has more than {limit} {what}: export colliders, not what is drawn"))
}
