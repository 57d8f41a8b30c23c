//! Runs one trial through its three phases.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use roomcast::{ClientId, ConnectToken, Interpolation, Rng, SimClient, Simulator};

use super::check::{CheckResult, ensure};
use super::plan::{Plan, ROOMS};
use super::protocol::MONSTER;
use super::random::{ms_below, pick};
use super::server_checks::{KeyChecker, TrafficMonitor};
use super::test_client::TestClient;
use super::totals::Totals;
use super::trial_log::SharedLog;
use super::{game, network_faults, server_checks};
use crate::games::arena;

/// How often the clients act and the server's invariants are checked.
const STEP: Duration = Duration::from_millis(50);

/// The time limit of the recovery phase, and of the leave phase. It is long because megabytes may be queued on a
/// connection whose send rate is at its minimum.
const PHASE_TIMEOUT: Duration = Duration::from_secs(90);

pub(super) struct Trial {
    plan: Plan,
    rng: Rng,
    sim: Simulator,
    log: SharedLog,
    monitor: Rc<RefCell<TrafficMonitor>>,
    keys: KeyChecker,
    /// Indexed by [`SimClient`].
    test_clients: Vec<TestClient>,
    /// The time at which each injected fault ends.
    fault_ends: Vec<(Duration, SimClient)>,
}

