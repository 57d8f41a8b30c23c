//! The entries of a commit, and of a loaded room. They are in the running build's schema, and the store converts them to and
//! from its own format. Recordings hold loaded entries, so the meaning of a tag must never change.

use std::num::NonZeroU64;
use std::time::Duration;

use glam::Vec3;
use roomcast_wire::{Audience, Cursor, EntityId, Malformed, PlayerId, write_varint};

use super::fields::{read_each, read_text, write_prefixed};
use super::{FencingToken, SavedFields};
use crate::netcode::ClientId;
use crate::world::{PARTS, Team};

/// One entry. A store applies the entries of a commit in their order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SaveEntry<'a> {
    /// Replaces the room's own record, and with it the members of an earlier handover. It comes before any `Member`.
    Room(RoomRecord<'a>),
    /// Replaces the room's entity that has the same index.
    Entity(EntityRecord<'a>),
    /// In a commit, deletes the room's entity that has this index.
    Despawned(u16),
    /// In a commit, deletes the room's record and all its entities.
    DeleteRoom,
    /// Replaces a player's saved fields. A loaded room has one for each member whose client has a save.
    Player {
        /// The player's client.
        client_id: ClientId,
        /// The token of the player's claim.
        token: FencingToken,
        /// The fields.
        fields: SavedFields<'a>,
    },
    /// A player, a bot or a spectator of a room that is handed over. Members are in the order of their ids.
    Member(MemberRecord<'a>),
    /// In a loaded room, an entity of a kind that this build does not save. Its id must not be used.
    Reserved(EntityId),
}

/// What a saved room keeps besides its entities.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RoomRecord<'a> {
    /// The room's clock.
    pub time: Duration,
    /// The number of the last player id that the room has used.
    pub last_player: u32,
    /// No entity of the room has had this generation or a later one.
    pub next_generation: u32,
    /// Whether the room is public.
    pub is_public: bool,
    /// Whether the room was locked when it was handed over. After a crash it is open, so that its players can return.
    pub is_locked: bool,
    /// The name of the room's type, and its encoded options.
    pub options: Option<(&'a str, &'a [u8])>,
    /// The game's own state, encoded as the schema's struct.
    pub state: Option<&'a [u8]>,
}

/// A saved entity, or the avatar of a member.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EntityRecord<'a> {
    /// The entity's id.
    pub id: EntityId,
    /// The name of its kind.
    pub kind: &'a str,
    /// Its owner.
    pub owner: Option<PlayerId>,
    /// Its team.
    pub team: Option<Team>,
    /// The players who receive it.
    pub audience: Audience,
    /// Whether it is hidden from all players.
    pub is_hidden: bool,
    /// The client whose quota it counts against.
    pub spawned_by: Option<ClientId>,
    /// An entity's saved fields. A player's avatar has its other fields here, because its saved ones belong to its client.
    /// A bot's avatar has all its fields.
    pub fields: SavedFields<'a>,
}

/// One member of a room that is handed over.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MemberRecord<'a> {
    /// The member's id.
    pub player: PlayerId,
    /// A bot has none.
    pub client: Option<ClientRecord>,
    /// A spectator has none.
    pub avatar: Option<EntityRecord<'a>>,
    /// A spectator's viewpoint. It is zero for the others.
    pub viewpoint: Vec3,
    /// The entities that are hidden from this member: one bit for each index, from the lowest bit of the first byte.
    pub hidden: &'a [u8],
}

/// The client of a member.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClientRecord {
    /// The client's id.
    pub id: ClientId,
    /// In a commit, the token of the player's claim. A spectator has none.
    pub token: Option<FencingToken>,
    /// The version of the client's schema.
    pub schema_version: u32,
    /// The hash of the user data that the client logged in with.
    pub login_hash: NonZeroU64,
}

