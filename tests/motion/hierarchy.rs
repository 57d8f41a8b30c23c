//! The room's half of parenting.

use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

use roomcast::{EntityId, Event, Quat, Refusal, Room, Vec3, WorldError};
use roomcast_wire::limits::MAX_PARENT_DEPTH;

use crate::protocol::Crate;
use crate::support::Stage;

fn with_room(test: impl FnOnce(&mut Room)) {
    let mut stage = Stage::new("deck", 1);
    stage.join(false);
    test(stage.game().1);
}

/// Spawns crates one metre apart along the X axis. Each is the parent of the next.
fn chain(room: &mut Room, count: usize) -> Vec<EntityId> {
    let crates: Vec<_> = (0..count).map(|x| room.spawn(Crate::KIND, Vec3::X * x as f32).unwrap()).collect();
    for pair in crates.windows(2) {
        room.set(pair[1], Crate::SUPPORT, Some(pair[0])).unwrap();
    }
    crates
}

#[track_caller]
fn assert_at(room: &Room, entity: EntityId, expected: Vec3) {
    let position = room.position(entity).unwrap();
    assert!(position.distance(expected) < 0.01, "{position} is not {expected}");
}

#[test]
fn descendants_move_and_turn_with_their_ancestor_at_once() {
    with_room(|room| {
        let crates = chain(room, 3);
        let quarter = Quat::from_rotation_y(FRAC_PI_2);
        room.set_position(crates[0], Vec3::Y * 5.0).unwrap();
        room.set(crates[0], Crate::FACING, quarter).unwrap();
        assert_at(room, crates[2], Vec3::new(0.0, 5.0, -2.0));
        assert!(room.get(crates[2], Crate::FACING).unwrap().angle_between(quarter) < 0.01);

        room.set_position(crates[1], Vec3::new(0.0, 6.0, -1.0)).unwrap();
        room.set(crates[0], Crate::FACING, Quat::IDENTITY).unwrap();
        assert_at(room, crates[2], Vec3::new(2.0, 6.0, 0.0));
    });
}

#[test]
fn a_child_does_not_drift_and_stops_at_the_edge_of_its_range() {
    with_room(|room| {
        let crates = chain(room, 2);
        for step in 0..20_000 {
            room.set_position(crates[0], Vec3::splat(400.0 + (step as f32).sin())).unwrap();
            room.set(crates[0], Crate::FACING, Quat::from_rotation_y(step as f32 * 0.001)).unwrap();
        }
        room.set(crates[0], Crate::FACING, Quat::IDENTITY).unwrap();
        room.set_position(crates[0], Vec3::X * 499.5).unwrap();
        assert_at(room, crates[1], Vec3::X * 500.0);
        room.set_position(crates[0], Vec3::ZERO).unwrap();
        assert_at(room, crates[1], Vec3::X);
        assert!(room.get(crates[1], Crate::FACING).unwrap().angle_between(Quat::IDENTITY) < 0.01);
    });
}

#[test]
fn a_cycle_a_chain_that_is_too_long_and_a_missing_parent_are_refused() {
    with_room(|room| {
        let long = chain(room, MAX_PARENT_DEPTH);
        let short = chain(room, 2);
        let last = long[MAX_PARENT_DEPTH - 1];
        for (child, parent) in [(short[0], short[0]), (short[0], short[1]), (short[0], last)] {
            assert!(matches!(room.set(child, Crate::SUPPORT, Some(parent)), Err(WorldError::Invalid(_))));
            assert_eq!(room.get(child, Crate::SUPPORT), Some(None));
        }
        room.set(short[1], Crate::SUPPORT, Some(last)).unwrap();
        room.despawn(short[0]).unwrap();
        assert_eq!(room.set(short[1], Crate::SUPPORT, Some(short[0])), Err(WorldError::NotFound));
        assert_eq!(room.get(short[1], Crate::SUPPORT), Some(Some(last)));
    });
}

#[test]
fn a_despawned_parent_releases_its_children_where_they_are() {
    with_room(|room| {
        let crates = chain(room, 3);
        room.despawn(crates[1]).unwrap();
        assert_eq!(room.get(crates[2], Crate::SUPPORT), Some(None));
        let successor = room.spawn(Crate::KIND, Vec3::ZERO).unwrap();
        for moved in [crates[0], successor] {
            room.set_position(moved, Vec3::Y).unwrap();
        }
        assert_at(room, crates[2], Vec3::X * 2.0);
    });
}

#[test]
fn a_client_can_set_a_parent_but_not_a_cycle_or_a_parent_that_it_cannot_see() {
    let mut stage = Stage::new("deck", 1);
    let actor = stage.join(false);
    let room = stage.game().1;
    let [bottom, top, hidden] = [0.0, 1.0, 2.0].map(|y| room.spawn(Crate::KIND, Vec3::Y * y).unwrap());
    room.set_hidden(hidden, true).unwrap();
    for owned in [bottom, top] {
        room.set_owner(owned, Some(actor.player)).unwrap();
    }
    let client = stage.sim.client_mut(actor.client);
    for (child, parent) in [(top, bottom), (bottom, top), (bottom, hidden)] {
        client.set(child, Crate::SUPPORT, Some(parent)).unwrap();
    }
    client.set(bottom, Crate::POSITION, Vec3::X).unwrap();
    stage.sim.run(Duration::from_secs(2));
    let refusals = stage.sim.take_events(actor.client).into_iter().filter_map(|event| match event {
        Event::SetRefused { refusal, .. } => Some(refusal),
        _ => None,
    });
    assert_eq!(refusals.collect::<Vec<_>>(), [Refusal::NotAllowed, Refusal::NotFound]);
    assert_at(stage.game().1, top, Vec3::X + Vec3::Y);
}
