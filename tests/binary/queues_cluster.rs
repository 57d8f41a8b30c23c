//! Parties and queues on several servers and a real Valkey, while a server is killed.
#![cfg(unix)]

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use roomcast::{Rng, Schema, UdpClient};
use roomcast_wire::limits::MAX_PARTY_SIZE;
use serde_json::{Value, json};

use crate::queues_game::{League, Player, assert_waits, await_waiting, enter, form_party, schema};
use crate::support::{PATIENCE, Reply, Server, eventually, in_parallel, token};
use crate::valkey::Valkey;

const PLAYERS: usize = 2000;
const MATCH_SIZE: usize = 8;

/// The parties arrive over this time, and each member up to a second after its party.
const ARRIVALS: Duration = Duration::from_secs(8);

#[test]
#[ignore = "needs Valkey"]
fn any_server_cancels_a_ticket_and_repeats_a_match_whose_server_was_killed() {
    let valkey = Valkey::start();
    let league = League::new();
    let mut servers = Vec::from([(); 2].map(|()| league.server(&valkey.flag())));
    let [ann, bo] = Player::several(&servers[0]);
    let code = form_party(&servers[0], &[&ann]);
    assert_eq!(bo.join_party(&servers[1], &code).status, 200);
    let call = ann.queue(&servers[0], "duel");
    await_waiting(&servers[0], "duel", 1);
    bo.call(&servers[1], "DELETE /v1/queue", Value::Null);
    Reply::read(call).assert_error(409, "cancelled");

    let body = json!({ "queue": "duel", "options": { "map": 3 } });
    let calls = [ann.queue_with(&servers[0], body.clone()), bo.queue_with(&servers[1], body.clone())];
    let [first, _] = calls.map(Reply::read);
    let _lost = enter(&first);
    let before = league.last_join(&ann);
    let last_match =
        || valkey.query::<String>(redis::cmd("GET").arg(format!("roomcast:league:mm:match:{}", ann.id)));
    eventually("the arrival to be recorded", || last_match().contains("PlayingAt").then_some(()));
    servers.retain(|server| before["process"] != server.process.0.id());

    let repeat = |player: &Player| Reply::read(player.queue_with(&servers[0], body.clone()));
    let again = eventually("the room to move", || {
        sleep(Duration::from_millis(200));
        Some(repeat(&ann)).filter(|reply| reply.status != 503)
    });
    let _playing = [enter(&again), enter(&repeat(&bo))];
    for after in [&ann, &bo].map(|player| league.last_join(player)) {
        assert_eq!(
            [&after["room"], &after["map"], &after["data"]],
            [&before["room"], &json!(3), &before["data"]]
        );
    }
    assert_waits(&ann.queue_with(&servers[0], body));
    for key in keys(&valkey) {
        assert_ne!(valkey.query::<i64>(redis::cmd("PTTL").arg(&key)), -1, "{key} never expires");
    }
}

#[test]
#[ignore = "needs Valkey"]
fn racing_joins_keep_a_party_within_its_limit_and_a_lost_party_is_not_matched_in_pieces() {
    let valkey = Valkey::start();
    let league = League::new();
    let servers = [(); 2].map(|()| league.server(&valkey.flag()));
    let [host, guests @ ..] = Player::several::<25>(&servers[0]);
    for guest in &guests {
        guest.call(&servers[1], "GET /v1/party", Value::Null).assert_error(404, "no_party");
    }
    let code = form_party(&servers[0], &[&host]);
    let replies = in_parallel(guests.len(), |index| guests[index].join_party(&servers[index % 2], &code));
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), MAX_PARTY_SIZE - 1);

    host.call(&servers[0], "DELETE /v1/party", Value::Null);
    form_party(&servers[0], &[&host, &guests[0]]);
    let call = host.queue(&servers[1], "duel");
    await_waiting(&servers[1], "duel", 1);
    valkey.query::<()>(redis::cmd("DEL").arg(keys(&valkey)));
    Reply::read(call).assert_error(409, "cancelled");
}

