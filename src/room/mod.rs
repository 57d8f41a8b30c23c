//! A room: its players, its world and the game that runs in it.

mod message;

pub use message::{Call, CallError, Incoming, Message, MessageError, Refusal};
