//! What a game can rely on, each through a real server and real clients on the simulator.

mod budgets;
mod calls;
mod despawns;
mod effects;
mod entities;
mod ground;
mod hits;
mod model;
mod players;
mod proving;
mod room;
mod sectors;
mod support;
mod transfers;
mod tutorial;
