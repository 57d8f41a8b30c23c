//! Generates the seed corpus, mostly by capturing the traffic between a real client and a real server.

use std::time::Duration;

use glam::{Quat, Vec3};
use roomcast::codec::{Encode, Writer};
use roomcast::{
    Channel, Client, ClientId, Event, Interpolation, InvalidValue, Label, Message, Motion, Schema, Spin,
    TokenRequest,
};
use roomcast_core::netcode::wiretap::{Towards, Wiretap};
use roomcast_core::netcode::{PacketType, TAG_BYTES};
use roomcast_core::protocol::ToClient;
use roomcast_core::reliability::{BlockPool, Handler, Link, Quota, ReceiveError};
use roomcast_core::replication::STATE_FRAME;
use roomcast_wire::limits::{BLOCK_BYTES, MAX_MESSAGE_BYTES};

use crate::everything::{
    Card, Confirm, ConfirmResult, Deal, Exact, Fold, Gaps, Hollow, Monster, S_Nested, S_NestedRow, SCHEMA,
    Suit, Tagged,
};
use crate::frames::Endpoint;
use crate::game::{EFFECT, RANGED, SPECTATOR, app_with, other_room};
use crate::packet::{NEW_CLIENT, new_client};
use crate::schemas::{CURRENT, Cargo, NEWER};
use crate::script::Script;
use crate::scripted_peer::{CHANNELS, Discard};
use crate::test_server::{KEY, SERVER, TestServer, transmit};

/// Each seed's name and bytes.
pub(crate) type Seeds = Vec<(&'static str, Vec<u8>)>;

/// A message that the room relays. Its id chooses the recipients, and its body is a `T`.
struct Relayed<const ID: u16, T>(T);

impl<const ID: u16, T: Encode> Message for Relayed<ID, T> {
    const ID: u16 = ID;
}

impl<const ID: u16, T: Encode> Encode for Relayed<ID, T> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.write(&self.0)
    }
}

/// One item of captured traffic.
enum Captured {
    /// A datagram in two forms: encrypted, and decrypted with its authentication tag set to zero.
    Datagram {
        towards: Towards,
        sealed: Vec<u8>,
        plain: Vec<u8>,
    },
    Message {
        towards: Towards,
        argument: u8,
        bytes: Vec<u8>,
    },
    Frame {
        kind: u8,
        body: Vec<u8>,
    },
    Tick,
}

struct CaptureHandler<'a>(Towards, &'a mut Vec<Captured>);

impl Handler for CaptureHandler<'_> {
    fn message(&mut self, channel: Channel, key: u32, bytes: &[u8]) -> Result<(), ReceiveError> {
        let argument = key as u8 * 4 + CHANNELS.iter().position(|&other| other == channel).unwrap() as u8;
        self.1.push(Captured::Message { towards: self.0, argument, bytes: bytes.into() });
        Ok(())
    }

    fn frame(&mut self, kind: u8, body: &[u8]) -> Result<(), ReceiveError> {
        self.1.push(Captured::Frame { kind, body: body.into() });
        Ok(())
    }
}

/// A client that plays in the same room as the well-behaved client. Its traffic is captured.
struct Session {
    server: TestServer,
    client: Client,
    tap: Wiretap,
    /// One link for each direction, to parse the payloads.
    links: [Link; 2],
    blocks: BlockPool,
    captured: Vec<Captured>,
}

impl Session {
    fn join() -> Self {
        Self::join_on(TestServer::new(), *CURRENT)
    }

    fn join_on(server: TestServer, schema: Schema) -> Self {
        let mut server = server.with_good_client();
        let (client, tap) = new_client(&mut server, schema);
        let links = [(); 2].map(|()| Link::new(Quota::default()));
        let blocks = BlockPool::new(MAX_MESSAGE_BYTES, 0);
        let mut session = Self { server, client, tap, links, blocks, captured: Vec::new() };
        for _ in 0..2 {
            session.exchange();
        }
        while session.client.player().is_none() {
            session.tick();
        }
        session
    }

