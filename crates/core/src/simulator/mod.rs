//! Deterministic simulation: a server and its clients run on a virtual clock, over links with simulated faults. They
//! run the same code as in production, including encryption. The same seed gives the same run.

mod backend;
mod delay_queue;
mod external;
mod link;
mod probes;
mod sink;
mod store;
mod traffic;

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use roomcast_wire::PlayerId;
use roomcast_wire::limits::MAX_DATAGRAM_BYTES;

pub use self::delay_queue::{DelayQueue, QueuedDatagram};
pub use self::link::{Conditions, FaultyLink};
use self::sink::BufferedSink;
use self::store::SimulatedStore;
pub use self::traffic::{Direction, Traffic};
use crate::client::{Client, Event};
use crate::netcode::{ClientId, RoomName, SecureRng};
use crate::room::{App, Game, Room};
use crate::server::{Config, Now, ServerCore, SharedResources};

/// The time by which one step advances the clock.
const STEP: Duration = Duration::from_millis(1);

/// The simulated time after which [`Simulator::run_until`] returns `false`.
const RUN_UNTIL_TIMEOUT: Duration = Duration::from_secs(60);

/// The server's address, from the range that is reserved for documentation (RFC 5737). No socket is opened.
const SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 7777);

/// The handle of one of a [`Simulator`]'s clients.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SimClient(#[doc(hidden)] pub usize);

struct SimPeer {
    /// It is `None` for an [external](Simulator::connect_external) client.
    client: Option<Client>,
    /// The datagrams that have arrived for an external client.
    received: VecDeque<Vec<u8>>,
    /// The low 24 bits of the IP address are the peer's index.
    address: SocketAddr,
    up: FaultyLink,
    down: FaultyLink,
    events: Vec<Event>,
    traffic: Traffic,
    /// When the client must next be polled. It is `None` while the client has nothing to do.
    wakes_at: Option<Duration>,
    is_frozen: bool,
}

type Probe = Box<dyn FnMut(&mut dyn FnMut())>;
type Tap = Box<dyn FnMut(SimClient, Direction, &[u8])>;
type Observer = Box<dyn FnMut(&Room)>;

/// Runs a server and its clients in one thread, for testing a game.
///
/// It opens no socket and uses a virtual clock, so a test never waits for real time. The same seed gives the same
/// run.
///
/// ```
/// # extern crate roomcast_core as roomcast;
/// # use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
/// # use roomcast::{App, Game, Schema, Simulator, Vec3};
/// # const POSITION: FieldDef = FieldDef::new("position", FieldType::vector([Scale::new(-50.0, 50.0, 0.01); 3]));
/// # const SCHEMA: Schema = Schema::new("plain", 1, &[KindDef::new("Player", &[POSITION])]);
/// # struct Plain;
/// # impl Game for Plain {}
/// let mut sim = Simulator::new(App::new(SCHEMA, |_room| Plain), 1);
/// let ada = sim.join("lobby");
/// let bo = sim.join("lobby");
/// sim.client_mut(ada).move_to(Vec3::X)?;
/// let mover = sim.player(ada);
/// assert!(sim.run_until(|sim| sim.client(bo).position(mover) == Some(Vec3::X)));
/// # Ok::<(), roomcast::MessageError>(())
/// ```
pub struct Simulator {
    core: ServerCore,
    app: App,
    shared: SharedResources,
    store: SimulatedStore,
    now: Duration,
    /// The server's wall clock at the start, in Unix seconds.
    unix_origin: u64,
    next_tick_at: Duration,
    conditions: Conditions,
    keeps_events: bool,
    random: SecureRng,
    peers: Vec<SimPeer>,
    to_server: DelayQueue,
    to_clients: DelayQueue,
    sink: BufferedSink,
    probe: Option<Probe>,
    tap: Option<Tap>,
    /// Called with each room just before its snapshot is sent.
    observer: Option<Observer>,
}

impl Simulator {
    /// Creates a simulator whose server has the default settings.
    pub fn new(app: App, seed: u64) -> Self {
        Self::with_config(app, Config::default(), seed)
    }

    /// Creates a simulator whose server has these settings. The addresses in `config` are ignored.
    ///
    /// # Panics
    /// If a setting is out of its range.
    pub fn with_config(app: App, mut config: Config, seed: u64) -> Self {
        let shared = SharedResources::new(&app, &config).unwrap_or_else(|error| panic!("{error}"));
        config.public_addresses = vec![SERVER];
        let mut random = SecureRng::new(std::array::from_fn(|i| seed.to_le_bytes()[i % 8]));
        let unix_origin = 1_800_000_000;
        Self {
            sink: BufferedSink::new(config.max_players),
            core: ServerCore::new(app.clone(), config, &shared, unix_origin, random.bytes())
                .expect("the config has been checked"),
            app,
            shared,
            store: SimulatedStore::default(),
            now: Duration::ZERO,
            unix_origin,
            next_tick_at: Duration::ZERO,
            conditions: Conditions::default(),
            keeps_events: true,
            random,
            peers: Vec::new(),
            to_server: DelayQueue::default(),
            to_clients: DelayQueue::default(),
            probe: None,
            tap: None,
            observer: None,
        }
    }

