//! Issues connect tokens, for a team's backend and for the server's own `/v1/join` endpoint.

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::time::Duration;

use ring::hmac;
use roomcast_wire::limits::{
    DEFAULT_CONNECTION_TIMEOUT, DEFAULT_TOKEN_LIFETIME, MAX_CONNECTION_TIMEOUT, MAX_TOKEN_ADDRESSES,
    MAX_TOKEN_GAME_BYTES,
};

use super::crypto::KeyPair;
use super::token::{PrivateToken, SharedPart};
use super::user_data::USER_DATA_BYTES;
use super::{ClientId, ConnectToken, DEFAULT_PROTOCOL_ID, PrivateKey, RoomName, SecureRng, UserData};

/// The contents of a connect token that a [`TokenIssuer`] should issue.
#[derive(Debug, Clone)]
#[must_use]
pub struct TokenRequest {
    client_id: ClientId,
    addresses: Vec<SocketAddr>,
    room: Option<RoomName>,
    user_data: Vec<u8>,
    /// Whether all 256 bytes of user data belong to the game, as in a token from a standard netcode service.
    is_unmarked: bool,
    login_hash: Option<NonZeroU64>,
    lifetime: Duration,
    timeout: Duration,
}

impl TokenRequest {
    /// Creates a request for `client_id`. The client tries the servers' public `addresses` in order.
    pub fn new(client_id: ClientId, addresses: impl IntoIterator<Item = SocketAddr>) -> Self {
        Self {
            client_id,
            addresses: addresses.into_iter().collect(),
            room: None,
            user_data: Vec::new(),
            is_unmarked: false,
            login_hash: None,
            lifetime: DEFAULT_TOKEN_LIFETIME,
            timeout: DEFAULT_CONNECTION_TIMEOUT,
        }
    }

    /// Sets the room that the client enters. Without this, it enters the server's default room.
    pub fn room(self, room: RoomName) -> Self {
        Self { room: Some(room), ..self }
    }

    /// Sets up to 169 bytes of data for the game. The client can neither read nor change them.
    pub fn user_data(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { user_data: bytes.into(), ..self }
    }

    /// Sets how long the client has to connect, rounded up to whole seconds. The default is 30 s. A server refuses
    /// a token whose lifetime is longer than the server's maximum, which is also 30 s by default.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Sets how long either side may receive nothing before it ends the connection, rounded up to whole seconds.
    /// The default is 10 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the game's data to that of another token. If the data fills all 256 bytes, the new token also leads to
    /// the default room.
    #[doc(hidden)]
    pub fn forward_user_data(self, bytes: &[u8]) -> Self {
        Self { is_unmarked: bytes.len() == USER_DATA_BYTES, ..self.user_data(bytes) }
    }

    /// Marks the token as the redirect of a transferred client, if `login_hash` is `Some`. A host passes the
    /// `login_hash` of the client's `Destination`. A backend does not need this.
    pub fn login_hash(self, login_hash: Option<NonZeroU64>) -> Self {
        Self { login_hash, ..self }
    }

    fn check(&self) -> Result<(), IssueError> {
        let unreachable =
            |address: &&SocketAddr| address.ip().to_canonical().is_unspecified() || address.port() == 0;
        if !(1..=MAX_TOKEN_ADDRESSES).contains(&self.addresses.len()) {
            Err(IssueError::AddressCount(self.addresses.len()))
        } else if let Some(address) = self.addresses.iter().find(unreachable) {
            Err(IssueError::Unreachable(*address))
        } else if self.user_data.len() > MAX_TOKEN_GAME_BYTES && !self.is_unmarked {
            Err(IssueError::UserDataTooLong(self.user_data.len()))
        } else if self.lifetime.is_zero() {
            Err(IssueError::Lifetime)
        } else if self.timeout.is_zero() || self.timeout > MAX_CONNECTION_TIMEOUT {
            Err(IssueError::Timeout(self.timeout))
        } else {
            Ok(())
        }
    }
}

/// Why a token could not be issued.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IssueError {
    /// There are no addresses, or too many.
    #[error("a token cannot list {0} addresses; give 1 to {MAX_TOKEN_ADDRESSES}")]
    AddressCount(usize),
    /// An address is a wildcard, or has no port.
    #[error("no client can send to {0}; give the server's public address and port")]
    Unreachable(SocketAddr),
    /// The user data is too long.
    #[error("a token cannot hold {0} bytes of user data; shorten it to {MAX_TOKEN_GAME_BYTES}")]
    UserDataTooLong(usize),
    /// The lifetime is zero.
    #[error("a token with no lifetime has already expired; give it at least 1 s")]
    Lifetime,
    /// The timeout is zero, or too long.
    #[error("a token cannot have a timeout of {0:?}; give 1s to {MAX_CONNECTION_TIMEOUT:?}")]
    Timeout(Duration),
}

/// Issues connect tokens for the servers that have the same key. One issuer can be shared between threads.
#[derive(Debug, Clone)]
pub struct TokenIssuer {
    key: PrivateKey,
    protocol_id: u64,
    run_id: u64,
}

impl TokenIssuer {
    /// Creates an issuer for the servers that have `key`.
    pub fn new(key: PrivateKey) -> Self {
        Self { key, protocol_id: DEFAULT_PROTOCOL_ID, run_id: 0 }
    }

    /// Sets the protocol id, for servers that do not use the default one.
    #[must_use]
    pub fn protocol_id(self, protocol_id: u64) -> Self {
        Self { protocol_id, ..self }
    }

    /// Marks the tokens as issued by one run of a server. That run then knows that no earlier run has admitted
    /// them.
    pub(super) fn run_id(self, run_id: u64) -> Self {
        Self { run_id, ..self }
    }

    /// Derives a client id from a secret that a guest has chosen, with HMAC-SHA-256. Without the key, nobody can
    /// search for a secret that gives another player's id.
    #[doc(hidden)]
    pub fn guest_id(&self, secret: &str) -> ClientId {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.key.to_bytes());
        let tag = hmac::sign(&key, &[b"roomcast guest id\0", secret.as_bytes()].concat());
        ClientId(tag.as_ref()[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }

    /// Issues a token whose lifetime starts at `unix_seconds`. Its keys and its nonce come from `random`.
    #[doc(hidden)]
    pub fn issue_at(
        &self,
        request: &TokenRequest,
        unix_seconds: u64,
        random: &mut SecureRng,
    ) -> Result<ConnectToken, IssueError> {
        request.check()?;
        let shared = SharedPart {
            timeout_seconds: whole_seconds(request.timeout) as i32,
            addresses: request.addresses.iter().copied().collect(),
            keys: KeyPair { client_to_server: random.bytes(), server_to_client: random.bytes() },
        };
        let game = request.user_data.iter().copied().collect();
        let user_data =
            UserData { run_id: self.run_id, login_hash: request.login_hash, room: request.room, game };
        let private = PrivateToken { client_id: request.client_id, shared, user_data: user_data.to_bytes() };
        let expiry = unix_seconds.saturating_add(whole_seconds(request.lifetime));
        let sealed = private.seal(&self.key, self.protocol_id, expiry, random.bytes());
        Ok(ConnectToken {
            protocol_id: self.protocol_id,
            created: unix_seconds,
            sealed,
            shared: private.shared,
        })
    }
}

/// Returns the duration in seconds, rounded up.
pub(super) fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs().saturating_add((duration.subsec_nanos() > 0).into())
}
