//! The production services around the event loops: HTTP, metrics, matchmaking, the directory and the server's life
//! cycle. They run as async tasks on one thread, the HTTP thread.
//!
//! The HTTP thread reaches a loop only through the loop's command queue, and a loop never waits for the HTTP thread.

mod agones;
mod auth;
mod code;
mod directory;
mod entries;
mod error;
mod failure;
mod http;
mod joining_client;
mod listings;
mod lobby;
mod logins;
mod loops;
pub(crate) mod map;
mod matchmaking;
mod metrics;
mod placement;
mod post;
mod process;
pub(crate) mod record;
mod room_options;
mod room_request;
mod service;
pub(crate) mod signals;
mod stats;
mod text_file;
mod vacancy;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use auth::{AuthOptions, Methods};
pub use directory::DirectoryUrl;
pub(crate) use error::ServiceError;
pub(crate) use http::{Secret, Tls, client_tls, is_loopback};
pub(crate) use service::{Options, Service};
pub(crate) use text_file::read_text;

/// Returns an unguessable id. It has 63 bits, so that it fits a database's signed integer.
pub(crate) fn random_id() -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = roomcast_core::entropy::os_seed();
    u64::from_le_bytes([a, b, c, d, e, f, g, h]) >> 1
}

/// Locks a mutex, ignoring poisoning. No event loop takes these mutexes, and each is held only briefly.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
