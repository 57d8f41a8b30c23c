//! The `server` target: clients with genuine tokens send arbitrary data, while time passes.

use std::net::SocketAddr;

use roomcast_core::netcode::{ClientId, Connector, TokenRequest};
use roomcast_core::protocol::{ToServer, Trailing, VERSION};
use roomcast_wire::Channel;
use roomcast_wire::limits::{MAX_DATAGRAM_BYTES, MAX_TOKEN_GAME_BYTES};

use crate::game::other_room;
use crate::schemas::CURRENT;
use crate::script::{Step, steps, verbs};
use crate::scripted_peer::ScriptedPeer;
use crate::test_server::{SERVER, TestServer, address};

const PEERS: usize = 4;

/// Limits the time that one input takes.
const MAX_TICKS: usize = 200;

verbs! {
    /// Opens a new connection, with the step's bytes as user data. In the argument, bit 0 selects the other room, bit
    /// 1 omits the hello message, and bit 2 uses the first peer's client id.
    Connect,
    /// Sends a message.
    SendMessage,
    /// Sends a message many times.
    Flood,
    /// Sends a long message.
    SendLongMessage,
    /// Sends a payload.
    Payload,
    /// Runs 1 to 8 ticks, depending on the argument.
    Tick,
    /// Advances the clock without a tick, as when the server process is paused.
    Stall,
    /// Sets which datagrams are lost. In the argument, bit 0 drops those to the peer, and bit 1 drops those from it.
    Partition,
    /// Sends a disconnect packet.
    Disconnect,
    /// Makes the server stop accepting players.
    Drain,
}

#[derive(Default)]
struct PeerSlot {
    peer: Option<ScriptedPeer>,
    drops_incoming: bool,
    drops_outgoing: bool,
}

/// Runs the `server` target. No room fails, a well-behaved client in the same room keeps a correct view, and no pool
/// leaks.
pub fn server(input: &[u8]) {
    let mut server = TestServer::new().with_good_client();
    let mut slots = <[PeerSlot; PEERS]>::default();
    let mut ticks = 0..MAX_TICKS;
    for step in steps(input) {
        let peer_index = step.peer_index() % PEERS;
        let slot = &mut slots[peer_index];
        match (Verb::from_byte(step.verb), &mut slot.peer) {
            (Some(Verb::Connect), _) => {
                *slot = PeerSlot { peer: connect(&mut server, peer_index, step), ..PeerSlot::default() }
            }
            (Some(Verb::SendMessage), Some(peer)) => peer.send_step(step),
            (Some(Verb::Flood), Some(peer)) => peer.flood(step),
            (Some(Verb::SendLongMessage), Some(peer)) => peer.send_long_message(step),
            (Some(Verb::Payload), Some(peer)) => peer.payload(step.bytes),
            (Some(Verb::Disconnect), Some(peer)) => peer.disconnect(),
            (Some(Verb::Partition), _) => {
                slot.drops_incoming = step.argument & 1 != 0;
                slot.drops_outgoing = step.argument & 2 != 0;
            }
            (Some(Verb::Stall), _) => server.now += step.pause() / 8,
            (Some(Verb::Drain), _) => server.core.drain(),
            (Some(Verb::Tick), _) => {
                for _ in ticks.by_ref().take(usize::from(step.argument % 8) + 1) {
                    server.tick();
                    for (peer_index, slot) in slots.iter_mut().enumerate() {
                        slot.exchange(&mut server, peer_index);
                    }
                }
            }
            _ => {}
        }
        slots[peer_index].exchange(&mut server, peer_index);
    }
    server.finish();
}

fn address_of(peer_index: usize) -> SocketAddr {
    address(10 + peer_index as u8)
}

fn connect(server: &mut TestServer, peer_index: usize, step: Step<'_>) -> Option<ScriptedPeer> {
    let client_id = ClientId(if step.argument & 4 == 0 { 1 + peer_index as u64 } else { 1 });
    let request = TokenRequest::new(client_id, [SERVER])
        .user_data(&step.bytes[..step.bytes.len().min(MAX_TOKEN_GAME_BYTES)]);
    let request = if step.argument & 1 == 0 { request } else { request.room(other_room()) };
    let mut connector = Connector::new(server.token(&request), server.now, [4; 32]);
    let mut buffer = [0; MAX_DATAGRAM_BYTES];
    let established = (0..2).find_map(|_| {
        let (_, len) = connector.poll_transmit(server.now, &mut buffer)?;
        server.deliver(address_of(peer_index), &mut buffer[..len]);
        let mut replies = server.out.take(address_of(peer_index)).into_iter();
        replies.find_map(|mut reply| connector.handle(server.now, SERVER, &mut reply).ok().flatten())
    })?;
    let mut peer = ScriptedPeer::new(established.cipher);
    if step.argument & 2 == 0 {
        let mut hello = vec![0];
        ToServer::Hello {
            version: VERSION,
            fingerprint: CURRENT.fingerprint(),
            schema: CURRENT.name(),
            versions: Trailing(None),
        }
        .write(&mut hello);
        peer.send(Channel::Ordered, 0, &hello);
    }
    Some(peer)
}

impl PeerSlot {
    fn exchange(&mut self, server: &mut TestServer, peer_index: usize) {
        let incoming = server.out.take(address_of(peer_index));
        let Some(peer) = &mut self.peer else { return };
        for mut datagram in incoming {
            if self.drops_incoming {
                peer.keep_alive();
            } else {
                peer.receive(server.now, &mut datagram);
            }
        }
        peer.flush(server.now);
        for mut datagram in peer.sent.drain(..).filter(|_| !self.drops_outgoing) {
            server.deliver(address_of(peer_index), &mut datagram);
        }
    }
}
