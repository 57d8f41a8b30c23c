//! The room's API for entities: spawning, fields, ownership and visibility.

use glam::Vec3;
use roomcast_wire::{Audience, EntityId, FieldValue, PlayerId};

use super::Room;
use super::parenting::ParentError;
use crate::protocol::Refusal;
use crate::world::{Entity, Field, Kind, Subject, Team, WorldError};

impl Room {
    /// Returns the minimum and maximum corners of the box in which players can be. The schema sets it, as the range
    /// of the players' position.
    #[inline]
    pub fn bounds(&self) -> (Vec3, Vec3) {
        self.world.layout.bounds()
    }

    /// Spawns an entity. Each field starts at its default. Without one in the schema, that is zero, or the value in
    /// the range that is nearest to zero.
    ///
    /// # Errors
    /// - [`WorldError::Full`] if the room already holds the maximum number of entities.
    /// - [`WorldError::WrongKind`] if `kind` is the players' kind, or is not in the schema.
    /// - [`WorldError::Invalid`] if `position` is outside the kind's range.
    pub fn spawn(&mut self, kind: Kind, position: Vec3) -> Result<EntityId, WorldError> {
        self.check_kind("spawn", kind)?;
        self.world.spawn(kind, position).map_err(|error| self.field_fault("spawn", kind, 0, error))
    }

    /// Despawns an entity. If it is a spawner's monster, its slot returns to the pool of monsters. Its children stay
    /// where they are, and have no parent afterwards.
    pub fn despawn(&mut self, entity: EntityId) -> Result<(), WorldError> {
        self.check_kind("despawn", self.world.entity(entity)?.kind)?;
        self.remove_entity(entity);
        Ok(())
    }

    /// Despawns an entity, and frees its place in a pool or a quota. It does nothing if the entity does not exist.
    pub(super) fn remove_entity(&mut self, entity: EntityId) {
        if let Some(kind) = self.kind(entity) {
            self.client_spawns.remove(entity, kind);
            self.spawners.release(entity);
            self.detach(entity);
            self.world.despawn(entity);
        }
    }

    /// Returns an entity's kind, or `None` if the entity does not exist.
    #[inline]
    pub fn kind(&self, subject: impl Into<Subject>) -> Option<Kind> {
        self.entity(subject).ok().map(|entity| entity.kind)
    }

    /// Returns the position that was last set for an entity, without quantisation. If its position is a
    /// [`Motion`](crate::Motion), the room advances that position at the start of each tick.
    #[inline]
    pub fn position(&self, subject: impl Into<Subject>) -> Option<Vec3> {
        self.entity(subject).ok().map(|entity| entity.position)
    }

    /// Sets an entity's position. The room's [`Movement`](super::Movement) does not restrict this. If the position is
    /// a motion, its velocity becomes zero.
    ///
    /// In a room that accepts moves, a change to a player's position is a teleport. The client receives
    /// [`Teleported`](crate::Event::Teleported), and the room discards the moves that the client sent before that
    /// event.
    #[inline]
    pub fn set_position(&mut self, subject: impl Into<Subject>, position: Vec3) -> Result<(), WorldError> {
        let before = *self.entity(subject)?;
        let set = self.write_field(before.id, 0, |world| world.set_position(before.id, position));
        set.map_err(|error| self.field_fault("set_position", before.kind, 0, error))?;
        self.detect_teleport(&before);
        Ok(())
    }

    /// Returns a field's value as the clients receive it, rounded to the field's precision. Returns `None` if the
    /// entity does not exist or the field belongs to another kind.
    #[inline]
    pub fn get<T: FieldValue>(&self, subject: impl Into<Subject>, field: Field<T>) -> Option<T> {
        self.world.get(self.entity(subject).ok()?.id, field)
    }

    /// Sets a field. Setting the current value again uses no bandwidth. Setting a player's position field is the same
    /// as calling [`set_position`](Self::set_position).
    ///
    /// Setting a `<parent>` field attaches the entity where it is. From then on, the room carries it when the parent
    /// moves or turns. The error is [`WorldError::NotFound`] if the parent does not exist. It is
    /// [`WorldError::Invalid`] if an entity would be its own ancestor, or would have more than
    /// [`MAX_PARENT_DEPTH`](roomcast_wire::limits::MAX_PARENT_DEPTH) ancestors.
    #[inline]
    pub fn set<T: FieldValue>(
        &mut self,
        subject: impl Into<Subject>,
        field: Field<T>,
        value: T,
    ) -> Result<(), WorldError> {
        let before = *self.entity(subject)?;
        if let Some(parent) = self.proposed_parent(before.id, field, value) {
            self.check_parent(before.id, parent)
                .map_err(|error| self.parent_fault(before.kind, field.index, error))?;
        }
        let set = self.write_field(before.id, field.index, |world| world.set(before.id, field, value));
        set.map_err(|error| self.field_fault("set", field.kind(), field.index, error))?;
        if field.index == 0 {
            self.detect_teleport(&before);
        }
        Ok(())
    }

