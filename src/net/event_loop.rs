//! The server on a socket: one thread, which receives, ticks, sends and sleeps.
//!
//! Receiving stops when a tick is due, so a flood cannot starve it. A tick that comes late is not made up for.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_queue::ArrayQueue;
use mio::{Events, Poll, Token, Waker};

use super::entropy::{os_seed, unix_seconds};
use super::naps::{LONGEST_NAP, Naps, SHORT_NAP};
use super::{BindError, Datagram, Inbox, Socket, SocketPath, Workers};
use crate::connection::TokenIssuer;
use crate::pool::SlotPool;
use crate::room::App;
use crate::server::{Config, ConfigError, Core, Now, Seat};

/// Jobs from other threads that may wait for the loop.
const MAX_JOBS: usize = 4096;

/// Jobs run between two looks at the clock and the socket.
const JOBS_AT_ONCE: usize = 64;

/// How soon a napping loop tries again to send what the kernel had no room for.
const SEND_RETRY: Duration = Duration::from_millis(1);

/// A datagram is taken to have waited at most this long. More is a step of the wall clock or a stall of the
/// server's, and its sender is not to seem silent for either.
const LONGEST_WAIT: Duration = LONGEST_NAP.saturating_mul(2);

const SOCKET: Token = Token(0);
const WAKER: Token = Token(1);

/// Why a server cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// A setting is out of its range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The address cannot be bound.
    #[error(transparent)]
    Bind(#[from] BindError),
    /// Tokens must name an address that clients can reach, and a wildcard is none.
    #[error("the server listens on the wildcard {0}, which no token can name; set its public address too")]
    NoPublicAddress(SocketAddr),
    /// The system refused something else.
    #[error("the event loop failed: {0}")]
    Io(#[from] io::Error),
}

/// Work for the loop's thread.
pub(crate) type Job = Box<dyn FnOnce(&mut Server) + Send>;

/// Told how long each tick took, sending included.
pub(crate) type TickObserver = Box<dyn FnMut(&mut Core, Duration)>;

struct Shared {
    jobs: ArrayQueue<Job>,
    waker: Waker,
    is_stopping: AtomicBool,
}

/// Reaches a running [`Server`] from any thread.
#[derive(Clone)]
pub struct ServerHandle {
    shared: Arc<Shared>,
    issuer: TokenIssuer,
    local_addr: SocketAddr,
    public_addresses: Arc<[SocketAddr]>,
    pub(crate) seats: SlotPool<Seat>,
}

impl ServerHandle {
    /// The address that the server has bound.
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// The addresses that its tokens name.
    pub fn public_addresses(&self) -> &[SocketAddr] {
        &self.public_addresses
    }

    /// Makes tokens that the server accepts from its first moment.
    pub fn issuer(&self) -> &TokenIssuer {
        &self.issuer
    }

    /// Has the server close its rooms, tell its clients, and return from [`Server::run`].
    pub fn stop(&self) {
        self.shared.is_stopping.store(true, Ordering::Release);
        self.wake();
    }

    /// Queues a job, and says whether there was room for it.
    pub(crate) fn submit(&self, job: impl FnOnce(&mut Server) + Send + 'static) -> bool {
        let is_queued = self.shared.jobs.push(Box::new(job)).is_ok();
        self.wake();
        is_queued
    }

    fn wake(&self) {
        // Failing that, the loop wakes for its next tick.
        let _ = self.shared.waker.wake();
    }
}

impl std::fmt::Debug for ServerHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ServerHandle").field("local_addr", &self.local_addr).finish_non_exhaustive()
    }
}

/// A game on a UDP socket. It stays on the thread that made it, and so do its rooms.
pub struct Server {
    pub(crate) core: Core,
    pub(crate) socket: Socket,
    pub(crate) on_tick: Option<TickObserver>,
    handle: ServerHandle,
    inbox: Inbox,
    poll: Poll,
    started: Instant,
}

impl Server {
    /// Binds the socket and sets aside the pools. Clients are served once it [runs](Self::run).
    pub fn bind(app: App, mut config: Config) -> Result<Self, ServerError> {
        config.check()?;
        let path = if config.portable_socket { SocketPath::Portable } else { SocketPath::Fastest };
        let mut socket = Socket::bind(config.listen, path)?;
        let local_addr = socket.local_addr();
        if config.public_addresses.is_empty() {
            let is_wildcard = local_addr.ip().is_unspecified();
            config.public_addresses.push(if is_wildcard {
                Err(ServerError::NoPublicAddress(local_addr))?
            } else {
                local_addr
            });
        }
        // Port 0 stands for the one that was picked.
        config
            .public_addresses
            .iter_mut()
            .filter(|address| address.port() == 0)
            .for_each(|address| address.set_port(local_addr.port()));

        let poll = Poll::new()?;
        socket.register(poll.registry(), SOCKET)?;
        let waker = Waker::new(poll.registry(), WAKER)?;
        let core = Core::new(app, config, unix_seconds(), os_seed());
        let handle = ServerHandle {
            shared: Arc::new(Shared {
                jobs: ArrayQueue::new(MAX_JOBS),
                waker,
                is_stopping: AtomicBool::new(false),
            }),
            issuer: core.issuer(),
            local_addr,
            public_addresses: core.config.public_addresses.as_slice().into(),
            seats: core.sessions.seats.clone(),
        };
        Ok(Self {
            core,
            socket,
            on_tick: None,
            handle,
            inbox: Inbox::default(),
            poll,
            started: Instant::now(),
        })
    }

