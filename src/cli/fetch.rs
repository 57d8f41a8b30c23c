//! Fetches a connect token for a Rust client from a server's `POST /v1/join`.

use serde_json::json;
use ureq::http::Method;

use crate::ConnectToken;
use crate::lobby_client::http::{HttpApi, Request, read_token};
use crate::ops::Secret;

/// The reason why a request to a server's HTTP routes has failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// The request was not answered.
    #[error(
        "cannot reach the server: {0}; check that it runs, and give its HTTP address as http://HOST:PORT"
    )]
    Unreachable(String),
    /// The server refused the request.
    #[error("the server answered {status}: {message}")]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The server's error code, such as `banned` or `no_such_room`.
        code: String,
        /// The server's message, which gives the cause and the remedy.
        message: String,
    },
    /// The response contains no token, so it is probably not from a roomcast server.
    #[error("the answer holds no token; check that the address is a roomcast server's")]
    NoToken,
    /// The text is not a valid secret.
    #[error("the secret cannot be used: {0}")]
    BadSecret(String),
    /// The response is not from a roomcast server. It may be the error page of a proxy.
    #[error(
        "the answer has the status {status}, and is not valid; check that the address is a roomcast server's"
    )]
    #[non_exhaustive]
    BadAnswer {
        /// The HTTP status.
        status: u16,
    },
    /// The options are from another schema, or a filter names an option that its type does not have.
    #[error("the options cannot be used: {0}")]
    BadOptions(String),
    /// The function that gets a JWT has failed.
    #[error("there is no JWT to sign in with: {0}")]
    NoJwt(String),
    /// The session has expired, and signing in again gave another client id.
    #[error("the session has expired, and the new sign-in belongs to another player")]
    AccountChanged,
}

impl FetchError {
    /// Returns the server's error code, if the server has refused the request.
    pub fn code(&self) -> Option<&str> {
        if let Self::Refused { code, .. } = self { Some(code) } else { None }
    }

    /// Returns whether the same request may succeed in a few seconds.
    pub fn is_temporary(&self) -> bool {
        match self {
            Self::Refused { status, .. } | Self::BadAnswer { status } => matches!(status, 429 | 502..=504),
            other => matches!(other, Self::Unreachable(_)),
        }
    }
}

/// Requests a connect token for `room` from the server at `url`, and blocks until the server responds.
///
/// It uses no proxy, and sends no secret. A token contains its connection's encryption keys, so use `http://` only on a
/// network that you trust. In production, sign in with a [`LobbyClient`](super::LobbyClient), or issue tokens from your own
/// backend.
///
/// ```no_run
/// let token = roomcast::cli::fetch_token("http://127.0.0.1:7780", "lobby")?;
/// # Ok::<(), roomcast::cli::FetchError>(())
/// ```
pub fn fetch_token(url: &str, room: &str) -> Result<ConnectToken, FetchError> {
    fetch(url, room, None)
}

/// Like [`fetch_token`], for a server that has a `--secret-file`. `secret` is that file's text.
///
/// The secret gives access to every route of the server. Use this in tools and bots, and never in a game that you
/// ship.
pub fn fetch_token_with_secret(url: &str, room: &str, secret: &str) -> Result<ConnectToken, FetchError> {
    fetch(url, room, Some(secret.trim_start_matches('\u{feff}').trim()))
}

fn fetch(url: &str, room: &str, secret: Option<&str>) -> Result<ConnectToken, FetchError> {
    if let Some(secret) = secret {
        secret.parse::<Secret>().map_err(FetchError::BadSecret)?;
    }
    let request = Request::new(Method::POST, "/v1/join").body(json!({ "room": room }));
    match HttpApi::new(url).send(&request, secret) {
        Err(FetchError::BadAnswer { .. }) => Err(FetchError::NoToken),
        answer => read_token(&answer?),
    }
}
