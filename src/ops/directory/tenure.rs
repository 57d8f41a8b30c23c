//! Which rooms a server keeps its leases on: the open ones, and closed ones until their jobs have ended.
//!
//! A game saves in its jobs. Were a room to open elsewhere before they end, it would load what is stale.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use crate::room::WorkQueue;

enum Stage {
    /// The next list of open rooms may have been made before it opened, and so proves nothing.
    JustOpened,
    Open,
    /// It has closed, and no worker has been asked about it yet.
    Closed,
    /// Each worker holds the mark until it has done the jobs that it had when the room closed.
    Saving(Weak<()>),
}

pub(super) struct Tenure {
    workers: Arc<[Arc<WorkQueue>]>,
    rooms: HashMap<String, Stage>,
}

impl Tenure {
    pub(super) fn new(workers: Arc<[Arc<WorkQueue>]>) -> Self {
        Self { workers, rooms: HashMap::new() }
    }

    pub(super) fn rooms(&self) -> Vec<String> {
        self.rooms.keys().cloned().collect()
    }

    /// A room may close again before the next update, and have jobs all the same.
    pub(super) fn opened(&mut self, room: String) {
        self.rooms.insert(room, Stage::JustOpened);
    }

    /// Takes all the rooms that are open now, and returns those that it has just finished with.
    pub(super) fn update(&mut self, open: impl IntoIterator<Item = String>) -> Vec<String> {
        for stage in self.rooms.values_mut() {
            match stage {
                Stage::JustOpened => *stage = Stage::Open,
                Stage::Open => *stage = Stage::Closed,
                Stage::Closed | Stage::Saving(_) => {}
            }
        }
        self.rooms.extend(open.into_iter().map(|room| (room, Stage::Open)));

        let mut closed = self.rooms.values_mut().filter(|stage| matches!(stage, Stage::Closed)).peekable();
        let mark = Arc::new(());
        // A full queue is tried again at the next update.
        if closed.peek().is_some() && self.workers.iter().all(|worker| worker.hold(mark.clone()).is_some()) {
            closed.for_each(|stage| *stage = Stage::Saving(Arc::downgrade(&mark)));
        }
        drop(mark);
        let is_saved = |stage: &Stage| matches!(stage, Stage::Saving(mark) if mark.strong_count() == 0);
        self.rooms.extract_if(|_, stage| is_saved(stage)).map(|(room, _)| room).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_from_before_a_room_opened_does_not_end_its_lease() {
        let mut tenure = Tenure::new([].into());
        tenure.opened("new".into());
        assert_eq!((tenure.update([]), tenure.rooms()), (vec![], vec!["new".into()]));
        assert_eq!((tenure.update([]), tenure.rooms()), (vec!["new".into()], vec![]));
    }
}
