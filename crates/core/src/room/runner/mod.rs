//! Runs a room and its game. Every event enters the room through the [`Runner`], which also catches the game's
//! panics.
//!
//! In a recorded room, each event is written to the journal after it has run, even if it caused a panic.

mod saves;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::limits::MAX_JOB_RESULTS_PER_TICK;
use roomcast_wire::table::MessageType;

use super::panics::{Panicked, catch_panic};
use super::saves::Writer;
use super::{
    App, Game, GroupRefused, Journal, JournalEntry, Room, RoomEvent, RoomOptions, RoomPools, RoomSetup,
    SharedPools,
};
use crate::protocol::{Body, Incoming, Reason, truncate_detail};
use crate::saves::{Claim, StoreQueue};
use crate::stopwatch::Hook;

/// A room together with its game.
pub struct Runner {
    /// The room.
    pub room: Room,
    pub(crate) game: Box<dyn Game>,
    /// Whether the game has panicked.
    has_failed: bool,
}

/// What a live room that saves anything opens with.
pub(crate) struct StoreLink<'a> {
    pub(crate) queue: Arc<StoreQueue>,
    /// The claim of a saved room.
    pub(crate) room: Option<Claim>,
    /// The entries that were loaded for a saved room, and the claims of its members.
    pub(crate) entries: &'a [u8],
    pub(crate) members: Vec<Claim>,
}

impl Runner {
    pub(crate) fn open(
        app: &App,
        setup: RoomSetup,
        pools: SharedPools,
        options: Option<RoomOptions>,
        store: Option<StoreLink<'_>>,
    ) -> Result<Self, Panicked> {
        let journal = pools.spool.as_ref().and_then(|spool| Journal::open(spool, &setup));
        let mut pools = RoomPools::live(pools, journal);
        if !app.schema.description.is_empty() {
            pools.record(JournalEntry::Schema { description: app.schema.description });
        }
        pools.record(JournalEntry::Start {
            setup,
            fingerprint: app.schema.fingerprint(),
            game: app.schema.name(),
        });
        if let Some(options) = &options {
            pools.record(JournalEntry::Options { room_type: options.room_type(), bytes: options.bytes() });
        }
        let Some(StoreLink { queue, room, entries, members }) = store else {
            return Self::open_with(app, setup, pools, options, &[]);
        };
        for event in saves::load_events(entries).filter(|_| !entries.is_empty()) {
            pools.record(JournalEntry::Event(event));
        }
        let mut runner = Self::open_with(app, setup, pools, options, entries)?;
        let mut writer = Writer::new(queue, room);
        for claim in members {
            writer.add_player(claim);
        }
        runner.room.begin_saving(writer, entries);
        Ok(runner)
    }

    /// Opens a room for a replay. `denied` holds the numbers of the requests that were denied while it opened, and
    /// `entries` what was loaded for it.
    pub fn open_replay(
        app: &App,
        setup: RoomSetup,
        denied: VecDeque<u32>,
        options: Option<RoomOptions>,
        entries: &[u8],
    ) -> Result<Self, Panicked> {
        Self::open_with(app, setup, RoomPools::for_replay(app, denied), options, entries)
    }

    fn open_with(
        app: &App,
        setup: RoomSetup,
        pools: RoomPools,
        options: Option<RoomOptions>,
        entries: &[u8],
    ) -> Result<Self, Panicked> {
        let mut room = Room::new(setup, app, pools);
        room.listing.options = options;
        let opened = catch_panic(|| {
            room.restore(entries).expect("the saved room fits the schema");
            room.timed(Hook::Open, |room| (app.open)(room))
        });
        room.extend_grace_periods();
        room.is_opening = false;
        room.pools.record(JournalEntry::Opened);
        match opened {
            Ok(game) => Ok(Self { room, game, has_failed: false }),
            Err(panicked) => {
                room.record_panic(&panicked);
                // The room may hold closures from the game, whose destructors can panic.
                drop(catch_panic(|| drop(room)));
                Err(panicked)
            }
        }
    }

