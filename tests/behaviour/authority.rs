//! Entities that clients spawn, write and hand over. The schema is `schemas/sandbox.xml`.

use roomcast::codec::Decode;
use roomcast::limits::SET_RATE;
use roomcast::table::AnyValue;
use roomcast::{
    App, CallError, Client, ClientId, EntityId, Event, Field, FieldUpdate, Game, Label, Motion, Pending,
    PlayerId, Refusal, Room, SimClient, Simulator, Vec3,
};

use crate::sandbox::{Ball, Crate, Marker, Paint, Player, SCHEMA};
use crate::support::{SECOND, gather, pick, settle, under_loss};
use crate::test_game::WATCH;

struct NoRules;

impl Game for NoRules {
    fn joins_as_spectator(&mut self, _: &mut Room, _: ClientId, user_data: &[u8]) -> bool {
        user_data == WATCH
    }
}

pub fn app() -> App {
    App::new(SCHEMA, |room| {
        room.set_max_spectators(1);
        NoRules
    })
}

pub fn room(sim: &mut Simulator) -> &mut Room {
    sim.game::<NoRules>("lobby").unwrap().1
}

/// Makes a call, and runs until it ends. The error is the room's refusal.
fn ask<T: for<'a> Decode<'a>>(
    sim: &mut Simulator,
    client: SimClient,
    call: impl FnOnce(&mut Client) -> Pending<T>,
) -> Result<T, Refusal> {
    let mut pending = call(sim.client_mut(client));
    let mut result = None;
    assert!(sim.run_until(|_| {
        result = pending.try_take();
        result.is_some()
    }));
    result.unwrap().map_err(|error| match error {
        CallError::Refused(refusal) => refusal,
        other => panic!("{other}"),
    })
}

fn spawn_crate(sim: &mut Simulator, client: SimClient) -> Result<EntityId, Refusal> {
    ask(sim, client, |client| client.spawn(Crate::KIND, Vec3::X, &[]))
}

fn set_refusals(sim: &mut Simulator, client: SimClient) -> Vec<Refusal> {
    settle(sim);
    pick(sim, client, |event| match event {
        Event::SetRefused { refusal, .. } => Some(refusal),
        _ => None,
    })
}

fn any(kind: &str, name: &str) -> Field<AnyValue> {
    SCHEMA.find_field(kind, name).unwrap()
}

fn leave(sim: &mut Simulator, client: SimClient) {
    sim.client_mut(client).leave();
    settle(sim);
}

#[test]
fn everyone_sees_what_an_owner_spawns_sets_and_despawns() {
    under_loss(&app(), |sim| {
        let [ada, bo] = gather(sim);
        let id =
            ask(sim, ada, |ada| ada.spawn(Crate::KIND, Vec3::X, &[Crate::PAINT.with(Paint::Gold)])).unwrap();
        assert!(sim.run_until(|sim| sim.client(bo).kind(id).is_some()));
        assert_eq!(
            sim.client(bo).get(id, Crate::PAINT),
            Some(Paint::Gold),
            "it appears with its first values"
        );
        assert_eq!(sim.client(bo).owner(id), Some(sim.player(ada)));

        let avatar = sim.client(ada).avatar(sim.player(ada)).unwrap();
        let name = Label::new("에이다").unwrap();
        sim.client_mut(ada).set(avatar, Player::NAME, name).unwrap();
        for step in 0..=50 {
            sim.client_mut(ada).set(id, Crate::POSITION, Vec3::Z * step as f32).unwrap();
            sim.step();
        }
        assert_eq!(set_refusals(sim, ada), []);
        assert_eq!(sim.client(bo).position(id), Some(Vec3::Z * 50.0));
        assert_eq!(sim.client(bo).get(avatar, Player::NAME), Some(name));

        assert_eq!(ask(sim, ada, |ada| ada.despawn(id)), Ok(()));
        settle(sim);
        assert_eq!(sim.client(bo).kind(id), None);
    });
}

