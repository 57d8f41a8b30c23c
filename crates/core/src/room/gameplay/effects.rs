//! Pooled effects. A playing effect is replicated as an entity that never changes. It therefore reaches every player
//! who can see it, including those who join late, and it uses no bandwidth between its start and its end.

use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{
    DEFAULT_EFFECT_CEILING, DEFAULT_EFFECT_LIFETIME, EFFECT_REQUEST_RATE, MAX_EFFECT_NAME_BYTES,
    MAX_EFFECT_POOLS, MAX_EFFECTS_PER_PLAYER, MAX_ENTITIES,
};
use roomcast_wire::{EntityId, InvalidValue, PlayerId};

use crate::pool::Lease;
use crate::protocol::{CompleteEffect, EffectId, PlayEffect, Refusal, Request, ToClient};
use crate::room::{Game, Room};
use crate::stopwatch::Hook;
use crate::world::{EFFECT_POOL_COMPONENT, EFFECT_START_COMPONENT, Rules};

/// A named pool of effects, for [`Room::add_effect_pool`].
#[derive(Debug, Clone)]
#[must_use]
pub struct EffectPool {
    name: String,
    counts: EffectCounts,
    /// The number of effects that are reserved and have not started yet.
    reserved: usize,
    ceiling: usize,
    lifetime: Duration,
}

impl EffectPool {
    /// Creates a pool with the initial size `count`. It grows by one whenever an effect is requested and none is
    /// free.
    pub fn new(name: &str, count: usize) -> Self {
        let counts = EffectCounts { size: count, active: 0 };
        Self {
            name: name.into(),
            counts,
            reserved: 0,
            ceiling: DEFAULT_EFFECT_CEILING,
            lifetime: DEFAULT_EFFECT_LIFETIME,
        }
    }

    /// Sets the size at which the pool stops growing. The default is 1,024. The server's
    /// [`max_effects`](crate::Config::max_effects) also limits it.
    pub fn ceiling(self, ceiling: usize) -> Self {
        Self { ceiling, ..self }
    }

    /// Sets how long each effect plays. The default is 2 s.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    fn max_size(&self) -> usize {
        self.ceiling.max(self.counts.size)
    }
}

/// How much of an [`EffectPool`] is in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct EffectCounts {
    /// The pool's current size: its initial size, or the size that it has grown to.
    pub size: usize,
    /// The number of effects that are playing.
    pub active: usize,
}

/// What a slot of the effect pool holds.
#[derive(Debug, Clone, Copy)]
pub(in crate::room) struct Effect {
    id: EffectId,
    pool: usize,
    owner: Option<PlayerId>,
    ends_at_tick: u64,
}

/// An effect that has passed every check and has not started yet. No client has received its entity.
struct ReservedEffect {
    pool: usize,
    lease: Lease<Option<Effect>>,
    entity: EntityId,
}

/// Truncates and escapes a pool's name for the log, because the game may have taken the name from a client.
fn loggable(name: &str) -> impl std::fmt::Display {
    name[..name.floor_char_boundary(MAX_EFFECT_NAME_BYTES)].escape_debug()
}

#[derive(Debug, Default)]
pub(in crate::room) struct Effects {
    pools: Vec<EffectPool>,
    live: Vec<Lease<Option<Effect>>>,
    /// Each effect's index in `live`, by its entity's index. The entry of an effect that has ended is stale.
    live_indices: Vec<u32>,
}

impl Effects {
    fn find(&self, name: &str) -> Result<usize, Refusal> {
        self.pools.iter().position(|pool| pool.name == name).ok_or(Refusal::Unknown)
    }

    fn find_live(&self, id: EffectId) -> Result<(usize, Effect), Refusal> {
        let live_index = *self.live_indices.get(id.0.index()).ok_or(Refusal::NotFound)? as usize;
        let effect = self.live.get(live_index).and_then(|lease| **lease).filter(|effect| effect.id == id);
        Ok((live_index, effect.ok_or(Refusal::NotFound)?))
    }
}

