//! Client authority: the entities that clients spawn, write and hand over, within the rules of the schema.
//!
//! A request is checked against the schema and the limits first, and the game's hook is asked last. A refused request
//! changes nothing.

use std::collections::BTreeMap;

use roomcast_wire::limits::SET_RATE;
use roomcast_wire::table::{Field, FieldUpdate, Kind, KindDef, OwnerLeaves, Ownership};
use roomcast_wire::{AnyValue, Audience, EntityId, FieldValue, MAX_FIELD_COMPONENTS, PlayerId, decode};

use super::relay::RelayLimiters;
use super::{Game, Room};
use crate::netcode::ClientId;
use crate::protocol::{DespawnEntity, Refusal, Request, SetOwner, SpawnEntity, ToClient};
use crate::rate_limiter::RateLimiter;
use crate::stopwatch::Hook;
use crate::world::{Entity, WorldError};

/// One player's rate limits on what it does with client authority.
#[derive(Debug, Default)]
pub(super) struct AuthorityLimiters {
    pub(super) relays: RelayLimiters,
    sets: RateLimiter,
}

/// Counts the entities that clients have spawned.
///
/// An entity counts against the client id that spawned it, and not against its owner. So a player cannot escape its
/// quota by giving entities away or by joining again, and cannot fill another player's quota.
#[derive(Debug, Default)]
pub(super) struct ClientSpawns {
    /// The client that spawned each entity, by the entity's index.
    spawned_by: Vec<Option<ClientId>>,
    /// The counts by kind and client. The client `None` stands for the whole room.
    counts: BTreeMap<(u8, Option<ClientId>), u32>,
    /// The entities whose owner left an empty room, and which pass to the next player.
    orphans: Vec<EntityId>,
    /// The player who left each orphan. A saved orphan names that owner, so that it is an orphan again when it is restored.
    former_owners: BTreeMap<EntityId, PlayerId>,
}

impl ClientSpawns {
    fn count(&self, kind: Kind, client: Option<ClientId>) -> u32 {
        self.counts.get(&(kind.0, client)).copied().unwrap_or(0)
    }

    pub(super) fn former_owner(&self, orphan: EntityId) -> Option<PlayerId> {
        self.former_owners.get(&orphan).copied()
    }

    pub(super) fn spawned_by(&self, entity: EntityId) -> Option<ClientId> {
        *self.spawned_by.get(entity.index())?
    }

    pub(super) fn add(&mut self, entity: EntityId, kind: Kind, client: ClientId) {
        self.spawned_by.resize(self.spawned_by.len().max(entity.index() + 1), None);
        self.spawned_by[entity.index()] = Some(client);
        for counted in [None, Some(client)] {
            *self.counts.entry((kind.0, counted)).or_default() += 1;
        }
    }

    /// Call it when any entity is despawned.
    pub(super) fn remove(&mut self, entity: EntityId, kind: Kind) {
        let Some(client) = self.spawned_by.get_mut(entity.index()).and_then(Option::take) else { return };
        for counted in [None, Some(client)] {
            match self.count(kind, counted) {
                ..=1 => self.counts.remove(&(kind.0, counted)),
                count => self.counts.insert((kind.0, counted), count - 1),
            };
        }
    }
}

