//! Sends one room's commits to the store, one at a time and in order (stop-and-wait).
//!
//! While a commit is in flight, later changes stay in the room, and only their newest values go into the next commit. So a
//! slow store makes commits larger and rarer, and no queue grows. A commit that fails is sent again unchanged.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::limits::{COMMIT_INTERVAL, COMMIT_RETRY};

use super::{Claim, Commit, Reply, SaveKey, StoreError, StoreErrorKind, StoreQueue, StoreRequest};

/// How a commit has ended.
#[derive(Debug)]
pub(crate) enum CommitOutcome {
    /// It is durable. This is the number that [`Committer::close_batch`] was given.
    Durable(u64),
    /// The store has refused it, and the committer has discarded all later changes.
    Fenced(StoreError),
}

/// The changes of one commit, and what waits for them.
#[derive(Default)]
struct Batch {
    /// It is empty while the store has it.
    commit: Commit,
    /// The claims of the players who have left. They are released when their last changes are durable.
    claims: Vec<Claim>,
    changed_at: Option<Duration>,
    waiters: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Flight {
    Idle,
    SendAt(Duration),
    Sent,
}

pub(crate) struct Committer {
    queue: Arc<StoreQueue>,
    room: Option<Claim>,
    reply: Reply<(Commit, Result<(), StoreError>)>,
    next: Batch,
    /// Whether `next` holds a consistent state of the room. Until then, it must not be sent.
    is_next_closed: bool,
    next_due_at: Duration,
    current: Batch,
    flight: Flight,
    /// No batch follows `next`.
    is_sealed: bool,
    /// The number of batches that have left `next`, and the number that have ended.
    begun: u64,
    ended: Rc<Cell<u64>>,
}

impl Committer {
    /// `room` is the claim of a saved room.
    pub(crate) fn new(queue: Arc<StoreQueue>, room: Option<Claim>) -> Self {
        Self {
            queue,
            room,
            reply: Reply::new(),
            next: Batch::default(),
            is_next_closed: false,
            next_due_at: Duration::ZERO,
            current: Batch::default(),
            flight: Flight::Idle,
            is_sealed: false,
            begun: 0,
            ended: Rc::default(),
        }
    }

    /// Returns the entries of the next commit, to append to.
    pub(crate) fn entries(&mut self) -> &mut Vec<u8> {
        &mut self.next.commit.entries
    }

    /// Releases a claim when the next commit is durable, and hurries that commit, because the next owner waits for it.
    pub(crate) fn release_after_commit(&mut self, claim: Claim) {
        self.next.claims.push(claim);
        self.hurry();
    }

    /// Makes the next commit due now.
    pub(crate) fn hurry(&mut self) {
        self.next_due_at = Duration::ZERO;
    }

    /// Records that the room has changes for the next commit.
    pub(crate) fn record_change(&mut self, now: Duration) {
        self.next.changed_at.get_or_insert(now);
    }

    /// Returns whether the room should write its changes, and close the batch.
    pub(crate) fn is_due(&self, now: Duration) -> bool {
        self.flight == Flight::Idle && now >= self.next_due_at && !self.is_sealed
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.is_sealed
    }

    /// Ends the next commit. `waiters` is returned when it is durable. With `is_last`, no commit can follow.
    pub(crate) fn close_batch(&mut self, now: Duration, waiters: u64, is_last: bool) {
        self.record_change(now);
        self.next.waiters = waiters;
        self.is_next_closed = true;
        self.is_sealed = is_last;
        self.next_due_at = now + COMMIT_INTERVAL;
        self.send(now);
    }

    /// Discards the next commit, and allows no later one. The commit in flight continues.
    pub(crate) fn discard_next(&mut self) {
        self.current.claims.append(&mut self.next.claims);
        self.is_next_closed = false;
        self.is_sealed = true;
        self.end_if_finished();
    }

    /// Stops waiting for the store.
    pub(crate) fn abandon(&mut self) {
        self.flight = Flight::Idle;
        self.discard_next();
    }

    /// Returns whether the last commit has ended.
    pub(crate) fn is_finished(&self) -> bool {
        self.is_sealed && !self.is_next_closed && self.flight == Flight::Idle
    }

    /// Returns the age of the oldest change that is not durable.
    pub(crate) fn oldest_unsaved(&self, now: Duration) -> Duration {
        let oldest = if self.flight == Flight::Idle { &self.next } else { &self.current };
        oldest.changed_at.map_or(Duration::ZERO, |at| now.saturating_sub(at))
    }

    /// Returns a counter, and the value that it reaches when the next commit has ended.
    pub(crate) fn progress(&self) -> (Rc<Cell<u64>>, u64) {
        (self.ended.clone(), self.begun + 1)
    }

    /// Takes the store's answer, and sends what is due.
    pub(crate) fn poll(&mut self, now: Duration) -> Option<CommitOutcome> {
        let answer = if self.flight == Flight::Sent { self.reply.take() } else { None };
        let outcome = answer.and_then(|(commit, result)| {
            self.current.commit = commit;
            self.handle_answer(now, result)
        });
        self.send(now);
        outcome
    }

    fn handle_answer(&mut self, now: Duration, result: Result<(), StoreError>) -> Option<CommitOutcome> {
        if let Err(error) = result {
            self.queue.stats.record_failure(error.kind);
            if error.kind == StoreErrorKind::Fenced {
                self.abandon();
                return Some(CommitOutcome::Fenced(error));
            }
            self.flight = Flight::SendAt(now + COMMIT_RETRY);
            return None;
        }
        if !self.current.commit.entries.is_empty() {
            self.queue.stats.record_commit(self.oldest_unsaved(now));
        }
        self.flight = Flight::Idle;
        self.current.commit.entries.clear();
        self.current.claims.clear();
        self.current.changed_at = None;
        self.ended.set(self.begun);
        self.end_if_finished();
        Some(CommitOutcome::Durable(self.current.waiters))
    }

    fn send(&mut self, now: Duration) {
        if self.flight == Flight::Idle && std::mem::take(&mut self.is_next_closed) {
            std::mem::swap(&mut self.current, &mut self.next);
            self.begun += 1;
            self.flight = Flight::SendAt(now);
        }
        if !matches!(self.flight, Flight::SendAt(at) if now >= at) {
            return;
        }
        self.flight = Flight::Sent;
        let mut commit = std::mem::take(&mut self.current.commit);
        commit.room = self.room.as_ref().and_then(|claim| match claim.key() {
            SaveKey::Room(name) => Some((name, claim.token())),
            SaveKey::Player(_) => None,
        });
        if commit.entries.is_empty() {
            self.reply.clone().send((commit, Ok(())));
        } else if let Some(StoreRequest::Commit(commit, reply)) =
            self.queue.push(StoreRequest::Commit(commit, self.reply.clone()))
        {
            reply.send((
                commit,
                Err(StoreError::new(StoreErrorKind::Unavailable, "the store's queue is full")),
            ));
        }
    }

    fn end_if_finished(&mut self) {
        if self.is_finished() {
            self.current.claims.clear();
            self.room = None;
            self.ended.set(u64::MAX);
        }
    }
}
