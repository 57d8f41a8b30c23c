//! The client's view of its room, and the order in which the game receives events.
//!
//! State and messages are sent separately. An ordered message waits for the state of the tick in which it was
//! sent, so the game can look up the entities that it refers to. Among the events that are ready, entities
//! that appeared or changed come first, then their items, then messages, and then removed entities. The state
//! reports a removal only after the ordered messages that were sent before it have arrived. By then, no mark
//! blocks those messages.
//!
//! An entity's parts are also sent separately. The game does not see the entity until all the parts that this
//! client may see have arrived.
//!
//! With a [`Timeline`], changes, marks and removals also wait until their tick is drawn. Their order is the same.
//!
//! A *non-ordered* message is a message from any other channel. The game receives it after the roster of its
//! room epoch, and before the client's own *left*.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{
    MAX_EFFECT_POOLS, MAX_ENTITIES, MAX_UNPOLLED_BYTES, MAX_UNPOLLED_UNORDERED_BYTES,
};
use roomcast_wire::{Channel, EntityId, PlayerId, Tick, TickTime};

use super::clock::RoomClock;
use super::collections::Collections;
use super::event::{Event, Fields, RosterEntry};
use super::input_history::InputHistory;
use super::interpolation::Interpolation;
use super::predicted_spawns::PredictedSpawns;
use super::timeline::Timeline;
use crate::netcode::RoomName;
use crate::protocol::{Arrival, EffectId, Translation};
use crate::replication::{Completeness, EntityRecord, RecordIndex, ReplicatedState};
use crate::world::{
    EFFECT_POOL_COMPONENT, EFFECT_START_COMPONENT, Kind, Layout, OWNER_PART, PARTS, Subject, TEAM_PART,
};

/// The mask of the components that hold a player's position.
const POSITION_MASK: u64 = 0b111;

/// A room epoch: the period that a connection spends in one room.
#[derive(Debug, Clone, Copy)]
pub(super) struct RoomEpoch {
    /// Only the low byte is sent on the wire.
    pub(super) number: u32,
    pub(super) room: RoomName,
    pub(super) ticks_per_second: u16,
}

/// An ordered message that the game has not yet received.
#[derive(Debug)]
pub(super) enum OrderedMessage {
    Mark { epoch: u32, tick: Tick },
    Roster { epoch: Box<RoomEpoch>, you: PlayerId, arrivals: Vec<Arrival> },
    Entered(Arrival),
    Left(PlayerId),
    Teleported { number: u32, position: Vec3 },
    EffectPool { index: usize, name: Arc<str> },
    Event(Event),
}

#[derive(Debug)]
struct NonOrderedMessage {
    epoch: u32,
    event: Event,
    bytes: usize,
}

#[derive(Debug)]
pub(super) struct RoomView {
    pub(super) state: ReplicatedState,
    pub(super) collections: Collections,
    /// Present only if the server has another version of the schema.
    pub(super) translation: Option<Box<Translation>>,
    /// Whether the client has told this server that it cannot translate its schema.
    pub(super) has_refused_schema: bool,
    pub(super) clock: RoomClock,
    pub(super) inputs: InputHistory,
    pub(super) interpolation: Option<Interpolation>,
    /// Present only if events have been delayed in this room epoch.
    pub(super) timeline: Option<Box<Timeline>>,
    pub(super) spawns: PredictedSpawns,
    /// The client's own player in `epoch`, from the arrival of its roster until the arrival of its *left*.
    pub(super) newest_own_player: Option<PlayerId>,
    /// The newest room epoch from which anything has arrived. `state` belongs to this epoch.
    pub(super) epoch: u32,
    /// The room epoch that was last reported to the game.
    pub(super) reported_epoch: Option<RoomEpoch>,
    /// The client's own player in `reported_epoch`, until it leaves.
    pub(super) own_player: Option<PlayerId>,
    /// The number of the last teleport that was reported to the game in that epoch.
    pub(super) last_teleport: u32,
    /// The last mark that has arrived on the ordered channel, in the epoch that the channel has reached.
    pub(super) last_mark: Option<Tick>,
    /// The number of ticks in one second of that epoch. Nothing waits longer than this for state.
    pub(super) timeout_ticks: u16,
    pub(super) avatars: BTreeMap<PlayerId, EntityId>,
    effect_names: Vec<Option<Arc<str>>>,
    /// The ordered messages, each with the size that it adds to `ordered_bytes`.
    ordered: VecDeque<(OrderedMessage, usize)>,
    ordered_bytes: usize,
    /// Sorted by room epoch, and then by arrival.
    non_ordered: VecDeque<NonOrderedMessage>,
    non_ordered_bytes: usize,
    /// Whether a message was refused because the queues were full. The link may still be storing it.
    pub(super) has_refused: bool,
    /// See [`Client::skip_state`](super::Client::skip_state).
    pub(super) skips_state: bool,
}