fn keys(valkey: &Valkey) -> Vec<String> {
    valkey.query(redis::cmd("KEYS").arg("roomcast:league:mm:*"))
}

struct Party {
    members: Vec<Player>,
    map: usize,
    arrives: Duration,
}

/// What the players' threads share.
struct Crowd {
    schema: Schema,
    servers: [SocketAddr; 3],
    repeated_calls: AtomicUsize,
    is_over: AtomicBool,
}

#[test]
#[ignore = "needs Valkey"]
fn two_thousand_players_in_parties_get_one_match_each_while_a_server_is_killed() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let valkey = Valkey::start();
    let league = League::new();
    let flags = format!("{} --tick-rate=10 --timeout-seconds=5 --max-players={PLAYERS}", valkey.flag());
    let servers = [(); 3].map(|()| league.server(&flags));
    let parties = form_parties(&servers);
    let crowd = &Crowd {
        schema: schema(),
        servers: servers.each_ref().map(|server| server.http),
        repeated_calls: 0.into(),
        is_over: false.into(),
    };

    let started = Instant::now();
    let (killed, log) = std::thread::scope(|scope| {
        let _stop = SetOnDrop(&crowd.is_over);
        let members =
            parties.iter().flat_map(|party| party.members.iter().map(move |member| (party, member)));
        for (seed, (party, member)) in (0..).zip(members) {
            scope.spawn(move || {
                let mut rng = Rng::new(seed);
                let arrives = started + party.arrives + Duration::from_millis(rng.below(1000) as u64);
                sleep(arrives.saturating_duration_since(Instant::now()));
                crowd.play(member, party.map, &mut rng);
            });
        }
        await_players(&league, 0, PLAYERS / 3);
        let matches = |server: &&Server| server.metric("roomcast_matches_total{queue=\"squads\"}") as u64;
        let matcher = servers.iter().max_by_key(matches).unwrap();
        let waiting = matcher.metric("roomcast_queue_waiting{queue=\"squads\"}");
        let playing = matcher.metric("roomcast_players");
        matcher.signal("KILL");
        println!(
            "killed the matcher after {:.1?}: {waiting} calls waited and {playing} played there",
            started.elapsed()
        );
        let killed = matcher.process.0.id();
        (killed, await_players(&league, killed, PLAYERS))
    });

    let rooms = check(&parties, &log);
    let lost =
        HashSet::<&Value>::from_iter(log.iter().filter(|it| it["process"] == killed).map(|it| &it["room"]));
    let repeated = crowd.repeated_calls.load(Ordering::Relaxed);
    println!(
        "{PLAYERS} players in {} parties were in {rooms} matches after {:.1?}; {} rooms moved, {repeated} calls were repeated",
        parties.len(),
        started.elapsed(),
        lost.len(),
    );
    assert_eq!(rooms, PLAYERS / MATCH_SIZE);
    assert!(!lost.is_empty() && repeated > 0, "the kill changed nothing");
}

/// Half of the players choose each map. Parties of three come early, so that the last players always make full teams.
fn form_parties(servers: &[Server; 3]) -> Vec<Party> {
    let mut rng = Rng::new(1);
    let mut plans = Vec::new();
    for map in 0..2 {
        let mut planned = 0;
        while planned < PLAYERS / 2 {
            let sizes: &[usize] = if planned < PLAYERS / 4 { &[1, 1, 2, 3, 4] } else { &[1, 1, 2, 4] };
            let size =
                Some(sizes[rng.below(sizes.len())]).filter(|size| planned + size <= PLAYERS / 2).unwrap_or(1);
            plans.push((map, planned, size));
            planned += size;
        }
    }
    let form = |&(map, before, size): &(usize, usize, usize)| {
        let first = map * PLAYERS / 2 + before;
        let members = Vec::from_iter((first..first + size).map(|it| Player::sign_in(&servers[it % 3], it)));
        if size > 1 {
            form_party(&servers[first % 3], &Vec::from_iter(&members));
        }
        Party { members, map, arrives: ARRIVALS * before as u32 / (PLAYERS / 2) as u32 }
    };
    let formed = in_parallel(8, |first| Vec::from_iter(plans.iter().skip(first).step_by(8).map(form)));
    formed.into_iter().flatten().collect()
}

