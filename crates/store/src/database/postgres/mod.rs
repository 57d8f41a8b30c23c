//! The PostgreSQL backend. Each statement takes its rows as arrays, so a transaction needs a few round trips however many
//! rows it has.

mod session;

use roomcast_wire::limits::{
    MAX_STORE_BATCH_BYTES, MAX_STORE_BATCH_REQUESTS, STORE_ANSWER_TIMEOUT, STORE_IDLE_TIMEOUT,
    STORE_LOCK_TIMEOUT,
};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};

use self::session::Session;
use super::{Cell, Database, EntityKey, FORMAT, Header, Record, SaveRow};
use crate::address::PostgresUrl;
use crate::{Result, incompatible};

/// The advisory lock under which servers set up the store.
const SET_UP_LOCK: i64 = i64::from_be_bytes(*b"roomcast");

pub(super) struct Postgres {
    url: PostgresUrl,
    session: Session,
    game: &'static str,
}

impl Postgres {
    pub(super) fn connect(url: &PostgresUrl, game: &'static str) -> Result<Self> {
        Ok(Self { url: url.clone(), session: Session::connect(url)?, game })
    }
}

impl Database for Postgres {
    /// The database ends the transaction of a server that has been paused, and so frees its locks. The idle timeout covers a
    /// pause between statements, and the TCP timeout a pause while a large answer is sent.
    fn begin(&mut self) -> Result<()> {
        let idle = STORE_IDLE_TIMEOUT.as_millis();
        let sql = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL idle_in_transaction_session_timeout = {idle}; SET LOCAL tcp_user_timeout = {idle};
            SET LOCAL lock_timeout = {}; SET LOCAL statement_timeout = {};
            SET LOCAL plan_cache_mode = force_custom_plan;
            SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
            STORE_LOCK_TIMEOUT.as_millis(),
            STORE_ANSWER_TIMEOUT.as_millis(),
        );
        match self.session.batch(&sql) {
            // The database may have closed the connection long ago, and be up again.
            Err(_) if self.session.time_since_last_statement() < STORE_ANSWER_TIMEOUT => {
                self.session = Session::connect(&self.url)?;
                self.session.batch(&sql)
            }
            outcome => outcome,
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.session.batch("COMMIT")
    }

    fn roll_back(&mut self) -> Result<()> {
        self.session.batch("ROLLBACK")
    }

    fn keep_alive(&mut self) -> Result<()> {
        let is_due = self.session.time_since_last_statement() > STORE_IDLE_TIMEOUT / 4;
        if is_due { self.session.batch("SELECT") } else { Ok(()) }
    }

    fn lock_store(&mut self) -> Result<Option<i64>> {
        self.session.execute("SELECT pg_advisory_xact_lock($1)", &[&SET_UP_LOCK])?;
        if !self.has_table("roomcast_format")? {
            return Ok(None);
        }
        Ok(self.session.query("SELECT max(format) FROM roomcast_format", &[], |row| row.try_get(0))?.pop())
    }

