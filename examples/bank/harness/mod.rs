//! What the trials are made of: processes on loopback, links that can be cut, and bots.

mod audit;
mod bot;
mod bots;
mod database;
mod http;
mod process;
mod proxy;
mod server;
mod valkey;

use std::time::Duration;

pub use self::audit::Ledger;
pub use self::bot::{Action, Bot, Counts, Script};
pub use self::bots::Bots;
pub use self::database::{Database, DatabaseKind, Postgres};
pub use self::http::Metrics;
pub use self::proxy::{LinkState, Proxy};
pub use self::server::{Build, Server, Settings, exit_with_trial};
pub use self::valkey::Valkey;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The timeout of every wait. Only a trial that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
