//! A game with room types, whose players give it commands as chat lines, and get chat lines back.

use std::collections::VecDeque;
use std::process::Command;
use std::time::Duration;

use roomcast::cli::Cli;
use roomcast::{
    App, ClientId, Event, Game, GroupDestination, Incoming, PlayerId, Recipient, Refusal, Request, Room,
    RoomOptions, SavedState, To, UdpClient,
};
use serde_json::Value;

use self::protocol::{Chat, Count, CountResult, Dungeon, Map, Notes, SCHEMA};
use crate::diary::now;
use crate::support::{BEARER, Reply, SECRET, Server, eventually, file, next_event};

#[path = "../lobby/protocol.rs"]
mod protocol;

#[derive(Default)]
struct Town {
    /// The wall-clock times of the latest ticks.
    ticks: VecDeque<Duration>,
}

fn say(room: &mut Room, text: &str) {
    room.send(To::Everyone, &Chat { text }).unwrap();
}

fn chat(message: Incoming<'_>) -> &str {
    message.read::<Chat<'_>>().unwrap().unwrap().text
}

impl Game for Town {
    fn message(&mut self, room: &mut Room, _: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        let client = |id: &str| Recipient::Client(ClientId(id.parse().unwrap()));
        match Vec::from_iter(chat(message).split(' '))[..] {
            ["shout", text] => room.post(Recipient::Topic("global"), &Chat { text })?,
            ["whisper", to, text] => room.post(client(to), &Chat { text })?,
            ["stamp", to] => room.post(client(to), &Chat { text: &format!("@{}", now().as_micros()) })?,
            ["options"] => say(room, &format!("{:?}", room.options().and_then(RoomOptions::read::<Dungeon>))),
            ["lock"] => {
                room.set_locked(true);
                say(room, "locked");
            }
            ["publish"] => room.set_public(true),
            ["motto", text] => room.set_metadata("motto", text)?,
            ["go", to] => {
                let options = RoomOptions::new(&SCHEMA, &Dungeon { map: Map::Forest, size: 2 })?;
                let to = GroupDestination::new(to.parse().unwrap()).options(options);
                room.transfer_group(&Vec::from(room.players()), to, |_: &mut Self, room, result| {
                    if let Err(refused) = result {
                        say(room, &format!("stays {}", refused.reason.label()));
                    }
                })?;
            }
            _ => return Err(Refusal::Unknown),
        }
        Ok(())
    }

    fn topic_message(&mut self, room: &mut Room, _: &str, message: Incoming<'_>) {
        say(room, chat(message));
    }

    /// Replaces a time stamp with the number of ticks that have begun here since then. That includes the present one.
    fn allow_direct_message(&mut self, room: &mut Room, _: PlayerId, message: Incoming<'_>) -> bool {
        let Some(micros) = chat(message).strip_prefix('@') else { return true };
        let sent = Duration::from_micros(micros.parse().unwrap());
        say(room, &(1 + self.ticks.iter().filter(|&&tick| tick > sent).count()).to_string());
        false
    }

    fn backend_call(&mut self, room: &mut Room, request: Request<'_>) -> Result<(), Refusal> {
        let (Count { later }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        if room.is_locked() {
            return Err(Refusal::Game(7));
        } else if !later {
            room.answer(responder, &CountResult { players: room.players().len() as u32 })?;
        }
        Ok(())
    }

    fn save(&self, state: &mut SavedState<'_>) {
        state.write(&Notes { visits: 1 });
    }

    fn tick(&mut self, _: &mut Room) {
        self.ticks.truncate(1000);
        self.ticks.push_front(now());
    }
}

#[test]
#[ignore = "the game's `main`, which other tests run as a process of its own"]
fn main() {
    let Ok(arguments) = std::env::var("TOWN_ARGUMENTS") else { return };
    let version = std::env::var("TOWN_VERSION").map_or(1, |version| version.parse().unwrap());
    let mut schema = SCHEMA.versions(version, version).call_timeouts(&[(1, 2000)]);
    schema.saves_rooms = arguments.contains("--store") || arguments.starts_with("replay");
    let app = App::new(schema, |room| {
        if let Some(Dungeon { size, .. }) = room.options().and_then(RoomOptions::read) {
            room.set_max_players(size.into());
        }
        room.join_topic("global").unwrap();
        Town::default()
    });
    let app = app.allow_create(|_, options| match options.read() {
        Some(Dungeon { size: 8, .. }) => Err("eight are too many; choose fewer".into()),
        _ => Ok(()),
    });
    let status = Cli::new(app).main_with(["town"].into_iter().chain(arguments.split_whitespace()));
    assert_eq!(status, std::process::ExitCode::SUCCESS);
}

pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "town::main", "--ignored"]).env("TOWN_ARGUMENTS", arguments);
    command
}

/// Starts a server that has a secret, and that anyone may join. It saves its rooms only if the flags name a store.
pub fn start(flags: &str) -> Server {
    start_version(1, flags)
}

/// Starts a server that takes only clients with this version of the schema.
pub fn start_version(version: u32, flags: &str) -> Server {
    let secret = file(SECRET);
    let mut command = command(&format!("serve --open --timeout-seconds=600 {flags}"));
    Server::start_from(
        command.env("ROOMCAST_SECRET_FILE", secret.path()).env("TOWN_VERSION", version.to_string()),
    )
}

/// Joins as a player, who has no secret.
pub fn join(server: &Server, body: Value) -> Reply {
    server.request("POST /v1/join", &[], &body.to_string())
}

pub fn call(server: &Server, room: &str, body: Value) -> Reply {
    server.request(&format!("POST /v1/rooms/{room}/call"), &[BEARER], &body.to_string())
}

pub struct Player {
    pub client: UdpClient,
    pub id: String,
    /// The address of the event loop that it has entered first.
    pub address: std::net::SocketAddr,
}

impl Player {
    #[track_caller]
    pub fn enter(reply: &Reply) -> Self {
        let token = reply.token();
        let address = token.addresses()[0];
        let mut client = UdpClient::connect(SCHEMA, token).unwrap();
        let first = next_event(&mut client, |_| true);
        assert!(matches!(first, Event::Roster(_)), "{first:?}");
        Self { client, id: reply.json()["client_id"].as_str().unwrap().into(), address }
    }

    pub fn say(&mut self, text: &str) {
        self.client.send(&Chat { text }).unwrap();
        self.client.flush();
    }

    #[track_caller]
    pub fn hear(&mut self) -> String {
        match next_event(&mut self.client, |event| {
            matches!(event, Event::Message(_) | Event::Disconnected(_))
        }) {
            Event::Message(mail) => mail.read::<Chat<'_>>().unwrap().unwrap().text.into(),
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn ask(&mut self, text: &str) -> String {
        self.say(text);
        self.hear()
    }

    #[track_caller]
    pub fn await_room(&mut self, room: &str) {
        eventually(room, || {
            self.client.wait(Duration::from_millis(10));
            while self.client.poll_event().is_some() {}
            assert_eq!(self.client.ending(), None);
            (self.client.room() == Some(room)).then_some(())
        });
    }
}
