//! The game that most tests use, and helpers for it. The game records its hook calls, and each test controls
//! the room directly.

use std::time::Duration;

use roomcast::codec::Decode;
use roomcast::{
    App, CallError, ClientId, EffectPool, EntityId, Event, Game, Incoming, Joiner, Kind, Pending, PlayerId,
    Reason, Refusal, Request, Responder, Room, Sector, SectorChange, Sectors, SimClient, Simulator, Vec3,
};

use crate::proving::*;
use crate::support::*;

/// The side length of a sector. The world is 20 sectors wide, from -10 to 9.
pub const SIDE: f32 = 20.0;

/// The game does not answer a call with this number or a higher one. It stores the responder for the test.
pub const HELD: u32 = 1_000_000;

/// The name of an effect pool that starts with 2 effects and can grow to 4.
pub const SMALL: &str = "작은 불꽃_1";

/// The user data of a client that joins as a spectator.
pub const WATCH: &[u8] = b"watch";

#[derive(Debug, Default)]
pub struct TestGame {
    pub has_monsters: bool,
    /// It runs in the `join` hook.
    pub on_join: Option<fn(&mut Room, PlayerId)>,
    pub panics_in: &'static str,
    pub joins: Vec<(PlayerId, Vec<u8>)>,
    /// Each call of the `leave`, `away` and `resume` hooks.
    pub presence_hooks: Vec<(&'static str, PlayerId)>,
    pub heard: Vec<u32>,
    pub held: Vec<Responder<DoubleResult>>,
    pub effects_allowed: usize,
    pub timers: Vec<(u64, Duration)>,
    pub sectors: Vec<(Sector, SectorChange)>,
    pub spawned: Vec<(EntityId, Sector, Duration)>,
}

impl TestGame {
    fn enter(&self, hook: &str) {
        assert_ne!(hook, self.panics_in, "a hook was told to panic");
    }
}

/// Returns the kind and the number of a sector's monsters. One sector in every five has none.
pub fn monsters_of(sector: Sector) -> (Kind, u16) {
    let kind = if sector.x % 2 == 0 { Wolf::KIND } else { Bat::KIND };
    (kind, if (sector.x + sector.z).rem_euclid(5) == 3 { 0 } else { 2 })
}

impl Game for TestGame {
    fn joins_as_spectator(&mut self, _: &mut Room, _: ClientId, user_data: &[u8]) -> bool {
        user_data == WATCH
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        self.enter("join");
        if joiner.user_data == b"banned" {
            return Err("you are banned".into());
        }
        if let Some(on_join) = self.on_join {
            on_join(room, joiner.player);
        }
        self.joins.push((joiner.player, joiner.user_data.into()));
        Ok(())
    }

    fn leave(&mut self, _: &mut Room, player: PlayerId, _: Reason) {
        self.enter("leave");
        self.presence_hooks.push(("leave", player));
    }

    fn away(&mut self, _: &mut Room, player: PlayerId) {
        self.enter("away");
        self.presence_hooks.push(("away", player));
    }

    fn resume(&mut self, _: &mut Room, player: PlayerId) {
        self.enter("resume");
        self.presence_hooks.push(("resume", player));
    }

    fn allow_move(&mut self, _: &mut Room, _: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        self.enter("allow_move");
        Ok(to)
    }

    fn allow_effect(&mut self, _: &mut Room, _: PlayerId, _: &str, _: Vec3) -> Result<(), Refusal> {
        self.enter("allow_effect");
        self.effects_allowed += 1;
        Ok(())
    }

    fn message(&mut self, _: &mut Room, _: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        self.enter("message");
        let Ordered { number, .. } = message.read()?.ok_or(Refusal::Unknown)?;
        self.heard.push(number);
        Ok(())
    }

