//! The bodies of the fuzz targets in `fuzz/`, which `docs/fuzzing.md` describes. They live here so that
//! `cargo test` runs every seed and kept input too, and they are no part of an ordinary build.
//!
//! Each takes any bytes, does the same for the same bytes, and panics only on a bug.

mod client;
#[path = "../../../tests/schema/generated/everything.rs"]
mod everything;
#[cfg(all(feature = "level", feature = "schema"))]
mod files;
mod frames;
mod game;
mod packet;
mod puppet;
#[cfg(feature = "cli")]
mod recording;
mod rig;
mod script;
#[cfg(test)]
mod seeds;
mod server;
#[cfg(test)]
mod tests;
mod token;

pub use client::{client, state};
#[cfg(all(feature = "level", feature = "schema"))]
pub use files::{level, schema};
pub use frames::frames;
pub use packet::packet;
#[cfg(feature = "cli")]
pub use recording::recording;
pub use server::server;
pub use token::token;

/// Marks a place that is hard to get to, so that a test can show that the seeds do.
fn reached(_place: &'static str) {
    #[cfg(test)]
    tests::REACHED.with_borrow_mut(|places| places.insert(_place));
}
