//! The `packet` target: datagrams from any address. They go to a server that has a player, and to a new client that
//! is connecting to that server.

use roomcast::Schema;
use roomcast_core::client::Client;
use roomcast_core::netcode::wiretap::{Towards, Wiretap};
use roomcast_core::netcode::{ClientId, PacketType, Rejection, TokenRequest, canonical};

use crate::reached;
use crate::schemas::CURRENT;
use crate::script::{steps, verbs};
use crate::test_server::{GOOD_CLIENT, SERVER, TestServer, address};

pub(crate) const NEW_CLIENT: std::net::SocketAddr = address(3);

verbs! {
    /// Delivers a datagram to the server, from the address that the argument selects.
    ToServer,
    /// Like `ToServer`, but encrypts the datagram with the new client's key.
    SealedToServer,
    /// Delivers a datagram to the new client.
    ToClient,
    /// Like `ToClient`, but encrypts the datagram with the server's key.
    SealedToClient,
    /// Delivers the pending datagrams between the new client and the server.
    Exchange,
    /// Advances the clock, and runs a tick.
    Wait,
}

/// Returns a client that has a token and has sent nothing yet, and a [`Wiretap`] for its connection.
pub(crate) fn new_client(server: &mut TestServer, schema: Schema) -> (Client, Wiretap) {
    let token = server.token(&TokenRequest::new(ClientId(1), [SERVER, SERVER]));
    let tap = Wiretap::new(&token);
    (Client::new(schema, token, server.now, [5; 32]), tap)
}

/// Runs the `packet` target. Except for a connected client's payload, a rejected datagram gets no answer, and no answer
/// to an unvalidated address is larger than the datagram that caused it. The existing player can keep playing.
pub fn packet(input: &[u8]) {
    let mut server = TestServer::new().with_good_client();
    let (mut client, mut tap) = new_client(&mut server, *CURRENT);
    for step in steps(input) {
        let verb = Verb::from_byte(step.verb);
        let datagram = &mut step.bytes.to_vec();
        match verb {
            Some(Verb::SealedToServer) => tap.seal(Towards::Server, datagram),
            Some(Verb::SealedToClient) => tap.seal(Towards::Client, datagram),
            _ => {}
        }
        match verb {
            Some(Verb::ToServer | Verb::SealedToServer) => {
                to_server(&mut server, &mut tap, step.argument, datagram)
            }
            Some(Verb::ToClient | Verb::SealedToClient) => {
                client.handle_datagram(server.now, SERVER, datagram)
            }
            Some(Verb::Exchange) => server.serve(&mut client, NEW_CLIENT, |datagram| tap.watch(datagram)),
            Some(Verb::Wait) => {
                server.now += step.pause() / 8;
                server.tick();
            }
            None => {}
        }
        while client.poll_event().is_some() {}
        if client.stats().is_some() {
            reached("established");
        }
    }
    server.finish();
}

fn to_server(server: &mut TestServer, tap: &mut Wiretap, argument: u8, datagram: &mut [u8]) {
    let mapped = "[::ffff:192.0.2.3]:7777".parse().unwrap();
    let from = [NEW_CLIENT, address(4), GOOD_CLIENT, mapped][usize::from(argument % 4)];
    let already_queued = server.out.datagrams.len();
    let claims_address = PacketType::claims_address(datagram);
    let is_from_connection = server.validated.contains(&canonical(from))
        && datagram.first().is_some_and(|prefix| prefix & 0xf == PacketType::Payload as u8);
    tap.watch(datagram);
    let rejection = server.deliver(from, datagram);
    let answers = &mut server.out.datagrams[already_queued..];
    for (_, answer) in answers.iter_mut() {
        tap.watch(answer);
    }
    let bytes: usize = answers
        .iter()
        .filter(|(to, _)| canonical(*to) == canonical(from))
        .map(|(_, answer)| answer.len())
        .sum();
    // A connected client's payload can hold valid messages beside the one that is rejected.
    let is_partly_read =
        is_from_connection && matches!(rejection, Some(Rejection::Malformed | Rejection::OverLimit));
    assert!(rejection.is_none() || is_partly_read || answers.is_empty(), "a rejected datagram was answered");
    assert!(
        claims_address || is_from_connection || bytes <= datagram.len(),
        "{} bytes drew {bytes}",
        datagram.len()
    );
    if rejection.is_none() {
        reached(if bytes > 0 { "answered" } else { "taken" });
        // A client that proves that it receives datagrams at an address takes over that address.
        if claims_address && from == GOOD_CLIENT {
            server.forget_good_client();
        }
    }
}
