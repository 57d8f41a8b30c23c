//! The event loops of one server. Each has its own thread and its own port.
//!
//! They share the [`SharedResources`]: the session slots, the job queues and the recorder's buffers.

mod calls;
mod mailbox;

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use roomcast_core::room::Spool;
use roomcast_wire::limits::LOOP_ANSWER_TIMEOUT;
use tokio::sync::{Mutex, Notify, oneshot};
use tokio::task::JoinSet;

use self::calls::{CallStarter, OpenCalls};
use self::mailbox::Mailbox;
use super::failure::Failure;
use super::stats::{ServiceStats, StoreTotals, TickStats};
use crate::host::{PoolStats, ServerCore, SharedResources};
use crate::net::admission::Permit;
use crate::{App, Conditions, Config, Server, ServerError, ServerHandle};

/// How often the first waiting join checks whether the loop admits more players.
const ADMISSION_POLL: Duration = Duration::from_millis(5);

/// The reason why a loop did not start.
pub(super) enum LoopStartError {
    Spawn(io::Error),
    Bind(ServerError),
    Panicked,
}

/// One event loop, as other threads see it.
pub(crate) struct Loop {
    pub(crate) handle: ServerHandle,
    pub(super) tick_stats: Arc<TickStats>,
    /// The first waiting join holds this lock, so that joins are admitted in order.
    admission_queue: Mutex<()>,
    mailbox: Arc<Mailbox>,
    calls: CallStarter,
}

pub(super) type LoopThread = JoinHandle<Result<(), ServerError>>;

/// Runs on a loop's thread after each tick, with the loop's index.
type AfterTick = dyn Fn(usize, &mut ServerCore) + Send + Sync;

/// The inputs from which each loop is built. A [`Server`] must be created on the thread that runs it.
#[derive(Clone)]
pub(super) struct LoopTemplate {
    pub(super) app: App,
    pub(super) shared: SharedResources,
    pub(super) conditions: Conditions,
    /// Whether other loops or servers share its rooms and client ids.
    pub(super) is_clustered: bool,
    pub(super) after_tick: Arc<AfterTick>,
    /// Notified when a loop ends, for any reason.
    pub(super) ended: Arc<Notify>,
}

impl Loop {
    /// Returns whether the loop refuses new players, according to its last measurement.
    pub(crate) fn is_overloaded(&self) -> bool {
        self.handle.admission().is_overloaded()
    }

    /// Waits until admission control allows one more token. Returns `None` as soon as the loop is overloaded. The
    /// loop then decides which clients it still accepts.
    pub(super) async fn admission_permit(&self) -> Option<Permit<'_>> {
        let _first = self.admission_queue.lock().await;
        while !self.is_overloaded() {
            if let Some(permit) = self.handle.admission().try_acquire() {
                return Some(permit);
            }
            tokio::time::sleep(ADMISSION_POLL).await;
        }
        None
    }

    /// Queues `question` immediately, to run on the loop's thread between ticks. It must be quick.
    pub(crate) fn ask<T, Q>(&self, question: Q) -> impl Future<Output = Result<T, Failure>> + use<T, Q>
    where
        T: Send + 'static,
        Q: FnOnce(&mut Server) -> T + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        // If the queue is full, the command is dropped together with its sender, and the wait below fails.
        self.handle.submit(move |server| {
            if !answer.is_closed() {
                drop(answer.send(question(server)));
            }
        });
        // The time counts from now, so that questions to several loops time out together.
        let deadline = tokio::time::Instant::now() + LOOP_ANSWER_TIMEOUT;
        async move {
            let answer = tokio::time::timeout_at(deadline, answered).await.ok().and_then(Result::ok);
            answer.ok_or_else(|| Failure::unavailable("busy", "an event loop does not answer; try again"))
        }
    }
}

#[derive(Clone)]
pub(crate) struct Loops {
    loops: Arc<[Loop]>,
    shared: SharedResources,
    spool: Option<Arc<Spool>>,
}

impl Loops {
    /// Returns the use of the session slots, which all loops share.
    pub(crate) fn sessions(&self) -> PoolStats {
        self.shared.sessions()
    }

    /// Starts a loop for each config, and adds its thread to `threads`.
    pub(super) fn start(
        template: &LoopTemplate,
        configs: Vec<Config>,
        spool: Option<Arc<Spool>>,
        threads: &mut Vec<LoopThread>,
    ) -> Result<Self, LoopStartError> {
        let mut loops = Vec::<Loop>::new();
        for (index, config) in configs.into_iter().enumerate() {
            match template.clone().spawn(index, config, threads) {
                Ok(started) => loops.push(started),
                Err(error) => {
                    for started in &loops {
                        started.handle.stop();
                    }
                    return Err(error);
                }
            }
        }
        Ok(Self { loops: loops.into(), shared: template.shared.clone(), spool })
    }

    /// Returns whether every loop is overloaded, so that this server cannot take a new room.
    pub(crate) fn is_overloaded(&self) -> bool {
        self.iter().all(Loop::is_overloaded)
    }

