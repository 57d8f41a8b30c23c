//! Carries rooms' messages between servers. A topic's message goes to every server, and a player's message goes to the
//! server that holds the player's login.

use std::sync::atomic::{AtomicU64, Ordering};

use roomcast_wire::limits::MAX_QUEUED_ROOM_MESSAGES;
use tokio::sync::{Mutex, mpsc};

use super::{Directory, LocalServer};
use crate::ops::post::Post;

/// The most messages in one command to the store.
const BATCH: usize = 128;

/// The messages that wait to be sent.
pub(super) struct PostQueue {
    sender: mpsc::Sender<Post>,
    receiver: Mutex<mpsc::Receiver<Post>>,
    dropped: AtomicU64,
}

impl PostQueue {
    pub(super) fn new() -> Self {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_ROOM_MESSAGES);
        Self { sender, receiver: receiver.into(), dropped: 0.into() }
    }
}

impl Directory {
    /// Queues a message for other servers. It is dropped if the queue is full.
    pub(in crate::ops) fn post(&self, post: Post) {
        if self.posts.sender.try_send(post).is_err() {
            self.count_dropped_posts(1);
        }
    }

    pub(in crate::ops) fn count_dropped_posts(&self, count: usize) {
        self.posts.dropped.fetch_add(count as u64, Ordering::Relaxed);
    }

    pub(in crate::ops) fn posts_dropped(&self) -> u64 {
        self.posts.dropped.load(Ordering::Relaxed)
    }

    /// Sends the queued messages, one batch after another. While the store is down, it drops them.
    pub(super) async fn send_posts(&self) {
        let mut queue = self.posts.receiver.lock().await;
        let mut batch = Vec::new();
        while queue.recv_many(&mut batch, BATCH).await > 0 {
            let sent = async { self.check(self.store()?.post(&batch).await) };
            if sent.await.is_err() {
                self.count_dropped_posts(batch.len());
            }
            batch.clear();
        }
    }

    pub(super) fn deliver_posts(&self, local: &impl LocalServer, posts: Vec<Post>) {
        for post in posts {
            match post.into_message(&self.schema, local.records()) {
                Some(message) => local.loops().iter().for_each(|each| each.deliver(message.clone())),
                None => self.count_dropped_posts(1),
            }
        }
    }
}
