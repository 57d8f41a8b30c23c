//! Requests the bots' connect tokens from a server's `/v1/join` route, with retries.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast_core::entropy::os_seed;
use roomcast_swarm::{CONNECTIONS, TokenSource, printable};
use serde_json::{Value, json};
use ureq::http::{Method, Uri};

use crate::ConnectToken;
use crate::cli::FetchError;
use crate::lobby_client::http::{HttpApi, Request, read_token};
use crate::ops::lock;

/// The number of attempts to make one request. A server may close a keep-alive connection at any time, or answer with
/// status 429.
const TRIES: u32 = 4;
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// How long the bots retry while the server is overloaded, counted from the first of the consecutive "overloaded"
/// answers.
const OVERLOAD_TIMEOUT: Duration = Duration::from_secs(20);
const OVERLOAD_RETRY_DELAY: Duration = Duration::from_millis(250);

/// A server's HTTP routes, and the way in which the bots authenticate to them.
pub(in crate::cli) struct JoinEndpoint {
    url: String,
    api: HttpApi,
    secret: Option<String>,
    /// Whether the server has refused a bot without a session.
    needs_session: AtomicBool,
    /// All the requests share this, so that they do not each wait for the full [`OVERLOAD_TIMEOUT`].
    overloaded_since: Mutex<Option<Instant>>,
}

impl JoinEndpoint {
    /// Creates the endpoint. `server` is a URL, or `host:port` for plain HTTP. An error is a sentence that says that
    /// `server` is not such an address.
    pub(in crate::cli) fn new(server: &str, secret: Option<String>) -> Result<Self, String> {
        let (scheme, rest) = server.trim().split_once("://").unwrap_or(("http", server.trim()));
        let scheme = scheme.to_ascii_lowercase();
        let url = format!("{scheme}://{}", rest.trim_end_matches('/'));
        let has_host = url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        if !(has_host && ["http", "https"].contains(&&*scheme)) {
            return Err(format!(
                "{server:?} is not an HTTP address; give --server one like http://127.0.0.1:7780"
            ));
        }
        let api = HttpApi::with_idle_connections(&url, CONNECTIONS);
        Ok(Self { url, api, secret, needs_session: false.into(), overloaded_since: None.into() })
    }

    /// Returns a token for a new player, and the name of the game that the server runs.
    pub(super) fn join(&self, room: &str) -> Result<(ConnectToken, String), String> {
        let request = Request::new(Method::POST, "/v1/join").body(json!({ "room": room }));
        let read =
            |answer: Value| Ok((read_token(&answer)?, answer["game"].as_str().unwrap_or_default().into()));
        self.send_authenticated(&request).and_then(read).map_err(|error| printable(&self.explain(error)))
    }

    fn send_authenticated(&self, request: &Request) -> Result<Value, FetchError> {
        if !self.needs_session.load(Relaxed) {
            match self.send(request, self.secret.as_deref()) {
                Err(error) if self.secret.is_none() && error.code() == Some("unauthorized") => {
                    self.needs_session.store(true, Relaxed);
                }
                answer => return answer,
            }
        }
        let body = json!({ "device_secret": BASE64_STANDARD.encode(os_seed()) });
        let guest = self.send(&Request::new(Method::POST, "/v1/auth/guest").body(body), None)?;
        self.send(request, guest["session"].as_str())
    }

    fn send(&self, request: &Request, bearer: Option<&str>) -> Result<Value, FetchError> {
        let is_overloaded = |answer: &Result<_, FetchError>| matches!(answer, Err(error) if error.code() == Some("overloaded"));
        let mut answer = self.api.send(request, bearer);
        while is_overloaded(&answer)
            && lock(&self.overloaded_since).get_or_insert_with(Instant::now).elapsed() < OVERLOAD_TIMEOUT
        {
            std::thread::sleep(OVERLOAD_RETRY_DELAY);
            answer = self.api.send(request, bearer);
        }
        if !is_overloaded(&answer) {
            *lock(&self.overloaded_since) = None;
        }
        for tries in 1..TRIES {
            if matches!(answer, Err(FetchError::Unreachable(_) | FetchError::Refused { status: 429, .. })) {
                std::thread::sleep(RETRY_DELAY * (tries - 1));
                answer = self.api.send(request, bearer);
            }
        }
        answer
    }

    fn explain(&self, error: FetchError) -> String {
        let url = &self.url;
        match error {
            FetchError::Unreachable(cause) => {
                format!("cannot reach {url}: {cause}; start the server, or give --server its HTTP address")
            }
            FetchError::Refused { code, .. } if code == "room_full" => {
                "the room is full; spread the bots with --rooms, or lower --bots".into()
            }
            FetchError::Refused { status: 404, .. } if self.needs_session.load(Relaxed) => {
                "the server needs its secret, and admits no guests; give --secret-file the server's secret"
                    .into()
            }
            FetchError::Refused { message, .. } => format!("the server refused a bot: {message}"),
            _ => format!("{url} answered with no token; give --server a roomcast server"),
        }
    }
}

impl TokenSource for JoinEndpoint {
    fn fetch(&self, room: &str) -> Result<ConnectToken, String> {
        self.join(room).map(|(token, _)| token)
    }
}
