//! `swarm` in the binary of a user's own game: with the game's own bot, and with bots that wander.

use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use roomcast::cli::{Bot, BotContext, Cli};
use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
use roomcast::{
    App, ClientId, EffectId, EffectPool, Event, FarDetail, Game, Interpolation, Joiner, Movement, Pending,
    PlayerId, Refusal, Room, Schema, Sectors, Vec3,
};
use serde_json::Value;

use crate::support::{Finished, Process, Server, eventually, read_to_line, run};

const POSITION: FieldDef = FieldDef::new("position", FieldType::vector([Scale::new(-100.0, 100.0, 0.01); 3]));
const SCHEMA: Schema = Schema::new("park", 1, &[KindDef::new("Player", &[POSITION])]);

/// A game whose rules depend on the room's name.
struct Park;

fn open(room: &mut Room) -> Park {
    room.add_effect_pool(EffectPool::new("wave", 200)).unwrap();
    room.set_max_spectators(2);
    match room.name() {
        "inputs" => room.set_movement(Movement::Inputs),
        "slow" => room.set_movement(Movement::TopSpeed(0.5)),
        "far" => {
            room.set_sectors(Sectors::new(32.0)).unwrap();
            room.set_far_detail(SCHEMA.kind("Player"), FarDetail::new(4, 0.64)).unwrap();
        }
        "small" => room.set_max_players(2),
        _ => room.set_movement(Movement::TopSpeed(6.0)),
    }
    Park
}

impl Game for Park {
    fn joins_as_spectator(&mut self, room: &mut Room, _: ClientId, _: &[u8]) -> bool {
        room.name() == "stage" && room.players().len() == 4
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        let player = joiner.player;
        match room.name() {
            "far" => room.set_position(player, Vec3::X * [-60.0, 60.0][player.get() as usize % 2]).unwrap(),
            "fog" | "delayed-fog" => room.set_position(player, Vec3::ONE).unwrap(),
            "hidden" => room.set_hidden(player, true).unwrap(),
            _ => {}
        }
        Ok(())
    }

    fn allow_move(&mut self, room: &mut Room, player: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        match room.name() {
            "lifted" => return Ok(to.with_y(to.y + 0.05)),
            "gate" if player.get().is_multiple_of(2) => {
                room.transfer(player, "garden".parse().unwrap(), &[]).unwrap()
            }
            "strict" => room.kick(player, "keep off the grass"),
            _ => {}
        }
        Ok(to)
    }

    fn tick(&mut self, room: &mut Room) {
        if room.name() == "river" {
            let at = Vec3::X * (room.time().as_secs_f32() % 50.0);
            room.for_each_player(|room, player| room.set_position(player, at).unwrap());
        } else if room.name().ends_with("fog") {
            let is_hidden = room.time().as_millis() % 500 < 250;
            room.for_each_player(|room, player| room.set_hidden(player, is_hidden).unwrap());
        }
    }
}

/// Walks to a place of its own, and makes one call. The room's name can give it a fault.
#[derive(Default)]
struct Waver {
    wave: Option<Pending<EffectId>>,
    has_waved: bool,
}

impl Bot for Waver {
    fn tick(&mut self, bot: &mut BotContext<'_>) {
        match bot.client.room() {
            Some("buggy") if bot.index() == 1 => panic!("the bot has a bug"),
            Some("brief") if bot.index() == 1 => return bot.client.leave(),
            Some("exodus") if bot.index() > 0 => return bot.client.leave(),
            Some("sleepy") => std::thread::sleep(Duration::from_millis(30)),
            Some("fog") => return,
            Some("delayed-fog") => {
                return bot.client.set_interpolation(Interpolation::default().delay_events(true));
            }
            Some("delayed") => bot.client.set_interpolation(Interpolation::default().delay_events(true)),
            _ => {}
        }
        bot.walk_towards(Vec3::new(500.0, 0.0, bot.index() as f32), 5.0);
        if !std::mem::replace(&mut self.has_waved, true) {
            self.wave = Some(bot.client.play_effect("wave", bot.position()));
            let roll = bot.rng.below(1_000_000);
            bot.count("dice", roll as u64);
        }
        if let Some(result) = self.wave.as_mut().and_then(Pending::try_take) {
            self.wave = None;
            bot.count("waves", result.is_ok().into());
        }
    }

    fn event(&mut self, bot: &mut BotContext<'_>, event: Event) {
        match event {
            Event::Roster(_) => bot.count("joined", 10),
            Event::Moved { .. } => bot.count("positions", 1),
            _ => {}
        }
    }
}

