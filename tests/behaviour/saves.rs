//! A save that `leave` or `close` starts can retry until its deadline, and the next owner of the data waits for it.

use std::sync::{Arc, Mutex};

use roomcast::limits::MAX_JOB_CHAIN;
use roomcast::{App, ClientId, Config, Game, Job, Joiner, PlayerId, Reason, Room, Simulator, WorkError};
use roomcast_wire::limits::{MAX_JOBS_PER_ROOM, MAX_JOBS_PER_WORKER};

use crate::logs::{start_log, take_log};
use crate::proving::SCHEMA;
use crate::support::*;

#[derive(Default)]
struct Database {
    is_down: bool,
    /// The joins, the tries of a save, and the errors from `start_job`, in order.
    history: Vec<String>,
}

type Shared = Arc<Mutex<Database>>;

/// A job whose output is whether it has saved.
struct Save;

impl Job for Save {
    type Worker = Shared;
    type Output = bool;

    fn run(self, database: &mut Shared) -> Result<bool, WorkError> {
        let Database { is_down, history } = &mut *database.lock().unwrap();
        history.push(if *is_down { "failed" } else { "saved" }.into());
        Ok(!*is_down)
    }
}

/// What ends the first login, and which hook then saves.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Case {
    /// The player leaves a room that stays open.
    Leave,
    LeaveAsRoomCloses,
    LeaveAfterPanic,
    Close,
    /// Neither `leave` nor `close` saves.
    NoSave,
}

const CASES: [Case; 4] = [Case::Leave, Case::LeaveAsRoomCloses, Case::LeaveAfterPanic, Case::Close];

struct Retrier {
    database: Shared,
    case: Case,
    panics: bool,
}

impl Retrier {
    fn save(&self, room: &mut Room) {
        let started = room.start_job(Save, |game: &mut Self, room, is_saved| {
            if is_saved != Ok(true) {
                game.save(room);
            }
        });
        if let Err(error) = started {
            self.database.lock().unwrap().history.push(format!("{error:?}"));
        }
    }
}

impl Game for Retrier {
    fn join(&mut self, _: &mut Room, _: &Joiner<'_>) -> Result<(), String> {
        self.database.lock().unwrap().history.push("join".into());
        Ok(())
    }

    fn tick(&mut self, _: &mut Room) {
        assert!(!self.panics, "a hook was told to panic");
    }

    fn leave(&mut self, room: &mut Room, _: PlayerId, _: Reason) {
        if !matches!(self.case, Case::Close | Case::NoSave) {
            self.save(room);
        }
    }

    fn close(&mut self, room: &mut Room) {
        if self.case == Case::Close {
            self.save(room);
        }
    }
}

/// Starts a server whose database is down, with the client 1 in the room `a`.
fn start(case: Case) -> (Simulator, Shared) {
    start_with(case, Config::default())
}

fn start_with(case: Case, config: Config) -> (Simulator, Shared) {
    let database = Arc::new(Mutex::new(Database { is_down: true, history: Vec::new() }));
    let for_games = database.clone();
    let for_worker = database.clone();
    let app = App::new(SCHEMA, move |_| Retrier { database: for_games.clone(), case, panics: false });
    let mut sim = Simulator::with_config(app.worker(move || Ok(for_worker.clone())), config, 1);
    sim.connect("a", ClientId(1), b"");
    if case == Case::Leave {
        // A second player keeps the room open.
        sim.run(SECOND);
        sim.connect("a", ClientId(3), b"");
    }
    // The deadline counts from the start of the save, and not from the opening of the room.
    sim.run(20 * SECOND);
    database.lock().unwrap().history.clear();
    (sim, database)
}

fn end_login(sim: &mut Simulator, case: Case) {
    let (game, room) = sim.game::<Retrier>("a").unwrap();
    match case {
        Case::Leave => room.kick(room.players()[0], ""),
        Case::LeaveAsRoomCloses | Case::Close | Case::NoSave => room.close(),
        Case::LeaveAfterPanic => game.panics = true,
    }
}

/// Connects a client whose `join` needs the saved data: the same client, or one that opens the room again.
fn connect_next_owner(sim: &mut Simulator, case: Case) {
    let (room, id) = if case == Case::Close { ("a", 2) } else { ("b", 1) };
    sim.connect(room, ClientId(id), b"");
}

/// Returns the history, with each run of equal entries as one entry.
fn history(database: &Shared) -> Vec<String> {
    let mut history = database.lock().unwrap().history.clone();
    history.dedup();
    history
}

#[test]
fn the_next_join_waits_for_a_save_that_retries_many_times() {
    for case in CASES {
        let (mut sim, database) = start(case);
        end_login(&mut sim, case);
        sim.run(SECOND);
        connect_next_owner(&mut sim, case);
        sim.run(13 * SECOND);
        database.lock().unwrap().is_down = false;
        sim.run(SECOND);
        assert_eq!(history(&database), ["failed", "saved", "join"], "{case:?}");
    }
}

