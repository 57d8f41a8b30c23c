//! `arena`'s bots: the four workloads. The truth is the last move that each sent.

use std::f32::consts::{PI, TAU};
use std::time::Duration;

use roomcast::games::bots::{Brain, Ledger, Turn, Views, is_same_place};
use roomcast::{Client, Rng, Schema, Vec3};

/// From the middle of the floor to its edges, in metres.
const HALF_FLOOR: f32 = 50.0;
const TELEPORT_PERIOD: Duration = Duration::from_millis(250);
const METRES_PER_SECOND: f32 = 5.0;
const MAX_TURN_RADIANS: f32 = 0.3;

/// How the bots move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Moves {
    /// Jump to a random point every 250 ms
    Teleport,
    /// Walk at 5 m/s, turning a little in every tick
    Wander,
    /// Jump to a random point in every tick
    Storm,
    /// Stand still
    Idle,
}

/// One bot.
#[derive(Debug)]
pub struct Bot {
    rng: Rng,
    position: Vec3,
    heading: f32,
    jumps_at: Option<Duration>,
}

impl Bot {
    fn jump(&mut self) -> Vec3 {
        Vec3::new(self.rng.within(-HALF_FLOOR..HALF_FLOOR), 0.0, self.rng.within(-HALF_FLOOR..HALF_FLOOR))
    }

    /// Bots start at random points of the period, so that every tick has its share of the jumps.
    fn jump_if_due(&mut self, now: Duration) -> Option<Vec3> {
        let due =
            self.jumps_at.get_or_insert_with(|| now + TELEPORT_PERIOD.mul_f32(self.rng.within(0.0..1.0)));
        (now >= *due).then(|| *due = (*due + TELEPORT_PERIOD).max(now))?;
        Some(self.jump())
    }

    fn walk(&mut self, period: Duration) -> Vec3 {
        self.heading = (self.heading + self.rng.within(-MAX_TURN_RADIANS..MAX_TURN_RADIANS)) % TAU;
        let stride = METRES_PER_SECOND * period.as_secs_f32();
        let ahead = |heading: f32| self.position + Vec3::new(heading.cos(), 0.0, heading.sin()) * stride;
        if ahead(self.heading).x.abs() > HALF_FLOOR {
            self.heading = PI - self.heading;
        }
        if ahead(self.heading).z.abs() > HALF_FLOOR {
            self.heading = -self.heading;
        }
        self.position = ahead(self.heading).clamp(Vec3::splat(-HALF_FLOOR), Vec3::splat(HALF_FLOOR));
        self.position
    }
}

impl Brain for Bot {
    const SCHEMA: Schema = super::SCHEMA;
    type Shared = Moves;

    fn new(mut rng: Rng, _: &mut Client) -> Self {
        let mut bot = Self { heading: rng.within(0.0..TAU), rng, position: Vec3::ZERO, jumps_at: None };
        bot.position = bot.jump();
        bot
    }

    fn play(&mut self, turn: Turn<'_, Moves>) -> Option<Vec3> {
        let to = match turn.shared {
            Moves::Teleport => self.jump_if_due(turn.now)?,
            Moves::Wander => self.walk(turn.client.tick_period()?),
            Moves::Storm => self.jump(),
            Moves::Idle => return None,
        };
        turn.client.move_to(to).ok().map(|()| to)
    }

    fn views(&self, client: &Client, room: usize, ledger: &Ledger) -> Views {
        let mut views = Views::default();
        for (player, truth) in ledger.players(room) {
            views.count(client.position(player).zip(truth).is_some_and(|(seen, is)| is_same_place(seen, is)));
        }
        views
    }
}
