//! Encodes and decodes the entries of a recording, in the format of `docs/recording.md`. The meaning of a tag must
//! never change.

use roomcast_wire::table::MessageType;
use roomcast_wire::{Channel, Cursor, Malformed, PlayerId, SliceWriter, Tick};

use super::{JobOutcome, RoomEvent, RoomSetup, SaveError};
use crate::netcode::{ClientId, RoomName};
use crate::protocol::Reason;
use crate::world::Rules;

/// The maximum size of an entry without its variable-length tail.
pub(super) const MAX_HEAD_BYTES: usize = 512;

/// The results of a commit, by their codes.
const SAVE_RESULTS: [Result<(), SaveError>; 3] =
    [Ok(()), Err(SaveError::Fenced), Err(SaveError::Interrupted)];

/// One entry of a room's recording.
#[derive(Debug, Clone, Copy)]
pub enum JournalEntry<'a> {
    /// The schema's description. It comes before `Start`, unless the schema has none.
    Schema {
        /// The encoded description.
        description: &'a [u8],
    },
    /// The start of the room. It does not store the setup's rules, because the file's version determines them.
    Start {
        /// The room's initial state.
        setup: RoomSetup,
        /// The schema's fingerprint.
        fingerprint: u64,
        /// The schema's name.
        game: &'a str,
    },
    /// The type and the options that the room is created with. It comes before `Opened`.
    Options {
        /// The type's name.
        room_type: &'a str,
        /// The encoded options.
        bytes: &'a [u8],
    },
    /// A request to a shared pool or a job queue failed because nothing was free. The room made the request during
    /// the next event, or while it opened.
    Denied {
        /// The sequence number of the request.
        request: u32,
    },
    /// The game has set the room up.
    Opened,
    /// The room's earlier output was still unsent when the next event arrived, so it counted towards the output
    /// limit.
    Unsent,
    /// An event that the room has processed.
    Event(RoomEvent<'a>),
    /// The room's state after the tick that precedes this entry.
    State {
        /// The hash of the state.
        digest: u64,
    },
    /// The game panicked while the room processed the previous entry.
    Panicked {
        /// The panic's message.
        message: &'a str,
    },
    /// The room has ended, and the recording is complete.
    End,
}

