//! Exports, imports and deletes a player's save, while servers may be using the store.

use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{Migration, SaveKey, StoreError};
use roomcast_core::world::Schema;
use roomcast_json::{self as json, Fitter, Object};
use serde::{Deserialize, Serialize};

use crate::build::Build;
use crate::database::{self, Database, IfMissing, Record};
use crate::documents::Content;
use crate::layout::Layout;
use crate::transaction::{Transaction, Write, describe, row_key};
use crate::{Address, accounts, catalogue, context};

/// The reason why an operator's command has changed nothing.
#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    /// The store has failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The client has no save.
    #[error("client {0} has no save in this store")]
    NoSave(ClientId),
    /// The client has neither an account nor a save.
    #[error("client {0} has no account and no save in this store")]
    NoAccount(ClientId),
    /// A server has loaded the save, and has not released it.
    #[error(
        "client {0} is playing, or its server has crashed; wait until it leaves, or add --force to take the save away"
    )]
    Claimed(ClientId),
    /// The JSON is not a save of this game.
    #[error("{0}")]
    Invalid(String),
}

/// The JSON of an export. An import needs only its `fields`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `fields`")]
struct Export {
    game: Option<String>,
    version: Option<u32>,
    kind: Option<String>,
    fields: Object,
}

/// An operator's access to the saves of one game. Its methods block.
pub struct Admin {
    address: Address,
    build: Build,
}

impl Admin {
    /// Checks the game. It does not connect yet.
    pub fn new(address: Address, schema: &Schema, migrations: &[Migration]) -> Result<Self, StoreError> {
        Ok(Self { address, build: Build::new(schema, migrations)? })
    }

    /// Returns a player's save as it is stored, without migrations. So it can export a save that no longer loads.
    pub fn export(&self, client: ClientId) -> Result<String, AdminError> {
        let key = SaveKey::Player(client);
        let row = row_key(key);
        let (_, record) = self.open_existing()?.records(&[&row])?.pop().ok_or(AdminError::NoSave(client))?;
        let content = record.read(&row).map_err(context(format_args!("cannot export {}", describe(key))))?;
        let Content { kind, fields } = content.ok_or(AdminError::NoSave(client))?;
        let game = Some(self.build.game.into());
        let export = Export { game, version: record.version.try_into().ok(), kind: Some(kind), fields };
        Ok(serde_json::to_string_pretty(&export).expect("its keys are strings"))
    }

    /// Replaces a player's save. With `force`, it does so even if a server has claimed the save, and fences that server.
    pub fn import(&self, client: ClientId, json: &str, force: bool) -> Result<(), AdminError> {
        let (version, content) = self.parse(json)?;
        let own = &self.build.layout;
        let mut recorded = Vec::new();
        // A file that only a newer build can vouch for needs a store that exists. So a wrong file creates none.
        let writer = match check(own, version, &content) {
            Ok(()) => own,
            Err(error) => {
                if let Ok(mut database) = self.open_existing() {
                    recorded = catalogue::read(&mut *database, 0)?;
                }
                recorded.iter().rfind(|other| check(other, version, &content).is_ok()).ok_or(error)?
            }
        };
        let key = SaveKey::Player(client);
        let mut database =
            self.open(IfMissing::Create, |database| catalogue::register(database, &self.build))?;
        replace(&mut *database, client, Record::new(&row_key(key), writer, &content), force).map(drop)
    }

    /// Deletes a player's save, even if it is damaged. `force` is as for [`import`](Self::import).
    pub fn delete(&self, client: ClientId, force: bool) -> Result<(), AdminError> {
        let mut database = self.open_existing()?;
        let existed =
            replace(&mut *database, client, Record::empty(&row_key(SaveKey::Player(client))), force)?;
        database.purge()?;
        existed.then_some(()).ok_or(AdminError::NoSave(client))
    }

    /// Deletes a player's save and its account, and ends its sessions.
    pub fn delete_with_account(&self, client: ClientId, force: bool) -> Result<(), AdminError> {
        let mut database = self.open_existing()?;
        let had_save =
            replace(&mut *database, client, Record::empty(&row_key(SaveKey::Player(client))), force)?;
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let had_account = accounts::delete(&mut *database, client, now)?;
        database.purge()?;
        (had_save || had_account).then_some(()).ok_or(AdminError::NoAccount(client))
    }

    /// Returns the content of an export after this build's migrations, and the version that it has then.
    fn parse(&self, json: &str) -> Result<(u32, Content), AdminError> {
        let invalid = |cause: &dyn std::fmt::Display| AdminError::Invalid(cause.to_string());
        let export: Export = serde_json::from_str(json).map_err(|cause| {
            let what = if cause.is_data() { "a save, as `saves export` prints it" } else { "plain JSON" };
            invalid(&format_args!("it is not {what}: {cause}"))
        })?;
        let Build { game, layout, .. } = &self.build;
        if let Some(other) = export.game.filter(|other| other != game) {
            return Err(invalid(&format_args!("it is a save of the game {other:?}, and not of {game:?}")));
        }
        let version = export.version.unwrap_or(layout.version);
        let content =
            Content { kind: export.kind.unwrap_or(layout.player.name.clone()), fields: export.fields };
        let content = self.build.migrate(content, version.into()).map_err(|cause| invalid(&cause))?;
        Ok((version.max(layout.version), content))
    }

    fn open_existing(&self) -> Result<Box<dyn Database>, StoreError> {
        self.open(IfMissing::Fail, |database| {
            database::begin_set_up(database, IfMissing::Fail)?;
            database.commit()
        })
    }

    fn open<T>(
        &self,
        if_missing: IfMissing,
        set_up: impl FnOnce(&mut dyn Database) -> Result<T, StoreError>,
    ) -> Result<Box<dyn Database>, StoreError> {
        database::connect(&self.address, self.build.game, if_missing)
            .and_then(|mut database| set_up(&mut *database).map(|_| database))
            .map_err(context(format_args!("cannot use the store {}", self.address)))
    }
}

/// Checks that a build with this layout could have written the content. An older build that has passed on a newer build's
/// fields gives them its own version, so a later layout counts too, unless a migration lies between the two.
fn check(layout: &Layout, version: u32, content: &Content) -> Result<(), AdminError> {
    if !(layout.min_version..=layout.version).contains(&version) {
        let own = layout.version;
        return Err(AdminError::Invalid(format!(
            "it is from version {version} of the schema, and this is {own}"
        )));
    }
    if content.kind != layout.player.name {
        let cause = format!("it holds a {:?}, and must hold a {:?}", content.kind, layout.player.name);
        return Err(AdminError::Invalid(cause));
    }
    let encoded = json::encode_fields(&layout.player.fields, &content.fields, Fitter::Strict);
    encoded.map(drop).map_err(|misfit| AdminError::Invalid(misfit.to_string()))
}

/// Returns whether the client had a save, or a claim on one.
fn replace(
    database: &mut dyn Database,
    client: ClientId,
    record: Record,
    force: bool,
) -> Result<bool, AdminError> {
    let key = SaveKey::Player(client);
    let mut transaction = Transaction::begin(database)?;
    transaction.lock([key])?;
    let header = transaction.header(key);
    if header.is_claimed && !force {
        return Err(AdminError::Claimed(client));
    }
    let token = transaction.claim(key)?;
    transaction.write(Write::Save(key, record));
    transaction.release(key, token);
    transaction.commit()?;
    Ok(header.has_data || header.is_claimed)
}
