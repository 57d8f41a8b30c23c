//! Saved data: a room's methods for it, and migrations whose code is a C# delegate.

use roomcast::{App as NativeApp, Room, SaveError, Schema as NativeSchema};

use crate::callbacks::{self, Hook, HookKind, Managed};
use crate::game::ManagedGame;
use crate::reply;
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

#[repr(u32)]
#[derive(Default)]
pub enum SaveOutcome {
    /// The changes are durable, or the room has begun to wait for that.
    Ok,
    Fenced,
    #[default]
    Interrupted,
    Closed,
    TooManyWaiters,
}

impl From<Result<(), SaveError>> for SaveOutcome {
    fn from(result: Result<(), SaveError>) -> Self {
        match result {
            Ok(()) => Self::Ok,
            Err(SaveError::Fenced) => Self::Fenced,
            Err(SaveError::Closed) => Self::Closed,
            Err(SaveError::TooManyWaiters) => Self::TooManyWaiters,
            Err(_) => Self::Interrupted,
        }
    }
}

/// If the outcome is `Ok`, the hook `SaveEnded` runs later with this tag.
#[unsafe(no_mangle)]
pub extern "C" fn rc_when_saved(scope: &mut Scope, tag: u64) -> SaveOutcome {
    let then = move |game: &mut ManagedGame, room: &mut Room, result| {
        let id = SaveOutcome::from(result) as u32;
        game.run(room, Hook { kind: HookKind::SaveEnded, number: tag, id, ..Hook::default() });
    };
    scope.run(|room, _| room.when_saved(then).into())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_is_restored(scope: &mut Scope) -> bool {
    scope.run(|room, _| room.is_restored())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_saved_state(scope: &mut Scope, state: &mut Bytes) -> bool {
    scope.run(|room, _| write_some(state, room.encoded_state().map(Bytes::new)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_delete_save(scope: &mut Scope) {
    scope.run(|room, _| room.delete_save())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_saves_anything(schema: &NativeSchema) -> bool {
    schema.saves_anything()
}

/// Adds a migration, and takes over the handle of its delegate.
#[unsafe(no_mangle)]
pub extern "C" fn rc_app_add_migration(
    app: Box<NativeApp>,
    version: u32,
    migration: isize,
) -> Box<NativeApp> {
    let migration = Managed(migration);
    Box::new(app.migration(version, move |json| migrate(&migration, json).map_err(Into::into)))
}

fn migrate(migration: &Managed, json: &str) -> Result<String, String> {
    let has_succeeded = (callbacks::get().migrate)(migration.0, Bytes::new(json.as_bytes()));
    if has_succeeded { Ok(reply::take_text()) } else { Err(reply::take_text()) }
}