    /// Applies an event. After an error the room's state may be inconsistent, and the room can only be
    /// [closed](Self::finish_closing).
    #[inline]
    pub(crate) fn apply(&mut self, event: RoomEvent<'_>) -> Result<(), Panicked> {
        if matches!(event, RoomEvent::Tick) { self.tick() } else { self.apply_and_record(event) }
    }

    /// Applies a recorded event. It takes from `denied` the numbers of the requests that were denied during that
    /// event.
    pub fn apply_recorded(
        &mut self,
        event: RoomEvent<'_>,
        denied: &mut VecDeque<u32>,
    ) -> Result<(), Panicked> {
        self.room.pools.replay_denials = Some(std::mem::take(denied));
        let Some(translation) = self.room.recorded_schema.clone() else {
            return self.apply_and_record(event);
        };
        let mut event = event;
        let mut translated = Vec::new();
        match &mut event {
            RoomEvent::Message { player, bytes } => {
                let call_id = |number| self.room.calls.id_of(self.room.players.get(*player)?.peer()?, number);
                translation.to_server(bytes, &call_id, &mut translated);
                *bytes = &translated;
            }
            RoomEvent::TopicMessage { id, bytes, .. }
            | RoomEvent::DirectMessage { ty: MessageType { id, .. }, bytes, .. } => {
                (*id, translated) = translation.recorded_to_server(Body::Message, *id, bytes);
                *bytes = &translated;
            }
            RoomEvent::BackendCall { id, bytes, .. } => {
                (*id, translated) = translation.recorded_to_server(Body::Arguments, *id, bytes);
                *bytes = &translated;
            }
            _ => {}
        }
        self.apply_and_record(event)
    }

