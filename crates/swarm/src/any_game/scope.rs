//! The swarm's records of one bot. The drivers of every language keep them through a [`BotScope`], so that all bots
//! walk alike and are measured alike.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use roomcast_core::{PlayerId, Rng, Schema, Vec3};
use roomcast_wire::limits::MAX_SWARM_COUNTERS;
use roomcast_wire::{Repr, Scale};

use super::walker::Walker;
use crate::MoveTracker;

/// After a bot has stood for this long, its last move is no longer timed. Another bot may see that position much later
/// for other reasons than latency, such as coming closer.
const MAX_TIMED_REST: Duration = Duration::from_secs(1);

/// A bot in a room, as its own client sees it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Member {
    /// The index of the room's name in [`SharedState::rooms`].
    pub(super) room: usize,
    pub(super) player: PlayerId,
    /// The position that the server has sent. A spectator has none.
    pub(super) position: Option<Vec3>,
    /// When the bot entered the room, or its position last changed.
    pub(super) moved_at: Duration,
}

impl Member {
    pub(super) fn has_rested(&self, duration: Duration, now: Duration) -> bool {
        self.moved_at + duration <= now
    }
}

/// The state of one bot, for one connection.
#[derive(Debug)]
pub(super) struct BotState {
    pub(super) member: Option<Member>,
    /// Whether the swarm has ended the bot's play. A transfer can still bring the bot into a room while it leaves.
    pub(super) has_exited: bool,
    walker: Walker,
    sent_at: Duration,
}

impl BotState {
    pub(super) fn new(schema: &Schema, seed: u64) -> Self {
        let walker = Walker::new(position_axes(schema), Rng::new(seed));
        Self { member: None, has_exited: false, walker, sent_at: Duration::ZERO }
    }
}

#[derive(Debug)]
pub(super) struct SharedState {
    pub(super) tracker: MoveTracker,
    pub(super) counters: BTreeMap<String, u64>,
    /// A number for each room that a bot has been in.
    rooms: HashMap<String, usize>,
    axes: [Scale; 3],
}

impl SharedState {
    pub(super) fn new(schema: &Schema, bots: usize) -> Self {
        let axes = position_axes(schema);
        let half_step = Vec3::from(axes.map(|axis| axis.precision())).min_element() / 2.0;
        Self {
            tracker: MoveTracker::new(bots, half_step),
            counters: BTreeMap::new(),
            rooms: HashMap::new(),
            axes,
        }
    }
}

fn position_axes(schema: &Schema) -> [Scale; 3] {
    let Repr::Vector(axes) = schema.kinds[0].fields[0].ty.0 else {
        unreachable!("`Schema::new` has checked it")
    };
    axes
}

/// A [driver](super::BotDriver)'s access to the swarm, for the length of one call.
#[derive(Debug)]
pub struct BotScope<'a> {
    /// The bot's number.
    pub index: usize,
    /// The time on the swarm's clock.
    pub now: Duration,
    state: &'a mut BotState,
    shared: &'a mut SharedState,
}

impl<'a> BotScope<'a> {
    #[inline]
    pub(super) fn new(
        index: usize,
        now: Duration,
        state: &'a mut BotState,
        shared: &'a mut SharedState,
    ) -> Self {
        Self { index, now, state, shared }
    }

    #[inline]
    pub(super) fn reborrow(&mut self) -> BotScope<'_> {
        BotScope::new(self.index, self.now, self.state, self.shared)
    }

    /// Records that the bot has received a roster. It may have come from another room.
    pub fn on_entered(&mut self, room: &str, player: PlayerId, position: Option<Vec3>) {
        self.on_left();
        self.state.walker.place(position);
        if self.state.has_exited {
            return;
        }
        let next = self.shared.rooms.len();
        let room = *self.shared.rooms.entry(room.into()).or_insert(next);
        self.shared.tracker.enter(self.index, room, player, position);
        self.state.member = Some(Member { room, player, position, moved_at: self.now });
    }

    /// Records that the bot's own player has left its room.
    pub fn on_left(&mut self) {
        self.state.member = None;
        self.shared.tracker.exit(self.index, false);
    }

    /// Records that a player has become visible.
    pub fn on_appeared(&mut self, player: PlayerId) {
        self.shared.tracker.see_appear(self.index, player);
    }

    /// Records that the bot has seen a player move.
    #[inline]
    pub fn on_moved(&mut self, player: PlayerId, position: Vec3) {
        self.shared.tracker.see_move(self.index, player, position, self.now);
    }

    /// Records that the room has teleported the bot.
    pub fn on_teleported(&mut self, position: Vec3) {
        self.state.walker.place(Some(position));
    }

    /// Records that the bot has sent a move.
    pub fn on_move_sent(&mut self, to: Vec3) {
        self.state.walker.on_sent(to);
        self.state.sent_at = self.now;
        let round = |axis: Scale, value: f32| axis.restore(axis.nearest(value.into())) as f32;
        let rounded = std::array::from_fn(|axis| round(self.shared.axes[axis], to[axis]));
        self.shared.tracker.send_any_move(self.index, Vec3::from_array(rounded), self.now);
    }

    /// Records that the room has refused one of the bot's moves or inputs.
    pub fn on_move_refused(&mut self) {
        self.shared.tracker.moves_refused += 1;
        self.state.walker.on_refused(self.now);
    }

    /// Records what the bot's client knows at a send time. `position` is that of its own player.
    pub fn begin_tick(&mut self, position: Option<Vec3>, tick_period: Duration, round_trip: Duration) {
        self.state.walker.begin_tick(position, tick_period, round_trip);
        let Some(member) = &mut self.state.member else { return };
        if std::mem::replace(&mut member.position, position) != position {
            member.moved_at = self.now;
        } else if member.moved_at.max(self.state.sent_at) + MAX_TIMED_REST + round_trip <= self.now {
            self.shared.tracker.forget_moves(self.index);
        }
    }

    /// See [`BotContext::position`](super::BotContext::position).
    pub fn position(&self) -> Vec3 {
        self.state.walker.position()
    }

    /// Returns the move to send for [`BotContext::walk_towards`](super::BotContext::walk_towards), or what is wrong with
    /// the arguments.
    pub fn step_towards(&mut self, goal: Vec3, metres_per_second: f32) -> Result<Option<Vec3>, String> {
        if !(goal.is_finite() && metres_per_second.is_finite() && metres_per_second >= 0.0) {
            return Err(format!("a bot cannot walk towards {goal} at {metres_per_second} m/s"));
        }
        Ok(self.state.walker.step_towards(goal, metres_per_second))
    }

    /// Returns the move to send for [`BotContext::wander`](super::BotContext::wander).
    pub fn wander(&mut self) -> Option<Vec3> {
        self.state.walker.wander(self.now)
    }

    /// Adds to a counter of the report. It fails if there are too many counters.
    pub fn count(&mut self, name: &str, amount: u64) -> Result<(), String> {
        let counters = &mut self.shared.counters;
        if let Some(count) = counters.get_mut(name) {
            *count = count.saturating_add(amount);
        } else if counters.len() < MAX_SWARM_COUNTERS {
            counters.insert(name.into(), amount);
        } else {
            return Err(format!(
                "a report has at most {MAX_SWARM_COUNTERS} counters, so {name:?} does not fit"
            ));
        }
        Ok(())
    }
}
