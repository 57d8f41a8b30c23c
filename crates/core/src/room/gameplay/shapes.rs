//! The geometry of hitboxes. All points are in the shape's own space.

use glam::Vec3;

/// Every point within `radius` of the vertical segment between the heights `low` and `high`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Capsule {
    pub(super) radius: f32,
    pub(super) low: f32,
    pub(super) high: f32,
}

impl Capsule {
    /// Returns the signed distance from the surface to a point. It is negative inside the shape.
    #[inline]
    pub(super) fn distance(self, point: Vec3) -> f32 {
        point.distance(Vec3::Y * point.y.max(self.low).min(self.high)) - self.radius
    }

    /// Returns the distance along a ray at which it enters the shape (ray-capsule intersection). `direction` is a
    /// unit vector.
    #[inline]
    pub(super) fn entry(self, origin: Vec3, direction: Vec3) -> Option<f32> {
        if self.distance(origin) <= 0.0 {
            return Some(0.0);
        }
        let side = self.intersect_sphere(origin.with_y(0.0), direction.with_y(0.0));
        let side =
            side.filter(|distance| (self.low..=self.high).contains(&(origin.y + direction.y * distance)));
        let ends =
            [self.low, self.high].map(|height| self.intersect_sphere(origin - Vec3::Y * height, direction));
        ends.into_iter().chain([side]).flatten().reduce(f32::min)
    }

    /// Intersects a ray with the sphere of this radius around the origin. Returns the multiple of `step` that moves
    /// `point` from outside the sphere to its surface.
    #[inline]
    fn intersect_sphere(self, point: Vec3, step: Vec3) -> Option<f32> {
        // This uses the ray's nearest point to the centre, because the quadratic formula loses precision by
        // cancellation for a distant shot.
        let nearest = -point.dot(step) / step.length_squared();
        let depth_squared = self.radius * self.radius - (point + step * nearest).length_squared();
        Some(nearest - (depth_squared / step.length_squared()).sqrt()).filter(|&entry| entry >= 0.0)
    }
}

/// A box that is centred on the origin and aligned with the axes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Cuboid {
    pub(super) size: Vec3,
}

impl Cuboid {
    /// Returns the signed distance from the surface to a point. It is negative inside the shape.
    #[inline]
    pub(super) fn distance(self, point: Vec3) -> f32 {
        let outside = point.abs() - self.size / 2.0;
        // `max` discards a NaN, and the point would then count as inside.
        if outside.is_nan() {
            return f32::NAN;
        }
        outside.max(Vec3::ZERO).length() + outside.max_element().min(0.0)
    }

    /// Returns the distance along a ray at which it enters the shape (the slab method). `direction` is a unit vector.
    #[inline]
    pub(super) fn entry(self, origin: Vec3, direction: Vec3) -> Option<f32> {
        if !origin.is_finite() {
            return None;
        }
        let mut entry = 0.0_f32;
        let mut exit = f32::INFINITY;
        for axis in 0..3 {
            let half = self.size[axis] / 2.0;
            if direction[axis] != 0.0 {
                let near_face = -half * direction[axis].signum();
                entry = entry.max((near_face - origin[axis]) / direction[axis]);
                exit = exit.min((-near_face - origin[axis]) / direction[axis]);
            } else if origin[axis].abs() > half {
                return None;
            }
        }
        (entry <= exit).then_some(entry)
    }
}
