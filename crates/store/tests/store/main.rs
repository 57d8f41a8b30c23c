//! Tests the store through its queue, on real databases.

/// Makes each function a test on SQLite, and one on PostgreSQL.
macro_rules! on_both {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn on_sqlite() {
                super::$name(&crate::database::Database::sqlite());
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn on_postgres() {
                super::$name(&crate::database::Database::postgres());
            }
        }
    )+};
}

mod accounts;
mod admin;
mod damage;
mod database;
mod format;
mod full_disk;
mod growth;
mod outages;
mod ownership;
#[path = "../support/postgres.rs"]
mod postgres;
mod server;
