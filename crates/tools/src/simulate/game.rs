//! The test game. It uses the features of a room at random.

use std::collections::BTreeMap;
use std::time::Duration;

use roomcast::{
    App, ClientId, EffectPool, EntityId, FarDetail, Game, Incoming, Joiner, Kind, PlayerId, Reason, Refusal,
    Request, Responder, Rng, Room, Sector, SectorChange, Team, To, Vec3,
};

use super::lists;
use super::parenting::{self, Places};
use super::plan::{Plan, ROOMS};
use super::probes::{Probes, SpawnProbe};
use super::protocol::{
    AUDIENCES, BOARD, CRATE, EFFECT, FIELDS_BY_KIND, MONSTER, Number, SCHEMA, SCHEMA_WITH_LISTS,
    send_test_message,
};
use super::random::{pick, random_point, random_step};
use super::rewind::CrateHistory;
use super::trial_log::{Membership, SharedLog, TrialLog};
use super::viewers::{self, HiddenPairs};

struct TestGame {
    plan: Plan,
    log: SharedLog,
    rng: Rng,
    /// The index in the log of each connected player's membership.
    memberships: BTreeMap<PlayerId, usize>,
    unanswered: Vec<(Responder<u32>, u32)>,
    probes: Probes,
    hidden: HiddenPairs,
    places: Places,
    history: Option<CrateHistory>,
}

pub(super) fn app(plan: Plan, log: SharedLog) -> App {
    App::new(if plan.has_lists { SCHEMA_WITH_LISTS } else { SCHEMA }, move |room| {
        let mut rng = Rng::new(room.rng().bits());
        if let Some(sectors) = plan.sectors {
            room.set_sectors(sectors).expect("they fit the floor");
        }
        for &kind in plan.far_kinds() {
            // The precision is not reduced, so that a far value is still one that the server has had.
            let detail = FarDetail::new(plan.far_interval.unwrap_or(1), f32::MIN_POSITIVE);
            room.set_far_detail(kind, detail).expect("the room has sectors");
        }
        if let Some(capacity) = plan.room_capacity {
            room.set_max_players(capacity);
        }
        room.set_max_spectators(plan.spectators);
        viewers::maybe_add_bot(room, plan.bots, 0.5, &mut rng);
        room.set_grace_period(plan.grace);
        let sparks = EffectPool::new(EFFECT, 2).ceiling(8).lifetime(Duration::from_millis(400));
        room.add_effect_pool(sparks).expect("the name is short");
        for kind in std::iter::repeat_n(CRATE, plan.crates).chain([BOARD]) {
            room.spawn(kind, random_point(&mut rng)).expect("it is on the floor");
        }
        TestGame {
            plan: plan.clone(),
            log: log.clone(),
            rng,
            memberships: BTreeMap::new(),
            unanswered: Vec::new(),
            probes: Probes::default(),
            hidden: HiddenPairs::default(),
            places: Places::default(),
            history: plan.rewinds.then(|| CrateHistory::start(room)),
        }
    })
}

impl TestGame {
    fn begin_membership(&mut self, room: &mut Room, player: PlayerId) {
        self.end_membership(player);
        let memberships = &mut self.log.lock().memberships;
        self.memberships.insert(player, memberships.len());
        room.send(player, &Number(memberships.len() as u32)).expect("it is small");
        memberships.push(Membership::default());
    }

    fn end_membership(&mut self, player: PlayerId) {
        if let Some(membership) = self.memberships.remove(&player) {
            self.log.lock().memberships[membership].is_over = true;
        }
    }

    /// Makes one random change to an entity. The room is allowed to refuse the change.
    fn change_entity(&mut self, room: &mut Room, entity: EntityId, kind: Kind) {
        let player = viewers::random_viewer(room, &mut self.rng);
        let rng = &mut self.rng;
        let [open, team, own] = FIELDS_BY_KIND[kind.index()].numbers.expect("this game's kinds have them");
        let nearby_value = room.get(entity, open).unwrap_or(0).wrapping_add(rng.below(9) as i32 - 4);
        let _ = match rng.below(12) {
            0 | 1 => room.set(entity, open, nearby_value),
            2 => room.set(entity, open, rng.bits() as i32 >> rng.below(32)),
            3 | 4 => room.set(entity, team, rng.below(1001) as i32),
            5 | 6 => room.set(entity, own, rng.below(100_001) as i32),
            7 => room.set_team(entity, pick(rng, &[None, Some(Team(0)), Some(Team(1))])),
            8 => room.set_owner(entity, player.filter(|_| rng.chance(0.7))),
            9 => room.set_hidden(entity, rng.chance(0.3)),
            10 => room.set_audience(entity, AUDIENCES[rng.below(5).saturating_sub(2)]),
            _ => room.despawn(entity),
        };
    }

