//! A player who has signed in: its client id, its session, and the way to get a new session.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::http::{HttpApi, Request, parse};
use crate::ClientId;
use crate::cli::FetchError;

pub(super) enum Credential {
    DeviceSecret(String),
    Jwt(Box<dyn Fn() -> Result<String, String> + Send + Sync>),
}

#[derive(Deserialize)]
struct SignedIn {
    session: String,
    client_id: String,
}

impl Credential {
    fn sign_in(&self, api: &HttpApi) -> Result<(ClientId, String), FetchError> {
        let (path, body) = match self {
            Self::DeviceSecret(secret) => ("/v1/auth/guest", json!({ "device_secret": secret })),
            Self::Jwt(get) => ("/v1/auth/jwt", json!({ "token": get().map_err(FetchError::NoJwt)? })),
        };
        let SignedIn { session, client_id } =
            parse(&api.send(&Request::new(Method::POST, path).body(body), None)?)?;
        Ok((parse_id(&client_id)?, session))
    }
}

pub(super) fn parse_id(digits: &str) -> Result<ClientId, FetchError> {
    digits.parse().map(ClientId).or(Err(FetchError::BadAnswer { status: 200 }))
}

pub(super) struct Account {
    pub(super) client_id: ClientId,
    api: HttpApi,
    credential: Credential,
    session: Mutex<String>,
}

impl Account {
    pub(super) fn sign_in(api: HttpApi, credential: Credential) -> Result<Self, FetchError> {
        let (client_id, session) = credential.sign_in(&api)?;
        Ok(Self { client_id, api, credential, session: Mutex::new(session) })
    }

    pub(super) fn link(&self, jwt: &str) -> Result<(), FetchError> {
        let answer = self.send(&Request::new(Method::POST, "/v1/auth/link").body(json!({ "token": jwt })))?;
        *self.session() = parse::<SignedIn>(&answer)?.session;
        Ok(())
    }

    /// Sends a request with the session. If that has expired, it signs in again and repeats the request once.
    pub(super) fn send(&self, request: &Request) -> Result<Value, FetchError> {
        let session = self.session().clone();
        match self.api.send(request, Some(&session)) {
            Err(error) if error.code() == Some("session_expired") => {
                let (client_id, session) = self.credential.sign_in(&self.api)?;
                if client_id != self.client_id {
                    return Err(FetchError::AccountChanged);
                }
                self.session().clone_from(&session);
                self.api.send(request, Some(&session))
            }
            result => result,
        }
    }

    fn session(&self) -> MutexGuard<'_, String> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
