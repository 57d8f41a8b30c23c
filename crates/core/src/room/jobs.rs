//! Jobs: slow work that runs on a worker thread, outside the event loop.
//!
//! A job's result reaches its room as bytes in a [`RoomEvent`](super::RoomEvent), so a replay needs no worker.
//! Starting a job never blocks. If too many jobs are waiting, the game gets an error (backpressure).
//!
//! A job that is started from the callback of another job continues that job's *chain*. Code that waits for a room's
//! jobs waits for whole chains, so a save can take several steps or retry.
//!
//! A chain that begins in `leave` or `close` is a *save*. It stays one chain until its deadline, and can start no job
//! after that, so it never writes after the data's next owner has loaded. Any other chain may be an endless poll, so
//! only its first [`MAX_JOB_CHAIN`] jobs are waited for.

use std::any::{Any, TypeId, type_name};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use roomcast_wire::limits::{
    JOBS_RESERVED_FOR_SAVES, MAX_JOB_CHAIN, MAX_JOB_RESULT_BYTES, MAX_JOBS_PER_ROOM, SAVE_TIMEOUT,
};
use roomcast_wire::{Decode, Encode, decode, encode};

use super::panics::catch_panic;
use super::worker::Task;
use super::{Game, JobOutcome, Room};
use crate::protocol::truncate_detail;
use crate::stopwatch::Hook;
use crate::worker_thread::WorkError;
use crate::world::Rules;

/// Work that may block, such as a database query. See [`Room::start_job`].
pub trait Job: Send + 'static {
    /// The resource that the job uses, such as a database connection. [`App::worker`](super::App::worker) creates it.
    type Worker: Any;
    /// The job's result. It is encoded, so that a recording can store it.
    type Output: Encode + for<'a> Decode<'a>;

    /// Does the work, on the worker's thread. The jobs of one worker run in the order in which they were started.
    fn run(self, worker: &mut Self::Worker) -> Result<Self::Output, WorkError>;
}

/// Why a job was not started, or has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// The app has no worker of the type that is named here.
    #[error("there is no worker of the type {0}; add one with `App::worker`")]
    NoWorker(&'static str),
    /// The room or the worker already has the maximum number of waiting jobs.
    #[error("too many jobs are waiting; start fewer, or try again on a later tick")]
    QueueFull,
    /// The job would continue a chain that began in [`Game::leave`] or [`Game::close`], and that chain has reached its
    /// deadline.
    #[error(
        "a save has retried for {SAVE_TIMEOUT:?}, and can start no more jobs; check that its database works"
    )]
    SaveTimedOut,
    /// The job returned this error, or its worker could not be created.
    #[error("the job failed: {0}")]
    Failed(String),
    /// The job panicked with this message. The next job gets a new worker.
    #[error("the job panicked: {0}")]
    Panicked(String),
}

#[derive(Debug)]
pub(super) struct FinishedJob {
    pub(super) job: u32,
    pub(super) outcome: JobOutcome,
    pub(super) bytes: Vec<u8>,
}

type Callback = Box<dyn FnOnce(&mut dyn Game, &mut Room, JobOutcome, &[u8])>;

/// A job's position in its chain.
#[derive(Debug, Clone, Copy)]
struct ChainStep {
    /// Chains are numbered in the order in which they begin.
    chain: u64,
    /// The first job of a chain is step 1.
    step: usize,
    /// The room time at which a save times out. It is `None` if the chain is not a save.
    save_deadline: Option<Duration>,
}

impl ChainStep {
    fn can_continue(self) -> bool {
        self.save_deadline.is_some() || self.step < MAX_JOB_CHAIN
    }
}

/// The game's code that is running. It decides which chain a new job belongs to.
#[derive(Debug, Clone, Copy, Default)]
enum Caller {
    #[default]
    OtherHook,
    /// `leave` or `close`.
    SavingHook,
    /// The callback of a job.
    Callback(ChainStep),
    /// The callback of a save that has reached its deadline.
    OverdueCallback,
}

