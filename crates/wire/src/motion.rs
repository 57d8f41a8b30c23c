//! Dead reckoning: stores steady motion as an origin, a velocity and a start tick.
//!
//! The components change only when the velocity changes, or when the extrapolated value would differ from the true
//! value by more than the field's precision. A body that moves at a constant velocity therefore uses no bandwidth.

use glam::{DQuat, DVec3, Quat, Vec3};

use crate::{InvalidValue, RotationScale, Scale, Tick, normalise, rotation_error};

/// The number of velocity steps for each position step. With this ratio, the rounding error of the velocity forces
/// an update about once a minute.
pub const VELOCITY_STEPS_PER_POSITION_STEP: f64 = 64.0;

/// The fraction of the precision that the extrapolation error may reach. The rest allows for rounding to `f32`.
const TOLERANCE: f64 = 0.98;

/// The time at which a field is stored or read.
#[derive(Debug, Clone, Copy)]
pub struct TickTime {
    /// The current tick.
    pub tick: Tick,
    /// The fraction of a tick that has passed since `tick`.
    pub fraction: f32,
    /// The room's tick rate.
    pub ticks_per_second: u16,
}

impl TickTime {
    fn seconds_since(&self, start: u32) -> f64 {
        (f64::from(self.tick.since(Tick(start))) + f64::from(self.fraction))
            / f64::from(self.ticks_per_second)
    }
}

/// A position with its velocity. After it is set, the room and the clients both extrapolate the position (dead
/// reckoning).
///
/// You may also set it on every tick. It is sent only when the velocity changes, or when the position differs from
/// the extrapolated one by more than the field's precision.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Motion {
    /// The position.
    pub position: Vec3,
    /// The velocity, in distance per second.
    pub velocity: Vec3,
}

/// A rotation with its angular velocity. After it is set, the room and the clients both extrapolate the rotation
/// (dead reckoning).
///
/// You may also set it on every tick. It is sent only when the velocity changes, or when the rotation differs from
/// the extrapolated one by more than the field's precision.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spin {
    /// The rotation.
    pub rotation: Quat,
    /// The angular velocity. Its direction is the axis in world space, and its length is the speed in radians per
    /// second.
    pub velocity: Vec3,
}

/// Returns a scale that is symmetric about zero, and in which zero is exact.
const fn velocity_scale(max_speed: f64, precision: f64) -> Scale {
    let step = precision / VELOCITY_STEPS_PER_POSITION_STEP;
    let limit = ((max_speed / step) as u64 as f64 + 1.0) * step;
    Scale::new(-limit, limit, step)
}

fn quantise_velocity(scale: &Scale, velocity: Vec3) -> Result<[u32; 3], InvalidValue> {
    Ok([scale.quantise(velocity.x)?, scale.quantise(velocity.y)?, scale.quantise(velocity.z)?])
}

fn restore_velocity(scale: &Scale, components: &[u32]) -> DVec3 {
    DVec3::new(scale.restore(components[0]), scale.restore(components[1]), scale.restore(components[2]))
}

/// Returns whether `velocity` is zero while the velocity stored in `components` is not.
fn stops(scale: &Scale, velocity: Vec3, components: &[u32]) -> bool {
    velocity == Vec3::ZERO && components != [scale.nearest(0.0); 3]
}

/// Quantises a [`Motion`]. The components are the origin (x, y, z), the velocity (x, y, z) and the start tick.
#[derive(Debug, Clone, Copy)]
pub struct MotionScale {
    origin: [Scale; 3],
    velocity: Scale,
    precision: f64,
}

impl MotionScale {
    pub(crate) const fn new([x, y, z]: [Scale; 3], max_speed: f64) -> Self {
        let precision = x.step().max(y.step()).max(z.step());
        let origin = [x.halved(), y.halved(), z.halved()];
        Self { origin, velocity: velocity_scale(max_speed, precision), precision }
    }

    pub(crate) fn bits(&self) -> [u32; 7] {
        let [x, y, z] = self.origin.map(|axis| axis.bits());
        let v = self.velocity.bits();
        [x, y, z, v, v, v, 32]
    }

    pub(crate) fn initial(&self, components: &mut [u32]) {
        components[..3].copy_from_slice(&self.origin.map(|axis| axis.nearest(0.0)));
        components[3..6].fill(self.velocity.nearest(0.0));
    }

    pub(crate) fn store(
        &self,
        motion: Motion,
        components: &mut [u32],
        at: TickTime,
    ) -> Result<(), InvalidValue> {
        let axis = |i: usize| self.origin[i].quantise(motion.position[i]);
        let x = axis(0)?;
        let y = axis(1)?;
        let z = axis(2)?;
        let [vx, vy, vz] = quantise_velocity(&self.velocity, motion.velocity)?;
        let error = self.error(motion, components, at);
        let is_within_tolerance = error.length() <= self.precision * TOLERANCE
            // The steps of the origin are half of each axis's precision.
            && (0..3).all(|i| error[i].abs() <= 2.0 * self.origin[i].step() * TOLERANCE);
        if !is_within_tolerance || components[3..6] != [vx, vy, vz] {
            components.copy_from_slice(&[x, y, z, vx, vy, vz, at.tick.0]);
        }
        Ok(())
    }

