use roomcast::host::{Access, JoinError};
use roomcast::{ClientId, Conditions, Pending, Reason, Rng, SimClient, Simulator};
use roomcast_core::saves::SaveKey;
use roomcast_wire::limits::{LAST_COMMIT_TIMEOUT, MAX_DATAGRAM_BYTES, MAX_STORE_OUTAGE};

use crate::protocol::{Give, GiveResult, Pile, Player};
use crate::vault::*;

#[test]
fn a_panic_in_the_middle_of_a_trade_saves_none_of_it() {
    let mut sim = Simulator::new(app(), 1);
    let (giver, _) = enter(&mut sim, "a", 1);
    let (_, to) = enter(&mut sim, "a", 2);
    sim.run(SECOND);
    vault(&mut sim, "a").is_broken = true;
    let _gift = sim.client_mut(giver).call(&Give { to });
    assert_eq!(ending(&mut sim, giver), Reason::RoomFailed);
    assert_eq!([1, 2].map(|id| gold_at_login(&mut sim, "a", id)), [100, 100]);
}

#[test]
fn a_fenced_room_writes_nothing_and_is_told() {
    for key in [SaveKey::Player(ClientId(2)), SaveKey::Room("a".parse().unwrap())] {
        let mut sim = Simulator::new(app(), 1);
        let (giver, _) = enter(&mut sim, "a", 1);
        let (_, to) = enter(&mut sim, "a", 2);
        sim.run(SECOND);
        take_log();
        sim.load_elsewhere(key);
        let _gift = sim.client_mut(giver).call(&Give { to });
        assert_eq!(ending(&mut sim, giver), Reason::Fenced);
        assert_eq!(take_log(), ["Fenced", "leave 1 fenced", "leave 2 fenced", "close"]);
        assert_eq!([1, 2].map(|id| gold_at_login(&mut sim, "a", id)), [100, 100]);
    }
}

#[test]
fn a_player_who_was_loaded_elsewhere_does_not_close_the_room_unless_it_changes() {
    let mut sim = Simulator::new(app(), 1);
    let (client, player) = enter(&mut sim, "a", 1);
    let (_, stale) = enter(&mut sim, "a", 2);
    sim.run(SECOND);
    sim.load_elsewhere(SaveKey::Player(ClientId(2)));
    let a = room(&mut sim, "a");
    add_gold(a, player, 1).unwrap();
    add_gold(a, stale, 0).unwrap();
    a.kick(stale, "");
    sim.run(SECOND);
    assert!(sim.client(client).ending().is_none());
}

#[test]
fn while_the_store_is_down_logins_fail_and_rooms_play_for_a_bounded_time_and_nothing_is_lost() {
    let mut sim = Simulator::new(app(), 1);
    let (client, player) = enter(&mut sim, "a", 1);
    sim.run(SECOND);
    sim.set_store_down(true);
    let down_at = sim.now();
    drop_pile(room(&mut sim, "a"), player, 10).unwrap();
    for name in ["a", "b"] {
        let refused = enter_with(&mut sim, name, 2, &[]);
        assert_eq!(ending(&mut sim, refused), Reason::StoreUnavailable);
    }
    assert!(sim.room("b").is_none());
    assert_eq!(ending(&mut sim, client), Reason::StoreUnavailable);
    assert!((MAX_STORE_OUTAGE..MAX_STORE_OUTAGE + SECOND).contains(&(sim.now() - down_at)));

    sim.run(600 * SECOND);
    assert!(sim.core().stats(sim.now()).oldest_unsaved > 600 * SECOND);
    sim.set_store_down(false);
    assert_eq!(gold_at_login(&mut sim, "a", 1), 90);
    assert_eq!(room(&mut sim, "a").entities(Pile::KIND).count(), 1);
}

#[test]
fn a_request_for_a_room_that_cannot_finish_closing_is_refused_in_time() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 1);
    sim.set_store_down(true);
    room(&mut sim, "a").close();
    sim.run(SECOND);
    assert_eq!(reserve(&mut sim, "a", 2, Access::Existing), Err(JoinError::StoreUnavailable));
}

#[test]
fn a_store_that_does_not_answer_refuses_a_login_and_its_late_load_fences_nobody() {
    let mut sim = Simulator::new(app(), 1);
    enter(&mut sim, "a", 2);
    sim.run(SECOND);
    sim.set_store_latency(8 * SECOND);
    let refused = enter_with(&mut sim, "a", 1, &[]);
    assert_eq!(ending(&mut sim, refused), Reason::StoreUnavailable);
    sim.set_store_latency(SECOND / 100);
    let (client, player) = enter(&mut sim, "a", 1);
    add_gold(room(&mut sim, "a"), player, 1).unwrap();
    sim.run(10 * SECOND);
    assert!(sim.client(client).ending().is_none());
}

