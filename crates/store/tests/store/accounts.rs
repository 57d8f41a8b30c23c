//! Accounts, bans and session keys.

use roomcast_core::ClientId;
use roomcast_store::{Accounts, AdminError, Ban};

use crate::database::Database;
use crate::format::SCHEMA;
use crate::server::{admin, schema};

on_both!(a_credential_has_one_owner, another_server_sees_each_change_once, an_account_is_deleted_whole);

const LAST: ClientId = ClientId(u64::MAX);

fn open(database: &Database) -> Accounts {
    Accounts::open(database.address().parse().unwrap(), &schema(SCHEMA)).unwrap()
}

fn ban(why: &str, expires_at: i64) -> Ban {
    Ban { why: why.into(), expires_at, is_deletion: false }
}

fn a_credential_has_one_owner(database: &Database) {
    let [mut first, mut second] = [open(database), open(database)];
    assert_eq!(
        first.add(&[("b", LAST), ("a", ClientId(1)), ("b", ClientId(2))]).unwrap(),
        [LAST, ClientId(1), LAST]
    );
    assert_eq!(second.add(&[("a", ClientId(3))]).unwrap(), [ClientId(1)]);
    assert_eq!([second.find("b").unwrap(), second.find("c").unwrap()], [Some(LAST), None]);
    let other_game = schema(&SCHEMA.replace("every-type", "other"));
    assert_eq!(
        Accounts::open(database.address().parse().unwrap(), &other_game).unwrap().find("b").unwrap(),
        None
    );
}

fn another_server_sees_each_change_once(database: &Database) {
    let [mut writer, mut reader] = [open(database), open(database)];
    writer.put_ban(LAST, &ban("$2 '방", i64::MAX)).unwrap();
    writer.put_session_key("old", 100, 0).unwrap();
    let first = reader.changes_since(0).unwrap();
    assert_eq!(first.bans, [(LAST, ban("$2 '방", i64::MAX))]);
    assert_eq!(first.session_keys, [("old".into(), 100)]);

    writer.put_ban(LAST, &ban("", 50)).unwrap();
    let second = reader.changes_since(first.revision).unwrap();
    assert_eq!((second.bans, second.session_keys), (vec![(LAST, ban("", 50))], vec![]));
    assert_eq!(reader.changes_since(second.revision).unwrap().bans, []);

    writer.put_session_key("new", i64::MAX, 1 << 30).unwrap();
    let all = reader.changes_since(0).unwrap();
    assert_eq!((all.bans, all.session_keys), (vec![], vec![("new".into(), i64::MAX)]));
}

fn an_account_is_deleted_whole(database: &Database) {
    let mut accounts = open(database);
    accounts.add(&[("guest", LAST), ("linked", LAST), ("other", ClientId(1))]).unwrap();
    let admin = admin(database, SCHEMA);
    admin.import(LAST, r#"{"fields": {}}"#, false).unwrap();
    admin.delete_with_account(LAST, false).unwrap();
    assert_eq!(database.sql("SELECT credential FROM roomcast_accounts"), ["other"]);
    assert!(database.keys().is_empty() && accounts.changes_since(0).unwrap().bans[0].1.is_deletion);
    assert!(matches!(admin.delete_with_account(LAST, false), Err(AdminError::NoAccount(LAST))));
}

#[test]
fn the_accounts_in_the_fixture_of_format_1_open() {
    let database = Database::sqlite();
    std::fs::copy("tests/fixtures/saves-1.sqlite", database.file()).unwrap();
    let mut accounts = open(&database);
    assert_eq!(accounts.find("guest:sample").unwrap(), Some(LAST));
    let changes = accounts.changes_since(0).unwrap();
    assert_eq!(changes.bans, [(LAST, ban("방", i64::MAX))]);
    assert_eq!((changes.revision, changes.session_keys), (2, vec![("sample".into(), 1 << 40)]));
}
