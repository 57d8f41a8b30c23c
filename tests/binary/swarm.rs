//! `swarm` and `demo`.

use serde_json::Value;

use crate::support::{Finished, SECRET, Server, eventually, file, path, roomcast, run};
use crate::tls::Certificate;

fn finish(line: &str) -> Finished {
    run(&mut roomcast(&line.split(' ').collect::<Vec<_>>()))
}

#[track_caller]
fn report(line: &str) -> Value {
    let finished = finish(&format!("{line} --json"));
    assert_eq!(finished.status, Some(0), "{finished:?}");
    assert!(!finished.stderr.contains(['\r', '\u{1b}']), "{finished:?}");
    serde_json::from_str(&finished.stdout).unwrap()
}

#[test]
fn a_demo_checks_every_view_and_reports_on_its_server() {
    let report = report("demo --bots 12 --seconds 1 --move storm");
    assert_eq!(["joined", "views_checked", "views_wrong"].map(|name| &report[name]), [12, 144, 0]);
    for name in ["moves_seen", "ticks_per_second", "down_bytes_per_bot_per_second"] {
        assert!(report[name].as_f64().unwrap() > 0.0, "{report}");
    }
}

#[test]
fn a_swarm_learns_that_the_game_is_mine_and_leaves_the_pools_empty() {
    let server = Server::start(&["--game", "mine"]);
    let report =
        report(&format!("swarm --server {} --bots 8 --seconds 2 --loss 0.1 --latency-ms 20", server.url()));
    assert!(report["views_checked"].as_u64().unwrap() > 8 * 40, "{report}");
    assert!(report["effects_played"].as_u64().unwrap() >= 8, "{report}");
    for pool in ["sessions", "effects", "monsters"] {
        eventually(pool, || {
            (server.metric(&format!("roomcast_pool_active{{pool=\"{pool}\"}}")) == 0.0).then_some(())
        });
    }
}

#[test]
fn churning_bots_all_come_back() {
    let report = report("demo --bots 12 --rooms 2 --seconds 3 --churn");
    let [leaves, crashes, rejoins] =
        ["leaves", "crashes", "rejoins"].map(|name| report[name].as_u64().unwrap());
    assert!(rejoins > 0 && rejoins == leaves + crashes, "{report}");
}

#[test]
fn a_swarm_that_does_not_fit_fails_with_the_servers_reason() {
    let server = Server::start(&["--max-players", "3"]);
    let finished = finish(&format!("swarm --server {} --bots 5 --seconds 0", server.url()));
    assert_eq!(finished.status, Some(1));
    assert!(finished.stdout.contains("3 of 5 joined"), "{finished:?}");
    assert!(finished.stderr.contains("2 failed to join") && finished.stderr.contains("full"), "{finished:?}");
}

#[test]
fn a_swarm_shows_its_secret() {
    let [right, wrong] = ["the-right-secret-word\r\n", "the-wrong-secret-word"].map(|secret| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, secret).unwrap();
        file
    });
    let server = Server::start(&["--secret-file", right.path().to_str().unwrap()]);
    let status = |secret| {
        let line = ["swarm", "--server", &server.url(), "--bots", "1", "--seconds", "0", "--secret-file"];
        run(roomcast(&line).arg(secret)).status
    };
    assert_eq!((status(right.path()), status(wrong.path())), (Some(0), Some(1)));
}

#[test]
fn a_swarm_signs_in_as_guests_over_https_or_asks_for_the_secret() {
    let (secret, certificate, folder) = (file(SECRET), Certificate::ec(), tempfile::tempdir().unwrap());
    let swarm = |url: &str| {
        let mut command = roomcast(&["swarm", "--server", url, "--bots", "3", "--seconds", "0"]);
        run(command.env("SSL_CERT_FILE", &certificate.certificate))
    };
    let mut serve = roomcast(&["serve", "--auth", "guest", "--secret-file", path(&secret)]);
    serve.arg("--tls-cert").arg(&certificate.certificate).arg("--tls-key").arg(&certificate.key);
    let with_guests = Server::start_from(serve.current_dir(&folder));
    let finished = swarm(&format!("https://{}", with_guests.http));
    assert!(finished.status == Some(0) && finished.stdout.contains("3 of 3 joined"), "{finished:?}");

    let without_guests = Server::start(&["--secret-file", path(&secret)]);
    let finished = swarm(&without_guests.url());
    assert!(finished.status == Some(1) && finished.stderr.contains("give --secret-file"), "{finished:?}");
}

#[test]
fn a_swarm_wanders_in_a_game_with_no_server_code_once_it_has_the_schema() {
    let position = r#"<vector name="position" min="0 0 0" max="30 30 0" precision="0.1"/>"#;
    let schema = file(format!(r#"<schema name="flat"><entity name="Player">{position}</entity></schema>"#));
    let server = Server::start(&["--schema", path(&schema)]);
    let line = format!("swarm --server {} --bots 5 --seconds 1", server.url());
    let report = report(&format!("{line} --schema {}", path(&schema)));
    assert_eq!(["joined", "views_checked", "moves_refused"].map(|name| &report[name]), [5, 20, 0]);
    assert!(report["moves_seen"].as_u64().unwrap() > 0, "{report}");
    for (flags, status) in [("", 1), (" --schema schemas/arena.xml", 2)] {
        let finished = finish(&format!("{line}{flags}"));
        let names_both = finished.stderr.contains(r#"runs "flat""#) && finished.stderr.contains("--schema");
        assert!(finished.status == Some(status) && names_both, "{finished:?}");
    }
}

#[test]
fn a_bad_flag_is_wrong_usage() {
    for line in
        ["demo --loss 10", "demo --bots 0", "demo --move fly", "demo --game chess", "swarm --server ftp://"]
    {
        let finished = finish(line);
        assert_eq!((finished.status, finished.stderr.lines().count()), (Some(2), 1), "{finished:?}");
    }
}

#[cfg(unix)]
#[test]
fn the_soft_limit_on_files_is_raised_and_a_hard_one_is_named() {
    let under = |limit: &str| {
        let script = format!("ulimit {limit} 64 && exec \"$0\" demo --bots 70 --seconds 0");
        run(std::process::Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_roomcast")]))
    };
    assert_eq!(under("-Sn").status, Some(0));
    let refused = under("-n");
    assert!(refused.status == Some(1) && refused.stderr.contains("ulimit -n 118"), "{refused:?}");
}
