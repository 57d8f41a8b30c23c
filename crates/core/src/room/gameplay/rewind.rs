//! Lag compensation (server-side rewind): queries on the world as one player saw it.
//!
//! Each client reports the time that it was rendering. The room trusts that time, but never rewinds further than the
//! cap.

use std::time::Duration;

use glam::{Quat, Vec3};
use roomcast_wire::limits::{DEFAULT_TELEPORT_SPEED, MAX_REWIND};
use roomcast_wire::{AnyValue, EntityId, FieldValue, PlayerId, Spin, TickTime};

use super::history::Frame;
pub(in crate::room) use super::history::History;
use crate::client::Blend;
use crate::protocol::RenderTime;
use crate::room::{Hitbox, Room};
use crate::world::{Entity, Field, Kind, Subject, WorldError};

/// The settings of lag compensation. See [`Room::set_rewind`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Rewind {
    cap: Duration,
    teleport_speed: f32,
}

impl Rewind {
    /// Rewinds by at most `cap`, which is limited to [`MAX_REWIND`].
    ///
    /// For full compensation, a player needs the sum of its round-trip time (RTT), its interpolation delay and the
    /// time that its inputs are buffered. The cap is also the longest time for which a target can still be hit after
    /// it has reached cover.
    pub fn up_to(cap: Duration) -> Self {
        Self { cap: cap.min(MAX_REWIND), teleport_speed: DEFAULT_TELEPORT_SPEED }
    }

    /// Sets the speed, in units per second, above which a change of position is a teleport and is not interpolated.
    /// Use the same value as in the clients' [`Interpolation`](crate::Interpolation::teleport_speed).
    pub fn teleport_speed(self, teleport_speed: f32) -> Self {
        Self { teleport_speed, ..self }
    }
}

/// The result of a [raycast](Rewound::raycast).
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Struck {
    /// The entity that the ray hit.
    pub entity: EntityId,
    /// Where the ray entered its hitbox.
    pub point: Vec3,
    /// The distance from the ray's origin to `point`.
    pub distance: f32,
}

/// A view of a room in which each entity is as one player saw it. See [`Room::as_seen_by`].
///
/// Entities that have been despawned since then are not included. The player's own avatar is as it is now.
#[derive(Debug, Clone, Copy)]
pub struct Rewound<'a> {
    room: &'a Room,
    viewer: Option<EntityId>,
    lag_ticks: f32,
    /// The frames before and after the rewound time. It is `None` for the present.
    frames: Option<[&'a Frame; 2]>,
    /// The interpolation factor between the two frames, from 0 to 1.
    fraction: f32,
    teleport_step: f32,
}

