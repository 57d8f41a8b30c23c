//! Tests schemas that grow: the check before shipping, old recordings, and a rollout in a cluster.

use roomcast::schema::Definition;
use roomcast::{Schema, UdpClient};
use serde_json::json;

use crate::support::{BEARER, Reply, Server, file, next_event, path, roomcast, run};
use crate::valkey::Valkey;

fn rpg(version: u32) -> String {
    format!("tests/growth/schemas/rpg{version}.xml")
}

fn edited(version: u32, from: &str, to: &str) -> tempfile::NamedTempFile {
    file(std::fs::read_to_string(rpg(version)).unwrap().replace(from, to))
}

#[test]
fn generate_names_each_breaking_change_and_writes_nothing() {
    let check = |new: &str, old: &str| run(&mut roomcast(&["generate", new, "--compatible-with", old]));
    assert_eq!(check(&rpg(3), &rpg(1)).status, Some(0));
    assert_eq!(check("schemas/mine.xml", "schemas/mine-1.xml").status, Some(0));
    assert_eq!(check(&rpg(3), "missing.xml").status, Some(2));

    let folder = tempfile::tempdir().unwrap();
    let shrunk = run(roomcast(&["generate", &rpg(2), "--compatible-with", &rpg(3), "--rust"])
        .arg(folder.path().join("rpg.rs")));
    assert_eq!((shrunk.status, folder.path().read_dir().unwrap().count()), (Some(1), 0));
    for name in ["`C_Dance`", "`Craft`", "`Boat`", "`Player.speed`", "`S_Said.to`", ".Pearl`", "from 3 to 2"]
    {
        assert!(shrunk.stderr.contains(name), "{name} in {}", shrunk.stderr);
    }
}

#[test]
fn a_recording_of_the_first_release_verifies_after_its_schema_has_grown() {
    let replay =
        |flags: &[&str]| run(roomcast(&["replay", "tests/fixtures/mine-1.rcrec", "--verify"]).args(flags));
    for flags in [&[][..], &["--recorded-with", "schemas/mine-1.xml"]] {
        let replayed = replay(flags);
        assert_eq!(replayed.status, Some(0), "{}", replayed.stderr);
        assert!(replayed.stdout.contains("830 ticks"), "{}", replayed.stdout);
    }
    let wrong = replay(&["--recorded-with", &rpg(1)]);
    assert_eq!(wrong.status, Some(2));
    assert!(wrong.stderr.contains("--recorded-with"), "{}", wrong.stderr);
}

/// The file is never regenerated. It describes its own schema, and its digests cover the players' lists.
#[test]
fn a_recording_of_format_2_verifies() {
    let replayed = run(&mut roomcast(&["replay", "tests/fixtures/mine-2.rcrec", "--verify"]));
    assert!(replayed.status == Some(0) && replayed.stdout.contains("679 ticks"), "{}", replayed.stderr);
}

fn load(path: &str) -> Schema {
    Definition::load(path).unwrap().schema()
}

fn join(server: &Server, room: Option<&str>, schema: Schema) -> Reply {
    let body = json!({
        "room": room,
        "schema": format!("{:016x}", schema.fingerprint()),
        "schema_version": schema.version(),
        "oldest_schema_version": schema.oldest_version(),
    });
    server.request("POST /v1/join", &[BEARER], &body.to_string())
}

fn enter(schema: Schema, reply: Reply) -> UdpClient {
    let mut client = UdpClient::connect(schema, reply.token()).unwrap();
    next_event(&mut client, |_| true);
    assert_eq!(client.ending(), None);
    client
}

#[test]
#[ignore = "needs Valkey"]
fn the_directory_sends_a_client_only_to_a_server_that_accepts_its_version() {
    let valkey = Valkey::start();
    let start = |schema: &str| Server::start(&[&valkey.flag(), "--timeout-seconds=600", "--schema", schema]);
    let strict = edited(3, r#"version="3""#, r#"version="3" oldest-version="2""#);
    let [v1, v2, v3] = [load(&rpg(1)), load(&rpg(2)), load(path(&strict))];

    let newest = start(path(&strict));
    join(&newest, Some("a"), v1).assert_error(503, "no_server");
    let _host = enter(v2, join(&newest, Some("a"), v2));
    join(&newest, Some("a"), v1).assert_error(409, "wrong_schema");

    // No server has version 1, and only this one accepts it.
    let middle = start(&rpg(2));
    for room in [Some("b"), Some("c"), Some("d"), None] {
        assert_eq!(join(&newest, room, v1).token().addresses(), middle.udp);
    }
    let mixed = [v1, v2, v3].map(|schema| enter(schema, join(&newest, Some("b"), schema)));
    assert_eq!(mixed[2].players().len(), 3);
    // The other server is now less loaded, and it accepts version 2 too.
    assert_eq!(join(&middle, Some("e"), v2).token().addresses(), newest.udp);
    // A token that names no schema is for the server that was asked, which then redirects the old client.
    let _redirected = enter(v1, newest.join_any());
    assert_eq!(newest.metric("roomcast_players"), 1.0);
}

#[test]
#[ignore = "needs Valkey"]
fn without_versions_the_directory_prefers_the_clients_own_schema() {
    let valkey = Valkey::start();
    let start = |schema: &str| Server::start(&[&valkey.flag(), "--timeout-seconds=600", "--schema", schema]);
    let grown = edited(2, r#" version="2""#, "");
    let old = load(&rpg(1));
    let new_server = start(path(&grown));
    let _alone = enter(old, join(&new_server, Some("a"), old));
    let old_server = start(&rpg(1));
    for room in ["b", "c", "d", "e"] {
        assert_eq!(join(&new_server, Some(room), old).token().addresses(), old_server.udp);
    }
}
