//! The route `POST /v1/join`, which issues a connect token.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast_json::Object;
use roomcast_wire::limits::{MAX_TOKEN_GAME_BYTES, MIN_GUEST_SECRET_BYTES};
use serde::Deserialize;
use serde_json::{Value, json};

use super::auth::Caller;
use super::callers::Source;
use super::guesses::Guesses;
use crate::host::{Access, SchemaId};
use crate::ops::code::Code;
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::lobby::{JoinGrant, Lobby, RoomChoice, new_name};
use crate::ops::matchmaking::Matchmaker;
use crate::ops::random_id;
use crate::ops::room_options::{JsonOptions, bad_options};
use crate::{ClientId, IssueError, RoomName};

/// The request's body. Unknown fields are refused, so that a misspelt `room` does not start a quick match.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    room: Option<String>,
    code: Option<String>,
    create: Option<Visibility>,
    /// Whether `room` must exist.
    #[serde(default)]
    existing: bool,
    #[serde(rename = "type")]
    room_type: Option<String>,
    options: Option<Object>,
    /// A number or a decimal string. The string is allowed because JavaScript's integers have only 53 bits.
    client_id: Option<Value>,
    /// Random text that a client chooses. The same text gives the same client id, so the client can resume.
    guest_secret: Option<String>,
    user_data: Option<String>,
    /// The fingerprint of the client's schema, in hexadecimal.
    schema: Option<String>,
    schema_version: Option<u32>,
    oldest_schema_version: Option<u32>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Visibility {
    Public,
    Private,
}

impl Request {
    /// A name that holds a code is as secret as the code. So a player can only join such a room, and never create it.
    fn room_choice(&self, caller: Caller) -> Result<RoomChoice, Failure> {
        let room: Option<RoomName> =
            self.room.as_deref().map(str::parse).transpose().map_err(Failure::bad_request)?;
        let is_guarded = caller != Caller::Trusted && room.and_then(Code::of_room).is_some();
        let refuse = |message| Err(Failure::bad_request(message));
        let (room, access) = match (room, &self.code, self.create) {
            (None, Some(code), None) => {
                let code = code.parse::<Code>();
                (
                    code.map_err(|error| Failure::new(StatusCode::NOT_FOUND, "no_such_room", error))?.room(),
                    Access::Existing,
                )
            }
            (_, Some(_), _) => return refuse("code already names a room; leave out room and create"),
            (None, None, _) | (_, _, Some(_)) if self.existing => {
                return refuse("existing joins a room by its name; send room, and leave out create");
            }
            (None, None, None) => return Ok(RoomChoice::QuickMatch),
            (None, None, Some(Visibility::Public)) => (new_name(), Access::CreatePublic),
            (None, None, Some(Visibility::Private)) => (Code::random().room(), Access::CreatePrivate),
            (Some(_), None, Some(Visibility::Private)) => {
                return refuse("a private room is named after its code; leave out room");
            }
            (Some(_), None, Some(Visibility::Public)) if is_guarded => {
                return refuse("names of this form belong to rooms with codes; choose another");
            }
            (Some(room), None, Some(Visibility::Public)) => (room, Access::CreatePublic),
            (Some(room), None, None) if self.existing || is_guarded => (room, Access::Existing),
            (Some(room), None, None) => (room, Access::ByName),
        };
        Ok(RoomChoice::Named(room, access))
    }

    fn options(&self, client_id: ClientId, lobby: &Lobby) -> Result<Option<JsonOptions>, Failure> {
        let Some(room_type) = &self.room_type else {
            return match self.options {
                Some(_) => Err(bad_options("options belong to a type of room; send type too")),
                None => Ok(None),
            };
        };
        let options = lobby.read_options(room_type, self.options.as_ref().unwrap_or(&Object::new()))?;
        lobby.check_options(client_id, &options).and(Ok(Some(options)))
    }

