//! The job queue of one type of worker. The owner of the server runs the queued jobs: a thread does so in production,
//! and the simulator does so between its steps.

use std::any::{Any, TypeId};
use std::sync::{Arc, Mutex, PoisonError};

use crossbeam_queue::ArrayQueue;
use roomcast_wire::limits::{JOBS_RESERVED_FOR_SAVES, MAX_JOBS_PER_WORKER};

use super::panics::catch_panic;
use crate::worker_thread::{ThreadSlot, WorkError};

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

/// A bounded lock-free queue of jobs, and the worker that runs them.
pub struct WorkQueue {
    pub(super) worker_type: TypeId,
    tasks: ArrayQueue<Task>,
    /// Only the thread that runs the jobs locks this. A room never does.
    slot: Mutex<WorkerSlot>,
    /// The thread that runs the jobs.
    pub thread: ThreadSlot,
}

impl WorkQueue {
    pub(super) fn new(WorkerFactory { worker_type, make }: WorkerFactory) -> Self {
        let tasks = ArrayQueue::new(MAX_JOBS_PER_WORKER + JOBS_RESERVED_FOR_SAVES);
        let slot = WorkerSlot { make, worker: None };
        Self { worker_type, tasks, slot: slot.into(), thread: ThreadSlot::default() }
    }

    /// Queues a task, which may exceed the queue's limit by `reserve`.
    pub(super) fn push(&self, task: Task, reserve: usize) -> Option<()> {
        if self.tasks.len() >= MAX_JOBS_PER_WORKER + reserve {
            return None;
        }
        self.tasks.push(task).ok()?;
        self.thread.wake();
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
