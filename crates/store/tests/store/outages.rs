//! PostgreSQL that is down, paused or cut off, and its TLS.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use roomcast_core::ClientId;
use roomcast_core::saves::StoreErrorKind::{Fenced, Unavailable};
use roomcast_core::saves::StoreRequest;

use crate::database::{Database, postgres_sql};
use crate::postgres::{PASSWORD, Postgres};
use crate::server::*;

fn open(url: &str) -> Server {
    Server::open(url, BANK, vec![]).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_survives_a_crash_of_a_database_that_is_set_to_commit_lazily() {
    let mut postgres = Postgres::create_in(&std::env::temp_dir());
    postgres.run(&["synchronous_commit=off", "wal_writer_delay=10s"]);
    let server = open(&postgres.url());
    let claim = server.load(1).claim;
    server.save(&claim, &gold(5)).unwrap();
    // The connection is dead, but no request notices.
    postgres.crash();
    postgres.run(&[]);
    assert_eq!(server.gold(1), Some(5));

    let claim = server.load(1).claim;
    postgres.crash();
    assert_fails(server.save(&claim, &gold(6)), Unavailable, "refused");
    assert_fails(server.try_load(2), Unavailable, "postgres://***@127.0.0.1");
    assert_fails(Server::open(&postgres.url(), BANK, vec![]), Unavailable, "cannot use the store");
    postgres.run(&[]);
    eventually(|| server.save(&claim, &gold(6)).ok());
    assert_eq!(server.gold(1), Some(6));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_paused_database_costs_one_timeout_and_does_not_hold_up_a_stop() {
    let postgres = Postgres::start();
    let [server, stopping] = [(); 2].map(|()| open(&postgres.url()));
    let claim = server.load(1).claim;
    postgres.pause();
    let last = stopping.ask(|reply| StoreRequest::LoadPlayer(ClientId(2), reply));
    assert_fails(server.save(&claim, &gold(5)), Unavailable, "did not answer");
    // With a timeout for each, this would outlast the test's patience.
    let mut failures = 0..1000;
    eventually(|| {
        assert_fails(server.try_load(2), Unavailable, "did not answer");
        failures.next().is_none().then_some(())
    });
    stopping.thread.stop();
    assert_fails(wait(last), Unavailable, "did not answer");
    postgres.resume();
    eventually(|| server.save(&claim, &gold(5)).ok());
}

/// Relays TCP. When `is_armed` is set, it holds the next `COMMIT` until that is cleared.
fn relay(target: SocketAddr, is_armed: Arc<AtomicBool>, is_holding: Arc<AtomicBool>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let copy = move |mut from: TcpStream, mut to: TcpStream| {
        let mut buffer = [0; 16384];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            if buffer[..len].starts_with(b"Q\0\0\0\x0bCOMMIT") && is_armed.load(SeqCst) {
                is_holding.store(true, SeqCst);
                eventually(|| (!is_armed.load(SeqCst)).then_some(()));
            }
            let _ = to.write_all(&buffer[..len]);
        }
        let _ = to.shutdown(Shutdown::Write);
    };
    std::thread::spawn(move || {
        for near in listener.incoming().map_while(Result::ok) {
            let Ok(far) = TcpStream::connect(target) else { return };
            for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                let copy = copy.clone();
                std::thread::spawn(move || copy(from, to));
            }
        }
    });
    address
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_falls_silent_with_locks_blocks_nobody_and_its_late_commit_is_void() {
    let postgres = Postgres::start();
    let [is_armed, is_holding] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let silent = open(&Postgres::url_at(relay(postgres.address, is_armed.clone(), is_holding.clone())));
    let other = open(&postgres.url());
    let claim = silent.load(1).claim;
    silent.save(&claim, &gold(1)).unwrap();

    is_armed.store(true, SeqCst);
    let late = silent.ask(|reply| StoreRequest::Commit(commit(None, &[player(&claim, &gold(2))]), reply));
    eventually(|| is_holding.load(SeqCst).then_some(()));
    let taken = other.load(1);
    assert_eq!(number(&taken.fields.unwrap(), "gold"), 1);
    other.save(&taken.claim, &gold(3)).unwrap();

    is_armed.store(false, SeqCst);
    assert_fails(wait(late).1, Unavailable, "");
    eventually(|| silent.save(&claim, &gold(2)).err().filter(|error| error.kind == Fenced));
    assert_eq!(other.gold(1), Some(3));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified() {
    let mut postgres = Postgres::create_in(&std::env::temp_dir());
    for name in ["data/server", "stranger"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout {name}.key \
             -out {name}.crt -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let made = Command::new("openssl").args(arguments.split(' ')).current_dir(postgres.folder()).output();
        assert!(made.unwrap().status.success());
    }
    let url = postgres.url();
    let trusting = |name: &str| format!("{url}?sslrootcert={}/{name}", postgres.folder().display());
    let [trusted, stranger, no_certificate] = ["data/server.crt", "stranger.crt", "password"].map(trusting);
    let refused = |url: &str, words| assert_fails(Server::open(url, BANK, vec![]), Unavailable, words);

    postgres.run(&[]);
    refused(&format!("{url}?sslmode=require"), "does not support TLS");
    refused(&url.replace(PASSWORD, "wrong"), "password authentication failed");
    postgres.stop();
    postgres.run(&["ssl=on"]);
    for url in [format!("{url}?sslmode=require"), format!("{url}?sslmode=prefer"), stranger] {
        refused(&url, "invalid peer certificate");
    }
    refused(&trusted.replace("127.0.0.1", "localhost"), "not valid for name");
    refused(&no_certificate, "holds no certificate");

    let server = open(&format!("{trusted}&sslmode=verify-full"));
    server.put(1, &gold(5));
    let sql =
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'roomcast'";
    assert_eq!((server.gold(1), postgres_sql(&postgres, sql)), (Some(5), vec!["t".into()]));
}

#[test]
fn a_file_that_another_program_keeps_locked_is_unavailable_until_it_lets_go() {
    let database = Database::sqlite();
    let server = Server::start(&database, BANK);
    let claim = server.load(1).claim;
    let other = rusqlite::Connection::open(database.file()).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_fails(server.save(&claim, &gold(5)), Unavailable, "locked");
    drop(other);
    eventually(|| server.save(&claim, &gold(5)).ok());
}
