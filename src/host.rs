//! The host API: run a server from a loop of your own. `docs/hosting.md` is the guide.
//!
//! To keep roomcast's socket, call [`Server::step`](crate::Server::step):
//!
//! ```
//! use std::time::Duration;
//!
//! use roomcast::{Config, Server};
//!
//! # let app = roomcast_tools::games::arena::app();
//! let mut server = Server::bind(app, Config::default().listen("127.0.0.1:0".parse()?))?;
//! while server.core().counters().ticks < 3 {
//!     server.step(Duration::from_millis(5))?;
//!     // Do the host's own work here.
//! }
//! server.shut_down();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To bring your own socket and clock too, drive a [`ServerCore`].

pub use roomcast_core::entropy::os_seed;
pub use roomcast_core::protocol::{SchemaFit, SchemaId};
pub use roomcast_core::room::{Address, Metadata, RoomMessage};
pub use roomcast_core::server::{
    Access, BackendAnswer, CallerAddress, Counters, Destination, EntryAnswer, EntryQuestion, EntryRequest,
    EntryRequestId, GroupRequest, GroupRequestId, JoinError, Now, PoolStats, ReservationRequest, RoomInfo,
    RosterChange, SchemaMismatch, ServerCore, ServerStats, SharedResources,
};
pub use roomcast_wire::{DatagramSink, Route};

pub use crate::net::Workers;
