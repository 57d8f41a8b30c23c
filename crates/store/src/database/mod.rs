//! What a store needs from a database: transactions over sets of rows. A backend knows nothing of fencing or of schemas.

mod cell;
mod postgres;
mod record;
mod sqlite;
mod tls;

pub(crate) use self::cell::Cell;
pub(crate) use self::record::Record;
use crate::address::{Address, Backend};
use crate::{Result, incompatible};

/// The version of the tables, and of the JSON in them.
const FORMAT: i64 = 1;

/// The state of a player's or a room's row, apart from its record.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Header {
    /// The token of the last load. No load gets 0.
    pub(crate) token: i64,
    pub(crate) is_claimed: bool,
    pub(crate) has_data: bool,
}

/// A player's or a room's row.
pub(crate) struct SaveRow<'a> {
    pub(crate) key: &'a str,
    pub(crate) header: Header,
    pub(crate) record: &'a Record,
}

/// The key of an entity's room, and the entity's index.
pub(crate) type EntityKey = (String, u16);

/// A connection to the rows of one game. Dropping it rolls back its transaction.
pub(crate) trait Database: Send {
    fn begin(&mut self) -> Result<()>;
    /// Returns when the transaction is durable.
    fn commit(&mut self) -> Result<()>;
    fn roll_back(&mut self) -> Result<()>;
    /// Shows the database that this process is still working on the transaction. It is cheap to call often.
    fn keep_alive(&mut self) -> Result<()> {
        Ok(())
    }

    /// Keeps other servers from setting up the store until the transaction ends. Returns the format of the tables, if they
    /// exist.
    fn lock_store(&mut self) -> Result<Option<i64>>;
    fn create_tables(&mut self) -> Result<()>;
    /// Checks the structure of the database, if nothing else does.
    fn check_integrity(&mut self) -> Result<()> {
        Ok(())
    }
    /// Returns the layouts from the one with this number on. They are numbered from 0.
    fn layouts(&mut self, first: i64) -> Result<Vec<Record>>;
    fn add_layout(&mut self, number: i64, layout: &Record) -> Result<()>;

    /// Returns numbers that have never been returned to a transaction that committed.
    fn new_tokens(&mut self, count: usize) -> Result<Vec<i64>>;
    /// Locks the keys in their order until the transaction ends, and returns the rows' headers. To lock a key that has no
    /// row, it may add one with the default header. The caller must write or delete that row.
    fn lock(&mut self, keys: &[&str]) -> Result<Vec<(String, Header)>>;
    fn records(&mut self, keys: &[&str]) -> Result<Vec<(String, Record)>>;
    /// Adds or replaces rows.
    fn put_saves(&mut self, rows: &[SaveRow<'_>]) -> Result<()>;
    /// Changes the token and the claim of rows that exist.
    fn set_headers(&mut self, rows: &[(&str, Header)]) -> Result<()>;
    fn delete_saves(&mut self, keys: &[&str]) -> Result<()>;

    /// Returns a room's entities, in the order of their indices.
    fn entities(&mut self, room: &str) -> Result<Vec<(i64, Record)>>;
    fn put_entities(&mut self, rows: &[(&EntityKey, &Record)]) -> Result<()>;
    fn delete_entities(&mut self, keys: &[&EntityKey]) -> Result<()>;
    fn delete_all_entities(&mut self, rooms: &[&str]) -> Result<()>;

    fn has_table(&mut self, name: &str) -> Result<bool>;
    /// Runs statements that have no parameters.
    fn run_script(&mut self, sql: &str) -> Result<()>;
    /// Runs a statement in the SQL that both backends share, and returns its rows. `$1` is the game, and the parameters
    /// start at `$2`.
    fn run(&mut self, sql: &'static str, parameters: &[Cell]) -> Result<Vec<Vec<Cell>>>;

    /// Removes the copies of deleted data that are within our reach. It is called outside a transaction.
    fn purge(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What to do if a store does not exist yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

pub(crate) fn connect(
    address: &Address,
    game: &'static str,
    if_missing: IfMissing,
) -> Result<Box<dyn Database>> {
    Ok(match &address.0 {
        Backend::Sqlite(file) => Box::new(sqlite::Sqlite::open(file, game, if_missing)?),
        Backend::Postgres(url) => Box::new(postgres::Postgres::connect(url, game)?),
    })
}

/// Begins a transaction that excludes the set-up of other servers, and makes sure that the tables are ours.
pub(crate) fn begin_set_up(database: &mut dyn Database, if_missing: IfMissing) -> Result<()> {
    database.begin()?;
    match (database.lock_store()?, if_missing) {
        (Some(FORMAT), _) => Ok(()),
        (Some(format), _) => Err(incompatible(format_args!(
            "it has the format {format}, and this release of roomcast reads only {FORMAT}; use a newer release"
        ))),
        (None, IfMissing::Create) => database.create_tables(),
        (None, IfMissing::Fail) => Err(incompatible("no server has saved anything in it; check the address")),
    }
}
