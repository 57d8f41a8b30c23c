//! A room's players: joining, resuming and leaving. Each arrival and each departure is announced to the clients once.

use std::collections::VecDeque;
use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{MAX_GRACE_PERIOD, MAX_TOKEN_GAME_BYTES};
use roomcast_wire::{Audience, EntityId, InvalidValue, PlayerId};

use super::authority::AuthorityLimiters;
use super::inputs::PredictionState;
use super::movement::SpeedLimiter;
use super::output::Bytes;
use super::teleports::Teleports;
use super::{Game, Joiner, Output, Room};
use crate::netcode::{ClientId, RoomName};
use crate::pool::prefetch;
use crate::protocol::{Arrival, Item, Peer, Reason, Rest, ToClient, truncate_detail};
use crate::rate_limiter::RateLimiter;
use crate::replication::Viewer;
use crate::world::{Cell, Kind, WorldError};

#[derive(Debug)]
pub(super) struct Player {
    pub(super) id: PlayerId,
    pub(super) avatar: EntityId,
    client_id: ClientId,
    /// The game's `join` has accepted the player, and `leave` has not been called yet.
    needs_leave_hook: bool,
    /// The connection generation, which increases each time that the player resumes.
    generation: u32,
    /// The room time at which the grace period ends. It is `None` while the player is connected.
    away_until: Option<Duration>,
    /// The cell for which the player's loaded and active sectors were last computed.
    pub(super) centre: Option<Cell>,
    /// The previous centre, until the sectors around it have been released.
    pub(super) former_centre: Option<Cell>,
    pub(super) speed_limiter: SpeedLimiter,
    pub(super) teleports: Teleports,
    pub(super) prediction: Option<Box<PredictionState>>,
    authority: Option<Box<AuthorityLimiters>>,
    pub(super) calls: RateLimiter,
    pub(super) effect_requests: RateLimiter,
    pub(super) live_effects: usize,
}

impl Player {
    /// Returns the player's current connection, or `None` if the player is away.
    pub(super) fn peer(&self) -> Option<Peer> {
        self.away_until.is_none().then_some(Peer { player: Some(self.id), generation: self.generation })
    }

    /// Returns the prediction state. It is allocated on first use, so that `Player` stays small in a room without
    /// inputs or lag compensation.
    pub(super) fn prediction(&mut self) -> &mut PredictionState {
        self.prediction.get_or_insert_default()
    }

    /// Returns the limits on relays and on fields. They too are allocated on first use.
    pub(super) fn authority(&mut self) -> &mut AuthorityLimiters {
        self.authority.get_or_insert_default()
    }
}

/// A queued departure. It is processed between hooks, so that the roster never changes while a hook runs.
#[derive(Debug)]
pub(super) enum Departure {
    Disconnect { reason: Reason, detail: Bytes },
    Transfer { room: Bytes, user_data: Bytes },
}

#[derive(Debug, Default)]
pub(super) struct Players {
    /// Sorted, because ids only increase. `players` is in the same order.
    ids: Vec<PlayerId>,
    players: Vec<Player>,
    last_id: u32,
    max: Option<usize>,
    grace: Duration,
    is_public: Option<bool>,
    departures: VecDeque<(PlayerId, Departure)>,
    /// Scratch space for the entities that a departing player owns.
    owned_entities: Vec<EntityId>,
}

impl Players {
    pub(super) fn ids(&self) -> &[PlayerId] {
        &self.ids
    }

    pub(super) fn iter(&self) -> std::slice::Iter<'_, Player> {
        self.players.iter()
    }

    pub(super) fn at(&mut self, index: usize) -> &mut Player {
        &mut self.players[index]
    }

    /// Finds a player's index. Until a player leaves, the ids are consecutive and no binary search is needed.
    #[inline]
    fn index_of(&self, id: PlayerId) -> Option<usize> {
        let gapless = id.get().checked_sub(self.ids.first()?.get())? as usize;
        if self.ids.get(gapless) == Some(&id) { Some(gapless) } else { self.ids.binary_search(&id).ok() }
    }

    #[inline]
    pub(super) fn get(&self, id: PlayerId) -> Option<&Player> {
        self.index_of(id).map(|index| &self.players[index])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: PlayerId) -> Option<&mut Player> {
        self.index_of(id).map(|index| &mut self.players[index])
    }

    fn remove(&mut self, id: PlayerId) -> Option<Player> {
        let index = self.index_of(id)?;
        self.ids.remove(index);
        Some(self.players.remove(index))
    }
}

impl Room {
    /// Returns the players in the order in which they joined, including those who are away.
    pub fn players(&self) -> &[PlayerId] {
        self.players.ids()
    }

    /// Calls `visit` for each player. `visit` can change the room.
    pub fn for_each_player(&mut self, mut visit: impl FnMut(&mut Self, PlayerId)) {
        for index in 0..self.players().len() {
            visit(self, self.players.ids[index]);
        }
    }

