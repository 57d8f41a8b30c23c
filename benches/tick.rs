//! Measures a whole tick of 501 players who all see each other: decrypting their moves, running the room,
//! encoding, copying and encrypting. Only the server is timed. It runs on the simulator, so no kernel time is
//! included.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use roomcast::Simulator;
use roomcast_tools::games::arena::{self, Bot, Moves};
use roomcast_tools::games::bots::{BotGroup, SimulatedBots};

const PLAYERS: usize = 501;

fn tick(criterion: &mut Criterion) {
    let mut sim = Simulator::new(arena::app(), 1);
    sim.keep_events(false);
    sim.core_mut().set_profile_clock(roomcast::internals::profile_clock);
    let mut bots = SimulatedBots::join(&mut sim, BotGroup::<Bot>::new(Moves::Idle, PLAYERS, 1, 1), "lobby");
    let server_time = roomcast_tools::time_server(&mut sim);

    let mut group = criterion.benchmark_group("tick of 501");
    group
        .throughput(Throughput::Elements((PLAYERS * PLAYERS) as u64))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10);
    for (name, moves) in [("teleport", Moves::Teleport), ("wander", Moves::Wander), ("storm", Moves::Storm)] {
        bots.group.shared = moves;
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|ticks| {
                server_time.take();
                bots.play(&mut sim, Duration::from_secs(ticks) / 30);
                server_time.take()
            });
        });
    }
}

criterion_group!(benches, tick);
criterion_main!(benches);
