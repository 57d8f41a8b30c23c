use roomcast::{ClientId, Conditions, Motion, Quat, Simulator, Team, Vec3};
use roomcast_core::saves::SaveKey;
use roomcast_wire::limits::HANDOVER_GRACE_PERIOD;

use crate::protocol::{Cart, Give, Pile, Player, Spark, Stack};
use crate::vault::*;

#[test]
fn clients_follow_with_their_ids_their_entities_and_their_views() {
    let mut sim = Simulator::new(app(), 1);
    sim.set_conditions(Conditions::default().loss(0.05).latency(SECOND / 50));
    let (ada, first) = enter(&mut sim, "plains", 1);
    let spectator = enter_with(&mut sim, "plains", 3, b"watch");
    let watcher = sim.player(spectator);
    let bo = enter_with(&mut sim, "plains", 2, b"ticket");
    let second = sim.player(bo);
    let plains = room(&mut sim, "plains");
    let bot = plains.add_bot().unwrap();
    let spark = plains.spawn(Spark::KIND, Vec3::ZERO).unwrap();
    let pile = drop_pile(plains, first, 10).unwrap();
    plains.set_owner(pile, Some(first)).unwrap();
    plains.set_hidden_from(pile, second, true).unwrap();
    plains.set_viewpoint(watcher, Vec3::splat(400.0)).unwrap();
    plains.set_position(bot, Vec3::splat(400.0)).unwrap();
    plains.set(bot, Player::HEALTH, 5).unwrap();
    plains.set(bot, Player::GOLD, 6).unwrap();
    plains.set(first, Player::HEALTH, 42).unwrap();
    plains.set_team(first, Some(Team(1))).unwrap();
    plains.list_mut(first, Player::BAG).unwrap().push(Stack { item: 1, count: 2 }).unwrap();
    let avatars = [first, second, bot].map(|player| plains.avatar(player));
    sim.run(SECOND);
    take_log();

    sim.hand_over("plains");
    sim.run(SECOND);
    let mut log = take_log();
    log.sort();
    assert_eq!(log, ["resume 1", "resume 2", "resume 3"]);
    assert_eq!([ada, bo, spectator].map(|client| sim.player(client)), [first, second, watcher]);
    let plains = room(&mut sim, "plains");
    assert!(plains.is_restored() && plains.is_bot(bot) && plains.kind(spark).is_none());
    assert_eq!([first, second, bot].map(|player| plains.avatar(player)), avatars);
    assert_eq!((plains.owner(pile), plains.team(first)), (Some(first), Some(Team(1))));
    assert_eq!([ada, bo].map(|client| sim.client(client).get(pile, Pile::GOLD)), [Some(10), None]);
    assert_eq!([Player::GOLD].map(|field| sim.client(bo).get(first, field)), [Some(90)]);
    assert_eq!(sim.client(bo).get(first, Player::HEALTH), Some(42));
    assert_eq!(sim.client(ada).list(first, Player::BAG).unwrap().len(), 1);
    assert_eq!(sim.client(spectator).get(bot, Player::HEALTH), Some(5));
    assert_eq!(sim.client(spectator).get(bot, Player::GOLD), Some(6));

    // The new room owns the saves, and still knows what each client logged in with.
    let mut gift = sim.client_mut(ada).call(&Give { to: second });
    assert!(sim.run_until(|_| gift.try_take().is_some_and(|result| result.is_ok())));
    let again = enter_with(&mut sim, "plains", 2, b"ticket");
    assert_eq!(sim.player(again), second);
    sim.crash();
    assert_eq!([1, 2].map(|id| gold_at_login(&mut sim, "plains", id)), [87, 102]);
    assert_eq!(room(&mut sim, "plains").players().len(), 2, "the members are handed over once");
}

#[test]
fn a_rider_stays_on_its_saved_parent() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let cart = a.spawn(Cart::KIND, Vec3::ZERO).unwrap();
    a.set(cart, Cart::HEADING, Quat::from_rotation_y(1.0)).unwrap();
    a.set_position(player, Vec3::Z).unwrap();
    a.set(player, Player::MOUNT, Some(cart)).unwrap();
    a.set(cart, Cart::POSITION, Motion { position: Vec3::ZERO, velocity: Vec3::X }).unwrap();
    sim.run(SECOND);
    sim.hand_over("a");
    sim.run(5 * SECOND);
    let a = room(&mut sim, "a");
    assert!(a.position(cart).unwrap().x > 5.0);
    assert!((a.position(player).unwrap() - a.position(cart).unwrap()).abs_diff_eq(Vec3::Z, 0.02));
}

#[test]
fn a_player_whose_client_never_arrives_leaves_on_the_new_server() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let (lost, player) = enter(&mut sim, "a", 2);
    sim.set_frozen(lost, true);
    sim.hand_over("a");
    sim.run(HANDOVER_GRACE_PERIOD - SECOND);
    assert!(room(&mut sim, "a").is_away(player));
    take_log();
    sim.run(2 * SECOND);
    assert_eq!(take_log(), ["leave 2 timed_out"]);
    assert_eq!(sim.core().check_logins(), Ok(()));
}

#[test]
fn a_member_who_has_logged_in_elsewhere_is_left_out() {
    let mut sim = Simulator::new(app(), 1);
    let (client, player) = enter(&mut sim, "a", 1);
    let (moved, _) = enter(&mut sim, "a", 2);
    sim.set_frozen(moved, true);
    // The server never gets the ack of this teleport, so the old connection does not follow the room.
    let stale = sim.player(moved);
    room(&mut sim, "a").set_position(stale, Vec3::X).unwrap();
    sim.run(SECOND);
    sim.hand_over("a");
    sim.load_elsewhere(SaveKey::Player(ClientId(2)));
    sim.run(SECOND);
    assert_eq!(room(&mut sim, "a").players(), [player]);
    assert!(sim.client(client).ending().is_none());
}

#[test]
fn a_member_who_enters_another_room_at_any_moment_has_one_player_and_fences_nobody() {
    for delay_ms in (0..900).step_by(30) {
        let mut sim = Simulator::new(app(), 1);
        enter(&mut sim, "b", 3);
        let (stayer, _) = enter(&mut sim, "a", 1);
        let (mover, player) = enter(&mut sim, "a", 2);
        sim.set_store_latency(SECOND / 8);
        add_gold(room(&mut sim, "a"), player, 5).unwrap();
        sim.set_frozen(mover, true);
        sim.hand_over("a");
        sim.run(SECOND * delay_ms / 1000);
        let mover = sim.connect("b", ClientId(2), &[]);
        for _ in 0..30 {
            for name in ["a", "b"] {
                if let Some((_, room)) = sim.game::<Vault>(name) {
                    room.for_each_player(|room, player| {
                        room.set(player, Player::GIFTS, room.get(player, Player::GIFTS).unwrap() + 1)
                            .unwrap();
                    });
                }
            }
            sim.run(SECOND / 10);
            assert_eq!(sim.core().check_logins(), Ok(()));
        }
        assert_eq!(sim.client(mover).get(sim.player(mover), Player::GOLD), Some(105), "after {delay_ms} ms");
        assert!(sim.client(stayer).ending().is_none(), "after {delay_ms} ms");
    }
}
