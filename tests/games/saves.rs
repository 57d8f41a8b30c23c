//! What a player of `mine` keeps when the server has a store.

use roomcast::{Client, ClientId, Config, Simulator, UdpClient};
use roomcast_tools::games::bots::{Activity, BotGroup, SimulatedBots};
use roomcast_tools::games::mine::{self, Mine, Ore, Player, SharedBotState, Size, Stack, Swing};
use serde_json::json;

use crate::pit::seconds;
use crate::support::{BEARER, SECRET, Server, eventually, file, path, roomcast};

const BOTS: usize = 12;

#[derive(Debug, PartialEq)]
struct Progress {
    coins: u32,
    ore: u32,
    quest: (u32, u8),
    bag: Vec<Stack>,
}

fn progress(client: &Client) -> Option<Progress> {
    let player = client.player()?;
    Some(Progress {
        coins: client.get(player, Player::COINS)?,
        ore: client.get(player, Player::ORE)?,
        quest: (client.get(player, Player::QUEST)?, client.get(player, Player::QUEST_PROGRESS)?),
        bag: client.list(player, Player::BAG)?.iter().map(|(_, stack)| stack).collect(),
    })
}

fn group() -> BotGroup<mine::Bot> {
    BotGroup::new(SharedBotState::default(), BOTS, 1, 1)
}

fn simulator_with_store() -> Simulator {
    Simulator::with_config(mine::app_of(Size::across(4)), Config::default().store("sqlite:simulated"), 1)
}

#[test]
fn returning_bots_keep_their_ore_and_have_right_views() {
    let mut sim = simulator_with_store();
    let mut mined = 0;
    for _ in 0..2 {
        let mut bots = SimulatedBots::join(&mut sim, group(), "pit");
        let ore = |sim: &Simulator, clients: &[_]| -> u32 {
            clients.iter().map(|&client| progress(sim.client(client)).unwrap().ore).sum()
        };
        sim.run(seconds(0.5));
        assert_eq!(ore(&sim, &bots.clients), mined);
        bots.play(&mut sim, seconds(8.0));
        assert_eq!(bots.check(&mut sim).wrong, 0);
        assert!(ore(&sim, &bots.clients) > mined);
        mined = ore(&sim, &bots.clients);
        sim.crash();
    }
}

#[test]
fn a_player_who_leaves_before_choosing_a_reward_keeps_coins() {
    let mut sim = simulator_with_store();
    let log_in = |sim: &mut Simulator| {
        let client = sim.connect("pit", ClientId(1), &[]);
        sim.run(seconds(0.5));
        client
    };
    let client = log_in(&mut sim);
    let player = sim.player(client);
    let room = sim.game::<Mine>("pit").unwrap().1;
    let target = room.entities(Ore::KIND).next().unwrap();
    room.set_position(target, room.position(player).unwrap()).unwrap();
    room.set(player, Player::QUEST_PROGRESS, 4).unwrap();
    sim.run(seconds(0.5));
    let _answer = sim.client_mut(client).call(&Swing { target });
    sim.run(seconds(0.5));
    assert_eq!(progress(sim.client(client)).map(|it| (it.quest, it.coins)), Some(((1, 0), 0)));
    sim.client_mut(client).leave();
    sim.run(seconds(0.5));

    let client = log_in(&mut sim);
    assert_eq!(progress(sim.client(client)).map(|it| (it.quest, it.coins)), Some(((1, 0), 10)));
}

fn log_in(server: &Server) -> Vec<UdpClient> {
    let connect = |id| {
        let body = json!({ "room": "pit", "client_id": id }).to_string();
        UdpClient::connect(mine::SCHEMA, server.request("POST /v1/join", &[BEARER], &body).token()).unwrap()
    };
    (1..=BOTS).map(connect).collect()
}

/// Lets the bots play or stand still until `is_done` holds for their progress, and returns that progress.
fn run(server: &Server, activity: Activity, is_done: impl Fn(&[Progress]) -> bool) -> Vec<Progress> {
    let mut clients = log_in(server);
    let mut group = group();
    group.activity = activity;
    eventually("the bots' progress", || {
        for (bot, client) in clients.iter_mut().enumerate() {
            let now = client.now();
            client.receive();
            while let Some(event) = client.poll_event() {
                group.enter(bot, client);
                group.handle_event(bot, client, now, event);
            }
            group.act(bot, client, now);
            client.flush();
        }
        clients.iter().map(|client| progress(client)).collect::<Option<Vec<_>>>().filter(|all| is_done(all))
    })
}

/// Each piece of ore is in its player's bag, so this tells whether the bags have arrived.
fn bags_hold_the_ore(all: &[Progress]) -> bool {
    all.iter().all(|it| it.bag.iter().map(|stack| u32::from(stack.pieces)).sum::<u32>() == it.ore)
}

#[test]
fn coins_and_bags_outlive_a_real_server_only_if_it_has_a_store() {
    let folder = tempfile::tempdir().unwrap();
    let secret = file(SECRET);
    let start = |flags: &[&str]| {
        let mut command = roomcast(&["serve", "--game", "mine", "--secret-file", path(&secret)]);
        Server::start_from(command.args(flags).current_dir(&folder))
    };
    let fresh = run(&start(&[]), Activity::Wait, |_| true);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);

    let with_store = ["--store", "sqlite:mine.sqlite"];
    let server = start(&with_store);
    run(&server, Activity::Play, |all| all.iter().any(|it| it.coins > 0));
    // A login waits until the player's earlier changes are durable.
    let saved = run(&server, Activity::Wait, bags_hold_the_ore);
    assert!(saved.iter().any(|it| it.coins > 0 && !it.bag.is_empty()), "{saved:?}");
    drop(server);

    assert_eq!(run(&start(&with_store), Activity::Wait, bags_hold_the_ore), saved);
    assert_eq!(run(&start(&[]), Activity::Wait, |_| true), fresh);
}
