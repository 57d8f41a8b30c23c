//! The client in a join request.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::host::{CallerAddress, SchemaId};

/// The client that asks to join a room. Servers also send this to each other, as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct JoiningClient {
    pub(super) client_id: u64,
    pub(super) user_data: Vec<u8>,
    /// For a transferred client, the hash of the user data that it logged in with.
    pub(super) login_hash: Option<NonZeroU64>,
    pub(super) schema: SchemaId,
    /// Whether the caller or the client has named `schema`. Otherwise the server that was asked has assumed its own.
    pub(super) is_schema_known: bool,
    /// The address for per-address limits, or `None` for a trusted caller.
    pub(super) address: Option<CallerAddress>,
}
