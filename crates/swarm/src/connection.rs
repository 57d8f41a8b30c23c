//! One bot's connection: its client, its socket, and the simulated network faults between the two.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use roomcast_core::netcode::canonical;
use roomcast_core::simulator::{DelayQueue, FaultyLink};
use roomcast_core::{Conditions, Rng};
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

use crate::{BotClient, polling};

/// The state that all connections share: a cached clock that is read only when there is work, a datagram buffer and
/// the byte counters.
pub(super) struct SharedIo {
    started: Instant,
    pub(super) now: Duration,
    /// The bytes of UDP payload in each direction, counted before any simulated loss.
    pub(super) bytes_down: u64,
    pub(super) bytes_up: u64,
    buffer: [u8; MAX_DATAGRAM_BYTES],
}

impl SharedIo {
    pub(super) fn new(started: Instant) -> Self {
        Self { started, now: Duration::ZERO, bytes_down: 0, bytes_up: 0, buffer: [0; MAX_DATAGRAM_BYTES] }
    }

    #[inline]
    pub(super) fn read_clock(&mut self) -> Duration {
        self.now = self.started.elapsed();
        self.now
    }
}

/// One direction of a connection that has simulated loss or delay.
struct ImpairedPath {
    link: FaultyLink,
    queue: DelayQueue,
}

pub(super) struct Connection<C> {
    pub(super) client: C,
    pub(super) socket: UdpSocket,
    /// When the last datagram arrived, before any simulated loss.
    pub(super) received_at: Duration,
    up: Option<Box<ImpairedPath>>,
    down: Option<Box<ImpairedPath>>,
    /// When the connection next needs to be polled. It is `None` when the client has nothing more to do.
    wakes_at: Option<Duration>,
}

impl<C: BotClient> Connection<C> {
    pub(super) fn open(
        client: C,
        server: SocketAddr,
        conditions: Conditions,
        rng: &mut Rng,
        now: Duration,
    ) -> io::Result<Self> {
        let mut impaired_path = || {
            let link = FaultyLink::new(conditions, rng.bits());
            let is_impaired = conditions != Conditions::default();
            is_impaired.then(|| Box::new(ImpairedPath { link, queue: DelayQueue::default() }))
        };
        let up = impaired_path();
        let down = impaired_path();
        let socket = polling::open(canonical(server))?;
        Ok(Self { client, socket, received_at: now, up, down, wakes_at: Some(now) })
    }

    /// Passes the received datagrams to the client. Returns whether the client may have events or something to send.
    #[inline]
    pub(super) fn receive(&mut self, shared_io: &mut SharedIo) -> bool {
        let SharedIo { started, now, bytes_down, buffer, .. } = shared_io;
        let mut has_received = false;
        polling::drain(&self.socket, buffer, |from, datagram| {
            if !has_received {
                has_received = true;
                *now = started.elapsed();
                self.received_at = *now;
            }
            *bytes_down += datagram.len() as u64;
            match self.down.as_deref_mut() {
                None => self.client.handle_datagram(*now, from, datagram),
                Some(ImpairedPath { link, queue }) => {
                    for &at in link.arrivals(*now, datagram.len()).iter() {
                        queue.send(at, from, datagram);
                    }
                }
            }
        });
        if let Some(down) = &mut self.down {
            down.queue.deliver(*now, |from, datagram| {
                has_received = true;
                self.client.handle_datagram(*now, from, datagram);
            });
        }
        has_received || self.wakes_at.is_some_and(|at| at <= *now)
    }

    /// Sends the datagrams that are due. A failed send is treated as a lost datagram.
    pub(super) fn send(&mut self, shared_io: &mut SharedIo) {
        let SharedIo { now, bytes_up, buffer, .. } = shared_io;
        while let Some((to, len)) = self.client.poll_transmit(*now, buffer) {
            let to = canonical(to);
            let datagram = &buffer[..len];
            *bytes_up += len as u64;
            match self.up.as_deref_mut() {
                None => drop(self.socket.send_to(datagram, to)),
                Some(ImpairedPath { link, queue }) => {
                    for &at in link.arrivals(*now, len).iter() {
                        queue.send(at, to, datagram);
                    }
                }
            }
        }
        let mut delayed = None;
        if let Some(up) = &mut self.up {
            up.queue.deliver(*now, |to, datagram| drop(self.socket.send_to(datagram, to)));
            delayed = up.queue.next_arrival();
        }
        self.wakes_at = self.client.poll_timeout().into_iter().chain(delayed).min();
    }

    /// Makes the next pass poll this client. Call it after giving the client something to send.
    pub(super) fn wake(&mut self) {
        self.wakes_at = Some(Duration::ZERO);
    }

    /// Whether the connection has ended and its last datagram has been sent.
    pub(super) fn is_over(&self) -> bool {
        self.wakes_at.is_none() && self.client.ending().is_some()
    }
}
