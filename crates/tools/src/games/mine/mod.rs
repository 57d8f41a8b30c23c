//! The `mine` demo game: a world of sectors with walls, ore, monsters and drones. `docs/games.md` has its rules.
//!
//! This file passes the room's hooks to the parts of the game, and each part has its own file. The bag, the quests
//! and the statistics only subscribe to the event bus, so no other part depends on them.

mod bag;
mod bot;
mod combat;
mod drones;
mod miners;
mod monsters;
mod ore;
mod protocol;
mod quests;
mod statistics;
mod survey;
mod terrain;

use std::sync::Arc;
use std::time::Duration;

pub use bot::{Bot, SharedBotState};
pub use drones::Drones;
pub use protocol::*;
use roomcast::{
    App, EffectPool, EntityId, Game, Incoming, Joiner, Movement, PlayerId, Reason, Refusal, Request, Rewind,
    Room, Sector, SectorChange,
};
use roomcast_level::NavMesh;
pub use terrain::{Size, Terrain};

use self::miners::Miners;
use self::monsters::Monsters;
use self::ore::Veins;
use self::quests::Quests;
use self::statistics::RoomStatistics;
use self::survey::Surveyor;

/// The pools that players can play effects from, and how long each effect lasts.
pub const EFFECTS: [(&str, Duration); 3] = [
    ("spark", Duration::from_secs(2)),
    ("dust_cloud", Duration::from_secs(2)),
    ("lamp", Duration::from_secs(6)),
];

/// Returns the game with a world that is sized for 501 players.
pub fn app() -> App {
    app_of(Size::for_players(501))
}

/// Returns the game with a world of the given size. The walls and their navmesh are built here, so that no tick has
/// to wait for them.
pub fn app_of(size: Size) -> App {
    let terrain = Arc::new(Terrain::new(size));
    let mesh = Arc::new(terrain.navmesh());
    App::new(SCHEMA, move |room| {
        Mine::open(room, terrain.clone(), mesh.clone()).expect("the schema has room for all of this")
    })
    .store_is_optional()
}

/// One room of the game.
pub struct Mine {
    terrain: Arc<Terrain>,
    miners: Miners,
    veins: Veins,
    monsters: Monsters,
    drones: Drones,
    quests: Quests,
    statistics: RoomStatistics,
    surveyor: Surveyor,
}

impl Mine {
    fn open(
        room: &mut Room,
        terrain: Arc<Terrain>,
        mesh: Arc<NavMesh>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let size = terrain.size();
        room.set_sectors(terrain::SECTORS)?;
        room.show_walls(terrain.level.walls());
        room.set_movement(Movement::Inputs);
        room.set_rewind(Rewind::up_to(Duration::from_millis(400)));
        for (name, lifetime) in EFFECTS {
            let ceiling = (4 * size.sectors()).max(1024);
            room.add_effect_pool(EffectPool::new(name, 32).ceiling(ceiling).lifetime(lifetime))?;
        }
        let charter = room.spawn(Charter::KIND, roomcast::Vec3::ZERO)?;
        room.set(charter, Charter::SECTORS_ACROSS, size.sectors_across())?;
        bag::subscribe(room);
        Ok(Self {
            miners: Miners::default(),
            veins: Veins::new(size),
            monsters: Monsters::new(size, mesh),
            drones: Drones::new(size),
            quests: Quests::subscribe(room),
            statistics: RoomStatistics::subscribe(room),
            surveyor: Surveyor::default(),
            terrain,
        })
    }

    /// The room's walls.
    pub fn terrain(&self) -> &Arc<Terrain> {
        &self.terrain
    }

    /// The room's drones.
    pub fn drones(&self) -> &Drones {
        &self.drones
    }
}

impl Game for Mine {
    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        self.miners.join(room, &self.terrain, joiner.player).map_err(|error| error.to_string())
    }

    fn leave(&mut self, room: &mut Room, player: PlayerId, _: Reason) {
        self.quests.leave(room, player);
        self.miners.leave(player);
    }

    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        self.miners.walk(room, &self.terrain, player, &input.read()?.ok_or(Refusal::Unknown)?)
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        if let Some((Swing { target }, responder)) = request.read()? {
            let left = self.miners.swing(room, &self.terrain, from, target)?;
            room.answer(responder, &SwingResult { left })?;
        } else if let Some((SummonDrones {}, responder)) = request.read()? {
            self.miners.get(from)?.summons.take(room.time(), drones::SUMMONS_PERIOD)?;
            let count = self.drones.summon(room, &self.terrain, from)?;
            room.answer(responder, &SummonDronesResult { count })?;
        } else if let Some((RecallDrone { drone }, responder)) = request.read()? {
            let health = self.drones.recall(room, from, drone)?;
            room.answer(responder, &RecallDroneResult { health })?;
        } else if let Some((Statistics {}, responder)) = request.read()? {
            room.answer(responder, &*self.statistics.read())?;
        } else if let Some((Survey {}, responder)) = request.read()? {
            self.miners.get(from)?.survey.take(room.time(), survey::PERIOD)?;
            room.answer(responder, self.surveyor.survey(room, from)?)?;
        } else {
            return Err(Refusal::Unknown);
        }
        Ok(())
    }

    fn tick(&mut self, room: &mut Room) {
        self.monsters.tick(room, &self.terrain, &self.miners);
        self.drones.tick(room, &self.terrain);
        self.miners.tick(room);
        self.veins.tick(room);
        self.quests.tick(room);
    }

    fn sector(&mut self, room: &mut Room, sector: Sector, change: SectorChange) {
        match change {
            _ if !self.terrain.size().has(sector) => {}
            SectorChange::Loaded => {
                self.veins.load(room, sector);
                monsters::add_spawner(room, sector);
            }
            SectorChange::Unloaded => self.veins.unload(room, sector),
            _ => {}
        }
    }

    fn monster_spawned(&mut self, room: &mut Room, monster: EntityId, sector: Sector) {
        self.monsters.add(room, monster, sector);
    }
}

impl std::fmt::Debug for Mine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mine").field("size", &self.terrain.size()).finish_non_exhaustive()
    }
}
