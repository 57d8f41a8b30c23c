//! Tests that connect a replicator, a client view and a replicated state directly, without a link.

mod faults;

use std::sync::Arc;

use glam::Vec3;
use roomcast_wire::limits::MAX_PAYLOAD_BYTES;
use roomcast_wire::{Cursor, EntityId, FieldType, PlayerId, Scale, SliceWriter, Tick, TickTime};

use super::*;
use crate::world::{FieldDef, Grid, Kind, KindDef, Layout, Rules, Schema, World};

const BODY: KindDef = KindDef::new(
    "Body",
    &[FieldDef::new("position", FieldType::vector([Scale::new(0.0, 10_000.0, 1.0); 3]))],
);

struct Fixture {
    world: World,
    replicator: Replicator,
    view: ClientView,
    state: ReplicatedState,
    cache: EntryCache,
    plan: SendPlan,
    sequence: u64,
    cell: u32,
    budget_bytes: usize,
}

impl Fixture {
    fn new() -> Self {
        Self::with_world(|_| {})
    }

    fn with_world(set_up: impl FnOnce(&mut World)) -> Self {
        let layout = Arc::new(Layout::new(&Schema::new("test", 0, &[BODY])));
        let now = TickTime { tick: Tick(u32::MAX - 3), fraction: 0.0, ticks_per_second: 30 };
        let mut world = World::new(Arc::clone(&layout), Grid::WHOLE, now, Rules::CURRENT);
        set_up(&mut world);
        let replicator = Replicator::new(&world);
        let state = ReplicatedState::new(layout);
        Self {
            world,
            replicator,
            view: ClientView::default(),
            state,
            cache: EntryCache::new(),
            plan: SendPlan::new(),
            sequence: 0,
            cell: 0,
            budget_bytes: usize::MAX,
        }
    }

    /// Ends a tick, and returns its packets with their sequence numbers.
    fn tick(&mut self) -> Vec<(u64, Vec<u8>)> {
        self.world.now.tick = self.world.now.tick.plus(1);
        self.replicator.commit(&mut self.world);
        self.cache.begin(&self.replicator);
        let viewer =
            Viewer { player: PlayerId::new(1).unwrap(), team: None, cell: self.cell, hidden_version: 0 };
        self.view.update_interest(&self.replicator, viewer, |_| false, &mut self.plan);
        self.view.plan(&self.replicator, &mut self.cache, self.budget_bytes, &mut self.plan);
        let mut packets = Vec::new();
        while !self.plan.is_done() {
            let mut buffer = [0; MAX_PAYLOAD_BYTES];
            let mut out = SliceWriter::new(&mut buffer);
            self.sequence += 1;
            self.view.write(&self.replicator, &mut self.cache, &mut self.plan, (1, self.sequence), &mut out);
            packets.push((self.sequence, out.written()[1..].to_vec()));
        }
        packets
    }

    fn deliver(&mut self, packets: &[(u64, Vec<u8>)], is_acked: bool) {
        for (sequence, bytes) in packets {
            let mut body = Cursor::new(bytes);
            self.state.apply(body.view().unwrap(), None, body).unwrap();
            if is_acked {
                self.view.acked(*sequence);
            }
        }
    }

    fn step(&mut self, is_acked: bool) -> usize {
        let packets = self.tick();
        self.deliver(&packets, is_acked);
        packets.iter().map(|(_, bytes)| bytes.len() - size_of::<StateHeader>()).sum()
    }

    fn x(&self, id: EntityId) -> Option<u32> {
        self.state.records.find(id).map(|record_index| self.state.records.components(record_index)[0])
    }
}

#[test]
fn an_entity_that_moves_away_and_back_is_decoded_from_an_unacked_version() {
    let mut fixture = Fixture::new();
    let body = fixture.world.spawn(Kind::PLAYER, Vec3::X * 100.0).unwrap();
    fixture.step(true);
    fixture.world.set_position(body, Vec3::X * 900.0).unwrap();
    fixture.step(false);
    fixture.world.set_position(body, Vec3::X * 101.0).unwrap();
    fixture.step(false);
    assert_eq!(fixture.x(body), Some(101));
}

