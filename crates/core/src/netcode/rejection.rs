//! Why a datagram was dropped. Only the valid messages of an authentic payload can still be answered.

macro_rules! rejections {
    ($($(#[$doc:meta])+ $variant:ident = $label:literal,)+) => {
        /// Why a datagram was dropped.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Rejection {
            $($(#[$doc])+ $variant,)+
        }

        impl Rejection {
            /// All the reasons, in the order of their [`index`](Self::index).
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Returns the reason's name in metrics and logs. These names never change.
            pub const fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)+
                }
            }
        }
    };
}

rejections! {
    /// The datagram's length is wrong for its type, or its sequence number is badly encoded.
    Size = "size",
    /// The packet's type is unknown, or the receiver does not expect that type in its current state.
    Type = "type",
    /// A request names another version of netcode.
    Version = "version",
    /// A request names another protocol id.
    ProtocolId = "protocol_id",
    /// The token has expired.
    Expired = "expired",
    /// The token expires too far ahead: its lifetime is too long, or a clock is wrong.
    Lifetime = "lifetime",
    /// The token may have been used before the server restarted.
    BeforeRestart = "before_restart",
    /// The token was encrypted with another key, was altered, or has invalid contents.
    BadToken = "bad_token",
    /// The token lists none of the server's public addresses.
    WrongAddress = "wrong_address",
    /// The token has already admitted a connection, or is bound to another handshake.
    TokenReused = "token_reused",
    /// The server's table of pending handshakes, or of used tokens, is full.
    TableFull = "table_full",
    /// The response does not match the challenge that was sent.
    BadChallenge = "bad_challenge",
    /// The packet's sequence number was seen before, or is older than the replay window.
    Replay = "replay",
    /// The packet failed authentication.
    Forged = "forged",
    /// The sender's address has no connection and no pending handshake.
    UnknownAddress = "unknown_address",
    /// A rate limit on handshakes was exceeded.
    RateLimited = "rate_limited",
    /// The packet is authentic, but its contents do not follow the protocol.
    Malformed = "malformed",
    /// The sender exceeded a limit that applies to each client.
    OverLimit = "over_limit",
}

impl Rejection {
    /// The number of reasons, for sizing an array of counters.
    pub(crate) const COUNT: usize = Self::ALL.len();

    /// Returns the reason's index in [`ALL`](Self::ALL).
    pub const fn index(self) -> usize {
        self as usize
    }
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.label())
    }
}
