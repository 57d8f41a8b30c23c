//! Levels that the tests share.

mod files;
mod movement;
mod paths;

use glam::{Vec3, vec3};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::*;

const BODY: Character = Character::new(0.4, 1.8);

/// A floor at y = 0 that reaches `half` metres each way, with boxes on it.
fn yard(half: f32, boxes: &[([f32; 3], [f32; 3])]) -> LevelBuilder {
    let mut builder = LevelBuilder::new();
    builder.add_box(vec3(-half, -1.0, -half), vec3(half, 0.0, half));
    for &(min, max) in boxes {
        builder.add_box(min.into(), max.into());
    }
    builder
}

/// A yard with a ramp 6 m wide, which rises from x = 2 to a platform at x = 6.
fn ramp(degrees: f32) -> (Level, f32) {
    let top = 4.0 * degrees.to_radians().tan();
    let mut builder = yard(20.0, &[([6.0, 0.0, -3.0], [12.0, top, 3.0])]);
    let corners = [vec3(2.0, 0.0, -3.0), vec3(2.0, 0.0, 3.0), vec3(6.0, top, 3.0), vec3(6.0, top, -3.0)];
    builder.add_mesh(&corners, &[[0, 1, 2], [0, 2, 3]]);
    (builder.build().unwrap(), top)
}

struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// From `-reach` to `reach`.
    fn within(&mut self, reach: f32) -> f32 {
        (self.0.next_u32() as f32 / u32::MAX as f32 * 2.0 - 1.0) * reach
    }

    fn spot(&mut self, reach: f32) -> Vec3 {
        vec3(self.within(reach), 0.0, self.within(reach))
    }

    /// A yard with walls of no thickness, at every angle and crossing each other.
    fn maze(&mut self, half: f32, walls: usize) -> Level {
        let mut builder = yard(half, &[]);
        for _ in 0..walls {
            let from = self.spot(half - 8.0);
            let to = from + self.spot(6.0);
            builder.add_mesh(&[from, to, to.with_y(3.0), from.with_y(3.0)], &[[0, 1, 2], [0, 2, 3]]);
        }
        builder.build().unwrap()
    }
}

#[track_caller]
fn assert_near(found: Vec3, expected: [f32; 3]) {
    assert!(found.distance(expected.into()) < 0.005, "{found} is not {expected:?}");
}

#[test]
fn rooms_on_different_threads_can_share_a_level() {
    let level = yard(5.0, &[]).build().unwrap();
    let mesh = NavMesh::build(&level, &BODY, 0.5).unwrap();
    let asked = || level.line_of_sight(Vec3::Y, Vec3::ONE) && mesh.nearest_point(Vec3::ZERO).is_some();
    assert!(std::thread::scope(|scope| scope.spawn(asked).join().unwrap()));
}

#[test]
fn ray_gives_the_nearest_surface_within_its_range() {
    let level = yard(20.0, &[([3.0, 0.0, -1.0], [4.0, 2.0, 1.0])]).build().unwrap();
    let hit = level.raycast(Vec3::Y, Vec3::X * 7.0, f32::INFINITY).unwrap();
    assert_eq!((hit.distance, hit.point, hit.normal), (3.0, vec3(3.0, 1.0, 0.0), Vec3::NEG_X));
    assert!(level.raycast(Vec3::Y, Vec3::X, 3.0).is_some());
    assert_eq!(level.raycast(Vec3::Y, Vec3::X, 2.99), None);
    assert_eq!(level.raycast(Vec3::Y, Vec3::NEG_X, 99.0), None);
    assert_eq!(level.raycast(Vec3::Y, Vec3::ZERO, 99.0), None);
    assert_eq!(level.raycast(Vec3::NAN, Vec3::X, 99.0), None);
    assert_eq!(level.raycast(Vec3::Y, Vec3::X, f32::NAN), None);
}

#[test]
fn sight_is_blocked_by_a_wall_but_not_by_the_floor_underfoot() {
    let level = yard(20.0, &[([3.0, 0.0, -1.0], [4.0, 2.0, 1.0])]).build().unwrap();
    assert!(!level.line_of_sight(Vec3::Y, vec3(6.0, 1.0, 0.0)));
    assert!(level.line_of_sight(Vec3::Y, vec3(2.0, 0.0, 0.0)));
    assert!(level.line_of_sight(Vec3::ZERO, vec3(0.0, 0.0, 9.0)));
    assert!(level.line_of_sight(Vec3::Y, Vec3::Y));
    assert!(!level.line_of_sight(Vec3::Y, Vec3::NAN));
}

#[test]
fn no_ray_slips_between_two_triangles() {
    let (level, mut dice) = (yard(250.0, &[]).build().unwrap(), Dice::new(1));
    for _ in 0..5000 {
        let on_the_seam = vec3(1.0, 0.0, 1.0) * dice.within(200.0);
        let origin = on_the_seam + dice.spot(9.0).with_y(5.0);
        let hit = level.raycast(origin, on_the_seam - origin, 99.0).unwrap();
        assert_near(hit.point, on_the_seam.into());
    }
}
