//! Runs the [game](crate::rpg) of three schemas in [lockstep](crate::lockstep) with C# clients, in the room `lobby`. It adds
//! these commands:
//!
//! - `rust` adds a Rust client of each version, and `players` returns their players.
//! - `say` makes each Rust client send a message. `heard` returns the messages that the oldest has received.
//! - `seen` returns what each Rust client sees, and `state PLAYER VERSION` what a client of that version should see.
//! - `churn BOOL` starts or stops random changes.
//! - `flood PLAYER` sends so many ordered bytes that the server holds back the edits for that player.
//! - `hide PLAYER BOOL` hides the wolf from a player, or shows it.
//! - `ask PLAYER` calls a client. `answers` returns the outcomes so far.
//! - `inputs` makes the room move its players by inputs.

use roomcast::codec::Encoded;
use roomcast::schema::Definition;
use roomcast::{
    App, Client, ClientId, EntityId, Event, Game, Movement, PlayerId, Room, SimClient, Simulator, To,
};

use crate::lockstep::{self, parse_player};
use crate::rpg::Rpg;
use crate::rpg2::{Gem, Player, Wolf};
use crate::{Fallible, rpg1, rpg2, rpg3};

struct NoRules;

impl Game for NoRules {}

/// With a schema's text, the server has that schema and no rules.
pub fn run(seed: u64, xml: Option<Vec<u8>>) -> Fallible<()> {
    let app = match xml {
        Some(xml) => App::new(Definition::parse("game.xml", &xml)?.schema(), |_| NoRules),
        None => App::new(rpg2::SCHEMA, Rpg::open),
    };
    let mut clients = Vec::new();
    lockstep::run(app, seed, |sim, words| run_command(sim, &mut clients, words))
}

