//! Carries messages between the rooms of one loop, and exchanges them with the host for the other loops and servers. It also
//! passes a backend's calls to a room.
//!
//! Messages are delivered at the start of a tick, so that what a room sends because of them leaves with that tick.

use std::collections::VecDeque;

use roomcast_wire::limits::{MAX_BACKEND_CALLS, MAX_QUEUED_ROOM_MESSAGES, TOPIC_DELIVERIES_PER_TICK};

use super::ServerCore;
use crate::netcode::RoomName;
use crate::protocol::Refusal;
use crate::room::{Address, RoomEvent, RoomMessage};

/// A room's answer to a [backend's call](ServerCore::call_room).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackendAnswer {
    /// The number that `call_room` has returned.
    pub number: u32,
    /// The encoded result, or why the room has refused the call.
    pub result: Result<Vec<u8>, Refusal>,
}

#[derive(Default)]
pub(super) struct Mailboxes {
    /// Messages to players have a queue of their own, so that a busy topic does not delay them.
    to_clients: VecDeque<RoomMessage>,
    to_topics: VecDeque<RoomMessage>,
    /// The messages that the host has not taken yet. It is `None` unless this loop has joined a cluster.
    pub(super) outgoing: Option<Vec<RoomMessage>>,
    backend_calls: u32,
    backend_answers: VecDeque<BackendAnswer>,
}

impl Mailboxes {
    /// If the host does not take the answers, the oldest are dropped.
    pub(super) fn add_backend_answer(&mut self, answer: BackendAnswer) {
        if self.backend_answers.len() >= MAX_BACKEND_CALLS {
            self.backend_answers.pop_front();
        }
        self.backend_answers.push_back(answer);
    }
}

impl ServerCore {
    /// Takes the messages that this loop's rooms have sent, and that may be for rooms elsewhere. Give each one to every other
    /// loop that may have its recipient, with [`deliver`](Self::deliver). This loop has delivered them to its own rooms.
    pub fn take_room_messages(&mut self) -> Vec<RoomMessage> {
        self.mailboxes.outgoing.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Queues a message for this loop's rooms, which receive it in the next tick. If the queue is full, it is dropped.
    pub fn deliver(&mut self, message: RoomMessage) {
        let queue = match message.to {
            Address::Client(client_id) if self.logins.player(client_id).is_none() => return,
            Address::Client(_) => &mut self.mailboxes.to_clients,
            Address::Topic(_) => &mut self.mailboxes.to_topics,
        };
        if queue.len() < MAX_QUEUED_ROOM_MESSAGES {
            queue.push_back(message);
        } else {
            self.counters.room_messages_dropped += 1;
        }
    }

    /// Passes a call to a room's [`backend_call`](crate::Game::backend_call) hook. `arguments` are encoded, and `id` is the
    /// call's id in the schema. Returns the number of its answer, or `None` if the room is not open.
    ///
    /// The game may answer later, more than once, or never.
    pub fn call_room(&mut self, room: RoomName, id: u16, arguments: &[u8]) -> Option<u32> {
        let index = self.rooms.find(room)?;
        let number = self.mailboxes.backend_calls;
        self.mailboxes.backend_calls = number.wrapping_add(1);
        self.apply(index, RoomEvent::BackendCall { number, id, bytes: arguments });
        Some(number)
    }

    /// Takes the answers to [`call_room`](Self::call_room). Only the latest [`MAX_BACKEND_CALLS`] are kept.
    pub fn take_backend_answers(&mut self) -> Vec<BackendAnswer> {
        self.mailboxes.backend_answers.drain(..).collect()
    }

    pub(super) fn post(&mut self, message: &RoomMessage) {
        let is_local = matches!(message.to, Address::Client(id) if self.logins.player(id).is_some());
        match &mut self.mailboxes.outgoing {
            Some(outgoing) if !is_local && outgoing.len() < MAX_QUEUED_ROOM_MESSAGES => {
                outgoing.push(message.clone())
            }
            Some(_) if !is_local => self.counters.room_messages_dropped += 1,
            _ => {}
        }
        self.deliver(message.clone());
    }

    /// Delivers the queued messages. What their hooks send waits for the next tick, so rooms cannot keep each other busy.
    pub(super) fn deliver_room_messages(&mut self) {
        let mut topic_messages = self.mailboxes.to_topics.len();
        for _ in 0..self.mailboxes.to_clients.len() {
            if let Some(RoomMessage { to: Address::Client(id), ty, body }) =
                self.mailboxes.to_clients.pop_front()
                && let Some((room, player)) = self.logins.player(id)
            {
                self.apply(room, RoomEvent::DirectMessage { player, ty, bytes: &body });
            }
        }
        let mut deliveries = 0;
        while topic_messages > 0
            && deliveries < TOPIC_DELIVERIES_PER_TICK
            && let Some(RoomMessage { to: Address::Topic(topic), ty, body }) =
                self.mailboxes.to_topics.pop_front()
        {
            topic_messages -= 1;
            // Looking at a room takes about a sixteenth of the time of a delivery.
            deliveries += self.rooms.index_end() / 16;
            for room in 0..self.rooms.index_end() {
                if self.rooms.get(room).is_some_and(|hosted| hosted.runner.room.has_topic(topic)) {
                    deliveries += 1;
                    self.apply(
                        room,
                        RoomEvent::TopicMessage { topic: topic.as_str(), id: ty.id, bytes: &body },
                    );
                }
            }
        }
    }
}
