//! One client of a trial. It acts at random, and checks that the events it receives are consistent.

use std::collections::BTreeSet;

use roomcast::{
    Client, ClientId, ConnectToken, EffectId, EntityId, Event, Mail, Pending, PlayerId, Question, Reason,
    Refusal, Rng, Sector, SimClient, Simulator, Vec3,
};

use super::check::{CheckResult, ensure};
use super::delivery_checker::ReceivedMessages;
use super::plan::Plan;
use super::probes::{ProbeRef, SpawnProbe};
use super::protocol::{EFFECT, Number, send_test_message};
use super::random::{random_point, random_step};
use super::trial_log::TrialLog;
use super::{teleports, visibility};

/// The state of a client's room, built only from the client's events.
#[derive(Default)]
struct RoomView {
    /// The index of the client's membership in the log. It is `None` until the game's message with the index arrives.
    membership: Option<usize>,
    /// The id and serial number of each message that arrived before the index of the membership.
    early_messages: Vec<(u16, u32)>,
    /// Whether the roster has come, and the client's own *left* has not.
    is_in_room: bool,
    /// It is `None` for a spectator, which is not in the roster.
    own_player: Option<PlayerId>,
    players: BTreeSet<PlayerId>,
    entities: BTreeSet<EntityId>,
    effects: BTreeSet<EffectId>,
    sectors: BTreeSet<Sector>,
    teleports: teleports::ReceivedTeleports,
    probe_calls: Vec<Pending<ProbeRef>>,
}

pub(super) struct TestClient {
    pub(super) client: SimClient,
    pub(super) client_id: ClientId,
    pub(super) token: ConnectToken,
    /// Whether the client has a good link and gets no injected faults. It must then not lose its connection.
    pub(super) is_fault_free: bool,
    pub(super) has_crashed: bool,
    has_ended: bool,
    view: RoomView,
    received: ReceivedMessages,
}

