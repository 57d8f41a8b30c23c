//! Reads many sockets on one thread by polling. In each pass, the thread tries every socket without blocking. It
//! sleeps between passes.
//!
//! On loopback, the cost of waking a receiver is charged to the sender. Bots that slept in `epoll` would therefore
//! add to the server's CPU time.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

/// The minimum time from the start of one pass to the start of the next.
const POLL_PERIOD: Duration = Duration::from_millis(2);

/// The most datagrams that are read from one socket in one pass, so that a flood at one bot cannot delay the others.
const MAX_DATAGRAMS_AT_ONCE: usize = 256;

/// Opens a non-blocking socket on a free port from which `server` can be reached.
pub(super) fn open(server: SocketAddr) -> io::Result<UdpSocket> {
    let local: IpAddr = match server.ip() {
        IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(ip) if ip.is_loopback() => Ipv6Addr::LOCALHOST.into(),
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((local, 0))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Calls `handle` for each datagram that is queued at the socket, up to [`MAX_DATAGRAMS_AT_ONCE`].
#[inline]
pub(super) fn drain(socket: &UdpSocket, buffer: &mut [u8], mut handle: impl FnMut(SocketAddr, &mut [u8])) {
    for _ in 0..MAX_DATAGRAMS_AT_ONCE {
        match socket.recv_from(buffer) {
            Ok((len, from)) => handle(from, &mut buffer[..len]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            // This error was caused by an earlier send, such as an ICMP "port unreachable".
            Err(_) => {}
        }
    }
}

/// Sleeps for the rest of the pass that began at `began`.
pub(super) fn sleep_until_next_pass(began: Instant) {
    std::thread::sleep(POLL_PERIOD.saturating_sub(began.elapsed()));
}