#[test]
fn the_deadline_ends_a_save_and_is_logged_and_no_try_runs_after_the_next_join() {
    for case in CASES {
        let (mut sim, database) = start(case);
        start_log();
        end_login(&mut sim, case);
        sim.run(5 * SECOND);
        connect_next_owner(&mut sim, case);
        sim.run(11 * SECOND);
        database.lock().unwrap().is_down = false;
        sim.run(SECOND);
        assert_eq!(history(&database), ["failed", "SaveTimedOut", "join"], "{case:?}");
        let log = take_log();
        assert_eq!(log.matches("a save has reached its deadline").count(), 1, "{case:?}: {log}");
    }
}

#[test]
fn a_save_that_is_queued_until_its_deadline_still_gets_a_short_chain() {
    // A room handles 512 results in a tick, so at one tick per second these jobs delay the save by 15 s.
    const EARLIER_JOBS: usize = 8191;
    let (mut sim, database) = start_with(Case::Close, Config::default().tick_rate(1));
    let room = sim.game::<Retrier>("a").unwrap().1;
    for _ in 0..EARLIER_JOBS {
        room.start_job(Save, |_: &mut Retrier, _, _| {}).unwrap();
    }
    room.close();
    sim.run(30 * SECOND);
    let tries = database.lock().unwrap().history.split_off(EARLIER_JOBS);
    assert_eq!(tries, [&["failed"; MAX_JOB_CHAIN][..], &["SaveTimedOut"]].concat());
}

/// A job that is not a save. It shares the worker of `Save`.
struct Chore;

impl Job for Chore {
    type Worker = Shared;
    type Output = ();

    fn run(self, _: &mut Shared) -> Result<(), WorkError> {
        Ok(())
    }
}

/// Starts jobs until one is refused, and returns how many were started.
fn fill_queue(room: &mut Room) -> usize {
    let mut start = || room.start_job(Chore, |_: &mut Retrier, room, _| _ = fill_queue(room));
    std::iter::from_fn(|| start().ok()).count()
}

#[test]
fn a_save_starts_and_retries_while_other_jobs_keep_the_rooms_queue_full() {
    for case in CASES {
        let (mut sim, database) = start(case);
        assert_eq!(fill_queue(sim.game::<Retrier>("a").unwrap().1), MAX_JOBS_PER_ROOM);
        end_login(&mut sim, case);
        sim.run(2 * SECOND);
        database.lock().unwrap().is_down = false;
        sim.run(2 * SECOND);
        assert_eq!(history(&database), ["failed", "saved"], "{case:?}");
    }
}

#[test]
fn a_save_starts_while_other_rooms_have_filled_the_workers_queue() {
    let (mut sim, database) = start_with(Case::Close, Config::default().tick_rate(1));
    let others: Vec<_> = (0..MAX_JOBS_PER_WORKER / MAX_JOBS_PER_ROOM).map(|room| room.to_string()).collect();
    for (id, name) in (10..).zip(&others) {
        sim.connect(name, ClientId(id), b"");
    }
    sim.run(3 * SECOND);
    // The simulator empties the worker's queue after each step. So the room must close in the very next step.
    let tick = sim.room("a").unwrap().tick();
    assert!(sim.run_until(|sim| sim.room("a").unwrap().tick() != tick));
    sim.run(SECOND - SECOND / 1000);
    *database.lock().unwrap() = Database::default();
    for name in &others {
        fill_queue(sim.game::<Retrier>(name).unwrap().1);
    }
    assert_eq!(fill_queue(sim.game::<Retrier>("a").unwrap().1), 0);
    end_login(&mut sim, Case::Close);
    sim.step();
    assert_eq!(history(&database), ["saved"]);
}

#[test]
fn a_chain_that_another_hook_started_does_not_delay_the_next_join_for_long() {
    let (mut sim, database) = start(Case::NoSave);
    // An earlier `leave` must not turn later chains into saves.
    sim.connect("a", ClientId(3), b"");
    sim.run(SECOND);
    let room = sim.game::<Retrier>("a").unwrap().1;
    room.kick(room.players()[1], "");
    sim.run(SECOND);
    database.lock().unwrap().history.clear();

    let (game, room) = sim.game::<Retrier>("a").unwrap();
    game.save(room);
    sim.connect("b", ClientId(1), b"");
    sim.run(SECOND);
    assert_eq!(history(&database), ["failed", "join", "failed"]);
}

#[test]
fn a_closed_room_ends_a_chain_that_another_hook_started() {
    let (mut sim, database) = start(Case::NoSave);
    let (game, room) = sim.game::<Retrier>("a").unwrap();
    game.save(room);
    room.close();
    sim.run(SECOND);
    sim.connect("a", ClientId(2), b"");
    sim.run(SECOND);
    assert_eq!(database.lock().unwrap().history, [&["failed"; MAX_JOB_CHAIN][..], &["join"]].concat());
}
