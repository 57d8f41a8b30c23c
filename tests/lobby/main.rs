//! Tests room options, group transfers and messages between rooms, with a real server and real clients on the simulator.

mod groups;
mod messages;
mod options;
mod protocol;
#[path = "../support/recordings.rs"]
mod recordings;
mod town;
