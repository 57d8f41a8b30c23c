//! Waits for the store to load a player or a room, without blocking.

use std::task::Poll;
use std::time::Duration;

use roomcast_wire::limits::LOAD_TIMEOUT;

use super::{Reply, StoreError, StoreErrorKind, StoreQueue, StoreRequest};

/// A load in progress. Dropping it abandons the load, or releases what the store has loaded.
pub(crate) struct Load<T> {
    reply: Reply<Result<T, StoreError>>,
    deadline: Duration,
}

impl<T> Load<T> {
    pub(crate) fn start(
        queue: &StoreQueue,
        now: Duration,
        request: impl FnOnce(Reply<Result<T, StoreError>>) -> StoreRequest,
    ) -> Self {
        let reply = Reply::new();
        let is_queued = queue.push(request(reply.clone())).is_none();
        Self { reply, deadline: if is_queued { now + LOAD_TIMEOUT } else { now } }
    }

    /// Returns the result once. The store has logged the cause of an error.
    pub(crate) fn poll(&self, queue: &StoreQueue, now: Duration) -> Poll<Result<T, StoreErrorKind>> {
        let result = match self.reply.take() {
            Some(result) => result.map_err(|error| error.kind),
            None if now >= self.deadline => Err(StoreErrorKind::Unavailable),
            None => return Poll::Pending,
        };
        Poll::Ready(result.inspect_err(|&kind| queue.stats.record_failure(kind)))
    }
}
