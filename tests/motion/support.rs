//! A frame loop for clients on the simulator.

use std::time::Duration;

use roomcast::{
    Client, ClientId, Conditions, EntityId, Event, Interpolation, PlayerId, Predictor, Room, SimClient,
    Simulator, Vec3,
};

use crate::ferry::{self, BOLT_SPEED, Ferry};
use crate::protocol::{C_Act, Shot};

pub const FRAME_RATE: u32 = 60;
pub const SEEDS: std::ops::Range<u64> = 0..10;

/// How far a bolt flies in one frame, with the render clock at its fastest, and in one tick.
pub const FRAME_METRES: f32 = 1.1 * BOLT_SPEED * 0.017;
pub const TICK_METRES: f32 = BOLT_SPEED / 30.0;

pub struct Stage {
    pub sim: Simulator,
    room: &'static str,
}

impl Stage {
    /// Every connection has an RTT of 150 ms, and up to 30 ms of jitter and 5% loss in each direction.
    pub fn new(room: &'static str, seed: u64) -> Self {
        let mut sim = Simulator::new(ferry::app(), seed);
        let link = Conditions::default().latency(Duration::from_millis(75));
        sim.set_conditions(link.jitter(Duration::from_millis(30)).loss(0.05));
        Self { sim, room }
    }

    pub fn join(&mut self, delays_events: bool) -> Actor {
        let client = self.sim.join(self.room);
        self.actor(client, delays_events)
    }

    pub fn spectate(&mut self) -> Actor {
        let client = self.sim.connect(self.room, ClientId(1000), ferry::SPECTATOR);
        assert!(self.sim.run_until(|sim| sim.client(client).player().is_some()));
        self.actor(client, true)
    }

    fn actor(&mut self, client: SimClient, delays_events: bool) -> Actor {
        self.sim.client_mut(client).set_interpolation(Interpolation::default().delay_events(delays_events));
        Actor {
            client,
            player: self.sim.player(client),
            predictor: Predictor::default(),
            inputs: 0,
            shot: None,
        }
    }

    pub fn game(&mut self) -> (&mut Ferry, &mut Room) {
        self.sim.game(self.room).unwrap()
    }

    pub fn deck(&mut self) -> EntityId {
        self.game().0.deck
    }

    /// Runs until the next frame.
    pub fn next_frame(&mut self) {
        let frame = Duration::from_secs(1) / FRAME_RATE;
        let elapsed = self.sim.now().as_nanos() % frame.as_nanos();
        self.sim.run(frame - Duration::from_nanos(elapsed as u64));
    }

    /// Runs three seconds, in which the clocks and the jitter buffers become stable.
    pub fn warm_up(&mut self, actors: &mut [&mut Actor]) {
        for _ in 0..3 * FRAME_RATE {
            self.next_frame();
            for actor in &mut *actors {
                actor.poll(self, |_, _| {});
                if self.room != "moves" {
                    actor.act(self, Vec3::ZERO);
                }
            }
        }
    }
}

pub struct Actor {
    pub client: SimClient,
    pub player: PlayerId,
    pub predictor: Predictor<C_Act>,
    /// The number of inputs that have been sent.
    pub inputs: usize,
    /// A shot for the next input.
    pub shot: Option<Shot>,
}

impl Actor {
    pub fn view<'a>(&self, stage: &'a Stage) -> &'a Client {
        stage.sim.client(self.client)
    }

    /// Begins a frame, and handles its events. The simulator has already polled those that were not delayed.
    pub fn poll(&self, stage: &mut Stage, mut handle: impl FnMut(&Client, Event)) {
        let now = stage.sim.now();
        for event in stage.sim.take_events(self.client) {
            handle(self.view(stage), event);
        }
        let client = stage.sim.client_mut(self.client);
        client.begin_frame(now);
        while let Some(event) = client.poll_event() {
            handle(client, event);
        }
    }

    pub fn act(&mut self, stage: &mut Stage, walk: Vec3) {
        let act = C_Act { walk, shot: self.shot };
        let sent = self.predictor.update(stage.sim.client_mut(self.client), &act, |me, act, seconds| {
            me.position = ferry::walk(me.position, act, seconds);
        });
        let sent = sent.unwrap();
        self.inputs += sent;
        self.shot = self.shot.filter(|_| sent == 0);
    }
}

pub fn max(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().max_by(f32::total_cmp).expect("something was measured")
}
