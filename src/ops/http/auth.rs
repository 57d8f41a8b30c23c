//! Authentication, rate limiting and CSRF protection. They use only a request's head, and run before its body is
//! read.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use roomcast_wire::limits::HTTP_REQUEST_RATE;

use super::callers::{Peer, Source};
use super::headers::{self, text};
use super::is_loopback;
use super::keyed_limiter::KeyedLimiter;
use super::secret::Secret;
use crate::ClientId;
use crate::ops::auth::{Auth, SESSION_PREFIX};
use crate::ops::failure::Failure;

/// The only routes that a session opens.
const SESSION_ROUTES: [&str; 6] =
    ["/v1/auth/link", "/v1/join", "/v1/listings", "/v1/party", "/v1/party/join", "/v1/queue"];

/// The routes that give a session to anyone.
const SIGN_IN_ROUTES: [&str; 2] = ["/v1/auth/guest", "/v1/auth/jwt"];

/// How a caller was authenticated. Every accepted request carries this as an extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum Caller {
    /// The caller sent the secret.
    Trusted,
    /// The server has no secret, and the caller connected directly to a loopback port.
    Local,
    /// The caller was allowed by `--open`, or requested a public path.
    Anonymous,
    /// The caller sent a session of this client id, which is not banned.
    Session(ClientId),
}

impl Caller {
    /// Returns the client id, for a route that only a signed-in player can use.
    pub(in crate::ops) fn session(self) -> Result<ClientId, Failure> {
        match self {
            Self::Session(client_id) => Ok(client_id),
            _ => Err(needs_session()),
        }
    }
}

pub(in crate::ops) struct AccessControl {
    pub(super) is_on_loopback: bool,
    secret: Option<Secret>,
    is_join_open: bool,
    /// Returns whether a path is one of the static files of the map's page.
    is_page_file: fn(&str) -> bool,
    auth: Option<Arc<Auth>>,
    requests: KeyedLimiter,
}

impl AccessControl {
    pub(in crate::ops) fn new(
        bound: SocketAddr,
        secret: Option<Secret>,
        is_join_open: bool,
        is_page_file: fn(&str) -> bool,
    ) -> Self {
        Self {
            is_on_loopback: is_loopback(bound.ip()),
            secret,
            is_join_open,
            is_page_file,
            auth: None,
            requests: KeyedLimiter::new(HTTP_REQUEST_RATE),
        }
    }

    pub(super) fn has_sessions(&self) -> bool {
        self.auth.is_some()
    }

    pub(in crate::ops) fn with_sessions(self, auth: Option<Arc<Auth>>) -> Self {
        Self { auth, ..self }
    }

    pub(super) async fn authenticate(&self, source: Source, request: &Parts) -> Result<Caller, Failure> {
        let peer = source.peer;
        let is_secret = |offered| self.secret.as_ref().is_some_and(|secret| secret.matches(offered));
        let Some(auth) = self.auth.as_ref().filter(|_| SESSION_ROUTES.contains(&request.uri.path())) else {
            return self.check(peer, request);
        };
        match headers::bearer(request) {
            // A browser does not add a session by itself, so a request that has one is not forged.
            Some(session) if !is_secret(session) => {
                self.check_rate(peer)?;
                auth.check_session(session, source).await.map(Caller::Session)
            }
            _ => self
                .check(peer, request)
                .map_err(|failure| if failure.code == "unauthorized" { needs_session() } else { failure }),
        }
    }

    /// Checks a request that is not authenticated by a session.
    fn check(&self, peer: Peer, request: &Parts) -> Result<Caller, Failure> {
        // A health check must not fail because of other traffic through the same proxy.
        if request.uri.path() != "/healthz" {
            self.check_rate(peer)?;
        }
        let caller = self.identify(request)?;
        // The map's files are the same on every server, so any site may link to them.
        if !(self.is_page_file)(request.uri.path()) && is_cross_origin(request, caller) {
            let message = "a web page from another origin cannot use this server; call it from a backend";
            return Err(Failure::new(StatusCode::FORBIDDEN, "wrong_origin", message));
        }
        Ok(caller)
    }

