//! The error for a reservation or a join that the server refuses.

use roomcast_wire::limits::{MAX_RESERVATIONS_PER_ADDRESS, MAX_ROOMS_PER_ADDRESS};

use crate::protocol::Reason;

/// Why a client cannot join a room.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum JoinError {
    /// The room's players and reservations have reached its capacity, which is this number.
    #[error("the room is full with {0} players; join another, or try again later")]
    RoomFull(usize),
    /// Every session slot is in use. The number is the server's `max_players`.
    #[error("the server is full with {0} players; try later, or raise max_players")]
    ServerFull(usize),
    /// The host has reported an overload, or too many logins are waiting for their jobs.
    #[error("the server is overloaded; try again later, or add servers")]
    Overloaded,
    /// The caller's address already has the maximum number of reservations.
    #[error("this address holds {MAX_RESERVATIONS_PER_ADDRESS} unused tokens; use them, or send the secret")]
    TooManyReservations,
    /// The caller's address has already created the maximum number of rooms.
    #[error("this address has opened {MAX_ROOMS_PER_ADDRESS} rooms; join one of them, or send the secret")]
    TooManyNewRooms,
    /// The room that matchmaking (quick match) chose is private, or does not exist on this loop.
    #[error("the room that quick match chose is not public; try again")]
    NotPublic,
    /// The loop already has `max_rooms` rooms, which is this number. Reserved and closing rooms count too.
    #[error("the server has {0} rooms, which is its most; join one of them, or raise max_rooms")]
    TooManyRooms(usize),
    /// No message buffer is free for a new room.
    #[error("the server's message buffers are all in use; try again later, or raise buffer_bytes")]
    OutOfBuffers,
    /// The server is shutting down.
    #[error("the server is shutting down; join another")]
    Draining,
    /// The game panicked while the room opened.
    #[error("the room's game failed as it opened; the server's log has the cause")]
    RoomFailed,
    /// The room's game has locked it.
    #[error("the room is locked; join another")]
    Locked,
    /// The room that the caller wants to create exists.
    #[error("a room of this name exists; join it, or choose another name")]
    RoomExists,
    /// The room that the caller wants to join does not exist.
    #[error("there is no such room; check its code, or create one")]
    NoSuchRoom,
    /// The store is loading the room. Try again in a few milliseconds.
    #[error("the room is being loaded; try again")]
    Loading,
    /// The store has not loaded the room or the player.
    #[error("the saved data cannot be loaded now; try again later")]
    StoreUnavailable,
    /// The save is damaged, or does not fit this build.
    #[error("the saved data cannot be read; the server's log has the cause")]
    SaveUnreadable,
}

impl JoinError {
    pub(super) fn reason(self) -> Reason {
        match self {
            Self::RoomFull(_)
            | Self::ServerFull(_)
            | Self::TooManyRooms(_)
            | Self::OutOfBuffers
            | Self::TooManyReservations
            | Self::TooManyNewRooms
            | Self::NotPublic => Reason::Full,
            Self::Locked => Reason::Locked,
            Self::RoomExists | Self::NoSuchRoom => Reason::RoomClosed,
            Self::Overloaded => Reason::Overloaded,
            Self::Draining => Reason::Draining,
            Self::RoomFailed => Reason::RoomFailed,
            Self::Loading | Self::StoreUnavailable => Reason::StoreUnavailable,
            Self::SaveUnreadable => Reason::SaveUnreadable,
        }
    }
}
