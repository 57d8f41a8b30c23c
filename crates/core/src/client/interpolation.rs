//! The settings for snapshot interpolation, and the field types that can be interpolated.

use std::ops::Range;
use std::time::Duration;

use glam::{Quat, Vec3};
use roomcast_wire::limits::DEFAULT_TELEPORT_SPEED;
use roomcast_wire::{FieldValue, Motion, Spin};

use crate::world::{Field, Kind};

/// The settings for snapshot interpolation. Pass them to
/// [`Client::set_interpolation`](super::Client::set_interpolation).
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Interpolation {
    pub(super) delay: Range<Duration>,
    pub(super) max_extrapolation: Duration,
    pub(super) teleport_speed: f32,
    pub(super) teleport_fields: Vec<(Kind, usize)>,
    pub(super) delays_events: bool,
}

impl Default for Interpolation {
    fn default() -> Self {
        Self {
            delay: Duration::ZERO..Duration::from_millis(500),
            max_extrapolation: Duration::from_millis(200),
            teleport_speed: DEFAULT_TELEPORT_SPEED,
            teleport_fields: Vec::new(),
            delays_events: false,
        }
    }
}

impl Interpolation {
    /// Sets the limits of the interpolation delay. Within them, the delay is two ticks plus the connection's
    /// jitter. The default limits are 0 and 500 ms.
    pub fn delay(self, min: Duration, max: Duration) -> Self {
        Self { delay: min..max, ..self }
    }

    /// Delays entities, effects and ordered messages to the render time, so that they match what is drawn. An entity
    /// then appears, changes and disappears in the frame that draws that tick, and [`get`](super::Client::get) and
    /// [`position`](super::Client::position) return its values as of that tick. It is off by default.
    ///
    /// The client's own player is not delayed. Neither are owners, or fields that only a team or an owner sees. Poll
    /// the events after [`begin_frame`](super::Client::begin_frame).
    pub fn delay_events(self, delays_events: bool) -> Self {
        Self { delays_events, ..self }
    }

    /// Sets how long an entity keeps moving when no snapshot arrives, before it stops. The default is 200 ms.
    pub fn max_extrapolation(self, max_extrapolation: Duration) -> Self {
        Self { max_extrapolation, ..self }
    }

    /// Sets the speed, in units per second, above which a step counts as a teleport and is not interpolated.
    /// The default is [`DEFAULT_TELEPORT_SPEED`].
    pub fn teleport_speed(self, teleport_speed: f32) -> Self {
        Self { teleport_speed, ..self }
    }

    /// Makes a step of any length count as a teleport if `field` changes in the same step. A respawn counter
    /// is a suitable field. The field must be visible to every client that can see the entity.
    pub fn teleport_on<T>(mut self, field: Field<T>) -> Self {
        self.teleport_fields.push((field.kind(), field.index.into()));
        self
    }
}

/// A field type that can be interpolated.
pub trait Blend: FieldValue {
    /// Interpolates from `self` to `to`. `share` is above 1 for extrapolation.
    #[doc(hidden)]
    fn blend(self, to: Self, share: f32) -> Self;
}

impl Blend for f32 {
    fn blend(self, to: Self, share: f32) -> Self {
        self + (to - self) * share
    }
}

impl Blend for Vec3 {
    fn blend(self, to: Self, share: f32) -> Self {
        self + (to - self) * share
    }
}

impl Blend for Quat {
    fn blend(self, to: Self, share: f32) -> Self {
        self.slerp(to, share).normalize()
    }
}

impl Blend for Motion {
    fn blend(self, to: Self, share: f32) -> Self {
        Self { position: self.position.blend(to.position, share), ..to }
    }
}

impl Blend for Spin {
    fn blend(self, to: Self, share: f32) -> Self {
        Self { rotation: self.rotation.blend(to.rotation, share), ..to }
    }
}
