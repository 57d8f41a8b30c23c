//! Identifies callers by address, and limits each address's connections, so that one caller cannot use all of them.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;

use super::{headers, is_loopback};
use crate::ops::lock;

/// The host that a request comes from, for per-address limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Peer(pub u128);

impl Peer {
    /// All callers whose forwarded address is not trusted share this value, so that they do not use up a local
    /// backend's limits.
    const UNKNOWN: Self = Self(u128::MAX);

    /// Identifies the caller. `X-Forwarded-For` is trusted only from a proxy on this machine, and only if that proxy
    /// forwards the public `Host`. nginx's bare `proxy_pass` sets `Host` to the server's loopback address, and
    /// forwards whatever other headers the caller wrote.
    pub(super) fn of(address: IpAddr, request: &Parts) -> Self {
        match headers::forwarded_for(request).filter(|_| is_loopback(address)) {
            Some(_) if headers::names_loopback(request) => Self::UNKNOWN,
            client => Self(host(client.unwrap_or(address))),
        }
    }
}

/// Where a request comes from, for the limits on players. Every accepted request carries this as an extension.
#[derive(Debug, Clone, Copy)]
pub(in crate::ops) struct Source {
    pub(super) peer: Peer,
    /// Whether the caller has the secret, or is a program on this machine, such as a load test, and not a proxy.
    pub(super) is_exempt: bool,
}

impl Source {
    pub(super) fn of(address: IpAddr, request: &Parts) -> Self {
        let is_direct =
            is_loopback(address) && !headers::is_proxied(request) && headers::names_loopback(request);
        Self { peer: Peer::of(address, request), is_exempt: is_direct }
    }

    /// Returns the key for per-address limits, or `None` if they do not apply.
    pub(in crate::ops) fn limited_address(self) -> Option<u128> {
        (!self.is_exempt).then_some(self.peer.0)
    }
}

/// Returns the part of an address that identifies one caller. One IPv6 host commonly has a whole /64.
pub(super) fn host(peer: IpAddr) -> u128 {
    match peer.to_canonical() {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits() >> 64,
    }
}

/// The number of open connections of each host. A host without connections has no entry.
#[derive(Clone)]
pub(super) struct ConnectionCounts {
    by_host: Arc<Mutex<HashMap<u128, usize>>>,
    limit: usize,
}

impl ConnectionCounts {
    pub(super) fn new(limit: usize) -> Self {
        Self { by_host: Arc::default(), limit }
    }

    /// Counts a new connection. Returns `None` if the address has reached its limit.
    pub(super) fn try_add(&self, host: u128) -> Option<CountedConnection> {
        let mut counts = lock(&self.by_host);
        let count = counts.entry(host).or_default();
        if *count >= self.limit {
            return None;
        }
        *count += 1;
        Some(CountedConnection { counts: self.clone(), host })
    }
}

/// One connection, which counts against its address until this is dropped.
pub(super) struct CountedConnection {
    counts: ConnectionCounts,
    host: u128,
}

impl Drop for CountedConnection {
    fn drop(&mut self) {
        let mut counts = lock(&self.counts.by_host);
        match counts.get_mut(&self.host) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = counts.remove(&self.host),
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    #[test]
    fn the_peer_is_the_last_forwarded_address_only_behind_a_proxy_on_loopback() {
        for (address, lines, expected) in [
            ("127.0.0.1", &[][..], "127.0.0.1"),
            ("127.0.0.1", &["198.51.100.1, 192.0.2.9"], "192.0.2.9"),
            ("127.0.0.1", &["é, 192.0.2.9"], "192.0.2.9"),
            ("::1", &["198.51.100.1", "192.0.2.9:4711"], "192.0.2.9"),
            ("::ffff:127.0.0.1", &["[2001:db8::7]:4711"], "2001:db8::"),
            ("127.0.0.1", &["192.0.2.9, unknown"], "127.0.0.1"),
            ("203.0.113.5", &["192.0.2.9"], "203.0.113.5"),
        ] {
            let request =
                lines.iter().fold(Request::get("/").header("host", "game.example"), |head, line| {
                    head.header("x-forwarded-for", line.as_bytes())
                });
            let peer = Peer::of(address.parse().unwrap(), &request.body(()).unwrap().into_parts().0);
            assert_eq!(peer, Peer(host(expected.parse().unwrap())), "{address} {lines:?}");
        }
    }

    #[test]
    fn a_forwarded_address_is_not_trusted_if_the_host_is_loopback() {
        for name in ["127.0.0.1:7780", "localhost:7780", "[::1]:7780"] {
            let head = Request::get("/").header("host", name).header("x-forwarded-for", "192.0.2.9");
            let peer = Peer::of([127, 0, 0, 1].into(), &head.body(()).unwrap().into_parts().0);
            assert_eq!(peer, Peer::UNKNOWN, "{name}");
        }
    }
}
