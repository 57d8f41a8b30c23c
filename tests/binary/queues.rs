//! Queues on one server, which has no directory.

use std::time::{Duration, Instant};

use roomcast_wire::limits::{HTTP_READ_TIMEOUT, TICKET_PRESENCE};
use serde_json::{Value, json};

use crate::queues_game::{CLOSED_MAP, League, Player, assert_waits, await_waiting, enter};
use crate::support::{self, Reply, Server, roomcast};

fn duel_on(map: usize) -> Value {
    json!({ "queue": "duel", "options": { "map": map } })
}

#[test]
fn two_guests_of_arena_meet_in_a_duel() {
    let folder = tempfile::tempdir().unwrap();
    let server = &Server::start_from(roomcast(&["serve", "--auth=guest"]).current_dir(&folder));
    let players: [_; 2] = Player::several(server);
    let answers = players.each_ref().map(|player| player.queue(server, "duel")).map(Reply::read);
    assert_eq!(answers[0].room(), answers[1].room());
    assert_eq!(answers[1].json()["client_id"], players[1].id);
    let _clients = answers.map(|answer| support::enter(answer.token()));
    assert_eq!(server.metric("roomcast_matches_total{queue=\"duel\"}"), 1.0);
}

#[test]
fn only_equal_options_match_and_only_the_matched_players_enter() {
    let league = League::new();
    let server = &league.server("--threads=2");
    let [ann, bo, cy] = Player::several(server);
    let odd_one = ann.queue_with(server, duel_on(1));
    await_waiting(server, "duel", 1);
    let [b, c] = [bo.queue_with(server, duel_on(7)), cy.queue(server, "duel")].map(Reply::read);
    assert_eq!(b.room(), c.room());
    assert_waits(&odd_one);

    let join = |player: &Player| player.call(server, "POST /v1/join", json!({ "room": b.room() }));
    // A player's join by name brings the same options and user data as the queue's answer.
    let _first = enter(&join(&bo));
    let _second = enter(&c);
    join(&ann).assert_error(404, "no_such_room");
    for seen in [&bo, &cy].map(|player| league.last_join(player)) {
        assert_eq!((&seen["map"], &seen["data"]["queue"]), (&json!(7), &json!("duel")));
    }
    assert_eq!(server.request("GET /v1/rooms", &[support::BEARER], "").json()[0]["public"], false);
}

#[test]
fn a_repeated_call_gives_the_same_match_until_the_player_has_entered_it() {
    let league = League::new();
    let server = &league.server("");
    let [ann, bo] = Player::several(server);
    let duel = || [ann.queue(server, "duel"), bo.queue(server, "duel")].map(Reply::read);
    let first = duel()[0].room();
    let again = duel();
    assert_eq!(again.each_ref().map(Reply::room), [&*first; 2]);

    let _stays = enter(&again[0]);
    drop(enter(&again[1]));
    support::eventually("the player to leave", || league.log().into_iter().find(|it| it["left"] == *bo.id));
    // The loop reports the departure after its next tick.
    std::thread::sleep(Duration::from_millis(200));
    let second = duel().map(|answer| answer.room());
    assert!(second[0] == second[1] && second[0] != first);

    assert_eq!(ann.call(server, "DELETE /v1/queue", Value::Null).status, 204);
    assert_waits(&ann.queue(server, "duel"));
}

#[test]
fn a_player_reconnects_to_its_match_but_cannot_open_it_again_after_its_end() {
    let league = League::new();
    let server = &league.server("--room-linger-seconds=1");
    let [ann, bo] = Player::several(server);
    let [a, b] = [&ann, &bo].map(|player| player.queue(server, "duel")).map(Reply::read);
    let rejoin = || ann.call(server, "POST /v1/join", json!({ "room": a.room() }));
    let opponent = enter(&b);
    drop(enter(&a));
    support::eventually("the player to leave", || league.log().into_iter().find(|it| it["left"] == *ann.id));
    drop([enter(&rejoin()), opponent]);
    let rooms = || server.request("GET /v1/rooms", &[support::BEARER], "").json();
    support::eventually("the room to close", || (rooms() == json!([])).then_some(()));
    rejoin().assert_error(404, "no_such_room");
}

