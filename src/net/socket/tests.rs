//! Tests with real sockets on loopback. Errors that this kernel does not produce are injected just before the system
//! call. A test that needs another kind of network builds it in its own network namespace.

use std::cell::{Cell, RefCell};
use std::net::UdpSocket as Peer;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use mio::{Events, Poll};
use roomcast_wire::limits::{MAX_QUEUED_DATAGRAMS, MAX_SEGMENTS, RECEIVE_BATCH_DATAGRAMS};

use super::*;

const PATHS: [SocketPath; 2] = [SocketPath::Fastest, SocketPath::Portable];
const FULL: usize = MAX_DATAGRAM_BYTES;

/// Only a failing test reaches this timeout.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    SendOne,
    SendMany,
    /// A send whose first message has several segments.
    Segment,
    ReceiveOne,
    ReceiveMany,
}

type Injector = Box<dyn FnMut(Call) -> Option<i32>>;

thread_local! {
    static INJECTOR: RefCell<Injector> = RefCell::new(Box::new(|_| None));
}

pub(super) fn fault(call: Call) -> io::Result<()> {
    INJECTOR
        .with_borrow_mut(|errno_for| errno_for(call))
        .map_or(Ok(()), |e| Err(io::Error::from_raw_os_error(e)))
}

fn inject(errno_for: impl FnMut(Call) -> Option<i32> + 'static) {
    INJECTOR.set(Box::new(errno_for));
}

struct TestServer {
    socket: Socket,
    poll: Poll,
}

impl TestServer {
    fn new(address: &str, path: SocketPath) -> Self {
        let mut socket = Socket::bind(address.parse().unwrap(), path).unwrap();
        let poll = Poll::new().unwrap();
        socket.register(poll.registry(), Token(0)).unwrap();
        Self { socket, poll }
    }

    fn loopback(path: SocketPath) -> Self {
        Self::new("127.0.0.1:0", path)
    }

    fn wait(&mut self) {
        let mut events = Events::with_capacity(1);
        self.poll.poll(&mut events, Some(TIMEOUT)).unwrap();
        assert!(!events.is_empty(), "the socket never woke the poll");
    }

    fn receive(&mut self, count: usize) -> Vec<(Vec<u8>, Route)> {
        let mut batch = ReceiveBatch::default();
        let mut all = Vec::new();
        loop {
            let more = self.socket.receive(&mut batch).unwrap();
            for datagram in batch.datagrams() {
                all.push((datagram.bytes.to_vec(), datagram.route));
            }
            if all.len() >= count {
                return all;
            } else if !more {
                self.wait();
            }
        }
    }

    fn commit(&mut self, route: Route, lens: &[usize]) {
        for (number, &len) in lens.iter().enumerate() {
            self.socket.buffer()[..len].copy_from_slice(&payload(number, len));
            self.socket.commit(&route, len);
        }
    }

    /// The client sends to this server at `ip`, and must receive the replies from that same address.
    fn exchange(&mut self, client: &Peer, ip: &str, lens: &[usize]) {
        client.connect((ip, self.socket.local_addr().port())).unwrap();
        client.send(&payload(0, FULL)).unwrap();
        let (request, route) = self.receive(1).remove(0);
        assert_eq!((request, route.peer), (payload(0, FULL), client.local_addr().unwrap()));
        self.commit(route, lens);
        self.socket.flush();
        expect(client, lens);
    }

    fn batched(&self) -> &batched::Batched {
        let Syscalls::Batched(syscalls) = &self.socket.syscalls else {
            panic!("the socket is on the portable path")
        };
        syscalls
    }
}

fn check_arrival_time(bound: &str) {
    const PAUSE: Duration = Duration::from_millis(30);
    let mut server = TestServer::new(bound, SocketPath::Fastest);
    let mut batch = ReceiveBatch::default();
    assert!(server.socket.enable_timestamps());
    let client = Peer::bind("127.0.0.1:0").unwrap();
    // The kernel starts to add timestamps shortly after they are first requested.
    let is_stamped = (0..300).any(|_| {
        let sent = std::time::Instant::now();
        client.send_to(b"now", ("127.0.0.1", server.socket.local_addr().port())).unwrap();
        server.wait();
        std::thread::sleep(PAUSE);
        server.socket.receive(&mut batch).unwrap();
        let Datagram { waited, route, .. } = batch.datagrams().next().unwrap();
        assert_eq!(route.local, (bound != "127.0.0.1:0").then_some([127, 0, 0, 1].into()));
        (PAUSE..=sent.elapsed()).contains(&waited)
    });
    assert!(is_stamped, "on {bound}");
}

