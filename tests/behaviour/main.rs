//! What a game can rely on, each through a real server and real clients on the simulator.

mod proving;
mod room;
mod support;
