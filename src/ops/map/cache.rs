//! A short-lived cache of responses, which also limits how often the loops are asked.
//!
//! Pages that watch the same thing share one response. Pages that watch different things take turns, one for each
//! [`MAP_SNAPSHOT_GAP`]. A response ages from its turn, so the cache keeps at most one for each such gap in its lifetime.
//! Each of its other entries belongs to a request that still waits.

use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::limits::MAP_SNAPSHOT_GAP;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use super::reply::Reply;

pub(super) struct Cache<K> {
    lifetime: Duration,
    entries: Mutex<Vec<Entry<K>>>,
    /// The earliest time of the next turn. Requests queue for this lock, so they get their turns in order.
    next_turn: Mutex<Instant>,
}

struct Entry<K> {
    key: K,
    /// The reply, with the time of its turn. Each request that waits for it holds a reference.
    reply: Arc<OnceCell<(Instant, Reply)>>,
}

impl<K: PartialEq> Cache<K> {
    pub(super) fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default(), next_turn: Mutex::new(Instant::now()) }
    }

    /// Returns the cached reply, or runs `gather` to make one. Requests with the same key wait for that result. Those
    /// with other keys do not, so a hung loop delays only the pages that need its answer.
    pub(super) async fn get(&self, key: K, gather: impl Future<Output = Reply>) -> Reply {
        let shared = self.entry(key).await;
        let (_, reply) = shared.get_or_init(async || (self.turn().await, gather.await)).await;
        // A reply that took longer than its lifetime is not kept.
        self.evict().await;
        reply.clone()
    }

    async fn entry(&self, key: K) -> Arc<OnceCell<(Instant, Reply)>> {
        self.evict().await;
        let mut entries = self.entries.lock().await;
        if let Some(entry) = entries.iter().find(|entry| entry.key == key) {
            return entry.reply.clone();
        }
        let reply = Arc::<OnceCell<_>>::default();
        entries.push(Entry { key, reply: reply.clone() });
        reply
    }

    /// Removes the old replies, and the entries whose requests were all cancelled.
    async fn evict(&self) {
        self.entries.lock().await.retain(|entry| match entry.reply.get() {
            Some((turn, _)) => turn.elapsed() < self.lifetime,
            None => Arc::strong_count(&entry.reply) > 1,
        });
    }

    async fn turn(&self) -> Instant {
        let mut next_turn = self.next_turn.lock().await;
        if Instant::now() < *next_turn {
            tokio::time::sleep_until(*next_turn).await;
        }
        let now = Instant::now();
        *next_turn = now + MAP_SNAPSHOT_GAP;
        now
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::pending;
    use std::pin::Pin;

    use tokio::sync::oneshot;
    use tokio::time::timeout;

    use super::*;
    use crate::ops::map::reply::JsonText;

    const PATIENCE: Duration = Duration::from_secs(30);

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

    /// Polls a request until its `gather` has begun, and leaves it waiting for a loop that never answers.
    async fn hang(cache: &Cache<u32>, key: u32) -> Pin<Box<impl Future<Output = Reply>>> {
        let (begin, begun) = oneshot::channel();
        let mut request = Box::pin(cache.get(key, async {
            begin.send(()).unwrap();
            pending().await
        }));
        tokio::select! {
            _ = &mut request => unreachable!(),
            begun = timeout(PATIENCE, begun) => begun.expect("the request gets no turn").unwrap(),
        }
        request
    }

    async fn answer() -> Reply {
        Ok(JsonText::of(&0))
    }

    #[tokio::test]
    async fn a_hung_request_delays_only_those_with_its_key() {
        let cache = Cache::new(Duration::ZERO);
        let hung = hang(&cache, 0).await;
        let mut same = Box::pin(cache.get(0, answer()));
        let others = async {
            for key in [1, 2, 1] {
                cache.get(key, answer()).await.unwrap();
            }
        };
        tokio::select! {
            biased;
            _ = &mut same => panic!("one key is gathered twice at once"),
            done = timeout(PATIENCE, others) => done.expect("the others wait for the hung request"),
        }
        drop(hung);
        timeout(PATIENCE, same).await.expect("nobody replaces a cancelled request").unwrap();
    }

    #[tokio::test]
    async fn hung_and_cancelled_requests_take_turns_too_and_leave_nothing_behind() {
        let cache = Cache::new(MAP_SNAPSHOT_GAP);
        let started = Instant::now();
        let mut hung = Vec::new();
        for key in 0..5 {
            hung.push(hang(&cache, key).await);
            drop(hang(&cache, key + 5).await);
        }
        assert!(started.elapsed() >= 9 * MAP_SNAPSHOT_GAP);
        drop(hung);

        let late = async {
            tokio::time::sleep(MAP_SNAPSHOT_GAP).await;
            answer().await
        };
        cache.get(10, late).await.unwrap();
        assert!(cache.entries.lock().await.is_empty());
    }
}
