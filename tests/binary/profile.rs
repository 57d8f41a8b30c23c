//! The profiler of a real server, in the metrics and in the map's route.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Process, Server, eventually, file, path, roomcast};

/// Adds up the series that start with `prefix`.
fn sum(page: &str, prefix: &str) -> f64 {
    let series = page.lines().filter(|line| line.starts_with(prefix));
    series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
}

#[test]
fn the_parts_add_up_to_the_bytes_sent_in_every_scrape_of_two_busy_loops() {
    let server = Server::start(&["--game", "mine", "--threads", "2"]);
    let flags = ["--bots", "20", "--rooms", "2", "--seconds", "60", "--loss", "0.1"];
    let _bots = Process(roomcast(&["swarm", "--server", &server.url()]).args(flags).spawn().unwrap());
    let page = eventually("a swing", || {
        let page = server.get("/metrics").body;
        let sum = |name: &str| sum(&page, &format!("roomcast_{name}"));
        let parts = sum("kind_bytes_total") + sum("message_bytes_total") + sum("overhead_bytes_total");
        assert_eq!(parts, sum("bytes_sent_total"));
        assert_eq!(sum("field_bytes_total"), sum("kind_bytes_total"));
        assert_eq!(sum("overhead_part_bytes_total"), sum("overhead_bytes_total"));
        (sum(r#"message_bytes_total{message="Swing"}"#) > 0.0).then_some(page)
    });
    for series in [
        r#"field_bytes_total{kind="Player",field="position"}"#,
        r#"hook_seconds_total{hook="input"}"#,
        r#"hook_calls_total{hook="call"}"#,
    ] {
        assert!(sum(&page, &format!("roomcast_{series}")) > 0.0, "{series} in {page}");
    }
    for phase in ["receive", "commands", "sessions", "simulate", "encode", "send", "save"] {
        assert!(sum(&page, &format!("roomcast_phase_seconds_total{{phase=\"{phase}\"}}")) > 0.0, "{phase}");
    }

    let profile = server.get("/v1/map/profile").json();
    let parts = ["kinds", "messages", "overhead"].map(|list| profile[list].as_array().unwrap());
    let bytes = parts.into_iter().flatten().map(|part| part["bytes"].as_u64().unwrap());
    assert_eq!(Value::from(bytes.sum::<u64>()), profile["bytes_sent"]);
}

#[test]
fn a_kind_that_is_named_effect_has_series_of_its_own() {
    let schema = file(r#"<schema name="fair"><entity name="Player"/><entity name="effect"/></schema>"#);
    let page = Server::start(&["--schema", path(&schema)]).get("/metrics").body;
    let mut names = HashSet::new();
    for (name, _) in
        page.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '))
    {
        assert!(names.insert(name), "{name} is repeated");
    }
    assert!(names.contains(r#"roomcast_kind_bytes_total{kind="effect"}"#));
}
