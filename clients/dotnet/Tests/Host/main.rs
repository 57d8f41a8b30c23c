//! Runs the real server and some Rust clients for the C# tests, until standard input ends.
//!
//! The arguments are a second public address (that of a relay) and the name of the game. The program prints its
//! own address, and then answers each command with one line:
//!
//! - `token ID ROOM ADDRESSES TIMEOUT` returns a connect token in hexadecimal. Commas separate the addresses, and the
//!   timeout is in seconds.
//! - `wander N` connects N more Rust clients, which walk in the lobby.
//! - `rest` stops the Rust clients from walking.
//! - `respawns` returns the number of respawns that the game has made.
//! - `view` returns the positions that the first Rust client sees, in centimetres.
//!
//! If the first argument is `serve`, the program is instead the ordinary command line, with its HTTP routes. If it is
//! `simulate` or `grow`, the second is a seed, and the program takes the commands in `simulation.rs` or `growth.rs`. A
//! third argument of `grow` is the server's schema in hexadecimal. If the first is `describe`, see `descriptions.rs`.

mod descriptions;
mod growth;
mod interop;
mod lockstep;
#[path = "../../../../examples/feel/protocol.rs"]
mod protocol;
#[path = "../../../../examples/feel/range.rs"]
mod range;
mod rpg;
#[path = "../../../../tests/growth/generated/rpg1.rs"]
mod rpg1;
#[path = "../../../../tests/growth/generated/rpg2.rs"]
mod rpg2;
#[path = "../../../../tests/growth/generated/rpg3.rs"]
mod rpg3;
mod simulation;

use std::error::Error;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use interop::{
    Barrel, Echo, Order, OrderResult, Player, S_Answered, S_Dropped, S_Twice, S_TwiceResult, SCHEMA,
};
use roomcast::{
    App, CallError, ClientId, Config, EffectPool, EntityId, FarDetail, Game, Incoming, Pending, PlayerId,
    Refusal, Request, Room, RoomName, Sectors, Server, ServerHandle, To, TokenRequest, UdpClient, Vec3,
};

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

static RESPAWNS: AtomicU32 = AtomicU32::new(0);

/// A game that performs the action that each `Order` call names.
#[derive(Default)]
struct CommandGame {
    pending_calls: Vec<(PlayerId, Pending<S_TwiceResult>)>,
    /// The number of ticks since the `herd` order. After that order the server moves every player, so all
    /// players move in every tick even if their clients are busy.
    steps: Option<u32>,
    /// The barrels that roll in the room `plains`, until the `halt` order.
    barrels: Vec<EntityId>,
}

impl CommandGame {
    fn open(room: &mut Room) -> Self {
        room.set_grace_period(Duration::from_secs(60));
        room.add_effect_pool(EffectPool::new("불꽃_1", 4).lifetime(Duration::from_secs(600))).unwrap();
        if room.name() == "wilds" {
            room.set_sectors(Sectors::new(20.0)).unwrap();
        }
        if room.name() == "plains" {
            room.set_sectors(Sectors::new(10.0).sight_radius(1)).unwrap();
            room.set_far_detail(Barrel::KIND, FarDetail::new(4, 0.16)).unwrap();
            let barrels = (0..100).map(|number| room.spawn(Barrel::KIND, roll(number, 0)).unwrap()).collect();
            return Self { barrels, ..Self::default() };
        }
        Self::default()
    }
}

impl Game for CommandGame {
    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        Ok(room.send(To::Player(from), &message.read::<Echo>()?.ok_or(Refusal::Unknown)?)?)
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        let (order, responder) = request.read::<Order>()?.ok_or(Refusal::Unknown)?;
        match order.what {
            "reward" => room.set(from, Player::GOLD, 700).and(room.set(from, Player::LEVEL, 7)).unwrap(),
            "drop" => {
                let barrel = room.spawn(Barrel::KIND, Vec3::X).unwrap();
                room.send(To::Everyone, &S_Dropped { barrel })?;
            }
            "ask" => self.pending_calls.push((from, room.call(from, &S_Twice { value: 21 }))),
            "travel" => room.transfer(from, RoomName::new("wilds").unwrap(), &[]).unwrap(),
            "halt" => {
                for (number, barrel) in self.barrels.drain(..).enumerate() {
                    room.set_position(barrel, roll(number, 0)).unwrap();
                }
            }
            "herd" => self.steps = Some(0),
            "respawn" => {
                room.set_position(from, Vec3::X * -7.0)?;
                RESPAWNS.fetch_add(1, Ordering::Relaxed);
            }
            "blunder" => room.set(from, Player::GOLD, 1200)?,
            "kick" => room.kick(from, "as ordered"),
            _ => return Err(Refusal::Game(42)),
        }
        Ok(room.answer(responder, &OrderResult { length: order.what.len() as i32 })?)
    }

    fn tick(&mut self, room: &mut Room) {
        let ticks = (room.time().as_secs_f32() * 30.0).round() as u32;
        for (number, &barrel) in self.barrels.iter().enumerate() {
            room.set_position(barrel, roll(number, ticks)).unwrap();
        }
        self.steps = self.steps.map(|step| step + 1);
        if let Some(step) = self.steps {
            room.for_each_player(|room, player| {
                room.set_position(player, walk(player.get() as usize, step)).unwrap();
            });
        }
        self.pending_calls.retain_mut(|(player, pending)| {
            let Some(result) = pending.try_take() else { return true };
            let value = match result {
                Ok(twice) => twice.value,
                Err(CallError::Refused(Refusal::Internal)) => -2,
                Err(_) => -1,
            };
            let _ = room.send(To::Player(*player), &S_Answered { value });
            false
        });
    }
}

