//! `serve --loss`, `--latency-ms` and `--jitter-ms`. A busy machine can only add delay, so these tests have no upper bounds.

use std::time::{Duration, Instant};

use roomcast::{Event, UdpClient, Vec3};
use roomcast_tools::games::arena;

use crate::support::{Server, enter, eventually, file, next_event, path, roomcast, run};

const WARNING: &str = "the link conditioner is on";

#[test]
fn latency_delays_both_directions_and_both_ends_measure_it() {
    let config = file("jitter_ms = 20");
    let mut command = roomcast(&["serve", "--threads=2", "--config", path(&config)]);
    let server = Server::start_from(command.env("ROOMCAST_LATENCY_MS", "120"));
    assert!(server.log().contains(WARNING) && server.log().contains("latency_ms=120 jitter_ms=20"));
    let least = Duration::from_millis(200);

    let mut client = enter(server.join("lobby").token());
    for step in 1..=5 {
        let sent = Instant::now();
        let to = Vec3::X * step as f32;
        client.move_to(to).unwrap();
        next_event(&mut client, |event| matches!(event, Event::Moved { position, .. } if *position == to));
        assert!(sent.elapsed() >= least, "{:?}", sent.elapsed());
    }
    eventually("both ends to measure the delay", || {
        client.wait(Duration::from_millis(10));
        let frame = server.get("/v1/map/room?name=lobby").json();
        let at_server = Duration::from_micros(frame["players"][0]["link"]["round_trip_us"].as_u64()?);
        (at_server.min(client.stats()?.round_trip) >= least).then_some(())
    });
}

#[test]
fn with_full_loss_nothing_reaches_the_server() {
    let server = Server::start(&["--loss=1"]);
    let mut client = UdpClient::connect(arena::SCHEMA, server.join("lobby").token()).unwrap();
    let started = Instant::now();
    while started.elapsed() < Duration::from_millis(500) {
        client.wait(Duration::from_millis(10));
    }
    assert_eq!((client.room(), server.metric("roomcast_bytes_received_total")), (None, 0.0));
}

#[cfg(unix)]
#[test]
fn a_server_that_stops_sends_what_it_has_delayed() {
    let mut server = Server::start(&["--latency-ms=300", "--timeout-seconds=600"]);
    let mut client = enter(server.join("lobby").token());
    server.signal("INT");
    assert_eq!(crate::support::ending(&mut client), roomcast::Reason::Draining);
    assert_eq!(server.exit_status(), Some(0));
}

#[test]
fn it_is_off_by_default_and_refuses_values_that_are_out_of_range() {
    assert!(!Server::start(&["--loss=0"]).log().contains(WARNING));
    let config = file("");
    for (flag, cause) in [
        ("--loss=5", "loss is 5; give a share from 0 to 1"),
        ("--loss=-0.1", "loss is -0.1"),
        ("--loss=NaN", "loss is NaN"),
        ("--latency-ms=10001", "latency_ms is 10001; choose a value from 0 to 10000"),
        ("--jitter-ms=10001", "jitter_ms is 10001"),
    ] {
        let refused = run(&mut roomcast(&["check", path(&config), flag]));
        assert!(refused.status == Some(2) && refused.stderr.contains(cause), "{refused:?}");
    }
}