impl Trial {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let plan = Plan::random(&mut rng);
        let log = SharedLog::default();
        let app = if plan.is_arena { arena::app() } else { game::app(plan.clone(), log.clone()) };
        let mut sim = Simulator::with_config(app, plan.config.clone(), rng.bits());
        sim.core_mut().set_initial_counters(plan.initial_counters);
        let monitor = Rc::<RefCell<TrafficMonitor>>::default();
        let fields_by_kind = plan.fields_by_kind();
        let far_kinds = plan.far_kinds();
        let tap_monitor = Rc::clone(&monitor);
        let observer_log = log.clone();
        sim.set_tap(move |client, direction, datagram| {
            tap_monitor.borrow_mut().observe(client, direction, datagram)
        });
        sim.set_observer(move |room| observer_log.lock().history.record(room, fields_by_kind, far_kinds));
        Self {
            plan,
            rng,
            sim,
            log,
            monitor,
            keys: KeyChecker::default(),
            test_clients: Vec::new(),
            fault_ends: Vec::new(),
        }
    }

    pub(super) fn run(mut self) -> Result<Totals, String> {
        let result =
            self.fault_phase().and_then(|()| self.recovery_phase()).and_then(|()| self.leave_phase());
        result.map_err(|fault| format!("at {:.3} s, {fault}", self.sim.now().as_secs_f64()))?;
        let TrafficMonitor { datagrams, digest, .. } = *self.monitor.borrow();
        let simulated_ms = self.sim.now().as_millis() as u64;
        let clients = self.test_clients.len() as u64;
        Ok(Totals { simulated_ms, clients, datagrams, digest, ..self.log.lock().totals })
    }

    fn fault_phase(&mut self) -> CheckResult {
        for _ in 0..self.plan.clients {
            self.add_client();
        }
        while self.sim.now() < self.plan.fault_duration {
            for test_client in self.test_clients.iter_mut().filter(|test_client| test_client.is_alive()) {
                if self.plan.rewinds {
                    let now = self.sim.now();
                    self.sim.client_mut(test_client.client).begin_frame(now);
                }
                test_client.act(
                    self.sim.client_mut(test_client.client),
                    &self.plan,
                    &mut self.log.lock(),
                    &mut self.rng,
                );
            }
            self.inject_client_event();
            self.replay_datagram();
            let now = self.sim.now();
            for (_, client) in self.fault_ends.extract_if(.., |&mut (until, _)| until <= now) {
                if !self.test_clients[client.0].has_crashed {
                    network_faults::restore(&mut self.sim, client, network_faults::bad_link(&mut self.rng));
                }
            }
            self.advance()?;
        }
        Ok(())
    }

    fn recovery_phase(&mut self) -> CheckResult {
        self.log.lock().is_recovering = true;
        if self.plan.rewinds {
            // The views are compared with the server's newest tick, so nothing may be delayed any more.
            let now = self.sim.now();
            for test_client in &self.test_clients {
                let client = self.sim.client_mut(test_client.client);
                client.set_interpolation(Interpolation::default());
                client.begin_frame(now);
            }
        }
        for test_client in self.test_clients.iter().filter(|test_client| !test_client.has_crashed) {
            network_faults::restore(
                &mut self.sim,
                test_client.client,
                network_faults::good_link(&mut self.rng),
            );
        }
        self.wait_for("long after the storm", |trial| {
            let log = trial.log.lock();
            for test_client in trial.test_clients.iter().filter(|test_client| test_client.is_alive()) {
                test_client
                    .check_converged(&trial.sim, &trial.plan, &log)
                    .map_err(|fault| client_error(test_client, &fault))?;
            }
            Ok(())
        })?;
        self.log.lock().totals.views_converged =
            self.test_clients.iter().filter(|test_client| test_client.is_alive()).count() as u64;
        Ok(())
    }

    fn leave_phase(&mut self) -> CheckResult {
        for test_client in &self.test_clients {
            let client = self.sim.client_mut(test_client.client);
            if test_client.has_crashed || self.rng.chance(0.5) { client.disconnect() } else { client.leave() }
        }
        self.wait_for("long after all have left", |Self { sim, test_clients, .. }| {
            ensure!(!test_clients.iter().any(TestClient::is_alive), "a client has not heard the end");
            ensure!(sim.core().stats(sim.now()).rooms == 0, "a room is open");
            ensure!(sim.core().are_pools_unused(), "a pool is not whole");
            Ok(())
        })?;
        self.log.lock().check_calls_ended_once()
    }

    /// Runs until `check` passes. After [`PHASE_TIMEOUT`], returns the check's error with `when` as a prefix.
    fn wait_for(&mut self, when: &str, check: impl Fn(&Self) -> CheckResult) -> CheckResult {
        let deadline = self.sim.now() + PHASE_TIMEOUT;
        loop {
            for _ in 0..4 {
                self.advance()?;
            }
            match check(self) {
                Err(_) if self.sim.now() < deadline => {}
                result => return result.map_err(|fault| format!("{when}, {fault}")),
            }
        }
    }

    /// Advances the clock by one [`STEP`], and checks the invariants that must always hold.
    fn advance(&mut self) -> CheckResult {
        let end = self.sim.now() + STEP;
        while self.sim.now() < end {
            self.sim.step_to_work(end);
            let log = &mut *self.log.lock();
            for test_client in &mut self.test_clients {
                test_client
                    .handle_events(&mut self.sim, &self.plan, log)
                    .map_err(|fault| client_error(test_client, &fault))?;
            }
        }
        let mut log = self.log.lock();
        if let Some(fault) = log.fault.take().or(self.monitor.borrow_mut().fault.take()) {
            return Err(fault);
        }
        log.check_calls()?;
        self.keys.check(self.sim.core())?;
        server_checks::check_counters(self.sim.core_mut())?;
        self.sim.core().check_logins()?;
        self.sim.core().check_pools(MONSTER)
    }

    fn add_client(&mut self) {
        self.connect(ClientId(self.test_clients.len() as u64));
    }

    fn connect(&mut self, client_id: ClientId) {
        let is_fault_free = self.rng.chance(0.35);
        let room = pick(&mut self.rng, &ROOMS[..self.plan.rooms]).parse().expect("it is a plain name");
        let timeout = Duration::from_secs(if is_fault_free { 10 } else { 2 }) + ms_below(&mut self.rng, 4000);
        let token = self.sim.token(&self.sim.request(client_id).room(room).timeout(timeout));
        self.connect_with(client_id, token, is_fault_free);
    }

    fn connect_with(&mut self, client_id: ClientId, token: ConnectToken, is_fault_free: bool) {
        let client = self.sim.connect_with(self.sim.core().schema(), token.clone());
        let link = if is_fault_free {
            network_faults::good_link(&mut self.rng)
        } else {
            network_faults::bad_link(&mut self.rng)
        };
        self.sim.set_link(client, link);
        if self.plan.rewinds {
            self.sim
                .client_mut(client)
                .set_interpolation(Interpolation::default().delay_events(self.plan.delays_events));
        }
        self.test_clients.push(TestClient::new(client, client_id, token, is_fault_free));
    }

    /// Occasionally adds a client, or makes a random client reconnect, reuse its token, leave, crash or get a network
    /// fault.
    fn inject_client_event(&mut self) {
        let index = self.rng.below(self.test_clients.len());
        let test_client = &mut self.test_clients[index];
        let client = test_client.client;
        let client_id = test_client.client_id;
        match self.rng.below(150) {
            0 | 1 => self.add_client(),
            // The same client id connects again, whether the client has crashed, has left or is still playing.
            2..=4 => self.connect(client_id),
            5 if !test_client.is_fault_free => {
                let token = test_client.token.clone();
                self.connect_with(client_id, token, false);
            }
            6 => self.sim.client_mut(client).leave(),
            7 | 8 if !test_client.is_fault_free => {
                test_client.has_crashed = true;
                self.sim.set_frozen(client, true);
                if self.rng.chance(0.7) {
                    self.connect(client_id);
                }
            }
            9..=20 if !test_client.is_fault_free => {
                let duration = network_faults::inject(&mut self.sim, client, &mut self.rng);
                self.fault_ends.push((self.sim.now() + duration, client));
            }
            _ => {}
        }
    }

    /// Simulates a third party that replays a captured datagram: unchanged, truncated or with one bit flipped.
    fn replay_datagram(&mut self) {
        let captured = &self.monitor.borrow().captured;
        let Some((client, datagram)) = captured.get(self.rng.below(4 * captured.len())) else { return };
        let mut datagram = datagram.clone();
        let index = self.rng.below(datagram.len());
        // A connection request is only replayed truncated. In netcode, a complete copy that arrives before the
        // original takes over the token.
        let is_request = datagram[0] == 0;
        match self.rng.below(3) {
            0 => datagram.truncate(index),
            _ if is_request => return,
            1 => datagram[index] ^= 1 << self.rng.below(8),
            _ => {}
        }
        self.sim.inject(self.rng.chance(0.7).then_some(*client), &datagram);
    }
}

fn client_error(test_client: &TestClient, fault: &str) -> String {
    format!("client {}: {fault}", test_client.client.0)
}