    /// The means to make tokens for the server, and to stop it.
    pub fn handle(&self) -> ServerHandle {
        self.handle.clone()
    }

    /// Serves until it is [stopped](ServerHandle::stop), and then waits for the jobs that games have started.
    pub fn run(mut self) -> Result<(), ServerError> {
        let _workers = Workers::start(&self.core.supply.workers)?;
        let result = self.serve();
        self.core.shut_down(self.elapsed(), &mut self.socket);
        self.socket.flush();
        Ok(result?)
    }

    /// The time that the core goes by.
    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn serve(&mut self) -> io::Result<()> {
        let period = Duration::from_secs(1) / self.core.config.tick_rate.into();
        let mut naps =
            Naps::new(period, self.socket.receive_buffer_bytes()?, self.socket.note_arrival_times());
        let mut events = Events::with_capacity(4);
        let (mut tick_at, mut received_before, mut nap) = (self.elapsed(), 0, None);
        let mut tick_took = Duration::ZERO;
        while !self.handle.shared.is_stopping.load(Ordering::Acquire) {
            // Even a loop whose every tick is late reads for its share of the time, or nobody would be heard.
            let share = tick_took.clamp(period / 8, period / 2);
            let is_behind = self.receive(tick_at.max(self.elapsed() + share))? | self.run_jobs();
            let now = self.elapsed();
            if now >= tick_at {
                tick_took = self.tick(now);
                tick_at = (tick_at + period).max(now + period / 2);
                let received = self.core.counters.datagrams_received;
                nap = naps.after(received - std::mem::replace(&mut received_before, received));
                if !self.socket.set_watched(nap.is_none()) {
                    nap = nap.or(Some(SHORT_NAP));
                }
            }
            self.socket.flush();
            if !is_behind {
                self.rest(tick_at, nap, &mut events)?;
            }
        }
        Ok(())
    }

    /// Waits for the tick, a job, and the end of the `nap` or else a datagram.
    fn rest(&mut self, tick_at: Duration, nap: Option<Duration>, events: &mut Events) -> io::Result<()> {
        let nap = nap.map(|nap| if self.socket.queued() > 0 { nap.min(SEND_RETRY) } else { nap });
        let wait = tick_at.saturating_sub(self.elapsed()).min(nap.unwrap_or(Duration::MAX));
        // A poll counts whole milliseconds, and on Windows sixteens of them. A job can wait so short a nap out.
        if nap.is_some() && wait <= SHORT_NAP {
            std::thread::sleep(wait);
            return Ok(());
        }
        match self.poll.poll(events, Some(wait)) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
            _ => Ok(()),
        }
    }

    /// Reads until the socket is empty or `deadline` has passed, and says whether more may be waiting.
    fn receive(&mut self, deadline: Duration) -> io::Result<bool> {
        let unix_seconds = unix_seconds();
        loop {
            let has_more = self.socket.receive(&mut self.inbox)?;
            let (now, mut elapsed) = (self.elapsed(), self.core.now);
            let batch = self.inbox.datagrams().map(|Datagram { bytes, route, waited }| {
                // The core is told when each came, so that a nap is no part of a round trip. Its time never goes back.
                elapsed = elapsed.max(now.saturating_sub(waited.min(LONGEST_WAIT)));
                (Now { elapsed, unix_seconds }, route, bytes)
            });
            self.core.handle_datagrams(batch, &mut self.socket);
            if !has_more || now >= deadline {
                return Ok(has_more);
            }
        }
    }

    /// Says whether more are waiting.
    fn run_jobs(&mut self) -> bool {
        for _ in 0..JOBS_AT_ONCE {
            let Some(job) = self.handle.shared.jobs.pop() else { return false };
            job(self);
        }
        true
    }

    /// Returns how long it took.
    fn tick(&mut self, now: Duration) -> Duration {
        self.core.tick(now, &mut self.socket);
        self.socket.flush();
        let took = self.elapsed() - now;
        if let Some(on_tick) = &mut self.on_tick {
            on_tick(&mut self.core, took);
        }
        took
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("local_addr", &self.handle.local_addr).finish_non_exhaustive()
    }
}
