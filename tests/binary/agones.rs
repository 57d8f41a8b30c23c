//! `--agones`, against a mock of the sidecar. It takes the paths, methods and bodies of Agones'
//! `sdks/swagger/sdk.swagger.json` and `beta.swagger.json`, and refuses everything else.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Server, enter, eventually, roomcast, run};

struct Sidecar {
    port: u16,
    /// Each as its method, path and body. A refused one starts with `refused`.
    calls: Arc<Mutex<Vec<String>>>,
}

impl Sidecar {
    fn start(ports: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let sidecar = Self { port: listener.local_addr().unwrap().port(), calls: Arc::default() };
        let calls = sidecar.calls.clone();
        // At first the GameServer has not been scheduled, and so has no address.
        let mut status = json!({ "state": "Starting" });
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                answer(stream.unwrap(), &status, &calls);
                status = json!({ "state": "Scheduled", "address": "127.0.0.1", "ports": ports });
            }
        });
        sidecar
    }

    fn serve(&self, flags: &[&str]) -> Command {
        let mut command = roomcast(&[&["serve", "--agones"], flags].concat());
        command.env("AGONES_SDK_HTTP_PORT", self.port.to_string());
        command
    }

    fn count(&self, call: &str) -> usize {
        self.calls.lock().unwrap().iter().filter(|made| made.starts_with(call)).count()
    }
}

fn answer(stream: TcpStream, status: &Value, calls: &Mutex<Vec<String>>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.to_owned()));
    let mut body = String::new();
    let length = header("content-length: ").map_or(0, |length| length.parse().unwrap());
    let (Ok(_), Some(line)) = (reader.by_ref().take(length).read_to_string(&mut body), head.first()) else {
        return;
    };

    let is_json = header("content-type: ").as_deref() == Some("application/json");
    let fields = serde_json::from_str::<serde_json::Map<_, _>>(&body).ok().filter(|_| is_json);
    let is_count = |(name, value): (&String, &Value)| {
        ["count", "capacity", "countDiff"].contains(&&**name)
            && value.as_str().is_some_and(|n| n.parse::<i64>().is_ok())
    };
    let call = line.trim_end_matches(" HTTP/1.1");
    let reply = match (call, fields) {
        ("GET /gameserver", None) => Some(json!({ "object_meta": { "name": "mock" }, "status": status })),
        ("POST /ready" | "POST /health" | "POST /shutdown", Some(fields)) if fields.is_empty() => {
            Some(json!({}))
        }
        ("PATCH /v1beta1/counters/players", Some(fields)) if fields.iter().all(is_count) => {
            Some(fields.into())
        }
        _ => None,
    };
    calls.lock().unwrap().push(format!("{}{call} {body}", if reply.is_some() { "" } else { "refused " }));
    let (code, reply) = reply.map_or((400, String::new()), |reply| (200, reply.to_string()));
    let head = format!("HTTP/1.1 {code} X\r\nConnection: close\r\nContent-Length: {}", reply.len());
    let _ = write!(reader.get_mut(), "{head}\r\n\r\n{reply}");
}

#[test]
fn the_sidecar_hears_ready_health_players_and_shutdown() {
    let free = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let sidecar = Sidecar::start(json!([{ "name": "default", "port": free.port() }]));
    let mut server = Server::start_from(&mut sidecar.serve(&["--listen", &free.to_string()]));
    assert_eq!((sidecar.count("GET /gameserver"), sidecar.count("POST /ready")), (2, 1));
    let _client = enter(server.join("a").token());
    let counted = r#"PATCH /v1beta1/counters/players {"capacity":"1024","count":"1"}"#;
    eventually("the count", || {
        (sidecar.count(counted) == 1 && sidecar.count("POST /health") >= 2).then_some(())
    });
    assert_eq!(sidecar.count("POST /shutdown"), 0);
    server.signal("INT");
    assert_eq!(server.exit_status(), Some(0));
    assert_eq!((sidecar.count("POST /shutdown"), sidecar.count("refused")), (1, 0));
}

#[test]
fn each_loop_takes_its_public_port_from_the_game_server() {
    let ports = json!([{ "name": "http", "port": 7001 }, { "name": "a", "port": 7500 }, { "name": "b", "port": 7123 }]);
    let sidecar = Sidecar::start(ports);
    let server = Server::start_from(&mut sidecar.serve(&["--threads", "2"]));
    let addresses = ["a", "b"].map(|room| server.join(room).token().addresses()[0].to_string());
    assert_eq!(addresses, ["127.0.0.1:7500", "127.0.0.1:7123"]);

    let too_many = run(&mut sidecar.serve(&["--threads", "3"]));
    assert!(too_many.status == Some(1) && too_many.stderr.contains("2 ports for 3 threads"), "{too_many:?}");
    assert_eq!(run(sidecar.serve(&[]).env_remove("AGONES_SDK_HTTP_PORT")).status, Some(2));
}