impl Room {
    /// Handles the built-in calls that spawn and despawn an entity, and that change its owner.
    pub(super) fn entity_call(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        request: Request<'_>,
    ) -> Result<(), Refusal> {
        if let Some((spawn, responder)) = request.read()? {
            let entity = self.spawn_for_client(game, from, &spawn)?;
            self.answer_built_in_call(responder, &entity);
        } else if let Some((DespawnEntity(entity), responder)) = request.read()? {
            self.despawn_for_client(game, from, entity)?;
            self.answer_built_in_call(responder, &());
        } else {
            let (SetOwner { entity, owner }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
            self.set_owner_for_client(game, from, entity, owner)?;
            self.answer_built_in_call(responder, &());
        }
        Ok(())
    }

    /// Handles a client's message that sets a field.
    pub(super) fn receive_set(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        entity: EntityId,
        update: &[u8],
    ) {
        let now = self.time();
        let Some(player) = self.players.get_mut(from) else { return };
        let handled = if player.authority().sets.allows(now, SET_RATE, 1) {
            decode(update)
                .map_err(Refusal::from)
                .and_then(|update| self.set_for_client(game, from, entity, update))
        } else {
            Err(Refusal::TooFrequent)
        };
        if let Err(refusal) = handled {
            let [kind, field] = update.first_chunk().copied().unwrap_or_default();
            self.outputs.send_control(
                Some(from),
                ToClient::SetRefused { entity, kind, field, refusal: Some(refusal) },
            );
        }
    }

    fn spawn_for_client(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        &SpawnEntity { kind, position, fields }: &SpawnEntity<'_>,
    ) -> Result<EntityId, Refusal> {
        let definition = self.schema.kinds.get(kind.index()).ok_or(Refusal::Unknown)?;
        let quota = definition.client_spawns.ok_or(Refusal::NotAllowed)?;
        let client = self.client_id(from).filter(|_| !self.is_spectator(from)).ok_or(Refusal::NotFound)?;
        if self.client_spawns.count(kind, Some(client)) >= quota.per_player
            || self.client_spawns.count(kind, None) >= quota.per_room
        {
            return Err(Refusal::Exhausted);
        }
        for update in fields {
            self.check_update(kind, update)?;
        }
        let entity = self.world.spawn(kind, position).map_err(|error| match error {
            WorldError::Invalid(_) => Refusal::Malformed,
            _ => error.into(),
        })?;
        self.world.set_owner(entity, Some(from))?;
        self.client_spawns.add(entity, kind, client);
        // Each first value passes `allow_set` too. Otherwise a spawn would be a way around that hook.
        let position = Field::<AnyValue>::new(kind, 0);
        let position = self.get(entity, position).map(|value| position.with(value));
        let mut updates =
            position.filter(|_| definition.fields[0].is_written_by_owner).into_iter().chain(fields);
        let allowed = (updates.try_for_each(|update| self.set_for_client(game, from, entity, update)))
            .and_then(|()| self.run_hook(Hook::AllowSpawn, |room| game.allow_spawn(room, from, entity)));
        allowed.inspect_err(|_| self.remove_entity(entity))?;
        Ok(self.world.entity(entity)?.id)
    }

    fn set_for_client(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        id: EntityId,
        update: FieldUpdate,
    ) -> Result<(), Refusal> {
        let (entity, _) = self.entity_for_client(from, id)?;
        if entity.owner != Some(from) {
            return Err(Refusal::NotAllowed);
        }
        let update = self.check_update(entity.kind, update)?;
        self.check_parent_for_client(from, id, update)?;
        self.run_hook(Hook::AllowSet, |room| game.allow_set(room, from, id, update))?;
        // The hook may have changed the hierarchy.
        self.check_parent_for_client(from, id, update)?;
        let field = update.field();
        Ok(self.write_field(id, field.index, |world| world.set(id, field, update.value))?)
    }

    /// If an update sets a parent, checks that the client can see that parent, and that the hierarchy allows it.
    fn check_parent_for_client(
        &self,
        from: PlayerId,
        id: EntityId,
        update: FieldUpdate,
    ) -> Result<(), Refusal> {
        let Some(parent) = self.proposed_parent(id, update.field(), update.value) else { return Ok(()) };
        self.entity_for_client(from, parent)?;
        self.check_parent(id, parent).or(Err(Refusal::NotAllowed))
    }

    /// Checks that an owner may write the field, and that the field can hold the value. Returns the update with
    /// the quantised value, so that the game's hook judges the value that is stored.
    fn check_update(&self, kind: Kind, update: FieldUpdate) -> Result<FieldUpdate, Refusal> {
        let field = update.field();
        let fields = self.schema.kinds[kind.index()].fields;
        let definition = fields.get(usize::from(field.index)).filter(|_| field.kind() == kind);
        let definition = definition.ok_or(Refusal::Unknown)?;
        if !definition.is_written_by_owner {
            return Err(Refusal::NotAllowed);
        }
        let scratch = &mut [0; MAX_FIELD_COMPONENTS][..definition.ty.components()];
        update.value.store(&definition.ty, scratch, self.world.now).or(Err(Refusal::Malformed))?;
        match (update.value, definition.numbers) {
            (AnyValue::Int(number), Some(numbers)) if !numbers.contains(&number) => Err(Refusal::Malformed),
            _ => Ok(field
                .with(AnyValue::load(&definition.ty, scratch, self.world.now).ok_or(Refusal::Malformed)?)),
        }
    }

    fn despawn_for_client(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        id: EntityId,
    ) -> Result<(), Refusal> {
        let (entity, definition) = self.entity_for_client(from, id)?;
        if entity.owner != Some(from) || definition.client_spawns.is_none() {
            return Err(Refusal::NotAllowed);
        }
        self.run_hook(Hook::AllowDespawn, |room| game.allow_despawn(room, from, id))?;
        self.remove_entity(id);
        Ok(())
    }

    fn set_owner_for_client(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        id: EntityId,
        owner: Option<PlayerId>,
    ) -> Result<(), Refusal> {
        let (entity, definition) = self.entity_for_client(from, id)?;
        let is_handing_over = entity.owner == Some(from);
        let is_taking = owner == Some(from);
        let is_allowed = match definition.ownership {
            Ownership::Transferable => is_handing_over || is_taking && entity.owner.is_none(),
            Ownership::Takeover => is_handing_over || is_taking,
            _ => false,
        };
        if !is_allowed {
            return Err(Refusal::NotAllowed);
        }
        if let Some(owner) = owner {
            self.entity(owner)?;
        }
        self.run_hook(Hook::AllowOwner, |room| game.allow_owner(room, from, id, owner))?;
        Ok(self.world.set_owner(id, owner)?)
    }

    /// Finds the entity that a client's request names. An entity that the client may not see is reported as missing,
    /// so that a refusal does not reveal it.
    pub(super) fn entity_for_client(
        &self,
        from: PlayerId,
        id: EntityId,
    ) -> Result<(Entity, &'static KindDef), Refusal> {
        let entity = *self.world.entity(id)?;
        // An effect's kind is not in the schema.
        let definition = self.schema.kinds.get(entity.kind.index()).ok_or(Refusal::NotFound)?;
        if entity.owner == Some(from) {
            return Ok((entity, definition));
        }
        let viewer = self.entity(from)?;
        let grid = &self.world.grid;
        let is_in_sight = definition.everywhere
            || self.world.far_details.get(entity.kind.index()).is_some_and(Option::is_some)
            || grid.sectors.is_none_or(|sectors| {
                grid.sector(viewer.cell).distance(grid.sector(entity.cell)) <= sectors.sight_radius.into()
            });
        let is_in_audience = match entity.audience {
            Audience::Everyone => true,
            Audience::Team => entity.team.is_some() && entity.team == viewer.team,
            Audience::Owner => false,
        };
        (is_in_sight && is_in_audience && !entity.hidden && !self.is_hidden_from(id, from))
            .then_some((entity, definition))
            .ok_or(Refusal::NotFound)
    }

    /// Applies the schema's rule to an entity whose owner has just been removed from the room.
    pub(super) fn handle_owner_left(&mut self, id: EntityId) {
        let Ok(entity) = self.world.entity(id) else { return };
        let heir = match self.schema.kinds[entity.kind.index()].owner_leaves {
            OwnerLeaves::Keep => None,
            OwnerLeaves::Transfer => {
                let connected = self.players.iter().find(|player| player.peer().is_some());
                let heir = connected.or_else(|| self.players.iter().find(|player| !player.is_bot()));
                let heir = heir.map(|player| player.id);
                if heir.is_none() {
                    self.client_spawns.orphans.push(id);
                    self.client_spawns.former_owners.extend(entity.owner.map(|owner| (id, owner)));
                }
                heir
            }
            _ => return self.remove_entity(id),
        };
        self.world.set_owner(id, heir).expect("the entity was found above");
    }

    /// Gives a player who has just joined the entities that were left in the empty room.
    pub(super) fn assign_orphans(&mut self, player: PlayerId) {
        self.client_spawns.former_owners.clear();
        for id in self.client_spawns.orphans.drain(..) {
            if self.world.entity(id).is_ok_and(|entity| entity.owner.is_none()) {
                self.world.set_owner(id, Some(player)).expect("the entity was found above");
            }
        }
    }
}
