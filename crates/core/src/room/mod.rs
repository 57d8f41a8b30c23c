//! A room: its players, its world and the game that runs in it.
//!
//! A room is deterministic. Its only input is one ordered stream of [`RoomEvent`]s, its clock is its tick count, and
//! its random numbers come from its seed. Its only outputs are its world and a list of `Output`s.

mod app;
mod authority;
mod barrier;
mod calls;
mod collections;
mod digest;
mod entities;
mod event;
mod faults;
mod game;
mod gameplay;
mod inputs;
mod inspection;
mod jobs;
mod journal;
mod journal_entry;
mod messaging;
mod movement;
mod options;
mod output;
mod panics;
mod parenting;
mod players;
mod pools;
mod receive;
mod relay;
mod runner;
mod saves;
mod sectors;
mod teleports;
mod tick;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::{Tick, TickTime, Walls};

pub use self::app::App;
pub(crate) use self::barrier::SaveBarrier;
pub use self::collections::{ListMut, MapMut};
pub(crate) use self::event::JobOutcome;
pub use self::event::RoomEvent;
pub use self::game::{Game, Joiner};
pub use self::gameplay::bus::Subscription;
pub use self::gameplay::effects::{EffectCounts, EffectPool};
pub use self::gameplay::hitbox::Hitbox;
pub use self::gameplay::hits::{Hit, HitError, HitRules, Weapon};
pub use self::gameplay::rewind::{Rewind, Rewound, Struck};
pub use self::gameplay::timers::Timer;
use self::gameplay::{bus, effects, rewind, spawners, timers};
pub use self::inspection::{EntityCopy, FieldContent, FieldCopy};
pub use self::jobs::{Job, JobError};
use self::journal::Journal;
pub use self::journal::{JournalPage, Spool, StopReason};
pub use self::journal_entry::JournalEntry;
pub use self::messaging::{Address, PostError, Recipient, RoomMessage};
pub use self::movement::Movement;
pub use self::options::{Metadata, OptionsError, RoomOptions};
pub use self::output::To;
pub(crate) use self::output::{Output, Outputs};
pub use self::panics::Panicked;
pub use self::players::{GroupDestination, GroupError, GroupRefused};
use self::pools::RoomPools;
pub(crate) use self::pools::SharedPools;
pub use self::runner::Runner;
pub(crate) use self::runner::StoreLink;
pub(crate) use self::saves::Ending;
pub use self::saves::{SaveError, SavedState};
pub use self::worker::WorkQueue;
use crate::netcode::RoomName;
use crate::protocol::{PendingCalls, Translation};
use crate::rate_limiter::RateLimiter;
use crate::rng::Rng;
use crate::stopwatch::Hook;
use crate::world::{Grid, Rules, Schema, World};

/// The initial state of a room. The setup and the room's events determine everything that happens in the room.
#[derive(Debug, Clone, Copy)]
pub struct RoomSetup {
    /// The name by which players join the room.
    pub name: RoomName,
    /// The seed of the room's random number generator.
    pub seed: u64,
    /// The tick rate.
    pub ticks_per_second: u16,
    /// The room's tick number when it opens.
    pub first_tick: Tick,
    /// The version of the library's rules that the room runs with.
    pub rules: Rules,
}

/// One game session: its players, its entities and its timers.
///
/// Every hook of a [`Game`] receives its room, and uses it to read and change the authoritative state and to send
/// messages. The server replicates the entities to the clients after each tick.
pub struct Room {
    setup: RoomSetup,
    /// The number of ticks that have run.
    ticks: u64,
    /// The room's clock when it opened. It is zero unless the room was restored.
    opened_at: Duration,
    is_opening: bool,
    wants_to_close: bool,
    /// The game's `close` has been called, or the room has been handed over.
    is_closed: bool,
    rng: Rng,
    #[doc(hidden)]
    pub world: World,
    #[doc(hidden)]
    pub outputs: Outputs,
    pools: RoomPools,
    jobs: jobs::Jobs,
    saves: saves::Saves,
    players: players::Players,
    groups: players::Groups,
    pub(crate) listing: options::Listing,
    messaging: messaging::Messaging,
    movement: Movement,
    hierarchy: parenting::Hierarchy,
    history: Option<rewind::History>,
    calls: PendingCalls,
    effects: effects::Effects,
    interest: sectors::Interest,
    spawners: spawners::Spawners,
    timers: timers::Timers,
    bus: bus::Bus,
    faults: faults::Faults,
    schema: Schema,
    /// In a replay, the translation from the schema of the recording, if that is an earlier one.
    recorded_schema: Option<Arc<Translation>>,
    /// A buffer for encoding an item of a list or a map.
    item_bytes: Vec<u8>,
    client_spawns: authority::ClientSpawns,
    relayed_bytes: RateLimiter,
    walls: Option<Walls>,
}

