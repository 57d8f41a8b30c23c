//! The routes `/v1/party` and `/v1/queue`. They need a session.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use roomcast_json::Object;
use roomcast_wire::limits::QUEUE_POLL_TIMEOUT;
use serde::Deserialize;
use serde_json::{Value, json};

use super::records::{Criteria, Party};
use super::tickets::{self, Call};
use super::{Matchmaker, Queue, parties};
use crate::ClientId;
use crate::host::{Access, SchemaId};
use crate::ops::failure::Failure;
use crate::ops::http::{Caller, Guesses, Parking, Source, join, parse_body};
use crate::ops::joining_client::JoiningClient;
use crate::ops::room_options::bad_options;

type Shared = State<Arc<Matchmaker>>;

pub(in crate::ops) fn routes(matchmaker: Arc<Matchmaker>) -> Router {
    Router::new()
        .route("/v1/party", post(create_party).get(get_party).delete(leave_party))
        .route("/v1/party/join", post(join_party))
        .route("/v1/queue", post(queue).delete(cancel))
        .with_state(matchmaker)
}

async fn create_party(
    State(it): Shared,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Value>, Failure> {
    Ok(describe(parties::create(&it.board, caller.session()?.0).await?))
}

async fn get_party(State(it): Shared, Extension(caller): Extension<Caller>) -> Result<Json<Value>, Failure> {
    let party = parties::get(&it.board, caller.session()?.0).await?;
    party.map(describe).ok_or_else(|| not_found("no_party", "the player is in no party; create or join one"))
}

async fn leave_party(State(it): Shared, Extension(caller): Extension<Caller>) -> Result<StatusCode, Failure> {
    parties::leave(&it.board, caller.session()?.0).await.and(Ok(StatusCode::NO_CONTENT))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JoinRequest {
    code: String,
}

async fn join_party(
    State(it): Shared,
    Extension(caller): Extension<Caller>,
    Extension(guesses): Extension<Guesses>,
    body: Bytes,
) -> Result<Json<Value>, Failure> {
    let client = caller.session()?.0;
    let request: JoinRequest = parse_body(&body, r#"{"code": "ABCD2345"}"#)?;
    let code = request.code.parse().map_err(|error| not_found("no_such_party", error))?;
    let guess = guesses.begin()?;
    let Some(joined) = parties::join(&it.board, client, code).await.transpose() else {
        return Err(not_found("no_such_party", "no party has that code; check it"));
    };
    guess.succeeded();
    joined.map(describe)
}

fn describe(Party { code, members }: Party) -> Json<Value> {
    let members = Vec::from_iter(members.iter().map(u64::to_string));
    Json(json!({ "code": code, "leader": members.first(), "members": members }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QueueRequest {
    queue: String,
    #[serde(default)]
    options: Object,
    schema: Option<String>,
    schema_version: Option<u32>,
    oldest_schema_version: Option<u32>,
    wait_seconds: Option<u64>,
}

impl QueueRequest {
    /// Returns how long the call may wait.
    fn poll_timeout(&self) -> Result<Duration, Failure> {
        let max = QUEUE_POLL_TIMEOUT.as_secs();
        let seconds = self.wait_seconds.unwrap_or(max);
        if !(1..=max).contains(&seconds) {
            return Err(Failure::bad_request(format!("wait_seconds is {seconds}; send 1 to {max}")));
        }
        Ok(Duration::from_secs(seconds))
    }
}

async fn queue(
    State(it): Shared,
    Extension(caller): Extension<Caller>,
    Extension(source): Extension<Source>,
    Extension(parking): Extension<Parking>,
    body: Bytes,
) -> Result<Response, Failure> {
    let client_id = caller.session()?;
    let request: QueueRequest = parse_body(&body, r#"{"queue": "duel"}"#)?;
    let poll_timeout = request.poll_timeout()?;
    let queue = it.find_queue(&request.queue)?;
    let options = it.read_options(queue, client_id, &request.options)?;
    let schema = join::client_schema(
        SchemaId::of(&it.lobby.schema),
        request.schema.as_deref(),
        request.schema_version,
        request.oldest_schema_version,
    )?;
    parking.park()?;
    let criteria = Criteria { queue: request.queue, options, schema };
    let call = Call { matchmaker: &it, queue, client: client_id.0, criteria };
    let Some(assignment) = call.wait(poll_timeout).await? else {
        return Ok((StatusCode::ACCEPTED, Json(json!({ "status": "waiting" }))).into_response());
    };
    // The player may have been banned while it waited.
    it.lobby.logins.check_ban(client_id)?;
    let client = JoiningClient {
        client_id: client_id.0,
        user_data: Vec::new(),
        login_hash: None,
        schema,
        is_schema_known: request.schema.is_some(),
        address: source.limited_address(),
    };
    let grant = it.enter(assignment, Access::ByName, &client).await?;
    Ok(join::answer(&it.lobby, &grant, &client).into_response())
}

async fn cancel(State(it): Shared, Extension(caller): Extension<Caller>) -> Result<StatusCode, Failure> {
    tickets::cancel(&it.board, caller.session()?.0).await.and(Ok(StatusCode::NO_CONTENT))
}

impl Matchmaker {
    fn find_queue(&self, name: &str) -> Result<&Queue, Failure> {
        self.queues.iter().find(|queue| queue.rules.name == name).ok_or_else(|| {
            let known = Vec::from_iter(self.queues.iter().map(|queue| queue.rules.name));
            not_found(
                "no_such_queue",
                format_args!("the schema has no <queue> named {name:?}; it has {known:?}"),
            )
        })
    }

    /// Checks a ticket's options with the schema and the game, and returns them as [`Criteria::options`].
    fn read_options(
        &self,
        queue: &Queue,
        client: ClientId,
        fields: &Object,
    ) -> Result<Option<String>, Failure> {
        let Some(room_type) = queue.rules.room_type else {
            let message = "this queue has no room-type, and so no options; leave them out";
            return if fields.is_empty() { Ok(None) } else { Err(bad_options(message)) };
        };
        let options = self.lobby.read_options(room_type, fields)?;
        self.lobby.check_options(client, &options)?;
        Ok(Some(json!(options).to_string()))
    }
}

fn not_found(code: &'static str, message: impl std::fmt::Display) -> Failure {
    Failure::new(StatusCode::NOT_FOUND, code, message)
}