    /// Returns whether version 1 of the world's rules (`Rules::V1`) leaves the components unchanged for this value.
    pub(crate) fn v1_ignores(&self, motion: Motion, components: &[u32], at: TickTime) -> bool {
        !stops(&self.velocity, motion.velocity, &components[3..6])
            && self.error(motion, components, at).length() <= self.precision * TOLERANCE
    }

    fn error(&self, motion: Motion, components: &[u32], at: TickTime) -> DVec3 {
        self.load(components, at).position.as_dvec3() - motion.position.as_dvec3()
    }

    /// Returns whether the velocity stored in `components` is not zero.
    #[inline]
    pub fn is_moving(&self, components: &[u32]) -> bool {
        components[3..6] != [self.velocity.nearest(0.0); 3]
    }

    /// Returns the nearest position that can be stored.
    pub fn clamp(&self, position: Vec3) -> Vec3 {
        position.clamp(self.origin.map(|axis| axis.min()).into(), self.origin.map(|axis| axis.max()).into())
    }

    /// Returns the highest possible speed, which is reached when every axis is at its limit.
    pub fn top_speed(&self) -> f32 {
        Vec3::splat(self.velocity.max()).length()
    }

    /// Returns the motion stored in `components`, extrapolated to the time `at`.
    #[inline]
    pub fn load(&self, components: &[u32], at: TickTime) -> Motion {
        let origin = DVec3::from_array([0, 1, 2].map(|i| self.origin[i].restore(components[i])));
        let velocity = restore_velocity(&self.velocity, &components[3..]);
        let position = origin + velocity * at.seconds_since(components[6]);
        Motion { position: position.as_vec3(), velocity: velocity.as_vec3() }
    }
}

/// Quantises a [`Spin`]. The components are the rotation at the start (four components), the angular velocity (x,
/// y, z) and the start tick.
#[derive(Debug, Clone, Copy)]
pub struct SpinScale {
    origin: RotationScale,
    velocity: Scale,
    precision: f64,
}

impl SpinScale {
    pub(crate) const fn new(precision: f64, max_speed: f64) -> Self {
        let origin = RotationScale::new(precision / 4.0);
        Self { origin, velocity: velocity_scale(max_speed, precision), precision }
    }

    pub(crate) fn bits(&self) -> [u32; 8] {
        let [largest, a, b, c] = self.origin.bits();
        let v = self.velocity.bits();
        [largest, a, b, c, v, v, v, 32]
    }

    pub(crate) fn initial(&self, components: &mut [u32]) {
        components[..4].copy_from_slice(&self.origin.quantise(Quat::IDENTITY).unwrap_or_default());
        components[4..7].fill(self.velocity.nearest(0.0));
    }

    pub(crate) fn store(&self, spin: Spin, components: &mut [u32], at: TickTime) -> Result<(), InvalidValue> {
        let [vx, vy, vz] = quantise_velocity(&self.velocity, spin.velocity)?;
        let rotation = normalise(spin.rotation)?;
        if !self.is_within_tolerance(rotation, components, at) || components[4..7] != [vx, vy, vz] {
            let [largest, a, b, c] = self.origin.quantise(spin.rotation)?;
            components.copy_from_slice(&[largest, a, b, c, vx, vy, vz, at.tick.0]);
        }
        Ok(())
    }

    /// Returns whether version 1 of the world's rules (`Rules::V1`) leaves the components unchanged for this value.
    pub(crate) fn v1_ignores(&self, spin: Spin, components: &[u32], at: TickTime) -> bool {
        !stops(&self.velocity, spin.velocity, &components[4..7])
            && normalise(spin.rotation)
                .is_ok_and(|rotation| self.is_within_tolerance(rotation, components, at))
    }

    fn is_within_tolerance(&self, rotation: DQuat, components: &[u32], at: TickTime) -> bool {
        rotation_error(self.load(components, at).rotation.as_dquat(), rotation) <= self.precision * TOLERANCE
    }

    #[inline]
    pub(crate) fn load(&self, components: &[u32], at: TickTime) -> Spin {
        let velocity = restore_velocity(&self.velocity, &components[4..]);
        let turned = DQuat::from_scaled_axis(velocity * at.seconds_since(components[7]));
        Spin { rotation: (turned * self.origin.restore(components)).as_quat(), velocity: velocity.as_vec3() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_at_constant_velocity_is_sent_once_and_stays_within_the_precision() {
        let motion = MotionScale::new([Scale::new(-50.0, 50.0, 0.01); 3], 10.0);
        let spin = SpinScale::new(0.001, 2.0);
        let mut moving = [0; 7];
        let mut turning = [0; 8];
        let velocity = Vec3::new(1.234, -0.7, 3.1);
        let axis = Vec3::new(0.3, 0.5, -0.4);
        let first = Tick(u32::MAX - 100);
        for i in 0..300 {
            let at = TickTime { tick: first.plus(i), fraction: 0.0, ticks_per_second: 30 };
            let seconds = i as f32 / 30.0;
            let position = velocity * seconds;
            let rotation = Quat::from_scaled_axis(axis * seconds);
            motion.store(Motion { position, velocity }, &mut moving, at).unwrap();
            spin.store(Spin { rotation, velocity: axis }, &mut turning, at).unwrap();

            assert!(motion.load(&moving, at).position.distance(position) <= 0.01);
            assert!(
                rotation_error(spin.load(&turning, at).rotation.as_dquat(), rotation.as_dquat()) <= 0.001
            );
        }
        assert_eq!((moving[6], turning[7]), (first.0, first.0));
    }
}