#[test]
fn a_game_without_queues_may_name_a_room_like_a_match() {
    let schema = support::file(r#"<schema name="plain"><entity name="Player"/></schema>"#);
    let server = Server::start(&["--schema", support::path(&schema)]);
    let room = format!("match:{:032x}", 7);
    let reply = server.request("POST /v1/join", &[], &json!({ "room": room }).to_string());
    assert_eq!(reply.json()["room"], room, "{reply:?}");
}

#[test]
fn a_player_who_has_cancelled_or_hung_up_is_not_matched() {
    let league = League::new();
    let server = &league.server("");
    let [ann, bo, cy] = Player::several(server);
    let replaced = ann.queue(server, "duel");
    await_waiting(server, "duel", 1);
    let cancelled = ann.queue(server, "duel");
    Reply::read(replaced).assert_error(409, "cancelled");
    assert_eq!(ann.call(server, "DELETE /v1/queue", Value::Null).status, 204);
    Reply::read(cancelled).assert_error(409, "cancelled");

    let abandoned = bo.queue(server, "duel");
    await_waiting(server, "duel", 1);
    assert_waits(&abandoned);
    drop(abandoned);
    await_waiting(server, "duel", 0);
    std::thread::sleep(TICKET_PRESENCE);
    let waiting = cy.queue(server, "duel");
    assert_waits(&waiting);
    assert_eq!(Reply::read(bo.queue(server, "duel")).room(), Reply::read(waiting).room());
}

#[test]
fn a_ticket_expires_and_the_next_call_starts_another() {
    let league = League::new();
    let server = &league.server("");
    let [ann] = Player::several(server);
    for _ in 0..2 {
        let started = Instant::now();
        Reply::read(ann.queue(server, "brief")).assert_error(408, "ticket_expired");
        assert!(started.elapsed() > Duration::from_millis(990));
    }
    assert_eq!(server.metric("roomcast_tickets_expired_total{queue=\"brief\"}"), 2.0);
}

#[test]
fn a_long_wait_is_answered_with_202_and_the_next_call_keeps_the_ticket() {
    let league = League::new();
    let server = &league.server("");
    let [ann] = Player::several(server);
    // The wait is longer than the time in which a request must arrive.
    let body = json!({ "queue": "slow", "wait_seconds": HTTP_READ_TIMEOUT.as_secs() + 1 });
    let call = || Reply::read(ann.queue_with(server, body.clone()));
    let reply = call();
    assert_eq!((reply.status, reply.json()), (202, json!({ "status": "waiting" })));
    // A new ticket would outlast this call too.
    call().assert_error(408, "ticket_expired");
}

#[test]
fn the_window_around_a_saved_rating_widens() {
    let league = League::new();
    let server = &league.server("");
    let [master, novice, unsaved, strong] = Player::several(server);
    league.set_rating(&master, 3000);
    league.set_rating(&novice, 950);
    league.set_rating(&strong, 2500);
    let started = Instant::now();
    let oldest = master.queue(server, "ranked");
    await_waiting(server, "ranked", 1);
    let [a, b, c] = [&novice, &unsaved, &strong].map(|player| player.queue(server, "ranked"));
    assert_eq!(Reply::read(a).room(), Reply::read(b).room());
    assert_eq!(Reply::read(oldest).room(), Reply::read(c).room());
    // The window is 100, and grows by 100 in a second.
    assert!(started.elapsed() > Duration::from_millis(3990));
}

#[test]
fn a_bad_request_is_refused_and_other_schemas_wait_apart() {
    let league = League::new();
    let server = &league.server("");
    let [ann, bo] = Player::several(server);
    for (body, status, code) in [
        (json!({}), 400, "bad_request"),
        (json!({ "queue": "ranked", "rating": 3000 }), 400, "bad_request"),
        (json!({ "queue": "duel", "wait_seconds": 0 }), 400, "bad_request"),
        (json!({ "queue": "duel", "wait_seconds": 46 }), 400, "bad_request"),
        (json!({ "queue": "dual" }), 404, "no_such_queue"),
        (duel_on(70_000), 400, "bad_options"),
        (json!({ "queue": "doubles", "options": { "map": 1 } }), 400, "bad_options"),
        (
            json!({ "queue": "duel", "schema": "1", "schema_version": 3, "oldest_schema_version": 2 }),
            409,
            "wrong_schema",
        ),
    ] {
        Reply::read(ann.queue_with(server, body)).assert_error(status, code);
    }
    let refused = Reply::read(ann.queue_with(server, duel_on(CLOSED_MAP.into())));
    assert!(refused.status == 403 && refused.body.contains("that map is closed"), "{refused:?}");
    assert_eq!(server.request("POST /v1/queue", &[], r#"{"queue": "duel"}"#).status, 401);

    // Another fingerprint with the same version may not fit. A later version declares that it does.
    let plain = bo.queue(server, "duel");
    assert_waits(&ann.queue_with(server, json!({ "queue": "duel", "schema": "1" })));
    let later = ann.queue_with(server, json!({ "queue": "duel", "schema": "1", "schema_version": 2 }));
    assert_eq!(Reply::read(later).room(), Reply::read(plain).room());
}

#[test]
#[cfg(unix)]
fn a_draining_server_sends_its_waiting_callers_away() {
    let league = League::new();
    let server = &league.server("");
    let [ann, bo] = Player::several(server);
    let _keeps_it_running = enter(&bo.call(server, "POST /v1/join", json!({ "room": "hall" })));
    let call = ann.queue(server, "duel");
    await_waiting(server, "duel", 1);
    server.signal("TERM");
    Reply::read(call).assert_error(503, "draining");
}

#[test]
#[cfg(target_os = "linux")]
fn more_waiting_callers_than_connection_slots_lock_nobody_out() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let league = League::new();
    let server = &league.server("");
    let crowd = roomcast_wire::limits::MAX_HTTP_CONNECTIONS + 52;
    let sign_in = |first| Vec::from_iter((first..crowd).step_by(20).map(|it| Player::sign_in(server, it)));
    let players = support::in_parallel(20, sign_in).into_iter().flatten();
    let mut calls: Vec<_> =
        players.zip(0..).map(|(player, map)| player.queue_with(server, duel_on(map))).collect();
    await_waiting(server, "duel", crowd);
    let last = Player::sign_in(server, crowd).queue_with(server, duel_on(crowd - 1));
    assert_eq!(Reply::read(last).room(), Reply::read(calls.pop().unwrap()).room());
}
