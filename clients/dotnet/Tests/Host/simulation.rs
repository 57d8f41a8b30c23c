//! Runs the ferry game in [lockstep](crate::lockstep) with C# clients. It adds these commands:
//!
//! - `hide ROOM VIEWER PLAYER` hides a player from a viewer. If `PLAYER` is `deck`, it hides the deck.
//! - `place ROOM PLAYER` returns the room's tick, and the player's place on the deck as `X,Y,Z`.
//! - `spectator` returns the user data of a spectator.
//! - `places ROOM PLAYER` returns the player's place on the deck after each of its inputs.

#[path = "../../../../tests/motion/ferry.rs"]
mod ferry;
#[path = "../../../../tests/motion/protocol.rs"]
mod protocol;

use roomcast::{Simulator, Vec3};

use crate::Fallible;
use crate::lockstep::{self, parse_player};

pub fn run(seed: u64) -> Fallible<()> {
    lockstep::run(ferry::app(), seed, run_command)
}

fn run_command(sim: &mut Simulator, words: &[&str]) -> Fallible<String> {
    match *words {
        ["spectator"] => Ok(hex::encode(ferry::SPECTATOR)),
        ["hide", room, viewer, subject] => {
            let (game, room) = sim.game::<ferry::Ferry>(room).ok_or("there is no such room")?;
            let entity = match subject {
                "deck" => game.deck,
                player => room.avatar(parse_player(player)?).ok_or("there is no such player")?,
            };
            room.set_hidden_from(entity, parse_player(viewer)?, true)?;
            Ok(String::new())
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
        _ => Err(format!("unknown command: {words:?}").into()),
    }
}