    fn call(&mut self, room: &mut Room, _: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        self.enter("call");
        let (Double { number }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        self.heard.push(number);
        match number {
            0 => return Err(Refusal::Game(7)),
            HELD.. => self.held.push(responder),
            _ => room.answer(responder, &twice(number))?,
        }
        Ok(())
    }

    fn tick(&mut self, _: &mut Room) {
        self.enter("tick");
    }

    fn timer(&mut self, room: &mut Room, tag: u64) {
        self.enter("timer");
        self.timers.push((tag, room.time()));
    }

    fn sector(&mut self, room: &mut Room, sector: Sector, change: SectorChange) {
        self.enter("sector");
        self.sectors.push((sector, change));
        let (kind, count) = monsters_of(sector);
        if self.has_monsters && change == SectorChange::Loaded && count > 0 {
            room.add_spawner(sector, kind, count).unwrap();
        }
    }

    fn monster_spawned(&mut self, room: &mut Room, monster: EntityId, sector: Sector) {
        self.enter("monster_spawned");
        self.spawned.push((monster, sector, room.time()));
    }

    fn close(&mut self, _: &mut Room) {
        self.enter("close");
    }
}

fn app(sectors: Option<Sectors>, has_monsters: bool) -> App {
    App::new(SCHEMA, move |room| {
        assert_ne!(room.name(), "doomed", "a room was told to panic as it opens");
        if let Some(sectors) = sectors {
            room.set_sectors(sectors).unwrap();
        }
        room.add_effect_pool(EffectPool::new(SMALL, 2).ceiling(4)).unwrap();
        room.add_effect_pool(EffectPool::new("spark", 10)).unwrap();
        TestGame { has_monsters, ..TestGame::default() }
    })
}

/// The game without sectors, so every player sees the whole world.
pub fn open() -> App {
    app(None, false)
}

/// The game with sectors.
pub fn sectored() -> App {
    app(Some(Sectors::new(SIDE)), false)
}

/// The game with sectors that spawn monsters.
pub fn infested() -> App {
    app(Some(Sectors::new(SIDE)), true)
}

pub fn game(sim: &mut Simulator) -> &mut TestGame {
    sim.game::<TestGame>("lobby").unwrap().0
}

pub fn room(sim: &mut Simulator) -> &mut Room {
    sim.game::<TestGame>("lobby").unwrap().1
}

pub fn twice(number: u32) -> DoubleResult {
    DoubleResult { twice: 2 * u64::from(number) }
}

pub fn say(number: u32) -> Ordered<'static> {
    Ordered { number, padding: &[] }
}

/// Returns the centre of a sector.
pub fn middle(x: i32, z: i32) -> Vec3 {
    Vec3::new(x as f32 + 0.5, 0.0, z as f32 + 0.5) * SIDE
}

/// Moves a client, and runs until the resulting messages have arrived.
pub fn go(sim: &mut Simulator, client: SimClient, to: Vec3) {
    sim.client_mut(client).move_to(to).unwrap();
    settle(sim);
}

/// Runs until a call has ended, and returns its result.
pub fn outcome<T: for<'a> Decode<'a>>(sim: &mut Simulator, mut pending: Pending<T>) -> Result<T, CallError> {
    let mut ended = None;
    sim.run_until(|_| {
        ended = pending.try_take();
        ended.is_some()
    });
    assert!(pending.try_take().is_none(), "a call ended twice");
    ended.expect("a call never ended")
}

/// Takes a client's events, and returns the numbers in its `Ordered` messages.
pub fn heard(sim: &mut Simulator, client: SimClient) -> Vec<u32> {
    pick(sim, client, |event| match event {
        Event::Message(mail) => Some(mail.read::<Ordered>().unwrap()?.number),
        _ => None,
    })
}

/// Takes a client's events. Returns true for each appearance of an entity, and false for each disappearance.
pub fn sightings(sim: &mut Simulator, client: SimClient, of: EntityId) -> Vec<bool> {
    pick(sim, client, |event| match event {
        Event::Appeared { entity, .. } if entity == of => Some(true),
        Event::Disappeared { entity, .. } if entity == of => Some(false),
        _ => None,
    })
}

/// Returns the sectors of the world that are within `radius` of `centre`.
pub fn around(centre: Sector, radius: u32) -> impl Iterator<Item = Sector> {
    let world = (-10..10).flat_map(|x| (-10..10).map(move |z| Sector { x, z }));
    world.filter(move |sector| sector.distance(centre) <= radius)
}

/// Returns the bytes that a single client receives over a perfect link while `script` runs in each of 40 ticks.
/// Step 0 is for setup, and is not counted.
pub fn bytes_while(app: &App, mut script: impl FnMut(&mut Room, PlayerId, u32)) -> u64 {
    let mut sim = Simulator::new(app.clone(), 0);
    let [ada] = gather(&mut sim);
    let viewer = sim.player(ada);
    script(room(&mut sim), viewer, 0);
    sim.run(ms(300));
    let before = sim.traffic(ada).bytes_down;
    for step in 1..=40 {
        script(room(&mut sim), viewer, step);
        sim.run(ms(34));
    }
    sim.traffic(ada).bytes_down - before
}
