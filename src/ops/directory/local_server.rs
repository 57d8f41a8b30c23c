//! What the directory needs from the server that it runs in.

use roomcast_json::Records;
use serde_json::Value;

use super::LoginTimestamp;
use crate::host::Access;
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::loops::Loops;
use crate::ops::room_options::JsonOptions;
use crate::ops::room_request::RoomRequest;
use crate::{ClientId, ConnectToken, RoomName};

/// The server whose leases the directory renews, and to which it passes the requests of other servers.
pub(in crate::ops) trait LocalServer: Send + Sync + 'static {
    fn loops(&self) -> &Loops;

    fn records(&self) -> &Records;

    /// Returns `false` once the server is draining or stopping.
    fn is_open(&self) -> bool;

    /// Returns whether the Agones fleet is waiting for this server to empty.
    fn is_surplus(&self) -> bool;

    /// Returns the rooms that joins in progress have assigned to a loop of this server.
    fn rooms_being_joined(&self) -> Vec<RoomName>;

    /// Returns the logins that the directory has granted to this server.
    fn granted_logins(&self) -> Vec<(ClientId, LoginTimestamp)>;

    /// Ends logins that other servers have taken over. It fails if an event loop does not answer.
    fn end_lost_logins(
        &self,
        lost: Vec<(ClientId, LoginTimestamp)>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Ends the login that was granted at `stamp`, because another server has requested it.
    fn evict(&self, client_id: ClientId, stamp: LoginTimestamp) -> impl Future<Output = ()> + Send;

    /// Handles another server's request for a room that this server owns.
    fn handle_forwarded(
        &self,
        room: RoomName,
        request: RoomRequest,
    ) -> impl Future<Output = Result<Value, Failure>> + Send;

    /// Handles a join that another server has forwarded.
    fn admit_forwarded(
        &self,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> impl Future<Output = Result<ConnectToken, Failure>> + Send;
}
