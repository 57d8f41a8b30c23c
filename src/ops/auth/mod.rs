//! Sign-in: guests, OpenID providers, sessions and bans. `docs/sign-in.md` describes it.
//!
//! Accounts live in the store, so a build without the feature `store` has only the parts that other modules name.

#![cfg_attr(not(feature = "store"), allow(dead_code))]

mod bans;
mod methods;

#[cfg(not(feature = "store"))]
mod absent;
#[cfg(feature = "store")]
mod accounts_thread;
#[cfg(feature = "store")]
mod key_set;
#[cfg(feature = "store")]
mod provider;
#[cfg(feature = "store")]
mod routes;
#[cfg(feature = "store")]
mod service;
#[cfg(feature = "store")]
mod sessions;

use roomcast_core::saves::StoreAddress;

#[cfg(not(feature = "store"))]
pub(super) use self::absent::Auth;
pub(super) use self::bans::Bans;
pub(crate) use self::methods::Methods;
#[cfg(feature = "store")]
pub(super) use self::service::Auth;

/// Every session starts with this, so that it can be told from a wrong secret.
pub(super) const SESSION_PREFIX: &str = "session1.";

#[derive(Debug, Clone)]
pub(crate) struct AuthOptions {
    pub(crate) methods: Methods,
    pub(crate) store: StoreAddress,
}

/// Returns the seconds since 1970.
fn unix_now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64
}
