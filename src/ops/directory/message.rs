//! The messages that servers send to each other.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LoginTimestamp, ServerId};
use crate::host::Access;
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::post::Post;
use crate::ops::room_options::JsonOptions;
use crate::ops::room_request::RoomRequest;

/// A message from one server to another. It is sent as JSON, and a message that cannot be parsed is ignored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ServerMessage {
    /// Asks a room's owner to admit a client.
    Join {
        from: ServerId,
        #[serde(rename = "number")]
        request_id: u64,
        room: String,
        access: Access,
        options: Option<JsonOptions>,
        #[serde(rename = "who")]
        client: JoiningClient,
    },
    /// Asks a room's owner for anything else.
    Request { from: ServerId, request_id: u64, room: String, request: RoomRequest },
    /// Messages from the rooms of another server. A script sends this.
    Posts { from: ServerId, posts: Vec<Post> },
    /// The answer to a `Join`, with the connect token in base64, or to a `Request`.
    Answer {
        #[serde(rename = "number")]
        request_id: u64,
        #[serde(rename = "token")]
        result: Result<Value, Failure>,
    },
    /// Asks the holder of a login to end it. The script that claims a login sends this.
    Evict { client_id: u64, stamp: LoginTimestamp },
    /// Reports that another server has a later claim on a login. The script that renews logins sends this.
    LoginMoved { client_id: u64, stamp: LoginTimestamp },
}
