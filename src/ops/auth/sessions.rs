//! Issues and checks sessions. A session is a public key, a client id and an expiry time, signed with Ed25519.
//!
//! Each server process has a key of its own, and stores only the public half. So every server can check every
//! session, also after a restart, and a copy of the database is not enough to make one.

use std::collections::HashMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use roomcast_core::entropy::os_seed;
use roomcast_wire::limits::SESSION_LIFETIME;

use super::SESSION_PREFIX;
use crate::ClientId;
use crate::ops::lock;

pub(super) struct Sessions {
    key_pair: Ed25519KeyPair,
    /// The public keys of all servers, and when each expires.
    trusted: Mutex<HashMap<String, i64>>,
}

/// A session that has not expired, and whose signature matches the key in it. That key may be anyone's.
pub(super) struct SignedSession {
    pub(super) public_key: String,
    pub(super) client_id: ClientId,
}

impl Sessions {
    pub(super) fn new() -> Self {
        let key_pair = Ed25519KeyPair::from_seed_unchecked(&os_seed()).expect("any 32 bytes are a seed");
        Self { key_pair, trusted: Mutex::default() }
    }

    pub(super) fn public_key(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.key_pair.public_key())
    }

    pub(super) fn issue(&self, client_id: ClientId, now: i64) -> String {
        let expires_at = now + SESSION_LIFETIME.as_secs() as i64;
        let mut bytes =
            [self.key_pair.public_key().as_ref(), &client_id.0.to_be_bytes(), &expires_at.to_be_bytes()]
                .concat();
        bytes.extend(self.key_pair.sign(&bytes).as_ref());
        format!("{SESSION_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }

    pub(super) fn is_trusted(&self, session: &SignedSession, now: i64) -> bool {
        lock(&self.trusted).get(&session.public_key).is_some_and(|&expires_at| expires_at > now)
    }

    pub(super) fn trust(&self, keys: Vec<(String, i64)>, now: i64) {
        if !keys.is_empty() {
            let mut trusted = lock(&self.trusted);
            trusted.extend(keys);
            trusted.retain(|_, expires_at| *expires_at > now);
        }
    }
}

impl SignedSession {
    pub(super) fn parse(text: &str, now: i64) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.strip_prefix(SESSION_PREFIX)?).ok()?;
        let (signed, signature) = bytes.split_last_chunk::<64>()?;
        let (public_key, rest) = signed.split_first_chunk::<32>()?;
        let (client_id, expires_at) = rest.split_first_chunk::<8>()?;
        if i64::from_be_bytes(expires_at.try_into().ok()?) <= now {
            return None;
        }
        UnparsedPublicKey::new(&ED25519, public_key).verify(signed, signature).ok()?;
        let public_key = BASE64_URL_SAFE_NO_PAD.encode(public_key);
        Some(Self { public_key, client_id: ClientId(u64::from_be_bytes(*client_id)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_valid_until_it_expires_and_only_as_it_was_issued() {
        let sessions = Sessions::new();
        let text = sessions.issue(ClientId(7), 0);
        let lifetime = SESSION_LIFETIME.as_secs() as i64;
        let session = SignedSession::parse(&text, lifetime - 1).unwrap();
        assert_eq!(session.client_id, ClientId(7));
        assert!(SignedSession::parse(&text, lifetime).is_none());

        assert!(!sessions.is_trusted(&session, 0));
        sessions.trust(vec![(sessions.public_key(), 10)], 0);
        assert!(sessions.is_trusted(&session, 9) && !sessions.is_trusted(&session, 10));

        for at in 0..text.len() {
            let mut changed = text.clone();
            changed.replace_range(at..=at, if &text[at..=at] == "A" { "Q" } else { "A" });
            assert!(SignedSession::parse(&changed, 0).is_none(), "character {at} is not checked");
            assert!(SignedSession::parse(&text[..at], 0).is_none());
        }
    }
}