    fn tick(&mut self) {
        self.exchange();
        self.server.tick();
        self.captured.push(Captured::Tick);
        self.exchange();
    }

    fn exchange(&mut self) {
        for mut datagram in transmit(&mut self.client, self.server.now) {
            self.capture(Towards::Server, &datagram);
            self.server.deliver(NEW_CLIENT, &mut datagram);
        }
        for mut datagram in self.server.out.take(NEW_CLIENT) {
            self.capture(Towards::Client, &datagram);
            self.client.handle_datagram(self.server.now, SERVER, &mut datagram);
        }
        while let Some(event) = self.client.poll_event() {
            if let Event::Call(question) = event {
                let (_, responder) = question.read::<Confirm>().unwrap().unwrap();
                self.client.answer(responder, &ConfirmResult { value: true }).unwrap();
            }
        }
    }

    fn capture(&mut self, towards: Towards, sealed: &[u8]) {
        let mut plain = sealed.to_vec();
        self.tap.watch(&mut plain);
        if let Some((kind, sequence, body)) = self.tap.open(towards, &mut plain) {
            if kind == PacketType::Payload {
                let link = &mut self.links[towards as usize];
                let handler = &mut CaptureHandler(towards, &mut self.captured);
                link.receive(self.server.now, &mut self.blocks, sequence, body, handler).unwrap();
            }
            plain[sealed.len() - TAG_BYTES..].fill(0);
        }
        self.captured.push(Captured::Datagram { towards, sealed: sealed.into(), plain });
    }

    /// Sends each of these commands to the game, one per tick.
    fn command(&mut self, commands: &[u8]) {
        let player = self.client.player().unwrap();
        let entity = self.client.avatar(player).unwrap();
        for &a in commands {
            #[rustfmt::skip]
            let command = Exact {
                flag: true, a, b: -1, c: 7, d: -2, e: 3, f: -4, g: 50, h: -6, single: 0.5, wide: 0.25,
                vector: Vec3::splat(1.0 + f32::from(a)), rotation: Quat::IDENTITY, player, entity, text: "annex", blob: b"hi",
            };
            self.client.send(&command).unwrap();
            self.tick();
        }
    }

    fn walk(&mut self, xs: &[f32]) {
        for &x in xs {
            self.client.move_to(Vec3::new(x, 0.0, 1.0)).unwrap();
            self.tick();
        }
    }

    fn edit_items(&mut self) {
        self.command(&[0, 22, 3, 22, 23, 24, 1]);
    }

    fn steer(&mut self) {
        self.client.set_interpolation(Interpolation::default());
        self.command(&[9, 15]);
        for _ in 0..6 {
            self.client.begin_frame(self.server.now);
            self.client.send_input(&RANGED).unwrap();
            self.tick();
        }
        self.command(&[14]);
    }

    /// Rides on cargo on a monster, first with moves and then, in the other room, with inputs.
    fn ride(&mut self) {
        self.command(&[0, 20, 20, 21, 2]);
        let cargo: Vec<_> = self.client.entities(Cargo::KIND).collect();
        for (child, parent) in [(cargo[1], cargo[0]), (cargo[0], cargo[1])] {
            self.client.set(child, Cargo::PARENT, Some(parent)).unwrap();
        }
        self.client.set(cargo[0], Cargo::FACING, Quat::from_rotation_y(1.0)).unwrap();
        self.walk(&[1.0, 2.0]);
        self.command(&[9, 15, 15, 0, 20, 21]);
        for _ in 0..4 {
            self.client.send_input(&RANGED).unwrap();
            self.command(&[15]);
        }
    }