impl<'a> JournalEntry<'a> {
    /// Writes the entry's tag, its fixed fields and the length of its tail. Returns the tail, which the caller must
    /// write next.
    pub fn write_head(self, out: &mut SliceWriter<'_>) -> &'a [u8] {
        let mut tail = None;
        match self {
            Self::Start { setup, fingerprint, game } => {
                out.u8(0);
                out.u64(setup.seed);
                out.u16(setup.ticks_per_second);
                out.u32(setup.first_tick.get());
                out.u64(fingerprint);
                write_short(setup.name.as_str().as_bytes(), out);
                tail = Some(game.as_bytes());
            }
            Self::Denied { request } => {
                out.u8(1);
                out.varint(request);
            }
            Self::Options { room_type, bytes } => {
                out.u8(8);
                write_short(room_type.as_bytes(), out);
                tail = Some(bytes);
            }
            Self::Opened => out.u8(2),
            Self::Unsent => out.u8(3),
            Self::State { digest } => {
                out.u8(4);
                out.u64(digest);
            }
            Self::Panicked { message } => {
                out.u8(5);
                tail = Some(message.as_bytes());
            }
            Self::End => out.u8(6),
            Self::Schema { description } => {
                out.u8(7);
                tail = Some(description);
            }
            Self::Event(event) => tail = write_event(event, out),
        }
        if let Some(tail) = tail {
            out.varint(tail.len() as u32);
        }
        tail.unwrap_or_default()
    }

    /// Reads one entry.
    pub fn read(from: &mut Cursor<'a>) -> Result<Self, Malformed> {
        Ok(match from.u8()? {
            0 => {
                let seed = from.u64()?;
                let ticks_per_second = from.u16()?;
                let first_tick = Tick(from.u32()?);
                let fingerprint = from.u64()?;
                let name = RoomName::new(text(from)?).or(Err(Malformed))?;
                let setup = RoomSetup { name, seed, ticks_per_second, first_tick, rules: Rules::CURRENT };
                Self::Start { setup, fingerprint, game: text(from)? }
            }
            1 => Self::Denied { request: from.varint()? },
            2 => Self::Opened,
            3 => Self::Unsent,
            4 => Self::State { digest: from.u64()? },
            5 => Self::Panicked { message: text(from)? },
            6 => Self::End,
            7 => Self::Schema { description: from.prefixed()? },
            8 => Self::Options { room_type: text(from)?, bytes: from.prefixed()? },
            tag => Self::Event(read_event(tag, from)?),
        })
    }
}

fn write_event<'a>(event: RoomEvent<'a>, out: &mut SliceWriter<'_>) -> Option<&'a [u8]> {
    let mut start = |tag, number: u32| {
        out.u8(tag);
        out.varint(number);
    };
    match event {
        RoomEvent::Join { client_id, user_data, schema_version } => {
            start(27, schema_version);
            out.u64(client_id.0);
            return Some(user_data);
        }
        RoomEvent::Message { player, bytes } => {
            start(17, player.get());
            return Some(bytes);
        }
        RoomEvent::Lost { player, reason } => {
            start(18, player.get());
            out.u8(reason as u8);
        }
        RoomEvent::Kick { player, why } => {
            start(19, player.get());
            return Some(why.as_bytes());
        }
        RoomEvent::Loaded { bytes } => {
            out.u8(29);
            return Some(bytes);
        }
        RoomEvent::Saved { waiters, result } => {
            start(30, waiters);
            out.u8(SAVE_RESULTS.iter().position(|&listed| listed == result).unwrap_or_default() as u8);
        }
        RoomEvent::HandOver => out.u8(31),
        RoomEvent::GroupAsks { clients, user_data } => {
            out.u8(32);
            write_short(user_data, out);
            return Some(clients);
        }
        RoomEvent::GroupAnswered { number, refusal: None } => start(33, number),
        RoomEvent::GroupAnswered { number, refusal: Some((reason, detail)) } => {
            start(34, number);
            out.u8(reason as u8);
            return Some(detail.as_bytes());
        }
        RoomEvent::TopicMessage { topic, id, bytes } => {
            out.u8(35);
            write_short(topic.as_bytes(), out);
            out.u16(id);
            return Some(bytes);
        }
        RoomEvent::DirectMessage { player, ty, bytes } => {
            start(36, player.get());
            out.u16(ty.id);
            out.u8(Channel::BY_CODE.iter().position(|&listed| listed == ty.channel).unwrap_or_default() as u8);
            return Some(bytes);
        }
        RoomEvent::BackendCall { number, id, bytes } => {
            start(37, number);
            out.u16(id);
            return Some(bytes);
        }
        RoomEvent::Tick => out.u8(20),
        RoomEvent::Drain => out.u8(21),
        RoomEvent::Close { reason } => out.put(&[22, reason as u8]),
        RoomEvent::Finished { job, outcome, bytes, is_overdue } => {
            start(if is_overdue { 26 } else { 23 }, job);
            out.u8(outcome as u8);
            return Some(bytes);
        }
        RoomEvent::Reconnect { player, user_data, has_new_user_data, schema_version } => {
            start(28, schema_version);
            out.varint(player.get());
            out.u8(has_new_user_data.into());
            return Some(user_data);
        }
        RoomEvent::Evict { player, reason } => {
            start(25, player.get());
            out.u8(reason as u8);
        }
    }
    None
}

fn read_event<'a>(tag: u8, from: &mut Cursor<'a>) -> Result<RoomEvent<'a>, Malformed> {
    let player = |from: &mut Cursor<'_>| PlayerId::new(from.varint()?).ok_or(Malformed);
    let outcome = |code| [JobOutcome::Done, JobOutcome::Failed, JobOutcome::Panicked].get(code).copied();
    Ok(match tag {
        16 | 27 => RoomEvent::Join {
            schema_version: if tag == 16 { 1 } else { from.varint()? },
            client_id: ClientId(from.u64()?),
            user_data: from.prefixed()?,
        },
        17 => RoomEvent::Message { player: player(from)?, bytes: from.prefixed()? },
        18 => RoomEvent::Lost { player: player(from)?, reason: Reason::from_code(from.u8()?) },
        19 => RoomEvent::Kick { player: player(from)?, why: text(from)? },
        20 => RoomEvent::Tick,
        21 => RoomEvent::Drain,
        22 => RoomEvent::Close { reason: Reason::from_code(from.u8()?) },
        23 | 26 => RoomEvent::Finished {
            job: from.varint()?,
            outcome: outcome(usize::from(from.u8()?)).ok_or(Malformed)?,
            bytes: from.prefixed()?,
            is_overdue: tag == 26,
        },
        24 | 28 => RoomEvent::Reconnect {
            schema_version: if tag == 24 { 1 } else { from.varint()? },
            player: player(from)?,
            has_new_user_data: from.u8()? != 0,
            user_data: from.prefixed()?,
        },
        25 => RoomEvent::Evict { player: player(from)?, reason: Reason::from_code(from.u8()?) },
        29 => RoomEvent::Loaded { bytes: from.prefixed()? },
        30 => RoomEvent::Saved {
            waiters: from.varint()?,
            result: *SAVE_RESULTS.get(usize::from(from.u8()?)).ok_or(Malformed)?,
        },
        31 => RoomEvent::HandOver,
        32 => RoomEvent::GroupAsks { user_data: from.prefixed()?, clients: from.prefixed()? },
        33 => RoomEvent::GroupAnswered { number: from.varint()?, refusal: None },
        34 => RoomEvent::GroupAnswered {
            number: from.varint()?,
            refusal: Some((Reason::from_code(from.u8()?), text(from)?)),
        },
        35 => RoomEvent::TopicMessage { topic: text(from)?, id: from.u16()?, bytes: from.prefixed()? },
        36 => RoomEvent::DirectMessage {
            player: player(from)?,
            ty: MessageType {
                id: from.u16()?,
                channel: *Channel::BY_CODE.get(usize::from(from.u8()?)).ok_or(Malformed)?,
            },
            bytes: from.prefixed()?,
        },
        37 => RoomEvent::BackendCall { number: from.varint()?, id: from.u16()?, bytes: from.prefixed()? },
        _ => return Err(Malformed),
    })
}

/// Writes a field of variable length that is short enough for the head.
fn write_short(bytes: &[u8], out: &mut SliceWriter<'_>) {
    out.varint(bytes.len() as u32);
    out.put(bytes);
}

fn text<'a>(from: &mut Cursor<'a>) -> Result<&'a str, Malformed> {
    str::from_utf8(from.prefixed()?).or(Err(Malformed))
}
