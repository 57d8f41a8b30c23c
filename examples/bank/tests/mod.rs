//! Short runs of the trials.

mod protocol;
// The same rules, built with a schema that has grown.
#[expect(clippy::duplicate_mod)]
#[path = "../game.rs"]
mod grown_game;

use std::process::ExitCode;

use roomcast::App;
use roomcast::cli::Cli;

use crate::harness::{Build, DatabaseKind, exit_with_trial};
use crate::trials::cluster::Fault;
use crate::trials::{Report, cluster, crashes, handover};

const BUILD: Build = Build(&["--exact", "tests::serve_bank", "--ignored", "--nocapture"]);
const GROWN_BUILD: Build = Build(&["--exact", "tests::serve_grown_bank", "--ignored", "--nocapture"]);

fn serve(app: App) {
    if std::env::var_os("BANK_IN_TRIAL").is_some() {
        exit_with_trial();
        assert_eq!(Cli::new(app).main_with(["bank", "serve"]), ExitCode::SUCCESS);
    }
}

#[test]
#[ignore = "the game's server, which other tests run as a process of its own"]
fn serve_bank() {
    serve(crate::game::app());
}

#[test]
#[ignore = "a newer build of the game's server, which other tests run as a process of its own"]
fn serve_grown_bank() {
    serve(grown_game::app());
}

#[track_caller]
fn assert_passed(report: &Report, have_happened: &[&str]) {
    assert!(report.failures.is_empty(), "{report:?}");
    for &name in have_happened {
        assert!(report.figures[name].as_u64() > Some(0), "no {name} in {report:?}");
    }
}

#[test]
fn kills_lose_no_gold_and_no_confirmed_trade() {
    let report = crashes::Plan { kills: 5, bots: 24 }.run(BUILD, 1).unwrap();
    assert_passed(&report, &["trades", "drops", "pickups", "donations", "room_changes"]);
}

#[test]
fn the_bots_notice_a_server_that_forgets_their_trades() {
    let report = crashes::Plan { kills: 2, bots: 24 }.run_on("none", BUILD, 1).unwrap();
    assert!(report.figures["confirmed_trades_lost"].as_u64() > Some(0), "{report:?}");
    assert!(report.failures.iter().any(|failure| failure.contains("were lost")), "{report:?}");
}

#[test]
#[ignore = "needs PostgreSQL and Valkey"]
fn a_server_that_was_paused_or_cut_off_overwrites_nothing() {
    let plan = cluster::Plan { faults: vec![Fault::StallBoth, Fault::Pause], rounds: 1, bots: 24 };
    assert_passed(&plan.run(BUILD, 1).unwrap(), &["commits_fenced", "room_changes"]);
}

#[test]
#[ignore = "needs PostgreSQL and Valkey"]
fn a_room_on_postgresql_moves_with_its_bots() {
    let plan = handover::Plan { bots: 40, store: DatabaseKind::Postgres };
    assert_passed(&plan.run([BUILD; 2], 1).unwrap(), &["drops", "donations"]);
}

#[test]
#[ignore = "needs Valkey"]
fn a_room_moves_to_a_newer_build_with_its_bots() {
    let plan = handover::Plan { bots: 40, store: DatabaseKind::Sqlite };
    assert_passed(&plan.run([BUILD, GROWN_BUILD], 1).unwrap(), &["drops", "donations"]);
}
