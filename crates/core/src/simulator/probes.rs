//! Fault injection and measurements for a simulation. The hidden methods are for the library's own tests and
//! benchmarks, and are not a stable API.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::{Conditions, Direction, FaultyLink, SERVER, SimClient, SimPeer, Simulator, Traffic};
use crate::client::Client;
use crate::netcode::{ClientId, ConnectToken, Rejection, TokenRequest};
use crate::room::Room;
use crate::server::ServerCore;
use crate::world::Schema;

impl Simulator {
    /// Returns a client's traffic so far.
    pub fn traffic(&self, client: SimClient) -> Traffic {
        self.peers[client.0].traffic
    }

    /// Freezes a client, as if it had crashed, or unfreezes it. Datagrams that arrive while it is frozen are lost.
    pub fn set_frozen(&mut self, client: SimClient, is_frozen: bool) {
        self.peers[client.0].is_frozen = is_frozen;
    }

    /// Changes a client's port, as a NAT rebinding does. Datagrams to the old port are lost.
    pub fn change_address(&mut self, client: SimClient) {
        let address = &mut self.peers[client.0].address;
        address.set_port(address.port().wrapping_add(1).max(1024));
    }

    /// Returns the server.
    #[doc(hidden)]
    pub fn core(&self) -> &ServerCore {
        &self.core
    }

    #[doc(hidden)]
    pub fn core_mut(&mut self) -> &mut ServerCore {
        &mut self.core
    }

    /// Calls `observer` with each room just before its state is sent.
    #[doc(hidden)]
    pub fn set_observer(&mut self, observer: impl FnMut(&Room) + 'static) {
        self.observer = Some(Box::new(observer));
    }

    /// Returns a token request that names this server.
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
        let mut client = Client::new(schema, token, self.now, self.random.bytes());
        client.initial_counters = self.core.initial_counters();
        self.add_peer(Some(client))
    }

    pub(super) fn add_peer(&mut self, client: Option<Client>) -> SimClient {
        let index = self.peers.len();
        let mut link = || FaultyLink::new(self.conditions, u64::from_le_bytes(self.random.bytes()));
        let up = link();
        let down = link();
        let address = SocketAddr::from((Ipv4Addr::from_bits(10 << 24 | index as u32), 40_000));
        self.peers.push(SimPeer {
            client,
            received: VecDeque::new(),
            address,
            up,
            down,
            events: Vec::new(),
            traffic: Traffic::default(),
            wakes_at: Some(self.now),
            is_frozen: false,
        });
        SimClient(index)
    }

    /// Passes all of the server's work to `probe` as closures to call, so that it can measure their time or count
    /// their allocations.
    #[doc(hidden)]
    pub fn set_probe(&mut self, probe: impl FnMut(&mut dyn FnMut()) + 'static) {
        self.probe = Some(Box::new(probe));
    }

    /// Calls `tap` with every datagram that is sent on a link.
    #[doc(hidden)]
    pub fn set_tap(&mut self, tap: impl FnMut(SimClient, Direction, &[u8]) + 'static) {
        self.tap = Some(Box::new(tap));
    }

    /// Changes one direction of a client's link.
    #[doc(hidden)]
    pub fn set_one_way(&mut self, client: SimClient, direction: Direction, conditions: Conditions) {
        let SimPeer { up, down, .. } = &mut self.peers[client.0];
        match direction {
            Direction::Up => up.conditions = conditions,
            Direction::Down => down.conditions = conditions,
        }
    }

    /// Returns the current queueing delay of the link to a client.
    #[doc(hidden)]
    pub fn queue_to(&self, client: SimClient) -> Duration {
        self.peers[client.0].down.busy_until.saturating_sub(self.now)
    }

    /// Delivers a datagram to the server in the next step. It comes from a client's address, or from an unknown
    /// address if `from` is `None`.
    #[doc(hidden)]
    pub fn inject(&mut self, from: Option<SimClient>, datagram: &[u8]) {
        let unknown = SocketAddr::from((Ipv4Addr::new(198, 51, 100, 1), 9));
        self.to_server.send(self.now, from.map_or(unknown, |client| self.peers[client.0].address), datagram);
    }

    /// Sets the server's wall clock forward or back.
    #[doc(hidden)]
    pub fn step_wall_clock(&mut self, seconds: i64) {
        self.unix_origin = self.unix_origin.saturating_add_signed(seconds);
    }

    /// Returns the number of datagrams that the server has sent to all addresses.
    #[doc(hidden)]
    pub fn datagrams_sent(&self) -> u64 {
        self.core.counters().datagrams_sent
    }

    /// Returns the number of bytes in use in the server's message buffers.
    #[doc(hidden)]
    pub fn buffered_bytes(&self) -> usize {
        self.core.stats(self.now).buffer_bytes.active
    }

    /// Returns the number of datagrams that the server has rejected for one cause.
    #[doc(hidden)]
    pub fn rejected(&self, rejection: Rejection) -> u64 {
        self.core.counters().rejected(rejection)
    }

    /// Returns the numbers of session slots, effects and monsters that are in use.
    #[doc(hidden)]
    pub fn pools_active(&self) -> [usize; 3] {
        let stats = self.core.stats(self.now);
        [self.shared.sessions().active, stats.effects.active, stats.monsters.active]
    }
}
