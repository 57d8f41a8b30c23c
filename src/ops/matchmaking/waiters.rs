//! The calls that wait at this server. Each round asks the board about all of them at once, and wakes those whose
//! tickets have changed.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::oneshot;

use crate::ops::lock;

/// The waiting calls of one queue, by the entries of their tickets.
#[derive(Default)]
pub(super) struct Waiters(Mutex<HashMap<String, oneshot::Sender<()>>>);

impl Waiters {
    /// Waits to be woken. Returns `false` if a later call has taken over the same entry.
    pub(super) async fn wait(&self, entry: String) -> bool {
        let (wake, woken) = oneshot::channel();
        lock(&self.0).insert(entry, wake);
        woken.await.is_ok()
    }

    /// Forgets the calls that have ended, and returns the entries of the others. Returns `None` if there was no call.
    pub(super) fn entries(&self) -> Option<Vec<String>> {
        let mut waiters = lock(&self.0);
        let had_calls = !waiters.is_empty();
        waiters.retain(|_, wake| !wake.is_closed());
        had_calls.then(|| waiters.keys().cloned().collect())
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.0).values().filter(|wake| !wake.is_closed()).count()
    }

    pub(super) fn wake(&self, entries: &[String]) {
        let mut waiters = lock(&self.0);
        for wake in entries.iter().filter_map(|entry| waiters.remove(entry)) {
            // The call may have ended.
            let _ = wake.send(());
        }
    }
}
