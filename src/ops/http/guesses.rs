//! Limits the failed guesses of join codes, for each address and each client id.
//!
//! A guess is counted before its code is looked up, and refunded if it was right. So guesses that are sent in parallel
//! cannot exceed the limit.

use std::sync::Arc;

use axum::http::StatusCode;
use roomcast_wire::limits::{FAILED_GUESSES_PER_ADDRESS_PER_MINUTE, FAILED_GUESSES_PER_ID_PER_MINUTE};

use super::auth::Caller;
use super::callers::Source;
use super::keyed_limiter::KeyedLimiter;
use crate::ops::failure::Failure;

pub(super) struct GuessLimiters {
    by_address: KeyedLimiter,
    by_id: KeyedLimiter,
}

impl Default for GuessLimiters {
    fn default() -> Self {
        Self {
            by_address: KeyedLimiter::per_minute(FAILED_GUESSES_PER_ADDRESS_PER_MINUTE),
            by_id: KeyedLimiter::per_minute(FAILED_GUESSES_PER_ID_PER_MINUTE),
        }
    }
}

/// One caller's allowance of guesses. Every accepted request carries this as an extension.
#[derive(Clone)]
pub(in crate::ops) struct Guesses {
    limiters: Arc<GuessLimiters>,
    address: Option<u128>,
    id: Option<u128>,
}

/// A guess, which counts as failed unless [`succeeded`](Self::succeeded) is called.
#[must_use]
pub(in crate::ops) struct Guess(Guesses);

impl Guesses {
    pub(super) fn new(limiters: Arc<GuessLimiters>, caller: Caller, source: Source) -> Self {
        let (address, id) = match caller {
            Caller::Trusted => (None, None),
            Caller::Session(client_id) => (source.limited_address(), Some(client_id.0.into())),
            Caller::Local | Caller::Anonymous => (Some(source.peer.0), None),
        };
        Self { limiters, address, id }
    }

    /// Call this before a code is looked up.
    pub(in crate::ops) fn begin(&self) -> Result<Guess, Failure> {
        // The id comes first, so that one player cannot use up the allowance of the others at its address.
        if self.id.is_none_or(|id| self.limiters.by_id.allows(id)) {
            if self.address.is_none_or(|address| self.limiters.by_address.allows(address)) {
                return Ok(Guess(self.clone()));
            }
            Guess(Self { address: None, ..self.clone() }).succeeded();
        }
        let message = "too many codes were wrong; wait a minute, and check the code";
        Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, "too_many_guesses", message))
    }
}

impl Guess {
    /// Call this if the code exists, or if the caller does not learn whether it does.
    pub(in crate::ops) fn succeeded(self) {
        let Guesses { limiters, address, id } = self.0;
        if let Some(address) = address {
            limiters.by_address.refund(address);
        }
        if let Some(id) = id {
            limiters.by_id.refund(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::callers::Peer;
    use super::*;
    use crate::ClientId;

    #[test]
    fn only_failed_guesses_count_against_the_id_and_the_address() {
        let limiters = Arc::<GuessLimiters>::default();
        let source = Source { peer: Peer(1), is_exempt: false };
        let player = |id| Guesses::new(limiters.clone(), Caller::Session(ClientId(id)), source);
        for _ in 0..1000 {
            player(0).begin().unwrap().succeeded();
        }
        let failures = |id| (0..1000).take_while(|_| player(id).begin().is_ok()).count() as u32;
        assert!((1..2 * FAILED_GUESSES_PER_ID_PER_MINUTE).contains(&failures(0)));
        let of_the_address: u32 = (1..100).map(failures).sum();
        let limit = FAILED_GUESSES_PER_ADDRESS_PER_MINUTE;
        assert!((limit / 2..2 * limit).contains(&of_the_address), "{of_the_address}");
        assert!(Guesses::new(limiters.clone(), Caller::Trusted, source).begin().is_ok());
    }
}
