//! The state that a recording's digest covers.

use std::collections::{HashSet, VecDeque};

use roomcast::{ClientId, PlayerId, Room, Tick, Vec3};
use roomcast_core::room::{RoomEvent, RoomSetup, Runner};
use roomcast_core::world::Rules;

use crate::test_game::{WATCH, open};

const PLAYER: PlayerId = PlayerId::new(1).unwrap();
const SPECTATOR: PlayerId = PlayerId::new(2).unwrap();

/// Returns the digest of a room that has a player and a spectator, after `change`.
fn digest_after(change: impl FnOnce(&mut Runner)) -> u64 {
    let name = "lobby".parse().unwrap();
    let setup = RoomSetup { name, seed: 1, ticks_per_second: 30, first_tick: Tick(0), rules: Rules::CURRENT };
    let mut runner = Runner::open_replay(&open(), setup, VecDeque::new(), None, &[]).unwrap();
    runner.room.set_max_spectators(2);
    join(&mut runner, 1, &[]);
    join(&mut runner, 2, WATCH);
    change(&mut runner);
    runner.digest().unwrap()
}

fn join(runner: &mut Runner, client_id: u64, user_data: &[u8]) {
    let event = RoomEvent::Join { client_id: ClientId(client_id), user_data, schema_version: 1 };
    runner.apply_recorded(event, &mut VecDeque::new()).unwrap();
}

#[test]
fn the_digest_covers_bots_spectators_and_what_is_hidden_from_whom() {
    let hide = |room: &mut Room, viewer| room.set_hidden_from(PLAYER, viewer, true).unwrap();
    let digests = [
        digest_after(|_| {}),
        digest_after(|runner| join(runner, 0, &[])),
        digest_after(|runner| join(runner, 0, WATCH)),
        digest_after(|runner| assert!(runner.room.add_bot().is_some())),
        digest_after(|runner| runner.room.set_viewpoint(SPECTATOR, Vec3::X).unwrap()),
        digest_after(|runner| hide(&mut runner.room, PLAYER)),
        digest_after(|runner| hide(&mut runner.room, SPECTATOR)),
    ];
    assert_eq!(HashSet::from(digests).len(), digests.len());
}
