//! Optional helpers that a game builds on: effects, hits and their event bus, lag compensation, spawners and timers.

pub(super) mod bus;
pub(super) mod effects;
mod history;
pub(super) mod hitbox;
pub(super) mod hits;
pub(super) mod rewind;
mod shapes;
pub(super) mod spawners;
pub(super) mod timers;
