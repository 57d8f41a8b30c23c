//! The sans-IO server, and the API through which a host drives it. `roomcast::host` re-exports the public names.

mod address_cache;
mod admin;
mod backpressure;
mod closing;
mod cluster;
mod config;
mod destination;
mod disconnect;
mod dispatch;
mod early;
mod entry;
mod entry_request;
mod groups;
mod handover;
mod handshake;
mod hello;
mod join_error;
mod keep_alive;
mod loads;
mod logins;
mod messaging;
mod payload;
mod prefetch;
mod profile;
mod receive;
mod reservations;
mod rooms;
mod roster_changes;
mod send;
mod session;
mod shared;
mod stats;
mod testing;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::DatagramSink;
use roomcast_wire::limits::{LAST_COMMIT_TIMEOUT, MAX_PAYLOAD_BYTES};

pub use self::admin::RoomInfo;
use self::closing::ClosingRooms;
pub use self::config::{Config, ConfigError};
pub use self::destination::{Access, CallerAddress, Destination};
use self::dispatch::LostConnection;
use self::early::EarlySends;
pub use self::entry_request::{EntryAnswer, EntryQuestion, EntryRequest, EntryRequestId, SchemaMismatch};
pub use self::groups::{GroupRequest, GroupRequestId};
pub use self::join_error::JoinError;
use self::loads::RoomLoads;
use self::logins::Logins;
pub use self::messaging::BackendAnswer;
use self::messaging::Mailboxes;
use self::profile::BandwidthMeter;
pub use self::profile::{HookProfile, KindProfile, Profile};
pub use self::reservations::ReservationRequest;
use self::reservations::Reservations;
use self::rooms::{HostedRoom, RoomIndex, Rooms};
pub use self::roster_changes::RosterChange;
use self::session::{Session, SessionSlot, Sessions, Stage};
pub use self::shared::SharedResources;
pub use self::stats::{Counters, PoolStats, ServerStats};
use crate::netcode::{Acceptor, AcceptorConfig, KeyedHasher, PrivateKey, SecureRng, TokenIssuer};
use crate::protocol::{InitialCounters, Reason};
use crate::reliability::BlockPool;
use crate::replication::{EntryCache, SendPlan, SyncBuffer};
use crate::room::{App, Room, RoomEvent, SharedPools};
use crate::saves::StoreQueue;
use crate::stopwatch::Phase;
use crate::world::Schema;

/// The two clocks that a server needs.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    /// A monotonic clock that starts near zero. Everything except the expiry of tokens uses it.
    pub elapsed: Duration,
    /// The wall clock, in seconds since the Unix epoch.
    pub unix_seconds: u64,
}

/// A server with no socket, clock or thread of its own (sans-IO).
///
/// The host gives it each datagram with [`handle_datagram`](Self::handle_datagram), and calls
/// [`tick`](Self::tick) at the tick rate. Both write their output to a [`DatagramSink`].
pub struct ServerCore {
    config: Config,
    app: App,
    counters: Counters,
    meter: BandwidthMeter,
    sessions: Sessions,
    reservations: Reservations,
    logins: Logins,
    rooms: Rooms,
    closing: ClosingRooms,
    pools: SharedPools,
    blocks: BlockPool,
    initial_counters: InitialCounters,
    store: Option<Arc<StoreQueue>>,
    room_loads: RoomLoads,
    /// The number of rooms that have opened.
    rooms_opened: u64,
    /// The groups that wait for their places, each with when its room stops waiting.
    group_requests: VecDeque<(GroupRequest, Duration)>,
    mailboxes: Mailboxes,
    is_draining: bool,
    /// Set while saved rooms are handed over. After this time, a room no longer waits for its jobs.
    hand_over_by: Option<Duration>,
    /// Until this time, the clients of a room that was handed over are arriving, and handshakes do not pause.
    members_expected_until: Duration,
    /// Set when the server stops. At this time, it stops waiting for the store.
    give_up_saving_at: Option<Duration>,
    /// Whether more players would degrade the service for the current players. The host updates it.
    is_overloaded: bool,
    /// At this number of sessions, handshakes are ignored until the host has measured the load again.
    pause_handshakes_at: usize,
    /// The requests that the host has not taken yet. It is `None` unless this loop has [joined a
    /// cluster](Self::join_cluster).
    entry_requests: Option<Vec<EntryRequest>>,
    /// The roster changes that the host has not taken yet. It is `None` unless the host takes them.
    roster_changes: Option<Vec<RosterChange>>,
    /// The time of the datagram or the tick that is being handled.
    now: Duration,
    half_tick: Duration,
    /// The number of entry requests so far, from which their ids are made.
    requests_made: u64,
    acceptor: Acceptor,
    random: SecureRng,
    frames: EntryCache,
    plan: SendPlan,
    sync_buffer: SyncBuffer,
    early: EarlySends,
    lost_connections: VecDeque<LostConnection>,
    /// A buffer for encoding the server's own control messages.
    scratch: Vec<u8>,
}