    /// Returns the simulated time since the start.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Sets the network conditions of all clients, including those that connect later.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
        for index in 0..self.peers.len() {
            self.set_link(SimClient(index), conditions);
        }
    }

    /// Sets the network conditions of one client, in both directions.
    pub fn set_link(&mut self, client: SimClient, conditions: Conditions) {
        let peer = &mut self.peers[client.0];
        peer.up.conditions = conditions;
        peer.down.conditions = conditions;
    }

    /// Connects a new client, and runs the simulation until the client is in the room or has been refused.
    ///
    /// # Panics
    /// If `room` is not a valid room name.
    pub fn join(&mut self, room: &str) -> SimClient {
        let client = self.connect(room, ClientId(u64::MAX - self.peers.len() as u64), &[]);
        self.run_until(|sim| sim.client(client).player().is_some() || sim.client(client).ending().is_some());
        client
    }

    /// Starts a new client whose token has this room, client id and user data. It returns without advancing the
    /// simulation.
    ///
    /// # Panics
    /// If `room` is not a valid room name, or `user_data` is too long for a token.
    pub fn connect(&mut self, room: &str, client_id: ClientId, user_data: &[u8]) -> SimClient {
        let room = RoomName::new(room).unwrap_or_else(|error| panic!("{error}"));
        let token = self.token(&self.request(client_id).room(room).user_data(user_data));
        self.connect_with(self.core.schema(), token)
    }

    /// Returns a client. The simulator has already polled its events, so its state is up to date.
    pub fn client(&self, client: SimClient) -> &Client {
        self.peers[client.0].client.as_ref().expect("the client is not external")
    }

    /// Returns a client, so that the test can make it act. The client sends its messages in the next step.
    pub fn client_mut(&mut self, client: SimClient) -> &mut Client {
        let peer = &mut self.peers[client.0];
        peer.wakes_at = Some(self.now);
        peer.client.as_mut().expect("the client is not external")
    }

    /// Returns the id of a client's own player.
    ///
    /// # Panics
    /// If the client is not in a room.
    pub fn player(&self, client: SimClient) -> PlayerId {
        let client = self.client(client);
        client.player().unwrap_or_else(|| panic!("the client is in no room: {client:?}"))
    }

    /// Takes the events that a client has raised since the last call.
    pub fn take_events(&mut self, client: SimClient) -> Vec<Event> {
        std::mem::take(&mut self.peers[client.0].events)
    }

    /// Sets whether events are kept for [`take_events`](Self::take_events). They are kept by default. Turn this off
    /// in a test with many clients, which can raise millions of events per second.
    pub fn keep_events(&mut self, keeps_events: bool) {
        self.keeps_events = keeps_events;
    }

    /// Returns a room of the server, if it is open.
    pub fn room(&self, name: &str) -> Option<&Room> {
        self.core.room(name.parse().ok()?)
    }

    /// Returns a room's game and the room, so that the test can change them as a hook does. Returns `None` if the
    /// room is not open, or its game is not of the type `G`.
    pub fn game<G: Game>(&mut self, name: &str) -> Option<(&mut G, &mut Room)> {
        self.core.game(name.parse().ok()?)
    }

    /// Starts a graceful shutdown, as SIGTERM does. The server refuses new players and calls [`Game::drain`].
    pub fn drain(&mut self) {
        self.core.drain();
    }

    /// Runs the simulation for this duration of simulated time.
    pub fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step_to_work(end);
        }
    }

    /// Skips the steps in which nothing would happen, and runs the next one. If no such step comes before `end`, it
    /// runs the last step before `end`.
    #[doc(hidden)]
    pub fn step_to_work(&mut self, end: Duration) {
        let wakes = self.peers.iter().filter(|peer| !peer.is_frozen).filter_map(|peer| peer.wakes_at);
        let arrivals = [self.to_server.next_arrival(), self.to_clients.next_arrival(), self.store.next_due()]
            .into_iter()
            .flatten();
        let next = wakes.chain(arrivals).fold(end.min(self.next_tick_at), Duration::min);
        self.now += STEP * (next.saturating_sub(self.now).as_millis() as u32).saturating_sub(1);
        self.step();
    }

    /// Runs the simulation until `is_done` returns `true`. Returns `false` if that does not happen within one minute
    /// of simulated time.
    pub fn run_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        let end = self.now + RUN_UNTIL_TIMEOUT;
        while !is_done(self) {
            if self.now >= end {
                return false;
            }
            self.step();
        }
        true
    }

    /// Runs the simulation for one millisecond.
    pub fn step(&mut self) {
        self.step_clients();
        self.now += STEP;
        self.step_server();
        for queue in self.shared.work_queues() {
            queue.run_jobs();
        }
        if let Some(queue) = self.shared.store() {
            self.store.step(queue, self.now);
        }
        let peers = &mut self.peers;
        let now = self.now;
        self.to_clients.deliver(now, |address, datagram| {
            if let Some(peer) = peer_at(peers, address).filter(|peer| !peer.is_frozen) {
                let Some(client) = &mut peer.client else {
                    return peer.received.push_back(datagram.to_vec());
                };
                client.handle_datagram(now, SERVER, datagram);
                peer.wakes_at = Some(now);
                peer.poll_events(self.keeps_events);
            }
        });
    }

    /// Clients send at the start of a step. So when a test reacts to a snapshot, its messages are sent together with
    /// the ack of that snapshot.
    fn step_clients(&mut self) {
        let mut buffer = [0; MAX_DATAGRAM_BYTES];
        for (index, peer) in self.peers.iter_mut().enumerate() {
            let is_due = !peer.is_frozen && peer.wakes_at.is_some_and(|at| at <= self.now);
            if !is_due {
                continue;
            }
            while let Some((_, len)) =
                peer.client.as_mut().and_then(|client| client.poll_transmit(self.now, &mut buffer))
            {
                if let Some(tap) = &mut self.tap {
                    tap(SimClient(index), Direction::Up, &buffer[..len]);
                }
                peer.send(self.now, &buffer[..len], &mut self.to_server);
            }
            peer.poll_events(self.keeps_events);
            peer.wakes_at = peer.client.as_ref().and_then(Client::poll_timeout);
        }
    }

    fn step_server(&mut self) {
        let now = Now { elapsed: self.now, unix_seconds: self.unix_seconds() };
        let Self { core, sink, probe, observer, .. } = self;
        let mut run_probed = |work: &mut dyn FnMut()| match probe {
            Some(probe) => probe(work),
            None => work(),
        };
        self.to_server.deliver_batches(self.now, |batch| {
            run_probed(&mut || {
                let batch =
                    batch.iter_mut().map(|queued| (now, queued.address.into(), &mut queued.bytes[..]));
                core.handle_datagrams(batch, sink)
            })
        });
        if self.now >= self.next_tick_at {
            self.next_tick_at = self.next_tick_at.max(self.now - STEP)
                + Duration::from_secs(1) / core.config().tick_rate.into();
            run_probed(&mut || {
                core.tick_observed(now.elapsed, sink, &mut |room| {
                    if let Some(observe) = observer {
                        observe(room);
                    }
                })
            });
        }
        sink.drain(|address, datagram| {
            let Some(peer) = peer_at(&mut self.peers, address) else { return };
            peer.traffic.count_down(datagram.len());
            if let Some(tap) = &mut self.tap
                && let Some(index) = index_of(address)
            {
                tap(SimClient(index), Direction::Down, datagram);
            }
            for arrives_at in peer.down.arrivals(self.now, datagram.len()) {
                self.to_clients.send(arrives_at, address, datagram);
            }
        });
    }

    fn restart_server(&mut self) {
        let config = self.core.config().clone();
        self.shared = SharedResources::new(&self.app, &config).expect("the config has been checked");
        let core =
            ServerCore::new(self.app.clone(), config, &self.shared, self.unix_seconds(), self.random.bytes());
        self.core = core.expect("the config has been checked");
    }

    fn unix_seconds(&self) -> u64 {
        self.unix_origin + self.now.as_secs()
    }
}

impl SimPeer {
    fn send(&mut self, now: Duration, datagram: &[u8], to_server: &mut DelayQueue) {
        self.traffic.count_up(datagram.len());
        for arrives_at in self.up.arrivals(now, datagram.len()) {
            to_server.send(arrives_at, self.address, datagram);
        }
    }

    fn poll_events(&mut self, keeps_events: bool) {
        while let Some(event) = self.client.as_mut().and_then(Client::poll_event) {
            if keeps_events {
                self.events.push(event);
            }
        }
    }
}

fn peer_at(peers: &mut [SimPeer], address: SocketAddr) -> Option<&mut SimPeer> {
    peers.get_mut(index_of(address)?).filter(|peer| peer.address == address)
}

fn index_of(address: SocketAddr) -> Option<usize> {
    let SocketAddr::V4(v4) = address else { return None };
    Some(v4.ip().to_bits() as usize & 0xff_ffff)
}

impl std::fmt::Debug for Simulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulator")
            .field("now", &self.now)
            .field("clients", &self.peers.len())
            .finish_non_exhaustive()
    }
}
