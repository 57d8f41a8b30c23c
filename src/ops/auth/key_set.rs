//! A provider's public keys (JSON Web Key Set). They are fetched periodically, so that a removed key stops working, and
//! when a token names an unknown key, so that a new key works at once.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{Uri, header};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::Algorithm::{self, *};
use jsonwebtoken::DecodingKey;
use roomcast_wire::limits::{
    KEY_SET_FETCH_PAUSE, KEY_SET_FETCH_TIMEOUT, KEY_SET_REFRESH, MAX_KEY_SET_AGE, MAX_KEY_SET_BYTES,
};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use ureq::Agent;

use crate::ops::failure::Failure;
use crate::ops::http::client_tls;

/// These are all asymmetric. With HMAC, anyone could sign a token by using a public key as the secret.
pub(super) const ALGORITHMS: &[Algorithm] = &[RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA];

pub(super) struct KeySet {
    state: watch::Sender<State>,
    is_wanted: Notify,
}

#[derive(Default)]
struct State {
    keys: Vec<Key>,
    /// When the last fetch that succeeded was started.
    fetched: Option<Instant>,
    /// When the last fetch that has ended was started.
    tried: Option<Instant>,
}

struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    key: DecodingKey,
}

impl KeySet {
    pub(super) fn start(url: Uri) -> Arc<Self> {
        let key_set = Arc::new(Self { state: watch::Sender::default(), is_wanted: Notify::new() });
        tokio::spawn(key_set.clone().refresh_forever(url));
        key_set
    }

    /// Returns the key, or `None` if the provider does not have it. An unknown key waits for the next fetch, which
    /// all waiting tokens share.
    pub(super) async fn find(
        &self,
        id: Option<&str>,
        algorithm: Algorithm,
    ) -> Result<Option<DecodingKey>, Failure> {
        let asked = Some(Instant::now());
        let mut state = self.state.subscribe();
        if let Some(key) = state.borrow().find(id, algorithm) {
            return Ok(Some(key));
        }
        self.is_wanted.notify_one();
        let is_decided = |state: &State| state.tried >= asked || state.find(id, algorithm).is_some();
        let _ = timeout(KEY_SET_FETCH_PAUSE + KEY_SET_FETCH_TIMEOUT, state.wait_for(is_decided)).await;
        let state = state.borrow();
        let key = state.find(id, algorithm);
        if key.is_none() && state.fetched < asked {
            let message = "the server cannot fetch the provider's keys; try again";
            return Err(Failure::unavailable("provider_unavailable", message));
        }
        Ok(key)
    }

    async fn refresh_forever(self: Arc<Self>, url: Uri) {
        let Ok(agent) = tokio::task::spawn_blocking(agent).await else { return };
        let mut last_error = None;
        loop {
            let started = Some(Instant::now());
            let request = (agent.clone(), url.clone());
            let Ok(fetched) = tokio::task::spawn_blocking(|| fetch(request.0, request.1)).await else {
                return;
            };
            let lifetime = match fetched {
                Ok((keys, lifetime)) => {
                    tracing::debug!(%url, keys = keys.len(), "fetched a provider's keys");
                    if keys.is_empty() {
                        tracing::warn!(%url, "a provider has no RSA, P-256, P-384 or Ed25519 key for signatures");
                    }
                    last_error = None;
                    self.state.send_replace(State { keys, fetched: started, tried: started });
                    lifetime
                }
                Err(error) => {
                    if last_error.as_ref() != Some(&error) {
                        tracing::warn!(%url, error, "cannot fetch a provider's keys; check --auth jwks=URL");
                    }
                    last_error = Some(error);
                    self.state.send_modify(|state| state.tried = started);
                    KEY_SET_REFRESH / 10
                }
            };
            sleep(KEY_SET_FETCH_PAUSE).await;
            let _ = timeout(lifetime.saturating_sub(KEY_SET_FETCH_PAUSE), self.is_wanted.notified()).await;
        }
    }
}

impl State {
    /// A token may leave out the key's id only if the provider has one key.
    fn find(&self, id: Option<&str>, algorithm: Algorithm) -> Option<DecodingKey> {
        self.fetched.filter(|fetched| fetched.elapsed() < MAX_KEY_SET_AGE)?;
        let is_named = |key: &&Key| if id.is_some() { key.id.as_deref() == id } else { self.keys.len() == 1 };
        let key = self.keys.iter().filter(is_named).find(|key| key.algorithms.contains(&algorithm))?;
        Some(key.key.clone())
    }
}

/// Returns a client that trusts the system's certificate authorities. It follows no redirect, because one could lead
/// to plain HTTP.
fn agent() -> Agent {
    let config = Agent::config_builder().tls_config(client_tls()).proxy(None).max_redirects(0);
    config.timeout_global(Some(KEY_SET_FETCH_TIMEOUT)).build().new_agent()
}

/// Returns the keys that can check a signature, and how long to keep them.
fn fetch(agent: Agent, url: Uri) -> Result<(Vec<Key>, Duration), String> {
    #[derive(Deserialize)]
    struct Document {
        keys: Vec<Value>,
    }

    let mut response = agent.get(url).call().map_err(|cause| cause.to_string())?;
    if !response.status().is_success() {
        return Err(format!("the answer is {}, and redirects are not followed", response.status()));
    }
    let cache_control = response.headers().get(header::CACHE_CONTROL).and_then(|value| value.to_str().ok());
    let mut directives = cache_control.unwrap_or_default().split(',');
    let max_age = directives.find_map(|each| each.trim().strip_prefix("max-age=")?.parse().ok());
    let lifetime = max_age.map_or(KEY_SET_REFRESH, Duration::from_secs).min(KEY_SET_REFRESH);
    let body = response.body_mut().with_config().limit(MAX_KEY_SET_BYTES).read_to_vec();
    let body = body.map_err(|cause| cause.to_string())?;
    let document: Document = serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body))
        .map_err(|_| "the answer is not a JSON Web Key Set, which is an object with `keys`")?;
    Ok((document.keys.iter().filter_map(parse_key).collect(), lifetime))
}

/// Returns `None` for a key of a type that is not supported, or one that is for encryption.
fn parse_key(key: &Value) -> Option<Key> {
    let text = |name: &str| key[name].as_str();
    let base64 = |name| text(name).map(|text| text.trim_end_matches('='));
    // Some providers write a number with a leading zero byte, which ring refuses.
    let number = |name| {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(base64(name)?).ok()?;
        Some(Vec::from_iter(bytes.into_iter().skip_while(|&byte| byte == 0)))
    };
    let point = || DecodingKey::from_ec_components(base64("x")?, base64("y")?).ok();
    let (mut algorithms, key) = match (text("use").unwrap_or("sig"), text("kty")?, text("crv")) {
        ("sig", "RSA", _) => (
            vec![RS256, RS384, RS512, PS256, PS384, PS512],
            DecodingKey::from_rsa_raw_components(&number("n")?, &number("e")?),
        ),
        ("sig", "EC", Some("P-256")) => (vec![ES256], point()?),
        ("sig", "EC", Some("P-384")) => (vec![ES384], point()?),
        ("sig", "OKP", Some("Ed25519")) => (vec![EdDSA], DecodingKey::from_ed_components(base64("x")?).ok()?),
        _ => return None,
    };
    if let Some(only) = text("alg") {
        algorithms.retain(|&algorithm| only.parse().ok() == Some(algorithm));
    }
    Some(Key { id: text("kid").map(String::from), algorithms, key })
}
