//! Tests parenting, delayed events and predicted spawns, with a real server and real clients on the simulator.
//!
//! `cargo test --test motion -- --nocapture` prints the figures in `docs/prediction.md` and `docs/parenting.md`.

mod ferry;
mod hierarchy;
mod predicted_spawns;
mod protocol;
mod riders;
mod support;
mod timeline;