impl Room {
    fn new(setup: RoomSetup, app: &App, pools: RoomPools) -> Self {
        let now =
            TickTime { tick: setup.first_tick, fraction: 0.0, ticks_per_second: setup.ticks_per_second };
        let mut room = Self {
            setup,
            ticks: 0,
            opened_at: Duration::ZERO,
            is_opening: true,
            wants_to_close: false,
            is_closed: false,
            rng: Rng::new(setup.seed),
            world: World::new(app.layout.clone(), Grid::WHOLE, now, setup.rules),
            outputs: Outputs::default(),
            pools,
            jobs: jobs::Jobs::default(),
            saves: saves::Saves::default(),
            players: players::Players::default(),
            groups: players::Groups::default(),
            listing: options::Listing::default(),
            messaging: messaging::Messaging::default(),
            movement: Movement::Teleport,
            hierarchy: parenting::Hierarchy::default(),
            history: None,
            calls: PendingCalls::default(),
            effects: effects::Effects::default(),
            interest: sectors::Interest::default(),
            spawners: spawners::Spawners::default(),
            timers: timers::Timers::default(),
            bus: bus::Bus::default(),
            faults: faults::Faults::default(),
            schema: app.schema,
            recorded_schema: app.recorded_schema.clone(),
            item_bytes: Vec::new(),
            client_spawns: authority::ClientSpawns::default(),
            relayed_bytes: RateLimiter::default(),
            walls: None,
        };
        room.set_grace_period(app.schema.grace_period);
        if let Some(max) = app.schema.max_players {
            room.set_max_players(max);
        }
        for effect in app.schema.effects {
            let pool =
                EffectPool::new(effect.name, effect.count).ceiling(effect.ceiling).lifetime(effect.lifetime);
            room.add_effect_pool(pool).expect("the schema has checked its pools");
        }
        room
    }

    /// Returns the name by which players join the room.
    pub fn name(&self) -> &str {
        self.setup.name.as_str()
    }

    /// Returns the tick that is running. Between ticks, it returns the tick that ran last.
    pub fn tick(&self) -> Tick {
        self.world.now.tick
    }

    /// Returns the duration of one tick (the fixed time step).
    pub fn tick_period(&self) -> Duration {
        Duration::from_secs(1) / self.setup.ticks_per_second.into()
    }

    /// Returns the time since the room opened, computed from the number of ticks. Use no other clock in a game,
    /// because a replay reproduces only this one. In a restored room, it continues from the time that was saved.
    pub fn time(&self) -> Duration {
        let rate = u64::from(self.setup.ticks_per_second);
        self.opened_at + Duration::new(self.ticks / rate, (self.ticks % rate * 1_000_000_000 / rate) as u32)
    }

    /// Returns the room's random number generator. Use no other generator in a game, because a replay reproduces only
    /// this one.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Closes the room after the running hook returns. Its players are disconnected.
    pub fn close(&mut self) {
        self.wants_to_close = true;
    }

    /// Runs the game's code, and adds its time to the profile.
    #[inline]
    fn timed<T>(&mut self, name: Hook, hook: impl FnOnce(&mut Self) -> T) -> T {
        let run = self.pools.stopwatch().start(name);
        let result = hook(self);
        self.pools.stopwatch().stop(run);
        result
    }

    /// Converts `duration` to ticks, rounded up. The result is at least 1.
    fn ticks_in(&self, duration: Duration) -> u64 {
        let ticks = (duration.as_nanos() * u128::from(self.setup.ticks_per_second)).div_ceil(1_000_000_000);
        ticks.clamp(1, u32::MAX.into()) as u64
    }
}

impl std::fmt::Debug for Room {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Room").field("name", &self.name()).field("tick", &self.tick()).finish_non_exhaustive()
    }
}
