//! The built-in games and their bots.

mod allocations;
mod bots;
mod drones;
mod pit;
mod rules;
mod saves;
#[path = "../binary/support.rs"]
#[expect(dead_code, reason = "these tests use a part of it")]
mod support;
