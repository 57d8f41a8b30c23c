//! Each room has one server and each client id has one player, across servers and during faults of the store.
#![cfg(unix)]

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast::{ConnectToken, Event, Reason, UdpClient, Vec3};
use roomcast_tools::games::arena;
use serde_json::json;

use crate::diary::{Diary, NEXT_SCHEMA, crash, join_as, quick_match};
use crate::own_game::{self, walk_on};
use crate::support::{BEARER, Server, ending, enter, eventually, in_parallel, next_event};
use crate::valkey::{Link, Valkey};

const LONG_TIMEOUT: &str = "--timeout-seconds=600";

fn await_directory(server: &Server, is_up: bool) {
    let wanted = f64::from(u8::from(is_up));
    eventually("the directory", || (server.metric("roomcast_directory_up") == wanted).then_some(()));
}

#[test]
#[ignore = "needs Valkey"]
fn a_login_or_a_transfer_to_another_server_ends_the_old_player_and_waits_for_its_save() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let first = diary.server(&[&valkey.flag()]);
    let mut old = enter(join_as(&first, 1, "r1").token());
    let second = diary.server(&[&valkey.flag()]);
    let token = join_as(&first, 1, "r2").token();
    assert_eq!(token.addresses(), second.udp);
    let new = enter(token);
    assert_eq!(ending(&mut old), Reason::Replaced);

    crash(new);
    diary.await_entry("away", "1");
    let mut back = enter(join_as(&second, 1, "r1").token());
    back.move_to(Vec3::X * 2.0).unwrap();
    next_event(&mut back, |event| matches!(event, Event::Roster(_)));
    let replaced = ["leave replaced", "saved"];
    let transferred = ["leave transferred", "saved", "join r2"];
    let history = [&["join r1"], &replaced[..], &["join r2"], &replaced, &["join r1"], &transferred].concat();
    assert_eq!(diary.history("1"), history);
}

#[test]
#[ignore = "needs Valkey"]
fn a_pause_of_the_store_splits_no_room() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let owner = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    let _clients = Vec::from_iter((0..20).map(|n| enter(join_as(&owner, n, &format!("r{n}")).token())));
    let other = diary.server(&[&valkey.flag()]);
    valkey.process.signal("STOP");
    let during = in_parallel(21, |n| {
        std::thread::sleep(Duration::from_millis(if n == 20 { 7000 } else { 100 * n as u64 }));
        if n == 20 {
            valkey.process.signal("CONT");
            return None;
        }
        Some(join_as(&other, 100 + n as u64, &format!("r{n}")))
    });
    for reply in during.iter().flatten() {
        reply.assert_error(503, "directory_unavailable");
    }
    await_directory(&other, true);
    await_directory(&owner, true);
    for n in 0..20 {
        assert_eq!(join_as(&other, 100 + n, &format!("r{n}")).token().addresses(), owner.udp, "r{n}");
    }
    assert_eq!(owner.metric("roomcast_players"), 20.0);
}

#[test]
#[ignore = "needs Valkey"]
fn a_server_that_is_cut_off_admits_nobody_new_and_then_closes_what_it_has_lost() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let link = Link::to(&valkey);
    let cut_off = diary.server(&[&link.flag(), LONG_TIMEOUT]);
    let [mut moved, mut stranded, _unharmed] =
        [(1, "r1"), (2, "r1"), (3, "r3")].map(|(id, room)| enter(join_as(&cut_off, id, room).token()));
    let unused = join_as(&cut_off, 4, "r3").token();
    let for_lost_room = join_as(&cut_off, 6, "r1").token();
    let other = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    link.set_cut(true);
    await_directory(&cut_off, false);
    join_as(&cut_off, 5, "r1").assert_error(503, "directory_unavailable");
    let mut waiting = UdpClient::connect(arena::SCHEMA, unused).unwrap();
    let mut too_late = UdpClient::connect(arena::SCHEMA, for_lost_room).unwrap();
    let _resumed = enter(join_as(&cut_off, 3, "r3").token());
    let taken_over = eventually("a new owner", || {
        waiting.wait(Duration::from_millis(10));
        too_late.wait(Duration::from_millis(10));
        Some(join_as(&other, 1, "r1")).filter(|reply| reply.status == 200)
    });
    let _newer = enter(taken_over.token());
    assert!(diary.history("4").is_empty(), "it was admitted without a lease");

    link.set_cut(false);
    let reasons = [ending(&mut moved), ending(&mut stranded)];
    assert_eq!(reasons.map(Reason::label), ["login_moved", "room_moved"]);
    next_event(&mut waiting, |event| matches!(event, Event::Roster(_)));
    next_event(&mut too_late, |event| matches!(event, Event::Roster(_)));
    assert_eq!(diary.history("r1"), ["open", "open", "close"]);
    assert_eq!([cut_off.metric("roomcast_rooms_lost_total"), cut_off.metric("roomcast_players")], [1.0, 2.0]);
}

