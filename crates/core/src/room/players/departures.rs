//! How players leave a room: kicks, transfers and lost connections. Each departure is announced to the clients once.

use roomcast_wire::limits::MAX_TOKEN_GAME_BYTES;
use roomcast_wire::{InvalidValue, PlayerId};

use crate::netcode::RoomName;
use crate::protocol::{Peer, Reason, ToClient, truncate_detail};
use crate::room::output::Bytes;
use crate::room::{Game, Output, Room};
use crate::stopwatch::Hook;
use crate::world::{Cell, WorldError};

/// A queued departure. It is processed between hooks, so that no player disappears while a hook runs.
#[derive(Debug)]
pub(super) enum Departure {
    Disconnect { reason: Reason, detail: Bytes },
    Transfer { room: Bytes, user_data: Bytes },
}

impl Room {
    /// Disconnects a player after the running hook returns. Its client receives the text `why`. This also
    /// removes a bot or a spectator.
    pub fn kick(&mut self, player: PlayerId, why: &str) {
        self.disconnect(player, Reason::Kicked, why);
    }

    /// Moves a player to another room after the running hook returns. That room receives `user_data` in its
    /// [`Joiner`](crate::Joiner). If that room refuses the player, the connection ends with the reason for the
    /// refusal. A bot only leaves this room. To keep players here if they cannot enter, use
    /// [`transfer_group`](Self::transfer_group).
    ///
    /// # Errors
    /// If the player is not in this room, or `user_data` is longer than [`MAX_TOKEN_GAME_BYTES`].
    pub fn transfer(&mut self, player: PlayerId, room: RoomName, user_data: &[u8]) -> Result<(), WorldError> {
        self.players.get(player).ok_or(WorldError::NotFound)?;
        if user_data.len() > MAX_TOKEN_GAME_BYTES {
            let error = self.fault("transfer", room.as_str().escape_debug(), InvalidValue::UserDataTooLong);
            return Err(error.into());
        }
        let room = self.outputs.store(room.as_str().as_bytes());
        let user_data = self.outputs.store(user_data);
        self.players.departures.push_back((player, Departure::Transfer { room, user_data }));
        Ok(())
    }

    pub(in crate::room) fn disconnect(&mut self, player: PlayerId, reason: Reason, detail: &str) {
        let detail = self.outputs.store(truncate_detail(detail).as_bytes());
        self.players.departures.push_back((player, Departure::Disconnect { reason, detail }));
    }

    /// Starts the grace period of a player whose connection has ended, or removes the player if it may not resume.
    pub(in crate::room) fn handle_lost_connection(
        &mut self,
        game: &mut dyn Game,
        id: PlayerId,
        reason: Reason,
    ) {
        let until = self.time() + self.players.grace;
        let may_resume =
            self.has_grace() && matches!(reason, Reason::TimedOut | Reason::Replaced | Reason::TooSlow);
        match self.players.get_mut(id) {
            Some(player) if may_resume => {
                self.calls.cancel(Some(Peer { player: Some(id), generation: player.generation }));
                player.away_until = Some(until);
                self.timed(Hook::Away, |room| game.away(room, id));
            }
            _ => self.disconnect(id, reason, ""),
        }
    }

    pub(in crate::room) fn end_grace_periods(&mut self) {
        let now = self.time();
        let everyone = self.players.roster.iter().chain(self.players.spectators.iter());
        let overdue = everyone.filter(|player| player.away_until.is_some_and(|until| until <= now));
        self.players.departures.extend(
            overdue
                .map(|player| (player.id, Departure::Disconnect { reason: Reason::TimedOut, detail: 0..0 })),
        );
    }

    /// Discards the departures that hooks have queued.
    pub(in crate::room) fn discard_departures(&mut self) {
        self.players.departures.clear();
    }

    /// Queues the departure of every player, bot and spectator.
    pub(in crate::room) fn disconnect_all(&mut self, reason: Reason) {
        self.for_each_player(|room, player| room.disconnect(player, reason, ""));
        for index in 0..self.spectators().len() {
            self.disconnect(self.spectators()[index], reason, "");
        }
    }

    /// Processes the queued departures, including those that the `leave` hooks queue in turn.
    pub(in crate::room) fn process_departures(&mut self, game: &mut dyn Game) {
        while let Some((player, departure)) = self.players.departures.pop_front() {
            let Some(departing) = self.players.get_mut(player) else { continue };
            let needs_leave_hook = std::mem::take(&mut departing.needs_leave_hook);
            // Only a spectator itself is told that it has left.
            let told = departing.is_spectator().then_some(player);
            let (reason, output) = match departure {
                Departure::Disconnect { reason, detail } => {
                    (reason, Output::Disconnect { player, reason, detail })
                }
                Departure::Transfer { room, user_data } => {
                    (Reason::Transferred, Output::Transfer { player, room, user_data })
                }
            };
            if needs_leave_hook {
                // If the hook panics, the next call removes the player without running the hook again.
                self.players.departures.push_front((player, Departure::Disconnect { reason, detail: 0..0 }));
                self.run_saving_hook(Hook::Leave, |room| game.leave(room, player, reason));
            }
            let centre = self.remove(player);
            self.outputs.send_control(told, ToClient::Left { player });
            self.outputs.list.push(output);
            self.leave_sectors(game, None, centre, None);
        }
    }

    /// Removes a player, and despawns or passes on its entities. Returns the cell around which it kept sectors loaded.
    pub(super) fn remove(&mut self, id: PlayerId) -> Option<Cell> {
        self.save_departure(id);
        let player = self.players.remove(id)?;
        self.calls.cancel(Some(Peer { player: Some(id), generation: player.generation }));
        let effect = self.world.layout.effect();
        // A player's effects continue until their lifetime ends.
        let owned = self.world.owned_by(id).filter(|entity| entity.kind != effect);
        self.players.owned_entities.extend(owned.map(|entity| entity.id));
        for index in 0..self.players.owned_entities.len() {
            self.handle_owner_left(self.players.owned_entities[index]);
        }
        self.players.owned_entities.clear();
        player.centre.filter(|_| !player.is_spectator())
    }
}
