//! Brings several clients' state into the cache together, before any of them is served.

use std::net::SocketAddr;

use arrayvec::ArrayVec;

use super::{Core, Session, Sessions};
use crate::pool::{prefetch, prefetch_front};

/// Clients that are warmed at a time: enough for the loads to overlap, and few enough for the nearest cache.
pub(crate) const WARMED_AT_ONCE: usize = 8;

impl Sessions {
    /// Each pass follows pointers that the one before it has loaded.
    #[inline]
    pub(super) fn warm(&self, indices: impl Iterator<Item = usize>) {
        let sessions: ArrayVec<_, WARMED_AT_ONCE> =
            indices.take(WARMED_AT_ONCE).filter_map(|index| self.get(index)).collect();
        for &session in &sessions {
            prefetch_front(session, std::mem::offset_of!(Session, cipher));
            session.cipher.prefetch();
        }
        for session in &sessions {
            session.seat.link.prefetch();
            prefetch(&session.seat.view);
        }
        for session in &sessions {
            session.seat.link.prefetch_flight();
            session.seat.view.prefetch();
        }
    }
}

impl Core {
    /// Prepares for datagrams from up to [`WARMED_AT_ONCE`] addresses. It changes nothing.
    #[inline]
    pub(crate) fn expect_from(&self, peers: impl Iterator<Item = SocketAddr>) {
        self.sessions.warm(peers.filter_map(|peer| self.sessions.at_address(peer)));
    }
}
