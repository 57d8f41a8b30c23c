//! Jobs in recorded rooms, and at the shutdown of a server.

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use roomcast_wire::limits::{MAX_JOBS_PER_ROOM, MAX_JOBS_PER_WORKER};

use super::*;
use crate::ops::record::RecordOptions;
use crate::ops::{Options, Service};
use crate::{Job, JobError, Server, WorkError};

/// Its worker counts the jobs that it has run.
enum TestJob {
    Count,
    Fail,
    Panic,
}

impl Job for TestJob {
    type Worker = u32;
    type Output = u32;

    fn run(self, count: &mut u32) -> Result<u32, WorkError> {
        *count += 1;
        match self {
            Self::Count => Ok(*count),
            Self::Fail => Err("no".into()),
            Self::Panic => panic!("oh no"),
        }
    }
}

#[derive(Default)]
struct Results(Vec<Result<u32, JobError>>);

impl Results {
    fn start(room: &mut Room, job: TestJob) -> Result<(), JobError> {
        room.start_job(job, |game: &mut Self, _, result| game.0.push(result))
    }
}

impl Game for Results {
    fn digest(&self) -> u64 {
        self.0.iter().map(|result| u64::from(*result.as_ref().unwrap_or(&1000))).sum()
    }
}

fn results(sim: &mut Simulator, room: &str) -> Vec<Result<u32, JobError>> {
    sim.game::<Results>(room).unwrap().0.0.clone()
}

#[test]
fn results_and_failures_come_in_order_and_a_replay_needs_no_worker() {
    let app = App::new(arena::SCHEMA, |room| {
        let jobs = [TestJob::Count, TestJob::Fail, TestJob::Count, TestJob::Panic, TestJob::Count];
        for job in jobs {
            Results::start(room, job).unwrap();
        }
        Results::default()
    });
    let mut harness = Harness::new(app.clone().worker(|| Ok(0_u32)));
    harness.sim.join("lobby");
    harness.sim.run(SECOND);
    let failed = JobError::Failed("no".into());
    let panicked = JobError::Panicked("oh no".into());
    assert_eq!(results(&mut harness.sim, "lobby"), [Ok(1), Err(failed), Ok(3), Err(panicked), Ok(1)]);
    verified(&harness.finish()[0], app.worker(|| Ok(500_u32)), Ending::Whole);
}

#[test]
fn a_worker_that_is_missing_or_cannot_be_made_is_an_error_to_the_game() {
    let app = App::new(arena::SCHEMA, |_| Results::default());
    let mut sim = Simulator::new(app.clone(), 1);
    sim.join("lobby");
    let room = sim.game::<Results>("lobby").unwrap().1;
    assert_eq!(Results::start(room, TestJob::Count), Err(JobError::NoWorker("u32")));

    let tries = AtomicU32::new(0);
    let make = move || if tries.fetch_add(1, Relaxed) == 0 { Err("locked".into()) } else { Ok(0_u32) };
    let mut sim = Simulator::new(app.worker(make), 1);
    sim.join("lobby");
    let room = sim.game::<Results>("lobby").unwrap().1;
    for _ in 0..2 {
        Results::start(room, TestJob::Count).unwrap();
    }
    sim.run(SECOND);
    assert_eq!(results(&mut sim, "lobby"), [Err(JobError::Failed("locked".into())), Ok(1)]);
}

#[test]
fn a_room_and_a_worker_each_take_only_so_many_jobs() {
    let app = App::new(arena::SCHEMA, |_| Results::default()).worker(|| Ok(0_u32));
    let mut sim = Simulator::new(app, 1);
    let rooms: Vec<_> = (0..=MAX_JOBS_PER_WORKER / MAX_JOBS_PER_ROOM).map(|room| room.to_string()).collect();
    for room in &rooms {
        sim.join(room);
    }
    for name in &rooms {
        let is_last = Some(name) == rooms.last();
        let room = sim.game::<Results>(name).unwrap().1;
        let taken = (0..).take_while(|_| Results::start(room, TestJob::Count).is_ok()).count();
        assert_eq!(taken, if is_last { 0 } else { MAX_JOBS_PER_ROOM });
        assert_eq!(Results::start(room, TestJob::Count), Err(JobError::QueueFull));
    }
    sim.run(SECOND);
    assert_eq!(results(&mut sim, "0").len(), MAX_JOBS_PER_ROOM);
}

