//! Loads, commits, fencing and handovers.

use std::sync::Barrier;

use roomcast_core::ClientId;
use roomcast_core::saves::StoreErrorKind::{Fenced, Incompatible};
use roomcast_core::saves::{Reply, SaveEntry, SaveKey, StoreAddress, StoreQueue, StoreRequest};
use roomcast_wire::AnyValue;

use crate::database::Database;
use crate::server::*;

on_both!(
    an_earlier_owner_is_fenced_and_nothing_of_its_commit_applies,
    a_token_stays_dead_after_its_row_is_deleted,
    each_request_of_a_batch_has_its_own_outcome_in_order,
    a_commit_that_is_repeated_changes_nothing,
    a_handover_brings_the_members_who_are_not_elsewhere,
    games_and_rooms_are_kept_apart_whatever_their_names,
    servers_that_start_together_and_fight_over_saves_lose_no_gold,
    stopping_carries_out_what_is_queued,
);

fn an_earlier_owner_is_fenced_and_nothing_of_its_commit_applies(database: &Database) {
    let [old, new] = [(); 2].map(|()| Server::start(database, BANK));
    let vault = old.load_room("vault").unwrap().claim;
    let [ann, bob] = [1, 2].map(|client| old.load(client).claim);
    let trade = |amounts: [i64; 3]| {
        let [a, b, c] = amounts.map(gold);
        let pile = SaveEntry::Entity(entity(0, "Pile", &c));
        old.commit(Some(&vault), &[player(&ann, &a), pile, room(None), player(&bob, &b)])
    };
    trade([10, 20, 30]).unwrap();

    let taken = new.load(2);
    assert_fails(trade([60, 0, 0]), Fenced, "client 2");
    new.save(&taken.claim, &gold(21)).unwrap();
    assert_eq!(piles(&new.load_room("vault").unwrap()), [(0, 30)]);
    assert_fails(old.commit(Some(&vault), &[player(&ann, &gold(0)), SaveEntry::DeleteRoom]), Fenced, "vault");

    // The earlier owner's release does not end the new claim.
    drop(bob);
    old.flush();
    assert_eq!(database.sql("SELECT key FROM roomcast_saves WHERE is_claimed AND key = 'player/2'").len(), 1);
    assert_eq!([1, 2].map(|client| new.gold(client)), [Some(10), Some(21)]);
}

fn a_token_stays_dead_after_its_row_is_deleted(database: &Database) {
    let server = Server::start(database, BANK);
    let first = server.load(u64::MAX);
    assert_eq!(first.fields, None);
    drop((server.load(u64::MAX), server.load_room("empty")));
    server.flush();
    assert_eq!(database.keys(), [""; 0]);
    assert_fails(server.save(&first.claim, &gold(1)), Fenced, "18446744073709551615");
    assert_eq!(database.keys(), [""; 0]);

    let third = Server::start(database, BANK).load(u64::MAX);
    assert!(third.claim.token().0 > first.claim.token().0);
    assert_fails(server.save(&first.claim, &gold(1)), Fenced, "");
}

