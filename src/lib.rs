//! A UDP room server for multiplayer games.

#![allow(dead_code, unused_imports)]

#[doc(hidden)]
pub mod internals;
pub mod limits;

mod connection;
mod net;
mod pool;
mod reliability;
mod sync;
mod wire;

pub use connection::{
    ClientId, ConnectToken, DEFAULT_PROTOCOL_ID, IssueError, KeyError, PrivateKey, Rejection, RoomName,
    RoomNameError, TokenError, TokenIssuer, TokenRequest,
};
pub use pool::{ObjectHandle, ObjectPool, ObjectPoolBuilder, ObjectPoolError, Scoped};

pub use reliability::{Channel, LinkStats, SendError};