    /// Returns a player's avatar, which is the entity that represents the player.
    pub fn avatar(&self, player: PlayerId) -> Option<EntityId> {
        self.players.get(player).map(|player| player.avatar)
    }

    /// Returns the client id from a player's connect token.
    pub fn client_id(&self, player: PlayerId) -> Option<ClientId> {
        self.players.get(player).map(|player| player.client_id)
    }

    /// Returns whether a player has lost its connection and is in its [grace period](Self::set_grace_period).
    pub fn is_away(&self, player: PlayerId) -> bool {
        self.players.get(player).is_some_and(|player| player.away_until.is_some())
    }

    /// Sets the room's capacity. It affects only later joins. By default, only the server's limit applies.
    pub fn set_max_players(&mut self, max: usize) {
        self.players.max = Some(max);
    }

    /// Sets whether matchmaking (quick match, a join that names no room) may send players to this room. By default, a
    /// room is public only if quick match opened it.
    pub fn set_public(&mut self, is_public: bool) {
        self.players.is_public = Some(is_public);
    }

    /// Sets how long a player keeps its id and its entities after its connection is lost. During this time, a client
    /// with the same client id can resume as that player. The default is zero, and the maximum is
    /// [`MAX_GRACE_PERIOD`].
    pub fn set_grace_period(&mut self, grace: Duration) {
        self.players.grace = grace.min(MAX_GRACE_PERIOD);
    }

    /// Disconnects a player after the running hook returns. Its client receives the text `why`.
    pub fn kick(&mut self, player: PlayerId, why: &str) {
        self.disconnect(player, Reason::Kicked, why);
    }

    /// Moves a player to another room after the running hook returns. That room receives `user_data` in its
    /// [`Joiner`]. If that room refuses the player, the connection ends with the reason for the refusal.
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

    /// Returns whether `client_id` can enter while `reserved` places are held for other clients. A client that
    /// already has a player in the room always can.
    pub(crate) fn has_capacity_for(&self, client_id: ClientId, reserved: usize) -> bool {
        self.players.max.is_none_or(|max| self.players().len() + reserved < max)
            || self.find_client(client_id).is_some()
    }

    pub(crate) fn max_players(&self) -> Option<usize> {
        self.players.max
    }

    /// Returns the value that the game gave to [`set_public`](Self::set_public), if it has called that.
    pub(crate) fn public_override(&self) -> Option<bool> {
        self.players.is_public
    }

    pub(crate) fn has_grace(&self) -> bool {
        !self.players.grace.is_zero()
    }

    fn find_client(&self, client_id: ClientId) -> Option<&Player> {
        self.players.iter().find(|player| player.client_id == client_id)
    }

    /// Iterates over the players' teams and cells for interest management, in the order of
    /// [`players`](Self::players).
    pub(crate) fn viewers(&self) -> impl Iterator<Item = Viewer> {
        self.players.iter().map(|player| {
            let avatar = &self.world.slots()[player.avatar.index()];
            Viewer { player: player.id, team: avatar.team, cell: avatar.cell }
        })
    }

    #[inline]
    pub(crate) fn prefetch_player(&self, player: PlayerId) {
        if let Some(player) = self.players.get(player) {
            prefetch(player);
        }
    }

    /// Call it after [`prefetch_player`](Self::prefetch_player), which loads the avatar's id.
    #[inline]
    pub(crate) fn prefetch_avatar(&self, player: PlayerId) {
        if let Some(avatar) = self.avatar(player) {
            prefetch(&self.world.slots()[avatar.index()]);
            prefetch(self.world.components(avatar.index()));
        }
    }

    pub(super) fn disconnect(&mut self, player: PlayerId, reason: Reason, detail: &str) {
        let detail = self.outputs.store(truncate_detail(detail).as_bytes());
        self.players.departures.push_back((player, Departure::Disconnect { reason, detail }));
    }

    pub(super) fn join(&mut self, game: &mut dyn Game, client_id: ClientId, user_data: &[u8]) {
        if let Some(player) = self.find_client(client_id) {
            return self.resume(game, player.id);
        }
        let Some(player) = self.add_player(client_id) else {
            let detail = self.outputs.store(b"the room is full");
            return self.outputs.list.push(Output::Reject { reason: Reason::Full, detail });
        };
        let first_output = self.outputs.list.len();
        if let Err(why) = game.join(self, &Joiner { player, client_id, user_data, has_new_user_data: true }) {
            self.remove(player);
            let detail = self.outputs.store(truncate_detail(&why).as_bytes());
            return self.outputs.list.push(Output::Reject { reason: Reason::Refused, detail });
        }
        if let Some(joined) = self.players.get_mut(player) {
            joined.needs_leave_hook = true;
        }
        self.assign_orphans(player);
        // The roster contains the position that the `join` hook chose, so it is written after the hook. It must be
        // sent before the hook's messages, so the outputs are then rotated.
        let hook_outputs = self.outputs.list.len() - first_output;
        let arrival = self.arrival(self.players.players.last().expect("it was added above"));
        self.outputs.send_control(None, ToClient::Entered { arrival });
        self.admit(player);
        self.outputs.list[first_output..].rotate_left(hook_outputs);
    }

