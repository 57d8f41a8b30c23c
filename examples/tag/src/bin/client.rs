use std::error::Error;
use std::time::Duration;

use game::{Catch, Player, REACH, S_Tagged, SCHEMA, TOP_SPEED};
use roomcast::{Client, Event, UdpClient, Vec3};

const FRAME: Duration = Duration::from_millis(50);

fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).unwrap_or("http://127.0.0.1:7780".into());
    let mut client = UdpClient::connect(SCHEMA, roomcast::cli::fetch_token(&url, "lobby")?)?;
    loop {
        client.receive();
        while let Some(event) = client.poll_event() {
            match event {
                Event::Message(mail) => {
                    if let Some(S_Tagged { by, target }) = mail.read()? {
                        let score = client.get(by, Player::SCORE).unwrap_or(0);
                        println!("player {by} tagged player {target}, and has {score}");
                    }
                }
                Event::Disconnected(why) => return Err(why.into()),
                _ => {}
            }
        }
        play(&mut client);
        client.flush();
        std::thread::sleep(FRAME);
    }
}

/// Chases another player if this one is it, and otherwise runs in a circle. Before the roster, does nothing.
fn play(client: &mut Client) -> Option<()> {
    let me = client.player()?;
    let here = client.position(me)?;
    let goal = if client.get(me, Player::IT)? {
        let target = client.players().find(|&player| player != me)?;
        let there = client.position(target)?;
        if here.distance(there) < REACH {
            // The result can be awaited or polled. Here `S_Tagged` says all that is needed.
            client.call(&Catch { target });
        }
        there
    } else {
        let angle = client.tick()?.get() as f32 / 100.0 + me.get() as f32;
        Vec3::new(angle.cos(), 0.0, angle.sin()) * 10.0
    };
    client.move_to(here.move_towards(goal, TOP_SPEED * FRAME.as_secs_f32())).ok()
}