#[test]
fn a_write_that_the_schema_does_not_allow_is_refused_and_changes_nothing() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo] = gather(sim);
    let id = spawn_crate(sim, ada).unwrap();
    let marker = ask(sim, ada, |ada| ada.spawn(Marker::KIND, Vec3::X, &[])).unwrap();
    let avatar = sim.client(ada).avatar(sim.player(ada)).unwrap();
    let (int, far) = (AnyValue::Int, AnyValue::Vector(Vec3::splat(101.0)));
    let near = AnyValue::Vector(Vec3::Y);
    let long_name = AnyValue::Text(Label::new(&"n".repeat(25)).unwrap());
    for (client, entity, field, value, refusal) in [
        (bo, id, any("Crate", "height"), int(1), Refusal::NotAllowed),
        (bo, marker, any("Marker", "position"), near, Refusal::NotFound),
        (ada, marker, any("Marker", "position"), near, Refusal::NotAllowed),
        (ada, avatar, any("Player", "wins"), int(1), Refusal::NotAllowed),
        (ada, avatar, any("Player", "position"), near, Refusal::NotAllowed),
        (ada, avatar, any("Player", "name"), long_name, Refusal::Malformed),
        (ada, id, any("Crate", "height"), int(6), Refusal::Malformed),
        (ada, id, any("Crate", "height"), near, Refusal::Malformed),
        (ada, id, any("Crate", "paint"), int(5), Refusal::Malformed),
        (ada, id, any("Crate", "position"), far, Refusal::Malformed),
        (ada, id, any("Player", "name"), long_name, Refusal::Unknown),
    ] {
        let before = sim.room("lobby").unwrap().get(entity, field);
        sim.client_mut(client).set(entity, field, value).unwrap();
        settle(sim);
        let refused = pick(sim, client, |event| match event {
            Event::SetRefused { entity, fields, refusal } => Some((entity, fields.contains(field), refusal)),
            _ => None,
        });
        assert_eq!(refused, [(entity, true, refusal)], "{field:?} = {value:?}");
        assert_eq!(sim.room("lobby").unwrap().get(entity, field), before);
    }
    assert_eq!(ask(sim, bo, |bo| bo.despawn(id)), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, ada, |ada| ada.despawn(avatar)), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, ada, |ada| ada.set_owner(avatar, None)), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, ada, |ada| ada.spawn(Player::KIND, Vec3::X, &[])), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, ada, |ada| ada.spawn(Crate::KIND, Vec3::splat(101.0), &[])), Err(Refusal::Malformed));
    assert_eq!(
        ask(sim, ada, |ada| ada.spawn(Crate::KIND, Vec3::X, &[Crate::HEIGHT.with(9)])),
        Err(Refusal::Malformed)
    );
    assert_eq!(sim.room("lobby").unwrap().entities(Crate::KIND).collect::<Vec<_>>(), [id]);
}

#[test]
fn a_quota_counts_what_a_player_has_spawned_whoever_owns_it_now() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo] = gather(sim);
    let gifts: Vec<_> = (0..8).map(|_| spawn_crate(sim, ada).unwrap()).collect();
    let to = Some(sim.player(bo));
    for &gift in &gifts {
        ask(sim, ada, |ada| ada.set_owner(gift, to)).unwrap();
    }
    assert_eq!(spawn_crate(sim, ada), Err(Refusal::Exhausted));
    assert!(spawn_crate(sim, bo).is_ok());
    ask(sim, bo, |bo| bo.despawn(gifts[0])).unwrap();
    assert!(spawn_crate(sim, ada).is_ok());

    let ball = ask(sim, ada, |ada| ada.spawn(Ball::KIND, Vec3::X, &[])).unwrap();
    assert_eq!(ask(sim, bo, |bo| bo.spawn(Ball::KIND, Vec3::X, &[])), Err(Refusal::Exhausted));
    sim.game::<NoRules>("lobby").unwrap().1.despawn(ball).unwrap();
    assert!(ask(sim, bo, |bo| bo.spawn(Ball::KIND, Vec3::X, &[])).is_ok());
}

#[test]
fn joining_again_does_not_renew_a_quota() {
    let sim = &mut Simulator::new(app(), 1);
    let [_] = gather(sim);
    let spawned_per_visit = [(); 2].map(|()| {
        let ada = sim.connect("lobby", roomcast::ClientId(7), &[]);
        settle(sim);
        let spawned = (0..9).filter(|_| spawn_crate(sim, ada).is_ok()).count();
        leave(sim, ada);
        spawned
    });
    assert_eq!(spawned_per_visit, [8, 0]);
}

