//! Bots: players that the game adds and controls, and that have no client.

use roomcast_wire::PlayerId;
use roomcast_wire::limits::MAX_BOTS;

use super::Player;
use crate::protocol::{Arrival, ToClient};
use crate::room::Room;

impl Room {
    /// Adds a bot, which is a player without a connection. Its avatar starts at the origin, and the clients see an
    /// ordinary player. Move it with [`set_position`](Self::set_position), and remove it with [`kick`](Self::kick).
    ///
    /// No hook runs for a bot, not even `join` or `leave`. It does not count towards the room's
    /// [capacity](Self::set_max_players), and it does not keep the room open.
    ///
    /// Returns `None` if the room already has [`MAX_BOTS`] bots, or the maximum number of entities.
    pub fn add_bot(&mut self) -> Option<PlayerId> {
        if self.players.bots == MAX_BOTS {
            return None;
        }
        let player = self.add_player(None)?;
        // The game has not placed or hidden the bot yet. A client handles this message after the next tick's state, and
        // takes the position from there.
        let arrival = Arrival { player, avatar: self.avatar(player)?, position: None };
        self.outputs.send_control(None, ToClient::Entered { arrival });
        Some(player)
    }

    /// Returns whether a player is a [bot](Self::add_bot).
    pub fn is_bot(&self, player: PlayerId) -> bool {
        self.players.get(player).is_some_and(Player::is_bot)
    }
}