impl RoomView {
    pub(super) fn new(layout: Arc<Layout>) -> Self {
        Self {
            state: ReplicatedState::new(layout),
            collections: Collections::default(),
            translation: None,
            has_refused_schema: false,
            clock: RoomClock::default(),
            inputs: InputHistory::default(),
            interpolation: None,
            timeline: None,
            spawns: PredictedSpawns::default(),
            newest_own_player: None,
            epoch: 0,
            reported_epoch: None,
            own_player: None,
            last_teleport: 0,
            last_mark: None,
            timeout_ticks: u16::MAX,
            avatars: BTreeMap::new(),
            effect_names: Vec::new(),
            ordered: VecDeque::new(),
            ordered_bytes: 0,
            non_ordered: VecDeque::new(),
            non_ordered_bytes: 0,
            has_refused: false,
            skips_state: false,
        }
    }

    /// Discards the state, and begins a later room epoch.
    pub(super) fn begin_epoch(&mut self, epoch: u32) {
        self.epoch = epoch;
        self.state = ReplicatedState::new(Arc::clone(&self.state.layout));
        self.collections = Collections::default();
        self.clock = RoomClock::default();
        self.inputs.begin_epoch();
        self.timeline = None;
        self.newest_own_player = None;
        if self.interpolation.is_some() {
            self.state.enable_history();
        }
    }

    /// Releases the events up to the render time, or all of them if events are not delayed.
    pub(super) fn advance_timeline(&mut self) {
        let delays_events = self.interpolation.as_ref().is_some_and(|settings| settings.delays_events);
        if let Some(time) = self.clock.drawn().filter(|_| delays_events && self.newest_own_player.is_some()) {
            let timeline = self.timeline.get_or_insert_with(|| Box::new(Timeline::new(&self.state)));
            timeline.advance(time.tick, &mut self.state);
        } else if let Some(timeline) = &mut self.timeline {
            timeline.flush(&mut self.state);
        }
    }

    /// Stops delaying events, because the client is leaving the room and its state is about to be discarded.
    pub(super) fn end_timeline(&mut self) {
        self.newest_own_player = None;
        self.advance_timeline();
    }

    /// Returns the newest tick that the game may see, if events are delayed.
    #[inline]
    pub(super) fn horizon(&self) -> Option<Tick> {
        self.timeline.as_ref()?.horizon()
    }

    pub(super) fn has_capacity(&self, channel: Channel) -> bool {
        self.ordered_bytes + self.collections.queued_bytes + self.non_ordered_bytes <= MAX_UNPOLLED_BYTES
            && (channel == Channel::Ordered || self.non_ordered_bytes <= MAX_UNPOLLED_UNORDERED_BYTES)
    }

    /// Returns whether the link may be storing a refused message for which the queues have space again.
    pub(super) fn can_take_refused(&self) -> bool {
        self.has_refused && self.has_capacity(Channel::Unordered)
    }

    pub(super) fn queue(&mut self, queued: OrderedMessage, bytes: usize) {
        let bytes = bytes + size_of::<(OrderedMessage, usize)>();
        self.ordered.push_back((queued, bytes));
        self.ordered_bytes += bytes;
    }

