//! Tests rooms with options through HTTP: quick match, codes, listings and group transfers.

use roomcast_wire::limits::FAILED_GUESSES_PER_ID_PER_MINUTE;
use serde_json::{Value, json};

use crate::auth;
use crate::support::{BEARER, Server, ending, eventually, run};
use crate::town::{self, Player, call, join};
use crate::valkey::Valkey;

fn dungeon(map: &str, size: u8) -> Value {
    json!({ "type": "Dungeon", "options": { "map": map, "size": size } })
}

fn with(mut body: Value, name: &str, value: &str) -> Value {
    body[name] = value.into();
    body
}

fn list(server: &Server, query: &str) -> Value {
    let reply = server.request(&format!("GET /v1/listings?{query}"), &[BEARER], "");
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.json()
}

fn names(page: &Value) -> Vec<&str> {
    page["rooms"].as_array().unwrap().iter().map(|room| room["name"].as_str().unwrap()).collect()
}

#[test]
fn options_are_checked_by_the_schema_and_by_the_game() {
    let server = town::start("");
    for (body, words) in [
        (json!({ "type": "Cave" }), "Dungeon"),
        (json!({ "options": {} }), "type"),
        (json!({ "type": "Dungeon", "options": { "mpa": "Forest" } }), "mpa"),
        (dungeon("Moon", 2), "Moon"),
        (dungeon("Forest", 9), "from 1 to 8"),
        (json!({ "type": "Race", "options": { "track": "x".repeat(600) } }), "512 bytes"),
    ] {
        let reply = join(&server, body);
        reply.assert_error(400, "bad_options");
        assert!(reply.body.contains(words), "{reply:?}");
    }
    let eight = dungeon("Forest", 8);
    for body in [with(eight.clone(), "room", "a"), with(eight.clone(), "create", "private"), eight] {
        join(&server, body).assert_error(403, "refused");
    }
    let mut player = Player::enter(&join(&server, json!({ "type": "Dungeon", "options": { "size": 3 } })));
    assert_eq!(player.ask("options"), "Some(Dungeon { map: Desert, size: 3 })");
}

#[test]
fn guessing_codes_is_rate_limited_in_every_form_and_right_codes_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let server = auth::start_in(&folder, &[]);
    let session = |number: u8| {
        let player = auth::Player::guest(&server, &format!("{number:032}"));
        let server = &server;
        move |body: &Value| player.request(server, "POST /v1/join", &body.to_string())
    };
    let right = json!({ "code": session(0)(&json!({ "create": "private" })).json()["code"] });
    let name = "code:AAAA2222";
    let guesses =
        [json!({ "code": "AAAA2222" }), json!({ "room": name }), json!({ "room": name, "existing": true })];
    for (number, guess) in (1..).zip(guesses) {
        let join = session(number);
        for _ in 0..2 * FAILED_GUESSES_PER_ID_PER_MINUTE {
            join(&right).token();
        }
        let wrong = (0..100).take_while(|_| join(&guess).status == 404).count() as u32;
        assert!((FAILED_GUESSES_PER_ID_PER_MINUTE..100).contains(&wrong), "{wrong} of {guess}");
        // The limit hides whether a code is right. It earns a guess back now and then.
        let limited = eventually("the limit", || {
            (join(&guess).status == 429).then(|| join(&right)).filter(|it| it.status != 200)
        });
        limited.assert_error(429, "too_many_guesses");
    }
    for create in ["public", "private"] {
        session(9)(&json!({ "room": name, "create": create })).assert_error(400, "bad_request");
    }
    assert_eq!(
        auth::Player::guest(&server, auth::DEVICE).request(&server, "GET /v1/listings", "").json()["rooms"],
        json!([])
    );
}

fn quick_match_respects_options_and_locks(first: &Server, second: &Server) {
    let forest = join(first, dungeon("Forest", 3));
    let mut host = Player::enter(&forest);
    let others = [dungeon("Desert", 3), dungeon("Forest", 4), json!({ "type": "Race" }), json!({})];
    let mut rooms = Vec::from_iter(others.iter().map(|body| join(second, body.clone()).room()));
    assert_eq!(join(second, dungeon("Forest", 3)).room(), forest.room());
    assert_eq!(Vec::from_iter(others.map(|body| join(first, body).room())), rooms);

    assert_eq!(host.ask("lock"), "locked");
    join(second, json!({ "room": forest.room() })).assert_error(409, "locked");
    rooms.extend([forest.room(), join(second, dungeon("Forest", 3)).room()]);
    rooms.sort();
    rooms.dedup();
    assert_eq!(rooms.len(), 6);
}

fn a_code_leads_to_its_room(first: &Server, second: &Server) {
    let created = join(first, with(dungeon("Forest", 2), "create", "private"));
    let code = created.json()["code"].as_str().unwrap().to_lowercase();
    let guest = join(second, json!({ "code": code }));
    assert_eq!((guest.room(), &guest.json()["code"]), (created.room(), &created.json()["code"]));
    assert_eq!(Player::enter(&guest).ask("options"), "Some(Dungeon { map: Forest, size: 2 })");
    assert_ne!(join(second, dungeon("Forest", 2)).room(), created.room());
    join(second, json!({ "code": "AAAA2222" })).assert_error(404, "no_such_room");
    join(second, json!({ "room": "nowhere", "existing": true })).assert_error(404, "no_such_room");
}

