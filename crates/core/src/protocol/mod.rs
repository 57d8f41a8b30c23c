//! The room protocol: the messages that the server and the client share. `docs/protocol/room.md` describes
//! the wire format.

mod calls;
mod effects;
mod format;
mod initial_counters;
mod message;
mod ownership;
mod reason;
mod schema_id;
mod translation;

pub(crate) use calls::{IncomingCall, PendingCalls};
pub use calls::{Peer, Pending, Request, Responder};
pub use effects::EffectId;
pub(crate) use effects::{CompleteEffect, PlayEffect};
pub use format::*;
pub use initial_counters::InitialCounters;
pub use message::{Call, CallError, Incoming, Message, MessageError, Refusal};
pub(crate) use ownership::{DespawnEntity, SetOwner, SpawnEntity};
pub use reason::{Disconnect, Reason};
pub use schema_id::{SchemaFit, SchemaId};
pub(crate) use translation::Body;
pub use translation::Translation;