    /// Asks all loops concurrently, and returns each loop's answer or failure, in the order of the loops.
    pub(super) async fn ask_each<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Server) -> T + Clone + Send + 'static,
    ) -> Vec<Result<T, Failure>> {
        let asked: Vec<_> = self.iter().map(|each| each.ask(question.clone())).collect();
        let mut answers = Vec::with_capacity(asked.len());
        for answer in asked {
            answers.push(answer.await);
        }
        answers
    }

    /// Does the same as [`ask_each`](Self::ask_each), but fails if any loop does not answer.
    pub(crate) async fn ask_all<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Server) -> T + Clone + Send + 'static,
    ) -> Result<Vec<T>, Failure> {
        self.ask_each(question).await.into_iter().collect()
    }

    /// Returns the first answer that is not `None`, without waiting for the other loops. It fails if there is no such
    /// answer and a loop has not answered.
    pub(super) async fn ask_any<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Server) -> Option<T> + Clone + Send + 'static,
    ) -> Result<Option<T>, Failure> {
        let mut asked: JoinSet<_> = self.iter().map(|each| each.ask(question.clone())).collect();
        let mut outcome = Ok(None);
        while let Some(Ok(answer)) = asked.join_next().await {
            match answer {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(failure) => outcome = Err(failure),
            }
        }
        outcome
    }

    pub(crate) async fn stats(&self) -> Result<ServiceStats, Failure> {
        let mut total = ServiceStats {
            sessions: self.shared.sessions(),
            overloaded_loops: self.iter().filter(|each| each.is_overloaded()).count(),
            ..ServiceStats::default()
        };
        for each in self.iter() {
            total.add_ticks(&each.tick_stats);
            total.core.counters.room_messages_dropped += each.mailbox.dropped();
        }
        // One command reads them all, so that the parts of the profile add up to the counters.
        let per_loop = self.ask_all(|server| {
            (server.core().stats(server.elapsed()), server.io_stats(), server.core_mut().profile())
        });
        for (core, io, profile) in per_loop.await? {
            total.profile += profile;
            total.core += core;
            total.late_ticks += io.late_ticks;
            total.unsent += io.unsent;
            total.receive_drops += io.receive_drops;
        }
        total.recordings_stopped = self.spool.as_ref().map(|spool| spool.stopped());
        total.store = self.shared.store().map(|queue| StoreTotals::new(&queue.stats));
        Ok(total)
    }

    /// Returns the longest time since any loop's last tick.
    pub(super) fn time_since_last_tick(&self) -> Duration {
        self.iter().map(|each| each.tick_stats.time_since_last_tick()).max().unwrap_or_default()
    }
}

impl std::ops::Deref for Loops {
    type Target = [Loop];

    fn deref(&self) -> &[Loop] {
        &self.loops
    }
}

impl LoopTemplate {
    fn spawn(
        self,
        index: usize,
        config: Config,
        threads: &mut Vec<LoopThread>,
    ) -> Result<Loop, LoopStartError> {
        let (result_sender, result_receiver) = mpsc::channel();
        let tick_stats = Arc::new(TickStats::new());
        let thread_tick_stats = tick_stats.clone();
        let mailbox = Arc::new(Mailbox::new());
        let thread_mailbox = mailbox.clone();
        let (calls, mut open_calls) = OpenCalls::new();
        let thread = std::thread::Builder::new().name(format!("loop-{index}")).spawn(move || {
            let _ended = NotifyOnDrop(self.ended);
            let mut server = match Server::bind_shared(self.app, config, &self.shared) {
                Ok(server) => server,
                Err(error) => {
                    let _ = result_sender.send(Err(error));
                    return Ok(());
                }
            };
            server.set_conditions(self.conditions);
            if index == 0 {
                server.warn_if_buffer_is_small();
            }
            if self.is_clustered {
                server.core_mut().join_cluster();
            }
            let _ = result_sender.send(Ok(server.handle()));
            server.run_with(|server, tick_took| {
                // These do not wait for a tick, so that a message can still make the next tick of another server.
                thread_mailbox.collect(server.core_mut());
                open_calls.poll(server.core_mut());
                if let Some(took) = tick_took {
                    thread_tick_stats.record(took);
                    (self.after_tick)(index, server.core_mut());
                }
            })
        });
        threads.push(thread.map_err(LoopStartError::Spawn)?);
        let handle =
            result_receiver.recv().map_err(|_| LoopStartError::Panicked)?.map_err(LoopStartError::Bind)?;
        Ok(Loop { handle, tick_stats, admission_queue: Mutex::default(), mailbox, calls })
    }
}

struct NotifyOnDrop(Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use roomcast_tools::games::arena;

    use crate::ClientId;
    use crate::host::{Access, ReservationRequest};
    use crate::ops::{Options, Service};

    #[test]
    fn no_loop_keeps_a_session_pool_of_its_own() {
        let any_port = ([127, 0, 0, 1], 0).into();
        let config = crate::Config::default().listen(any_port);
        let options = Options { config, threads: 3, http: any_port, ..Options::default() };
        let service = Service::start(arena::app(), options).unwrap();
        let request = ReservationRequest {
            client_id: ClientId(1),
            room: "lobby".parse().unwrap(),
            access: Access::ByName,
            is_schema_known: false,
            address: None,
            deadline: Duration::MAX,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let reserved = service.loops().ask_all(move |server| server.core_mut().reserve(request));
        assert_eq!(runtime.block_on(reserved).ok(), Some(vec![Ok(true); 3]));
        assert_eq!(service.loops().shared.sessions().active, 3);
    }
}
