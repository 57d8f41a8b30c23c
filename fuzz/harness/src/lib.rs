//! The harnesses of the fuzz targets in `fuzz/`, which `docs/fuzzing.md` describes. This crate is a member of the
//! workspace, so that `cargo test` also runs every seed and every kept input.
//!
//! Each harness accepts any bytes, is deterministic, and panics only if it finds a bug.

mod client;
#[path = "../../../tests/schema/generated/everything.rs"]
mod everything;
mod files;
mod frames;
mod game;
mod packet;
mod recording;
mod schemas;
mod script;
mod scripted_peer;
#[cfg(test)]
mod seeds;
mod server;
mod test_server;
#[cfg(test)]
mod tests;
mod token;

pub use client::{client, state};
pub use files::{level, schema};
pub use frames::frames;
pub use packet::packet;
pub use recording::recording;
pub use server::server;
pub use token::token;

/// Marks a place in the code that is hard to reach, so that a test can check that the seeds reach it.
fn reached(_place: &'static str) {
    #[cfg(test)]
    tests::REACHED.with_borrow_mut(|places| places.insert(_place));
}
