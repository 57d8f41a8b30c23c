//! Events that are delayed to the render time.

use std::collections::BTreeMap;
use std::time::Duration;

use roomcast::{Client, EntityId, Event, RoomName, To, Vec3};

use crate::protocol::{Bolt, Crate, Dart, Player, S_Fired, S_Struck, Shot};
use crate::support::{Actor, FRAME_METRES, FRAME_RATE, SEEDS, Stage, TICK_METRES, max};

const WALL: f32 = 30.0;

/// What another player saw of one shot. Each distance is where the bolt was drawn at that moment.
#[derive(Debug, Default)]
struct Flight {
    path: Vec<f32>,
    started_to_glow: Option<f32>,
}

impl Flight {
    fn shortfall(&self) -> f32 {
        WALL - self.path[self.path.len() - 1]
    }

    fn has_stalled(&self) -> bool {
        self.path.windows(2).any(|pair| pair[1] <= pair[0] && pair[1] < WALL)
    }
}

fn drawn_x(client: &Client, bolt: EntityId) -> Option<f32> {
    client.drawn_position(bolt).map(|position| position.x)
}

/// Fires twenty shots, one each second. Returns their flights, and where the bolt was when each spark started.
fn watch(seed: u64, delays_events: bool, dart: bool) -> (Vec<Flight>, Vec<f32>) {
    let mut stage = Stage::new("deck", seed);
    let mut shooter = stage.join(true);
    let mut watcher = stage.join(delays_events);
    stage.warm_up(&mut [&mut shooter, &mut watcher]);
    let mut flights = BTreeMap::<EntityId, Flight>::new();
    let mut sparks = Vec::new();
    let mut last_x = 0.0;
    let kind = if dart { Dart::KIND } else { Bolt::KIND };
    for frame in 0..22 * FRAME_RATE {
        stage.next_frame();
        if frame % FRAME_RATE == 0 && frame < 20 * FRAME_RATE {
            shooter.shot = Some(Shot { key: 0, metres: WALL as u8, dart });
        }
        shooter.poll(&mut stage, |_, _| {});
        shooter.act(&mut stage, Vec3::ZERO);
        watcher.poll(&mut stage, |client, event| match event {
            Event::Changed { entity, fields } if fields.contains(Bolt::GLOWS) => {
                assert_eq!(client.get(entity, Bolt::GLOWS), Some(true));
                flights.entry(entity).or_default().started_to_glow = drawn_x(client, entity);
            }
            Event::EffectStarted { .. } => sparks.push(last_x),
            _ => {}
        });
        let view = watcher.view(&stage);
        for bolt in view.entities(kind) {
            last_x = drawn_x(view, bolt).unwrap();
            let flight = flights.entry(bolt).or_default();
            flight.path.push(last_x);
            assert_eq!(view.get(bolt, Bolt::GLOWS) == Some(true), flight.started_to_glow.is_some());
        }
    }
    assert_eq!((flights.len(), sparks.len()), (20, 20));
    (flights.into_values().collect(), sparks)
}

fn watch_all(delays_events: bool, dart: bool) -> (Vec<Flight>, Vec<f32>) {
    let (flights, sparks): (Vec<_>, Vec<_>) = SEEDS.map(|seed| watch(seed, delays_events, dart)).unzip();
    let flights: Vec<_> = flights.into_iter().flatten().collect();
    println!(
        "delayed {delays_events}, dart {dart}: first drawn at most {} m out, last drawn {} m short to {} m past, {} of {} stall",
        max(flights.iter().map(|flight| flight.path[0])),
        max(flights.iter().map(Flight::shortfall)),
        max(flights.iter().map(|flight| -flight.shortfall())),
        flights.iter().filter(|flight| flight.has_stalled()).count(),
        flights.len(),
    );
    (flights, sparks.concat())
}

#[test]
fn a_bolt_is_drawn_from_the_muzzle_to_the_wall_and_its_events_match_what_is_drawn() {
    let (flights, sparks) = watch_all(true, false);
    for flight in &flights {
        assert!(
            (-0.01..FRAME_METRES).contains(&flight.path[0])
                && flight.shortfall() < FRAME_METRES
                && !flight.has_stalled(),
            "{flight:?}"
        );
        // If the snapshot with the removal is lost, the bolt is extrapolated until the next one.
        assert!(-flight.shortfall() < 4.0 * TICK_METRES, "{flight:?}");
        assert!(flight.started_to_glow.is_some_and(|x| x > WALL / 2.0), "{flight:?}");
    }
    assert!(sparks.iter().all(|&x| x > WALL - FRAME_METRES));
}

#[test]
fn a_projectile_without_a_motion_is_drawn_to_the_wall() {
    let (flights, _) = watch_all(true, true);
    assert!(max(flights.iter().map(Flight::shortfall)) < FRAME_METRES);
}

