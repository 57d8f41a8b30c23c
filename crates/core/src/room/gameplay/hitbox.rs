//! The shapes for raycasts and overlap tests. A test transforms its ray or its point into the shape's own space.

use glam::{Quat, Vec3};
use roomcast_wire::{AnyValue, Spin};

use super::shapes::{Capsule, Cuboid};
use crate::world::{Field, Kind};

/// The collision shape of an entity: a sphere, a capsule or a box. It can turn with the entity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hitbox {
    shape: Shape,
    /// The shape's position and rotation relative to the entity.
    placement: Option<(Vec3, Quat)>,
    /// The kind and the index of the field that holds the entity's rotation.
    pub(super) rotation_field: Option<(Kind, u8)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shape {
    Capsule(Capsule),
    Cuboid(Cuboid),
}

/// The type of a field that can turn a hitbox.
pub trait Orientation {}

impl Orientation for Quat {}
impl Orientation for Spin {}
impl Orientation for AnyValue {}

impl Hitbox {
    const fn new(shape: Shape) -> Self {
        Self { shape, placement: None, rotation_field: None }
    }

    /// Creates a sphere that is centred on the entity's position.
    pub const fn sphere(radius: f32) -> Self {
        Self::new(Shape::Capsule(Capsule { radius, low: 0.0, high: 0.0 }))
    }

    /// Creates an upright capsule whose lowest point is the entity's position. `height` includes both rounded ends.
    pub const fn capsule(radius: f32, height: f32) -> Self {
        Self::new(Shape::Capsule(Capsule { radius, low: radius, high: radius.max(height - radius) }))
    }

    /// Creates a box that is centred on the entity's position. `size` has the full length of each side.
    pub const fn cuboid(size: Vec3) -> Self {
        Self::new(Shape::Cuboid(Cuboid { size }))
    }

    /// Gives the shape a local position and rotation, like those of a child transform. Use it for a head, for a shield,
    /// or for a capsule that lies flat. `rotation` must be normalised.
    #[must_use]
    pub const fn at(self, position: Vec3, rotation: Quat) -> Self {
        Self { placement: Some((position, rotation)), ..self }
    }

    /// Makes the shape turn around the entity's position, by a `rotation` or `spin` field (an oriented hitbox). Pass
    /// the same field to [`Room::rewind_field`](crate::Room::rewind_field), or the current rotation is used.
    #[must_use]
    pub const fn turned_by<T: Orientation>(self, field: Field<T>) -> Self {
        Self { rotation_field: Some((field.kind(), field.index)), ..self }
    }

    /// Returns the signed distance from the surface to a point that is relative to the entity's position. It is negative
    /// inside the shape.
    #[inline]
    pub(super) fn distance(self, rotation: Option<Quat>, point: Vec3) -> f32 {
        let (point, _) = self.to_shape_space(rotation, point, Vec3::ZERO);
        match self.shape {
            Shape::Capsule(capsule) => capsule.distance(point),
            Shape::Cuboid(cuboid) => cuboid.distance(point),
        }
    }

    /// Returns the distance along a ray at which it enters the shape. `origin` is relative to the entity's position, and
    /// `direction` is a unit vector.
    #[inline]
    pub(super) fn entry(self, rotation: Option<Quat>, origin: Vec3, direction: Vec3) -> Option<f32> {
        let (origin, direction) = self.to_shape_space(rotation, origin, direction);
        match self.shape {
            Shape::Capsule(capsule) => capsule.entry(origin, direction),
            Shape::Cuboid(cuboid) => cuboid.entry(origin, direction),
        }
    }

    /// Undoes the entity's rotation, and then the shape's placement.
    #[inline]
    fn to_shape_space(self, rotation: Option<Quat>, mut point: Vec3, mut direction: Vec3) -> (Vec3, Vec3) {
        let transforms = [rotation.map(|rotation| (Vec3::ZERO, rotation)), self.placement];
        for (position, rotation) in transforms.into_iter().flatten() {
            point = rotation.conjugate() * (point - position);
            direction = rotation.conjugate() * direction;
        }
        (point, direction)
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::FRAC_PI_2;

    use super::*;
    use crate::rng::Rng;

    const CAPSULE: Hitbox = Hitbox::capsule(0.5, 2.0);
    const CUBOID: Hitbox = Hitbox::cuboid(Vec3::new(1.0, 3.0, 2.0));

    #[test]
    fn ray_intersection_matches_ray_marching() {
        let tilt = Quat::from_rotation_x(0.4);
        let turned = Some(Quat::from_rotation_y(2.0));
        for (hitbox, rotation, expected_hits) in [
            (CAPSULE, None, 100..400),
            (CUBOID, None, 100..450),
            (CAPSULE.at(Vec3::X * 0.3, tilt), turned, 100..400),
            (CUBOID.at(Vec3::X * 0.3, tilt), turned, 100..450),
        ] {
            let mut rng = Rng::new(1);
            let mut hits = 0;
            for _ in 0..500 {
                let mut point =
                    |reach: f32| Vec3::from_array([(); 3].map(|()| rng.within(-reach..reach))) + Vec3::Y;
                let origin = point(3.0);
                let direction = (point(1.2) - origin).normalize();
                let mut walk = (0..8000).map(|millimetres| millimetres as f32 / 1000.0);
                let walked =
                    walk.find(|&distance| hitbox.distance(rotation, origin + direction * distance) <= 0.0);
                let entry = hitbox.entry(rotation, origin, direction);
                assert_eq!(entry.is_some(), walked.is_some(), "from {origin} along {direction}");
                assert!((entry.unwrap_or(0.0) - walked.unwrap_or(0.0)).abs() < 0.002);
                hits += u32::from(entry.is_some());
            }
            assert!(expected_hits.contains(&hits), "{hits}");
        }
    }

    #[test]
    fn a_ray_along_an_axis_hits_or_passes_and_nan_hits_nothing() {
        assert_eq!(CAPSULE.entry(None, Vec3::Y * 5.0, Vec3::NEG_Y), Some(3.0));
        assert_eq!(CUBOID.entry(None, Vec3::new(0.5, 5.0, 0.0), Vec3::NEG_Y), Some(3.5));
        assert_eq!(CUBOID.entry(None, Vec3::new(0.6, 5.0, 0.0), Vec3::NEG_Y), None);
        for hitbox in [CAPSULE, CUBOID] {
            assert_eq!(hitbox.entry(None, Vec3::NAN, Vec3::X), None);
            assert!(hitbox.distance(None, Vec3::X * f32::NAN).is_nan());
        }
    }

    #[test]
    fn a_shape_is_placed_first_and_then_turned_with_its_entity() {
        // The capsule lies along z from 1 to 3. A quarter turn then lays it along x.
        let lance = CAPSULE.at(Vec3::Z, Quat::from_rotation_x(FRAC_PI_2));
        let turned = Some(Quat::from_rotation_y(FRAC_PI_2));
        assert!((lance.distance(None, Vec3::Z * 5.0) - 2.0).abs() < 1e-5);
        assert!((lance.distance(turned, Vec3::X * 5.0) - 2.0).abs() < 1e-5);
    }
}
