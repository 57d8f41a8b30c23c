//! Parties and matchmaking queues. `docs/matchmaking.md` describes what players see.
//!
//! All state is on the [`Board`], so any server can answer any call, and a failed server loses nothing. A call to a queue
//! writes a ticket and waits. One server at a time runs the queue's [rounds], which replace the tickets of a match with
//! assignments to a room, all at once. The waiting call then joins that room like any other caller.

mod attendance;
mod board;
mod matcher;
mod metrics;
mod parties;
mod ratings;
mod records;
mod rooms;
mod rounds;
mod routes;
mod tickets;
mod waiters;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use roomcast_wire::table::QueueDef;

pub(super) use self::attendance::RosterChanges;
use self::board::Board;
pub(super) use self::metrics::QueueStats;
use self::ratings::Ratings;
pub(super) use self::rooms::is_match;
pub(super) use self::routes::routes;
use self::waiters::Waiters;
use super::ServiceError;
use super::auth::Auth;
use super::lobby::Lobby;
use crate::App;

pub(super) struct Matchmaker {
    lobby: Arc<Lobby>,
    ratings: Ratings,
    board: Board,
    queues: Vec<Queue>,
}

struct Queue {
    rules: QueueDef,
    waiters: Waiters,
    /// The matches that this server has made.
    matches: AtomicU64,
    /// The calls that this server has answered with `ticket_expired`.
    expired: AtomicU64,
}

impl Matchmaker {
    /// Creates the matchmaker, and spawns its tasks on the current runtime.
    pub(super) fn start(
        lobby: Arc<Lobby>,
        app: &App,
        auth: Option<Arc<Auth>>,
        roster_changes: RosterChanges,
    ) -> Result<Arc<Self>, ServiceError> {
        let ratings = Ratings::new(app, auth)?;
        let queue =
            |&rules| Queue { rules, waiters: Waiters::default(), matches: 0.into(), expired: 0.into() };
        let queues = lobby.schema.queues.iter().map(queue).collect();
        let matchmaker =
            Arc::new(Self { board: Board::new(lobby.directory.clone()), lobby, ratings, queues });
        for index in 0..matchmaker.queues.len() {
            tokio::spawn(rounds::run(matchmaker.clone(), index));
        }
        tokio::spawn(roster_changes.record(matchmaker.clone()));
        Ok(matchmaker)
    }
}
