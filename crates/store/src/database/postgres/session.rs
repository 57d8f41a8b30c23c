//! A blocking connection to PostgreSQL. Each statement is answered before the next is sent, so a transaction that was
//! given up has no `COMMIT` on its way, unless all its locks are held already.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::{Duration, Instant};

use roomcast_core::saves::{StoreError, StoreErrorKind};
use roomcast_wire::limits::STORE_ANSWER_TIMEOUT;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Error, Row, Statement};

use crate::address::PostgresUrl;
use crate::database::tls;
use crate::{Result, damaged, unavailable};

pub(super) struct Session {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    executor: Executor,
    last_sent: Instant,
}

impl Session {
    pub(super) fn connect(url: &PostgresUrl) -> Result<Self> {
        let executor =
            Executor(Some(Builder::new_current_thread().enable_all().build().map_err(unavailable)?));
        let mut config = url.config.clone();
        if config.get_application_name().is_none() {
            config.application_name("roomcast");
        }
        // A host that is silent must leave time for the others in the URL.
        config.connect_timeout(STORE_ANSWER_TIMEOUT / config.get_hosts().len() as u32);
        let (client, connection) = executor.wait(config.connect(tls::connector(url)?))?;
        executor.runtime().spawn(connection);
        Ok(Self { client, statements: HashMap::new(), executor, last_sent: Instant::now() })
    }

    /// Runs statements that have no parameters.
    pub(super) fn batch(&mut self, sql: &str) -> Result<()> {
        self.last_sent = Instant::now();
        self.executor.wait(self.client.batch_execute(sql))
    }

    pub(super) fn query<T>(
        &mut self,
        sql: &'static str,
        parameters: &[&(dyn ToSql + Sync)],
        read: impl Fn(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>> {
        self.last_sent = Instant::now();
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql, self.executor.wait(self.client.prepare(sql))?);
        }
        let rows = self.executor.wait(self.client.query(&self.statements[sql], parameters))?;
        rows.iter().map(read).collect::<Result<_, _>>().map_err(classify)
    }

    pub(super) fn execute(&mut self, sql: &'static str, parameters: &[&(dyn ToSql + Sync)]) -> Result<()> {
        self.query(sql, parameters, |_| Ok(())).map(drop)
    }

    pub(super) fn time_since_last_statement(&self) -> Duration {
        self.last_sent.elapsed()
    }
}

/// Runs the connection while a statement is waited for. The runtime is `None` only during the drop.
struct Executor(Option<Runtime>);

impl Executor {
    fn runtime(&self) -> &Runtime {
        self.0.as_ref().expect("only the drop takes the runtime")
    }

    fn wait<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T> {
        match self.runtime().block_on(async { tokio::time::timeout(STORE_ANSWER_TIMEOUT, answer).await }) {
            Ok(answer) => answer.map_err(classify),
            Err(_) => {
                Err(unavailable(format_args!("PostgreSQL did not answer within {STORE_ANSWER_TIMEOUT:?}")))
            }
        }
    }
}

impl Drop for Executor {
    /// A plain drop would wait for a DNS lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

fn classify(error: Error) -> StoreError {
    // The rest of an error from the database may quote a player's data.
    let Some((code, message)) = error.as_db_error().map(|error| (error.code(), error.message())) else {
        let message = error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}"));
        let is_untrusted = message.contains("certificate");
        let remedy =
            if is_untrusted { "; name its authority's certificate with ?sslrootcert=FILE" } else { "" };
        return unavailable(message + remedy);
    };
    match *code {
        SqlState::DISK_FULL => StoreError::new(
            StoreErrorKind::Full,
            format_args!("the disk is full ({message}); free some space on it"),
        ),
        SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED | SqlState::UNDEFINED_TABLE => {
            damaged(format_args!("the database is damaged ({message})"))
        }
        _ => unavailable(format_args!("PostgreSQL says: {message}")),
    }
}
