//! Sends JSON to a server's HTTP routes, and turns every failure into a [`FetchError`].

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast_wire::limits::{HTTP_READ_TIMEOUT, LOOP_ANSWER_TIMEOUT, MAX_FETCHED_BYTES};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Method;
use ureq::tls::TlsConfig;

use crate::ConnectToken;
use crate::cli::FetchError;
use crate::ops::client_tls;

pub(crate) struct Request {
    method: Method,
    path: String,
    body: String,
    timeout: Duration,
}

impl Request {
    pub(crate) fn new(method: Method, path: &str) -> Self {
        Self {
            method,
            path: path.into(),
            body: String::new(),
            timeout: HTTP_READ_TIMEOUT + LOOP_ANSWER_TIMEOUT,
        }
    }

    pub(crate) fn body(self, body: Value) -> Self {
        Self { body: body.to_string(), ..self }
    }

    pub(super) fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

pub(crate) struct HttpApi {
    url: String,
    agent: Agent,
}

impl HttpApi {
    /// It follows no redirect, which would take the secrets in a request to another host. Requests are rare, so it keeps no
    /// idle connection that could go stale.
    pub(crate) fn new(url: &str) -> Self {
        Self::with_idle_connections(url, 0)
    }

    /// Like [`new`](Self::new), for a caller that makes many requests, and retries them if a connection has gone stale.
    pub(crate) fn with_idle_connections(url: &str, count: usize) -> Self {
        let is_https = url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
        let tls = if is_https { client_tls() } else { TlsConfig::default() };
        let config = Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let agent = config
            .max_idle_connections(count)
            .max_idle_connections_per_host(count)
            .tls_config(tls)
            .build()
            .new_agent();
        Self { url: url.trim_end_matches('/').into(), agent }
    }

    /// Returns the answer's JSON, which is null if the answer has none.
    pub(crate) fn send(&self, request: &Request, bearer: Option<&str>) -> Result<Value, FetchError> {
        let (status, body) =
            self.exchange(request, bearer).map_err(|error| FetchError::Unreachable(error.to_string()))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (status, answer["error"].as_str(), answer["message"].as_str()) {
            (200..300, ..) => Ok(answer),
            (_, Some(code), Some(message)) => {
                Err(FetchError::Refused { status, code: code.into(), message: message.into() })
            }
            _ => Err(FetchError::BadAnswer { status }),
        }
    }

    fn exchange(&self, request: &Request, bearer: Option<&str>) -> Result<(u16, Vec<u8>), ureq::Error> {
        let mut head = ureq::http::Request::builder()
            .method(&request.method)
            .uri(format!("{}{}", self.url, request.path))
            .header("content-type", "application/json");
        if let Some(bearer) = bearer {
            head = head.header("authorization", format!("Bearer {bearer}"));
        }
        let configured = self.agent.configure_request(head.body(request.body.as_str())?);
        let mut response = self.agent.run(configured.timeout_global(Some(request.timeout)).build())?;
        let body = response.body_mut().with_config().limit(MAX_FETCHED_BYTES as u64).read_to_vec()?;
        Ok((response.status().as_u16(), body))
    }
}

pub(super) fn parse<T: DeserializeOwned>(answer: &Value) -> Result<T, FetchError> {
    T::deserialize(answer).or(Err(FetchError::BadAnswer { status: 200 }))
}

pub(crate) fn read_token(answer: &Value) -> Result<ConnectToken, FetchError> {
    let bytes = answer["token"].as_str().and_then(|token| BASE64_STANDARD.decode(token).ok());
    bytes.and_then(|bytes| ConnectToken::from_bytes(&bytes).ok()).ok_or(FetchError::NoToken)
}