    pub(super) fn queue_non_ordered(&mut self, epoch: u32, event: Event, bytes: usize) {
        let bytes = bytes + size_of::<NonOrderedMessage>();
        let index = self.non_ordered.partition_point(|other| epochs_since(other.epoch, epoch) <= 0);
        self.non_ordered.insert(index, NonOrderedMessage { epoch, event, bytes });
        self.non_ordered_bytes += bytes;
    }

    /// Returns the room epoch that the game is in, unless the player has left or the server has begun a later
    /// epoch.
    #[inline]
    pub(super) fn active_epoch(&self) -> Option<&RoomEpoch> {
        self.reported_epoch.as_ref().filter(|epoch| epoch.number == self.epoch && self.own_player.is_some())
    }

    #[inline]
    pub(super) fn now(&self) -> TickTime {
        let ticks_per_second = self.reported_epoch.as_ref().map_or(1, |epoch| epoch.ticks_per_second);
        let newest = self.state.newest().unwrap_or_default();
        let tick = self.horizon().filter(|&horizon| newest.since(horizon) > 0).unwrap_or(newest);
        TickTime { tick, fraction: 0.0, ticks_per_second }
    }

    /// Returns the components from which the game reads the fields in one part of an entity.
    #[inline]
    pub(super) fn components(&self, record_index: RecordIndex, part: usize) -> &[u32] {
        match &self.timeline {
            Some(timeline) if part == 0 && self.state.records.get(record_index).is_reported => {
                timeline.components(record_index)
            }
            _ => self.state.records.components(record_index),
        }
    }

    #[inline]
    pub(super) fn find(&self, subject: Subject) -> Option<RecordIndex> {
        self.active_epoch()?;
        let record_index = self.state.records.find(match subject {
            Subject::Entity(entity) => entity,
            Subject::Player(player) => *self.avatars.get(&player)?,
        })?;
        (self.state.records.get(record_index).is_reported || self.is_whole(record_index))
            .then_some(record_index)
    }

    /// Returns whether every part of an entity that this client may see has arrived. The client knows whether
    /// it is the owner, but only a complete tick shows whether it is on the entity's team.
    fn is_whole(&self, record_index: RecordIndex) -> bool {
        let record = self.state.records.get(record_index);
        if (0..PARTS.len()).any(|part| record.has_part(part) && self.lacks_collections(record, part)) {
            return false;
        }
        match self.state.records.completeness(record_index) {
            Completeness::Confirmed => true,
            Completeness::TimedOut => !self.lacks_own_part(record),
            Completeness::Unknown => !self.lacks_own_part(record) && !self.lacks(record, TEAM_PART),
        }
    }

    fn lacks(&self, record: &EntityRecord, part: usize) -> bool {
        !record.has_part(part) && !self.state.layout.kind(record.kind).parts[part].is_empty()
    }

    fn lacks_own_part(&self, record: &EntityRecord) -> bool {
        record.owner == self.own_player
            && (self.lacks(record, OWNER_PART) || self.lacks_collections(record, OWNER_PART))
    }

    /// Returns an entity's owner. If the ownership passes to the client's own player, this returns the
    /// previous owner until the owner's fields have arrived.
    pub(super) fn owner(&self, record_index: RecordIndex) -> Option<PlayerId> {
        let record = self.state.records.get(record_index);
        if self.lacks_own_part(record) { record.reported_owner } else { record.owner }
    }

    /// Returns whether a message that was sent with this tick can stop waiting for its state. The wait is at
    /// most one second, plus the interpolation delay if events are delayed.
    pub(super) fn has_reached(&self, tick: Tick) -> bool {
        self.state.has_reached(tick, self.timeout_ticks)
            && self.state.is_within(self.horizon(), tick)
            && self.has_items_of(tick)
    }

    #[inline]
    pub(super) fn position(&self, record_index: RecordIndex) -> Vec3 {
        let ReplicatedState { layout, records, .. } = &self.state;
        layout.kind(records.get(record_index).kind).position(self.components(record_index, 0), self.now())
    }

