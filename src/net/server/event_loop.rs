//! The event loop: one thread that waits, receives, runs commands, ticks and sends.
//!
//! Receiving stops when a tick is due, so a flood cannot starve the ticks. After a late tick, the loop does not run
//! extra ticks to catch up.

use std::io;
use std::time::Duration;

use roomcast_core::entropy::unix_seconds;
use roomcast_core::server::Now;
use roomcast_core::stopwatch::Phase;

use super::{Server, ServerError};
use crate::net::coalescing::{READ_INTERVAL, ReceiveCoalescing, interval_within_tick};
use crate::net::load::{AdmissionDecision, LoadMonitor};
use crate::net::schedule::{TickSchedule, Wait};
use crate::net::socket::Datagram;

/// The most commands that run before the loop checks the schedule and the socket again.
const COMMANDS_AT_ONCE: usize = 64;

/// While receives are coalesced, the loop retries a send that found the kernel's buffer full after this time.
const SEND_RETRY: Duration = Duration::from_millis(1);

/// The longest time that a datagram is assumed to have waited in the kernel. A longer time comes from a step of the
/// wall clock or a stall of the server. Neither must make the sender look silent.
const MAX_KERNEL_WAIT: Duration = Duration::from_millis(68);

/// The state that decides when the loop reads, ticks and waits.
pub(super) struct Pacing {
    period: Duration,
    schedule: TickSchedule,
    monitor: LoadMonitor,
    coalescing: ReceiveCoalescing,
    /// `None` while the loop wakes for each datagram.
    read_interval: Option<Duration>,
    received_at_last_tick: u64,
    keep_alives_at_last_tick: u64,
    last_tick_took: Duration,
    /// Whether the last step left datagrams or commands waiting.
    is_behind: bool,
    last_step_ended: Duration,
}

impl Server {
    /// Runs the loop once: waits for work, handles the datagrams that have arrived, and runs a tick if one is due.
    ///
    /// It waits until the next tick, or for `max_wait` if that is shorter. With `Duration::ZERO` it does not wait.
    /// `max_wait` does not limit the work: while datagrams keep arriving, the step reads them until a tick is due.
    /// Returns how long the tick took, or `None` if no tick was due.
    ///
    /// A step runs at most one tick, and the server does not run extra ticks to catch up. So call this at least twice
    /// in each tick period. Otherwise the game slows down, and the server counts as overloaded and refuses new
    /// players.
    pub fn step(&mut self, max_wait: Duration) -> Result<Option<Duration>, ServerError> {
        let mut pacing = match self.pacing.take() {
            Some(pacing) => pacing,
            None => self.start_pacing()?,
        };
        // The host's own time between steps is not the server's load. If it makes ticks late, that counts instead.
        self.totals.idle += self.elapsed() - pacing.last_step_ended;
        let tick_took = self.wait(&pacing, max_wait).and_then(|()| self.work(&mut pacing));
        pacing.last_step_ended = self.elapsed();
        self.pacing = Some(pacing);
        Ok(tick_took?)
    }

    fn start_pacing(&mut self) -> io::Result<Pacing> {
        let period = Duration::from_secs(1) / self.core.config().tick_rate.into();
        let coalescing = ReceiveCoalescing::new(period, self.socket.receive_buffer_bytes()?);
        self.socket.enable_timestamps();
        let now = self.elapsed();
        let monitor = LoadMonitor::new(period, now);
        self.apply_admission(monitor.initial_decision());
        Ok(Pacing {
            period,
            schedule: TickSchedule::new(period, self.is_timer_coarse, now),
            monitor,
            coalescing,
            read_interval: None,
            received_at_last_tick: 0,
            keep_alives_at_last_tick: 0,
            last_tick_took: Duration::ZERO,
            is_behind: true,
            last_step_ended: now,
        })
    }

