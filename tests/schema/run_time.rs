//! A schema that is loaded at run time behaves as its generated code does.

use roomcast::codec::decode;
use roomcast::schema::Definition;
use roomcast::{Message, Rng};

use crate::everything::{self, C_Ranged, Exact, Hollow, S_Nested};
use crate::samples::Samples;
use crate::{awkward, classic, encoded, fixture, here, parse};

#[path = "../behaviour/sandbox.rs"]
mod sandbox;

#[test]
fn the_table_equals_the_generated_one() {
    for (definition, generated) in [
        (fixture("awkward"), awkward::SCHEMA),
        (fixture("classic"), classic::SCHEMA),
        (fixture("everything"), everything::SCHEMA),
        (Definition::load("schemas/sandbox.xml").unwrap(), sandbox::SCHEMA),
    ] {
        assert_eq!(format!("{:?}", definition.schema()), format!("{generated:?}"));
    }
}

#[test]
fn a_relay_accepts_exactly_the_bytes_that_the_generated_code_decodes() {
    let text = std::fs::read_to_string(here().join("fixtures/everything.xml")).unwrap();
    let schema =
        parse(&text.replace(r#"name="S_Nested""#, r#"name="S_Nested" to="either""#)).codeless_schema();
    type Decodes = fn(&[u8]) -> bool;
    let mut samples = Samples::new(4);
    let mut rng = Rng::new(4);
    let mut outcomes = [0; 2];
    for _ in 0..2000 {
        let cases: [(u16, Vec<u8>, Decodes); 4] = [
            (Exact::ID, encoded(&samples.exact()), |bytes| decode::<Exact>(bytes).is_ok()),
            (C_Ranged::ID, encoded(&samples.ranged()), |bytes| decode::<C_Ranged>(bytes).is_ok()),
            (S_Nested::ID, encoded(&samples.nested()), |bytes| decode::<S_Nested>(bytes).is_ok()),
            (Hollow::ID, encoded(&samples.hollow()), |bytes| decode::<Hollow>(bytes).is_ok()),
        ];
        for (id, mut bytes, decodes) in cases {
            let at = rng.below(bytes.len());
            match rng.below(4) {
                0 => bytes.truncate(at),
                1 => bytes.push(0),
                _ => bytes[at] = rng.bits() as u8,
            }
            assert_eq!((schema.relay(id).unwrap().is_valid)(&bytes), decodes(&bytes), "{id}: {bytes:?}");
            outcomes[usize::from(decodes(&bytes))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn with_no_game_code_a_classic_list_relays_what_clients_can_send() {
    let definition = fixture("classic");
    let relayed =
        |schema: roomcast::Schema| (1..=6).filter(|&id| schema.relay(id).is_some()).collect::<Vec<_>>();
    assert_eq!(relayed(definition.codeless_schema()), [classic::C_LeaveGame::ID, classic::C_Move::ID]);
    assert_eq!(relayed(definition.schema()), [0; 0]);
    assert_eq!(relayed(parse(r#"<packet name="A" relay="NONE"/>"#).codeless_schema()), [0; 0]);
}

#[test]
fn the_rules_that_only_the_server_applies_do_not_change_the_fingerprint() {
    let plain = parse(r#"<packet name="A"/><entity name="B"><bool name="c"/></entity>"#);
    let ruled = parse(
        r#"<room max-players="2"/><effect name="A"/><packet name="A" relay="room"/>
        <entity name="B" spawn="client" ownership="takeover"><bool name="c" write="owner"/></entity>"#,
    );
    assert_eq!(plain.fingerprint(), ruled.fingerprint());
}
