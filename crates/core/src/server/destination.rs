//! Describes the room that a client wants to enter, and how that room was chosen.

use std::num::NonZeroU64;

use arrayvec::ArrayVec;

use crate::netcode::RoomName;

/// The room that a client wants to enter, and the data for that room's `join` hook.
#[derive(Debug, Clone)]
pub struct Destination {
    /// The room's name.
    pub room: RoomName,
    /// The game's bytes, which the hook receives as [`Joiner::user_data`](crate::Joiner::user_data).
    pub user_data: ArrayVec<u8, 256>,
    /// `Some` if `user_data` comes from a room that transferred the client. It is then the hash of the user data that
    /// the client logged in with. Pass it to [`TokenRequest::login_hash`](crate::netcode::TokenRequest::login_hash)
    /// in a redirect.
    pub login_hash: Option<NonZeroU64>,
}

impl Destination {
    #[doc(hidden)]
    pub fn access(&self) -> Access {
        if self.login_hash.is_some() { Access::Transfer } else { Access::ByName }
    }
}

/// An anonymous caller's IPv4 address, or the /64 of its IPv6 address.
pub type CallerAddress = u128;

/// How a client's room was chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Access {
    /// The caller named the room. If this opens the room, the room is private.
    ByName,
    /// A game transferred the client to the room. If this opens the room, the room is private.
    Transfer,
    /// Matchmaking (quick match) found an existing room. The room must still exist and be public.
    Matched,
    /// Matchmaking (quick match) generated a new name. If this opens the room, the room is public.
    NewMatch,
    /// A game asks for places for a group. Places for spectators do not count.
    Group,
    /// The caller creates a public room, which must not exist or have a save.
    CreatePublic,
    /// The caller creates a private room, which must not exist or have a save.
    CreatePrivate,
    /// The caller named a room, which must exist or have a save.
    Existing,
}

impl Access {
    #[doc(hidden)]
    pub fn is_quick_match(self) -> bool {
        matches!(self, Self::Matched | Self::NewMatch)
    }

    pub(super) fn is_creation(self) -> bool {
        matches!(self, Self::CreatePublic | Self::CreatePrivate)
    }
}

/// The properties that a room takes from the request that created it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RoomCreation {
    pub(crate) is_public: bool,
    pub(super) address: Option<CallerAddress>,
}
