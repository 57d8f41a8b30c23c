//! A seeded property test: whatever is lost or reordered, a client holds only values that the server had at that tick.

use std::collections::HashMap;

use super::*;
use crate::rng::Rng;
use crate::world::{FarDetail, Sectors};

const SIDE: f32 = 10_000.0;
const FAR_STEP: u32 = 8;

/// Runs one seed, and returns how many delta entries the client got, and how many packets it refused to ack.
fn run(seed: u64) -> (usize, usize) {
    let mut rng = Rng::new(seed);
    let has_far_detail = seed % 2 == 1;
    let mut fixture = Fixture::with_world(|world| {
        if has_far_detail {
            let grid = Grid::new(Sectors::new(SIDE / 4.0).sight_radius(1), world.layout.bounds()).unwrap();
            *world = World::new(Arc::clone(&world.layout), grid, world.now, Rules::CURRENT);
            world.far_details = vec![Some(FarDetail::new(1 + seed as u8 % 5, FAR_STEP as f32)), None];
        }
    });
    let point = |rng: &mut Rng| Vec3::new(rng.within(0.0..SIDE), 0.0, rng.within(0.0..SIDE));
    let mut bodies: Vec<(EntityId, Vec3)> = Vec::new();
    let mut history = HashMap::new();
    let mut in_flight: Vec<(u32, u64, Vec<u8>)> = Vec::new();
    let mut acks: Vec<(u32, u64)> = Vec::new();
    let delay = rng.below(5) as u32;
    let fault_chance = [0.003, 0.02, 0.05][rng.below(3)];
    let mut counts = (0, 0);

    for now in 0..260 {
        let is_active = now < 200;
        while is_active && (bodies.len() < 90 || rng.chance(0.1)) {
            bodies.push((fixture.world.spawn(Kind::PLAYER, point(&mut rng)).unwrap(), Vec3::ZERO));
        }
        if is_active && rng.chance(0.1) {
            fixture.world.despawn(bodies.swap_remove(rng.below(bodies.len())).0);
        }
        // The whole world pauses now and then, so that some entries have no delta for their own tick.
        for (body, velocity) in bodies.iter_mut().filter(|_| is_active && now % 23 > 2) {
            *velocity =
                (*velocity + (point(&mut rng) - point(&mut rng)) / 2000.0) * f32::from(!rng.chance(0.02));
            let next = fixture.world.entity(*body).unwrap().position + *velocity;
            let next =
                if rng.chance(0.005) { point(&mut rng) } else { next.clamp(Vec3::ZERO, Vec3::splat(SIDE)) };
            fixture.world.set_position(*body, next).unwrap();
        }
        if has_far_detail && is_active && rng.chance(0.05) {
            fixture.cell = rng.below(16) as u32;
        }
        fixture.budget_bytes = if is_active && rng.chance(0.03) { rng.below(100) } else { usize::MAX };

        for (sequence, bytes) in fixture.tick() {
            let lateness = if is_active && rng.chance(fault_chance) { 1 + rng.below(4) as u32 } else { 0 };
            if !(is_active && rng.chance(fault_chance)) {
                in_flight.push((now + delay + lateness, sequence, bytes));
            }
        }
        for &(body, _) in &bodies {
            history
                .insert((fixture.world.now.tick, body), fixture.world.components(body.index())[..3].to_vec());
        }
        for (_, sequence, bytes) in in_flight.extract_if(.., |packet| packet.0 <= now) {
            let mut body = Cursor::new(&bytes);
            let header = body.view().unwrap();
            counts.0 += usize::from(first_entry_is_delta(body));
            if !fixture.state.apply(header, None, body).unwrap() {
                counts.1 += 1;
            } else if !(is_active && rng.chance(fault_chance)) {
                acks.push((now + delay, sequence));
            }
            fixture.state.take_removed(None, 30);
            check_values(&fixture, &history, seed);
        }
        for (_, sequence) in acks.extract_if(.., |ack| ack.0 <= now) {
            fixture.view.acked(sequence);
        }
    }

    let records = &fixture.state.records;
    assert_eq!(
        records.indices().filter(|&index| records.get(index).has_part(0)).count(),
        bodies.len(),
        "seed {seed}"
    );
    for (body, _) in bodies {
        let grid = fixture.world.grid;
        let is_near =
            grid.sector(fixture.world.entity(body).unwrap().cell).distance(grid.sector(fixture.cell)) <= 1;
        let error = fixture.x(body).unwrap().abs_diff(fixture.world.components(body.index())[0]);
        assert!(error <= if is_near { 0 } else { FAR_STEP / 2 }, "seed {seed}: {body} is {error} off");
    }
    counts
}

fn first_entry_is_delta(mut entries: Cursor<'_>) -> bool {
    format::read_entry(&mut entries, 0)
        .is_ok_and(|(_, entry)| entry.first().is_some_and(|flags| flags & 1 == 1))
}

fn check_values(fixture: &Fixture, history: &HashMap<(Tick, EntityId), Vec<u32>>, seed: u64) {
    let records = &fixture.state.records;
    for index in records.indices() {
        let record = records.get(index);
        let Some(tick) = record.tick(0) else { continue };
        let held = &records.components(index)[..3];
        let is_far = record.far_interval > 0;
        let was_held_at = |tick| {
            let tolerance = if is_far { FAR_STEP / 2 } else { 0 };
            let is_close =
                |had: &Vec<u32>| had.iter().zip(held).all(|(had, held)| had.abs_diff(*held) <= tolerance);
            history.get(&(tick, record.id)).is_some_and(is_close)
        };
        // A far entity's first values can be dated at its chunk's last sample, or be from that sample.
        let slack = i32::from(record.far_interval);
        assert!(
            (-slack..=slack).any(|ticks| was_held_at(tick.plus(ticks as u32))),
            "seed {seed}: {record:?} {held:?}"
        );
    }
}

#[test]
fn a_client_holds_only_true_values_and_ends_with_the_current_ones() {
    let counts: Vec<_> = (0..60).map(run).collect();
    let deltas: usize = counts.iter().map(|counts| counts.0).sum();
    let refusals: usize = counts.iter().map(|counts| counts.1).sum();
    assert!(
        deltas > 3000 && refusals > 10,
        "the seeds test too little: {deltas} deltas, {refusals} refusals"
    );
}
