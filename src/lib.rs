//! A UDP room server for multiplayer games.

// Generated code names the crate as a game does, the built-in games' too.
extern crate self as roomcast;

#[cfg(feature = "cli")]
pub mod cli;
#[doc(hidden)]
pub mod games;
#[doc(hidden)]
pub mod internals;
#[cfg(feature = "level")]
pub mod level;
pub mod limits;
#[cfg(feature = "schema")]
pub mod schema;

mod client;
mod connection;
mod net;
#[cfg(feature = "cli")]
mod ops;
mod pool;
mod reliability;
mod replication;
mod room;
mod server;
mod sim;
mod sync;
mod wire;
mod world;

pub use client::{
    Blend, Client, Event, Fields, Interpolation, Mail, Predicted, Predictor, Question, RoomTime, RosterEntry,
};
pub use connection::{
    ClientId, ConnectToken, DEFAULT_PROTOCOL_ID, IssueError, KeyError, PrivateKey, Rejection, RoomName,
    RoomNameError, TokenError, TokenIssuer, TokenRequest,
};
pub use glam::{self, Quat, Vec3};
pub use net::{BindError, Server, ServerError, ServerHandle, UdpClient};
pub use pool::{ObjectHandle, ObjectPool, ObjectPoolBuilder, ObjectPoolError, Scoped};
pub use reliability::{Channel, LinkStats, SendError};
pub use room::{
    App, Call, CallError, Disconnect, EffectCounts, EffectId, EffectPool, Game, Hit, HitError, HitRules,
    Hitbox, Incoming, Joiner, Message, MessageError, Movement, Pending, Reason, Refusal, Request, Responder,
    Rewind, Rewound, Rng, Room, SectorChange, Struck, Subject, Subscription, Timer, To, Weapon,
};
pub use room::{Job, JobError, WorkError};
pub use server::{Config, ConfigError};
pub use sim::{Conditions, SimClient, Simulator, Traffic};
pub use wire::{EntityId, InvalidValue, List, Malformed, PlayerId, Tick};
pub use world::{
    Audience, Field, Kind, Label, Motion, Schema, Sector, Sectors, SectorsError, Spin, Team, WorldError,
};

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
