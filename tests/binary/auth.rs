//! Guests, sessions, bans and their limits.

use std::path::Path;

use roomcast::{Reason, UdpClient};
use roomcast_tools::games::arena;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::support::*;

pub const DEVICE: &str = "the-first-device-0123456789abcdef";
const OTHER_DEVICE: &str = "the-other-device-0123456789abcdef";

pub struct Player {
    pub id: String,
    pub session: String,
}

impl Player {
    #[track_caller]
    pub fn from(reply: &Reply) -> Self {
        assert_eq!((reply.status, &reply.json()["expires_in"]), (200, &json!(86_400)), "{reply:?}");
        let field = |name| reply.json()[name].as_str().unwrap().to_owned();
        Self { id: field("client_id"), session: field("session") }
    }

    #[track_caller]
    pub fn guest(server: &Server, device_secret: &str) -> Self {
        Self::from(&sign_in(server, device_secret, &[]))
    }

    pub fn request(&self, server: &Server, line: &str, body: &str) -> Reply {
        server.request(line, &[&format!("Authorization: Bearer {}", self.session)], body)
    }

    fn join(&self, server: &Server) -> Reply {
        self.request(server, "POST /v1/join", r#"{"room": "lobby"}"#)
    }
}

fn sign_in(server: &Server, device_secret: &str, headers: &[&str]) -> Reply {
    server.request("POST /v1/auth/guest", headers, &json!({ "device_secret": device_secret }).to_string())
}

/// Starts a server for guests, with its default store in `folder`.
pub fn start_in(folder: &TempDir, flags: &[&str]) -> Server {
    Server::start_from(roomcast(&["serve", "--auth=guest"]).args(flags).current_dir(folder))
}

/// Returns whether any file in the folder contains the text.
pub fn is_stored(folder: impl AsRef<Path>, text: &str) -> bool {
    let mut files =
        std::fs::read_dir(folder).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[test]
fn a_guest_keeps_its_id_and_its_session_across_a_restart_with_a_new_key() {
    let folder = tempdir().unwrap();
    let server = start_in(&folder, &["--log-level=debug"]);
    let ids = in_parallel(8, |_| Player::guest(&server, DEVICE).id);
    let player = Player::guest(&server, DEVICE);
    assert!(ids.iter().all(|id| *id == player.id), "{ids:?}");
    assert_ne!(Player::guest(&server, OTHER_DEVICE).id, player.id);
    assert_eq!(player.join(&server).json()["client_id"], player.id);
    for body in [json!({ "device_secret": &DEVICE[..31] }), json!({ DEVICE: 1 }), json!(DEVICE), json!({})] {
        let reply = server.request("POST /v1/auth/guest", &[], &body.to_string());
        reply.assert_error(400, "bad_request");
        assert!(!reply.body.contains(&DEVICE[..31]), "{reply:?}");
    }
    let log =
        eventually("the log", || Some(server.log()).filter(|log| log.matches("signed in").count() == 10));
    assert!(folder.path().join("arena.sqlite").exists() && is_stored(&folder, "guest:"));
    for secret in [&DEVICE[..31], &player.session] {
        assert!(!log.contains(secret) && !is_stored(&folder, secret));
    }

    drop(server);
    let server = start_in(&folder, &[]);
    enter(player.join(&server).token());
    assert_eq!(Player::guest(&server, DEVICE).id, player.id);
}

#[test]
fn a_session_opens_no_route_of_the_operator() {
    let secret = file(SECRET);
    for flags in [&[][..], &["--secret-file", path(&secret)]] {
        let folder = tempdir().unwrap();
        let server = start_in(&folder, flags);
        let player = Player::guest(&server, DEVICE);
        for line in [
            "GET /v1/rooms",
            "GET /metrics",
            "POST /v1/kick",
            "POST /v1/rooms/lobby/call",
            "PUT /v1/bans/1",
            "GET /v1/bans/1",
            "DELETE /v1/bans/1",
            "GET /v1/join/../rooms",
        ] {
            player.request(&server, line, "").assert_error(401, "unauthorized");
        }
        for body in [r#"{"client_id": "7"}"#, r#"{"user_data": "AA=="}"#] {
            player.request(&server, "POST /v1/join", body).assert_error(403, "forbidden");
        }
        let body = json!({ "guest_secret": OTHER_DEVICE }).to_string();
        player.request(&server, "POST /v1/join", &body).assert_error(400, "bad_request");
        let through_proxy = ["Host: game.example", "X-Forwarded-For: 192.0.2.9"];
        server.request("POST /v1/join", &through_proxy, &body).assert_error(401, "unauthorized");
        server.request("GET /metrics", &through_proxy, "").assert_error(401, "unauthorized");
        server.request("POST /v1/auth/link", &[], "{}").assert_error(401, "unauthorized");
    }
}

#[test]
fn a_session_from_another_store_is_refused() {
    let folders = [tempdir().unwrap(), tempdir().unwrap()];
    let [ours, theirs] = folders.each_ref().map(|folder| start_in(folder, &[]));
    let mut player = Player::guest(&theirs, DEVICE);
    player.join(&ours).assert_error(401, "session_expired");
    // Each of these asks the store, so they share the limit on sign-ins.
    let bearer = format!("Authorization: Bearer {}", player.session);
    let join =
        |_| ours.request("POST /v1/join", &[&bearer, "Host: game.example", "X-Forwarded-For: 192.0.2.1"], "");
    let refusals = in_parallel(8, |_| (0..1000).map(join).find(|reply| reply.status != 401));
    refusals.into_iter().flatten().next().expect("a refusal").assert_error(429, "too_many_requests");
    player.session = "nonsense".into();
    player.join(&ours).assert_error(401, "session_expired");
}

#[test]
fn a_ban_reaches_every_server_and_ends_the_players_game() {
    let folder = tempdir().unwrap();
    let secret = file(SECRET);
    let flags = ["--secret-file", path(&secret)];
    let first = start_in(&folder, &flags);
    let second = start_in(&folder, &flags);
    // The first server has not yet seen the key of the second.
    let player = Player::guest(&second, DEVICE);
    let mut client = enter(player.join(&first).token());
    let unused_token = player.join(&second).token();
    let ban = |server: &Server, method: &str, body: &str| {
        server.request(&format!("{method} /v1/bans/{}", player.id), &[BEARER], body)
    };
    ban(&first, "GET", "").assert_error(404, "not_banned");
    ban(&first, "PUT", r#"{"why": "\u0000"}"#).assert_error(400, "bad_request");
    first.request("PUT /v1/bans/bob", &[BEARER], "").assert_error(400, "bad_request");

    let why = "aim'); -- 방";
    assert_eq!(ban(&second, "PUT", &json!({ "why": why }).to_string()).status, 200);
    assert_eq!(ending(&mut client), Reason::Kicked);
    assert_eq!(ending(&mut UdpClient::connect(arena::SCHEMA, unused_token).unwrap()), Reason::Kicked);
    let third = start_in(&folder, &flags);
    for server in [&first, &second, &third] {
        assert_eq!(
            ban(server, "GET", "").json(),
            json!({ "client_id": player.id, "why": why, "seconds": null })
        );
        player.join(server).assert_error(403, "banned");
        sign_in(server, DEVICE, &[]).assert_error(403, "banned");
        let body = json!({ "client_id": player.id }).to_string();
        server.request("POST /v1/join", &[BEARER], &body).assert_error(403, "banned");
    }
    enter(Player::guest(&first, OTHER_DEVICE).join(&first).token());

    let is_admitted = |server| (player.join(server).status == 200).then_some(());
    assert_eq!(ban(&first, "DELETE", "").status, 204);
    eventually("the ban to be lifted", || is_admitted(&second));
    assert_eq!(ban(&third, "PUT", r#"{"seconds": 1}"#).json()["seconds"], 1);
    eventually("the ban to end", || is_admitted(&third));
}

#[test]
fn a_deleted_account_loses_its_id_and_its_sessions() {
    let folder = tempdir().unwrap();
    let server = start_in(&folder, &[]);
    let player = Player::guest(&server, DEVICE);
    let other = Player::guest(&server, OTHER_DEVICE);
    let mut client = enter(player.join(&server).token());
    let delete = || run(roomcast(&["saves", "delete", &player.id, "--account"]).current_dir(&folder));
    assert_eq!(delete().stderr, "");
    assert_eq!(ending(&mut client), Reason::Kicked);
    assert_eq!(server.request(&format!("DELETE /v1/bans/{}", player.id), &[], "").status, 204);
    player.join(&server).assert_error(401, "session_expired");
    assert!(delete().stderr.contains("has no account"));
    assert_ne!(Player::guest(&server, DEVICE).id, player.id);
    assert_eq!(Player::guest(&server, OTHER_DEVICE).id, other.id);
}

#[test]
fn new_accounts_are_limited_for_each_address_and_sign_ins_for_each_id() {
    let folder = tempdir().unwrap();
    let server = start_in(&folder, &[]);
    let from = |address: &str, device: usize| {
        let headers = ["Host: game.example", &format!("X-Forwarded-For: {address}")];
        sign_in(&server, &format!("{device:032}"), &headers)
    };
    let created = in_parallel(20, |thread| {
        (0..500).take_while(|n| from("192.0.2.1", 1000 * thread + n).status == 200).count()
    });
    assert!((600..10_000).contains(&created.iter().sum::<usize>()), "{created:?}");
    // An account that exists is not affected, and neither is another address.
    let oldest = 1000 * created.iter().position(|&count| count > 0).unwrap();
    assert_eq!([from("192.0.2.1", oldest).status, from("192.0.2.2", 999).status], [200, 200]);
    // A load test on the server's own machine has no limit.
    in_parallel(20, |thread| {
        (0..40).for_each(|n| drop(Player::guest(&server, &format!("{thread:016}-{n:016}"))))
    });

    let player = Player::guest(&server, DEVICE);
    let first_refusal =
        |request: &dyn Fn() -> Reply| (0..5000).map(|_| request()).find(|reply| reply.status == 429);
    first_refusal(&|| sign_in(&server, DEVICE, &[])).unwrap().assert_error(429, "too_many_requests");
    let refusal = first_refusal(&|| player.request(&server, "POST /v1/join", "?")).unwrap();
    assert!(refusal.body.contains("this player"), "{refusal:?}");
}

#[test]
fn unsafe_or_incomplete_settings_are_refused_with_the_cause() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("empty.toml"), "").unwrap();
    std::fs::write(folder.path().join("guest.toml"), "auth = 'guest'\nhttp = '0.0.0.0:443'").unwrap();
    let check = |flags: &str| run(roomcast(&["check"]).args(flags.split(' ')).current_dir(&folder));
    for (flags, cause) in [
        ("--auth=gest", "write `guest`"),
        ("--auth=jwks=https://id.example/keys", "no issuer"),
        ("--auth=jwks=https://id.example/keys,issuer=i", "no audience"),
        ("--auth=jwks=https://id.example/keys,issuer=i,audience=", "no audience"),
        ("--auth=jwks=http://id.example/keys,issuer=i,audience=a", "https://"),
        ("--auth=guest --open", "banned player"),
        ("--auth=guest --store=none", "drop --store none"),
        ("--auth=guest --directory=redis://127.0.0.1:1", "add --store"),
        ("--tls-cert=cert.pem", "both --tls-cert and --tls-key"),
    ] {
        let finished = check(&format!("empty.toml {flags}"));
        assert!(finished.status == Some(2) && finished.stderr.contains(cause), "{flags}: {finished:?}");
    }
    assert!(check("guest.toml").stdout.contains(r#"auth = ["guest"]"#));
    sign_in(&Server::start(&[]), DEVICE, &[]).assert_error(404, "not_found");
}
