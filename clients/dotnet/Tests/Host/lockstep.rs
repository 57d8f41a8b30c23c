//! Runs a server on the simulator, in lockstep with C# clients. Every connection has an RTT of 150 ms, and up to 30 ms of
//! jitter and 5% loss in each direction.
//!
//! Each command is answered with one line. A datagram is written as `CLIENT:HEX`, where clients count from 0.
//!
//! - `connect ROOM ID [USER_DATA]` adds a client, and returns its connect token. Both are in hexadecimal.
//! - `run MILLISECONDS DATAGRAM...` sends the clients' datagrams, runs, and returns the datagrams that reach them.

use std::time::Duration;

use roomcast::{App, ClientId, Conditions, PlayerId, RoomName, SimClient, Simulator};

use crate::Fallible;

/// Answers commands until standard input ends. `game_command` receives the words of every other command.
pub fn run(
    app: App,
    seed: u64,
    mut game_command: impl FnMut(&mut Simulator, &[&str]) -> Fallible<String>,
) -> Fallible<()> {
    let mut sim = Simulator::new(app, seed);
    let link = Conditions::default().latency(Duration::from_millis(75));
    sim.set_conditions(link.jitter(Duration::from_millis(30)).loss(0.05));
    let mut clients = Vec::new();
    for line in std::io::stdin().lines() {
        let answer = match line?.split_whitespace().collect::<Vec<_>>()[..] {
            ["connect", room, id, ref user_data @ ..] => {
                clients.push(sim.connect_external());
                let request = sim.request(ClientId(id.parse()?)).room(RoomName::new(room)?);
                let request = request.user_data(hex::decode(user_data.concat())?);
                hex::encode(sim.token(&request).to_bytes())
            }
            ["run", milliseconds, ref datagrams @ ..] => {
                exchange(&mut sim, &clients, Duration::from_millis(milliseconds.parse()?), datagrams)?
            }
            ref words => game_command(&mut sim, words)?,
        };
        println!("{answer}");
    }
    Ok(())
}

pub fn parse_player(word: &str) -> Fallible<PlayerId> {
    Ok(PlayerId::new(word.parse()?).ok_or("a player is not 0")?)
}

fn exchange(sim: &mut Simulator, clients: &[SimClient], time: Duration, sent: &[&str]) -> Fallible<String> {
    for datagram in sent {
        let (index, bytes) = datagram.split_once(':').ok_or("name the client")?;
        sim.send_external(clients[index.parse::<usize>()?], &hex::decode(bytes)?);
    }
    sim.run(time);
    let mut received = Vec::new();
    for (index, &client) in clients.iter().enumerate() {
        while let Some(datagram) = sim.receive_external(client) {
            received.push(format!("{index}:{}", hex::encode(datagram)));
        }
    }
    Ok(received.join(" "))
}
