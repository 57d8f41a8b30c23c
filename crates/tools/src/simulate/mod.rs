//! Deterministic simulation testing: the real server and clients run on a virtual clock.
//!
//! A *trial* is one simulation run. Its seed chooses the game, the clients, their actions and the network faults. The
//! same seed repeats the trial byte for byte. A trial has three phases:
//!
//! 1. In the fault phase, the game and the clients act at random, and faults are injected.
//! 2. In the recovery phase, the links recover and the game stops changing its state, until every client agrees with
//!    the server.
//! 3. In the leave phase, all clients leave, and everything must be returned to its pool.

mod check;
mod compound_fields;
mod delivery_checker;
mod game;
mod lists;
mod network_faults;
mod parenting;
mod plan;
mod probes;
mod protocol;
mod random;
mod rewind;
mod server_checks;
mod teleports;
mod test_client;
mod totals;
mod trial;
mod trial_log;
mod viewers;
mod visibility;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use totals::Totals;

/// Runs the trial of one seed. An error describes the broken invariant. A panic in the trial is also returned as an
/// error.
pub fn run(seed: u64) -> Result<Totals, String> {
    catch_unwind(AssertUnwindSafe(|| trial::Trial::new(seed).run())).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(format!("panicked: {}", text.unwrap_or("no message")))
    })
}
