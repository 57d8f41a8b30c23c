//! The storage of matchmaking. One server keeps it in memory, and a cluster keeps it in the directory.
//!
//! It has records, which expire and change only by compare-and-set, and for each queue a list of the players who are
//! *present*. Matchmaking is written once, on top of these two things.

mod memory;
mod transaction;
mod valkey;

use std::sync::{Arc, Mutex};

use serde::Serialize;

use self::memory::Memory;
pub(super) use self::transaction::Transaction;
use self::valkey::Valkey;
use crate::ops::directory::{Directory, ServerId};
use crate::ops::failure::Failure;
use crate::ops::lock;

/// A time in milliseconds on the board's clock, which all servers share.
pub(super) type Millis = u64;

/// Writes that happen together, and only if every expectation holds. An empty value stands for a record that is absent.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Change {
    /// Keys and values.
    expected: Vec<(String, String)>,
    /// Keys, values and lifetimes.
    written: Vec<(String, String, Millis)>,
    /// Queues, their entries, and whether each entry is added or removed.
    listed: Vec<(String, String, bool)>,
}

pub(crate) enum Board {
    Memory(Mutex<Memory>),
    Valkey(Valkey),
}

impl Board {
    pub(super) fn new(directory: Option<Arc<Directory>>) -> Self {
        directory.map_or_else(|| Self::Memory(Memory::new().into()), |it| Self::Valkey(Valkey(it)))
    }

    /// Returns the time, and the value of each record.
    pub(super) async fn read(&self, keys: &[String]) -> Result<(Millis, Vec<String>), Failure> {
        match self {
            Self::Memory(memory) => Ok(lock(memory).read(keys)),
            Self::Valkey(valkey) => valkey.read(keys).await,
        }
    }

    /// Returns whether each change has happened. After an error, any of them may have happened.
    pub(super) async fn commit(&self, changes: Vec<Change>) -> Result<Vec<bool>, Failure> {
        match self {
            Self::Memory(memory) => {
                Ok(changes.into_iter().map(|change| lock(memory).commit(change)).collect())
            }
            Self::Valkey(valkey) => valkey.commit(&changes).await,
        }
    }

    /// Keeps these entries of a queue present for a while longer. Returns those that are no longer on its list.
    pub(super) async fn renew(&self, queue: &str, entries: &[String]) -> Result<Vec<String>, Failure> {
        match self {
            Self::Memory(memory) => Ok(lock(memory).renew(queue, entries)),
            Self::Valkey(valkey) => valkey.renew(queue, entries).await,
        }
    }

    /// Returns the time and the entries that are present in a queue, unless another server is the queue's matcher.
    pub(super) async fn lead(&self, queue: &str) -> Result<Option<(Millis, Vec<String>)>, Failure> {
        match self {
            Self::Memory(memory) => Ok(Some(lock(memory).present(queue))),
            Self::Valkey(valkey) => valkey.lead(queue).await,
        }
    }

    /// Returns this server's id.
    pub(super) fn server(&self) -> ServerId {
        match self {
            Self::Memory(_) => 0,
            Self::Valkey(valkey) => valkey.0.id(),
        }
    }

    pub(super) async fn is_running(&self, server: ServerId) -> Result<bool, Failure> {
        match self {
            Self::Memory(_) => Ok(true),
            Self::Valkey(valkey) => valkey.is_running(server).await,
        }
    }

    /// Fails if nothing new should be started, because the board is full.
    pub(super) fn check_space(&self) -> Result<(), Failure> {
        match self {
            Self::Memory(memory) if lock(memory).is_full() => {
                Err(Failure::unavailable("busy", "the server holds too many parties and tickets; try again"))
            }
            _ => Ok(()),
        }
    }
}