impl ServerCore {
    /// Builds a server and allocates its pools.
    ///
    /// `config` needs a [public address](Config::public_address), because tokens name one. `seed` must be secret and
    /// new for each run, because the encryption keys derive from it.
    pub fn new(
        app: App,
        config: Config,
        shared: &SharedResources,
        unix_seconds: u64,
        seed: [u8; 32],
    ) -> Result<Self, ConfigError> {
        config.check()?;
        config.check_public_addresses()?;
        let mut random = SecureRng::new(seed);
        let key = config.key.clone().unwrap_or_else(|| PrivateKey::from_bytes(random.bytes()));
        let acceptor = AcceptorConfig {
            protocol_id: config.protocol_id,
            max_token_lifetime: config.max_token_lifetime,
            key_outlives_process: config.key.is_some(),
            ..AcceptorConfig::new(key, config.public_addresses.clone())
        };
        let hasher = KeyedHasher::new(&mut random);
        let mut pools = SharedPools::new(shared.work_queues.clone(), config.max_effects, config.max_monsters);
        pools.spool = shared.spool.clone();
        Ok(Self {
            meter: BandwidthMeter::new(&app),
            app,
            counters: Counters::default(),
            sessions: Sessions::new(shared.slots.clone(), hasher.clone()),
            reservations: Reservations::new(config.max_players, hasher.clone()),
            logins: Logins::new(config.max_players, hasher.clone()),
            rooms: Rooms::new(hasher),
            closing: ClosingRooms::default(),
            pools,
            blocks: BlockPool::new(config.buffer_bytes, config.max_players),
            initial_counters: InitialCounters::default(),
            store: shared.store.clone(),
            room_loads: RoomLoads::default(),
            rooms_opened: 0,
            group_requests: VecDeque::new(),
            mailboxes: Mailboxes::default(),
            is_draining: false,
            hand_over_by: None,
            members_expected_until: Duration::ZERO,
            give_up_saving_at: None,
            is_overloaded: false,
            pause_handshakes_at: usize::MAX,
            entry_requests: None,
            roster_changes: None,
            requests_made: 0,
            now: Duration::ZERO,
            half_tick: Duration::from_millis(500) / config.tick_rate.into(),
            acceptor: Acceptor::new(acceptor, unix_seconds, random.bytes()),
            random,
            frames: EntryCache::new(),
            plan: SendPlan::new(),
            sync_buffer: SyncBuffer::default(),
            early: EarlySends::new(),
            lost_connections: VecDeque::with_capacity(config.max_players),
            scratch: Vec::with_capacity(MAX_PAYLOAD_BYTES),
            config,
        })
    }

    /// Returns the settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns the game's schema.
    pub fn schema(&self) -> Schema {
        self.app.schema()
    }

    /// Returns an issuer of connect tokens that this server accepts from the moment it starts.
    pub fn issuer(&self) -> TokenIssuer {
        self.acceptor.issuer()
    }

