//! Runs the ferry game on the simulator, in lockstep with C# clients. Every connection has an RTT of 150 ms, and up to
//! 30 ms of jitter and 5% loss in each direction.
//!
//! Each command is answered with one line. A datagram is written as `CLIENT:HEX`, where clients count from 0.
//!
//! - `connect ROOM` adds a client, and returns its connect token in hexadecimal. `spectate ROOM` adds a spectator.
//! - `hide ROOM VIEWER PLAYER` hides a player from a viewer. If `PLAYER` is `deck`, it hides the deck.
//! - `run MILLISECONDS DATAGRAM...` sends the clients' datagrams, runs, and returns the datagrams that reach them.
//! - `place ROOM PLAYER` returns the room's tick, and the player's place on the deck as `X,Y,Z`.
//! - `places ROOM PLAYER` returns the player's place on the deck after each of its inputs.

#[path = "../../../../tests/motion/ferry.rs"]
mod ferry;
#[path = "../../../../tests/motion/protocol.rs"]
mod protocol;

use std::time::Duration;

use roomcast::{ClientId, Conditions, PlayerId, RoomName, SimClient, Simulator, Vec3};

use crate::Fallible;

pub fn run(seed: u64) -> Fallible<()> {
    let mut sim = Simulator::new(ferry::app(), seed);
    let link = Conditions::default().latency(Duration::from_millis(75));
    sim.set_conditions(link.jitter(Duration::from_millis(30)).loss(0.05));
    let mut clients = Vec::new();
    for line in std::io::stdin().lines() {
        println!("{}", run_command(&mut sim, &mut clients, &line?)?);
    }
    Ok(())
}

fn parse_player(text: &str) -> Fallible<PlayerId> {
    Ok(PlayerId::new(text.parse()?).ok_or("a player is not 0")?)
}

fn run_command(sim: &mut Simulator, clients: &mut Vec<SimClient>, line: &str) -> Fallible<String> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [command @ ("connect" | "spectate"), room] => {
            clients.push(sim.connect_external());
            let request = sim.request(ClientId(clients.len() as u64)).room(RoomName::new(room)?);
            let request = if command == "spectate" { request.user_data(ferry::SPECTATOR) } else { request };
            Ok(hex::encode(sim.token(&request).to_bytes()))
        }
        ["hide", room, viewer, subject] => {
            let (game, room) = sim.game::<ferry::Ferry>(room).ok_or("there is no such room")?;
            let entity = match subject {
                "deck" => game.deck,
                player => room.avatar(parse_player(player)?).ok_or("there is no such player")?,
            };
            room.set_hidden_from(entity, parse_player(viewer)?, true)?;
            Ok(String::new())
        }
        ["run", milliseconds, ref datagrams @ ..] => {
            for datagram in datagrams {
                let (index, bytes) = datagram.split_once(':').ok_or("name the client")?;
                sim.send_external(clients[index.parse::<usize>()?], &hex::decode(bytes)?);
            }
            sim.run(Duration::from_millis(milliseconds.parse()?));
            let mut received = Vec::new();
            for (index, &client) in clients.iter().enumerate() {
                while let Some(datagram) = sim.receive_external(client) {
                    received.push(format!("{index}:{}", hex::encode(datagram)));
                }
            }
            Ok(received.join(" "))
        }
        [command @ ("place" | "places"), room, player] => {
            let player = parse_player(player)?;
            let (game, room) = sim.game::<ferry::Ferry>(room).ok_or("there is no such room")?;
            let text = |place: &Vec3| format!("{},{},{}", place.x, place.y, place.z);
            Ok(match command {
                "place" => format!("{} {}", room.tick().0, text(&game.place(room, player))),
                _ => game.places[&player].iter().map(text).collect::<Vec<_>>().join(" "),
            })
        }
        _ => Err(format!("unknown command: {line}").into()),
    }
}
