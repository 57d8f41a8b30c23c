//! The messages that the room protocol sends on the channels. `docs/protocol/room.md` describes the wire
//! format.
//!
//! A peer ignores a message of an unknown type, so a later version can add messages. It also ignores any
//! bytes after the last field that it knows, so a later version can append fields. That does not apply to a
//! message whose last field is a [`Rest`]. Such a field takes all the remaining bytes, so the message cannot
//! gain trailing fields.

mod carrier;
mod fields;

use glam::Vec3;
use roomcast_wire::limits::MAX_DETAIL_BYTES;
use roomcast_wire::{Channel, Cursor, EntityId, Malformed, PlayerId, SliceWriter, Tick, varint_len};

pub use self::carrier::{Carrier, Pose};
pub(crate) use self::fields::InputEntry;
pub use self::fields::{Arrival, CollectionId, Item, RenderTime, Rest, SchemaVersions, Trailing};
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

        const _: () = {
            let mut next = 1;
            $(assert!($code == next, "`NAMES` needs consecutive types"); next += 1;)+
            let _ = next;
        };

        impl<'a> $name<'a> {
            /// The name of each type, starting at type 1.
            pub const NAMES: &'static [&'static str] = &[$(stringify!($variant)),+];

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

impl ToServer<'_> {
    /// Returns the number and the id of a call, with or without a render time. It decodes no other message.
    #[inline]
    pub(crate) fn peek_call(bytes: &[u8]) -> Option<(u32, u16)> {
        const CALL: u8 = 5;
        const SEEN: u8 = 8;
        let cursor = &mut Cursor::new(bytes);
        let mut code = cursor.u8().ok()?;
        if code == SEEN {
            RenderTime::read(cursor).ok()?;
            code = cursor.u8().ok()?;
        }
        if code != CALL {
            return None;
        }
        Some((Item::read(cursor).ok()?, Item::read(cursor).ok()?))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(message: ToServer<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        message.write(&mut bytes);
        bytes
    }

    #[test]
    fn peeking_finds_a_call_with_or_without_a_render_time_and_nothing_else() {
        let body = Rest(&[1, 2, 3]);
        let call = ToServer::Call { number: 70_000, id: 300, body };
        for (message, expected) in [(call, Some((70_000, 300))), (ToServer::Message { id: 5, body }, None)] {
            let plain = encoded(message);
            let stamp = RenderTime::new(Tick(9), 0.5);
            let stamped = encoded(ToServer::Seen { stamp, message: Rest(&plain) });
            assert_eq!([ToServer::peek_call(&plain), ToServer::peek_call(&stamped)], [expected; 2]);
        }
    }
}
