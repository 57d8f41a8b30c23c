//! How clients enter a room: joining and resuming. Each arrival is announced to the clients once.

use glam::Vec3;
use roomcast_wire::{Audience, PlayerId};

use super::Player;
use crate::netcode::ClientId;
use crate::protocol::{Arrival, Item, Peer, Reason, Rest, ToClient, truncate_detail};
use crate::room::teleports::Teleports;
use crate::room::{Game, Joiner, Output, Room};
use crate::stopwatch::Hook;
use crate::world::Kind;

impl Room {
    /// Returns whether `client_id` can enter while `reserved` places are held for other clients. With `may_spectate`,
    /// the free places for spectators count too. A client that is already in the room always can.
    pub(crate) fn has_capacity_for(&self, client_id: ClientId, reserved: usize, may_spectate: bool) -> bool {
        let for_spectators = if may_spectate { self.free_spectator_places() } else { 0 };
        self.free_player_places().saturating_add(for_spectators) > reserved
            || self.find_client(client_id).is_some()
    }

    fn free_player_places(&self) -> usize {
        self.players.max.map_or(usize::MAX, |max| max.saturating_sub(self.human_players()))
    }

    fn find_client(&self, client_id: ClientId) -> Option<PlayerId> {
        self.clients().find(|&(_, other)| other == client_id).map(|(player, _)| player)
    }

    pub(in crate::room) fn join(
        &mut self,
        game: &mut dyn Game,
        client_id: ClientId,
        user_data: &[u8],
        schema_version: u32,
    ) {
        let save = self.saves.loaded.take();
        if let Some(player) = self.find_client(client_id) {
            self.set_schema_version(player, schema_version);
            return self.resume(game, player);
        }
        let added = if self
            .timed(Hook::JoinsAsSpectator, |room| game.joins_as_spectator(room, client_id, user_data))
        {
            self.add_spectator(client_id).ok_or("the room has no place for a spectator")
        } else {
            let has_place = self.free_player_places() > 0;
            has_place.then(|| self.add_player(Some(client_id))).flatten().ok_or("the room is full")
        };
        if !added.is_ok_and(|player| self.avatar(player).is_some())
            && let Some(writer) = &mut self.saves.writer
        {
            writer.release_player(client_id);
        }
        let player = match added {
            Ok(player) => player,
            Err(why) => return self.reject(Reason::Full, why),
        };
        self.set_schema_version(player, schema_version);
        if save.as_ref().is_some_and(|fields| self.restore_player(player, fields).is_err()) {
            self.remove(player);
            return self.reject(Reason::SaveUnreadable, "");
        }
        let has_save = save.is_some();
        let first_output = self.outputs.list.len();
        let joiner =
            Joiner { player, client_id, user_data, schema_version, has_save, has_new_user_data: true };
        if let Err(why) = self.timed(Hook::Join, |room| game.join(room, &joiner)) {
            self.remove(player);
            return self.reject(Reason::Refused, &why);
        }
        if let Some(joined) = self.players.get_mut(player) {
            joined.needs_leave_hook = true;
            if !has_save && !joined.is_spectator() && self.schema.saves_players() {
                self.world.unsaved.mark(joined.avatar.index());
            }
        }
        // The roster contains the position that the `join` hook chose, so it is written after the hook. It must be
        // sent before the hook's messages, so the outputs are then rotated.
        let hook_outputs = self.outputs.list.len() - first_output;
        if let Some(arrival) = self.players.roster.get(player).map(|joined| self.arrival(joined)) {
            self.assign_orphans(player);
            self.outputs.send_control(None, ToClient::Entered { arrival });
        }
        // The bots that the hook has added are announced among the hook's messages.
        self.admit(player, |other| other <= player);
        self.outputs.list[first_output..].rotate_left(hook_outputs);
    }

    fn set_schema_version(&mut self, player: PlayerId, version: u32) {
        if let Some(player) = self.players.get_mut(player) {
            player.schema_version = version;
        }
    }

    fn reject(&mut self, reason: Reason, why: &str) {
        let detail = self.outputs.store(truncate_detail(why).as_bytes());
        self.outputs.list.push(Output::Reject { reason, detail });
    }

    /// Adds a player or a bot to the roster, and spawns its avatar.
    pub(super) fn add_player(&mut self, client_id: Option<ClientId>) -> Option<PlayerId> {
        let id = self.players.next_id()?;
        let avatar = self.world.spawn(Kind::PLAYER, self.origin()).ok()?;
        self.world.set_owner(avatar, Some(id)).ok()?;
        self.players.push(Player::new(id, avatar, client_id));
        Some(id)
    }

    /// Returns the point within the bounds that is nearest to the origin.
    pub(super) fn origin(&self) -> Vec3 {
        let (low, high) = self.bounds();
        Vec3::ZERO.clamp(low, high)
    }

    /// Asks the game whether a player may resume with a new token. If the player is still in the room afterwards, the
    /// `Join` event that follows resumes it.
    pub(in crate::room) fn reconnect(
        &mut self,
        game: &mut dyn Game,
        player: PlayerId,
        user_data: &[u8],
        has_new_user_data: bool,
        schema_version: u32,
    ) {
        let Some(client_id) = self.client_id(player) else { return };
        let joiner =
            Joiner { player, client_id, user_data, schema_version, has_save: false, has_new_user_data };
        if !self.timed(Hook::AllowResume, |room| game.allow_resume(room, &joiner)) {
            self.disconnect(player, Reason::Replaced, "");
        }
    }

    fn resume(&mut self, game: &mut dyn Game, id: PlayerId) {
        if let Some(player) = self.players.get_mut(id) {
            // The new connection may have replaced one that was never reported as lost.
            self.calls.cancel(Some(Peer { player: Some(id), generation: player.generation }));
            player.away_until = None;
            player.generation = player.generation.wrapping_add(1);
        }
        self.admit(id, |_| true);
        self.send_loaded_sectors(id);
        self.timed(Hook::Resume, |room| game.resume(room, id));
    }

    /// Attaches the joining client to `player`, and sends it a roster of the players that `is_listed` accepts.
    fn admit(&mut self, player: PlayerId, is_listed: impl Fn(PlayerId) -> bool) {
        if let Some(player) = self.players.get_mut(player) {
            player.teleports = Teleports::NONE;
        }
        let mut bytes = std::mem::take(&mut self.outputs.bytes);
        let start = bytes.len();
        ToClient::Roster { you: player, arrivals: Rest::default() }.write(&mut bytes);
        for player in self.players.iter().filter(|player| is_listed(player.id)) {
            self.arrival(player).write(&mut bytes);
        }
        let roster = start..bytes.len();
        self.outputs.bytes = bytes;
        self.outputs.list.push(Output::Admit { player });
        self.outputs.send_ordered(Some(player), roster);
        self.send_effect_pools(player);
    }

    fn arrival(&self, player: &Player) -> Arrival {
        let avatar = &self.world.slots()[player.avatar.index()];
        let is_public = self.world.grid.sectors.is_none()
            && avatar.audience == Audience::Everyone
            && !(avatar.hidden || avatar.is_filtered);
        let shown = || {
            self.world
                .layout
                .kind(Kind::PLAYER)
                .position(self.world.components(avatar.id.index()), self.world.now)
        };
        Arrival { player: player.id, avatar: player.avatar, position: is_public.then(shown) }
    }
}
