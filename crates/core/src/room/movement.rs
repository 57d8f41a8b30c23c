//! Validates the moves that clients request: the bounds check, the speed limit and the game's hook.

use std::time::Duration;

use glam::Vec3;
use roomcast_wire::PlayerId;
use roomcast_wire::limits::MAX_SAVED_TRAVEL;

use super::{Game, Room};
use crate::protocol::Refusal;
use crate::stopwatch::Hook;
use crate::world::Kind;

/// How a room treats the moves that clients request. A refused move changes nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Movement {
    /// A player may move to any position within the bounds (client authority). This is the default.
    Teleport,
    /// A player may move at most this distance per second. A player can accumulate up to [`MAX_SAVED_TRAVEL`] of
    /// unused travel time, so that moves that arrive in a burst are still accepted.
    TopSpeed(f32),
    /// Only the game moves players. Every move from a client is refused.
    Server,
    /// Players send [inputs](crate::Client::send_input) instead of moves, and the game moves them in its
    /// [`input`](Game::input) hook. Use this for client-side prediction with an authoritative server.
    Inputs,
}

impl Movement {
    pub(super) fn accepts_moves(self) -> bool {
        matches!(self, Self::Teleport | Self::TopSpeed(_))
    }
}

/// A rate limiter for distance (GCRA). It holds the room time at which the player, at top speed, would finish all the
/// moves that have been accepted.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct SpeedLimiter(Duration);

impl SpeedLimiter {
    /// Returns the limiter's state after `seconds` more of travel, or `None` if that exceeds the limit.
    fn after(self, seconds: f32, now: Duration) -> Option<Self> {
        let spent = self.0.max(now) + Duration::try_from_secs_f32(seconds).ok()?.min(2 * MAX_SAVED_TRAVEL);
        (spent <= now + MAX_SAVED_TRAVEL).then_some(Self(spent))
    }
}

impl Room {
    /// Sets how the room treats the moves that clients request.
    pub fn set_movement(&mut self, movement: Movement) {
        if std::mem::replace(&mut self.movement, movement) != movement {
            self.clear_inputs();
            self.send_unsent_teleports();
        }
    }

    /// Validates and applies a client's move. `teleport` is the number of the last teleport that the client knew
    /// about.
    ///
    /// Returns [`Refusal::Malformed`] only if `to` is outside the bounds or is NaN, or if the game's hook returns it.
    #[inline]
    pub(super) fn move_player(
        &mut self,
        game: &mut dyn Game,
        id: PlayerId,
        to: Vec3,
        teleport: Option<u32>,
    ) -> Result<(), Refusal> {
        let (low, high) = self.bounds();
        if !(to.cmpge(low) & to.cmple(high)).all() {
            return Err(Refusal::Malformed);
        }
        let player = self.players.get(id).ok_or(Refusal::NotFound)?;
        if player.teleports.is_stale_move(teleport) {
            if player.teleports.block_all_moves() {
                let advice = "it is moved so often that all its own moves are discarded; \
                            correct a move in `allow_move`, or use `Movement::Inputs`";
                self.log_fault("set_position", &"a player", &advice);
            }
            return Ok(());
        }
        let avatar = player.avatar;
        let from = self.world.entity(avatar)?.position;
        let speed_limiter = match self.movement {
            Movement::Teleport => None,
            Movement::TopSpeed(speed) => Some(
                player
                    .speed_limiter
                    .after(from.distance(to) / speed, self.time())
                    .ok_or(Refusal::NotAllowed)?,
            ),
            Movement::Server | Movement::Inputs => return Err(Refusal::NotAllowed),
        };
        let to = self.run_hook(Hook::AllowMove, |room| game.allow_move(room, id, to))?;
        // The hook itself may have teleported the player.
        if self.players.get(id).is_none_or(|player| player.teleports.is_stale_move(teleport)) {
            return Ok(());
        }
        let changes = self.world.changes;
        if let Err(error) = self.write_field(avatar, 0, |world| world.set_position(avatar, to)) {
            return Err(self.field_fault("allow_move", Kind::PLAYER, 0, error).into());
        }
        self.world.changes = changes;
        let player = self.players.get_mut(id).ok_or(Refusal::NotFound)?;
        player.teleports.record_move();
        if let Some(speed_limiter) = speed_limiter {
            player.speed_limiter = speed_limiter;
        }
        Ok(())
    }
}
