//! The client's replicas of lists and maps. Updates wait in a queue until the game polls, and are then applied one edit at a
//! time. So when the game handles an event, the collection is as that event describes it.

use std::collections::{HashMap, VecDeque};

use roomcast_wire::limits::{MAX_CLIENT_COLLECTION_BYTES, MAX_COLLECTION_BYTES};
use roomcast_wire::table::{CollectionField, ListField, MapField};
use roomcast_wire::{Cursor, EntityId, Malformed, Tick};

use super::room_view::RoomView;
use super::{Client, Event, Item};
use crate::protocol::Translation;
use crate::replication::{EntityRecord, ReplicatedState};
use crate::world::{Edit, ItemTranscoder, ListView, MapView, RawItem, RawItems, Subject, localise};

/// What the server has sent about one collection.
#[derive(Debug)]
pub(super) enum Update {
    Whole(Box<[u8]>),
    /// Encoded edits, of which this many bytes have been applied.
    Edits(Box<[u8]>, usize),
    Forget,
    /// The entity is still visible, and the collection is not. Its items are removed, and then it is dropped.
    Drop,
}

impl Update {
    /// Returns the memory that the update uses while it waits.
    fn size(&self) -> usize {
        let bytes = match self {
            Self::Whole(bytes) | Self::Edits(bytes, _) => bytes.len(),
            Self::Forget | Self::Drop => 0,
        };
        bytes + size_of::<(Target, Self)>()
    }
}

/// One collection of one entity.
#[derive(Debug, Clone, Copy)]
pub(super) struct Target {
    pub(super) entity: EntityId,
    pub(super) field: CollectionField,
    pub(super) part: usize,
    pub(super) max_items: usize,
}

impl Target {
    fn key(self) -> (EntityId, CollectionField) {
        (self.entity, self.field)
    }
}

#[derive(Debug, Default)]
struct Replica {
    items: RawItems,
    /// The server has stopped updating it. It stays readable for as long as the client has the part that it belongs to.
    is_forgotten: bool,
}

impl Replica {
    /// Returns the memory that the replica uses, roughly.
    fn size(&self) -> usize {
        size_of::<(Target, Self)>() + self.items.capacity_bytes()
    }
}

/// What the client knows of the entity that a collection belongs to.
#[derive(Debug, Clone, Copy)]
struct Presence {
    /// The game has been told of the entity, and has not been told that it disappeared.
    is_reported: bool,
    /// The client has the entity, and its part that holds the collection.
    has_part: bool,
}

/// The result of one step of [`Collections::poll`].
#[derive(Debug)]
enum Progress {
    Event(Event),
    /// A collection has arrived, so its entity may now be whole.
    Arrived(EntityId),
}

#[derive(Debug, Default)]
pub(super) struct Collections {
    replicas: HashMap<(EntityId, CollectionField), Replica>,
    replica_bytes: usize,
    updates: VecDeque<(Target, Update)>,
    pub(super) queued_bytes: usize,
    forgotten: Vec<Target>,
    /// The server has sent an update that cannot be applied.
    pub(super) is_corrupt: bool,
}

impl Collections {
    pub(super) fn queue(&mut self, target: Target, update: Update) {
        self.queued_bytes += update.size();
        self.updates.push_back((target, update));
    }

    fn requeue(&mut self, target: Target, update: Update) {
        self.queued_bytes += update.size();
        self.updates.push_front((target, update));
    }

    /// Queues the removal of the forgotten collections that the game can no longer ask for.
    fn drop_forgotten(&mut self, presence: impl Fn(Target) -> Presence) {
        let Self { forgotten, updates, queued_bytes, .. } = self;
        for target in forgotten.extract_if(.., |target| !presence(*target).has_part) {
            *queued_bytes += Update::Drop.size();
            updates.push_back((target, Update::Drop));
        }
    }