#[test]
#[ignore = "the game's `main`, which other tests run as a process of its own"]
fn main() {
    let Ok(line) = std::env::var("PARK_LINE") else { return };
    let cli = Cli::new(App::new(SCHEMA, open));
    let cli = if std::env::var_os("PARK_HAS_BOT").is_some() { cli.bot(Waver::default) } else { cli };
    let status = cli.main_with(["park"].into_iter().chain(line.split(' ')));
    std::process::exit((0..=2).find(|&code| ExitCode::from(code) == status).unwrap().into());
}

fn park(line: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "own_bots::main", "--ignored", "--nocapture"]).env("PARK_LINE", line);
    command
}

fn serve() -> Server {
    Server::start_from(&mut park("serve"))
}

fn wander(server: &Server, flags: &str) -> Finished {
    run(&mut park(&format!("swarm --server {} {flags}", server.url())))
}

/// Starts a swarm, and waits until it has reached a phase.
fn wander_until(server: &Server, flags: &str, phase: &str) -> Process {
    let mut swarm = park(&format!("swarm --server {} {flags}", server.url()));
    let mut swarm = Process(swarm.stderr(Stdio::piped()).spawn().unwrap());
    read_to_line(swarm.0.stderr.as_mut().unwrap(), phase);
    swarm
}

fn wave(server: &Server, flags: &str) -> Finished {
    run(park(&format!("swarm --server {} {flags}", server.url())).env("PARK_HAS_BOT", "1"))
}

/// The test harness prints its own lines before the report.
#[track_caller]
fn report(finished: Finished) -> Value {
    assert_eq!(finished.status, Some(0), "{finished:?}");
    serde_json::from_str(&finished.stdout[finished.stdout.find('{').unwrap()..]).unwrap()
}

fn number(report: &Value, pointer: &str) -> u64 {
    report.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("no {pointer} in {report}"))
}

#[test]
fn two_hundred_of_a_games_own_bots_play_and_add_their_counters_to_the_report() {
    let server = serve();
    let report = report(wave(&server, "--bots 200 --seconds 2 --json"));
    let keys = ["/joined", "/views_checked", "/views_wrong", "/counters/waves", "/counters/joined"];
    assert_eq!(keys.map(|key| number(&report, key)), [200, 200 * 199, 0, 200, 2000], "{report}");
    assert!(
        number(&report, "/moves_sent") > 200 && number(&report, "/move_to_peer_ms/samples") > 0,
        "{report}"
    );
    eventually("the bots to leave", || (server.metric("roomcast_players") == 0.0).then_some(()));
}

#[test]
fn the_seed_chooses_the_bots_random_numbers() {
    let server = serve();
    let dice = |seed| {
        number(
            &report(wave(&server, &format!("--bots 3 --seconds 1 --json --seed {seed}"))),
            "/counters/dice",
        )
    };
    let [first, again, other] = [1, 1, 2].map(dice);
    assert!(first == again && first != other, "{first} {again} {other}");
}

#[test]
fn the_latency_of_a_games_own_moves_includes_both_links() {
    let report = report(wave(&serve(), "--bots 4 --seconds 2 --latency-ms 100 --json"));
    assert!(report["move_to_peer_ms"]["p50"].as_f64().unwrap() >= 200.0, "{report}");
}

#[test]
fn a_standing_player_who_comes_into_view_has_not_moved() {
    let server = serve();
    crate::support::in_parallel(2, |case| {
        let room = ["fog", "delayed-fog"][case];
        let report = report(wave(&server, &format!("--room {room} --bots 4 --seconds 2 --json")));
        assert!(number(&report, "/counters/positions") > 0 && report["moves_seen"] == 0, "{room}: {report}");
    });
}

#[test]
fn a_bot_that_panics_ends_the_run_and_the_others_leave() {
    let server = serve();
    let finished = wave(&server, "--room buggy --bots 4 --seconds 600");
    assert_eq!(finished.status, Some(1), "{finished:?}");
    assert!(
        finished.stderr.contains("error: bot 1 has failed: it panicked: the bot has a bug"),
        "{finished:?}"
    );
    eventually("the bots to leave", || (server.metric("roomcast_players") == 0.0).then_some(()));
}

#[test]
fn a_bot_may_leave_or_delay_its_events() {
    let server = serve();
    for (room, views) in [("brief", 3 * 2), ("delayed", 4 * 3)] {
        let report = report(wave(&server, &format!("--room {room} --bots 4 --seconds 1 --json")));
        assert_eq!(
            ["/dropped", "/views_checked"].map(|key| number(&report, key)),
            [0, views],
            "{room}: {report}"
        );
    }
}