    fn change_world(&mut self, room: &mut Room) {
        for kind in [Kind::PLAYER, CRATE, MONSTER, BOARD] {
            room.for_each(kind, |room, entity| {
                if kind != Kind::PLAYER && self.rng.chance(self.plan.move_chance) {
                    let to = random_step(room.position(entity).unwrap_or_default(), &mut self.rng);
                    room.set_position(entity, to).expect("it is on the floor");
                }
                if let Some(compound) = FIELDS_BY_KIND[kind.index()].compound
                    && self.rng.chance(self.plan.move_chance / 2.0)
                {
                    compound.change(room, entity, &mut self.rng).expect("it is within its field's range");
                }
                if self.plan.has_lists && [Kind::PLAYER, CRATE].contains(&kind) && self.rng.chance(0.1) {
                    let list = pick(&mut self.rng, &FIELDS_BY_KIND[kind.index()].lists);
                    lists::change(room, entity, list, &mut self.rng);
                }
                while room.kind(entity).is_some() && self.rng.chance(0.06) {
                    self.change_entity(room, entity, kind);
                }
            });
        }
        // Despawned crates are replaced immediately, so that an entity index is reused while packets about the
        // previous entity are in flight.
        for _ in room.entities(CRATE).count()..self.plan.crates {
            room.spawn(CRATE, random_point(&mut self.rng)).expect("it is on the floor");
        }
        if self.rng.chance(0.03) {
            let _ = room.play_effect(EFFECT, random_point(&mut self.rng));
        }
    }

    fn send_random_message(&mut self, room: &mut Room, log: &mut TrialLog, player: PlayerId) {
        let outgoing = log.random_message(&self.plan, &mut self.rng);
        let to =
            pick(&mut self.rng, &[To::Everyone, To::Everyone, To::Player(player), To::EveryoneBut(player)]);
        send_test_message!(outgoing, |message| room.send(to, message)).expect("it fits its channel");
        let is_recipient = |other| match to {
            To::Player(_) => other == player,
            To::EveryoneBut(_) => other != player,
            _ => true,
        };
        for (_, &membership) in self.memberships.iter().filter(|&(&other, _)| is_recipient(other)) {
            log.memberships[membership].down.record(&outgoing);
        }
    }

    /// Occasionally teleports a player, or spawns a probe and sends the player a reference to it.
    fn teleport_or_send_probe(&mut self, room: &mut Room, log: &mut TrialLog, player: PlayerId) {
        let Some(&membership) = self.memberships.get(&player).filter(|_| !room.is_spectator(player)) else {
            return;
        };
        let membership = &mut log.memberships[membership];
        while self.rng.chance(0.04) {
            let to = random_point(&mut self.rng);
            room.set_position(player, to).expect("it is on the floor");
            membership.teleports.record(to);
        }
        if self.rng.chance(0.1) {
            let probe_ref = self.probes.spawn(room, player, &mut membership.probe_refs);
            room.send(player, &probe_ref).expect("it is small");
        }
    }

    /// Occasionally kicks the player, transfers the player or closes the room. The rates are per second.
    fn inject_rare_events(&mut self, room: &mut Room, player: PlayerId) {
        let seconds = room.tick_period().as_secs_f32();
        if self.rng.chance(0.05 * seconds) {
            room.kick(player, "at random");
        }
        if self.rng.chance(0.3 * seconds) {
            let next = pick(&mut self.rng, &ROOMS[..self.plan.rooms]).parse().expect("it is a plain name");
            room.transfer(player, next, &[]).expect("the player is here");
        }
        if self.rng.chance(0.01 * seconds) {
            room.close();
        }
    }
}

