//! Where riders are drawn on a deck that moves and turns.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use roomcast::{Client, EntityId, Event, Vec3};

use crate::ferry::seat;
use crate::protocol::{Deck, Player, Raft};
use crate::support::{FRAME_RATE, SEEDS, Stage, max};

/// Converts between the world and the deck as it is drawn.
fn drawn_deck(client: &Client, deck: EntityId) -> roomcast::glam::Affine3A {
    let heading = client
        .drawn(deck, Deck::HEADING)
        .unwrap_or_else(|| client.drawn(deck, Raft::HEADING).unwrap().rotation);
    roomcast::glam::Affine3A::from_rotation_translation(heading, client.drawn_position(deck).unwrap())
}

fn on_deck(client: &Client, deck: EntityId, position: Option<Vec3>) -> Vec3 {
    drawn_deck(client, deck).inverse().transform_point3(position.unwrap())
}

fn distance_to_segment(point: Vec3, from: Vec3, to: Vec3) -> f32 {
    let share = (point - from).dot(to - from) / from.distance_squared(to).max(1e-12);
    point.distance(from.lerp(to, share.clamp(0.0, 1.0)))
}

/// Returns the error of each frame, on the rider's own screen and on another player's.
fn errors(room: &'static str, seed: u64, is_walking: bool) -> (Vec<f32>, Vec<f32>) {
    let mut stage = Stage::new(room, seed);
    let mut rider = stage.join(true);
    let mut watcher = stage.join(true);
    let deck = stage.deck();
    stage.warm_up(&mut [&mut rider, &mut watcher]);
    let mut place_by_tick = HashMap::new();
    let mut own = Vec::new();
    let mut watched = Vec::new();
    for frame in 0..21 * FRAME_RATE {
        stage.next_frame();
        let seconds = frame as f32 / FRAME_RATE as f32;
        let walk = Vec3::new(seconds.cos(), 0.0, seconds.sin()) * seconds.min(1.0);
        rider.poll(&mut stage, |_, _| {});
        watcher.poll(&mut stage, |_, _| {});
        rider.act(&mut stage, if is_walking { walk } else { Vec3::ZERO });
        let (game, room) = stage.game();
        place_by_tick.insert(room.tick(), game.place(room, rider.player));
        if (FRAME_RATE / 2..20 * FRAME_RATE + FRAME_RATE / 2).contains(&frame) {
            own.push((rider.inputs, on_deck(rider.view(&stage), deck, rider.predictor.position())));
            let view = watcher.view(&stage);
            watched
                .push((view.render_time().unwrap(), on_deck(view, deck, view.drawn_position(rider.player))));
        }
    }
    // The predicted player is drawn between its places after the last two inputs.
    let places = &stage.game().0.places[&rider.player];
    let own =
        own.iter().map(|&(inputs, drawn)| distance_to_segment(drawn, places[inputs - 2], places[inputs - 1]));
    let watched = watched.iter().map(|&(time, drawn)| {
        drawn.distance(place_by_tick[&time.tick].lerp(place_by_tick[&time.tick.plus(1)], time.fraction))
    });
    (own.collect(), watched.collect())
}

#[test]
fn a_rider_is_drawn_within_five_centimetres_of_its_place_on_the_deck() {
    for (room, is_walking) in
        [("deck", false), ("deck", true), ("raft", false), ("raft", true), ("carousel", false)]
    {
        let (own, watched): (Vec<_>, Vec<_>) = SEEDS.map(|seed| errors(room, seed, is_walking)).unzip();
        let own = max(own.concat());
        let watched = max(watched.concat());
        println!(
            "{room}, walking {is_walking}: own player {:.1} cm, other player {:.1} cm",
            own * 100.0,
            watched * 100.0
        );
        assert!(own < 0.05 && watched < 0.05);
    }
}

#[test]
fn carrying_a_rider_allocates_nothing_on_the_server() {
    let mut stage = Stage::new("deck", 1);
    let mut rider = stage.join(true);
    for _ in 0..3 {
        stage.warm_up(&mut [&mut rider]);
    }
    let places = stage.game().0.places.get_mut(&rider.player).unwrap();
    places.reserve(1000);
    let allocations = Rc::new(Cell::new(0));
    let counted = Rc::clone(&allocations);
    stage
        .sim
        .set_probe(move |work| counted.set(counted.get() + allocation_counter::measure(work).count_total));
    stage.warm_up(&mut [&mut rider]);
    assert_eq!(allocations.get(), 0);
}

