//! The [`App`], which tells a server how to create the game of each room.

use std::any::{Any, TypeId};
use std::sync::Arc;

use super::panics::catch_panic;
use super::worker::{WorkQueue, WorkerFactory};
use super::{Game, Room, RoomOptions};
use crate::netcode::ClientId;
use crate::protocol::Translation;
use crate::saves::Migration;
use crate::worker_thread::WorkError;
use crate::world::{Layout, Schema};

type AllowCreate = dyn Fn(ClientId, &RoomOptions) -> Result<(), String> + Send + Sync;
type OpenRoom = dyn Fn(&mut Room) -> Box<dyn Game> + Send + Sync;

/// Everything that a server needs to run a game: the schema, a function that creates each room's [`Game`], and the
/// workers for jobs.
#[derive(Clone)]
pub struct App {
    pub(crate) schema: Schema,
    pub(crate) layout: Arc<Layout>,
    pub(crate) description_hash: u64,
    /// In a replay, the translation from the schema of the recording, if that is an earlier one.
    pub(super) recorded_schema: Option<Arc<Translation>>,
    pub(super) open: Arc<OpenRoom>,
    allow_create: Option<Arc<AllowCreate>>,
    workers: Vec<WorkerFactory>,
    /// In the order of their versions.
    #[doc(hidden)]
    pub migrations: Vec<Migration>,
    /// Whether the game saves nothing unless the config names a store.
    pub(crate) is_store_optional: bool,
}

impl App {
    /// Creates an app. The server calls `open` for each new room, to set the room up and create its game.
    pub fn new<G: Game>(schema: Schema, open: impl Fn(&mut Room) -> G + Send + Sync + 'static) -> Self {
        Self::boxed(schema, move |room| Box::new(open(room)))
    }

    /// Like [`new`](Self::new), but rooms can have different types of game, such as a lobby and a match.
    pub fn boxed(schema: Schema, open: impl Fn(&mut Room) -> Box<dyn Game> + Send + Sync + 'static) -> Self {
        Self {
            layout: Arc::new(Layout::new(&schema)),
            description_hash: schema.description_hash(),
            recorded_schema: None,
            schema,
            open: Arc::new(open),
            allow_create: None,
            workers: Vec::new(),
            migrations: Vec::new(),
            is_store_optional: false,
        }
    }

    /// Adds a thread that runs the [`Job`](super::Job)s whose worker type is `W`. It replaces an earlier worker of
    /// the same type.
    ///
    /// `make` creates the worker on that thread when the first job arrives. It is called again for the next job if it
    /// has failed, or if a job has panicked.
    #[must_use]
    pub fn worker<W: Any + Send>(
        mut self,
        make: impl Fn() -> Result<W, WorkError> + Send + Sync + 'static,
    ) -> Self {
        let worker_type = TypeId::of::<W>();
        self.workers.retain(|factory| factory.worker_type != worker_type);
        self.workers.push(WorkerFactory { worker_type, make: Arc::new(move || Ok(Box::new(make()?))) });
        self
    }

    /// Sets the check of the options with which a client asks for a new room. Return an error to refuse them, and the client
    /// receives its text. Without a check, all options that fit the schema are allowed.
    ///
    /// `check` runs outside any room, on the thread that serves HTTP. It must not block.
    #[must_use]
    pub fn allow_create(
        self,
        check: impl Fn(ClientId, &RoomOptions) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { allow_create: Some(Arc::new(check)), ..self }
    }

    /// Runs the game's [check](Self::allow_create). A host calls this before it creates a room for a client.
    pub fn check_options(&self, client_id: ClientId, options: &RoomOptions) -> Result<(), String> {
        let Some(check) = &self.allow_create else { return Ok(()) };
        catch_panic(|| check(client_id, options)).unwrap_or_else(|panicked| {
            tracing::error!(error = ?panicked.to_string(), "the check of a room's options failed");
            Err("the game failed to check the options; the server's log has the cause".into())
        })
    }

    /// Returns the options in a recording, in the present schema.
    #[doc(hidden)]
    pub fn recorded_options(&self, room_type: &str, bytes: &[u8]) -> Option<RoomOptions> {
        RoomOptions::recorded(&self.schema, self.recorded_schema.as_deref(), room_type, bytes)
    }

    /// Adds a function that rewrites the saves from before `version` of the schema. A server refuses to start after a
    /// change that would lose saved data, unless the game has such a migration.
    ///
    /// `migrate` takes and returns the JSON text of one saved player, entity or room state, such as
    /// `{"kind":"Player","fields":{"coins":5}}`. It runs on the store's thread, each time that an old save is loaded.
    #[must_use]
    pub fn migration(
        mut self,
        version: u32,
        migrate: impl Fn(&str) -> Result<String, WorkError> + Send + Sync + 'static,
    ) -> Self {
        let position = self.migrations.partition_point(|earlier| earlier.version <= version);
        self.migrations.insert(position, Migration { version, migrate: Arc::new(migrate) });
        self
    }

    /// Makes a demo game save nothing unless the config names a store.
    #[doc(hidden)]
    #[must_use]
    pub fn store_is_optional(self) -> Self {
        Self { is_store_optional: true, ..self }
    }

    /// Creates an empty queue for each type of worker.
    pub(crate) fn work_queues(&self) -> Arc<[Arc<WorkQueue>]> {
        self.workers.iter().cloned().map(WorkQueue::new).map(Arc::new).collect()
    }

    /// Makes the app replay what was recorded with an earlier schema, which is the client's side of `translation`.
    #[doc(hidden)]
    #[must_use]
    pub fn replaying(self, translation: Translation) -> Self {
        Self { recorded_schema: Some(Arc::new(translation)), ..self }
    }

    /// Returns the schema.
    pub fn schema(&self) -> Schema {
        self.schema
    }
}

impl std::fmt::Debug for App {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("App").field("schema", &self.schema.name()).finish_non_exhaustive()
    }
}
