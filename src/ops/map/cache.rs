//! A short-lived cache of responses, which also limits how often the loops are asked.
//!
//! Pages that watch the same thing share one response. Pages that watch different things take turns, one for each
//! [`MAP_SNAPSHOT_GAP`]. So the cache holds at most one entry for each such gap in its lifetime.

use std::time::Duration;

use roomcast_wire::limits::MAP_SNAPSHOT_GAP;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::reply::Reply;

pub(super) struct Cache<K> {
    lifetime: Duration,
    /// The oldest entry is first.
    entries: Mutex<Vec<Entry<K>>>,
}

struct Entry<K> {
    key: K,
    made_at: Instant,
    reply: Reply,
}

impl<K: PartialEq> Cache<K> {
    pub(super) fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    /// Returns the cached reply, or runs `gather` to make one. The lock is held meanwhile, so concurrent requests wait
    /// for that result, and the loops never work on two at once.
    pub(super) async fn get(&self, key: K, gather: impl Future<Output = Reply>) -> Reply {
        let mut entries = self.entries.lock().await;
        entries.retain(|entry| entry.made_at.elapsed() < self.lifetime);
        if let Some(entry) = entries.iter().find(|entry| entry.key == key) {
            return entry.reply.clone();
        }
        if let Some(newest) = entries.last() {
            tokio::time::sleep_until(newest.made_at + MAP_SNAPSHOT_GAP).await;
        }
        let reply = gather.await;
        entries.push(Entry { key, made_at: Instant::now(), reply: reply.clone() });
        reply
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::ops::map::reply::JsonText;

    #[tokio::test]
    async fn equal_requests_share_one_answer_and_others_take_turns() {
        let gathered = Cell::new(0);
        let gather = async || Ok(JsonText::of(&gathered.replace(gathered.get() + 1)));
        let lasting = Cache::new(Duration::MAX);
        for key in [1, 2, 1, 2, 1] {
            lasting.get(key, gather()).await.unwrap();
        }
        assert_eq!(gathered.get(), 2);

        let brief = Cache::new(3 * MAP_SNAPSHOT_GAP);
        let started = Instant::now();
        for key in 0..=10 {
            brief.get(key, gather()).await.unwrap();
            assert!(brief.entries.lock().await.len() <= 4);
        }
        assert!(started.elapsed() >= 10 * MAP_SNAPSHOT_GAP);
    }
}
