//! Counts each address's connections, so that no one caller can hold every place.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use crate::limits::MAX_HTTP_CONNECTIONS_PER_ADDRESS;
use crate::ops::lock;

/// The part of an address that stands for one caller. One IPv6 host commonly has a whole /64.
pub(super) fn host(peer: IpAddr) -> u128 {
    match peer.to_canonical() {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits() >> 64,
    }
}

/// It has an entry only for a host with an open connection.
#[derive(Clone, Default)]
pub(super) struct Callers(Arc<Mutex<HashMap<u128, usize>>>);

impl Callers {
    /// `None` if the address has all that it may.
    pub(super) fn count(&self, peer: IpAddr) -> Option<Counted> {
        let (host, mut counts) = (host(peer), lock(&self.0));
        let count = counts.entry(host).or_default();
        (*count < MAX_HTTP_CONNECTIONS_PER_ADDRESS).then(|| {
            *count += 1;
            Counted { callers: self.clone(), host }
        })
    }
}

/// One connection, which counts against its address until this is dropped.
pub(super) struct Counted {
    callers: Callers,
    host: u128,
}

impl Drop for Counted {
    fn drop(&mut self) {
        let mut counts = lock(&self.callers.0);
        match counts.get_mut(&self.host) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = counts.remove(&self.host),
        }
    }
}
