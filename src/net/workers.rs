//! The threads that work for the loops: one for each type of worker, and one for the store.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::{fmt, io};

use roomcast_core::room::WorkQueue;
use roomcast_core::server::SharedResources;
use roomcast_core::worker_thread::WorkerThread;
#[cfg(feature = "store")]
use roomcast_store::start as start_store;

/// Keeps the threads that run a game's jobs and its store alive. Each [`Server`](crate::Server) holds one of these.
///
/// All the `Workers` of one [`SharedResources`] share their threads. Dropping the last of them waits for every job that
/// has been started and for what the store has queued, and ends the threads.
#[must_use = "the threads end when this is dropped"]
pub struct Workers {
    threads: Vec<Arc<dyn WorkerThread>>,
}

impl Workers {
    /// Starts a thread for each type of worker that has no running thread, and opens the store if the game saves
    /// anything. It fails if the store cannot be used.
    pub fn start(shared: &SharedResources) -> io::Result<Self> {
        let thread_of = |queue: &Arc<WorkQueue>| queue.thread.get_or_start(|| OsThread::spawn(queue.clone()));
        let workers = shared.work_queues().iter().map(thread_of);
        let store = shared.store().map(|queue| start_store(queue).map_err(io::Error::other));
        Ok(Self { threads: workers.chain(store).collect::<io::Result<_>>()? })
    }

    /// Waits for the jobs and ends the threads, even if a hung loop still holds them.
    #[cfg(feature = "serve")]
    pub(crate) fn stop(self) {
        for thread in &self.threads {
            thread.stop();
        }
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("threads", &self.threads.len()).finish()
    }
}

#[cfg(not(feature = "store"))]
fn start_store(
    _: &Arc<roomcast_core::saves::StoreQueue>,
) -> Result<Arc<dyn WorkerThread>, roomcast_core::saves::StoreError> {
    use roomcast_core::saves::{StoreError, StoreErrorKind};
    Err(StoreError::new(
        StoreErrorKind::Unavailable,
        "the game saves data, but this build has no store; add the feature `store` to its dependency on roomcast, or \
         set the store to `none`",
    ))
}

struct OsThread {
    thread: Thread,
    is_stopping: Arc<AtomicBool>,
    /// `None` after the thread has been stopped.
    join_handle: Mutex<Option<JoinHandle<()>>>,
}

impl OsThread {
    fn spawn(queue: Arc<WorkQueue>) -> io::Result<Arc<dyn WorkerThread>> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        let flag = is_stopping.clone();
        let handle = thread::Builder::new().name("worker".into()).spawn(move || run(&queue, &flag))?;
        Ok(Arc::new(Self {
            thread: handle.thread().clone(),
            is_stopping,
            join_handle: Mutex::new(Some(handle)),
        }))
    }
}

impl WorkerThread for OsThread {
    fn wake(&self) {
        self.thread.unpark();
    }

    fn stop(&self) {
        self.is_stopping.store(true, Ordering::Release);
        self.wake();
        if let Some(handle) = self.join_handle.lock().unwrap_or_else(PoisonError::into_inner).take() {
            // A panic in a job has already been caught and reported to its game.
            let _ = handle.join();
        }
    }
}

impl Drop for OsThread {
    fn drop(&mut self) {
        self.stop();
    }
}

fn run(queue: &WorkQueue, is_stopping: &AtomicBool) {
    while !is_stopping.load(Ordering::Acquire) {
        queue.run_jobs();
        // A job that parks the thread, as a channel does, may have consumed the wake-up for the stop.
        if !is_stopping.load(Ordering::Acquire) {
            thread::park();
        }
    }
    queue.run_jobs();
    queue.drop_worker();
}
