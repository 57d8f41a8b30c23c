//! The messages that the room protocol sends on the channels. `docs/protocol/room.md` describes the wire
//! format.
//!
//! A peer ignores a message of an unknown type, so a later version can add messages. It also ignores any
//! bytes after the last field that it knows, so a later version can append fields. That does not apply to a
//! message whose last field is a [`Rest`]. Such a field takes all the remaining bytes, so the message cannot
//! gain trailing fields.

mod carrier;

use arrayvec::ArrayVec;
use glam::Vec3;
use roomcast_wire::limits::{MAX_DETAIL_BYTES, MAX_INPUT_BYTES};
use roomcast_wire::{
    BitWriter, Channel, Cursor, EntityId, Malformed, PlayerId, SliceWriter, Tick, varint_len,
};

pub use self::carrier::{Carrier, Pose};
use super::{Reason, Refusal};
use crate::reliability::{FIRST_FOREIGN_FRAME, open_frame};
use crate::world::Sector;

/// The protocol version in the hello. It increases only for a change that an older peer could not ignore.
pub const VERSION: u16 = 2;

/// The type of the frame that carries the server's reason for ending a connection.
pub(crate) const CLOSE_FRAME: u8 = FIRST_FOREIGN_FRAME + 1;

/// The newest-only key of moves and of their refusals. The keys of a game's messages start at 16.
pub const MOVE_KEY: u32 = 0;

/// The newest-only key of inputs and of their acknowledgements.
pub(crate) const INPUT_KEY: u32 = 1;

/// Returns the newest-only key of a game's message.
pub(crate) fn message_key(id: u16) -> u32 {
    16 + u32::from(id)
}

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

fn write_varint(value: u32, out: &mut Vec<u8>) {
    let mut writer = BitWriter::new(out);
    writer.varint(value);
    writer.align();
}

fn read_float(cursor: &mut Cursor<'_>) -> Result<f32, Malformed> {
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

/// Defines the messages of one direction. A message is a type byte, followed by its fields in order.
macro_rules! messages {
    (
        $(#[$doc:meta])*
        $name:ident {
            $(
                $(#[$variant_doc:meta])*
                $code:literal $variant:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }
            )+
        }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy)]
        pub enum $name<'a> {
            $($(#[$variant_doc])* $variant { $($(#[$field_doc])* $field: $type),* },)+
        }

        impl<'a> $name<'a> {
            /// Appends the encoded message to `out`.
            pub fn write(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        out.push($code);
                        $($field.write(out);)*
                    })+
                }
            }

            /// Reads a message. Returns `Ok(None)` for an unknown type, which may be from a later version.
            #[inline]
            pub fn read(bytes: &'a [u8]) -> Result<Option<Self>, Malformed> {
                let cursor = &mut Cursor::new(bytes);
                Ok(Some(match cursor.u8()? {
                    $($code => Self::$variant { $($field: Item::read(cursor)?),* },)+
                    _ => return Ok(None),
                }))
            }
        }
    };
}