    /// Sets admission control from the host's latest measurement of its load.
    ///
    /// While `is_overloaded`, new players are refused. Otherwise handshakes pause after `new_connections` more
    /// connections, until the next call. Without any call, only `max_players` limits admission.
    pub fn set_admission(&mut self, is_overloaded: bool, new_connections: usize) {
        self.is_overloaded = is_overloaded;
        // An overloaded loop finishes every handshake, so that players can resume and the others learn the reason.
        self.pause_handshakes_at =
            if is_overloaded { usize::MAX } else { self.sessions.count().saturating_add(new_connections) };
    }

    /// Returns whether new players are [refused](Self::set_admission) because of load.
    pub fn is_overloaded(&self) -> bool {
        self.is_overloaded
    }

    /// Runs one tick of every room, and sends each client its snapshot and messages. `now` is on the clock of
    /// [`Now::elapsed`].
    pub fn tick(&mut self, now: Duration, out: &mut dyn DatagramSink) {
        self.tick_observed(now, out, &mut |_| {});
    }

    /// Runs a tick, and calls `observe` with each room just before its state is sent.
    pub(crate) fn tick_observed(
        &mut self,
        now: Duration,
        out: &mut dyn DatagramSink,
        observe: &mut dyn FnMut(&Room),
    ) {
        self.now = now;
        self.counters.ticks += 1;
        self.pools.stopwatch.begin_tick();
        self.in_phase(Phase::Sessions, |core| core.poll_sessions(out));
        for room in 0..self.rooms.index_end() {
            if self.rooms.get(room).is_none() {
                continue;
            }
            self.in_phase(Phase::Simulate, |core| {
                core.poll_saves(room);
                core.apply(room, RoomEvent::Tick);
            });
            if let Some(hosted) = self.rooms.get(room) {
                observe(&hosted.runner.room);
            }
            let has_changed = self.in_phase(Phase::Encode, |core| core.commit_world(room));
            self.in_phase(Phase::Send, |core| core.publish(room, has_changed, out));
            self.in_phase(Phase::Save, |core| {
                core.close_if_abandoned(room);
                core.hand_over_if_ready(room);
                core.commit_if_due(room);
            });
        }
        self.send_early(out);
        self.early.begin_tick(self.is_overloaded);
    }

    /// Does the part of a tick that belongs to no open room.
    fn poll_sessions(&mut self, out: &mut dyn DatagramSink) {
        self.ensure_receive_capacity();
        self.reservations.expire(self.now);
        self.expire_room_loads();
        self.poll_closing_rooms();
        self.logins.poll();
        self.answer_own_groups();
        self.deliver_room_messages();
        for index in 0..self.sessions.index_end() {
            self.poll_timers(index, out);
        }
    }

    /// Starts a graceful shutdown. The server refuses new players, and calls each game's
    /// [`drain`](crate::Game::drain) hook. A player who is already in a room can still resume.
    pub fn drain(&mut self) {
        if !std::mem::replace(&mut self.is_draining, true) {
            self.reservations.release_all_rooms();
            for room in 0..self.rooms.index_end() {
                self.apply(room, RoomEvent::Drain);
            }
        }
    }

    /// Returns whether no room is open, no client is connected, and no client has an unused reservation.
    pub fn is_drained(&self) -> bool {
        self.rooms.len() == 0 && self.reservations.len() == 0 && self.sessions.iter().next().is_none()
    }

    /// Closes every room, disconnects every client and ends every reservation immediately, without waiting for acks.
    pub fn shut_down(&mut self, now: Duration, out: &mut dyn DatagramSink) {
        self.now = now;
        self.is_draining = true;
        self.give_up_saving_at.get_or_insert(now + LAST_COMMIT_TIMEOUT);
        self.reservations.release_all_rooms();
        for room in 0..self.rooms.index_end() {
            self.close_room(room, Reason::Draining);
        }
        for index in 0..self.sessions.index_end() {
            drop(self.disconnect_now(index, Reason::Draining, out));
        }
        self.reservations.expire(Duration::MAX);
    }
}

impl std::fmt::Debug for ServerCore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut debug = f.debug_struct("ServerCore");
        debug
            .field("rooms", &self.rooms.len())
            .field("connections", &self.connections())
            .finish_non_exhaustive()
    }
}