fn each_request_of_a_batch_has_its_own_outcome_in_order(database: &Database) {
    let server = Server::start(database, BANK);
    let [ann, bob, cid] = [1, 2, 3].map(|client| server.load(client).claim);
    let vault = server.load_room("vault").unwrap().claim;

    // The requests are queued before their store starts, so they are one batch.
    let queue = StoreQueue::new(StoreAddress(database.address()), schema(BANK), Vec::new());
    let idle = Server { queue, thread: server.thread.clone() };
    let save = |claim, entries: &[_]| idle.ask(|reply| StoreRequest::Commit(commit(claim, entries), reply));
    let amounts = [5, 6, 7].map(gold);
    let no_such_field = field("silver", AnyValue::Int(1));
    let before = save(None, &[player(&ann, &amounts[0])]);
    let load = idle.ask(|reply| StoreRequest::LoadPlayer(ClientId(1), reply));
    let after = save(None, &[player(&ann, &amounts[1]), player(&cid, &amounts[1])]);
    let malformed = save(None, &[player(&cid, &no_such_field)]);
    idle.queue.push(StoreRequest::LoadPlayer(ClientId(2), Reply::new()));
    let pile = SaveEntry::Entity(entity(4, "Pile", &amounts[2]));
    let after_abandoned_load = save(Some(&vault), &[player(&bob, &amounts[2]), pile, room(None)]);
    let load_room = idle.ask(|reply| StoreRequest::LoadRoom("vault".parse().unwrap(), reply));
    let _thread = roomcast_store::start(&idle.queue).unwrap();

    wait(before).1.unwrap();
    assert_eq!(number(&wait(load).unwrap().fields.unwrap(), "gold"), 5);
    assert_fails(wait(after).1, Fenced, "client 1");
    assert_fails(wait(malformed).1, Incompatible, "schema");
    wait(after_abandoned_load).1.unwrap();
    assert_eq!(piles(&wait(load_room).unwrap()), [(4, 7)]);
    assert_eq!([1, 2, 3].map(|client| server.gold(client)), [Some(5), Some(7), None]);
}

fn a_commit_that_is_repeated_changes_nothing(database: &Database) {
    let server = Server::start(database, BANK);
    let vault = server.load_room("vault").unwrap().claim;
    let amounts = [1, 2, 3].map(gold);
    let pile = |index, amount: usize| SaveEntry::Entity(entity(index, "Pile", &amounts[amount - 1]));
    server.commit(Some(&vault), &[pile(1, 1), pile(2, 1), pile(3, 1), room(None)]).unwrap();
    let despawn = SaveEntry::Despawned;
    for _ in 0..2 {
        let changes =
            [despawn(1), despawn(2), pile(2, 2), pile(u16::MAX, 3), pile(9, 3), despawn(9), room(None)];
        server.commit(Some(&vault), &changes).unwrap();
    }
    let loaded = server.load_room("vault").unwrap();
    assert_eq!((entries(&loaded)[0], piles(&loaded)), (room(None), vec![(2, 2), (3, 1), (u16::MAX, 3)]));

    for _ in 0..2 {
        server.commit(Some(&loaded.claim), &[pile(7, 1), SaveEntry::DeleteRoom]).unwrap();
    }
    assert_eq!(server.load_room("vault").unwrap().entries, b"");
    server.flush();
    assert_eq!([database.keys(), database.sql("SELECT room FROM roomcast_entities")].concat(), [""; 0]);
}