impl Game for TestGame {
    fn joins_as_spectator(&mut self, room: &mut Room, _: ClientId, _: &[u8]) -> bool {
        room.spectators().len() < self.plan.spectators && self.rng.chance(0.4)
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        viewers::maybe_add_bot(room, self.plan.bots, 0.3, &mut self.rng);
        if self.rng.chance(0.02) {
            return Err("at random".into());
        }
        if !room.is_spectator(joiner.player) {
            room.set_team(joiner.player, Some(Team(self.rng.below(2) as u16))).expect("it has just come");
        }
        self.hidden.change(room, joiner.player, self.plan.hide_chance, &mut self.rng);
        self.begin_membership(room, joiner.player);
        Ok(())
    }

    fn resume(&mut self, room: &mut Room, player: PlayerId) {
        self.begin_membership(room, player);
    }

    fn away(&mut self, _: &mut Room, player: PlayerId) {
        self.end_membership(player);
    }

    fn leave(&mut self, room: &mut Room, player: PlayerId, _: Reason) {
        viewers::maybe_add_bot(room, self.plan.bots, 0.3, &mut self.rng);
        self.end_membership(player);
    }

    fn allow_move(&mut self, _: &mut Room, player: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        let mut log = self.log.lock();
        let result = log.memberships[self.memberships[&player]].teleports.check_move(to);
        log.record_result(result);
        Ok(to)
    }

    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        let log = &mut *self.log.lock();
        let Membership { up, at_server, .. } = &mut log.memberships[self.memberships[&from]];
        let result = at_server.receive(message.id, message.body, Some(up));
        let result = result.and_then(|serial| up.check_contains(message.id, serial));
        log.record_result(result.map_err(|fault| format!("at the server, {fault}")));
        log.totals.messages += 1;
        if let Some(history) = &self.history {
            log.record_result(history.check(room, from));
        }
        Ok(())
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        if let Some((SpawnProbe, responder)) = request.read()? {
            let membership = self.memberships[&from];
            let probe_ref =
                self.probes.spawn(room, from, &mut self.log.lock().memberships[membership].probe_refs);
            return Ok(room.answer(responder, &probe_ref)?);
        }
        let (Number(serial), responder) = request.read()?.ok_or(Refusal::Unknown)?;
        let mut log = self.log.lock();
        let result = log.handle_call(serial);
        log.record_result(result);
        match self.rng.below(4) {
            0 => return Err(Refusal::Game(serial as u16)),
            1 => self.unanswered.push((responder, serial)),
            _ => room.answer(responder, &!serial)?,
        }
        Ok(())
    }

    fn sector(&mut self, room: &mut Room, sector: Sector, change: SectorChange) {
        if change == SectorChange::Loaded {
            room.add_spawner(sector, MONSTER, self.rng.below(3) as u16).expect("it has just loaded");
        }
    }

    fn tick(&mut self, room: &mut Room) {
        let shared = self.log.clone();
        let log = &mut *shared.lock();
        self.probes.expire(room);
        log.record_result(self.places.check(room));
        if log.is_recovering {
            parenting::leave_monsters(room);
        } else {
            self.change_world(room);
            parenting::change(room, self.plan.parent_chance, &mut self.rng);
        }
        self.places.record(room);
        if let Some(history) = &mut self.history {
            history.record(room);
        }
        if log.is_recovering {
            return;
        }
        viewers::maybe_add_bot(room, self.plan.bots, 0.05, &mut self.rng);
        viewers::move_bots_and_spectators(room, &mut self.rng);
        let Some(player) = viewers::random_viewer(room, &mut self.rng) else { return };
        self.hidden.change(room, player, self.plan.hide_chance, &mut self.rng);
        log.record_result(self.hidden.check(room, player));
        while self.rng.chance(self.plan.message_chance) {
            self.send_random_message(room, log, player);
        }
        if self.rng.chance(0.1) {
            log.start_call(|call| room.call(player, call));
        }
        if let Some((responder, serial)) = self.unanswered.pop_if(|_| self.rng.chance(0.05)) {
            room.answer(responder, &!serial).expect("it is small");
        }
        self.teleport_or_send_probe(room, log, player);
        self.inject_rare_events(room, player);
    }
}