#[test]
fn a_move_is_relative_to_the_drawn_deck_and_being_carried_is_neither_a_teleport_nor_speeding() {
    let mut stage = Stage::new("moves", 1);
    let mut rider = stage.join(true);
    let deck = stage.deck();
    stage.warm_up(&mut [&mut rider]);
    let goal = seat(rider.player) + Vec3::Z * 4.0;
    for frame in 0..10 * FRAME_RATE {
        stage.next_frame();
        rider.poll(&mut stage, |_, event| {
            assert!(!matches!(event, Event::Teleported { .. } | Event::MoveRefused(_)))
        });
        let place = seat(rider.player).move_towards(goal, frame as f32 / FRAME_RATE as f32);
        let position = drawn_deck(rider.view(&stage), deck).transform_point3(place);
        stage.sim.client_mut(rider.client).move_to(position).unwrap();
    }
    let (game, room) = stage.game();
    assert!(game.place(room, rider.player).distance(goal) < 0.01);
}

#[test]
fn a_predicted_player_leaves_and_boards_the_deck_without_a_jump() {
    let mut stage = Stage::new("deck", 1);
    let mut rider = stage.join(true);
    let deck = stage.deck();
    stage.warm_up(&mut [&mut rider]);
    for parent in [None, Some(deck), None] {
        stage.game().1.set(rider.player, Player::DECK, parent).unwrap();
        for _ in 0..2 * FRAME_RATE {
            let last = rider.predictor.position().unwrap();
            stage.next_frame();
            rider.poll(&mut stage, |_, _| {});
            rider.act(&mut stage, Vec3::ZERO);
            assert!(last.distance(rider.predictor.position().unwrap()) < 0.5);
        }
        let (game, room) = stage.game();
        let place = game.place(room, rider.player);
        let position = room.position(rider.player).unwrap();
        let drawn = rider.predictor.position();
        match parent {
            Some(_) => assert!(on_deck(rider.view(&stage), deck, drawn).distance(place) < 0.01),
            None => assert!(drawn.unwrap().distance(position) < 0.01),
        }
    }
}

#[test]
fn a_rider_whose_deck_is_hidden_from_it_is_drawn_at_its_world_position_until_the_deck_is_shown() {
    let mut stage = Stage::new("deck", 1);
    let mut rider = stage.join(true);
    let deck = stage.deck();
    let room = stage.game().1;
    room.set_owner(deck, Some(rider.player)).unwrap();
    room.set_hidden_from(deck, rider.player, true).unwrap();
    stage.warm_up(&mut [&mut rider]);
    let position = stage.game().1.position(rider.player).unwrap();
    let view = rider.view(&stage);
    assert_eq!(view.position(deck), None);
    assert!(view.drawn_position(rider.player).unwrap().distance(position) < 1.5);
    assert!(rider.predictor.position().unwrap().distance(position) < 1.5);
    assert!(
        format!("{:?}", rider.predictor).contains("carrier: None"),
        "the deck's pose has reached the client"
    );

    stage.game().1.set_hidden_from(deck, rider.player, false).unwrap();
    stage.warm_up(&mut [&mut rider]);
    assert!(
        on_deck(rider.view(&stage), deck, rider.predictor.position()).distance(seat(rider.player)) < 0.05
    );
}

#[test]
fn a_spectator_draws_a_rider_on_the_deck_unless_the_rider_is_hidden_from_it() {
    let mut stage = Stage::new("deck", 1);
    let mut rider = stage.join(true);
    let mut spectator = stage.spectate();
    let deck = stage.deck();
    for is_hidden in [false, true, false] {
        stage.game().1.set_hidden_from(rider.player, spectator.player, is_hidden).unwrap();
        stage.warm_up(&mut [&mut rider, &mut spectator]);
        let view = spectator.view(&stage);
        let drawn = view.drawn_position(rider.player);
        assert_eq!((drawn.is_none(), view.drawn_position(deck).is_some()), (is_hidden, true));
        assert!(is_hidden || on_deck(view, deck, drawn).distance(seat(rider.player)) < 0.05);
    }
    assert_eq!((spectator.predictor.position(), spectator.inputs), (None, 0));

    stage.game().1.kick(spectator.player, "");
    stage.sim.run(Duration::from_secs(2));
    let events = stage.sim.take_events(spectator.client);
    assert!(
        matches!(events[..], [.., Event::Left { player }, Event::Disconnected(_)] if player == spectator.player)
    );
}
