//! Entities that are hidden from single viewers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use roomcast::{
    App, ClientId, EntityId, Event, FarDetail, PlayerId, Room, Sectors, SimClient, Simulator, Team, Vec3,
    WorldError,
};
use roomcast_core::simulator::Direction;
use roomcast_wire::limits::MAX_VISIBLE_CHUNKS;

use crate::proving::*;
use crate::support::*;
use crate::test_game::*;

type Datagram = Vec<u8>;

/// The datagrams that the server has sent, each with its recipient.
struct Capture(Rc<RefCell<Vec<(SimClient, Datagram)>>>);

impl Capture {
    fn start(sim: &mut Simulator) -> Self {
        let datagrams = Rc::<RefCell<Vec<_>>>::default();
        let captured = Rc::clone(&datagrams);
        sim.set_tap(move |client, direction, datagram| {
            if direction == Direction::Down {
                captured.borrow_mut().push((client, datagram.to_vec()));
            }
        });
        Self(datagrams)
    }

    fn sent_to(&self, client: SimClient) -> Vec<Datagram> {
        self.0.borrow().iter().filter(|(to, _)| *to == client).map(|(_, datagram)| datagram.clone()).collect()
    }
}

fn with_far_players() -> App {
    App::new(SCHEMA, |room| {
        room.set_sectors(Sectors::new(SIDE)).unwrap();
        room.set_far_detail(Player::KIND, FarDetail::new(4, 0.1)).unwrap();
        TestGame::default()
    })
}

/// The spy is player 2, and is hidden from players 1 and 4. All are on one team.
fn hide_spy(room: &mut Room, joiner: PlayerId) {
    room.set_team(joiner, Some(Team(1))).unwrap();
    let spy = PlayerId::new(2).unwrap();
    match joiner.get() {
        2 => room.set_hidden_from(spy, room.players()[0], true).unwrap(),
        4 => room.set_hidden_from(spy, joiner, true).unwrap(),
        _ => {}
    }
}

/// Returns the datagrams to a witness, and to three clients from which the spy is hidden: one that was there before the
/// spy, one that joins later, and one that resumes. The spy's position and fields depend on `secret`.
fn datagrams_with_secret(app: &App, secret: u8) -> [Vec<Datagram>; 4] {
    let sim = &mut Simulator::new(app.clone(), 1);
    sim.set_conditions(bad_link());
    let capture = Capture::start(sim);
    let early = sim.connect("lobby", ClientId(1), &[]);
    settle(sim);
    room(sim).set_grace_period(30 * SECOND);
    game(sim).on_join = Some(match secret {
        0 => hide_spy,
        _ => |room, joiner| {
            hide_spy(room, joiner);
            if joiner.get() == 2 {
                room.set_position(joiner, Vec3::ONE).unwrap();
            }
        },
    });
    let [_, witness] = gather(sim);
    let spy = room(sim).players()[1];
    let sneak = |sim: &mut Simulator| {
        for step in 0..90_u8 {
            let value = step * secret;
            room(sim).set_position(spy, Vec3::X * (1.0 + f32::from(value) / 9.0)).unwrap();
            room(sim).set(spy, Player::SCORE, value.into()).unwrap();
            room(sim).set(spy, Player::AMMO, value.into()).unwrap();
            sim.run(ms(34));
        }
    };
    sneak(sim);
    let late = sim.connect("lobby", ClientId(4), &[]);
    sneak(sim);
    let resumed = sim.connect("lobby", ClientId(1), &[]);
    sneak(sim);
    assert_eq!([late, resumed].map(|client| sim.player(client).get()), [4, 1]);
    [witness, early, late, resumed].map(|client| capture.sent_to(client))
}

#[test]
fn no_byte_that_a_viewer_receives_depends_on_an_entity_that_is_hidden_from_it() {
    for app in [open(), sectored(), with_far_players()] {
        let [one, other] = [0, 1].map(|secret| datagrams_with_secret(&app, secret));
        let is_same: Vec<_> = one.iter().zip(&other).map(|(one, other)| one == other).collect();
        assert_eq!(is_same, [false, true, true, true]);
    }
}

