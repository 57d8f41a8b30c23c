//! The types of a game's messages and calls, as values. A game whose schema is loaded at run time sends with these.

use std::time::Duration;

use crate::Channel;

/// A type of message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MessageType {
    /// The id of this type among the game's messages.
    pub id: u16,
    /// The channel, which decides the delivery guarantees.
    pub channel: Channel,
}

/// A type of call (RPC).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CallType {
    /// The id of this type among the game's calls.
    pub id: u16,
    /// How long the caller waits for an answer.
    pub timeout: Duration,
}
