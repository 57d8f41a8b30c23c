//! What benchmarks, fuzzers and integration tests need from inside this crate. Any of it may change in any release.

pub use crate::net::{Datagram, ReceiveBatch, Socket, SocketPath, SocketStats, profile_clock};
#[cfg(feature = "serve")]
pub use crate::ops::{
    DirectoryUrl,
    record::{Replay, write_block},
};
