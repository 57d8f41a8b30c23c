//! Passes handshake packets to netcode's acceptor, and creates a session for each client that it admits.

use roomcast_wire::limits::HELLO_TIMEOUT;
use roomcast_wire::{DatagramSink, Route};

use super::destination::Destination;
use super::session::ReceiveLimiters;
use super::{Now, ServerCore, Session, SessionSlot, Stage};
use crate::netcode::{Admitted, KeepAliveTimer, Outcome, PathValidator, Rejection};
use crate::pool::Lease;
use crate::protocol::Reason;

impl ServerCore {
    pub(super) fn handle_handshake(
        &mut self,
        now: Now,
        route: Route,
        datagram: &mut [u8],
        out: &mut dyn DatagramSink,
    ) -> Result<(), Rejection> {
        let Self { sessions, reservations, logins, rooms, .. } = self;
        let mut acquired = None;
        let has_slot = |client_id| {
            // A connection from the same address will end. That frees its slot, unless its player stays in a room for
            // a grace period.
            let frees_slot = |index| {
                let player = sessions.get(index).and_then(|session| logins.player(session.client_id));
                player
                    .and_then(|(room, _)| rooms.get(room))
                    .is_none_or(|hosted| !hosted.runner.room.has_grace())
            };
            reservations.has_slot(client_id)
                || sessions.of_client(client_id).is_some()
                || logins.player(client_id).is_some()
                || sessions.at_address(route.peer).is_some_and(frees_slot)
                || {
                    // The slot is acquired here, and not only counted, because another thread may also want the last
                    // slot.
                    acquired = sessions.slots.acquire();
                    acquired.is_some()
                }
        };
        match self.acceptor.handle(
            self.now,
            now.unix_seconds,
            route.peer,
            datagram,
            out.buffer(),
            has_slot,
        )? {
            Outcome::Challenge(len) | Outcome::Denied(len) => self.counters.commit(out, &route, len),
            Outcome::Admitted(admitted) => self.connect(admitted, route, acquired, out),
        }
        Ok(())
    }

    fn connect(
        &mut self,
        admitted: Admitted,
        route: Route,
        acquired: Option<Lease<SessionSlot>>,
        out: &mut dyn DatagramSink,
    ) {
        let Admitted { client_id, user_data, timeout, mut cipher } = admitted;
        let same_client = self
            .sessions
            .of_client(client_id)
            .and_then(|index| self.disconnect_now(index, Reason::Replaced, out));
        let same_address = self
            .sessions
            .at_address(route.peer)
            .and_then(|index| self.remove_session(index, Reason::TimedOut));
        let reserved = self.reservations.attach(client_id);
        let kept = self.logins.take_slot(client_id);
        let Some(mut slot) = reserved.or(acquired).or(same_client).or(kept).or(same_address) else { return };

        slot.link.set_rate_control(self.config.rate_control);
        slot.link.start_counters_at(self.initial_counters.segment);
        slot.view.reset();
        cipher.skip_to(self.initial_counters.sequence);
        let to = Destination {
            room: user_data.room.unwrap_or(self.config.default_room),
            user_data: user_data.game,
            login_hash: user_data.login_hash,
        };
        let mut session = Session {
            slot,
            client_id,
            schema: None,
            route,
            stage: Stage::AwaitingHello { to, deadline: self.now + HELLO_TIMEOUT },
            cipher,
            path: PathValidator::default(),
            limiters: ReceiveLimiters::default(),
            timeout,
            received_at: self.now,
            keep_alive: KeepAliveTimer::new(self.now),
            is_confirmed: false,
            epoch: 0,
            has_changed_state: false,
            is_up_to_date: false,
            has_backlog: false,
            is_sending_early: false,
            needs_tick: false,
            marked_tick: None,
        };
        session.send_keep_alive(&mut self.sender(out));
        self.sessions.insert(session);
    }
}