messages! {
    /// A message from a client. On the wire, one byte precedes it: the room epoch that it is for, or 0 for a
    /// hello.
    ToServer {
        /// The first message of a connection.
        1 Hello {
            /// The client's protocol [`VERSION`].
            version: u16,
            /// The fingerprint of the client's schema.
            fingerprint: u64,
            /// The name of the client's schema.
            schema: &'a str,
            /// What the client knows about the versions of its schema.
            versions: Trailing<SchemaVersions>,
        }
        /// Asks to move the client's player.
        2 Move {
            /// The requested position.
            to: Vec3,
            /// The number of the last [`ToClient::Teleported`] that the game has received in this epoch,
            /// or 0.
            teleport: Trailing<u32>,
        }
        /// Leaves the room.
        3 Leave {}
        /// One of the game's messages.
        4 Message {
            /// The id of the message type.
            id: u16,
            /// The encoded message.
            body: Rest<'a>,
        }
        /// A call (RPC) to the room.
        5 Call {
            /// The number that the answer repeats.
            number: u32,
            /// The id of the call type.
            id: u16,
            /// The encoded arguments.
            body: Rest<'a>,
        }
        /// The answer to a [`ToClient::Call`].
        6 Answer {
            /// The number of the call.
            number: u32,
            /// The error, if the call was refused.
            refusal: Option<Refusal>,
            /// The encoded result, if the call was not refused.
            body: Rest<'a>,
        }
        /// The most recent inputs that the room has not acknowledged.
        7 Inputs {
            /// The id of the inputs' message type.
            id: u16,
            /// The number of the first input.
            first: u32,
            /// One `InputEntry` for each consecutive number, starting at `first`.
            entries: Rest<'a>,
        }
        /// Adds the client's render time to another message, for lag compensation.
        8 Seen {
            /// The render time when the message was sent.
            stamp: RenderTime,
            /// The other message, starting at its type byte.
            message: Rest<'a>,
        }
        /// Sets a field of an entity that the client's player owns.
        9 Set {
            /// The entity.
            entity: EntityId,
            /// The encoded field and its new value.
            update: Rest<'a>,
        }
        /// A [`ToServer::Move`] of a player that has a parent.
        10 MoveOnParent {
            /// The requested position, which applies if the player no longer has this parent.
            to: Vec3,
            /// The number of the last teleport, as in a move.
            teleport: u32,
            /// The parent.
            parent: EntityId,
            /// The requested position, relative to the parent.
            offset: Vec3,
        }
        /// The answer to a [`ToClient::Schema`].
        11 Verdict {
            /// Why the client cannot translate the server's schema. It is empty if the client can.
            problem: &'a str,
        }
    }
}

