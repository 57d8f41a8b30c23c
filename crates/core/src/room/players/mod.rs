//! A room's players, bots and spectators. Each has a [`PlayerId`] and a [`Player`].
//!
//! | | has a client | has an avatar, and is in the roster |
//! | --- | --- | --- |
//! | a player | yes | yes |
//! | a bot | no | yes |
//! | a spectator | yes | no |

mod bots;
mod departures;
mod groups;
mod handover;
mod hiding;
mod joins;
mod list;
mod spectators;

use std::collections::VecDeque;
use std::time::Duration;

use roomcast_wire::limits::MAX_GRACE_PERIOD;
use roomcast_wire::{EntityId, PlayerId};

use self::departures::Departure;
pub(super) use self::groups::Groups;
pub use self::groups::{GroupDestination, GroupError, GroupRefused};
use self::hiding::HiddenEntities;
use self::list::PlayerList;
use self::spectators::Viewpoint;
use super::Room;
use super::authority::AuthorityLimiters;
use super::inputs::PredictionState;
use super::movement::SpeedLimiter;
use super::teleports::Teleports;
use crate::netcode::ClientId;
use crate::pool::prefetch;
use crate::protocol::Peer;
use crate::rate_limiter::RateLimiter;
use crate::replication::Viewer;
use crate::world::Cell;

/// A spectator's avatar. A lookup in the world does not find it.
const NO_AVATAR: EntityId = EntityId { index: u16::MAX, generation: u32::MAX };

#[derive(Debug)]
pub(super) struct Player {
    pub(super) id: PlayerId,
    /// It is [`NO_AVATAR`] for a spectator.
    pub(super) avatar: EntityId,
    /// It is `None` for a bot.
    pub(super) client_id: Option<ClientId>,
    /// The version of the client's schema.
    pub(super) schema_version: u32,
    /// Only a spectator has one.
    pub(super) viewpoint: Option<Box<Viewpoint>>,
    pub(super) hidden: Option<Box<HiddenEntities>>,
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
    fn new(id: PlayerId, avatar: EntityId, client_id: Option<ClientId>) -> Self {
        Self {
            id,
            avatar,
            client_id,
            schema_version: 0,
            viewpoint: None,
            hidden: None,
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
        }
    }

    pub(super) fn is_bot(&self) -> bool {
        self.client_id.is_none()
    }

    pub(super) fn is_spectator(&self) -> bool {
        self.viewpoint.is_some()
    }

    /// Returns the player's current connection, or `None` if the player is away or is a bot.
    pub(super) fn peer(&self) -> Option<Peer> {
        let is_connected = self.away_until.is_none() && !self.is_bot();
        is_connected.then_some(Peer { player: Some(self.id), generation: self.generation })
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

#[derive(Debug, Default)]
pub(super) struct Players {
    /// The players and the bots.
    roster: PlayerList,
    pub(super) spectators: PlayerList,
    /// The number of bots in the roster.
    bots: usize,
    last_id: u32,
    max: Option<usize>,
    max_spectators: usize,
    grace: Duration,
    is_public: Option<bool>,
    departures: VecDeque<(PlayerId, Departure)>,
    /// Scratch space for the entities that a departing player owns.
    owned_entities: Vec<EntityId>,
}

impl Players {
    /// Returns the ids in the roster, which has no spectators.
    pub(super) fn ids(&self) -> &[PlayerId] {
        self.roster.ids()
    }

    /// Iterates over the roster.
    pub(super) fn iter(&self) -> std::slice::Iter<'_, Player> {
        self.roster.iter()
    }

    /// Returns the player at an index of the roster.
    pub(super) fn at(&mut self, index: usize) -> &mut Player {
        self.roster.at(index)
    }

    /// Iterates over the roster, and then over the spectators.
    pub(super) fn everyone(&self) -> impl Iterator<Item = &Player> {
        self.roster.iter().chain(self.spectators.iter())
    }

    fn everyone_mut(&mut self) -> impl Iterator<Item = &mut Player> {
        self.roster.iter_mut().chain(self.spectators.iter_mut())
    }

    /// Iterates over the players, the bots and the spectators, in the order of their ids.
    pub(super) fn in_order(&self) -> impl Iterator<Item = &Player> {
        self.roster.merge(&self.spectators)
    }

    /// Finds a player, a bot or a spectator.
    #[inline]
    pub(super) fn get(&self, id: PlayerId) -> Option<&Player> {
        self.roster.get(id).or_else(|| self.spectators.get(id))
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: PlayerId) -> Option<&mut Player> {
        self.roster.get_mut(id).or_else(|| self.spectators.get_mut(id))
    }

    fn next_id(&self) -> Option<PlayerId> {
        PlayerId::new(self.last_id.checked_add(1)?)
    }

    /// Adds a player that has the [next id](Self::next_id).
    fn push(&mut self, player: Player) {
        self.last_id = player.id.get();
        self.bots += usize::from(player.is_bot());
        let list = if player.is_spectator() { &mut self.spectators } else { &mut self.roster };
        list.push(player);
    }

    fn remove(&mut self, id: PlayerId) -> Option<Player> {
        let player = self.roster.remove(id).or_else(|| self.spectators.remove(id))?;
        self.bots -= usize::from(player.is_bot());
        Some(player)
    }
}

impl Room {
    /// Returns the players in the order in which they joined, including bots and those who are away. Spectators are not
    /// included.
    pub fn players(&self) -> &[PlayerId] {
        self.players.ids()
    }

