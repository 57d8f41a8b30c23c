//! The HTTP routes.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};

use roomcast::Reason;
use serde_json::json;

use crate::support::{
    BEARER, PATIENCE, Reply, SECRET, Server, ending, enter, eventually, file, in_parallel, path,
};

#[test]
fn a_token_from_join_leads_into_its_room() {
    let server = Server::start(&[]);
    let reply = server.join("<b>\"방\"");
    assert_eq!((&reply.json()["room"], &reply.json()["game"]), (&json!("<b>\"방\""), &json!("arena")));
    assert!(reply.json()["client_id"].as_str().unwrap().parse::<u64>().is_ok());
    let client = enter(reply.token());
    assert_eq!(client.room(), Some("<b>\"방\""));
    let rooms = server.get("/v1/rooms").json();
    assert_eq!((&rooms[0]["name"], &rooms[0]["players"]), (&json!("<b>\"방\""), &json!(1)));
    assert_eq!(server.metric("roomcast_players"), 1.0);
    assert_eq!(server.get("/healthz").status, 200);
}

#[test]
fn ten_rooms_of_501_join_from_one_address_in_a_burst() {
    let server = Server::start(&["--max-players", "5010", "--token-seconds", "600"]);
    let granted =
        in_parallel(30, |_| (0..167).filter(|n| server.join(&format!("{}", n % 10)).status == 200).count());
    assert_eq!(granted.iter().sum::<usize>(), 5010);
    assert_eq!(server.metric("roomcast_pool_active{pool=\"sessions\"}"), 5010.0);
    server.join("0").assert_error(503, "server_full");
}

#[test]
fn a_connected_client_id_gets_a_token_from_a_full_server_and_replaces_itself() {
    let secret = file(SECRET);
    let server = Server::start(&["--max-players", "1", "--secret-file", path(&secret)]);
    let join_as = |id: &str| {
        server.request("POST /v1/join", &[BEARER], &json!({"room": "a", "client_id": id}).to_string())
    };
    let mut first = enter(join_as("18446744073709551615").token());
    join_as("8").assert_error(503, "server_full");
    let _second = enter(join_as("18446744073709551615").token());
    assert_eq!(ending(&mut first), Reason::Replaced);
}

#[test]
fn a_guest_secret_gives_one_client_id_for_each_key() {
    let join = |server: &Server, secret: &str| {
        server.request("POST /v1/join", &[], &json!({"room": "a", "guest_secret": secret}).to_string())
    };
    let id = |server: &Server, letter: &str| join(server, &letter.repeat(32)).json()["client_id"].clone();
    let server = Server::start(&[]);
    assert_eq!(id(&server, "a"), id(&server, "a"));
    assert_ne!(id(&server, "a"), id(&server, "b"));
    assert_ne!(id(&server, "a"), id(&Server::start(&[]), "a"));
    join(&server, &"a".repeat(31)).assert_error(400, "bad_request");
}

#[test]
fn a_session_slot_is_freed_when_its_token_expires() {
    let server = Server::start(&["--max-players", "1", "--token-seconds", "1"]);
    assert_eq!(server.join("a").status, 200);
    eventually("the session slot", || (server.join("b").status == 200).then_some(()));
}

#[test]
fn a_bad_request_gets_a_code_and_a_sentence() {
    let server = Server::start(&[]);
    let long_name = json!({ "room": "x".repeat(65) }).to_string();
    for body in ["{", "[\"a\"]", "{\"rom\": \"a\"}", "{\"room\": 1}", "{\"room\": \"\"}", &long_name] {
        server.request("POST /v1/join", &[], body).assert_error(400, "bad_request");
    }
    server.request("POST /v1/join", &[], "{\"client_id\": 1}").assert_error(403, "forbidden");
    server.request("POST /v1/join", &[], "{\"user_data\": \"\"}").assert_error(403, "forbidden");
    server.request("POST /v1/join", &[], &" ".repeat(4097)).assert_error(413, "too_large");
    server.get("/v1/join").assert_error(405, "wrong_method");
    server.get("/v2/join").assert_error(404, "not_found");
    assert_eq!(server.get("/v1/rooms").json(), json!([]));
}

#[test]
fn a_page_from_another_origin_cannot_use_a_server_on_loopback() {
    let server = Server::start(&[]);
    for header in [
        "Origin: http://example.com",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
        "Sec-Fetch-Site: cross-site",
    ] {
        server.request("POST /v1/join", &[header], "").assert_error(403, "wrong_origin");
    }
    let rebound = ["Host: localhost.example.com", "Origin: http://localhost.example.com"];
    server.request("GET /v1/rooms", &rebound, "").assert_error(403, "wrong_host");
    let own = format!("Origin: {}", server.url());
    for header in [&own, "Host: LocalHost:7780", "Host: [::1]:7780"] {
        assert_eq!(server.request("GET /v1/rooms", &[header], "").status, 200, "{header}");
    }
}

#[test]
fn what_a_proxy_forwards_to_loopback_needs_the_secret() {
    let server = Server::start(&[]);
    for header in
        ["Forwarded: for=192.0.2.9", "X-Forwarded-For: 192.0.2.9", "X-Real-IP: 192.0.2.9", "Via: 1.1 cache"]
    {
        server.request("GET /v1/rooms", &[header], "").assert_error(401, "unauthorized");
        assert_eq!(server.request("GET /healthz", &[header], "").status, 200);
    }
}

