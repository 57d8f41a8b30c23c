//! The board of a server that has no directory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use roomcast_wire::limits::{MAX_MATCHMAKING_BYTES, MAX_QUEUED_PLAYERS, TICKET_PRESENCE};
use tokio::time::Instant;

use super::{Change, Millis};

const PRESENCE: Millis = TICKET_PRESENCE.as_millis() as Millis;

/// An estimate of the bytes that the collections use for one record.
const RECORD_OVERHEAD: usize = 192;

/// The most expired records that one commit frees. It is more than a commit writes.
const MAX_FREED_AT_ONCE: usize = 1024;

pub(crate) struct Memory {
    started: Instant,
    /// Each value, and when it expires.
    records: BTreeMap<String, (String, Millis)>,
    by_expiry: BTreeSet<(Millis, String)>,
    bytes: usize,
    /// The entries of each queue, and until when each is present.
    lists: HashMap<String, HashMap<String, Millis>>,
}

impl Memory {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            records: BTreeMap::new(),
            by_expiry: BTreeSet::new(),
            bytes: 0,
            lists: HashMap::new(),
        }
    }

    pub(super) fn is_full(&mut self) -> bool {
        self.free_expired(self.now());
        self.bytes >= MAX_MATCHMAKING_BYTES
    }

    pub(super) fn read(&self, keys: &[String]) -> (Millis, Vec<String>) {
        let now = self.now();
        (now, keys.iter().map(|key| self.value(key, now).into()).collect())
    }

    pub(super) fn commit(&mut self, change: Change) -> bool {
        let now = self.now();
        self.free_expired(now);
        if change.expected.iter().any(|(key, value)| self.value(key, now) != value) {
            return false;
        }
        for (key, value, lifetime) in change.written {
            self.remove(&key);
            if !value.is_empty() {
                self.bytes += size(&key, &value);
                self.by_expiry.insert((now + lifetime, key.clone()));
                self.records.insert(key, (value, now + lifetime));
            }
        }
        for (queue, entry, is_added) in change.listed {
            let list = self.lists.entry(queue).or_default();
            if is_added {
                list.insert(entry, now + PRESENCE);
            } else {
                list.remove(&entry);
            }
        }
        true
    }

    pub(super) fn renew(&mut self, queue: &str, entries: &[String]) -> Vec<String> {
        let until = self.now() + PRESENCE;
        let list = self.lists.entry(queue.into()).or_default();
        let mut absent = Vec::new();
        for entry in entries {
            match list.get_mut(entry) {
                Some(present_until) => *present_until = until,
                None => absent.push(entry.clone()),
            }
        }
        absent
    }

    pub(super) fn present(&mut self, queue: &str) -> (Millis, Vec<String>) {
        let now = self.now();
        let list = self.lists.entry(queue.into()).or_default();
        list.retain(|_, until| *until > now);
        (now, list.keys().take(MAX_QUEUED_PLAYERS).cloned().collect())
    }

    fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    fn value(&self, key: &str, now: Millis) -> &str {
        self.records.get(key).filter(|(_, expiry)| *expiry > now).map_or("", |(value, _)| value)
    }

    fn free_expired(&mut self, now: Millis) {
        let expired = self.by_expiry.iter().take_while(|(expiry, _)| *expiry <= now);
        let keys: Vec<_> = expired.take(MAX_FREED_AT_ONCE).map(|(_, key)| key.clone()).collect();
        for key in keys {
            self.remove(&key);
        }
    }

    fn remove(&mut self, key: &str) {
        if let Some((key, (value, expiry))) = self.records.remove_entry(key) {
            self.bytes -= size(&key, &value);
            self.by_expiry.remove(&(expiry, key));
        }
    }
}

fn size(key: &str, value: &str) -> usize {
    2 * key.len() + value.len() + RECORD_OVERHEAD
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swap(old: &str, new: &str, lifetime: Millis) -> Change {
        Change {
            expected: vec![("key".into(), old.into())],
            written: vec![("key".into(), new.into(), lifetime)],
            listed: Vec::new(),
        }
    }

    #[test]
    fn a_change_needs_its_expectations_and_an_expired_record_frees_its_bytes() {
        let mut memory = Memory::new();
        assert!(memory.commit(swap("", "a", 60_000)));
        assert!(!memory.commit(swap("", "b", 60_000)));
        assert!(memory.commit(swap("a", &"b".repeat(MAX_MATCHMAKING_BYTES), 60_000)));
        assert!(memory.is_full());
        memory.free_expired(memory.now() + 60_000);
        assert_eq!((memory.bytes, memory.records.len(), memory.by_expiry.len()), (0, 0, 0));
        assert!(memory.commit(swap("", "c", 0)));
        assert_eq!(memory.read(&["key".into()]).1, [""]);
    }
}
