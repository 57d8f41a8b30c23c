//! A database of either kind, and access to it behind the store's back.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use crate::postgres::Postgres;

pub enum Database {
    Sqlite(TempDir),
    Postgres(Postgres),
}

impl Database {
    pub fn sqlite() -> Self {
        Self::sqlite_in(&std::env::temp_dir())
    }

    pub fn sqlite_in(parent: &Path) -> Self {
        Self::Sqlite(tempfile::tempdir_in(parent).unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start())
    }

    pub fn file(&self) -> PathBuf {
        let Self::Sqlite(folder) = self else { panic!("only SQLite has a file") };
        folder.path().join("saves.sqlite")
    }

    pub fn address(&self) -> String {
        match self {
            Self::Sqlite(_) => format!("sqlite:{}", self.file().display()),
            Self::Postgres(postgres) => postgres.url(),
        }
    }

    /// Runs one statement, and returns the first column of its rows, which must be text.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        let Self::Postgres(postgres) = self else {
            let connection = rusqlite::Connection::open(self.file()).unwrap();
            let mut statement = connection.prepare(sql).unwrap();
            return statement.query_map((), |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        };
        postgres_sql(postgres, sql)
    }

    pub fn keys(&self) -> Vec<String> {
        self.sql("SELECT key FROM roomcast_saves ORDER BY key")
    }
}

pub fn postgres_sql(postgres: &Postgres, sql: &str) -> Vec<String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (client, connection) = tokio_postgres::connect(&postgres.url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        let first_column = |message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
            _ => None,
        };
        client.simple_query(sql).await.unwrap().into_iter().filter_map(first_column).collect()
    })
}
