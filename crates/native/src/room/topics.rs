//! Messages between rooms.

use roomcast::codec::Encoded;
use roomcast::{ClientId, PostError, Recipient};

use super::messages::message_type;
use crate::scope::Scope;
use crate::types::Bytes;

#[repr(u32)]
#[derive(Default)]
pub enum PostOutcome {
    Posted,
    #[default]
    InvalidValue,
    TooLarge,
    InvalidTopic,
    TooFrequent,
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_join_topic(scope: &mut Scope, topic: Bytes) -> bool {
    scope.run(|room, _| {
        let joined = room.join_topic(&topic.text());
        joined.inspect_err(|error| room.log_fault("join_topic", &"a topic", error)).is_ok()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_leave_topic(scope: &mut Scope, topic: Bytes) -> bool {
    scope.run(|room, _| room.leave_topic(&topic.text()))
}

/// Posts to `topic` if `is_topic` is set, and otherwise to `client_id`.
#[unsafe(no_mangle)]
pub extern "C" fn rc_post(
    scope: &mut Scope,
    is_topic: bool,
    topic: Bytes,
    client_id: u64,
    id: u16,
    channel: u8,
    body: Bytes,
) -> PostOutcome {
    scope.run(|room, _| {
        let topic = topic.text();
        let to = if is_topic { Recipient::Topic(&topic) } else { Recipient::Client(ClientId(client_id)) };
        match room.post_by_id(to, message_type(id, channel), &Encoded(body.get())) {
            Ok(()) => PostOutcome::Posted,
            Err(PostError::TooLarge) => PostOutcome::TooLarge,
            Err(PostError::InvalidTopic) => PostOutcome::InvalidTopic,
            Err(PostError::TooFrequent) => PostOutcome::TooFrequent,
            Err(_) => PostOutcome::InvalidValue,
        }
    })
}
