//! The map's routes on a running server.

use std::time::Duration;

use roomcast::schema::Definition;
use roomcast::{Event, Reason, Schema, UdpClient};
use roomcast_tools::games::mine;
use roomcast_wire::limits::{MAX_DETAIL_BYTES, MAX_MAP_ITEMS};
use serde_json::{Value, json};

use crate::support::{
    BEARER, Reply, SECRET, Server, ending, enter, eventually, file, next_event, path, roomcast, run,
};

const SHOWCASE: &str = "tests/support/showcase.xml";

fn ask(server: &Server, route: &str) -> Value {
    server.request(&format!("GET /v1/map/{route}"), &[BEARER], "").json()
}

fn join_as(server: &Server, room: &str, client_id: u64) -> Reply {
    server.request(
        "POST /v1/join",
        &[BEARER],
        &json!({ "room": room, "client_id": client_id.to_string() }).to_string(),
    )
}

pub fn enter_with(schema: Schema, reply: &Reply) -> UdpClient {
    let mut client = UdpClient::connect(schema, reply.token()).unwrap();
    next_event(&mut client, |event| matches!(event, Event::Roster(_)));
    client
}

/// Returns one property of each field of the inspected entity, by the field's name.
pub fn fields(frame: &Value, property: &str) -> Value {
    let fields = frame["inspected"]["fields"].as_array().unwrap_or_else(|| panic!("{frame}"));
    fields.iter().map(|field| (field["name"].as_str().unwrap(), field[property].clone())).collect()
}

#[test]
fn the_inspector_shows_fields_and_collections_and_who_is_sent_them() {
    let folder = tempfile::tempdir().unwrap();
    let store = format!("--store=sqlite:{}", folder.path().join("saves.sqlite").display());
    let hoard =
        file(json!({ "fields": { "bag": vec![json!({ "count": 1 }); MAX_MAP_ITEMS + 7] } }).to_string());
    for (id, save) in [("42", "tests/support/showcase.json"), ("43", path(&hoard))] {
        let imported = run(&mut roomcast(&["saves", "import", id, save, "--schema", SHOWCASE, &store]));
        assert_eq!(imported.status, Some(0), "{imported:?}");
    }
    let secret = file(SECRET);
    let server = Server::start(&[
        "--schema",
        SHOWCASE,
        &store,
        "--secret-file",
        path(&secret),
        "--timeout-seconds=600",
    ]);
    let schema = Definition::load(SHOWCASE).unwrap().schema();
    let _clients = [42, 43].map(|id| enter_with(schema, &join_as(&server, "lobby", id)));
    let plain = ask(&server, "room?name=lobby");
    assert_eq!([&plain["viewer"], &plain["inspected"], &plain["level"]], [&Value::Null; 3]);
    let [ada, bo] = [0, 1].map(|index| plain["players"][index]["entity"].clone());

    let own = ask(&server, &format!("room?name=lobby&entity={ada}&viewer=1"));
    let values = json!({
        "position": [0.0, 0.0, 0.0],
        "motto": "<script>alert(1)</script>",
        "is_ready": true,
        "gold": "18446744073709551615",
        "bag": [{ "gem": "Ruby", "count": 3 }, { "gem": "Opal", "count": 1 }],
        "keys": { "7": "<b>cellar</b>" },
    });
    assert_eq!(fields(&own, "value"), values);
    assert_eq!(
        json!(["kind", "id", "owner", "seen"].map(|key| &own["inspected"][key])),
        json!(["Player", "0v0", 1, true])
    );
    assert_eq!(fields(&own, "sent")["bag"], true);

    let other = ask(&server, &format!("room?name=lobby&entity={bo}&viewer=1"));
    let sent = json!({ "position": true, "motto": true, "is_ready": true, "gold": false, "bag": false, "keys": true });
    assert_eq!(fields(&other, "sent"), sent);
    assert_eq!(fields(&other, "value")["bag"].as_array().unwrap().len(), MAX_MAP_ITEMS);
    assert_eq!(fields(&other, "left_out")["bag"], 7);

    for gone in [1 << 16, 9, 1 << 48, u64::MAX] {
        let frame = ask(&server, &format!("room?name=lobby&entity={gone}&viewer=9"));
        assert_eq!(
            [&frame["viewer"], &frame["inspected"], &frame["players"][1]["id"]],
            [&Value::Null, &Value::Null, &json!(2)]
        );
    }
    assert_eq!(ask(&server, "room?name=lobby&viewer=ada")["error"], "bad_request");
    assert_eq!(ask(&server, "room?name=cellar")["error"], "not_found");
}