#[test]
fn without_the_option_a_bolt_waits_at_the_muzzle_and_vanishes_early() {
    let (flights, _) = watch_all(false, false);
    assert!(flights.iter().filter(|flight| flight.has_stalled()).count() > flights.len() / 2);
    assert!(flights.iter().filter(|flight| flight.shortfall() > TICK_METRES).count() > flights.len() / 2);
}

/// Returns a room with a player whose events are delayed, and a crate that it can see.
fn with_crate(seed: u64) -> (Stage, Actor, EntityId) {
    let mut stage = Stage::new("deck", seed);
    let mut watcher = stage.join(true);
    let entity = stage.game().1.spawn(Crate::KIND, Vec3::ZERO).unwrap();
    stage.warm_up(&mut [&mut watcher]);
    (stage, watcher, entity)
}

/// Runs frames for a second, and returns the events about crates and the room.
fn story(stage: &mut Stage, watcher: &Actor) -> Vec<&'static str> {
    let mut story = Vec::new();
    for _ in 0..FRAME_RATE {
        stage.next_frame();
        watcher.poll(stage, |_, event| {
            story.extend(match event {
                Event::Appeared { kind: Crate::KIND, .. } => Some("appeared"),
                Event::Disappeared { .. } => Some("disappeared"),
                Event::Message(_) => Some("message"),
                Event::Left { .. } => Some("left"),
                Event::Roster(_) => Some("roster"),
                Event::Disconnected(_) => Some("disconnected"),
                _ => None,
            });
        });
    }
    story
}

#[test]
fn an_ordered_message_comes_between_the_appearance_and_the_removal_of_its_entity() {
    let (mut stage, watcher, _) = with_crate(1);
    for _ in 0..200 {
        let room = stage.game().1;
        let bolt = room.spawn(Crate::KIND, Vec3::ZERO).unwrap();
        room.send(To::Everyone, &S_Fired { bolt }).unwrap();
        let mut events = story(&mut stage, &watcher);
        let room = stage.game().1;
        room.send(To::Everyone, &S_Struck { bolt }).unwrap();
        room.despawn(bolt).unwrap();
        events.extend(story(&mut stage, &watcher));
        assert_eq!(events, ["appeared", "message", "message", "disappeared"]);
    }
}

#[test]
fn leaving_the_room_releases_the_delayed_events_while_their_entities_still_exist() {
    for is_transfer in [false, true] {
        let (mut stage, watcher, _) = with_crate(1);
        let room = stage.game().1;
        let bolt = room.spawn(Crate::KIND, Vec3::ZERO).unwrap();
        room.send(To::Everyone, &S_Fired { bolt }).unwrap();
        // The client draws no frames, so only the end of its stay can release the events.
        stage.sim.run(Duration::from_millis(300));
        assert_eq!(watcher.view(&stage).entities(Crate::KIND).count(), 1);
        if is_transfer {
            stage.game().1.transfer(watcher.player, RoomName::new("raft").unwrap(), &[]).unwrap();
        } else {
            stage.sim.client_mut(watcher.client).disconnect();
        }
        stage.sim.run(Duration::from_secs(2));
        let last = if is_transfer { "roster" } else { "disconnected" };
        assert_eq!(story(&mut stage, &watcher), ["appeared", "message", "left", last]);
    }
}

#[test]
fn a_client_that_stops_drawing_falls_behind_by_about_a_second_but_not_for_its_own_player() {
    let (mut stage, watcher, entity) = with_crate(1);
    let room = stage.game().1;
    room.set_position(entity, Vec3::X).unwrap();
    room.set(watcher.player, Player::SHOTS, 9).unwrap();
    for (milliseconds, position) in [(500, Vec3::ZERO), (1000, Vec3::X)] {
        stage.sim.run(Duration::from_millis(milliseconds));
        let view = watcher.view(&stage);
        assert_eq!(
            (view.position(entity), view.get(watcher.player, Player::SHOTS)),
            (Some(position), Some(9))
        );
    }
}

#[test]
fn a_player_who_leaves_is_drawn_until_the_render_time_reaches_that_tick() {
    let (mut stage, mut watcher, _) = with_crate(1);
    let mut leaver = stage.join(true);
    stage.warm_up(&mut [&mut watcher, &mut leaver]);
    let room = stage.game().1;
    let tick = room.tick();
    room.kick(leaver.player, "");
    let mut left_at = None;
    for _ in 0..FRAME_RATE {
        assert_eq!(watcher.view(&stage).drawn_position(leaver.player).is_some(), left_at.is_none());
        stage.next_frame();
        watcher.poll(&mut stage, |client, event| {
            if event == (Event::Left { player: leaver.player }) {
                left_at = client.render_time();
            }
        });
    }
    assert!(left_at.unwrap().since(tick) >= 1.0);
}
