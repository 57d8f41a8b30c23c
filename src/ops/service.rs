//! A whole server, which is its event loops and its HTTP thread, and its life cycle from binding to the end of the
//! drain.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use roomcast_wire::limits::{DEFAULT_CONNECTION_TIMEOUT, DEFAULT_DRAIN_TIMEOUT, STOP_TIMEOUT};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::agones::Sidecar;
use super::auth::{Auth, AuthOptions};
use super::directory::DirectoryUrl;
use super::error::ServiceError;
use super::failure::Failure;
use super::http::{AccessControl, Secret, Tls};
use super::lobby::Lobby;
use super::loops::{LoopTemplate, LoopThread, Loops};
use super::matchmaking::{Matchmaker, RosterChanges};
use super::record::{RecordOptions, Recorder};
use super::signals::{Signal, Signals};
use super::{entries, http, map};
use crate::host::SharedResources;
use crate::metrics::Metrics;
use crate::net::Workers;
use crate::{App, Conditions, Config, Server, ServerError};

/// How often a drain checks whether the rooms are empty.
const DRAIN_POLL: Duration = Duration::from_millis(50);

/// How often a stop checks whether the loops have ended.
const STOP_POLL: Duration = Duration::from_millis(2);

#[derive(Debug, Clone)]
pub(crate) struct Options {
    /// The configuration of the first loop. The other loops use the ports that follow its port.
    pub(crate) config: Config,
    pub(crate) threads: u16,
    /// What the link conditioner adds.
    pub(crate) conditions: Conditions,
    pub(crate) http: SocketAddr,
    pub(crate) secret: Option<Secret>,
    pub(crate) is_join_open: bool,
    pub(crate) auth: Option<AuthOptions>,
    pub(crate) tls: Option<Tls>,
    /// The connection timeout in the tokens that this server issues.
    pub(crate) connection_timeout: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) obeys_signals: bool,
    pub(crate) record: Option<RecordOptions>,
    pub(crate) directory: Option<DirectoryUrl>,
    /// The HTTP port of the Agones sidecar, or `None` to run without Agones.
    pub(crate) agones_port: Option<u16>,
    /// The game's own metrics.
    pub(crate) metrics: Metrics,
    /// The schema of a game that has no code.
    pub(crate) schema_file: Option<PathBuf>,
}

impl Options {
    /// Returns one configuration for each loop.
    fn configs(&self) -> Vec<Config> {
        let shifted = |offset: u16| {
            let mut config = self.config.clone();
            let addresses = config.public_addresses.iter_mut().chain([&mut config.listen]);
            for address in addresses.filter(|address| address.port() != 0) {
                address.set_port(address.port().saturating_add(offset));
            }
            config
        };
        (0..self.threads).map(shifted).collect()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            config: Config::default(),
            threads: 1,
            conditions: Conditions::default(),
            http: (Ipv4Addr::LOCALHOST, 7780).into(),
            secret: None,
            is_join_open: false,
            auth: None,
            tls: None,
            connection_timeout: DEFAULT_CONNECTION_TIMEOUT,
            drain_timeout: DEFAULT_DRAIN_TIMEOUT,
            obeys_signals: false,
            directory: None,
            agones_port: None,
            metrics: Metrics::new(),
            schema_file: None,
            record: None,
        }
    }
}

/// A running server. Dropping it stops the server without a drain, and tells the clients.
pub(crate) struct Service {
    loops: Loops,
    http_addr: SocketAddr,
    runtime: Handle,
    stop: Arc<Notify>,
    http_thread: Option<JoinHandle<()>>,
    loop_threads: Vec<LoopThread>,
    sidecar: Option<Sidecar>,
    /// These are dropped after the loops have ended. Each then finishes the work that the rooms have queued.
    background: Option<(Workers, Option<Recorder>)>,
}

