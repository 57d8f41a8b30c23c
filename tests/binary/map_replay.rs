//! The map's routes in a replay.
#![cfg(unix)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use roomcast::cli::Cli;
use roomcast::level::LevelBuilder;
use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
use roomcast::{App, ClientId, EntityId, Field, Game, Joiner, Kind, Reason, Room, Schema, Vec3};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::map::{enter_with, fields};
use crate::support::{Server, ending, eventually};

const POSITION: FieldDef = FieldDef::new("position", FieldType::vector([Scale::new(-50.0, 50.0, 0.01); 3]));
const SCHEMA: Schema = Schema::new(
    "clockwork",
    1,
    &[
        KindDef::new("Player", &[POSITION]),
        KindDef::new(
            "Clock",
            &[
                POSITION,
                FieldDef::new("ticks", FieldType::int(0, 1 << 20)),
                FieldDef::new("carrier", FieldType::ENTITY).parent(),
            ],
        ),
    ],
);
const TICKS: Field<u32> = SCHEMA.field("Clock", "ticks");
const CARRIER: Field<Option<EntityId>> = SCHEMA.field("Clock", "carrier");
const CLOCK: Kind = TICKS.kind();

/// The recording has at least this many ticks.
const LENGTH: u32 = 300;

/// A player carries a clock, which is hidden from it after each odd tick. In the working folder, the file `ran` has the number
/// of ticks that the process has run, and a tick takes a fifth of a second while the file `slow` exists. The second client
/// is a spectator, who never sees the clock.
struct Clockwork(EntityId);

impl Game for Clockwork {
    fn joins_as_spectator(&mut self, room: &mut Room, _: ClientId, _: &[u8]) -> bool {
        !room.players().is_empty()
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        if room.is_spectator(joiner.player) {
            room.set_viewpoint(joiner.player, Vec3::new(3.0, 0.0, 4.0)).unwrap();
            return room.set_hidden_from(self.0, joiner.player, true).map_err(|error| error.to_string());
        }
        room.set(self.0, CARRIER, room.avatar(joiner.player)).map_err(|error| error.to_string())
    }

    fn tick(&mut self, room: &mut Room) {
        let ticks = room.get(self.0, TICKS).unwrap() + 1;
        room.set(self.0, TICKS, ticks).unwrap();
        room.for_each_player(|room, player| room.set_hidden_from(self.0, player, ticks % 2 == 1).unwrap());
        let ran = fs::OpenOptions::new().create(true).append(true).open("ran").unwrap();
        std::io::Write::write_all(&mut &ran, b".").unwrap();
        if Path::new("slow").exists() {
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

#[test]
#[ignore = "the game's `main`, which other tests run as a process of its own"]
fn main() {
    let Ok(arguments) = std::env::var("CLOCKWORK") else { return };
    let mut builder = LevelBuilder::new();
    builder.add_box(Vec3::ZERO, Vec3::splat(2.0));
    let level = builder.build().unwrap();
    let app = App::new(SCHEMA, move |room| {
        room.show_walls(level.walls());
        room.set_max_spectators(1);
        Clockwork(room.spawn(CLOCK, Vec3::ZERO).unwrap())
    });
    assert_eq!(Cli::new(app).main_with(arguments.split(' ')), std::process::ExitCode::SUCCESS);
}

struct Recording {
    folder: TempDir,
    file: PathBuf,
}

fn start(folder: &Path, arguments: &str) -> Server {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "map_replay::main", "--ignored"]).current_dir(folder);
    Server::start_from(command.env("CLOCKWORK", format!("clockwork {arguments}")))
}

fn ticks_run(folder: &Path) -> u64 {
    fs::metadata(folder.join("ran")).map_or(0, |file| file.len())
}

impl Recording {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = start(folder.path(), "serve --record=recordings --tick-rate=240");
        let mut client = enter_with(SCHEMA, &server.join("lobby"));
        eventually("enough ticks", || {
            client.wait(Duration::from_millis(10));
            (ticks_run(folder.path()) > LENGTH.into()).then_some(())
        });
        Self::finish(server, folder)
    }

    fn finish(mut server: Server, folder: TempDir) -> Self {
        server.signal("INT");
        assert_eq!(server.exit_status(), Some(0));
        let file = fs::read_dir(folder.path().join("recordings")).unwrap().next().unwrap().unwrap().path();
        Self { folder, file }
    }

    fn replay(&self) -> Server {
        let name = self.file.file_name().unwrap().display();
        start(self.folder.path(), &format!("replay recordings/{name} --http=127.0.0.1:0"))
    }

    fn ticks_run(&self) -> u64 {
        ticks_run(self.folder.path())
    }
}

