//! The store of saved players and rooms, in SQLite or PostgreSQL. It serves the core's
//! [`StoreQueue`](roomcast_core::saves::StoreQueue) on a thread of its own. `docs/store.md` gives the stored format.
//!
//! This crate is internal. Games use the feature `store` of the `roomcast` crate.

// Each module uses only the modules in the groups above it.
mod address;
mod layout;

mod database;

mod documents;
mod transaction;

mod build;

mod catalogue;
mod convert;

mod batch;
mod connection;

mod accounts;
mod service;

mod admin;
mod thread;

use std::fmt::Display;

use roomcast_core::saves::{StoreError, StoreErrorKind};

pub use self::accounts::{Accounts, Ban, Changes, PlayerReader};
pub use self::address::{Address, AddressError};
pub use self::admin::{Admin, AdminError};
pub use self::thread::start;

type Result<T, E = StoreError> = std::result::Result<T, E>;

fn unavailable(message: impl Display) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, message)
}

fn damaged(cause: impl Display) -> StoreError {
    StoreError::new(StoreErrorKind::Damaged, format_args!("{cause}; restore it from a backup"))
}

fn incompatible(message: impl Display) -> StoreError {
    StoreError::new(StoreErrorKind::Incompatible, message)
}

/// Puts what was being done in front of an error's message.
fn context(what: impl Display) -> impl FnOnce(StoreError) -> StoreError {
    move |error| StoreError::new(error.kind, format_args!("{what}: {error}"))
}
