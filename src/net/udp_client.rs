//! The client on a socket.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};

use super::entropy::os_seed;
use crate::client::Client;
use crate::connection::{ConnectToken, canonical};
use crate::limits::MAX_DATAGRAM_BYTES;
use crate::world::Schema;

/// Datagrams read at one go, so that a flood cannot hold up a frame.
const MAX_DATAGRAMS_AT_ONCE: usize = 1024;

/// A [`Client`] with a socket and a clock, and all of its methods. Dropping it disconnects.
///
/// Each frame, [`receive`](Self::receive), poll the events, act, and [`flush`](Self::flush). A program with no
/// frames of its own calls [`wait`](Self::wait) instead of both.
#[derive(Debug)]
pub struct UdpClient {
    client: Client,
    socket: UdpSocket,
    is_ipv6: bool,
    poll: Poll,
    events: Events,
    started: Instant,
}

impl UdpClient {
    /// Starts to connect. The first event is the roster, or why there is none.
    pub fn connect(schema: Schema, token: ConnectToken) -> io::Result<Self> {
        let (poll, server) = (Poll::new()?, canonical(token.addresses()[0]));
        let socket = open(&poll, server)?;
        let client = Client::new(schema, token, Duration::ZERO, os_seed());
        let (events, started) = (Events::with_capacity(1), Instant::now());
        let mut connecting = Self { client, socket, is_ipv6: server.is_ipv6(), poll, events, started };
        connecting.flush();
        Ok(connecting)
    }

    /// The time that the client goes by.
    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Takes in what has come, without waiting, and says whether there was anything.
    pub fn receive(&mut self) -> bool {
        let mut buffer = [0; MAX_DATAGRAM_BYTES + 1];
        for count in 0..MAX_DATAGRAMS_AT_ONCE {
            match self.socket.recv_from(&mut buffer) {
                Ok((len, from)) => {
                    self.client.handle_datagram(self.started.elapsed(), from, &mut buffer[..len])
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return count > 0,
                // The echo of an earlier send. Only silence ends a connection.
                Err(_) => {}
            }
        }
        true
    }

    /// Sends what is due. A send that fails is a lost datagram: the network may be back in a moment.
    pub fn flush(&mut self) {
        let mut buffer = [0; MAX_DATAGRAM_BYTES];
        while let Some((server, len)) = self.client.poll_transmit(self.started.elapsed(), &mut buffer) {
            let server = canonical(server);
            if server.is_ipv6() != self.is_ipv6
                && let Ok(socket) = open(&self.poll, server)
            {
                (self.socket, self.is_ipv6) = (socket, server.is_ipv6());
            }
            let _ = self.socket.send_to(&buffer[..len], server);
        }
    }

    /// Sends what is due, and then waits until something has come, the connection has ended or `timeout` has
    /// passed.
    pub fn wait(&mut self, timeout: Duration) {
        let deadline = self.now().saturating_add(timeout);
        self.flush();
        while !self.receive() && self.client.ending().is_none() && self.now() < deadline {
            let wake_at = self.client.poll_timeout().map_or(deadline, |due| due.min(deadline));
            // An interrupted wait is only a short one.
            let _ = self.poll.poll(&mut self.events, Some(wake_at.saturating_sub(self.started.elapsed())));
            self.flush();
        }
    }
}

fn open(poll: &Poll, server: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr =
        if server.is_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    let mut socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
    poll.registry().register(&mut socket, Token(0), Interest::READABLE)?;
    Ok(socket)
}

impl Deref for UdpClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for UdpClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

impl Drop for UdpClient {
    fn drop(&mut self) {
        self.client.disconnect();
        self.flush();
    }
}
