//! Lag compensation for fields, and hitboxes that turn.

use roomcast::{
    App, Conditions, EntityId, Field, Game, Hitbox, Incoming, Interpolation, Kind, PlayerId, Quat, Refusal,
    Rewind, Rewound, Room, SimClient, Simulator, Spin, Vec3, WorldError,
};

use crate::proving::*;
use crate::support::*;
use crate::test_game::say;

type Check = Box<dyn FnOnce(Rewound<'_>, &Room)>;

/// A wolf and a crate turn on the spot. Each message runs a check on its sender's view.
struct Carousel {
    wolf: EntityId,
    box_: EntityId,
    check: Option<Check>,
}

impl Game for Carousel {
    fn tick(&mut self, room: &mut Room) {
        let step = (room.tick().get() % 100) as u8;
        let facing = Quat::from_rotation_y(room.time().as_secs_f32() * 5.0);
        room.set(self.wolf, Wolf::FACING, facing).unwrap();
        room.set(self.wolf, Wolf::SPEED, f32::from(step % 10)).unwrap();
        room.set(self.wolf, Wolf::HP, step.into()).unwrap();
        room.set(self.box_, Crate::SERIAL, room.tick().get()).unwrap();
    }

    fn message(&mut self, room: &mut Room, from: PlayerId, _: Incoming<'_>) -> Result<(), Refusal> {
        self.check.take().unwrap()(room.as_seen_by(from), room);
        Ok(())
    }
}

fn carousel(sim: &mut Simulator) -> &mut Carousel {
    sim.game("lobby").unwrap().0
}

fn start() -> (Simulator, SimClient) {
    let app = App::new(SCHEMA, |room| {
        // Fields can be chosen before and after the rewind is set.
        room.rewind_field(Wolf::FACING).unwrap();
        room.set_rewind(Rewind::up_to(SECOND));
        room.rewind_field(Wolf::SPEED).unwrap();
        room.rewind_field(Crate::SERIAL).unwrap();
        room.rewind_field(Crate::TURN).unwrap();
        assert_eq!(room.rewind_field(Field::<bool>::new(Kind(200), 0)), Err(WorldError::WrongKind));
        let [wolf, box_] = [Wolf::KIND, Crate::KIND].map(|kind| room.spawn(kind, Vec3::ZERO).unwrap());
        room.set(box_, Crate::TURN, Spin { rotation: Quat::IDENTITY, velocity: Vec3::Y * 4.0 }).unwrap();
        Carousel { wolf, box_, check: None }
    });
    let mut sim = Simulator::new(app, 1);
    sim.set_conditions(Conditions::default().latency(ms(75)));
    let [ada] = gather(&mut sim);
    sim.client_mut(ada).set_interpolation(Interpolation::default());
    (sim, ada)
}

fn draw(sim: &mut Simulator, client: SimClient) {
    for _ in 0..61 {
        sim.run(ms(7));
        let now = sim.now();
        sim.client_mut(client).begin_frame(now);
    }
}

fn shoot(sim: &mut Simulator, client: SimClient, check: impl FnOnce(Rewound<'_>, &Room) + 'static) {
    carousel(sim).check = Some(Box::new(check));
    sim.client_mut(client).send(&say(0)).unwrap();
    assert!(sim.run_until(|sim| carousel(sim).check.is_none()));
}

#[test]
fn a_chosen_field_has_the_value_that_the_client_drew_and_another_has_the_current_one() {
    let (mut sim, ada) = start();
    let Carousel { wolf, box_, .. } = *carousel(&mut sim);
    for _ in 0..10 {
        draw(&mut sim, ada);
        let client = sim.client(ada);
        let facing = client.drawn(wolf, Wolf::FACING).unwrap();
        let speed = client.drawn(wolf, Wolf::SPEED).unwrap();
        let turn = client.drawn(box_, Crate::TURN).unwrap().rotation;
        let tick = client.render_time().unwrap().tick;
        shoot(&mut sim, ada, move |seen, room| {
            assert!(room.get(wolf, Wolf::FACING).unwrap().angle_between(facing) > 0.5);
            assert!(seen.get(wolf, Wolf::FACING).unwrap().angle_between(facing) < 0.005);
            assert!(seen.get(box_, Crate::TURN).unwrap().rotation.angle_between(turn) < 0.005);
            assert!((seen.get(wolf, Wolf::SPEED).unwrap() - speed).abs() < 0.05);
            assert_eq!(seen.get(box_, Crate::SERIAL), Some(tick.get()));
            assert_eq!(seen.get(wolf, Wolf::HP), room.get(wolf, Wolf::HP));
            assert_eq!(seen.get(wolf, Crate::SERIAL), None);
        });
    }
}

#[test]
fn a_shot_hits_a_turning_box_or_capsule_where_the_client_drew_it() {
    let (mut sim, ada) = start();
    let Carousel { wolf, box_, .. } = *carousel(&mut sim);
    let plank = Hitbox::cuboid(Vec3::new(0.1, 1.0, 8.0));
    let lance = Hitbox::capsule(0.05, 4.0).at(Vec3::ZERO, Quat::from_rotation_arc(Vec3::Y, Vec3::Z));
    for _ in 0..10 {
        draw(&mut sim, ada);
        let facing = sim.client(ada).drawn(wolf, Wolf::FACING).unwrap();
        let turn = sim.client(ada).drawn(box_, Crate::TURN).unwrap().rotation;
        shoot(&mut sim, ada, move |seen, room| {
            let hits = |kind, hitbox, rotation: Quat| {
                let tip = rotation * Vec3::Z * 3.5;
                let struck = seen.raycast(kind, hitbox, tip + Vec3::Y * 5.0, Vec3::NEG_Y, 9.0);
                [struck.is_some(), seen.overlap(kind, hitbox, tip, 0.01).count() == 1]
            };
            let current = room.get(wolf, Wolf::FACING).unwrap();
            for shape in [plank, lance] {
                assert_eq!(hits(Wolf::KIND, shape.turned_by(Wolf::FACING), facing), [true; 2]);
                assert_eq!(hits(Wolf::KIND, shape.turned_by(Wolf::FACING), current), [false; 2]);
                assert_eq!(hits(Crate::KIND, shape.turned_by(Crate::TURN), turn), [true; 2]);
            }
        });
    }
}

#[test]
fn a_field_is_current_until_its_history_reaches_back_far_enough() {
    let (mut sim, ada) = start();
    let wolf = carousel(&mut sim).wolf;
    draw(&mut sim, ada);
    sim.game::<Carousel>("lobby").unwrap().1.rewind_field(Wolf::HP).unwrap();
    for is_current in [true, false] {
        shoot(&mut sim, ada, move |seen, room| {
            assert_eq!(seen.get(wolf, Wolf::HP) == room.get(wolf, Wolf::HP), is_current);
        });
        draw(&mut sim, ada);
    }
}
