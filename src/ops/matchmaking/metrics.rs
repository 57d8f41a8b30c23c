//! The statistics of the queues.

use std::sync::atomic::Ordering;

use super::{Matchmaker, Queue};

/// This server's part of one queue.
#[derive(Debug, Clone, Copy)]
pub(in crate::ops) struct QueueStats {
    pub(in crate::ops) name: &'static str,
    pub(in crate::ops) waiting: usize,
    pub(in crate::ops) matches: u64,
    pub(in crate::ops) expired: u64,
}

impl Matchmaker {
    pub(in crate::ops) fn stats(&self) -> Vec<QueueStats> {
        let stats = |queue: &Queue| QueueStats {
            name: queue.rules.name,
            waiting: queue.waiters.len(),
            matches: queue.matches.load(Ordering::Relaxed),
            expired: queue.expired.load(Ordering::Relaxed),
        };
        self.queues.iter().map(stats).collect()
    }
}
