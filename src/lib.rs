//! A UDP room server for multiplayer games.

#![allow(dead_code, unused_imports)]

// Generated code names the crate as a game does, the built-in games' too.
extern crate self as roomcast;

#[doc(hidden)]
pub mod internals;
#[cfg(feature = "level")]
pub mod level;
pub mod limits;
#[cfg(feature = "schema")]
pub mod schema;

mod connection;
mod net;
mod pool;
mod reliability;
mod room;
mod sync;
mod wire;
mod world;

pub use connection::{
    ClientId, ConnectToken, DEFAULT_PROTOCOL_ID, IssueError, KeyError, PrivateKey, Rejection, RoomName,
    RoomNameError, TokenError, TokenIssuer, TokenRequest,
};
pub use glam::{self, Quat, Vec3};
pub use pool::{ObjectHandle, ObjectPool, ObjectPoolBuilder, ObjectPoolError, Scoped};

pub use reliability::{Channel, LinkStats, SendError};
pub use room::{Call, CallError, Incoming, Message, MessageError, Refusal};
pub use wire::{EntityId, InvalidValue, List, Malformed, PlayerId, Tick};
pub use world::{Audience, Field, Kind, Label, Motion, Schema, Spin};

/// How messages become bytes. Generated code is written on this.
pub mod codec {
    pub use crate::wire::{
        Decode, Encode, InvalidValue, Items, Malformed, Reader, Scale, Writer, decode, encode,
    };
}

/// How a [`Schema`]'s table of entities is written. Generated code is written on this.
pub mod table {
    pub use crate::wire::Scale;
    pub use crate::world::{Enumeration, FieldDef, FieldType, FieldValue, KindDef};
}
