//! The resources that a room shares with other rooms: its loop's pools of effects and monsters, and the server's job
//! queues.
//!
//! Whether a resource is exhausted depends on other rooms. This is therefore the only source of non-determinism in a
//! room besides its events. Each request gets a sequence number, and the journal records the denied requests so that
//! a replay can deny the same ones.

use std::any::TypeId;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use roomcast_wire::limits::MAX_ENTITIES;

use super::gameplay::effects::Effect;
use super::gameplay::spawners::Monster;
use super::worker::{Task, WorkQueue};
use super::{App, Journal, JournalEntry, Spool};
use crate::pool::{Lease, SlotPool};
use crate::stopwatch::Stopwatch;

/// A pool that logs a warning the first time that it runs out.
struct SharedPool<T> {
    slots: SlotPool<Option<T>>,
    warning: &'static str,
    has_warned: AtomicBool,
}

impl<T> SharedPool<T> {
    fn new(capacity: usize, warning: &'static str) -> Arc<Self> {
        Arc::new(Self { slots: SlotPool::new(capacity, || None), warning, has_warned: false.into() })
    }

    fn acquire(&self) -> Option<Lease<Option<T>>> {
        let lease = self.slots.acquire();
        if lease.is_none() && !self.has_warned.swap(true, Ordering::Relaxed) {
            tracing::warn!(capacity = self.slots.capacity(), "{}", self.warning);
        }
        lease
    }
}

#[derive(Clone)]
pub(crate) struct SharedPools {
    effects: Arc<SharedPool<Effect>>,
    monsters: Arc<SharedPool<Monster>>,
    pub(crate) workers: Arc<[Arc<WorkQueue>]>,
    /// Rooms that open while this is set are recorded.
    pub(crate) spool: Option<Arc<Spool>>,
    pub(crate) stopwatch: Rc<Stopwatch>,
}

impl SharedPools {
    pub(crate) fn new(workers: Arc<[Arc<WorkQueue>]>, effects: usize, monsters: usize) -> Self {
        Self {
            effects: SharedPool::new(
                effects,
                "the pool of effects is empty, so effects are refused; raise max_effects",
            ),
            monsters: SharedPool::new(
                monsters,
                "the pool of monsters is empty, so spawners wait; raise max_monsters",
            ),
            workers,
            spool: None,
            stopwatch: Rc::new(Stopwatch::new()),
        }
    }

    pub(crate) fn active_effects(&self) -> usize {
        self.effects.slots.active()
    }

    pub(crate) fn active_monsters(&self) -> usize {
        self.monsters.slots.active()
    }
}

/// One room's access to the [`SharedPools`], and the journal that records it.
pub(super) struct RoomPools {
    pools: SharedPools,
    /// The number of requests so far. It wraps around.
    requests: u32,
    pub(super) journal: Option<Journal>,
    /// In a replay, the numbers of the requests that must still be denied. It is `None` in a live room.
    pub(super) replay_denials: Option<VecDeque<u32>>,
}

impl RoomPools {
    pub(super) fn live(pools: SharedPools, journal: Option<Journal>) -> Self {
        Self { pools, requests: 0, journal, replay_denials: None }
    }

    /// Creates the pools for a replay. They are larger than any room can exhaust, and no job reaches a worker.
    pub(super) fn for_replay(app: &App, denied: VecDeque<u32>) -> Self {
        let pools = SharedPools::new(app.work_queues(), MAX_ENTITIES + 1, MAX_ENTITIES + 1);
        Self { pools, requests: 0, journal: None, replay_denials: Some(denied) }
    }

    #[inline]
    pub(super) fn stopwatch(&self) -> &Stopwatch {
        &self.pools.stopwatch
    }

    pub(super) fn effect(&mut self) -> Option<Lease<Option<Effect>>> {
        self.request(|pools| pools.effects.acquire())
    }

    pub(super) fn monster(&mut self) -> Option<Lease<Option<Monster>>> {
        self.request(|pools| pools.monsters.acquire())
    }

    pub(super) fn find_worker(&self, worker_type: TypeId) -> Option<usize> {
        self.pools.workers.iter().position(|queue| queue.worker_type == worker_type)
    }

    pub(super) fn submit_task(&mut self, worker: usize, task: Task, reserve: usize) -> Option<()> {
        let is_replay = self.replay_denials.is_some();
        self.request(|pools| if is_replay { Some(()) } else { pools.workers[worker].push(task, reserve) })
    }

    #[inline]
    pub(super) fn record(&mut self, entry: JournalEntry<'_>) {
        if let Some(journal) = &mut self.journal
            && journal.write(entry).is_none()
        {
            self.journal = None;
        }
    }

    fn request<T>(&mut self, take: impl FnOnce(&SharedPools) -> Option<T>) -> Option<T> {
        let request = self.requests;
        self.requests = request.wrapping_add(1);
        if self
            .replay_denials
            .as_mut()
            .and_then(|replay_denials| replay_denials.pop_front_if(|next| *next == request))
            .is_some()
        {
            return None;
        }
        let taken = take(&self.pools);
        if taken.is_none() {
            self.record(JournalEntry::Denied { request });
        }
        taken
    }
}
