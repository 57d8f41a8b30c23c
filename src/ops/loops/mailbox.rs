//! The two bounded, lock-free queues that carry rooms' messages out of a loop and into it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossbeam_queue::ArrayQueue;
use roomcast_wire::limits::MAX_QUEUED_ROOM_MESSAGES;
use tokio::sync::Notify;

use super::Loop;
use crate::host::{RoomMessage, ServerCore};

pub(super) struct Mailbox {
    outgoing: ArrayQueue<RoomMessage>,
    has_outgoing: Notify,
    incoming: ArrayQueue<RoomMessage>,
    /// Whether a command to empty `incoming` is queued. So a flood of messages takes one place in the command queue.
    is_delivery_queued: AtomicBool,
    dropped: AtomicU64,
}

impl Mailbox {
    pub(super) fn new() -> Self {
        Self {
            outgoing: ArrayQueue::new(MAX_QUEUED_ROOM_MESSAGES),
            has_outgoing: Notify::new(),
            incoming: ArrayQueue::new(MAX_QUEUED_ROOM_MESSAGES),
            is_delivery_queued: false.into(),
            dropped: 0.into(),
        }
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Queues what the loop's rooms have sent. It runs on the loop's thread, and does nothing if they have sent nothing.
    pub(super) fn collect(&self, core: &mut ServerCore) {
        let messages = core.take_room_messages();
        if !messages.is_empty() {
            for message in messages {
                self.push(&self.outgoing, message);
            }
            self.has_outgoing.notify_one();
        }
    }

    fn push(&self, queue: &ArrayQueue<RoomMessage>, message: RoomMessage) {
        if queue.push(message).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Loop {
    /// Waits for the next message that this loop's rooms send to rooms elsewhere.
    pub(in crate::ops) async fn next_message(&self) -> RoomMessage {
        // A flood must leave time for the other tasks.
        tokio::task::coop::consume_budget().await;
        loop {
            match self.mailbox.outgoing.pop() {
                Some(message) => return message,
                None => self.mailbox.has_outgoing.notified().await,
            }
        }
    }

    /// Queues a message for this loop's rooms. If the queue is full, the message is dropped.
    pub(in crate::ops) fn deliver(&self, message: RoomMessage) {
        self.mailbox.push(&self.mailbox.incoming, message);
        if self.mailbox.is_delivery_queued.swap(true, Ordering::AcqRel) {
            return;
        }
        let mailbox = self.mailbox.clone();
        let is_queued = self.handle.submit(move |server| {
            mailbox.is_delivery_queued.swap(false, Ordering::AcqRel);
            for message in std::iter::from_fn(|| mailbox.incoming.pop()).take(MAX_QUEUED_ROOM_MESSAGES) {
                server.core_mut().deliver(message);
            }
        });
        if !is_queued {
            self.mailbox.is_delivery_queued.store(false, Ordering::Release);
        }
    }
}
