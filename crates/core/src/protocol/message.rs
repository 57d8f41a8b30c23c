//! The traits and errors for a game's own messages and calls (RPCs). The client and the server both use them.

use std::time::Duration;

use roomcast_wire::limits::DEFAULT_CALL_TIMEOUT;
use roomcast_wire::{Channel, Decode, Encode, InvalidValue, Malformed, decode};

use crate::reliability::SendError;
use crate::world::WorldError;

/// A message type that a game sends in one direction, without an answer.
pub trait Message: Encode {
    /// The id of this type among the game's messages. It must be below
    /// [`FIRST_RESERVED_ID`](roomcast_wire::limits::FIRST_RESERVED_ID).
    const ID: u16;
    /// The channel, which decides the delivery guarantees.
    const CHANNEL: Channel = Channel::Ordered;
}

/// The arguments of a call (RPC), which returns a value. Calls are sent on the ordered channel.
pub trait Call: Encode {
    /// The id of this type among the game's calls. It must be below
    /// [`FIRST_RESERVED_ID`](roomcast_wire::limits::FIRST_RESERVED_ID).
    const ID: u16;
    /// How long the caller waits for an answer.
    const TIMEOUT: Duration = DEFAULT_CALL_TIMEOUT;
    /// The type of the call's result.
    type Output: Encode + for<'a> Decode<'a>;
}

/// A received message that has not been decoded.
#[derive(Debug, Clone, Copy)]
pub struct Incoming<'a> {
    #[doc(hidden)]
    pub id: u16,
    #[doc(hidden)]
    pub body: &'a [u8],
}

impl<'a> Incoming<'a> {
    /// Returns the [`Message::ID`] of the message's type.
    pub fn id(&self) -> u16 {
        self.id
    }

    /// Returns the encoded message, for a game whose schema is loaded at run time.
    pub fn bytes(&self) -> &'a [u8] {
        self.body
    }

    /// Decodes the message. Returns `Ok(None)` if it is not an `M`.
    pub fn read<M: Message + Decode<'a>>(&self) -> Result<Option<M>, Malformed> {
        (self.id == M::ID).then(|| decode(self.body)).transpose()
    }
}

/// The reason why the other end refused a message, a call or a move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Nothing handles this message or call, or the name in it is unknown.
    #[error("the request, or the name in it, is unknown")]
    Unknown,
    /// The bytes are not a valid value of the type, or a value is out of its range.
    #[error("the request is malformed, or a value in it is out of range")]
    Malformed,
    /// The request exceeded a rate limit, or arrived too soon after the previous one.
    #[error("the requests come too often; wait before the next")]
    TooFrequent,
    /// This player is not allowed to make the request.
    #[error("the request is not allowed")]
    NotAllowed,
    /// The request refers to something that does not exist, or has been removed.
    #[error("what the request names does not exist")]
    NotFound,
    /// A pool or a quota is used up.
    #[error("a pool or a quota is used up; try again when something has been returned")]
    Exhausted,
    /// The handler failed because of its own error, such as a value that does not fit its field. The request
    /// may have been valid, and the handler may have changed something before it failed.
    #[error("the server, or the client that was called, failed to handle the request; its log has the cause")]
    Internal,
    /// A reason that the game defines, identified by a code.
    #[error("the game refused with code {0}")]
    Game(u16),
}

impl Refusal {
    const LISTED: [Self; 7] = [
        Self::Unknown,
        Self::Malformed,
        Self::TooFrequent,
        Self::NotAllowed,
        Self::NotFound,
        Self::Exhausted,
        Self::Internal,
    ];
    const FIRST_GAME_CODE: u32 = 64;

    /// Returns the refusal's code on the wire. The code 0 means that nothing was refused.
    #[doc(hidden)]
    pub fn code(self) -> u32 {
        match self {
            Self::Game(code) => Self::FIRST_GAME_CODE + u32::from(code),
            listed => Self::LISTED.iter().position(|&other| other == listed).unwrap_or(0) as u32 + 1,
        }
    }

    #[doc(hidden)]
    pub fn from_code(code: u32) -> Option<Self> {
        let listed = Self::LISTED.get(code.checked_sub(1)? as usize).copied();
        let game = code.checked_sub(Self::FIRST_GAME_CODE).and_then(|code| code.try_into().ok());
        Some(listed.or(game.map(Self::Game)).unwrap_or(Self::Unknown))
    }
}

impl From<Malformed> for Refusal {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl From<InvalidValue> for Refusal {
    fn from(_: InvalidValue) -> Self {
        Self::Internal
    }
}

impl From<MessageError> for Refusal {
    fn from(error: MessageError) -> Self {
        match error {
            MessageError::Invalid(_) | MessageError::Link(SendError::TooLarge { .. }) => Self::Internal,
            MessageError::Link(_) => Self::Exhausted,
            MessageError::NotInRoom => Self::NotFound,
        }
    }
}

/// The reason why a message was not sent. No part of the message is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MessageError {
    /// A value does not fit the schema.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    /// The channel did not accept the message.
    #[error(transparent)]
    Link(#[from] SendError),
    /// The client is not in a room.
    #[error("the client is not in a room; send after the roster and before the disconnect")]
    NotInRoom,
}

/// The reason why a call (RPC) ended without a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The other end refused the call.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// No answer arrived in time. The handler may have run.
    #[error("the call timed out")]
    TimedOut,
    /// The player left the room, or the connection ended. The handler may have run.
    #[error("the call was cut off by a disconnect")]
    Disconnected,
    /// The call was not sent, so the handler did not run.
    #[error(transparent)]
    Unsent(#[from] MessageError),
}

impl From<WorldError> for Refusal {
    fn from(error: WorldError) -> Self {
        match error {
            WorldError::NotFound => Self::NotFound,
            WorldError::WrongKind | WorldError::Invalid(_) | WorldError::TooManySpawners => Self::Internal,
            WorldError::Full | WorldError::CollectionFull | WorldError::SaveTooLarge => Self::Exhausted,
        }
    }
}
