//! A damaged store gives a clear error, and never an empty save.

use roomcast_core::ClientId;
use roomcast_core::saves::StoreErrorKind::{Damaged, Incompatible, Unavailable};
use roomcast_core::saves::{SaveEntry, StoreRequest};

use crate::database::{Database, postgres_sql};
use crate::postgres::Postgres;
use crate::server::*;

on_both!(an_edited_row_is_refused_and_left_as_it_is, a_newer_format_is_refused);

fn an_edited_row_is_refused_and_left_as_it_is(database: &Database) {
    let server = Server::start(database, BANK);
    (1..=5).for_each(|client| server.put(client, &gold(777)));
    for name in ["edited", "orphaned"] {
        let coins = gold(777);
        let changes = [SaveEntry::Entity(entity(3, "Pile", &coins)), room(None)];
        server.commit(Some(&server.load_room(name).unwrap().claim), &changes).unwrap();
    }
    server.flush();
    database.sql("UPDATE roomcast_saves SET data = replace(data, '777', '778') WHERE key = 'player/1'");
    database.sql("UPDATE roomcast_saves SET data = '' WHERE key = 'player/2'");
    database.sql("UPDATE roomcast_saves SET key = 'player/6' WHERE key = 'player/3'");
    database.sql("UPDATE roomcast_saves SET version = 0 WHERE key = 'player/4'");
    database
        .sql("UPDATE roomcast_entities SET data = replace(data, '777', '778') WHERE room = 'room/edited'");
    database.sql("DELETE FROM roomcast_saves WHERE key = 'room/orphaned'");

    let rows = || database.sql("SELECT key || token || is_claimed || data FROM roomcast_saves ORDER BY key");
    let before = rows();
    for client in [1, 2, 6, 4] {
        assert_fails(server.try_load(client), Damaged, &format!("client {client}: its row is damaged"));
    }
    assert_fails(server.load_room("edited"), Damaged, "entity 3: its row is damaged");
    assert_fails(server.load_room("orphaned"), Damaged, "its room's row is missing");
    server.flush();
    assert_eq!(rows(), before);
    assert_eq!(server.gold(5), Some(777));
}

fn a_newer_format_is_refused(database: &Database) {
    drop(Server::start(database, BANK));
    database.sql("UPDATE roomcast_format SET format = 2");
    assert_fails(Server::open(&database.address(), BANK, vec![]), Incompatible, "the format 2");
}

const PLAYERS: u64 = 100;

/// Gives each client as much gold as its id.
fn fill(server: &Server) {
    let loads = Vec::from_iter(
        (0..PLAYERS).map(|id| server.ask(|reply| StoreRequest::LoadPlayer(ClientId(id), reply))),
    );
    let players = Vec::from_iter((0..).zip(loads).map(|(id, load)| (wait(load).unwrap().claim, gold(id))));
    server.commit(None, &Vec::from_iter(players.iter().map(|(claim, coins)| player(claim, coins)))).unwrap();
}

/// Loads all the clients at once, and returns how many are refused. The others must have their gold.
fn count_refused(server: &Server) -> u64 {
    let loads = Vec::from_iter(
        (0..PLAYERS).map(|id| server.ask(|reply| StoreRequest::LoadPlayer(ClientId(id), reply))),
    );
    let mut refused = 0;
    for (id, load) in (0..).zip(loads) {
        match wait(load) {
            Ok(loaded) => assert_eq!(number(&loaded.fields.expect("the save is empty"), "gold"), id),
            failed => {
                assert_fails(failed, Damaged, "restore it from a backup");
                refused += 1;
            }
        }
    }
    refused
}

fn sqlite_file() -> Vec<u8> {
    let database = Database::sqlite();
    fill(&Server::start(&database, BANK));
    std::fs::read(database.file()).unwrap()
}

#[test]
fn a_file_that_is_garbage_or_truncated_is_refused_and_left_as_it_is() {
    let whole = sqlite_file();
    let garbage = b"This is not a database. ".repeat(500);
    for bytes in [&garbage, &whole[..0], &whole[..50], &whole[..4096], &whole[..whole.len() - 3000]] {
        let database = Database::sqlite();
        std::fs::write(database.file(), bytes).unwrap();
        assert_fails(Server::open(&database.address(), BANK, vec![]), Damaged, "saves.sqlite");
        assert!(std::fs::read(database.file()).unwrap() == bytes);
    }
}

#[test]
fn a_flipped_byte_never_gives_an_empty_or_a_wrong_save() {
    let whole = sqlite_file();
    let [mut at_start, mut at_load] = [0, 0];
    for offset in (100..whole.len()).filter(|&offset| whole[offset] != 0).step_by(127) {
        let database = Database::sqlite();
        let mut bytes = whole.clone();
        bytes[offset] ^= 1 << (offset % 8);
        std::fs::write(database.file(), bytes).unwrap();
        match Server::open(&database.address(), BANK, vec![]) {
            Ok(server) => at_load += count_refused(&server),
            failed => {
                assert_fails(failed, Damaged, "restore it from a backup");
                at_start += 1;
            }
        }
    }
    assert!(at_start > 10 && at_load > 10, "{at_start} {at_load}");
}

#[test]
fn a_page_that_is_damaged_while_the_server_runs_affects_only_its_own_saves() {
    let database = Database::sqlite();
    let mut bytes = sqlite_file();
    std::fs::write(database.file(), &bytes).unwrap();
    let server = Server::start(&database, BANK);
    let page = bytes.windows(10).position(|text| text == br#""gold":50,"#).unwrap() / 4096;
    bytes[page * 4096..][..4096].fill(0xff);
    std::fs::write(database.file(), &bytes).unwrap();
    // Another connection's write makes the server drop its cache.
    database.sql("UPDATE roomcast_tokens SET last = last + 1");
    assert!((1..PLAYERS).contains(&count_refused(&server)));
}

#[test]
fn a_folder_that_does_not_exist_is_named() {
    let database = Database::sqlite();
    let address = format!("{}/missing/saves.sqlite", database.address());
    assert_fails(Server::open(&address, BANK, vec![]), Unavailable, "its folder exists");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_damaged_page_in_postgres_is_an_error() {
    let mut postgres = Postgres::start();
    let server = Server::open(&postgres.url(), BANK, vec![]).unwrap();
    fill(&server);
    server.flush();
    let table = postgres_sql(&postgres, "SELECT pg_relation_filepath('roomcast_saves')").concat();
    postgres.stop();
    let file = postgres.folder().join("data").join(table);
    let mut bytes = std::fs::read(&file).unwrap();
    let last_page = bytes.len() - 8192;
    bytes[last_page..].fill(0xff);
    std::fs::write(file, bytes).unwrap();
    postgres.run(&[]);
    assert!(count_refused(&server) > 0);
}
