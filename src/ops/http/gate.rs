//! Who may use which route, and how often. It goes by a request's head alone, before any body is read.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Mutex;
use std::time::Instant;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header};
use ring::hmac;

use super::callers::host;
use crate::limits::{HTTP_RATE_BUCKETS, HTTP_REQUEST_RATE, SECRET_CHARS};
use crate::net::entropy::os_seed;
use crate::ops::failure::Failure;
use crate::ops::lock;
use crate::room::Pace;

/// The bearer secret. Only its MAC is kept, which is compared in constant time.
#[derive(Clone)]
pub(crate) struct Secret {
    key: hmac::Key,
    tag: hmac::Tag,
}

impl Secret {
    fn is(&self, offered: &str) -> bool {
        hmac::verify(&self.key, offered.as_bytes(), self.tag.as_ref()).is_ok()
    }
}

impl FromStr for Secret {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fault = if let Some(at) = text.chars().position(|character| !character.is_ascii_graphic()) {
            format!("a secret is one word of printable ASCII, and character {} is not", at + 1)
        } else if !SECRET_CHARS.contains(&text.len()) {
            let (min, max) = SECRET_CHARS.into_inner();
            format!("a secret has {min} to {max} characters, and this has {}", text.len())
        } else {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &os_seed());
            return Ok(Self { tag: hmac::sign(&key, text.as_bytes()), key });
        };
        Err(format!("{fault}; make one with `roomcast keygen`"))
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Every admitted request carries one as an extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// It has shown the secret.
    Trusted,
    Anonymous,
}

pub(in crate::ops) struct Gate {
    pub(super) is_on_loopback: bool,
    secret: Option<Secret>,
    is_join_open: bool,
    /// Addresses share these by a keyed hash, so that no number of them takes more memory.
    paces: Mutex<Vec<Pace>>,
    hasher: RandomState,
    started: Instant,
}

impl Gate {
    pub(in crate::ops) fn new(bound: SocketAddr, secret: Option<Secret>, is_join_open: bool) -> Self {
        Self {
            is_on_loopback: is_loopback(bound.ip()),
            secret,
            is_join_open,
            paces: Mutex::new((0..HTTP_RATE_BUCKETS).map(|_| Pace::default()).collect()),
            hasher: RandomState::new(),
            started: Instant::now(),
        }
    }

    pub(super) fn admit(&self, peer: IpAddr, request: &Parts) -> Result<Caller, Failure> {
        let path = request.uri.path();
        // A probe must not fail for the traffic of others behind the same proxy.
        if path != "/healthz" {
            self.check_rate(peer)?;
        }
        check_origin(request)?;
        let is_local = self.is_on_loopback && !is_forwarded(request);
        let is_open = is_local || (self.is_join_open && path == "/v1/join");
        match (&self.secret, bearer(request)) {
            (Some(secret), Some(offered)) if secret.is(offered) => return Ok(Caller::Trusted),
            _ if is_local && !names_loopback(request) => {
                let message = "the Host header names another machine; use localhost or 127.0.0.1";
                return Err(Failure::new(StatusCode::FORBIDDEN, "wrong_host", message));
            }
            _ if path == "/healthz" || is_for_the_login_page(request) => {}
            (Some(_), Some(_)) => return Err(unauthorized("the secret is wrong")),
            _ if is_open => {}
            _ => return Err(unauthorized("this route needs the secret")),
        }
        Ok(Caller::Anonymous)
    }

    fn check_rate(&self, peer: IpAddr) -> Result<(), Failure> {
        let mut paces = lock(&self.paces);
        let pace = &mut paces[self.hasher.hash_one(host(peer)) as usize % HTTP_RATE_BUCKETS];
        pace.allows(self.started.elapsed(), HTTP_REQUEST_RATE, 1).then_some(()).ok_or_else(|| {
            let message = "this address sends too many requests; slow down";
            Failure::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", message)
        })
    }
}

pub(crate) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// A browser cannot send the secret until the map's page has asked for it. The page's files are the same on every
/// server, and all that they show comes from routes that need the secret.
fn is_for_the_login_page(request: &Parts) -> bool {
    let (path, accept) = (request.uri.path(), text(request, header::ACCEPT).unwrap_or_default());
    crate::ops::map::is_file(path) && (path != "/" || accept.contains("text/html"))
}

/// What a proxy on this machine passes on has come from elsewhere.
fn is_forwarded(request: &Parts) -> bool {
    ["forwarded", "x-forwarded-for", "x-real-ip"].into_iter().any(|name| request.headers.contains_key(name))
}

fn unauthorized(cause: &str) -> Failure {
    let message = format!("{cause}; send the server's --secret-file as `Authorization: Bearer <secret>`");
    Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

/// A header that is not ASCII reads as empty, and so matches nothing.
fn text(request: &Parts, name: impl header::AsHeaderName) -> Option<&str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, secret) = text(request, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// A page can have its own name resolve to 127.0.0.1, and then only `Host` gives it away. No browser leaves
/// that header out.
fn names_loopback(request: &Parts) -> bool {
    let Some(host) = text(request, header::HOST) else { return true };
    host.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback)
    })
}

/// Browsers say where a request comes from. Another site may link to the front page, and do nothing else.
fn check_origin(request: &Parts) -> Result<(), Failure> {
    let is_link = request.method == Method::GET
        && request.uri.path() == "/"
        && text(request, "sec-fetch-dest") == Some("document");
    let is_own_site = matches!(text(request, "sec-fetch-site"), None | Some("same-origin" | "none"));
    let is_own_origin = text(request, header::ORIGIN).is_none_or(|origin| {
        let hosts = origin.split_once("://").zip(text(request, header::HOST));
        hosts.is_some_and(|((_, theirs), ours)| theirs.eq_ignore_ascii_case(ours))
    });
    if is_own_origin && (is_own_site || is_link) {
        return Ok(());
    }
    let message = "a web page from another origin cannot use this server; call it from a backend";
    Err(Failure::new(StatusCode::FORBIDDEN, "wrong_origin", message))
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    #[test]
    fn an_address_gets_its_burst_and_is_then_refused_all_but_health() {
        let gate = Gate::new(([127, 0, 0, 1], 7780).into(), None, false);
        let [rooms, health] =
            ["/v1/rooms", "/healthz"].map(|path| Request::get(path).body(()).unwrap().into_parts().0);
        // Every request comes from another address of one /64.
        let peer = |n: usize| IpAddr::from(((0x2001_0db8 << 96) + n as u128).to_be_bytes());
        let first_refused = (0..1_000_000).position(|n| gate.admit(peer(n), &rooms).is_err());
        assert!(first_refused.is_some_and(|n| n >= HTTP_REQUEST_RATE.burst as usize), "{first_refused:?}");
        assert!((0..20_000).all(|n| gate.admit(peer(n), &health).is_ok()));
    }
}