    fn use_authority(&mut self) {
        let player = self.client.player().unwrap();
        let first_values = [Monster::HP.with(9), Monster::TITLE.with(Label::new("é").unwrap())];
        let mut spawn = self.client.spawn(Monster::KIND, Vec3::ONE, &first_values);
        self.tick();
        let id = spawn.try_take().unwrap().unwrap();
        let client = &mut self.client;
        client.set(id, Monster::POSITION, Motion { position: Vec3::X, velocity: Vec3::Z }).unwrap();
        client.set(id, Monster::TUMBLE, Spin::default()).unwrap();
        client.set(id, Monster::GAPS, Gaps::High).unwrap();
        client.set(id, Monster::MATE, Some(id)).unwrap();
        client.set(id, Monster::SEED, 1).unwrap();
        client.send(&Relayed::<10, _>(player)).unwrap();
        client
            .send(&Relayed::<11, _>(Tagged { tag: "hi", card: Card { suit: Suit::Hearts, rank: 1 } }))
            .unwrap();
        client.send(&Relayed::<12, _>(Hollow { outer: [].as_slice().into() })).unwrap();
        drop((client.set_owner(id, None), client.set_owner(id, Some(player)), client.despawn(id)));
        drop(client.spawn(Monster::KIND, Vec3::ONE, &[]));
        self.tick();
    }

    fn send_messages_and_calls(&mut self) {
        // The client's seed makes its own call in this tick, which must be before the answer arrives.
        self.tick();
        let card = Card { suit: Suit::Hearts, rank: 12 };
        let cells = [Tagged { tag: "queen", card }];
        let rows = [S_NestedRow { title: "top", cell: cells.as_slice().into() }];
        #[rustfmt::skip]
        let nested = S_Nested {
            cards: [1, 51].as_slice().into(), grid: [].as_slice().into(), row: rows.as_slice().into(),
            maybe: [None, Some(1.5)].as_slice().into(), note: Some("é"), card: Some(card), words: None,
        };
        self.client.send(&nested).unwrap();
        self.client.send(&RANGED).unwrap();
        drop((self.client.call(&Deal { table: "high" }), self.client.call(&Fold {})));
        self.command(&[8, 15]);
    }
}

type Scenario<'a> = &'a dyn Fn(&mut Session);

