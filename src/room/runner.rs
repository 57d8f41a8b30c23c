//! A room with its game: the one door through which inputs enter, and the wall at which a panic stops.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{App, Game, Reason, Room, Setup, Supply};
use crate::connection::ClientId;
use crate::wire::PlayerId;

/// Something that happens to a room.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Input<'a> {
    Join {
        client_id: ClientId,
        user_data: &'a [u8],
    },
    /// A [`ToServer`](super::protocol::ToServer), as the client sent it.
    Message {
        player: PlayerId,
        bytes: &'a [u8],
    },
    /// A player's connection is gone.
    Lost {
        player: PlayerId,
        reason: Reason,
    },
    /// An operator removes a player.
    Kick {
        player: PlayerId,
        why: &'a str,
    },
    Tick,
    Drain,
    /// Everyone is dismissed, and nothing follows.
    Close {
        reason: Reason,
    },
}

/// What the game said as it panicked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the game panicked: {0}")]
pub(crate) struct Panicked(String);

fn contain<T>(run: impl FnOnce() -> T) -> Result<T, Panicked> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|panic: Box<dyn Any + Send>| {
        let text =
            panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Panicked(text.unwrap_or("no message").into())
    })
}

pub(crate) struct Runner {
    pub(crate) room: Room,
    pub(crate) game: Box<dyn Game>,
}

impl Runner {
    pub(crate) fn open(app: &App, setup: Setup, supply: Supply) -> Result<Self, Panicked> {
        contain(|| {
            let mut room = Room::new(setup, Arc::clone(&app.layout), supply);
            let game = (app.open)(&mut room);
            room.is_opening = false;
            Self { room, game }
        })
    }

    /// After an error the room is in no state to go on, and can only be [discarded](Self::discard).
    #[inline]
    pub(crate) fn apply(&mut self, input: Input<'_>) -> Result<(), Panicked> {
        contain(|| self.room.apply(&mut *self.game, input))
    }

    /// Whether the game has asked for the room to close.
    pub(crate) fn wants_to_close(&self) -> bool {
        self.room.wants_to_close
    }

    /// Drops the room, whose game may panic even in that.
    pub(crate) fn discard(self) -> Result<(), Panicked> {
        contain(|| drop(self))
    }
}

impl Room {
    #[inline]
    fn apply(&mut self, game: &mut dyn Game, input: Input<'_>) {
        match input {
            Input::Join { client_id, user_data } => self.join(game, client_id, user_data),
            Input::Message { player, bytes } => self.receive(game, player, bytes),
            Input::Lost { player, reason } => self.lose(game, player, reason),
            Input::Kick { player, why } => self.kick(player, why),
            Input::Tick => self.run_tick(game),
            Input::Drain => game.drain(self),
            Input::Close { reason } => {
                self.for_each_player(|room, player| room.dismiss(player, reason, ""));
                self.see_off(game);
                game.close(self);
            }
        }
        self.see_off(game);
    }
}
