//! Buffers for one batch of received datagrams.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use arrayvec::ArrayVec;
use roomcast_wire::Route;
use roomcast_wire::limits::{MAX_DATAGRAM_BYTES, RECEIVE_BATCH_DATAGRAMS};

/// A buffer that is one byte longer than any valid datagram, so that the length reveals an oversize datagram on every
/// system. It is aligned, so that a small datagram uses one cache line.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Buffer(pub(super) [u8; MAX_DATAGRAM_BYTES + 1]);

/// The datagrams of one [`Socket::receive`](super::Socket::receive). It is separate from the socket, so that a reply
/// can be written while the request is borrowed.
pub struct ReceiveBatch {
    buffers: Box<[Buffer]>,
    arrivals: ArrayVec<(Route, usize, Duration), RECEIVE_BATCH_DATAGRAMS>,
}

/// One received datagram.
#[derive(Debug)]
pub struct Datagram<'a> {
    /// The payload, which may be decrypted in place.
    pub bytes: &'a mut [u8],
    /// The route for a reply.
    pub route: Route,
    /// How long the datagram waited in the kernel, by the wall clock. It is zero unless the socket has [receive
    /// timestamps](super::Socket::enable_timestamps).
    pub waited: Duration,
}

impl Default for ReceiveBatch {
    fn default() -> Self {
        let buffers = vec![Buffer([0; MAX_DATAGRAM_BYTES + 1]); RECEIVE_BATCH_DATAGRAMS];
        Self { buffers: buffers.into(), arrivals: ArrayVec::new() }
    }
}

impl ReceiveBatch {
    /// Returns the datagrams in the order in which they arrived.
    pub fn datagrams(&mut self) -> impl ExactSizeIterator<Item = Datagram<'_>> {
        let filled = self.buffers.iter_mut().zip(&self.arrivals);
        filled.map(|(buffer, &(route, len, waited))| Datagram { bytes: &mut buffer.0[..len], route, waited })
    }

    pub(super) fn clear(&mut self) {
        self.arrivals.clear();
    }

    pub(super) fn unfilled(&mut self) -> &mut [Buffer] {
        &mut self.buffers[self.arrivals.len()..]
    }

    /// Records the datagram that was read into the first unfilled buffer.
    pub(super) fn fill(&mut self, mut peer: SocketAddr, local: Option<IpAddr>, len: usize, waited: Duration) {
        peer.set_ip(peer.ip().to_canonical());
        self.arrivals.push((Route { peer, local: local.map(|ip| ip.to_canonical()) }, len, waited));
    }
}
