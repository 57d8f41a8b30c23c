//! The routes under `/v1/auth` and `/v1/bans`.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{post, put};
use axum::{Extension, Json, Router};
use roomcast_store::Ban;
use roomcast_wire::limits::{MAX_BAN_REASON_BYTES, MIN_GUEST_SECRET_BYTES, SESSION_LIFETIME};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::bans::Entry;
use super::service::{Auth, Credential};
use super::unix_now;
use crate::ClientId;
use crate::ops::failure::Failure;
use crate::ops::http::{Caller, Source, parse_body};

type Answer = Result<Json<Value>, Failure>;
type IdInPath = Result<Path<u64>, PathRejection>;

impl Auth {
    pub(in crate::ops) fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/v1/auth/guest", post(guest))
            .route("/v1/auth/jwt", post(jwt))
            .route("/v1/auth/link", post(link))
            .route("/v1/bans/{client_id}", put(put_ban).get(get_ban).delete(delete_ban))
            .with_state(self)
    }
}

async fn guest(State(auth): State<Arc<Auth>>, Extension(source): Extension<Source>, body: Bytes) -> Answer {
    if !auth.allows_guests {
        let message = "this server has no guests; sign in with /v1/auth/jwt, or start it with --auth guest";
        return Err(Failure::new(StatusCode::NOT_FOUND, "not_found", message));
    }
    auth.count_attempt(source)?;
    let secret = secret_field(&body, "device_secret")?;
    if secret.chars().count() < MIN_GUEST_SECRET_BYTES {
        return Err(Failure::bad_request(format!(
            "device_secret is too short; send {MIN_GUEST_SECRET_BYTES} or more random characters"
        )));
    }
    signed_in(&auth, auth.owner(Credential::of_guest(&secret), None, source).await?)
}

async fn jwt(State(auth): State<Arc<Auth>>, Extension(source): Extension<Source>, body: Bytes) -> Answer {
    auth.count_attempt(source)?;
    let credential = auth.check_token(&secret_field(&body, "token")?).await?;
    signed_in(&auth, auth.owner(credential, None, source).await?)
}

async fn link(
    State(auth): State<Arc<Auth>>,
    Extension(caller): Extension<Caller>,
    Extension(source): Extension<Source>,
    body: Bytes,
) -> Answer {
    let client_id = caller.session()?;
    auth.count_attempt(source)?;
    let credential = auth.check_token(&secret_field(&body, "token")?).await?;
    if auth.owner(credential, Some(client_id), source).await? != client_id {
        let message = "that account belongs to another player; sign in with /v1/auth/jwt to play as that one";
        return Err(Failure::new(StatusCode::CONFLICT, "already_linked", message));
    }
    signed_in(&auth, client_id)
}

fn signed_in(auth: &Auth, client_id: ClientId) -> Answer {
    let session = auth.issue_session(client_id)?;
    tracing::debug!(client_id = client_id.0, "a player signed in");
    let expires_in = SESSION_LIFETIME.as_secs();
    Ok(Json(json!({ "session": session, "client_id": client_id.0.to_string(), "expires_in": expires_in })))
}

/// Reads a body that has one text field. The parser's own message is not used, because it could quote the secret.
fn secret_field(body: &[u8], name: &str) -> Result<String, Failure> {
    let fields = parse_body::<Map<String, Value>>(body, "").unwrap_or_default();
    fields.get(name).and_then(Value::as_str).filter(|_| fields.len() == 1).map(String::from).ok_or_else(
        || {
            Failure::bad_request(format!(
                r#"cannot read the body; send JSON like {{"{name}": "…"}}, with no other field"#
            ))
        },
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BanRequest {
    why: Option<String>,
    seconds: Option<std::num::NonZeroU32>,
}

async fn put_ban(State(auth): State<Arc<Auth>>, id: IdInPath, body: Bytes) -> Answer {
    let client_id = client_id(id)?;
    let BanRequest { why, seconds } = parse_body(&body, r#"{"why": "cheating", "seconds": 86400}"#)?;
    let why = why.unwrap_or_default();
    // PostgreSQL cannot store NUL.
    if why.len() > MAX_BAN_REASON_BYTES || why.contains('\0') {
        return Err(Failure::bad_request(format!(
            "why is too long or contains NUL; send up to {MAX_BAN_REASON_BYTES} bytes of text"
        )));
    }
    let expires_at = seconds.map_or(Entry::FOREVER, |seconds| unix_now() + i64::from(seconds.get()));
    let answer = describe(client_id, &why, seconds.map(|seconds| seconds.get().into()));
    auth.put_ban(client_id, Ban { why, expires_at, is_deletion: false }).await?;
    tracing::info!(client_id = client_id.0, seconds, "banned a client id");
    Ok(answer)
}

async fn get_ban(State(auth): State<Arc<Auth>>, id: IdInPath) -> Answer {
    let client_id = client_id(id)?;
    let ban = auth.replica.bans.get(client_id).filter(|ban| !ban.is_deletion).ok_or_else(|| {
        Failure::new(StatusCode::NOT_FOUND, "not_banned", "this client id is not banned; ban it with PUT")
    })?;
    Ok(describe(client_id, &ban.why, ban.seconds_left()))
}

async fn delete_ban(State(auth): State<Arc<Auth>>, id: IdInPath) -> Result<StatusCode, Failure> {
    let client_id = client_id(id)?;
    auth.put_ban(client_id, Ban { why: String::new(), expires_at: unix_now(), is_deletion: false }).await?;
    tracing::info!(client_id = client_id.0, "lifted a ban");
    Ok(StatusCode::NO_CONTENT)
}

fn describe(client_id: ClientId, why: &str, seconds: Option<i64>) -> Json<Value> {
    Json(json!({ "client_id": client_id.0.to_string(), "why": why, "seconds": seconds }))
}

fn client_id(id: IdInPath) -> Result<ClientId, Failure> {
    id.map(|Path(id)| ClientId(id))
        .map_err(|_| Failure::bad_request("the client id is not a 64-bit number; write it in decimal"))
}
