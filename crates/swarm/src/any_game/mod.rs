//! Bots for a game whose rules the swarm does not know: a team's own bots, or bots that wander.
//!
//! The server may refuse or correct any move, hide any player, and send a player to another room. So these bots assume
//! nothing about their moves. They learn where they are from the server, as a real client does.

mod rust_bot;
mod scope;
mod view_check;
mod walker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use roomcast_core::{ConnectToken, PlayerId, Rng, Schema, Vec3};
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

pub use self::rust_bot::{Bot, BotContext};
pub use self::scope::BotScope;
use self::scope::{BotState, SharedState};
use self::view_check::ViewCheck;
use crate::{Activity, BotClient, Bots, CHECK_PERIOD, Ending, GameStats, MoveTracker, Views};

/// A bot's client together with its code, in any language. An error says how the bot's code has failed.
pub trait BotDriver: BotClient {
    /// Passes the client's events to the bot's code, and tells `scope` what they say about the players.
    fn handle_events(&mut self, scope: &mut BotScope<'_>) -> Result<(), String>;

    /// Whether the client's next send time has come.
    fn is_due(&self, now: Duration) -> bool;

    /// At a send time, calls [`BotScope::begin_tick`], and runs one tick of the bot's code if `is_playing` is true.
    fn tick(&mut self, scope: &mut BotScope<'_>, is_playing: bool) -> Result<(), String>;

    /// Returns what the client knows about a player.
    fn sighting(&self, player: PlayerId) -> Sighting;
}

/// What a client knows about a player.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sighting {
    /// The player is not in the roster.
    Absent,
    /// The player is in the roster, but is hidden, out of sight, or seen only in far detail.
    Unseen,
    /// The player is at this exact position.
    At(Vec3),
}

/// What a [`BotDriver`] is created from.
#[derive(Debug)]
pub struct BotSetup {
    /// The bot's number.
    pub index: usize,
    /// The schema of the game.
    pub schema: Schema,
    /// The token to connect with.
    pub token: ConnectToken,
    /// The time on the swarm's clock.
    pub now: Duration,
    /// The seed of the bot's random numbers.
    pub seed: u64,
}

type NewDriver = dyn Fn(BotSetup) -> Result<Box<dyn BotDriver>, String> + Send + Sync;

/// Creates a bot for each connection. The default creates bots that wander.
#[derive(Clone)]
pub struct BotFactory(Arc<NewDriver>);

impl BotFactory {
    /// Creates a factory of bots that are written in another language.
    pub fn new(new: impl Fn(BotSetup) -> Result<Box<dyn BotDriver>, String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(new))
    }
}

impl std::fmt::Debug for BotFactory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BotFactory").finish_non_exhaustive()
    }
}

/// The bots that a [`BotFactory`] creates.
pub struct AnyGameBots {
    schema: Schema,
    factory: BotFactory,
    /// Each bot has its own generator of seeds, so that the order of joining does not affect its actions.
    seeds: Vec<Rng>,
    states: Vec<BotState>,
    shared: SharedState,
    view_check: ViewCheck,
    failure: Option<String>,
}

impl AnyGameBots {
    /// Creates `count` bots, of which none has connected yet.
    pub fn new(schema: Schema, factory: BotFactory, count: usize, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        Self {
            schema,
            factory,
            seeds: (0..count).map(|_| Rng::new(rng.bits())).collect(),
            states: (0..count).map(|_| BotState::new(&schema, 0)).collect(),
            shared: SharedState::new(&schema, count),
            view_check: ViewCheck::default(),
            failure: None,
        }
    }

    #[inline]
    fn scope(&mut self, bot: usize, now: Duration) -> BotScope<'_> {
        BotScope::new(bot, now, &mut self.states[bot], &mut self.shared)
    }

    /// Keeps the first failure.
    fn unless_failed<T>(&mut self, bot: usize, result: Result<T, String>) -> Option<T> {
        result
            .map_err(|cause| self.failure.get_or_insert_with(|| format!("bot {bot} has failed: {cause}")))
            .ok()
    }
}

impl Bots for AnyGameBots {
    type Client = Box<dyn BotDriver>;

    fn schema(&self) -> Schema {
        self.schema
    }

    fn connect(&mut self, bot: usize, token: ConnectToken, now: Duration) -> Option<Self::Client> {
        self.states[bot] = BotState::new(&self.schema, self.seeds[bot].bits());
        let setup = BotSetup { index: bot, schema: self.schema, token, now, seed: self.seeds[bot].bits() };
        self.unless_failed(bot, (self.factory.0)(setup))
    }

    fn handle_events(&mut self, bot: usize, client: &mut Self::Client, now: Duration) {
        let result = client.handle_events(&mut self.scope(bot, now));
        self.unless_failed(bot, result);
    }

    #[inline]
    fn is_in_room(&self, bot: usize) -> bool {
        self.states[bot].member.is_some()
    }

    #[inline]
    fn is_due(&self, bot: usize, client: &Self::Client, now: Duration) -> bool {
        self.is_in_room(bot) && client.is_due(now)
    }

    fn act(&mut self, bot: usize, client: &mut Self::Client, now: Duration, activity: Activity) {
        let is_playing = activity == Activity::Play && self.failure.is_none();
        let result = client.tick(&mut self.scope(bot, now), is_playing);
        self.unless_failed(bot, result);
    }

    fn exit(&mut self, bot: usize, has_left_cleanly: bool) {
        self.states[bot].member = None;
        self.states[bot].has_exited = true;
        self.shared.tracker.exit(bot, has_left_cleanly);
    }

    fn are_at_rest(&self, now: Duration) -> bool {
        self.states.iter().filter_map(|state| state.member).all(|member| member.has_rested(CHECK_PERIOD, now))
    }

    fn views(&mut self, bot: usize, client: &Self::Client, now: Duration, is_final: bool) -> Views {
        let Some(observer) = self.states[bot].member else { return Views::default() };
        let mut views = Views::default();
        for (other, state) in self.states.iter().enumerate().filter(|&(other, _)| other != bot) {
            if let Some(subject) = state.member.filter(|subject| subject.room == observer.room) {
                views += self.view_check.compare(
                    (bot, other),
                    &subject,
                    client.sighting(subject.player),
                    now,
                    is_final,
                );
            }
        }
        for player in self.shared.tracker.departed(observer.room) {
            views.count(client.sighting(player) == Sighting::Absent);
        }
        views
    }

    fn tracker(&mut self) -> &mut MoveTracker {
        &mut self.shared.tracker
    }

    fn stats(&self) -> GameStats {
        GameStats::AnyGame {
            moves_refused: self.shared.tracker.moves_refused,
            counters: self.shared.counters.clone(),
        }
    }

    fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}

impl BotClient for Box<dyn BotDriver> {
    fn handle_datagram(&mut self, now: Duration, from: SocketAddr, datagram: &mut [u8]) {
        (**self).handle_datagram(now, from, datagram);
    }

    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Option<(SocketAddr, usize)> {
        (**self).poll_transmit(now, buffer)
    }

    fn poll_timeout(&self) -> Option<Duration> {
        (**self).poll_timeout()
    }

    fn leave(&mut self) {
        (**self).leave();
    }

    fn ending(&self) -> Option<Ending> {
        (**self).ending()
    }
}
