//! Lets a login wait until the room that its player has left has finished saving.

use std::cell::Cell;
use std::rc::Rc;

use super::Room;

/// Tracks the job chains and the changes that a room had in progress when the barrier was created. It stays valid after the
/// room is dropped.
pub(crate) struct SaveBarrier([Option<(Rc<Cell<u64>>, u64)>; 2]);

impl SaveBarrier {
    pub(crate) fn is_done(&self) -> bool {
        self.0.iter().flatten().all(|(counter, target)| counter.get() >= *target)
    }
}

impl Room {
    pub(crate) fn save_barrier(&self) -> SaveBarrier {
        SaveBarrier([Some(self.job_progress()), self.commit_progress()])
    }

    /// Returns a barrier that waits only for the next commit.
    pub(crate) fn commit_barrier(&self) -> SaveBarrier {
        SaveBarrier([None, self.commit_progress()])
    }

    fn commit_progress(&self) -> Option<(Rc<Cell<u64>>, u64)> {
        self.saves.writer.as_ref().map(|writer| writer.committer.progress())
    }
}
