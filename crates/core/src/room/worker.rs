//! The job queue of one type of worker. The owner of the server runs the queued jobs: a thread does so in production,
//! and the simulator does so between its steps.

use std::any::{Any, TypeId};
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use crossbeam_queue::ArrayQueue;
use roomcast_wire::limits::{JOBS_RESERVED_FOR_SAVES, MAX_JOBS_PER_WORKER};

use super::panics::catch_panic;

/// Any error from a worker. `?` converts any error type to it, and `.into()` converts a string.
pub type WorkError = Box<dyn Error + Send + Sync>;

pub(super) type Task = Box<dyn FnOnce(&mut WorkerSlot) + Send>;

type MakeWorker = dyn Fn() -> Result<Box<dyn Any + Send>, WorkError> + Send + Sync;

/// Creates the workers of one type.
#[derive(Clone)]
pub(super) struct WorkerFactory {
    pub(super) worker_type: TypeId,
    pub(super) make: Arc<MakeWorker>,
}

/// Holds a worker, which is created when a job first needs it.
pub(super) struct WorkerSlot {
    make: Arc<MakeWorker>,
    worker: Option<Box<dyn Any + Send>>,
}

impl WorkerSlot {
    pub(super) fn worker<W: Any>(&mut self) -> Result<&mut W, WorkError> {
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => (self.make)()?,
        };
        Ok(self.worker.insert(worker).downcast_mut().expect("a job is queued by its worker's type"))
    }

    /// Drops the worker, and catches a panic in its destructor.
    pub(super) fn clear(&mut self) {
        drop(catch_panic(|| self.worker = None));
    }
}

/// The host's thread that runs the jobs of a [`WorkQueue`].
pub trait WorkerThread: Send + Sync {
    /// Called after a job is queued. It must not block.
    fn wake(&self);

    /// Waits for the queued jobs, and ends the thread.
    fn stop(&self);
}

/// A bounded lock-free queue of jobs, and the worker that runs them.
pub struct WorkQueue {
    pub(super) worker_type: TypeId,
    tasks: ArrayQueue<Task>,
    /// Only the thread that runs the jobs locks this. A room never does.
    slot: Mutex<WorkerSlot>,
    /// The write lock is taken only while a server starts, so rooms do not wait for each other here.
    thread: RwLock<Option<Weak<dyn WorkerThread>>>,
}

impl WorkQueue {
    pub(super) fn new(WorkerFactory { worker_type, make }: WorkerFactory) -> Self {
        let tasks = ArrayQueue::new(MAX_JOBS_PER_WORKER + JOBS_RESERVED_FOR_SAVES);
        let slot = WorkerSlot { make, worker: None };
        Self { worker_type, tasks, slot: slot.into(), thread: RwLock::new(None) }
    }

    /// Returns the queue's thread. If nobody holds one, `start` creates it.
    pub fn thread_or_start<E>(
        &self,
        start: impl FnOnce() -> Result<Arc<dyn WorkerThread>, E>,
    ) -> Result<Arc<dyn WorkerThread>, E> {
        let mut current = self.thread.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(thread) = current.as_ref().and_then(Weak::upgrade) {
            return Ok(thread);
        }
        let thread = start()?;
        *current = Some(Arc::downgrade(&thread));
        Ok(thread)
    }

    /// Queues a task, which may exceed the queue's limit by `reserve`.
    pub(super) fn push(&self, task: Task, reserve: usize) -> Option<()> {
        if self.tasks.len() >= MAX_JOBS_PER_WORKER + reserve {
            return None;
        }
        self.tasks.push(task).ok()?;
        let thread =
            self.thread.read().unwrap_or_else(PoisonError::into_inner).as_ref().and_then(Weak::upgrade);
        if let Some(thread) = thread {
            thread.wake();
        }
        Some(())
    }

    /// Runs jobs until the queue is empty.
    pub fn run_jobs(&self) {
        // The lock comes before the first pop, so jobs keep their order if a new thread starts while an old one ends.
        let mut slot = self.slot.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(task) = self.tasks.pop() {
            task(&mut slot);
        }
    }

    /// Drops the worker, so that it can close its files and connections.
    pub fn drop_worker(&self) {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