    fn identify(&self, request: &Parts) -> Result<Caller, Failure> {
        let path = request.uri.path();
        let is_sign_in = SIGN_IN_ROUTES.contains(&path);
        if is_sign_in && self.auth.is_none() {
            let message = "players cannot sign in to this server; start it with --auth guest";
            return Err(Failure::new(StatusCode::NOT_FOUND, "not_found", message));
        }
        let is_public = path == "/healthz" || is_sign_in || self.is_for_the_login_page(request);
        let is_open = self.is_join_open && path == "/v1/join";
        if let Some(secret) = &self.secret {
            return match headers::bearer(request) {
                Some(offered) if secret.matches(offered) => Ok(Caller::Trusted),
                _ if is_public => Ok(Caller::Anonymous),
                Some(offered) if offered.starts_with(SESSION_PREFIX) => {
                    Err(unauthorized("a session does not open this route"))
                }
                Some(_) => Err(unauthorized("the secret is wrong")),
                None if is_open => Ok(Caller::Anonymous),
                None => Err(unauthorized("this route needs the secret")),
            };
        }
        // A route that works for a player during development would stop working in production.
        if !is_public && headers::bearer(request).is_some_and(|offered| offered.starts_with(SESSION_PREFIX)) {
            return Err(unauthorized("a session does not open this route"));
        }
        // With DNS rebinding, a web page makes its own name resolve to 127.0.0.1. Only `Host` reveals that.
        let is_direct = self.is_on_loopback && !headers::is_proxied(request);
        if is_direct && headers::names_loopback(request) {
            Ok(Caller::Local)
        } else if is_public || is_open {
            Ok(Caller::Anonymous)
        } else if is_direct {
            let message = "the Host header names another machine; use localhost or 127.0.0.1";
            Err(Failure::new(StatusCode::FORBIDDEN, "wrong_host", message))
        } else {
            let message = "a server without a secret serves this route only on loopback, over HTTP/1.1 and \
                           through no proxy; start it with --secret-file";
            Err(Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", message))
        }
    }

    /// Returns whether a browser is loading the map's page. It cannot send the secret until that page has asked the user
    /// for it. The page's files are the same on every server, and all the data that they show comes from routes that need
    /// the secret.
    fn is_for_the_login_page(&self, request: &Parts) -> bool {
        let path = request.uri.path();
        let accept = text(request, header::ACCEPT).unwrap_or_default();
        (self.is_page_file)(path) && (path != "/" || accept.contains("text/html"))
    }

    fn check_rate(&self, peer: Peer) -> Result<(), Failure> {
        if self.requests.allows(peer.0) {
            return Ok(());
        }
        let message = "this address sends too many requests; slow down";
        Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", message))
    }
}

fn needs_session() -> Failure {
    let message = "this route needs a session; sign in at /v1/auth/guest or /v1/auth/jwt, and send the session as \
                   `Authorization: Bearer <session>`";
    Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

fn unauthorized(cause: &str) -> Failure {
    let message = format!("{cause}; send the server's --secret-file as `Authorization: Bearer <secret>`");
    Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

/// Detects cross-site request forgery (CSRF). The secret does not prevent CSRF, because a proxy may add it.
fn is_cross_origin(request: &Parts, caller: Caller) -> bool {
    let fetch_site = text(request, "sec-fetch-site");
    if !matches!(fetch_site, None | Some("same-origin" | "none")) {
        return true;
    }
    let Some(origin) = text(request, header::ORIGIN) else { return false };
    let Some((_, origin)) = origin.split_once("://") else { return true };
    let host = text(request, header::HOST).unwrap_or_default();
    let is_same_host = origin.eq_ignore_ascii_case(host);
    // nginx's `$host` drops the port, after which a page on port 80 matches a server on any other.
    let has_port = host.parse::<Authority>().is_ok_and(|host| host.port().is_some());
    if is_same_host && (has_port || !headers::is_proxied(request)) {
        return false;
    }
    // From here on, either the page is foreign or a proxy may have changed `Host`.
    if caller == Caller::Local {
        return true;
    }
    // Over plain HTTP a browser sends no `Sec-Fetch-Site`. But it sends JSON to another origin only after a
    // CORS preflight, which this server never grants.
    let is_preflighted = headers::is_json(request) && (is_same_host || caller == Caller::Trusted);
    fetch_site != Some("same-origin") && !is_preflighted
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    #[test]
    fn an_address_gets_its_burst_and_is_then_refused_all_but_health() {
        let access_control = AccessControl::new(([127, 0, 0, 1], 7780).into(), None, false, |_| false);
        let [rooms, health] =
            ["/v1/rooms", "/healthz"].map(|path| Request::get(path).body(()).unwrap().into_parts().0);
        // Every request comes from another address of one /64.
        let peer = |n: usize| Peer::of(((0x2001_0db8 << 96) + n as u128).to_be_bytes().into(), &rooms);
        let first_refused = (0..1_000_000).position(|n| access_control.check(peer(n), &rooms).is_err());
        assert!(first_refused.is_some_and(|n| n >= HTTP_REQUEST_RATE.burst as usize), "{first_refused:?}");
        assert!((0..20_000).all(|n| access_control.check(peer(n), &health).is_ok()));
    }

    #[test]
    fn only_a_direct_caller_of_a_server_without_a_secret_is_local() {
        const SECRET: &str = "correct-horse-battery";
        let caller = |secret: Option<&str>, name: &str, value: &str| {
            let access_control = AccessControl::new(
                ([127, 0, 0, 1], 7780).into(),
                secret.map(|text| text.parse().unwrap()),
                true,
                |_| false,
            );
            let request = Request::post("/v1/join").header(name, value).body(()).unwrap().into_parts().0;
            access_control.check(Peer(1), &request).unwrap()
        };
        assert_eq!(caller(None, "host", "localhost"), Caller::Local);
        assert_eq!(caller(None, "host", "game.example"), Caller::Anonymous);
        assert_eq!(caller(None, "x-forwarded-for", "192.0.2.9"), Caller::Anonymous);
        assert_eq!(caller(Some(SECRET), "host", "localhost"), Caller::Anonymous);
        assert_eq!(caller(Some(SECRET), "authorization", &format!("Bearer {SECRET}")), Caller::Trusted);
    }
}
