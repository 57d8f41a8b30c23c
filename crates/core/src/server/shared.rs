//! What the event loops of one server share.

use std::fmt;
use std::sync::Arc;

use super::stats::PoolStats;
use super::{Config, ConfigError, SessionSlot};
use crate::pool::SlotPool;
use crate::room::{App, Spool, WorkQueue};
use crate::saves::StoreQueue;

/// What the event loops of one server share: the session slots, the job queues and the recorder's buffers.
///
/// Because the loops share one pool of session slots, `max_players` limits the whole server. Because they share one
/// queue for each type of worker, a save on one loop finishes before a later load on another loop. Clones refer to
/// the same resources.
#[derive(Clone)]
pub struct SharedResources {
    pub(super) slots: SlotPool<SessionSlot>,
    pub(super) work_queues: Arc<[Arc<WorkQueue>]>,
    pub(super) spool: Option<Arc<Spool>>,
    pub(super) store: Option<Arc<StoreQueue>>,
}

impl SharedResources {
    /// Allocates a session slot for each of the config's `max_players`, and a queue for each of the app's workers.
    pub fn new(app: &App, config: &Config) -> Result<Self, ConfigError> {
        config.check()?;
        let store =
            config.store_for(app).map(|address| StoreQueue::new(address, app.schema, app.migrations.clone()));
        Ok(Self {
            slots: SessionSlot::pool(config.max_players),
            work_queues: app.work_queues(),
            spool: None,
            store,
        })
    }

    /// Returns how many session slots are in use. Connections, reservations and players who may resume each hold one.
    pub fn sessions(&self) -> PoolStats {
        PoolStats { active: self.slots.active(), capacity: self.slots.capacity() }
    }

    /// Records every room into `spool`.
    #[doc(hidden)]
    pub fn record_to(&mut self, spool: Arc<Spool>) {
        self.spool = Some(spool);
    }

    /// Returns the queue of the store, if the server saves anything.
    #[doc(hidden)]
    pub fn store(&self) -> Option<&Arc<StoreQueue>> {
        self.store.as_ref()
    }

    #[doc(hidden)]
    pub fn work_queues(&self) -> &[Arc<WorkQueue>] {
        &self.work_queues
    }
}

impl fmt::Debug for SharedResources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedResources").field("sessions", &self.sessions()).finish_non_exhaustive()
    }
}
