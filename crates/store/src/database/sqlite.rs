//! The SQLite backend. A transaction holds the file's write lock from its start, so rows need no locks of their own.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use roomcast_core::saves::{StoreError, StoreErrorKind};
use roomcast_wire::limits::STORE_LOCK_TIMEOUT;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, Params, Row, ToSql, params, params_from_iter};

use super::{Cell, Database, EntityKey, FORMAT, Header, IfMissing, Record, SaveRow};
use crate::{Result, damaged, unavailable};

/// `fullfsync` makes a commit durable on macOS. `secure_delete` overwrites old data in the file.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON; PRAGMA cell_size_check = ON";

pub(super) struct Sqlite {
    connection: Connection,
    game: &'static str,
}

impl Sqlite {
    pub(super) fn open(file: &Path, game: &'static str, if_missing: IfMissing) -> Result<Self> {
        // SQLite would read a relative path that starts with `file:` as a URI.
        let file = std::path::absolute(file).map_err(unavailable)?;
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        match if_missing {
            IfMissing::Create => flags |= OpenFlags::SQLITE_OPEN_CREATE,
            IfMissing::Fail if !file.exists() => {
                return Err(unavailable("there is no such file; check its path"));
            }
            IfMissing::Fail => {}
        }
        // SQLite takes a file of no bytes, or of one, for a new database. It is one only while another server creates it.
        let is_truncated = || file.metadata().is_ok_and(|file| file.is_file() && file.len() <= 1);
        if repeat_while(is_truncated, |&is_truncated| is_truncated) {
            return Err(damaged("the file is empty, and can be deleted if it never held saves"));
        }
        let connection = Connection::open_with_flags(&file, flags).map_err(classify)?;
        connection.busy_timeout(STORE_LOCK_TIMEOUT).map_err(classify)?;
        // A change of the journal mode does not wait for other connections by itself.
        let is_busy = |error: &Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        repeat_while(|| connection.execute_batch(SETTINGS), |result| result.as_ref().is_err_and(is_busy))
            .map_err(classify)?;
        Ok(Self { connection, game })
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(classify)
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.connection
            .prepare_cached(sql)
            .and_then(|mut it| it.execute(parameters))
            .map(drop)
            .map_err(classify)
    }

    fn query<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>> {
        let statement = self.connection.prepare_cached(sql);
        statement.and_then(|mut it| it.query_map(parameters, read)?.collect()).map_err(classify)
    }

    /// Runs a query for each key, and returns the rows that exist.
    fn query_each<T>(
        &self,
        sql: &str,
        keys: &[&str],
        read: fn(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<(String, T)>> {
        let mut rows = Vec::new();
        for &key in keys {
            rows.append(&mut self.query(sql, (self.game, key), |row| Ok((key.into(), read(row)?)))?);
        }
        Ok(rows)
    }
}

impl Database for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.batch("BEGIN IMMEDIATE")
    }

    fn commit(&mut self) -> Result<()> {
        self.batch("COMMIT")
    }

    fn roll_back(&mut self) -> Result<()> {
        if self.connection.is_autocommit() { Ok(()) } else { self.batch("ROLLBACK") }
    }

    fn lock_store(&mut self) -> Result<Option<i64>> {
        if self.query("SELECT 1 FROM sqlite_schema WHERE name GLOB 'roomcast_*'", (), |_| Ok(()))?.is_empty()
        {
            return Ok(None);
        }
        self.query("SELECT max(format) FROM roomcast_format", (), |row| row.get(0)).map(|mut rows| rows.pop())
    }

    fn create_tables(&mut self) -> Result<()> {
        self.batch(include_str!("tables.sql"))?;
        self.batch(
            "CREATE TABLE roomcast_tokens (last BIGINT NOT NULL); INSERT INTO roomcast_tokens VALUES (0)",
        )?;
        self.execute("INSERT INTO roomcast_format VALUES (?)", [FORMAT])
    }

    /// A damaged index could hide a row, and its player would start with an empty save. No row's checksum shows that.
    fn check_integrity(&mut self) -> Result<()> {
        match self.query("PRAGMA integrity_check(1)", (), |row| row.get::<_, String>(0))?.concat().as_str() {
            "ok" => Ok(()),
            finding => Err(damaged(format_args!("the file is damaged ({})", finding.replace('\n', " ")))),
        }
    }

    fn layouts(&mut self, first: i64) -> Result<Vec<Record>> {
        let sql = "SELECT version, min_version, data, checksum FROM roomcast_layouts
            WHERE game = ? AND number >= ? ORDER BY number";
        self.query(sql, (self.game, first), record)
    }

    fn add_layout(&mut self, number: i64, layout: &Record) -> Result<()> {
        let Record { version, min_version, data, checksum } = layout;
        let sql = "INSERT INTO roomcast_layouts VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(sql, (self.game, number, version, min_version, data, checksum))
    }

    fn new_tokens(&mut self, count: usize) -> Result<Vec<i64>> {
        let count = count as i64;
        let sql = "UPDATE roomcast_tokens SET last = last + ? RETURNING last";
        match self.query(sql, [count], |row| row.get::<_, i64>(0))?[..] {
            [last] if last >= count => Ok((last - count + 1..=last).collect()),
            _ => Err(damaged("the file's counter of tokens is damaged")),
        }
    }

    fn lock(&mut self, keys: &[&str]) -> Result<Vec<(String, Header)>> {
        let sql =
            "SELECT token, is_claimed, octet_length(data) > 0 FROM roomcast_saves WHERE game = ? AND key = ?";
        self.query_each(sql, keys, |row| {
            Ok(Header { token: row.get(0)?, is_claimed: row.get(1)?, has_data: row.get(2)? })
        })
    }

