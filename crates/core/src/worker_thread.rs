//! The link from a queue in the core to the host's thread that serves it.

use std::error::Error;
use std::sync::{Arc, PoisonError, RwLock, Weak};

/// Any error from a worker. `?` converts any error type to it, and `.into()` converts a string.
pub type WorkError = Box<dyn Error + Send + Sync>;

/// The host's thread that serves a queue.
pub trait WorkerThread: Send + Sync {
    /// Called after something is queued. It must not block.
    fn wake(&self);
    /// Waits for the queued work, and ends the thread.
    fn stop(&self);
}

/// Refers to a queue's thread, while the host holds one.
///
/// The write lock is taken only while a server starts, so rooms do not wait for each other here.
#[derive(Default)]
pub struct ThreadSlot(RwLock<Option<Weak<dyn WorkerThread>>>);

impl ThreadSlot {
    /// Returns the thread. If nobody holds one, `start` creates it.
    pub fn get_or_start<E>(
        &self,
        start: impl FnOnce() -> Result<Arc<dyn WorkerThread>, E>,
    ) -> Result<Arc<dyn WorkerThread>, E> {
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(thread) = current.as_ref().and_then(Weak::upgrade) {
            return Ok(thread);
        }
        let thread = start()?;
        *current = Some(Arc::downgrade(&thread));
        Ok(thread)
    }

    pub(crate) fn wake(&self) {
        let thread = self.0.read().unwrap_or_else(PoisonError::into_inner).as_ref().and_then(Weak::upgrade);
        if let Some(thread) = thread {
            thread.wake();
        }
    }
}
