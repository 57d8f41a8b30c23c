//! One client watches 250 asteroids for a minute over a real socket. On every tick that it receives, what it
//! holds is compared with what the server had.
//!
//!     cargo run --release --example asteroids -- [--json] [--seconds N]

mod physics;
mod protocol;

use std::collections::HashMap;
use std::error::Error;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use roomcast::limits::MAX_DATAGRAM_BYTES;
use roomcast::{
    App, Client, ClientId, Config, EntityId, Game, Motion, PrivateKey, Quat, Room, Server, Spin, Tick,
    TokenRequest, Vec3,
};

use crate::physics::Body;
use crate::protocol::{Asteroid, SCHEMA};

const POSITION_PRECISION: f32 = 0.01;
const ROTATION_PRECISION: f32 = 0.001;

/// The server's own state at the end of a tick.
type Truth = (Tick, Vec<(EntityId, Vec3, Quat)>);

struct Field {
    bodies: Vec<Body>,
    entities: Vec<EntityId>,
    truths: Sender<Truth>,
}

impl Field {
    fn app(truths: Sender<Truth>) -> App {
        App::new(SCHEMA, move |room| {
            let bodies = physics::scatter(room.rng());
            let mut spawn = |body: &Body| {
                let entity = room.spawn(Asteroid::KIND, body.position).expect("it is inside the sphere");
                room.set(entity, Asteroid::RADIUS, body.radius).expect("it is in range");
                entity
            };
            Self { entities: bodies.iter().map(&mut spawn).collect(), bodies, truths: truths.clone() }
        })
    }
}

impl Game for Field {
    fn tick(&mut self, room: &mut Room) {
        physics::step(&mut self.bodies, room.tick_period().as_secs_f32(), room.rng());
        let mut truth = Vec::new();
        for (&entity, &Body { position, velocity, rotation, spin, .. }) in
            self.entities.iter().zip(&self.bodies)
        {
            // Set on every tick, and sent only when a body leaves the course that the client has it on.
            room.set(entity, Asteroid::POSITION, Motion { position, velocity }).expect("it is in range");
            room.set(entity, Asteroid::ROTATION, Spin { rotation, velocity: spin }).expect("it is in range");
            truth.push((entity, position, rotation));
        }
        let _ = self.truths.send((room.tick(), truth));
    }
}

/// The worst that the client has held.
#[derive(Debug, Default)]
struct Errors {
    position: f32,
    rotation: f32,
    ticks: u32,
}

impl Errors {
    /// An asteroid that the client lacks counts as infinitely far off.
    fn check(&mut self, client: &Client, truth: &[(EntityId, Vec3, Quat)]) {
        self.ticks += 1;
        for &(entity, position, rotation) in truth {
            let off = client.position(entity).map_or(f32::INFINITY, |held| held.distance(position));
            let turned = client.get(entity, Asteroid::ROTATION).map_or(f32::INFINITY, |held| {
                let nearest = if held.rotation.dot(rotation) < 0.0 { -held.rotation } else { held.rotation };
                (nearest - rotation).to_array().into_iter().fold(0.0, |worst, part| part.abs().max(worst))
            });
            (self.position, self.rotation) = (self.position.max(off), self.rotation.max(turned));
        }
    }

    fn are_within_precision(&self) -> bool {
        self.ticks > 0 && self.position <= POSITION_PRECISION && self.rotation <= ROTATION_PRECISION
    }
}

/// Returns the errors, and all the UDP payload that came, from the handshake on.
fn watch(duration: Duration) -> Result<(Errors, usize), Box<dyn Error>> {
    let ((truths, true_states), (handles, started_server)) = (channel(), channel());
    let server = std::thread::spawn(move || {
        let server =
            Server::bind(Field::app(truths), Config::default().listen((Ipv4Addr::LOCALHOST, 0).into()))?;
        let _ = handles.send(server.handle());
        server.run()
    });
    let handle = started_server.recv()?;
    let token = handle.issuer().issue(&TokenRequest::new(ClientId(1), [handle.local_addr()]))?;
    let mut client = Client::new(SCHEMA, token, Duration::ZERO, PrivateKey::generate().to_bytes());

    // A socket of its own, to count the bytes where they arrive.
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_read_timeout(Some(Duration::from_millis(10)))?;
    let (mut errors, mut bytes, mut unchecked) = (Errors::default(), 0, HashMap::new());
    let (started, mut buffer) = (Instant::now(), [0; MAX_DATAGRAM_BYTES]);
    while started.elapsed() < duration {
        while let Some((to, len)) = client.poll_transmit(started.elapsed(), &mut buffer) {
            socket.send_to(&buffer[..len], to)?;
        }
        let Ok((len, from)) = socket.recv_from(&mut buffer) else { continue };
        bytes += len;
        client.handle_datagram(started.elapsed(), from, &mut buffer[..len]);
        while client.poll_event().is_some() {}
        unchecked.extend(true_states.try_iter());
        if let Some(truth) = client
            .tick()
            .filter(|_| client.entities(Asteroid::KIND).count() > 0)
            .and_then(|tick| unchecked.remove(&tick))
        {
            errors.check(&client, &truth);
        }
    }
    handle.stop();
    server.join().map_err(|_| "the server's thread panicked")??;
    Ok((errors, bytes))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut is_json, mut seconds, mut arguments) = (false, 60, std::env::args().skip(1));
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--json" => is_json = true,
            "--seconds" => {
                seconds = arguments
                    .next()
                    .and_then(|n| n.parse().ok())
                    .filter(|&n| n > 0)
                    .ok_or("--seconds takes a count")?
            }
            _ => return Err(format!("unknown argument {argument}; there are --json and --seconds N").into()),
        }
    }
    let (errors, bytes) = watch(Duration::from_secs(seconds))?;
    let (rate, Errors { position, rotation, ticks }) = (bytes as u64 / seconds, &errors);
    if is_json {
        let report = serde_json::json!({
            "bytes_per_second": rate, "max_position_error": position, "max_rotation_error": rotation, "ticks_checked": ticks,
        });
        println!("{report}");
    } else {
        println!(
            "{rate} bytes a second. Over {ticks} ticks, position was off by {position} at most, and rotation by {rotation}."
        );
    }
    if errors.are_within_precision() {
        Ok(())
    } else {
        Err("the client's view was off by more than the precision".into())
    }
}

#[test]
fn a_minute_takes_under_2_500_bytes_a_second_and_every_tick_is_within_the_precision() {
    let (truths, true_states) = channel();
    let mut sim = roomcast::Simulator::new(Field::app(truths), 1);
    let (viewer, mut errors) = (sim.join("field"), Errors::default());
    while sim.now() < Duration::from_secs(60) {
        sim.step();
        true_states.try_iter().filter(|(tick, _)| sim.client(viewer).tick() == Some(*tick)).for_each(
            |(_, truth)| {
                errors.check(sim.client(viewer), &truth);
            },
        );
    }
    assert!(errors.are_within_precision() && errors.ticks > 600, "{errors:?}");
    let rate = sim.traffic(viewer).bytes_down / 60;
    assert!(rate < 2500, "{rate} bytes a second");
}
