use roomcast::host::Access;
use roomcast::{ClientId, Conditions, Config, Motion, PlayerId, Quat, Reason, Simulator, Team, Vec3};
use roomcast_core::saves::SaveKey;
use roomcast_wire::limits::HANDOVER_GRACE_PERIOD;

use crate::protocol::{Cart, Give, Mill, Pile, Player, Spark, Stack};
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

/// Hands the room "a" over to a new server. Its clients do not follow, so that the test decides how they arrive.
fn hand_over_to_new_server<const N: usize>(sim: &mut Simulator, is_locked: bool) -> [PlayerId; N] {
    let members: [_; N] = std::array::from_fn(|id| enter(sim, "a", id as u64));
    room(sim, "a").set_locked(is_locked);
    sim.set_store_latency(SECOND / 10);
    sim.hand_over("a");
    assert!(sim.run_until(|sim| sim.core().closing_rooms().is_empty()));
    sim.crash();
    members.map(|(client, player)| {
        sim.set_frozen(client, true);
        player
    })
}

#[test]
fn a_handover_fits_a_server_with_one_slot_for_each_player() {
    for reserved in 0..=3 {
        let mut config = Config::default();
        config.max_players = 3;
        let mut sim = Simulator::with_config(app(), config, 1);
        let players = hand_over_to_new_server::<3>(&mut sim, false);
        for id in 0..reserved {
            assert_eq!(reserve(&mut sim, "a", id, Access::Transfer), Ok(true));
        }
        let clients = [0, 1, 2].map(|id| enter_with(&mut sim, "a", id, &[]));
        assert_eq!(clients.map(|client| sim.player(client)), players);
        assert!(reserve(&mut sim, "a", 3, Access::ByName).is_err(), "the server is full");
    }
}

#[test]
fn a_locked_room_takes_the_member_whose_reservation_opens_it() {
    let mut sim = Simulator::new(app(), 1);
    let players = hand_over_to_new_server::<2>(&mut sim, true);
    assert_eq!([0, 1].map(|id| reserve(&mut sim, "a", id, Access::Transfer)), [Ok(true); 2]);
    assert_eq!([0, 1].map(|id| enter(&mut sim, "a", id).1), players);
    assert!(room(&mut sim, "a").is_locked());
}

#[test]
fn a_locked_room_refuses_a_stranger_who_arrives_before_its_members() {
    let mut sim = Simulator::new(app(), 1);
    let [player] = hand_over_to_new_server(&mut sim, true);
    let stranger = enter_with(&mut sim, "a", 9, &[]);
    assert_eq!(sim.client(stranger).ending().map(|ending| ending.reason), Some(Reason::Locked));
    assert_eq!(enter(&mut sim, "a", 0).1, player);
}

#[test]
fn a_room_that_was_loaded_long_before_it_opens_has_no_stale_member() {
    let mut sim = Simulator::new(app(), 1);
    hand_over_to_new_server::<2>(&mut sim, false);
    assert_eq!(reserve(&mut sim, "a", 0, Access::Existing), Ok(true));
    let (_, mover) = enter(&mut sim, "b", 1);
    add_gold(room(&mut sim, "b"), mover, -50).unwrap();
    empty(&mut sim, "b");

    let (stayer, _) = enter(&mut sim, "a", 0);
    let (_, mover) = enter(&mut sim, "a", 1);
    add_gold(room(&mut sim, "a"), mover, 1).unwrap();
    sim.run(SECOND);
    assert_eq!(sim.client(stayer).ending().map(|ending| ending.reason), None);
    assert_eq!(room(&mut sim, "a").get(mover, Player::GOLD), Some(51));
}

#[test]
fn a_member_who_enters_another_room_between_the_load_and_the_opening_is_left_out() {
    let mut sim = Simulator::new(app(), 1);
    let [stayer, _] = hand_over_to_new_server(&mut sim, false);
    sim.set_store_latency(SECOND / 1000);
    enter(&mut sim, "b", 9);
    assert_eq!(reserve(&mut sim, "a", 0, Access::Existing), Ok(true));
    enter(&mut sim, "b", 1);
    assert_eq!(reserve(&mut sim, "a", 8, Access::ByName), Ok(true));
    assert_eq!(room(&mut sim, "a").players(), [stayer]);
}

#[test]
fn a_room_that_changes_nothing_after_a_handover_does_not_restore_its_members_again() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    room(&mut sim, "a").add_bot().unwrap();
    sim.hand_over("a");
    sim.run(SECOND);
    assert_eq!(room(&mut sim, "a").players().len(), 2);
    sim.crash();
    let (_, newcomer) = enter(&mut sim, "a", 2);
    assert_eq!(room(&mut sim, "a").players(), [newcomer]);
}

#[test]
fn a_spin_continues_from_where_it_was() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let mill = a.spawn(Mill::KIND, Vec3::ZERO).unwrap();
    a.set(mill, Mill::SAILS, roomcast::Spin { rotation: Quat::IDENTITY, velocity: Vec3::Y / 10.0 }).unwrap();
    sim.run(10 * SECOND);
    sim.hand_over("a");
    sim.run(SECOND);
    let angle = room(&mut sim, "a").get(mill, Mill::SAILS).unwrap().rotation.angle_between(Quat::IDENTITY);
    assert!((1.0..1.2).contains(&angle), "{angle}");
}
