//! The server's view of one client: the chunks that it can see, and the entries in each packet in flight.

use roomcast_wire::SliceWriter;
use roomcast_wire::limits::{MAX_VISIBLE_CHUNKS, PACKET_WINDOW};
use zerocopy::IntoBytes;

use super::entry_cache::EntryCache;
use super::format::{ChunkId, STATE_FRAME, StateHeader};
use super::plan::SendPlan;
use super::redundancy::RedundancyControl;
use super::replicator::{Replicator, Viewer};
use super::subscription::{SentEntry, Stage, Subscription};
use crate::pool::{InlineQueue, prefetch};
use crate::reliability::open_last_frame;

/// The most entries in flight that are tracked. Further entries are sent untracked, so their chunks are sent again.
const MAX_ENTRIES_IN_FLIGHT: usize = 1 << 15;

#[derive(Debug, Clone, Copy)]
struct StatePacket {
    sequence: u64,
    commit_number: u64,
    /// The number of the packet's first entry, counted from the first entry ever sent.
    first_entry: u32,
    entries: u16,
    is_acked: bool,
}

/// The replication state of one client.
///
/// If the client sees up to 12 chunks and acks within a few ticks, all this data is stored inline in its session slot.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct ClientView {
    entries: InlineQueue<SentEntry, 48>,
    packets: InlineQueue<StatePacket, 6>,
    viewer: Option<Viewer>,
    scanned_commit: u64,
    /// The commit of the newest packet that was acked.
    acked_commit: u64,
    redundancy: RedundancyControl,
    /// The number of the entry at the front of `entries`.
    first_entry: u32,
    /// Ordered by chunk.
    subscriptions: InlineQueue<Subscription, 12>,
}

impl ClientView {
    /// Clears the view for another room. It keeps enough memory for a steady tick, and frees the rest. A client that
    /// stops acking uses many times more, and its session slot must not keep that memory.
    pub(crate) fn reset(&mut self) {
        self.subscriptions.reset(64);
        self.packets.reset(64);
        self.entries.reset(512);
        self.viewer = None;
        self.acked_commit = 0;
        self.redundancy = RedundancyControl::default();
    }

    /// Returns whose view was last sent, with the team and the location that it had then.
    pub(crate) fn viewer(&self) -> Option<Viewer> {
        self.viewer
    }

