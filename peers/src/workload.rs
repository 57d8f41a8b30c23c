//! How the bots move, and the worlds that they move in.

use std::f32::consts::TAU;
use std::time::Duration;

use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
use roomcast::{App, Game, Rng, Schema, Sectors, Vec3};
use serde::{Deserialize, Serialize};

pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);
const TELEPORT_INTERVAL: Duration = Duration::from_millis(250);
const WALKING_SPEED: f32 = 5.0;
const MAX_TURN: f32 = 0.3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workload {
    Idle,
    Teleport,
    Wander,
    Storm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum World {
    /// One room on the 100 m floor, in which everyone sees everyone.
    OneRoom,
    /// Many such rooms.
    RoomsOfTen,
    /// 501 players to a square of 512 m, in sectors of 64 m, each player seeing nine of them.
    Sectored,
}

const WIDE: Scale = Scale::new(-1024.0, 1024.0, 0.01);
const WANDERER: KindDef = KindDef::new("Player", &[FieldDef::new("position", FieldType::vector([WIDE; 3]))]);

impl World {
    pub fn app(self) -> App {
        match self {
            Self::OneRoom | Self::RoomsOfTen => roomcast::games::arena::app(),
            Self::Sectored => App::new(Schema::new("sectored", 1, &[WANDERER]), |room| {
                room.set_sectors(Sectors::new(64.0).sight_radius(1)).expect("the grid is small");
                Placed
            }),
        }
    }

    pub fn room(self, bot: usize) -> String {
        format!("room {}", if self == Self::RoomsOfTen { bot / 10 } else { 0 })
    }

    /// Half the side of the square that the bots keep to.
    fn reach(self, players: usize) -> f32 {
        if self == Self::Sectored { 256.0 * (players as f32 / 501.0).sqrt() } else { 50.0 }
    }
}

/// Starts each player where its token says, so that they do not all begin in one sector.
struct Placed;

impl Game for Placed {
    fn join(&mut self, room: &mut roomcast::Room, joiner: &roomcast::Joiner<'_>) -> Result<(), String> {
        let start = roomcast::codec::decode(joiner.user_data).map_err(|error| error.to_string())?;
        room.set_position(joiner.player, start).map_err(|error| error.to_string())
    }
}

/// One bot's way through a workload.
pub struct Walker {
    workload: Workload,
    reach: f32,
    rng: Rng,
    heading: f32,
    teleports_at: Option<Duration>,
    pub position: Vec3,
}

impl Walker {
    pub fn new(setup: &crate::trial::Setup, bot: usize) -> Self {
        let (mut rng, reach) = (Rng::new(setup.seed << 32 | bot as u64), setup.world.reach(setup.players));
        let (position, heading) = (anywhere(&mut rng, reach), rng.within(0.0..TAU));
        Self { workload: setup.workload, reach, rng, heading, teleports_at: None, position }
    }

    /// Its first position, as a token's user data.
    pub fn user_data(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        roomcast::codec::encode(&self.position, &mut bytes).expect("it is finite");
        bytes
    }

    /// This tick's move, if it has one.
    pub fn step(&mut self, now: Duration) -> Option<Vec3> {
        self.position = match self.workload {
            Workload::Idle => return None,
            Workload::Wander => self.walk(),
            Workload::Storm => anywhere(&mut self.rng, self.reach),
            Workload::Teleport => {
                let due = self
                    .teleports_at
                    .get_or_insert_with(|| now + TELEPORT_INTERVAL.mul_f32(self.rng.within(0.0..1.0)));
                if now < *due {
                    return None;
                }
                *due += TELEPORT_INTERVAL;
                anywhere(&mut self.rng, self.reach)
            }
        };
        Some(self.position)
    }

    fn walk(&mut self) -> Vec3 {
        self.heading += self.rng.within(-MAX_TURN..MAX_TURN);
        let mut step =
            Vec3::new(self.heading.cos(), 0.0, self.heading.sin()) * WALKING_SPEED * TICK.as_secs_f32();
        for axis in [0, 2] {
            if (self.position[axis] + step[axis]).abs() > self.reach {
                step[axis] = -step[axis];
            }
        }
        self.heading = step.z.atan2(step.x);
        self.position + step
    }
}

fn anywhere(rng: &mut Rng, reach: f32) -> Vec3 {
    Vec3::new(rng.within(-reach..reach), 0.0, rng.within(-reach..reach))
}