/// Runs a few short sessions, and returns the name and the captured traffic of each.
fn sessions() -> Vec<(&'static str, Vec<Captured>)> {
    let walk = |session: &mut Session| {
        drop(session.client.play_effect(EFFECT, Vec3::ONE));
        session.walk(&[1.0, 1.1, 30.0, -45.0, -45.0, 2.0, 99.0]);
    };
    let scenarios: [(_, Scenario<'_>); 11] = [
        ("walk", &walk),
        ("chat", &Session::send_messages_and_calls),
        ("authority", &Session::use_authority),
        ("steer", &Session::steer),
        ("ride", &Session::ride),
        ("world", &|session| session.command(&[0, 2, 3, 4, 5, 7, 2, 6, 11, 12, 1])),
        ("viewers", &|session| session.command(&[0, 17, 19, 18, 16, 15, 14])),
        ("items", &Session::edit_items),
        ("herd", &|session| session.command(&[[0; 10], [15; 10], [15; 10]].concat())),
        ("group", &|session| session.command(&[26, 25, 0, 27, 15, 15, 0])),
        ("leave", &|session| {
            session.command(&[10]);
            for _ in 0..3 {
                session.tick();
            }
        }),
    ];
    let record = |(name, play): (_, Scenario<'_>)| {
        let mut session = Session::join();
        play(&mut session);
        (name, session.captured)
    };
    let mut newer_server = Session::join_on(TestServer::with_app(app_with(*NEWER)), *CURRENT);
    newer_server.send_messages_and_calls();
    newer_server.edit_items();
    newer_server.use_authority();
    let mut older_client = Session::join_on(TestServer::new(), SCHEMA);
    older_client.edit_items();
    let translated = [("newer-server", newer_server.captured), ("older-client", older_client.captured)];
    scenarios.map(record).into_iter().chain(translated).collect()
}

/// Returns a seed for each session. A seed begins with `start`, and `write` adds the steps for each captured item.
fn transcribe(start: &Script, write: impl Fn(&mut Script, &Captured)) -> Seeds {
    let transcribe = |(name, captured): (_, Vec<Captured>)| {
        let mut script = start.clone();
        for item in &captured {
            write(&mut script, item);
        }
        (name, script.0)
    };
    sessions().into_iter().map(transcribe).collect()
}

pub(crate) fn server() -> Seeds {
    use super::server::Verb::*;
    let with_user_data = |user_data| {
        transcribe(Script::default().add(Connect as u8, 2, user_data), |script, captured| match captured {
            Captured::Message { towards: Towards::Server, argument, bytes } => {
                _ = script.add(SendMessage as u8, *argument, bytes)
            }
            Captured::Tick => _ = script.add(Tick as u8, 0, &[]),
            _ => {}
        })
    };
    let mut seeds = with_user_data(&[]);
    // A spectator tries what the players do in these sessions.
    seeds.extend(with_user_data(SPECTATOR).into_iter().filter_map(|(name, script)| match name {
        "authority" => Some(("spectator-authority", script)),
        "steer" => Some(("spectator-steer", script)),
        "viewers" => Some(("spectator-viewers", script)),
        _ => None,
    }));
    let mut many_peers = Script::default();
    for (peer_index, argument, user_data) in
        [(0, 0, ""), (1, 1, "guest"), (2, 0, "!banned"), (3, 0, ""), (1, 4, "")]
    {
        many_peers.add(peer_index << 4 | Connect as u8, argument, user_data.as_bytes()).add(
            Tick as u8,
            1,
            &[],
        );
    }
    many_peers.add(0x10 | Flood as u8, 80, &[1, 5, 1, 2]).add(0x10 | SendLongMessage as u8, 20, &[1, 4, 0]);
    many_peers.add(0x10 | Partition as u8, 1, &[]).add(Stall as u8, 200, &[]).add(Tick as u8, 7, &[]);
    seeds.push(("crowd", many_peers.0));
    seeds
}

pub(crate) fn client() -> Seeds {
    use super::client::Verb::*;
    let write = |script: &mut Script, captured: &Captured| match captured {
        Captured::Message { towards: Towards::Client, bytes, .. }
            if matches!(ToClient::read(bytes), Ok(Some(ToClient::Schema { .. }))) =>
        {
            _ = script.add(Describe as u8, 0, &[])
        }
        Captured::Message { towards: Towards::Client, argument, bytes } => {
            _ = script.add(SendMessage as u8, *argument, bytes)
        }
        Captured::Frame { kind, body } => _ = script.add(Frame as u8, *kind, body),
        Captured::Tick => {
            script.add(Poll as u8, 0, &[]);
            script.add(Act as u8, 1, &[]);
            script.add(Act as u8, 6, &[]);
            script.add(Act as u8, 9, &[]);
            script.add(Wait as u8, 6, &[]);
        }
        _ => {}
    };
    let mut seeds = transcribe(Script::default().add(Act as u8, 5, &[]), write);
    seeds.extend(delayed(transcribe(Script::default().add(Act as u8, 8, &[]), write)));
    seeds
}

pub(crate) fn state() -> Seeds {
    let with_argument = |argument| {
        transcribe(&Script::default(), |script, captured| match captured {
            Captured::Frame { kind: STATE_FRAME, body } => _ = script.add(0, argument, body),
            Captured::Message { towards: Towards::Client, bytes, .. } => {
                if let Ok(Some(
                    ToClient::Items { .. } | ToClient::EditItems { .. } | ToClient::ForgetItems { .. },
                )) = ToClient::read(bytes)
                {
                    script.add(super::client::ITEMS, argument, bytes);
                }
            }
            _ => {}
        })
    };
    with_argument(0).into_iter().chain(delayed(with_argument(2))).collect()
}

/// Chooses and renames the seeds that are repeated with delayed events.
fn delayed(seeds: Seeds) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    seeds.into_iter().filter_map(|(name, script)| match name {
        "ride" => Some(("delayed-ride", script)),
        "world" => Some(("delayed-world", script)),
        _ => None,
    })
}

