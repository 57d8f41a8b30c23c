//! Routes rooms' messages to the other loops and servers.
//!
//! Each step of the way is a first-in, first-out queue, and none is retried. So a message arrives at most once, and in order.

use std::sync::Arc;

use super::Lobby;
use crate::host::Address;
use crate::ops::post::Post;

impl Lobby {
    /// Spawns a task for each loop, which routes that loop's messages until the runtime stops.
    pub(in crate::ops) fn route_messages(self: &Arc<Self>) {
        for origin in 0..self.loops.len() {
            tokio::spawn(self.clone().route_messages_of(origin));
        }
    }

    async fn route_messages_of(self: Arc<Self>, origin: usize) {
        loop {
            let message = self.loops[origin].next_message().await;
            // A message to a player takes only one of the two ways. Otherwise a player who moves could get it twice.
            let (is_for_loops, is_for_servers) = match message.to {
                Address::Topic(_) => (true, true),
                Address::Client(id) if self.directory.is_none() || self.logins.is_granted(id) => {
                    (true, false)
                }
                Address::Client(_) => (false, true),
            };
            if is_for_loops {
                for (_, other) in self.loops.iter().enumerate().filter(|&(index, _)| index != origin) {
                    other.deliver(message.clone());
                }
            }
            if is_for_servers && let Some(directory) = &self.directory {
                match Post::new(message, &self.schema, &self.records) {
                    Some(post) => directory.post(post),
                    None => directory.count_dropped_posts(1),
                }
            }
        }
    }
}
