//! Messages between rooms, and calls from a backend.

use std::any::type_name;
use std::collections::BTreeSet;

use roomcast_wire::limits::{
    MAX_ROOM_MESSAGE_BYTES, MAX_ROOM_NAME_BYTES, MAX_TOPICS_PER_ROOM, ROOM_MESSAGE_RATE,
};
use roomcast_wire::table::MessageType;
use roomcast_wire::{Encode, Encoded, InvalidValue, PlayerId, encode};

use super::{Game, Output, Room};
use crate::netcode::{ClientId, RoomName};
use crate::protocol::{Incoming, Message, Peer, Refusal, Request};
use crate::rate_limiter::RateLimiter;
use crate::stopwatch::Hook;

/// The recipient of a message that leaves its room.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recipient<'a> {
    /// Every room, on any server, that has [joined](Room::join_topic) this topic. That may include the sender.
    Topic(&'a str),
    /// This client's player, in whichever room it is.
    Client(ClientId),
}

/// A [`Recipient`] that owns its data. A topic's name follows the rules of a room's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    /// The rooms that have joined a topic.
    Topic(RoomName),
    /// The room of a client's player.
    Client(ClientId),
}

/// A message on its way between rooms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RoomMessage {
    /// Where it goes.
    pub to: Address,
    /// Its type in the schema.
    pub ty: MessageType,
    /// The encoded message.
    pub body: Vec<u8>,
}

/// Why a message did not leave its room, or a topic was not joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PostError {
    /// A value does not fit the schema.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    /// The encoded message has more than [`MAX_ROOM_MESSAGE_BYTES`].
    #[error("a message between rooms holds {MAX_ROOM_MESSAGE_BYTES} bytes")]
    TooLarge,
    /// The topic's name is empty, is longer than [`MAX_ROOM_NAME_BYTES`] or has a control character.
    #[error("a topic's name has 1 to {MAX_ROOM_NAME_BYTES} bytes, and no control character")]
    InvalidTopic,
    /// The room has exceeded [`ROOM_MESSAGE_RATE`].
    #[error("the room sends too many messages to other rooms; limit what each player may send")]
    TooFrequent,
    /// The room has already joined [`MAX_TOPICS_PER_ROOM`] topics.
    #[error("the room has joined {MAX_TOPICS_PER_ROOM} topics, which is the most; leave some")]
    TooManyTopics,
}

impl From<PostError> for Refusal {
    fn from(error: PostError) -> Self {
        match error {
            PostError::Invalid(_) => Self::Internal,
            PostError::InvalidTopic => Self::Malformed,
            PostError::TooFrequent => Self::TooFrequent,
            PostError::TooLarge | PostError::TooManyTopics => Self::Exhausted,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Messaging {
    topics: BTreeSet<RoomName>,
    sent: RateLimiter,
}

fn topic_name(topic: &str) -> Result<RoomName, PostError> {
    RoomName::new(topic).or(Err(PostError::InvalidTopic))
}

impl Room {
    /// Makes the room receive a topic's messages in [`Game::topic_message`] (publish/subscribe).
    pub fn join_topic(&mut self, topic: &str) -> Result<(), PostError> {
        let topic = topic_name(topic)?;
        if self.messaging.topics.len() >= MAX_TOPICS_PER_ROOM && !self.has_topic(topic) {
            return Err(PostError::TooManyTopics);
        }
        self.messaging.topics.insert(topic);
        Ok(())
    }

    /// Stops a topic's messages. Returns whether the room had joined it.
    pub fn leave_topic(&mut self, topic: &str) -> bool {
        topic_name(topic).is_ok_and(|topic| self.messaging.topics.remove(&topic))
    }

    /// Sends a message to a topic, or to a player in any room.
    ///
    /// It arrives at most once. Messages from one room to one recipient keep their order. A message is lost if the player
    /// is offline or between two rooms, if the directory is down, or if a queue on its way is full.
    pub fn post<M: Message>(&mut self, to: Recipient<'_>, message: &M) -> Result<(), PostError> {
        let posted = self.try_post(to, MessageType { id: M::ID, channel: M::CHANNEL }, message);
        posted.map_err(|error| self.fault("post", type_name::<M>(), error))
    }

    /// Like [`post`](Self::post), for a type that is known only at run time. `body` must encode as that type does.
    pub fn post_by_id(
        &mut self,
        to: Recipient<'_>,
        ty: MessageType,
        body: &impl Encode,
    ) -> Result<(), PostError> {
        self.try_post(to, ty, body)
            .map_err(|error| self.fault("post", format_args!("message {}", ty.id), error))
    }

    fn try_post(
        &mut self,
        to: Recipient<'_>,
        ty: MessageType,
        message: &impl Encode,
    ) -> Result<(), PostError> {
        let to = match to {
            Recipient::Topic(topic) => Address::Topic(topic_name(topic)?),
            Recipient::Client(client_id) => Address::Client(client_id),
        };
        let mut body = Vec::new();
        encode(message, &mut body)?;
        let now = self.time();
        if body.len() > MAX_ROOM_MESSAGE_BYTES {
            return Err(PostError::TooLarge);
        } else if !self.messaging.sent.allows(now, ROOM_MESSAGE_RATE, 1) {
            return Err(PostError::TooFrequent);
        }
        self.outputs.list.push(Output::Post(Box::new(RoomMessage { to, ty, body })));
        Ok(())
    }

    pub(crate) fn has_topic(&self, topic: RoomName) -> bool {
        self.messaging.topics.contains(&topic)
    }

    pub(super) fn receive_direct(&mut self, game: &mut dyn Game, to: PlayerId, ty: MessageType, body: &[u8]) {
        if self.players.get(to).is_some()
            && self.timed(Hook::AllowDirectMessage, |room| {
                game.allow_direct_message(room, to, Incoming { id: ty.id, body })
            })
        {
            // Like a lost message, one that does not fit its channel is dropped. The room has logged that.
            let _ = self.send_by_id(to, ty, &Encoded(body));
        }
    }

    pub(super) fn receive_backend_call(&mut self, game: &mut dyn Game, number: u32, id: u16, body: &[u8]) {
        let request = Request { peer: Peer::BACKEND, number, id, body };
        if let Err(refusal) = self.run_hook(Hook::BackendCall, |room| game.backend_call(room, request)) {
            self.refuse_call(Peer::BACKEND, number, refusal);
        }
    }
}