fn join(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

fn run_command(sim: &mut Simulator, clients: &mut Vec<SimClient>, words: &[&str]) -> Fallible<String> {
    let (game, room) = sim.game::<Rpg>("lobby").ok_or("the room is not open")?;
    let wolf = game.wolf;
    match *words {
        ["rust"] => {
            for (id, schema) in (101..).zip([rpg1::SCHEMA, rpg2::SCHEMA, rpg3::SCHEMA]) {
                let request = sim.request(ClientId(id)).room("lobby".parse()?);
                let token = sim.token(&request);
                clients.push(sim.connect_with(schema, token));
            }
        }
        ["players"] => return Ok(join(clients.iter().map(|&it| sim.player(it).get().to_string()), " ")),
        ["say"] => {
            sim.client_mut(clients[0]).send(&rpg1::C_Say { text: "one" })?;
            sim.client_mut(clients[1]).send(&rpg2::Wave { left: true, times: 2 })?;
            sim.client_mut(clients[2]).send(&rpg3::C_Say { volume: 9, text: "three" })?;
        }
        ["heard"] => return Ok(heard_by_oldest(sim.take_events(clients[0]))),
        ["seen"] => {
            let [old, same, new] = [0, 1, 2].map(|index| sim.client(clients[index]));
            return Ok([seen_by_1(old, wolf), seen_by_2(same, wolf), seen_by_3(new, wolf)].join("|"));
        }
        ["state", player, version] => return Ok(expected(room, parse_player(player)?, wolf, version == "1")),
        ["churn", is_on] => game.is_churning = is_on.parse()?,
        ["flood", player] => {
            // No client has a handler for this message, so its bytes are never decoded.
            let definition = Definition::load("tests/growth/schemas/rpg2.xml")?;
            let ty = definition.message_type("S_Weather").ok_or("there is no such packet")?;
            room.send_by_id(To::Player(parse_player(player)?), ty, &Encoded(vec![0; 200_000]))?;
        }
        ["hide", player, is_hidden] => {
            room.set_hidden_from(wolf, parse_player(player)?, is_hidden.parse()?)?
        }
        ["ask", player] => game.ask(room, parse_player(player)?),
        ["answers"] => return Ok(game.answers.join("|")),
        ["inputs"] => room.set_movement(Movement::Inputs),
        _ => return Err(format!("unknown command: {words:?}").into()),
    }
    Ok(String::new())
}

fn heard_by_oldest(events: Vec<Event>) -> String {
    let describe = |event| match event {
        Event::Message(mail) => Some(mail.read::<rpg1::S_Said>().ok()??.text.into()),
        Event::Relayed { message, .. } => Some(format!("wave{}", message.read::<rpg1::Wave>().ok()??.times)),
        _ => None,
    };
    join(events.into_iter().filter_map(describe), " ")
}

/// Describes a player and the wolf, from the room's own values. The oldest schema reads `Jade` as `Opal`, except in a key,
/// and cannot read `Onyx`.
fn expected(room: &Room, player: PlayerId, wolf: EntityId, is_oldest: bool) -> String {
    let read = |gem| match gem {
        Gem::Jade if is_oldest => Some(Gem::Opal),
        Gem::Onyx if is_oldest => None,
        _ => Some(gem),
    };
    let bag = room.list(player, Player::BAG).unwrap();
    let bag = bag.iter().filter_map(|(index, it)| Some(format!("{index}:{:?}x{}", read(it.gem)?, it.count)));
    let loot = room.map(wolf, Wolf::LOOT).unwrap();
    let loot = loot.iter().filter(|&(gem, _)| read(gem) == Some(gem)).map(|(gem, n)| format!("{gem:?}={n}"));
    let mut text = format!(
        "hp {} charm {} bag {} rage {} at {} loot {}",
        room.get(player, Player::HP).unwrap(),
        read(room.get(player, Player::CHARM).unwrap()).map_or("?".into(), |gem| format!("{gem:?}")),
        join(bag, ","),
        room.get(wolf, Wolf::RAGE).unwrap(),
        room.position(wolf).unwrap().x,
        join(loot, ",")
    );
    if !is_oldest {
        text += &format!(
            " level {} mana {} titles {}",
            room.get(player, Player::LEVEL).unwrap(),
            room.get(player, Player::MANA).unwrap(),
            join(room.list(player, Player::TITLES).unwrap().iter().map(|(_, it)| hex::encode(it)), ",")
        );
    }
    text
}

/// Defines a function that describes what a Rust client sees, in the words of [`expected`].
macro_rules! seen_by {
    ($name:ident, $schema:ident $(, $level:ident, $mana:ident, $titles:ident)?) => {
        fn $name(client: &Client, wolf: EntityId) -> String {
            use $schema::{Player, Wolf};
            let player = client.player().unwrap();
            let bag = client.list(player, Player::BAG).unwrap();
            let loot = client.map(wolf, Wolf::LOOT).unwrap();
            format!(
                "hp {} charm {} bag {} rage {} at {} loot {}",
                client.get(player, Player::HP).unwrap(),
                client.get(player, Player::CHARM).map_or("?".into(), |gem| format!("{gem:?}")),
                join(bag.iter().map(|(index, it)| format!("{index}:{:?}x{}", it.gem, it.count)), ","),
                client.get(wolf, Wolf::RAGE).unwrap(),
                client.position(wolf).unwrap().x,
                join(loot.iter().map(|(gem, n)| format!("{gem:?}={n}")), ",")
            ) $(+ &format!(
                " level {} mana {} titles {}",
                client.get(player, Player::$level).unwrap(),
                client.get(player, Player::$mana).unwrap(),
                join(client.list(player, Player::$titles).unwrap().iter().map(|(_, it)| hex::encode(it)), ",")
            ))?
        }
    };
}

seen_by!(seen_by_1, rpg1);
seen_by!(seen_by_2, rpg2, LEVEL, MANA, TITLES);
seen_by!(seen_by_3, rpg3, LEVEL, MANA, TITLES);
