//! The bots of the demo games. They know the rules, so they can check more than the bots of any other game.
//!
//! A [`BotBehaviour`] decides what one bot does in one game. A [`BotGroup`] decides when each bot acts, and keeps the
//! statistics. `roomcast swarm` drives a group over UDP, and [`SimulatedBots`] drives one on a simulator.
//!
//! A bot's actions depend only on the group's seed and on what the bot's client receives.

mod group;
mod simulated;

use std::time::Duration;

pub use group::BotGroup;
use roomcast::{Client, Event, Rng, Schema, Vec3};
pub use roomcast_swarm::{Activity, MoveTracker, Views};
pub use simulated::SimulatedBots;

/// How much two positions may differ on each axis, in metres, and still be the same place.
const TOLERANCE: f32 = 0.01;

/// What one bot does in one game, from entering a room to leaving it.
#[allow(unused_variables)]
pub trait BotBehaviour: Sized {
    /// The schema of the game.
    const SCHEMA: Schema;
    /// The state that all the bots of a group share.
    type Shared;

    /// Creates the behaviour of a bot whose client has just entered its room.
    fn new(rng: Rng, client: &mut Client) -> Self;

    /// Handles a client event. It is called for every event except [`Event::Moved`].
    fn handle_event(&mut self, context: BotContext<'_, Self::Shared>, event: Event) {}

    /// Plays for one tick. If the bot sent a move, returns the position that the move leads to.
    fn play(&mut self, context: BotContext<'_, Self::Shared>) -> Option<Vec3>;

    /// Is called in place of [`play`](Self::play) while the bot waits or rests.
    fn pause(&mut self) {}

    /// Stands still for one tick, so that the views can be checked.
    fn rest(&mut self, context: BotContext<'_, Self::Shared>) {}

    /// Compares what a resting bot sees with the true state.
    fn views(&self, client: &Client, room: usize, tracker: &MoveTracker) -> Views;

    /// Returns the names and values of the game's own counters, for the report.
    fn stats(shared: &Self::Shared) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
}

/// The arguments of a [`BotBehaviour`]'s methods.
#[derive(Debug)]
pub struct BotContext<'a, S> {
    /// The bot's client.
    pub client: &'a mut Client,
    /// The time on the client's clock.
    pub now: Duration,
    /// The index of the bot's room among the group's rooms.
    pub room: usize,
    /// The group's players and their positions.
    pub tracker: &'a MoveTracker,
    /// See [`BotBehaviour::Shared`].
    pub shared: &'a mut S,
}

/// Whether two positions are the same to 1 cm on each axis.
pub fn is_same_place(a: Vec3, b: Vec3) -> bool {
    a.abs_diff_eq(b, TOLERANCE)
}
