//! The `client` and `state` targets: a server that has finished the handshake sends arbitrary data.

use std::hint::black_box;
use std::time::Duration;

use glam::Vec3;
use roomcast::{
    Channel, Client, ClientId, EntityId, Event, Interpolation, Motion, Pending, PlayerId, Predictor,
    TokenRequest,
};
use roomcast_core::netcode::{Acceptor, AcceptorConfig, Outcome, SecureRng};
use roomcast_core::protocol::{Arrival, Item, Rest, ToClient};
use roomcast_core::replication::STATE_FRAME;
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

use crate::everything::{
    Board, C_Ranged, Confirm, ConfirmResult, Deal, DealResult, Exact, Hollow, Monster, Player, S_Nested, Suit,
};
use crate::game::{EFFECT, RANGED};
use crate::reached;
use crate::schemas::{CURRENT, Cargo, NEWER, bets, deck};
use crate::script::{steps, verbs};
use crate::scripted_peer::ScriptedPeer;
use crate::test_server::{GOOD_CLIENT, KEY, SERVER, TICK, UNIX_ORIGIN, transmit};

/// Far more events than one input can cause.
const MAX_EVENTS: usize = 1 << 20;

verbs! {
    /// Sends a message.
    SendMessage,
    /// Sends a message many times.
    Flood,
    /// Sends a long message.
    SendLongMessage,
    /// Sends a frame whose type is the argument.
    Frame,
    /// Sends a payload.
    Payload,
    /// Advances the clock.
    Wait,
    /// Makes the game poll its events and read its view.
    Poll,
    /// Makes the game perform the action that the argument selects.
    Act,
    /// Sends a disconnect packet.
    Disconnect,
    /// Describes a newer schema. Each three of the step's bytes are an offset in the description, and its new byte.
    Describe,
}

/// Runs the `client` target. Polling ends, no event follows the final event, every call ends, and every query of the
/// client returns.
pub fn client(input: &[u8]) {
    let mut pair = Pair::connect();
    for step in steps(input) {
        match Verb::from_byte(step.verb) {
            Some(Verb::SendMessage) => pair.server.send_step(step),
            Some(Verb::Flood) => pair.server.flood(step),
            Some(Verb::SendLongMessage) => pair.server.send_long_message(step),
            Some(Verb::Frame) => pair.server.frame(pair.now, step.argument, step.bytes),
            Some(Verb::Payload) => pair.server.payload(step.bytes),
            Some(Verb::Wait) => pair.now += step.pause(),
            Some(Verb::Poll) => pair.poll(),
            Some(Verb::Act) => pair.act(step.argument),
            Some(Verb::Disconnect) => pair.server.disconnect(),
            Some(Verb::Describe) => pair.describe(step.bytes),
            None => {}
        }
        pair.exchange();
    }
    pair.finish();
}

/// The verb with which the `state` target receives the items of lists and maps.
pub(crate) const ITEMS: u8 = 1;

/// Runs the `state` target, which has the invariants of [`client`]. The client is in a room, and every step is a
/// state frame, or with the verb `ITEMS` an ordered message. A step with an odd argument does not poll.
/// Bit 1 of the argument delays the events.
pub fn state(input: &[u8]) {
    let mut pair = Pair::connect();
    pair.client.set_interpolation(Interpolation::default());
    pair.enter_room();
    for step in steps(input) {
        pair.client.set_interpolation(Interpolation::default().delay_events(step.argument & 2 != 0));
        pair.now += TICK;
        if step.verb == ITEMS {
            pair.server.send(Channel::Ordered, 0, step.bytes);
            pair.server.flush(pair.now);
        } else {
            pair.server.frame(pair.now, STATE_FRAME, step.bytes);
        }
        pair.deliver();
        if step.argument % 2 == 0 {
            pair.poll();
        }
    }
    pair.finish();
}

struct Pair {
    client: Client,
    server: ScriptedPeer,
    now: Duration,
    calls: Vec<Pending<DealResult>>,
    predictor: Predictor<C_Ranged, ConfirmResult>,
    has_ended: bool,
}

