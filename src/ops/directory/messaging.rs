//! Sends requests to other servers, and handles their requests, through the store's publish/subscribe.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast_wire::limits::{DIRECTORY_PEER_TIMEOUT, DIRECTORY_RENEWAL};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::message::ServerMessage;
use super::store::{Store, Subscription};
use super::{Directory, LocalServer, ServerId};
use crate::host::Access;
use crate::ops::failure::Failure;
use crate::ops::joining_client::JoiningClient;
use crate::ops::room_options::JsonOptions;
use crate::ops::room_request::RoomRequest;
use crate::ops::{lock, random_id};
use crate::{ClientId, ConnectToken, RoomName};

/// The requests to other servers that are waiting for an answer, by request id.
pub(super) type PendingRequests = Mutex<HashMap<u64, oneshot::Sender<Result<Value, Failure>>>>;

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
        let join = |request_id| ServerMessage::Join {
            from: self.id,
            request_id,
            room: room.to_string(),
            access,
            options: options.cloned(),
            client: client.clone(),
        };
        let token = self.ask(owner, join, DIRECTORY_PEER_TIMEOUT).await?;
        let bytes = token.as_str().and_then(|token| BASE64_STANDARD.decode(token).ok());
        bytes.and_then(|bytes| ConnectToken::from_bytes(&bytes).ok()).ok_or_else(unreachable)
    }

    /// Forwards a request to the room's owner, which may take `patience` to handle it. Returns its answer.
    pub(in crate::ops) async fn forward(
        &self,
        owner: ServerId,
        room: RoomName,
        request: RoomRequest,
        patience: Duration,
    ) -> Result<Value, Failure> {
        let message = |request_id| ServerMessage::Request {
            from: self.id,
            request_id,
            room: room.to_string(),
            request,
        };
        self.ask(owner, message, patience + DIRECTORY_PEER_TIMEOUT).await
    }

    async fn ask(
        &self,
        server: ServerId,
        message: impl FnOnce(u64) -> ServerMessage,
        patience: Duration,
    ) -> Result<Value, Failure> {
        let request_id = random_id();
        let store = self.store()?;
        let (answer, answered) = oneshot::channel();
        lock(&self.pending_requests).insert(request_id, answer);
        let is_subscribed = self.check(store.publish(server, &message(request_id)).await)?;
        let answer = if is_subscribed { timeout(patience, answered).await.ok() } else { None };
        answer.and_then(Result::ok).ok_or_else(unreachable)?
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
                        store
                            .publish(
                                from,
                                &ServerMessage::Answer { request_id, result: token.map(Value::from) },
                            )
                            .await
                    });
                }
                ServerMessage::Request { from, request_id, room, request } => {
                    let store = store.clone();
                    tokio::spawn(async move {
                        let result = match room.parse() {
                            Ok(room) => local.handle_forwarded(room, request).await,
                            Err(error) => Err(Failure::bad_request(error)),
                        };
                        store.publish(from, &ServerMessage::Answer { request_id, result }).await
                    });
                }
                ServerMessage::Posts { from, .. } if from == self.id => {}
                ServerMessage::Posts { posts, .. } => self.deliver_posts(&*local, posts),
                ServerMessage::Answer { request_id, result } => {
                    if let Some(answer) = lock(&self.pending_requests).remove(&request_id) {
                        // The request may have timed out.
                        drop(answer.send(result));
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

fn unreachable() -> Failure {
    Failure::unavailable(Failure::OWNER_UNREACHABLE, "the room's server does not answer; try again in 5 s")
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