    /// Prefetches the subscriptions, and the oldest packets and entries in flight. If everything has been acked, the
    /// next packet is also recorded there.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.entries.prefetch(12);
        self.packets.prefetch(2);
        prefetch(&self.viewer);
        self.subscriptions.prefetch(10);
    }

    /// Prefetches the same data, if it has outgrown the inline storage.
    #[inline]
    pub(crate) fn prefetch_heap(&self) {
        self.entries.prefetch_heap(48);
        self.packets.prefetch_heap(4);
        self.subscriptions.prefetch_heap(128);
    }

    /// Subscribes to the chunks that the viewer may see after a commit, and returns whether those may have changed.
    /// `is_hidden` says whether the filtered entity with an index is hidden from the viewer.
    #[inline]
    pub(crate) fn update_interest(
        &mut self,
        replicator: &Replicator,
        viewer: Viewer,
        is_hidden: impl Fn(u16) -> bool,
        plan: &mut SendPlan,
    ) -> bool {
        let is_stale =
            self.viewer != Some(viewer) || replicator.lists_changed_since(viewer, self.scanned_commit);
        if is_stale {
            self.scan(replicator, viewer, is_hidden, plan);
        }
        self.scanned_commit = replicator.commit_number;
        is_stale
    }

    pub(super) fn visible_chunks(&self) -> impl Iterator<Item = ChunkId> {
        let visible = self.subscriptions.iter().filter(|it| matches!(it.stage, Stage::Adding | Stage::Held));
        visible.map(|subscription| subscription.chunk)
    }

    /// Chooses this tick's entries, and encodes those that no earlier client has needed.
    pub(crate) fn plan(
        &mut self,
        replicator: &Replicator,
        cache: &mut EntryCache,
        budget_bytes: usize,
        plan: &mut SendPlan,
    ) {
        self.detect_missed_packets();
        let redundancy = self.redundancy.next_tick();

        self.entries.prefetch_heap_end(48);
        plan.begin();
        let subscriptions = &*self.subscriptions;
        for (index, subscription) in subscriptions.iter().enumerate() {
            if let Some(choice) = subscription.choose(replicator, cache, redundancy) {
                plan.push(index, choice);
            }
        }
        plan.trim(budget_bytes, |due| {
            subscriptions[due.index as usize].priority(&due.choice, replicator.commit_number)
        });
    }

    /// Updates the subscriptions to match the chunks that the viewer may see.
    fn scan(
        &mut self,
        replicator: &Replicator,
        viewer: Viewer,
        is_hidden: impl Fn(u16) -> bool,
        plan: &mut SendPlan,
    ) {
        let SendPlan { visible_chunks, merged, .. } = plan;
        visible_chunks.clear();
        visible_chunks.extend(replicator.visible_chunks(viewer, is_hidden).take(MAX_VISIBLE_CHUNKS));
        visible_chunks.sort_unstable();

        let commit_number = replicator.commit_number;
        let no_longer_visible = |previous: &Subscription| match previous.stage {
            Stage::Removed => None,
            Stage::Removing => Some(*previous),
            Stage::Adding | Stage::Held => {
                Some(Subscription::new(previous.chunk, Stage::Removing, commit_number))
            }
        };
        let mut previous = self.subscriptions.iter().peekable();
        merged.clear();
        for &(chunk, distance) in visible_chunks.iter() {
            while let Some(previous) = previous.next_if(|previous| previous.chunk < chunk) {
                merged.extend(no_longer_visible(previous));
            }
            let kept = (previous.next_if(|previous| previous.chunk == chunk))
                .filter(|previous| matches!(previous.stage, Stage::Adding | Stage::Held));
            let mut subscription =
                kept.copied().unwrap_or(Subscription::new(chunk, Stage::Adding, commit_number));
            subscription.distance = distance as u8;
            merged.push(subscription);
        }
        merged.extend(previous.filter_map(no_longer_visible));
        self.subscriptions.assign(merged);
        self.viewer = Some(viewer);
    }

    /// Writes the next piece of the plan at the end of a payload, if there is space to start a piece. Returns whether
    /// the packet needs an ack for it.
    pub(crate) fn write(
        &mut self,
        replicator: &Replicator,
        cache: &mut EntryCache,
        plan: &mut SendPlan,
        (epoch, sequence): (u8, u64),
        out: &mut SliceWriter,
    ) -> bool {
        if !plan.fits(out.remaining()) {
            return false;
        }
        open_last_frame(out, STATE_FRAME);
        let header_at = out.len();
        out.put(&[0; size_of::<StateHeader>()]);

        self.forget_packets(|packet| sequence - packet.sequence > PACKET_WINDOW as u64);
        let commit_number = replicator.commit_number;
        let is_tracked = self.entries.len() < MAX_ENTRIES_IN_FLIGHT;
        let first_entry = self.first_entry.wrapping_add(self.entries.len() as u32);
        let mut entries = 0;
        let mut expected = 0;
        let subscriptions = &mut *self.subscriptions;
        while let Some(due) = plan.take(out.remaining()) {
            let subscription = &mut subscriptions[due.index as usize];
            cache.write(due.choice.entry, expected, subscription.chunk, out);
            expected = subscription.chunk + 1;
            let sent = subscription.on_sent(&due.choice, due.index as usize, commit_number);
            if is_tracked {
                self.entries.push(sent);
            }
            entries += 1;
        }
        if is_tracked && entries > 0 {
            self.packets.push(StatePacket { sequence, commit_number, first_entry, entries, is_acked: false });
        }

        let header = StateHeader::new(plan.finish_piece(), epoch, replicator.tick);
        out.written()[header_at..][..size_of::<StateHeader>()].copy_from_slice(header.as_bytes());
        entries > 0
    }

    /// Updates the subscriptions after the client has acked this packet.
    #[inline]
    pub(crate) fn acked(&mut self, sequence: u64) {
        let Ok(index) = self.packets.binary_search_by_key(&sequence, |packet| packet.sequence) else {
            return;
        };
        self.packets[index].is_acked = true;
        let packet = self.packets[index];
        self.acked_commit = self.acked_commit.max(packet.commit_number);
        self.redundancy.on_delivered();
        self.for_each_entry(&packet, |subscription, entry| {
            subscription.on_acked(entry, packet.commit_number)
        });
    }

    /// Forgets the packets that are older than the newest acked tick. Those that were not acked count as missed.
    #[inline]
    fn detect_missed_packets(&mut self) {
        let acked_commit = self.acked_commit;
        for index in 0..self.packets.partition_point(|packet| packet.commit_number < acked_commit) {
            let packet = self.packets[index];
            if !packet.is_acked {
                self.redundancy.on_missed();
                self.for_each_entry(&packet, |subscription, _| subscription.on_missed(packet.commit_number));
            }
        }
        self.forget_packets(|packet| packet.is_acked || packet.commit_number < acked_commit);
    }

    /// Calls `visit` with each entry of a packet whose chunk still has a subscription.
    #[inline]
    fn for_each_entry(&mut self, packet: &StatePacket, mut visit: impl FnMut(&mut Subscription, &SentEntry)) {
        let start = packet.first_entry.wrapping_sub(self.first_entry) as usize;
        let subscriptions = &mut *self.subscriptions;
        for entry in &self.entries[start..][..packet.entries.into()] {
            let index = match subscriptions.get(usize::from(entry.index)) {
                Some(subscription) if subscription.chunk == entry.chunk => Ok(entry.index.into()),
                _ => subscriptions.binary_search_by_key(&entry.chunk, |subscription| subscription.chunk),
            };
            if let Ok(index) = index {
                visit(&mut subscriptions[index], entry);
            }
        }
    }

    /// Removes the oldest packets, for as long as `is_finished` accepts them.
    #[inline]
    fn forget_packets(&mut self, is_finished: impl Fn(&&StatePacket) -> bool) {
        let mut packets = 0;
        let mut entries = 0;
        for packet in self.packets.iter().take_while(is_finished) {
            packets += 1;
            entries += usize::from(packet.entries);
        }
        if packets > 0 {
            self.packets.remove_front(packets);
            self.entries.remove_front(entries);
            self.first_entry = self.first_entry.wrapping_add(entries as u32);
        }
    }
}
