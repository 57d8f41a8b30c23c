//! Rooms that have closed while their jobs or their last commits are still running.
//!
//! Such a room has no players and runs no ticks. It still receives the results of its jobs, so that a save can
//! continue in a second job. Its name stays in use, on this loop and in the directory, until the last result arrives.

use std::time::Duration;

use roomcast_wire::limits::LOAD_TIMEOUT;

use super::ServerCore;
use super::join_error::JoinError;
use super::rooms::log_panic;
use crate::netcode::RoomName;
use crate::room::Runner;

struct ClosingRoom {
    name: RoomName,
    runner: Runner,
    closed_at: Duration,
    /// Another server has taken the name over.
    is_lost: bool,
}

#[derive(Default)]
pub(crate) struct ClosingRooms(Vec<ClosingRoom>);

impl ClosingRooms {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Iterates over the names that this server still owns.
    pub(crate) fn held_names(&self) -> impl Iterator<Item = RoomName> {
        self.0.iter().filter(|room| !room.is_lost).map(|room| room.name)
    }

    pub(super) fn runners(&self) -> impl Iterator<Item = &Runner> {
        self.0.iter().map(|room| &room.runner)
    }

    pub(super) fn holds(&self, name: RoomName) -> bool {
        self.held_names().any(|held| held == name)
    }

    pub(super) fn contains(&self, name: RoomName) -> bool {
        self.0.iter().any(|room| room.name == name)
    }

    /// Returns why a room's save cannot be loaded yet, if the room is closing. A caller does not wait longer than for a load.
    pub(super) fn check_loadable(&self, name: RoomName, now: Duration) -> Result<(), JoinError> {
        match self.0.iter().find(|room| room.name == name) {
            Some(room) if now >= room.closed_at + LOAD_TIMEOUT => Err(JoinError::StoreUnavailable),
            Some(_) => Err(JoinError::Loading),
            None => Ok(()),
        }
    }

    /// Adds a room whose game has closed. If it waits for nothing, it is dropped immediately.
    pub(super) fn add(&mut self, name: RoomName, runner: Runner, now: Duration) {
        if is_busy(&runner) {
            self.0.push(ClosingRoom { name, runner, closed_at: now, is_lost: false });
        } else {
            discard(name, runner);
        }
    }

    pub(super) fn mark_lost(&mut self, name: RoomName) {
        if let Some(room) = self.0.iter_mut().find(|room| room.name == name) {
            room.is_lost = true;
        }
    }
}

impl ServerCore {
    /// Delivers job results to the rooms that have closed, and drops each room whose last job has finished. Returns
    /// whether any such room remains.
    ///
    /// [`tick`](Self::tick) calls this. At the end, call [`shut_down`](Self::shut_down) and this in turn until it
    /// returns `false`, so that the games finish saving. Each `shut_down` gives the current time, without which a save
    /// that keeps failing does not reach its deadline.
    pub fn poll_closing_rooms(&mut self) -> bool {
        for ClosingRoom { name, runner, closed_at, .. } in &mut self.closing.0 {
            if let Err(panicked) = runner.take_results(self.now.saturating_sub(*closed_at)) {
                log_panic(*name, &panicked);
            }
            if self.give_up_saving_at.is_some_and(|deadline| self.now >= deadline) {
                runner.abandon_saves();
            }
            if let Err(panicked) = runner.poll_saves(self.now) {
                log_panic(*name, &panicked);
            }
            runner.room.outputs.clear();
        }
        for room in self.closing.0.extract_if(.., |room| !is_busy(&room.runner)) {
            discard(room.name, room.runner);
        }
        !self.closing.0.is_empty()
    }
}

fn is_busy(runner: &Runner) -> bool {
    runner.room.has_jobs() || runner.is_saving()
}

fn discard(name: RoomName, runner: Runner) {
    if let Err(panicked) = runner.discard() {
        log_panic(name, &panicked);
    }
}
