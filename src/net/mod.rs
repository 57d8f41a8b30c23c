//! Where the library meets the operating system.

pub(crate) mod entropy;
mod socket;

pub use socket::{BindError, Datagram, Inbox, Socket, SocketPath, SocketStats};