#[test]
fn a_datagram_reports_its_wait_and_its_local_address() {
    check_arrival_time("127.0.0.1:0");
    check_arrival_time("0.0.0.0:0");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_datagram_on_the_ipv6_wildcard_reports_its_wait() {
    in_namespace(&[], || check_arrival_time("[::]:0"));
}

#[test]
fn an_unwatched_socket_does_not_wake_the_poll_until_it_is_watched_again() {
    let mut server = TestServer::loopback(SocketPath::Fastest);
    let mut events = Events::with_capacity(1);
    assert!(!server.socket.set_watched(false));
    peer("127.0.0.1").0.send_to(b"early", server.socket.local_addr()).unwrap();
    server.poll.poll(&mut events, Some(Duration::from_millis(20))).unwrap();
    assert!(events.is_empty());
    assert!(server.socket.set_watched(true));
    server.wait();
    assert_eq!(server.receive(1)[0].0, b"early");
}

fn payload(number: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| ((number * 7 + at) % 251) as u8).collect()
}

fn peer(ip: &str) -> (Peer, Route) {
    let peer = Peer::bind((ip, 0)).unwrap();
    peer.set_read_timeout(Some(TIMEOUT)).unwrap();
    let route = peer.local_addr().unwrap().into();
    (peer, route)
}

fn expect(peer: &Peer, lens: &[usize]) {
    let mut buffer = [0; 2 * FULL];
    for (number, &len) in lens.iter().enumerate() {
        let received = peer.recv(&mut buffer).unwrap();
        assert_eq!(buffer[..received], payload(number, len), "datagram {number}");
    }
}

/// Runs `test` on a thread whose network is a loopback device alone, changed by the `set_up` commands.
fn in_namespace(set_up: &[&str], test: impl FnOnce() + Send) {
    let run = || {
        sys::unshare_network().expect("a network namespace needs root");
        for line in ["ip link set lo up"].iter().chain(set_up) {
            let mut words = line.split(' ');
            assert!(Command::new(words.next().unwrap()).args(words).status().unwrap().success(), "{line}");
        }
        test();
    };
    std::thread::scope(|scope| _ = scope.spawn(run));
}

#[test]
fn datagrams_arrive_whole_and_in_order_across_batches() {
    for path in PATHS {
        let mut server = TestServer::loopback(path);
        let (client, route) = peer("127.0.0.1");
        let lens: Vec<_> = (0..2 * RECEIVE_BATCH_DATAGRAMS).chain([FULL, FULL + 1, 9000, 5]).collect();
        for (number, &len) in lens.iter().enumerate() {
            client.send_to(&payload(number, len), server.socket.local_addr()).unwrap();
        }
        let cut = lens.iter().enumerate().map(|(number, &len)| (payload(number, len.min(FULL + 1)), route));
        assert_eq!(server.receive(lens.len()), cut.collect::<Vec<_>>());
        assert!(!server.socket.receive(&mut ReceiveBatch::default()).unwrap());
    }
}

#[test]
fn every_mix_of_sizes_reaches_each_peer_as_it_was_committed() {
    let long = [FULL; MAX_SEGMENTS + 20];
    let mixes: [&[usize]; 6] = [&[FULL, 600], &[9], &[10, 20, 20, 5, 5], &[0, 0, 7, 0], &long, &[30; 70]];
    for path in PATHS {
        let mut server = TestServer::loopback(path);
        let peers: Vec<_> = mixes.iter().cycle().take(30).map(|lens| (peer("127.0.0.1"), lens)).collect();
        for ((_, route), lens) in &peers {
            server.commit(*route, lens);
            assert!(server.socket.queued() <= 2 * SEND_BATCH_DATAGRAMS);
        }
        server.socket.flush();
        for ((peer, _), lens) in &peers {
            expect(peer, lens);
        }
        assert_eq!(server.socket.stats().sent, peers.iter().map(|(_, lens)| lens.len() as u64).sum::<u64>());
        assert!(path == SocketPath::Portable || server.batched().uses_gso);
    }
}

#[test]
fn runs_are_of_one_route_and_one_size_but_for_a_shorter_last() {
    let mut queue = SendQueue::new();
    for (port, len) in
        [(1, 9), (1, 9), (1, 4), (1, 4), (1, 5), (2, 5), (2, 0), (3, 1), (3, 1), (3, 1), (3, 1)]
    {
        queue.push(&SocketAddr::from(([127, 0, 0, 1], port)).into(), queue.written(len));
    }
    let runs: Vec<_> = queue.runs(3).map(|run| (run.datagrams, run.bytes.len())).collect();
    assert_eq!(runs, [(3, 22), (1, 4), (1, 5), (1, 5), (1, 0), (3, 3), (1, 1)]);
}

