//! The methods with which a game reads the room's state. They return `None` for an entity that is not visible
//! or does not exist.

use std::time::Duration;

use glam::Vec3;
use roomcast_wire::{EntityId, FieldValue, PlayerId, Tick};

use super::Client;
use crate::world::{Field, Kind, Subject};

impl Client {
    /// Returns the name of the room, while the client is in a room.
    pub fn room(&self) -> Option<&str> {
        self.room_view.active_epoch().map(|epoch| epoch.room.as_str())
    }

    /// Returns the client's own player, while the client is in a room.
    pub fn player(&self) -> Option<PlayerId> {
        self.room_view.own_player
    }

    /// Iterates over all players in the room, including those that are not visible, in the order in which
    /// they joined.
    pub fn players(&self) -> impl ExactSizeIterator<Item = PlayerId> {
        self.room_view.avatars.keys().copied()
    }

    /// Returns a player's entity, even if it is not visible.
    pub fn avatar(&self, player: PlayerId) -> Option<EntityId> {
        self.room_view.avatars.get(&player).copied()
    }

    /// Returns the newest tick for which any state has arrived. In an idle room, it can be a second old.
    pub fn tick(&self) -> Option<Tick> {
        self.room_view.active_epoch().and(self.room_view.state.newest())
    }

    /// Returns the tick of the newest position that has arrived for a player or an entity.
    #[doc(hidden)]
    pub fn position_tick(&self, subject: impl Into<Subject>) -> Option<Tick> {
        self.room_view.state.records.get(self.room_view.find(subject.into())?).tick(0)
    }

    /// Returns whether the client has a player or an entity only in [far detail](crate::FarDetail).
    #[doc(hidden)]
    pub fn is_far(&self, subject: impl Into<Subject>) -> bool {
        let record_index = self.room_view.find(subject.into());
        record_index.is_some_and(|index| self.room_view.state.records.get(index).far_interval > 0)
    }

    /// Returns the length of one of the room's ticks.
    pub fn tick_period(&self) -> Option<Duration> {
        self.room_view.active_epoch().map(|epoch| Duration::from_secs(1) / epoch.ticks_per_second.into())
    }

    /// Iterates over the visible entities of a kind.
    pub fn entities(&self, kind: Kind) -> impl Iterator<Item = EntityId> {
        let records = &self.room_view.state.records;
        let reported = records
            .indices()
            .map(|record_index| records.get(record_index))
            .filter(|record| record.is_reported);
        reported
            .filter(move |record| record.kind == kind && self.room_view.active_epoch().is_some())
            .map(|record| record.id)
    }

    /// Returns an entity's kind.
    pub fn kind(&self, subject: impl Into<Subject>) -> Option<Kind> {
        Some(self.room_view.state.records.get(self.room_view.find(subject.into())?).kind)
    }

    /// Returns the player who owns an entity. If the ownership passes to the client's own player, this
    /// returns the previous owner until the owner's fields can be read.
    pub fn owner(&self, entity: EntityId) -> Option<PlayerId> {
        self.room_view.owner(self.room_view.find(entity.into())?)
    }

    /// Returns the newest position of a player or an entity that the server has sent. If events are
    /// [delayed](super::Interpolation::delay_events), it is the position in the tick that is drawn.
    #[inline]
    pub fn position(&self, subject: impl Into<Subject>) -> Option<Vec3> {
        Some(self.room_view.position(self.room_view.find(subject.into())?))
    }

    /// Returns a field's newest value, if this client may see the field. If events are
    /// [delayed](super::Interpolation::delay_events), it is the value in the tick that is drawn.
    #[inline]
    pub fn get<T: FieldValue>(&self, subject: impl Into<Subject>, field: Field<T>) -> Option<T> {
        let record_index = self.room_view.find(subject.into())?;
        let state = &self.room_view.state;
        let record = state.records.get(record_index);
        let field = state.layout.field(record.kind, field).filter(|field| record.has_part(field.part))?;
        T::load(
            &field.ty,
            &self.room_view.components(record_index, field.part)[field.components.clone()],
            self.room_view.now(),
        )
    }
}
