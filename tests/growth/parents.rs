//! A parent turns its children by its first rotation, and two versions of a schema may disagree on which field that is.

use roomcast::table::AnyValue;
use roomcast::{App, Game, Quat, Simulator, Vec3};

use crate::{SECOND, connect, parse};

struct NoRules;

impl Game for NoRules {}

#[test]
fn a_rider_goes_where_it_asks_whichever_rotation_the_client_knows() {
    const HEADING: &str = r#"<rotation name="heading"/>"#;
    const BOTH: &str = r#"<rotation name="gun"/><rotation name="heading"/>"#;
    const REORDERED: &str = r#"<rotation name="heading"/><rotation name="gun"/>"#;
    let schema = |fields: &str| {
        let player = r#"<entity name="Player"><parent name="deck"/></entity>"#;
        parse(&format!(r#"<schema name="sea">{player}<entity name="Deck">{fields}</entity></schema>"#))
            .schema()
    };
    // The last item says whether the client knows the rotation that the server uses.
    for (on_server, on_client, is_relative) in [
        (HEADING, "", false),
        (BOTH, HEADING, false),
        ("", HEADING, true),
        (HEADING, BOTH, true),
        (REORDERED, BOTH, true),
        (REORDERED, HEADING, true),
    ] {
        let server = schema(on_server);
        let mut sim = Simulator::new(App::new(server, |_| NoRules), 1);
        let client = connect(&mut sim, 1, schema(on_client));
        let player = sim.player(client);
        let room = sim.game::<NoRules>("lobby").unwrap().1;
        let deck = room.spawn(server.kind("Deck"), Vec3::ZERO).unwrap();
        for (name, angle) in [("heading", 1.0), ("gun", 2.0)] {
            if on_server.contains(name) {
                let turn = AnyValue::Rotation(Quat::from_rotation_y(angle));
                room.set(deck, server.field("Deck", name), turn).unwrap();
            }
        }
        room.set(player, server.field("Player", "deck"), Some(deck)).unwrap();
        sim.run(SECOND);

        // The deck rises before the move arrives, which lifts only a move that is relative to it.
        sim.client_mut(client).move_to(Vec3::X * 10.0).unwrap();
        sim.game::<NoRules>("lobby").unwrap().1.set_position(deck, Vec3::Y).unwrap();
        sim.run(SECOND);
        let position = sim.room("lobby").unwrap().position(player).unwrap();
        let expected = Vec3::new(10.0, is_relative.into(), 0.0);
        assert!(position.distance(expected) < 0.1, "{position} with {on_server:?} and {on_client:?}");
    }
}
