//! A game with queues whose rooms log who enters and leaves them, and the players who call it.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use roomcast::cli::Cli;
use roomcast::schema::Definition;
use roomcast::{App, Event, Game, Joiner, PlayerId, Reason, Room, Schema, UdpClient};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Reply, SECRET, Server, eventually, next_event, roomcast, run};

/// A `Match` is encoded as its `map`, in two bytes.
const SCHEMA: &str = r#"<schema name="league">
    <entity name="Player"><int name="elo" min="0" max="3000" default="1000" saved="true"/></entity>
    <room-type name="Match"><ushort name="map" default="7"/></room-type>
    <queue name="duel" size="2" room-type="Match"/>
    <queue name="doubles" size="4" teams="2"/>
    <queue name="squads" size="8" teams="2" room-type="Match"/>
    <queue name="ranked" size="2" rating="elo" rating-window="100" widen-per-second="100"/>
    <queue name="slow" size="4" timeout-seconds="7"/>
    <queue name="brief" size="4" timeout-seconds="1"/>
</schema>"#;

/// The game refuses this map.
pub const CLOSED_MAP: u16 = 9999;

pub fn schema() -> Schema {
    Definition::parse("league.xml", SCHEMA.as_bytes()).unwrap().schema()
}

struct Witness;

impl Witness {
    fn note(room: &Room, mut line: Value) {
        line["room"] = room.name().into();
        line["process"] = std::process::id().into();
        let mut log = std::fs::File::options().append(true).open("rooms.log").unwrap();
        log.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

impl Game for Witness {
    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        let data = serde_json::from_slice::<Value>(joiner.user_data).ok();
        let map = room.options().map(|options| u16::from_le_bytes(options.bytes().try_into().unwrap()));
        Self::note(room, json!({ "joined": joiner.client_id.to_string(), "data": data, "map": map }));
        Ok(())
    }

    fn leave(&mut self, room: &mut Room, player: PlayerId, _: Reason) {
        Self::note(room, json!({ "left": room.client_id(player).unwrap().to_string() }));
    }
}

#[test]
#[ignore = "the game's `main`, which other tests run as a process of its own"]
fn main() {
    let Ok(flags) = std::env::var("LEAGUE_FLAGS") else { return };
    let app = App::new(schema(), |_| Witness).allow_create(|_, options| {
        if options.bytes() == CLOSED_MAP.to_le_bytes() { Err("that map is closed".into()) } else { Ok(()) }
    });
    let arguments = ["league", "serve"].into_iter().chain(flags.split_whitespace());
    assert_eq!(Cli::new(app).main_with(arguments), std::process::ExitCode::SUCCESS);
}

/// The working folder of the game's servers, with the store that they share.
pub struct League(TempDir);

impl League {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, contents) in [("league.xml", SCHEMA), ("secret", SECRET), ("rooms.log", "")] {
            std::fs::write(folder.path().join(name), contents).unwrap();
        }
        Self(folder)
    }

    pub fn server(&self, flags: &str) -> Server {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "queues_game::main", "--ignored"]).current_dir(&self.0);
        let flags = format!("--auth=guest --store=sqlite:league.sqlite --secret-file=secret {flags}");
        Server::start_from(command.env("LEAGUE_FLAGS", flags))
    }

    pub fn set_rating(&self, player: &Player, elo: u32) {
        std::fs::write(self.0.path().join("save.json"), json!({ "fields": { "elo": elo } }).to_string())
            .unwrap();
        let mut import = roomcast(&["saves", "import", &player.id, "save.json", "--schema=league.xml"]);
        let finished = run(import.arg("--store=sqlite:league.sqlite").current_dir(&self.0));
        assert_eq!(finished.status, Some(0), "{finished:?}");
    }

    /// Returns what the rooms have seen, in order.
    pub fn log(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.0.path().join("rooms.log")).unwrap();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn last_join(&self, player: &Player) -> Value {
        self.log().into_iter().rfind(|line| line["joined"] == *player.id).unwrap()
    }
}

/// A guest who has signed in.
pub struct Player {
    pub id: String,
    bearer: String,
}

impl Player {
    pub fn sign_in(server: &Server, number: usize) -> Self {
        let body = json!({ "device_secret": format!("the-secret-of-device-{number:016}") }).to_string();
        let answer = eventually("a sign-in", || {
            Some(server.request("POST /v1/auth/guest", &[], &body))
                .filter(|reply| ![429, 503].contains(&reply.status))
        });
        let text = |key: &str| answer.json()[key].as_str().unwrap_or_else(|| panic!("{answer:?}")).to_owned();
        Self { id: text("client_id"), bearer: format!("Authorization: Bearer {}", text("session")) }
    }

    pub fn several<const N: usize>(server: &Server) -> [Self; N] {
        std::array::from_fn(|number| Self::sign_in(server, number))
    }

    pub fn call(&self, server: &Server, line: &str, body: Value) -> Reply {
        Reply::read(self.send(server.http, line, &body).unwrap())
    }

    /// Sends a request, and returns without its answer.
    pub fn send(&self, to: SocketAddr, line: &str, body: &Value) -> std::io::Result<TcpStream> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let head =
            format!("Host: {to}\r\n{}\r\nConnection: close\r\nContent-Length: {}", self.bearer, body.len());
        let mut stream = TcpStream::connect(to)?;
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes())?;
        Ok(stream)
    }

    /// Starts a call to a queue.
    pub fn queue(&self, server: &Server, name: &str) -> TcpStream {
        self.queue_with(server, json!({ "queue": name }))
    }

    pub fn queue_with(&self, server: &Server, body: Value) -> TcpStream {
        self.send(server.http, "POST /v1/queue", &body).unwrap()
    }

    pub fn join_party(&self, server: &Server, code: &Value) -> Reply {
        self.call(server, "POST /v1/party/join", json!({ "code": code }))
    }
}

/// Returns the party's code.
pub fn form_party(server: &Server, members: &[&Player]) -> Value {
    let code = members[0].call(server, "POST /v1/party", Value::Null).json()["code"].clone();
    for member in &members[1..] {
        let joined = member.join_party(server, &code);
        assert_eq!(joined.status, 200, "{joined:?}");
    }
    code
}

#[track_caller]
pub fn await_waiting(server: &Server, queue: &str, calls: usize) {
    let series = format!("roomcast_queue_waiting{{queue=\"{queue}\"}}");
    eventually("the calls to wait", || (server.metric(&series) == calls as f64).then_some(()));
}

/// Checks that a call is still unanswered after several rounds.
#[track_caller]
pub fn assert_waits(call: &TcpStream) {
    call.set_read_timeout(Some(Duration::from_millis(800))).unwrap();
    assert!(call.peek(&mut [0]).is_err(), "{:?}", Reply::read(call.try_clone().unwrap()));
}

#[track_caller]
pub fn enter(answer: &Reply) -> UdpClient {
    let mut client = UdpClient::connect(schema(), answer.token()).unwrap();
    let first = next_event(&mut client, |_| true);
    assert!(matches!(first, Event::Roster(_)), "{first:?}");
    client
}