fn a_handover_brings_the_members_who_are_not_elsewhere(database: &Database) {
    let old = Server::start(database, BANK);
    let new = Server::start(
        database,
        &BANK.replace(r#"<byte name="health"/>"#, r#"<byte name="health" max="9"/>"#),
    );
    let vault = old.load_room("vault").unwrap().claim;
    let loads =
        Vec::from_iter((1..=501).map(|id| old.ask(|reply| StoreRequest::LoadPlayer(ClientId(id), reply))));
    let mut claims = Vec::from_iter(loads.into_iter().map(|load| wait(load).unwrap().claim));
    let coins = gold(7);
    let health = [9, 10].map(|health| field("health", AnyValue::Int(health)));
    // The first player has no save, and the second has more health than the new build allows.
    let mut last = Vec::from_iter(claims[1..].iter().map(|claim| player(claim, &coins)));
    last.push(room(None));
    last.extend((1..).zip(&claims).map(|(id, claim)| member(id, Some(claim), &health[usize::from(id == 2)])));
    last.push(member(502, None, &[]));
    old.commit(Some(&vault), &last).unwrap();

    let still_held = claims.pop().unwrap();
    drop(claims);
    old.flush();
    let elsewhere = old.load(3);
    old.put(4, &gold(8));
    database.sql("UPDATE roomcast_saves SET checksum = 1 WHERE key = 'player/5'");

    let loaded = new.load_room("vault").unwrap();
    let arrived = Vec::from_iter((1..=501).filter(|id| ![3, 5].contains(id)));
    let keys = Vec::from_iter(loaded.players.iter().map(|claim| claim.key()));
    assert_eq!(keys, Vec::from_iter(arrived.iter().map(|&id| SaveKey::Player(ClientId(id.into())))));
    let saves = [7, 8].map(|amount| [gold(amount), items("notes", [])].concat());
    let mut expected = vec![room(None)];
    for (&id, claim) in arrived.iter().zip(&loaded.players) {
        expected.push(member(id, Some(claim), if id == 2 { &[] } else { &health[0] }));
        expected.extend((id != 1).then(|| player(claim, &saves[usize::from(id == 4)])));
    }
    expected.push(member(502, None, &[]));
    assert_eq!(entries(&loaded), expected);
    assert_fails(old.save(&still_held, &coins), Fenced, "501");
    old.save(&elsewhere.claim, &coins).unwrap();

    new.commit(Some(&loaded.claim), &[room(None)]).unwrap();
    assert_eq!(entries(&old.load_room("vault").unwrap()), [room(None)]);
}

fn games_and_rooms_are_kept_apart_whatever_their_names(database: &Database) {
    let games = [Server::start(database, BANK), Server::start(database, &BANK.replace("bank", "other"))];
    let names = ["1", "a", "A", "é", "e\u{301}", "'; DROP TABLE roomcast_saves; --", r#"{"%\_,}"#, "방/1"];
    let places = || (0..).zip(games.iter().flat_map(|game| names.map(|name| (game, name))));
    for (amount, (game, name)) in places() {
        let coins = gold(amount);
        let changes = [SaveEntry::Entity(entity(0, "Pile", &coins)), room(None)];
        game.commit(Some(&game.load_room(name).unwrap().claim), &changes).unwrap();
    }
    games[0].put(1, &gold(99));
    for (amount, (game, name)) in places() {
        assert_eq!(piles(&game.load_room(name).unwrap()), [(0, amount)]);
    }
    assert_eq!(games.map(|game| game.gold(1)), [Some(99), None]);
}

fn servers_that_start_together_and_fight_over_saves_lose_no_gold(database: &Database) {
    let start = Barrier::new(4);
    let fight = |seed: u64| {
        start.wait();
        let server = Server::start(database, BANK);
        let mut trades = 0;
        for round in 0.. {
            let [from, to] = [0, 1 + round % 2].map(|offset| server.load((seed + round + offset) % 3));
            let [has, had] = [&from, &to].map(|it| it.fields.as_ref().map_or(1000, |it| number(it, "gold")));
            match server
                .commit(None, &[player(&from.claim, &gold(has - 1)), player(&to.claim, &gold(had + 1))])
            {
                Ok(()) => trades += 1,
                fenced => assert_fails(fenced, Fenced, ""),
            }
            if trades == 5 {
                break;
            }
            // The pauses grow, or on a slow disk the servers could fence each other for ever.
            std::thread::sleep(std::time::Duration::from_millis((seed * 7 + round) % 20 * (1 + round / 10)));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || fight(seed)))));
    let server = Server::start(database, BANK);
    assert_eq!((0..3).map(|client| server.gold(client).unwrap()).sum::<i64>(), 3000);
}

fn stopping_carries_out_what_is_queued(database: &Database) {
    let server = Server::start(database, BANK);
    let claim = server.load(1).claim;
    for amount in 1..=5000 {
        server.ask(|reply| StoreRequest::Commit(commit(None, &[player(&claim, &gold(amount))]), reply));
    }
    drop((claim, server));
    assert_eq!(
        database.sql("SELECT data FROM roomcast_saves WHERE NOT is_claimed"),
        [r#"{"kind":"Player","fields":{"gold":5000,"notes":[]}}"#]
    );
}