#[test]
fn once_a_secret_is_set_all_but_health_needs_it_on_any_address_and_open_frees_join_alone() {
    let secret = file(format!("\u{feff}{SECRET}\r\n"));
    for (http, is_open) in
        [("127.0.0.1:0", false), ("127.0.0.1:0", true), ("0.0.0.0:0", false), ("0.0.0.0:0", true)]
    {
        let open = format!("--open={is_open}");
        let server = Server::start(&["--http", http, "--secret-file", path(&secret), &open]);
        assert_eq!(server.get("/healthz").status, 200);
        assert_eq!(server.join("a").status, if is_open { 200 } else { 401 });
        let map = ["server", "room", "level", "find", "profile"].map(|route| format!("GET /v1/map/{route}"));
        let others = ["GET /v1/rooms", "GET /metrics", "GET /", "POST /v1/kick"];
        for route in map.iter().map(String::as_str).chain(others) {
            server.request(route, &[], "").assert_error(401, "unauthorized");
            server.request(route, &[&format!("{BEARER}x")], "").assert_error(401, "unauthorized");
            assert_ne!(server.request(route, &[BEARER], "").status, 401);
        }
        assert!(server.request("GET /", &["Accept: text/html"], "").body.contains("needs its secret"));
        assert!(!server.log().contains(SECRET));
    }
}

#[test]
fn a_kick_takes_any_content_type_as_a_join_does() {
    let server = Server::start(&[]);
    for headers in [&[][..], &["Content-Type: application/x-www-form-urlencoded"]] {
        let mut client = enter(server.join("a").token());
        let body = json!({ "room": "a", "player": client.player().unwrap().get() }).to_string();
        assert_eq!(server.request("POST /v1/kick", headers, &body).status, 204);
        assert_eq!(ending(&mut client), Reason::Kicked);
    }
    server.request("POST /v1/kick", &[], "").assert_error(400, "bad_request");
}

#[test]
fn a_kept_alive_connection_outlasts_one_that_never_asks() {
    let server = Server::start(&[]);
    let mut kept = TcpStream::connect(server.http).unwrap();
    kept.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    while !answer.ends_with(b"ok\n") {
        let mut byte = [0];
        kept.read_exact(&mut byte).unwrap();
        answer.extend(byte);
    }
    let mut silent = TcpStream::connect(server.http).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    std::thread::sleep(std::time::Duration::from_millis(200));
    kept.write_all(b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n").unwrap();
    assert_eq!(Reply::read(kept).status, 200);
}

#[test]
fn stalled_requests_hold_up_neither_ticks_nor_players_and_are_cut_off() {
    let server = Server::start(&[]);
    let stall = |start: &str| {
        let mut stream = TcpStream::connect(server.http).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    };
    let in_head: Vec<_> = (0..100).map(|_| stall("GET /metrics HTTP/1.1\r\nHo")).collect();
    let in_body = stall("POST /v1/join HTTP/1.1\r\nContent-Length: 20\r\n\r\n{");
    let _never_reading = stall(&"GET /metrics HTTP/1.1\r\n\r\n".repeat(1000));
    let ticks = server.metric("roomcast_ticks_total");
    enter(server.join("a").token());
    eventually("ticks", || (server.metric("roomcast_ticks_total") > ticks + 5.0).then_some(()));
    Reply::read(in_body).assert_error(408, "timeout");
    for mut stream in in_head {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_address_cannot_hold_every_connection_unless_it_shows_the_secret_or_the_port_is_on_loopback() {
    use socket2::{Domain, Socket, Type};

    rlimit::increase_nofile_limit(4096).unwrap();
    let secret = file(SECRET);
    // Opens 520 connections from a second loopback address. Returns the connections and the HTTP status of
    // each.
    let hold = |server: &Server, header: &str| -> (Vec<_>, Vec<_>) {
        let open = |_| {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
            socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
            socket.connect(&server.http.into()).unwrap();
            let mut stream = TcpStream::from(socket);
            let mut start = [0; 12];
            let _ = stream.write_all(format!("GET /healthz HTTP/1.1\r\n{header}\r\n\r\n").as_bytes());
            stream.read_exact(&mut start).unwrap();
            (stream, String::from_utf8_lossy(&start[9..]).parse::<u16>().unwrap())
        };
        (0..520).map(open).unzip()
    };
    let server = Server::start(&["--http", "0.0.0.0:0", "--secret-file", path(&secret)]);
    assert_eq!(hold(&server, BEARER).1, [200; 520]);
    assert_eq!(hold(&Server::start(&[]), "Accept: */*").1, [200; 520]);

    // On a machine that stalls, the first connections may have been closed as idle before the last is made.
    let (held, _) =
        eventually("a refusal", || Some(hold(&server, "Accept: */*")).filter(|held| held.1.contains(&429)));
    assert_eq!(server.get("/healthz").status, 200);
    drop(held);
    eventually("the connection slots to be free", || {
        (hold(&server, "Accept: */*").1[..512] == [200; 512]).then_some(())
    });
}

#[test]
fn metrics_count_junk_departures_ticks_and_the_process() {
    let server = Server::start(&["--portable-socket"]);
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&[0; 100], server.udp[0]).unwrap();
    drop(enter(server.join("a").token()));
    for series in
        ["roomcast_datagrams_rejected_total{reason=\"size\"}", "roomcast_disconnects_total{reason=\"left\"}"]
    {
        eventually(series, || (server.metric(series) == 1.0).then_some(()));
    }
    assert!(server.metric("roomcast_bytes_received_total") > 1086.0);
    assert!(server.metric("roomcast_tick_seconds_bucket{le=\"+Inf\"}") >= 1.0);
    let longest = server.metric("roomcast_longest_tick_seconds");
    assert!(longest > 0.0 && longest <= server.metric("roomcast_tick_seconds_sum"));
    if cfg!(target_os = "linux") {
        assert!((1e6..1e9).contains(&server.metric("process_resident_memory_bytes")));
        eventually("CPU time", || (server.metric("process_cpu_seconds_total") > 0.0).then_some(()));
    }
}
