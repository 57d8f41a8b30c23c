//! The questions that a loop in a cluster asks its host before a client enters a room, and the host's answers.

use super::destination::{Access, CallerAddress, Destination};
use crate::netcode::{ClientId, ConnectToken};
use crate::protocol::{Reason, SchemaId};
use crate::room::RoomOptions;

/// The id of one [`EntryRequest`]. It stays unique when a session slot passes from a client's old connection to its
/// new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EntryRequestId {
    pub(super) session: usize,
    pub(super) number: u64,
}

/// A question that the host must answer with [`ServerCore::answer_entry`](super::ServerCore::answer_entry) before a
/// client can enter a room. A session has at most one request at a time.
#[derive(Debug, Clone)]
pub struct EntryRequest {
    /// The id to pass with the answer.
    pub id: EntryRequestId,
    /// The client that is waiting.
    pub client_id: ClientId,
    /// The client's schema. Send the client only to a server that [fits](SchemaId::fit) it.
    pub schema: SchemaId,
    /// What the host must decide.
    pub question: EntryQuestion,
}

/// What an [`EntryRequest`] asks the host.
#[derive(Debug, Clone)]
pub enum EntryQuestion {
    /// Asks which loop or server runs the destination room. Answer with `RoomIsHere`, `Redirect` or `Refused`.
    Locate(Destination),
    /// Asks for another server for a client whose schema does not work with this server's. Answer with `Redirect` or
    /// `Refused`.
    Relocate(Destination, SchemaMismatch),
    /// Asks whether this loop may hold the client's login. Answer with `LoginGranted` or `Refused`.
    Login,
}

/// Describes a client whose schema does not work with the server's, such as an old client during a rolling deployment.
#[derive(Debug, Clone)]
pub struct SchemaMismatch {
    /// The text to send to the client if no server can take it.
    pub detail: String,
    /// How the client chose its room when it asked for its token.
    pub access: Access,
    /// The address from which it asked for its token, or `None` if the caller was trusted.
    pub address: Option<CallerAddress>,
    /// The options of the room that the token is for.
    pub options: Option<RoomOptions>,
}

/// The host's answer to an [`EntryRequest`].
#[derive(Debug)]
pub enum EntryAnswer {
    /// This loop runs the room, or must open it.
    RoomIsHere,
    /// The client must connect to another loop or server with this token.
    Redirect(Box<ConnectToken>),
    /// No other loop or server holds the client's login, and none will take it without first
    /// [evicting](super::ServerCore::evict) the client here.
    LoginGranted,
    /// The client is disconnected with this reason and this text.
    Refused(Reason, String),
}
