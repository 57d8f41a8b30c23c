//! Predicted spawns: the client draws its own projectile at once, and merges it with the server's entity later.
//!
//! The server's entity is drawn about one round trip and one interpolation delay behind the prediction. After the
//! merge, the entity is drawn with that *lead* added. The lead shrinks by a share of each step that the entity makes,
//! so the projectile slows down until the entity has caught up, and does not move backwards.

use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{MAX_PARENT_DEPTH, MAX_PREDICTED_SPAWNS};
use roomcast_wire::{EntityId, Motion};

use super::{Client, Event};
use crate::world::Field;

/// The share of an entity's step by which its lead shrinks.
const CATCH_UP_SHARE: f32 = 0.5;

/// The time in which the error of a prediction decays to about a third.
const SMOOTHING_SECONDS: f32 = 0.1;

/// An entity that stands still for this long will not catch up, so its lead is treated as an error.
const STOPPED_SECONDS: f32 = 0.5;

/// An offset that is too small to see.
const NEGLIGIBLE_DISTANCE: f32 = 1e-3;

/// How long a prediction waits for its entity, in addition to two round trips and the interpolation delay. The second
/// round trip allows for one retransmission, and this margin for the room's input buffer.
const WITHDRAWAL_MARGIN: Duration = Duration::from_millis(200);

#[derive(Debug)]
struct Prediction {
    field: Field<u16>,
    key: u16,
    motion: Motion,
    age_seconds: f32,
}

impl Prediction {
    fn position(&self) -> Vec3 {
        self.motion.position + self.motion.velocity * self.age_seconds
    }
}

/// An entity that is still drawn with an offset from its prediction.
#[derive(Debug)]
struct Merge {
    entity: EntityId,
    /// Where the entity was in the last frame, without the offset.
    position: Vec3,
    /// The part of the offset that is ahead of the entity, in the predicted direction.
    lead: Vec3,
    /// The rest of the offset.
    error: Vec3,
    still_seconds: f32,
}

impl Merge {
    fn new(entity: EntityId, position: Vec3, prediction: &Prediction) -> Self {
        let offset = prediction.position() - position;
        let direction = prediction.motion.velocity.normalize_or_zero();
        let lead = direction * offset.dot(direction).max(0.0);
        Self { entity, position, lead, error: offset - lead, still_seconds: 0.0 }
    }

    /// Shrinks the offset, and returns whether any of it is left.
    fn advance(&mut self, position: Vec3, seconds: f32) -> bool {
        let step = std::mem::replace(&mut self.position, position).distance(position);
        self.lead = self.lead.move_towards(Vec3::ZERO, CATCH_UP_SHARE * step);
        self.still_seconds = if step > 0.0 { 0.0 } else { self.still_seconds + seconds };
        if self.still_seconds > STOPPED_SECONDS {
            self.error += std::mem::take(&mut self.lead);
        }
        self.error *= (-seconds / SMOOTHING_SECONDS).exp();
        self.lead.length() + self.error.length() > NEGLIGIBLE_DISTANCE
    }
}

#[derive(Debug, Default)]
pub(super) struct PredictedSpawns {
    last_key: u16,
    frame_at: Option<Duration>,
    timeout_seconds: f32,
    /// The oldest is first.
    predictions: Vec<Prediction>,
    merges: Vec<Merge>,
    /// The `Appeared` event that follows a `SpawnMerged` event.
    pub(super) next_event: Option<Event>,
}

impl PredictedSpawns {
    pub(super) fn clear(&mut self) {
        *self = Self { last_key: self.last_key, ..Self::default() };
    }

    /// Returns what to add to an entity's drawn position.
    pub(super) fn offset(&self, entity: EntityId) -> Option<Vec3> {
        self.merges.iter().find(|merge| merge.entity == entity).map(|merge| merge.lead + merge.error)
    }

    /// Withdraws the oldest prediction if it has waited too long, and returns its key.
    #[inline]
    pub(super) fn take_withdrawn(&mut self) -> Option<u16> {
        let is_overdue = self.predictions.first()?.age_seconds > self.timeout_seconds;
        is_overdue.then(|| self.predictions.remove(0).key)
    }
}

impl Client {
    /// Predicts that the room will spawn an entity for this player, and returns the *prediction key*, which is never
    /// 0. Returns `None` if the client is not in a room, or has [`MAX_PREDICTED_SPAWNS`] open predictions.
    ///
    /// Send the key to the room in an input or a message. The room must make this player the entity's owner, and
    /// copy the key into `key_field`. Until then, draw the entity at
    /// [`predicted_spawn_position`](Self::predicted_spawn_position), which follows `motion`. The prediction ends with
    /// [`SpawnMerged`](Event::SpawnMerged) or [`SpawnWithdrawn`](Event::SpawnWithdrawn), or when the client leaves the
    /// room. It needs [`begin_frame`](Self::begin_frame) in every frame.
    pub fn predict_spawn(&mut self, key_field: Field<u16>, motion: Motion) -> Option<u16> {
        self.room_view.active_epoch()?;
        let spawns = &mut self.room_view.spawns;
        if spawns.predictions.len() == MAX_PREDICTED_SPAWNS {
            return None;
        }
        spawns.last_key = spawns.last_key.checked_add(1).unwrap_or(1);
        spawns.predictions.push(Prediction {
            field: key_field,
            key: spawns.last_key,
            motion,
            age_seconds: 0.0,
        });
        Some(spawns.last_key)
    }

    /// Returns the position at which to draw a predicted spawn in this frame, until it is merged or withdrawn.
    pub fn predicted_spawn_position(&self, key: u16) -> Option<Vec3> {
        self.room_view
            .spawns
            .predictions
            .iter()
            .find(|prediction| prediction.key == key)
            .map(Prediction::position)
    }

    pub(super) fn advance_predicted_spawns(&mut self, now: Duration, round_trip: Duration) {
        let delay = self.interpolation_delay().unwrap_or_default();
        let spawns = &mut self.room_view.spawns;
        let seconds = now.saturating_sub(spawns.frame_at.replace(now).unwrap_or(now)).as_secs_f32();
        spawns.timeout_seconds = (2 * round_trip + delay + WITHDRAWAL_MARGIN).as_secs_f32();
        for prediction in &mut spawns.predictions {
            prediction.age_seconds += seconds;
        }
        let mut merges = std::mem::take(&mut spawns.merges);
        merges.retain_mut(|merge| {
            self.position_without_lead(merge.entity).is_some_and(|position| merge.advance(position, seconds))
        });
        self.room_view.spawns.merges = merges;
    }

    /// Merges an entity that has just appeared with its prediction, and returns the key if it had one.
    pub(super) fn merge_predicted_spawn(&mut self, entity: EntityId) -> Option<u16> {
        let index = self.room_view.spawns.predictions.iter().position(|prediction| {
            self.get(entity, prediction.field) == Some(prediction.key) && self.owner(entity) == self.player()
        })?;
        let position = self.position_without_lead(entity)?;
        let spawns = &mut self.room_view.spawns;
        let prediction = spawns.predictions.remove(index);
        spawns.merges.push(Merge::new(entity, position, &prediction));
        Some(prediction.key)
    }

    fn position_without_lead(&self, entity: EntityId) -> Option<Vec3> {
        Some(self.drawn_position_of(self.room_view.find(entity.into())?, MAX_PARENT_DEPTH))
    }
}
