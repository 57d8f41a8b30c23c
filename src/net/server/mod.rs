//! [`Server`]: a sans-IO [`ServerCore`] together with a UDP socket, a clock and worker threads.

mod conditioner;
mod event_loop;
mod handle;

use std::io;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};
use roomcast_core::entropy::{os_seed, unix_seconds};
use roomcast_core::room::App;
use roomcast_core::saves::StoreError;
use roomcast_core::server::{Config, ConfigError, ServerCore, SharedResources};
use roomcast_core::simulator::Conditions;
use roomcast_wire::limits::SOCKET_BUFFER_BYTES;

use self::conditioner::Conditioner;
use self::event_loop::Pacing;
pub use self::handle::ServerHandle;
use super::load::LoopTotals;
use super::schedule::is_timer_coarse;
use super::socket::{BindError, ReceiveBatch, Socket, SocketPath};
use super::workers::Workers;

/// How often a server that is shutting down polls for the results of its last jobs.
const JOB_POLL: Duration = Duration::from_millis(2);

/// The most receive buffer that one datagram uses. Some network drivers give each datagram a whole page.
const MAX_BYTES_CHARGED: usize = 4096;

const SOCKET: Token = Token(0);
const WAKER: Token = Token(1);

/// The clock with which a [`Server`] times its phases and hooks.
pub fn profile_clock() -> Duration {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    STARTED.elapsed()
}

