//! Accounts, bans, and the public keys that check sessions. No secret is stored: a credential is a hash.
//!
//! Each change of a ban or a key takes the game's next revision number, and locks that counter until it commits. So
//! changes become visible in the order of their revisions, and a server can ask for those that it has not seen.

mod players;

use roomcast_core::netcode::ClientId;
use roomcast_core::world::Schema;
use roomcast_wire::limits::{ENDED_BAN_RETENTION, SESSION_LIFETIME};

pub use self::players::PlayerReader;
use crate::connection::Connection;
use crate::database::{self, Cell, Database, IfMissing};
use crate::{Address, Result, context};

/// A refusal of one client id. Times are in seconds since 1970.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ban {
    /// The operator's text for the player.
    pub why: String,
    /// When it ends. A ban is lifted by moving this into the past.
    pub expires_at: i64,
    /// Whether the account was deleted, and this only ends its sessions.
    pub is_deletion: bool,
}

/// The bans and keys that have been written since some revision.
#[derive(Debug, Default)]
pub struct Changes {
    /// The revision to ask for next.
    pub revision: i64,
    /// The bans, which include those that have been lifted.
    pub bans: Vec<(ClientId, Ban)>,
    /// The public keys, and when each expires.
    pub session_keys: Vec<(String, i64)>,
}

/// A connection to the accounts of one game. Its methods block.
pub struct Accounts {
    connection: Connection,
}

impl Accounts {
    /// Connects, and creates the store and the tables if they are missing.
    pub fn open(address: Address, schema: &Schema) -> Result<Self> {
        let open = || {
            let mut database = database::connect(&address, schema.name(), IfMissing::Create)?;
            // For any other game, the connection for saves has done this.
            if !schema.saves_anything() {
                database.check_integrity()?;
            }
            database::begin_set_up(&mut *database, IfMissing::Create)?;
            if !database.has_table("roomcast_accounts")? {
                database.run_script(include_str!("tables.sql"))?;
            }
            database.commit().map(|()| database)
        };
        let database = open().map_err(context(format_args!("cannot use the store {address}")))?;
        Ok(Self { connection: Connection::new(address, schema.name(), database) })
    }

    /// Returns the client id that a credential belongs to.
    pub fn find(&mut self, credential: &str) -> Result<Option<ClientId>> {
        let sql = "SELECT client_id FROM roomcast_accounts WHERE game = $1 AND credential = $2";
        let rows = self.connection.transact(|database| database.run(sql, &[credential.into()]))?;
        rows.first().map(|row| client_id(&row[0])).transpose()
    }

    /// Gives each credential to its client id, unless it has one already. Returns the id that each belongs to.
    pub fn add(&mut self, credentials: &[(&str, ClientId)]) -> Result<Vec<ClientId>> {
        let sql = "INSERT INTO roomcast_accounts VALUES ($1, $2, $3) ON CONFLICT (game, credential)
            DO UPDATE SET client_id = roomcast_accounts.client_id RETURNING client_id";
        // All servers lock the rows in the same order, so they cannot deadlock.
        let mut order = Vec::from_iter(0..credentials.len());
        order.sort_by_key(|&index| credentials[index].0);
        let mut owners = vec![ClientId(0); credentials.len()];
        self.write(|database| {
            for index in order {
                let (credential, client) = credentials[index];
                owners[index] = client_id(&database.run(sql, &[credential.into(), cell(client)])?[0][0])?;
            }
            Ok(owners)
        })
    }

    /// Adds or replaces a client id's ban.
    pub fn put_ban(&mut self, client: ClientId, ban: &Ban) -> Result<()> {
        self.write(|database| put_ban(database, client, ban))
    }