impl Pair {
    fn connect() -> Self {
        let config =
            AcceptorConfig { max_pending: 1, max_used_tokens: 1, ..AcceptorConfig::new(KEY, vec![SERVER]) };
        let mut acceptor = Acceptor::new(config, UNIX_ORIGIN, [1; 32]);
        let now = Duration::ZERO;
        let request = TokenRequest::new(ClientId(1), [SERVER]);
        let token = acceptor.issuer().issue_at(&request, UNIX_ORIGIN, &mut SecureRng::new([2; 32])).unwrap();
        let mut client = Client::new(*CURRENT, token, now, [3; 32]);
        let mut reply = [0; MAX_DATAGRAM_BYTES];
        let cipher = loop {
            let datagram = &mut transmit(&mut client, now)[0];
            match acceptor.handle(now, UNIX_ORIGIN, GOOD_CLIENT, datagram, &mut reply, |_| true).unwrap() {
                Outcome::Challenge(len) | Outcome::Denied(len) => {
                    client.handle_datagram(now, SERVER, &mut reply[..len])
                }
                Outcome::Admitted(admitted) => break admitted.cipher,
            }
        };
        let mut pair = Self {
            client,
            server: ScriptedPeer::new(cipher),
            now,
            calls: Vec::new(),
            predictor: Predictor::new(ConfirmResult { value: false }),
            has_ended: false,
        };
        pair.server.keep_alive();
        pair.deliver();
        pair
    }

    /// Puts the client in a room as the second of two players, as it was when the seeds were recorded.
    fn enter_room(&mut self) {
        let players = [1, 2].map(|id| PlayerId::new(id).unwrap());
        let mut arrivals = Vec::new();
        for (player, index) in players.into_iter().zip([1, 4]) {
            Arrival { player, avatar: EntityId { index, generation: 0 }, position: None }
                .write(&mut arrivals);
        }
        for message in [
            ToClient::Epoch { epoch: 1, ticks_per_second: 30, room: "lobby" },
            ToClient::Roster { you: players[1], arrivals: Rest(&arrivals) },
            ToClient::EffectPool { index: 0, name: EFFECT },
        ] {
            let mut bytes = Vec::new();
            message.write(&mut bytes);
            self.server.send(Channel::Ordered, 0, &bytes);
        }
        self.exchange();
        self.poll();
    }

    fn describe(&mut self, changes: &[u8]) {
        let mut description = NEWER.description.to_vec();
        for &[low, high, byte] in changes.as_chunks().0 {
            description[usize::from(u16::from_le_bytes([low, high])) % NEWER.description.len()] = byte;
        }
        let mut bytes = Vec::new();
        ToClient::Schema { version: 1, description: Rest(&description) }.write(&mut bytes);
        self.server.send(Channel::Ordered, 0, &bytes);
        reached("described");
    }

    fn deliver(&mut self) {
        for mut datagram in self.server.sent.drain(..) {
            self.client.handle_datagram(self.now, SERVER, &mut datagram);
        }
    }

    fn exchange(&mut self) {
        self.server.flush(self.now);
        self.deliver();
        for mut datagram in transmit(&mut self.client, self.now) {
            self.server.receive(self.now, &mut datagram);
        }
        // A timer that stays expired while there is nothing to send would make the game's loop spin.
        let wakes_at = self.client.poll_timeout();
        assert!(wakes_at.is_none_or(|at| at > self.now), "the client wants {wakes_at:?} at {:?}", self.now);
    }

    fn act(&mut self, argument: u8) {
        match argument % 10 {
            0 => self.client.move_to(Vec3::X).unwrap_or_default(),
            1 => self.calls.push(self.client.call(&Deal { table: "high" })),
            2 => drop(self.client.play_effect(EFFECT, Vec3::X)),
            3 => self.client.leave(),
            4 => self.client.disconnect(),
            5 => self.client.set_interpolation(Interpolation::default().teleport_on(Monster::ANGRY)),
            6 => self.steer(),
            7 => self.read_view(),
            8 => self.client.set_interpolation(Interpolation::default().delay_events(true)),
            _ => drop(
                self.client.predict_spawn(Monster::HP, Motion { position: Vec3::ZERO, velocity: Vec3::X }),
            ),
        }
    }

    fn steer(&mut self) {
        self.client.begin_frame(self.now);
        let step = |predicted: &mut roomcast::Predicted<_>, input: &C_Ranged, seconds| {
            predicted.position += input.place * seconds
        };
        self.predictor.update(&mut self.client, &RANGED, step).ok();
        assert!(self.predictor.position().is_none_or(Vec3::is_finite), "{:?}", self.predictor);
        if self.predictor.correction() != Vec3::ZERO {
            reached("corrected");
        }
    }

