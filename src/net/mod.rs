//! The code that uses the operating system: sockets, the event loop and the worker threads.

pub(crate) mod admission;
mod coalescing;
mod load;
mod schedule;
mod server;
mod socket;
mod udp_client;
mod workers;

pub use server::{Server, ServerError, ServerHandle, profile_clock};
pub use socket::{BindError, Datagram, ReceiveBatch, Socket, SocketPath, SocketStats};
pub use udp_client::UdpClient;
pub use workers::Workers;