    /// Returns the player who owns an entity. Each player owns its own [avatar](Self::avatar).
    #[inline]
    pub fn owner(&self, entity: EntityId) -> Option<PlayerId> {
        self.world.entity(entity).ok()?.owner
    }

    /// Sets or clears an entity's owner. The entity is despawned when its owner leaves, unless the schema says
    /// otherwise.
    pub fn set_owner(&mut self, entity: EntityId, owner: Option<PlayerId>) -> Result<(), WorldError> {
        self.check_kind("set_owner", self.world.entity(entity)?.kind)?;
        if let Some(owner) = owner {
            self.entity(owner)?;
        }
        self.world.set_owner(entity, owner)
    }

    /// Returns the team of a player or an entity.
    pub fn team(&self, subject: impl Into<Subject>) -> Option<Team> {
        self.entity(subject).ok()?.team
    }

    /// Sets or clears the team of a player or an entity. If an entity has no team, its team-only data goes to its
    /// owner.
    pub fn set_team(&mut self, subject: impl Into<Subject>, team: Option<Team>) -> Result<(), WorldError> {
        self.edit(subject)?.team = team;
        Ok(())
    }

    /// Sets which players receive an entity. This overrides the audience of its kind.
    pub fn set_audience(
        &mut self,
        subject: impl Into<Subject>,
        audience: Audience,
    ) -> Result<(), WorldError> {
        self.edit(subject)?.audience = audience;
        Ok(())
    }

    /// Hides an entity from all players, or shows it again.
    pub fn set_hidden(&mut self, subject: impl Into<Subject>, hidden: bool) -> Result<(), WorldError> {
        self.edit(subject)?.hidden = hidden;
        Ok(())
    }

    /// Iterates over the entities of a kind.
    pub fn entities(&self, kind: Kind) -> impl Iterator<Item = EntityId> {
        self.world
            .slots()
            .iter()
            .filter(move |entity| entity.alive && entity.kind == kind)
            .map(|entity| entity.id)
    }

    /// Calls `visit` for each entity of a kind. `visit` can change the room. An entity that is spawned during the
    /// loop may or may not be visited.
    pub fn for_each(&mut self, kind: Kind, mut visit: impl FnMut(&mut Self, EntityId)) {
        for index in 0..self.world.slots().len() {
            let entity = &self.world.slots()[index];
            if entity.alive && entity.kind == kind {
                visit(self, entity.id);
            }
        }
    }

    /// Iterates over the entities of a kind that are within `distance` of `point`, with their positions. The order is
    /// unspecified. Only the sectors within that distance are searched.
    pub fn near(&self, kind: Kind, point: Vec3, distance: f32) -> impl Iterator<Item = (EntityId, Vec3)> {
        self.world.near(kind, point, distance).map(|entity| (entity.id, entity.position))
    }

    #[inline]
    pub(super) fn entity(&self, subject: impl Into<Subject>) -> Result<&Entity, WorldError> {
        self.world.entity(match subject.into() {
            Subject::Entity(entity) => entity,
            Subject::Player(player) => self.avatar(player).ok_or(WorldError::NotFound)?,
        })
    }

    fn edit(&mut self, subject: impl Into<Subject>) -> Result<&mut Entity, WorldError> {
        self.world.edit(self.entity(subject)?.id)
    }

    /// Called after the game has set a position. If a player's position has changed, this records a teleport.
    #[inline]
    fn detect_teleport(&mut self, before: &Entity) {
        if before.kind == Kind::PLAYER
            && let Some(player) = before.owner
            && self.world.slots()[before.id.index()].position != before.position
        {
            self.record_teleport(player);
        }
    }

    /// Logs the reason why the game cannot set a parent field, unless the parent has simply gone.
    #[cold]
    fn parent_fault(&mut self, kind: Kind, field: u8, error: ParentError) -> WorldError {
        if error != ParentError::NotFound {
            let (kind, field) = self.world.layout.names(kind, field);
            self.record_fault("set", &format_args!("{kind}.{field}"), &error, Refusal::Internal);
        }
        error.into()
    }

    /// Refuses the kinds that only the room itself may spawn, despawn and assign: avatars and effects.
    pub(super) fn check_kind(&mut self, method: &'static str, kind: Kind) -> Result<(), WorldError> {
        if (1..self.world.layout.effect().index()).contains(&kind.index()) {
            return Ok(());
        }
        let (name, _) = self.world.layout.names(kind, 0);
        Err(self.fault(method, name, WorldError::WrongKind))
    }
}