#[test]
fn an_older_entry_that_arrives_late_changes_nothing() {
    let mut fixture = Fixture::new();
    let body = fixture.world.spawn(Kind::PLAYER, Vec3::ZERO).unwrap();
    fixture.step(true);
    fixture.world.set_position(body, Vec3::X * 5.0).unwrap();
    let late = fixture.tick();
    fixture.world.set_position(body, Vec3::X * 9.0).unwrap();
    fixture.step(true);
    fixture.deliver(&late, true);
    assert_eq!(fixture.x(body), Some(9));
}

#[test]
fn a_still_entity_costs_nothing_and_its_first_step_after_70_000_ticks_is_small() {
    let mut fixture = Fixture::new();
    let body = fixture.world.spawn(Kind::PLAYER, Vec3::ZERO).unwrap();
    fixture.step(true);
    assert_eq!((0..70_000).map(|_| fixture.step(true)).sum::<usize>(), 0);
    fixture.world.set_position(body, Vec3::X).unwrap();
    assert_eq!(fixture.step(true), 3);
    assert_eq!(fixture.x(body), Some(1));
}

#[test]
fn a_client_further_behind_than_the_history_catches_up() {
    let mut fixture = Fixture::new();
    let bodies: Vec<_> = (0..300).map(|_| fixture.world.spawn(Kind::PLAYER, Vec3::ZERO).unwrap()).collect();
    fixture.step(true);
    for lost in 1..50 {
        for _ in 0..lost {
            for (i, &body) in bodies.iter().enumerate() {
                let x = (fixture.world.entity(body).unwrap().position.x + (i % 7) as f32) % 10_000.0;
                fixture.world.set_position(body, Vec3::X * x).unwrap();
            }
            fixture.tick();
        }
        // The ack of the first tick shows the loss, and the second tick repairs it.
        fixture.step(true);
        fixture.step(true);
        for &body in &bodies {
            assert_eq!(
                fixture.x(body),
                Some(fixture.world.components(body.index())[0]),
                "after {lost} lost ticks"
            );
        }
    }
}

#[test]
fn a_reused_index_is_another_entity_and_late_entries_of_the_old_one_do_not_change_it() {
    let mut fixture = Fixture::new();
    let old = fixture.world.spawn(Kind::PLAYER, Vec3::ZERO).unwrap();
    fixture.step(true);
    fixture.world.set_position(old, Vec3::X * 7.0).unwrap();
    let late = fixture.tick();
    fixture.world.despawn(old);
    let new = fixture.world.spawn(Kind::PLAYER, Vec3::X * 3.0).unwrap();
    fixture.step(true);
    fixture.deliver(&late, true);
    fixture.state.take_removed(None, 30);
    assert_eq!((old.index(), fixture.x(old), fixture.x(new)), (new.index(), None, Some(3)));
}

#[test]
fn a_late_tick_is_reached_unless_an_entry_that_adds_an_entity_is_skipped() {
    for spawns in [false, true] {
        let mut fixture = Fixture::new();
        let body = fixture.world.spawn(Kind::PLAYER, Vec3::ZERO).unwrap();
        fixture.step(true);
        fixture.world.set_position(body, Vec3::X).unwrap();
        if spawns {
            fixture.world.spawn(Kind::PLAYER, Vec3::ZERO).unwrap();
        }
        let late = fixture.tick();
        let late_tick = fixture.world.now.tick;
        let mut next = fixture.tick();
        next[0].1[0] |= StateHeader::WITHHELD;
        fixture.deliver(&next, false);
        fixture.deliver(&late, false);
        assert_eq!(fixture.state.has_reached(late_tick, 30), !spawns);
    }
}