    fn create_tables(&mut self) -> Result<()> {
        // In another encoding, one player's text could fail the transaction of all the others.
        let encoding =
            self.session.query("SHOW server_encoding", &[], |row| row.try_get::<_, String>(0))?.concat();
        if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
            return Err(incompatible(format_args!(
                "its encoding is {encoding}; create it with ENCODING 'UTF8'"
            )));
        }
        self.session.batch(include_str!("../tables.sql"))?;
        self.session.batch("CREATE SEQUENCE roomcast_tokens")?;
        self.session.execute("INSERT INTO roomcast_format VALUES ($1)", &[&FORMAT])
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql =
            "SELECT FROM pg_tables WHERE schemaname = ANY (current_schemas(false)) AND tablename = $1::TEXT";
        Ok(!self.session.query(sql, &[&name], |_| Ok(()))?.is_empty())
    }

    fn run_script(&mut self, sql: &str) -> Result<()> {
        self.session.batch(sql)
    }

    fn run(&mut self, sql: &'static str, parameters: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        let mut values: Vec<&(dyn ToSql + Sync)> = vec![&self.game];
        values.extend(parameters.iter().map(|cell| match cell {
            Cell::Integer(value) => value as &(dyn ToSql + Sync),
            Cell::Text(value) => value,
        }));
        self.session.query(sql, &values, |row| {
            let cell =
                |index| row.try_get(index).map(Cell::Integer).or_else(|_| row.try_get(index).map(Cell::Text));
            (0..row.len()).map(cell).collect()
        })
    }

    fn layouts(&mut self, first: i64) -> Result<Vec<Record>> {
        let sql = "SELECT version, min_version, data, checksum FROM roomcast_layouts
            WHERE game = $1 AND number >= $2 ORDER BY number";
        self.session.query(sql, &[&self.game, &first], record)
    }

    fn add_layout(&mut self, number: i64, layout: &Record) -> Result<()> {
        let Record { version, min_version, data, checksum } = layout;
        let sql = "INSERT INTO roomcast_layouts VALUES ($1, $2, $3, $4, $5, $6)";
        self.session.execute(sql, &[&self.game, &number, version, min_version, data, checksum])
    }

    fn new_tokens(&mut self, count: usize) -> Result<Vec<i64>> {
        let sql = "SELECT nextval('roomcast_tokens') FROM generate_series(1, $1::BIGINT)";
        self.session.query(sql, &[&(count as i64)], |row| row.try_get(0))
    }

    /// `SELECT FOR UPDATE` cannot lock a row that does not exist. This `INSERT` adds such rows, and locks the others without
    /// writing them.
    fn lock(&mut self, keys: &[&str]) -> Result<Vec<(String, Header)>> {
        let sql = "INSERT INTO roomcast_saves (game, key) SELECT $1, unnest($2::TEXT[])
            ON CONFLICT (game, key) DO UPDATE SET token = 0 WHERE FALSE";
        self.session.execute(sql, &[&self.game, &keys])?;
        let sql = "SELECT key, token, is_claimed, data <> '' FROM roomcast_saves WHERE game = $1 AND key = ANY ($2)";
        self.session.query(sql, &[&self.game, &keys], |row| {
            let header =
                Header { token: row.try_get(1)?, is_claimed: row.try_get(2)?, has_data: row.try_get(3)? };
            Ok((row.try_get(0)?, header))
        })
    }

    fn records(&mut self, keys: &[&str]) -> Result<Vec<(String, Record)>> {
        let sql = "SELECT version, min_version, data, checksum, key FROM roomcast_saves
            WHERE game = $1 AND key = ANY ($2)";
        self.session.query(sql, &[&self.game, &keys], |row| Ok((row.try_get(4)?, record(row)?)))
    }

    fn put_saves(&mut self, rows: &[SaveRow<'_>]) -> Result<()> {
        let sql = "INSERT INTO roomcast_saves SELECT $1, * FROM
            unnest($2::TEXT[], $3::BIGINT[], $4::BOOLEAN[], $5::BIGINT[], $6::BIGINT[], $7::TEXT[], $8::BIGINT[])
            ON CONFLICT (game, key) DO UPDATE SET token = excluded.token, is_claimed = excluded.is_claimed,
            version = excluded.version, min_version = excluded.min_version, data = excluded.data,
            checksum = excluded.checksum";
        chunks(rows, |row| row.record).try_for_each(|rows| {
            let keys = column(rows, |row| row.key);
            let tokens = column(rows, |row| row.header.token);
            let claims = column(rows, |row| row.header.is_claimed);
            let (versions, min_versions, data, checksums) = record_columns(rows.iter().map(|row| row.record));
            self.session.execute(
                sql,
                &[&self.game, &keys, &tokens, &claims, &versions, &min_versions, &data, &checksums],
            )
        })
    }

    fn set_headers(&mut self, rows: &[(&str, Header)]) -> Result<()> {
        let sql = "INSERT INTO roomcast_saves (game, key, token, is_claimed)
            SELECT $1, * FROM unnest($2::TEXT[], $3::BIGINT[], $4::BOOLEAN[])
            ON CONFLICT (game, key) DO UPDATE SET token = excluded.token, is_claimed = excluded.is_claimed";
        let keys = column(rows, |(key, _)| *key);
        let tokens = column(rows, |(_, header)| header.token);
        let claims = column(rows, |(_, header)| header.is_claimed);
        self.session.execute(sql, &[&self.game, &keys, &tokens, &claims])
    }

    fn delete_saves(&mut self, keys: &[&str]) -> Result<()> {
        self.session
            .execute("DELETE FROM roomcast_saves WHERE game = $1 AND key = ANY ($2)", &[&self.game, &keys])
    }

    fn entities(&mut self, room: &str) -> Result<Vec<(i64, Record)>> {
        let sql = "SELECT version, min_version, data, checksum, number FROM roomcast_entities
            WHERE game = $1 AND room = $2 ORDER BY number";
        self.session.query(sql, &[&self.game, &room], |row| Ok((row.try_get(4)?, record(row)?)))
    }

    fn put_entities(&mut self, rows: &[(&EntityKey, &Record)]) -> Result<()> {
        let sql = "INSERT INTO roomcast_entities SELECT $1, * FROM
            unnest($2::TEXT[], $3::BIGINT[], $4::BIGINT[], $5::BIGINT[], $6::TEXT[], $7::BIGINT[])
            ON CONFLICT (game, room, number) DO UPDATE SET version = excluded.version,
            min_version = excluded.min_version, data = excluded.data, checksum = excluded.checksum";
        chunks(rows, |(_, record)| record).try_for_each(|rows| {
            let rooms = column(rows, |((room, _), _)| room);
            let indices = column(rows, |((_, index), _)| i64::from(*index));
            let (versions, min_versions, data, checksums) =
                record_columns(rows.iter().map(|&(_, record)| record));
            self.session
                .execute(sql, &[&self.game, &rooms, &indices, &versions, &min_versions, &data, &checksums])
        })
    }

    fn delete_entities(&mut self, keys: &[&EntityKey]) -> Result<()> {
        let sql = "DELETE FROM roomcast_entities WHERE game = $1
            AND (room, number) IN (SELECT * FROM unnest($2::TEXT[], $3::BIGINT[]))";
        let rooms = column(keys, |(room, _)| room);
        let indices = column(keys, |(_, index)| i64::from(*index));
        self.session.execute(sql, &[&self.game, &rooms, &indices])
    }

    fn delete_all_entities(&mut self, rooms: &[&str]) -> Result<()> {
        self.session.execute(
            "DELETE FROM roomcast_entities WHERE game = $1 AND room = ANY ($2)",
            &[&self.game, &rooms],
        )
    }
}

fn record(row: &Row) -> Result<Record, Error> {
    Ok(Record {
        version: row.try_get(0)?,
        min_version: row.try_get(1)?,
        data: row.try_get(2)?,
        checksum: row.try_get(3)?,
    })
}

fn column<'a, T, U>(rows: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    rows.iter().map(field).collect()
}

fn record_columns<'a>(
    records: impl Iterator<Item = &'a Record>,
) -> (Vec<i64>, Vec<i64>, Vec<&'a str>, Vec<i64>) {
    records
        .map(|record| (record.version, record.min_version, record.data.as_str(), record.checksum))
        .collect()
}

/// Splits the rows of a very large commit, so that each statement ends well within its timeout.
fn chunks<T>(mut rows: &[T], record: fn(&T) -> &Record) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let has_space = |row: &&T| {
            let before = bytes;
            bytes += record(row).data.len();
            before < MAX_STORE_BATCH_BYTES
        };
        let count = rows.iter().take(MAX_STORE_BATCH_REQUESTS).take_while(has_space).count();
        rows.split_off(..count).filter(|chunk| !chunk.is_empty())
    })
}
