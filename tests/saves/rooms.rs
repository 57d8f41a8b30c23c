use roomcast::limits::{MAX_ROOM_SAVE_BYTES, MAX_SAVE_BYTES};
use roomcast::{
    Audience, CallError, EntityId, Motion, Reason, Refusal, Room, Simulator, Team, Vec3, WorldError,
};

use crate::protocol::{Archive, Cart, Pile, Spark};
use crate::vault::*;

#[test]
fn a_room_reopens_with_its_saved_entities_its_state_and_its_clock() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "plains", 1);
    let plains = room(&mut sim, "plains");
    assert!(!plains.is_restored());
    let spark = plains.spawn(Spark::KIND, Vec3::ZERO).unwrap();
    let [gone, near, far] = [1, 2, 3].map(|gold| drop_pile(plains, player, gold).unwrap());
    plains.set(near, Pile::NEXT, Some(far)).unwrap();
    plains.set(near, Pile::SHINE, 9).unwrap();
    plains.set_owner(near, Some(player)).unwrap();
    plains.set_team(near, Some(Team(4))).unwrap();
    plains.set(far, Pile::NEXT, Some(spark)).unwrap();
    plains.set_position(far, Vec3::splat(400.0)).unwrap();
    sim.run(10 * SECOND);
    room(&mut sim, "plains").despawn(gone).unwrap();
    vault(&mut sim, "plains").fees = 12;
    let closed_at = room(&mut sim, "plains").time();
    empty(&mut sim, "plains");

    let (client, newcomer) = enter(&mut sim, "plains", 1);
    assert!(newcomer > player, "a room never gives the same id to two players");
    assert_eq!(vault(&mut sim, "plains").fees, 12);
    let plains = room(&mut sim, "plains");
    assert!(plains.is_restored() && plains.time() >= closed_at);
    assert_eq!(Vec::from_iter(plains.entities(Pile::KIND)), [near, far]);
    assert_eq!((plains.get(near, Pile::NEXT), plains.get(near, Pile::SHINE)), (Some(Some(far)), Some(0)));
    assert_eq!((plains.owner(near), plains.team(near)), (None, Some(Team(4))));
    assert_eq!(plains.near(Pile::KIND, Vec3::splat(400.0), 1.0).count(), 1);
    for _ in 0..8 {
        plains.spawn(Spark::KIND, Vec3::ZERO).unwrap();
    }
    assert_eq!([spark, gone].map(|id| plains.kind(id)), [None; 2], "an old id finds no new entity");
    sim.run(SECOND);
    assert_eq!([near, far].map(|pile| sim.client(client).get(pile, Pile::GOLD)), [Some(2), None]);
}

#[test]
fn who_may_see_an_entity_is_saved() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    let [hidden, private, plain] = [1; 3].map(|gold| drop_pile(room(&mut sim, "a"), player, gold).unwrap());
    sim.run(SECOND);
    room(&mut sim, "a").set_hidden(hidden, true).unwrap();
    room(&mut sim, "a").set_audience(private, Audience::Owner).unwrap();
    sim.run(SECOND);
    sim.crash();
    let (client, _) = enter(&mut sim, "a", 2);
    sim.run(SECOND);
    assert_eq!(
        [hidden, private, plain].map(|pile| sim.client(client).get(pile, Pile::GOLD)),
        [None, None, Some(1)]
    );
}

#[test]
fn a_motion_continues_from_where_it_was_and_stays_in_its_range() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let [slow, fast] = [1.0, 100.0].map(|speed| {
        let cart = a.spawn(Cart::KIND, Vec3::ZERO).unwrap();
        a.set(cart, Cart::POSITION, Motion { position: Vec3::ZERO, velocity: Vec3::X * speed }).unwrap();
        cart
    });
    sim.run(10 * SECOND);
    sim.crash();
    enter(&mut sim, "a", 1);
    let [slow, fast] = [slow, fast].map(|cart| room(&mut sim, "a").get(cart, Cart::POSITION).unwrap());
    assert!((9.5..10.5).contains(&slow.position.x) && slow.velocity == Vec3::X, "{slow:?}");
    assert!((500.0..520.0).contains(&fast.position.x), "{fast:?}");
}