    /// Returns the next event if it is only a player's move.
    ///
    /// This is a fast path. Nearly all events are moves, and this result fits in registers, while an
    /// [`Event`] is copied through memory at every return.
    #[inline]
    pub(super) fn poll_move(&mut self) -> Option<(PlayerId, Vec3)> {
        self.active_epoch().filter(|_| self.timeline.is_none())?;
        let ReplicatedState { layout, records, .. } = &mut self.state;
        let record_index = records.take_dirty_if(|record| {
            let is_player = record.kind == Kind::PLAYER && record.owner.is_some();
            is_player
                && record.is_reported
                && record.has_part(0)
                && (1..=POSITION_MASK).contains(&record.changed)
        })?;
        let axes = &layout.axes;
        let components = &records.components(record_index)[..3];
        let position =
            Vec3::from_array(std::array::from_fn(|axis| axes[axis].restore(components[axis]) as f32));
        Some((records.get(record_index).owner?, position))
    }

    /// Returns the next event. `has_ended` means that no more state will arrive, so no message waits for
    /// state.
    #[inline]
    pub(super) fn poll(&mut self, has_ended: bool) -> Option<Event> {
        self.poll_changes().or_else(|| self.poll_items()).or_else(|| self.poll_messages(has_ended))
    }

    #[inline]
    pub(super) fn poll_changes(&mut self) -> Option<Event> {
        self.active_epoch()?;
        loop {
            let record_index = self.state.records.take_dirty()?;
            if let Some(event) = self.report(record_index) {
                return Some(event);
            }
        }
    }

    fn poll_messages(&mut self, has_ended: bool) -> Option<Event> {
        while self.is_ready(has_ended) {
            if self.is_at_end_of_epoch() {
                if let Some(event) = self.take_non_ordered() {
                    return Some(event);
                }
                // The server does not begin the next epoch until the client has acked the remaining messages
                // of this epoch.
                if !has_ended && (self.active_epoch().is_some() || self.can_take_refused()) {
                    break;
                }
            }
            if let Some(event) = self.hide_leaving_player() {
                return Some(event);
            }
            let (queued, bytes) = self.ordered.pop_front()?;
            self.ordered_bytes -= bytes;
            // An effect pool's name is not an event, but it can make the pool's effects ready to report.
            if let Some(event) = self.apply_ordered(queued).or_else(|| self.poll_changes()) {
                return Some(event);
            }
        }
        if let Some(event) = self.take_non_ordered() {
            return Some(event);
        }
        // A refused message may already have been acked, and then no fence makes removals wait for it.
        if !has_ended && self.can_take_refused() {
            return None;
        }
        let removed = self.state.take_removed(self.horizon(), self.active_epoch()?.ticks_per_second)?;
        Some(self.removed_event(&removed))
    }

    /// Returns whether the next ordered message ends the game's current room epoch.
    fn is_at_end_of_epoch(&self) -> bool {
        match self.ordered.front() {
            Some(&(OrderedMessage::Left(player), _)) => self.own_player == Some(player),
            Some((OrderedMessage::Roster { epoch, .. }, _)) => {
                self.reported_epoch.is_some_and(|reported| reported.number != epoch.number)
            }
            _ => false,
        }
    }

    /// Returns the next non-ordered message of the game's room epoch. Drops the messages of epochs that the
    /// game has left.
    fn take_non_ordered(&mut self) -> Option<Event> {
        loop {
            let first = self.non_ordered.front()?.epoch;
            let reported_epoch = self.reported_epoch.as_ref()?.number;
            if epochs_since(first, reported_epoch) > 0 {
                return None;
            }
            let NonOrderedMessage { event, bytes, .. } = self.non_ordered.pop_front()?;
            self.non_ordered_bytes -= bytes;
            if first == reported_epoch && self.own_player.is_some() {
                return Some(event);
            }
        }
    }

    /// Returns whether there is an ordered message that does not have to wait.
    fn is_ready(&self, has_ended: bool) -> bool {
        match self.ordered.front() {
            Some(&(OrderedMessage::Mark { epoch, tick }, _)) if epoch == self.epoch && !has_ended => {
                self.has_reached(tick)
            }
            front => front.is_some(),
        }
    }