#[test]
fn without_a_bot_the_players_wander_and_the_report_claims_only_what_the_game_allows() {
    let server = serve();
    // The room, the number of views, whether any move is timed, and whether any is refused.
    let cases = [
        ("lobby", 6 * 5, Some(true), false),
        ("slow", 6 * 5, None, true),
        ("inputs", 6 * 5, Some(false), true),
        ("lifted", 6 * 5, Some(false), false),
        ("hidden", 0, Some(false), false),
        ("far", 2 * 3 * 2, None, false),
        ("gate", 2 * 3 * 2, Some(true), false),
        ("stage", 4 * 5, Some(true), false),
    ];
    crate::support::in_parallel(cases.len(), |case| {
        let (room, views, is_timed, is_refused) = cases[case];
        let report = report(wander(&server, &format!("--room {room} --bots 6 --seconds 2 --json")));
        assert_eq!(
            ["/joined", "/views_checked"].map(|key| number(&report, key)),
            [6, views],
            "{room}: {report}"
        );
        let has_samples = number(&report, "/move_to_peer_ms/samples") > 0;
        assert!(is_timed.is_none_or(|is_timed| is_timed == has_samples), "{room}: {report}");
        assert!(!is_refused || number(&report, "/moves_refused") > 0, "{room}: {report}");
    });
}

#[test]
fn players_that_the_game_never_stops_moving_are_not_wrong_views() {
    let report =
        report(wander(&serve(), "--room river --bots 6 --seconds 1 --latency-ms 40 --jitter-ms 40 --json"));
    assert_eq!(["/joined", "/views_wrong"].map(|key| number(&report, key)), [6, 0], "{report}");
}

#[test]
fn bots_follow_a_transfer_to_another_event_loop() {
    let server = Server::start_from(&mut park("serve --threads 2"));
    let report = report(wave(&server, "--room gate --bots 4 --seconds 1 --json"));
    assert_eq!(
        ["/views_checked", "/counters/joined"].map(|key| number(&report, key)),
        [2 * 2, 60],
        "{report}"
    );
    assert_eq!(server.metric("roomcast_disconnects_total{reason=\"transferred\"}"), 2.0);
}

#[test]
fn the_text_says_what_was_not_measured() {
    let finished = wander(&serve(), "--room inputs --bots 1 --seconds 3");
    for text in ["not measured", "none could be checked", "write a bot that sends them"] {
        assert!(finished.stdout.contains(text), "{finished:?}");
    }
}

#[test]
fn churning_wanderers_all_come_back() {
    let report = report(wander(&serve(), "--bots 12 --rooms 2 --seconds 3 --churn --json"));
    let [leaves, crashes, rejoins] = ["/leaves", "/crashes", "/rejoins"].map(|key| number(&report, key));
    assert!(
        rejoins > 0 && rejoins == leaves + crashes && number(&report, "/views_checked") >= 2 * 6 * 5,
        "{report}"
    );
}

#[test]
fn a_swarm_that_cannot_play_says_why() {
    let server = serve();
    for (flags, status, cause) in [
        ("--room small --bots 3 --seconds 0", 1, "room is full"),
        ("--room strict --bots 2 --seconds 30", 1, "keep off the grass"),
        ("--move storm", 2, "--move"),
    ] {
        let finished = wander(&server, flags);
        assert!(finished.status == Some(status) && finished.stderr.contains(cause), "{finished:?}");
    }
}

#[test]
#[cfg_attr(not(unix), ignore = "it sends a signal")]
fn a_server_that_dies_shortly_before_the_check_fails_the_run() {
    let server = Server::start_from(&mut park("serve --timeout-seconds 5"));
    let mut swarm = wander_until(&server, "--bots 2 --seconds 600", "playing");
    drop(server);
    swarm.signal("INT");
    read_to_line(swarm.0.stderr.as_mut().unwrap(), "error: of 2 bots, 0 failed to join and 2 were dropped");
    assert_eq!(swarm.exit_status(), Some(1));
}

#[test]
fn the_text_warns_if_the_bots_slow_the_swarm_down() {
    let finished = wave(&serve(), "--room sleepy --bots 2 --seconds 1");
    assert!(finished.stdout.contains("slow swarm"), "{finished:?}");
}

#[test]
fn bots_that_have_left_do_not_lower_the_bytes_of_each_bot() {
    let report = report(wave(&serve(), "--room exodus --bots 50 --seconds 2 --json"));
    // A bot that walks sends a datagram of more than 20 bytes in each tick.
    assert!(number(&report, "/up_bytes_per_bot_per_second") > 5 * 20, "{report}");
}

#[test]
#[cfg_attr(not(unix), ignore = "it sends a signal")]
fn a_signal_while_the_bots_are_joining_ends_the_run() {
    let server = serve();
    let mut swarm = wander_until(&server, "--bots 2 --loss 1", "joining");
    swarm.signal("INT");
    read_to_line(swarm.0.stderr.as_mut().unwrap(), "error: the swarm was interrupted");
    assert_eq!(swarm.exit_status(), Some(1));
}
