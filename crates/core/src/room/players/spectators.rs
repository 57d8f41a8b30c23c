//! Spectators: clients that watch a room, and that have no avatar. The other clients are not told about them.

use glam::Vec3;
use roomcast_wire::{InvalidValue, PlayerId};

use super::{NO_AVATAR, Player, Players};
use crate::netcode::ClientId;
use crate::room::Room;
use crate::world::{Cell, WorldError};

/// The place from which a spectator watches.
#[derive(Debug)]
pub(in crate::room) struct Viewpoint {
    pub(in crate::room) position: Vec3,
    pub(in crate::room) cell: Cell,
}

impl Players {
    pub(in crate::room) fn spectators_near(
        &self,
        point: Vec3,
        distance: f32,
    ) -> impl Iterator<Item = PlayerId> {
        self.spectators.iter().filter_map(move |spectator| {
            (spectator.viewpoint.as_ref()?.position.distance(point) <= distance).then_some(spectator.id)
        })
    }
}

impl Room {
    /// Sets how many spectators the room admits, in addition to its players. It affects only later joins, and the
    /// default is zero. [`Game::joins_as_spectator`](crate::Game::joins_as_spectator) decides who is one.
    ///
    /// A spectator has a [`PlayerId`] and a connection, but no avatar, and it is not among the
    /// [`players`](Self::players). It receives what a player without a team would receive at its
    /// [viewpoint](Self::set_viewpoint). It can send the game's own messages and calls, and nothing else.
    pub fn set_max_spectators(&mut self, max: usize) {
        self.players.max_spectators = max;
    }

    /// Returns the spectators in the order in which they joined, including those who are away.
    pub fn spectators(&self) -> &[PlayerId] {
        self.players.spectators.ids()
    }

    /// Returns whether an id belongs to a spectator.
    pub fn is_spectator(&self, player: PlayerId) -> bool {
        self.players.spectators.get(player).is_some()
    }

    /// Returns the place from which a spectator watches. It starts at the origin.
    pub fn viewpoint(&self, spectator: PlayerId) -> Option<Vec3> {
        Some(self.players.spectators.get(spectator)?.viewpoint.as_ref()?.position)
    }

    /// Sets the place from which a spectator watches. It decides which sectors the spectator sees, and whether
    /// [`To::Near`](crate::To::Near) reaches it. To follow a player, call this in every tick.
    ///
    /// # Errors
    /// If there is no such spectator, or `position` is not finite.
    pub fn set_viewpoint(&mut self, spectator: PlayerId, position: Vec3) -> Result<(), WorldError> {
        let viewpoint = self.players.spectators.get_mut(spectator).and_then(|found| found.viewpoint.as_mut());
        let viewpoint = viewpoint.ok_or(WorldError::NotFound)?;
        if !position.is_finite() {
            return Err(self.fault("set_viewpoint", position, InvalidValue::OutOfRange).into());
        }
        let cell = self.world.grid.cell_after_move(viewpoint.cell, position);
        if cell != viewpoint.cell {
            self.world.crossings.record(viewpoint.cell, cell, Some(spectator));
        }
        **viewpoint = Viewpoint { position, cell };
        Ok(())
    }

    pub(super) fn free_spectator_places(&self) -> usize {
        self.players.max_spectators.saturating_sub(self.spectators().len())
    }

    pub(super) fn add_spectator(&mut self, client_id: ClientId) -> Option<PlayerId> {
        let id = self.players.next_id().filter(|_| self.free_spectator_places() > 0)?;
        let position = self.origin();
        let viewpoint = Some(Box::new(Viewpoint { position, cell: self.world.grid.cell_at(position) }));
        self.players.push(Player { viewpoint, ..Player::new(id, NO_AVATAR, Some(client_id)) });
        Some(id)
    }
}