pub(crate) fn packet() -> Seeds {
    use super::packet::Verb::*;
    let mut session = Session::join();
    session.walk(&[1.0]);
    // After it has received nothing for a while, the client checks whether its address has changed.
    session.server.now += Duration::from_secs(1);
    session.tick();
    session.client.disconnect();
    session.exchange();

    let [mut recorded, mut to_server, mut to_client, mut moved] = <[Script; 4]>::default();
    to_client.add(Exchange as u8, 0, &[]);
    for _ in 0..3 {
        moved.add(Exchange as u8, 0, &[]);
    }
    for captured in &session.captured {
        match captured {
            Captured::Datagram { towards: Towards::Server, sealed, plain } => {
                recorded.add(ToServer as u8, 0, sealed);
                to_server.add(SealedToServer as u8, 0, plain);
                if sealed.len() < 100 {
                    recorded.add(ToServer as u8, 0, sealed).add(ToServer as u8, 2, sealed);
                    moved.add(SealedToServer as u8, 1, plain);
                }
            }
            Captured::Datagram { towards: Towards::Client, plain, .. } => {
                _ = to_client.add(SealedToClient as u8, 0, plain)
            }
            Captured::Tick => _ = to_server.add(Wait as u8, 0, &[]),
            _ => {}
        }
    }
    vec![("recorded", recorded.0), ("to-server", to_server.0), ("to-client", to_client.0), ("moved", moved.0)]
}

pub(crate) fn token() -> Seeds {
    use super::token::Verb::*;
    let addresses = [SERVER, "[2001:db8::1]:7777".parse().unwrap()];
    let token = TestServer::new()
        .token(&TokenRequest::new(ClientId(1), addresses).room(other_room()).user_data("hi"));
    let trimmed = |verb: u8, bytes: &[u8]| {
        [&[verb], &bytes[..=bytes.iter().rposition(|&byte| byte != 0).unwrap()]].concat()
    };
    let utf16 = format!("\u{feff}{}\r\n", KEY.to_hex()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        ("public", trimmed(Public as u8, &token.to_bytes())),
        ("private", trimmed(Private as u8, &token.private_part(&KEY))),
        ("key", trimmed(Text as u8, KEY.to_hex().as_bytes())),
        ("url", trimmed(Text as u8, b"redis://user:secret@example.com:6379/1")),
        ("key-utf16", [vec![Text as u8], utf16].concat()),
    ]
}

pub(crate) fn frames() -> Seeds {
    use super::frames::Verb::*;
    let exchange = |messages: &[u8], lost: u64| {
        let mut ours = Endpoint::new();
        let mut theirs = Endpoint::new();
        let mut script = Script::default();
        let mut gap = 1;
        for round in 0..8 {
            let now = Duration::from_millis(100 * round as u64);
            if let Some(&argument) = messages.get(round) {
                ours.send(argument);
                theirs.send(argument);
                script.add(Send as u8, argument, &[]);
            }
            let (sequence, payload) = ours.transmit(now);
            theirs.link.receive(now, &mut theirs.blocks, sequence, &payload, &mut Discard).unwrap();
            script.add(Transmit as u8, 0, &[]).add(Wait as u8, 10, &[]);
            let (sequence, payload) = theirs.transmit(now);
            if sequence == lost {
                gap += 1;
                continue;
            }
            ours.link.receive(now, &mut ours.blocks, sequence, &payload, &mut Discard).unwrap();
            let head = payload.strip_suffix(&[0; BLOCK_BYTES]);
            let verb = if head.is_some() { ReceivePadded } else { Receive };
            script.add(verb as u8, std::mem::replace(&mut gap, 1), head.unwrap_or(&payload));
        }
        script.0
    };
    vec![
        ("channels", exchange(&[8, 9, 10, 11, 12], 0)),
        ("loss", exchange(&[8, 9, 8, 9], 1)),
        ("fragments", exchange(&[136, 137], 2)),
    ]
}