    fn poll(&mut self) {
        for count in 0.. {
            let Some(event) = self.client.poll_event() else { break };
            assert!(count < MAX_EVENTS, "polling never ends: {event:?}");
            assert!(!self.has_ended, "{event:?} follows the last event");
            self.handle(event);
        }
        self.calls.retain_mut(|call| {
            let Some(outcome) = call.try_take() else { return true };
            reached(if outcome.is_ok() { "answer" } else { "no answer" });
            false
        });
        self.client.begin_frame(self.now);
        self.read_view();
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Roster(_) => reached("roster"),
            Event::Moved { position, .. } | Event::EffectStarted { position, .. } => {
                reached(if matches!(event, Event::Moved { .. }) { "moved" } else { "effect" });
                assert!(position.is_finite());
            }
            Event::Appeared { entity, kind } => {
                reached("appeared");
                assert_eq!(self.client.kind(entity), Some(kind), "what appears can be looked up");
            }
            Event::Changed { entity, fields } => {
                reached("changed");
                assert_eq!(self.client.kind(entity), Some(fields.kind()), "what changes can be looked up");
            }
            Event::SpawnMerged { entity, .. } => {
                reached("merged");
                assert!(self.client.drawn_position(entity).is_some_and(Vec3::is_finite));
            }
            Event::Disappeared { .. } => reached("disappeared"),
            Event::ItemAdded { entity, item }
            | Event::ItemChanged { entity, item }
            | Event::ItemRemoved { entity, item } => {
                reached("item");
                assert!(self.client.kind(entity).is_some(), "an item's entity can be looked up");
                black_box((item.in_list(deck()), item.in_map(bets())));
            }
            Event::Message(message) => {
                black_box((message.read::<Exact<'_>>().ok(), message.read::<C_Ranged>().ok()));
                black_box(message.read::<Hollow<'_>>().ok());
                if let Ok(Some(nested)) = message.read::<S_Nested<'_>>() {
                    reached("nested");
                    black_box(nested.row.iter().flat_map(|row| row.cell.iter()).count());
                }
            }
            Event::Call(call) => {
                if let Ok(Some((_, responder))) = call.read::<Confirm>() {
                    reached("call");
                    self.client.answer(responder, &ConfirmResult { value: true }).ok();
                }
            }
            Event::Disconnected(ending) => {
                reached(ending.reason.label());
                self.has_ended = true;
            }
            _ => {}
        }
    }

    /// Reads the client's state through its accessors, including every type of field.
    fn read_view(&self) {
        let client = &self.client;
        black_box((client.room(), client.tick(), client.tick_period(), client.stats()));
        black_box((client.server_time(), client.render_time(), client.interpolation_delay()));
        for player in client.players() {
            black_box((client.avatar(player), client.get(player, Player::POSITION)));
        }
        for entity in [Player::KIND, Monster::KIND, Board::KIND, Cargo::KIND]
            .into_iter()
            .flat_map(|kind| client.entities(kind))
        {
            assert!(client.position(entity).is_none_or(Vec3::is_finite));
            assert!(client.drawn_position(entity).is_none_or(Vec3::is_finite));
            black_box((client.owner(entity), client.drawn(entity, Monster::HEAT)));
            black_box((client.drawn(entity, Monster::FACING), client.drawn(entity, Monster::TUMBLE)));
            black_box(client.list(entity, deck()).map(|deck| deck.iter().count()));
            black_box(client.map(entity, bets()).map(|bets| (bets.len(), bets.get(&Suit::Hearts))));
            macro_rules! get {
                ($($field:ident)+) => { black_box(($(client.get(entity, Monster::$field)),+)) };
            }
            get!(POSITION ANGRY HP DEBT FAR SEED HEAT FACING TITLE TARGET MATE GAPS TUMBLE HOME);
        }
    }

    fn finish(mut self) {
        self.poll();
        self.client.disconnect();
        self.poll();
        assert!(self.has_ended && self.calls.is_empty(), "the connection and every call have an end");
    }
}

/// These tests use a scripted server to cause orders of arrival that a real server causes only by chance.
#[cfg(test)]
mod tests {
    use super::*;

    fn pair_in_a_room() -> Pair {
        let mut pair = Pair::connect();
        pair.enter_room();
        pair
    }

