//! A small server with one well-behaved client. The link is perfect, and a script advances the clock.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use roomcast_core::client::{Client, Event};
use roomcast_core::netcode::{
    ClientId, ConnectToken, PacketType, PrivateKey, Rejection, SecureRng, TokenRequest, canonical,
};
use roomcast_core::protocol::Reason;
use roomcast_core::room::App;
use roomcast_core::server::{Config, Now, ServerCore, SharedResources};
use roomcast_wire::limits::{MAX_DATAGRAM_BYTES, MAX_MESSAGE_BYTES};
use roomcast_wire::{DatagramSink, Route};

use crate::everything::{Monster, Player};
use crate::schemas::{CURRENT, PLAYER_PARENT, deck};
use crate::{game, reached};

pub(crate) const KEY: PrivateKey = PrivateKey::from_bytes([7; 32]);
pub(crate) const UNIX_ORIGIN: u64 = 1_800_000_000;
pub(crate) const TICK: Duration = Duration::from_millis(34);
pub(crate) const SERVER: SocketAddr = address(1);
pub(crate) const GOOD_CLIENT: SocketAddr = address(2);
pub(crate) const GOOD_CLIENT_ID: ClientId = ClientId(0);

/// Returns an address in the range that is reserved for documentation (RFC 5737). No socket is ever opened.
pub(crate) const fn address(host: u8) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::new(192, 0, 2, host)), 7777)
}

/// Returns all the datagrams that a client has to send.
pub(crate) fn transmit(client: &mut Client, now: Duration) -> Vec<Vec<u8>> {
    let mut buffer = [0; MAX_DATAGRAM_BYTES];
    let mut sent = Vec::new();
    while let Some((_, len)) = client.poll_transmit(now, &mut buffer) {
        sent.push(buffer[..len].to_vec());
        assert!(sent.len() < 10_000, "the client never stops sending");
    }
    sent
}

/// The datagrams that the server has sent, each with its destination.
pub(crate) struct SentDatagrams {
    buffer: [u8; MAX_DATAGRAM_BYTES],
    pub(crate) datagrams: Vec<(SocketAddr, Vec<u8>)>,
}

impl SentDatagrams {
    pub(crate) fn take(&mut self, to: SocketAddr) -> Vec<Vec<u8>> {
        self.datagrams.extract_if(.., |(address, _)| *address == to).map(|(_, bytes)| bytes).collect()
    }
}

impl DatagramSink for SentDatagrams {
    fn buffer(&mut self) -> &mut [u8; MAX_DATAGRAM_BYTES] {
        &mut self.buffer
    }

    fn commit(&mut self, route: &Route, len: usize) {
        self.datagrams.push((route.peer, self.buffer[..len].to_vec()));
    }
}

pub(crate) struct TestServer {
    pub(crate) core: ServerCore,
    pub(crate) now: Duration,
    pub(crate) out: SentDatagrams,
    /// The addresses whose owners have answered a challenge, and so have proved that they receive datagrams there.
    pub(crate) validated: HashSet<SocketAddr>,
    random: SecureRng,
    good_client: Option<Client>,
}

impl TestServer {
    pub(crate) fn new() -> Self {
        Self::with_app(game::app())
    }

    /// The pools are small, so that a short script can empty them.
    pub(crate) fn with_app(app: App) -> Self {
        let config = Config::default()
            .public_address(SERVER)
            .key(KEY)
            .max_players(4)
            .max_rooms(2)
            .max_effects(6)
            .max_monsters(6)
            .buffer_bytes(2 * MAX_MESSAGE_BYTES);
        let shared = SharedResources::new(&app, &config).expect("the config is valid");
        Self {
            core: ServerCore::new(app, config, &shared, UNIX_ORIGIN, [1; 32]).expect("the config is valid"),
            now: Duration::ZERO,
            out: SentDatagrams { buffer: [0; _], datagrams: Vec::new() },
            validated: HashSet::new(),
            random: SecureRng::new([2; 32]),
            good_client: None,
        }
    }

    /// Adds a well-behaved client to the default room. Nothing that other clients send may affect its connection.
    pub(crate) fn with_good_client(mut self) -> Self {
        let request = TokenRequest::new(GOOD_CLIENT_ID, [SERVER]).timeout(Duration::from_secs(3600));
        self.good_client = Some(Client::new(*CURRENT, self.token(&request), self.now, [3; 32]));
        for _ in 0..3 {
            self.serve_good_client();
        }
        self.tick();
        if self.core.schema().fingerprint() != CURRENT.fingerprint() {
            self.tick();
            self.tick();
        }
        assert!(self.good_client.as_ref().and_then(Client::player).is_some(), "the bystander has joined");
        self
    }

