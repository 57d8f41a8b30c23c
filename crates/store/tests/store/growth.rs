//! Builds of different versions that share a store.

use roomcast_core::saves::StoreErrorKind::Incompatible;
use roomcast_core::saves::{Migration, SaveEntry};
use roomcast_core::{ClientId, EntityId};
use roomcast_wire::AnyValue;
use serde_json::{Value, json};

use crate::database::Database;
use crate::server::*;

on_both!(an_older_build_keeps_what_it_does_not_know, migrations_run_in_order_and_shut_older_builds_out);

const V1: &str = r#"<schema name="rpg" version="1">
    <enum name="Gem"><value name="Ruby"/><value name="Opal"/></enum>
    <struct name="State"><byte name="day"/></struct>
    <room state="State"/>
    <entity name="Player">
        <uint name="gold" max="1000" saved="true"/><enum name="charm" type="Gem" saved="true"/>
        <float name="luck" min="0" max="1" precision="0.1" saved="true"/>
        <list name="bag" max="9" saved="true"><byte name="id"/><string name="label" max="9"/></list>
    </entity>
    <entity name="Pile" saved="true"><uint name="gold"/></entity>
</schema>"#;

fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(V1.into(), |xml: String, (from, to)| {
        assert!(xml.contains(from), "{from}");
        xml.replace(from, to)
    })
}

