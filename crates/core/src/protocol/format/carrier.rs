//! The coordinate frame of a parent, in which its children's offsets are measured.

use glam::{Quat, Vec3};
use roomcast_wire::{Cursor, EntityId, Malformed};

use super::fields::{Item, read_float};

/// The largest coordinate that a client accepts with a carrier. Turning a much larger position would overflow.
const MAX_COORDINATE: f32 = 1e18;

/// A rigid transform: a position and a rotation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pose {
    pub(crate) position: Vec3,
    pub(crate) rotation: Quat,
}

impl Pose {
    pub(crate) const IDENTITY: Self = Self { position: Vec3::ZERO, rotation: Quat::IDENTITY };

    pub(crate) fn to_world(self, offset: Vec3) -> Vec3 {
        self.position + self.rotation * offset
    }

    pub(crate) fn to_local(self, position: Vec3) -> Vec3 {
        self.rotation.inverse() * (position - self.position)
    }
}

impl<'a> Item<'a> for Pose {
    fn write(&self, out: &mut Vec<u8>) {
        self.position.write(out);
        out.extend(self.rotation.to_array().into_iter().flat_map(f32::to_le_bytes));
    }

    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let position =
            Some(Vec3::read(cursor)?).filter(|&position| Carrier::can_carry(position)).ok_or(Malformed)?;
        let rotation = Vec3::read(cursor)?.extend(read_float(cursor)?);
        let rotation = rotation.try_normalize().ok_or(Malformed)?;
        Ok(Self { position, rotation: Quat::from_vec4(rotation) })
    }
}

/// The parent of a predicted player, with what a client needs to predict how it carries the player.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Carrier {
    pub(crate) parent: EntityId,
    /// The parent's pose at the point of the tick at which the room applies inputs.
    pub(crate) pose: Pose,
    /// How far the parent has moved and turned since the tick before, along the world's axes.
    step: Pose,
}

impl Carrier {
    /// `previous` is the player's carrier one tick earlier.
    pub(crate) fn new(parent: EntityId, pose: Pose, previous: Option<Self>) -> Self {
        let from =
            previous.filter(|previous| previous.parent == parent).map_or(pose, |previous| previous.pose);
        let rotation = pose.rotation * from.rotation.inverse();
        Self { parent, pose, step: Pose { position: pose.position - from.position, rotation } }
    }

    pub(crate) fn can_carry(position: Vec3) -> bool {
        position.abs().cmple(Vec3::splat(MAX_COORDINATE)).all()
    }

    /// Repeats the parent's last step (dead reckoning), and returns where that carries `position`.
    pub(crate) fn advance(&mut self, position: Vec3) -> Vec3 {
        let offset = self.pose.to_local(position);
        self.pose.position += self.step.position;
        self.pose.rotation = (self.step.rotation * self.pose.rotation).normalize();
        self.pose.to_world(offset)
    }
}

impl<'a> Item<'a> for Carrier {
    fn write(&self, out: &mut Vec<u8>) {
        self.parent.write(out);
        self.pose.write(out);
        self.step.write(out);
    }

    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        Ok(Self { parent: Item::read(cursor)?, pose: Item::read(cursor)?, step: Item::read(cursor)? })
    }
}