impl Caller {
    fn is_saving(self) -> bool {
        matches!(self, Self::SavingHook | Self::Callback(ChainStep { save_deadline: Some(_), .. }))
    }
}

#[derive(Default)]
pub(super) struct Jobs {
    started: u32,
    waiting: BTreeMap<u32, (ChainStep, Callback)>,
    /// The jobs in `waiting`, ordered by chain.
    by_chain: BTreeSet<(u64, u32)>,
    chains_begun: u64,
    /// Every chain with a lower number than this has ended.
    chains_ended: Rc<Cell<u64>>,
    caller: Caller,
    /// The channel is created by the first job. It never holds more results than `waiting` has jobs.
    results: Option<(Sender<FinishedJob>, Receiver<FinishedJob>)>,
}

impl Jobs {
    pub(super) fn next_finished(&self) -> Option<FinishedJob> {
        self.results.as_ref()?.1.try_recv().ok()
    }

    /// Returns whether a job is the last that its save may run, at the room time `now`. A save always gets
    /// [`MAX_JOB_CHAIN`] jobs, because its first job may have waited in the worker's queue until the deadline.
    pub(super) fn is_overdue(&self, job: u32, now: Duration) -> bool {
        self.waiting.get(&job).is_some_and(|(ChainStep { step, save_deadline, .. }, _)| {
            *step >= MAX_JOB_CHAIN && save_deadline.is_some_and(|deadline| now >= deadline)
        })
    }

    pub(super) fn leave_chain(&mut self) {
        self.caller = Caller::OtherHook;
    }

    /// Must be called after each result, even if the game panicked in the callback.
    pub(super) fn end_result(&mut self) {
        self.leave_chain();
        self.chains_ended.set(self.by_chain.first().map_or(self.chains_begun, |&(chain, _)| chain));
    }

    /// Returns the position of a job that starts at the room time `now`. Unless the chain is a save, a new chain
    /// begins after [`MAX_JOB_CHAIN`] steps, so that a game that polls for ever does not block a [`SaveBarrier`](super::SaveBarrier).
    fn next_step(&mut self, now: Duration) -> ChainStep {
        if let Caller::Callback(previous) = self.caller
            && previous.can_continue()
        {
            return ChainStep { step: previous.step + 1, ..previous };
        }
        let save_deadline = matches!(self.caller, Caller::SavingHook).then_some(now + SAVE_TIMEOUT);
        self.chains_begun += 1;
        ChainStep { chain: self.chains_begun - 1, step: 1, save_deadline }
    }
}

impl Room {
    /// Queues `job` for its worker. The room calls `then` with its game and the result, just before a later tick.
    ///
    /// A job that was started always runs, and `then` is called, even if the room closes or the server stops first.
    /// `then` may start another job, for example to retry. Such jobs form a chain:
    ///
    /// - A chain that began in [`Game::leave`] or [`Game::close`] may continue for 15 s, and always for
    ///   [`MAX_JOB_CHAIN`] jobs. After that, this method returns [`JobError::SaveTimedOut`] in its `then`.
    /// - In a closed room, any other chain ends after [`MAX_JOB_CHAIN`] jobs, and the `then` of the last job is not
    ///   called.
    ///
    /// # Panics
    /// Panics when the result arrives, if the room's game is not of the type `G`.
    pub fn start_job<G: Game, J: Job>(
        &mut self,
        job: J,
        then: impl FnOnce(&mut G, &mut Room, Result<J::Output, JobError>) + 'static,
    ) -> Result<(), JobError> {
        let worker = self.pools.find_worker(TypeId::of::<J::Worker>());
        let worker = worker.ok_or(JobError::NoWorker(type_name::<J::Worker>()))?;
        if matches!(self.jobs.caller, Caller::OverdueCallback) {
            let job = type_name::<J>();
            tracing::error!(room = ?self.name(), job, "a save has reached its deadline, and its data may be lost");
            return Err(JobError::SaveTimedOut);
        }
        let reserve = if self.jobs.caller.is_saving() && self.setup.rules != Rules::V1 {
            JOBS_RESERVED_FOR_SAVES
        } else {
            0
        };
        if self.jobs.waiting.len() >= MAX_JOBS_PER_ROOM + reserve {
            return Err(JobError::QueueFull);
        }
        let number = self.jobs.started;
        let results = self.jobs.results.get_or_insert_with(channel).0.clone();
        self.pools.submit_task(worker, task(job, number, results), reserve).ok_or(JobError::QueueFull)?;
        self.jobs.started = number.wrapping_add(1);
        let then: Callback = Box::new(move |game, room, outcome, bytes| {
            let game = game.downcast("start_job");
            let recorded = room
                .recorded_schema
                .as_ref()
                .zip(J::Output::SCHEMA_NAME)
                .filter(|_| outcome == JobOutcome::Done);
            let translated =
                recorded.and_then(|(translation, name)| translation.struct_to_server(name, bytes));
            then(game, room, read(outcome, translated.as_deref().unwrap_or(bytes)));
        });
        let chain_step = self.jobs.next_step(self.time());
        self.jobs.waiting.insert(number, (chain_step, then));
        self.jobs.by_chain.insert((chain_step.chain, number));
        Ok(())
    }

