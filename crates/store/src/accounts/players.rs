//! Reads a player's saved fields without claiming the save, so a server that holds the save is not disturbed.

use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{Migration, SaveKey};
use roomcast_core::world::Schema;
use roomcast_json::Object;

use super::Accounts;
use crate::Result;
use crate::build::Build;
use crate::convert::player_fields;
use crate::transaction::row_key;

/// Reads the last commit of a player, as this build's migrations leave it.
pub struct PlayerReader(Build);

impl PlayerReader {
    /// Checks the game.
    pub fn new(schema: &Schema, migrations: &[Migration]) -> Result<Self> {
        Build::new(schema, migrations).map(Self)
    }

    /// Returns the fields, and none for a player who has no save. The inner error is that of a save which cannot be read.
    pub fn fields(&self, accounts: &mut Accounts, client: ClientId) -> Result<Result<Object>> {
        let row = row_key(SaveKey::Player(client));
        let record = accounts.connection.transact(|database| database.records(&[&row]))?.pop();
        let fields = record.map_or(Ok(None), |(_, record)| player_fields(&self.0, client, &record));
        Ok(fields.map(Option::unwrap_or_default))
    }
}