impl TestClient {
    pub(super) fn new(
        client: SimClient,
        client_id: ClientId,
        token: ConnectToken,
        is_fault_free: bool,
    ) -> Self {
        Self {
            client,
            client_id,
            token,
            is_fault_free,
            has_crashed: false,
            has_ended: false,
            view: RoomView::default(),
            received: ReceivedMessages::default(),
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.has_crashed && !self.has_ended
    }

    /// Moves, sends messages, makes calls and plays effects, each at random.
    pub(super) fn act(&mut self, client: &mut Client, plan: &Plan, log: &mut TrialLog, rng: &mut Rng) {
        let is_spectator = self.view.is_in_room && self.view.own_player.is_none();
        if rng.chance(0.7) {
            let teleports = &mut self.view.teleports;
            let _ = client.move_to(teleports.walk(random_step(teleports.position(), rng)));
        }
        let Some(membership) = self.view.membership else { return };
        while rng.chance(plan.message_chance * 0.7) {
            let outgoing = log.random_message(plan, rng);
            if send_test_message!(outgoing, |message| client.send(message)).is_ok() {
                log.memberships[membership].up.record(&outgoing);
            }
        }
        if rng.chance(0.1) {
            log.start_call(|call| client.call(call));
        }
        if !is_spectator && rng.chance(0.05) {
            self.view.probe_calls.push(client.call(&SpawnProbe));
        }
        if rng.chance(0.03) {
            drop(client.play_effect(EFFECT, random_point(rng)));
        }
    }

    /// Takes and checks the events of one simulator step.
    pub(super) fn handle_events(
        &mut self,
        sim: &mut Simulator,
        plan: &Plan,
        log: &mut TrialLog,
    ) -> CheckResult {
        for event in sim.take_events(self.client) {
            ensure!(!self.has_ended, "{event:?} came after the end");
            let changed = match event {
                Event::Appeared { entity, .. }
                | Event::Changed { entity, .. }
                | Event::ItemAdded { entity, .. }
                | Event::ItemChanged { entity, .. }
                | Event::ItemRemoved { entity, .. } => Some(entity),
                Event::Moved { player, .. } => sim.client(self.client).avatar(player),
                _ => None,
            };
            if let Some(entity) = changed {
                let client = sim.client(self.client);
                log.history.check(
                    client,
                    entity,
                    plan.fields_by_kind(),
                    plan.rewinds && plan.delays_events,
                )?;
                ensure!(
                    client.drawn_position(entity).is_none_or(Vec3::is_finite),
                    "{entity} cannot be drawn"
                );
                log.totals.values_checked += 1;
            }
            if let (Event::Appeared { entity, .. }, Some(membership)) = (&event, self.view.membership) {
                let membership = &log.memberships[membership];
                if let Some(probe_ref) =
                    membership.probe_refs.iter().find(|probe_ref| probe_ref.probe == *entity)
                {
                    self.check_probe(*probe_ref, sim, log, "there appeared")?;
                }
            }
            match &event {
                Event::Message(message) => match message.read() {
                    Ok(Some(probe_ref)) => self.check_probe(probe_ref, sim, log, "a message named")?,
                    _ => self.handle_message(message, log)?,
                },
                Event::Teleported { position } => {
                    let membership = self
                        .view
                        .membership
                        .ok_or("a teleport arrived before the start of its membership")?;
                    self.view.teleports.receive(*position, &log.memberships[membership].teleports)?;
                }
                Event::Call(call) => answer(sim.client_mut(self.client), call, log)?,
                Event::Disconnected(ending) => self.handle_disconnect(ending.reason, plan)?,
                Event::Roster(roster) => {
                    // Every reliable message of the previous room must arrive before the next room's roster.
                    if let Some(membership) = self.view.membership {
                        self.received.check_complete(&log.memberships[membership].down)?;
                    }
                    self.view = RoomView {
                        is_in_room: true,
                        own_player: roster.iter().find(|entry| entry.is_self).map(|entry| entry.player),
                        players: roster.iter().map(|entry| entry.player).collect(),
                        ..RoomView::default()
                    };
                }
                event => {
                    ensure!(self.view.apply(event), "{event:?} does not follow from the events before it");
                }
            }
        }
        for mut call in std::mem::take(&mut self.view.probe_calls) {
            match call.try_take() {
                None => self.view.probe_calls.push(call),
                Some(Ok(probe_ref)) => self.check_probe(probe_ref, sim, log, "an answer named")?,
                Some(Err(_)) => {}
            }
        }
        Ok(())
    }

    fn check_probe(
        &self,
        probe_ref: ProbeRef,
        sim: &Simulator,
        log: &TrialLog,
        occasion: &str,
    ) -> CheckResult {
        let membership = self
            .view
            .membership
            .ok_or("a reference to a probe arrived before the start of its membership")?;
        probe_ref.check(sim.client(self.client), log.memberships[membership].is_over, occasion)
    }

    fn handle_message(&mut self, message: &Mail, log: &mut TrialLog) -> CheckResult {
        log.totals.messages += 1;
        let RoomView { membership, early_messages, is_in_room, .. } = &mut self.view;
        ensure!(*is_in_room, "a message came while it was in no room");
        if let Ok(Some(Number(number))) = message.read() {
            ensure!(membership.replace(number as usize).is_none(), "its membership began twice");
        } else {
            let sent = membership.map(|membership| &mut log.memberships[membership].down);
            early_messages.push((message.id(), self.received.receive(message.id(), &message.body, sent)?));
        }
        let Some(membership) = *membership else { return Ok(()) };
        for (id, serial) in early_messages.drain(..) {
            log.memberships[membership].down.check_contains(id, serial)?;
        }
        Ok(())
    }

    fn handle_disconnect(&mut self, reason: Reason, plan: &Plan) -> CheckResult {
        self.has_ended = true;
        let is_expected = match reason {
            Reason::TimedOut | Reason::NoAnswer | Reason::TokenExpired => !self.is_fault_free,
            Reason::TooSlow => !self.is_fault_free || plan.has_small_buffers,
            Reason::ProtocolError | Reason::WrongSchema | Reason::WrongVersion | Reason::RoomFailed => false,
            _ => true,
        };
        ensure!(is_expected, "its connection ended as {reason:?}, for no fault of its link");
        Ok(())
    }

    /// Checks that the client agrees with the server, and that all reliable messages have arrived in both directions.
    pub(super) fn check_converged(&self, sim: &Simulator, plan: &Plan, log: &TrialLog) -> CheckResult {
        let client = sim.client(self.client);
        let room =
            client.room().and_then(|name| sim.room(name)).ok_or("it is neither in a room nor told why")?;
        let own_player =
            client.player().filter(|&own_player| room.client_id(own_player) == Some(self.client_id));
        let own_player = own_player.ok_or("its room does not know it")?;
        let sight_radius = plan.sectors.map_or(0, |sectors| sectors.sight_radius.into());
        visibility::check_view(
            client,
            &self.view.entities,
            room,
            plan.fields_by_kind(),
            sight_radius,
            plan.far_kinds(),
        )?;
        ensure!(self.view.players.iter().eq(room.players()), "its events leave another roster");
        ensure!(self.view.effects.is_empty(), "an effect never ended");
        if let Some((sectors, centre)) = plan.sectors.zip(room.sector(own_player)) {
            let grid = room.world.grid;
            let all = (0..grid.cells() as u32).map(|cell| grid.sector(cell));
            let near: BTreeSet<_> =
                all.filter(|sector| sector.distance(centre) <= sectors.load_radius.into()).collect();
            ensure!(self.view.sectors == near, "it has loaded {:?} around {centre:?}", self.view.sectors);
        }
        if plan.is_arena {
            return Ok(());
        }
        let membership = &log.memberships[self.view.membership.ok_or("its membership never began")?];
        if !room.is_spectator(own_player) {
            self.view.teleports.check_converged(&membership.teleports, room.position(own_player))?;
        }
        self.received.check_complete(&membership.down)?;
        membership.at_server.check_complete(&membership.up).map_err(|fault| format!("at the server, {fault}"))
    }
}

/// Ignores, refuses or answers a call from the server, depending on its serial number.
fn answer(client: &mut Client, call: &Question, log: &mut TrialLog) -> CheckResult {
    let Ok(Some((Number(serial), responder))) = call.read() else {
        return Err("a call came that nobody made".into());
    };
    // This can fail, because the client may already have left the caller's room.
    let _ = match serial % 8 {
        0 => Ok(()),
        1 => client.refuse(responder, Refusal::Game(serial as u16)),
        _ => client.answer(responder, &!serial),
    };
    log.handle_call(serial)
}

impl RoomView {
    /// Applies an event. Returns whether the event is consistent with the earlier events.
    fn apply(&mut self, event: &Event) -> bool {
        match *event {
            Event::Entered { player, .. } => self.players.insert(player),
            Event::Moved { player, .. } => self.players.contains(&player),
            Event::Left { player } if self.players.remove(&player) => {
                self.is_in_room &= self.own_player != Some(player);
                true
            }
            // A spectator's own *left* is the only one for an id that is not in the roster.
            Event::Left { .. } => self.own_player.is_none() && std::mem::take(&mut self.is_in_room),
            Event::Appeared { entity, .. } => self.entities.insert(entity),
            Event::Changed { entity, .. }
            | Event::ItemAdded { entity, .. }
            | Event::ItemChanged { entity, .. }
            | Event::ItemRemoved { entity, .. } => self.entities.contains(&entity),
            Event::Disappeared { entity, .. } => self.entities.remove(&entity),
            Event::EffectStarted { effect, .. } => self.effects.insert(effect),
            Event::EffectEnded { effect } => self.effects.remove(&effect),
            Event::SectorLoaded(sector) => self.sectors.insert(sector),
            Event::SectorUnloaded(sector) => self.sectors.remove(&sector),
            Event::MoveRefused(Refusal::NotFound) => self.own_player.is_none(),
            Event::MessageRefused { .. } | Event::MoveRefused(_) => false,
            _ => true,
        }
    }
}