    /// Runs `leave` or `close`. Each job that the hook starts begins a save.
    pub(super) fn run_saving_hook(&mut self, name: Hook, hook: impl FnOnce(&mut Self)) {
        self.jobs.caller = Caller::SavingHook;
        self.timed(name, hook);
        self.jobs.leave_chain();
    }

    pub(super) fn finish_job(
        &mut self,
        game: &mut dyn Game,
        job: u32,
        outcome: JobOutcome,
        bytes: &[u8],
        is_overdue: bool,
    ) {
        let Some((chain_step, then)) = self.jobs.waiting.remove(&job) else { return };
        self.jobs.by_chain.remove(&(chain_step.chain, job));
        if !self.is_closed || chain_step.can_continue() {
            self.jobs.caller =
                if is_overdue { Caller::OverdueCallback } else { Caller::Callback(chain_step) };
            self.timed(Hook::JobCallback, |room| then(game, room, outcome, bytes));
        }
    }

    pub(crate) fn has_jobs(&self) -> bool {
        !self.jobs.waiting.is_empty()
    }

    /// Returns a counter, and the value that it reaches when the chains that have begun have ended.
    pub(super) fn job_progress(&self) -> (Rc<Cell<u64>>, u64) {
        (self.jobs.chains_ended.clone(), self.jobs.chains_begun)
    }
}

fn task<J: Job>(job: J, number: u32, results: Sender<FinishedJob>) -> Task {
    Box::new(move |slot| {
        let ran = catch_panic(|| {
            let mut bytes = Vec::new();
            encode(&job.run(slot.worker()?)?, &mut bytes)?;
            match bytes.len() {
                0..=MAX_JOB_RESULT_BYTES => Ok::<_, WorkError>(bytes),
                len => Err(format!("its output has {len} bytes; keep to {MAX_JOB_RESULT_BYTES}").into()),
            }
        });
        let failure = |outcome, message: &str| {
            tracing::warn!(job = type_name::<J>(), error = ?message, "a job failed");
            (outcome, truncate_detail(message).into())
        };
        let (outcome, bytes) = match ran {
            Ok(Ok(bytes)) => (JobOutcome::Done, bytes),
            Ok(Err(error)) => failure(JobOutcome::Failed, &error.to_string()),
            Err(panicked) => {
                slot.clear();
                failure(JobOutcome::Panicked, panicked.message())
            }
        };
        // The server may have been dropped.
        drop(results.send(FinishedJob { job: number, outcome, bytes }));
    })
}

fn read<T: for<'a> Decode<'a>>(outcome: JobOutcome, bytes: &[u8]) -> Result<T, JobError> {
    let message = || String::from_utf8_lossy(bytes).into_owned();
    match outcome {
        JobOutcome::Done => {
            decode(bytes).map_err(|_| JobError::Failed("its output does not decode as it was encoded".into()))
        }
        JobOutcome::Failed => Err(JobError::Failed(message())),
        JobOutcome::Panicked => Err(JobError::Panicked(message())),
    }
}