    /// Applies updates until one has something to report. Edits are reported only for an entity that the game has.
    fn poll(
        &mut self,
        translation: Option<&Translation>,
        presence: impl Fn(Target) -> Presence,
    ) -> Result<Option<Progress>, Malformed> {
        while let Some((target, update)) = self.updates.pop_front() {
            self.queued_bytes -= update.size();
            let size = |this: &Self| this.replicas.get(&target.key()).map_or(0, Replica::size);
            let size_before = size(self);
            // Since a drop was queued, the collection may have returned with its entity, and have been forgotten again.
            if matches!(update, Update::Drop) && presence(target).has_part {
                self.forgotten.retain(|other| other.key() != target.key());
                self.forgotten.push(target);
                continue;
            }
            let is_reported = presence(target).is_reported;
            let transcoder = translation.and_then(|translation| translation.items(target.field));
            let progress = self.apply(target, update, is_reported.then_some(transcoder));
            self.replica_bytes = self.replica_bytes + size(self) - size_before;
            if self.replica_bytes > MAX_CLIENT_COLLECTION_BYTES {
                return Err(Malformed);
            }
            if let Some(progress) = progress? {
                return Ok(Some(progress));
            }
        }
        Ok(None)
    }

    /// Applies an update, or its next edit. `reporting` is `Some` if edits are events.
    fn apply(
        &mut self,
        target: Target,
        update: Update,
        reporting: Option<Option<ItemTranscoder<'_>>>,
    ) -> Result<Option<Progress>, Malformed> {
        let (edit_bytes, applied) = match update {
            Update::Whole(bytes) => {
                let items = RawItems::read(&bytes, target.max_items)?;
                let replica = self.replicas.entry(target.key()).or_default();
                if std::mem::take(&mut replica.is_forgotten) {
                    self.forgotten.retain(|other| other.key() != target.key());
                }
                if reporting.is_some() {
                    let mut edits = Vec::new();
                    replica.items.write_difference(&items, &mut edits);
                    self.requeue(target, Update::Edits(edits.into(), 0));
                } else {
                    replica.items = items;
                }
                return Ok(Some(Progress::Arrived(target.entity)));
            }
            Update::Forget => {
                if !std::mem::replace(
                    &mut self.replicas.get_mut(&target.key()).ok_or(Malformed)?.is_forgotten,
                    true,
                ) {
                    self.forgotten.push(target);
                }
                return Ok(None);
            }
            Update::Drop => {
                let Some(replica) =
                    self.replicas.get_mut(&target.key()).filter(|replica| replica.is_forgotten)
                else {
                    return Ok(None);
                };
                let (Some(last), Some(_)) = (replica.items.len().checked_sub(1), reporting) else {
                    self.replicas.remove(&target.key());
                    return Ok(None);
                };
                let event = apply_edit(&mut replica.items, target, Edit::Remove(last), reporting)?;
                self.requeue(target, Update::Drop);
                return Ok(event);
            }
            Update::Edits(bytes, applied) => (bytes, applied),
        };
        let items = &mut self.replicas.get_mut(&target.key()).ok_or(Malformed)?.items;
        let mut unread = Cursor::new(&edit_bytes[applied..]);
        if unread.is_empty() {
            return Ok(None);
        }
        // The game sees a *clear* as the removal of each item, starting with the last.
        let (edit, applied) = match Edit::read(&mut unread)? {
            Edit::Clear if reporting.is_some() && !items.is_empty() => {
                (Edit::Remove(items.len() - 1), applied)
            }
            edit => (edit, edit_bytes.len() - unread.rest().len()),
        };
        let event = apply_edit(items, target, edit, reporting)?;
        self.requeue(target, Update::Edits(edit_bytes, applied));
        Ok(event)
    }
}

fn apply_edit(
    items: &mut RawItems,
    Target { entity, field, max_items, .. }: Target,
    edit: Edit<'_>,
    reporting: Option<Option<ItemTranscoder<'_>>>,
) -> Result<Option<Progress>, Malformed> {
    let event = reporting.and_then(|transcoder| {
        let is_map = transcoder.is_some_and(|transcoder| transcoder.key.is_some());
        let local = |raw: Option<RawItem<'_>>| {
            localise(raw?, transcoder)
                .map(|(key, value)| (key.len(), [key, value].concat().into_boxed_slice()))
        };
        let (index, old, new) = match edit {
            Edit::Insert(index, new) => (index, None, local(Some(new))),
            Edit::Replace(index, new) => (index, local(items.get(index)), local(Some(new))),
            Edit::Remove(index) => (index, local(items.get(index)), None),
            Edit::Clear => return None,
        };
        let item = |encoded| Item { field, index, encoded };
        // A map hides an entry that this client cannot read. A list keeps its place, so that the indices are the server's.
        Some(match (edit, is_map, old.is_some(), new.is_some()) {
            (Edit::Replace(..), ..) if old == new => return None,
            (_, true, false, false) => return None,
            (Edit::Insert(..), ..) | (_, true, false, true) => Event::ItemAdded { entity, item: item(new) },
            (Edit::Remove(_), ..) | (_, true, true, false) => Event::ItemRemoved { entity, item: item(old) },
            _ => Event::ItemChanged { entity, item: item(new) },
        })
    });
    // On the way to a whole update, a replica can hold the items of both versions.
    items.apply(edit, (2 * max_items, 2 * MAX_COLLECTION_BYTES)).or(Err(Malformed))?;
    Ok(event.map(Progress::Event))
}

