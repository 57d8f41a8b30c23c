//! Tests that an older build's writes keep what a newer build has saved.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{Commit, SaveEntry, SavedFields};
use roomcast_json::{self as json, Fitter};
use roomcast_schema::Definition;
use serde_json::{Value, json};

use super::*;
use crate::build::Build;
use crate::database::Record;
use crate::transaction::{Write, row_key};

/// The parts between bars are only in the newer schema.
const SCHEMA: &str = r#"<schema name="rpg">
    <enum name="Gem">
        <value name="Ruby"/><value name="Opal"/>
        |<value name="Jade" fallback="Opal"/><value name="Mint" fallback="Jade"/><value name="Onyx"/>|
    </enum>
    <struct name="Wear"><byte name="dents"/>|<byte name="rust"/>|</struct>
    <entity name="Player">
        <uint name="gold" saved="true"/><enum name="charm" type="Gem" saved="true"/>
        |<byte name="level" saved="true"/>|
        <float name="luck" min="0" max="1" precision="0.|2|5" saved="true"/>
        <list name="bag" max="4|0|" saved="true">
            <uint name="id"/><byte name="count"/><enum name="gem" type="Gem"/>|<byte name="magic"/>|
            <struct name="wear" type="Wear" optional="true"/>
        </list>
        <map name="pouch" max="9" saved="true"><enum name="gem" type="Gem"/><struct type="Wear"/></map>
        <list name="pages" max="9999" saved="true"><byte name="n"/>|<string name="text" default="0123456789012345678901234567890"/>|</list>
    </entity>
</schema>"#;

const ANN: ClientId = ClientId(1);
const KEY: SaveKey = SaveKey::Player(ANN);
const TOKEN: FencingToken = FencingToken(1);

fn build(is_newer: bool) -> Build {
    let xml = String::from_iter(SCHEMA.split('|').step_by(if is_newer { 1 } else { 2 }));
    Build::new(&Definition::parse("rpg.xml", xml.as_bytes()).unwrap().schema(), &[]).unwrap()
}

/// A player who is logged in to a build.
struct Session {
    build: Build,
    unseen: UnseenData,
    seen: Value,
}

impl Session {
    fn load(is_newer: bool, stored: &Value) -> Self {
        let mut own = build(is_newer);
        own.layout.learn_fallbacks(&build(true).layout);
        let record = Record::new(&row_key(KEY), &own.layout, &json!({ "kind": "Player", "fields": stored }));
        let (fields, loaded) = read_player(&own, ANN, &record).unwrap();
        let seen =
            json::decode_fields(&own.layout.player.fields, SavedFields(&fields.unwrap())).unwrap().into();
        let mut unseen = UnseenData::default();
        unseen.apply(KEY, TOKEN, UnseenChange::Loaded(loaded.into()));
        Self { build: own, unseen, seen }
    }

    /// Commits what the game sees, and returns what is stored.
    fn save(&mut self) -> Value {
        let members = &self.build.layout.player.fields;
        let fields =
            json::encode_fields(members, self.seen.as_object().unwrap(), Fitter::Strict).unwrap().bytes;
        let mut commit = Commit::default();
        SaveEntry::Player { client_id: ANN, token: TOKEN, fields: SavedFields(&fields) }
            .write(&mut commit.entries);
        let prepared = PreparedCommit::new(&commit, &self.build, &self.unseen).unwrap();
        prepared.unseen.into_iter().for_each(|(key, token, change)| self.unseen.apply(key, token, change));
        let [Write::Save(_, record)] = &prepared.writes[..] else { panic!("it writes one row") };
        record.data.parse::<Value>().unwrap()["fields"].take()
    }
}

fn newer_save() -> impl Strategy<Value = Value> {
    let gem = || select(&["Ruby", "Opal", "Jade", "Mint", "Onyx"][..]);
    let wear = || any::<(u8, u8)>().prop_map(|(dents, rust)| json!({ "dents": dents, "rust": rust }));
    let items = vec((any::<u8>(), gem(), any::<u8>(), proptest::option::of(wear())), 0..8);
    (gem(), any::<u8>(), 0..=4, items, btree_map(gem(), wear(), 0..5)).prop_map(|(charm, level, luck, items, pouch)| {
        let item = |(id, (count, gem, magic, wear))| {
            json!({ "id": id, "count": count, "gem": gem, "magic": magic, "wear": wear })
        };
        let bag = Value::from_iter((0..).zip(items).map(item));
        let luck = f64::from(luck) / 4.0;
        json!({ "gold": 0, "charm": charm, "level": level, "luck": luck, "bag": bag, "pouch": pouch, "pages": [] })
    })
}

