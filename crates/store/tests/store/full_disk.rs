//! A disk that is really full: a small tmpfs, in a mount namespace of the test's own.

use std::path::{Path, PathBuf};
use std::process::Command;

use roomcast_core::saves::StoreErrorKind::Full;

use crate::database::Database;
use crate::server::*;

/// Runs the calling test again in a new process, in which it returns the disk's folder.
fn small_disk() -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("ROOMCAST_TEST_DISK") {
        return Some(folder.into());
    }
    let folder = tempfile::tempdir().unwrap();
    let mount = r#"mount -t tmpfs -o size=2m small "$ROOMCAST_TEST_DISK" && exec "$@""#;
    let output = Command::new("unshare")
        .args(["--mount", "sh", "-c", mount, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
        .env("ROOMCAST_TEST_DISK", folder.path())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    None
}

fn fill_and_free(disk: &Path, database: &Database) {
    let server = Server::start(database, BANK);
    let [ann, bob] = [1, 2].map(|client| server.load(client).claim);
    // The notes do not compress, so that PostgreSQL needs space for them too.
    let letters = (0..150_000u64).map(|n| b'a' + (roomcast_wire::fnv1a(&n.to_le_bytes()) >> 20) as u8 % 26);
    let notes = Vec::from_iter(Vec::from_iter(letters).chunks(200).map(|text| [&[200, 1], text].concat()));
    let notes = items("notes", notes.iter().map(|note| (&[][..], &note[..])));
    let trade = |amount, notes: &[u8]| {
        server.commit(
            None,
            &[player(&ann, &gold(amount)), player(&bob, &[&gold(100 - amount), notes].concat())],
        )
    };
    trade(1, &[]).unwrap();

    let filler = disk.join("filler");
    assert_eq!(
        std::fs::write(&filler, vec![1; 3 << 20]).unwrap_err().kind(),
        std::io::ErrorKind::StorageFull
    );
    for _ in 0..2 {
        assert_fails(trade(2, &notes), Full, "the disk is full");
    }
    let gold_in_store = || {
        let rows = database.sql("SELECT data FROM roomcast_saves ORDER BY key");
        Vec::from_iter(
            rows.iter().map(|row| row.parse::<serde_json::Value>().unwrap()["fields"]["gold"].clone()),
        )
    };
    std::fs::remove_file(filler).unwrap();
    assert_eq!(gold_in_store(), [1, 99]);
    trade(2, &notes).unwrap();
    assert_eq!(gold_in_store(), [2, 98]);
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_full_disk_under_sqlite_loses_nothing() {
    if let Some(disk) = small_disk() {
        fill_and_free(&disk, &Database::sqlite_in(&disk));
    }
}

#[test]
#[ignore = "needs PostgreSQL and mount namespaces"]
fn a_full_disk_under_postgres_loses_nothing() {
    let Some(disk) = small_disk() else { return };
    let database = Database::postgres();
    let Database::Postgres(postgres) = &database else { unreachable!() };
    let owner = format!("--reference={}", postgres.folder().display());
    assert!(Command::new("chown").arg(owner).arg(&disk).status().unwrap().success());
    database.sql(&format!("CREATE TABLESPACE small LOCATION '{}'", disk.display()));
    database.sql("ALTER DATABASE postgres SET default_tablespace = small");
    fill_and_free(&disk, &database);
}
