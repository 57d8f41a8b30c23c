//! Slow work, done off the loop.
//!
//! A job's result enters its room as bytes, in an [`Input`](super::Input) like any other, so a replay needs no
//! worker. Starting a job never blocks: when too many wait, the game is told so.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::error::Error;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::runner::contain;
use super::worker::Task;
use super::{Game, Room};
use crate::limits::{MAX_JOB_RESULT_BYTES, MAX_JOBS_PER_ROOM};
use crate::room::protocol::shorten;
use crate::wire::{Decode, Encode, decode, encode};

/// Whatever went wrong on a worker. `?` makes one of any error, and `.into()` of any text.
pub type WorkError = Box<dyn Error + Send + Sync>;

/// Work that may block, such as a query. See [`Room::start_job`].
pub trait Job: Send + 'static {
    /// What it runs with, such as a connection to a database. [`App::worker`](super::App::worker) makes it.
    type Worker: Any;
    /// What it gives back. It is encoded, so that a recording can hold it.
    type Output: Encode + for<'a> Decode<'a>;

    /// Runs on the worker's thread, after every job that was started for that worker before it.
    fn run(self, worker: &mut Self::Worker) -> Result<Self::Output, WorkError>;
}

/// Why a job was not started, or has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// The app has no worker of the type that is named here.
    #[error("there is no worker of the type {0}; add one with `App::worker`")]
    NoWorker(&'static str),
    /// The room or the worker has as many jobs waiting as it may.
    #[error("too many jobs are waiting; start fewer, or try again on a later tick")]
    QueueFull,
    /// The job returned this error, or its worker could not be made.
    #[error("the job failed: {0}")]
    Failed(String),
    /// The job panicked with this message. The next one gets a new worker.
    #[error("the job panicked: {0}")]
    Panicked(String),
}

/// How a job ended. The bytes that go with it are its output, or else a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done = 0,
    Failed = 1,
    Panicked = 2,
}

#[derive(Debug)]
pub(super) struct Finished {
    pub(super) job: u32,
    pub(super) outcome: Outcome,
    pub(super) bytes: Vec<u8>,
}

type Then = Box<dyn FnOnce(&mut dyn Game, &mut Room, Outcome, &[u8])>;

#[derive(Default)]
pub(super) struct Jobs {
    started: u32,
    waiting: BTreeMap<u32, Then>,
    /// Made by the first job. It never holds more than `waiting` does.
    results: Option<(Sender<Finished>, Receiver<Finished>)>,
}

impl Jobs {
    pub(super) fn next_finished(&self) -> Option<Finished> {
        self.results.as_ref()?.1.try_recv().ok()
    }
}

impl Room {
    /// Hands `job` to its worker, and calls `then` with this room's game just before some later tick.
    ///
    /// A job that was started is always run, even if its room closes or the server stops first. `then` is not
    /// called in that case, and a failure is only logged.
    ///
    /// # Panics
    /// When the result comes, if the room's game is no `G`.
    pub fn start_job<G: Game, J: Job>(
        &mut self,
        job: J,
        then: impl FnOnce(&mut G, &mut Room, Result<J::Output, JobError>) + 'static,
    ) -> Result<(), JobError> {
        let worker = self.supply.find_worker(TypeId::of::<J::Worker>());
        let worker = worker.ok_or(JobError::NoWorker(type_name::<J::Worker>()))?;
        if self.jobs.waiting.len() >= MAX_JOBS_PER_ROOM {
            return Err(JobError::QueueFull);
        }
        let (number, results) = (self.jobs.started, self.jobs.results.get_or_insert_with(channel).0.clone());
        self.supply.hand_over(worker, task(job, number, results)).ok_or(JobError::QueueFull)?;
        self.jobs.started = number.wrapping_add(1);
        let then: Then = Box::new(move |game, room, outcome, bytes| {
            let game = (game as &mut dyn Any).downcast_mut();
            let game = game.unwrap_or_else(|| panic!("a job's result is for a {}", type_name::<G>()));
            then(game, room, read(outcome, bytes));
        });
        self.jobs.waiting.insert(number, then);
        Ok(())
    }

    pub(super) fn finish_job(&mut self, game: &mut dyn Game, job: u32, outcome: Outcome, bytes: &[u8]) {
        if let Some(then) = self.jobs.waiting.remove(&job) {
            then(game, self, outcome, bytes);
        }
    }
}

fn task<J: Job>(job: J, number: u32, results: Sender<Finished>) -> Task {
    Box::new(move |bench| {
        let ran = contain(|| {
            let mut bytes = Vec::new();
            encode(&job.run(bench.worker()?)?, &mut bytes)?;
            match bytes.len() {
                0..=MAX_JOB_RESULT_BYTES => Ok::<_, WorkError>(bytes),
                len => Err(format!("its output has {len} bytes; keep to {MAX_JOB_RESULT_BYTES}").into()),
            }
        });
        let failure = |outcome, message: &str| {
            tracing::warn!(job = type_name::<J>(), error = ?message, "a job failed");
            (outcome, shorten(message).into())
        };
        let (outcome, bytes) = match ran {
            Ok(Ok(bytes)) => (Outcome::Done, bytes),
            Ok(Err(error)) => failure(Outcome::Failed, &error.to_string()),
            Err(panicked) => {
                bench.clear();
                failure(Outcome::Panicked, panicked.message())
            }
        };
        // The room may have closed.
        drop(results.send(Finished { job: number, outcome, bytes }));
    })
}

fn read<T: for<'a> Decode<'a>>(outcome: Outcome, bytes: &[u8]) -> Result<T, JobError> {
    let message = || String::from_utf8_lossy(bytes).into_owned();
    match outcome {
        Outcome::Done => {
            decode(bytes).map_err(|_| JobError::Failed("its output does not decode as it was encoded".into()))
        }
        Outcome::Failed => Err(JobError::Failed(message())),
        Outcome::Panicked => Err(JobError::Panicked(message())),
    }
}
