//! The built-in calls (RPCs) with which a client spawns and despawns entities, and changes their owner.

use glam::Vec3;
use roomcast_wire::limits::{FIRST_RESERVED_ID, MAX_COMPONENTS};
use roomcast_wire::table::{FieldUpdate, Kind};
use roomcast_wire::{Decode, Encode, EntityId, InvalidValue, List, Malformed, PlayerId, Reader, Writer};

use super::Call;

/// The built-in call that spawns an entity for the caller.
pub(crate) struct SpawnEntity<'a> {
    pub(crate) kind: Kind,
    pub(crate) position: Vec3,
    pub(crate) fields: List<'a, FieldUpdate>,
}

impl Call for SpawnEntity<'_> {
    const ID: u16 = FIRST_RESERVED_ID + 2;
    type Output = EntityId;
}

impl Encode for SpawnEntity<'_> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.kind.0)?;
        writer.write(&self.position)?;
        writer.list(self.fields, MAX_COMPONENTS as u32, |writer, update| writer.write(&update))
    }
}

impl<'a> Decode<'a> for SpawnEntity<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            kind: Kind(reader.read()?),
            position: reader.read()?,
            fields: reader.list(MAX_COMPONENTS as u32, |reader| reader.read())?,
        })
    }
}

/// The built-in call that despawns one of the caller's entities.
pub(crate) struct DespawnEntity(pub(crate) EntityId);

impl Call for DespawnEntity {
    const ID: u16 = FIRST_RESERVED_ID + 3;
    type Output = ();
}

impl Encode for DespawnEntity {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.0)
    }
}

impl Decode<'_> for DespawnEntity {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.read().map(Self)
    }
}

/// The built-in call that takes, hands over or releases an entity.
pub(crate) struct SetOwner {
    pub(crate) entity: EntityId,
    pub(crate) owner: Option<PlayerId>,
}

impl Call for SetOwner {
    const ID: u16 = FIRST_RESERVED_ID + 4;
    type Output = ();
}

impl Encode for SetOwner {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.entity).and(writer.write(&self.owner))
    }
}

impl Decode<'_> for SetOwner {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { entity: reader.read()?, owner: reader.read()? })
    }
}
