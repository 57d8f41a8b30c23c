//! The link conditioner, which loses and delays datagrams between the socket and the core, in both directions.

use std::time::{Duration, Instant};

use roomcast_core::simulator::{Conditions, DelayQueue, FaultyLink, QueuedDatagram};
use roomcast_wire::limits::{MAX_DATAGRAM_BYTES, MAX_DELAYED_DATAGRAMS};
use roomcast_wire::{DatagramSink, Route};

/// Datagrams that are due within this time of each other are delivered together, so that the loop need not wake for each.
const RESOLUTION: Duration = Duration::from_millis(1);

/// One direction of all the clients' links.
struct DelayLine {
    link: FaultyLink,
    queue: DelayQueue<Route>,
}

impl DelayLine {
    fn push(&mut self, now: Duration, route: Route, bytes: &[u8]) {
        for arrives_at in self.link.arrivals(now, bytes.len()) {
            if self.queue.in_flight() < MAX_DELAYED_DATAGRAMS {
                self.queue.send(arrives_at, route, bytes);
            }
        }
    }
}

/// As a [`DatagramSink`], it takes the core's datagrams in place of the socket.
pub(super) struct Conditioner {
    /// The start of the server's clock.
    started: Instant,
    incoming: DelayLine,
    outgoing: DelayLine,
    buffer: [u8; MAX_DATAGRAM_BYTES],
}

impl Conditioner {
    pub(super) fn new(conditions: Conditions, started: Instant, seed: u64) -> Self {
        let [incoming, outgoing] = [seed, !seed]
            .map(|seed| DelayLine { link: FaultyLink::new(conditions, seed), queue: DelayQueue::default() });
        Self { started, incoming, outgoing, buffer: [0; MAX_DATAGRAM_BYTES] }
    }

    /// Takes a datagram that reached the socket at `received_at`.
    pub(super) fn receive(&mut self, received_at: Duration, route: Route, bytes: &[u8]) {
        self.incoming.push(received_at, route, bytes);
    }

    /// Passes the earliest of the incoming datagrams that are due to `handle`, with a sink for the replies. Returns whether
    /// more are due.
    pub(super) fn deliver(
        &mut self,
        now: Duration,
        mut handle: impl FnMut(&mut [QueuedDatagram<Route>], &mut dyn DatagramSink),
    ) -> bool {
        let Some(first) = self.incoming.queue.next_arrival() else { return false };
        let mut queue = std::mem::take(&mut self.incoming.queue);
        queue.deliver_batches(now.min(first + RESOLUTION), |batch| handle(batch, self));
        self.incoming.queue = queue;
        self.incoming.queue.next_arrival().is_some_and(|at| at <= now)
    }

    /// Passes the outgoing datagrams that are due by `now` to the socket.
    pub(super) fn release(&mut self, now: Duration, socket: &mut impl DatagramSink) {
        self.outgoing.queue.deliver(now, |route, bytes| {
            socket.buffer()[..bytes.len()].copy_from_slice(bytes);
            socket.commit(&route, bytes.len());
        });
    }

    /// Returns how long the loop may wait before a datagram is due.
    pub(super) fn max_wait(&self, now: Duration) -> Duration {
        let due_at =
            [&self.incoming, &self.outgoing].into_iter().filter_map(|line| line.queue.next_arrival()).min();
        due_at.map_or(Duration::MAX, |at| at.saturating_sub(now).max(RESOLUTION))
    }
}

impl DatagramSink for Conditioner {
    fn buffer(&mut self) -> &mut [u8; MAX_DATAGRAM_BYTES] {
        &mut self.buffer
    }

    fn commit(&mut self, route: &Route, len: usize) {
        self.outgoing.push(self.started.elapsed(), *route, &self.buffer[..len]);
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;

    const LATENCY: Duration = Duration::from_millis(75);

    fn flooded(conditions: Conditions, datagrams: usize) -> Conditioner {
        let mut conditioner = Conditioner::new(conditions.latency(LATENCY), Instant::now(), 1);
        let route = SocketAddr::from(([127, 0, 0, 1], 9)).into();
        for _ in 0..datagrams {
            conditioner.receive(Duration::ZERO, route, b"up");
            conditioner.commit(&route, 4);
        }
        conditioner
    }

    fn held(conditioner: &Conditioner) -> [usize; 2] {
        [&conditioner.incoming, &conditioner.outgoing].map(|line| line.queue.in_flight())
    }

    #[test]
    fn a_flood_fills_each_direction_only_to_its_limit() {
        assert_eq!(
            held(&flooded(Conditions::default(), MAX_DELAYED_DATAGRAMS + 9)),
            [MAX_DELAYED_DATAGRAMS; 2]
        );
    }

    #[test]
    fn each_direction_loses_its_share() {
        let held = held(&flooded(Conditions::default().loss(0.25), 4000));
        assert!(held.iter().all(|count| (2850..3150).contains(count)), "{held:?}");
    }

    #[test]
    fn the_loop_wakes_when_a_datagram_is_due_and_none_arrives_early() {
        let mut conditioner = flooded(Conditions::default(), 3);
        assert_eq!(conditioner.max_wait(LATENCY / 3), 2 * LATENCY / 3);
        let delivered = [LATENCY - Duration::from_nanos(1), LATENCY].map(|now| {
            let mut count = 0;
            conditioner.deliver(now, |batch, _| count += batch.len());
            count
        });
        assert_eq!(delivered, [0, 3]);
    }
}
