//! Jobs whose work is a C# delegate.

use roomcast::codec::Encoded;
use roomcast::{App as NativeApp, Job, JobError, Room, WorkError};
use roomcast_wire::limits::MAX_CSHARP_WORKERS;

use crate::callbacks::{self, Hook, HookKind, Managed};
use crate::game::ManagedGame;
use crate::reply;
use crate::scope::Scope;
use crate::types::Bytes;

/// The C# worker with the number `N`. An app tells its workers apart by their Rust types.
struct Worker<const N: usize>(Managed);

struct ManagedJob<const N: usize>(Managed);

impl<const N: usize> Job for ManagedJob<N> {
    type Worker = Worker<N>;
    type Output = Encoded<Vec<u8>>;

    fn run(self, Worker(worker): &mut Worker<N>) -> Result<Self::Output, WorkError> {
        if (callbacks::get().run_job)(self.0.0, worker.0) {
            Ok(Encoded(reply::take()))
        } else {
            Err(reply::take_text().into())
        }
    }
}

struct WorkerType {
    add: fn(NativeApp, Managed) -> NativeApp,
    start: fn(&mut Room, Managed, u64) -> Result<(), JobError>,
}

const WORKER_TYPES: [WorkerType; MAX_CSHARP_WORKERS] = [
    worker_type::<0>(),
    worker_type::<1>(),
    worker_type::<2>(),
    worker_type::<3>(),
    worker_type::<4>(),
    worker_type::<5>(),
    worker_type::<6>(),
    worker_type::<7>(),
];

const fn worker_type<const N: usize>() -> WorkerType {
    WorkerType {
        add: |app, factory| app.worker(move || create_worker(&factory).map(Worker::<N>)),
        start: |room, job, tag| {
            room.start_job(ManagedJob::<N>(job), move |game, room, result| {
                finish_job(game, room, tag, result)
            })
        },
    }
}

fn create_worker(factory: &Managed) -> Result<Managed, WorkError> {
    match (callbacks::get().create_worker)(factory.0) {
        0 => Err(reply::take_text().into()),
        worker => Ok(Managed(worker)),
    }
}

fn finish_job(game: &mut ManagedGame, room: &mut Room, tag: u64, result: Result<Encoded<Vec<u8>>, JobError>) {
    let id = result.is_ok().into();
    let bytes = result.map_or_else(|error| error.to_string().into(), |Encoded(output)| output);
    game.run(
        room,
        Hook { kind: HookKind::JobEnded, number: tag, id, bytes: Bytes::new(&bytes), ..Hook::default() },
    );
}

/// Adds the worker with this number, and takes over the handle of its factory.
#[unsafe(no_mangle)]
pub extern "C" fn rc_app_add_worker(app: Box<NativeApp>, worker: u8, factory: isize) -> Box<NativeApp> {
    Box::new((WORKER_TYPES[usize::from(worker)].add)(*app, Managed(factory)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_max_workers() -> u8 {
    MAX_CSHARP_WORKERS as u8
}

/// Starts a job, and takes over its handle. After an error, the reply holds the cause.
///
/// If the job is not queued, its handle is released during this call. That callback runs none of the game's code.
#[unsafe(no_mangle)]
pub extern "C" fn rc_start_job(scope: &mut Scope, worker: u8, job: isize, tag: u64) -> bool {
    scope.run(|room, _| {
        reply::or_error((WORKER_TYPES[usize::from(worker)].start)(room, Managed(job), tag)).is_some()
    })
}