impl<'a> SaveEntry<'a> {
    /// Iterates over encoded entries.
    pub fn read_all(bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, Malformed>> {
        read_each(bytes, Self::read)
    }

    /// Appends the entry to `out`.
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Room(RoomRecord {
                time,
                last_player,
                next_generation,
                is_public,
                is_locked,
                options,
                state,
            }) => {
                out.push(0);
                out.extend((time.as_nanos() as u64).to_le_bytes());
                write_varint(last_player, out);
                write_varint(next_generation, out);
                out.extend([is_public, is_locked].map(u8::from));
                write_optional(options, out, |(room_type, bytes), out| {
                    write_prefixed(room_type.as_bytes(), out);
                    write_prefixed(bytes, out);
                });
                write_optional(state, out, write_prefixed);
            }
            Self::Entity(entity) => {
                out.push(1);
                entity.write(out);
            }
            Self::Despawned(index) => {
                out.push(2);
                out.extend(index.to_le_bytes());
            }
            Self::DeleteRoom => out.push(3),
            Self::Player { client_id, token, fields } => {
                out.push(4);
                write_u64(client_id.0, out);
                write_u64(token.0, out);
                write_prefixed(fields.0, out);
            }
            Self::Member(MemberRecord { player, client, avatar, viewpoint, hidden }) => {
                out.push(5);
                write_varint(player.get(), out);
                write_optional(client, out, ClientRecord::write);
                write_optional(avatar, out, EntityRecord::write);
                out.extend(viewpoint.to_array().map(f32::to_le_bytes).as_flattened());
                write_prefixed(hidden, out);
            }
            Self::Reserved(id) => {
                out.push(6);
                write_id(id, out);
            }
        }
    }

    fn read(from: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let real = |from: &mut Cursor<'_>| from.array().map(f32::from_le_bytes);
        Ok(match from.u8()? {
            0 => Self::Room(RoomRecord {
                time: Duration::from_nanos(from.u64()?),
                last_player: from.varint()?,
                next_generation: from.varint()?,
                is_public: from.u8()? != 0,
                is_locked: from.u8()? != 0,
                options: read_optional(from, |from| Ok((read_text(from)?, from.prefixed()?)))?,
                state: read_optional(from, Cursor::prefixed)?,
            }),
            1 => Self::Entity(EntityRecord::read(from)?),
            2 => Self::Despawned(from.u16()?),
            3 => Self::DeleteRoom,
            4 => Self::Player {
                client_id: ClientId(from.u64()?),
                token: FencingToken(from.u64()?),
                fields: SavedFields(from.prefixed()?),
            },
            5 => Self::Member(MemberRecord {
                player: PlayerId::new(from.varint()?).ok_or(Malformed)?,
                client: read_optional(from, ClientRecord::read)?,
                avatar: read_optional(from, EntityRecord::read)?,
                viewpoint: Vec3::new(real(from)?, real(from)?, real(from)?),
                hidden: from.prefixed()?,
            }),
            6 => Self::Reserved(read_id(from)?),
            _ => return Err(Malformed),
        })
    }
}

impl<'a> EntityRecord<'a> {
    fn write(self, out: &mut Vec<u8>) {
        write_id(self.id, out);
        write_prefixed(self.kind.as_bytes(), out);
        write_varint(self.owner.map_or(0, PlayerId::get), out);
        write_optional(self.team, out, |team, out| out.extend(team.0.to_le_bytes()));
        out.extend([self.audience as u8, self.is_hidden.into()]);
        write_optional(self.spawned_by, out, |client, out| write_u64(client.0, out));
        write_prefixed(self.fields.0, out);
    }

    fn read(from: &mut Cursor<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            id: read_id(from)?,
            kind: read_text(from)?,
            owner: PlayerId::new(from.varint()?),
            team: read_optional(from, Cursor::u16)?.map(Team),
            audience: *PARTS.get(usize::from(from.u8()?)).ok_or(Malformed)?,
            is_hidden: from.u8()? != 0,
            spawned_by: read_optional(from, Cursor::u64)?.map(ClientId),
            fields: SavedFields(from.prefixed()?),
        })
    }
}

impl ClientRecord {
    fn write(self, out: &mut Vec<u8>) {
        write_u64(self.id.0, out);
        write_optional(self.token, out, |token, out| write_u64(token.0, out));
        write_varint(self.schema_version, out);
        write_u64(self.login_hash.get(), out);
    }

    fn read(from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            id: ClientId(from.u64()?),
            token: read_optional(from, Cursor::u64)?.map(FencingToken),
            schema_version: from.varint()?,
            login_hash: NonZeroU64::new(from.u64()?).ok_or(Malformed)?,
        })
    }
}

fn write_u64(number: u64, out: &mut Vec<u8>) {
    out.extend(number.to_le_bytes());
}

fn write_id(id: EntityId, out: &mut Vec<u8>) {
    out.extend(id.index.to_le_bytes());
    write_varint(id.generation, out);
}

fn read_id(from: &mut Cursor<'_>) -> Result<EntityId, Malformed> {
    Ok(EntityId { index: from.u16()?, generation: from.varint()? })
}

fn write_optional<T>(value: Option<T>, out: &mut Vec<u8>, write: impl FnOnce(T, &mut Vec<u8>)) {
    out.push(value.is_some().into());
    if let Some(value) = value {
        write(value, out);
    }
}

fn read_optional<'a, T>(
    from: &mut Cursor<'a>,
    read: impl FnOnce(&mut Cursor<'a>) -> Result<T, Malformed>,
) -> Result<Option<T>, Malformed> {
    (from.u8()? != 0).then(|| read(from)).transpose()
}
