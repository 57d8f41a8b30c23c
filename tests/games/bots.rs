//! The bots, and their check that each client's view is correct.

use std::collections::BTreeMap;
use std::time::Duration;

use roomcast::{Conditions, Simulator, Vec3};
use roomcast_tools::games::arena::{self, Arena, Moves};
use roomcast_tools::games::bots::{BotBehaviour, BotGroup, SimulatedBots, Views};
use roomcast_tools::games::mine::{self, Mine, Ore, SharedBotState, Size};

use crate::pit::seconds;

fn bad_link() -> Conditions {
    Conditions::default().loss(0.1).latency(Duration::from_millis(75)).jitter(Duration::from_millis(20))
}

fn in_arena(moves: Moves, conditions: Conditions, rooms: usize) -> (Simulator, SimulatedBots<arena::Bot>) {
    let mut sim = Simulator::new(arena::app(), 1);
    sim.set_conditions(conditions);
    let mut bots = SimulatedBots::join(&mut sim, BotGroup::new(moves, 12, rooms, 1), "lobby");
    bots.play(&mut sim, seconds(4.0));
    (sim, bots)
}

fn in_mine(seed: u64, play: Duration) -> (Simulator, SimulatedBots<mine::Bot>) {
    let mut sim = Simulator::new(mine::app_of(Size::across(6)), seed);
    sim.set_conditions(bad_link());
    let mut bots =
        SimulatedBots::join(&mut sim, BotGroup::new(SharedBotState::default(), 12, 1, seed), "lobby");
    bots.play(&mut sim, play);
    (sim, bots)
}

#[test]
fn arena_bots_keep_their_rate_and_their_views_on_any_link() {
    for (moves, per_second) in
        [(Moves::Teleport, 4), (Moves::Wander, 30), (Moves::Storm, 30), (Moves::Idle, 0)]
    {
        for conditions in [Conditions::default(), bad_link()] {
            let (mut sim, mut bots) = in_arena(moves, conditions, 1);
            assert_eq!(bots.check(&mut sim), Views { checked: 144, wrong: 0 }, "{moves:?}");
            let ledger = &bots.group.tracker;
            let due = 12 * 4 * per_second;
            assert!(ledger.moves_sent.abs_diff(due) <= due / 6, "{moves:?}: {}", ledger.moves_sent);
            if conditions == Conditions::default() {
                assert!(ledger.moves_seen >= ledger.moves_sent * 12 * 97 / 100, "{moves:?}");
                assert_eq!(ledger.move_to_peer_us.is_empty(), moves == Moves::Idle);
                assert!(ledger.move_to_peer_us.max() < 40_000);
            }
        }
    }
}

#[test]
fn bots_in_several_rooms_check_only_their_own() {
    let (mut sim, mut bots) = in_arena(Moves::Storm, Conditions::default(), 3);
    assert_eq!(bots.check(&mut sim), Views { checked: 3 * 16, wrong: 0 });
    assert_eq!(sim.room("lobby-3").unwrap().players().len(), 4);
}

#[test]
fn the_check_finds_a_player_two_centimetres_out_and_one_who_should_be_gone() {
    let (mut sim, mut bots) = in_arena(Moves::Wander, Conditions::default(), 1);
    assert_eq!(bots.check(&mut sim).wrong, 0);
    let player = sim.player(bots.clients[0]);
    let room = sim.game::<Arena>("lobby").unwrap().1;
    let at = room.position(player).unwrap();
    room.set_position(player, at - Vec3::X * 0.02 * at.x.signum()).unwrap();
    assert_eq!(bots.check(&mut sim), Views { checked: 144, wrong: 12 });
    bots.group.exit(0, true);
    assert_eq!(bots.check(&mut sim), Views { checked: 11 * 12, wrong: 11 });
}

#[test]
fn mine_bots_do_everything_see_it_right_and_leave_the_pools_empty() {
    let (mut sim, mut bots) = in_mine(1, seconds(30.0));
    let views = bots.check(&mut sim);
    assert!(views.checked > 12 * 40 && views.wrong == 0, "{views:?}");
    let figures: BTreeMap<_, _> = mine::Bot::stats(&bots.group.shared).into_iter().collect();
    assert!(figures.iter().all(|(&name, &count)| count > 0 || name == "calls_refused"), "{figures:?}");
    assert_eq!(figures["calls_made"], figures["calls_answered"]);
    assert!(figures["calls_refused"] < figures["calls_made"] / 4, "{figures:?}");
    assert!(!bots.group.tracker.move_to_peer_us.is_empty(), "no prediction came true");

    assert!(sim.pools_active().iter().all(|&active| active > 0));
    bots.leave(&mut sim);
    sim.run(seconds(6.5));
    assert_eq!(sim.pools_active(), [0; 3]);
}

#[test]
fn move_to_peer_includes_neither_a_pause_nor_the_wait_of_a_player_who_comes_into_view() {
    let mut sim = Simulator::new(mine::app_of(Size::across(6)), 1);
    let mut bots = SimulatedBots::join(
        &mut sim,
        BotGroup::<mine::Bot>::new(SharedBotState::default(), 40, 1, 1),
        "lobby",
    );
    bots.play(&mut sim, seconds(1.0));
    assert_eq!(bots.check(&mut sim).wrong, 0);
    bots.play(&mut sim, seconds(60.0));
    let latency = &bots.group.tracker.move_to_peer_us;
    assert!(latency.len() > 1000 && latency.max() < 100_000, "{} µs", latency.max());
}

#[test]
fn the_same_seed_plays_the_same_game_of_mine() {
    let ending = |seed| {
        let (sim, _) = in_mine(seed, seconds(3.0));
        let room = sim.room("lobby").unwrap();
        room.players().iter().map(|&player| room.position(player)).collect::<Vec<_>>()
    };
    assert_eq!(ending(2), ending(2));
    assert_ne!(ending(2), ending(3));
}

#[test]
fn the_check_of_mine_finds_ore_that_was_not_sent() {
    let (mut sim, mut bots) = in_mine(4, seconds(1.0));
    let player = sim.player(bots.clients[0]);
    let room = sim.game::<Mine>("lobby").unwrap().1;
    let (vein, _) = room.near(Ore::KIND, room.position(player).unwrap(), 28.0).next().unwrap();
    room.set_hidden(vein, true).unwrap();
    assert!((1..=12).contains(&bots.check(&mut sim).wrong));
}
