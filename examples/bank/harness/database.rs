//! A new, empty store in a temporary folder.

#[path = "../../../crates/store/tests/support/postgres.rs"]
mod postgres;

use clap::ValueEnum;
use tempfile::TempDir;

pub use self::postgres::Postgres;
use super::Result;

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum DatabaseKind {
    Sqlite,
    Postgres,
}

pub enum Database {
    Sqlite(TempDir),
    Postgres(Postgres),
}

impl Database {
    pub fn start(kind: DatabaseKind) -> Result<Self> {
        Ok(match kind {
            DatabaseKind::Sqlite => Self::Sqlite(tempfile::tempdir()?),
            DatabaseKind::Postgres => Self::Postgres(Postgres::start()),
        })
    }

    /// Returns the value for `--store`.
    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite:{}", folder.path().join("bank.sqlite").display()),
            Self::Postgres(postgres) => postgres.url(),
        }
    }
}