    /// If the next ordered message is a *left*, returns the `Disappeared` event of that player's entity. It
    /// must come first, because no event may refer to a player after its `Left` event.
    fn hide_leaving_player(&mut self) -> Option<Event> {
        let &(OrderedMessage::Left(player), _) = self.ordered.front()? else { return None };
        let record = self.state.records.get_mut(self.find(player.into())?);
        std::mem::take(&mut record.is_reported)
            .then_some(Event::Disappeared { entity: record.id, kind: record.kind })
    }

    fn apply_ordered(&mut self, queued: OrderedMessage) -> Option<Event> {
        match queued {
            OrderedMessage::Mark { .. } => None,
            OrderedMessage::Roster { epoch, you, arrivals } => {
                self.reported_epoch = Some(*epoch);
                self.own_player = Some(you);
                self.last_teleport = 0;
                self.avatars.clear();
                self.effect_names.clear();
                self.spawns.clear();
                let entry = |arrival: Arrival| {
                    let position = self.add_player(arrival)?;
                    Some(RosterEntry { player: arrival.player, is_self: arrival.player == you, position })
                };
                Some(Event::Roster(arrivals.into_iter().filter_map(entry).collect()))
            }
            _ if self.own_player.is_none() => None,
            OrderedMessage::Entered(arrival) => {
                Some(Event::Entered { player: arrival.player, position: self.add_player(arrival)? })
            }
            OrderedMessage::Left(player) => {
                // A spectator's own player is not among the avatars.
                if self.own_player == Some(player) {
                    self.exit_room();
                } else {
                    self.avatars.remove(&player)?;
                }
                Some(Event::Left { player })
            }
            OrderedMessage::Teleported { number, position } => {
                self.last_teleport = number;
                Some(Event::Teleported { position })
            }
            OrderedMessage::EffectPool { index, name } => {
                self.effect_names.resize(self.effect_names.len().max(index + 1).min(MAX_EFFECT_POOLS), None);
                *self.effect_names.get_mut(index)? = Some(name);
                let ReplicatedState { layout, records, .. } = &mut self.state;
                for record_index in records.indices() {
                    if records.get(record_index).kind == layout.effect()
                        && !records.get(record_index).is_reported
                    {
                        records.mark_dirty(record_index);
                    }
                }
                None
            }
            OrderedMessage::Event(event) => Some(event),
        }
    }

    /// Leaves the room, and returns the client's own player in that room.
    pub(super) fn exit_room(&mut self) -> Option<PlayerId> {
        self.avatars.clear();
        self.spawns.clear();
        self.own_player.take()
    }

    /// Adds a player, and returns its position if that is known. Returns `None` if the player was already
    /// added, or if there are too many players.
    fn add_player(&mut self, arrival: Arrival) -> Option<Option<Vec3>> {
        if self.avatars.len() >= MAX_ENTITIES || self.avatars.contains_key(&arrival.player) {
            return None;
        }
        self.avatars.insert(arrival.player, arrival.avatar);
        let Some(record_index) = self.find(arrival.avatar.into()) else { return Some(arrival.position) };
        self.state.records.get_mut(record_index).changed = 0;
        self.state.records.mark_dirty(record_index);
        Some(Some(self.position(record_index)))
    }

