//! Optimistic transactions on the board: a commit happens only if no record that was read has changed since.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Board, Change, Millis};
use crate::ops::failure::Failure;

/// The most tries of one transaction. A try fails only if another has succeeded, and only a party's members conflict.
const MAX_TRIES: usize = 32;

pub(crate) struct Transaction<'a> {
    board: &'a Board,
    /// The time of the last read.
    pub(crate) now: Millis,
    pub(crate) change: Change,
    tries: usize,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(board: &'a Board) -> Self {
        Self { board, now: 0, change: Change::default(), tries: 0 }
    }

    pub(crate) async fn get<T: DeserializeOwned>(&mut self, key: String) -> Result<Option<T>, Failure> {
        Ok(self.get_all(vec![key]).await?.pop().flatten())
    }

    /// Reads records. One that this build cannot parse counts as absent.
    pub(crate) async fn get_all<T: DeserializeOwned>(
        &mut self,
        keys: Vec<String>,
    ) -> Result<Vec<Option<T>>, Failure> {
        let (now, values) = self.board.read(&keys).await?;
        self.now = now;
        let records = values.iter().map(|value| serde_json::from_str(value).ok()).collect();
        self.change.expected.extend(keys.into_iter().zip(values));
        Ok(records)
    }

    /// Returns whether the writes have happened. If not, the transaction is empty again, and the caller starts over.
    pub(crate) async fn commit(&mut self) -> Result<bool, Failure> {
        self.tries += 1;
        if self.tries > MAX_TRIES {
            return Err(Failure::unavailable("busy", "the party is changing too often; try again"));
        }
        Ok(self.board.commit(vec![std::mem::take(&mut self.change)]).await? == [true])
    }
}

impl Change {
    pub(crate) fn expect(&mut self, key: String, value: String) {
        self.expected.push((key, value));
    }

    pub(crate) fn put(&mut self, key: String, record: &impl Serialize, lifetime: Duration) {
        let value = serde_json::to_string(record).expect("a record's keys are strings");
        self.written.push((key, value, lifetime.as_millis() as Millis));
    }

    /// Gives a new lifetime to a record that has been read. Its bytes stay the same, so no other transaction fails.
    pub(crate) fn keep(&mut self, key: String, lifetime: Duration) {
        if let Some((_, value)) = self.expected.iter().find(|(read, _)| *read == key) {
            self.written.push((key, value.clone(), lifetime.as_millis() as Millis));
        }
    }

    pub(crate) fn delete(&mut self, key: String) {
        self.written.push((key, String::new(), 0));
    }

    /// Adds an entry to the list of those that are present in a queue.
    pub(crate) fn list(&mut self, queue: &str, entry: String) {
        self.listed.push((queue.into(), entry, true));
    }

    pub(crate) fn unlist(&mut self, queue: &str, entry: String) {
        self.listed.push((queue.into(), entry, false));
    }
}
