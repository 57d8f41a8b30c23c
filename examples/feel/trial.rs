//! One run on the simulator. A shooter stands still and watches two others, who are on links as bad as its
//! own: a target that crosses to and fro ten metres away, and a walker who never turns.

use std::time::Duration;

use roomcast::{Conditions, Interpolation, Predictor, SimClient, Simulator, Vec3};

use super::protocol::C_Steer;
use super::range::{self, LANE_METRES, Range, SPEED};

/// Clocks and buffers settle in this time, which is not counted.
const WARM_UP: Duration = Duration::from_secs(3);
const CROSSING: Duration = Duration::from_secs(2);
const RELOAD: Duration = Duration::from_millis(100);

/// 150 ms there and back. Each way, a datagram comes up to 30 ms sooner or later, and one in twenty never.
pub fn bad_link() -> Conditions {
    Conditions::default().latency(Duration::from_millis(75)).jitter(Duration::from_millis(30)).loss(0.05)
}

/// One player's frame loop.
pub struct Seat {
    pub client: SimClient,
    pub predictor: Predictor<C_Steer>,
}

impl Seat {
    pub fn join(sim: &mut Simulator, room: &str) -> Self {
        let client = sim.join(room);
        sim.client_mut(client).set_interpolation(Interpolation::default());
        Self { client, predictor: Predictor::default() }
    }

    pub fn begin_frame(&self, sim: &mut Simulator) {
        let now = sim.now();
        sim.client_mut(self.client).begin_frame(now);
    }

    /// Returns whether the input was sent in this frame.
    pub fn steer(&mut self, sim: &mut Simulator, walk: f32, shot: Option<Vec3>) -> bool {
        let sent = self.predictor.update(
            sim.client_mut(self.client),
            &C_Steer { walk, shot },
            |me, steer, seconds| {
                me.position = range::walk(me.position, steer, seconds);
            },
        );
        sent.expect("the input is in range") > 0
    }

    pub fn drawn(&self) -> Vec3 {
        self.predictor.position().unwrap_or_default()
    }
}

/// One frame's places along the lanes, in metres.
#[derive(Debug, Clone, Copy, Default)]
pub struct Frame {
    pub seconds: f32,
    /// The walker on the shooter's screen, and as the newest tick has it.
    pub walker_drawn: f32,
    pub walker_newest: f32,
    /// Which way the target's player steers, where its own screen has it, and where the newest tick does.
    pub steering: f32,
    pub own_drawn: f32,
    pub own_newest: f32,
    pub correction: f32,
    pub last_shot: Shot,
}

/// A shot as the server judged it: where it was aimed, where the target was then, and where it had been seen.
#[derive(Debug, Clone, Copy, Default)]
pub struct Shot {
    number: i32,
    pub aimed: f32,
    pub present: f32,
    pub rewound: f32,
}

fn along(position: Option<Vec3>) -> f32 {
    position.map_or(0.0, |position| position.x)
}

#[derive(Debug)]
pub struct Trial {
    pub frames: Vec<Frame>,
    pub shots: i32,
    pub hits: i32,
    pub delay: Duration,
    pub rewind: Duration,
}

impl Trial {
    pub fn run(room: &str, frame_rate: u32, length: Duration, seed: u64) -> Self {
        let mut sim = Simulator::new(range::app(), seed);
        sim.set_conditions(bad_link());
        sim.keep_events(false);
        let [mut shooter, mut target, mut walker] = [(); 3].map(|()| Seat::join(&mut sim, room));
        let [shooter_id, target_id, walker_id] =
            [&shooter, &target, &walker].map(|seat| sim.player(seat.client));
        let (start, mut frames, mut loaded_at) = (sim.now(), Vec::new(), WARM_UP);
        let mut last_shot = Shot::default();
        let times = (0..).map(|frame| Duration::from_secs(frame) / frame_rate);
        for time in times.take_while(|&time| time < WARM_UP + length) {
            sim.run((start + time).saturating_sub(sim.now()));
            [&shooter, &target, &walker].iter().for_each(|seat| seat.begin_frame(&mut sim));
            let steering =
                if ((time.div_duration_f32(CROSSING) + 0.5) as u32).is_multiple_of(2) { 1.0 } else { -1.0 };
            target.steer(&mut sim, steering, None);
            walker.steer(&mut sim, 1.0, None);
            let drawn = |id| sim.client(shooter.client).drawn_position(id).unwrap_or_default();
            let (target_drawn, walker_drawn) = (drawn(target_id), drawn(walker_id));
            let shot = (time >= loaded_at).then(|| (target_drawn - shooter.drawn()).normalize());
            if shooter.steer(&mut sim, 0.0, shot) && shot.is_some() {
                loaded_at = time + RELOAD;
            }

            let (game, server) = sim.game::<Range>(room).expect("it has players");
            if game.score.shots != last_shot.number {
                last_shot = Shot {
                    number: game.score.shots,
                    aimed: game.last_aim.x / game.last_aim.z * LANE_METRES,
                    present: along(server.position(target_id)),
                    rewound: along(server.as_seen_by(shooter_id).position(target_id)),
                };
            }
            frames.extend((time >= WARM_UP).then(|| Frame {
                seconds: (sim.now() - start - WARM_UP).as_secs_f32(),
                walker_drawn: walker_drawn.x,
                walker_newest: along(sim.client(shooter.client).position(walker_id)),
                steering,
                own_drawn: target.drawn().x,
                own_newest: along(sim.client(target.client).position(target_id)),
                correction: target.predictor.correction().length(),
                last_shot,
            }));
        }
        let delay = sim.client(shooter.client).interpolation_delay().unwrap_or_default();
        let (game, server) = sim.game::<Range>(room).expect("it has players");
        let rewind = server.as_seen_by(shooter_id).age();
        Self { frames, shots: game.score.shots, hits: game.score.hits, delay, rewind }
    }

    fn count(&self, test: impl Fn(&Frame, &Frame) -> bool) -> usize {
        self.frames.windows(2).filter(|pair| test(&pair[0], &pair[1])).count()
    }

    pub fn backward_steps(&self) -> usize {
        self.count(|last, next| next.walker_drawn < last.walker_drawn)
    }

    /// Frames in which the walker covers less than half of what it should.
    pub fn stalled_frames(&self) -> usize {
        self.count(|last, next| {
            next.walker_drawn - last.walker_drawn < SPEED * (next.seconds - last.seconds) / 2.0
        })
    }

    /// Frames in which the target's own screen does not move it the way that it is steered.
    pub fn unanswered_frames(&self) -> usize {
        self.count(|last, next| (next.own_drawn - last.own_drawn) * next.steering <= 0.0)
    }

    pub fn largest_correction(&self) -> f32 {
        self.frames.iter().map(|frame| frame.correction).fold(0.0, f32::max)
    }
}
