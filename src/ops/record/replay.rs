//! Runs a recording through the code that a server runs, and compares each tick with what was recorded.

use std::collections::VecDeque;
use std::path::Path;

use roomcast_core::protocol::Translation;
use roomcast_core::room::{App, JournalEntry, Panicked, Room, RoomEvent, RoomOptions, RoomSetup, Runner};
use roomcast_wire::description::{Description, breaking_changes};
use roomcast_wire::limits::{MAX_OUTPUT_BYTES, MAX_OUTPUTS, MAX_TICK_RATE};
use serde::Serialize;

use super::file::{Ending, Entries, ReadError};
use crate::Schema;

/// The result of a replay so far. Ticks are counted from when the room opened, and the first tick is 1.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ReplayReport {
    pub game: &'static str,
    pub room: String,
    pub ticks_per_second: u16,
    pub ticks: u64,
    /// The number of room events other than ticks.
    pub inputs: u64,
    pub most_players: usize,
    /// `None` until the end has been reached.
    pub ending: Option<Ending>,
    pub recorded_panic: Option<String>,
    pub replayed_panic: Option<String>,
    pub first_differing_tick: Option<u64>,
}

impl ReplayReport {
    pub fn is_damaged(&self) -> bool {
        self.ending == Some(Ending::Damaged)
    }

    pub fn is_cut(&self) -> bool {
        self.ending == Some(Ending::Cut)
    }
}

/// A recording that is being replayed.
pub struct Replay {
    entries: Entries,
    state: ReplayState,
}

impl Replay {
    /// Opens a recording, and chooses its game from `apps`.
    pub fn open(path: &Path, apps: &[App]) -> Result<Self, ReadError> {
        Self::open_with(path, apps, &[])
    }

    /// Like [`open`](Self::open). If the file does not describe its schema, that schema may be one of `earlier`.
    pub(crate) fn open_with(path: &Path, apps: &[App], earlier: &[Schema]) -> Result<Self, ReadError> {
        let mut entries = Entries::open(path)?;
        let rules = entries.rules;
        let mut description = Vec::new();
        let mut first = entries.next();
        if let Ok(JournalEntry::Schema { description: recorded }) = first {
            description = recorded.into();
            first = entries.next();
        }
        let Ok(JournalEntry::Start { setup, fingerprint: recorded, game }) = first else {
            return Err(ReadError::NoStart);
        };
        let setup = RoomSetup { rules, ..setup };
        if !(1..=MAX_TICK_RATE).contains(&setup.ticks_per_second) {
            return Err(ReadError::NoStart);
        }
        let app = apps.iter().find(|app| app.schema().name() == game).ok_or_else(|| {
            let known: Vec<_> = apps.iter().map(|app| app.schema().name()).collect();
            ReadError::OtherGame { recorded: game.into(), known: known.join(", ") }
        })?;
        if description.is_empty() {
            let named = earlier.iter().find(|schema| schema.fingerprint() == recorded);
            description = named.map_or(&[][..], |schema| schema.description).into();
        }
        let app = reading_schema(app, recorded, &description)?;
        let report = ReplayReport {
            game: app.schema().name(),
            room: setup.name.to_string(),
            ticks_per_second: setup.ticks_per_second,
            ..ReplayReport::default()
        };
        let denied = VecDeque::new();
        let state = ReplayState {
            app,
            setup,
            runner: None,
            denied,
            options: None,
            loaded: Vec::new(),
            is_unsent: false,
            next_tick: 0,
            report,
        };
        Ok(Self { entries, state })
    }

    /// Counts the remaining ticks in the file without running them, and returns how the file ends.
    pub(crate) fn measure(mut self) -> (u64, Ending) {
        let mut ticks = 0;
        loop {
            match self.entries.next() {
                Ok(entry) => ticks += u64::from(matches!(entry, JournalEntry::State { .. })),
                Err(ending) => return (ticks, ending),
            }
        }
    }

    pub(crate) fn schema(&self) -> Schema {
        self.state.app.schema()
    }

    /// Runs until this tick has been compared, or to the end.
    pub fn run_to(&mut self, tick: u64) -> &ReplayReport {
        while self.state.report.ending.is_none() && self.state.next_tick <= tick {
            match self.entries.next() {
                Ok(entry) => self.state.apply_entry(entry),
                Err(ending) => self.state.end(ending),
            }
        }
        &self.state.report
    }

    pub(crate) fn report(&self) -> &ReplayReport {
        &self.state.report
    }

    /// Returns the room, or `None` if it has not opened.
    pub(crate) fn room(&self) -> Option<&Room> {
        self.state.runner.as_ref().map(|runner| &runner.room)
    }
}