    impl Pair {
        fn send_message(&mut self, channel: Channel, bytes: &[u8]) {
            self.server.send(channel, 0, bytes);
            for _ in 0..=bytes.len() / 100_000 {
                self.now += TICK;
                self.exchange();
            }
        }

        fn enter_next_room(&mut self) {
            self.send_message(Channel::Ordered, &[1, 2, 30, 1, b's']);
            self.send_message(Channel::Ordered, &[3, 1, 1, 0, 0, 0]);
        }

        fn event_names(&mut self) -> Vec<String> {
            let name_of = |event| match event {
                Event::Roster(_) => "roster".into(),
                Event::Left { .. } => "left".into(),
                Event::Message(message) => message.id().to_string(),
                other => format!("{other:?}"),
            };
            std::iter::from_fn(|| self.client.poll_event()).map(name_of).collect()
        }
    }

    #[test]
    fn a_message_on_a_channel_other_than_ordered_is_delivered_only_in_its_own_epoch() {
        for channel in [Channel::Unordered, Channel::Newest, Channel::Unreliable] {
            let mut pair = pair_in_a_room();
            pair.send_message(Channel::Ordered, &[8, 2]);
            assert!(pair.event_names().is_empty(), "its own leaving waits for the rest of the epoch");
            pair.send_message(channel, &[1, 4, 10]);
            pair.send_message(channel, &[2, 4, 20]);
            assert_eq!(pair.event_names(), ["10", "left"]);
            pair.enter_next_room();
            pair.send_message(channel, &[1, 4, 11]);
            pair.send_message(channel, &[1, 10, 4]);
            assert_eq!(pair.event_names(), ["roster", "20"]);
        }
    }

    #[test]
    fn messages_that_are_buffered_before_their_roster_do_not_block_it() {
        let mut pair = pair_in_a_room();
        let message = [&[2, 4, 20][..], &vec![0; 1 << 20]].concat();
        for _ in 0..9 {
            pair.send_message(Channel::Unordered, &message);
        }
        assert!(pair.event_names().is_empty());
        pair.enter_next_room();
        // The refused packets block the scripted server's link until they are declared lost.
        for _ in 0..90 {
            pair.send_message(Channel::Unreliable, &[2, 99]);
        }
        assert_eq!(pair.event_names()[..2], ["roster", "20"]);
    }

    #[test]
    fn an_acked_message_that_waits_for_buffer_space_is_delivered_after_a_disconnect() {
        let mut pair = pair_in_a_room();
        let message = [&[1, 4, 20][..], &vec![0; (1 << 20) - 3]].concat();
        for _ in 0..7 {
            pair.send_message(Channel::Unordered, &message);
        }
        pair.client.disconnect();
        assert_eq!(pair.event_names()[..8], ["20", "20", "20", "20", "20", "20", "20", "left"]);
    }

    #[test]
    fn a_position_that_would_overflow_on_a_turning_parent_is_a_protocol_error() {
        for (position, step, is_valid) in [(1e18, 1e18, true), (f32::MAX, 0.0, false), (0.0, f32::MAX, false)]
        {
            let floats =
                |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
            let poses = floats(&[0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, step, step, step, 0.0, 1.0, 0.0, 1.0]);
            let mut pair = pair_in_a_room();
            pair.send_message(
                Channel::Newest,
                &[vec![1, 19, 1], floats(&[position; 3]), vec![5, 0], poses].concat(),
            );
            assert_eq!(pair.client.ending().is_none(), is_valid);
        }
    }

    #[test]
    fn a_server_that_ignores_a_refusal_of_its_schema_gives_the_game_no_room() {
        let mut pair = Pair::connect();
        pair.send_message(Channel::Ordered, &[20, 1, 0xff]);
        pair.enter_next_room();
        assert!(matches!(pair.client.poll_event(), Some(Event::Disconnected(_))));
    }

    #[test]
    fn frames_and_messages_of_a_later_version_are_skipped() {
        let mut pair = pair_in_a_room();
        pair.server.frame(pair.now, 127, &[1, 2]);
        pair.send_message(Channel::Ordered, &[99, 1]);
        pair.send_message(Channel::Unordered, &[1, 99, 1]);
        pair.send_message(Channel::Unordered, &[1, 4, 10]);
        assert_eq!(pair.event_names(), ["10"]);
    }
}
