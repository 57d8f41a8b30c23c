//! Checks the invariants that a client cannot observe: nonces and keys are never reused, and the server counts no
//! protocol errors.

use std::collections::HashSet;

use roomcast::{Reason, SimClient};
use roomcast_core::netcode::Rejection;
use roomcast_core::server::ServerCore;
use roomcast_core::simulator::Direction;

use super::check::{CheckResult, ensure, mix};

/// The number of datagrams that are kept for a simulated third party to replay.
const MAX_CAPTURED: usize = 32;

/// Observes every datagram without decrypting it, as anyone on the network path could.
#[derive(Debug, Default)]
pub(super) struct TrafficMonitor {
    pub(super) datagrams: u64,
    pub(super) digest: u64,
    pub(super) captured: Vec<(SimClient, Vec<u8>)>,
    pub(super) fault: Option<String>,
    /// The next unused nonce of each client: from the client, to the client, and to the client during the handshake.
    nonces: Vec<[u64; 3]>,
}

impl TrafficMonitor {
    pub(super) fn observe(&mut self, client: SimClient, direction: Direction, datagram: &[u8]) {
        self.datagrams += 1;
        self.digest = mix(self.digest, u64::from_le_bytes(*datagram.last_chunk().expect("it ends in a tag")));
        if direction == Direction::Up && self.datagrams.is_multiple_of(7) {
            self.captured.truncate(MAX_CAPTURED - 1);
            self.captured.insert(0, (client, datagram.to_vec()));
        }
        // A connection request is not encrypted as a packet, so it has no nonce bytes here.
        let nonce_bytes = &datagram[1..=usize::from(datagram[0] >> 4)];
        if nonce_bytes.is_empty() {
            return;
        }
        let nonce = nonce_bytes.iter().rev().fold(0, |nonce, &byte| nonce << 8 | u64::from(byte));
        self.nonces.resize(self.nonces.len().max(client.0 + 1), [0; 3]);
        let next = &mut self.nonces[client.0][direction as usize + (nonce >> 63) as usize];
        if nonce < std::mem::replace(next, nonce + 1) {
            self.fault.get_or_insert(format!(
                "nonce {nonce} may have been used before, {direction:?} for {client:?}"
            ));
        }
    }
}

/// Checks that no two connections share a key. Nonces increase within a connection, so a pair of key and nonce can
/// repeat only if a key repeats.
#[derive(Debug, Default)]
pub(super) struct KeyChecker {
    /// The IP addresses whose keys have been checked. Each simulated client has its own address.
    hosts: HashSet<std::net::IpAddr>,
    fingerprints: HashSet<[u8; 25]>,
}

impl KeyChecker {
    pub(super) fn check(&mut self, core: &ServerCore) -> CheckResult {
        for fingerprint in core.key_fingerprints(|host| self.hosts.insert(host)) {
            ensure!(self.fingerprints.insert(fingerprint), "a key was used before");
        }
        Ok(())
    }
}

/// Checks that the server has found no protocol error and no malformed packet, that no room has failed, and that the
/// profiler has counted no byte twice.
pub(super) fn check_counters(core: &mut ServerCore) -> CheckResult {
    for reason in [Reason::ProtocolError, Reason::RoomFailed] {
        ensure!(core.counters().disconnects(reason) == 0, "the server ended a connection as {reason:?}");
    }
    ensure!(core.counters().rejected(Rejection::Malformed) == 0, "the server found a packet malformed");
    let profile = core.profile();
    for &(part, bytes) in &profile.overhead {
        ensure!(bytes <= profile.bytes_sent, "the profile's {part} is negative");
    }
    Ok(())
}
