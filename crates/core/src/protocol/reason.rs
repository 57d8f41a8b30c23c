//! The reasons why a connection ends, or why a player leaves a room.

use std::fmt;

macro_rules! reasons {
    ($($variant:ident = $code:literal, $label:literal, $text:literal;)+) => {
        /// The reason why a connection ended, or why a player left a room.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = concat!("\"", $text, "\"")] $variant = $code,)+
        }

        impl Reason {
            /// Every reason, in the order of the codes on the wire.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Returns the reason's name in metrics and logs. This name never changes.
            pub const fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)+
                }
            }
        }

        impl fmt::Display for Reason {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $text,)+
                })
            }
        }
    };
}

reasons! {
    Closed = 0, "closed", "the other end closed the connection";
    Left = 1, "left", "the player left";
    Full = 2, "full", "the server or the room is full; try again later, or join another room";
    WrongVersion = 3, "wrong_version", "client and server speak different versions of the protocol; update the older";
    WrongSchema = 4, "wrong_schema", "the schemas of client and server do not work together; update the older one";
    Refused = 5, "refused", "the game refused the player";
    Kicked = 6, "kicked", "the player was kicked";
    TooSlow = 7, "too_slow", "the client fell too far behind; read and poll it every frame, or send it less";
    Draining = 8, "draining", "the server is shutting down; join another";
    Replaced = 9, "replaced", "the same client connected again";
    TimedOut = 10, "timed_out", "nothing was heard from the other end in time";
    RoomClosed = 11, "room_closed", "the room was closed";
    RoomFailed = 12, "room_failed", "the room's game failed; the server's log has the cause";
    ProtocolError = 13, "protocol_error", "the other end broke the protocol";
    Transferred = 14, "transferred", "the player was sent on to another room";
    TokenExpired = 15, "token_expired", "the token expired before a server accepted it; get a new one";
    NoAnswer = 16, "no_answer", "the connection could not be made";
    Overloaded = 17, "overloaded", "the server is overloaded; try again later, or join another";
    RoomMoved = 18, "room_moved", "another server has taken over the room; join it again";
    Unavailable = 19, "unavailable", "the server could not reach its directory, or the player's last room is still saving; try again";
    LoginMoved = 20, "login_moved", "the same client logged in elsewhere while this server was cut off from its directory";
    StoreUnavailable = 21, "store_unavailable", "the server cannot use its store of saved data; try again later";
    SaveUnreadable = 22, "save_unreadable", "the server cannot read the saved data, and has left it as it is; its log has the cause";
    Fenced = 23, "fenced", "another server has loaded this room's saved data, so its last changes here are discarded; join again";
    Locked = 24, "locked", "the room is locked; join another";
}

impl Reason {
    /// Returns the reason with this code. An unknown code, which may be from a later version, gives
    /// [`Closed`](Self::Closed).
    pub(crate) fn from_code(code: u8) -> Self {
        Self::ALL.get(usize::from(code)).copied().unwrap_or(Self::Closed)
    }
}

/// Describes why a client's connection ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disconnect {
    /// The reason why the connection ended.
    pub reason: Reason,
    /// An explanation from the server or its game, which may be empty. This text comes from the network, so
    /// display it as plain text and not as markup.
    pub detail: String,
}

impl fmt::Display for Disconnect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.detail.is_empty() {
            self.reason.fmt(f)
        } else {
            write!(f, "{} ({})", self.reason, self.detail)
        }
    }
}

impl std::error::Error for Disconnect {}

impl From<Reason> for Disconnect {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: String::new() }
    }
}
