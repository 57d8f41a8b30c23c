//! A change that cannot work is named, both before it ships and at the handshake.

use roomcast::{App, Disconnect, Game, Reason, Schema, Simulator};

use crate::{connect, parse, rpg1, rpg2, rpg3};

struct NoRules;

impl Game for NoRules {}

fn handshake(server: Schema, client: Schema) -> Option<Disconnect> {
    let mut sim = Simulator::new(App::new(server, |_| NoRules), 1);
    let client = connect(&mut sim, 1, client);
    sim.client(client).ending().cloned()
}

const OLD: &str = include_str!("schemas/rpg1.xml");

/// Each is some text of the old schema, what replaces it, and what the refusal says.
const BREAKS: [(&str, &str, &str); 17] = [
    (r#"name="hp""#, r#"name="health""#, "the field `Player.hp` was removed or renamed"),
    (
        r#"max="1000""#,
        r#"max="2000""#,
        "`Player.hp` changed from <integer min=0 max=1000> to <integer min=0 max=2000>",
    ),
    (r#"max="1000""#, r#"max="1000" audience="owner""#, "the audience of `Player.hp` changed"),
    (r#"<packet name="C_Walk"><sbyte name="x"/></packet>"#, "", "the packet `C_Walk` was removed or renamed"),
    (r#"name="Buy""#, r#"name="Purchase""#, "the call `Buy` was removed or renamed"),
    (r#"name="Wolf""#, r#"name="Dog""#, "the entity `Wolf` was removed or renamed"),
    (r#"name="C_Walk""#, r#"name="C_Walk" channel="newest""#, "the channel of `C_Walk` changed"),
    (r#"name="C_Walk""#, r#"name="C_Walk" to="either""#, "the direction of `C_Walk` changed"),
    (
        r#"<value name="Opal"/>"#,
        r#"<value name="Jet"/><value name="Opal"/>"#,
        "the number of `Buy.gem.Opal` changed",
    ),
    (
        r#"<value name="Opal"/>"#,
        r#"<value name="Jet"/>"#,
        "the enum value `Buy.gem.Opal` was removed or renamed",
    ),
    (
        r#"<sbyte name="x"/>"#,
        r#"<sbyte name="x"/><entity name="to"/>"#,
        "the new field `C_Walk.to` holds an id, so it must be optional",
    ),
    (
        r#"<sbyte name="x"/>"#,
        r#"<sbyte name="x" optional="true"/>"#,
        "`C_Walk.x` changed from <sbyte> to <optional sbyte>",
    ),
    (
        r#"<uint name="price"/>"#,
        r#"<float name="price"/>"#,
        "`Buy.result.price` changed from <uint> to <float>",
    ),
    (r#"max="200""#, r#"max="300""#, "`Player.bag` changed from <list max=200> to <list max=300>"),
    (
        r#"<player name="by"/><string name="text" max="50"/>"#,
        r#"<string name="text" max="50"/><player name="by"/>"#,
        "the order of the fields of `S_Said` changed",
    ),
    (r#"<byte name="left"/>"#, r#"<sbyte name="left"/>"#, "`Stamina.left` changed from <byte> to <sbyte>"),
    (
        r#"<ushort name="hp""#,
        r#"<vector name="position" min="-9" max="9" precision="1"/><ushort name="hp""#,
        "`Player.position` changed from <vector min=-500 max=500 precision=0.01> to <vector min=-9 max=9 precision=1>",
    ),
];

#[test]
fn each_breaking_change_is_named() {
    let old = parse(OLD);
    for (from, to, cause) in BREAKS {
        assert_eq!(OLD.matches(from).count(), 1, "{from}");
        let new = parse(&OLD.replace(from, to).replace(r#"name="rpg""#, r#"name="rpg" version="2""#));
        assert_eq!(new.breaking_changes(&old).first().map(String::as_str), Some(cause));
        for (server, client) in [(&new, &old), (&old, &new)] {
            let ending = handshake(server.schema(), client.schema()).expect(cause);
            assert_eq!(ending.reason, Reason::WrongSchema);
            assert!(ending.detail.contains(cause), "{}", ending.detail);
        }
    }
}

#[test]
fn without_versions_a_rename_is_still_refused() {
    let renamed = parse(&OLD.replace(r#"name="hp""#, r#"name="health""#));
    assert!(
        handshake(renamed.schema(), rpg1::SCHEMA)
            .unwrap()
            .detail
            .contains("`Player.hp` was removed or renamed")
    );
}

#[test]
fn named_types_and_rules_may_change() {
    let changed = OLD
        .replace(r#""Gem""#, r#""Jewel""#)
        .replace(r#""Stack""#, r#""Pile""#)
        .replace(r#" spawn="client""#, "");
    assert_eq!(parse(&changed).breaking_changes(&parse(OLD)), [""; 0]);
    assert_eq!(handshake(parse(&changed).schema(), rpg1::SCHEMA), None);
}

#[test]
fn either_end_can_set_the_oldest_version_that_it_accepts() {
    let strict = rpg3::SCHEMA.versions(3, 2);
    assert_eq!(handshake(strict, rpg2::SCHEMA), None);
    let detail = |server, client| handshake(server, client).unwrap().detail;
    assert_eq!(
        detail(strict, rpg1::SCHEMA),
        "the client's schema is version 1, and the server needs 2 or later; update the client"
    );
    assert_eq!(
        detail(rpg1::SCHEMA, strict),
        "the server's schema is version 1, and the client needs 2 or later; update the server"
    );
    // The fingerprints are equal here.
    assert!(detail(rpg1::SCHEMA.versions(5, 5), rpg1::SCHEMA).ends_with("update the client"));

    let excluding = parse(&OLD.replace(r#"name="rpg""#, r#"name="rpg" version="2" oldest-version="2""#));
    assert_eq!(
        excluding.breaking_changes(&parse(OLD)),
        ["the `oldest-version` is 2, which excludes version 1"]
    );
}

#[test]
fn another_game_is_refused_even_if_it_has_less() {
    let other = parse(r#"<schema name="other"><entity name="Player"/></schema>"#);
    assert!(handshake(rpg1::SCHEMA, other.schema()).unwrap().detail.contains(r#""other""#));
}