fn v2() -> String {
    edited(&[
        (r#"version="1""#, r#"version="2""#),
        ("</enum>", r#"<value name="Jade" fallback="Opal"/></enum>"#),
        ("</struct>", r#"<byte name="hour"/></struct>"#),
        (r#"max="1000" saved="true"/>"#, r#"max="9999" saved="true"/><byte name="level" saved="true"/>"#),
        (
            r#"<uint name="gold"/></entity>"#,
            r#"<uint name="gold"/><byte name="age"/></entity><entity name="Boat" saved="true"/>"#,
        ),
    ])
}

fn int(name: &str, number: i64) -> Vec<u8> {
    field(name, AnyValue::Int(number))
}

fn an_older_build_keeps_what_it_does_not_know(database: &Database) {
    let old = Server::start(database, V1);
    assert_eq!(old.gold(1), None);
    let new = Server::start(database, &v2());
    new.put(1, &[gold(5), int("charm", 2), int("level", 7)].concat());
    new.put(2, &gold(1001));
    let aged = |amount| [gold(amount), int("age", 3)].concat();
    let pile = aged(5);
    let changes = [
        SaveEntry::Entity(entity(0, "Pile", &pile)),
        SaveEntry::Entity(entity(1, "Boat", &[])),
        room(Some(&[1, 23])),
    ];
    new.commit(Some(&new.load_room("port").unwrap().claim), &changes).unwrap();

    assert_fails(old.try_load(2), Incompatible, "`gold` is 1001, and must be an integer from 0 to 1000");
    let ann = old.load(1);
    assert_eq!(number(&ann.fields.unwrap(), "charm"), 1);
    let port = old.load_room("port").unwrap();
    assert_eq!((entries(&port)[0], piles(&port)), (room(Some(&[1])), vec![(0, 5)]));
    assert_eq!(entries(&port)[2], SaveEntry::Reserved(EntityId { index: 1, generation: 8 }));
    for amount in [6, 7] {
        let [coins, fields] = [gold(amount), [gold(amount), int("charm", 1)].concat()];
        let changes =
            [player(&ann.claim, &fields), SaveEntry::Entity(entity(0, "Pile", &coins)), room(Some(&[2]))];
        old.commit(Some(&port.claim), &changes).unwrap();
    }

    let fields = new.load(1).fields.unwrap();
    assert_eq!(["gold", "charm", "level"].map(|name| number(&fields, name)), [7, 2, 7]);
    assert_eq!(new.gold(2), Some(1001));
    let port = new.load_room("port").unwrap();
    let [state, SaveEntry::Entity(pile), SaveEntry::Entity(boat)] = entries(&port)[..] else { panic!() };
    assert_eq!((state, boat.kind), (room(Some(&[2, 23])), "Boat"));
    assert_eq!(["gold", "age"].map(|name| number(pile.fields.0, name)), [7, 3]);
    // A rollback may start.
    Server::start(database, V1);
}

#[test]
fn a_build_that_saves_only_members_does_not_tidy_away_a_newer_builds_room() {
    let database = Database::sqlite();
    let oldest = edited(&[(r#"state="State""#, r#"saved="true""#), (r#""Pile" saved="true""#, r#""Pile""#)]);
    let old = Server::start(&database, &oldest);
    let new = Server::start(&database, V1);
    let coins = gold(5);
    let changes = [SaveEntry::Entity(entity(0, "Pile", &coins)), room(Some(&[1])), member(1, None, &[])];
    new.commit(Some(&new.load_room("port").unwrap().claim), &changes).unwrap();

    for last in [&[room(None), member(1, None, &[])][..], &[SaveEntry::DeleteRoom]] {
        old.commit(Some(&old.load_room("port").unwrap().claim), last).unwrap();
    }
    let port = new.load_room("port").unwrap();
    assert_eq!((entries(&port)[0], entries(&port).len(), piles(&port)), (room(Some(&[1])), 2, vec![(0, 5)]));
}

#[test]
fn each_change_that_would_lose_data_is_named_and_widening_is_allowed() {
    let database = Database::sqlite();
    let first = Server::start(&database, V1);
    first.put(1, &gold(5));
    for (from, to, words) in [
        (
            r#"name="luck""#,
            r#"name="fortune""#,
            "the field `Player.luck` is removed, renamed or no longer saved",
        ),
        (r#"type="Gem" saved="true""#, r#"type="Gem""#, "the field `Player.charm`"),
        (r#""Pile" saved="true""#, r#""Pile""#, "the entity `Pile`"),
        ("State", "Calendar", "the room state `State`"),
        (r#"<value name="Opal"/>"#, "", "the value `Opal` of `Player.charm`"),
        (
            r#"max="1000""#,
            r#"max="999""#,
            "`Player.gold` was an integer from 0 to 1000, and is now an integer from 0 to 999",
        ),
        (r#"precision="0.1""#, r#"precision="0.2""#, "`Player.luck` was a float"),
        (r#"<byte name="day"/>"#, r#"<bool name="day"/>"#, "`State.day` was an integer"),
        (r#""bag" max="9""#, r#""bag" max="8""#, "`Player.bag` was a list of at most 9"),
        (r#""label" max="9""#, r#""label" max="8""#, "`Player.bag[].label` was a string"),
        ("</struct>", r#"<player name="mayor"/></struct>"#, "`State.mayor` has no default"),
    ] {
        let refused = Server::open(&database.address(), &edited(&[(from, to)]), vec![]);
        assert_fails(refused.as_ref().map_err(Clone::clone), Incompatible, words);
        assert_fails(
            refused,
            Incompatible,
            "raise the schema's `version` to 2 and add a migration to version 2",
        );
    }
    let wider = edited(&[
        (r#"<uint name="gold" max="1000""#, r#"<ulong name="gold""#),
        (r#"precision="0.1""#, r#"precision="0.01""#),
        (r#"max="9""#, r#"max="99""#),
        (r#"<byte name="day"/>"#, r#"<int name="day" optional="true"/>"#),
    ]);
    assert!(
        Server::start(&database, &wider)
            .load(1)
            .fields
            .unwrap()
            .starts_with(&field("gold", AnyValue::Long(5)))
    );
}

fn migrations() -> Vec<Migration> {
    let rename = migration(2, |json| {
        Ok(json.replace("gold", "coins").replace("Pile", "Heap").replace("State", "Clock"))
    });
    let double = migration(3, |json| {
        let mut save: Value = json.parse()?;
        match save["fields"]["coins"].as_i64() {
            Some(13) => return Err("unlucky".into()),
            Some(14) => panic!("a bug in the game"),
            Some(15) => return Ok("{}".into()),
            Some(coins) => save["fields"]["coins"] = json!(2 * coins),
            None => {}
        }
        Ok(save.to_string())
    });
    vec![rename, double]
}

fn migrations_run_in_order_and_shut_older_builds_out(database: &Database) {
    let old = Server::start(database, V1);
    [5, 13, 14, 15].into_iter().for_each(|amount| old.put(amount, &gold(amount as i64)));
    let coins = gold(4);
    let changes = [SaveEntry::Entity(entity(0, "Pile", &coins)), room(Some(&[9]))];
    old.commit(Some(&old.load_room("port").unwrap().claim), &changes).unwrap();
    let export = admin(database, V1).export(ClientId(5)).unwrap();

    let v3 = edited(&[
        (r#"version="1""#, r#"version="3""#),
        ("gold", "coins"),
        ("Pile", "Heap"),
        ("State", "Clock"),
    ]);
    let open = |xml: &str, migrations| Server::open(&database.address(), xml, migrations);
    assert_fails(open(&v3, vec![]), Incompatible, "Undo the change, or add a migration to version 3");
    assert_fails(
        open(&v2(), migrations()),
        Incompatible,
        "a migration to version 3, but its schema has version 2",
    );
    let new = open(&v3, migrations()).unwrap();

    let ann = new.load(5);
    new.save(&ann.claim, ann.fields.as_ref().unwrap()).unwrap();
    assert_eq!(number(&new.load(5).fields.unwrap(), "coins"), 10);
    let port = new.load_room("port").unwrap();
    let [state, SaveEntry::Entity(heap)] = entries(&port)[..] else { panic!() };
    assert_eq!((state, heap.kind, number(heap.fields.0, "coins")), (room(Some(&[9])), "Heap", 8));
    for (client, words) in
        [(13, "to version 3 failed: unlucky"), (14, "panicked"), (15, "did not return JSON")]
    {
        assert_fails(new.try_load(client), Incompatible, words);
        assert_eq!(old.gold(client), Some(client as i64));
    }
    assert_fails(old.try_load(5), Incompatible, "a newer build has migrated it to version 3");
    assert_fails(open(V1, vec![]), Incompatible, "run a newer build");

    let admin =
        roomcast_store::Admin::new(database.address().parse().unwrap(), &schema(&v3), &migrations()).unwrap();
    admin.import(ClientId(6), &export, false).unwrap();
    assert_eq!(number(&new.load(6).fields.unwrap(), "coins"), 10);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_room_that_is_slow_to_migrate_is_not_taken_for_a_paused_server() {
    let database = Database::postgres();
    let old = Server::start(&database, V1);
    let coins = gold(4);
    let changes = (0..200).map(|index| SaveEntry::Entity(entity(index, "Pile", &coins))).chain([room(None)]);
    old.commit(Some(&old.load_room("port").unwrap().claim), &Vec::from_iter(changes)).unwrap();
    let slow = migration(2, |json| {
        std::thread::sleep(roomcast_wire::limits::STORE_IDLE_TIMEOUT / 150);
        Ok(json.into())
    });
    let new = Server::open(&database.address(), &v2(), vec![slow]).unwrap();
    assert_eq!(piles(&new.load_room("port").unwrap()).len(), 200);
}

#[test]
fn a_field_that_the_next_build_begins_to_save_keeps_its_value_in_a_handover() {
    let database = Database::sqlite();
    let old = Server::start(&database, BANK);
    let new = Server::start(&database, &BANK.replace(r#""health"/>"#, r#""health" saved="true"/>"#));
    let (health, claim) = (int("health", 80), old.load(1).claim);
    let changes = [player(&claim, &[]), room(None), member(1, Some(&claim), &health)];
    old.commit(Some(&old.load_room("port").unwrap().claim), &changes).unwrap();

    let port = new.load_room("port").unwrap();
    let avatar = entries(&port).into_iter().find_map(|entry| match entry {
        SaveEntry::Member(member) => member.avatar,
        _ => None,
    });
    assert_eq!(number(avatar.unwrap().fields.0, "health"), 80);
}

#[test]
fn a_room_opens_after_a_new_field_has_made_it_larger_than_the_limit() {
    let database = Database::sqlite();
    let shelf = |item: &str| {
        let list = format!(r#"<list name="books" max="1"><byte name="id"/>{item}</list>"#);
        format!(r#"<schema name="library"><entity name="Shelf" saved="true">{list}</entity></schema>"#)
    };
    let old = Server::start(&database, &shelf(""));
    let books = items("books", [(&[][..], &[7][..])]);
    let mut changes = Vec::from_iter((0..300).map(|index| SaveEntry::Entity(entity(index, "Shelf", &books))));
    changes.push(room(None));
    old.commit(Some(&old.load_room("hall").unwrap().claim), &changes).unwrap();

    let new = Server::start(
        &database,
        &shelf(&format!(r#"<string name="text" default="{}"/>"#, "x".repeat(60_000))),
    );
    assert!(new.load_room("hall").unwrap().entries.len() > roomcast_wire::limits::MAX_ROOM_SAVE_BYTES);
}