impl Room {
    /// Adds a pool from which players and the game can play effects. It does nothing if the room already has a pool
    /// of that name.
    ///
    /// # Errors
    /// If the name is longer than [`MAX_EFFECT_NAME_BYTES`], or the room already has [`MAX_EFFECT_POOLS`] pools.
    pub fn add_effect_pool(&mut self, pool: EffectPool) -> Result<(), InvalidValue> {
        let index = self.effects.pools.len();
        if self.effects.find(&pool.name).is_ok() {
            return Ok(());
        }
        if pool.name.len() > MAX_EFFECT_NAME_BYTES {
            return Err(self.fault("add_effect_pool", loggable(&pool.name), InvalidValue::EffectNameTooLong));
        }
        if index == MAX_EFFECT_POOLS {
            return Err(self.fault(
                "add_effect_pool",
                loggable(&pool.name),
                InvalidValue::TooManyEffectPools,
            ));
        }
        self.outputs.send_control(None, ToClient::EffectPool { index: index as u16, name: &pool.name });
        self.effects.pools.push(pool);
        let max_size: usize = self.effects.pools.iter().map(|pool| pool.max_size().min(MAX_ENTITIES)).sum();
        self.effects.live.reserve(max_size.min(MAX_ENTITIES) - self.effects.live.len());
        Ok(())
    }

    /// Returns how much of a pool is in use, or `None` if there is no pool of that name.
    pub fn effect_counts(&self, name: &str) -> Option<EffectCounts> {
        self.effects.find(name).ok().map(|pool| self.effects.pools[pool].counts)
    }

    /// Iterates over the effects that are playing, each with its pool's name and its position. The order is
    /// unspecified.
    pub fn effects(&self) -> impl Iterator<Item = (EffectId, &str, Vec3)> {
        self.effects.live.iter().filter_map(|lease| {
            let Effect { id, pool, .. } = (**lease)?;
            Some((id, self.effects.pools[pool].name.as_str(), self.position(id.0)?))
        })
    }

    /// Plays an effect that no player owns.
    ///
    /// # Errors
    /// - [`Refusal::Unknown`] if the room has no pool of that name.
    /// - [`Refusal::Malformed`] if `position` is outside the [bounds](Self::bounds) or is NaN. It has no other cause
    ///   here.
    /// - [`Refusal::Exhausted`] if the pool has reached its ceiling, the server's pool of effects is empty, or the
    ///   room holds the maximum number of entities.
    pub fn play_effect(&mut self, name: &str, position: Vec3) -> Result<EffectId, Refusal> {
        let reserved = self.effects.find(name).and_then(|pool| self.reserve_effect(pool, position));
        if let Err(refusal @ (Refusal::Unknown | Refusal::Malformed)) = reserved {
            let error = match refusal {
                Refusal::Unknown => "the room has no effect pool of this name",
                _ => "the position is outside the players' range",
            };
            self.record_fault("play_effect", &loggable(name), &error, refusal);
        }
        Ok(self.start_effect(reserved?, None))
    }

    /// Ends an effect early, even if a player owns it. Returns [`Refusal::NotFound`] if it has already ended.
    pub fn end_effect(&mut self, effect: EffectId) -> Result<(), Refusal> {
        let (live_index, _) = self.effects.find_live(effect)?;
        self.end_effect_at(live_index);
        Ok(())
    }

    fn check_effect(&self, index: usize, position: Vec3) -> Result<(), Refusal> {
        let pool = &self.effects.pools[index];
        let (low, high) = self.bounds();
        if !(position.cmpge(low) & position.cmple(high)).all() {
            return Err(Refusal::Malformed);
        }
        if pool.counts.active + pool.reserved >= pool.max_size() {
            return Err(Refusal::Exhausted);
        }
        Ok(())
    }

    /// Runs every check and acquires every resource that an effect needs, so that starting it cannot fail.
    fn reserve_effect(&mut self, pool: usize, position: Vec3) -> Result<ReservedEffect, Refusal> {
        self.check_effect(pool, position)?;
        let lease = self.pools.effect().ok_or(Refusal::Exhausted)?;
        let entity = self.world.spawn(self.world.layout.effect(), position)?;
        self.effects.pools[pool].reserved += 1;
        Ok(ReservedEffect { pool, lease, entity })
    }

    /// Reserves a player's effect, and asks the game to allow it. The hook runs last, because the game may charge the
    /// player for an effect that it allows. Under [`Rules::V1`], the hook runs before the reservation.
    fn reserve_allowed_effect(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        pool: usize,
        PlayEffect { name, position }: PlayEffect<'_>,
    ) -> Result<ReservedEffect, Refusal> {
        let mut ask = |room: &mut Self| {
            room.run_hook(Hook::AllowEffect, |room| game.allow_effect(room, from, name, position))
        };
        if self.setup.rules == Rules::V1 {
            self.check_effect(pool, position)?;
            ask(self)?;
            return self.reserve_effect(pool, position);
        }
        let reserved = self.reserve_effect(pool, position)?;
        if let Err(refusal) = ask(self) {
            self.effects.pools[pool].reserved -= 1;
            self.world.despawn(reserved.entity);
            return Err(refusal);
        }
        Ok(reserved)
    }

