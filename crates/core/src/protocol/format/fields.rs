//! The types of the fields in the room protocol's own messages, and their encodings.

use arrayvec::ArrayVec;
use glam::Vec3;
use roomcast_wire::limits::MAX_INPUT_BYTES;
use roomcast_wire::{Cursor, EntityId, Malformed, PlayerId, Tick, write_varint};

use crate::protocol::Refusal;
use crate::world::Sector;

/// A field of one of the protocol's own messages. Each field starts on a byte boundary.
pub trait Item<'a>: Sized {
    /// Appends the encoded field to `out`.
    fn write(&self, out: &mut Vec<u8>);
    /// Reads the field, and advances `cursor` past it.
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed>;
}

macro_rules! item {
    ($type:ty, |$value:ident, $out:ident| $write:expr, |$cursor:ident| $read:expr) => {
        impl<'a> Item<'a> for $type {
            #[inline]
            fn write(&self, $out: &mut Vec<u8>) {
                let $value = *self;
                $write;
            }

            #[inline]
            fn read($cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
                Ok($read)
            }
        }
    };
}

/// A last field that takes all the remaining bytes of a message.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rest<'a>(pub &'a [u8]);

/// An optional last field. It is `None` if the message ends before it.
#[derive(Debug, Clone, Copy)]
pub struct Trailing<T>(pub Option<T>);

impl<'a, T: Item<'a>> Item<'a> for Trailing<T> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        if let Some(value) = &self.0 {
            value.write(out);
        }
    }

    #[inline]
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        Ok(Self(if cursor.is_empty() { None } else { Some(T::read(cursor)?) }))
    }
}

pub(super) fn read_float(cursor: &mut Cursor<'_>) -> Result<f32, Malformed> {
    cursor.u32().map(f32::from_bits)
}

item!(u8, |value, out| out.push(value), |cursor| cursor.u8()?);
item!(u16, |value, out| write_varint(value.into(), out), |cursor| cursor
    .varint()?
    .try_into()
    .or(Err(Malformed))?);
item!(u32, |value, out| write_varint(value, out), |cursor| cursor.varint()?);
item!(u64, |value, out| out.extend(value.to_le_bytes()), |cursor| cursor.u64()?);
item!(Tick, |tick, out| out.extend(tick.0.to_le_bytes()), |cursor| Tick(cursor.u32()?));
item!(PlayerId, |id, out| id.get().write(out), |cursor| PlayerId::new(cursor.varint()?).ok_or(Malformed)?);
item!(
    EntityId,
    |id, out| {
        id.index.write(out);
        id.generation.write(out);
    },
    |cursor| EntityId { index: Item::read(cursor)?, generation: Item::read(cursor)? }
);
item!(Rest<'a>, |rest, out| out.extend_from_slice(rest.0), |cursor| Rest(cursor.rest()));
item!(Option<Refusal>, |refusal, out| refusal.map_or(0, Refusal::code).write(out), |cursor| {
    Refusal::from_code(cursor.varint()?)
});
item!(Vec3, |value, out| out.extend(value.to_array().into_iter().flat_map(f32::to_le_bytes)), |cursor| {
    Vec3::new(read_float(cursor)?, read_float(cursor)?, read_float(cursor)?)
});
item!(
    Sector,
    |sector, out| out.extend([sector.x, sector.z].into_iter().flat_map(i32::to_le_bytes)),
    |cursor| Sector { x: cursor.u32()? as i32, z: cursor.u32()? as i32 }
);
item!(
    &'a str,
    |text, out| {
        (text.len() as u32).write(out);
        out.extend_from_slice(text.as_bytes());
    },
    |cursor| str::from_utf8(cursor.prefixed()?).or(Err(Malformed))?
);

/// A player, as listed in a *roster* or an *entered* message.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    /// The player's id.
    pub player: PlayerId,
    /// The player's entity.
    pub avatar: EntityId,
    /// The position, which is present only if every player may see it. Otherwise the state carries it to the
    /// clients that may see it.
    pub position: Option<Vec3>,
}

item!(
    Arrival,
    |arrival, out| {
        arrival.player.write(out);
        arrival.avatar.write(out);
        out.push(arrival.position.is_some().into());
        if let Some(position) = arrival.position {
            position.write(out);
        }
    },
    |cursor| {
        let player = Item::read(cursor)?;
        let avatar = Item::read(cursor)?;
        let has_position = cursor.u8()? != 0;
        let position = if has_position { Some(Vec3::read(cursor)?) } else { None };
        Arrival { player, avatar, position: position.filter(|position| position.is_finite()) }
    }
);

/// The part of a hello with which a client can play on a server that has another version of the schema.
#[derive(Debug, Clone, Copy)]
pub struct SchemaVersions {
    /// The version of the client's schema.
    pub version: u32,
    /// The oldest version that the client accepts.
    pub oldest_version: u32,
    /// The hash of the description of the client's schema, or 0 if the client cannot translate.
    pub description_hash: u64,
}

impl Default for SchemaVersions {
    fn default() -> Self {
        Self { version: 1, oldest_version: 1, description_hash: 0 }
    }
}

item!(
    SchemaVersions,
    |versions, out| {
        versions.version.write(out);
        versions.oldest_version.write(out);
        versions.description_hash.write(out);
    },
    |cursor| SchemaVersions {
        version: Item::read(cursor)?,
        oldest_version: Item::read(cursor)?,
        description_hash: Item::read(cursor)?,
    }
);

/// Identifies a replicated list or map, in the server's schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CollectionId {
    /// The entity that has it.
    pub entity: EntityId,
    /// The index of the entity's kind.
    pub kind: u8,
    /// The index of the field.
    pub field: u8,
}

item!(
    CollectionId,
    |id, out| {
        id.entity.write(out);
        out.extend([id.kind, id.field]);
    },
    |cursor| CollectionId { entity: Item::read(cursor)?, kind: cursor.u8()?, field: cursor.u8()? }
);

/// A client's render time: the moment that it was drawing, in 256ths of a tick. It wraps around.
#[derive(Debug, Clone, Copy)]
pub struct RenderTime(u32);

impl RenderTime {
    pub(crate) fn new(tick: Tick, fraction: f32) -> Self {
        Self((tick.0 << 8).wrapping_add((fraction * 256.0).round() as u32))
    }

    pub(crate) fn ticks_before(self, tick: Tick) -> f32 {
        (tick.0 << 8).wrapping_sub(self.0).cast_signed() as f32 / 256.0
    }
}

item!(RenderTime, |stamp, out| out.extend(stamp.0.to_le_bytes()), |cursor| RenderTime(cursor.u32()?));

/// One tick's input.
#[derive(Debug, Clone)]
pub(crate) struct InputEntry {
    pub(crate) seen: Option<RenderTime>,
    pub(crate) body: ArrayVec<u8, MAX_INPUT_BYTES>,
}

impl InputEntry {
    /// The bit in the length byte that is set if a render time follows.
    const STAMPED: u8 = 0x80;
}

impl<'a> Item<'a> for InputEntry {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.body.len() as u8 | self.seen.map_or(0, |_| Self::STAMPED));
        if let Some(seen) = self.seen {
            seen.write(out);
        }
        out.extend_from_slice(&self.body);
    }

    #[inline]
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let head = cursor.u8()?;
        let seen = if head & Self::STAMPED != 0 { Some(RenderTime::read(cursor)?) } else { None };
        let body = cursor.take((head & !Self::STAMPED).into())?;
        Ok(Self { seen, body: body.try_into().or(Err(Malformed))? })
    }
}
