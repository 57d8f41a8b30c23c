//! The events that a room processes.

use roomcast_wire::PlayerId;
use roomcast_wire::table::MessageType;

use super::SaveError;
use crate::netcode::ClientId;
use crate::protocol::Reason;

/// An event that a room processes. Events are a room's only input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RoomEvent<'a> {
    /// A client asks to join, or to resume if it already has a player in the room.
    Join {
        /// The client id from the connect token.
        client_id: ClientId,
        /// The game's bytes from the token, or from the room that transferred the client.
        user_data: &'a [u8],
        /// The version of the client's schema.
        schema_version: u32,
    },
    /// A message has arrived from a client.
    Message {
        /// The sender.
        player: PlayerId,
        /// The encoded `ToServer` message, as the client sent it.
        bytes: &'a [u8],
    },
    /// A player's connection has ended.
    Lost {
        /// The player whose connection ended.
        player: PlayerId,
        /// Why it ended.
        reason: Reason,
    },
    /// A player has connected with a new token. A `Join` follows, unless the game makes the player leave.
    Reconnect {
        /// The player who has the token's client id.
        player: PlayerId,
        /// The game's bytes from the new token.
        user_data: &'a [u8],
        /// Whether the new token has user data that differs from the data that the player logged in with.
        has_new_user_data: bool,
        /// The version of the client's schema.
        schema_version: u32,
    },
    /// A player leaves without a grace period, because its client has logged in elsewhere.
    Evict {
        /// The player who leaves.
        player: PlayerId,
        /// The reason that the game and the client receive.
        reason: Reason,
    },
    /// An operator removes a player.
    Kick {
        /// The player who is removed.
        player: PlayerId,
        /// The text that the client receives.
        why: &'a str,
    },
    /// A job that the room started has ended. The runner creates these events itself, before a tick.
    Finished {
        /// The job's sequence number in this room.
        job: u32,
        /// How the job ended.
        outcome: JobOutcome,
        /// The job's encoded output, or the text of its error.
        bytes: &'a [u8],
        /// Whether the job belongs to a save that has reached its deadline, so that its callback can start no job. It
        /// is part of the event, because the deadline in a closed room depends on the server's clock.
        is_overdue: bool,
    },
    /// The store has loaded the player who joins next, or the room that is about to open. A large save takes several of
    /// these events.
    Loaded {
        /// The next part of the player's fields, or of the room's entries.
        bytes: &'a [u8],
    },
    /// A commit has ended.
    Saved {
        /// The number of callbacks that were waiting for it.
        waiters: u32,
        /// Whether it is durable.
        result: Result<(), SaveError>,
    },
    /// The room ends here, and continues on another server. Only the results of jobs and commits can follow this event.
    HandOver,
    /// Another room asks whether a group may enter.
    GroupAsks {
        /// The members' client ids, as eight little-endian bytes each.
        clients: &'a [u8],
        /// The bytes from the other room's game.
        user_data: &'a [u8],
    },
    /// The places for a group have been reserved or refused.
    GroupAnswered {
        /// The group's number in this room.
        number: u32,
        /// Why they were refused.
        refusal: Option<(Reason, &'a str)>,
    },
    /// A message has arrived for a topic that the room has joined.
    TopicMessage {
        /// The topic's name.
        topic: &'a str,
        /// The id of the message's type.
        id: u16,
        /// The encoded message.
        bytes: &'a [u8],
    },
    /// A room's message has arrived for a player.
    DirectMessage {
        /// The recipient.
        player: PlayerId,
        /// The message's type.
        ty: MessageType,
        /// The encoded message.
        bytes: &'a [u8],
    },
    /// A backend calls the room.
    BackendCall {
        /// The number that the answer must have.
        number: u32,
        /// The id of the call's type.
        id: u16,
        /// The encoded arguments.
        bytes: &'a [u8],
    },
    /// The room runs one tick.
    Tick,
    /// The server has started a graceful shutdown.
    Drain,
    /// The room closes, and every player leaves. Only the results of jobs and commits can follow this event.
    Close {
        /// The reason that the game and the clients receive.
        reason: Reason,
    },
}

/// How a job ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobOutcome {
    /// The job succeeded. The bytes of the result are its encoded output.
    Done = 0,
    /// The job returned an error. The bytes of the result are the error's text.
    Failed = 1,
    /// The job panicked. The bytes of the result are the panic's message.
    Panicked = 2,
}
