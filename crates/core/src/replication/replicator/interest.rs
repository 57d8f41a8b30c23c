//! Interest management: which of a room's chunks a viewer may see.
//!
//! An entity that can be hidden from single viewers has *filtered* chunks, which hold no other entity. To hide it, the
//! server ends one viewer's subscriptions to them. No chunk changes, so the other viewers are not affected.

use super::{Replicator, Viewer};
use crate::pool::LinkedLists;
use crate::replication::format::ChunkId;
use crate::replication::visibility::lists_of;

/// The distance, in sectors, that a far chunk counts as when the bandwidth budget is short.
const FAR_DISTANCE: u32 = 3;

impl Replicator {
    /// Returns whether any of a viewer's lists gained or lost a chunk after the given commit.
    #[inline]
    pub(in crate::replication) fn lists_changed_since(&self, viewer: Viewer, commit_number: u64) -> bool {
        self.last_list_change > commit_number
            && lists_of(self.grid, viewer).any(|(list, _)| self.list_changed_commit[list] > commit_number)
    }

    /// Iterates over the chunks that a viewer may see, each with its distance in sectors. `is_hidden` gets the index of
    /// a filtered entity.
    ///
    /// The filtered chunks come last, so that they are the ones that a viewer with too many chunks does not get.
    pub(in crate::replication) fn visible_chunks(
        &self,
        viewer: Viewer,
        is_hidden: impl Fn(u16) -> bool,
    ) -> impl Iterator<Item = (ChunkId, u32)> {
        let filtered = self.filtered_lists.iter().flat_map(move |lists| self.readable_chunks(lists, viewer));
        let shown = filtered.filter(move |&(id, _)| !is_hidden(self.chunks[id as usize].entity(0)));
        self.readable_chunks(&self.lists, viewer).chain(shown)
    }

    fn readable_chunks(&self, lists: &LinkedLists, viewer: Viewer) -> impl Iterator<Item = (ChunkId, u32)> {
        let may_read = move |id: &usize| self.chunks[*id].key.readers.include(viewer);
        lists_of(self.grid, viewer).flat_map(move |(list, distance)| {
            let distance_of =
                move |id: usize| if self.chunks[id].key.is_far { FAR_DISTANCE } else { distance };
            lists.iter(list).filter(may_read).map(move |id| (id as u32, distance_of(id)))
        })
    }
}