#[test]
fn a_spawners_monsters_are_not_saved() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "plains", 1);
    sim.run(SECOND);
    let plains = room(&mut sim, "plains");
    plains.add_spawner(plains.sector(player).unwrap(), Pile::KIND, 3).unwrap();
    sim.run(SECOND);
    assert_eq!(room(&mut sim, "plains").entities(Pile::KIND).count(), 3);
    sim.crash();
    enter(&mut sim, "plains", 1);
    assert_eq!(room(&mut sim, "plains").entities(Pile::KIND).count(), 0);
}

#[test]
fn a_clients_quota_counts_its_saved_entities() {
    let mut sim = Simulator::new(app(), 1);
    let mut results = Vec::new();
    for _ in 0..3 {
        let (client, _) = enter(&mut sim, "a", 1);
        let mut spawned = sim.client_mut(client).spawn(Pile::KIND, Vec3::ZERO, &[]);
        sim.run(SECOND);
        results.push(spawned.try_take().unwrap().map(drop));
        empty(&mut sim, "a");
    }
    assert_eq!(results, [Ok(()), Ok(()), Err(CallError::Refused(Refusal::Exhausted))]);
}

#[test]
fn a_deleted_save_opens_as_a_new_room_and_its_players_keep_theirs() {
    let mut sim = Simulator::new(app(), 1);
    let (_, player) = enter(&mut sim, "a", 1);
    drop_pile(room(&mut sim, "a"), player, 10).unwrap();
    sim.run(SECOND);
    room(&mut sim, "a").delete_save();
    empty(&mut sim, "a");
    assert_eq!(gold_at_login(&mut sim, "a", 1), 90);
    assert!(!room(&mut sim, "a").is_restored());
    assert_eq!(room(&mut sim, "a").entities(Pile::KIND).count(), 0);
}

/// Adds items until every list refuses them. Returns the bytes that were added, and the last error.
pub fn fill(room: &mut Room, archive: EntityId) -> (usize, WorldError) {
    let mut filled = (0, WorldError::NotFound);
    for field in [Archive::A, Archive::B, Archive::C, Archive::D, Archive::E] {
        let mut list = room.list_mut(archive, field).unwrap();
        while list.push(vec![7; 60_000]).map_err(|error| filled.1 = error).is_ok() {
            filled.0 += 60_000;
        }
    }
    filled
}

#[test]
fn an_edit_over_the_size_limit_of_a_save_is_refused_and_the_rest_is_saved() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    let archives = [(); 18].map(|()| a.spawn(Archive::KIND, Vec3::ZERO).unwrap());
    let filled = archives.map(|archive| fill(a, archive));
    assert_eq!(filled[0], (MAX_SAVE_BYTES / 60_000 * 60_000, WorldError::SaveTooLarge));
    assert_eq!(filled[17], (0, WorldError::SaveTooLarge));
    assert_eq!(filled.iter().map(|(bytes, _)| bytes).sum::<usize>(), MAX_ROOM_SAVE_BYTES / 60_000 * 60_000);
    empty(&mut sim, "a");

    enter(&mut sim, "a", 1);
    let a = room(&mut sim, "a");
    assert_eq!(a.list(archives[0], Archive::E).unwrap().get(0), Some(vec![7; 60_000]));
    assert_eq!(fill(a, archives[17]).0, 0);
    a.despawn(archives[0]).unwrap();
    assert_eq!(fill(a, archives[17]), filled[0]);
}

#[test]
fn a_state_over_the_size_limit_closes_the_room_and_keeps_the_last_commit() {
    let mut sim = Simulator::new(app(), 1);
    let (client, player) = enter(&mut sim, "a", 1);
    vault(&mut sim, "a").fees = 1;
    sim.run(SECOND);
    add_gold(room(&mut sim, "a"), player, -1).unwrap();
    *vault(&mut sim, "a") = Vault { fees: 2, notes: vec![vec![0; MAX_SAVE_BYTES]], is_broken: false };
    assert_eq!(ending(&mut sim, client), Reason::RoomFailed);
    assert_eq!((gold_at_login(&mut sim, "a", 1), vault(&mut sim, "a").fees), (100, 1));
}