/// A game whose `leave` starts a job that fails, and retries it for as long as it can.
#[derive(Default)]
struct Retrier {
    error: Option<JobError>,
}

impl Retrier {
    fn save(&mut self, room: &mut Room) {
        self.error = room.start_job(TestJob::Fail, |game: &mut Self, room, _| game.save(room)).err();
    }
}

impl Game for Retrier {
    fn leave(&mut self, room: &mut Room, _: PlayerId, _: crate::Reason) {
        self.save(room);
    }

    fn digest(&self) -> u64 {
        self.error.is_some().into()
    }
}

#[test]
fn a_save_times_out_at_the_same_tick_in_a_replay() {
    let app = App::new(arena::SCHEMA, |_| Retrier::default()).worker(|| Ok(0_u32));
    let mut harness = Harness::new(app.clone());
    let [leaving, staying] = [(); 2].map(|()| harness.sim.join("lobby"));
    harness.sim.client_mut(leaving).leave();
    harness.play(&[staying], 17);
    assert_eq!(harness.sim.game::<Retrier>("lobby").unwrap().0.error, Some(JobError::SaveTimedOut));
    // The last player's save keeps the closed room, and so its recording, open until the deadline.
    harness.finish();
    harness.play(&[], 16);
    verified(&harness.files()[0], app, Ending::Whole);
}

type HookLog = Arc<Mutex<Vec<&'static str>>>;

struct LogHook(&'static str);

impl Job for LogHook {
    type Worker = HookLog;
    type Output = ();

    fn run(self, log: &mut HookLog) -> Result<(), WorkError> {
        std::thread::sleep(SECOND / 50);
        log.lock().unwrap().push(self.0);
        Ok(())
    }
}

struct HookLogger;

impl Game for HookLogger {
    fn leave(&mut self, room: &mut Room, _: PlayerId, _: crate::Reason) {
        room.start_job(LogHook("leave"), |_: &mut Self, _, _| {}).unwrap();
    }
    fn drain(&mut self, room: &mut Room) {
        room.start_job(LogHook("drain"), |_: &mut Self, _, _| {}).unwrap();
    }
    fn close(&mut self, room: &mut Room) {
        room.start_job(LogHook("close"), |_: &mut Self, _, _| {}).unwrap();
    }
}

#[test]
fn jobs_started_as_a_server_stops_are_finished_before_it_returns() {
    fn join_drain_and_stop(server: &mut Server) {
        let core = server.core_mut();
        core.inject_event(
            "lobby".parse().unwrap(),
            RoomEvent::Join { client_id: crate::ClientId(1), user_data: &[], schema_version: 1 },
        );
        core.drain();
        server.handle().stop();
    }
    let log = HookLog::default();
    let worker_log = log.clone();
    let app = App::new(arena::SCHEMA, |_| HookLogger).worker(move || Ok(worker_log.clone()));
    let config = Config::default().listen("127.0.0.1:0".parse().unwrap()).max_players(4);

    let mut server = Server::bind(app.clone(), config.clone()).unwrap();
    join_drain_and_stop(&mut server);
    server.run().unwrap();
    assert_eq!(std::mem::take(&mut *log.lock().unwrap()), ["drain", "leave", "close"]);

    let folder = tempfile::tempdir().unwrap();
    let record = Some(RecordOptions { folder: folder.path().into(), max_bytes: 1 << 20 });
    let options = Options { http: config.listen, config, threads: 2, record, ..Options::default() };
    let service = Service::start(app.clone(), options).unwrap();
    service.loops()[1].handle.submit(join_drain_and_stop);
    service.wait().unwrap();
    assert_eq!(*log.lock().unwrap(), ["drain", "leave", "close"]);
    verified(&fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path(), app, Ending::Whole);
}