pub(crate) fn recording() -> Seeds {
    use super::recording::Verb::*;
    use super::recording::in_blocks;
    let record = |play: fn(&mut Session)| {
        let mut server = TestServer::new();
        let spool = std::sync::Arc::new(roomcast_core::room::Spool::new(16));
        server.core.record_to(spool.clone());
        let mut session = Session::join_on(server, *CURRENT);
        play(&mut session);
        session.server.finish();
        let pages = std::iter::from_fn(|| spool.filled.pop()).filter(|page| page.recording == 0);
        pages.flat_map(|page| page.bytes.to_vec()).collect::<Vec<u8>>()
    };
    vec![
        ("file", [vec![File as u8], in_blocks(&record(|session| session.walk(&[1.0])))].concat()),
        ("chat", [vec![Contents as u8], record(Session::send_messages_and_calls)].concat()),
        (
            "world",
            [vec![Contents as u8], record(|session| session.command(&[0, 3, 7, 11, 14, 17, 16, 9]))].concat(),
        ),
    ]
}

pub(crate) fn schema() -> Seeds {
    let small = r#"<?xml version="1.0" encoding="EUC-KR"?><schema><packet name="A"><int name="b"/></packet></schema>"#;
    // The fixtures in `tests/schema` are also seeds. They are read from that directory.
    vec![
        ("small", small.into()),
        ("sandbox", include_bytes!("../../../schemas/sandbox.xml").into()),
        ("utf16", format!("\u{feff}{small}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ]
}

pub(crate) fn level() -> Seeds {
    use base64::Engine;
    let obj =
        "o floor\nv 0 0 0\nv 4 0 0\nv 4 0 4\nv 2 0 3\nv 0 0 4\nvn 0 1 0\nf 1/1/1 2//1 3 \\\n -2 -1 # bent\n";
    let corners = [0_f32, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0].map(f32::to_le_bytes);
    let buffer =
        [corners.as_flattened(), [0_u16, 1, 2, 0, 2, 3].map(u16::to_le_bytes).as_flattened()].concat();
    let sparse = serde_json::json!({
        "count": 1, "indices": { "bufferView": 0, "byteOffset": 50, "componentType": 5123 },
        "values": { "bufferView": 0, "byteOffset": 12 },
    });
    let mut scene = serde_json::json!({
        "asset": { "version": "2.0" }, "scene": 0, "scenes": [{ "nodes": [0] }],
        "nodes": [
            { "children": [1], "translation": [2, 0, 5], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1] },
            { "mesh": 0, "matrix": [4, 0, 0, 0, 0, 3, 0, 0, 0, 0, 4, 0, 0, 0, 0, 1] },
        ],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1, "mode": 4 }] }],
        "accessors": [
            { "bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3" },
            { "bufferView": 1, "byteOffset": 0, "componentType": 5123, "count": 6, "type": "SCALAR" },
        ],
        "bufferViews": [{ "buffer": 0, "byteLength": 60, "byteStride": 12 }, { "buffer": 0, "byteOffset": 48, "byteLength": 12 }],
        "buffers": [{ "byteLength": 60 }],
    });
    let json = scene.to_string().into_bytes();
    let size = |bytes: usize| (bytes as u32).to_le_bytes();
    let total = size(28 + json.len() + buffer.len());
    let glb =
        [b"glTF", &size(2)[..], &total, &size(json.len()), b"JSON", &json, &size(60), b"BIN\0", &buffer];
    let text = base64::engine::general_purpose::STANDARD.encode(&buffer);
    scene["buffers"][0]["uri"] = format!("data:application/octet-stream;base64,{text}").into();
    let gltf = scene.to_string();
    scene["accessors"][0]["sparse"] = sparse;
    vec![
        ("obj", obj.into()),
        ("glb", glb.concat()),
        ("gltf", gltf.into()),
        ("gltf-sparse", scene.to_string().into()),
    ]
}
