//! The matchmaking queues of a schema. Only the server uses them.

use std::time::Duration;

use crate::limits::{DEFAULT_TICKET_TIMEOUT, MAX_MATCH_SIZE, MAX_QUEUE_NAME_BYTES};

/// A queue, which matches players and parties into rooms of one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct QueueDef {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub size: usize,
    #[doc(hidden)]
    pub teams: usize,
    #[doc(hidden)]
    pub room_type: Option<&'static str>,
    #[doc(hidden)]
    pub rating: Option<RatingRule>,
    #[doc(hidden)]
    pub timeout: Duration,
}

/// How a queue compares the ratings of its players.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RatingRule {
    /// The saved field of the players' kind that holds the rating.
    pub field: &'static str,
    /// The rating of a player who has no save.
    pub default: f64,
    /// The largest difference in rating that a new ticket accepts.
    pub window: f64,
    pub widen_per_second: f64,
}

impl QueueDef {
    /// Defines a queue whose matches have `size` players, in `teams` teams of equal size.
    ///
    /// # Panics
    /// If the name or the size is over its limit, or `teams` does not divide `size`.
    pub const fn new(name: &'static str, size: usize, teams: usize) -> Self {
        assert!(name.len() <= MAX_QUEUE_NAME_BYTES, "the name is over limits::MAX_QUEUE_NAME_BYTES");
        assert!(size >= 1 && size <= MAX_MATCH_SIZE, "a match has 1 to limits::MAX_MATCH_SIZE players");
        assert!(size.is_multiple_of(teams), "the teams of a match have equal sizes");
        Self { name, size, teams, room_type: None, rating: None, timeout: DEFAULT_TICKET_TIMEOUT }
    }

    /// Sets how long a ticket waits before it expires.
    pub const fn timeout_seconds(mut self, seconds: u64) -> Self {
        self.timeout = Duration::from_secs(seconds);
        self
    }

    /// Names the type of the matches' rooms.
    #[doc(hidden)]
    pub const fn room_type(mut self, name: &'static str) -> Self {
        self.room_type = Some(name);
        self
    }

    /// Matches players by a saved field.
    #[doc(hidden)]
    pub const fn rating(
        mut self,
        field: &'static str,
        default: f64,
        window: f64,
        widen_per_second: f64,
    ) -> Self {
        self.rating = Some(RatingRule { field, default, window, widen_per_second });
        self
    }

    /// Returns the number of players in a team, which is also the largest party that the queue takes.
    #[doc(hidden)]
    pub const fn team_size(&self) -> usize {
        self.size / self.teams
    }
}