/// The reason why a server cannot start or continue.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// A setting is out of its range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The address cannot be bound.
    #[error(transparent)]
    Bind(#[from] BindError),
    /// The server listens on a wildcard address and has no public address. A token must name an address that clients
    /// can reach.
    #[error("the server listens on the wildcard {0}, which no token can name; set its public address too")]
    NoPublicAddress(SocketAddr),
    /// The store cannot be used, or the schema would lose data that it holds.
    #[error("{0}")]
    Store(String),
    /// Another system call failed.
    #[error("the event loop failed: {0}")]
    Io(#[from] io::Error),
}

/// Totals of the event loop and its socket, which the core does not see.
#[cfg(feature = "serve")]
#[derive(Debug, Clone, Copy)]
pub(crate) struct IoStats {
    /// Ticks that began so late that game time was skipped.
    pub(crate) late_ticks: u64,
    /// Datagrams that the kernel refused, or had no buffer space for.
    pub(crate) unsent: u64,
    /// Datagrams that the kernel dropped before the loop could read them.
    pub(crate) receive_drops: u64,
}

/// A server that runs a game on a UDP socket. The server and its rooms stay on the thread that created it.
///
/// Call [`run`](Self::run) to give it the thread, or call [`step`](Self::step) from a loop of your own.
pub struct Server {
    core: ServerCore,
    socket: Socket,
    conditioner: Option<Box<Conditioner>>,
    handle: ServerHandle,
    receive_batch: ReceiveBatch,
    poll: Poll,
    events: Events,
    started: Instant,
    /// `None` until the first step, so that the time before it makes no tick late.
    pacing: Option<Pacing>,
    is_timer_coarse: bool,
    /// The latest time that the core has been given.
    core_time: Duration,
    totals: LoopTotals,
    late_ticks: u64,
    /// The smallest number of datagrams that can fill the receive buffer.
    backlog_datagrams: u64,
    /// This field is dropped last. In the last loop of a server, its drop waits for the jobs that have started.
    _workers: Workers,
}

impl Server {
    /// Binds the socket, allocates the pools and starts the game's workers.
    pub fn bind(app: App, config: Config) -> Result<Self, ServerError> {
        let shared = SharedResources::new(&app, &config)?;
        let server = Self::bind_shared(app, config, &shared)?;
        server.warn_if_buffer_is_small();
        Ok(server)
    }

    /// Binds one of several event loops that make up one server.
    pub fn bind_shared(app: App, mut config: Config, shared: &SharedResources) -> Result<Self, ServerError> {
        let path = if config.portable_socket { SocketPath::Portable } else { SocketPath::Fastest };
        let mut socket = Socket::bind(config.listen, path)?;
        let local_addr = socket.local_addr();
        if config.public_addresses.is_empty() {
            if local_addr.ip().is_unspecified() {
                return Err(ServerError::NoPublicAddress(local_addr));
            }
            config.public_addresses.push(local_addr);
        }
        // In a public address, port 0 means the port that was bound.
        for address in config.public_addresses.iter_mut().filter(|address| address.port() == 0) {
            address.set_port(local_addr.port());
        }

        let backlog_datagrams = (socket.receive_buffer_bytes()? / MAX_BYTES_CHARGED) as u64;
        let poll = Poll::new()?;
        socket.register(poll.registry(), SOCKET)?;
        let waker = Waker::new(poll.registry(), WAKER)?;
        let mut core = ServerCore::new(app, config, shared, unix_seconds(), os_seed())?;
        core.set_profile_clock(profile_clock);
        let handle = ServerHandle::new(&core, local_addr, waker);
        Ok(Self {
            core,
            socket,
            conditioner: None,
            events: Events::with_capacity(4),
            pacing: None,
            is_timer_coarse: is_timer_coarse()?,
            core_time: Duration::ZERO,
            late_ticks: 0,
            _workers: Workers::start(shared).map_err(|error| {
                error
                    .downcast()
                    .map_or_else(ServerError::Io, |error: StoreError| ServerError::Store(error.message))
            })?,
            handle,
            receive_batch: ReceiveBatch::default(),
            poll,
            started: Instant::now(),
            totals: LoopTotals::default(),
            backlog_datagrams,
        })
    }

    /// Turns on the link conditioner, which loses and delays the datagrams of every client, in each direction. Use it only
    /// for development. A limit on bandwidth applies to all clients together. The default conditions turn it off.
    ///
    /// Of the datagrams that earlier conditions have delayed, the outgoing are sent at once, and the incoming are lost.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        if let Some(mut earlier) = self.conditioner.take() {
            earlier.release(Duration::MAX, &mut self.socket);
        }
        if conditions != Conditions::default() {
            let seed = roomcast_wire::fnv1a(&os_seed());
            self.conditioner = Some(Box::new(Conditioner::new(conditions, self.started, seed)));
        }
    }

    /// Returns a handle, with which any thread can issue connect tokens and stop the server.
    pub fn handle(&self) -> ServerHandle {
        self.handle.clone()
    }

    /// Returns the sans-IO server, to read its rooms and statistics between steps.
    pub fn core(&self) -> &ServerCore {
        &self.core
    }

    /// Returns the sans-IO server, to drain it, kick a player or reserve a place between steps.
    pub fn core_mut(&mut self) -> &mut ServerCore {
        &mut self.core
    }

    /// Returns the time since the socket was bound. This is the clock that the [core](Self::core) uses.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Serves until it is [stopped](ServerHandle::stop), and then [shuts down](Self::shut_down).
    pub fn run(self) -> Result<(), ServerError> {
        self.run_with(|_, _| {})
    }

    /// Like [`run`](Self::run), but calls `after_step` after each step, with the duration of its tick if it had one.
    pub(crate) fn run_with(
        mut self,
        mut after_step: impl FnMut(&mut Self, Option<Duration>),
    ) -> Result<(), ServerError> {
        let mut result = Ok(());
        while result.is_ok() && !self.handle.is_stopping() {
            match self.step(Duration::MAX) {
                Ok(took) => after_step(&mut self, took),
                Err(error) => result = Err(error),
            }
        }
        self.shut_down();
        result
    }

    /// Closes every room, disconnects every client, and waits for the jobs that the games have started.
    pub fn shut_down(mut self) {
        while self.close_rooms() {
            std::thread::sleep(JOB_POLL);
        }
    }

    /// Closes every room and connection. Returns whether a closed room still has jobs.
    pub(crate) fn close_rooms(&mut self) -> bool {
        // A datagram that was still delayed when the loop ended would never be sent.
        self.set_conditions(Conditions::default());
        self.core_time = self.elapsed();
        self.core.shut_down(self.core_time, &mut self.socket);
        self.socket.flush();
        self.core.poll_closing_rooms()
    }

    #[cfg(feature = "serve")]
    pub(crate) fn io_stats(&mut self) -> IoStats {
        let socket = self.socket.stats();
        IoStats {
            late_ticks: self.late_ticks,
            unsent: socket.refused + socket.overflowed,
            receive_drops: self.socket.receive_drops(),
        }
    }

    pub(crate) fn warn_if_buffer_is_small(&self) {
        if let Ok(bytes @ ..SOCKET_BUFFER_BYTES) = self.socket.receive_buffer_bytes() {
            let setting =
                if cfg!(target_os = "linux") { "net.core.rmem_max" } else { "the system's limit on it" };
            tracing::warn!(
                bytes,
                "the UDP receive buffer is small, so a busy server loses input; raise {setting} to {SOCKET_BUFFER_BYTES}"
            );
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("local_addr", &self.handle.local_addr()).finish_non_exhaustive()
    }
}
