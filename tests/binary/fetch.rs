//! A Rust client's way to a token.

use roomcast::cli::{FetchError, fetch_token};

use crate::support::{Server, enter};

#[test]
fn a_fetched_token_leads_to_its_room_and_a_failure_says_why() {
    let server = Server::start(&[]);
    let client = enter(fetch_token(&format!("{}/", server.url()), "광산 \"1\"").unwrap());
    assert_eq!(client.room(), Some("광산 \"1\""));
    assert!(matches!(fetch_token(&server.url(), ""), Err(FetchError::Refused { status: 400, .. })));
    assert!(matches!(fetch_token("no address", "lobby"), Err(FetchError::Unreachable(_))));
}
