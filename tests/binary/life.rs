//! Signals, the drain and the log.
#![cfg(unix)]

use roomcast::Reason;
use serde_json::Value;

use crate::own_game;
use crate::support::{Server, ending, enter, eventually};

fn begin_drain(server: &Server) {
    server.signal("TERM");
    eventually("the drain", || (server.get("/healthz").status == 503).then_some(()));
}

#[test]
fn a_drain_takes_nobody_new_and_ends_when_the_last_player_leaves() {
    let mut server = Server::start(&["--drain-seconds", "600", "--log-format", "json"]);
    let mut client = enter(server.join("a").token());
    begin_drain(&server);
    server.join("a").assert_error(503, "draining");
    client.receive();
    assert_eq!((client.ending(), server.metric("roomcast_players")), (None, 1.0));
    drop(client);
    assert_eq!(server.exit_status(), Some(0));
    let log: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        log.iter().map(|line| &line["message"]).collect::<Vec<_>>(),
        ["serving", "draining", "stopping"]
    );
}

#[test]
fn the_deadline_an_interrupt_or_a_second_signal_ends_it_and_tells_the_clients() {
    for (seconds, first_drains, signal) in
        [("1", false, "TERM"), ("600", false, "INT"), ("600", true, "TERM")]
    {
        let mut server = Server::start(&["--drain-seconds", seconds]);
        let mut client = enter(server.join("a").token());
        if first_drains {
            begin_drain(&server);
        }
        server.signal(signal);
        assert_eq!((ending(&mut client), server.exit_status()), (Reason::Draining, Some(0)));
    }
}

#[test]
fn a_game_hears_of_the_drain() {
    let mut server = own_game::start(&["--drain-seconds", "600"]);
    let mut client = enter(server.join("a").token());
    server.signal("TERM");
    assert_eq!(ending(&mut client), Reason::Kicked);
    assert_eq!(server.exit_status(), Some(0));
}
