//! Tests messages between rooms, and a backend's calls, across event loops and servers.

use std::time::Duration;

use roomcast::schema::Definition;
use serde_json::json;

use crate::support::{Server, eventually};
use crate::town::{self, Player, call, join};
use crate::valkey::Valkey;

const DROPPED: &str = "roomcast_room_messages_dropped_total";

/// Returns a player in the room `a` and one in `b`, which are on different loops.
fn two_players(server: &Server) -> [Player; 2] {
    let players = ["a", "b"].map(|room| Player::enter(&join(server, json!({ "room": room }))));
    assert_ne!(players[0].address, players[1].address);
    players
}

fn messages_arrive_once_and_in_order([alice, bob]: &mut [Player; 2]) {
    let lines = Vec::from_iter((0..20).map(|line| format!("\"é\\{line}")));
    for command in ["shout".into(), format!("whisper {}", bob.id)] {
        for line in &lines {
            alice.say(&format!("{command} {line}"));
        }
        let hear = |_| {
            alice.client.wait(Duration::ZERO);
            bob.hear()
        };
        assert_eq!(Vec::from_iter(lines.iter().map(hear)), lines);
    }
    // Alice has heard her own shouts once, and none of the whispers.
    bob.say("whisper 12345 nobody");
    bob.say(&format!("whisper {} bye", alice.id));
    assert_eq!(Vec::from_iter(lines.iter().map(|_| alice.hear())), lines);
    assert_eq!(alice.hear(), "bye");
}

fn a_backend_calls_rooms(server: &Server, players: &mut [Player; 2]) {
    let count = json!({ "call": "Count" });
    for (room, player) in ["a", "b"].into_iter().zip(players) {
        assert_eq!(call(server, room, count.clone()).json(), json!({ "result": { "players": 1 } }));
        call(server, room, json!({ "call": "Cuont" })).assert_error(400, "no_such_call");
        call(server, room, json!({ "call": "Count", "arguments": { "later": 1 } }))
            .assert_error(400, "bad_arguments");
        let ignored = call(server, room, json!({ "call": "Count", "arguments": { "later": true } }));
        ignored.assert_error(504, "timed_out");
        assert!(ignored.body.contains("within 2s"), "{ignored:?}");
        player.ask("lock");
        let refused = call(server, room, count.clone());
        refused.assert_error(409, "refused");
        assert_eq!(refused.json()["refusal"], 7);
    }
    call(server, "c", count.clone()).assert_error(404, "no_such_room");
    server.request("POST /v1/rooms/a/call", &[], &count.to_string()).assert_error(401, "unauthorized");
}

#[test]
fn messages_and_calls_cross_loops() {
    let server = town::start("--threads=2");
    let mut players = two_players(&server);
    messages_arrive_once_and_in_order(&mut players);
    a_backend_calls_rooms(&server, &mut players);
    assert_eq!(server.metric(DROPPED), 0.0);
}

#[test]
#[ignore = "needs Valkey"]
fn messages_and_calls_cross_servers_and_a_message_is_dropped_while_the_directory_is_down() {
    let valkey = Valkey::start();
    let servers = [(); 2].map(|()| town::start(&valkey.flag()));
    let dropped = || servers.iter().map(|server| server.metric(DROPPED)).sum::<f64>();
    let mut players = two_players(&servers[0]);
    messages_arrive_once_and_in_order(&mut players);
    a_backend_calls_rooms(&servers[0], &mut players);
    assert_eq!(dropped(), 0.0);
    drop(valkey);
    assert_eq!(players[0].ask("shout alone"), "alone");
    eventually("the count", || (dropped() == 1.0).then_some(()));
}

/// With `--nocapture`, it prints how many ticks each whisper took. 1 is the first tick after it was sent.
#[test]
#[ignore = "needs Valkey"]
fn whispers_between_two_servers_are_timed_in_ticks() {
    const WHISPERS: usize = 100;
    let valkey = Valkey::start();
    let servers = [(); 2].map(|()| town::start(&valkey.flag()));
    let [mut alice, mut bob] = two_players(&servers[0]);
    let mut counts = std::collections::BTreeMap::<u32, usize>::new();
    for whisper in 0..WHISPERS {
        // The pauses spread the whispers over the phases of a tick.
        std::thread::sleep(Duration::from_millis(whisper as u64 % 34));
        alice.client.wait(Duration::ZERO);
        alice.say(&format!("stamp {}", bob.id));
        *counts.entry(bob.hear().parse().unwrap()).or_default() += 1;
    }
    assert_eq!(servers.each_ref().map(|server| server.metric(DROPPED)), [0.0; 2]);
    println!("whispers by the ticks that they took: {counts:?}");
}

#[test]
fn a_schema_has_the_timeout_of_each_call() {
    let schema = Definition::load("tests/saves/vault.xml").unwrap().schema();
    assert_eq!([1, 2].map(|id| schema.call_timeout(id).as_secs()), [60, 5]);
}
