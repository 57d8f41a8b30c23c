//! The stored form of every type, and the fixture of format 1.

use std::f32::consts::FRAC_1_SQRT_2;

use roomcast_core::codec::{Encode, InvalidValue, Scale, Writer, encode};
use roomcast_core::saves::{Claim, EntityRecord, SaveEntry};
use roomcast_core::{Audience, ClientId, EntityId, Label, Motion, PlayerId, Quat, Spin, Team, Vec3};
use roomcast_wire::AnyValue;
use serde_json::{Value, json};

use crate::database::Database;
use crate::server::*;

on_both!(every_type_comes_back_exactly);

pub const SCHEMA: &str = include_str!("../fixtures/every-type.xml");
const FLAG: EntityId = EntityId { index: 300, generation: u32::MAX };

/// Writes what the generated code writes for the schema's struct.
struct State;

impl Encode for State {
    fn encode(&self, out: &mut Writer<'_>) -> Result<(), InvalidValue> {
        out.write(&i64::MIN).and(out.write(&u64::MAX)).and(out.write(&-128i8)).and(out.int(-7, -9, 9))?;
        out.write(&1.0715660391465826e-75f64).and(out.write(&0.1f32))?;
        out.float(0.75, &Scale::new(0.0, 1.0, 0.25)).and(out.write(&Vec3::new(-0.0, 1e30, 0.3)))?;
        out.vector(Vec3::new(-8.0, 0.5, 8.0), &[Scale::new(-8.0, 8.0, 0.5); 3])?;
        out.write(&Quat::from_xyzw(0.0, FRAC_1_SQRT_2, 0.0, FRAC_1_SQRT_2))
            .and(out.rotation(Quat::IDENTITY, 0.01))?;
        out.text("\0\"\\\n방🙂", 99).and(out.bytes(&[0, 255, 7], 99))?;
        out.write(&PlayerId::new(9).unwrap()).and(out.write(&FLAG))?;
        out.optional(Some(5), |out, gem| out.int(gem, -2, 5)).and(out.write(&None::<bool>))?;
        out.list([(1u8, true), (2, false)], 4, |out, (round, won)| out.write(&round).and(out.write(&won)))
    }
}

struct Sample {
    state: Vec<u8>,
    player: Vec<u8>,
    avatar: Vec<u8>,
    boat: Vec<u8>,
}

impl Sample {
    fn new() -> Self {
        let mut state = Vec::new();
        encode(&State, &mut state).unwrap();
        let player = [
            field("coins", AnyValue::Long(u64::MAX - 1)),
            field("karma", AnyValue::Int(-5)),
            field("banned", AnyValue::Int(1)),
            field("title", AnyValue::Text(Label::new("Zoë\0'").unwrap())),
            field("charm", AnyValue::Int(-2)),
            field("luck", AnyValue::Float(0.3)),
            // An item is 3 bits for the gem, and then 16 for the count.
            items("bag", [(&[][..], &[7 | 3 << 3, 0, 0][..]), (&[], &[2 | 1 << 3, 0, 0])]),
            // By their bytes the keys are in the order 256, 2, 10, which is not that of their numbers or their text.
            items("keys", [(&[0, 1][..], &b"\x01a"[..]), (&[2, 0], b"\x01b"), (&[10, 0], b"\0")]),
        ];
        let boat = [
            field(
                "position",
                AnyValue::Motion(Motion { position: Vec3::new(1.5, -100.0, 0.0), velocity: Vec3::X }),
            ),
            field("spin", AnyValue::Spin(Spin { rotation: Quat::IDENTITY, velocity: Vec3::ZERO })),
            field("sail", AnyValue::Rotation(Quat::from_xyzw(1.0, 0.0, 0.0, 0.0))),
            field("captain", AnyValue::Player(None)),
            field("tows", AnyValue::Entity(Some(FLAG))),
        ];
        Self {
            state,
            player: player.concat(),
            avatar: field("health", AnyValue::Int(80)),
            boat: boat.concat(),
        }
    }

    fn entries(&self, claim: &Claim) -> [SaveEntry<'_>; 5] {
        let boat = EntityRecord {
            owner: PlayerId::new(1),
            team: Some(Team(2)),
            audience: Audience::Team,
            is_hidden: true,
            spawned_by: Some(ClientId(u64::MAX)),
            ..entity(7, "Boat", &self.boat)
        };
        let members = [member(1, Some(claim), &self.avatar), member(2, None, &[])];
        [
            room(Some(&self.state)),
            SaveEntry::Entity(boat),
            members[0],
            player(claim, &self.player),
            members[1],
        ]
    }
}

fn assert_holds_the_sample(database: &Database) {
    let server = Server::start(database, SCHEMA);
    let loaded = server.load_room("harbour").unwrap();
    assert_eq!(entries(&loaded), Sample::new().entries(&loaded.players[0]));
    let export: Value = admin(database, SCHEMA).export(ClientId(1)).unwrap().parse().unwrap();
    let fields = json!({
        "coins": u64::MAX - 1, "karma": -5, "banned": true, "title": "Zoë\0'", "charm": "Onyx", "luck": 0.3,
        "bag": [{ "gem": "Opal", "count": 3 }, { "gem": "Ruby", "count": 1 }],
        "keys": { "256": "a", "2": "b", "10": "" },
    });
    assert_eq!(export, json!({ "game": "every-type", "version": 3, "kind": "Player", "fields": fields }));
}

fn write_the_sample(database: &Database) {
    let server = Server::start(database, SCHEMA);
    let harbour = server.load_room("harbour").unwrap();
    server.commit(Some(&harbour.claim), &Sample::new().entries(&server.load(1).claim)).unwrap();
}

fn every_type_comes_back_exactly(database: &Database) {
    write_the_sample(database);
    assert_holds_the_sample(database);
}

/// The file is never written again.
#[test]
fn the_fixture_of_format_1_opens_whole() {
    let database = Database::sqlite();
    std::fs::copy("tests/fixtures/saves-1.sqlite", database.file()).unwrap();
    assert_holds_the_sample(&database);
    // This build's layout is recognised as the recorded one, or a rollback to it would count as a change.
    assert_eq!(database.sql("SELECT game FROM roomcast_layouts"), ["every-type"]);
}