    /// Calls `visit` for each player. `visit` can change the room.
    pub fn for_each_player(&mut self, mut visit: impl FnMut(&mut Self, PlayerId)) {
        for index in 0..self.players().len() {
            visit(self, self.players()[index]);
        }
    }

    /// Returns a player's avatar, which is the entity that represents the player. A spectator has none.
    pub fn avatar(&self, player: PlayerId) -> Option<EntityId> {
        self.players.roster.get(player).map(|player| player.avatar)
    }

    /// Returns the client id from a player's connect token. A bot has none.
    pub fn client_id(&self, player: PlayerId) -> Option<ClientId> {
        self.players.get(player)?.client_id
    }

    /// Returns the `version` of the schema of a player's client. A bot has none. It can change when the player resumes.
    pub fn schema_version(&self, player: PlayerId) -> Option<u32> {
        self.players.get(player).filter(|player| !player.is_bot()).map(|player| player.schema_version)
    }

    /// Returns whether a player has lost its connection and is in its [grace period](Self::set_grace_period).
    pub fn is_away(&self, player: PlayerId) -> bool {
        self.players.get(player).is_some_and(|player| player.away_until.is_some())
    }

    /// Sets the room's capacity. It affects only later joins. By default, only the server's limit applies. Bots and
    /// spectators do not count.
    pub fn set_max_players(&mut self, max: usize) {
        self.players.max = Some(max);
    }

    /// Sets whether players find this room in listings, and whether matchmaking (quick match, a join that names no room) may
    /// send them to it. By default, a room is public only if quick match opened it, or it was created as public.
    pub fn set_public(&mut self, is_public: bool) {
        self.players.is_public = Some(is_public);
    }

    /// Sets how long a player keeps its id and its entities after its connection is lost. During this time, a client
    /// with the same client id can resume as that player. The default is zero, and the maximum is
    /// [`MAX_GRACE_PERIOD`].
    pub fn set_grace_period(&mut self, grace: Duration) {
        self.players.grace = grace.min(MAX_GRACE_PERIOD);
    }

    /// Returns the number of players that have a client, including those who are away.
    pub(crate) fn human_players(&self) -> usize {
        self.players().len() - self.players.bots
    }

    /// Iterates over the client ids of the players and the spectators.
    pub(crate) fn clients(&self) -> impl Iterator<Item = (PlayerId, ClientId)> {
        self.players.everyone().filter_map(|player| Some((player.id, player.client_id?)))
    }

    pub(crate) fn max_players(&self) -> Option<usize> {
        self.players.max
    }

    pub(crate) fn is_public(&self) -> bool {
        self.players.is_public.unwrap_or(self.listing.opened_public)
    }

    pub(crate) fn has_grace(&self) -> bool {
        !self.players.grace.is_zero()
    }

    /// Iterates over what decides the view of each player and spectator, in the order of their ids. The function says
    /// whether the filtered entity with an index is hidden from that viewer.
    pub(crate) fn viewers(&self) -> impl Iterator<Item = (Viewer, impl Fn(u16) -> bool)> {
        self.players.in_order().map(|player| {
            let (team, cell) = match &player.viewpoint {
                Some(viewpoint) => (None, viewpoint.cell),
                None => {
                    let avatar = &self.world.slots()[player.avatar.index()];
                    (avatar.team, avatar.cell)
                }
            };
            let hidden_version = player.hidden.as_ref().map_or(0, |hidden| hidden.version);
            (Viewer { player: player.id, team, cell, hidden_version }, |entity| player.hides(entity))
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
}
