//! The interface through which the sans-IO endpoints send datagrams to a socket, the simulator or a test.

use std::net::{IpAddr, SocketAddr};

use crate::limits::MAX_DATAGRAM_BYTES;

/// The addresses at both ends of the path to a peer. A reply uses the route on which the request arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    /// The peer's address.
    pub peer: SocketAddr,
    /// The address of this host to which the peer sent. With `None`, the socket chooses the source address.
    pub local: Option<IpAddr>,
}

impl From<SocketAddr> for Route {
    fn from(peer: SocketAddr) -> Self {
        Self { peer, local: None }
    }
}

/// A destination for datagrams, which are written directly into its buffer. Like the network, it may drop a
/// datagram without reporting an error.
pub trait DatagramSink {
    /// Returns the buffer for the next datagram. It may contain old data. Every call returns the same buffer until
    /// the next [`commit`](Self::commit).
    fn buffer(&mut self) -> &mut [u8; MAX_DATAGRAM_BYTES];

    /// Sends the first `len` bytes of the buffer.
    ///
    /// Datagrams for one peer cost the least when they are committed consecutively and have the same length. The
    /// last one may be shorter.
    fn commit(&mut self, route: &Route, len: usize);
}
