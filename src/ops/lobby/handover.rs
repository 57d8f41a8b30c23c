//! Decides whether a drain hands the saved rooms over, or waits for them to empty.

use std::sync::atomic::Ordering;

use super::Lobby;
use crate::host::SchemaId;
use crate::ops::failure::Failure;

impl Lobby {
    /// Starts or continues a drain, and returns whether it has finished. Saved rooms are handed over as soon as the directory
    /// has another server for them.
    pub(in crate::ops) async fn drain(&self) -> Result<bool, Failure> {
        if self.saves_rooms
            && !self.is_handing_over.load(Ordering::Relaxed)
            && let Some(directory) = &self.directory
            && directory.has_other_server(SchemaId::of(&self.schema)).await.unwrap_or(false)
        {
            self.is_handing_over.store(true, Ordering::Relaxed);
        }
        let is_handing_over = self.is_handing_over.load(Ordering::Relaxed);
        let are_drained = self.loops.ask_all(move |server| {
            let core = server.core_mut();
            if is_handing_over {
                core.hand_over()
            } else {
                core.drain()
            }
            core.is_drained()
        });
        Ok(!are_drained.await?.contains(&false))
    }
}
