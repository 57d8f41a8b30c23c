//! What the library's own tests and benchmarks do to a simulation, beyond what a game's need. The hidden
//! methods promise nothing.

use std::net::{Ipv4Addr, SocketAddr};

use super::{FaultyLink, Peer, SERVER, SimClient, Simulator};
use crate::client::Client;
use crate::connection::{ClientId, ConnectToken, Rejection, TokenRequest};
use crate::world::Schema;

/// What one client's link has been given to carry, as UDP payload, whether or not it arrived.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Datagrams to the client.
    pub datagrams_down: u64,
    /// Their bytes.
    pub bytes_down: u64,
    /// Datagrams from the client.
    pub datagrams_up: u64,
    /// Their bytes.
    pub bytes_up: u64,
}

impl Traffic {
    pub(super) fn count_down(&mut self, bytes: usize) {
        (self.datagrams_down, self.bytes_down) = (self.datagrams_down + 1, self.bytes_down + bytes as u64);
    }

    pub(super) fn count_up(&mut self, bytes: usize) {
        (self.datagrams_up, self.bytes_up) = (self.datagrams_up + 1, self.bytes_up + bytes as u64);
    }
}

impl Simulator {
    /// A client's traffic so far.
    pub fn traffic(&self, client: SimClient) -> Traffic {
        self.peers[client.0].traffic
    }

    /// Stops a client as a crash would, or lets it go on. What is sent to it meanwhile is lost.
    pub fn set_frozen(&mut self, client: SimClient, is_frozen: bool) {
        self.peers[client.0].is_frozen = is_frozen;
    }

    /// Gives a client another port, as a router may. What is sent to the old one is lost.
    pub fn change_address(&mut self, client: SimClient) {
        let address = &mut self.peers[client.0].address;
        address.set_port(address.port().wrapping_add(1).max(1024));
    }

    /// The start of a token for this server.
    #[doc(hidden)]
    pub fn request(&self, client_id: ClientId) -> TokenRequest {
        TokenRequest::new(client_id, [SERVER])
    }

    #[doc(hidden)]
    pub fn token(&mut self, request: &TokenRequest) -> ConnectToken {
        let issued = self.core.issuer().issue_at(request, self.unix_seconds(), &mut self.random);
        issued.unwrap_or_else(|error| panic!("{error}"))
    }

    #[doc(hidden)]
    pub fn connect_with(&mut self, schema: Schema, token: ConnectToken) -> SimClient {
        let place = self.peers.len();
        let mut client = Client::new(schema, token, self.now, self.random.bytes());
        client.origins = self.core.origins;
        let mut link = || FaultyLink::new(self.conditions, u64::from_le_bytes(self.random.bytes()));
        let (up, down) = (link(), link());
        let address = SocketAddr::from((Ipv4Addr::from_bits(10 << 24 | place as u32), 40_000));
        let (events, traffic, wakes_at) = (Vec::new(), Traffic::default(), Some(self.now));
        self.peers.push(Peer { client, address, up, down, events, traffic, wakes_at, is_frozen: false });
        SimClient(place)
    }

    /// Hands all of the server's work to `probe` to run, so that it can be timed or its allocations counted.
    #[doc(hidden)]
    pub fn set_probe(&mut self, probe: impl FnMut(&mut dyn FnMut()) + 'static) {
        self.probe = Some(Box::new(probe));
    }

    /// The datagrams that the server has dropped for a reason.
    #[doc(hidden)]
    pub fn rejected(&self, rejection: Rejection) -> u64 {
        self.core.counters.rejected[rejection.index()]
    }

    /// The sessions, effects and monsters that are out of their pools.
    #[doc(hidden)]
    pub fn pools_active(&self) -> [usize; 3] {
        let core = &self.core;
        [core.sessions.seats.active(), core.supply.active_effects(), core.supply.active_monsters()]
    }
}
