//! The sans-IO core of roomcast: the server, the client and the simulator.
//!
//! Nothing here opens a socket or a file, starts a thread or reads a clock. The host passes in the time and a
//! random seed. The one exception is [`entropy`], which the rest of the crate never calls.
//!
//! This crate is internal. Games use the `roomcast` crate, which re-exports [`api`] and the host API of [`server`].

// Each module uses only the modules in the groups above it.
pub mod pool;
pub mod rate_limiter;
mod rng;
pub mod stopwatch;
pub mod worker_thread;

pub mod netcode;
pub mod reliability;
pub mod world;

pub mod entropy;
pub mod protocol;
pub mod replication;

pub mod client;
pub mod saves;

pub mod room;

pub mod server;

pub mod simulator;

pub mod api;

pub use api::*;
