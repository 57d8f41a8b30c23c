//! Tests saved players, saved rooms and handovers, with a real server and real clients on the simulator.

mod faults;
mod fields;
mod handover;
mod players;
mod protocol;
#[path = "../support/recordings.rs"]
mod recordings;
mod replays;
mod rooms;
mod schema;
mod subscribers;
mod vault;
