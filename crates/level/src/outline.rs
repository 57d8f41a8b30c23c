//! Traces a level's walls as they look from above. Each steep triangle becomes a line segment, and the segments that
//! overlap on one line are merged.

use std::f64::consts::PI;

use glam::{DVec2, Vec3, Vec3Swizzles};
use roomcast_wire::Outline;
use roomcast_wire::limits::MAX_MAP_WALLS;

use crate::Level;
use crate::triangle::Triangle;

/// A wall is steeper than 60°.
const MAX_NORMAL_Y: f32 = 0.5;

/// A face lower than this may be the side of a floor tile or of a stair. A higher one may end at a ceiling.
const LOW_FACE_METRES: f32 = 1.5;

/// A face is no obstacle if the ground on both of its sides is within this distance of its top.
const STEP_METRES: f32 = 0.35;

/// How far beside and above a face the search for that ground starts.
const PROBE_METRES: f32 = 0.05;

/// The number of directions that a line can have. Rounding to them moves the ends of a 1 km wall by about 1 cm.
const DIRECTIONS: i32 = 1 << 16;

const CENTIMETRES: f64 = 100.0;

/// An interval of a line. The order of the fields sorts the spans of each line together, from its start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    /// The angle of the line's normal, in [`DIRECTIONS`] to a half turn.
    direction: i32,
    /// The line's distance from the origin. It is in centimetres, as are `start` and `end`.
    offset: i32,
    start: i32,
    end: i32,
}

impl Span {
    fn of(triangle: &Triangle) -> Self {
        let angle = triangle.normal.xz().as_dvec2().to_angle();
        let direction = ((angle / PI * f64::from(DIRECTIONS)).round() as i32).rem_euclid(DIRECTIONS);
        let extent = |axis: DVec2| {
            let [a, b, c] = triangle.corners.map(|corner| corner.xz().as_dvec2().dot(axis) * CENTIMETRES);
            [a.min(b).min(c), a.max(b).max(c)].map(|distance| distance.round() as i32)
        };
        let normal = normal_of(direction);
        let [near, far] = extent(normal);
        let [start, end] = extent(normal.perp());
        Self { direction, offset: near.midpoint(far), start, end }
    }

    /// Extends this span over a later one, and returns `true`, if the two touch.
    fn absorb(&mut self, next: Self) -> bool {
        let touches =
            (self.direction, self.offset) == (next.direction, next.offset) && next.start <= self.end;
        if touches {
            self.end = self.end.max(next.end);
        }
        touches
    }

    fn segment(self) -> [f32; 4] {
        let normal = normal_of(self.direction);
        let [from, to] = [self.start, self.end].map(|along| {
            let point = normal * f64::from(self.offset) + normal.perp() * f64::from(along);
            (point.round() / CENTIMETRES).as_vec2()
        });
        [from.x, from.y, to.x, to.y]
    }
}

fn normal_of(direction: i32) -> DVec2 {
    DVec2::from_angle(f64::from(direction) * PI / f64::from(DIRECTIONS))
}

impl Level {
    pub(crate) fn outline(&self) -> Outline {
        let mut spans: Vec<_> = self.triangles.iter().filter(|it| self.is_wall(it)).map(Span::of).collect();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| kept.absorb(*next));
        spans.sort_by_key(|span| span.start - span.end);
        Outline {
            segments: spans.iter().take(MAX_MAP_WALLS).map(|span| span.segment()).collect(),
            left_out: spans.len().saturating_sub(MAX_MAP_WALLS),
        }
    }

    fn is_wall(&self, triangle: &Triangle) -> bool {
        if triangle.normal.y.abs() > MAX_NORMAL_Y {
            return false;
        }
        let bounds = triangle.bounds();
        let above = bounds.min.midpoint(bounds.max).with_y(bounds.max.y + PROBE_METRES);
        let has_ground = |side: f32| {
            let origin = above + triangle.normal.with_y(0.0) * side * PROBE_METRES;
            self.raycast(origin, Vec3::NEG_Y, PROBE_METRES + STEP_METRES).is_some()
        };
        bounds.max.y - bounds.min.y >= LOW_FACE_METRES || !(has_ground(1.0) && has_ground(-1.0))
    }
}

