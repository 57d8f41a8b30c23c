//! How a Rust client signs in, finds rooms and queues.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use roomcast::cli::{FetchError, LobbyClient, RoomFilter};
use roomcast::codec::Encoded;
use roomcast::schema::Definition;
use roomcast::{ClientId, RoomOptions, Schema};
use roomcast_tools::games::arena;

use crate::support::{Server, enter, eventually, file, in_parallel, path};

fn serve(flags: &[&str]) -> (Server, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let store = format!("--store=sqlite:{}", folder.path().join("saves.sqlite").display());
    (Server::start(&[&["--auth=guest", &store], flags].concat()), folder)
}

fn guest(server: &Server, schema: Schema, name: &str) -> LobbyClient {
    LobbyClient::sign_in_as_guest(&server.url(), schema, &format!("{name:-<32}")).unwrap()
}

#[test]
fn guests_form_a_party_and_queue_and_a_ticket_can_be_cancelled() {
    let (server, _folder) = serve(&[]);
    let players = ["ada", "bo", "cy"].map(|name| guest(&server, arena::SCHEMA, name));
    let [ada, bo, cy] = &players;
    assert_eq!(guest(&server, arena::SCHEMA, "ada").client_id(), ada.client_id());
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| cy.queue("duel", None));
        eventually("the cancellation", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            cy.cancel_queue().unwrap();
            waiting.is_finished().then_some(())
        });
        assert_eq!(waiting.join().unwrap().unwrap_err().code(), Some("cancelled"));
    });

    bo.join_party(&ada.create_party().unwrap().code).unwrap();
    let party = ada.party().unwrap();
    assert_eq!((party.leader, party.members), (ada.client_id(), vec![ada.client_id(), bo.client_id()]));
    let grants = in_parallel(2, |index| players[index].queue("duel", None).unwrap());
    let room = grants[0].room.clone();
    let clients = Vec::from_iter(grants.into_iter().map(|grant| enter(grant.token)));
    assert!(clients.iter().all(|client| client.room() == Some(&room)));
    assert_eq!(enter(bo.join_existing(&room).unwrap().token).room(), Some(&*room));
    bo.leave_party().unwrap();
    assert_eq!(bo.party().unwrap_err().code(), Some("no_party"));
}

#[test]
fn rooms_are_created_listed_and_joined_with_their_options() {
    let xml =
        r#"<schema><room-type name="Race"><byte name="laps"/><bool name="night"/></room-type></schema>"#;
    let schema = Definition::parse("race.xml", xml.as_bytes()).unwrap().schema();
    let race = |laps, night| RoomOptions::from_encoded(&schema, "Race", Encoded(&[laps, night])).unwrap();
    let schema_file = file(xml);
    let (server, _folder) = serve(&["--schema", path(&schema_file)]);
    let [ada, bo] = ["ada", "bo"].map(|name| guest(&server, schema, name));

    let created = ada.create_public_room(Some("산 & 길"), Some(&race(3, 1))).unwrap();
    let mut host = roomcast::UdpClient::connect(schema, created.token).unwrap();
    let list = |names| bo.list_rooms(&RoomFilter::default().options(&race(3, 0), names).joinable());
    let listed = eventually("the listing", || {
        host.wait(std::time::Duration::from_millis(200));
        list(&["laps"]).unwrap().rooms.pop().filter(|room| room.players == 1)
    });
    assert_eq!((&*listed.name, listed.options), ("산 & 길", Some(race(3, 1))));
    assert_eq!(list(&[]).unwrap().rooms, []);
    assert!(matches!(list(&["lapz"]), Err(FetchError::BadOptions(_))));
    assert_eq!(bo.quick_match(Some(&race(3, 1))).unwrap().room, listed.name);

    let hidden = ada.create_private_room(Some(&race(1, 0))).unwrap();
    assert_eq!(bo.join_by_code(&hidden.code.unwrap()).unwrap().room, hidden.room);
    assert_eq!(bo.join_existing("gone").unwrap_err().code(), Some("no_such_room"));
    assert_eq!(bo.join("gone", None).unwrap().room, "gone");
}

/// Answers one request with each status and body, and returns the path and the session of each request.
fn answer_in_turn(listener: &TcpListener, answers: &[(u16, &str)]) -> Vec<String> {
    let answer = |(status, body): &(u16, &str)| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head =
            Vec::from_iter((&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        stream.read_exact(&mut vec![0; header("content-length: ").parse().unwrap()]).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        format!("{} {}", head[0].split(' ').nth(1).unwrap(), header("authorization: Bearer "))
    };
    answers.iter().map(answer).collect()
}

#[test]
fn a_queue_outlasts_a_long_poll_a_failed_proxy_and_its_session_but_not_a_change_of_player() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let expired = (401, r#"{"error":"session_expired","message":""}"#);
    let answers = [
        (200, r#"{"session":"a","client_id":"7"}"#),
        (202, r#"{"status":"waiting"}"#),
        (502, "<html>"),
        expired,
        (200, r#"{"session":"b","client_id":"7"}"#),
        (202, r#"{"status":"waiting"}"#),
        expired,
        (200, r#"{"session":"c","client_id":"8"}"#),
    ];
    let server = std::thread::spawn(move || answer_in_turn(&listener, &answers));
    let lobby = LobbyClient::sign_in(&url, arena::SCHEMA, || Ok("jwt".into())).unwrap();
    assert_eq!(lobby.client_id(), ClientId(7));
    assert_eq!(lobby.queue("duel", None).unwrap_err(), FetchError::AccountChanged);
    let (jwt, a, b) = ("/v1/auth/jwt ", "/v1/queue a", "/v1/queue b");
    assert_eq!(server.join().unwrap(), [jwt, a, a, a, jwt, b, b, jwt]);
}

/// The test runs itself again in another process, because only a variable can add a trusted certificate.
#[test]
#[cfg(unix)]
fn a_guest_signs_in_over_https_only_if_it_trusts_the_certificate() {
    let sign_in = |url: &str| LobbyClient::sign_in_as_guest(url, arena::SCHEMA, &"x".repeat(32));
    if let Ok(url) = std::env::var("TEST_HTTPS_URL") {
        return assert_eq!(sign_in(&url).unwrap().join("lobby", None).unwrap().room, "lobby");
    }
    let ours = crate::tls::Certificate::ec();
    let (server, _folder) =
        serve(&["--tls-cert", ours.certificate.to_str().unwrap(), "--tls-key", ours.key.to_str().unwrap()]);
    let url = format!("https://{}", server.http);
    assert!(matches!(sign_in(&url), Err(FetchError::Unreachable(why)) if why.contains("certificate")));

    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again
        .arg("a_guest_signs_in_over_https")
        .env("TEST_HTTPS_URL", url)
        .env("SSL_CERT_FILE", &ours.certificate);
    let finished = crate::support::run(&mut again);
    assert!(finished.stdout.contains("1 passed"), "{finished:?}");
}