#[test]
fn one_bad_address_neither_drops_the_batch_nor_disables_the_fast_path() {
    for path in PATHS {
        let mut server = TestServer::loopback(path);
        let (client, good) = peer("127.0.0.1");
        for bad in ["127.0.0.1:0", "[::1]:0"] {
            server.commit(good, &[50, 50]);
            server.commit(bad.parse::<SocketAddr>().unwrap().into(), &[50, 50]);
        }
        server.commit(good, &[50, 50]);
        server.socket.flush();
        for _ in 0..3 {
            expect(&client, &[50, 50]);
        }
        assert_eq!(server.socket.stats(), SocketStats { sent: 6, refused: 4, overflowed: 0 });
        assert!(
            path == SocketPath::Portable || (server.batched().uses_gso && server.batched().uses_sendmmsg)
        );
    }
}

#[test]
fn offload_that_the_kernel_refuses_is_disabled_and_nothing_is_lost() {
    let mut server = TestServer::loopback(SocketPath::Fastest);
    // GSO requires checksums, so this causes a real EINVAL.
    sys::set_option(&server.socket.udp, libc::SOL_SOCKET, libc::SO_NO_CHECK, 1).unwrap();
    server.exchange(&peer("127.0.0.1").0, "127.0.0.1", &[5, FULL, FULL, 5]);
    assert!(!server.batched().uses_gso && server.batched().uses_sendmmsg);
}

#[test]
fn offload_that_the_device_refuses_is_tried_once() {
    let mut server = TestServer::loopback(SocketPath::Fastest);
    let mut errnos = vec![libc::EIO];
    inject(move |call| (call == Call::Segment).then(|| errnos.pop().expect("offload was tried again")));
    for _ in 0..2 {
        server.exchange(&peer("127.0.0.1").0, "127.0.0.1", &[FULL, FULL, 5]);
    }
    assert!(!server.batched().uses_gso);
}

#[test]
fn refused_batch_calls_are_disabled_and_replies_keep_their_address() {
    for errno in [libc::ENOSYS, libc::EPERM, libc::EINVAL] {
        let mut server = TestServer::new("0.0.0.0:0", SocketPath::Fastest);
        inject(move |call| matches!(call, Call::SendMany | Call::ReceiveMany).then_some(errno));
        for _ in 0..2 {
            server.exchange(&peer("127.0.0.1").0, "127.0.0.2", &[5, FULL, FULL, 5]);
        }
        let syscalls = server.batched();
        assert!(!syscalls.uses_sendmmsg && !syscalls.uses_recvmmsg && syscalls.uses_gso);
    }
}

#[test]
fn a_full_send_buffer_keeps_a_bounded_queue_for_when_it_is_writable() {
    for path in PATHS {
        let mut server = TestServer::loopback(path);
        let (client, route) = peer("127.0.0.1");
        let (_sink, elsewhere) = peer("127.0.0.1");
        inject(|_| Some(libc::EAGAIN));
        server.commit(route, &[FULL, FULL, 5]);
        server.commit(elsewhere, &[FULL; MAX_QUEUED_DATAGRAMS]);
        server.socket.flush();
        assert_eq!((server.socket.queued(), server.socket.stats().overflowed), (MAX_QUEUED_DATAGRAMS, 3));

        inject(|_| None);
        server.wait();
        server.socket.flush();
        expect(&client, &[FULL, FULL, 5]);
        assert_eq!((server.socket.queued(), server.socket.awaits_writable), (0, false));
    }
}

#[test]
#[ignore = "needs traffic shaping"]
fn a_slow_link_delays_datagrams_and_loses_none() {
    in_namespace(&["tc qdisc add dev lo root tbf rate 10mbit burst 4000 limit 1000000"], || {
        for path in PATHS {
            let mut server = TestServer::loopback(path);
            let (client, route) = peer("127.0.0.1");
            socket2::SockRef::from(&server.socket.udp).set_send_buffer_size(4096).unwrap();
            let lens: Vec<_> = (500..590).collect();
            server.commit(route, &lens);
            server.socket.flush();
            while server.socket.queued() > 0 {
                server.wait();
                server.socket.flush();
            }
            expect(&client, &lens);
        }
    });
}

#[test]
fn the_server_continues_when_a_peers_port_has_closed() {
    for path in PATHS {
        let mut server = TestServer::loopback(path);
        let (closed, route) = peer("127.0.0.1");
        // A connected socket rejects other senders as a closed port does, and no other test can bind the port
        // meanwhile.
        closed.connect(route.peer).unwrap();
        server.commit(route, &[10, 20]);
        server.socket.flush();
        // Linux does not report such errors on an unconnected socket. Windows reports them in the next receive.
        let mut errnos = vec![libc::ECONNRESET, libc::ECONNREFUSED, libc::EHOSTUNREACH, libc::EINTR];
        inject(move |_| errnos.pop());
        server.exchange(&peer("127.0.0.1").0, "127.0.0.1", &[10]);
    }
}

