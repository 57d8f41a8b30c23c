//! These tests play matches on the simulator, and write its pages to a real folder without the recorder's thread.

mod disk;
mod formats;
mod growth;
mod jobs;
mod quotas;
mod replays;
mod viewers;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use roomcast_core::room::{JournalEntry, RoomEvent, Spool, StopReason};
use roomcast_tools::games::arena;
use roomcast_wire::SliceWriter;
use roomcast_wire::limits::RECORD_BLOCK_BYTES;
use tempfile::TempDir;

use super::file::{Ending, Entries, write_block};
use super::store::{OpenFile, RecordingStore, open_private};
use super::{ReadError, Replay, ReplayReport};
use crate::{App, Conditions, Config, Game, PlayerId, Refusal, Rng, Room, SimClient, Simulator, Vec3};

const SECOND: Duration = Duration::from_secs(1);

/// A simulator whose rooms are recorded.
struct Harness {
    sim: Simulator,
    spool: Arc<Spool>,
    store: RecordingStore,
    folder: TempDir,
    rng: Rng,
}

impl Harness {
    fn new(app: App) -> Self {
        Self::on(Simulator::new(app, 1), u64::MAX, open_private)
    }

    fn on(mut sim: Simulator, max_bytes: u64, open_file: OpenFile) -> Self {
        let spool = Arc::new(Spool::new(128));
        let folder = tempfile::tempdir().unwrap();
        sim.core_mut().record_to(spool.clone());
        let store = RecordingStore::open(folder.path(), max_bytes, 1, open_file).unwrap();
        Self { sim, spool, store, folder, rng: Rng::new(2) }
    }

    fn write_pages(&mut self) {
        self.store.store_filled(&self.spool);
    }

    /// Returns one reason for each recording that has stopped.
    fn stops(&self) -> Vec<StopReason> {
        let counts = StopReason::ALL.into_iter().zip(self.spool.stopped());
        counts.flat_map(|(reason, count)| vec![reason; count as usize]).collect()
    }

    /// Moves each client to a random position, ten times a second.
    fn play(&mut self, clients: &[SimClient], seconds: u32) {
        for _ in 0..10 * seconds {
            for &client in clients {
                let to = Vec3::new(self.rng.within(-40.0..40.0), 0.0, self.rng.within(-40.0..40.0));
                // This fails for a client that has left.
                let _ = self.sim.client_mut(client).move_to(to);
            }
            self.sim.run(SECOND / 10);
            self.write_pages();
        }
    }

    fn apply(&mut self, room: &str, input: RoomEvent<'_>) {
        self.sim.core_mut().inject_event(room.parse().unwrap(), input);
    }

    /// Closes every room.
    fn finish(&mut self) -> Vec<PathBuf> {
        for room in self.sim.core().rooms() {
            self.sim.core_mut().force_close(room.name.parse().unwrap(), crate::Reason::Draining);
        }
        self.files()
    }

    fn files(&mut self) -> Vec<PathBuf> {
        self.write_pages();
        fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

/// Three players on bad links, of whom one is kicked and one leaves.
fn short_match(app: App) -> (Harness, PathBuf) {
    let mut harness = Harness::new(app);
    harness.sim.set_conditions(Conditions::default().loss(0.1).latency(SECOND / 25).jitter(SECOND / 50));
    let clients = [(); 3].map(|()| harness.sim.join("lobby"));
    harness.play(&clients, 2);
    harness.apply("lobby", RoomEvent::Kick { player: harness.sim.player(clients[0]), why: "no reason" });
    harness.sim.client_mut(clients[1]).leave();
    harness.sim.drain();
    harness.play(&clients, 2);
    let path = harness.finish().remove(0);
    (harness, path)
}

fn replay(path: &Path, app: App) -> ReplayReport {
    Replay::open(path, &[app]).unwrap().run_to(u64::MAX).clone()
}

#[track_caller]
fn verified(path: &Path, app: App, ending: Ending) -> ReplayReport {
    let report = replay(path, app);
    assert_eq!((report.first_differing_tick, report.ending), (None, Some(ending)), "{report:?}");
    report
}

/// A game that does something at each move.
struct OnMove<F>(F);

impl<F: FnMut(&mut Room, Vec3) -> Vec3 + 'static> Game for OnMove<F> {
    fn allow_move(&mut self, room: &mut Room, _: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        Ok(self.0(room, to))
    }
}

fn on_move(hook: fn(&mut Room, Vec3) -> Vec3) -> App {
    App::new(arena::SCHEMA, move |_| OnMove(hook))
}