messages! {
    /// A message from a server. On every channel except the ordered channel, one byte precedes it: the room
    /// epoch in which it was sent.
    ToClient {
        /// Starts a room epoch. The following messages are from this room.
        1 Epoch {
            /// The low byte of the new epoch.
            epoch: u8,
            /// The room's tick rate, which is never 0.
            ticks_per_second: u16,
            /// The room's name.
            room: &'a str,
        }
        /// Makes the following ordered messages wait for the state of a tick.
        2 Mark {
            /// The tick with which the following messages were sent.
            tick: Tick,
        }
        /// Lists the players in the room.
        3 Roster {
            /// The client's own player.
            you: PlayerId,
            /// One [`Arrival`] for each player.
            arrivals: Rest<'a>,
        }
        /// One of the game's messages.
        4 Message {
            /// The id of the message type.
            id: u16,
            /// The encoded message.
            body: Rest<'a>,
        }
        /// A call (RPC) to the client.
        5 Call {
            /// The number that the answer repeats.
            number: u32,
            /// The id of the call type.
            id: u16,
            /// The encoded arguments.
            body: Rest<'a>,
        }
        /// The answer to a [`ToServer::Call`].
        6 Answer {
            /// The number of the call.
            number: u32,
            /// The error, if the call was refused.
            refusal: Option<Refusal>,
            /// The encoded result, if the call was not refused.
            body: Rest<'a>,
        }
        /// Another player has entered the room.
        7 Entered {
            /// The new player.
            arrival: Arrival,
        }
        /// A player has left the room.
        8 Left {
            /// The player, which may be the client's own.
            player: PlayerId,
        }
        /// The room refused a [`ToServer::Message`].
        9 MessageRefused {
            /// The id of the message type.
            id: u16,
            /// The reason.
            refusal: Option<Refusal>,
        }
        /// The room refused a move or an input.
        10 MoveRefused {
            /// The reason.
            refusal: Option<Refusal>,
        }
        /// Gives the name of an effect pool.
        11 EffectPool {
            /// The index by which the state refers to the pool.
            index: u16,
            /// The pool's name.
            name: &'a str,
        }
        /// A sector has entered the client's loading radius.
        12 LoadSector {
            /// The sector to load.
            sector: Sector,
        }
        /// A sector has left the client's loading radius.
        13 UnloadSector {
            /// The sector to unload.
            sector: Sector,
        }
        /// Tells the client to make a new connection.
        14 Redirect {
            /// The connect token for the new connection.
            token: Rest<'a>,
        }
        /// Acknowledges inputs, and gives the authoritative result for reconciliation.
        15 Applied {
            /// The number of the last input that the room has applied.
            number: u32,
            /// The player's position after the tick that applied that input, or after a later tick.
            position: Vec3,
            /// The player's encoded predicted state after the same tick.
            state: Rest<'a>,
        }
        /// The game has set the position of the client's own player.
        16 Teleported {
            /// The number of the teleport, which starts at 1 in each epoch.
            number: u32,
            /// The new position.
            position: Vec3,
        }
        /// One of the game's messages, from another client.
        17 Relayed {
            /// The player who sent the message.
            from: PlayerId,
            /// The id of the message type.
            id: u16,
            /// The encoded message.
            body: Rest<'a>,
        }
        /// The room refused a [`ToServer::Set`].
        18 SetRefused {
            /// The entity.
            entity: EntityId,
            /// The index of the field's kind, as the client sent it.
            kind: u8,
            /// The index of the field, as the client sent it.
            field: u8,
            /// The reason.
            refusal: Option<Refusal>,
        }
        /// A [`ToClient::Applied`] for a player that has a parent.
        19 AppliedOnParent {
            /// The number of the last input that the room has applied.
            number: u32,
            /// Where the player is if the parent has the carrier's pose.
            position: Vec3,
            /// The parent.
            carrier: Carrier,
            /// The player's encoded predicted state.
            state: Rest<'a>,
        }
        /// Describes the server's schema to a client that has another version of it.
        20 Schema {
            /// The version of the server's schema.
            version: u32,
            /// The encoded description.
            description: Rest<'a>,
        }
        /// Gives all the items of a list or a map.
        21 Items {
            /// The list or the map.
            of: CollectionId,
            /// The encoded items.
            items: Rest<'a>,
        }
        /// Changes a list or a map that the client has.
        22 EditItems {
            /// The list or the map.
            of: CollectionId,
            /// The encoded edits.
            edits: Rest<'a>,
        }
        /// Says that a list or a map is no longer updated.
        23 ForgetItems {
            /// The list or the map.
            of: CollectionId,
        }
    }
}

/// Reads the reason and the detail from the body of a close frame.
pub(crate) fn read_close(body: &[u8]) -> Result<(Reason, &str), Malformed> {
    let cursor = &mut Cursor::new(body);
    Ok((Reason::from_code(cursor.u8()?), Item::read(cursor)?))
}

pub(crate) fn write_close(reason: Reason, detail: &str, out: &mut SliceWriter) {
    let detail = truncate_detail(detail);
    open_frame(out, CLOSE_FRAME, 1 + varint_len(detail.len() as u32) + detail.len());
    out.u8(reason as u8);
    out.varint(detail.len() as u32);
    out.put(detail.as_bytes());
}

/// Returns the part of a reason's detail that fits in a close frame.
pub(crate) fn truncate_detail(detail: &str) -> &str {
    &detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)]
}

/// Returns the size limit of a server's message on `channel`. The limit leaves space for the epoch byte on
/// the channels that send it.
pub(crate) fn limit_bytes(channel: Channel) -> usize {
    match channel {
        Channel::Unreliable | Channel::Newest => roomcast_wire::limits::MAX_UNFRAGMENTED_BYTES - 1,
        Channel::Unordered => roomcast_wire::limits::MAX_MESSAGE_BYTES - 1,
        Channel::Ordered => roomcast_wire::limits::MAX_MESSAGE_BYTES,
    }
}
