//! The connection to the database. After a failure, another thread connects again, and requests fail at once until it has
//! (a circuit breaker).

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use roomcast_core::saves::{StoreError, StoreErrorKind};
use roomcast_wire::limits::STORE_RECONNECT_PAUSE;

use crate::database::{self, Database, IfMissing};
use crate::{Address, Result};

pub(crate) struct Connection {
    address: Address,
    game: &'static str,
    state: State,
}

enum State {
    Up(Box<dyn Database>),
    Down { since: Instant, cause: StoreError, attempts: Receiver<Result<Box<dyn Database>>> },
}

impl Connection {
    pub(crate) fn new(address: Address, game: &'static str, database: Box<dyn Database>) -> Self {
        Self { address, game, state: State::Up(database) }
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    /// Runs one transaction. If it fails, it does not stay open.
    pub(crate) fn transact<T>(&mut self, run: impl FnOnce(&mut dyn Database) -> Result<T>) -> Result<T> {
        let database = self.database()?;
        let outcome = run(database);
        if let Err(error) = &outcome
            && (error.kind == StoreErrorKind::Unavailable || database.roll_back().is_err())
        {
            self.reconnect(error.clone());
        }
        outcome
    }

    fn database(&mut self) -> Result<&mut dyn Database> {
        while let State::Down { since, cause, attempts } = &mut self.state {
            // The first attempt is waited for briefly, because the database may be well.
            match attempts.recv_timeout(STORE_RECONNECT_PAUSE.saturating_sub(since.elapsed())) {
                Ok(Ok(database)) => self.state = State::Up(database),
                Ok(Err(error)) => *cause = error,
                Err(mpsc::RecvTimeoutError::Timeout) => break,
                // The system has refused the thread.
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    let cause = cause.clone();
                    self.reconnect(cause);
                    break;
                }
            }
        }
        match &mut self.state {
            State::Up(database) => Ok(&mut **database),
            State::Down { cause, .. } => Err(cause.clone()),
        }
    }

    fn reconnect(&mut self, cause: StoreError) {
        let (sender, attempts) = mpsc::sync_channel(1);
        self.state = State::Down { since: Instant::now(), cause, attempts };
        let address = self.address.clone();
        let game = self.game;
        let _ = thread::Builder::new().name("store-connect".into()).spawn(move || {
            loop {
                match database::connect(&address, game, IfMissing::Fail) {
                    Ok(database) => return drop(sender.send(Ok(database))),
                    Err(error) => {
                        if let Err(mpsc::TrySendError::Disconnected(_)) = sender.try_send(Err(error)) {
                            return;
                        }
                    }
                }
                thread::sleep(STORE_RECONNECT_PAUSE);
            }
        });
    }
}