    /// Gives the game the results of the jobs that have finished. `closed_for` is the time since the room closed,
    /// because the room's own clock stops then. It is zero for an open room.
    pub(crate) fn take_results(&mut self, closed_for: Duration) -> Result<(), Panicked> {
        for _ in 0..MAX_JOB_RESULTS_PER_TICK {
            let Some(done) = self.room.jobs.next_finished() else { break };
            let applied = self.apply_and_record(RoomEvent::Finished {
                job: done.job,
                outcome: done.outcome,
                bytes: &done.bytes,
                is_overdue: self.room.jobs.is_overdue(done.job, self.room.time() + closed_for),
            });
            self.room.jobs.end_result();
            applied?;
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<(), Panicked> {
        self.take_results(Duration::ZERO)?;
        self.apply_and_record(RoomEvent::Tick)?;
        if self.room.pools.journal.is_some() {
            let digest = self.digest().inspect_err(|panicked| self.room.record_panic(panicked))?;
            self.room.pools.record(JournalEntry::State { digest });
            // Flushing once per second means that a killed server loses at most one second of the recording.
            if self.room.ticks.is_multiple_of(self.room.setup.ticks_per_second.into()) {
                self.room.pools.journal.take_if(|journal| journal.flush_page().is_none());
            }
        }
        Ok(())
    }

    #[inline]
    fn apply_and_record(&mut self, event: RoomEvent<'_>) -> Result<(), Panicked> {
        let Self { room, game, has_failed } = self;
        if !(room.outputs.list.is_empty() && room.outputs.bytes.is_empty()) {
            room.pools.record(JournalEntry::Unsent);
        }
        let applied = catch_panic(|| room.apply(&mut **game, event));
        room.pools.record(JournalEntry::Event(event));
        *has_failed |= applied.is_err();
        applied.inspect_err(|panicked| room.record_panic(panicked))
    }

    /// Returns the hash of the state of the room and its game.
    pub fn digest(&self) -> Result<u64, Panicked> {
        catch_panic(|| self.room.digest(&*self.game))
    }

    /// Whether the game has asked for the room to close.
    pub(crate) fn wants_to_close(&self) -> bool {
        self.room.wants_to_close
    }

    /// Runs the `leave` and `close` hooks that have not run because of a failure. A panic in one hook does not
    /// prevent the others, and the first panic is returned. Nothing is recorded or sent, because the room's state may
    /// be inconsistent.
    pub(crate) fn finish_closing(&mut self) -> Result<(), Panicked> {
        let Self { room, game, has_failed } = self;
        if room.is_closed {
            return Ok(());
        }
        room.end_recording();
        room.discard_departures();
        room.disconnect_all(Reason::RoomFailed);
        let mut outcome = Ok(());
        // Each attempt continues after the hook that panicked in the previous attempt.
        while let Err(panicked) = catch_panic(|| room.finish(&mut **game)) {
            *has_failed = true;
            outcome = outcome.and(Err(panicked));
        }
        outcome
    }

    /// Drops the room and its game, and catches a panic in their destructors.
    pub fn discard(mut self) -> Result<(), Panicked> {
        self.room.end_recording();
        catch_panic(|| drop(self))
    }
}

impl Room {
    fn record_panic(&mut self, panicked: &Panicked) {
        self.pools.record(JournalEntry::Panicked { message: truncate_detail(panicked.message()) });
        self.end_recording();
    }

    fn end_recording(&mut self) {
        self.pools.record(JournalEntry::End);
        self.pools.journal = None;
    }

    fn finish(&mut self, game: &mut dyn Game) {
        self.process_departures(game);
        if !std::mem::replace(&mut self.is_closed, true) {
            self.run_saving_hook(Hook::Close, |room| game.close(room));
            self.saves.is_closed = true;
        }
        self.cancel_groups(game);
    }

    #[inline]
    fn apply(&mut self, game: &mut dyn Game, event: RoomEvent<'_>) {
        match event {
            RoomEvent::Join { client_id, user_data, schema_version } => {
                self.join(game, client_id, user_data, schema_version)
            }
            RoomEvent::Message { player, bytes } => self.receive(game, player, bytes),
            RoomEvent::Lost { player, reason } => self.handle_lost_connection(game, player, reason),
            RoomEvent::Reconnect { player, user_data, has_new_user_data, schema_version } => {
                self.reconnect(game, player, user_data, has_new_user_data, schema_version)
            }
            RoomEvent::Evict { player, reason } => self.disconnect(player, reason, ""),
            RoomEvent::Kick { player, why } => self.kick(player, why),
            RoomEvent::Finished { job, outcome, bytes, is_overdue } => {
                self.finish_job(game, job, outcome, bytes, is_overdue);
                self.jobs.leave_chain();
            }
            RoomEvent::Loaded { bytes } => self.saves.loaded.get_or_insert_default().extend_from_slice(bytes),
            RoomEvent::Saved { waiters, result } => self.call_waiters(game, waiters, result),
            RoomEvent::HandOver => {
                self.players.hand_over();
                self.is_closed = true;
                self.saves.is_closed = true;
                self.cancel_groups(game);
            }
            RoomEvent::GroupAsks { clients, user_data } => self.judge_group(game, clients, user_data),
            RoomEvent::GroupAnswered { number, refusal } => {
                let reserved =
                    refusal.map_or(Ok(()), |(reason, detail)| Err(GroupRefused::new(reason, detail)));
                self.finish_group(game, number, reserved);
            }
            RoomEvent::TopicMessage { topic, id, bytes } => self.timed(Hook::TopicMessage, |room| {
                game.topic_message(room, topic, Incoming { id, body: bytes })
            }),
            RoomEvent::DirectMessage { player, ty, bytes } => self.receive_direct(game, player, ty, bytes),
            RoomEvent::BackendCall { number, id, bytes } => {
                self.receive_backend_call(game, number, id, bytes)
            }
            RoomEvent::Tick => self.run_tick(game),
            RoomEvent::Drain => self.timed(Hook::Drain, |room| game.drain(room)),
            RoomEvent::Close { reason } => {
                self.disconnect_all(reason);
                self.finish(game);
            }
        }
        self.process_departures(game);
    }
}
