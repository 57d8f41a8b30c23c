//! The settings that a seed chooses before its trial starts. Most trials are small, and each difficult case has a
//! fixed probability.

use std::time::Duration;

use roomcast::{Config, Kind, Rng, Sectors, Tick};
use roomcast_core::protocol::InitialCounters;
use roomcast_wire::limits::MAX_MESSAGE_BYTES;

use super::protocol::{ARENA_FIELDS_BY_KIND, CRATE, FIELDS_BY_KIND, KindFields};
use super::random::{ms_below, pick};

pub(super) const ROOMS: [&str; 3] = ["north", "south", "east"];

#[derive(Debug, Clone)]
pub(super) struct Plan {
    /// Whether the trial runs `arena` instead of the test game.
    pub(super) is_arena: bool,
    pub(super) config: Config,
    /// Whether the buffer pool is so small that well-behaved clients can exhaust it.
    pub(super) has_small_buffers: bool,
    pub(super) initial_counters: InitialCounters,
    /// The number of clients at the start.
    pub(super) clients: usize,
    pub(super) rooms: usize,
    pub(super) fault_duration: Duration,
    pub(super) sectors: Option<Sectors>,
    /// The interval of far detail for players and crates, in ticks. It is used only with sectors.
    pub(super) far_interval: Option<u8>,
    pub(super) room_capacity: Option<usize>,
    /// The most bots in a room.
    pub(super) bots: usize,
    /// The most spectators in a room.
    pub(super) spectators: usize,
    /// The probability that an entity is hidden or shown when the game changes what one viewer sees.
    pub(super) hide_chance: f32,
    /// Whether the clients report their render times, and the rooms keep a history for lag compensation.
    pub(super) rewinds: bool,
    /// Whether the clients delay their events to the render time in the fault phase. It is used only with `rewinds`.
    pub(super) delays_events: bool,
    /// The probability that a crate changes its parent in a tick.
    pub(super) parent_chance: f32,
    /// Whether the schema has replicated lists. Messages then wait for fences, so most trials have none.
    pub(super) has_lists: bool,
    pub(super) grace: Duration,
    /// The number of crates that a room starts with. The game replaces despawned crates.
    pub(super) crates: usize,
    /// The probability that an entity other than a player moves in a tick.
    pub(super) move_chance: f32,
    /// The probability that a game sends another message in a tick. A client's probability is proportional to it.
    pub(super) message_chance: f32,
    /// The limit on the total size of large (fragmented) messages, in bytes. It is below one client's quota.
    pub(super) bulk_bytes: usize,
}

impl Plan {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let is_arena = rng.chance(0.1);
        // A crowded room has more players than fit in one chunk.
        let is_crowded = rng.chance(if is_arena { 0.05 } else { 0.002 });
        let has_small_buffers = rng.chance(0.02);
        let clients = if is_crowded { 65 + rng.below(10) } else { 1 + rng.below(6) };
        let config = Config::default()
            .tick_rate(if is_crowded { 10 } else { pick(rng, &[10, 20, 20, 30, 30, 60]) })
            .max_players(if rng.chance(0.1) { clients } else { 2 * clients + 8 })
            .max_rooms(pick(rng, &[2, 8, 8, 8]))
            .max_effects(pick(rng, &[2, 64]))
            .max_monsters(pick(rng, &[5, 40]))
            .buffer_bytes(if has_small_buffers { 2 * MAX_MESSAGE_BYTES } else { 32 << 20 })
            .room_linger(ms_below(rng, 1000))
            .rate_control(rng.chance(0.9));
        let load_radius = 1 + rng.below(2) as u8;
        let sectors = Sectors::new(pick(rng, &[20.0, 40.0]))
            .load_radius(load_radius)
            .active_radius(rng.below(2) as u8)
            .sight_radius(rng.below(3) as u8);
        Self {
            is_arena,
            config,
            has_small_buffers,
            initial_counters: random_initial_counters(rng),
            clients,
            rooms: if is_crowded { 1 } else { pick(rng, &[1, 1, 2, 3]) },
            fault_duration: Duration::from_secs(2)
                + if rng.chance(0.05) { ms_below(rng, 20_000) } else { ms_below(rng, 5000) },
            sectors: (!is_arena && rng.chance(0.7)).then_some(sectors),
            far_interval: rng.chance(0.3).then(|| pick(rng, &[1, 4, 7])),
            room_capacity: rng.chance(0.1).then(|| 1 + rng.below(clients)),
            bots: pick(rng, &[0, 0, 1, 5]),
            spectators: pick(rng, &[0, 0, 1, 5]),
            hide_chance: pick(rng, &[0.0, 0.0, 0.02, 0.3]),
            rewinds: rng.chance(0.3),
            delays_events: rng.chance(0.6),
            parent_chance: pick(rng, &[0.0, 0.0, 0.02, 0.3]),
            has_lists: rng.chance(0.35),
            grace: if rng.chance(0.5) { ms_below(rng, 3000) } else { Duration::ZERO },
            crates: if rng.chance(0.04) { 70 + rng.below(200) } else { rng.below(16) },
            move_chance: pick(rng, &[0.02, 0.2, 0.2, 1.0]),
            message_chance: pick(rng, &[0.05, 0.3, 0.7]),
            bulk_bytes: if has_small_buffers || rng.chance(0.01) {
                3 << 20
            } else {
                pick(rng, &[0, 20_000, 100_000])
            },
        }
    }

    /// Returns the fields of each kind in the trial's game.
    pub(super) fn fields_by_kind(&self) -> &'static [KindFields] {
        if self.is_arena { ARENA_FIELDS_BY_KIND } else { FIELDS_BY_KIND }
    }

    /// Returns the kinds that have far detail.
    pub(super) fn far_kinds(&self) -> &'static [Kind] {
        if self.sectors.is_some() && self.far_interval.is_some() { &[Kind::PLAYER, CRATE] } else { &[] }
    }

    /// Whether messages of the maximum size are likely.
    pub(super) fn has_largest_messages(&self) -> bool {
        self.bulk_bytes > MAX_MESSAGE_BYTES
    }
}

/// Starts each counter shortly before it wraps around, changes its top bit, or needs one more byte on the wire.
fn random_initial_counters(rng: &mut Rng) -> InitialCounters {
    InitialCounters {
        tick: Tick(pick(rng, &[u32::MAX, u32::MAX, u32::MAX / 2, 0xffff]) - rng.below(100) as u32),
        sequence: pick(rng, &[1 << 8, 1 << 16, 1 << 16, 1 << 32, 1 << 56]) - rng.below(150) as u64,
        segment: pick(rng, &[u16::MAX, u16::MAX, u16::MAX / 2]) - rng.below(20) as u16,
    }
}
