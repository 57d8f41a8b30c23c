//! A group of bots: their behaviours and their shared state.

use std::time::Duration;

use roomcast::entropy::os_seed;
use roomcast::{Client, ConnectToken, Event, Kind, Rng, Schema};
use roomcast_swarm::{Bots, GameStats};

use super::{Activity, BotBehaviour, BotContext, MoveTracker, TOLERANCE, Views};

/// A group of bots, which are numbered from 0. Bot `n` belongs in room `n % rooms`.
pub struct BotGroup<B: BotBehaviour> {
    /// What the bots do when they act. It starts as [`Activity::Wait`].
    pub activity: Activity,
    /// The bots' players, positions and move statistics.
    pub tracker: MoveTracker,
    /// See [`BotBehaviour::Shared`].
    pub shared: B::Shared,
    pub(super) rooms: usize,
    /// Each bot has its own generator of seeds, so that the order of joining does not affect its actions.
    seeds: Vec<Rng>,
    behaviours: Vec<Option<B>>,
}

impl<B: BotBehaviour> BotGroup<B> {
    /// Creates a group in which no bot has entered a room yet.
    pub fn new(shared: B::Shared, bots: usize, rooms: usize, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        Self {
            activity: Activity::Wait,
            tracker: MoveTracker::new(bots, TOLERANCE),
            shared,
            rooms: rooms.max(1),
            seeds: (0..bots).map(|_| Rng::new(rng.bits())).collect(),
            behaviours: (0..bots).map(|_| None).collect(),
        }
    }

    /// The number of bots, including those that are not in a room.
    pub fn bots(&self) -> usize {
        self.behaviours.len()
    }

    /// Creates a bot's behaviour, if its client is in a room and it has no behaviour yet. Returns whether it did so.
    pub fn enter(&mut self, bot: usize, client: &mut Client) -> bool {
        let (None, Some(player)) = (&self.behaviours[bot], client.player()) else { return false };
        self.tracker.enter(bot, bot % self.rooms, player, client.position(player));
        self.behaviours[bot] = Some(B::new(Rng::new(self.seeds[bot].bits()), client));
        true
    }

    /// Removes a bot's behaviour. If `has_left_cleanly` is true, the next check requires that the bot is gone from
    /// every view.
    pub fn exit(&mut self, bot: usize, has_left_cleanly: bool) {
        self.behaviours[bot] = None;
        self.tracker.exit(bot, has_left_cleanly);
    }

    /// Handles one of a bot's events.
    #[inline]
    pub fn handle_event(&mut self, bot: usize, client: &mut Client, now: Duration, event: Event) {
        if let Event::Appeared { entity, kind: Kind::PLAYER } = event
            && let Some(player) = client.owner(entity)
        {
            self.tracker.see_appear(bot, player);
        }
        if let Event::Moved { player, position } = event {
            self.tracker.see_move(bot, player, position, now);
        } else if let Some(behaviour) = &mut self.behaviours[bot] {
            let room = bot % self.rooms;
            let context = BotContext { client, now, room, tracker: &self.tracker, shared: &mut self.shared };
            behaviour.handle_event(context, event);
        }
    }

    /// Whether a bot should [`act`](Self::act) now. A bot acts at its client's [send times](Client::should_send).
    #[inline]
    pub fn is_due(&self, bot: usize, client: &Client, now: Duration) -> bool {
        self.behaviours[bot].is_some() && client.next_send_time().is_none_or(|at| at <= now)
    }

    /// Runs one tick of the group's activity for a bot that [is due](Self::is_due).
    pub fn act(&mut self, bot: usize, client: &mut Client, now: Duration) {
        if !client.should_send(now) {
            return;
        }
        let Some(behaviour) = &mut self.behaviours[bot] else { return };
        let room = bot % self.rooms;
        let context = BotContext { client, now, room, tracker: &self.tracker, shared: &mut self.shared };
        match self.activity {
            Activity::Wait => behaviour.pause(),
            Activity::Play => {
                if let Some(to) = behaviour.play(context) {
                    self.tracker.send_move(bot, to, now);
                }
            }
            Activity::Rest => {
                behaviour.pause();
                behaviour.rest(context);
            }
        }
    }

    /// Compares a resting bot's views with the true state.
    pub fn views(&self, bot: usize, client: &Client) -> Views {
        let Some(behaviour) = &self.behaviours[bot] else { return Views::default() };
        let room = bot % self.rooms;
        let mut views = behaviour.views(client, room, &self.tracker);
        for player in self.tracker.departed(room) {
            views.count(client.avatar(player).is_none());
        }
        views
    }
}

impl<B: BotBehaviour> Bots for BotGroup<B> {
    type Client = Client;

    fn schema(&self) -> Schema {
        B::SCHEMA
    }

    fn connect(&mut self, _: usize, token: ConnectToken, now: Duration) -> Option<Client> {
        Some(Client::new(B::SCHEMA, token, now, os_seed()))
    }

    #[inline]
    fn handle_events(&mut self, bot: usize, client: &mut Client, now: Duration) {
        while let Some(event) = client.poll_event() {
            if let Event::Roster(_) = event {
                self.enter(bot, client);
            }
            self.handle_event(bot, client, now, event);
        }
    }

    fn is_in_room(&self, bot: usize) -> bool {
        self.behaviours[bot].is_some()
    }

    #[inline]
    fn is_due(&self, bot: usize, client: &Client, now: Duration) -> bool {
        self.is_due(bot, client, now)
    }

    fn act(&mut self, bot: usize, client: &mut Client, now: Duration, activity: Activity) {
        self.activity = activity;
        self.act(bot, client, now);
    }

    fn exit(&mut self, bot: usize, has_left_cleanly: bool) {
        self.exit(bot, has_left_cleanly);
    }

    fn views(&mut self, bot: usize, client: &Client, _: Duration, _: bool) -> Views {
        Self::views(self, bot, client)
    }

    fn tracker(&mut self) -> &mut MoveTracker {
        &mut self.tracker
    }

    fn stats(&self) -> GameStats {
        GameStats::Demo(B::stats(&self.shared).into_iter().collect())
    }
}

impl<B: BotBehaviour> std::fmt::Debug for BotGroup<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BotGroup").field("bots", &self.bots()).finish_non_exhaustive()
    }
}
