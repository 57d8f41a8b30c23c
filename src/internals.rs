//! What benchmarks, fuzzers and integration tests need from inside the crate. It promises nothing: any of it
//! may change or go in any release.

mod packets;
mod stopwatch;

pub use self::packets::Ends;
pub use self::stopwatch::time_server;
pub use crate::connection::Rejection;
pub use crate::net::{BindError, Datagram, Inbox, Socket, SocketPath, SocketStats};
pub use crate::pool::{Lease, SlotHandle, SlotPool};
#[cfg(feature = "schema")]
pub use crate::schema::probe::{lane_layout, read_lanes};
pub use crate::sim::Direction;
pub use crate::wire::{Outbox, Route};

#[cfg(any(test, fuzzing))]
pub mod fuzz;