#[test]
#[ignore = "needs Valkey"]
fn in_a_rolling_deploy_each_client_reaches_a_server_with_its_schema_whichever_it_asks() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let old = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    let _first = enter(join_as(&old, 1, "busy").token());
    let new = diary.next_server(&[&valkey.flag(), LONG_TIMEOUT]);
    for n in 0..10 {
        assert_eq!(join_as(&old, 10 + n, &format!("r{n}")).token().addresses(), old.udp);
    }
    join_as(&new, 2, "busy").assert_error(409, "wrong_schema");

    let join_with = |server: &Server, schema: u64| {
        let body = json!({ "room": format!("for-{schema}"), "schema": format!("{schema:016x}") });
        server.request("POST /v1/join", &[BEARER], &body.to_string())
    };
    assert_eq!(join_with(&new, arena::SCHEMA.fingerprint()).token().addresses(), old.udp);
    assert_eq!(join_with(&old, NEXT_SCHEMA.fingerprint()).token().addresses(), new.udp);
    // An unknown fingerprint may be a growth of a described schema, unless its versions exclude that.
    assert_eq!(join_with(&new, 12345).token().addresses(), old.udp);
    let too_new = json!({ "schema": "0000000000012345", "schema_version": 2, "oldest_schema_version": 2 });
    old.request("POST /v1/join", &[BEARER], &too_new.to_string()).assert_error(503, "no_server");

    // An unused token whose caller named no schema does not keep the room on the wrong server.
    let displaced = join_as(&new, 5, "late").token();
    // A caller that names no schema gets a token for the new server, which redirects the old client.
    let [named, matched] = [join_as(&new, 3, "late"), quick_match(&new)].map(|reply| enter(reply.token()));
    assert_eq!((named.room(), matched.room().map(|name| &name[..5])), (Some("late"), Some("room-")));
    let displaced = enter(displaced);
    assert_eq!((displaced.room(), displaced.players().len()), (Some("late"), 2));
    assert_eq!([old.metric("roomcast_players"), new.metric("roomcast_players")], [4.0, 0.0]);

    let unknown = roomcast_tools::games::mine::SCHEMA;
    let mut stranger = UdpClient::connect(unknown, join_as(&new, 4, "none").token()).unwrap();
    assert_eq!(ending(&mut stranger), Reason::WrongSchema);
}

/// Connects a client of `arena` to a server of [`NEXT_SCHEMA`], and asserts that it is refused.
#[track_caller]
fn assert_outdated_client_is_refused(token: ConnectToken) {
    let mut outdated = UdpClient::connect(arena::SCHEMA, token).unwrap();
    next_event(&mut outdated, |_| true);
    assert_eq!(outdated.ending().map(|ending| ending.reason), Some(Reason::WrongSchema));
}

#[test]
#[ignore = "needs Valkey"]
fn an_outdated_client_takes_no_room_from_a_token_that_names_its_schema() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let old = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    let new = diary.next_server(&[&valkey.flag(), LONG_TIMEOUT]);
    let body = json!({ "room": "a", "schema": format!("{:016x}", NEXT_SCHEMA.fingerprint()) });
    let valid = old.request("POST /v1/join", &[BEARER], &body.to_string()).token();
    assert_outdated_client_is_refused(join_as(&new, 2, "a").token());

    let mut current = UdpClient::connect(NEXT_SCHEMA, valid).unwrap();
    next_event(&mut current, |_| true);
    assert_eq!(current.room(), Some("a"));
}

#[test]
#[ignore = "needs Valkey"]
fn an_outdated_client_takes_no_room_from_a_client_that_has_connected() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let _old = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    let new = diary.next_server(&[&valkey.flag(), LONG_TIMEOUT]);
    // This client is not polled after its handshake, so the server waits for its hello.
    let mut current = UdpClient::connect(NEXT_SCHEMA, join_as(&new, 1, "a").token()).unwrap();
    eventually("the handshake", || {
        current.flush();
        current.receive();
        current.stats()
    });
    assert_outdated_client_is_refused(join_as(&new, 2, "a").token());

    next_event(&mut current, |_| true);
    assert_eq!(current.room(), Some("a"));
}

#[test]
fn without_a_directory_an_outdated_client_cancels_no_reservation() {
    let server = own_game::start(&["--threads", "2"]);
    let [for_outdated, valid, _also_valid] = [(); 3].map(|()| server.join("a").token());
    let mut outdated = UdpClient::connect(NEXT_SCHEMA, for_outdated).unwrap();
    assert_eq!(ending(&mut outdated), Reason::WrongSchema);

    // The room has three places, and only the outdated client's place is free again.
    server.join("a").token();
    server.join("a").assert_error(409, "room_full");
    assert_eq!(enter(valid).room(), Some("a"));
}

