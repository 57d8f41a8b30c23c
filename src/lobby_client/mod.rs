//! A blocking client of the players' HTTP routes: sign-in, rooms, listings, parties and queues.

mod account;
pub(crate) mod http;
mod listings;
mod matchmaking;

use std::sync::atomic::AtomicU32;

use roomcast_json::{Object, Records};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use self::account::{Account, Credential};
use self::http::{HttpApi, Request, parse, read_token};
pub use self::listings::{RoomFilter, RoomListing, RoomPage};
pub use self::matchmaking::PartyInfo;
use crate::cli::FetchError;
use crate::{ClientId, ConnectToken, RoomOptions, Schema};

/// Takes one player from sign-in to a place in a room. Each method blocks until the server has answered, and several threads
/// can share the client. When the session expires, the client signs in again by itself.
///
/// Use an `https://` address in a released game, because the requests hold secrets. The certificate must lead to one of the
/// system's roots, or to one in the file that the variable `SSL_CERT_FILE` names.
///
/// ```no_run
/// # use roomcast_tools::games::arena::SCHEMA;
/// # let device_secret = "";
/// let lobby = roomcast::cli::LobbyClient::sign_in_as_guest("https://play.example.com", SCHEMA, device_secret)?;
/// let client = roomcast::UdpClient::connect(SCHEMA, lobby.queue("duel", None)?.token)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LobbyClient {
    account: Account,
    schema: Schema,
    records: Records,
    /// The number of calls of `cancel_queue`.
    cancellations: AtomicU32,
}

/// A place in a room. Connect soon, because the token expires.
#[derive(Debug)]
#[non_exhaustive]
pub struct JoinGrant {
    /// The connect token.
    pub token: ConnectToken,
    /// The room's name. To reconnect, pass it to [`LobbyClient::join_existing`].
    pub room: String,
    /// The join code of a private room, which the player can give to friends.
    pub code: Option<String>,
}

impl JoinGrant {
    fn read(answer: &Value) -> Result<Self, FetchError> {
        #[derive(Deserialize)]
        struct Place {
            room: String,
            code: Option<String>,
        }
        let Place { room, code } = parse(answer)?;
        Ok(Self { token: read_token(answer)?, room, code })
    }
}

impl LobbyClient {
    /// Signs in as a guest. The same device secret, of 32 or more random characters, always gives the same client id.
    pub fn sign_in_as_guest(url: &str, schema: Schema, device_secret: &str) -> Result<Self, FetchError> {
        Self::new(url, schema, Credential::DeviceSecret(device_secret.into()))
    }

    /// Signs in with a JWT from an OpenID provider. `get_jwt` is called again each time that the session has expired.
    pub fn sign_in(
        url: &str,
        schema: Schema,
        get_jwt: impl Fn() -> Result<String, String> + Send + Sync + 'static,
    ) -> Result<Self, FetchError> {
        Self::new(url, schema, Credential::Jwt(Box::new(get_jwt)))
    }

    fn new(url: &str, schema: Schema, credential: Credential) -> Result<Self, FetchError> {
        let account = Account::sign_in(HttpApi::new(url), credential)?;
        Ok(Self { account, records: Records::new(&schema), schema, cancellations: AtomicU32::new(0) })
    }

    /// Returns the player's client id.
    pub fn client_id(&self) -> ClientId {
        self.account.client_id
    }

    /// Links a provider's account to this player, so that it gives the same client id on any device.
    pub fn link(&self, jwt: &str) -> Result<(), FetchError> {
        self.account.link(jwt)
    }

    /// Gets a place in the room with this name. If the room is new, it gets these options.
    pub fn join(&self, room: &str, options: Option<&RoomOptions>) -> Result<JoinGrant, FetchError> {
        self.request_place(json!({ "room": room }), options)
    }

    /// Gets a place in a room only if it exists. Use it for a room from a listing, and to reconnect.
    pub fn join_existing(&self, room: &str) -> Result<JoinGrant, FetchError> {
        self.request_place(json!({ "room": room, "existing": true }), None)
    }

    /// Gets a place in the private room that has this join code.
    pub fn join_by_code(&self, code: &str) -> Result<JoinGrant, FetchError> {
        self.request_place(json!({ "code": code }), None)
    }

    /// Gets a place in any public room that has exactly these options. If there is none, the server opens one.
    pub fn quick_match(&self, options: Option<&RoomOptions>) -> Result<JoinGrant, FetchError> {
        self.request_place(json!({}), options)
    }

    /// Creates a room that other players can list, and gets a place in it. Without a name, the server chooses one.
    pub fn create_public_room(
        &self,
        name: Option<&str>,
        options: Option<&RoomOptions>,
    ) -> Result<JoinGrant, FetchError> {
        self.request_place(json!({ "create": "public", "room": name }), options)
    }

    /// Creates a room that friends join with the grant's [`code`](JoinGrant::code), and gets a place in it.
    pub fn create_private_room(&self, options: Option<&RoomOptions>) -> Result<JoinGrant, FetchError> {
        self.request_place(json!({ "create": "private" }), options)
    }

    fn request_place(&self, mut body: Value, options: Option<&RoomOptions>) -> Result<JoinGrant, FetchError> {
        if let Some(options) = options {
            body["type"] = options.room_type().into();
        }
        let body = self.with_schema_and_options(body, options)?;
        JoinGrant::read(&self.account.send(&Request::new(Method::POST, "/v1/join").body(body))?)
    }

    /// The schema is always sent, so that the server chooses a room that works with this version of the game.
    fn with_schema_and_options(
        &self,
        mut body: Value,
        options: Option<&RoomOptions>,
    ) -> Result<Value, FetchError> {
        body["schema"] = format!("{:016x}", self.schema.fingerprint()).into();
        body["schema_version"] = self.schema.version().into();
        body["oldest_schema_version"] = self.schema.oldest_version().into();
        if let Some(options) = options {
            body["options"] = self.options_to_json(options)?.into();
        }
        Ok(body)
    }

    fn options_to_json(&self, options: &RoomOptions) -> Result<Object, FetchError> {
        let fields = self
            .records
            .room_type(options.room_type())
            .and_then(|record| record.decode(options.bytes()).ok());
        fields
            .ok_or_else(|| FetchError::BadOptions(format!("this schema has no such {}", options.room_type())))
    }
}
