//! The HTTP routes.

use serde_json::json;

use crate::support::{Server, enter};

#[test]
fn a_token_from_join_leads_into_its_room() {
    let server = Server::start(&[]);
    let reply = server.join("<b>\"방\"");
    assert_eq!((&reply.json()["room"], &reply.json()["game"]), (&json!("<b>\"방\""), &json!("arena")));
    assert!(reply.json()["client_id"].as_str().unwrap().parse::<u64>().is_ok());
    let client = enter(reply.token());
    assert_eq!(client.room(), Some("<b>\"방\""));
    let rooms = server.get("/v1/rooms").json();
    assert_eq!((&rooms[0]["name"], &rooms[0]["players"]), (&json!("<b>\"방\""), &json!(1)));
    assert_eq!(server.metric("roomcast_players"), 1.0);
    assert_eq!(server.get("/healthz").status, 200);
}