#[test]
fn a_replay_has_the_inspector_a_view_and_walls_and_steps_without_rewinding() {
    let recording = Recording::new();
    let replay = recording.replay();
    let mut ran = recording.ticks_run();
    for (tick, ticks_needed) in [(200, 200), (201, 1), (200, 0), (199, 0), (150, 0), (202, 1), (20, 20)] {
        let frame = replay.get(&format!("/v1/map/room?name=lobby&tick={tick}&viewer=1&entity=0")).json();
        assert_eq!(
            fields(&frame, "value"),
            json!({ "position": [0.0, 0.0, 0.0], "ticks": tick, "carrier": "1v0" })
        );
        assert_eq!(frame["inspected"]["parent"], frame["players"][0]["entity"]);
        let is_seen = tick % 2 == 0;
        assert_eq!([&frame["inspected"]["seen"], &fields(&frame, "sent")["ticks"]], [is_seen; 2]);
        assert_eq!(frame["entities"].as_array().unwrap().len(), usize::from(is_seen));
        assert_eq!(frame["first_differing_tick"], Value::Null);
        ran += ticks_needed;
        assert_eq!(recording.ticks_run(), ran, "at tick {tick}");
    }
    assert_eq!(replay.get("/v1/map/level?name=lobby").json()["walls"].as_array().unwrap().len(), 4);
    replay.get("/v1/map/room?name=cellar&tick=1").assert_error(404, "not_found");
}

#[test]
fn a_spectator_is_listed_found_viewed_as_and_kicked_and_its_replay_lists_it_too() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), "serve --record=recordings --timeout-seconds=600");
    let _player = enter_with(SCHEMA, &server.join("lobby"));
    let grant = server.join("lobby");
    let client = grant.json()["client_id"].clone();
    let mut spectator = enter_with(SCHEMA, &grant);
    let check = |frame: &Value| {
        let listed = |index: usize| {
            json!(["id", "spectator", "entity", "at"].map(|key| &frame["players"][index][key]))
        };
        assert_eq!(listed(0), json!([1, null, 1, [0.0, 0.0, 0.0]]));
        assert_eq!(listed(1), json!([2, true, null, [3.0, 0.0, 4.0]]));
        assert_eq!(frame["players"][1]["client"], client);
        assert_eq!([&frame["viewer"], &frame["entities"]], [&json!(2), &json!([])]);
    };
    let view = "/v1/map/room?name=lobby&viewer=2";
    let live = server.get(view).json();
    check(&live);
    assert!(live["players"][1]["link"].is_object(), "{live}");
    let found = server.get(&format!("/v1/map/find?id={}", client.as_str().unwrap())).json();
    assert_eq!(
        found["found"],
        json!([{ "room": "lobby", "player": 2, "client": client, "spectator": true }])
    );

    // The spectator may have joined after the frame's tick, but it is in the room at the next one.
    let tick = live["tick"].as_u64().unwrap() + 1;
    eventually("another tick", || (ticks_run(folder.path()) > tick + 1).then_some(()));
    let kick = json!({ "room": "lobby", "client": client }).to_string();
    assert_eq!(server.request("POST /v1/kick", &[], &kick).status, 204);
    assert_eq!(ending(&mut spectator), Reason::Kicked);

    let recording = Recording::finish(server, folder);
    check(&recording.replay().get(&format!("{view}&tick={tick}")).json());
}

#[test]
fn a_replay_answers_during_a_seek_and_drops_a_seek_that_its_page_has_replaced() {
    let recording = Recording::new();
    let mut replay = recording.replay();
    let slow = recording.folder.path().join("slow");
    fs::write(&slow, "").unwrap();
    let ran = recording.ticks_run();
    let seek = |tick: u32, page: &str| replay.get(&format!("/v1/map/room?tick={tick}&page={page}&entity=0"));
    std::thread::scope(|scope| {
        let far = scope.spawn(|| seek(LENGTH, "a"));
        eventually("the seek to begin", || (recording.ticks_run() > ran).then_some(()));
        let other = scope.spawn(|| seek(5, "b"));
        for route in ["/v1/map/server", "/v1/map/level", "/"] {
            assert_eq!(replay.get(route).status, 200);
        }
        eventually("the seek to go on", || (recording.ticks_run() > ran + 3).then_some(()));
        assert!(!far.is_finished());
        let near = scope.spawn(|| seek(3, "a"));
        far.join().unwrap().assert_error(409, "outdated");
        fs::remove_file(&slow).unwrap();
        assert_eq!(
            [near, other].map(|seek| fields(&seek.join().unwrap().json(), "value")["ticks"].clone()),
            [3, 5]
        );
    });
    replay.signal("INT");
    assert_eq!(replay.exit_status(), Some(0));
}

#[test]
fn a_replay_names_its_damage_and_where_the_playable_part_ends() {
    let recording = Recording::new();
    let whole = recording.replay().get("/v1/map/server").json();
    assert_eq!(whole["replay"]["damage"], Value::Null);
    let mut bytes = fs::read(&recording.file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    for (bytes, cause) in [(&bytes[..], "is damaged"), (&bytes[..bytes.len() - 1], "is cut short")] {
        fs::write(&recording.file, bytes).unwrap();
        let overview = recording.replay().get("/v1/map/server").json();
        let ticks = overview["replay"]["ticks"].as_u64().unwrap();
        let damage = overview["replay"]["damage"].as_str().unwrap();
        assert!(damage.contains(cause) && damage.contains(&format!("up to tick {ticks} ")), "{damage}");
        assert!(
            ticks <= whole["replay"]["ticks"].as_u64().unwrap() && overview["instance"] != whole["instance"]
        );
    }
}