    /// Returns the event for an entity that has appeared or changed. Returns `None` if the entity is not
    /// whole, if its player or its effect pool is not yet known, or if the timeline delays the event.
    #[inline]
    fn report(&mut self, record_index: RecordIndex) -> Option<Event> {
        let &EntityRecord { id: entity, kind, owner, reported_owner, mut changed, is_reported, .. } =
            self.state.records.get(record_index);
        if !(is_reported || self.is_whole(record_index)) {
            return None;
        }
        let current_owner = self.owner(record_index);
        if let Some(timeline) = &mut self.timeline {
            let is_own_avatar = kind == Kind::PLAYER && owner == self.own_player;
            changed = timeline.present(&self.state, record_index, !is_own_avatar)?;
            if is_reported && changed == 0 && current_owner == reported_owner {
                return None;
            }
        }
        self.state.records.get_mut(record_index).reported_owner = current_owner;
        if !is_reported {
            let event = self.appeared_event(record_index)?;
            // A player that becomes visible also gets a `Moved` event, for a game that tracks only players.
            self.keep_changes(record_index, if kind == Kind::PLAYER { changed & POSITION_MASK } else { 0 });
            self.state.records.get_mut(record_index).is_reported = true;
            return Some(event);
        }
        if kind == Kind::PLAYER
            && changed & POSITION_MASK != 0
            && let Some(player) = owner
        {
            self.keep_changes(record_index, changed & !POSITION_MASK);
            return Some(Event::Moved { player, position: self.position(record_index) });
        }
        self.keep_changes(record_index, 0);
        let fields = self.state.layout.kind(kind).fields.iter().enumerate();
        let bits =
            fields.fold(0, |bits, (index, field)| bits | u64::from(changed & field.mask() != 0) << index);
        (kind != self.state.layout.effect())
            .then_some(Event::Changed { entity, fields: Fields { kind, bits } })
    }

    /// Sets the changed components that must still be reported, and queues the record again if there are any.
    #[inline]
    fn keep_changes(&mut self, record_index: RecordIndex, changed: u64) {
        self.state.records.get_mut(record_index).changed = changed;
        if let Some(timeline) = &mut self.timeline {
            timeline.keep_changes(record_index, changed);
        }
        if changed != 0 {
            self.state.records.mark_dirty(record_index);
        }
    }

    fn appeared_event(&self, record_index: RecordIndex) -> Option<Event> {
        let record = self.state.records.get(record_index);
        let components = self.state.records.components(record_index);
        if record.kind == self.state.layout.effect() {
            let name = self.effect_names.get(components[EFFECT_POOL_COMPONENT] as usize)?.clone()?;
            let now = self.now();
            let ticks = now.tick.since(Tick(components[EFFECT_START_COMPONENT])).max(0) as u64;
            let age = Duration::from_secs(ticks) / now.ticks_per_second.into();
            return Some(Event::EffectStarted {
                effect: EffectId(record.id),
                name,
                position: self.position(record_index),
                age,
            });
        }
        let is_known = record.kind != Kind::PLAYER || self.avatars.get(&record.owner?) == Some(&record.id);
        is_known.then_some(Event::Appeared { entity: record.id, kind: record.kind })
    }

    fn removed_event(&self, removed: &EntityRecord) -> Event {
        if removed.kind == self.state.layout.effect() {
            Event::EffectEnded { effect: EffectId(removed.id) }
        } else {
            Event::Disappeared { entity: removed.id, kind: removed.kind }
        }
    }
}

fn epochs_since(epoch: u32, other: u32) -> i32 {
    epoch.wrapping_sub(other).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::{FieldDef, KindDef, Schema};
    use roomcast_wire::{FieldType, Scale};

    #[test]
    fn a_spectator_has_a_player_without_an_avatar_and_is_told_when_it_leaves() {
        const POSITION: FieldDef =
            FieldDef::new("position", FieldType::vector([Scale::new(0.0, 1.0, 1.0); 3]));
        const SCHEMA: Schema = Schema::new("test", 0, &[KindDef::new("Player", &[POSITION])]);
        let mut view = RoomView::new(Arc::new(Layout::new(&SCHEMA)));
        let you = PlayerId::new(7).unwrap();
        let epoch =
            Box::new(RoomEpoch { number: 0, room: RoomName::new("r").unwrap(), ticks_per_second: 30 });
        view.queue(OrderedMessage::Roster { epoch, you, arrivals: Vec::new() }, 0);
        assert_eq!(view.poll(false), Some(Event::Roster(Vec::new())));
        assert_eq!((view.own_player, view.find(you.into())), (Some(you), None));

        view.queue(OrderedMessage::Left(you), 0);
        view.begin_epoch(1);
        assert_eq!(view.poll(false), Some(Event::Left { player: you }));
        assert_eq!(view.own_player, None);
    }
}