#[test]
fn a_server_that_stops_waits_for_the_store_for_a_bounded_time() {
    struct Discard([u8; MAX_DATAGRAM_BYTES]);
    impl roomcast::host::DatagramSink for Discard {
        fn buffer(&mut self) -> &mut [u8; MAX_DATAGRAM_BYTES] {
            &mut self.0
        }
        fn commit(&mut self, _: &roomcast::host::Route, _: usize) {}
    }
    let mut sim = Simulator::new(app(), 1);
    let (giver, to) = enter(&mut sim, "a", 1);
    sim.set_store_down(true);
    let _gift = sim.client_mut(giver).call(&Give { to });
    sim.run(SECOND);
    let now = sim.now();
    sim.core_mut().shut_down(now, &mut Discard([0; MAX_DATAGRAM_BYTES]));
    sim.run(LAST_COMMIT_TIMEOUT - SECOND);
    assert!(sim.core_mut().poll_closing_rooms());
    sim.run(2 * SECOND);
    assert!(!sim.core_mut().poll_closing_rooms());
    assert_eq!(take_log().last().unwrap(), "Interrupted");
}

const ROOMS: [&str; 2] = ["a", "plains"];
const CLIENTS: u64 = 6;

#[derive(Default)]
struct Actor {
    client: Option<SimClient>,
    gifts: Vec<Pending<GiveResult>>,
    confirmed: u32,
}

/// Lets one client do something at random.
fn act(sim: &mut Simulator, rng: &mut Rng, id: u64, actor: &mut Actor) {
    let name = ROOMS[rng.below(2)];
    let Some(client) = actor.client.filter(|&client| sim.client(client).ending().is_none()) else {
        actor.client = Some(sim.connect(name, ClientId(id), &[]));
        return;
    };
    let Some((_, room)) = sim.game::<Vault>(name) else { return };
    let Some(&player) = room.players().iter().find(|&&player| room.client_id(player) == Some(ClientId(id)))
    else {
        return;
    };
    assert!(room.get(player, Player::GIFTS).unwrap() >= actor.confirmed, "a confirmed gift was lost");
    let to = room.players()[rng.below(room.players().len())];
    let pile = room.entities(Pile::KIND).next();
    match (rng.below(12), pile) {
        (0, _) => room.transfer(player, ROOMS[rng.below(2)].parse().unwrap(), &[]).unwrap(),
        (1, _) => actor.client = None,
        (2..5, _) => drop(drop_pile(room, player, 2)),
        (5..8, Some(pile)) => {
            add_gold(room, player, room.get(pile, Pile::GOLD).unwrap() as i32).unwrap();
            room.despawn(pile).unwrap();
        }
        _ => actor.gifts.push(sim.client_mut(client).call(&Give { to })),
    }
}

fn inject_fault(sim: &mut Simulator, rng: &mut Rng, actors: &mut [Actor]) {
    let name = ROOMS[rng.below(2)];
    match rng.below(60) {
        0 => {
            sim.crash();
            for client in actors.iter_mut().filter_map(|actor| actor.client.take()) {
                sim.set_frozen(client, true);
            }
        }
        1 => sim.set_store_down(true),
        2..10 => sim.set_store_down(false),
        10 | 11 => sim.set_store_latency(SECOND * rng.below(8) as u32 / 20),
        12 | 13 if sim.room(name).is_some() => sim.hand_over(name),
        14 => sim.load_elsewhere(SaveKey::Player(ClientId(rng.below(CLIENTS as usize) as u64))),
        15 if sim.room(name).is_some() => vault(sim, name).is_broken = true,
        _ => {}
    }
}

#[test]
fn no_sequence_of_faults_changes_the_total_or_loses_a_confirmed_gift() {
    let mut confirmed = 0;
    for seed in 0..60 {
        let mut rng = Rng::new(seed);
        let mut sim = Simulator::new(app(), seed);
        sim.keep_events(false);
        sim.set_conditions(Conditions::default().loss(0.03).latency(SECOND / 100));
        let mut actors = Vec::from_iter((0..CLIENTS).map(|_| Actor::default()));
        for _ in 0..300 {
            for (id, actor) in (0..).zip(&mut actors) {
                act(&mut sim, &mut rng, id, actor);
                for GiveResult { gifts } in actor.gifts.iter_mut().filter_map(|gift| gift.try_take()?.ok()) {
                    actor.confirmed = actor.confirmed.max(gifts);
                }
                sim.run(SECOND * rng.below(30) as u32 / 1000);
            }
            inject_fault(&mut sim, &mut rng, &mut actors);
        }
        sim.crash();
        sim.set_store_down(false);
        let mut total = 0;
        for (id, actor) in (0..).zip(&actors) {
            let (_, player) = enter(&mut sim, ROOMS[id as usize % 2], id);
            let room = room(&mut sim, ROOMS[id as usize % 2]);
            assert!(room.get(player, Player::GIFTS).unwrap() >= actor.confirmed, "seed {seed}");
            total += room.get(player, Player::GOLD).unwrap();
            confirmed += actor.confirmed;
        }
        for name in ROOMS {
            let (vault, room) = sim.game::<Vault>(name).unwrap();
            total += vault.fees
                + room.entities(Pile::KIND).map(|pile| room.get(pile, Pile::GOLD).unwrap()).sum::<u32>();
        }
        assert_eq!(total, 100 * CLIENTS as u32, "seed {seed}");
    }
    assert!(confirmed > 2000, "only {confirmed} gifts were confirmed");
}