#[test]
fn writes_above_the_rate_limit_are_refused() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada] = gather(sim);
    let id = spawn_crate(sim, ada).unwrap();
    for _ in 0..30 {
        for _ in 0..SET_RATE.per_second + 190 {
            sim.client_mut(ada).set(id, Crate::HEIGHT, 1).unwrap();
        }
        sim.run(SECOND);
    }
    let refusals = set_refusals(sim, ada);
    assert!(!refusals.is_empty() && refusals.iter().all(|&refusal| refusal == Refusal::TooFrequent));
}

#[test]
fn ownership_changes_only_as_the_schema_says() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo, cy] = gather(sim);
    let [to_ada, to_bo, to_cy] = [ada, bo, cy].map(|client| Some(sim.player(client)));
    let id = spawn_crate(sim, ada).unwrap();
    assert_eq!(ask(sim, bo, |bo| bo.set_owner(id, to_bo)), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, ada, |ada| ada.set_owner(id, PlayerId::new(99))), Err(Refusal::NotFound));
    assert_eq!(ask(sim, ada, |ada| ada.set_owner(id, None)), Ok(()));
    assert_eq!(ask(sim, bo, |bo| bo.set_owner(id, to_cy)), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, bo, |bo| bo.set_owner(id, to_bo)), Ok(()));
    assert_eq!(sim.client(bo).owner(id), to_bo, "the call ends after the state has arrived");

    let ball = ask(sim, ada, |ada| ada.spawn(Ball::KIND, Vec3::ZERO, &[])).unwrap();
    assert_eq!(ask(sim, cy, |cy| cy.set_owner(ball, None)), Err(Refusal::NotAllowed));
    assert_eq!(ask(sim, cy, |cy| cy.set_owner(ball, to_cy)), Ok(()));
    sim.client_mut(cy).set(ball, Ball::POSITION, Motion { position: Vec3::ZERO, velocity: Vec3::X }).unwrap();
    sim.client_mut(ada).set(ball, Ball::KICKER, to_ada).unwrap();
    assert_eq!(set_refusals(sim, ada), [Refusal::NotAllowed]);
    assert!((2.5..3.5).contains(&sim.room("lobby").unwrap().position(ball).unwrap().x));
}

#[test]
fn an_entity_is_despawned_kept_or_passed_on_when_its_owner_leaves() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo, cy] = gather(sim);
    let [kept, ball, marker] = [Crate::KIND, Ball::KIND, Marker::KIND]
        .map(|kind| ask(sim, ada, |ada| ada.spawn(kind, Vec3::X, &[])).unwrap());
    leave(sim, ada);
    assert_eq!(sim.room("lobby").unwrap().kind(marker), None);
    assert_eq!((sim.client(cy).kind(kept), sim.client(cy).owner(kept)), (Some(Crate::KIND), None));
    assert_eq!(sim.client(cy).owner(ball), Some(sim.player(bo)));

    sim.client_mut(bo).leave();
    sim.client_mut(cy).leave();
    sim.run(SECOND / 2);
    let [di] = gather(sim);
    assert_eq!(sim.client(di).owner(ball), Some(sim.player(di)));
}

#[test]
fn an_entity_is_never_passed_on_to_a_bot_or_a_spectator() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada] = gather(sim);
    room(sim).add_bot().unwrap();
    let ball = ask(sim, ada, |ada| ada.spawn(Ball::KIND, Vec3::X, &[])).unwrap();
    leave(sim, ada);
    sim.connect("lobby", ClientId(1), WATCH);
    settle(sim);
    assert_eq!(room(sim).owner(ball), None);
    let [bo] = gather(sim);
    assert_eq!(sim.client(bo).owner(ball), Some(sim.player(bo)));
}

#[test]
fn a_spectator_cannot_spawn_or_take_an_entity() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada] = gather(sim);
    let eve = sim.connect("lobby", ClientId(1), WATCH);
    settle(sim);
    let spectator = sim.player(eve);
    let ball = ask(sim, ada, |ada| ada.spawn(Ball::KIND, Vec3::X, &[])).unwrap();
    assert_eq!(spawn_crate(sim, eve), Err(Refusal::NotFound));
    for client in [eve, ada] {
        assert_eq!(
            ask(sim, client, |client| client.set_owner(ball, Some(spectator))),
            Err(Refusal::NotFound)
        );
    }
}

