//! Keeps one client's copies of lists and maps up to date. A client has the collections of the parts in the chunks that it
//! subscribes to, so they follow the same rules of visibility as the other fields.
//!
//! Unlike other state, they are sent on the ordered channel: first whole, and then as each tick's edits. A client that has
//! a large backlog is sent nothing, and gets the whole collection again when it has caught up. So edits never pile up.

use roomcast_wire::limits::MAX_COLLECTION_BACKLOG_BYTES;

use super::format::slots_of;
use super::{ClientView, Replicator};
use crate::protocol::{CollectionId, Rest, ToClient};
use crate::world::World;

/// One collection that the client may see, or that it has not yet been told to forget.
#[derive(Debug, Clone, Copy)]
struct Watched {
    id: CollectionId,
    /// The collection's slot among those of its entity.
    slot: u8,
    is_visible: bool,
    /// The revision that the client has been sent, if any.
    revision: Option<u64>,
}

impl Watched {
    fn key(&self) -> (u16, u32, u8) {
        (self.id.entity.index, self.id.entity.generation, self.id.field)
    }
}

/// Memory that all the clients of a loop share.
#[derive(Debug, Default)]
pub(crate) struct SyncBuffer(Vec<Watched>);

#[derive(Debug, Default)]
pub(crate) struct CollectionSync {
    watched: Vec<Watched>,
    /// Whether a message was held back.
    is_behind: bool,
    /// The key and the size of the last collection that was sent whole.
    last_whole: (u16, u32, u8),
    last_whole_bytes: usize,
}

impl CollectionSync {
    pub(crate) fn reset(&mut self) {
        self.watched.clear();
        self.watched.shrink_to(64);
        self.is_behind = false;
        self.last_whole = Default::default();
        self.last_whole_bytes = 0;
    }

    /// Sends what the client lacks after a commit. `has_rescanned` means that the view's subscriptions may have changed.
    /// `try_send` queues a message on the ordered channel, or returns `false` if the backlog is over the given size.
    pub(crate) fn sync(
        &mut self,
        (world, replicator): (&World, &Replicator),
        (view, has_rescanned): (&ClientView, bool),
        SyncBuffer(visible): &mut SyncBuffer,
        try_send: impl FnMut(ToClient<'_>, usize) -> bool,
    ) {
        let chunks = || {
            let chunks = view.visible_chunks().map(|id| &replicator.chunks[id as usize]);
            chunks.flat_map(|chunk| {
                world
                    .layout
                    .kind(chunk.key.kind)
                    .collections_in(chunk.key.part.into())
                    .map(move |layout| (chunk, layout))
            })
        };
        let is_reshaped = has_rescanned
            || chunks().any(|(chunk, _)| {
                chunk.is_changed_in(replicator.commit_number) && chunk.is_reshaped_within(1)
            });
        if is_reshaped {
            visible.clear();
            for (chunk, layout) in chunks() {
                visible.extend(slots_of(chunk.occupied).map(|slot| {
                    let entity = world.slots()[usize::from(chunk.entity(slot))].id;
                    let id = CollectionId { entity, kind: chunk.key.kind.0, field: layout.field };
                    Watched { id, slot: layout.slot, is_visible: true, revision: None }
                }));
            }
            self.watch(visible);
        }
        if is_reshaped || self.is_behind || world.collections.was_edited() {
            self.send_changes(world, try_send);
        }
    }

    /// Replaces the watched collections. Those that the client has, and may no longer see, stay until it has been told.
    fn watch(&mut self, visible: &mut Vec<Watched>) {
        visible.sort_unstable_by_key(Watched::key);
        // An entity with far detail is in two chunks.
        visible.dedup_by_key(|watched| watched.key());
        self.watched.retain_mut(|before| {
            let found = visible.binary_search_by_key(&before.key(), Watched::key);
            if let Ok(index) = found {
                visible[index].revision = before.revision;
            }
            before.is_visible = false;
            found.is_err() && before.revision.is_some()
        });
        self.watched.extend_from_slice(visible);
    }

    fn send_changes(&mut self, world: &World, mut try_send: impl FnMut(ToClient<'_>, usize) -> bool) {
        let needs_whole = self.send_edits(world, &mut try_send);
        if needs_whole && !self.is_behind {
            self.send_wholes(world, &mut try_send);
        }
    }

    /// Sends the edits and the *forget items* messages. Returns whether any collection must be sent whole.
    fn send_edits(&mut self, world: &World, mut try_send: impl FnMut(ToClient<'_>, usize) -> bool) -> bool {
        // A whole collection must not hold back the edits that follow it, or it would be sent whole again and again.
        let max_backlog = 2 * MAX_COLLECTION_BACKLOG_BYTES + self.last_whole_bytes;
        let mut is_behind = false;
        let mut needs_whole = false;
        let mut send = |message| {
            is_behind = is_behind || !try_send(message, max_backlog);
            !is_behind
        };
        self.watched.retain_mut(|Watched { id, slot, is_visible, revision }| {
            if !*is_visible {
                return !send(ToClient::ForgetItems { of: *id });
            }
            let collection = world.collections.get(id.entity.index(), *slot);
            if *revision != Some(collection.revision) {
                match revision.and_then(|revision| collection.edits_since(revision)) {
                    Some(edits) if send(ToClient::EditItems { of: *id, edits: Rest(edits) }) => {
                        *revision = Some(collection.revision)
                    }
                    _ => needs_whole = true,
                }
            }
            true
        });
        self.is_behind = is_behind;
        needs_whole
    }

    /// Sends the collections that edits cannot update. They take turns (round robin), so that none starves the others.
    /// All the watched collections must be visible, and so sorted.
    fn send_wholes(&mut self, world: &World, mut try_send: impl FnMut(ToClient<'_>, usize) -> bool) {
        let first = self.watched.partition_point(|watched| watched.key() <= self.last_whole);
        let (earlier, later) = self.watched.split_at_mut(first);
        for watched in later.iter_mut().chain(earlier) {
            let collection = world.collections.get(watched.id.entity.index(), watched.slot);
            if watched.revision == Some(collection.revision) {
                continue;
            }
            let items = collection.items.bytes();
            if !try_send(ToClient::Items { of: watched.id, items: Rest(items) }, MAX_COLLECTION_BACKLOG_BYTES)
            {
                self.is_behind = true;
                return;
            }
            watched.revision = Some(collection.revision);
            self.last_whole = watched.key();
            self.last_whole_bytes = items.len();
        }
    }
}