/// Makes one change, to what the older game sees and to what the newer one should see. `id` is unique.
fn change((action, number): (u8, u8), id: usize, seen: &mut Value, expected: &mut Value) {
    let bag = seen["bag"].as_array().unwrap();
    let chosen = bag.get(usize::from(number) % 4).map(|item| item["id"].clone());
    let has_space = bag.len() < 4;
    let has_opals = seen["pouch"].get("Opal").is_some();
    let is_ruby = seen["charm"] == "Ruby";
    for (save, is_newer) in [(seen, false), (expected, true)] {
        let bag = save["bag"].as_array_mut().unwrap();
        match (action, bag.iter().position(|item| Some(&item["id"]) == chosen.as_ref())) {
            (0, Some(index)) => bag[index]["count"] = number.into(),
            (1, Some(index)) => drop(bag.remove(index)),
            (2, _) => bag.reverse(),
            (3, _) if has_space => {
                bag.insert(0, json!({ "id": id, "count": 1, "gem": "Ruby", "wear": null }));
                bag[0].as_object_mut().unwrap().extend(is_newer.then(|| ("magic".into(), 0.into())));
            }
            (4, _) if has_opals => save["pouch"]["Opal"]["dents"] = number.into(),
            (5, _) => drop(save["pouch"].as_object_mut().unwrap().remove("Ruby")),
            (6, _) => save["charm"] = if is_ruby { "Opal" } else { "Ruby" }.into(),
            _ => save["gold"] = number.into(),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..<_>::default() })]

    #[test]
    fn the_newer_build_sees_its_own_data_with_the_older_builds_changes(
        mut expected in newer_save(),
        changes in vec((0..8u8, any::<u8>()), 0..12),
    ) {
        let mut older = Session::load(false, &expected);
        let mut stored = older.save();
        prop_assert_eq!(&stored, &expected);
        for (step, each) in changes.into_iter().enumerate() {
            change(each, 100 + step, &mut older.seen, &mut expected);
            stored = older.save();
            prop_assert_eq!(&older.save(), &stored);
        }
        let mut seen = Session::load(true, &stored).seen;
        // The place of a hidden item among the others is not promised.
        for save in [&mut seen, &mut expected] {
            save["bag"].as_array_mut().unwrap().sort_by_key(|item| item["id"].as_u64());
        }
        prop_assert_eq!(seen, expected);
    }
}

fn item(id: u8, count: u8, gem: &str, magic: Option<u8>) -> Value {
    let mut item = json!({ "id": id, "count": count, "gem": gem, "wear": null });
    item.as_object_mut().unwrap().extend(magic.map(|magic| ("magic".into(), magic.into())));
    item
}

#[test]
fn an_unknown_enum_value_is_seen_as_its_fallback_or_its_default_or_hides_its_item() {
    let bag = [item(1, 1, "Onyx", Some(0)), item(2, 1, "Mint", Some(0))];
    let seen =
        Session::load(false, &json!({ "charm": "Onyx", "bag": bag, "pouch": { "Jade": {}, "Opal": {} } }))
            .seen;
    assert_eq!(
        seen,
        json!({ "charm": "Ruby", "bag": [item(2, 1, "Opal", None)], "pouch": { "Opal": { "dents": 0 } } })
    );
}

#[test]
fn an_equal_item_is_matched_before_one_with_the_same_first_field_and_a_removed_one_stays_away() {
    let mut older =
        Session::load(false, &json!({ "bag": [item(1, 1, "Ruby", Some(7)), item(1, 2, "Ruby", Some(8))] }));
    older.seen["bag"] = json!([item(1, 2, "Ruby", None)]);
    assert_eq!(older.save()["bag"], json!([item(1, 2, "Ruby", Some(8))]));
    older.seen["bag"] = json!([item(1, 1, "Ruby", None), item(1, 2, "Ruby", None)]);
    assert_eq!(older.save()["bag"], json!([item(1, 1, "Ruby", None), item(1, 2, "Ruby", Some(8))]));
}

#[test]
fn a_list_that_outgrows_its_bytes_opens_and_keeps_its_last_items() {
    let mut newer = Session::load(true, &json!({ "pages": vec![json!({ "n": 1 }); 9999] }));
    assert_eq!(
        newer.seen["pages"].as_array().unwrap().len(),
        roomcast_wire::limits::MAX_COLLECTION_BYTES / 35
    );
    assert_eq!(newer.save()["pages"].as_array().unwrap().len(), 9999);
}