#[test]
fn a_wildcard_replies_from_the_address_that_the_client_used() {
    let mut server = TestServer::new("0.0.0.0:0", SocketPath::Fastest);
    for ip in ["127.0.0.2", "127.0.0.3"] {
        server.exchange(&peer("127.0.0.1").0, ip, &[FULL, FULL, 5, 9]);
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn the_ipv6_wildcard_replies_from_the_address_that_the_client_used() {
    in_namespace(&["ip address add fd00::2/128 dev lo nodad"], || {
        let mut server = TestServer::new("[::]:0", SocketPath::Fastest);
        server.exchange(&peer("::1").0, "fd00::2", &[FULL, FULL, 5, 9]);
        server.exchange(&peer("127.0.0.1").0, "127.0.0.2", &[FULL, FULL, 5, 9]);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn the_ipv6_wildcard_takes_ipv4_clients_whatever_the_hosts_default() {
    in_namespace(&[], || {
        std::fs::write("/proc/sys/net/ipv6/bindv6only", "1").unwrap();
        for path in PATHS {
            let mut server = TestServer::new("[::]:0", path);
            for ip in ["127.0.0.1", "::1"] {
                server.exchange(&peer(ip).0, ip, &[FULL, 5]);
            }
        }
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn full_datagrams_cross_the_narrowest_ipv6_path_unfragmented() {
    in_namespace(&["ip link set lo mtu 1280"], || {
        for path in PATHS {
            TestServer::new("[::1]:0", path).exchange(&peer("::1").0, "::1", &[FULL, FULL, 5]);
        }
        let counters = std::fs::read_to_string("/proc/thread-self/net/snmp6").unwrap();
        assert!(counters.lines().any(|line| line.split_whitespace().eq(["Ip6FragCreates", "0"])));
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn an_ipv4_path_too_narrow_for_a_datagram_gets_fragments() {
    in_namespace(&["ip link set lo mtu 576"], || {
        for path in PATHS {
            TestServer::loopback(path).exchange(&peer("127.0.0.1").0, "127.0.0.1", &[FULL, FULL, 5]);
        }
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn one_narrow_path_changes_nothing_for_the_other_peers() {
    in_namespace(&["ip route add local 127.0.0.9/32 dev lo table local mtu 576"], || {
        // For segments that are too long, Linux gave `EINVAL` before 6.14.
        for errno in [libc::EINVAL, libc::EMSGSIZE] {
            let mut server = TestServer::loopback(SocketPath::Fastest);
            let (narrow, narrow_route) = peer("127.0.0.9");
            let (wide, wide_route) = peer("127.0.0.1");
            let merged_sends = Rc::new(Cell::new(0));
            let count = Rc::clone(&merged_sends);
            inject(move |call| {
                (call == Call::Segment && count.replace(count.get() + 1) == 0).then_some(errno)
            });
            server.commit(narrow_route, &[FULL, FULL, 5]);
            server.commit(wide_route, &[FULL, FULL, 5]);
            server.socket.flush();
            expect(&narrow, &[FULL, FULL, 5]);
            expect(&wide, &[FULL, FULL, 5]);
            assert_eq!(merged_sends.get(), 2, "the wide peer's datagrams were not merged");
            assert!(server.batched().uses_gso && server.batched().forbids_fragments);
            let too_long = server.socket.udp.send_to(&[0; FULL], narrow_route.peer).unwrap_err();
            assert_eq!(too_long.raw_os_error(), Some(libc::EMSGSIZE), "fragments are still allowed");
        }
    });
}

fn refusal(address: SocketAddr) -> String {
    Socket::bind(address, SocketPath::Fastest).err().unwrap().to_string()
}

#[test]
fn the_error_for_a_taken_port_gives_the_remedy() {
    let first = TestServer::loopback(SocketPath::Fastest);
    let address = first.socket.local_addr();
    let port = first.socket.local_addr().port();
    let remedy = "stop the program that has it, or choose another port";
    assert_eq!(
        refusal(address),
        format!("cannot listen on UDP {address}: port {port} is already in use; {remedy}")
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn the_error_for_a_foreign_address_gives_the_remedy() {
    in_namespace(&[], || assert!(refusal(([192, 0, 2, 1], 0).into()).contains("bind to one of its own")));
}
