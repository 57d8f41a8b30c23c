//! What a swarm needs from its bots. The swarm has the sockets and the clock, so bots are sans-IO.

use std::net::SocketAddr;
use std::time::Duration;

use roomcast_core::{Client, ConnectToken, Reason, Schema};
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

use crate::{GameStats, MoveTracker};

/// How often the [views](Bots::views) of resting bots are compared.
pub const CHECK_PERIOD: Duration = Duration::from_millis(250);

/// The time limit for the views to become correct after the bots start to rest.
pub const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// What all the bots are doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// The bots only handle their events.
    Wait,
    /// The bots play their game.
    Play,
    /// The bots stand still, so that their views can be checked.
    Rest,
}

/// The bots of one game, which are numbered from 0.
pub trait Bots {
    /// The client of one bot, for one connection.
    type Client: BotClient;

    /// Returns the schema of the game.
    fn schema(&self) -> Schema;

    /// Creates a client that starts to connect. Returns `None` after a [`failure`](Self::failure).
    fn connect(&mut self, bot: usize, token: ConnectToken, now: Duration) -> Option<Self::Client>;

    /// Handles all the events of a bot's client.
    fn handle_events(&mut self, bot: usize, client: &mut Self::Client, now: Duration);

    /// Whether a bot has received its roster.
    fn is_in_room(&self, bot: usize) -> bool;

    /// Whether a bot should [`act`](Self::act) now.
    fn is_due(&self, bot: usize, client: &Self::Client, now: Duration) -> bool;

    /// Runs one tick of an activity.
    fn act(&mut self, bot: usize, client: &mut Self::Client, now: Duration, activity: Activity);

    /// Ends a bot's part in the game until it connects again. If `has_left_cleanly` is true, the next check requires
    /// that the bot is gone from every view.
    fn exit(&mut self, bot: usize, has_left_cleanly: bool);

    /// Whether the bots have come to rest, so that a comparison of their views covers them all.
    fn are_at_rest(&self, _now: Duration) -> bool {
        true
    }

    /// Compares a resting bot's views with the true state. If `is_final` is false, a wrong view is compared again later.
    fn views(&mut self, bot: usize, client: &Self::Client, now: Duration, is_final: bool) -> Views;

    /// Returns the bots' players, positions and move statistics.
    fn tracker(&mut self) -> &mut MoveTracker;

    /// Returns the game's part of the report.
    fn stats(&self) -> GameStats;

    /// Returns what went wrong in the bots' own code. That ends the run.
    fn failure(&self) -> Option<&str> {
        None
    }
}

/// A sans-IO client. The methods are like those of [`Client`], but the client may be written in another language.
pub trait BotClient {
    /// See [`Client::handle_datagram`].
    fn handle_datagram(&mut self, now: Duration, from: SocketAddr, datagram: &mut [u8]);

    /// See [`Client::poll_transmit`].
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Option<(SocketAddr, usize)>;

    /// See [`Client::poll_timeout`].
    fn poll_timeout(&self) -> Option<Duration>;

    /// See [`Client::leave`].
    fn leave(&mut self);

    /// Returns how the connection has ended, if it has.
    fn ending(&self) -> Option<Ending>;
}

/// How a connection has ended.
#[derive(Debug, Clone)]
pub enum Ending {
    /// The client chose to leave.
    Left,
    /// The server or the network ended it, for this reason.
    Dropped(String),
}

impl BotClient for Client {
    #[inline]
    fn handle_datagram(&mut self, now: Duration, from: SocketAddr, datagram: &mut [u8]) {
        self.handle_datagram(now, from, datagram);
    }

    #[inline]
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8; MAX_DATAGRAM_BYTES],
    ) -> Option<(SocketAddr, usize)> {
        self.poll_transmit(now, buffer)
    }

    #[inline]
    fn poll_timeout(&self) -> Option<Duration> {
        self.poll_timeout()
    }

    fn leave(&mut self) {
        self.leave();
    }

    #[inline]
    fn ending(&self) -> Option<Ending> {
        let ending = self.ending()?;
        Some(if ending.reason == Reason::Left { Ending::Left } else { Ending::Dropped(ending.to_string()) })
    }
}

/// The result of comparing views with the true state. Here, a view is one object as one bot sees it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Views {
    /// The number of views that were compared.
    pub checked: u64,
    /// The number of views that differ, are missing, or show an object that should be gone.
    pub wrong: u64,
}

impl Views {
    /// Counts one compared view.
    #[inline]
    pub fn count(&mut self, is_right: bool) {
        *self += Self { checked: 1, wrong: (!is_right).into() };
    }
}

impl std::ops::AddAssign for Views {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.wrong += other.wrong;
    }
}
