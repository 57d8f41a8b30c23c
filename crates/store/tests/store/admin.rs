//! Export, import and delete.

use roomcast_core::ClientId;
use roomcast_core::saves::StoreErrorKind::Fenced;
use roomcast_store::AdminError;
use serde_json::{Value, json};

use crate::database::Database;
use crate::server::*;

on_both!(
    a_claimed_save_is_replaced_only_by_force,
    an_import_is_validated_against_the_builds_that_the_store_knows
);

const ANN: ClientId = ClientId(1);

fn a_claimed_save_is_replaced_only_by_force(database: &Database) {
    let admin = admin(database, BANK);
    let server = Server::start(database, BANK);
    let claim = server.load(1).claim;
    assert!(matches!(admin.export(ANN), Err(AdminError::NoSave(_))));
    server.save(&claim, &gold(5)).unwrap();
    let export = admin.export(ANN).unwrap();
    let expected =
        json!({ "game": "bank", "version": 1, "kind": "Player", "fields": { "gold": 5, "notes": [] } });
    assert_eq!(export.parse::<Value>().unwrap(), expected);

    let richer = export.replace('5', "6");
    assert!(matches!(admin.import(ANN, &richer, false), Err(AdminError::Claimed(_))));
    assert!(matches!(admin.delete(ANN, false), Err(AdminError::Claimed(_))));
    server.save(&claim, &gold(5)).unwrap();
    admin.import(ANN, &richer, true).unwrap();
    assert_fails(server.save(&claim, &gold(5)), Fenced, "");

    let loaded = server.load(1);
    assert_eq!(number(&loaded.fields.unwrap(), "gold"), 6);
    admin.delete(ANN, true).unwrap();
    assert_fails(server.save(&loaded.claim, &gold(5)), Fenced, "");
    assert!(matches!(admin.delete(ANN, false), Err(AdminError::NoSave(_))));
    assert_eq!(database.keys(), [""; 0]);
}

fn an_import_is_validated_against_the_builds_that_the_store_knows(database: &Database) {
    let admin = admin(database, BANK);
    admin.import(ANN, r#"{"fields": {"gold": 5.0}}"#, false).unwrap();
    let notes = |count| json!({ "fields": { "notes": vec!["x"; count] } });
    for (json, words) in [
        (json!({ "fields": { "level": 1 } }), "`level` is not a saved field"),
        (json!({ "fields": { "health": 1 } }), "`health` is not a saved field"),
        (json!({ "fields": { "gold": -1 } }), "`gold` is -1, and must be an integer from 0 to 4294967295"),
        (json!({ "fields": { "gold": 1.5 } }), "`gold` is 1.5"),
        (json!({ "fields": { "notes": ["a", 7] } }), "`notes.1` is 7, and must be a string"),
        (notes(1000), "`notes.999` is beyond the `max`"),
        (json!({ "gold": 1 }), "unknown field `gold`"),
        (json!({ "game": "mine", "fields": {} }), "the game \"mine\""),
        (json!({ "kind": "Pile", "fields": {} }), "a \"Pile\""),
        (json!({ "version": 2, "fields": {} }), "from version 2"),
    ] {
        let refused = admin.import(ANN, &json.to_string(), false);
        assert!(matches!(&refused, Err(AdminError::Invalid(cause)) if cause.contains(words)), "{refused:?}");
    }
    assert_eq!(Server::start(database, BANK).gold(1), Some(5));

    let grown = BANK
        .replace(r#""bank""#, r#""bank" version="2""#)
        .replace(r#""health"/>"#, r#""level" saved="true"/>"#);
    let newer = Server::start(database, &grown);
    admin.import(ANN, r#"{"fields": {"level": 3}}"#, false).unwrap();
    assert_eq!(number(&newer.load(1).fields.unwrap(), "level"), 3);
}

#[test]
fn a_save_over_the_size_limit_is_refused() {
    let lists = String::from_iter(
        (0..5).map(|n| format!(r#"<list name="l{n}" max="999" saved="true"><string max="999"/></list>"#)),
    );
    let admin_of = |database| {
        admin(database, &format!(r#"<schema name="big"><entity name="Player">{lists}</entity></schema>"#))
    };
    let database = Database::sqlite();
    let import = |lists: usize, items| {
        let fields = Value::from_iter((0..lists).map(|n| (format!("l{n}"), vec!["x".repeat(996); items])));
        admin_of(&database)
            .import(ANN, &json!({ "fields": fields }).to_string(), false)
            .map_err(|it| it.to_string())
    };
    assert!(import(1, 262).unwrap_err().contains("`l0` is too large"));
    assert!(import(5, 261).unwrap_err().contains("`l4` is too large"));
    assert!(!database.file().exists());
    import(4, 261).unwrap();
}

#[test]
fn only_an_import_creates_a_file_and_a_delete_leaves_no_trace_in_it() {
    let database = Database::sqlite();
    let admin = admin(&database, BANK);
    for refused in [admin.export(ANN).map(drop), admin.delete(ANN, true)] {
        assert!(refused.unwrap_err().to_string().contains("there is no such file"));
    }
    let files = || database.file().parent().unwrap().read_dir().unwrap().map(|file| file.unwrap().path());
    assert_eq!(files().count(), 0);

    let has_secret =
        || files().any(|file| std::fs::read(file).unwrap().windows(6).any(|text| text == b"secret"));
    for count in [900, 1] {
        admin
            .import(ANN, &json!({ "fields": { "notes": vec!["secret"; count] } }).to_string(), false)
            .unwrap();
    }
    assert!(has_secret());
    // While a server has the file open, closing another connection does not empty the log.
    let server = Server::start(&database, BANK);
    drop(server.load(1));
    server.flush();
    admin.delete(ANN, false).unwrap();
    assert!(!has_secret());
}
