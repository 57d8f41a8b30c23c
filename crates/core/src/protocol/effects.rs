//! The built-in calls (RPCs) with which a client starts and ends an effect.

use glam::Vec3;
use roomcast_wire::limits::{FIRST_RESERVED_ID, MAX_EFFECT_NAME_BYTES};
use roomcast_wire::{Decode, Encode, EntityId, InvalidValue, Malformed, Reader, Writer};

use super::Call;

/// Identifies one instance of an effect. No two instances in a room have the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EffectId(#[doc(hidden)] pub EntityId);

impl Encode for EffectId {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        self.0.encode(writer)
    }
}

impl Decode<'_> for EffectId {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.read().map(Self)
    }
}

/// The built-in call that starts an effect.
pub(crate) struct PlayEffect<'a> {
    pub(crate) name: &'a str,
    pub(crate) position: Vec3,
}

impl Call for PlayEffect<'_> {
    const ID: u16 = FIRST_RESERVED_ID;
    type Output = EffectId;
}

impl Encode for PlayEffect<'_> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.text(self.name, MAX_EFFECT_NAME_BYTES as u32).and(self.position.encode(writer))
    }
}

impl<'a> Decode<'a> for PlayEffect<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self { name: reader.text(MAX_EFFECT_NAME_BYTES as u32)?, position: reader.read()? })
    }
}

/// The built-in call that ends an effect early.
pub(crate) struct CompleteEffect(pub(crate) EffectId);

impl Call for CompleteEffect {
    const ID: u16 = FIRST_RESERVED_ID + 1;
    type Output = ();
}

impl Encode for CompleteEffect {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        self.0.encode(writer)
    }
}

impl Decode<'_> for CompleteEffect {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.read().map(Self)
    }
}
