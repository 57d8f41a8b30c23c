use std::cell::Cell;
use std::rc::Rc;

use roomcast::{ClientId, Config, Reason, Simulator, Vec3};

use crate::protocol::{Give, Player, Stack};
use crate::vault::*;

#[test]
fn a_player_keeps_its_saved_fields_and_no_others() {
    let mut sim = Simulator::new(app(), 1);
    let (client, player) = enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    a.set(player, Player::GOLD, 7).unwrap();
    a.set(player, Player::HEALTH, 1).unwrap();
    a.set_position(player, Vec3::X).unwrap();
    a.list_mut(player, Player::BAG).unwrap().push(Stack { item: 3, count: 4 }).unwrap();
    a.map_mut(player, Player::KEYS).unwrap().insert(300, 2).unwrap();
    sim.client_mut(client).leave();
    sim.run(SECOND / 10);

    let (client, player) = enter(&mut sim, "b", 1);
    sim.run(SECOND);
    let seen = sim.client(client);
    assert_eq!((seen.get(player, Player::GOLD), seen.get(player, Player::HEALTH)), (Some(7), Some(100)));
    assert_eq!(seen.position(player), Some(Vec3::ZERO));
    assert_eq!(seen.list(player, Player::BAG).unwrap().get(0), Some(Stack { item: 3, count: 4 }));
    assert_eq!(seen.map(player, Player::KEYS).unwrap().get(&300), Some(2));
    assert_eq!(take_log(), ["join 1 has_save=false", "leave 1 left", "join 1 has_save=true"]);
}

#[test]
fn an_edit_of_a_list_is_saved_when_nothing_else_changes() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    sim.run(SECOND);
    room(&mut sim, "a").list_mut(player, Player::BAG).unwrap().push(Stack { item: 3, count: 4 }).unwrap();
    sim.run(SECOND);
    sim.crash();
    let (_, player) = enter(&mut sim, "a", 1);
    assert_eq!(room(&mut sim, "a").list(player, Player::BAG).unwrap().len(), 1);
}

#[test]
fn a_new_player_who_changes_nothing_has_a_save_the_next_time() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    enter(&mut sim, "b", 1);
    assert_eq!(take_log().last().unwrap(), "join 1 has_save=true");
}

#[test]
fn the_next_room_loads_only_after_a_slow_commit_and_a_store_outage() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "b", 2);
    let (client, player) = enter(&mut sim, "a", 1);
    sim.set_store_latency(SECOND);
    sim.set_store_down(true);
    add_gold(room(&mut sim, "a"), player, 5).unwrap();
    room(&mut sim, "a").transfer(player, "b".parse().unwrap(), &[]).unwrap();
    sim.run(SECOND * 3 / 2);
    sim.set_store_down(false);
    assert!(sim.run_until(|sim| sim.room("b").unwrap().players().len() == 2));
    sim.run(SECOND);
    assert_eq!(sim.client(client).get(sim.player(client), Player::GOLD), Some(105));
}

#[test]
fn a_crash_loses_less_than_a_second() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    for _ in 0..50 {
        add_gold(room(&mut sim, "a"), player, 1).unwrap();
        sim.run(SECOND / 10);
    }
    add_gold(room(&mut sim, "a"), player, 1000).unwrap();
    sim.crash();
    assert!((148..=150).contains(&gold_at_login(&mut sim, "a", 1)));
}

#[test]
fn an_answer_waits_until_its_change_is_durable() {
    let mut sim = Simulator::new(app(), 1);
    let (giver, _) = enter(&mut sim, "a", 1);
    let (_, to) = enter(&mut sim, "a", 2);
    sim.set_store_down(true);
    let mut gift = sim.client_mut(giver).call(&Give { to });
    sim.run(10 * SECOND);
    assert!(gift.try_take().is_none());
    assert_eq!(sim.client(giver).get(to, Player::GOLD), Some(102), "the room plays on");

    sim.set_store_down(false);
    assert!(sim.run_until(|_| gift.try_take().is_some_and(|result| result.unwrap().gifts == 1)));
    sim.crash();
    assert_eq!([1, 2].map(|id| gold_at_login(&mut sim, "a", id)), [97, 102]);
    assert_eq!(vault(&mut sim, "a").fees, 1);
}

#[test]
fn what_a_refusing_join_has_changed_is_saved_before_the_next_load() {
    let mut sim = Simulator::new(app(), 1);
    let (bystander, _) = enter(&mut sim, "a", 2);
    sim.set_store_latency(SECOND);
    vault(&mut sim, "a").fees = 10;
    for _ in 0..3 {
        let client = sim.connect("a", ClientId(1), b"fined");
        take_log();
        assert!(sim.run_until(|_| !take_log().is_empty()));
        // This keeps a commit in flight, so that the refused player's changes have to wait for the next one.
        vault(&mut sim, "a").fees += 10;
        sim.set_frozen(client, true);
    }
    assert_eq!(gold_at_login(&mut sim, "a", 1), 97);
    assert!(sim.client(bystander).ending().is_none());
}

#[test]
fn without_a_store_nothing_is_kept_and_callbacks_still_run() {
    let mut sim = Simulator::with_config(app(), Config::default().store("none"), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    add_gold(room(&mut sim, "a"), player, 5).unwrap();
    let result = Rc::new(Cell::new(None));
    let kept = result.clone();
    room(&mut sim, "a").when_saved(move |_: &mut Vault, _, saved| kept.set(Some(saved))).unwrap();
    sim.run(SECOND / 10);
    assert_eq!(result.get(), Some(Ok(())));
    assert_eq!(gold_at_login(&mut sim, "b", 1), 100);
}

#[test]
fn a_spectator_leaves_its_save_as_it_is() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    add_gold(room(&mut sim, "a"), player, 5).unwrap();
    let spectator = enter_with(&mut sim, "b", 1, b"watch");
    assert_eq!(gold_at_login(&mut sim, "a", 1), 105);
    assert_eq!(ending(&mut sim, spectator), Reason::Replaced);
}

#[test]
fn changing_and_committing_saves_allocates_nothing_in_a_steady_tick() {
    let mut sim = Simulator::new(app(), 1);
    let players: Vec<_> = (1..=20).map(|id| enter(&mut sim, "a", id).1).collect();
    sim.keep_events(false);
    let play = |sim: &mut Simulator| {
        for _ in 0..60 {
            for &player in &players {
                add_gold(room(sim, "a"), player, 1).unwrap();
            }
            sim.run(SECOND / 10);
        }
    };
    play(&mut sim);
    let allocations = Rc::new(Cell::new(0));
    let counted = allocations.clone();
    sim.set_probe(move |work| counted.update(|sum| sum + allocation_counter::measure(work).count_total));
    play(&mut sim);
    assert_eq!(allocations.get(), 0);
    sim.crash();
    assert!(gold_at_login(&mut sim, "a", 1) >= 218);
}