#[test]
fn mine_shows_its_walls_and_a_viewer_gets_only_the_near_entities() {
    let server = Server::start(&["--game=mine", "--timeout-seconds=600"]);
    let _client = enter_with(mine::SCHEMA, &server.join("lobby"));
    let ore = |frame: &Value| {
        frame["entities"].as_array().unwrap().iter().filter(|it| it[1] == mine::Ore::KIND.0).count()
    };
    // Ore loads two sectors away, and a player sees one.
    let all = eventually("ore", || Some(ore(&ask(&server, "room?name=lobby"))).filter(|&all| all > 0));
    let seen = ask(&server, "room?name=lobby&viewer=1");
    assert!((1..all).contains(&ore(&seen)), "{} of {all}", ore(&seen));
    assert!(seen["level"].is_string() && seen["level"] == ask(&server, "room?name=lobby")["level"]);

    let level = ask(&server, "level?name=lobby");
    let walls = level["walls"].as_array().unwrap();
    // The wall in each sector has four sides, and the outer wall has four on the inside and four on the outside.
    assert_eq!(walls.len(), 16 * 16 * 4 + 8);
    assert!(walls.contains(&json!([23.0, 15.5, 9.0, 15.5])), "{level}");
    assert_eq!(ask(&server, "level?name=cellar")["error"], "not_found");
}

#[test]
fn a_search_covers_all_loops_and_a_kick_hits_only_the_client_that_it_names() {
    let secret = file(SECRET);
    let server = Server::start(&["--threads=2", "--secret-file", path(&secret), "--timeout-seconds=600"]);
    let [mut ada, mut bo, _cy] =
        [("a", u64::MAX), ("b", 7), ("b", 1)].map(|(room, id)| enter(join_as(&server, room, id).token()));
    let found = json!([
        { "room": "b", "player": 2, "client": "1", "spectator": false },
        { "room": "a", "player": 1, "client": u64::MAX.to_string(), "spectator": false },
        { "room": "b", "player": 1, "client": "7", "spectator": false },
    ]);
    assert_eq!(ask(&server, "find?id=1")["found"], found);
    assert_eq!(ask(&server, "find?id=99")["found"], json!([]));
    assert_eq!(ask(&server, "find?id=ada")["error"], "bad_request");

    let kick = |body: Value| server.request("POST /v1/kick", &[BEARER], &body.to_string());
    kick(json!({ "room": "a", "client": "7" })).assert_error(404, "not_found");
    kick(json!({ "room": "b", "client": "7", "player": 2 })).assert_error(404, "not_found");
    kick(json!({ "room": "b" })).assert_error(400, "bad_request");
    kick(json!({ "room": "b", "client": "bo", "player": 1 })).assert_error(400, "bad_request");
    assert_eq!(kick(json!({ "room": "a", "client": u64::MAX.to_string() })).status, 204);
    assert_eq!(kick(json!({ "room": "b", "client": 7, "player": 1 })).status, 204);
    assert_eq!([ending(&mut ada), ending(&mut bo)], [Reason::Kicked; 2]);
    assert_eq!(ask(&server, "room?name=b")["players"][0]["client"], "1");
}

#[test]
fn a_long_reason_for_a_kick_is_cut_between_characters_and_the_page_knows_the_limit() {
    let server = Server::start(&["--timeout-seconds=600"]);
    for (letter, sent, received) in [("я", 128, 128), ("あ", 256, 85)] {
        let grant = server.join("lobby");
        let mut client = enter(grant.token());
        let kick =
            json!({ "room": "lobby", "client": grant.json()["client_id"], "why": letter.repeat(sent) });
        assert_eq!(server.request("POST /v1/kick", &[], &kick.to_string()).status, 204);
        assert_eq!(ending(&mut client), Reason::Kicked);
        assert_eq!(client.ending().unwrap().detail, letter.repeat(received));
    }
    assert!(server.get("/map/kick.js").body.contains(&format!("MAX_REASON_BYTES = {MAX_DETAIL_BYTES};")));
}

#[cfg(unix)]
#[test]
fn the_overview_tells_a_drain_a_hung_loop_and_a_restart() {
    let wait_for = |server: &Server, client: &mut UdpClient, state: &str| {
        eventually(state, || {
            client.wait(Duration::from_millis(10));
            Some(ask(server, "server")).filter(|overview| overview["state"] == state)
        })
    };
    let server = Server::start(&["--drain-seconds=600"]);
    let mut client = enter(server.join("lobby").token());
    let running = wait_for(&server, &mut client, "running");
    assert_eq!([&running["swarm"]["program"], &running["rooms"][0]["name"]], ["roomcast", "lobby"]);
    server.signal("TERM");
    assert_eq!(wait_for(&server, &mut client, "draining")["instance"], running["instance"]);

    let other = crate::own_game::start(&["--threads=2", "--timeout-seconds=600"]);
    let [mut hanging, _healthy] = ["hang", "lobby"].map(|room| enter(other.join(room).token()));
    hanging.move_to(roomcast::Vec3::X).unwrap();
    assert_ne!(wait_for(&other, &mut hanging, "stalled")["instance"], running["instance"]);
    for route in ["room?name=hang", "level?name=hang", "find?id=1", "profile"] {
        other.get(&format!("/v1/map/{route}")).assert_error(503, "stalled");
    }
    eventually("the other loop's room", || {
        (other.get("/v1/map/room?name=lobby").status == 200).then_some(())
    });
}