fn walk(walker: usize, step: u32) -> Vec3 {
    let angle = walker as f32 + step as f32 * 0.005;
    Vec3::new(angle.cos(), 0.0, angle.sin()) * (20 + walker % 25) as f32
}

/// Returns the position of a barrel that rolls at 5 m/s, on a circle whose radius is `5 + number` metres.
fn roll(number: usize, ticks: u32) -> Vec3 {
    let radius = (5 + number) as f32;
    let angle = ticks as f32 / 6.0 / radius;
    Vec3::new(angle.cos(), 0.0, angle.sin()) * radius
}

fn token_request(id: u64, room: &str, addresses: &[SocketAddr]) -> Fallible<TokenRequest> {
    Ok(TokenRequest::new(ClientId(id), addresses.iter().copied()).room(RoomName::new(room)?))
}

/// The Rust clients, and the server that they connect to.
struct RustClients {
    server: ServerHandle,
    bots: Vec<UdpClient>,
    step: Option<u32>,
}

impl RustClients {
    fn run_command(&mut self, line: &str) -> Fallible<String> {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["token", id, room, addresses, timeout] => {
                let addresses: Vec<_> = addresses.split(',').map(str::parse).collect::<Result<_, _>>()?;
                let timeout = Duration::from_secs(timeout.parse()?);
                let request = token_request(id.parse()?, room, &addresses)?.timeout(timeout);
                return Ok(hex::encode(self.server.issuer().issue(&request)?.to_bytes()));
            }
            ["wander", count] => {
                for id in self.bots.len()..self.bots.len() + count.parse::<usize>()? {
                    let request = token_request(1000 + id as u64, "lobby", &[self.server.local_addr()])?;
                    self.bots.push(UdpClient::connect(SCHEMA, self.server.issuer().issue(&request)?)?);
                }
                self.step = Some(0);
            }
            ["respawns"] => return Ok(RESPAWNS.load(Ordering::Relaxed).to_string()),
            ["rest"] => self.step = None,
            ["view"] => {
                let bot = self.bots.first().ok_or("nobody wanders")?;
                let centimetres = |player| bot.position(player).map(|at| (at * 100.0).round().as_ivec3());
                let seen = bot.players().filter_map(|player| Some((player, centimetres(player)?)));
                return Ok(seen
                    .map(|(player, at)| format!("{player}:{},{},{} ", at.x, at.y, at.z))
                    .collect());
            }
            _ => return Err(format!("unknown command: {line}").into()),
        }
        Ok("ok".into())
    }

    fn play(&mut self) {
        self.step = self.step.map(|step| step + 1);
        for (index, bot) in self.bots.iter_mut().enumerate() {
            bot.receive();
            while bot.poll_event().is_some() {}
            if let Some(step) = self.step {
                let _ = bot.move_to(walk(index, step));
            }
            bot.flush();
        }
    }
}

fn main() -> Fallible<ExitCode> {
    if std::env::args().nth(1).as_deref() == Some("serve") {
        return Ok(roomcast::cli::main(App::new(SCHEMA, CommandGame::open)));
    }
    if std::env::args().nth(1).as_deref() == Some("simulate") {
        simulation::run(std::env::args().nth(2).ok_or("give a seed")?.parse()?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if std::env::args().nth(1).as_deref() == Some("grow") {
        let seed = std::env::args().nth(2).ok_or("give a seed")?.parse()?;
        growth::run(seed, std::env::args().nth(3).map(hex::decode).transpose()?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if std::env::args().nth(1).as_deref() == Some("describe") {
        descriptions::run()?;
        return Ok(ExitCode::SUCCESS);
    }
    rlimit::increase_nofile_limit(4096)?;
    let relay: SocketAddr = std::env::args().nth(1).ok_or("give the relay's address")?.parse()?;
    let own = std::net::UdpSocket::bind("127.0.0.1:0")?.local_addr()?;
    let app = match std::env::args().nth(2).as_deref() {
        Some("mine") => roomcast_tools::games::mine::app(),
        Some("feel") => range::app(),
        _ => App::new(SCHEMA, CommandGame::open),
    };
    let (handle_sender, handle) = mpsc::channel();
    std::thread::spawn(move || {
        let config = Config::default().listen(own).public_address(own).public_address(relay);
        let server = Server::bind(app, config).unwrap();
        handle_sender.send(server.handle()).unwrap();
        server.run().unwrap();
    });
    let mut clients = RustClients { server: handle.recv()?, bots: Vec::new(), step: None };
    println!("{own}");

    let (line_sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| line_sender.send(line))
    });
    loop {
        let next_frame = Instant::now() + Duration::from_millis(33);
        clients.play();
        loop {
            match lines.recv_timeout(next_frame.saturating_duration_since(Instant::now())) {
                Ok(line) => println!("{}", clients.run_command(&line)?),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return Ok(ExitCode::SUCCESS),
            }
        }
    }
}
