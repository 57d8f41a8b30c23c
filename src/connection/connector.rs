//! The client's side of the handshake: it tries each address in its token until one admits it.
//!
//! Only elapsed time is used, so a wrong wall clock does no harm. Every attempt has its own salt, and so its
//! own keys.

use std::net::SocketAddr;
use std::time::Duration;

use zerocopy::{FromBytes, IntoBytes};

use super::packet::{PacketKey, Salt, Sealed};
use super::token::{Challenge, KeyPair};
use super::{Cipher, ConnectToken, KeepAlive, PacketType, Random, Rejection, canonical};
use crate::limits::HANDSHAKE_RESEND_INTERVAL;

/// Why no server admitted the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ConnectFailure {
    #[error("the server is full; try again later, with a new token")]
    Denied,
    #[error("the token expired before a server accepted it; get a new one")]
    TokenExpired,
    #[error(
        "no server answered; check that it runs and that UDP reaches it, that the token is unused and has its \
         key, protocol id and public address, that its clock agrees with the token service's, and that it did \
         not just restart"
    )]
    RequestTimedOut,
    #[error("the server answered and then fell silent; try again with a new token")]
    ResponseTimedOut,
}

/// A finished handshake.
#[derive(Debug)]
pub(crate) struct Established {
    /// Its sequence carries on from the responses, which used the same key.
    pub(crate) cipher: Cipher,
    pub(crate) server: SocketAddr,
    pub(crate) client_index: u32,
    pub(crate) timeout: Duration,
}

#[expect(clippy::large_enum_variant, reason = "a box would allocate in the middle of a handshake")]
enum Stage {
    Requesting,
    Responding { cipher: Cipher, challenge: Challenge },
    Established,
    Failed(ConnectFailure),
}

pub(crate) struct Connector {
    token: ConnectToken,
    random: Random,
    stage: Stage,
    address_index: usize,
    salt: Salt,
    was_denied: bool,
    expires_at: Duration,
    gives_up_at: Duration,
    sends_at: Duration,
}

impl Connector {
    /// The token's lifetime is counted from `now`.
    pub(crate) fn new(token: ConnectToken, now: Duration, seed: [u8; 32]) -> Self {
        let mut random = Random::new(seed);
        Self {
            stage: Stage::Requesting,
            address_index: 0,
            salt: random.bytes(),
            was_denied: false,
            expires_at: now.saturating_add(token.lifetime()),
            gives_up_at: now + token.timeout(),
            sends_at: now,
            random,
            token,
        }
    }

    /// The address being tried.
    pub(crate) fn server(&self) -> SocketAddr {
        self.token.addresses()[self.address_index]
    }

    /// Check it after each [`poll_transmit`](Self::poll_transmit) and [`handle`](Self::handle).
    pub(crate) fn failure(&self) -> Option<ConnectFailure> {
        if let Stage::Failed(failure) = self.stage { Some(failure) } else { None }
    }

    /// When [`poll_transmit`](Self::poll_transmit) next has something to do.
    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        self.is_running().then(|| self.sends_at.min(self.gives_up_at).min(self.expires_at))
    }

    /// Runs the timers. If a packet is due, writes it and returns its destination and length.
    pub(crate) fn poll_transmit(&mut self, now: Duration, buffer: &mut [u8]) -> Option<(SocketAddr, usize)> {
        self.run_timers(now);
        if now < self.sends_at {
            return None;
        }
        let len = match &mut self.stage {
            Stage::Requesting => {
                let request = self.token.request(self.salt);
                buffer[..size_of_val(&request)].copy_from_slice(request.as_bytes());
                size_of_val(&request)
            }
            Stage::Responding { cipher, challenge } => {
                cipher.seal(PacketType::Response, challenge.as_bytes(), buffer)
            }
            Stage::Established | Stage::Failed(_) => return None,
        };
        self.sends_at = now + HANDSHAKE_RESEND_INTERVAL;
        Some((self.server(), len))
    }

    /// Takes a datagram, and gives the connection when the server's first keep-alive comes.
    pub(crate) fn handle(
        &mut self,
        now: Duration,
        from: SocketAddr,
        datagram: &mut [u8],
    ) -> Result<Option<Established>, Rejection> {
        if canonical(from) != canonical(self.server()) {
            return Err(Rejection::UnknownAddress);
        }
        match (PacketType::of(datagram)?, &mut self.stage) {
            (PacketType::Denied, Stage::Requesting | Stage::Responding { .. }) => {
                self.open_reply(datagram)?;
                self.was_denied = true;
                self.fall_back(now, ConnectFailure::Denied);
                Ok(None)
            }
            (PacketType::Challenge, Stage::Requesting) => {
                let (keys, body) = self.open_reply(datagram)?;
                let challenge = Challenge::read_from_bytes(body).map_err(|_| Rejection::Size)?;
                let cipher = Cipher::for_client(&keys, self.token.protocol_id);
                self.enter(Stage::Responding { cipher, challenge }, now);
                Ok(None)
            }
            (PacketType::KeepAlive, Stage::Responding { cipher, .. }) => {
                let body =
                    KeepAlive::read_from_bytes(cipher.open(datagram)?.body).map_err(|_| Rejection::Size)?;
                Ok(self.establish(body))
            }
            _ => Err(Rejection::Type),
        }
    }

    /// Opens a denied or challenge packet, with the keys that follow from the server nonce that it carries.
    fn open_reply<'a>(&self, datagram: &'a mut [u8]) -> Result<(KeyPair, &'a [u8]), Rejection> {
        let packet = Sealed::parse(datagram)?;
        let server_nonce = packet.clear.try_into().map_err(|_| Rejection::Size)?;
        let keys = self.token.shared.keys.derive(self.salt, server_nonce);
        Ok((keys, PacketKey::new(&keys.server_to_client, self.token.protocol_id).open(packet)?))
    }

    fn establish(&mut self, keep_alive: KeepAlive) -> Option<Established> {
        let Stage::Responding { cipher, .. } = std::mem::replace(&mut self.stage, Stage::Established) else {
            return None;
        };
        Some(Established {
            cipher,
            server: self.server(),
            client_index: keep_alive.client_index.get(),
            timeout: self.token.timeout(),
        })
    }

    fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Requesting | Stage::Responding { .. })
    }

    fn run_timers(&mut self, now: Duration) {
        match self.stage {
            Stage::Established | Stage::Failed(_) => {}
            _ if now >= self.expires_at => self.fail(ConnectFailure::TokenExpired),
            _ if now < self.gives_up_at => {}
            Stage::Requesting => self.fall_back(now, ConnectFailure::RequestTimedOut),
            Stage::Responding { .. } => self.fall_back(now, ConnectFailure::ResponseTimedOut),
        }
    }

    fn fall_back(&mut self, now: Duration, failure: ConnectFailure) {
        if self.address_index + 1 == self.token.addresses().len() {
            return self.fail(failure);
        }
        self.address_index += 1;
        self.salt = self.random.bytes();
        self.enter(Stage::Requesting, now);
    }

    /// A full server ignores the token at its other addresses, so a denial explains any silence after it.
    fn fail(&mut self, failure: ConnectFailure) {
        self.stage = Stage::Failed(if self.was_denied { ConnectFailure::Denied } else { failure });
    }

    fn enter(&mut self, stage: Stage, now: Duration) {
        self.stage = stage;
        self.sends_at = now;
        self.gives_up_at = now + self.token.timeout();
    }
}