impl Crowd {
    /// Queues and stays in the room, as a client does. It repeats the call to the queue until it has entered, and after
    /// that it reconnects by the room's name.
    fn play(&self, player: &Player, map: usize, rng: &mut Rng) {
        let mut request = ("POST /v1/queue", json!({ "queue": "squads", "options": { "map": map } }));
        while !self.is_over.load(Ordering::Relaxed) {
            let Some(answer) = ask(player, self.servers[rng.below(3)], request.0, &request.1) else {
                self.repeated_calls.fetch_add(1, Ordering::Relaxed);
                sleep(Duration::from_millis(500 + rng.below(500) as u64));
                continue;
            };
            let mut client =
                UdpClient::connect(self.schema, token(answer["token"].as_str().unwrap())).unwrap();
            while client.ending().is_none() && !self.is_over.load(Ordering::Relaxed) {
                sleep(Duration::from_millis(300));
                client.receive();
                while let Some(event) = client.poll_event() {
                    if matches!(event, roomcast::Event::Roster(_)) {
                        request = ("POST /v1/join", json!({ "room": answer["room"] }));
                    }
                }
                client.flush();
            }
        }
    }
}

/// Returns the answer, or `None` if the call should be repeated.
fn ask(player: &Player, server: SocketAddr, line: &str, body: &Value) -> Option<Value> {
    let mut stream = player.send(server, line, body).ok()?;
    let mut text = String::new();
    stream.read_to_string(&mut text).ok()?;
    let (head, body) = text.split_once("\r\n\r\n")?;
    assert!(["200", "202", "503"].contains(&&head[9..12]), "{text}");
    serde_json::from_str::<Value>(body).ok().filter(|answer| answer["token"].is_string())
}

/// Waits until this many players are in rooms, not counting those of the killed process. Returns the rooms' log.
fn await_players(league: &League, killed: u32, count: usize) -> Vec<Value> {
    let deadline = Instant::now() + 2 * PATIENCE;
    loop {
        let log = league.log();
        let seen =
            |what: &str| log.iter().filter(|it| it["process"] != killed && it[what].is_string()).count();
        let present = seen("joined") - seen("left");
        if present >= count {
            return log;
        }
        assert!(Instant::now() < deadline, "only {present} of {count} players are in rooms");
        sleep(Duration::from_millis(250));
    }
}

/// Checks every join that any room has seen, and returns the number of rooms.
fn check(parties: &[Party], log: &[Value]) -> usize {
    let mut places = HashMap::new();
    for join in log.iter().filter(|line| line["joined"].is_string()) {
        let place = (&join["room"], &join["map"], &join["data"]);
        let first = *places.entry(join["joined"].as_str().unwrap()).or_insert(place);
        assert_eq!(first, place, "{} has two matches", join["joined"]);
    }
    assert_eq!(places.len(), PLAYERS);
    let mut teams: HashMap<_, [usize; 2]> = HashMap::new();
    for party in parties {
        let place @ (room, map, data) = places[&*party.members[0].id];
        assert!(
            party.members.iter().all(|member| places[&*member.id] == place),
            "a party is split: {place:?}"
        );
        assert_eq!(*map, party.map);
        teams.entry(room).or_default()[data["team"].as_u64().unwrap() as usize] += party.members.len();
    }
    for (room, sizes) in &teams {
        assert_eq!(*sizes, [MATCH_SIZE / 2; 2], "{room}");
    }
    teams.len()
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
