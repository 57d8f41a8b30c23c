//! What the map says that a player is sent, compared with what that player's client holds.

use std::collections::BTreeSet;

use roomcast::table::AnyValue;
use roomcast::{App, Audience, ClientId, FarDetail, Field, Rng, Room, Sectors, Simulator, Team, Vec3};

use crate::proving::*;
use crate::support::*;
use crate::test_game::*;

/// Gives each entity a random place, owner, team and visibility.
fn shuffle(room: &mut Room, rng: &mut Rng) {
    let viewers = [room.players(), room.spectators()].concat();
    let place = |rng: &mut Rng| Vec3::new(rng.within(-50.0..50.0), 0.0, rng.within(-50.0..50.0));
    let ids: Vec<_> = room.world.slots().iter().map(|entity| entity.id).collect();
    for id in ids {
        room.set_position(id, place(rng)).unwrap();
        room.set_team(id, rng.chance(0.8).then(|| Team(rng.below(2) as u16))).unwrap();
        room.set_hidden(id, rng.chance(0.1)).unwrap();
        if room.kind(id) != Some(Player::KIND) {
            let owner = room.players()[rng.below(room.players().len())];
            room.set_owner(id, rng.chance(0.8).then_some(owner)).unwrap();
        }
        if room.kind(id) == Some(Wolf::KIND) {
            room.set_audience(id, [Audience::Everyone, Audience::Team, Audience::Owner][rng.below(3)])
                .unwrap();
        }
        for &viewer in &viewers {
            room.set_hidden_from(id, viewer, rng.chance(0.15)).unwrap();
        }
    }
    room.set_viewpoint(room.spectators()[0], place(rng)).unwrap();
}

#[test]
fn a_viewers_sight_is_exactly_what_its_client_holds() {
    let app = App::new(SCHEMA, |room| {
        room.set_sectors(Sectors::new(SIDE).sight_radius(1)).unwrap();
        room.set_max_spectators(1);
        for kind in [Player::KIND, Wolf::KIND] {
            room.set_far_detail(kind, FarDetail::new(4, 0.1)).unwrap();
        }
        for kind in [Wolf::KIND, Bat::KIND, Board::KIND, Marker::KIND, Note::KIND, Crate::KIND].repeat(5) {
            room.spawn(kind, Vec3::ZERO).unwrap();
        }
        TestGame::default()
    });
    let sim = &mut Simulator::new(app, 1);
    let mut clients = gather::<5>(sim).to_vec();
    clients.push(sim.connect("lobby", ClientId(99), WATCH));
    settle(sim);
    let rng = &mut Rng::new(1);
    let mut outcomes = BTreeSet::new();
    for _ in 0..20 {
        shuffle(room(sim), rng);
        settle(sim);
        for &client in &clients {
            let player = sim.player(client);
            let room = sim.room("lobby").unwrap();
            let sight = room.sight(player).unwrap();
            for entity in room.world.slots() {
                let is_seen = sight.sees(entity);
                assert_eq!(is_seen, sim.client(client).kind(entity.id).is_some(), "{entity:?} for {player}");
                outcomes.insert((entity.kind.0, "", is_seen));
                let fields = room.inspect(entity.id, Some(&sight)).unwrap().fields;
                for (index, field) in (0..).zip(fields).filter(|_| is_seen) {
                    let held = sim.client(client).get(entity.id, Field::<AnyValue>::new(entity.kind, index));
                    assert_eq!(field.is_sent, held.is_some(), "{field:?} of {entity:?} for {player}");
                    outcomes.insert((entity.kind.0, field.name, field.is_sent));
                }
            }
        }
    }
    // Every kind, and each private field, was both sent and withheld.
    for (kind, field) in (0..7).map(|kind| (kind, "")).chain([(0, "ammo"), (0, "secret")]) {
        assert!(
            [true, false].iter().all(|&is_sent| outcomes.contains(&(kind, field, is_sent))),
            "{kind} {field}"
        );
    }
}
