//! Tests saved data through the binary: the store's setting, a crash, the command `saves` and the metrics.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use roomcast::schema::Definition;
use roomcast::{Reason, UdpClient};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{BEARER, Finished, SECRET, Server, ending, eventually, next_event, roomcast, run};

#[path = "../../crates/store/tests/support/postgres.rs"]
mod postgres;

const SCHEMA: &str = r#"<schema name="purse">
    <entity name="Player"><uint name="gold" max="1000" write="owner" saved="true"/></entity>
</schema>"#;

/// The working folder of a game that has no code.
struct Game {
    folder: TempDir,
    store: Option<String>,
}

impl Game {
    fn new(store: Option<String>) -> Self {
        let game = Self { folder: tempfile::tempdir().unwrap(), store };
        game.write("purse.xml", SCHEMA);
        game.write("secret", SECRET);
        game
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), contents).unwrap();
    }

    fn has(&self, name: impl AsRef<Path>) -> bool {
        self.folder.path().join(name).exists()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = roomcast(&Vec::from_iter(line.split(' ')));
        command.arg("--schema=purse.xml").current_dir(&self.folder);
        command.envs(self.store.as_ref().map(|store| ("ROOMCAST_STORE", store)));
        command
    }

    fn run(&self, line: &str) -> Finished {
        run(self.command(line).env("ROOMCAST_LISTEN", "127.0.0.1:0").env("ROOMCAST_HTTP", "127.0.0.1:0"))
    }

    fn serve(&self) -> Server {
        Server::start_from(&mut self.command("serve --secret-file=secret"))
    }

    #[track_caller]
    fn assert_refuses(&self, line: &str, status: i32, words: &str) {
        let finished = self.run(line);
        assert!(finished.status == Some(status) && finished.stderr.contains(words), "{finished:?}");
    }

    fn stored_gold(&self) -> Option<u64> {
        self.run("saves export 7").stdout.parse::<Value>().ok()?["fields"]["gold"].as_u64()
    }
}

/// The client 7.
struct Player {
    client: UdpClient,
    gold: roomcast::Field<u32>,
}

impl Player {
    fn enter(server: &Server) -> Self {
        let schema = Definition::parse("purse.xml", SCHEMA.as_bytes()).unwrap().schema();
        let body = json!({ "room": "lobby", "client_id": "7" }).to_string();
        let token = server.request("POST /v1/join", &[BEARER], &body).token();
        let mut client = UdpClient::connect(schema, token).unwrap();
        next_event(&mut client, |_| true);
        Self { client, gold: schema.field("Player", "gold") }
    }

    fn gold(&mut self) -> u32 {
        eventually("the avatar", || {
            self.client.wait(Duration::ZERO);
            self.client.get(self.client.player()?, self.gold)
        })
    }

    fn ask_for_gold(&mut self, gold: u32) {
        let avatar = self.client.avatar(self.client.player().unwrap()).unwrap();
        self.client.set(avatar, self.gold, gold).unwrap();
    }

    fn set_gold(&mut self, gold: u32) {
        self.ask_for_gold(gold);
        eventually("the change", || (self.gold() == gold).then_some(()));
    }
}