#[test]
fn a_request_does_not_reveal_an_entity_that_is_hidden_from_its_sender() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, bo] = gather(sim);
    let viewer = sim.player(bo);
    let ball = ask(sim, ada, |ada| ada.spawn(Ball::KIND, Vec3::X, &[])).unwrap();
    for (is_hidden, result) in [(true, Err(Refusal::NotFound)), (false, Ok(()))] {
        room(sim).set_hidden_from(ball, viewer, is_hidden).unwrap();
        assert_eq!(ask(sim, bo, |bo| bo.set_owner(ball, Some(viewer))), result);
    }
}

/// Refuses gold paint, crates from x = 10 on, balls, every despawn and every release.
struct Strict;

impl Game for Strict {
    fn allow_spawn(&mut self, room: &mut Room, _: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        if room.kind(entity) == Some(Ball::KIND) { Err(Refusal::Game(1)) } else { Ok(()) }
    }

    fn allow_set(
        &mut self,
        _: &mut Room,
        _: PlayerId,
        _: EntityId,
        update: FieldUpdate,
    ) -> Result<(), Refusal> {
        let is_too_far = update.get(Crate::POSITION).is_some_and(|position| position.x >= 10.0);
        if is_too_far || update.get(Crate::PAINT) == Some(Paint::Gold) {
            Err(Refusal::Game(2))
        } else {
            Ok(())
        }
    }

    fn allow_despawn(&mut self, _: &mut Room, _: PlayerId, _: EntityId) -> Result<(), Refusal> {
        Err(Refusal::Game(3))
    }

    fn allow_owner(
        &mut self,
        _: &mut Room,
        _: PlayerId,
        _: EntityId,
        to: Option<PlayerId>,
    ) -> Result<(), Refusal> {
        to.map(drop).ok_or(Refusal::Game(4))
    }
}

#[test]
fn a_game_can_veto_each_change() {
    let sim = &mut Simulator::new(App::new(SCHEMA, |_| Strict), 1);
    let [ada] = gather(sim);
    let gold = [Crate::PAINT.with(Paint::Gold)];
    for _ in 0..9 {
        assert_eq!(ask(sim, ada, |ada| ada.spawn(Ball::KIND, Vec3::X, &[])), Err(Refusal::Game(1)));
        assert_eq!(ask(sim, ada, |ada| ada.spawn(Crate::KIND, Vec3::X, &gold)), Err(Refusal::Game(2)));
    }
    assert_eq!(ask(sim, ada, |ada| ada.spawn(Crate::KIND, Vec3::X * 50.0, &[])), Err(Refusal::Game(2)));
    let id = spawn_crate(sim, ada).unwrap();
    // This position would be rounded to 10.
    sim.client_mut(ada).set(id, Crate::POSITION, Vec3::X * 9.999).unwrap();
    sim.client_mut(ada).set(id, Crate::PAINT, Paint::Red).unwrap();
    sim.client_mut(ada).set(id, Crate::PAINT, Paint::Gold).unwrap();
    assert_eq!(set_refusals(sim, ada), [Refusal::Game(2); 2]);
    assert_eq!(ask(sim, ada, |ada| ada.despawn(id)), Err(Refusal::Game(3)));
    assert_eq!(ask(sim, ada, |ada| ada.set_owner(id, None)), Err(Refusal::Game(4)));
    let room = sim.room("lobby").unwrap();
    assert_eq!((room.get(id, Crate::PAINT), room.owner(id)), (Some(Paint::Red), Some(sim.player(ada))));
    assert_eq!((room.entities(Crate::KIND).count(), room.entities(Ball::KIND).count()), (1, 0));
}

#[test]
fn a_room_opens_with_the_schemas_effect_pools_and_capacity() {
    let sim = &mut Simulator::new(app(), 1);
    let [ada, ..] = gather::<16>(sim);
    assert!(ask(sim, ada, |ada| ada.play_effect("spark", Vec3::X)).is_ok());
    let counts = sim.room("lobby").unwrap().effect_counts("spark").unwrap();
    assert_eq!((counts.size, counts.active), (10, 1));
    sim.run(SECOND);
    assert_eq!(sim.room("lobby").unwrap().effects().count(), 0);
    let extra = sim.join("lobby");
    assert_eq!(sim.client(extra).ending().unwrap().reason, roomcast::Reason::Full);
}