    pub(crate) fn token(&mut self, request: &TokenRequest) -> ConnectToken {
        let unix_seconds = UNIX_ORIGIN + self.now.as_secs();
        self.core.issuer().issue_at(request, unix_seconds, &mut self.random).expect("the request is valid")
    }

    /// Delivers a datagram to the server, and returns the cause if the server rejected it.
    pub(crate) fn deliver(&mut self, from: SocketAddr, datagram: &mut [u8]) -> Option<Rejection> {
        let before = self.core.counters().clone();
        let now = Now { elapsed: self.now, unix_seconds: UNIX_ORIGIN + self.now.as_secs() };
        let claims_address = PacketType::claims_address(datagram);
        self.core.handle_datagram(now, from.into(), datagram, &mut self.out);
        let after = self.core.counters().clone();
        let rejection = Rejection::ALL.iter().find(|why| after.rejected(**why) != before.rejected(**why));
        if let Some(why) = rejection {
            reached(why.label());
        } else if claims_address {
            self.validated.insert(canonical(from));
        }
        rejection.copied()
    }

    pub(crate) fn tick(&mut self) {
        self.now += TICK;
        self.core.tick(self.now, &mut self.out);
        self.serve_good_client();
    }

    /// Delivers the pending datagrams of the client at `address`, and then those that the server has for it.
    /// `observe` is called for each datagram first.
    pub(crate) fn serve(
        &mut self,
        client: &mut Client,
        address: SocketAddr,
        mut observe: impl FnMut(&mut [u8]),
    ) {
        for mut datagram in transmit(client, self.now) {
            observe(&mut datagram);
            self.deliver(address, &mut datagram);
        }
        for mut datagram in self.out.take(address) {
            observe(&mut datagram);
            client.handle_datagram(self.now, SERVER, &mut datagram);
        }
    }

    fn serve_good_client(&mut self) {
        if let Some(mut client) = self.good_client.take() {
            self.serve(&mut client, GOOD_CLIENT, |_| {});
            while let Some(event) = client.poll_event() {
                if let Event::Relayed { message, .. } = event {
                    reached("relayed");
                    let relay = game::RELAYS
                        .iter()
                        .find(|relay| relay.id == message.id())
                        .expect("its type is relayed");
                    assert!((relay.is_valid)(&message.body), "a malformed message has reached the bystander");
                }
            }
            self.good_client = Some(client);
        }
    }

    /// Stops checking the well-behaved client. Call it when a script has legitimately ended that client's connection.
    pub(crate) fn forget_good_client(&mut self) {
        self.good_client = None;
    }

    /// Checks that no room has failed, that the well-behaved client's view is correct, and that no pool leaks.
    pub(crate) fn finish(mut self) {
        self.check_good_client();
        self.core.shut_down(self.now, &mut self.out);
        for &reason in Reason::ALL.iter().filter(|&&reason| self.core.counters().disconnects(reason) > 0) {
            reached(reason.label());
            assert_ne!(reason, Reason::RoomFailed);
        }
        let stats = self.core.stats(self.now);
        assert!(
            stats.rooms == 0 && self.core.are_pools_unused(),
            "something was never given back: {stats:?}"
        );
    }

    fn check_good_client(&mut self) {
        // The other clients may have sent so much that this client's send rate needs many ticks to deliver it all.
        for _ in 0..600 {
            let Some(client) = &self.good_client else { return };
            assert_eq!(client.ending(), None, "the bystander has lost its connection");
            let room =
                self.core.room(self.core.config().default_room).expect("the bystander keeps its room open");
            let is_correct = |&player| {
                let seen = client.get(player, Player::POSITION);
                // A monster's motion can keep a rider moving.
                let is_riding = room.get(player, PLAYER_PARENT).flatten().is_some();
                (seen.is_none() && client.player() != Some(player))
                    || seen == room.get(player, Player::POSITION)
                    || is_riding
            };
            let has_hidden = (client.entities(Player::KIND).chain(client.entities(Monster::KIND)))
                .any(|entity| client.player().is_some_and(|viewer| room.is_hidden_from(entity, viewer)));
            let has_right_deck = |monster| {
                (client.list(monster, deck()).zip(room.list(monster, deck())))
                    .is_some_and(|(seen, held)| seen.iter().eq(held.iter()))
            };
            if !has_hidden
                && client.entities(Monster::KIND).all(has_right_deck)
                && client.players().eq(room.players().iter().copied())
                && room.players().iter().all(is_correct)
            {
                return;
            }
            self.tick();
        }
        panic!("the bystander's view never comes right");
    }
}