    fn records(&mut self, keys: &[&str]) -> Result<Vec<(String, Record)>> {
        let sql =
            "SELECT version, min_version, data, checksum FROM roomcast_saves WHERE game = ? AND key = ?";
        self.query_each(sql, keys, record)
    }

    fn put_saves(&mut self, rows: &[SaveRow<'_>]) -> Result<()> {
        let sql = "INSERT INTO roomcast_saves VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
            SET token = ?3, is_claimed = ?4, version = ?5, min_version = ?6, data = ?7, checksum = ?8";
        rows.iter().try_for_each(|SaveRow { key, header, record }| {
            let Record { version, min_version, data, checksum } = record;
            let Header { token, is_claimed, .. } = header;
            self.execute(
                sql,
                params![self.game, key, token, is_claimed, version, min_version, data, checksum],
            )
        })
    }

    fn set_headers(&mut self, rows: &[(&str, Header)]) -> Result<()> {
        let sql = "UPDATE roomcast_saves SET token = ?, is_claimed = ? WHERE game = ? AND key = ?";
        rows.iter().try_for_each(|(key, header)| {
            self.execute(sql, (header.token, header.is_claimed, self.game, key))
        })
    }

    fn delete_saves(&mut self, keys: &[&str]) -> Result<()> {
        let sql = "DELETE FROM roomcast_saves WHERE game = ? AND key = ?";
        keys.iter().try_for_each(|key| self.execute(sql, (self.game, key)))
    }

    fn entities(&mut self, room: &str) -> Result<Vec<(i64, Record)>> {
        let sql = "SELECT version, min_version, data, checksum, number FROM roomcast_entities
            WHERE game = ? AND room = ? ORDER BY number";
        self.query(sql, (self.game, room), |row| Ok((row.get(4)?, record(row)?)))
    }

    fn put_entities(&mut self, rows: &[(&EntityKey, &Record)]) -> Result<()> {
        let sql = "INSERT INTO roomcast_entities VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
            SET version = ?4, min_version = ?5, data = ?6, checksum = ?7";
        rows.iter().try_for_each(|((room, index), Record { version, min_version, data, checksum })| {
            self.execute(sql, (self.game, room, index, version, min_version, data, checksum))
        })
    }

    fn delete_entities(&mut self, keys: &[&EntityKey]) -> Result<()> {
        let sql = "DELETE FROM roomcast_entities WHERE game = ? AND room = ? AND number = ?";
        keys.iter().try_for_each(|(room, index)| self.execute(sql, (self.game, room, index)))
    }

    fn delete_all_entities(&mut self, rooms: &[&str]) -> Result<()> {
        let sql = "DELETE FROM roomcast_entities WHERE game = ? AND room = ?";
        rooms.iter().try_for_each(|room| self.execute(sql, (self.game, room)))
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        Ok(!self.query("SELECT 1 FROM sqlite_schema WHERE name = ?", [name], |_| Ok(()))?.is_empty())
    }

    fn run_script(&mut self, sql: &str) -> Result<()> {
        self.batch(sql)
    }

    fn run(&mut self, sql: &'static str, parameters: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        let mut values: Vec<&dyn ToSql> = vec![&self.game];
        values.extend(parameters.iter().map(|cell| match cell {
            Cell::Integer(value) => value as &dyn ToSql,
            Cell::Text(value) => value,
        }));
        self.query(&sql.replace('$', "?"), params_from_iter(values), |row| {
            let cell = |index| row.get(index).map(Cell::Integer).or_else(|_| row.get(index).map(Cell::Text));
            (0..row.as_ref().column_count()).map(cell).collect()
        })
    }

    fn purge(&mut self) -> Result<()> {
        let is_blocked = self.query("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| row.get::<_, bool>(0))?;
        if is_blocked == [true] {
            return Err(unavailable(
                "the save is deleted, but another program keeps a copy in the log; try again",
            ));
        }
        Ok(())
    }
}

/// Text that is not UTF-8 is left to the checksum, so that it affects only its own row.
fn record(row: &Row<'_>) -> Result<Record, Error> {
    let data = String::from_utf8_lossy(row.get_ref(2)?.as_bytes()?).into();
    Ok(Record { version: row.get(0)?, min_version: row.get(1)?, data, checksum: row.get(3)? })
}

/// Repeats `attempt` while another process is in the way, for as long as a lock is waited for.
fn repeat_while<T>(attempt: impl Fn() -> T, is_blocked: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + STORE_LOCK_TIMEOUT;
    loop {
        let outcome = attempt();
        if !is_blocked(&outcome) || Instant::now() > deadline {
            return outcome;
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn classify(error: Error) -> StoreError {
    use ErrorCode::*;
    match error.sqlite_error_code() {
        Some(DiskFull) => StoreError::new(StoreErrorKind::Full, "the disk is full; free some space on it"),
        Some(DatabaseBusy | DatabaseLocked) => unavailable("another program keeps the file locked"),
        Some(CannotOpen | ReadOnly | PermissionDenied) => unavailable(format_args!(
            "{error}; check that its folder exists, and that this user may write to both"
        )),
        Some(SystemIoFailure) => {
            unavailable(format_args!("{error}; check that the disk works and is not full"))
        }
        // A missing table is `Unknown`, and a value of the wrong type has no code.
        Some(DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown) | None => {
            damaged(format_args!("the file is damaged, or is not a store ({error})"))
        }
        Some(_) => unavailable(error),
    }
}
