//! Sends requests to other servers, and handles their requests, through the store's publish/subscribe.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast_wire::limits::{DIRECTORY_PEER_TIMEOUT, DIRECTORY_RENEWAL};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::message::ServerMessage;
use super::store::{Store, Subscription};
use super::{Directory, LocalServer, ServerId};
use crate::host::Access;
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::room_options::JsonOptions;
use crate::ops::{lock, random_id};
use crate::{ClientId, ConnectToken, RoomName};

/// The forwarded joins that are waiting for an answer, by request id.
pub(super) type PendingJoins = Mutex<HashMap<u64, oneshot::Sender<Result<String, Failure>>>>;

impl Directory {
    /// Forwards a join to the room's owner, and returns the connect token that it issues.
    pub(in crate::ops) async fn forward_join(
        &self,
        owner: ServerId,
        room: RoomName,
        access: Access,
        options: Option<&JsonOptions>,
        client: &JoiningClient,
    ) -> Result<ConnectToken, Failure> {
        let request_id = random_id();
        let (answer, answered) = oneshot::channel();
        lock(&self.pending_joins).insert(request_id, answer);
        let message = ServerMessage::Join {
            from: self.id,
            request_id,
            room: room.to_string(),
            access,
            options: options.cloned(),
            client: client.clone(),
        };
        let is_subscribed = self.check(self.store()?.publish(owner, &message).await)?;
        let answer = if is_subscribed { timeout(DIRECTORY_PEER_TIMEOUT, answered).await.ok() } else { None };
        let token = answer.and_then(Result::ok).transpose()?;
        let token =
            token.and_then(|token| ConnectToken::from_bytes(&BASE64_STANDARD.decode(token).ok()?).ok());
        token.ok_or_else(|| {
            Failure::unavailable(
                Failure::OWNER_UNREACHABLE,
                "the room's server does not answer; try again in 5 s",
            )
        })
    }

    /// Handles the messages from other servers. Returns when the connection has ended.
    pub(super) async fn handle_messages(
        &self,
        local: &Arc<impl LocalServer>,
        store: &Store,
        mut subscription: Subscription,
    ) {
        while let Some(message) = subscription.next().await {
            let local = local.clone();
            match message {
                ServerMessage::Join { from, request_id, room, access, options, client } => {
                    let store = store.clone();
                    tokio::spawn(async move {
                        let token = handle_join(&*local, &room, access, options.as_ref(), &client).await;
                        store.publish(from, &ServerMessage::Answer { request_id, token }).await
                    });
                }
                ServerMessage::Answer { request_id, token } => {
                    if let Some(answer) = lock(&self.pending_joins).remove(&request_id) {
                        // The join may have timed out.
                        drop(answer.send(token));
                    }
                }
                ServerMessage::LoginMoved { client_id, stamp } => {
                    tokio::spawn(async move {
                        while local.end_lost_logins(vec![(ClientId(client_id), stamp)]).await.is_err() {
                            tokio::time::sleep(DIRECTORY_RENEWAL).await;
                        }
                    });
                }
                ServerMessage::Evict { client_id, stamp } => {
                    tokio::spawn(async move { local.evict(ClientId(client_id), stamp).await });
                }
            }
        }
    }
}

/// Handles a forwarded join, and returns the connect token in base64.
async fn handle_join(
    local: &impl LocalServer,
    room: &str,
    access: Access,
    options: Option<&JsonOptions>,
    client: &JoiningClient,
) -> Result<String, Failure> {
    let room = room.parse().map_err(Failure::bad_request)?;
    let token = local.admit_forwarded(room, access, options, client).await?;
    Ok(BASE64_STANDARD.encode(token.to_bytes()))
}
