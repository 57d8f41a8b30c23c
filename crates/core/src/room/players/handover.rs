//! The members of a room that is handed over: what the old room forgets of them, and how the new room takes them in.

use roomcast_wire::Malformed;
use roomcast_wire::limits::HANDOVER_GRACE_PERIOD;

use super::spectators::Viewpoint;
use super::{NO_AVATAR, Player, Players};
use crate::room::Room;
use crate::saves::MemberRecord;

impl Players {
    /// Returns the number of the last id that was used.
    pub(in crate::room) fn last_id(&self) -> u32 {
        self.last_id
    }

    pub(in crate::room) fn skip_ids_to(&mut self, last_id: u32) {
        self.last_id = self.last_id.max(last_id);
    }

    /// Ensures that no `leave` hook runs here, because the players stay in the room on its next server.
    pub(in crate::room) fn hand_over(&mut self) {
        for player in self.everyone_mut() {
            player.needs_leave_hook = false;
        }
    }
}

impl Room {
    /// Adds a member whose avatar has been restored. A member that has a client is away until that client arrives.
    pub(in crate::room) fn restore_member(&mut self, member: MemberRecord<'_>) -> Result<(), Malformed> {
        let MemberRecord { player, client, avatar, viewpoint, .. } = member;
        if player.get() <= self.players.last_id
            || !viewpoint.is_finite()
            || (client.is_none() && avatar.is_none())
        {
            return Err(Malformed);
        }
        let viewpoint = Viewpoint { position: viewpoint, cell: self.world.grid.cell_at(viewpoint) };
        self.players.push(Player {
            viewpoint: avatar.is_none().then(|| Box::new(viewpoint)),
            schema_version: client.map_or(0, |client| client.schema_version),
            needs_leave_hook: client.is_some(),
            away_until: client.map(|_| self.time() + HANDOVER_GRACE_PERIOD),
            ..Player::new(
                player,
                avatar.map_or(NO_AVATAR, |avatar| avatar.id),
                client.map(|client| client.id),
            )
        });
        Ok(())
    }

    /// Gives the restored members the room's own grace period, if that is longer. Call it when the room has opened.
    pub(in crate::room) fn extend_grace_periods(&mut self) {
        let until = self.time() + self.players.grace;
        for player in self.players.everyone_mut() {
            player.away_until = player.away_until.map(|earlier| earlier.max(until));
        }
    }

    /// Returns the entities that are hidden from a member, as [`MemberRecord::hidden`] holds them.
    pub(in crate::room) fn hidden_bits(&self, player: &Player) -> Vec<u8> {
        let mut bits = Vec::new();
        let slots = if player.hidden.is_some() { self.world.slots() } else { &[] };
        for entity in slots.iter().filter(|it| it.alive && it.is_filtered && player.hides(it.id.index)) {
            bits.resize(entity.id.index() / 8 + 1, 0);
            bits[entity.id.index() / 8] |= 1 << (entity.id.index % 8);
        }
        bits
    }

    pub(in crate::room) fn restore_hidden(&mut self, MemberRecord { player, hidden, .. }: MemberRecord<'_>) {
        for index in 0..self.world.slots().len().min(8 * hidden.len()) {
            if hidden[index / 8] >> (index % 8) & 1 != 0 {
                // This fails for an entity that was not saved.
                let _ = self.set_hidden_from(self.world.slots()[index].id, player, true);
            }
        }
    }

    /// Finds the cells of the spectators again, after the grid has changed.
    pub(in crate::room) fn update_viewpoint_cells(&mut self) {
        for viewpoint in
            self.players.spectators.iter_mut().filter_map(|spectator| spectator.viewpoint.as_mut())
        {
            viewpoint.cell = self.world.grid.cell_at(viewpoint.position);
        }
    }
}
