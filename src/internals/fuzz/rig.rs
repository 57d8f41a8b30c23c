//! A small server with one honest client, on a perfect link and a clock that a script moves.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::everything::{Player, SCHEMA};
use super::{game, reached};
use crate::client::Client;
use crate::connection::{ClientId, ConnectToken, PrivateKey, Random, Rejection, TokenRequest};
use crate::limits::{MAX_DATAGRAM_BYTES, MAX_MESSAGE_BYTES};
use crate::room::Reason;
use crate::server::{Config, Core, Now};
use crate::wire::{Outbox, Route};

pub(super) const KEY: PrivateKey = PrivateKey::from_bytes([7; 32]);
pub(super) const UNIX_ORIGIN: u64 = 1_800_000_000;
pub(super) const TICK: Duration = Duration::from_millis(34);
pub(super) const SERVER: SocketAddr = address(1);
pub(super) const BYSTANDER: SocketAddr = address(2);

/// From the range that is kept for documentation. No socket is ever opened.
pub(super) const fn address(host: u8) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::new(192, 0, 2, host)), 7777)
}

/// All the datagrams that a client has to send.
pub(super) fn transmit(client: &mut Client, now: Duration) -> Vec<Vec<u8>> {
    let (mut buffer, mut sent) = ([0; MAX_DATAGRAM_BYTES], Vec::new());
    while let Some((_, len)) = client.poll_transmit(now, &mut buffer) {
        sent.push(buffer[..len].to_vec());
        assert!(sent.len() < 10_000, "the client never stops sending");
    }
    sent
}

/// What the server has written, and to whom.
pub(super) struct Mailbag {
    buffer: [u8; MAX_DATAGRAM_BYTES],
    pub(super) datagrams: Vec<(SocketAddr, Vec<u8>)>,
}

impl Mailbag {
    pub(super) fn take(&mut self, to: SocketAddr) -> Vec<Vec<u8>> {
        self.datagrams.extract_if(.., |(address, _)| *address == to).map(|(_, bytes)| bytes).collect()
    }
}

impl Outbox for Mailbag {
    fn buffer(&mut self) -> &mut [u8; MAX_DATAGRAM_BYTES] {
        &mut self.buffer
    }

    fn commit(&mut self, route: &Route, len: usize) {
        self.datagrams.push((route.peer, self.buffer[..len].to_vec()));
    }
}

pub(super) struct Rig {
    pub(super) core: Core,
    pub(super) now: Duration,
    pub(super) out: Mailbag,
    random: Random,
    bystander: Option<Client>,
}

impl Rig {
    /// The pools are small, so that a short script can empty them.
    pub(super) fn new() -> Self {
        let config = Config::default()
            .public_address(SERVER)
            .key(KEY)
            .max_players(4)
            .max_rooms(2)
            .max_effects(6)
            .max_monsters(6)
            .buffer_bytes(2 * MAX_MESSAGE_BYTES);
        Self {
            core: Core::new(game::app(), config, UNIX_ORIGIN, [1; 32]),
            now: Duration::ZERO,
            out: Mailbag { buffer: [0; _], datagrams: Vec::new() },
            random: Random::new([2; 32]),
            bystander: None,
        }
    }

    /// With a client in the default room who does nothing wrong, and so must come to no harm.
    pub(super) fn with_bystander(self) -> Self {
        let mut rig = self;
        let request = TokenRequest::new(ClientId(0), [SERVER]).timeout(Duration::from_secs(3600));
        rig.bystander = Some(Client::new(SCHEMA, rig.token(&request), rig.now, [3; 32]));
        (0..3).for_each(|_| rig.serve_bystander());
        rig.tick();
        assert!(rig.bystander.as_ref().and_then(Client::player).is_some(), "the bystander has joined");
        rig
    }

    pub(super) fn token(&mut self, request: &TokenRequest) -> ConnectToken {
        let unix_seconds = UNIX_ORIGIN + self.now.as_secs();
        self.core.issuer().issue_at(request, unix_seconds, &mut self.random).expect("the request is valid")
    }

    /// Gives the server a datagram, and says whether it was taken.
    pub(super) fn deliver(&mut self, from: SocketAddr, datagram: &mut [u8]) -> bool {
        let before = self.core.counters.rejected;
        let now = Now { elapsed: self.now, unix_seconds: UNIX_ORIGIN + self.now.as_secs() };
        self.core.handle_datagram(now, from.into(), datagram, &mut self.out);
        let after = self.core.counters.rejected;
        let rejection = Rejection::ALL.iter().find(|why| after[why.index()] != before[why.index()]);
        rejection.inspect(|why| reached(why.label())).is_none()
    }

    pub(super) fn tick(&mut self) {
        self.now += TICK;
        self.core.tick(self.now, &mut self.out);
        self.serve_bystander();
    }

    /// Lets a client at `address` send all that it has, and hear all that there is for it.
    pub(super) fn serve(&mut self, client: &mut Client, address: SocketAddr, mut see: impl FnMut(&mut [u8])) {
        for mut datagram in transmit(client, self.now) {
            see(&mut datagram);
            self.deliver(address, &mut datagram);
        }
        for mut datagram in self.out.take(address) {
            see(&mut datagram);
            client.handle_datagram(self.now, SERVER, &mut datagram);
        }
    }

    fn serve_bystander(&mut self) {
        if let Some(mut client) = self.bystander.take() {
            self.serve(&mut client, BYSTANDER, |_| {});
            while client.poll_event().is_some() {}
            self.bystander = Some(client);
        }
    }

    /// For a script that has ended the bystander's connection by fair means.
    pub(super) fn excuse_bystander(&mut self) {
        self.bystander = None;
    }

    /// Checks that no room has failed, that the bystander sees the truth, and that the pools balance.
    pub(super) fn finish(mut self) {
        self.check_bystander();
        self.core.shut_down(self.now, &mut self.out);
        let Core { counters, sessions, supply, blocks, rooms, .. } = &self.core;
        for &reason in Reason::ALL.iter().filter(|&&reason| counters.disconnects[reason as usize] > 0) {
            reached(reason.label());
            assert_ne!(reason, Reason::RoomFailed);
        }
        let active = [sessions.seats.active(), supply.active_effects(), supply.active_monsters()];
        assert_eq!((active, rooms.iter().count()), ([0; 3], 0), "seats, effects, monsters and rooms");
        assert!(blocks.is_unused(), "{} bytes of blocks were never given back", blocks.used_bytes());
    }

    fn check_bystander(&mut self) {
        // Others may have talked so much that its send rate needs a while to catch up.
        for _ in 0..600 {
            let Some(client) = &self.bystander else { return };
            assert_eq!(client.ending(), None, "the bystander has lost its connection");
            let room = &self.core.rooms.iter().find(|hosted| hosted.name == self.core.config.default_room);
            let room = &room.expect("the bystander keeps its room open").runner.room;
            let agrees = |&player| {
                let seen = client.get(player, Player::POSITION);
                seen.is_none() && client.player() != Some(player) || seen == room.position(player)
            };
            if client.players().eq(room.players().iter().copied()) && room.players().iter().all(agrees) {
                return;
            }
            self.tick();
        }
        panic!("the bystander's view never comes right");
    }
}
