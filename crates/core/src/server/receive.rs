//! The receive path. A datagram is routed to its session without any decryption, and is then decrypted and parsed in
//! place.
//!
//! A rejected datagram is counted. It gets no reply and changes no other state. The exception is an authentic payload
//! that turns out to be malformed or over a limit: those of its messages that were read have taken effect.

use arrayvec::ArrayVec;
use roomcast_wire::limits::{
    CLIENT_BYTE_RATE, CLIENT_DATAGRAM_RATE, MAX_DATAGRAM_BYTES, RECEIVE_BATCH_DATAGRAMS,
};
use roomcast_wire::{DatagramSink, Route};

use super::session::ReceiveLimiters;
use super::{Now, ServerCore};
use crate::netcode::{self, PacketType, PathEvent, Rejection};
use crate::protocol::Reason;

impl ServerCore {
    /// Handles datagrams in order. This is faster than one call for each, because it prefetches their sessions.
    pub fn handle_datagrams<'a>(
        &mut self,
        datagrams: impl IntoIterator<Item = (Now, Route, &'a mut [u8])>,
        out: &mut dyn DatagramSink,
    ) {
        let mut datagrams = datagrams.into_iter().peekable();
        while datagrams.peek().is_some() {
            self.handle_batch(datagrams.by_ref().take(RECEIVE_BATCH_DATAGRAMS).collect(), out);
        }
    }

    fn handle_batch(
        &mut self,
        batch: ArrayVec<(Now, Route, &mut [u8]), RECEIVE_BATCH_DATAGRAMS>,
        out: &mut dyn DatagramSink,
    ) {
        let slots: ArrayVec<_, RECEIVE_BATCH_DATAGRAMS> =
            batch.iter().map(|(_, route, _)| self.sessions.address_cache.get(route.peer)).collect();
        for (position, (now, route, datagram)) in batch.into_iter().enumerate() {
            self.sessions.prefetch(position, |position| slots.get(position).copied());
            self.prefetch_players(&slots[position..]);
            self.receive(now, route, datagram, out);
        }
        self.send_early(out);
    }

    /// Handles one datagram. It is decrypted in place, so its contents are lost. Replies that need not wait for the
    /// next tick are written to `out`.
    #[inline]
    pub fn handle_datagram(
        &mut self,
        now: Now,
        route: Route,
        datagram: &mut [u8],
        out: &mut dyn DatagramSink,
    ) {
        self.receive(now, route, datagram, out);
        self.send_early(out);
    }

    #[inline]
    fn receive(&mut self, now: Now, route: Route, datagram: &mut [u8], out: &mut dyn DatagramSink) {
        self.now = now.elapsed;
        self.counters.datagrams_received += 1;
        self.counters.bytes_received += datagram.len() as u64;
        if let Err(rejection) = self.route_datagram(now, route, datagram, out) {
            self.counters.rejected[rejection.index()] += 1;
        }
    }

    #[inline]
    fn route_datagram(
        &mut self,
        now: Now,
        route: Route,
        datagram: &mut [u8],
        out: &mut dyn DatagramSink,
    ) -> Result<(), Rejection> {
        if datagram.len() > MAX_DATAGRAM_BYTES {
            return Err(Rejection::Size);
        }
        let index = match netcode::classify(datagram)? {
            netcode::DatagramClass::Handshake
                if self.sessions.count() >= self.pause_handshakes_at
                    && self.now >= self.members_expected_until =>
            {
                return Err(Rejection::RateLimited);
            }
            netcode::DatagramClass::Handshake => return self.handle_handshake(now, route, datagram, out),
            netcode::DatagramClass::ByAddress => self.sessions.at_address(route.peer),
            netcode::DatagramClass::ByIndex(index) => Some(index as usize),
        };
        let index = index.ok_or(Rejection::UnknownAddress)?;
        let session = self.sessions.get_mut(index).ok_or(Rejection::UnknownAddress)?;
        let bytes = datagram.len();
        let packet = session.cipher.open_within(session.max_sequence_lead(self.now), datagram)?;
        // The rate limiters are charged only after authentication. Otherwise forged datagrams could use up a player's
        // limit.
        let ReceiveLimiters { datagrams, bytes: byte_limiter, .. } = &mut session.limiters;
        if !(datagrams.allows(self.now, CLIENT_DATAGRAM_RATE, 1)
            && byte_limiter.allows(self.now, CLIENT_BYTE_RATE, bytes))
        {
            return Err(Rejection::OverLimit);
        }
        session.received_at = self.now;
        session.is_confirmed = true;
        match packet.kind {
            PacketType::Payload => return self.handle_payload(index, Some((packet.sequence, packet.body))),
            PacketType::KeepAlive => {
                self.counters.keep_alives_received += 1;
                session.slot.link.record_activity(self.now);
            }
            PacketType::Disconnect => drop(self.remove_session(index, Reason::Left)),
            _ => match session.path.handle(self.now, session.route.peer, route.peer, &packet)? {
                PathEvent::Unchanged => {
                    self.counters.keep_alives_received += 1;
                    session.slot.link.record_activity(self.now);
                }
                PathEvent::Unverified => {
                    let len = session.path.challenge(
                        self.now,
                        route.peer,
                        &mut session.cipher,
                        &mut self.random,
                        out.buffer(),
                    );
                    self.counters.commit(out, &route, len);
                }
                PathEvent::Moved => {
                    // A NAT has reassigned this address to this client, so the session that had it before is
                    // unreachable.
                    if let Some(former) = self.sessions.at_address(route.peer) {
                        self.remove_session(former, Reason::TimedOut);
                    }
                    self.sessions.reroute(index, route);
                }
            },
        }
        Ok(())
    }
}
