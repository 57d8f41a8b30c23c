//! Parties on one server.

use roomcast_wire::limits::MAX_PARTY_SIZE;
use serde_json::{Value, json};

use crate::queues_game::{League, Player, assert_waits, await_waiting, enter, form_party};
use crate::support::{Reply, in_parallel};

#[test]
fn players_join_a_party_by_its_code_and_it_ends_with_its_last_member() {
    let league = League::new();
    let server = &league.server("");
    let [ann, bo, cy] = Player::several(server);
    let party_of = |player: &Player| player.call(server, "GET /v1/party", Value::Null);
    party_of(&ann).assert_error(404, "no_party");
    assert_eq!(server.request("POST /v1/party", &[], "").status, 401);

    let code = form_party(server, &[&ann]);
    assert_eq!(form_party(server, &[&ann]), code);
    let typed = json!(code.as_str().unwrap().to_lowercase());
    let both = json!({ "code": code, "leader": ann.id, "members": [ann.id, bo.id] });
    assert_eq!([(); 2].map(|()| bo.join_party(server, &typed).json()), [both.clone(), both.clone()]);
    assert_eq!(party_of(&ann).json(), both);

    form_party(server, &[&cy, &ann]);
    assert_eq!(party_of(&bo).json(), json!({ "code": code, "leader": bo.id, "members": [bo.id] }));
    assert_eq!(bo.call(server, "DELETE /v1/party", Value::Null).status, 204);
    party_of(&bo).assert_error(404, "no_party");
    ann.join_party(server, &code).assert_error(404, "no_such_party");
    assert_eq!(party_of(&ann).json()["members"], json!([cy.id, ann.id]));
}

#[test]
fn a_party_keeps_its_limit_and_guessing_codes_is_rate_limited() {
    let league = League::new();
    let server = &league.server("");
    let [host, guests @ ..] = Player::several::<13>(server);
    let code = form_party(server, &[&host]);
    let replies = in_parallel(guests.len(), |index| guests[index].join_party(server, &code));
    let refused: Vec<_> = replies.iter().filter(|reply| reply.status != 200).collect();
    assert_eq!(refused.len(), 13 - MAX_PARTY_SIZE);
    refused[0].assert_error(409, "party_full");

    host.join_party(server, &json!("no code")).assert_error(404, "no_such_party");
    let stopped = (0..200).map(|_| host.join_party(server, &json!("22222222"))).find(|it| it.status != 404);
    stopped.unwrap().assert_error(429, "too_many_guesses");
}

#[test]
fn a_party_is_matched_only_while_all_its_members_wait_and_shares_a_team() {
    let league = League::new();
    let server = &league.server("");
    let players: [_; 4] = Player::several(server);
    let [ann, bo, cy, di] = &players;
    form_party(server, &[ann, di]);
    let [a, b, c] = [ann, bo, cy].map(|player| player.queue(server, "doubles"));
    await_waiting(server, "doubles", 3);
    let fourth = Player::sign_in(server, 4).queue(server, "doubles");
    assert_waits(&fourth);
    Reply::read(di.queue(server, "duel")).assert_error(409, "party_mismatch");

    let answers = [a, b, c, di.queue(server, "doubles")].map(Reply::read);
    let _clients = answers.each_ref().map(enter);
    assert!(answers.iter().all(|answer| answer.room() == answers[0].room()));
    let [a, b, c, d] = players.each_ref().map(|player| league.last_join(player)["data"].clone());
    assert_eq!((&a["queue"], &a["size"]), (&json!("doubles"), &json!(4)));
    assert_eq!(a, d);
    assert!(b["team"] == c["team"] && b["team"] != a["team"] && b["party"] != c["party"], "{a} {b} {c}");

    form_party(server, &[ann, bo]);
    Reply::read(ann.queue(server, "doubles")).assert_error(409, "party_too_large");
}

#[test]
fn a_member_or_a_change_of_the_party_cancels_its_ticket() {
    let league = League::new();
    let server = &league.server("");
    let [ann, bo, cy] = Player::several(server);
    let code = form_party(server, &[&ann, &bo]);
    for (player, line, body) in [
        (&bo, "DELETE /v1/queue", Value::Null),
        (&bo, "DELETE /v1/party", Value::Null),
        (&cy, "POST /v1/party/join", json!({ "code": code })),
    ] {
        let call = ann.queue(server, "doubles");
        await_waiting(server, "doubles", 1);
        assert!(player.call(server, line, body).status < 300);
        Reply::read(call).assert_error(409, "cancelled");
    }

    // A member who is between two calls learns of it in the next one, and only in that one.
    let call = ann.queue(server, "doubles");
    await_waiting(server, "doubles", 1);
    drop(call);
    await_waiting(server, "doubles", 0);
    cy.call(server, "DELETE /v1/queue", Value::Null);
    Reply::read(ann.queue(server, "doubles")).assert_error(409, "cancelled");
    assert_waits(&ann.queue(server, "doubles"));
}
