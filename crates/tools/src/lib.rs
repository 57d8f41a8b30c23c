//! The demo games of roomcast, their bots and the simulation tests (`simulate`).
//!
//! This crate serves the `roomcast` binary, tests and benchmarks. It has no stable API.

// The games and their generated code refer to the library as `roomcast`, as any other game does.
extern crate roomcast_core as roomcast;

pub mod games;
pub mod simulate;
mod stopwatch;

pub use stopwatch::time_server;