impl Service {
    /// Starts the server, and returns when it accepts players.
    pub(crate) fn start(app: App, options: Options) -> Result<Self, ServiceError> {
        // If this fails, HTTP accepts fewer concurrent connections, and logs that.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let mut configs = options.configs();
        let sidecar = options.agones_port.map(Sidecar::new);
        if let Some(sidecar) = &sidecar {
            sidecar.fill_in_addresses(&mut configs)?;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let entered = runtime.enter();
        let signals = Signals::new(options.obeys_signals)?;
        let listener = http::listen(options.http)?;
        let http_addr = listener.local_addr()?;

        let stop = Arc::new(Notify::new());
        let mut loop_threads = Vec::new();
        let rooms = options.config.max_rooms * usize::from(options.threads);
        let recorder = options.record.as_ref().map(|record| Recorder::start(record, rooms)).transpose()?;
        let mut shared = SharedResources::new(&app, &options.config).map_err(ServerError::from)?;
        let spool = recorder.as_ref().map(|recorder| recorder.spool.clone());
        if let Some(spool) = &spool {
            shared.record_to(spool.clone());
        }
        let background = Some((Workers::start(&shared)?, recorder));
        let (event_sender, events) = tokio::sync::mpsc::unbounded_channel();
        let (roster_changes, forward_roster_changes) = RosterChanges::new();
        let template = LoopTemplate {
            app: app.clone(),
            shared,
            conditions: options.conditions,
            // With sign-in, each login is asked for too, so that a banned id is refused whoever issued its token.
            is_clustered: options.threads > 1 || options.directory.is_some() || options.auth.is_some(),
            after_tick: Arc::new(move |index, core| {
                entries::forward(index, core, &event_sender);
                forward_roster_changes(core);
            }),
            ended: stop.clone(),
        };
        let loops = Loops::start(&template, configs, spool, &mut loop_threads)?;
        let mut service = Self {
            loops,
            http_addr,
            runtime: runtime.handle().clone(),
            stop,
            http_thread: None,
            loop_threads,
            sidecar,
            background,
        };

        let lobby = Arc::new(Lobby::new(
            service.loops.clone(),
            app.clone(),
            app.schema().saves_rooms && template.shared.store().is_some(),
            options.directory.as_ref(),
            options.config.max_token_lifetime,
            options.connection_timeout,
        ));
        let auth = options.auth.map(|auth| Auth::start(auth, &lobby)).transpose()?;
        if auth.is_some() && options.tls.is_none() && !http::is_loopback(http_addr.ip()) {
            tracing::warn!(
                "sign-in is served over plain HTTP; add --tls-cert and --tls-key, unless a proxy adds TLS"
            );
        }
        if let Some(directory) = lobby.directory.clone() {
            runtime.block_on(directory.start(lobby.clone()))?;
        }
        lobby.route_messages();
        runtime.spawn(entries::serve(lobby.clone(), events));
        let matchmaker = Matchmaker::start(lobby.clone(), &app, auth.clone(), roster_changes)?;
        let map_routes = map::routes(lobby.clone(), options.secret.is_some(), options.schema_file.as_deref());
        let access_control =
            AccessControl::new(http_addr, options.secret, options.is_join_open, map::is_file)
                .with_sessions(auth.clone());
        let routes = http::routes(lobby.clone(), matchmaker, options.metrics).merge(map_routes);
        let routes = routes.merge(auth.map(Auth::routes).unwrap_or_default());
        runtime.spawn(http::serve(listener, routes, access_control, options.tls));
        let life_cycle =
            run_until_stopped(lobby.clone(), signals, service.stop.clone(), options.drain_timeout);
        drop(entered);
        let http_thread = std::thread::Builder::new().name("http".into());
        service.http_thread = Some(http_thread.spawn(move || {
            runtime.block_on(life_cycle);
            // A DNS lookup that hangs must not delay the shutdown.
            runtime.shutdown_background();
        })?);
        if let Some(sidecar) = &service.sidecar {
            service.runtime.spawn(sidecar.clone().report_forever(lobby));
            sidecar.ready()?;
        }
        tracing::info!(game = app.schema().name(), threads = options.threads, "serving");
        Ok(service)
    }

    pub(crate) fn http_addr(&self) -> SocketAddr {
        self.http_addr
    }

    pub(crate) fn loops(&self) -> &Loops {
        &self.loops
    }

    /// Waits until a signal or a failure has ended the server.
    pub(crate) fn wait(mut self) -> Result<(), ServiceError> {
        self.join()
    }

    fn join(&mut self) -> Result<(), ServiceError> {
        let http_result = self.http_thread.take().map_or(Ok(()), JoinHandle::join);
        for each in self.loops.iter() {
            each.handle.stop();
        }
        // This process handles the signals itself, so without a deadline a hung game would keep it running.
        let deadline = Instant::now() + STOP_TIMEOUT;
        while !self.loop_threads.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            std::thread::sleep(STOP_POLL);
        }
        let (ended, hung): (Vec<_>, Vec<_>) = self.loop_threads.drain(..).partition(JoinHandle::is_finished);
        if let Some((workers, recorder)) = self.background.take() {
            workers.stop();
            drop(recorder);
        }
        // This comes last, because Agones may end the pod as soon as it is told.
        if let Some(sidecar) = self.sidecar.take() {
            sidecar.shut_down();
        }
        http_result.map_err(|_| ServiceError::Panicked)?;
        for thread in ended {
            thread.join().map_err(|_| ServiceError::Panicked)??;
        }
        if hung.is_empty() { Ok(()) } else { Err(ServiceError::Hung) }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop.notify_one();
        let _ = self.join();
    }
}

/// Waits for a signal or a stop request, drains if asked to, and closes the rooms. Returns when the loops should
/// stop.
async fn run_until_stopped(
    lobby: Arc<Lobby>,
    mut signals: Signals,
    stop: Arc<Notify>,
    drain_timeout: Duration,
) {
    let signal = tokio::select! {
        signal = signals.next() => signal,
        () = stop.notified() => Signal::Stop,
    };
    if signal == Signal::Drain {
        tracing::info!(seconds = drain_timeout.as_secs(), "draining");
        lobby.close();
        // The games' `drain` hooks run even if the deadline is very short.
        let _ = lobby.drain().await;
        tokio::select! {
            () = drain(&lobby) => {}
            () = tokio::time::sleep(drain_timeout) => tracing::warn!("the drain's deadline has passed"),
            _ = signals.next() => {}
            () = stop.notified() => {}
        }
    }
    tracing::info!("stopping");
    // The next steps wait for the games' jobs, and a job may never end.
    signals.exit_on_next();
    lobby.close();
    if close_rooms(&lobby).await.is_ok()
        && let Some(directory) = &lobby.directory
    {
        directory.leave().await;
    }
}

/// Closes every room, and waits for its jobs. The loops keep running meanwhile, so the leases are still renewed.
///
/// Returns an error if a loop does not answer, but only after the other loops have finished their jobs.
async fn close_rooms(lobby: &Lobby) -> Result<(), Failure> {
    loop {
        let has_jobs = lobby.loops.ask_each(Server::close_rooms).await;
        if !has_jobs.iter().any(|answer| matches!(answer, Ok(true))) {
            return has_jobs.into_iter().try_for_each(|answer| answer.map(drop));
        }
        tokio::time::sleep(DRAIN_POLL).await;
    }
}

/// Returns when the rooms have closed, and every client that was joining or leaving has been told the reason.
async fn drain(lobby: &Lobby) {
    while !lobby.drain().await.unwrap_or(false) {
        tokio::time::sleep(DRAIN_POLL).await;
    }
}