impl Rewound<'_> {
    /// Returns how far in the past this view is.
    pub fn age(&self) -> Duration {
        self.room.tick_period().mul_f32(self.lag_ticks)
    }

    /// Returns an entity's rewound position. For an entity that was spawned after the rewound time, it returns the
    /// current position.
    pub fn position(&self, subject: impl Into<Subject>) -> Option<Vec3> {
        self.room.entity(subject).ok().map(|entity| self.rewound_position(entity))
    }

    /// Returns the rewound value of a field that [`Room::rewind_field`] has chosen, and the current value of any other
    /// field.
    ///
    /// The value is interpolated as [`Client::drawn`](crate::Client::drawn) does it. A discrete field, such as an
    /// integer, has its value from the last tick before the rewound time. So has a field for a team or an owner.
    pub fn get<T: FieldValue>(&self, subject: impl Into<Subject>, field: Field<T>) -> Option<T> {
        let entity = self.room.entity(subject).ok().filter(|entity| entity.kind == field.kind())?;
        match self.rewound_value(entity, field.index) {
            Some(value) => T::from_any(value),
            None => self.room.get(entity.id, field),
        }
    }

    /// Returns the first entity of a kind that a ray hits within `range`. The ray ignores the player's own avatar and
    /// entities that are hidden from everyone.
    pub fn raycast(
        &self,
        kind: Kind,
        hitbox: Hitbox,
        origin: Vec3,
        direction: Vec3,
        range: f32,
    ) -> Option<Struck> {
        let direction = direction.try_normalize()?;
        let struck = self.targets(kind).filter_map(|entity| {
            let offset = origin - self.rewound_position(entity);
            let distance = hitbox
                .entry(self.rotation(entity, hitbox), offset, direction)
                .filter(|&distance| distance <= range)?;
            Some(Struck { entity: entity.id, point: origin + direction * distance, distance })
        });
        struck.min_by(|a, b| a.distance.total_cmp(&b.distance))
    }

    /// Iterates over the entities of a kind whose hitboxes overlap a sphere, with their positions. It skips the
    /// player's own avatar and entities that are hidden from everyone.
    pub fn overlap(
        &self,
        kind: Kind,
        hitbox: Hitbox,
        centre: Vec3,
        radius: f32,
    ) -> impl Iterator<Item = (EntityId, Vec3)> {
        self.targets(kind).filter_map(move |entity| {
            let position = self.rewound_position(entity);
            let distance = hitbox.distance(self.rotation(entity, hitbox), centre - position);
            (distance <= radius).then_some((entity.id, position))
        })
    }

    fn targets(&self, kind: Kind) -> impl Iterator<Item = &Entity> {
        (self.room.world.slots().iter())
            .filter(move |entity| entity.alive && entity.kind == kind && !entity.hidden)
            .filter(|entity| Some(entity.id) != self.viewer)
    }

    /// Returns the rewound rotation that turns an entity's hitbox, if the hitbox turns.
    #[inline]
    fn rotation(&self, entity: &Entity, hitbox: Hitbox) -> Option<Quat> {
        let (kind, index) = hitbox.rotation_field?;
        match self.get(entity.id, Field::new(kind, index))? {
            AnyValue::Rotation(rotation) | AnyValue::Spin(Spin { rotation, .. }) => Some(rotation),
            _ => None,
        }
    }

    /// Returns the frame that an entity is drawn from, with its position there. If the entity is interpolated, it also
    /// returns those of the next frame.
    #[inline]
    fn keyframes(&self, entity: &Entity) -> Option<(Keyframe<'_>, Option<Keyframe<'_>>)> {
        let frames = self.frames.filter(|_| Some(entity.id) != self.viewer)?;
        // A client never treats a motion that follows its velocity as a teleport, at any speed. The threshold here
        // does the same.
        let teleport_step = self.teleport_step + self.room.world.max_motion_step(entity.kind);
        match frames.map(|frame| Some(Keyframe { frame, position: frame.position(entity.id)? })) {
            [Some(from), Some(to)]
                if from.position.distance_squared(to.position) <= teleport_step.powi(2) =>
            {
                Some((from, Some(to)))
            }
            [from, to] => Some((from.or(to)?, None)),
        }
    }

    #[inline]
    fn rewound_position(&self, entity: &Entity) -> Vec3 {
        match self.keyframes(entity) {
            Some((from, Some(to))) => from.position.lerp(to.position, self.fraction),
            Some((held, None)) => held.position,
            None => entity.position,
        }
    }

    /// Returns `None` if the history does not have the field for the rewound time.
    fn rewound_value(&self, entity: &Entity, index: u8) -> Option<AnyValue> {
        let world = &self.room.world;
        let field = world.layout.kind(entity.kind).fields.get(usize::from(index))?;
        let range = self.room.history.as_ref()?.range(entity, &field.components)?;
        let load = |frame: &Frame, fraction| {
            let at = TickTime { tick: frame.tick, fraction, ..world.now };
            AnyValue::load(&field.ty, frame.components(&range)?, at)
        };
        match self.keyframes(entity)? {
            (from, Some(to))
                if field.part == 0 && from.frame.components(&range) != to.frame.components(&range) =>
            {
                Some(blend(load(from.frame, 0.0)?, load(to.frame, 0.0)?, self.fraction))
            }
            // A motion or a spin whose components do not change is extrapolated.
            (held, _) => load(held.frame, self.fraction),
        }
    }
}

