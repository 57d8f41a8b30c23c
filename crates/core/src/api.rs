//! The stable API of this crate. The `roomcast` crate re-exports all of it at its root.

pub use glam::{self, Quat, Vec3};
pub use roomcast_wire::table::{FieldUpdate, ListField, MapField};
pub use roomcast_wire::{
    Audience, Channel, EntityId, InvalidValue, Label, List, Malformed, Motion, PlayerId, Spin, Tick,
};

pub use crate::client::{
    Blend, Client, Event, Fields, Interpolation, Item, Mail, Predicted, Predictor, Question, RoomTime,
    RosterEntry,
};
pub use crate::netcode::{
    ClientId, ConnectToken, DEFAULT_PROTOCOL_ID, IssueError, KeyError, PrivateKey, RoomName, RoomNameError,
    TokenError, TokenIssuer, TokenRequest,
};
pub use crate::pool::{ObjectHandle, ObjectPool, ObjectPoolBuilder, ObjectPoolError, Scoped};
pub use crate::protocol::{
    Call, CallError, Disconnect, EffectId, Incoming, Message, MessageError, Pending, Reason, Refusal,
    Request, Responder,
};
pub use crate::reliability::{LinkStats, SendError};
pub use crate::rng::Rng;
pub use crate::room::{
    App, EffectCounts, EffectPool, Game, GroupDestination, GroupError, GroupRefused, Hit, HitError, HitRules,
    Hitbox, Job, JobError, Joiner, ListMut, MapMut, Movement, OptionsError, PostError, Recipient, Rewind,
    Rewound, Room, RoomOptions, SaveError, SavedState, Struck, Subscription, Timer, To, Weapon,
};
pub use crate::server::{Config, ConfigError};
pub use crate::simulator::{Conditions, SimClient, Simulator, Traffic};
pub use crate::worker_thread::WorkError;
pub use crate::world::{
    FarDetail, FarDetailError, Field, Kind, ListView, MapView, Schema, Sector, SectorChange, Sectors,
    SectorsError, Subject, Team, WorldError,
};

/// The serialisation of messages. Generated code uses this module.
pub mod codec {
    pub use roomcast_wire::{
        Decode, Encode, Encoded, InvalidValue, Items, Malformed, Reader, Scale, Writer, decode, encode,
    };
}

/// The types that describe a [`Schema`]. Generated code uses this module, and so does a game whose schema is loaded
/// at run time.
pub mod table {
    pub use roomcast_wire::table::{
        CallType, CollectionField, EffectDef, FieldDef, ItemCodec, KindDef, MessageType, OwnerLeaves,
        Ownership, QueueDef, RelayDef, RelayTo, Validator,
    };
    pub use roomcast_wire::{AnyValue, Enumeration, FieldType, FieldValue, Scale};
}
