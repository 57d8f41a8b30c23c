//! A player's own bolts, from the frame in which they are fired.

use roomcast::{EntityId, Event, Motion, Vec3};
use roomcast_wire::limits::MAX_PREDICTED_SPAWNS;

use crate::ferry::{BOLT_SPEED, MUZZLE};
use crate::protocol::{Bolt, Dart, Shot};
use crate::support::{Actor, FRAME_METRES, FRAME_RATE, SEEDS, Stage, max};

const MOTION: Motion = Motion { position: MUZZLE, velocity: Vec3::new(BOLT_SPEED, 0.0, 0.0) };

/// The one object that a game would draw for a shot.
#[derive(Debug, Default)]
struct Flight {
    path: Vec<f32>,
    merged: Option<EntityId>,
    is_withdrawn: bool,
}

impl Flight {
    fn steps(&self) -> impl Iterator<Item = f32> {
        self.path.windows(2).map(|pair| pair[1] - pair[0])
    }

    fn end(&self) -> f32 {
        self.path[self.path.len() - 1]
    }
}

/// Runs frames until the shot with this key is no longer drawn.
fn follow(stage: &mut Stage, shooter: &mut Actor, key: u16) -> Flight {
    let mut flight = Flight::default();
    loop {
        let view = shooter.view(stage);
        let position =
            flight.merged.map_or(view.predicted_spawn_position(key), |bolt| view.drawn_position(bolt));
        let Some(position) = position else { return flight };
        flight.path.push(position.x);
        assert!(flight.path.len() < 10 * FRAME_RATE as usize);
        shooter.act(stage, Vec3::ZERO);
        stage.next_frame();
        shooter.poll(stage, |_, event| match event {
            Event::SpawnMerged { key: merged, entity } => {
                assert_eq!((merged, flight.merged.replace(entity)), (key, None))
            }
            Event::SpawnWithdrawn { key: withdrawn } => flight.is_withdrawn = withdrawn == key,
            _ => {}
        });
    }
}

fn fire(stage: &mut Stage, shooter: &mut Actor, metres: u8, dart: bool) -> Flight {
    let field = if dart { Dart::KEY } else { Bolt::KEY };
    let key = stage.sim.client_mut(shooter.client).predict_spawn(field, MOTION).unwrap();
    shooter.shot = Some(Shot { key, metres, dart });
    follow(stage, shooter, key)
}

fn with_shooter(seed: u64, delays_events: bool) -> (Stage, Actor) {
    let mut stage = Stage::new("deck", seed);
    let mut shooter = stage.join(delays_events);
    stage.warm_up(&mut [&mut shooter]);
    (stage, shooter)
}

fn fire_many(delays_events: bool, metres: u8, dart: bool) -> Vec<Flight> {
    let flights = SEEDS.flat_map(|seed| {
        let (mut stage, mut shooter) = with_shooter(seed, delays_events);
        (0..20).map(move |_| fire(&mut stage, &mut shooter, metres, dart))
    });
    flights.collect()
}

#[test]
fn a_predicted_bolt_merges_and_never_jumps() {
    for (delays_events, metres, dart) in
        [(true, 40, false), (true, 40, true), (true, 10, false), (false, 40, false)]
    {
        let flights = fire_many(delays_events, metres, dart);
        let wall = f32::from(metres);
        let shortest = -max(flights.iter().flat_map(Flight::steps).map(|step| -step));
        let longest = max(flights.iter().flat_map(Flight::steps));
        let shortfall = max(flights.iter().map(|flight| wall - flight.end()));
        let overshoot = max(flights.iter().map(|flight| flight.end() - wall));
        println!(
            "delayed {delays_events}, wall {wall} m, dart {dart}: steps of {shortest} to {longest} m, ends {shortfall} m short to {overshoot} m past"
        );
        assert!(
            flights
                .iter()
                .all(|flight| flight.path[0] == 0.0 && flight.merged.is_some() && !flight.is_withdrawn)
        );
        assert!(shortest > -1e-3);
        if delays_events && !dart {
            assert!(longest < FRAME_METRES && shortfall < FRAME_METRES);
        }
    }
}

#[test]
fn a_shot_that_is_refused_or_that_ends_in_its_first_tick_is_withdrawn() {
    for metres in [0, 1] {
        let flights = fire_many(true, metres, true);
        let frames = max(flights.iter().map(|flight| flight.path.len() as f32));
        println!("withdrawn after at most {} s", frames / FRAME_RATE as f32);
        assert!(flights.iter().all(|flight| flight.is_withdrawn && flight.merged.is_none()));
        assert!(frames < FRAME_RATE as f32);
    }
}

#[test]
fn the_same_key_from_another_player_does_not_merge() {
    let (mut stage, mut shooter) = with_shooter(1, true);
    let mut other = stage.join(true);
    stage.warm_up(&mut [&mut shooter, &mut other]);
    let key = stage.sim.client_mut(shooter.client).predict_spawn(Bolt::KEY, MOTION).unwrap();
    let room = stage.game().1;
    let bolt = room.spawn(Bolt::KIND, MUZZLE).unwrap();
    room.set(bolt, Bolt::KEY, key).unwrap();
    room.set_owner(bolt, Some(other.player)).unwrap();
    assert!(follow(&mut stage, &mut shooter, key).is_withdrawn);
    assert!(shooter.view(&stage).position(bolt).is_some());
}

#[test]
fn a_prediction_returns_to_an_entity_that_stands_still() {
    let (mut stage, mut shooter) = with_shooter(1, true);
    let key = stage.sim.client_mut(shooter.client).predict_spawn(Bolt::KEY, MOTION).unwrap();
    let room = stage.game().1;
    let bolt = room.spawn(Bolt::KIND, MUZZLE + Vec3::Y).unwrap();
    room.set(bolt, Bolt::KEY, key).unwrap();
    room.set_owner(bolt, Some(shooter.player)).unwrap();
    stage.warm_up(&mut [&mut shooter]);
    assert_eq!(shooter.view(&stage).drawn_position(bolt), Some(MUZZLE + Vec3::Y));
}

#[test]
fn the_number_of_open_predictions_is_limited() {
    let (mut stage, shooter) = with_shooter(1, true);
    let client = stage.sim.client_mut(shooter.client);
    let keys = std::iter::from_fn(|| client.predict_spawn(Bolt::KEY, MOTION));
    assert_eq!(keys.take(2 * MAX_PREDICTED_SPAWNS).count(), MAX_PREDICTED_SPAWNS);
}
