//! The thread that serves a server's store.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};

use roomcast_core::saves::{StoreError, StoreQueue};
use roomcast_core::worker_thread::WorkerThread;
use roomcast_wire::limits::STORE_STOP_TIMEOUT;

use crate::service::Service;
use crate::unavailable;

/// Opens the queue's store and starts its thread, unless it has one. The thread ends with the last copy of the result.
pub fn start(queue: &Arc<StoreQueue>) -> Result<Arc<dyn WorkerThread>, StoreError> {
    queue.thread.get_or_start(|| Ok(Arc::new(StoreThread::spawn(queue.clone())?)))
}

struct StoreThread {
    thread: Thread,
    is_stopping: Arc<AtomicBool>,
    /// It is disconnected when the thread ends, and `None` after the thread has been stopped.
    ended: Mutex<Option<Receiver<Infallible>>>,
}

impl StoreThread {
    fn spawn(queue: Arc<StoreQueue>) -> Result<Self, StoreError> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        let flag = is_stopping.clone();
        let (opened_sender, opened) = mpsc::channel();
        let (running, ended) = mpsc::channel();
        // The caller may be inside an async runtime, where it could not wait for PostgreSQL itself.
        let body = move || {
            let _running = running;
            match Service::open(queue) {
                Ok(service) => {
                    let _ = opened_sender.send(Ok(()));
                    run(service, &flag);
                }
                Err(error) => drop(opened_sender.send(Err(error))),
            }
        };
        let handle = thread::Builder::new().name("store".into()).spawn(body);
        let handle =
            handle.map_err(|cause| unavailable(format_args!("cannot start the store's thread: {cause}")))?;
        opened
            .recv()
            .map_err(|_| unavailable("the store's thread panicked; please report the message above"))??;
        Ok(Self { thread: handle.thread().clone(), is_stopping, ended: Mutex::new(Some(ended)) })
    }
}

fn run(mut service: Service, is_stopping: &AtomicBool) {
    loop {
        let is_last_round = is_stopping.load(Ordering::Acquire);
        service.drain();
        if is_last_round {
            return;
        }
        // Waiting for a channel during the round may have consumed a wake-up. The queue was seen empty after that wait, so
        // only the wake-up for the stop can be lost.
        if !is_stopping.load(Ordering::Acquire) {
            thread::park();
        }
    }
}

impl WorkerThread for StoreThread {
    fn wake(&self) {
        self.thread.unpark();
    }

    fn stop(&self) {
        self.is_stopping.store(true, Ordering::Release);
        self.wake();
        // The thread wakes itself when it drops a claim, and may then hold the last reference.
        if thread::current().id() == self.thread.id() {
            return;
        }
        if let Some(ended) = self.ended.lock().unwrap_or_else(PoisonError::into_inner).take()
            && ended.recv_timeout(STORE_STOP_TIMEOUT) == Err(RecvTimeoutError::Timeout)
        {
            tracing::error!("the store did not finish its requests within {STORE_STOP_TIMEOUT:?}");
        }
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.stop();
    }
}
