//! Gives the directory access to this server's rooms and logins.

use std::sync::atomic::Ordering;

use roomcast_json::Records;
use serde_json::{Value, json};

use super::{Lobby, RoomLocation};
use crate::host::Access;
use crate::ops::directory::{LocalServer, LoginTimestamp};
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::loops::Loops;
use crate::ops::room_options::JsonOptions;
use crate::ops::room_request::RoomRequest;
use crate::{ClientId, ConnectToken, RoomName};

impl LocalServer for Lobby {
    fn loops(&self) -> &Loops {
        &self.loops
    }

    fn records(&self) -> &Records {
        &self.records
    }

    fn is_open(&self) -> bool {
        self.check_open().is_ok()
    }

    fn is_surplus(&self) -> bool {
        self.is_surplus.load(Ordering::Relaxed)
    }

    fn rooms_being_joined(&self) -> Vec<RoomName> {
        self.placements.assigned()
    }

    fn granted_logins(&self) -> Vec<(ClientId, LoginTimestamp)> {
        self.logins.granted()
    }

    async fn end_lost_logins(&self, lost: Vec<(ClientId, LoginTimestamp)>) -> Result<(), Failure> {
        self.logins.end_lost(lost).await
    }

    async fn evict(&self, client_id: ClientId, stamp: LoginTimestamp) {
        self.logins.evict(client_id, stamp).await;
    }

    async fn handle_forwarded(&self, room: RoomName, request: RoomRequest) -> Result<Value, Failure> {
        match request {
            RoomRequest::ReserveGroup(group) => {
                let RoomLocation::Loop(index, _placement) = self.locate_for_group(room, &group).await? else {
                    return Err(moved());
                };
                Ok(json!(self.reserve_group(index, room, &group).await?))
            }
            RoomRequest::ReleaseGroup(clients) => {
                self.release_group(room, &clients);
                Ok(Value::Null)
            }
            RoomRequest::Call(call) => self.answer_forwarded_call(room, &call).await,
        }
    }

    async fn admit_forwarded(
        &self,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<ConnectToken, Failure> {
        // The request may have been delayed, so the room's lease is checked again.
        let location @ RoomLocation::Loop(..) = self.locate(room, client).await? else {
            return Err(moved());
        };
        self.admit(&location, room, access, options, client).await
    }
}

fn moved() -> Failure {
    Failure::unavailable(Failure::OWNER_UNREACHABLE, "the room has just moved; try again")
}