fn play_crash_and_edit(game: &Game) {
    let server = game.serve();
    let mut player = Player::enter(&server);
    assert_eq!(player.gold(), 0);
    player.set_gold(42);
    eventually("a commit", || {
        player.client.wait(Duration::ZERO);
        (server.metric("roomcast_store_oldest_unsaved_seconds") == 0.0).then_some(())
    });
    assert!(server.metric("roomcast_store_lag_seconds_count") > 0.0);
    assert!(!server.log().contains(postgres::PASSWORD));
    drop(server);
    assert_eq!(game.stored_gold(), Some(42));

    let mut server = game.serve();
    let mut player = Player::enter(&server);
    assert_eq!(player.gold(), 42);
    // PowerShell saves an export as UTF-16.
    let edited =
        format!("\u{feff}{}", game.run("saves export 7").stdout.replace("42", "43").replace('\n', "\r\n"));
    game.write("7.json", Vec::from_iter(edited.encode_utf16().flat_map(u16::to_le_bytes)));
    game.assert_refuses("saves import 7 7.json", 1, "--force");
    game.assert_refuses("saves delete 7", 1, "--force");
    assert_eq!(game.run("saves import 7 7.json --force").status, Some(0));
    player.ask_for_gold(999);
    assert_eq!(ending(&mut player.client), Reason::Fenced);
    assert_eq!(server.metric(r#"roomcast_store_failures_total{reason="fenced"}"#), 1.0);
    assert_eq!(Player::enter(&server).gold(), 43);

    if cfg!(unix) {
        server.signal("INT");
        assert_eq!(server.exit_status(), Some(0));
        assert_eq!(game.run("saves delete 7").status, Some(0));
        game.assert_refuses("saves export 7", 1, "client 7 has no save");
    }
}

#[test]
fn a_save_in_the_default_file_survives_a_crash_and_can_be_edited() {
    let game = Game::new(None);
    game.assert_refuses("saves export 7", 1, "there is no such file");
    assert!(!game.has("purse.sqlite"));
    play_crash_and_edit(&game);
    assert!(game.has("purse.sqlite"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_save_in_postgres_survives_a_crash_and_an_outage_is_logged_once() {
    let mut postgres = postgres::Postgres::start();
    let game = Game::new(Some(postgres.url()));
    play_crash_and_edit(&game);
    assert!(!game.has("purse.sqlite"));

    let server = game.serve();
    let mut player = Player::enter(&server);
    player.gold();
    postgres.crash();
    player.set_gold(5);
    eventually("retries", || {
        player.client.wait(Duration::ZERO);
        (server.metric(r#"roomcast_store_failures_total{reason="unavailable"}"#) >= 4.0).then_some(())
    });
    assert!(server.metric("roomcast_store_oldest_unsaved_seconds") > 0.5);
    postgres.run(&[]);
    eventually("the recovery", || server.log().contains("the store works again").then_some(()));
    assert_eq!(server.log().matches("Connection refused").count(), 1, "{}", server.log());
    assert_eq!(game.stored_gold(), Some(5));
}

#[test]
fn a_server_does_not_start_with_a_store_that_would_lose_saves() {
    let game = Game::new(None);
    game.assert_refuses("serve --directory=redis://127.0.0.1:1", 2, "must share their saves");
    game.assert_refuses("serve --store=purse.sqlite", 2, "write sqlite:FILE");
    drop(Server::start_from(&mut game.command("serve --store=none")));
    assert!(!game.has("purse.sqlite"));

    drop(game.serve());
    game.write("purse.xml", SCHEMA.replace("gold", "coins"));
    game.assert_refuses("serve", 1, "error: cannot use the store sqlite:purse.sqlite: the schema would lose");
    game.write("purse.sqlite", "This is not a database.");
    game.assert_refuses("serve", 1, "the file is damaged");
}

#[test]
fn a_config_file_names_the_store_and_its_password_is_not_printed() {
    let game = Game::new(None);
    std::fs::create_dir(game.folder.path().join("etc")).unwrap();
    game.write("etc/file.toml", "store = 'sqlite:saves.db'");
    game.write("7.json", r#"{"fields": {"gold": 1001}}"#);
    game.assert_refuses(
        "saves import 7 7.json --config=etc/file.toml",
        2,
        "cannot import 7.json: `gold` is 1001",
    );
    game.write("7.json", r#"{"fields": {"gold": 1000}}"#);
    assert_eq!(game.run("saves import 7 7.json --config=etc/file.toml").status, Some(0));
    assert!(game.has("etc/saves.db"));

    let game = Game::new(Some("postgres://me:hush@db/purse".into()));
    game.write("empty.toml", "");
    assert!(game.run("check empty.toml").stdout.contains(r#"store = "postgres://***@db/purse""#));
    for help in ["serve --help", "saves --help"] {
        let help = game.run(help).stdout;
        assert!(help.contains("ROOMCAST_STORE") && !help.contains("hush"), "{help}");
    }
}