    /// Adds a server's public key, or extends its life. It also removes the keys and bans that have long expired.
    pub fn put_session_key(&mut self, public_key: &str, expires_at: i64, now: i64) -> Result<()> {
        self.write(|database| {
            let revision = next_revision(database)?;
            let sql =
                "INSERT INTO roomcast_session_keys VALUES ($1, $2, $3, $4) ON CONFLICT (game, public_key)
                DO UPDATE SET expires_at = $3, revision = $4";
            database.run(sql, &[public_key.into(), expires_at.into(), revision])?;
            database.run(
                "DELETE FROM roomcast_session_keys WHERE game = $1 AND expires_at < $2",
                &[now.into()],
            )?;
            let long_ago = now - ENDED_BAN_RETENTION.as_secs() as i64;
            database
                .run("DELETE FROM roomcast_bans WHERE game = $1 AND expires_at < $2", &[long_ago.into()])?;
            Ok(())
        })
    }

    /// Returns what has been written after `revision`. The first revision is 1.
    pub fn changes_since(&mut self, revision: i64) -> Result<Changes> {
        self.connection.transact(|database| {
            let rows = database.run("SELECT revision FROM roomcast_revisions WHERE game = $1", &[])?;
            let latest = rows.first().map_or(Ok(0), |row| row[0].integer())?;
            let mut changes = Changes { revision: latest, ..Changes::default() };
            if latest == revision {
                return Ok(changes);
            }
            // The counter goes back if the store is restored from a backup.
            let since = [Cell::from(if latest < revision { 0 } else { revision })];
            let sql = "SELECT client_id, why, expires_at, is_deletion FROM roomcast_bans
                WHERE game = $1 AND revision > $2";
            for row in database.run(sql, &since)? {
                let is_deletion = row[3].integer()? != 0;
                let ban = Ban { why: row[1].text()?, expires_at: row[2].integer()?, is_deletion };
                changes.bans.push((client_id(&row[0])?, ban));
            }
            let sql =
                "SELECT public_key, expires_at FROM roomcast_session_keys WHERE game = $1 AND revision > $2";
            for row in database.run(sql, &since)? {
                changes.session_keys.push((row[0].text()?, row[1].integer()?));
            }
            Ok(changes)
        })
    }

    fn write<T>(&mut self, write: impl FnOnce(&mut dyn Database) -> Result<T>) -> Result<T> {
        self.connection.transact(|database| {
            database.begin()?;
            let outcome = write(database)?;
            database.commit().map(|()| outcome)
        })
    }
}

/// Deletes a client's credentials, and ends its sessions. Returns whether it had any credentials.
pub(crate) fn delete(database: &mut dyn Database, client: ClientId, now: i64) -> Result<bool> {
    if !database.has_table("roomcast_accounts")? {
        return Ok(false);
    }
    database.begin()?;
    let sql = "DELETE FROM roomcast_accounts WHERE game = $1 AND client_id = $2 RETURNING client_id";
    let existed = !database.run(sql, &[cell(client)])?.is_empty();
    if existed {
        // Twice the lifetime covers a sign-in that is in progress, and clocks that differ.
        let expires_at = now + 2 * SESSION_LIFETIME.as_secs() as i64;
        put_ban(database, client, &Ban { why: String::new(), expires_at, is_deletion: true })?;
    }
    database.commit().map(|()| existed)
}

fn put_ban(database: &mut dyn Database, client: ClientId, ban: &Ban) -> Result<()> {
    let revision = next_revision(database)?;
    let sql = "INSERT INTO roomcast_bans VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (game, client_id)
        DO UPDATE SET why = $3, expires_at = $4, is_deletion = $5, revision = $6";
    let is_deletion = i64::from(ban.is_deletion);
    let row = [cell(client), ban.why.as_str().into(), ban.expires_at.into(), is_deletion.into(), revision];
    database.run(sql, &row).map(drop)
}

fn next_revision(database: &mut dyn Database) -> Result<Cell> {
    let sql = "INSERT INTO roomcast_revisions VALUES ($1, 1) ON CONFLICT (game)
        DO UPDATE SET revision = roomcast_revisions.revision + 1 RETURNING revision";
    database.run(sql, &[])?[0][0].integer().map(Cell::from)
}

/// SQL has no unsigned integers, so an id of 2^63 or more is stored as a negative number.
fn cell(client: ClientId) -> Cell {
    client.0.cast_signed().into()
}

fn client_id(cell: &Cell) -> Result<ClientId> {
    cell.integer().map(|id| ClientId(id.cast_unsigned()))
}