/// Transfers a player from the room `r2` to `r1`, which must open on the loop of `destination`. Then asserts that
/// only a token with the user data of the player's login resumes it.
#[track_caller]
fn assert_a_transfer_keeps_the_logins_user_data(diary: &Diary, server: &Server, destination: SocketAddr) {
    let token = |room: &str, user_data: &str| {
        let body = json!({ "room": room, "client_id": 1, "user_data": BASE64_STANDARD.encode(user_data) });
        server.request("POST /v1/join", &[BEARER], &body.to_string()).token()
    };
    let login = token("r2", "account");
    assert_ne!(login.addresses(), [destination]);
    let mut client = enter(login);
    assert_eq!(join_as(server, 2, "r1").token().addresses(), [destination]);
    walk_on(&mut client);
    crash(client);

    crash(enter(token("r1", "account")));
    let transferred = ["join r2", "leave transferred", "saved", "join r1"];
    assert_eq!(diary.history("1"), transferred);
    let _banned = enter(token("r1", "banned"));
    assert_eq!(diary.history("1"), [&transferred[..], &["leave replaced", "saved", "join r1"]].concat());
}

#[test]
fn after_a_transfer_to_another_loop_a_token_with_new_user_data_goes_through_join() {
    let diary = Diary::new();
    let server = diary.server(&["--threads", "2", LONG_TIMEOUT]);
    assert_a_transfer_keeps_the_logins_user_data(&diary, &server, server.udp[1]);
}

#[test]
#[ignore = "needs Valkey"]
fn after_a_transfer_to_another_server_a_token_with_new_user_data_goes_through_join() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let first = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    let _resident = enter(join_as(&first, 3, "r2").token());
    let second = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    assert_a_transfer_keeps_the_logins_user_data(&diary, &first, second.udp[0]);
}

#[test]
#[ignore = "needs Valkey"]
fn a_server_that_reclaims_an_outdated_login_from_an_empty_store_is_told_that_it_has_moved() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let [first_link, second_link] = [(); 2].map(|()| Link::to(&valkey));
    let first = diary.server(&[&first_link.flag(), LONG_TIMEOUT]);
    let mut outdated = enter(join_as(&first, 1, "r1").token());
    let second = diary.server(&[&second_link.flag(), LONG_TIMEOUT]);
    let token = join_as(&second, 1, "r2").token();
    assert_eq!(token.addresses(), second.udp);
    first_link.set_cut(true);
    let _current = enter(token);

    // The first server reconnects to a store that has no record of the later login, so its own renewal succeeds.
    second_link.set_cut(true);
    let _valkey = valkey.restart();
    first_link.set_cut(false);
    eventually("the first server", || first.log().contains("is back").then_some(()));
    assert_eq!(diary.history("1"), ["join r1", "join r2"]);

    second_link.set_cut(false);
    assert_eq!(ending(&mut outdated), Reason::LoginMoved);
    assert_eq!([first.metric("roomcast_players"), second.metric("roomcast_players")], [0.0, 1.0]);
}

#[test]
#[ignore = "needs Valkey"]
fn a_store_that_is_restored_from_an_old_snapshot_takes_no_login_from_its_rightful_server() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let first = diary.server(&[&valkey.flag(), LONG_TIMEOUT]);
    let _old = enter(join_as(&first, 1, "r1").token());
    valkey.query::<()>(&mut redis::cmd("SAVE"));
    let link = Link::to(&valkey);
    let second = diary.server(&[&link.flag(), LONG_TIMEOUT]);
    let _new = enter(join_as(&first, 1, "r2").token());

    // The server that the snapshot names as the owner reconnects first.
    link.set_cut(true);
    let valkey = valkey.restart();
    eventually("a server", || first.log().contains("is back").then_some(()));
    link.set_cut(false);
    eventually("the other", || second.log().contains("is back").then_some(()));
    await_directory(&second, true);
    assert_eq!(diary.history("1"), ["join r1", "leave replaced", "saved", "join r2"]);
    drop(valkey);
}

#[test]
#[ignore = "needs Valkey"]
fn a_client_that_connects_again_while_it_waits_gets_the_room_of_its_later_token() {
    let valkey = Valkey::start();
    let diary = Diary::new();
    let link = Link::to(&valkey);
    let server = diary.server(&[&link.flag(), LONG_TIMEOUT, "--max-players=1"]);
    let tokens = ["r1", "r2"].map(|room| join_as(&server, 1, room).token());
    link.set_cut(true);
    let [mut earlier, mut later] = tokens.map(|token| {
        let mut client = UdpClient::connect(arena::SCHEMA, token).unwrap();
        let until = Instant::now() + Duration::from_millis(700);
        while Instant::now() < until {
            client.wait(Duration::from_millis(10));
        }
        client
    });
    link.set_cut(false);
    next_event(&mut later, |_| true);
    assert_eq!((later.room(), ending(&mut earlier)), (Some("r2"), Reason::Replaced));
}