fn presence(state: &ReplicatedState, target: Target) -> Presence {
    let record = state.records.find(target.entity).map(|record_index| state.records.get(record_index));
    Presence {
        is_reported: record.is_some_and(|record| record.is_reported),
        has_part: record.is_some_and(|record| record.has_part(target.part)),
    }
}

impl RoomView {
    /// Returns whether one of the lists and maps in a part of an entity has not arrived.
    #[inline]
    pub(super) fn lacks_collections(&self, record: &EntityRecord, part: usize) -> bool {
        self.state.layout.kind(record.kind).collections_in(part).any(|layout| {
            !self
                .collections
                .replicas
                .contains_key(&(record.id, CollectionField { kind: record.kind, index: layout.field }))
        })
    }

    /// Returns whether the game has the edits of `tick`, or has waited long enough for them.
    pub(super) fn has_items_of(&self, tick: Tick) -> bool {
        self.state.layout.max_collections == 0
            || self.collections.updates.is_empty() && self.state.has_passed_fence(tick, self.timeout_ticks)
            || self.state.newest().is_some_and(|newest| newest.since(tick) >= self.timeout_ticks.into())
    }

    /// Applies the queued updates until one causes an event.
    #[inline]
    pub(super) fn poll_items(&mut self) -> Option<Event> {
        if self.state.layout.max_collections == 0 {
            return None;
        }
        self.collections.drop_forgotten(|target| presence(&self.state, target));
        loop {
            match self.collections.poll(self.translation.as_deref(), |target| presence(&self.state, target)) {
                Ok(None) => return None,
                Ok(Some(Progress::Event(event))) => return Some(event),
                Ok(Some(Progress::Arrived(entity))) => {
                    let Some(record_index) = self.state.records.find(entity) else { continue };
                    let record = self.state.records.get(record_index);
                    if !record.is_reported || record.reported_owner != self.owner(record_index) {
                        self.state.records.mark_dirty(record_index);
                    }
                    if let Some(event) = self.poll_changes() {
                        return Some(event);
                    }
                }
                Err(Malformed) => {
                    self.collections = Collections { is_corrupt: true, ..Collections::default() }
                }
            }
        }
    }
}

impl Client {
    /// Returns the items of a list, if this client may see the field.
    pub fn list<T>(&self, subject: impl Into<Subject>, field: ListField<T>) -> Option<ListView<'_, T>> {
        let (items, translation) = self.items(subject.into(), field.field)?;
        Some(ListView { items, translation, field })
    }

    /// Returns the entries of a map, if this client may see the field.
    pub fn map<K, V>(&self, subject: impl Into<Subject>, field: MapField<K, V>) -> Option<MapView<'_, K, V>> {
        let (items, translation) = self.items(subject.into(), field.field)?;
        Some(MapView { items, translation, field })
    }

    fn items(
        &self,
        subject: Subject,
        field: CollectionField,
    ) -> Option<(&RawItems, Option<ItemTranscoder<'_>>)> {
        let view = &self.room_view;
        let record = view.state.records.get(view.find(subject)?);
        let transcoder = view.translation.as_ref().map(|translation| translation.items(field));
        match view.collections.replicas.get(&(record.id, field)) {
            Some(replica) => Some((&replica.items, transcoder.flatten())),
            // A collection that the server lacks is empty.
            None => (record.kind == field.kind && matches!(transcoder, Some(None)))
                .then_some((RawItems::EMPTY, None)),
        }
    }
}
