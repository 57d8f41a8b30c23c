//! A room's saved data, and the game's API for it.
//!
//! What the game can observe comes from recorded events: a load, and the news that changes are durable. Writing the changes
//! is not observable, so only a live room with a store has a [`Writer`].

mod fields;
mod restore;
mod writer;

use std::any::type_name;
use std::collections::VecDeque;

use roomcast_wire::limits::{MAX_SAVE_BYTES, MAX_SAVE_WAITERS};
use roomcast_wire::{Decode, Encode, decode, encode};

pub(crate) use self::writer::{Ending, Writer};
use super::{Game, Room};
use crate::protocol::Refusal;
use crate::stopwatch::Hook;

/// Why a room cannot confirm that its changes are durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// Another owner has loaded the room or one of its players. The room closes with
    /// [`Reason::Fenced`](crate::Reason::Fenced). The store has either all of the changes or none of them.
    #[error("another server has loaded this room's saved data")]
    Fenced,
    /// The game has panicked, or the server has stopped while the store was down. The store has either all of the changes
    /// or none of them.
    #[error("the room has ended before its changes were saved")]
    Interrupted,
    /// The room has closed, and saves no more changes.
    #[error("the room has closed, and saves no more changes")]
    Closed,
    /// The maximum number of callbacks are waiting already. The changes are saved all the same.
    #[error("{MAX_SAVE_WAITERS} callbacks are waiting for the store already")]
    TooManyWaiters,
}

impl From<SaveError> for Refusal {
    fn from(_: SaveError) -> Self {
        Self::Internal
    }
}

/// Receives the game's own state in [`Game::save`].
#[derive(Debug)]
pub struct SavedState<'a> {
    /// The struct that the schema names.
    name: &'static str,
    bytes: &'a mut Vec<u8>,
    is_written: bool,
}

impl SavedState<'_> {
    /// Saves `state`, which must have the type that the schema's `<room state="…">` names.
    ///
    /// # Panics
    /// If it has another type, does not fit the schema, or has more than [`MAX_SAVE_BYTES`]. The room then closes, and its
    /// last commit stays in the store.
    pub fn write<'a, T: Encode + Decode<'a>>(&mut self, state: &T) {
        let name = self.name;
        assert!(
            T::SCHEMA_NAME == Some(name),
            "the room's saved state is a {name}, not a {}",
            type_name::<T>()
        );
        self.write_unchecked(state);
    }

    /// Like [`write`](Self::write), for a game in another language, whose state is already encoded.
    #[doc(hidden)]
    pub fn write_unchecked(&mut self, state: &impl Encode) {
        let name = self.name;
        self.bytes.clear();
        encode(state, self.bytes)
            .unwrap_or_else(|error| panic!("the room's {name} cannot be saved: {error}"));
        let len = self.bytes.len();
        assert!(len <= MAX_SAVE_BYTES, "the room's {name} has {len} bytes; a save holds {MAX_SAVE_BYTES}");
        self.is_written = true;
    }
}

type Waiter = Box<dyn FnOnce(&mut dyn Game, &mut Room, Result<(), SaveError>)>;

#[derive(Default)]
pub(crate) struct Saves {
    /// The saved fields of the player who joins next.
    pub(super) loaded: Option<Vec<u8>>,
    is_restored: bool,
    restored_state: Option<Vec<u8>>,
    is_deleted: bool,
    /// Whether later changes are not saved.
    pub(super) is_closed: bool,
    waiters: VecDeque<Waiter>,
    /// The number of waiters that have been called.
    waiters_called: u64,
    pub(crate) writer: Option<Box<Writer>>,
}

impl Saves {
    /// Returns the number of waiters that there have ever been.
    pub(super) fn waiters_added(&self) -> u64 {
        self.waiters_called + self.waiters.len() as u64
    }

    /// Returns how many of the first `added` waiters have not been called yet.
    pub(super) fn waiting_among(&self, added: u64) -> u32 {
        added.saturating_sub(self.waiters_called) as u32
    }
}

impl Room {
    /// Calls `then` when all the changes to saved data so far are durable, including those that the running hook still
    /// makes. Use it to answer a purchase. Callbacks run in the order in which they were added, just before a later tick.
    ///
    /// While the store is down, `then` waits, even after the room has closed. Without a store, it is called at the next tick.
    ///
    /// # Panics
    /// Panics when `then` is due, if the room's game is not of the type `G`.
    pub fn when_saved<G: Game>(
        &mut self,
        then: impl FnOnce(&mut G, &mut Room, Result<(), SaveError>) + 'static,
    ) -> Result<(), SaveError> {
        if self.saves.is_closed {
            return Err(SaveError::Closed);
        } else if self.saves.waiters.len() >= MAX_SAVE_WAITERS {
            return Err(SaveError::TooManyWaiters);
        }
        self.saves
            .waiters
            .push_back(Box::new(move |game, room, result| then(game.downcast("when_saved"), room, result)));
        if let Some(writer) = &mut self.saves.writer {
            writer.committer.hurry();
        }
        Ok(())
    }

    /// Returns whether the room has opened from a save. Its saved entities then exist already, so do not spawn them again.
    /// After a handover, so do its players, bots and spectators.
    pub fn is_restored(&self) -> bool {
        self.saves.is_restored
    }

    /// Returns the game's own state as it was [saved](Game::save) before the room opened, if it was.
    ///
    /// # Panics
    /// If `T` is not the type that the schema's `<room state="…">` names.
    pub fn saved_state<'a, T: Decode<'a>>(&'a self) -> Option<T> {
        let name = type_name::<T>();
        let is_declared = self.schema.room_state.is_some() && T::SCHEMA_NAME == self.schema.room_state;
        assert!(is_declared, "{name} is not the `state` of the schema's <room>");
        self.encoded_state()
            .map(|bytes| decode(bytes).unwrap_or_else(|_| panic!("the saved {name} is malformed")))
    }

    /// Like [`saved_state`](Self::saved_state), for a game in another language.
    #[doc(hidden)]
    pub fn encoded_state(&self) -> Option<&[u8]> {
        self.saves.restored_state.as_deref()
    }

    /// Deletes the room's save when the room closes, so that it next opens as a new room. Call it when a match is over. The
    /// players keep their own saves.
    pub fn delete_save(&mut self) {
        self.saves.is_deleted = true;
    }

    /// Calls the oldest waiters.
    pub(super) fn call_waiters(&mut self, game: &mut dyn Game, count: u32, result: Result<(), SaveError>) {
        self.saves.is_closed |= result.is_err();
        for _ in 0..count {
            let Some(waiter) = self.saves.waiters.pop_front() else { return };
            self.saves.waiters_called += 1;
            self.timed(Hook::SaveCallback, |room| waiter(game, room, result));
        }
    }
}