    fn start_effect(&mut self, reserved: ReservedEffect, owner: Option<PlayerId>) -> EffectId {
        let ReservedEffect { pool: index, mut lease, entity } = reserved;
        self.effects.pools[index].reserved -= 1;
        // The minimum is two ticks. An effect that started between two ticks and ended in the next tick would never
        // be sent.
        let ends_at_tick = self.ticks + self.ticks_in(self.effects.pools[index].lifetime).max(2);
        self.world.set_owner(entity, owner).expect("a game cannot despawn an effect's entity");
        let start = self.tick().0;
        let components = self.world.components_mut(entity.index());
        components[EFFECT_POOL_COMPONENT] = index as u32;
        components[EFFECT_START_COMPONENT] = start;

        *lease = Some(Effect { id: EffectId(entity), pool: index, owner, ends_at_tick });
        self.effects.live_indices.resize(self.world.slots().len(), 0);
        self.effects.live_indices[entity.index()] = self.effects.live.len() as u32;
        self.effects.live.push(lease);
        let counts = &mut self.effects.pools[index].counts;
        counts.active += 1;
        counts.size = counts.size.max(counts.active);
        if let Some(owner) = owner.and_then(|owner| self.players.get_mut(owner)) {
            owner.live_effects += 1;
        }
        EffectId(entity)
    }

    fn end_effect_at(&mut self, live_index: usize) {
        let Some(effect) = self.effects.live.swap_remove(live_index).take() else { return };
        if let Some(moved) = self.effects.live.get(live_index).and_then(|lease| **lease) {
            self.effects.live_indices[moved.id.0.index()] = live_index as u32;
        }
        self.world.despawn(effect.id.0);
        self.effects.pools[effect.pool].counts.active -= 1;
        if let Some(owner) = effect.owner.and_then(|owner| self.players.get_mut(owner)) {
            owner.live_effects -= 1;
        }
    }

    pub(in crate::room) fn expire_effects(&mut self) {
        for live_index in (0..self.effects.live.len()).rev() {
            if self.effects.live[live_index].is_some_and(|effect| effect.ends_at_tick <= self.ticks) {
                self.end_effect_at(live_index);
            }
        }
    }

    pub(in crate::room) fn send_effect_pools(&mut self, player: PlayerId) {
        for (index, pool) in self.effects.pools.iter().enumerate() {
            self.outputs
                .send_control(Some(player), ToClient::EffectPool { index: index as u16, name: &pool.name });
        }
    }

    /// Handles the library's built-in calls, which play and complete effects. Returns [`Refusal::Malformed`] if the
    /// arguments do not decode, or if the position is outside the bounds.
    pub(in crate::room) fn effect_call(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        request: Request<'_>,
    ) -> Result<(), Refusal> {
        // A spectator has no avatar, and must not change what the players see.
        self.entity(from)?;
        if let Some((asked, responder)) = request.read::<PlayEffect<'_>>()? {
            let pool = self.effects.find(asked.name)?;
            let now = self.time();
            let player = self.players.get_mut(from).ok_or(Refusal::NotFound)?;
            if !player.effect_requests.allows(now, EFFECT_REQUEST_RATE, 1) {
                return Err(Refusal::TooFrequent);
            }
            if player.live_effects >= MAX_EFFECTS_PER_PLAYER {
                return Err(Refusal::Exhausted);
            }
            let reserved = self.reserve_allowed_effect(game, from, pool, asked)?;
            let effect = self.start_effect(reserved, Some(from));
            self.answer_built_in_call(responder, &effect);
            return Ok(());
        }
        let (CompleteEffect(id), responder) = request.read()?.ok_or(Refusal::Unknown)?;
        let (live_index, effect) = self.effects.find_live(id)?;
        if effect.owner != Some(from) {
            return Err(Refusal::NotAllowed);
        }
        self.end_effect_at(live_index);
        self.answer_built_in_call(responder, &());
        Ok(())
    }
}
