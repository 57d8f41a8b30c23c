//! Runs a group of bots on a [`Simulator`].

use std::time::Duration;

use roomcast::{ClientId, SimClient, Simulator};
use roomcast_swarm::{CHECK_PERIOD, CHECK_TIMEOUT, room_name};

use super::{Activity, BotBehaviour, BotGroup, Views};

/// A group of bots and their simulated clients. The bots of `arena` can also play with [`Simulator::keep_events`]
/// turned off. That is faster, but they then do not count the moves that they see.
///
/// ```
/// use std::time::Duration;
///
/// use roomcast_core::Simulator;
/// use roomcast_tools::games::arena::{self, Bot, Moves};
/// use roomcast_tools::games::bots::{BotGroup, SimulatedBots};
///
/// let mut sim = Simulator::new(arena::app(), 1);
/// let mut bots = SimulatedBots::join(&mut sim, BotGroup::<Bot>::new(Moves::Wander, 8, 1, 1), "lobby");
/// bots.play(&mut sim, Duration::from_secs(1));
/// let views = bots.check(&mut sim);
/// assert_eq!((views.checked, views.wrong), (64, 0));
/// ```
#[derive(Debug)]
pub struct SimulatedBots<B: BotBehaviour> {
    /// The bots' behaviours and statistics.
    pub group: BotGroup<B>,
    /// Each bot's client.
    pub clients: Vec<SimClient>,
}

impl<B: BotBehaviour> SimulatedBots<B> {
    /// Connects the bots, and runs the simulator until every bot is in its room.
    ///
    /// # Panics
    /// Panics if a bot has not joined after one minute of simulated time.
    pub fn join(sim: &mut Simulator, group: BotGroup<B>, room: &str) -> Self {
        let connect = |bot| sim.connect(&room_name(room, group.rooms, bot), ClientId(bot as u64 + 1), &[]);
        let mut joining = Self { clients: (0..group.bots()).map(connect).collect(), group };
        let mut entered = 0;
        let have_joined = sim.run_until(|sim| {
            for (bot, &client) in joining.clients.iter().enumerate() {
                entered += usize::from(joining.group.enter(bot, sim.client_mut(client)));
            }
            joining.poll_bots(sim);
            entered == joining.clients.len()
        });
        assert!(have_joined, "only {entered} of {} bots could join", joining.clients.len());
        joining
    }

    /// Runs the simulator for `duration` while the bots play.
    pub fn play(&mut self, sim: &mut Simulator, duration: Duration) {
        self.run(sim, Activity::Play, duration);
    }

    /// Makes the bots rest until their views are correct, or until [`CHECK_TIMEOUT`] has passed. Returns the result
    /// of the last comparison.
    pub fn check(&mut self, sim: &mut Simulator) -> Views {
        let deadline = sim.now() + CHECK_TIMEOUT;
        loop {
            self.run(sim, Activity::Rest, CHECK_PERIOD);
            let mut views = Views::default();
            for (bot, &client) in self.clients.iter().enumerate() {
                views += self.group.views(bot, sim.client(client));
            }
            if views.wrong == 0 || sim.now() >= deadline {
                return views;
            }
        }
    }

    /// Makes every bot leave, and runs the simulator until their connections have ended.
    pub fn leave(self, sim: &mut Simulator) {
        for &client in &self.clients {
            sim.client_mut(client).leave();
        }
        sim.run_until(|sim| self.clients.iter().all(|&client| sim.client(client).ending().is_some()));
    }

    fn run(&mut self, sim: &mut Simulator, activity: Activity, duration: Duration) {
        self.group.activity = activity;
        let end = sim.now() + duration;
        while sim.now() < end {
            sim.step();
            self.poll_bots(sim);
        }
    }

    fn poll_bots(&mut self, sim: &mut Simulator) {
        let now = sim.now();
        for (bot, &client) in self.clients.iter().enumerate() {
            for event in sim.take_events(client) {
                self.group.handle_event(bot, sim.client_mut(client), now, event);
            }
            if self.group.is_due(bot, sim.client(client), now) {
                self.group.act(bot, sim.client_mut(client), now);
            }
        }
    }
}