/// A frame that has an entity, and the entity's position in it.
#[derive(Clone, Copy)]
struct Keyframe<'a> {
    frame: &'a Frame,
    position: Vec3,
}

/// Interpolates as a client does. A discrete value does not change until the next tick.
fn blend(from: AnyValue, to: AnyValue, share: f32) -> AnyValue {
    match (from, to) {
        (AnyValue::Float(from), AnyValue::Float(to)) => AnyValue::Float(from.blend(to, share)),
        (AnyValue::Vector(from), AnyValue::Vector(to)) => AnyValue::Vector(from.blend(to, share)),
        (AnyValue::Rotation(from), AnyValue::Rotation(to)) => AnyValue::Rotation(from.blend(to, share)),
        (AnyValue::Motion(from), AnyValue::Motion(to)) => AnyValue::Motion(from.blend(to, share)),
        (AnyValue::Spin(from), AnyValue::Spin(to)) => AnyValue::Spin(from.blend(to, share)),
        _ => from,
    }
}

impl Room {
    /// Enables lag compensation. The room starts to keep a history for [`as_seen_by`](Self::as_seen_by), which uses
    /// 16 bytes per entity and tick.
    pub fn set_rewind(&mut self, rewind: Rewind) {
        let rate = f32::from(self.setup.ticks_per_second);
        let cap_ticks = rewind.cap.as_secs_f32() * rate;
        let history = self.history.get_or_insert_with(History::new);
        history.restart(cap_ticks, rewind.teleport_speed / rate, self.ticks);
    }

    /// Keeps a field in the history of [`set_rewind`](Self::set_rewind), for [`Rewound::get`] and for hitboxes that
    /// [turn](Hitbox::turned_by). Call it as the room opens, because a new field discards the history of all fields.
    ///
    /// # Errors
    /// [`WorldError::WrongKind`] if the field is not in the room's schema.
    pub fn rewind_field<T: FieldValue>(&mut self, field: Field<T>) -> Result<(), WorldError> {
        let kind = field.kind();
        let is_in_schema = kind.index() < self.world.layout.effect().index();
        let Some(layout) = is_in_schema.then(|| self.world.layout.field(kind, field)).flatten() else {
            return Err(self.field_fault("rewind_field", kind, field.index, WorldError::WrongKind));
        };
        self.history.get_or_insert_with(History::new).keep(kind, layout.mask());
        Ok(())
    }

    /// Returns the world as a player's client was rendering it when it sent the message, call or input that is being
    /// handled. In other hooks, the view is rewound as far as for the player's last message, call or input.
    ///
    /// Without [`set_rewind`](Self::set_rewind), or for a client that does not interpolate, the view shows the
    /// present.
    pub fn as_seen_by(&self, player: PlayerId) -> Rewound<'_> {
        let prediction = self.players.get(player).and_then(|player| player.prediction.as_ref());
        let viewer = self.avatar(player);
        let present =
            Rewound { room: self, viewer, lag_ticks: 0.0, frames: None, fraction: 0.0, teleport_step: 0.0 };
        let (Some(history), Some(prediction)) = (&self.history, prediction) else { return present };
        let lag_ticks = prediction.lag_ticks.min(history.cap_ticks);
        if lag_ticks == 0.0 {
            return present;
        }
        let before = self.ticks.saturating_sub(lag_ticks.ceil() as u64);
        Rewound {
            lag_ticks,
            frames: Some([history.frame(before), history.frame(before + 1)]),
            fraction: lag_ticks.ceil() - lag_ticks,
            teleport_step: history.teleport_step,
            ..present
        }
    }

    pub(in crate::room) fn set_render_time(&mut self, player: PlayerId, seen: RenderTime) {
        let lag_ticks = seen.ticks_before(self.tick()).max(0.0);
        if self.history.is_some()
            && let Some(player) = self.players.get_mut(player)
        {
            player.prediction().lag_ticks = lag_ticks;
        }
    }

    /// Records the positions and the chosen fields that this tick's snapshot will contain.
    pub(in crate::room) fn record_history(&mut self) {
        if let Some(history) = &mut self.history {
            history.record(self.ticks, &self.world);
        }
    }
}
