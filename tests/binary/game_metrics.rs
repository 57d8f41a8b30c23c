//! A game's own metrics, on a server that has several event loops.

use std::process::Command;

use roomcast::cli::Cli;
use roomcast::metrics::{Counter, GaugeShare, Histogram, Labelled, Metrics};
use roomcast::{App, Game, Joiner, PlayerId, Refusal, Room, Vec3};
use roomcast_tools::games::arena;

use crate::support::{Server, ending, enter, eventually};

/// A move closes the room `closing`, and panics in any other room.
struct Measured {
    joins: Labelled<Counter>,
    name_bytes: Histogram,
    monsters: GaugeShare,
}

impl Game for Measured {
    fn join(&mut self, room: &mut Room, _: &Joiner<'_>) -> Result<(), String> {
        self.joins.get(room.name()).add(1);
        self.name_bytes.observe(room.name().len() as f64);
        self.monsters.set(5);
        Ok(())
    }

    fn allow_move(&mut self, room: &mut Room, _: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        assert_eq!(room.name(), "closing");
        room.close();
        Ok(to)
    }
}

#[test]
#[ignore = "the game's `main`, which another test runs as a process of its own"]
fn main() {
    if std::env::var_os("MEASURED_GAME").is_none() {
        return;
    }
    let metrics = Metrics::new();
    let joins = metrics.counter_by("game_joins", "Joins.", "room", &["closing"]).unwrap();
    let name_bytes = metrics.histogram("game_name_bytes", "Lengths of names.", &[5.0]).unwrap();
    let monsters = metrics.gauge("game_monsters", "Living monsters.").unwrap();
    let app = App::new(arena::SCHEMA, move |_| Measured {
        joins: joins.clone(),
        name_bytes: name_bytes.clone(),
        monsters: monsters.share(),
    });
    Cli::new(app).metrics(metrics).main_with(["measured", "serve", "--threads", "2"]);
}

#[test]
fn they_are_summed_over_loops_and_a_room_takes_its_share_away_when_it_ends() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "game_metrics::main", "--ignored"]).env("MEASURED_GAME", "1");
    let server = Server::start_from(&mut command);
    assert_eq!(server.metric("game_joins_total{room=\"closing\"}"), 0.0);

    let [closing, panicking, _staying] =
        ["closing", "panic", "stay"].map(|room| enter(server.join(room).token()));
    let page = server.get("/metrics").body;
    for line in [
        "game_joins_total{room=\"closing\"} 1",
        "game_joins_total{room=\"other\"} 2",
        "game_name_bytes_bucket{le=\"5.0\"} 2",
        "game_name_bytes_sum 16.0",
        "game_monsters 15",
        "roomcast_rooms 3",
    ] {
        assert!(page.lines().any(|served| served == line), "no {line} in {page}");
    }
    assert!(page.ends_with("\n# EOF\n") && page.matches("# EOF").count() == 1, "{page}");

    for (mut client, left) in [(closing, 10.0), (panicking, 5.0)] {
        client.move_to(Vec3::X).unwrap();
        client.flush();
        ending(&mut client);
        eventually("the room's share to leave", || (server.metric("game_monsters") == left).then_some(()));
    }
}
