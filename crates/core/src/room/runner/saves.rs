//! The runner's part in saving: passes loads and the store's answers to the room as events, and takes its commits.

use std::time::Duration;

use roomcast_wire::limits::{MAX_MESSAGE_BYTES, MAX_STORE_OUTAGE};

use super::Runner;
use crate::protocol::Reason;
use crate::room::panics::{Panicked, catch_panic};
use crate::room::saves::Ending;
use crate::room::{RoomEvent, SaveError};
use crate::saves::{CommitOutcome, LoadedPlayer};

/// Splits what was loaded into events that fit a recording's entries. There is at least one.
pub(super) fn load_events(bytes: &[u8]) -> impl Iterator<Item = RoomEvent<'_>> {
    let parts = bytes.chunks(MAX_MESSAGE_BYTES).chain(bytes.is_empty().then_some(bytes));
    parts.map(|bytes| RoomEvent::Loaded { bytes })
}

impl Runner {
    /// Gives the room the save of the client that joins next.
    pub(crate) fn load_player(&mut self, LoadedPlayer { claim, fields }: LoadedPlayer) {
        if let Some(writer) = &mut self.room.saves.writer {
            writer.add_player(claim);
        }
        for event in fields.iter().flat_map(|fields| load_events(fields)) {
            self.apply_and_record(event).expect("a load runs none of the game's code");
        }
    }

    /// Handles the store's answer. Returns the reason if the room must close.
    pub(crate) fn poll_saves(&mut self, now: Duration) -> Result<Option<Reason>, Panicked> {
        let all = self.room.saves.waiters_added();
        let Some(writer) = &mut self.room.saves.writer else {
            return self
                .call_waiters(all, if self.has_failed { Err(SaveError::Interrupted) } else { Ok(()) })
                .and(Ok(None));
        };
        match writer.committer.poll(now) {
            Some(CommitOutcome::Durable(waiters)) => self.call_waiters(waiters, Ok(()))?,
            Some(CommitOutcome::Fenced(error)) => {
                tracing::error!(room = ?self.room.name(), %error, "the store has refused a room's changes, and it is closed");
                self.apply_and_record(self.saved_event(all, Err(SaveError::Fenced)))?;
                return Ok(Some(Reason::Fenced));
            }
            None if writer.committer.is_finished() => self.call_waiters(all, Err(SaveError::Interrupted))?,
            None if writer.committer.oldest_unsaved(now) >= MAX_STORE_OUTAGE && !self.room.is_closed => {
                let room = self.room.name();
                tracing::error!(
                    ?room,
                    "a room could not save for {MAX_STORE_OUTAGE:?}, and is closed until the store is back"
                );
                return Ok(Some(Reason::StoreUnavailable));
            }
            None => {}
        }
        Ok(None)
    }

    fn saved_event(&self, waiters: u64, result: Result<(), SaveError>) -> RoomEvent<'static> {
        RoomEvent::Saved { waiters: self.room.saves.waiting_among(waiters), result }
    }

    /// Calls those of the first `waiters` that have not been called.
    fn call_waiters(&mut self, waiters: u64, result: Result<(), SaveError>) -> Result<(), Panicked> {
        match self.saved_event(waiters, result) {
            RoomEvent::Saved { waiters: 0, .. } => Ok(()),
            event => self.apply_and_record(event),
        }
    }

    /// Commits the room's changes if a commit is due. Call it after each tick.
    pub(crate) fn commit_if_due(&mut self, now: Duration) -> Result<(), Panicked> {
        let Some(writer) = &mut self.room.saves.writer else { return Ok(()) };
        if !self.room.world.unsaved.is_empty() {
            writer.committer.record_change(now);
        }
        if writer.committer.is_due(now) { self.commit(now, None) } else { Ok(()) }
    }

    /// Takes the room's last commit. After a panic, a hook may have made only half of a change, so nothing more is saved.
    pub(crate) fn finish_saving(&mut self, now: Duration, ending: Ending<'_>) -> Result<(), Panicked> {
        self.room.saves.is_closed = true;
        let is_sealed = self.room.saves.writer.as_ref().is_none_or(|writer| writer.committer.is_sealed());
        if is_sealed {
            return Ok(());
        }
        let committed = if self.has_failed { Ok(()) } else { self.commit(now, Some(ending)) };
        if let Some(writer) = self.room.saves.writer.as_mut().filter(|_| self.has_failed) {
            writer.release_players();
            writer.committer.discard_next();
        }
        committed
    }

    fn commit(&mut self, now: Duration, ending: Option<Ending<'_>>) -> Result<(), Panicked> {
        let Some(mut writer) = self.room.saves.writer.take() else { return Ok(()) };
        let committed = catch_panic(|| self.room.commit(&*self.game, now, ending, &mut writer));
        self.room.saves.writer = Some(writer);
        self.has_failed |= committed.is_err();
        committed
    }

    /// Returns whether a room that has closed still waits for the store, or has callbacks to call.
    pub(crate) fn is_saving(&self) -> bool {
        let saves = &self.room.saves;
        saves.writer.as_ref().is_some_and(|writer| !writer.committer.is_finished())
            || saves.waiting_among(saves.waiters_added()) > 0
    }

    /// Stops waiting for the store.
    pub(crate) fn abandon_saves(&mut self) {
        if let Some(writer) = self.room.saves.writer.as_mut().filter(|writer| !writer.committer.is_finished())
        {
            writer.committer.abandon();
            tracing::error!(room = ?self.room.name(), "the server stops while the store is down, so a room's last changes are lost");
        }
    }

    /// Returns the age of the room's oldest change that is not durable.
    pub(crate) fn oldest_unsaved(&self, now: Duration) -> Duration {
        let committer = self.room.saves.writer.as_ref().map(|writer| &writer.committer);
        committer.filter(|it| !it.is_finished()).map_or(Duration::ZERO, |it| it.oldest_unsaved(now))
    }
}