    /// Waits until a tick is due, a command arrives, or the read interval ends. If receives are not coalesced, a
    /// datagram also ends the wait.
    fn wait(&mut self, pacing: &Pacing, max_wait: Duration) -> io::Result<()> {
        if pacing.is_behind {
            return Ok(());
        }
        let mut read_interval = pacing.read_interval;
        if self.socket.queued() > 0 {
            read_interval = read_interval.map(|interval| interval.min(SEND_RETRY));
        }
        let started = self.elapsed();
        let max_wait = self.conditioner.as_ref().map_or(max_wait, |it| it.max_wait(started).min(max_wait));
        let wait = pacing.schedule.limit(pacing.schedule.wait(started, read_interval), max_wait);
        match wait {
            Wait::Sleep(time) => std::thread::sleep(time),
            Wait::Poll(timeout) => match self.poll.poll(&mut self.events, Some(timeout)) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            },
        }
        self.totals.idle += pacing.schedule.idle_time(wait, self.elapsed() - started);
        Ok(())
    }

    /// Receives datagrams, runs commands, and runs a tick if one is due. Returns how long the tick took.
    fn work(&mut self, pacing: &mut Pacing) -> io::Result<Option<Duration>> {
        // Even a loop whose every tick is late reads for a share of the time. Otherwise no input would arrive.
        let share = pacing.last_tick_took.clamp(pacing.period / 8, pacing.period / 2);
        let has_more_datagrams = self.receive(pacing.schedule.due_at(), share)?;
        let has_more_commands = self.run_commands(pacing.period / 8);
        pacing.is_behind = has_more_datagrams || has_more_commands;
        let counters = self.core.counters();
        let datagrams = counters.datagrams_received - pacing.received_at_last_tick;
        let keep_alives = counters.keep_alives_received - pacing.keep_alives_at_last_tick;
        let now = self.elapsed();
        if now < pacing.schedule.due_at() {
            pacing.read_interval =
                pacing.read_interval.map(|interval| interval_within_tick(interval, datagrams, keep_alives));
            self.flush();
            return Ok(None);
        }
        let skipped = pacing.schedule.advance(now);
        self.totals.skipped += skipped;
        self.late_ticks += u64::from(!skipped.is_zero());

        self.core_time = now;
        match &mut self.conditioner {
            Some(conditioner) => self.core.tick(now, &mut **conditioner),
            None => self.core.tick(now, &mut self.socket),
        }
        self.flush();
        let ended = self.elapsed();
        pacing.last_tick_took = ended - now;

        if pacing.monitor.is_due(ended) {
            self.update_totals(ended);
            self.apply_admission(pacing.monitor.measure(self.totals, self.core.connections()));
        }
        pacing.read_interval =
            pacing.coalescing.next_interval(datagrams, keep_alives, self.core.connections());
        pacing.received_at_last_tick += datagrams;
        pacing.keep_alives_at_last_tick += keep_alives;
        if !self.socket.set_watched(pacing.read_interval.is_none()) {
            pacing.read_interval = pacing.read_interval.or(Some(READ_INTERVAL));
        }
        Ok(Some(pacing.last_tick_took))
    }

    /// Reads until the socket is empty, or until `tick_at` has passed and it has read for `at_least`. Returns whether
    /// more datagrams may be waiting.
    fn receive(&mut self, tick_at: Duration, at_least: Duration) -> io::Result<bool> {
        let started = self.elapsed();
        let received_before = self.core.counters().datagrams_received;
        let deadline = tick_at.max(started + at_least);
        let unix_seconds = unix_seconds();
        loop {
            let mut has_more = self.socket.receive(&mut self.receive_batch)?;
            let now = self.elapsed();
            // The core gets each datagram's arrival time, so that coalescing does not add to the RTT. The core's time
            // never decreases.
            let received_at = |waited: Duration| now.saturating_sub(waited.min(MAX_KERNEL_WAIT));
            let elapsed = &mut self.core_time;
            let mut arrival = |waited| {
                *elapsed = (*elapsed).max(received_at(waited));
                Now { elapsed: *elapsed, unix_seconds }
            };
            let datagrams = self.receive_batch.datagrams();
            if let Some(conditioner) = &mut self.conditioner {
                for Datagram { bytes, route, waited } in datagrams {
                    conditioner.receive(received_at(waited), route, bytes);
                }
                // A delayed datagram arrives when it is due, and not at the kernel's timestamp. So the RTT has the delay.
                has_more |= conditioner.deliver(now, |batch, replies| {
                    let due = batch
                        .iter_mut()
                        .map(|it| (arrival(now - it.arrives_at), it.address, &mut it.bytes[..]));
                    self.core.handle_datagrams(due, replies);
                });
            } else {
                let datagrams =
                    datagrams.map(|Datagram { bytes, route, waited }| (arrival(waited), route, bytes));
                self.core.handle_datagrams(datagrams, &mut self.socket);
            }
            if !has_more || now >= deadline {
                let took = self.elapsed() - started;
                self.totals.receiving += took;
                self.core.add_phase_time(Phase::Receive, took);
                let received = self.core.counters().datagrams_received - received_before;
                self.totals.backlogs += u64::from(has_more || received >= self.backlog_datagrams);
                return Ok(has_more);
            }
        }
    }

    /// Sends the datagrams that are ready.
    fn flush(&mut self) {
        let started = self.elapsed();
        if let Some(conditioner) = &mut self.conditioner {
            conditioner.release(started, &mut self.socket);
        }
        self.socket.flush();
        self.core.add_phase_time(Phase::Send, self.elapsed() - started);
    }

    /// Updates the totals that the loop does not count itself.
    fn update_totals(&mut self, now: Duration) {
        self.totals.elapsed = now;
        self.totals.datagrams_received = self.core.counters().datagrams_received;
        self.totals.datagrams_rejected = self.core.counters().datagrams_rejected();
        self.totals.datagrams_dropped = self.socket.receive_drops();
    }

    /// Tells the core and the other threads how many players to take, and logs a change.
    fn apply_admission(&mut self, decision: AdmissionDecision) {
        let port = self.handle.local_addr().port();
        let players = self.core.connections();
        let load_percent = (decision.load * 100.0).round() as u8;
        match (self.core.is_overloaded(), decision.is_overloaded) {
            (false, true) => tracing::warn!(
                port,
                players,
                load_percent,
                "an event loop is overloaded and refuses new players; give it a core of its own, \
                 or add threads or servers"
            ),
            (true, false) => {
                tracing::info!(
                    port,
                    players,
                    load_percent,
                    "an event loop has recovered and takes new players"
                );
            }
            _ => {}
        }
        self.core.set_admission(decision.is_overloaded, decision.admissions);
        self.handle.admission().publish(decision);
    }

    /// Runs some of the queued commands, and starts no further one when they have taken `budget`. Returns whether more
    /// may be waiting.
    fn run_commands(&mut self, budget: Duration) -> bool {
        let mut spent = Duration::ZERO;
        for _ in 0..COMMANDS_AT_ONCE {
            let Some(command) = self.handle.next_command() else { return false };
            let started = self.elapsed();
            command(self);
            let took = self.elapsed() - started;
            self.core.add_phase_time(Phase::Commands, took);
            spent += took;
            if spent >= budget {
                break;
            }
        }
        true
    }
}

#[cfg(all(test, feature = "serve"))]
mod tests {
    use std::sync::mpsc;

    use roomcast_tools::games::arena;

    use super::*;
    use crate::Config;

    #[test]
    fn a_tick_runs_between_slow_commands_and_none_is_lost() {
        let config = Config::default().listen(([127, 0, 0, 1], 0).into());
        let period = Duration::from_secs(1) / config.tick_rate.into();
        let mut server = Server::bind(arena::app(), config).unwrap();
        let (sender, finished) = mpsc::channel();
        for number in 0..3 {
            let sender = sender.clone();
            server.handle.submit(move |_| {
                std::thread::sleep(2 * period);
                sender.send(number).unwrap();
            });
        }
        for number in 0..3 {
            assert!(server.step(Duration::ZERO).unwrap().is_some(), "a tick was due");
            assert_eq!(finished.try_iter().collect::<Vec<_>>(), [number]);
        }
    }
}