/// Returns a copy of `app` that replays what was recorded with another schema, if its own is a growth of that one.
fn reading_schema(app: &App, recorded: u64, description: &[u8]) -> Result<App, ReadError> {
    let schema = app.schema();
    let game = schema.name().into();
    let present = schema.fingerprint();
    match (Description::read(description), Description::read(schema.description)) {
        (Ok(old), Ok(new)) if old != new => match breaking_changes(&old, &new) {
            changes if changes.is_empty() => Ok(app.clone().replaying(Translation::new(old, new))),
            changes => {
                Err(ReadError::BrokenSchema { game, changes: changes.join("; ").escape_debug().to_string() })
            }
        },
        // The fingerprint also covers what does not change any encoding, such as the audience of a kind.
        (Ok(_), Ok(_)) => Ok(app.clone()),
        _ if present == recorded => Ok(app.clone()),
        _ => Err(ReadError::OtherSchema { game, recorded, present }),
    }
}

struct ReplayState {
    app: App,
    setup: RoomSetup,
    runner: Option<Runner>,
    /// The requests to shared pools that were denied during the next event, and must be denied again.
    denied: VecDeque<u32>,
    options: Option<RoomOptions>,
    /// What the store had loaded for the room, until it opens.
    loaded: Vec<u8>,
    /// Whether the room's output was still unsent at the next event, so that it must not be cleared.
    is_unsent: bool,
    /// The tick that is compared next. A difference is attributed to this tick. It is 0 until the room opens.
    next_tick: u64,
    report: ReplayReport,
}

impl ReplayState {
    fn apply_entry(&mut self, entry: JournalEntry<'_>) {
        match entry {
            JournalEntry::Panicked { message } => self.report.recorded_panic = Some(message.into()),
            // The recorded game continued past the point where the replayed game panicked.
            _ if self.report.replayed_panic.is_some() => self.record_difference(),
            JournalEntry::Denied { request } => self.denied.push_back(request),
            JournalEntry::Options { room_type, bytes } => {
                self.options = self.app.recorded_options(room_type, bytes)
            }
            JournalEntry::Unsent => self.is_unsent = true,
            JournalEntry::Opened if self.next_tick == 0 => {
                let opened = Runner::open_replay(
                    &self.app,
                    self.setup,
                    std::mem::take(&mut self.denied),
                    self.options.take(),
                    &std::mem::take(&mut self.loaded),
                );
                self.runner = self.record_panic(opened);
                self.next_tick = 1;
            }
            JournalEntry::Event(RoomEvent::Loaded { bytes }) if self.next_tick == 0 => {
                self.loaded.extend(bytes)
            }
            JournalEntry::Event(event) => self.apply_event(event),
            JournalEntry::State { digest } => {
                let replayed = self.runner.as_ref().map(Runner::digest);
                if replayed.and_then(|replayed| self.record_panic(replayed)) != Some(digest) {
                    self.record_difference();
                }
                self.report.ticks = self.next_tick;
                self.next_tick += 1;
            }
            JournalEntry::Schema { .. }
            | JournalEntry::Start { .. }
            | JournalEntry::Opened
            | JournalEntry::End => self.end(Ending::Damaged),
        }
    }

    fn apply_event(&mut self, event: RoomEvent<'_>) {
        let Some(runner) = &mut self.runner else { return self.end(Ending::Damaged) };
        let outputs = &mut runner.room.outputs;
        // This bounds the memory that a malformed file can use.
        let is_huge = outputs.bytes.len() > 4 * MAX_OUTPUT_BYTES || outputs.list.len() > 4 * MAX_OUTPUTS;
        let was_unsent = std::mem::take(&mut self.is_unsent);
        if !was_unsent || is_huge {
            outputs.clear();
        }
        let applied = runner.apply_recorded(event, &mut self.denied);
        self.report.inputs += u64::from(event != RoomEvent::Tick);
        self.report.most_players = self.report.most_players.max(runner.room.players().len());
        self.record_panic(applied);
    }

    /// Returns the value, or records the panic and returns `None`.
    fn record_panic<T>(&mut self, result: Result<T, Panicked>) -> Option<T> {
        result.inspect_err(|panicked| self.report.replayed_panic = Some(panicked.message().into())).ok()
    }

    fn record_difference(&mut self) {
        self.report.first_differing_tick.get_or_insert(self.next_tick);
    }

    fn end(&mut self, ending: Ending) {
        // A truncated file may contain the event that caused a panic, but not the entry that records the panic.
        match (&self.report.recorded_panic, &self.report.replayed_panic) {
            (Some(_), None) => self.record_difference(),
            (None, Some(_)) if ending == Ending::Whole => self.record_difference(),
            _ => {}
        }
        self.report.ending = Some(ending);
    }
}

impl Drop for ReplayState {
    fn drop(&mut self) {
        drop(self.runner.take().map(Runner::discard));
    }
}