#[cfg(test)]
mod tests {
    use glam::{Quat, Vec2, vec3};

    use super::*;
    use crate::LevelBuilder;

    fn lengths(builder: LevelBuilder) -> Vec<f32> {
        let walls = builder.build().unwrap().walls();
        let length = |&[x1, z1, x2, z2]: &[f32; 4]| Vec2::new(x2 - x1, z2 - z1).length().round();
        walls.outline().segments.iter().map(length).collect()
    }

    #[test]
    fn walls_under_a_ceiling_are_drawn_and_floor_tiles_and_kerbs_are_not() {
        let mut builder = LevelBuilder::new();
        for (x, z) in (0..10).flat_map(|x| (0..10).map(move |z| (x as f32 * 2.0, z as f32 * 2.0))) {
            builder.add_box(vec3(x, -1.0, z), vec3(x + 2.0, 0.0, z + 2.0));
        }
        builder.add_box(vec3(0.0, 3.0, 0.0), vec3(20.0, 3.2, 20.0));
        builder.add_box(vec3(3.0, 0.0, 3.0), vec3(5.0, 0.2, 5.0));
        builder.add_box(vec3(11.0, 0.0, 5.0), vec3(12.0, 3.0, 12.0));
        builder.add_box(vec3(15.0, 0.0, 15.0), vec3(18.0, 1.0, 18.0));
        // The edge of the floor, the wall's sides, the crate, and the wall's ends.
        assert_eq!(lengths(builder), [20., 20., 20., 20., 7., 7., 3., 3., 3., 3., 1., 1.]);
    }

    #[test]
    fn a_turned_wall_is_one_segment_in_its_place_and_a_ramp_is_none() {
        let turn = Quat::from_rotation_y(0.7);
        let quad = |depth: f32| {
            [vec3(0., 0., 0.), vec3(9., 0., 0.), vec3(9., 3., depth), vec3(0., 3., depth)]
                .map(|corner| turn * corner + vec3(900.0, 0.0, -40.0))
        };
        let mut builder = LevelBuilder::new();
        builder.add_mesh(&quad(0.0), &[[0, 1, 2], [0, 3, 2]]).add_mesh(&quad(4.0), &[[0, 1, 2], [0, 2, 3]]);
        let walls = builder.build().unwrap().walls();
        let &[[x1, z1, x2, z2]] = &walls.outline().segments[..] else { panic!("{walls:?}") };
        for corner in &quad(0.0)[..2] {
            assert!(
                [Vec2::new(x1, z1), Vec2::new(x2, z2)].iter().any(|end| end.distance(corner.xz()) < 0.02)
            );
        }
    }

    #[test]
    fn too_many_walls_lose_the_shortest_and_a_level_is_traced_once() {
        let mut builder = LevelBuilder::new();
        for index in 0..MAX_MAP_WALLS / 4 {
            let corner = vec3(index as f32, 0.0, index as f32);
            builder.add_box(corner, corner + vec3(0.5, 2.0, 0.5));
        }
        builder.add_box(vec3(-9.0, 0.0, -9.0), vec3(-1.0, 2.0, -1.0));
        let level = builder.build().unwrap();
        let [walls, again] = [level.walls(), level.walls()];
        let Outline { segments, left_out } = walls.outline();
        assert_eq!((segments.len(), *left_out), (MAX_MAP_WALLS, 4));
        assert!(segments[..4].as_flattened().iter().all(|&coordinate| coordinate < 0.0));
        assert!(std::ptr::eq(walls.outline(), again.outline()));
    }
}