    fn joining_client(
        &self,
        caller: Caller,
        source: Source,
        lobby: &Lobby,
    ) -> Result<JoiningClient, Failure> {
        if caller != Caller::Trusted && (self.client_id.is_some() || self.user_data.is_some()) {
            let message = "only a caller with the secret may choose client_id or user_data; leave them out, \
                           or send the server's --secret-file as a bearer token";
            return Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", message));
        }
        let client_id = match (&self.client_id, &self.guest_secret) {
            (None, None) => Some(caller.session().map_or_else(|_| random_id(), |id| id.0)),
            (None, Some(_)) if caller.session().is_ok() => {
                return Err(Failure::bad_request("a session has its own client id; leave guest_secret out"));
            }
            (Some(id), None) => id.as_str().map_or(id.as_u64(), |digits| digits.parse().ok()),
            (None, Some(secret)) if secret.len() >= MIN_GUEST_SECRET_BYTES => {
                Some(lobby.loops[0].handle.issuer().guest_id(secret).0)
            }
            (_, Some(_)) => {
                return Err(Failure::bad_request(format!(
                    "guest_secret is not valid; send {MIN_GUEST_SECRET_BYTES} or more random characters, and \
                     no client_id"
                )));
            }
        };
        let client_id = client_id.ok_or_else(|| {
            Failure::bad_request("client_id is not a 64-bit number; send it as a decimal string")
        })?;
        lobby.logins.check_ban(ClientId(client_id))?;
        let user_data = BASE64_STANDARD
            .decode(self.user_data.as_deref().unwrap_or_default())
            .map_err(|_| Failure::bad_request("user_data is not base64; encode it, with padding"))?;
        if user_data.len() > MAX_TOKEN_GAME_BYTES {
            return Err(Failure::bad_request(IssueError::UserDataTooLong(user_data.len())));
        }
        let schema = client_schema(
            SchemaId::of(&lobby.schema),
            self.schema.as_deref(),
            self.schema_version,
            self.oldest_schema_version,
        )?;
        let address =
            if caller == Caller::Anonymous { Some(source.peer.0) } else { source.limited_address() };
        let is_schema_known = self.schema.is_some();
        Ok(JoiningClient { client_id, user_data, login_hash: None, schema, is_schema_known, address })
    }
}

/// Returns the client's schema. What the request leaves out is assumed to be as on this server.
pub(in crate::ops) fn client_schema(
    ours: SchemaId,
    fingerprint: Option<&str>,
    version: Option<u32>,
    oldest_version: Option<u32>,
) -> Result<SchemaId, Failure> {
    let Some(digits) = fingerprint else {
        if version.or(oldest_version).is_some() {
            return Err(Failure::bad_request("a schema's version needs its fingerprint; send schema too"));
        }
        return Ok(ours);
    };
    let fingerprint = u64::from_str_radix(digits, 16).map_err(|_| {
        Failure::bad_request("schema is not a fingerprint; send its 16 hexadecimal digits as a string")
    })?;
    Ok(SchemaId {
        fingerprint,
        version: version.unwrap_or(ours.version),
        oldest_version: oldest_version.unwrap_or(1),
        is_described: true,
    })
}

pub(super) async fn join(
    State(lobby): State<Arc<Lobby>>,
    Extension(caller): Extension<Caller>,
    Extension(source): Extension<Source>,
    Extension(matchmaker): Extension<Arc<Matchmaker>>,
    Extension(guesses): Extension<Guesses>,
    body: Bytes,
) -> Result<Json<Value>, Failure> {
    let request: Request = super::parse_body(&body, r#"{"room": "lobby"}"#)?;
    let choice = request.room_choice(caller)?;
    let client = request.joining_client(caller, source, &lobby)?;
    let options = request.options(ClientId(client.client_id), &lobby)?;
    let is_guess =
        matches!(choice, RoomChoice::Named(room, Access::Existing) if Code::of_room(room).is_some());
    let guess = is_guess.then(|| guesses.begin()).transpose()?;
    let grant = match choice {
        RoomChoice::Named(room, _) if matchmaker.guards(room, caller) => {
            matchmaker.rejoin(room, &client).await
        }
        _ => lobby.join(&choice, options.as_ref(), &client).await,
    };
    if let Some(guess) = guess
        && !grant.as_ref().is_err_and(may_reveal_a_wrong_code)
    {
        guess.succeeded();
    }
    Ok(answer(&lobby, &grant?, &client))
}

/// `no_such_room` is not the only such failure. For example, only a room that does not exist can exceed a limit on new rooms.
fn may_reveal_a_wrong_code(failure: &Failure) -> bool {
    ![Failure::ROOM_FULL, "locked", "draining", Failure::DIRECTORY_UNAVAILABLE].contains(&&*failure.code)
}

pub(in crate::ops) fn answer(lobby: &Lobby, grant: &JoinGrant, client: &JoiningClient) -> Json<Value> {
    let mut answer = json!({
        "token": BASE64_STANDARD.encode(grant.token.to_bytes()),
        "room": grant.room.as_str(),
        "client_id": client.client_id.to_string(),
        "game": lobby.schema.name(),
    });
    if let Some(code) = Code::of_room(grant.room) {
        answer["code"] = code.to_string().into();
    }
    Json(answer)
}