    fn add_player(&mut self, client_id: ClientId) -> Option<PlayerId> {
        let id = PlayerId::new(self.players.last_id.checked_add(1)?)?;
        if !self.has_capacity_for(client_id, 0) {
            return None;
        }
        let (low, high) = self.bounds();
        let avatar = self.world.spawn(Kind::PLAYER, Vec3::ZERO.clamp(low, high)).ok()?;
        self.world.set_owner(avatar, Some(id)).ok()?;
        self.players.last_id = id.get();
        self.players.ids.push(id);
        self.players.players.push(Player {
            id,
            avatar,
            client_id,
            needs_leave_hook: false,
            generation: 0,
            away_until: None,
            centre: None,
            former_centre: None,
            speed_limiter: SpeedLimiter::default(),
            teleports: Teleports::default(),
            prediction: None,
            authority: None,
            calls: RateLimiter::default(),
            effect_requests: RateLimiter::default(),
            live_effects: 0,
        });
        Some(id)
    }

    /// Asks the game whether a player may resume with a new token. If the player is still in the room afterwards, the
    /// `Join` event that follows resumes it.
    pub(super) fn reconnect(
        &mut self,
        game: &mut dyn Game,
        player: PlayerId,
        user_data: &[u8],
        has_new_user_data: bool,
    ) {
        if let Some(client_id) = self.client_id(player)
            && !game.allow_resume(self, &Joiner { player, client_id, user_data, has_new_user_data })
        {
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
        self.admit(id);
        self.send_loaded_sectors(id);
        game.resume(self, id);
    }

    fn admit(&mut self, player: PlayerId) {
        if let Some(player) = self.players.get_mut(player) {
            player.teleports = Teleports::NONE;
        }
        let mut bytes = std::mem::take(&mut self.outputs.bytes);
        let start = bytes.len();
        ToClient::Roster { you: player, arrivals: Rest::default() }.write(&mut bytes);
        for player in self.players.iter() {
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
        let is_public =
            self.world.grid.sectors.is_none() && avatar.audience == Audience::Everyone && !avatar.hidden;
        let shown = || {
            self.world
                .layout
                .kind(Kind::PLAYER)
                .position(self.world.components(avatar.id.index()), self.world.now)
        };
        Arrival { player: player.id, avatar: player.avatar, position: is_public.then(shown) }
    }

    /// Starts the grace period of a player whose connection has ended, or removes the player if it may not resume.
    pub(super) fn handle_lost_connection(&mut self, game: &mut dyn Game, id: PlayerId, reason: Reason) {
        let until = self.time() + self.players.grace;
        let may_resume =
            self.has_grace() && matches!(reason, Reason::TimedOut | Reason::Replaced | Reason::TooSlow);
        match self.players.get_mut(id) {
            Some(player) if may_resume => {
                self.calls.cancel(Some(Peer { player: Some(id), generation: player.generation }));
                player.away_until = Some(until);
                game.away(self, id);
            }
            _ => self.disconnect(id, reason, ""),
        }
    }

    pub(super) fn end_grace_periods(&mut self) {
        let now = self.time();
        let overdue =
            self.players.players.iter().filter(|player| player.away_until.is_some_and(|until| until <= now));
        self.players.departures.extend(
            overdue
                .map(|player| (player.id, Departure::Disconnect { reason: Reason::TimedOut, detail: 0..0 })),
        );
    }

    /// Queues the departure of every player with this reason, and discards the departures that hooks have queued.
    pub(super) fn disconnect_all(&mut self, reason: Reason) {
        self.players.departures.clear();
        self.for_each_player(|room, player| room.disconnect(player, reason, ""));
    }

    /// Processes the queued departures, including those that the `leave` hooks queue in turn.
    pub(super) fn process_departures(&mut self, game: &mut dyn Game) {
        while let Some((player, departure)) = self.players.departures.pop_front() {
            let Some(departing) = self.players.get_mut(player) else { continue };
            let needs_leave_hook = std::mem::take(&mut departing.needs_leave_hook);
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
                self.run_saving_hook(|room| game.leave(room, player, reason));
            }
            let centre = self.remove(player);
            self.outputs.send_control(None, ToClient::Left { player });
            self.outputs.list.push(output);
            self.leave_sectors(game, None, centre, None);
        }
    }

    /// Removes a player, and despawns or passes on its entities. Returns the cell for which its sectors were computed.
    fn remove(&mut self, id: PlayerId) -> Option<Cell> {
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
        player.centre
    }
}