fn listings_are_filtered_and_paged(first: &Server, second: &Server) {
    let create =
        |server, name, map| join(server, with(with(dungeon(map, 7), "create", "public"), "room", name));
    let mut host = Player::enter(&create(first, "a&<é>", "Forest"));
    create(second, "b", "Desert").token();
    create(second, "c", "Forest").token();
    create(first, "c", "Forest").assert_error(409, "room_exists");
    let mut hidden = Player::enter(&join(first, with(dungeon("Forest", 7), "create", "private")));
    hidden.say("publish");
    hidden.ask("lock");
    host.say("motto a=b&%\"");
    host.ask("lock");
    let expected = json!({
        "name": "a&<é>", "type": "Dungeon", "options": { "map": "Forest", "size": 7 },
        "metadata": { "motto": "a=b&%\"" }, "players": 1, "max_players": 7, "locked": true,
    });
    for server in [first, second] {
        eventually("the listing", || {
            let page = list(server, "options.size=7");
            (names(&page) == ["a&<é>", "b", "c"] && page["rooms"][0] == expected).then_some(())
        });
    }
    assert_eq!(names(&list(second, "type=Dungeon&options.size=7&options.map=Forest")), ["a&<é>", "c"]);
    assert_eq!(names(&list(second, "options.size=7&joinable=true")), ["b", "c"]);
    assert_eq!(names(&list(second, "metadata.motto=a%3Db%26%25%22")), ["a&<é>"]);
    assert_eq!(names(&list(second, "options.size=7&type=Race")), [""; 0]);
    let page = list(second, "options.size=7&limit=2");
    let rest = list(first, &format!("options.size=7&limit=2&after={}", page["next"].as_str().unwrap()));
    assert_eq!((names(&page), names(&rest), &rest["next"]), (vec!["a&<é>", "b"], vec!["c"], &Value::Null));
    for query in ["tpye=Race", "limit=0", "after=*", "joinable=yes"] {
        first.request(&format!("GET /v1/listings?{query}"), &[BEARER], "").assert_error(400, "bad_request");
    }
}

/// The cluster has two loops, which are both empty. So the second room opens on the other one.
fn a_group_moves_or_stays_whole(server: &Server) {
    let mut group = [(); 2].map(|()| Player::enter(&join(server, json!({ "room": "town" }))));
    let enter_cave = || Player::enter(&join(server, with(dungeon("Desert", 3), "room", "cave")));
    let [mut host, guest] = [(); 2].map(|()| enter_cave());
    assert_ne!(host.address, group[0].address);
    group[0].say("go cave");
    assert_eq!(group.each_mut().map(Player::hear), ["stays full"; 2]);
    assert_eq!(group.each_ref().map(|member| member.client.room()), [Some("town"); 2]);
    // The group has left no place reserved, so one more player fits.
    for mut leaver in [enter_cave(), guest] {
        leaver.client.leave();
        ending(&mut leaver.client);
    }

    group[0].say("go cave");
    // The second member is not polled, so it cannot follow its redirect yet.
    group[0].await_room("cave");
    join(server, json!({ "room": "cave" })).assert_error(409, "room_full");
    host.ask("lock");
    group[1].await_room("cave");

    let mut loner = Player::enter(&join(server, json!({ "room": "town" })));
    loner.say("go new");
    loner.await_room("new");
    assert_eq!(loner.ask("options"), "Some(Dungeon { map: Forest, size: 2 })");
}

fn use_rooms(first: &Server, second: &Server) {
    a_group_moves_or_stays_whole(first);
    quick_match_respects_options_and_locks(first, second);
    a_code_leads_to_its_room(first, second);
    listings_are_filtered_and_paged(first, second);
}

#[test]
fn rooms_and_groups_work_across_two_loops() {
    let server = town::start("--threads=2");
    use_rooms(&server, &server);
}

#[test]
#[ignore = "needs Valkey"]
fn rooms_and_groups_work_across_two_servers() {
    let valkey = Valkey::start();
    use_rooms(&town::start(&valkey.flag()), &town::start(&valkey.flag()));
}

#[test]
#[ignore = "needs Valkey"]
fn a_group_goes_only_to_a_server_that_suits_its_schema() {
    let valkey = Valkey::start();
    let old = town::start(&valkey.flag());
    let new = town::start_version(2, &valkey.flag());
    assert_eq!(join(&new, json!({ "room": "future" })).token().addresses(), new.udp);
    let mut group = [(); 2].map(|()| Player::enter(&join(&old, json!({ "room": "town" }))));
    assert_eq!(group[0].ask("go future"), "stays wrong_schema");
    // The new server has the lower load.
    group[0].say("go cave");
    for member in &mut group {
        member.await_room("cave");
    }
    assert_eq!(old.metric("roomcast_players"), 2.0);
}

#[test]
#[cfg(unix)]
fn a_private_room_keeps_its_code_and_options_over_a_restart_and_its_recordings_verify() {
    let folder = tempfile::tempdir().unwrap();
    let recordings = folder.path().join("recordings");
    let flags = format!("--store=sqlite:{0}/town.sqlite --record={0}/recordings", folder.path().display());
    let mut request = with(dungeon("Forest", 5), "create", "private");
    for _ in 0..2 {
        let mut server = town::start(&flags);
        let reply = join(&server, request);
        let mut player = Player::enter(&reply);
        assert_eq!(player.ask("options"), "Some(Dungeon { map: Forest, size: 5 })");
        assert_eq!(player.ask("shout hello"), "hello");
        assert_eq!(call(&server, &reply.room(), json!({ "call": "Count" })).status, 200);
        request = json!({ "code": reply.json()["code"] });
        server.signal("INT");
        assert_eq!(server.exit_status(), Some(0), "{}", server.log());
    }
    let files = Vec::from_iter(recordings.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert_eq!(files.len(), 2);
    for file in files {
        let replayed = run(&mut town::command(&format!("replay {} --verify", file.display())));
        assert!(replayed.status == Some(0) && replayed.stdout.contains("ticks"), "{replayed:?}");
    }
}