#[test]
fn hiding_and_showing_changes_no_byte_for_other_viewers() {
    let [steady, flickering] = [false, true].map(|flickers| {
        let sim = &mut Simulator::new(open(), 1);
        let [ada, bo] = gather(sim);
        let viewer = sim.player(ada);
        let wolf = room(sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
        let capture = Capture::start(sim);
        for step in 0..60_u8 {
            room(sim).set_hidden_from(wolf, viewer, !flickers || step % 6 < 3).unwrap();
            room(sim).set_position(wolf, Vec3::X * f32::from(step)).unwrap();
            sim.run(ms(34));
        }
        assert_eq!(sightings(sim, ada, wolf).len(), if flickers { 19 } else { 0 });
        capture.sent_to(bo)
    });
    assert!(steady == flickering);
}

#[test]
fn an_entity_disappears_for_one_viewer_and_returns_with_all_its_current_fields() {
    for app in [open(), with_far_players()] {
        under_loss(&app, |sim| {
            let [ada, bo, cy] = gather(sim);
            let [viewer, spy] = [ada, bo].map(|client| sim.player(client));
            let avatar = room(sim).avatar(spy).unwrap();
            for player in [viewer, spy] {
                room(sim).set_team(player, Some(Team(1))).unwrap();
            }
            for (ammo, at) in [(1, middle(9, 9)), (2, Vec3::X)] {
                room(sim).set_hidden_from(spy, viewer, true).unwrap();
                room(sim).set(spy, Player::AMMO, ammo).unwrap();
                room(sim).set_position(spy, at).unwrap();
                settle(sim);
                assert_eq!(sim.client(ada).position(spy), None);
                room(sim).set_hidden_from(spy, viewer, false).unwrap();
                settle(sim);
                assert!(sim.client(ada).position(spy).unwrap().distance(at) < 0.1);
            }
            assert_eq!(sim.client(ada).get(spy, Player::AMMO), Some(2));
            assert_eq!(sightings(sim, ada, avatar), [false, true, false, true]);
            assert!(sightings(sim, cy, avatar).is_empty());
        });
    }
}

#[test]
fn a_message_that_follows_showing_finds_the_entity() {
    under_loss(&open(), |sim| {
        let [ada] = gather(sim);
        let viewer = sim.player(ada);
        let entity = room(sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
        room(sim).set_hidden_from(entity, viewer, true).unwrap();
        settle(sim);
        room(sim).set_hidden_from(entity, viewer, false).unwrap();
        room(sim).send(viewer, &S_About { entity }).unwrap();
        settle(sim);
        assert!(matches!(sim.take_events(ada)[..], [Event::Appeared { .. }, Event::Message(_)]));
    });
}

#[test]
fn a_new_entity_does_not_inherit_the_hiding_of_the_one_that_had_its_index() {
    let sim = &mut Simulator::new(open(), 1);
    let clients = gather::<2>(sim);
    let [first, second] = clients.map(|client| sim.player(client));
    let old = room(sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
    room(sim).set_hidden_from(old, first, true).unwrap();
    settle(sim);
    room(sim).despawn(old).unwrap();
    assert_eq!(room(sim).set_hidden_from(old, first, true), Err(WorldError::NotFound));
    let new = room(sim).spawn(Wolf::KIND, Vec3::ZERO).unwrap();
    assert!(new.index() == old.index() && !room(sim).is_hidden_from(new, first));
    room(sim).set_hidden_from(new, second, true).unwrap();
    settle(sim);
    assert_eq!(clients.map(|client| sightings(sim, client, new)), [vec![true], vec![]]);
}

#[test]
fn too_many_filtered_entities_do_not_displace_the_others() {
    let sim = &mut Simulator::new(open(), 1);
    sim.keep_events(false);
    let [ada, bo] = gather(sim);
    let blind = sim.player(bo);
    for _ in 0..MAX_VISIBLE_CHUNKS + 100 {
        let bat = room(sim).spawn(Bat::KIND, Vec3::ZERO).unwrap();
        room(sim).set_hidden_from(bat, blind, true).unwrap();
    }
    // The players share one chunk, and each client has one more for each of its other two parts.
    assert!(sim.run_until(|sim| sim.client(ada).entities(Bat::KIND).count() == MAX_VISIBLE_CHUNKS - 3));
    settle(sim);
    assert_eq!(sim.client(ada).entities(Player::KIND).count(), 2);
    assert_eq!(sim.client(bo).entities(Bat::KIND).count(), 0);
}

/// Changes the line of sight between each player and each moving wolf, and keeps a history of the wolves.
struct Fog {
    wolves: Vec<EntityId>,
}

impl roomcast::Game for Fog {
    fn tick(&mut self, room: &mut Room) {
        let tick = room.tick().get() as usize;
        for (index, &wolf) in self.wolves.iter().enumerate() {
            room.set_position(wolf, Vec3::X * (tick % 20) as f32).unwrap();
            room.for_each_player(|room, player| {
                let is_hidden = (tick + index + player.get() as usize) % 10 < 5;
                room.set_hidden_from(wolf, player, is_hidden).unwrap();
            });
        }
    }
}

#[test]
fn a_steady_tick_with_changing_lines_of_sight_allocates_nothing() {
    let app = App::new(SCHEMA, |room| {
        room.set_rewind(roomcast::Rewind::up_to(SECOND));
        room.rewind_field(Wolf::FACING).unwrap();
        room.add_bot().unwrap();
        Fog { wolves: (0..40).map(|_| room.spawn(Wolf::KIND, Vec3::ZERO).unwrap()).collect() }
    });
    let sim = &mut Simulator::new(app, 1);
    let count = Rc::new(Cell::new(0));
    let counted = Rc::clone(&count);
    sim.set_probe(move |work| counted.set(counted.get() + allocation_counter::measure(work).count_total));
    let [ada, ..] = gather::<4>(sim);
    assert!(count.take() > 0);
    settle(sim);
    assert!(sim.take_events(ada).len() > 1000);
    assert_eq!(count.get(), 0);
}
